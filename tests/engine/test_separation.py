"""Separation, checked against linear programmes on the whole model matrix and against closed forms."""

import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from rglm import (
    RglmWarning,
    anova,
    binomial,
    coef,
    confint,
    deviance,
    glm,
    negative_binomial,
    poisson,
    summary,
    vcov,
)
from rglm.engine.optimise import separation

CHI = special.chdtri(1, 0.05)
FAMILIES = [binomial(link) for link in ("logit", "probit", "cloglog", "cauchit", "log")]
FAMILIES += [poisson, negative_binomial(2)]


def fit_quietly(*arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = glm(*arguments, **keywords)
    assert all(warning.category is RglmWarning for warning in caught)
    return model, " ".join(str(warning.message) for warning in caught)


def simulate(seed):
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    while True:
        n = rng.integers(10, 45)
        data = pd.DataFrame(
            {"x": rng.normal(50, 10, n).round(), "z": rng.integers(0, 2, n), "g": rng.choice(list("abc"), n)}
        )
        eta = rng.normal(-0.5) + rng.normal(0, 0.12) * (data.x - 50) + rng.normal() * data.z
        counts = family.models_counts
        data["y"] = (
            rng.poisson(np.exp(eta.clip(upper=2) - 0.5)) if counts else rng.binomial(1, special.expit(eta))
        )
        if data.y.nunique() > 1 and data.groupby(["g", "z"]).size().size == 6:
            return (
                rng.choice(["y ~ x", "y ~ x + z + g", "y ~ z * g", "y ~ x * z", "y ~ 0 + g + x"]),
                family,
                data,
            )


def limits_by_linear_programme(x, y, family):
    """Each coefficient's limit: 0 if finite, ±inf, or NaN if the directions of recession give it no sign."""
    upward = family.models_proportions and family.link.name != "log"
    sides = np.where(y == 0, -1, np.where(upward, 1, 0))
    rays = (x * sides[:, None])[sides != 0]
    fixed = {"A_eq": x[sides == 0], "b_eq": np.zeros((sides == 0).sum())} if not sides.all() else {}
    reach = [
        [
            -optimize.linprog(-sign * unit, -rays, np.zeros(len(rays)), bounds=(-1, 1), **fixed).fun > 1e-7
            for sign in (1, -1)
        ]
        for unit in np.eye(x.shape[1])
    ]
    return np.array(
        [np.nan if up and down else np.inf if up else -np.inf if down else 0 for up, down in reach]
    )


def test_separation_is_reported_exactly_where_a_linear_programme_finds_it(seeds):
    separated = 0
    for seed in seeds(70, 1000):
        formula, family, data = simulate(seed)
        model, said = fit_quietly(formula, family, data)
        if "aliased" in said:
            continue
        expected = limits_by_linear_programme(model.design.dense(model.rows.frame), data.y.to_numpy(), family)
        found = coef(model).to_numpy()
        assert ("Separation" in said) == bool(expected.any()), seed
        np.testing.assert_array_equal(np.where(np.isfinite(found), 0, found), expected, err_msg=str(seed))
        separated += "Separation" in said
    assert separated > 10


def test_profile_limits_under_separation_lie_on_the_right_side(seeds):
    for seed in seeds(21, 700):
        model, said = fit_quietly(*simulate(seed), vcov="model")
        if "aliased" in said:
            continue
        estimates, (low, high) = coef(model), confint(model).to_numpy().T
        if np.isnan(model.dispersion):  # A perfect fit leaves nothing to estimate it from.
            assert np.isnan([low, high]).all(), seed
            continue
        finite = np.isfinite(estimates)
        assert ((low <= estimates + 1e-7) & (estimates <= high + 1e-7))[finite].all(), seed
        assert (np.isneginf(low) == ~(estimates > -np.inf)).all(), seed
        assert (np.isposinf(high) == ~(estimates < np.inf)).all(), seed


@pytest.mark.parametrize("family", FAMILIES[:5], ids=lambda family: family.link.name)
def test_a_level_without_events_has_the_limit_of_a_binomial_zero(family):
    # With a mean of its own, the level's limit solves (1 - p)^n = exp(-chi/2).
    data = pd.DataFrame({"g": ["a", "b"], "events": [30, 0], "others": [70, 12]})
    model, said = fit_quietly("cbind(events, others) ~ 0 + g", family, data)
    assert "gb (-inf)" in said
    assert coef(model).tolist() == pytest.approx([family.link.at(0.3), -np.inf])
    assert confint(model).loc["gb"].tolist() == pytest.approx([-np.inf, family.link.at(-np.expm1(-CHI / 24))])
    assert deviance(model) == pytest.approx(0, abs=1e-9)


def test_a_separated_reference_level_leaves_the_other_estimates_right():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=300), "g": rng.choice(list("abc"), 300)})
    data["y"] = rng.binomial(1, special.expit(data.x)) * (data.g != "a")
    model, _ = fit_quietly("y ~ g + x", binomial, data)
    rest = glm("y ~ g + x", binomial, data[data.g != "a"])
    assert coef(model).tolist() == pytest.approx([-np.inf, np.inf, np.inf, coef(rest)["x"]])
    assert vcov(model).loc["x", "x"] == pytest.approx(vcov(rest).loc["x", "x"])
    assert confint(model).loc["x"].tolist() == pytest.approx(confint(rest).loc["x"].tolist())
    assert summary(model).coefficients.iloc[:3, 1:].isna().all(axis=None)
    without_g = glm("y ~ x", binomial, data)
    assert anova(without_g, model)["Deviance"][2] == pytest.approx(deviance(without_g) - deviance(rest))


def test_one_separated_row_among_many_is_found(seeds):
    n = 1000 * len(seeds(100, 1000))
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.normal(size=n), "rare": np.arange(n) == 5})
    data["y"] = rng.binomial(1, special.expit(data.x - 1)) | data.rare
    model, said = fit_quietly("y ~ x + rare", binomial, data)
    rest = glm("y ~ x", binomial, data[~data.rare])
    assert "rareTRUE (+inf)" in said
    assert coef(model).tolist() == pytest.approx([*coef(rest), np.inf], rel=1e-9)


def test_far_out_rows_beside_a_separated_level_are_not_taken_for_separated(monkeypatch):
    # Level c's two rows are fitted almost perfectly, but pull its coefficient in opposite ways.
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": [*rng.normal(size=300), -12, 12], "g": [*"ab" * 150, "c", "c"]})
    data["y"] = [*(rng.binomial(1, special.expit(data.x[:300])) * (data.g[:300] == "a")), 0, 1]
    programme = Mock(wraps=separation._most_separating)
    monkeypatch.setattr(separation, "_most_separating", programme)
    model, said = fit_quietly("y ~ x + g", binomial, data)
    programme.assert_called()
    rest = glm("y ~ x + g", binomial, data[data.g != "b"])
    assert "gb (-inf)" in said
    assert "gc" not in said
    assert coef(model).tolist() == pytest.approx([*coef(rest)[:2], -np.inf, coef(rest)["gc"]], abs=1e-6)
