"""Maxima on the boundary, checked by the conditions for a constrained maximum and by a general optimiser."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from rglm import RglmWarning, binomial, coef, confint, deviance, drop1, glm, poisson
from rglm.engine.optimise import active_set, likelihood, newton

CHI = special.chdtri(1, 0.05)
FAMILIES = [binomial("log"), binomial("identity"), poisson("identity")]


def cohort(seed, family):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.integers(0, 2, 150), "z": rng.uniform(0, 10, 150).round(2)})
    if family.link.name == "log":
        return data.assign(y=rng.binomial(1, np.exp(-2.1 + 0.5 * data.x + 0.155 * data.z)))
    mean = 0.01 + 0.15 * data.x + 0.08 * data.z
    return data.assign(y=rng.poisson(mean) if family.models_counts else rng.binomial(1, mean))


def fit(family, data, formula="y ~ x + z", **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = glm(formula, family, data, **keywords)
    assert all(warning.category is RglmWarning for warning in caught)
    return model, any("boundary" in str(warning.message) for warning in caught)


def slopes_and_sides(family, eta, y):
    """The log-likelihood's slope in each row's η, and ±1 for rows on the upper or lower boundary."""
    with np.errstate(all="ignore"):
        if family.link.name == "log":
            return np.where(y == 1, 1, -1 / np.expm1(-eta)), 1.0 * (eta > -1e-6)
        if family.models_counts:
            return np.where(y > 0, y / eta, 0) - 1, -1.0 * (eta < 1e-6)
        return np.where(y == 1, 1 / eta, -1 / (1 - eta)), 1.0 * (eta > 1 - 1e-6) - (eta < 1e-6)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.name} {family.link.name}")
def test_every_fit_reaches_the_constrained_maximum(family, seeds):
    flagged = 0
    for seed in seeds(20, 200):
        data = cohort(seed, family)
        model, on_boundary = fit(family, data)
        x = np.column_stack([np.ones(150), data.x, data.z])
        eta = x @ coef(model)
        low, high = family.predictors
        assert low - 1e-9 <= eta.min() <= eta.max() <= high + 1e-9, seed
        slopes, sides = slopes_and_sides(family, eta, data.y.to_numpy())
        assert on_boundary == sides.any(), seed
        # A concave function is at its maximum where its gradient is a mix of the outward normals.
        normals = np.vstack([np.zeros(3), x * sides[:, None]])
        assert optimize.nnls(normals.T, x.T @ slopes)[1] < 1e-5, seed
        flagged += on_boundary
    assert flagged


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.name} {family.link.name}")
def test_profile_limits_respect_the_boundary(family, seeds):
    for seed in seeds(3, 60):
        data = cohort(seed, family)
        model, _ = fit(family, data, vcov="model")
        for limit in confint(model, "x").iloc[0]:
            held, _ = fit(family, data, "y ~ z", offset=limit * data.x)
            assert deviance(held) - deviance(model) == pytest.approx(CHI, abs=1e-5), seed


def test_a_group_in_which_everyone_has_the_event():
    data = pd.DataFrame({"g": ["a", "b"], "events": [30, 12], "others": [70, 0]})
    model, on_boundary = fit(binomial("log"), data, "cbind(events, others) ~ 0 + g")
    assert on_boundary
    assert coef(model).tolist() == pytest.approx([np.log(0.3), 0], abs=1e-8)
    assert confint(model).loc["gb"].tolist() == pytest.approx([-CHI / 24, 0], abs=1e-6)


def test_a_null_model_that_cannot_produce_the_data_has_infinite_deviance():
    model = glm("y ~ 0 + x", poisson("identity"), {"y": [1, 3, 2, 5], "x": [1, 2, 3, 4]})
    assert model.null_deviance == np.inf


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.name} {family.link.name}")
def test_the_active_set_finds_what_the_barrier_does_without_its_help(family, monkeypatch):
    data = next(data for seed in range(50) if fit(family, data := cohort(seed, family))[1])

    def results():
        model, _ = fit(family, data)
        return [*coef(model), *confint(model).to_numpy().ravel(), *drop1(model)["Deviance"]]

    with monkeypatch.context() as patch:
        patch.setattr(active_set._Search, "begin", lambda objective, theta: None)
        by_barrier = results()
    for module in (newton, likelihood):
        monkeypatch.setattr(module, "follow_barrier", lambda *_: pytest.fail("The barrier was needed."))
    assert results() == pytest.approx(by_barrier, abs=1e-6)
