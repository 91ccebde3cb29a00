import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

from rglm import (
    RglmWarning,
    binomial,
    coef,
    glm,
    pool,
    risk_differences,
    risk_ratios,
    standardize,
    vcov,
)


@pytest.mark.parametrize("cluster", [None, "ward"])
def test_the_variance_includes_the_sampling_of_the_covariates(wards, held, cluster):
    m = glm("y ~ treated + x", binomial, held(wards), cluster=cluster)
    found = standardize(m, "treated")
    for treated in (0, 1):
        x = wards.assign(one=1, treated=treated)[["one", "treated", "x"]].to_numpy()
        risks = pd.Series(expit(x @ coef(m)))
        gradient = x.T @ (risks * (1 - risks)) / len(x)
        pulls = (risks - risks.mean()) / len(x)
        if cluster:
            pulls = pulls.groupby(wards.ward).sum() / np.sqrt(1 - wards.ward.value_counts(normalize=True))
        assert_allclose(found.estimate[treated], risks.mean())
        assert_allclose(found.std_error[treated] ** 2, gradient @ vcov(m) @ gradient + (pulls**2).sum())


def test_limits_for_a_risk_are_symmetric_in_its_logit(wards):
    found = standardize(glm("y ~ treated + x", binomial, wards), "treated")
    reach = stats.norm.ppf(0.975) * found.std_error / (found.estimate * (1 - found.estimate))
    assert_allclose(found.conf_low, expit(logit(found.estimate) - reach))
    assert_allclose(found.conf_high, expit(logit(found.estimate) + reach))


def test_a_group_in_which_everyone_is_ill_has_intervals(held):
    data = pd.DataFrame({"ate": [1] * 12 + [0] * 33, "ill": [1] * 20 + [0] * 25})
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm("ill ~ ate", binomial, held(data))
    risk = standardize(m, "ate").loc[1]
    assert_allclose([risk.estimate, risk.conf_high], 1)
    assert 0.5 < risk.conf_low < stats.binomtest(12, 12).proportion_ci().low
    ratio, difference = (table(m).to_frame().iloc[1] for table in (risk_ratios, risk_differences))
    assert_allclose([ratio.estimate, difference.estimate], [33 / 8, 25 / 33])
    assert 1.5 < ratio.conf_low < 33 / 8 < ratio.conf_high < 10
    assert 0.2 < difference.conf_low < 25 / 33 < difference.conf_high < 1


def test_each_imputation_is_standardised_before_rubins_rules(imputed):
    fits = [glm("y ~ smoke + x + g", binomial, part) for part in imputed]
    means, errors = np.array([standardize(fit, "smoke")[["estimate", "std_error"]] for fit in fits]).T
    found = standardize(pool(fits), "smoke")
    assert_allclose(found.estimate, means.mean(axis=1))
    between = means.var(axis=1, ddof=1) * (1 + 1 / len(fits))
    assert_allclose(found.std_error**2, (errors**2).mean(axis=1) + between)
