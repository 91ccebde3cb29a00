"""One two-by-two table: exact limits for its odds ratio, and score limits for the other measures.

A sparse table has mid-P limits in place of score limits.
"""

from collections.abc import Callable
from math import exp, inf, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.effects.contingency.sparse import is_sparse, log_chances, melded_chance, mid_p
from rglm.text.numbers import Interval

# No table of people has a log ratio, or a log multiplier, beyond this.
_FAR = 60.0


class Fourfold(NamedTuple):
    """Events and people among the exposed (`a` of `n1`) and in the reference group (`c` of `n0`)."""

    a: float
    n1: float
    c: float
    n0: float


class Estimate(NamedTuple):
    """`p_value` is that of no association. It `is_mid_p` where the counts are too few for the usual test."""

    interval: Interval
    p_value: float
    is_mid_p: bool = False


UNKNOWN = Estimate(Interval(nan, nan, nan), nan)


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else inf if top else nan


def odds_ratio(table: Fourfold, level: float) -> Estimate:
    """The cross-product, with Cornfield's exact limits and Fisher's test."""
    a, n1, c, n0 = table
    estimate, tail = ratio(a * (n0 - c), c * (n1 - a)), (1 - level) / 2
    if np.isnan(estimate):
        return UNKNOWN
    counts, logs = _hypergeometric(table, a)
    place = int(a - counts[0])

    def excess(log_ratio: float, side: slice) -> float:
        tilted = logs + (counts - a) * log_ratio
        chances = np.exp(tilted - tilted.max())
        return float(chances[side].sum() / chances.sum()) - tail

    low = exp(_root(lambda x: excess(x, slice(place, None)), -_FAR, _FAR)) if estimate else 0.0
    high = exp(_root(lambda x: excess(x, slice(place + 1)), -_FAR, _FAR)) if estimate < inf else inf
    return Estimate(Interval(estimate, low, high), _fisher_p(table))


def risk_ratio(table: Fourfold, level: float) -> Estimate:
    """Koopman's limits, which invert Pearson's test."""
    a, n1, c, n0 = table
    estimate, bound = ratio(a * n0, c * n1), float(special.chdtri(1, 1 - level))
    if np.isnan(estimate):
        return UNKNOWN
    if is_sparse(np.array(table)):
        return _melded(table, estimate, level, of_ratio=True)

    def pearson(log_ratio: float) -> float:
        exposed, reference = map(float, risks_with_ratio(np.array(table), exp(log_ratio)))
        return _pearson(a, n1, exposed) + _pearson(c, n0, reference)

    centre = float(np.log(np.clip(estimate, exp(-_FAR), exp(_FAR))))
    low = exp(_root(lambda x: pearson(x) - bound, -_FAR, centre)) if estimate else 0.0
    high = exp(_root(lambda x: pearson(x) - bound, centre, _FAR)) if estimate < inf else inf
    return Estimate(Interval(estimate, low, high), _pearson_p(table))


def risk_difference(table: Fourfold, level: float) -> Estimate:
    """Mee's limits, which also invert Pearson's test.

    They are sought along the Lagrange multiplier of the constraint, where each risk solves a quadratic.
    The usual cubic in the difference loses its digits when risks are small.
    """
    a, n1, c, n0 = table
    if not (n1 and n0):
        return UNKNOWN
    estimate, bound = a / n1 - c / n0, float(special.chdtri(1, 1 - level))
    if is_sparse(np.array(table)):
        return _melded(table, estimate, level, of_ratio=False)

    def limit(side: int) -> float:
        def difference(log_pull: float) -> float:
            pull = -side * exp(log_pull)
            return float(pulled_risk(a, n1, pull) - pulled_risk(c, n0, -pull))

        if estimate == side:
            return estimate
        # The score statistic is the multiplier times the distance from the estimate.
        return difference(_root(lambda x: exp(x) * side * (difference(x) - estimate) - bound, -_FAR, _FAR))

    return Estimate(Interval(estimate, limit(-1), limit(1)), _pearson_p(table))


def _melded(table: Fourfold, estimate: float, level: float, *, of_ratio: bool) -> Estimate:
    counts, tail = np.array(table), (1 - level) / 2
    chance, reach = melded_chance(counts, of_ratio=of_ratio), _FAR if of_ratio else 1

    def limit(share: float, end: float) -> float:
        if estimate == end:
            return end
        found = _root(lambda value: chance(value) - share, -reach, reach)
        return exp(found) if of_ratio else found

    least, most = (0.0, inf) if of_ratio else (-1.0, 1.0)
    interval = Interval(estimate, limit(tail, least), limit(1 - tail, most))
    return Estimate(interval, mid_p(counts[:, None]), is_mid_p=True)


def risks_with_ratio(tables: Floats, risk_ratio: float) -> tuple[Floats, Floats]:
    """The likeliest risks of the exposed and of the reference group that have this ratio."""
    a, n1, c, n0 = tables
    # The quadratic's discriminant, as a sum so that it keeps its digits.
    exposed, reference = risk_ratio * (n1 + c), n0 + a
    root = np.sqrt((exposed - reference) ** 2 + 4 * risk_ratio * (n1 - a) * (n0 - c))
    risk = 2 * (a + c) / (exposed + reference + root)
    return np.minimum(risk_ratio * risk, 1), np.minimum(risk, 1)


def pulled_risk(events: Floats | float, people: Floats | float, pull: Floats | float) -> Floats:
    """The risk at which the binomial log-likelihood has the slope `pull`, or else the nearer of 0 and 1."""
    size, rarer = np.abs(pull), np.where(np.less(pull, 0), people - events, events)
    risk = 2 * rarer / (size + people + np.sqrt((size - people) ** 2 + 4 * size * (people - rarer)))
    return np.asarray(np.where(np.less(pull, 0), 1 - risk, risk))


def _pearson(events: float, people: float, risk: float) -> float:
    return (events - people * risk) ** 2 / (people * risk * (1 - risk)) if 0 < risk < 1 else 0.0


def _pearson_p(table: Fourfold) -> float:
    a, n1, c, n0 = table
    overall = (a + c) / (n1 + n0)
    return float(special.chdtrc(1, _pearson(a, n1, overall) + _pearson(c, n0, overall)))


def _hypergeometric(table: Fourfold, centre: float) -> tuple[Floats, Floats]:
    """The counts of exposed events that have any chance when `centre` is typical, and their log chances
    without association, less a constant."""
    a, n1, c, n0 = table
    events = a + c
    least, most = max(events - n0, 0), min(n1, events)
    # The variance is below the smallest cell.
    reach = 200 + 40 * sqrt(min(centre - least, most - centre))
    counts = np.arange(max(least, np.floor(centre - reach)), min(most, np.ceil(centre + reach)) + 1)
    return counts, log_chances(counts, n1, n0, events)


def _fisher_p(table: Fourfold) -> float:
    a, n1, c, n0 = table
    counts, logs = _hypergeometric(table, n1 * (a + c) / (n1 + n0))
    if not counts[0] <= a <= counts[-1]:
        return 0.0
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[int(a - counts[0])] + 1e-7].sum() / chances.sum())


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=1e-12, maxiter=300))
