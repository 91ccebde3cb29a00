"""Limits and tests from a profile's expansion must be those that refitting gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import chdtri, expit

from rglm import Gamma, binomial, clogit, confint, glm, multinom, polr
from rglm.inference.intervals.contrasts import intervals, likelihood_roots
from rglm.progress import Progress


def study(size):
    rng = np.random.default_rng(8)
    x, group = rng.lognormal(0, 0.5, size), rng.choice(3, size, p=[0.6, 0.3, 0.1])
    eta = (x - 1 + group) * 6 / size**0.5 - 0.7
    return pd.DataFrame(
        {
            "x": x,
            "group": pd.Categorical(group),
            "y": rng.binomial(1, expit(eta)),
            "stage": np.digitize(eta + rng.logistic(size=size), [-1, 0.5]),
            "cost": rng.gamma(2, np.exp(eta)),
            "set": np.arange(size) // 5,
        }
    )


def assert_agrees_with_refits(model):
    contrasts, likelihood = model.estimates.of_coefficients(np.array([1, 2])), model.likelihood
    found = intervals(model, contrasts, 0.95, "profile")
    assert all(found.expansions.values())
    assert len(found.expansions) == 2
    roots = likelihood_roots(model, contrasts, expansions=found.expansions)
    for weights, low, high, root in zip(contrasts.working, found.low, found.high, roots, strict=True):
        rises = [likelihood.held(weights[None], np.array([value])).rise for value in (low, high, 0)]
        expected = [chdtri(1, 0.05), chdtri(1, 0.05), root**2]
        np.testing.assert_allclose(likelihood.scaled(rises), expected, rtol=2e-6)


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: glm("y ~ x + group", binomial, data),
        lambda data: glm("y ~ x + group", binomial("probit"), data),
        lambda data: glm("y ~ x + group", binomial, data, method="firth"),
        lambda data: glm("cost ~ x + group", Gamma("log"), data),
        lambda data: clogit("y ~ x + group + strata(set)", data),
        lambda data: polr("stage ~ x + group", data),
        lambda data: multinom("stage ~ x + group", data),
    ],
    ids=["logit", "probit", "Firth", "Gamma", "matched", "ordinal", "multinomial"],
)
def test_against_refits(fit):
    assert_agrees_with_refits(fit(study(20_000)))


def test_a_large_study_takes_one_pass_for_both_limits(monkeypatch):
    model, passes = glm("y ~ x + group", binomial, study(300_000)), []
    assert_agrees_with_refits(model)
    monkeypatch.setattr(Progress, "note_pass", lambda: passes.append(1))
    confint(model, "group1")
    assert len(passes) == 1


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
def test_an_outlier_that_shows_on_one_side_only():
    """Its risk is nothing at the estimate and at the upper limit, but it is what sets the lower."""
    data = study(100_000).assign(x=np.random.default_rng(1).normal(size=100_000))
    slope = glm("y ~ x", binomial, data).estimates.of_coefficients(np.array([1]))
    # Without the outlier, the slope is then 1.7 standard errors above zero.
    data["known"] = data["x"] * (slope.estimate - 1.7 * slope.std_error)
    data.loc[0, ["x", "y", "known"]] = 2500.0, 1, 0.0
    model = glm("y ~ x + offset(known)", binomial, data)
    low, weights = confint(model).iloc[1, 0], model.estimates.of_coefficients().working[1:]
    assert model.likelihood.held(weights, np.array([low])).rise == pytest.approx(chdtri(1, 0.05), rel=1e-5)
    assert low > 0
