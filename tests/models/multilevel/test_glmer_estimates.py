"""glmer's maximum: against R's numbers from tests/r/multilevel.R, and against the definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from scipy.special import expit

import rglm
from rglm import (
    RglmWarning,
    VarCorr,
    binomial,
    coef,
    confint,
    glm,
    glmer,
    load_data,
    logLik,
    poisson,
    ranef,
    vcov,
)
from rglm.engine.matrix import layout
from rglm.engine.rows import rows
from rglm.models.multilevel.likelihood import elimination, quadrature
from rglm.models.multilevel.likelihood.bias import step_to_exact


def errors(model):
    return np.sqrt(np.diag(vcov(model)))


def sds(model):
    return np.sort(VarCorr(model).query("var2.isna()").sdcor)


def assert_same(a, b):
    assert_allclose(coef(a), coef(b), rtol=1e-6, atol=1e-8)
    assert_allclose(errors(a), errors(b), rtol=1e-4)
    assert_allclose(sds(a), sds(b), rtol=1e-6)


@pytest.mark.parametrize("number", range(6))
def test_laplace_s_approximation_is_glmmtmb_s(recorded, villages, number):
    case = recorded("multilevel")["laplace"][number]
    m = glmer(case["formula"], getattr(rglm, case["family"])(case["link"]), villages, nAGQ=1)
    assert logLik(m) == pytest.approx(case["logLik"], abs=1e-6)
    assert_allclose(coef(m), case["estimates"], atol=5e-5)
    assert_allclose(errors(m), case["errors"], rtol=1e-4)
    assert_allclose(sds(m), case["sds"], rtol=1e-4)
    effects = ranef(m).to_frame().query("grp == 'village' and term == '(Intercept)'")
    assert_allclose(effects.estimate, case["effects"], atol=1e-4)
    assert_allclose(effects.std_error, case["effect_errors"], rtol=1e-3)
    predicted = rglm.predict(m, villages.head(), se_fit=True)
    assert_allclose(predicted.fit, case["rows"], atol=1e-4)
    assert_allclose(predicted.se_fit, case["row_errors"], rtol=1e-3)


def test_quadrature_is_lme4_s(recorded, villages):
    toenail = glmer("severe ~ treatment * time + (1 | patient)", binomial, load_data("toenail"))
    three_points = glmer("y ~ x + urban + (1 | village)", binomial, villages, nAGQ=3)
    for m, name in (toenail, "toenail"), (three_points, "three_points"):
        case = recorded("multilevel")[name]
        assert logLik(m) == pytest.approx(case["logLik"], abs=1e-5)
        assert_allclose([*coef(m), *sds(m)], [*case["estimates"], case["sd"]], rtol=1e-5)
        assert_allclose(errors(m), case["errors"], rtol=1e-4)


@pytest.mark.parametrize("sd", [1, 8])
def test_the_default_is_the_integral_itself(sd):
    rng, pair = np.random.default_rng(1), np.arange(60).repeat(3)
    x = rng.normal(size=180)
    y = rng.binomial(1, expit(x + rng.normal(0, sd, 60)[pair]))
    m = glmer("y ~ x + (1 | pair)", binomial, {"y": y, "x": x, "pair": pair})
    eta = (coef(m).iloc[0] + coef(m).x * x).reshape(60, 3)

    def density(u):
        return expit((2 * y.reshape(60, 3) - 1) * (eta + sds(m)[0] * u)).prod(axis=1) * stats.norm.pdf(u)

    assert logLik(m) == pytest.approx(np.log(integrate.quad_vec(density, -9, 9)[0]).sum(), abs=1e-5)


@pytest.mark.parametrize(
    ("formula", "family", "points"),
    [
        ("y ~ x + (1 | village)", binomial, None),
        ("y ~ x + (1 | village:nurse)", binomial("cloglog"), None),
        ("cbind(events, trials - events) ~ x + (1 | village)", binomial("probit"), 2),
        ("count ~ x + (t | district/village)", poisson, 1),
        ("count ~ x + (t | village) + (x || nurse) + (1 | district)", poisson, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:The (random effects|variance) of")
def test_the_score_and_information_are_the_deviance_s_derivatives(villages, formula, family, points):
    maximum = glmer(formula, family, villages, nAGQ=points).solution.maximum
    rng, size = np.random.default_rng(0), len(maximum.theta)
    theta, step = maximum.theta + rng.normal(0, 0.1, size), rng.normal(0, 1e-5, size)
    here = maximum.objective.evaluate(theta, "observed")
    before, after = (maximum.objective.evaluate(theta + side * step, None) for side in (-1, 1))
    assert (before.deviance - after.deviance) / 4 == pytest.approx(here.score @ step, rel=1e-5)
    change = (before.score - after.score) / 2
    assert_allclose(here.information @ step, change, atol=1e-5 * np.abs(change).max())


@pytest.mark.parametrize("dense_from", [0, 2])
@pytest.mark.parametrize("seed", range(6))
def test_the_elimination_is_dense_algebra(seed, dense_from, monkeypatch):
    monkeypatch.setattr(elimination, "_DENSE_FROM", dense_from)
    monkeypatch.setattr(elimination, "_SLAB_NUMBERS", 1)
    rng = np.random.default_rng(seed)
    first = rng.permutation(np.arange(600) % 300)
    others = [first % 20, first % 20 // 5, rng.integers(7, size=600), first % 3]
    clusters = [first, *(others[k] for k in sorted(rng.choice(4, 1 + seed % 3, replace=False)))]
    cells, _ = elimination.Cells.of(clusters, rng.integers(1, 3, len(clusters)).tolist())
    roots = rng.normal(size=(sum(cells.widths), 2, cells.count))
    information, whole = np.einsum("ikc,jkc->ijc", roots, roots), np.eye(cells.effects)
    pairs = cells.places[:, None], cells.places[None]
    np.add.at(whole, pairs, information)
    factorised, right = cells.factorise(information), rng.normal(size=cells.effects)
    assert factorised.log_determinant == pytest.approx(np.linalg.slogdet(whole)[1])
    assert_allclose(whole @ factorised.solve(right), right, atol=1e-10)
    assert_allclose(factorised.covariances(), np.linalg.inv(whole)[pairs], atol=1e-10)


@pytest.mark.parametrize("random", ["(1 | village)", "(t | village) + (1 | nurse)"])
def test_blocks_folding_and_units_do_not_matter(villages, random, monkeypatch):
    formula = f"cbind(events, trials - events) ~ x + f + t + {random}"
    m = glmer(formula, binomial, villages)
    moved = glmer(formula, binomial, villages.assign(x=1e8 + 1e6 * villages.x, t=2000 + villages.t))
    assert logLik(moved) == pytest.approx(logLik(m), abs=1e-7)
    assert errors(moved)[1] * 1e6 == pytest.approx(errors(m)[1], rel=1e-4)
    monkeypatch.setattr(layout, "_SMALL_PROBLEM", 0)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 250)
    monkeypatch.setattr(quadrature, "_RUN_NUMBERS", 500)
    assert_same(glmer(formula, binomial, villages), m)


@pytest.mark.parametrize("random", ["(1 | village)", "(1 | district/village)"])
def test_counts_frequencies_and_proportions_are_the_people(villages, random):
    m = glmer(f"cbind(events, trials - events) ~ x + {random}", binomial, villages)
    both = pd.concat(
        [villages.assign(y=1, n=villages.events), villages.assign(y=0, n=villages.trials - villages.events)]
    )
    people = both.iloc[np.arange(len(both)).repeat(both.n)]
    assert_same(glmer(f"y ~ x + {random}", binomial, people), m)
    assert_same(glmer(f"y ~ x + {random}", binomial, both, freq="n"), m)
    assert_same(glmer(f"events / trials ~ x + {random}", binomial, villages, weights="trials"), m)


def test_enormous_counts_keep_their_errors():
    """Each cluster's rate is then known exactly, and the model is a normal sample of their logarithms."""
    logs = np.random.default_rng(2).normal(0, 0.5, 30)
    m = glmer("y ~ (1 | g)", poisson, {"y": np.round(1e7 * np.exp(logs)), "g": np.arange(30)})
    assert_allclose([*sds(m), *errors(m)], [logs.std(), logs.std() / 30**0.5], rtol=1e-4)


@pytest.mark.parametrize("random", ["(1 | copy)", "(x | copy)"])
def test_a_variance_of_zero_leaves_the_glm(villages, random):
    copies = pd.concat([villages.head(100).assign(copy=k) for k in range(6)])
    with pytest.warns(RglmWarning, match="between the clusters of copy is estimated as zero"):
        m = glmer(f"y ~ x + {random}", binomial, copies)
    flat = glm("y ~ x", binomial, copies)
    assert not VarCorr(m).vcov.any()
    assert logLik(m) == logLik(flat)
    assert_allclose(vcov(m), vcov(flat), rtol=1e-5)
    low, high = confint(m, "sd_(Intercept)|copy").iloc[0]
    assert low == 0 < high < 0.5


def test_a_submodel_leaves_a_variance_of_zero(villages):
    copies = pd.concat([villages.head(100).assign(copy=k, high=k % 2) for k in range(6)])
    copies["y"] = np.where(copies.high, copies.x > -1, copies.y)
    with pytest.warns(RglmWarning, match="estimated as zero"):
        m = glmer("y ~ high + (1 | copy)", binomial, copies)
    without = glmer("y ~ (1 | copy)", binomial, copies)
    assert sds(without) > 0.5
    assert rglm.drop1(m).Deviance["high"] == pytest.approx(without.deviance)


def test_a_correlation_of_one_is_reported(villages):
    with pytest.warns(RglmWarning, match="in nurse are estimated as perfectly correlated"):
        m = glmer("y ~ x + (x | nurse)", binomial, villages, subset="district < 5")
    assert abs(VarCorr(m).sdcor.iloc[-1]) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("random", ["(1 | village)", "(1 | village) + (1 | nurse)"])
def test_separated_rows_drop_out(villages, random):
    villages.loc[villages.f == "c", "y"] = 0
    with pytest.warns(RglmWarning, match=r"Separation: f predicts.*fc \(-inf\)"):
        m = glmer(f"y ~ x + f + {random}", binomial, villages)
    rest = glmer(f"y ~ x + f + {random}", binomial, villages, subset="f != 'c'")
    assert_allclose(
        [*coef(m)[:3], *errors(m)[:3], *sds(m)], [*coef(rest), *errors(rest), *sds(rest)], rtol=1e-4
    )
    low, high = confint(m, "fc").iloc[0]
    held = glmer(f"y ~ x + I(f == 'b') + {random}", binomial, villages, offset=high * (villages.f == "c"))
    assert low == -np.inf
    assert held.deviance - m.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)
    line = rglm.odds_ratios(m).to_frame().iloc[-1]
    assert (line.estimate, line.conf_high) == (0, pytest.approx(np.exp(high)))
    assert line.p_term < 1e-6
    assert "are the likelihood's" in " ".join(repr(rglm.odds_ratios(m)).split())
    assert not rglm.fitted(m)[villages.f == "c"].any()


def test_it_warns_where_laplace_s_approximation_is_far_off():
    toenail = load_data("toenail")
    with pytest.warns(RglmWarning, match="patient are too small for Laplace's approximation"):
        glmer("severe ~ time + (1 | patient) + (1 | visit)", binomial, toenail)


def test_the_bias_of_a_slope_is_measured():
    rng = np.random.default_rng(0)
    g, x = np.arange(300).repeat(4), rng.normal(size=1200).round(1)
    y = rng.binomial(1, expit((0.5 + rng.normal(0, 1.5, 300)[g]) * x))
    with pytest.warns(RglmWarning, match="g are too small for Laplace's approximation"):
        m = glmer("y ~ 0 + x + (0 + x | g)", binomial, {"y": y, "x": x, "g": g})
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)

    def exact_loss(slope_and_sd):
        chances = expit(np.outer(slope_and_sd[0] + slope_and_sd[1] * nodes, x * (2 * y - 1)))
        return -np.log(weights @ chances.reshape(60, 300, 4).prod(axis=2)).sum()

    found = np.r_[coef(m), sds(m)]
    bias = optimize.minimize(exact_loss, found).x - found
    step = step_to_exact(m.solution.marginal) / m.estimates.theta * found
    assert_allclose(step, bias, atol=0.01)
    assert bias[1] > 0.1


def test_the_rule_is_judged_again_at_the_end_of_a_long_flat_climb():
    rng = np.random.default_rng(20)
    g, x = np.arange(8).repeat(3), rng.normal(size=24)
    with pytest.raises(rglm.RglmError, match="grows without limit"):
        glmer("y ~ x + (1 | g)", binomial, {"g": g, "x": x, "y": x + rng.normal(0, 3, 8)[g] > 0})


@pytest.mark.parametrize("seed", [1, 2])
def test_a_peak_that_only_an_approximation_has_is_reached_only_on_request(seed):
    """x sorts the outcomes of every cluster, and on a fine grid these likelihoods rise without end."""
    rng = np.random.default_rng(seed)
    g, x = np.arange(15).repeat(3), rng.normal(size=45)
    data = {"g": g, "x": x, "y": x + rng.normal(0, 3, 15)[g] > 0}
    with pytest.raises(rglm.RglmError, match="grows without limit"):
        glmer("y ~ x + (1 | g)", binomial, data)
    m = glmer("y ~ x + (1 | g)", binomial, data, nAGQ=1)
    assert sds(m) > 50
    assert_allclose(m.solution.marginal.integral.at(m.estimates.theta).score, 0, atol=1e-6)
