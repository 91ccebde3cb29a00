"""A row's negative log-likelihood given its random effects, and its first three derivatives in η.

The engine's `derivatives` sums the deviance and stops at the second. An integral needs each row's own value,
and its slope needs the third. Every loss here is convex, so the random effects have one mode.
"""

from collections.abc import Callable
from math import log, pi
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from rglm.arrays import Floats

# Beyond this exp(η) is near overflow.
_LARGE = 300.0
_NOT_ASKED = np.empty(0)


class RowTerms(NamedTuple):
    """The loss, minus its slope, its curvature, and the curvature's slope. `loss` and `skew` may be empty."""

    loss: Floats
    score: Floats
    curvature: Floats
    skew: Floats


# Of η, the outcome, and whether `loss` and `skew` are wanted. η may have a row for each point of a rule.
Loss: TypeAlias = Callable[[Floats, Floats, bool, bool], RowTerms]


def row_terms(
    of: Loss, eta: Floats, y: Floats, weights: Floats | None, *, loss: bool = False, skew: bool = False
) -> RowTerms:
    terms = of(eta, y, loss, skew)
    return terms if weights is None else RowTerms(*(each * weights if each.size else each for each in terms))


def _logit(eta: Floats, y: Floats, loss: bool, skew: bool) -> RowTerms:
    inside = eta if eta.max(initial=0) < _LARGE else eta.clip(-_LARGE, _LARGE)
    mean = np.exp(inside)
    denominator = mean + 1
    mean /= denominator
    curvature, losses = mean / denominator, _NOT_ASKED
    if loss:
        losses = np.log(denominator, out=denominator)
        losses -= y * eta
        if inside is not eta:
            losses += np.maximum(eta - _LARGE, 0)
    skews = curvature * (1 - 2 * mean) if skew else _NOT_ASKED
    return RowTerms(losses, np.subtract(y, mean, out=mean), curvature, skews)


def _poisson(eta: Floats, y: Floats, loss: bool, skew: bool) -> RowTerms:
    mean = np.exp(np.minimum(eta, _LARGE))
    return RowTerms(mean - y * eta if loss else _NOT_ASKED, y - mean, mean, mean)


def _probit(eta: Floats, y: Floats, loss: bool, skew: bool) -> RowTerms:
    def of_event(x: Floats) -> RowTerms:
        log_risk = special.log_ndtr(x)
        mills = np.exp(-0.5 * (x * x + log(2 * pi)) - log_risk)
        curvature = mills * (x + mills)
        return RowTerms(-log_risk, mills, curvature, mills - curvature * (x + 2 * mills))

    if ((y == 0) | (y == 1)).all():
        sign = 2 * y - 1
        terms = of_event(sign * eta)
        return terms._replace(score=sign * terms.score, skew=sign * terms.skew)
    other = of_event(-eta)
    return _mixed(y, of_event(eta), other._replace(score=-other.score, skew=-other.skew))


def _cloglog(eta: Floats, y: Floats, loss: bool, skew: bool) -> RowTerms:
    hazard = np.exp(eta.clip(-_LARGE, _LARGE))
    risk = -np.expm1(-hazard)
    score = hazard * np.exp(-hazard) / risk
    excess = hazard + score - 1
    curvature = score * excess
    losses = np.maximum(-_LARGE - eta, 0) - np.log(risk)
    event = RowTerms(losses, score, curvature, score * (hazard - curvature) - curvature * excess)
    return _mixed(y, event, RowTerms(hazard, -hazard, hazard, hazard))


def _mixed(y: Floats, event: RowTerms, other: RowTerms) -> RowTerms:
    return RowTerms(*(y * a + (1 - y) * b for a, b in zip(event, other, strict=True)))


# By family and link. Any other link would let a normal effect carry the mean out of its range, or is not
# convex.
LOSSES: dict[tuple[str, str], Loss] = {
    ("binomial", "logit"): _logit,
    ("binomial", "probit"): _probit,
    ("binomial", "cloglog"): _cloglog,
    ("poisson", "log"): _poisson,
}
