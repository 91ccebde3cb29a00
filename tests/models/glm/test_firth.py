from itertools import product

import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, anova, binomial, coef, confint, glm, load_data, poisson, summary


def test_estimates_intervals_and_tests_are_those_of_logistf(recorded):
    model = glm("low ~ lwt + factor(ptl) + smoke", binomial, load_data("birthwt"), method="firth")
    expected, table = recorded("engine")["firth"], summary(model).coefficients
    np.testing.assert_allclose(coef(model), expected["coef"], rtol=1e-7)
    np.testing.assert_allclose(table["Std. Error"], expected["se"], rtol=1e-6)
    np.testing.assert_allclose(table["Pr(>|z|)"], expected["p"], rtol=1e-6)
    np.testing.assert_allclose(confint(model), expected["limits"], rtol=1e-6)
    smaller = glm("low ~ lwt + factor(ptl)", binomial, load_data("birthwt"), method="firth")
    assert anova(smaller, model)["Pr(>Chi)"][2] == pytest.approx(expected["p"][-1], rel=1e-6)


def test_a_zero_cell_gets_haldanes_correction():
    data = pd.DataFrame({"x": [0, 0, 1], "y": [0, 1, 1], "n": [70, 30, 8]})
    model = glm("y ~ x", binomial, data, freq="n", method="firth")
    assert coef(model)["x"] == pytest.approx(np.log(8.5 / 0.5 / (30.5 / 70.5)))


def test_an_intercept_far_from_the_data_does_not_cost_the_other_tests():
    table = pd.DataFrame(product("ab", [0, 1], [2000, 2005, 2010]), columns=["g", "b", "year"]).assign(
        n=30_000
    )
    table["events"] = [0, 0, 0, 900, 90, 5, 1500, 150, 9, 4000, 500, 30]
    tests = [
        summary(glm(f"cbind(events, n - events) ~ g * b + {year}", binomial, table, method="firth"))
        for year in ("year", "I(year - 2005)")
    ]
    raw, centred = (test.coefficients["z value"].to_numpy()[1:] for test in tests)
    assert raw == pytest.approx(centred, rel=1e-5)


def test_other_families_are_refused():
    with pytest.raises(RglmError, match="logistic"):
        glm("ftv ~ age", poisson, load_data("birthwt"), method="firth")
