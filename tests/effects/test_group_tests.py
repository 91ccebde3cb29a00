import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import svydesign, table_one
from rglm.effects.descriptive import group_tests, survey_tests


def p_value(formula, design, **options):
    return table_one(formula, design=design, tests=True, **options).to_frame().p_value.iloc[0]


@pytest.fixture
def design(study):
    high = (study.gap > 0).astype(float).where(study.gap.notna() & (study.stratum != 3))
    data = study.assign(
        high=high, untied=study.x + study.w / 1e5, alone=(study.stratum == 1) & (study.psu == 1)
    )
    return svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=data)


def test_a_survey_has_the_tests_of_r(recorded, design):
    r = recorded("table_one")
    formulas = ["y ~ smoke", "y ~ g", "g ~ factor(trials)", "g ~ high"]
    assert_allclose([p_value(formula, design) for formula in formulas], r["shares"], rtol=1e-8)
    assert_allclose(p_value("trials ~ cut(count, c(-1, 1, 3, 6, 100))", design), r["empty_cell"], rtol=1e-8)
    assert_allclose(p_value("y ~ x", design), r["mean"], rtol=1e-8)
    assert_allclose(p_value("g ~ x", design), r["three_means"], rtol=1e-8)
    assert_allclose(p_value("y ~ untied", design, median="untied"), r["ranks"], rtol=1e-8)


@pytest.mark.parametrize("formula", ["alone ~ x", "alone ~ g", "g ~ alone", "y ~ I(0 * x + 2)"])
def test_what_rests_on_one_unit_or_never_varies_has_no_test(design, formula):
    assert np.isnan(p_value(formula, design))


@pytest.mark.parametrize("units", [[2, 28], [3, 7, 20], [5] * 6])
def test_groups_of_few_units_keep_the_size(units):
    rng, unit, everyone = np.random.default_rng(1), np.arange(600) // 20, np.ones(600, dtype=bool)
    data = {"unit": unit, "stratum": unit // 2, "w": rng.lognormal(0, 0.5, 600)}
    design, found = svydesign("~unit", strata="~stratum", weights="~w", data=data), []
    for _ in range(300):
        values = rng.normal(size=600) + rng.normal(0, 0.4, 30)[unit]
        groups = rng.permutation(np.repeat(np.arange(len(units)), units))[unit]
        of_means = survey_tests.equal_means(values, groups, everyone, design)
        found.append([of_means, survey_tests.equal_shares((values > 0) * 1, groups, everyone, design)])
    assert np.isfinite(found).all()
    assert (np.less(found, 0.05).mean(axis=0) <= 0.075).all()


def test_a_small_group_of_skewed_values_keeps_the_size_and_some_power():
    rng, groups = np.random.default_rng(2), np.repeat([0, 1], [6, 600])
    found = [group_tests.welch(rng.lognormal(size=606), groups)[1] for _ in range(300)]
    assert np.mean(np.less(found, 0.05)) <= 0.075
    name, shifted = group_tests.welch(rng.lognormal(size=606) + 20 * (groups == 0), groups)
    assert "resamples" in name
    assert shifted < 0.01


def test_ranks_of_three_against_three_cannot_be_significant(recorded):
    _, found = group_tests.rank_sum(np.arange(6.0), np.repeat([0, 1], 3))
    assert found == pytest.approx(recorded("table_one")["exact_ranks"])
