"""R's values for glm_nb are compared in tests/inference/test_selection.py."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from rglm import (
    RglmError,
    RglmWarning,
    anova,
    coef,
    glm,
    glm_nb,
    logLik,
    negative_binomial,
    poisson,
    summary,
    update,
)


def counts(seed, size, theta, slope=0.5):
    random = np.random.default_rng(seed)
    x, group = random.normal(size=size), random.choice(list("abc"), size)
    mean = np.exp(1 + slope * x + 0.3 * (group == "b"))
    y = random.poisson(mean * random.gamma(theta, 1 / theta, size))
    return pd.DataFrame({"y": y, "x": x, "group": group, "n": random.integers(1, 4, size)})


def profile(data, formula, theta):
    means = glm(formula, negative_binomial(theta), data).fitted_values
    return stats.nbinom.logpmf(data.y, theta, theta / (theta + means)).sum()


@pytest.mark.parametrize("seed", range(12))
def test_no_other_theta_is_more_likely(seed):
    data = counts(seed, 10 + 5 * seed, theta=(0.3, 3, 300)[seed % 3], slope=1.5)
    with warnings.catch_warnings(action="ignore", category=RglmWarning):
        m = glm_nb("y ~ x", data)
    near = [] if m.theta == np.inf else [m.theta * 0.999, m.theta * 1.001]
    assert max(profile(data, "y ~ x", t) for t in (*np.logspace(-2, 4, 13), *near)) <= logLik(m) + 1e-9


@pytest.mark.parametrize("link", ["log", "sqrt", "identity"])
def test_the_start_and_freq_change_nothing(link):
    data = counts(1, 3000, 2)
    m = glm_nb("y ~ group", data.loc[data.index.repeat(data.n)], link=link)
    for init_theta in (None, 1e-3, 1e5):
        other = glm_nb("y ~ group", data, freq="n", link=link, init_theta=init_theta)
        assert_allclose([other.theta, other.SE_theta, other.aic], [m.theta, m.SE_theta, m.aic], rtol=1e-8)
        assert_allclose(summary(other).coefficients, summary(m).coefficients, rtol=1e-6, atol=1e-12)


def test_without_overdispersion_it_is_the_poisson_fit():
    data = counts(2, 200, 1).assign(y=lambda d: d.n + (d.group == "a"))
    with pytest.warns(RglmWarning, match="theta is infinite"):
        m = glm_nb("y ~ group", data)
    plain = glm("y ~ group", poisson, data)
    assert m.theta == np.inf
    assert_allclose(summary(m).coefficients, summary(plain).coefficients)
    assert m.aic == pytest.approx(plain.aic + 2)
    assert "Theta:  Inf" in str(summary(m))


def test_a_group_of_zeros_leaves_theta_to_the_others():
    data = counts(3, 200, 2).assign(y=lambda d: d.y * (d.group != "c"))
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm_nb("y ~ group + x", data)
    rest = glm_nb("y ~ group + x", data, subset="group != 'c'")
    assert coef(m)["groupc"] == -np.inf
    assert_allclose([m.theta, m.SE_theta, *coef(m).drop("groupc")], [rest.theta, rest.SE_theta, *coef(rest)])


def test_refits_estimate_theta_again_and_its_family_does_not():
    data = counts(4, 200, 2)
    m, smaller = pickle.loads(pickle.dumps(glm_nb("y ~ x + group", data))), glm_nb("y ~ x", data)
    assert m.refit(smaller.design.formula.formula).theta == pytest.approx(smaller.theta)
    assert anova(update(m, "~ x"), m).Deviance.iloc[1] == pytest.approx(2 * (logLik(m) - logLik(smaller)))
    assert f"Model: Negative Binomial({round(m.theta, 4)}), link: log" in repr(anova(m))
    held = glm("y ~ x", m.family, data)
    assert_allclose(coef(held), coef(glm("y ~ x", negative_binomial(m.theta), data)))
    assert not hasattr(held, "theta")
    assert f"Theta:  {m.theta:.3f}\n          Std. Err.:  {m.SE_theta:.3f}" in str(summary(m))


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("x ~ group", {}, "negative"),
        ("I(0 * y) ~ x", {}, "0"),
        ("y ~ x", {"link": "logit"}, "sqrt"),
        ("y ~ x", {"init_theta": 0}, "positive"),
        ("y ~ x", {"data": poisson}, "no family"),
    ],
)
def test_refusals(formula, arguments, message):
    with pytest.raises(RglmError, match=message):
        glm_nb(formula, **{"data": counts(5, 50, 2)} | arguments)


def test_a_poisson_fit_that_chases_large_counts_does_not_hide_the_maximum():
    data = pd.DataFrame({"x": [-0.9, -2.4, 0.2, 1.1, 1.3, 0.5], "y": [0, 1, 0, 9, 15, 0]})
    plain = glm("y ~ x", poisson, data)
    assert ((data.y - plain.fitted_values) ** 2 - data.y).sum() < 0
    m = glm_nb("y ~ x", data)
    assert logLik(m) == pytest.approx(profile(data, "y ~ x", m.theta))
    assert logLik(m) > logLik(plain) + 0.01
