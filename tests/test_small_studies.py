"""Default intervals in small and lopsided studies, whose textbook forms miss too often."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import rglm
from rglm import binomial, glm


def test_a_survey_with_8_of_45_units_exposed_gives_up_the_designs_degrees_of_freedom():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(45), 20)
    data = pd.DataFrame(
        {"unit": unit, "few": unit < 8, "half": unit % 2, "y": rng.normal(size=900), "w": 1.0}
    )
    m = rglm.svyglm("y ~ few + half", rglm.svydesign("~unit", weights="~w", data=data))
    _, few, half = (rglm.confint(m).iloc[:, 1] - rglm.coef(m)) / np.sqrt(np.diag(rglm.vcov(m)))
    assert few > stats.t.ppf(0.975, 12)
    assert half == pytest.approx(stats.t.ppf(0.975, 44))


def test_the_area_under_a_curve_counts_tiny_clusters_for_little():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "site": np.r_[np.arange(380) % 4, 4 + np.arange(20)]})
    data["y"] = rng.binomial(1, expit(data.x))
    widths = [
        np.ptp(rglm.roc(glm("y ~ x", binomial, rows, cluster="site")).conf_int) for rows in (data, data[:380])
    ]
    assert widths[0] > 0.75 * widths[1]


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
def test_an_uncertain_attributable_proportion_is_not_overstated():
    rng, truth = np.random.default_rng(0), (1 - np.exp(-0.6)) * (1 - np.exp(-0.5))
    a, b = np.tile([[0, 1, 0, 1], [0, 0, 1, 1]], 35)
    outcomes = rng.binomial(1, expit(-1 + 0.6 * a + 0.5 * b), (200, 140))
    fits = [glm("y ~ a * b", binomial, {"y": y, "a": a, "b": b}) for y in outcomes]
    found = pd.DataFrame([rglm.reri(m, "a", "b").loc["AP"] for m in fits])
    assert 0.925 <= ((found.conf_low < truth) & (truth < found.conf_high)).mean() <= 0.985
    assert ((found.p_value < 0.05) == (found.conf_low * found.conf_high > 0)).all()
    at_its_p_value = rglm.reri(fits[0], "a", "b", level=1 - found.p_value.iloc[0]).loc["AP"]
    assert_allclose(at_its_p_value[["conf_low", "conf_high"]].abs().min(), 0, atol=1e-8)


def test_a_small_negative_binomial_fit_allows_for_its_estimate_of_theta():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.negative_binomial(2, 0.3, 400), "g": list("abcde") * 80})
    small, held = (rglm.glm_nb("y ~ g", data[:30], vcov=vcov) for vcov in (None, "model"))
    assert_allclose(rglm.vcov(small), rglm.vcov(held) * 30 / 25)
    deviance = rglm.anova(held).Deviance.iloc[-1]
    assert rglm.anova(small).iloc[-1, -1] == pytest.approx(stats.f.sf(deviance / 4 * 25 / 30, 4, 25))
    level = 1 - 2 * stats.norm.sf(stats.t.ppf(0.975, 25) * np.sqrt(30 / 25))
    assert_allclose(rglm.confint(small), rglm.confint(held, level=level), rtol=1e-5)
    assert_allclose(*(rglm.vcov(rglm.glm_nb("y ~ g", data, vcov=vcov)) for vcov in (None, "model")))


def test_a_subgroup_with_few_matched_sets_has_estimates_but_no_intervals():
    rng, sets = np.random.default_rng(1), np.repeat(np.arange(90), 2)
    data = pd.DataFrame(rng.normal(size=(180, 3)), columns=["x", "u", "v"])
    data = data.assign(y=[0, 1] * 90, pair=sets, g=np.select([sets < 11, sets < 50], ["few", "a"], "b"))
    with pytest.warns(rglm.RglmWarning, match="too few matched sets in the subgroup g: few"):
        table = rglm.odds_ratios(rglm.clogit("y ~ x + u + v + strata(pair)", data), include="x", by="g")
    found = table.to_frame()
    assert found.estimate.notna().all()
    assert found.conf_low.isna().tolist() == found.p_value.isna().tolist() == [False, False, True]
    assert "(g: few)" in str(table)


def test_a_matched_subgroup_is_widened_for_its_few_pairs():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(432, 3)), columns=["x", "u", "v"])
    data = data.assign(
        y=[0, 1] * 216, pair=np.arange(432) // 2, g=np.where(np.arange(432) < 32, "few", "many")
    )
    formula = "y ~ x + u + v + strata(pair)"
    table = rglm.odds_ratios(rglm.clogit(formula, data), include="x", by="g")
    few, many = np.log(table.to_frame()[["conf_low", "conf_high"]].to_numpy())
    # 16 pairs, less three slopes and two, leave 11.
    level = 2 * stats.norm.cdf(stats.norm.ppf(0.975) * np.sqrt(16 / 11)) - 1
    assert few == pytest.approx(rglm.confint(rglm.clogit(formula, data[:32]), "x", level).iloc[0])
    assert many == pytest.approx(rglm.confint(rglm.clogit(formula, data[32:]), "x").iloc[0])
    assert "small-sample correction" in str(table)
