"""Mantel and Haenszel's summaries of two-by-two tables, and tests that the strata agree.

`tables` has a row for each field of `Fourfold`, and a column for each stratum that holds both groups. The
variances hold both for a few large strata and for many small ones, down to matched pairs.
"""

from math import exp, inf, nan, sqrt

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.effects.contingency.single import UNKNOWN, Estimate, pulled_risk, ratio, risks_with_ratio
from rglm.effects.contingency.sparse import is_sparse, mid_p
from rglm.inference.intervals.contrasts import critical_values
from rglm.text.numbers import Interval

# A test of homogeneity needs the median stratum to expect this many in its smallest cell.
_LEAST_EXPECTED = 1.0
# A stratum of n adds 1 / (n − 1) too much to the statistic. Their sum may be this many of its SDs.
_MOST_EXCESS = 0.15


def common_odds_ratio(tables: Floats, level: float) -> Estimate:
    """With the variance of Robins, Breslow and Greenland."""
    a, n1, c, n0 = tables
    b, d, n = n1 - a, n0 - c, n1 + n0
    r, s, p, q = a * d / n, b * c / n, (a + d) / n, (b + c) / n
    top, bottom = r.sum(), s.sum()
    if not (top and bottom):
        return _one_sided(tables, top, bottom, r @ (q + 1 / n) + s @ (p + 1 / n), level)
    variance = (p @ r / top**2 + (p @ s + q @ r) / (top * bottom) + q @ s / bottom**2) / 2
    return _on_log_scale(tables, top / bottom, variance, level)


def common_risk_ratio(tables: Floats, level: float) -> Estimate:
    """With the variance of Greenland and Robins."""
    a, n1, c, n0 = tables
    n = n1 + n0
    top, bottom, spread = a @ (n0 / n), c @ (n1 / n), np.sum((n1 * n0 * (a + c) - a * c * n) / n**2)
    if not (top and bottom):
        return _one_sided(tables, top, bottom, spread, level)
    return _on_log_scale(tables, top / bottom, spread / (top * bottom), level)


def common_risk_difference(tables: Floats, level: float) -> Estimate:
    """Sato's variance is a line in the difference. Klingenberg's limits take it at the limit itself."""
    a, n1, c, n0 = tables
    n = n1 + n0
    if not (weight := np.sum(n1 * n0 / n)):
        return UNKNOWN
    estimate = float(np.sum((a * n0 - c * n1) / n) / weight)
    slope = np.sum((n1**2 * c - n0**2 * a + n1 * n0 * (n0 - n1) / 2) / n**2)
    at_zero = np.sum((a * (n0 - c) + c * (n1 - a)) / (2 * n))
    if not at_zero:
        return Estimate(Interval(estimate, nan, nan), nan)
    scale = (float(critical_values(level, inf)) / weight) ** 2
    middle = estimate + scale * slope / 2
    reach = sqrt(max(middle**2 - estimate**2 + scale * at_zero, 0))
    return _tested(tables, Interval(estimate, max(middle - reach, -1), min(middle + reach, 1)))


def odds_ratios_agree(tables: Floats, common: float) -> float:
    """Breslow and Day's test, with Tarone's correction."""
    events, people = tables[0] + tables[2], tables[1] + tables[3]
    tables = tables[:, (events > 0) & (events < people)]
    if not (0 < common < inf and _can_be_compared(tables)):
        return nan
    a, n1, c, n0 = tables
    events = a + c
    linear = n0 - events + common * (n1 + events)
    expected = (
        2 * common * n1 * events / (linear + np.sqrt(linear**2 - 4 * common * (common - 1) * n1 * events))
    )
    cells = np.array([expected, n1 - expected, events - expected, n0 - events + expected])
    return _score_test(a - expected, (1 / cells).sum(axis=0))


def risk_ratios_agree(tables: Floats, common: float) -> float:
    tables = tables[:, tables[0] + tables[2] > 0]
    if not (0 < common < inf and _can_be_compared(tables)):
        return nan
    a, n1, c, n0 = tables
    exposed, reference = risks_with_ratio(tables, common)
    variances = (1 - exposed) / (n1 * exposed) + (1 - reference) / (n0 * reference)
    return _of_gaps(a / n1 / exposed - c / n0 / reference, variances)


def risk_differences_agree(tables: Floats, common: float) -> float:
    if not (abs(common) < 1 and _can_be_compared(tables)):
        return nan
    a, n1, c, n0 = tables
    # Bisection on the inverse hyperbolic sine of each stratum's multiplier.
    place = np.zeros(len(a))
    for step in 20 / 2 ** np.arange(45):
        exposed, reference = pulled_risk(a, n1, np.sinh(place)), pulled_risk(c, n0, -np.sinh(place))
        place += step * np.sign(exposed - reference - common)
    return _of_gaps(a / n1 - c / n0 - common, exposed * (1 - exposed) / n1 + reference * (1 - reference) / n0)


def _can_be_compared(tables: Floats) -> bool:
    a, n1, c, n0 = tables
    smallest = np.minimum(n1, n0) * np.minimum(a + c, n1 + n0 - a - c) / (n1 + n0)
    if len(a) < 2 or np.median(smallest) < _LEAST_EXPECTED:
        return False
    return bool(np.sum(1 / (n1 + n0 - 1)) <= _MOST_EXCESS * sqrt(2 * (len(a) - 1)))


def _of_gaps(gaps: Floats, variances: Floats) -> float:
    """From each stratum's distance from the common value, and its variance if they agree."""
    varies = variances > 1e-14
    return _score_test(gaps[varies] / variances[varies], variances[varies])


def _score_test(scores: Floats, variances: Floats) -> float:
    """The last term allows for a common value that is not the likeliest."""
    if len(scores) < 2:
        return nan
    statistic = scores**2 @ variances - scores.sum() ** 2 / (1 / variances).sum()
    return float(special.chdtrc(len(scores) - 1, max(statistic, 0)))


def _tested(tables: Floats, interval: Interval) -> Estimate:
    """With Mantel and Haenszel's test, without a correction for continuity."""
    a, n1, c, n0 = tables
    n, events = n1 + n0, a + c
    variance = np.sum(n1 * n0 * events * (n - events) / (n**2 * (n - 1)))
    if not variance:
        return Estimate(interval, nan)
    if is_sparse(tables):
        return Estimate(interval, mid_p(tables), is_mid_p=True)
    return Estimate(interval, float(special.chdtrc(1, np.sum(a - n1 * events / n) ** 2 / variance)))


def _on_log_scale(tables: Floats, estimate: float, variance: float, level: float) -> Estimate:
    factor = exp(float(critical_values(level, inf)) * sqrt(variance)) if variance > 0 else nan
    return _tested(tables, Interval(estimate, estimate / factor, estimate * factor))


def _one_sided(tables: Floats, top: float, bottom: float, spread: float, level: float) -> Estimate:
    """A ratio of 0 or infinity has no logarithm. As Sato (1990) does, use instead that
    top − ratio × bottom has mean 0 and variance ratio × spread."""
    if not (top or bottom):
        return UNKNOWN
    reach = float(critical_values(level, inf)) ** 2 * spread
    limits = (top**2 / reach, inf) if top else (0.0, reach / bottom**2)
    return _tested(tables, Interval(ratio(top, bottom), *limits))
