"""The imputed values lead to the right estimates, and vary as much as they should."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rglm import RglmWarning, binomial, clogit, coef, gaussian, glm, mice, tidy, vcov


def test_pooled_estimates_are_those_of_r(recorded):
    expected = recorded("imputation")
    data = pd.DataFrame(expected["data"]).astype({"x": float})
    data["smoke"] = pd.to_numeric(data.smoke)
    data["grade"] = pd.Categorical(data.grade, ["low", "mid", "high"], ordered=True)
    found = tidy(glm("y ~ z + x + smoke + grade + region", binomial, mice(data, m=60, maxit=3, seed=1)))
    # Sixty imputations leave an estimate a simulation error of under a tenth of its standard error.
    assert (np.abs(found.estimate - expected["estimate"]) < 0.3 * found.std_error).all()
    np.testing.assert_allclose(found.std_error, expected["std_error"], rtol=0.12)


@pytest.mark.parametrize(("term", "heights"), [("x:z", lambda x, z: x * z), ("I(x^2)", lambda x, z: x**2)])
def test_a_formula_keeps_what_plain_equations_shrink(term, heights):
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    z = 0.5 * x + rng.normal(size=3000)
    full = pd.DataFrame({"x": x, "z": z, "y": 0.5 * x + 2 * z + heights(x, z) + rng.normal(size=3000)})
    data, formula = full.assign(x=full.x.mask(rng.random(3000) < 0.4)), f"y ~ x + z + {term}"
    compatible = mice(data, formula, family=gaussian, m=2, seed=1)
    assert coef(glm(formula, gaussian, compatible))[term] == pytest.approx(1, abs=0.06)
    assert compatible[0].x.isin(data.x).all()
    with pytest.warns(RglmWarning, match="did not allow for"):
        assert coef(glm(formula, gaussian, mice(data, m=2, seed=1)))[term] < 0.85


@pytest.mark.parametrize("binary", [False, True])
def test_imputing_from_nothing_adds_no_precision(binary):
    """Draws that took the parameters as known would give 0.75 of the variance of the observed mean."""
    values = np.random.default_rng(3).normal(size=200)
    data = pd.DataFrame({"y": np.r_[values > 0 if binary else values, np.full(200, np.nan)]})
    pooled = glm("y ~ 1", gaussian if not binary else binomial, mice(data, m=200, maxit=1, seed=1))
    observed = glm("y ~ 1", gaussian if not binary else binomial, data)
    assert vcov(pooled).iloc[0, 0] == pytest.approx(vcov(observed).iloc[0, 0], rel=0.15)


@pytest.mark.parametrize("kind", ["binary", "ordered", "unordered"])
def test_a_separated_category_is_imputed_on_its_own_side(kind):
    rng = np.random.default_rng(4)
    group = rng.choice(list("abc"), 600, p=[0.6, 0.3, 0.1])
    codes = np.where(group == "c", 0, rng.integers(2 if kind == "binary" else 3, size=600))
    lost = rng.random(600) < 0.3
    data = pd.DataFrame({"group": group, "v": pd.Categorical(codes, ordered=kind == "ordered")})
    imp = mice(data.assign(v=data.v.mask(lost), twin=group), m=20, maxit=1, seed=1)
    drawn = np.array([table.v for table in imp])
    assert (drawn[:, lost & (group == "c")] == 0).mean() > 0.9
    assert (drawn[:, lost & (group == "a")] == 0).mean() < 0.6


def test_columns_derived_from_each_other_keep_their_relation_to_the_rest():
    rng = np.random.default_rng(5)
    z = rng.normal(size=1000)
    lost = rng.random(1000) < 0.4
    kilos = pd.Series(70 + 10 * z + 5 * rng.normal(size=1000)).mask(lost)
    data = pd.DataFrame({"z": z, "kilos": kilos, "pounds": 2.2 * kilos, "band": pd.cut(kilos, 3)})
    imputed = mice(data, m=2, maxit=5, seed=1)[0][lost]
    assert imputed.kilos.corr(imputed.z) == pytest.approx(0.89, abs=0.04)
    assert imputed.kilos.corr(imputed.pounds) > 0.99
    assert np.mean([value in band for value, band in zip(imputed.kilos, imputed.band, strict=True)]) > 0.85


def test_an_auxiliary_variable_removes_the_bias_that_it_explains():
    rng = np.random.default_rng(6)
    helper = rng.normal(size=2000)
    y = pd.Series(helper + 0.5 * rng.normal(size=2000)).mask(rng.random(2000) < expit(helper - 0.5))
    data = pd.DataFrame({"y": y, "helper": helper})
    imp = mice(data, "y ~ 1", family=gaussian, auxiliary="helper", m=3, maxit=1, seed=1)
    assert y.mean() < -0.2
    assert coef(glm("y ~ 1", gaussian, imp)).iloc[0] == pytest.approx(0, abs=0.07)


def test_a_cluster_s_rows_stay_alike():
    rng = np.random.default_rng(7)
    site = np.arange(1000) // 10
    effects, lost = rng.normal(size=100)[site], rng.random(1000) < 0.3
    data = pd.DataFrame({"y": pd.Series(effects + 0.5 * rng.normal(size=1000)).mask(lost), "site": site})
    imputed = mice(data, "y ~ (1 | site)", family=gaussian, m=2, maxit=1, seed=1)[0]
    assert np.corrcoef(imputed.y[lost], effects[lost])[0, 1] > 0.8
    assert list(imputed) == ["y", "site"]


@pytest.mark.parametrize("formula", [(), ("y ~ total + I(total^2)",)])
def test_a_sum_beside_its_parts_keeps_the_spread_that_they_give_it(formula):
    rng, size = np.random.default_rng(7), 3000
    a = rng.normal(size=size)
    b = 0.5 * rng.normal(size=size) - a
    data = pd.DataFrame({"y": rng.binomial(1, expit(a + b)), "a": a, "b": b})
    data = data.assign(a=data.a.mask(rng.random(size) < 0.2), b=data.b.mask(rng.random(size) < 0.3))
    data["total"] = data.a + data.b
    imp = mice(data, *formula, auxiliary=["a", "b"] if formula else [], m=2, maxit=2, seed=1)
    assert imp[0].total[data.a.isna()].std() == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("formula", ["case ~ x + strata(pair)", "case ~ x + I(x^2) + strata(pair)"])
def test_matched_pairs_keep_their_odds_ratio_where_both_are_missing(formula):
    rng, pair = np.random.default_rng(8), np.arange(4000) // 2
    x = 2 * rng.normal(size=2000)[pair] + rng.normal(size=4000)
    liability = (0.7 * x + rng.gumbel(size=4000)).reshape(-1, 2)
    whole = pd.DataFrame({"pair": pair, "x": x, "case": (liability > liability[:, ::-1]).ravel() * 1})
    lost = rng.random(4000) < 0.35
    imp = mice(whole.assign(x=whole.x.mask(lost)), formula, m=2, maxit=8, seed=1)
    slopes = [coef(clogit("case ~ x + strata(pair)", data))["x"] for data in (imp, whole)]
    assert slopes[0] == pytest.approx(slopes[1], rel=0.12)
