"""Wide models keep their clusters' axes in single precision, which must not show."""

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm.variance.robust import leverage


@pytest.mark.filterwarnings("ignore:There is no standard error")
@pytest.mark.parametrize("terms", ["x + g", "x + g + factor(id == 0)"])
@pytest.mark.parametrize("errors", ["robust", "HC3"])
def test_limits_are_those_of_double_precision(monkeypatch, terms, errors):
    rng, size = np.random.default_rng(1), 3000
    data = pd.DataFrame(
        {"x": rng.normal(size=size), "g": rng.choice(list("abcdef"), size), "id": rng.integers(12, size=size)}
    ).assign(y=rng.integers(2, size=size))

    def limits():
        return rglm.confint(rglm.glm(f"y ~ {terms}", rglm.binomial, data, cluster="id", vcov=errors))

    double = limits()
    monkeypatch.setattr(leverage, "_SINGLE_FROM", 1)
    np.testing.assert_allclose(limits(), double, rtol=0, atol=1e-7)
