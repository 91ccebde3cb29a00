import warnings
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import RglmError, RglmWarning, binomial, coef, confint, fitted, gaussian, geeglm, glm, poisson, vcov


@pytest.mark.parametrize("number", range(11))
def test_matches_geepack_on_unsorted_rows(recorded, study, number):
    case = recorded("designs")["geeglm"][number]
    family = getattr(rglm, case["family"])(link=case["link"])
    m = geeglm(
        case["formula"], family, study, id="ward", corstr=case["corstr"], weights=case["weights"], vcov="HC0"
    )
    assert_allclose(coef(m), list(case["coef"].values()), rtol=1e-7)
    assert_allclose(vcov(m), case["vcov"], rtol=1e-6)
    assert_allclose([m.dispersion, m.correlation], [case["scale"], case["correlation"]], rtol=1e-7)


def test_the_default_errors_are_hc2_with_the_working_correlation(study):
    data = study[study.ward > 33]
    m = geeglm("count ~ x + smoke", poisson, data, id="ward", corstr="exchangeable")
    scores, informations = [], []
    for _, part in data.assign(mu=fitted(m), constant=1).groupby("ward"):
        mu = part.mu.to_numpy()
        slopes = part[["constant", "x", "smoke"]].to_numpy() * mu[:, None]
        variance = np.sqrt(np.outer(mu, mu)) * np.where(np.eye(len(mu)), 1, m.correlation)
        scores.append(slopes.T @ np.linalg.solve(variance, part["count"] - mu))
        informations.append(slopes.T @ np.linalg.solve(variance, slopes))
    root = np.linalg.inv(np.linalg.cholesky(sum(informations))).T
    shares, axes = np.linalg.eigh(root.T @ np.array(informations) @ root)
    inflations = axes / np.sqrt(1 - shares)[:, None] @ axes.mT
    shifts = np.einsum("gij,gj->gi", inflations, np.array(scores) @ root) @ root.T
    assert_allclose(vcov(m), shifts.T @ shifts, rtol=1e-8)
    assert (confint(m).iloc[:, 1] - coef(m) > stats.t.ppf(0.975, 11) * np.sqrt(np.diag(vcov(m)))).all()
    plain = geeglm("count ~ x + smoke", poisson, data, id="ward", corstr="exchangeable", vcov="HC0")
    shifts = np.linalg.solve(sum(informations), np.transpose(scores))
    assert_allclose(vcov(plain), shifts @ shifts.T, rtol=1e-8)


def test_independence_with_few_clusters_is_the_clustered_glm(study):
    m = geeglm("y ~ x + g", binomial, study, id="stratum")
    assert_allclose(confint(m), confint(glm("y ~ x + g", binomial, study, cluster="stratum")))


@pytest.mark.parametrize("cluster", ["ward", "stratum"])
def test_freq_equals_the_expanded_rows(study, cluster):
    options = {"id": cluster, "corstr": "exchangeable", "weights": "time"}
    counted = geeglm("level ~ x + g", gaussian, study, freq="trials", **options)
    expanded = geeglm("level ~ x + g", gaussian, study.loc[study.index.repeat(study.trials)], **options)
    assert_allclose(confint(counted), confint(expanded), rtol=1e-8)
    assert_allclose([counted.correlation, counted.dispersion], [expanded.correlation, expanded.dispersion])


def test_clusters_of_one_row_have_no_correlation(study):
    m = geeglm("y ~ x", binomial, study, id=np.arange(len(study)), corstr="exchangeable")
    assert m.correlation == 0
    assert_allclose(vcov(m), vcov(glm("y ~ x", binomial, study, vcov="HC2")))


@pytest.mark.parametrize("corstr", ["independence", "exchangeable"])
def test_separation_is_reported(study, corstr):
    study["rare"] = (study.y == 0) & (study.age > 75)
    with pytest.warns(RglmWarning, match="Separation: rare.*no robust errors"):
        m = geeglm("y ~ x + rare", binomial, study, id="ward", corstr=corstr)
    rest = geeglm("y ~ x", binomial, study[~study.rare], id="ward", corstr=corstr)
    assert coef(m).iloc[2] == -np.inf
    assert_allclose(confint(m).iloc[:2], confint(rest), rtol=0.02)


def test_a_level_of_one_row_has_no_error_and_leaves_the_others(recorded, study):
    case = recorded("designs")["single_row"]["geeglm"]
    with pytest.warns(RglmWarning, match=r"no standard error for I\(w == max\(w\)\)TRUE:"):
        m = geeglm(case["formula"], gaussian, study, id="ward", corstr="exchangeable", vcov="HC0")
    assert_allclose(coef(m), list(case["coef"].values()), rtol=1e-7)
    assert_allclose(np.diag(vcov(m)), [*np.diag(case["vcov"])[:2], np.nan], rtol=1e-6)


def test_residuals_are_pearsons_as_in_geepack(recorded, study):
    m = geeglm("y ~ x + smoke", binomial, study, id="ward")
    assert_allclose(m.residuals()[:5], recorded("designs")["residuals"]["geeglm"], rtol=1e-7)


def test_a_solution_is_found_where_the_independent_fit_is_on_the_boundary():
    family, solved = binomial(link="log"), 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, cluster = rng.normal(size=120), np.repeat(np.arange(30), 4)
        y = rng.uniform(size=120) < np.exp(0.4 * x - 1 + rng.normal(0, 0.5, 30)[cluster])
        data = {"x": x, "y": y, "id": cluster}
        with warnings.catch_warnings(action="ignore", category=RglmWarning):
            if "boundary" not in str(glm("y ~ x", family, data)):
                continue
        with suppress(RglmError):
            m = geeglm("y ~ x", family, data, id="id", corstr="exchangeable")
            mu = fitted(m).to_numpy()
            spread = np.sqrt(mu * (1 - mu))
            weighted = ((y - mu) / spread).reshape(30, 4) @ np.linalg.inv(
                np.where(np.eye(4), 1, m.correlation)
            )
            assert_allclose(np.array([mu, mu * x]) / spread @ weighted.ravel(), 0, atol=1e-5)
            solved += 1
    assert solved >= 3


def test_estimates_that_run_off_are_not_a_solution():
    data = {
        "id": [*"00001222233344445"],
        "y": [*map(int, "11110001001010000")],
        "t": [*map(int, "01000001001010100")],
        "g": [*"aabccccbcaacccbac"],
    }
    with pytest.raises(RglmError, match="no solution was found"):
        geeglm("y ~ t + g", binomial, data, id="id", corstr="exchangeable")


def test_refusals(study):
    with pytest.raises(RglmError, match="'independence', 'exchangeable'"):
        geeglm("y ~ x", binomial, study, id="ward", corstr="ar1")
    with pytest.raises(RglmError, match="one cluster"):
        geeglm("y ~ x", binomial, study, id="site", subset="site == 1")
    with pytest.raises(RglmError, match="must lie between"):
        geeglm("I(one %% 2) ~ 1", binomial, study, id="one", corstr="exchangeable")
    with pytest.raises(RglmError, match="no solution was found"):
        geeglm("I(x > 0) ~ x", binomial(link="identity"), study, id="ward", corstr="exchangeable")
