import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from rglm import coef, confint, drop1, gaussian, glm, svydesign, svyglm, vcov


def degrees_of_freedom_are(m, df):
    return np.isclose(confint(m).iloc[:, 1] - coef(m), stats.t.ppf(0.975, df) * np.sqrt(np.diag(vcov(m))))


def test_limits_use_t_on_units_less_strata(wards):
    m = svyglm("level ~ x + g", svydesign("~ward", strata="~stratum", weights="~w", data=wards))
    assert m.df_residual == 12 - 3
    assert degrees_of_freedom_are(m, 9).all()


def test_several_coefficients_get_rao_and_scotts_second_order_test(wards):
    m = svyglm("level ~ x + g", svydesign("~ward", strata="~stratum", weights="~w", data=wards))
    independent = vcov(glm("level ~ x + g", gaussian, wards, weights="w", vcov="model")).iloc[2:, 2:]
    effects, values = np.linalg.eigvals(np.linalg.solve(independent, vcov(m).iloc[2:, 2:])).real, coef(m)[2:]
    statistic = values @ np.linalg.solve(independent, values) / effects.sum()
    df = effects.sum() ** 2 / (effects**2).sum()
    assert_allclose(drop1(m).loc["g", "Pr(>F)"], stats.f.sf(statistic, df, df * 9))


def test_a_group_in_two_units_of_many_has_fewer_degrees_of_freedom(wards):
    data = wards.assign(psu=wards.index % 40, rare=1 * (wards.index % 40 < 2))
    m = svyglm("level ~ x + rare", svydesign("~psu", weights="~w", data=data))
    assert degrees_of_freedom_are(m, 39).tolist() == [True, True, False]
    assert confint(m).iloc[2, 1] - coef(m)["rare"] > stats.t.ppf(0.975, 2) * vcov(m).iloc[2, 2] ** 0.5
