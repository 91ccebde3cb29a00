import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    clogit,
    glm,
    load_data,
    pool,
    predict,
    standardize,
    svydesign,
    svyglm,
)
from rglm.effects.standardised.means import standardised_means


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
def test_every_kind_of_model_matches_marginaleffects(recorded, fit_case):
    for name, case in recorded("standardise").items():
        plain, robust = (
            standardize(fit_case(case, vcov=kind), case["exposure"], at=case["at"])
            for kind in ("model", "HC0")
        )
        assert_allclose(plain.estimate, case["estimate"], rtol=1e-8, err_msg=name)
        assert_allclose(plain.std_error, case["std_error"], rtol=1e-6, err_msg=name)
        assert_allclose(robust.std_error, case["robust"], rtol=1e-6, err_msg=name)


def test_large_data_equal_mean_predictions_however_the_rows_are_held(cohort, partitioned):
    formula, expanded = "y ~ x * region + a", cohort.loc[cohort.index.repeat(cohort["count"])]
    m = glm(formula, binomial, cohort, freq="count")
    found = standardize(m, "region")
    assert_allclose(
        found.estimate, [predict(m, expanded.assign(region=k), type="response").mean() for k in "ABCDEF"]
    )
    for same in (partitioned(m), pickle.loads(pickle.dumps(m)), glm(formula, binomial, expanded)):
        assert_allclose(standardize(same, "region"), found, rtol=1e-7, atol=1e-100)


def test_among_restricts_the_average():
    births = load_data("birthwt")
    m = glm("low ~ smoke + lwt + ui", binomial, births, freq="age")
    found = standardised_means(m, [lambda frame: frame], [lambda frame: frame.columns["ui"] == 1])
    assert_allclose(found.means, np.average(births.low, weights=births.age * births.ui))
    assert np.isnan(
        standardised_means(m, [lambda frame: frame], [lambda frame: frame.columns["ui"] == 2]).means
    )


@pytest.mark.parametrize(
    ("term", "name", "at", "index"),
    [
        ("factor(race)", "race", None, [1, 2, 3]),
        ("factor(race)", "factor(race)", [3, 1], [3, 1]),
        ("I(ptl > 0)", "ptl", None, [False, True]),
        ("I(ptl > 0)", "ptl", [0, 2], [0, 2]),
        ("ifelse(ptl > 0, 1, 0)", "ptl", None, [0, 1]),
        ("I(1 - smoke)", "smoke", None, [0, 1]),
        ("cut(age, c(0, 20, 50))", "age", None, ["(0,20]", "(20,50]"]),
        ("cut(age, c(0, 20, 50))", "age", 30.5, [30.5]),
        ("ftv", "ftv", None, [0, 1, 2, 3, 4, 6]),
    ],
)
def test_levels_are_labelled_as_in_the_data(term, name, at, index):
    found = standardize(glm(f"low ~ {term} + lwt", binomial, load_data("birthwt")), name, at=at)
    assert found.index.tolist() == index
    assert found.estimate.nunique() == len(index)


@pytest.mark.parametrize("term", ["I(smoke == 0)", "factor(1 - smoke)"])
def test_recoded_levels_are_not_passed_off_as_the_columns(term):
    assert standardize(glm(f"low ~ {term}", binomial, load_data("birthwt")), "smoke").index.name == term


def test_a_level_without_events_has_no_risk_and_no_error():
    births = load_data("birthwt").eval("heavy = lwt > 200")
    with pytest.warns(RglmWarning, match="heavy"):
        m = glm("low ~ heavy + smoke", binomial, births)
    found, others = standardize(m, "heavy"), glm("low ~ smoke", binomial, births[~births.heavy])
    assert found.estimate[True] == 0
    assert found.std_error.isna().tolist() == [False, True]
    share, among_others = (~births.heavy).mean(), standardize(others, "smoke")
    assert_allclose(standardize(m, "smoke").estimate, among_others.estimate * share)
    # Who is heavy varies between samples too.
    variance = (share * among_others.std_error) ** 2 + among_others.estimate**2 * share * (1 - share) / 189
    assert_allclose(standardize(m, "smoke").std_error ** 2, variance)


def test_a_combination_that_nobody_has_is_not_guessed():
    with pytest.warns(RglmWarning):
        m = glm("low ~ ht * ui", binomial, load_data("birthwt"))
    with pytest.warns(RglmWarning, match="ht = 1"):
        assert standardize(m, "ht").estimate.isna().tolist() == [False, True]


def test_other_designs():
    births = load_data("birthwt")
    weighted = standardize(glm("low ~ smoke + lwt", binomial, births, weights="age / 7", vcov="HC0"), "smoke")
    survey = svyglm("low ~ smoke + lwt", svydesign("~1", data=births, weights="~age"), family=binomial)
    columns = ["estimate", "std_error"]
    assert_allclose(
        standardize(survey, "smoke")[columns], weighted[columns] * [1, np.sqrt(189 / 188)], rtol=1e-6
    )
    m = glm("low ~ smoke + lwt", binomial, births)
    assert_allclose(standardize(pool([m, m]), "smoke")[columns], standardize(m, "smoke")[columns])
    with pytest.raises(RglmError, match="not available"):
        standardize(clogit("case ~ induced + strata(stratum)", load_data("infert")), "induced")


@pytest.mark.parametrize(
    ("name", "at", "message"),
    [
        ("smok", None, "Did you mean 'smoke'"),
        (["smoke"], None, "one variable"),
        ("lwt", None, "at="),
        ("lwt", [100, np.nan], "finite"),
        ("ns(lwt, 2)", None, "itself: lwt"),
        ("race", [4], "4"),
    ],
)
def test_refusals(name, at, message):
    with pytest.raises(RglmError, match=message):
        standardize(
            glm("low ~ smoke + ns(lwt, 2) + factor(race)", binomial, load_data("birthwt")), name, at=at
        )
