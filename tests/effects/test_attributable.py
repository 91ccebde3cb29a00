import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    attributable_fraction,
    binomial,
    clogit,
    gaussian,
    geeglm,
    glm,
    glmer,
    load_data,
    poisson,
    pool,
    predict,
    svydesign,
    svyglm,
)

FORMULA = "low ~ smoke + lwt + factor(race)"


def on_log_scale(table):
    (estimate, error), *others = table[["estimate", "std_error"]].to_numpy()
    assert not others
    return np.log(1 - estimate), error / (1 - estimate)


@pytest.fixture
def births():
    return load_data("birthwt")


def test_agrees_with_r(recorded, births):
    expected, m = recorded("fractions"), glm(FORMULA, binomial, births)
    assert_allclose(
        on_log_scale(m.attributable_fraction("smoke", sampling="cohort")), expected["cohort"], 1e-5
    )
    found = attributable_fraction(m, "smoke", sampling="case-control")
    assert_allclose(on_log_scale(found), expected["unmatched"], 1e-3)
    matched = clogit("case ~ spontaneous + induced + strata(stratum)", load_data("infert"))
    assert_allclose(on_log_scale(attributable_fraction(matched, "spontaneous")), expected["matched"], 1e-3)


@pytest.mark.parametrize("vcov", ["model", "HC0"])
def test_one_table_has_levin_s_fraction_and_walter_s_variance(vcov):
    a, b, c, d = 40, 25, 60, 175
    data = pd.DataFrame({"y": [1, 0, 1, 0], "x": [1, 1, 0, 0], "n": [a, b, c, d]})
    found = attributable_fraction(
        glm("y ~ x", binomial, data, freq="n", vcov=vcov), "x", sampling="case-control"
    )
    expected = np.log(c / (a + c) / (d / (b + d))), np.sqrt(a / (c * (a + c)) + b / (d * (b + d)))
    assert_allclose(on_log_scale(found), expected, rtol=1e-3)


@pytest.mark.parametrize("sampling", ["cohort", "case-control"])
def test_counted_rows_are_people(births, sampling):
    counts = births.groupby(["smoke", "race"]).low.agg(cases="sum", people="size").reset_index()
    grouped = glm("cbind(cases, people - cases) ~ smoke + factor(race)", binomial, counts)
    fits = grouped, glm("low ~ smoke + factor(race)", binomial, births)
    assert_allclose(*(attributable_fraction(m, "smoke", sampling=sampling) for m in fits), rtol=1e-5)


@pytest.mark.parametrize("sampling", ["cohort", "case-control"])
def test_copies_within_a_cluster_add_nothing(births, sampling):
    births["id"] = births.index
    copies = pd.concat([births] * 3, ignore_index=True)
    alone = attributable_fraction(glm(FORMULA, binomial, births, vcov="robust"), "smoke", sampling=sampling)
    for m in (
        glm(FORMULA, binomial, copies, cluster="id"),
        geeglm(FORMULA, binomial, copies, id="id"),
        svyglm(FORMULA, svydesign("~id", weights="~1", data=copies), family=binomial),
    ):
        assert_allclose(
            on_log_scale(attributable_fraction(m, "smoke", sampling=sampling)), on_log_scale(alone), 0.03
        )


def test_a_pooled_fit_adds_the_spread_of_its_imputations(imputed):
    fits = [glm("y ~ x + g", binomial, each) for each in imputed]
    each = [on_log_scale(attributable_fraction(m, "g", sampling="case-control")) for m in fits]
    logs, errors = np.transpose(each)
    expected = logs.mean(), np.sqrt(np.mean(errors**2) + 7 / 6 * logs.var(ddof=1))
    assert_allclose(on_log_scale(attributable_fraction(pool(fits), "g", sampling="case-control")), expected)
    # In a cohort it is the standardised risks that are pooled, and their ratio is not quite linear.
    each = pd.concat([attributable_fraction(m, "g", sampling="cohort") for m in fits])
    expected = each.estimate.mean(), np.sqrt(np.mean(each.std_error**2) + 7 / 6 * each.estimate.var())
    found = attributable_fraction(pool(fits), "g", sampling="cohort")
    assert_allclose(found[["estimate", "std_error"]].iloc[0], expected, rtol=1e-3)


def test_rates_keep_their_person_time_and_a_number_needs_its_reference(people):
    m = glm("y ~ x + offset(log(size))", poisson, people)
    found = attributable_fraction(m, "x", sampling="cohort", reference=-1)
    left = predict(m, people.assign(x=-1), type="response").sum() / people.y.sum()
    assert found.estimate.item() == pytest.approx(1 - left)
    with pytest.raises(RglmError, match="reference="):
        attributable_fraction(m, "x", sampling="cohort")


def test_a_separated_covariate_leaves_the_fraction_of_the_other_rows(people):
    data = people.assign(y=people.y.where(people.g != "c", 0), e=people.x > 0)
    with pytest.warns(RglmWarning):
        m = glm("y ~ e + g", binomial, data)
    fits = m, glm("y ~ e + g", binomial, data, subset="g != 'c'")
    assert_allclose(*(attributable_fraction(each, "e", sampling="case-control") for each in fits), rtol=1e-4)


def test_a_matching_variable_has_no_fraction():
    with pytest.warns(RglmWarning):
        m = clogit("case ~ spontaneous + I(age > 30) + strata(stratum)", load_data("infert"))
    with pytest.warns(RglmWarning, match="do not determine"):
        assert attributable_fraction(m, "age").isna().all(axis=None)


def test_refusals(births):
    m, matched = glm(FORMULA, binomial, births), clogit("low ~ smoke + strata(race)", births)
    for model, options, words in [
        (m, {}, "sampling="),
        (m, {"sampling": "survey"}, "'cohort', 'case-control'"),
        (m, {"sampling": "cohort", "reference": [0, 1]}, "one level"),
        (glmer("low ~ smoke + (1 | race)", binomial, births), {"sampling": "case-control"}, "random effects"),
        (matched, {"sampling": "cohort"}, "no risks"),
        (glm(FORMULA, poisson, births), {"sampling": "case-control"}, "only odds ratios"),
        (glm("bwt ~ smoke", gaussian, births), {"sampling": "cohort"}, "share of events"),
    ]:
        with pytest.raises(RglmError, match=words):
            attributable_fraction(model, "smoke", **options)
