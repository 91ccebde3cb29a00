"""`standardize` with `contrast` and `newdata`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    gaussian,
    glm,
    glmer,
    load_data,
    multinom,
    poisson,
    polr,
    pool,
    predict,
    risk_differences,
    risk_ratios,
    standardize,
    svydesign,
    svyglm,
    tidy,
)

INTERVAL = ["estimate", "conf_low", "conf_high"]
STANDARD = pd.DataFrame({"age": [18, 25, 35], "size": [2, 5, 3]})


@pytest.fixture
def births():
    return load_data("birthwt")


def test_a_standard_population_agrees_with_marginaleffects(recorded, births):
    expected, options = recorded("fractions"), {"newdata": STANDARD, "weights": "size"}
    found = standardize(glm("bwt ~ smoke * age", gaussian, births), "smoke", contrast="difference", **options)
    assert_allclose(found.loc[1, ["estimate", "std_error"]], expected["difference"], rtol=1e-5)
    found = standardize(
        glm("ftv ~ smoke * age", poisson, births, vcov="model"), "smoke", contrast="ratio", **options
    )
    assert_allclose([np.log(found.estimate[1]), found.std_error[1]], expected["log_ratio"], rtol=1e-5)
    assert "taken as fixed" in str(found)


def test_without_products_a_contrast_is_the_coefficient(births):
    m = glm("bwt ~ factor(race) + age", gaussian, births)
    found = standardize(m, "race", contrast="difference")
    assert found.index.tolist() == [2, 3]
    assert_allclose(
        found[["estimate", "std_error", "p_value"]],
        tidy(m)[["estimate", "std_error", "p_value"]][1:3],
        rtol=1e-6,
    )


def test_contrasts_of_risks_are_those_of_the_tables(births):
    m = glm("low ~ smoke * age", binomial, births)
    for contrast, table in (("difference", risk_differences), ("ratio", risk_ratios)):
        expected = table(m, include="smoke").to_frame().query("~reference")[INTERVAL]
        assert_allclose(standardize(m, "smoke", contrast=contrast)[INTERVAL], expected)


@pytest.mark.parametrize("function", [polr, multinom])
def test_categories(births, function):
    m, smokers = function("cut(bwt, c(0, 2500, 3300, 6000)) ~ smoke + lwt", births), births[births.smoke == 1]
    for population in (smokers, smokers.reset_index(drop=True)):
        risks = [predict(m, population.assign(smoke=value), type="probs").mean() for value in (0, 1)]
        for contrast, expected in (("difference", risks[1] - risks[0]), ("ratio", risks[1] / risks[0])):
            found = standardize(m, "smoke", contrast=contrast, newdata=population)
            assert_allclose(found.estimate, expected)
            assert ((found.conf_low < found.estimate) & (found.estimate < found.conf_high)).all()


def test_the_fit_s_own_rows_keep_their_design_and_their_sampling_error(study):
    design = svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=study)
    m, exposed = svyglm("y ~ smoke * x + g", design, family=binomial), study[study.smoke == 1]
    assert_allclose(standardize(m, "smoke", newdata=study[::-1]), standardize(m, "smoke"))
    found = standardize(m, "smoke", newdata=exposed)
    assert found.estimate[1] == pytest.approx(np.average(exposed.y, weights=exposed.w))
    fixed = standardize(m, "smoke", newdata=exposed.reset_index(drop=True), weights="w")
    assert_allclose(fixed.estimate, found.estimate)
    assert (fixed.std_error < found.std_error).all()


def test_people_without_an_outcome_can_be_part_of_the_population(births):
    data = births.assign(bwt=births.bwt.where(births.lwt > 105))
    m = glm("bwt ~ smoke + lwt", gaussian, data)
    found, predicted = standardize(m, "smoke", newdata=data), predict(m, data.assign(smoke=0))
    fixed = standardize(m, "smoke", newdata=data.set_axis(data.index + 1000))
    assert found.estimate[0] == pytest.approx(predicted.mean())
    assert found.std_error[0] ** 2 - fixed.std_error[0] ** 2 == pytest.approx(predicted.var(ddof=0) / 189)


def test_a_pooled_fit_uses_each_imputation_s_values_of_the_rows(imputed):
    fits = [glm("y ~ smoke + x", binomial, each) for each in imputed]
    incomplete = imputed[0].assign(x=imputed[0].x.where(np.ptp([each.x for each in imputed], axis=0) == 0))
    found = standardize(pool(fits), "smoke", contrast="difference", newdata=incomplete.query("smoke == 1"))
    each = [
        standardize(m, "smoke", contrast="difference", newdata=data.query("smoke == 1")).estimate
        for m, data in zip(fits, imputed, strict=True)
    ]
    assert found.estimate.item() == pytest.approx(np.mean(each))


def test_incomplete_rows_of_newdata_are_named(births, as_table):
    m = glm("low ~ smoke + age", binomial, births)
    with pytest.warns(RglmWarning, match=r"leaves out 1 row of newdata \(1\)"):
        found = standardize(m, "smoke", newdata=as_table({"age": [20.5, None]}))
    assert_allclose(found.estimate, predict(m, {"age": [20.5] * 2, "smoke": [0, 1]}, type="response"))


def test_a_population_with_a_combination_that_nobody_has_is_unknown(births):
    with pytest.warns(RglmWarning):
        m = glm("bwt ~ smoke + ht * ui", gaussian, births)
    with pytest.warns(RglmWarning, match="do not determine"):
        assert standardize(m, "smoke", newdata={"ht": [1], "ui": [1]}).estimate.isna().all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"contrast": "odds"}, "'difference', 'ratio'"),
        ({"contrast": "ratio"}, "needs positive"),
        ({"contrast": "difference", "at": 1}, "two or more"),
        ({"weights": "age"}, "rows of newdata"),
        ({"newdata": STANDARD}, "how much each row"),
        ({"newdata": STANDARD, "weights": "-size"}, "not negative"),
        ({"newdata": STANDARD, "weights": "0"}, "No row"),
        ({"newdata": STANDARD[:0]}, "no rows"),
        ({"newdata": STANDARD[["size"]], "weights": "size"}, "lacks age"),
    ],
)
def test_refusals(births, options, words):
    with pytest.raises(RglmError, match=words):
        standardize(
            glm("I(bwt - 3000) ~ smoke + age", gaussian, births, weights="lwt / 7"), "smoke", **options
        )


@pytest.mark.parametrize("kind", ["column", "array", "survey", "multilevel"])
def test_rows_that_the_fit_left_out_keep_their_clusters(kind):
    generator, ward = np.random.default_rng(3), np.repeat(np.arange(30), 20)
    data = pd.DataFrame(
        {"ward": ward, "z": generator.normal(size=30)[ward], "a": np.arange(600) % 2, "w": 2.0}
    )
    data["y"] = 1.0 * (3 * data.z + generator.normal(size=30)[ward] + generator.logistic(size=600) > 0)
    data.loc[0, "y"] = np.nan
    if kind == "survey":
        model = svyglm("y ~ a + z", svydesign("~ward", weights="~w", data=data), family=binomial)
    elif kind == "multilevel":
        model = glmer("y ~ a + z + (1 | ward)", data=data, family=binomial)
    else:
        model = glm("y ~ a + z", binomial, data, cluster="ward" if kind == "column" else ward)
    # One row more changes next to nothing.
    found = standardize(model, "a", newdata=data[::-1])
    assert_allclose(found.std_error, standardize(model, "a").std_error, rtol=0.02)
