import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from rglm import Gamma, binomial, gaussian, glm, inverse_gaussian, negative_binomial, poisson
from rglm.models.glm import search as glm_fit


def least_deviance(family, x, y):
    """By a search of a grid, polished."""

    def deviance(line):
        with np.errstate(all="ignore"):
            return family.variance.deviance(y, *family.mean_and_rest(line[0] + line[1] * x)).sum()

    return optimize.brute(deviance, [(-3.01, 3), (-15.01, 15)], Ns=40, full_output=True)[1]


def with_an_outlier(size, far):
    rng = np.random.default_rng(0)
    x = rng.normal(size=size)
    return np.r_[x, far], np.r_[rng.random(size) < binomial("cauchit").link.mean(8 * x), 0.0]


def across_a_pole():
    x = np.r_[np.linspace(-3, -0.3, 15), np.linspace(0.3, 3, 15)]
    return x, 1 / (0.1 + x) + np.random.default_rng(0).normal(0, 0.2, 30)


@pytest.mark.parametrize(
    ("family", "rows"),
    [
        (binomial("cauchit"), with_an_outlier(40, 300)),
        (binomial("cauchit"), with_an_outlier(3000, 1e6)),
        (gaussian("inverse"), across_a_pole()),
    ],
)
def test_the_highest_maximum_is_found(family, rows, monkeypatch):
    data, least = pd.DataFrame({"x": rows[0], "y": rows[1]}), least_deviance(family, *rows)
    assert glm("y ~ x", family, data).deviance == pytest.approx(least, rel=1e-5)
    partitioned = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    assert glm("y ~ x", family, partitioned).deviance == pytest.approx(least, rel=1e-5)
    monkeypatch.setattr(glm_fit, "better_start", lambda *_: None)
    assert glm("y ~ x", family, data).deviance > 1.2 * least


def test_which_likelihoods_are_concave():
    concave = [binomial(link) for link in ("logit", "probit", "cloglog", "log", "identity")]
    concave += [
        poisson,
        poisson("sqrt"),
        poisson("identity"),
        gaussian,
        Gamma,
        Gamma("log"),
        inverse_gaussian,
    ]
    assert all(family.concave for family in [*concave, negative_binomial(2)])
    others = [binomial("cauchit"), gaussian("inverse"), gaussian("log"), Gamma("identity")]
    assert not any(family.concave for family in [*others, inverse_gaussian("log")])
