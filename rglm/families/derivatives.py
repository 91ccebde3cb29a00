"""The deviance and its derivatives in η: the only arithmetic that a fit does for each row."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rglm.arrays import Floats
from rglm.families.family import Family

# Which information to compute; None skips it.
Information: TypeAlias = Literal["observed", "expected"] | None


class Derivatives(NamedTuple):
    """The rows' deviance, up to a constant of the data, and each row's score and information."""

    deviance: float
    score: Floats
    information: Floats | None


def derivatives(
    family: Family, eta: Floats, y: Floats, weights: Floats | None, information: Information
) -> Derivatives:
    """`weights` is None where every weight is 1."""
    if family.canonical and family.variance.closed:
        shortcut = _logistic if family.models_proportions else _log_linear
        return shortcut(eta, y, weights, information is not None)
    low, high = family.link.tails
    if (low > -np.inf and eta.min(initial=0) < low) or (high < np.inf and eta.max(initial=0) > high):
        return continued(family, eta, (low, high), y, weights, information)
    mean, slope = family.link.inverse(eta)
    rest = family.rest(eta, mean)
    gain = slope / family.variance.value(mean, rest)
    # Near 1 the mean itself has lost the digits that the residual needs.
    residual = y * rest - (1 - y) * mean if family.models_proportions else y - mean
    if weights is not None:
        gain *= weights
    score = gain * residual
    curvature = gain * slope if information else None
    if curvature is not None and information == "observed" and not family.canonical:
        curvature -= score * (family.link.bend(eta, mean) - slope * family.variance.log_slope(mean, rest))
    return Derivatives(weighted_sum(family.variance.deviance(y, mean, rest), weights), score, curvature)


def continued(
    family: Family,
    eta: Floats,
    limits: tuple[float, float],
    y: Floats,
    weights: Floats | None,
    information: Information,
) -> Derivatives:
    """The same, but beyond the limits of η the deviance goes on as a parabola, so that it stays smooth."""
    inside = eta.clip(*limits)
    beyond = eta - inside
    deviance, score, curvature = derivatives(family, inside, y, weights, "observed")
    assert curvature is not None
    pull = np.abs(curvature) * beyond
    deviance += weighted_sum(pull - 2 * score, beyond)
    if information == "expected":
        curvature = derivatives(family, inside, y, weights, information).information
    return Derivatives(deviance, score - pull, curvature if information else None)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values @ weights)


# Beyond this log(1 + exp(η)) is η to double precision.
_LINEAR_TAIL = 40.0
# The product of 17 numbers up to exp(40) is still finite.
_SHARING_A_LOG = 16


def _logistic(eta: Floats, y: Floats, weights: Floats | None, information: bool) -> Derivatives:
    beyond = 0.0
    if eta.max(initial=0) > _LINEAR_TAIL:
        # Cutting the lower tail too spares the very slow arithmetic of numbers that underflow.
        inside = eta.clip(-_LINEAR_TAIL, _LINEAR_TAIL)
        beyond = weighted_sum((eta - inside) * ((eta > 0) - y), weights)
        eta = inside
    mean = np.exp(eta)
    denominator = mean + 1
    mean /= denominator
    if weights is not None:
        mean *= weights
        y = y * weights
    curvature = mean / denominator if information else None
    cumulant = _sum_of_logs(denominator, weights)
    return Derivatives(2 * (cumulant + beyond - weighted_sum(eta, y)), np.subtract(y, mean, mean), curvature)


def _sum_of_logs(values: Floats, weights: Floats | None) -> float:
    """Logs are most of a pass's time, so many values without weights share one. They are overwritten."""
    if weights is not None or len(values) < 64 * _SHARING_A_LOG:
        return weighted_sum(np.log(values, out=values), weights)
    odd = len(values) % _SHARING_A_LOG
    products = values[odd:].reshape(_SHARING_A_LOG, -1).prod(axis=0)
    products[:odd] *= values[:odd]
    return float(np.log(products).sum())


def _log_linear(eta: Floats, y: Floats, weights: Floats | None, information: bool) -> Derivatives:
    mean = np.exp(eta)
    if weights is not None:
        mean *= weights
        y = y * weights
    return Derivatives(
        2 * (float(mean.sum()) - weighted_sum(eta, y)), y - mean, mean if information else None
    )
