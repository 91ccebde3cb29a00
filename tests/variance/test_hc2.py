"""The default robust errors beside the published formulas, written with the n × n hat matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from rglm import (
    RglmWarning,
    binomial,
    coef,
    confint,
    drop1,
    fitted,
    gaussian,
    geeglm,
    glm,
    lincom,
    model_matrix,
    poisson,
    svydesign,
    svyglm,
    vcov,
    vcovCL,
    vcovHC,
)

VARIANCES = {binomial: lambda mu: mu * (1 - mu), poisson: lambda mu: mu, gaussian: np.ones_like}


class Dense:
    """For a canonical link, whose working weights are the variances."""

    def __init__(self, outcome, family, data, units):
        plain = glm(f"{outcome} ~ treated + x + g", family, data, vcov="model")
        spread = np.sqrt(VARIANCES[family](fitted(plain).to_numpy()))
        x = model_matrix(plain).to_numpy() * spread[:, None]
        self.bread = np.linalg.inv(x.T @ x)
        rest = np.eye(len(x)) - x @ self.bread @ x.T
        pearson = (data[outcome] - fitted(plain)).to_numpy() / spread
        members = [np.flatnonzero(units == unit) for unit in np.unique(units)]
        # Each unit's corrected shift of the estimates is its `pull` times the independent errors.
        corrected = [self.bread @ x[k].T @ np.linalg.inv(linalg.sqrtm(rest[np.ix_(k, k)])) for k in members]
        self.pulls = np.array([each @ rest[k] for each, k in zip(corrected, members, strict=True)])
        shifts = np.array([each @ pearson[k] for each, k in zip(corrected, members, strict=True)])
        self.covariance = shifts.T @ shifts

    def satterthwaite_df(self, contrast):
        products = (contrast @ self.pulls) @ (contrast @ self.pulls).T
        return products.trace() ** 2 / (products**2).sum()

    def hotelling_p(self, constraints, estimates):
        q, values = len(constraints), constraints @ estimates
        pulls = (
            np.linalg.inv(linalg.sqrtm(constraints @ self.bread @ constraints.T)) @ constraints @ self.pulls
        )
        products = np.einsum("isn,jtn->ijst", pulls, pulls, optimize=True)
        noise = np.einsum("ijst,ijts->", products, products) + np.einsum("ijss,ijtt->", products, products)
        df = q * (q + 1) / noise
        wald = values @ np.linalg.solve(constraints @ self.covariance @ constraints.T, values)
        return stats.f.sf(wald * (df - q + 1) / (df * q), q, df - q + 1)


@pytest.mark.parametrize("cluster", ["ward", None])
@pytest.mark.parametrize(("outcome", "family"), [("y", binomial), ("y", poisson), ("level", gaussian)])
def test_errors_limits_and_joint_tests_are_those_of_the_dense_formulas(wards, held, outcome, family, cluster):
    dense = Dense(outcome, family, wards, wards[cluster] if cluster else wards.index)
    m = glm(f"{outcome} ~ treated + x + g", family, held(wards), cluster=cluster, vcov="robust")
    assert_allclose(vcov(m), dense.covariance, rtol=1e-6, atol=1e-9)

    def reach(contrast):
        error = np.sqrt(contrast @ dense.covariance @ contrast)
        return stats.t.ppf(0.975, dense.satterthwaite_df(contrast)) * error

    # Single rows have so little leverage that their degrees of freedom are approximated.
    tolerance = 1e-6 if cluster else 1e-3
    assert_allclose(confint(m).iloc[:, 1] - coef(m), [reach(row) for row in np.eye(5)], rtol=tolerance)
    found = lincom(m, {"gb": 1, "gc": -1})
    assert_allclose(found.conf_high - found.estimate, reach(np.array([0, 0, 0, 1, -1])), rtol=tolerance)
    expected = dense.hotelling_p(np.eye(5)[3:], coef(m).to_numpy())
    assert_allclose(drop1(m).loc["g", "Pr(>F)"], expected, rtol=tolerance)


def test_few_exposed_clusters_among_many_have_few_degrees_of_freedom():
    cluster = np.repeat(np.arange(60), 5)
    data = {"y": np.random.default_rng(0).normal(size=300), "exposed": 1 * (cluster < 3), "id": cluster}
    m = glm("y ~ exposed", gaussian, data, cluster="id")
    # Welch's degrees of freedom for 3 and 57 means of equal variance.
    df = (1 / 3 + 1 / 57) ** 2 / (1 / (3**2 * 2) + 1 / (57**2 * 56))
    assert_allclose(
        confint(m).iloc[1, 1] - coef(m).iloc[1], stats.t.ppf(0.975, df) * vcov(m).iloc[1, 1] ** 0.5
    )


def test_very_unequal_weights_lower_the_degrees_of_freedom(wards):
    def critical(weights):
        m = glm("level ~ 1", gaussian, wards, weights=weights)
        return (confint(m).iloc[0, 1] - coef(m).iloc[0]) / vcov(m).iloc[0, 0] ** 0.5

    weights = np.where(wards.index < 4, 40.5, 1)
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert critical(weights) > stats.t.ppf(0.975, kish / 2)
    assert critical(wards.w) < stats.t.ppf(0.975, len(wards) / 2)


LONE = {
    "cluster": lambda f, data: glm(f, gaussian, data, cluster="ward"),
    "HC0": lambda f, data: glm(f, gaussian, data, cluster="ward", vcov="HC0"),
    "HC3": lambda f, data: glm(f, gaussian, data, cluster="ward", vcov="HC3"),
    "geeglm": lambda f, data: geeglm(f, gaussian, data, id="ward", corstr="exchangeable"),
    "svyglm": lambda f, data: svyglm(f, svydesign("~ward", weights="~w", data=data)),
}


@pytest.mark.parametrize("kind", LONE)
def test_a_contrast_that_rests_on_one_cluster_is_nan_and_the_others_stand(wards, kind):
    with pytest.warns(RglmWarning, match="no standard error for lone:"):
        m = LONE[kind]("level ~ x + lone", wards.assign(lone=1 * (wards.ward == 5)))
    assert np.isfinite(coef(m)).all()
    assert confint(m).isna().any(axis=1).tolist() == [False, False, True]
    assert lincom(m, {"(Intercept)": 1, "lone": 1}).conf_low.isna().all()


@pytest.mark.parametrize("cluster", ["ward", None])
def test_a_level_of_one_row_leaves_the_errors_of_the_other_rows(wards, held, cluster):
    data = wards.assign(lone=1 * (wards.index == wards.y.idxmax()))
    with pytest.warns(RglmWarning, match="no standard error for lone:"):
        m = glm("y ~ x + lone", poisson, held(data), cluster=cluster)
    rest = glm("y ~ x", poisson, data[data.lone == 0], cluster=cluster)
    assert_allclose(confint(m), [*confint(rest).to_numpy(), [np.nan] * 2], rtol=1e-5)


@pytest.mark.filterwarnings("ignore:There is no standard error")
def test_the_sandwich_functions_lose_only_the_lone_coefficient(wards):
    m = glm("level ~ x + I(x == max(x))", gaussian, wards)
    for covariance in (vcovHC(m), vcovCL(m, "ward", type="HC2")):
        assert np.isnan(np.diag(covariance)).tolist() == [False, False, True]
