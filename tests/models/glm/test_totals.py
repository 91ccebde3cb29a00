"""The totals that a summary takes from the search, against sums over the fitted rows."""

import numpy as np
import pytest
from scipy import stats

from rglm import AIC, binomial, fitted, glm, poisson, residuals


def log_likelihood(model, family, data, y):
    means = fitted(model)
    return data["count"] @ (stats.poisson if family is poisson else stats.bernoulli).logpmf(y, means)


@pytest.mark.parametrize("terms", ["a + b + region", "x + region", "0 + region"])
@pytest.mark.parametrize("role", ["freq", "weights"])
@pytest.mark.parametrize("family", [binomial, binomial("probit"), poisson], ids=lambda each: each.link.name)
def test_deviances_and_aic(cohort, terms, role, family):
    data = cohort[:12_000].assign(y=lambda d: d.y * (d["count"] if family is poisson else 1))
    options = {role: "count", "vcov": "model", "offset": "log(x / 50)" if family is poisson else None}
    model = glm(f"y ~ {terms}", family, data, **options)
    null = glm("y ~ 0" if terms.startswith("0") else "y ~ 1", family, data, **options)
    people = data["count"] if role == "freq" else 1
    assert model.deviance == pytest.approx(np.sum(people * residuals(model) ** 2), rel=1e-11)
    assert model.null_deviance == pytest.approx(np.sum(people * residuals(null) ** 2), rel=1e-11)
    expected = 2 * len(model.design.names) - 2 * log_likelihood(model, family, data, data.y)
    assert AIC(model) == pytest.approx(expected, rel=1e-11)
