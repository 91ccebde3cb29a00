import numpy as np
import pandas as pd
import pytest

from rglm import RglmWarning, binomial, coef, deviance, gaussian, glm, hatvalues, load_data, predict, summary


@pytest.fixture
def births():
    return load_data("birthwt").assign(year=lambda data: data.age + 1980)


def test_the_aliased_column_is_the_one_that_r_picks(births, recorded):
    for formula, expected in recorded("engine")["aliased"].items():
        with pytest.warns(RglmWarning, match="aliased"):
            model = glm(formula, gaussian, births, vcov="model")
        np.testing.assert_allclose(coef(model), expected, rtol=1e-7, atol=1e-12, err_msg=formula)


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ("smoke + I(smoke)", r"I\(smoke\) is a copy of smoke"),
        ("age + year", "year is a rescaled copy of age"),
        ("I(0 * age + 0.1)", "is constant"),
        ("age + lwt + I(age - lwt)", "linear combination of age and lwt"),
        ("ht * ui", r"empty cell \(no row has ht = 1 with ui = 1\)"),
    ],
)
def test_the_warning_says_why(births, terms, reason):
    with pytest.warns(RglmWarning, match=reason):
        glm(f"low ~ {terms}", binomial, births)


def test_a_raw_cubic_in_calendar_year_keeps_its_accuracy(births, recorded):
    model = glm("low ~ smoke + year + I(year^2) + I(year^3)", binomial, births)
    expected = recorded("engine")["cubic"]
    np.testing.assert_allclose(summary(model).coefficients.iloc[[1, 4], :2], expected["rows"], rtol=1e-7)
    assert deviance(model) == pytest.approx(expected["deviance"], rel=1e-9)


def test_aliasing_among_folded_factors_of_large_data():
    rng = np.random.default_rng(0)
    district = rng.integers(0, 60, 80_000)
    data = pd.DataFrame({"district": district, "region": district // 20, "x": rng.normal(size=80_000)})
    data["y"] = rng.binomial(1, 0.3, 80_000)
    with pytest.warns(RglmWarning, match="2 coefficients are aliased"):
        model = glm("y ~ x + factor(district) + factor(region)", binomial, data)
    expected = [*coef(glm("y ~ x + factor(district)", binomial, data)), np.nan, np.nan]
    np.testing.assert_allclose(coef(model), expected, rtol=1e-9)


def test_more_columns_than_rows():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 7)), columns=list("yabcdef"))
    with pytest.warns(RglmWarning, match="7 columns for only 4 rows"):
        model = glm("y ~ .", gaussian, data)
    assert coef(model).isna().tolist() == [False] * 4 + [True] * 3
    assert deviance(model) == pytest.approx(0, abs=1e-20)


@pytest.mark.parametrize(
    "formula", ["y ~ {} + a + g", "y ~ a + g + {}", "y ~ 0 + g + {}", "y ~ g + region * ({})"]
)
def test_a_raw_cubic_leaves_a_large_factor_folded(cohort, formula):
    data = cohort.assign(year=1950 + cohort.x.round(), g=pd.Categorical(np.arange(len(cohort)) % 97))
    raw = glm(formula.format("year + I(year^2) + I(year^3)"), binomial, data)
    orthogonal = glm(formula.format("poly(year, 3)"), binomial, data)
    assert len(raw.rows.encoder.layout.dense_columns) < 30
    np.testing.assert_allclose(predict(raw), predict(orthogonal), atol=1e-7)
    np.testing.assert_allclose(hatvalues(raw), hatvalues(orthogonal), rtol=1e-6)


def test_a_later_column_that_explains_a_doubtful_one_is_the_one_aliased(births):
    with pytest.warns(RglmWarning, match="aliased"):
        model = glm("low ~ year + I(year^2) + I(year^3) + I((year - 2000)^2) + lwt", binomial, births)
    assert coef(model).isna().tolist() == [False] * 4 + [True, False]
