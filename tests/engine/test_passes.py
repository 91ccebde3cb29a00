"""How few steps a search takes, and that it loses nothing by them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rglm import RglmWarning, binomial, coef, glm, model_matrix, poisson, vcov


def study(rows, rare_rows):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"age": rng.normal(50, 10, rows), "group": rng.choice(list("abc"), rows)})
    data["y"] = rng.binomial(1, expit(0.05 * data.age - 4 + (data.group == "b")))
    data.loc[500 : 499 + rare_rows, "group"] = "rare"
    data.loc[500 : 499 + rare_rows, "y"] = np.arange(rare_rows) % 2
    return data


@pytest.mark.parametrize("rows", [3000, 100_000])
@pytest.mark.parametrize("rare_rows", [0, 6])
def test_the_covariance_is_that_at_the_maximum_to_eight_digits(rows, rare_rows):
    model = glm("y ~ age + group", binomial, study(rows, rare_rows))
    x = model_matrix(model).to_numpy()
    risk = expit(x @ coef(model).to_numpy())
    exact = np.linalg.inv(x.T * (risk * (1 - risk)) @ x)
    np.testing.assert_allclose(np.diag(vcov(model)), np.diag(exact), rtol=2e-8)


@pytest.mark.parametrize("family", [binomial, binomial(link="probit"), poisson])
def test_an_infinite_estimate_is_reached_in_strides(family):
    data = study(3000, 0).assign(y=lambda d: d.y * (d.group != "c"))
    with pytest.warns(RglmWarning, match="groupc"):
        model = glm("y ~ age + group", family, data)
    rest = glm("y ~ age + group", family, data[data.group != "c"])
    assert coef(model)["groupc"] == -np.inf
    np.testing.assert_allclose(coef(model).drop("groupc"), coef(rest), rtol=1e-9)
    assert model.iter < 20


def test_a_maximum_that_is_far_but_finite_is_not_overshot():
    data = study(3000, 0).assign(y=lambda d: d.y * (d.group != "c"), w=1.0)
    data.loc[(data.group == "c").idxmax(), ["y", "w"]] = 1, 1e-4
    model = glm("y ~ group", binomial, data, weights="w")
    risks = data.assign(events=data.y * data.w).groupby("group")[["events", "w"]].sum().eval("events / w")
    np.testing.assert_allclose(expit(coef(model).iloc[[0, 2]].sum()), risks["c"], rtol=1e-7)
