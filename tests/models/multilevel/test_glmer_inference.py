"""What is asked of a glmer fit: intervals, tests, predictions, tables and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

import rglm
from rglm import (
    RglmError,
    RglmWarning,
    VarCorr,
    anova,
    binomial,
    coef,
    confint,
    glm,
    glmer,
    logLik,
    poisson,
    predict,
    ranef,
    update,
    vcov,
)
from rglm.models.multilevel import refusals

GROUPED = "cbind(events, trials - events)"
pytestmark = pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")


@pytest.fixture
def m(villages):
    return glmer("y ~ x + urban + (1 | village)", binomial, villages)


def degrees_of_freedom(model):
    return dict(zip(coef(model).index, model.estimates.of_coefficients().df, strict=True))


def test_intervals_have_the_degrees_of_freedom_of_their_level(m, villages):
    reach = stats.t.ppf(0.975, 58) * vcov(m).urban.urban ** 0.5
    assert_allclose(confint(m, "urban").iloc[0], coef(m).urban + np.array([-reach, reach]))
    assert degrees_of_freedom(m)["x"] == 900 - 60 - 1
    villages["north"] = villages.district % 3 == 0
    found = degrees_of_freedom(
        glmer("y ~ north + urban + t * urban + x + (1 | district) + (t | village)", binomial, villages)
    )
    assert [found[name] for name in ("northTRUE", "urban:t")] == [10, 58]
    assert found["x"] > 800


def test_degrees_of_freedom_do_not_depend_on_the_coding(villages):
    one, other = (
        glmer(f"y ~ {terms} + (1 | village)", binomial, villages) for terms in ("f * urban", "f / urban")
    )
    means = {"urban": 1, "fb:urban": 1 / 3, "fc:urban": 1 / 3}, {f"f{level}:urban": 1 / 3 for level in "abc"}
    assert_allclose(rglm.lincom(one, means[0]), rglm.lincom(other, means[1]), rtol=1e-4)


@pytest.fixture
def wards():
    """Six wards so large that the model is a linear one of their log rates."""
    log_rates = np.array([0.1, 0.9, -0.4, 0.6, 0.3, 1.5])
    data = pd.DataFrame({"ward": np.arange(6).repeat(2), "z": [0, 1] * 6}).eval("x = ward % 2")
    data["count"] = np.round(1e5 * np.exp(log_rates[data.ward] + 0.002 * data.z))
    return glmer("count ~ z + x + (1 | ward)", poisson, data), log_rates


def test_few_clusters_get_the_limits_of_the_linear_model(wards):
    m, log_rates = wards
    exact = stats.ttest_ind(log_rates[1::2], log_rates[::2])
    assert_allclose(confint(m, "x").iloc[0], exact.confidence_interval(), rtol=1e-3)
    profiled = rglm.rate_ratios(m, include="x", ci="profile").to_frame().iloc[-1]
    assert_allclose(np.log([profiled.conf_low, profiled.conf_high]), exact.confidence_interval(), atol=0.02)
    squares = 3 * (log_rates[1::2].var() + log_rates[::2].var())
    assert confint(m).iloc[-1, 1] == pytest.approx((squares / stats.chi2.ppf(0.025, 4)) ** 0.5, rel=1e-3)
    risks = rglm.risk_ratios(update(m, "cbind(count, 1e6) ~ .", family=binomial, vcov="model"))
    for shown in rglm.summary(m), rglm.rate_ratios(m), risks:
        assert "Few clusters understate a variance" in " ".join(repr(shown).split())


def test_every_test_between_few_clusters_is_near_the_linear_model_s(wards):
    m, log_rates = wards
    smaller, exact = update(m, ". ~ . - x"), stats.ttest_ind(log_rates[1::2], log_rates[::2]).pvalue
    tables = [anova(m), anova(smaller, m), rglm.Anova(m), rglm.drop1(m, test="LRT")]
    for table in [*tables, rglm.add1(smaller, "~ . + x", test="LRT")]:
        assert table.iloc[-1, -1] == pytest.approx(exact, abs=0.003)
        assert "Bartlett" in repr(table)
    assert rglm.Anova(m, test_statistic="Wald").iloc[-1, -1] == pytest.approx(rglm.tidy(m).p_value[2])
    # A term that varies within the clusters has all the rows behind it.
    within = rglm.drop1(m, "z", test="LRT")
    assert within.iloc[-1, -1] == pytest.approx(stats.chi2.sf(within.LRT.iloc[-1], 1))
    assert "Bartlett" not in repr(within)


def test_profile_intervals_of_standard_deviations_are_tmb_s(recorded, villages):
    found = confint(glmer(f"{GROUPED} ~ x + (1 | village) + (1 | nurse)", binomial, villages))
    assert list(found.index[2:]) == ["sd_(Intercept)|village", "sd_(Intercept)|nurse"]
    assert_allclose(found.iloc[2:], recorded("multilevel")["sd_limits"], rtol=1e-4)


def test_the_interval_of_a_standard_deviation_follows_its_column(villages):
    """The effect of an intercept at t = 0 is that of a slope on a column of ones."""
    m = glmer(f"{GROUPED} ~ t + (t | village)", binomial, villages)
    swapped = glmer(f"{GROUPED} ~ t + (0 + I(10 * t) + one | village)", binomial, villages.assign(one=1))
    assert_allclose(confint(m).iloc[2:], confint(swapped).iloc[[3, 2]].mul([1, 10], axis=0), rtol=1e-4)


def test_a_profile_along_which_another_variance_runs_away_has_no_limit():
    rng = np.random.default_rng(11)
    g, h = np.arange(40).repeat(2), rng.integers(10, size=80)
    y = rng.binomial(1, expit(rng.normal(0, 3, 40)[g] + rng.normal(0, 1.5, 10)[h]))
    with pytest.warns(RglmWarning, match="too small for Laplace"):
        m = glmer("y ~ (1 | g) + (1 | h)", binomial, {"y": y, "g": g, "h": h})
    assert confint(m).iloc[-1, 1] == np.inf


def test_one_more_variance_halves_the_p_value(m, villages):
    flat = glm("y ~ x + urban", binomial, villages)
    assert anova(flat, m).iloc[1, -1] == pytest.approx(stats.chi2.sf(2 * (logLik(m) - logLik(flat)), 1) / 2)
    assert anova(m, flat).iloc[1, -1] == anova(flat, m).iloc[1, -1]
    # The smaller model is fitted again by the larger's approximation.
    sloped = update(m, ". ~ . - (1 | village) + (t | village)")
    rise = 2 * (logLik(sloped) - logLik(update(m, nAGQ=1)))
    assert anova(m, sloped).iloc[1, -1] == pytest.approx(stats.chi2.sf(rise, [1, 2]).mean())
    with pytest.raises(RglmError, match="model 2 lacks some random effects of model 1"):
        anova(glmer("y ~ x + (1 | nurse)", binomial, villages), m)
    with pytest.raises(RglmError, match="only by the likelihood ratio"):
        anova(flat, m, test="Wald")


def test_predictions_for_known_new_typical_and_average_clusters(m, villages):
    new = pd.DataFrame({"x": 1.0, "urban": 1, "village": [7, 99, None]})
    eta, sd = coef(m).sum(), VarCorr(m).sdcor[0]
    own = predict(m, new, se_fit=True, allow_new_levels=True)
    typical = predict(m, new[["x", "urban"]], se_fit=True, cluster="typical")
    assert_allclose(own.fit, [eta + ranef(m)["village"].loc[7].item(), eta, np.nan])
    assert_allclose(typical.fit, eta)
    assert own.se_fit[1] == pytest.approx(np.hypot(typical.se_fit[0], sd))
    average = integrate.quad(lambda u: expit(eta + sd * u) * stats.norm.pdf(u), -9, 9)[0]
    assert_allclose(predict(m, new, "response", cluster="average"), average, rtol=1e-8)
    assert_allclose(rglm.fitted(m), predict(m, villages, "response"))
    assert_allclose(rglm.residuals(m, "response"), villages.y - rglm.fitted(m))
    with pytest.raises(RglmError, match="village is 99 in some rows"):
        predict(m, new)
    with pytest.raises(RglmError, match="no village"):
        predict(m, new[["x", "urban"]])
    with pytest.raises(RglmError, match="no random effects"):
        predict(glm("y ~ x", binomial, villages), cluster="average")


def test_a_new_village_keeps_its_district(villages):
    m = glmer("y ~ (1 | district/village)", binomial, villages)
    new = {"district": [1, 2, 50], "village": [1, 1, 1]}
    found, effects = predict(m, new, se_fit=True, allow_new_levels=True), ranef(m)
    of_districts = [*effects["district"].iloc[:2, 0], 0]
    assert_allclose(
        found.fit - coef(m).item() - of_districts,
        [effects["village:district"].loc["1:1"].item(), 0, 0],
        atol=1e-12,
    )
    assert found.se_fit[2] ** 2 == pytest.approx(vcov(m).iloc[0, 0] + VarCorr(m).vcov.sum())
    assert found.se_fit.is_monotonic_increasing


def test_standardised_rates_average_over_intercepts_and_slopes(villages):
    m = glmer("count ~ urban + t + (t | village)", poisson, villages)

    def rate(theta):
        effects, (coefficients,), parameters = (
            m.solution.marginal.effects,
            *m.solution.parameters.split(theta),
        )
        beta = m.solution.parameters.columns.coefficients(coefficients)
        variance = ((np.c_[np.ones(900), villages.t] @ effects.terms[0].root(parameters)) ** 2).sum(axis=1)
        return np.exp(beta[0] + beta[1] + beta[2] * villages.t + variance / 2)

    theta = m.estimates.theta
    assert rglm.standardize(m, "urban").estimate.iloc[1] == pytest.approx(rate(theta).mean(), rel=1e-8)
    slopes = np.array([(rate(theta + step) - rate(theta - step))[0] / 2e-6 for step in 1e-6 * np.eye(6)])
    found = predict(m, villages.head(1).assign(urban=1), "response", se_fit=True, cluster="average")
    assert found.se_fit[0] ** 2 == pytest.approx(slopes @ m.estimates.covariance @ slopes, rel=1e-6)


def test_risks_are_standardised_to_some_of_the_fit_s_rows(m, villages):
    some = villages[villages.f == "a"]
    risks = predict(m, some.assign(urban=1), "response", cluster="average")
    assert rglm.standardize(m, "urban", newdata=some).estimate.iloc[1] == pytest.approx(risks.mean())


def test_tables_and_summaries_end_with_the_levels(villages):
    m = glmer("y ~ x + (1 | district/village)", binomial, villages)
    spreads = VarCorr(m)
    assert_allclose(spreads.icc, spreads.vcov / (spreads.vcov.sum() + np.pi**2 / 3))
    assert_allclose(spreads.mor, np.exp(2**0.5 * spreads.sdcor * stats.norm.ppf(0.75)))
    table = rglm.odds_ratios(m, crude=True)
    last = [[cell.text for cell in row.cells if cell.text] for row in table.grid.rows[-5:]]
    assert last[:2] == [["Random effects: district"], ["Clusters", "12"]]
    assert last[-1] == ["Median odds ratio", f"{spreads.mor[1]:.2f}"]
    assert "odds ratios are within clusters" in " ".join(repr(table).split())
    assert "within clusters" not in " ".join(repr(rglm.risk_ratios(m)).split())
    assert "groups:  village:district, 60; district, 12" in repr(rglm.summary(m))


def test_an_empty_model_keeps_its_column_and_each_variance_stands_under_its_own_model(villages):
    models = [
        glmer(f"y ~ {terms} + (1 | village)", binomial, villages)
        for terms in ("1", "urban", "x + urban + district")
    ]
    grid = rglm.odds_ratios(*models, names=["Empty", "Urban", "District"]).grid
    (row,) = [row for row in grid.rows if row.cells[0].text.startswith("Intraclass")]
    shown = {column.model: cell.text for column, cell in zip(grid.columns, row.cells, strict=True)}
    expected = [f"{VarCorr(model).icc[0]:.3f}" for model in models]
    assert len(set(expected)) == 3
    assert [shown["Empty"], shown["Urban"], shown["District"]] == expected


def test_the_clusters_are_drawn_in_order(m):
    (axes,) = rglm.forest(ranef(m)).axes
    effects = ranef(m)["village"].iloc[:, 0].sort_values()
    assert [label.get_text() for label in axes.get_yticklabels()] == list(map(str, effects.index))
    assert_allclose(axes.lines[-1].get_xdata(), np.exp(effects))


def test_the_clusters_are_titled_by_the_files_label(villages):
    villages.attrs["variable_labels"] = {"village": "Village of birth"}
    (axes,) = rglm.forest(ranef(glmer("y ~ x + (1 | village)", binomial, villages))).axes
    assert axes.get_title("left") == "Village of birth"


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: v + 2**60,
        lambda v: "V" + v.astype(str),
        lambda v: pd.Categorical(v, range(99), ordered=True),
    ],
)
def test_identifiers_of_any_kind_survive_refits(m, villages, spell):
    data = villages.assign(village=spell(villages.village))
    other = pickle.loads(pickle.dumps(glmer("y ~ x + urban + t + (1 | village)", binomial, data)))
    for refit in update(other, ". ~ . - t"), other.refit(m.design.formula.formula):
        assert logLik(refit) == pytest.approx(logLik(m))
        assert_allclose(predict(refit, data.tail(9)), predict(m).tail(9), rtol=1e-5)


def test_clusters_that_are_dates_are_named_as_dates(villages):
    data = villages.assign(day=pd.Timestamp("2019-12-31") + pd.to_timedelta(villages.village, "D"))
    m = glmer("y ~ x + (1 | day)", binomial, data)
    assert list(ranef(m)["day"].index[:2]) == ["2020-01-01", "2020-01-02"]
    with pytest.raises(RglmError, match="day is 2021-05-06 in some rows"):
        predict(m, {"x": [0], "day": [pd.Timestamp("2021-05-06")]})


def test_a_pooled_fit_has_the_mean_variance(villages):
    fits = [
        glmer(
            "y ~ x + urban + (1 | village)", binomial, villages.assign(x=villages.x.mask(villages.t < 1, k))
        )
        for k in (-1, 0, 1)
    ]
    pooled = rglm.pool(fits)
    assert VarCorr(pooled).vcov[0] == pytest.approx(np.mean([VarCorr(fit).vcov[0] for fit in fits]))
    assert 50 < degrees_of_freedom(pooled)["urban"] < 58
    with pytest.raises(RglmError, match="Each imputation has its own effects"):
        predict(pooled, villages)


def test_overdispersion_within_clusters_stops_a_table(villages):
    villages["count"] = np.random.default_rng(0).negative_binomial(1, 1 / (1 + np.exp(villages.village / 30)))
    m = glmer("count ~ x + (1 | village)", poisson, villages)
    with pytest.raises(RglmError, match=r"overdispersed.*\(1 \| row\)"):
        rglm.rate_ratios(m)
    assert len(rglm.rate_ratios(update(m, vcov="model")).to_frame())
    with pytest.warns(RglmWarning, match="overdispersed"):
        rglm.rate_ratios(update(m, nAGQ=1))
    assert (
        glmer(
            "count ~ x + (1 | village) + (1 | row)", poisson, villages.assign(row=range(900)), nAGQ=1
        ).overdispersion
        is None
    )


def test_rows_without_a_cluster_are_counted(villages):
    with pytest.warns(RglmWarning, match="village is missing in 9 rows"):
        m = glmer(
            "y ~ x + (1 | village)",
            binomial,
            villages.assign(village=villages.village.mask(villages.index < 9)),
        )
    assert rglm.nobs(m) == 891


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {}, "needs a random effect"),
        ("y ~ x + (1 | village)", {"family": None}, "needs a family"),
        ("x ~ (1 | village)", {"family": "gaussian"}, "mixedlm"),
        ("y ~ (1 | village)", {"family": binomial("log")}, "logit, probit and cloglog"),
        ("y ~ (1 | village)", {"family": "quasibinomial"}, r"\(1 \| row\)"),
        ("years ~ (1 | village)", {"family": poisson}, "not whole numbers"),
        ("y ~ (1 | village)", {"weights": "years"}, "only as the denominators"),
        ("y ~ (1 | village)", {"nAGQ": 0}, "from 1 to 200"),
        ("y ~ (x | village)", {"nAGQ": 9}, "one intercept"),
        ("y ~ (1 | district)", {"subset": "district == 3"}, r"only one cluster \(3\)"),
        ("y ~ factor(village) + (1 | village)", {}, "both a fixed factor"),
        ("y ~ factor(village) + (1 | district)", {}, "each of the 12 clusters of district its own"),
        ("y ~ (1 | village) + (1 | district:village)", {}, "cannot be told apart"),
        ("y ~ (urban | village)", {}, "two values of urban"),
        ("y ~ (x + I(2 * x) | village)", {}, "constant or collinear"),
        ("y ~ (factor(nurse) | village)", {}, "limit is 12"),
        ("y ~ (1 | row)", {}, "has one person"),
        ("urban ~ x + (1 | village)", {}, "never varies within a cluster"),
        ("x > village / 20 - 1.5 ~ x + (1 | village)", {}, "grows without limit"),
    ],
)
def test_what_cannot_be_fitted_is_refused(villages, formula, options, message):
    with pytest.raises(RglmError, match=message):
        glmer(formula, data=villages.assign(row=range(900)), **{"family": binomial} | options)


def test_too_many_crossed_clusters_are_refused(villages, monkeypatch):
    monkeypatch.setattr(refusals, "MOST_CROSSED", 13)
    with pytest.raises(RglmError, match="have 14 effects; the limit is 13"):
        glmer("y ~ (1 | village) + (1 | nurse)", binomial, villages)


def test_random_terms_are_never_passed_over(m, villages):
    assert list(rglm.model_frame(m)) == ["y", "x", "urban", "village"]
    for scope in "(1 | village)", ["x", "(1 | nurse)"], "~ . + (1 | nurse)":
        with pytest.raises(RglmError, match="Compare two fits with anova"):
            rglm.drop1(m, scope)
    with pytest.raises(RglmError, match="one at a time"):
        rglm.table_one("y ~ x + (1 | village)", villages)


def test_other_models_and_tables_point_the_way(villages):
    with pytest.raises(RglmError, match=r"only glmer\(\) fits.*cluster='village'.*I\(x \| village\)"):
        glm("y ~ (x | village)", binomial, villages)
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(RglmError, match="Dask table"):
        glmer("y ~ (1 | village)", binomial, dask.from_pandas(villages, npartitions=2))
