"""Standardising by shifts of the offset must give what setting each level in turn gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from rglm import Gamma, binomial, glm, glmer, poisson, polr, risk_differences, standardize
from rglm.effects.standardised import means
from rglm.effects.variables import Variable, find_variable

pytestmark = pytest.mark.filterwarnings("ignore::rglm.RglmWarning")


@pytest.fixture(scope="module")
def centres():
    rng, size = np.random.default_rng(5), 2400
    centre, x, ward = rng.integers(40, size=size), rng.normal(size=size), rng.integers(30, size=size)
    eta = np.linspace(-1, 1, 40)[centre] + x / 2 + rng.normal(0, 0.5, 30)[ward]
    y = rng.binomial(1, expit(eta))
    return pd.DataFrame(
        {
            "centre": pd.Categorical(centre),
            "x": x,
            "ward": ward,
            "y": y,
            "sparse": y * ~np.isin(centre, [0, 7]),
            "stage": np.digitize(eta + rng.logistic(size=size), [-0.5, 0.5]),
            "cost": rng.gamma(30, 1 / (30 * (0.05 + centre / 8 + expit(x) / 5))),
            "years": rng.uniform(1, 3, size),
        }
    )


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: glm("y ~ centre + x", binomial, data),
        lambda data: glm("y ~ centre + x", binomial("cloglog"), data, cluster="ward"),
        lambda data: glm("sparse ~ centre + x", binomial, data),
        lambda data: glm("y ~ centre + x + offset(log(years))", poisson, data),
        lambda data: glm("cost ~ centre + plogis(x)", Gamma, data, env={"plogis": expit}),
        lambda data: polr("stage ~ centre + x", data),
        lambda data: glmer("y ~ centre + x + (1 | ward)", binomial, data),
    ],
    ids=["logit", "clustered", "separated", "offset", "near a pole", "ordinal", "multilevel"],
)
def test_many_levels(centres, fit, monkeypatch):
    model = fit(centres)
    quick = [standardize(model, "centre", contrast=contrast) for contrast in (None, "difference")]
    monkeypatch.setattr(Variable, "is_additive", False)
    for found, contrast in zip(quick, (None, "difference"), strict=True):
        assert_allclose(found, standardize(model, "centre", contrast=contrast), rtol=1e-7, atol=1e-12)


def test_a_table_with_a_slope_and_subgroups(centres, monkeypatch):
    model = glm("y ~ centre + x", binomial, centres)

    def table():
        found = risk_differences(model, by="years > 2", data=centres).to_frame()
        return found.select_dtypes("number").astype(float)

    quick = table()
    monkeypatch.setattr(Variable, "is_additive", False)
    assert_allclose(quick, table(), rtol=1e-7, atol=1e-12)


def test_the_matrix_is_not_rebuilt_for_each_level(centres, monkeypatch):
    calls, changed_matrix = [], means.changed_matrix
    monkeypatch.setattr(means, "changed_matrix", lambda *given: calls.append(1) or changed_matrix(*given))
    standardize(glm("y ~ centre + x", binomial, centres), "centre")
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("terms", "additive"),
    [
        ("years + I(years^2) + x", True),
        ("years * x", False),
        ("years + I(years * x)", False),
        ("years + offset(x * years)", False),
        ("years + (years | ward)", False),
    ],
)
def test_what_moves_everyone_alike(centres, terms, additive):
    model = (glmer if "|" in terms else glm)(f"y ~ {terms}", binomial, centres)
    assert find_variable(model, "years").is_additive is additive
