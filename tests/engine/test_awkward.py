"""Poor starts, loose tolerances, perfect fits and profiles that never close."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    Anova,
    RglmError,
    RglmWarning,
    add1,
    anova,
    binomial,
    coef,
    confint,
    drop1,
    gaussian,
    glm,
    glm_control,
    inverse_gaussian,
    load_data,
    poisson,
    quasibinomial,
)

BIRTHS = load_data("birthwt")
LINE = pd.DataFrame({"x": np.arange(1.0, 9), "y": 2 * np.arange(1.0, 9) + 1})


@pytest.mark.parametrize("family", [binomial, binomial("probit"), poisson])
def test_score_tests_under_separation_are_those_of_the_other_rows(family):
    # The one mother with three earlier premature labours had no event.
    rest = glm("low ~ factor(ptl) + age", family, BIRTHS, subset="ptl < 3", vcov="model")
    expected = anova(rest, test="Rao")["Rao"]["age"]
    with pytest.warns(RglmWarning, match="Separation"):
        small, large = (
            glm(f"low ~ factor(ptl) {more}", family, BIRTHS, vcov="model") for more in ("", "+ age")
        )
    found = [
        anova(large, test="Rao")["Rao"]["age"],
        anova(small, large, test="Rao")["Rao"][2],
        drop1(large, test="Rao")["Rao score"]["age"],
        add1(small, "age", test="Rao")["Rao score"]["age"],
    ]
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("epsilon", [1e-8, 1e-4, 0.1])
def test_a_loose_epsilon_does_not_hide_separation(epsilon):
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm("low ~ factor(ptl) + age", binomial, BIRTHS, control=glm_control(epsilon))
    assert coef(m)["factor(ptl)3"] == -np.inf


@pytest.mark.parametrize(("family", "start"), [(inverse_gaussian("log"), 40), (gaussian("inverse"), -4)])
def test_a_start_on_a_plateau_is_replaced(family, start):
    from_afar = glm("I(bwt / 1000) ~ age", family, BIRTHS, start=[start, 0])
    assert_allclose(coef(from_afar), coef(glm("I(bwt / 1000) ~ age", family, BIRTHS)))


@pytest.mark.filterwarnings("error")
def test_a_perfect_fit_has_infinite_statistics():
    m = glm("y ~ x", gaussian, LINE)
    tables = anova(m), Anova(m), Anova(m, test_statistic="F"), drop1(m, test="LRT")
    assert [table.loc["x"].iloc[-1] for table in tables] == pytest.approx([0] * 4, abs=1e-30)


def test_complete_separation_leaves_no_dispersion():
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm("x > 4 ~ x", quasibinomial, LINE)
    assert np.isnan(m.dispersion)
    assert confint(m).isna().all(axis=None)


def test_a_mean_that_could_be_zero_has_no_lower_limit_on_the_log_scale():
    data = pd.DataFrame({"g": [*"aaabbb"], "y": [4.0, 9, 6, 0.1, 0.2, 0.6]})
    limits = confint(glm("y ~ 0 + g", gaussian("log"), data))
    reach = 1.959964 * np.sqrt(data.groupby("g").y.var().mean() / 3)
    assert_allclose(limits.loc["gb"], [-np.inf, np.log(0.3 + reach)], rtol=1e-6)


def test_an_offset_that_was_not_logged_is_named():
    with pytest.raises(RglmError, match=r"offset\(log\(time\)\)"):
        glm("ftv ~ age + offset(bwt)", poisson, BIRTHS)


def test_complete_separation_of_many_rows_leaves_the_other_terms_nothing_to_explain():
    data = pd.DataFrame(np.random.default_rng(2).normal(size=(100_000, 3)), columns=[*"xuv"])
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm("x > 0.3 ~ x + u + v", binomial, data)
    assert drop1(m, "u", test="LRT")["LRT"]["u"] == pytest.approx(0, abs=1e-3)
