"""However the rows are partitioned, the answer is the one in memory."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import rglm
from rglm import Gamma, RglmError, RglmWarning, binomial, gaussian, glm, poisson, quasipoisson

CLOSE = {"rtol": 1e-8, "atol": 1e-10}
MIXED = "y ~ age + bmi + sex + region"
FACTORS = "y ~ sex + region + factor(dose) + smoker"


def assert_same_fit(found, expected):
    assert found.design.names == expected.design.names
    assert found.frame.exclusions == expected.frame.exclusions
    assert_series_equal(found.coefficients, expected.coefficients, **CLOSE)
    assert_frame_equal(found.vcov(), expected.vcov(), **CLOSE)
    for field in ("deviance", "null_deviance", "aic", "df_residual"):
        assert getattr(found, field) == pytest.approx(getattr(expected, field), rel=1e-8, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        (MIXED, binomial, {}),
        (FACTORS, binomial, {}),
        (FACTORS, binomial, {"freq": "w", "subset": "stage != 'mid'", "vcov": "HC3"}),
        (
            "y ~ relevel(region, 'east') + smoker",
            binomial,
            {"freq": "ifelse(dose == 2, NA, w)", "weights": "dose"},
        ),
        (FACTORS, binomial(link="log"), {"weights": "w", "cluster": "clinic", "vcov": "robust"}),
        (
            MIXED,
            binomial(link="probit"),
            {"cluster": "interaction(sex, stage)", "subset": "region != 'west'"},
        ),
        (MIXED, binomial, {"method": "firth", "contrasts": {"region": "contr.sum"}}),
        ("sex == 'male' ~ age * stage + I(stage > 'low'):bmi", binomial, {"weights": "years"}),
        ("cbind(visits, dose) ~ age + C(region, contr.sum)", binomial, {"cluster": "clinic"}),
        ("visits ~ sex + region + offset(log(years))", poisson, {}),
        ("visits ~ ns(age, 3) + poly(bmi, 2)", quasipoisson, {"offset": "log(years)", "freq": "w"}),
        ("cost ~ scale(age) + cut(bmi, quantile(bmi), include.lowest = TRUE)", Gamma(link="log"), {}),
        (
            "cost ~ age + relevel(factor(bmi > median(bmi)), 'TRUE') + as.numeric(factor(region))",
            gaussian,
            {},
        ),
        ("cost ~ half(age) + cut(bmi, k)", gaussian, {"env": {"half": lambda x: x / 2, "k": [0, 25, 99]}}),
    ],
)
def test_fits(people, split, formula, family, options):
    assert_same_fit(glm(formula, family, split(people), **options), glm(formula, family, people, **options))


@pytest.mark.parametrize("count", [1, 2, 23])
def test_any_number_of_partitions(people, dd, count):
    table = dd.from_pandas(people, npartitions=count)
    assert_same_fit(glm(MIXED, binomial, table), glm(MIXED, binomial, people))


def test_negative_binomial(people, split):
    found, expected = (rglm.glm_nb("visits ~ sex + factor(dose)", data) for data in (split(people), people))
    assert found.theta == pytest.approx(expected.theta, rel=1e-8)
    assert_same_fit(found, expected)


def test_categories_that_each_partition_finds_for_itself(people, split):
    table = split(people.sort_values("region", ascending=False)).astype({"region": "category"})
    assert not table.region.cat.known
    assert_same_fit(glm(MIXED, binomial, table), glm(MIXED, binomial, people.astype({"region": "category"})))


def test_a_partition_whose_text_is_all_missing(people, split):
    table = people.assign(sex=people.sex.astype(object).mask(people.index < 104, None))
    formula = "y ~ age + I(sex == 'male')"
    assert_same_fit(glm(formula, binomial, split(table)), glm(formula, binomial, table))


def test_missing_values_are_listed_in_the_order_of_the_formula(people, split):
    table = people.sort_values("region", na_position="first").assign(bmi=np.r_[np.arange(1499), np.nan])
    assert list(glm(MIXED, binomial, split(table)).frame.exclusions.missing) == ["bmi", "region"]


def test_codes_that_look_like_numbers_in_some_partitions(people, split):
    table = people.assign(code=people.dose.astype(str).mask(people.index > 1590, "x"))
    formula = "y ~ age + I(code == 2)"
    assert_same_fit(glm(formula, binomial, split(table)), glm(formula, binomial, table))


@pytest.mark.parametrize("identifier", [lambda c: c + (c > 50) * 2**60, lambda c: "c" + c.astype(str)])
def test_identifiers_of_clusters(people, split, identifier):
    table = people.assign(clinic=identifier(people.clinic)).sort_values("clinic")
    found, expected = (glm("y ~ age", binomial, data, cluster="clinic") for data in (split(table), table))
    assert_frame_equal(found.vcov(), expected.vcov(), **CLOSE)


@pytest.mark.parametrize("formula", ["y ~ age + region + I(2 * age)", "y ~ sex + region"])
def test_separation_and_aliasing(people, split, formula):
    table = people.assign(y=people.y.mask(people.region == "west", 0))
    with pytest.warns(RglmWarning):
        found, expected = (glm(formula, binomial, data) for data in (split(table), table))
    assert found.remarks == expected.remarks
    assert found.coefficients["regionwest"] == -np.inf
    assert_series_equal(found.coefficients, expected.coefficients, **CLOSE)


def test_summaries_of_many_distinct_values_are_exact(split):
    rng, n = np.random.default_rng(3), 150_000
    table = pd.DataFrame(
        {"x": np.r_[rng.normal(size=n // 2), 1 + 1e-9 * rng.random(n // 2)], "y": rng.random(n)}
    )
    formula = "y ~ cut(x, quantile(x), include.lowest = TRUE, labels = 1:4) + poly(x, 3) + I(x > mean(x))"
    found, expected = (glm(formula, gaussian, data) for data in (split(table), table))
    for key, values in expected.design.memory.learned.items():
        exact = key[0] == "quantiles"
        np.testing.assert_allclose(found.design.memory.learned[key], values, rtol=0 if exact else 1e-11)
    assert_series_equal(found.coefficients, expected.coefficients, **CLOSE)


@pytest.fixture(scope="module", params=["y ~ bmi + sex + stage", FACTORS])
def both_fits(people, split, request):
    return [glm(request.param, binomial, data) for data in (split(people, [0, 700, 1500]), people)]


@pytest.mark.parametrize(
    "call",
    [
        rglm.confint,
        rglm.anova,
        rglm.vcovHC,
        rglm.glance,
        lambda m: rglm.drop1(m, test="LRT"),
        lambda m: rglm.add1(m, "~ . + age + I(w > 1)", test="LRT"),
        lambda m: rglm.anova(m, rglm.update(m, ". ~ . + age")),
        lambda m: rglm.vcovCL(m, cluster="clinic"),
        lambda m: rglm.standardize(m, "sex"),
        lambda m: rglm.odds_ratios(m, crude=True).to_frame(),
        lambda m: rglm.risk_ratios(m, include=["sex"], by="w").to_frame(),
    ],
)
@pytest.mark.filterwarnings("ignore:In the subgroup")
def test_inference(both_fits, call):
    found, expected = map(call, both_fits)
    assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), **CLOSE)


@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_predictions_are_lazy(people, watched, na_action):
    table, reader = watched(people)
    found, expected = (
        glm(MIXED, binomial, data, subset="w > 0", na_action=na_action) for data in (table, people)
    )
    before = reader.reads
    fitted, new = rglm.fitted(found), rglm.predict(expected, table, "response", se_fit=True)
    assert reader.reads == before
    assert_series_equal(fitted.compute(), rglm.fitted(expected), **CLOSE)
    assert_frame_equal(new.compute(), rglm.predict(expected, people, "response", se_fit=True), **CLOSE)
    assert "secret" not in reader.columns


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ smokr", {}),
        ("y ~ relevel(region, 'mars')", {}),
        ("y ~ age + as.character(clinic)", {}),
        ("y ~ age", {"subset": "age > 200"}),
        ("dose ~ sex", {}),
        ("region ~ age", {}),
    ],
)
def test_the_same_errors(people, split, formula, options):
    with pytest.raises(RglmError) as expected:
        glm(formula, binomial, people, **options)
    with pytest.raises(RglmError) as found:
        glm(formula, binomial, split(people), **options)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(("formula", "options"), [("y ~ log(dose - 1)", {}), (MIXED, {"na_action": "fail"})])
def test_errors_that_name_rows(people, split, formula, options):
    with pytest.raises(RglmError) as expected:
        glm(formula, binomial, people[:900], **options)
    with pytest.raises(RglmError, match="Found in one partition") as found:
        glm(formula, binomial, split(people, [0, 900, 1500]), **options)
    assert str(found.value).startswith(str(expected.value))
