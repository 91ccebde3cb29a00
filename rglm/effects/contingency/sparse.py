"""Mid-P tests and limits, for tables with too few events or people for the chi-squared distribution.

Pearson's test gives 1 of 10 against 0 of 1000 a P of 1e-23, though one table in a hundred is as extreme.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Floats

# From here on, Pearson's test rejects at most about 6% of true nulls at the 5% level.
LEAST_EXPECTED = 3
# A count that expects less than that has no chance of reaching this.
_MOST_COUNTED = 60
_NORMAL_GRID = np.linspace(-7, 7, 561)
_SHARES = special.ndtr(_NORMAL_GRID)
_WEIGHTS = special.softmax(-(_NORMAL_GRID**2) / 2)


def is_sparse(tables: Floats) -> bool:
    """Mantel and Fleiss's criterion. For one table, whether a cell expects under `LEAST_EXPECTED`."""
    return min(_expected_room(side) for side in (tables, tables[[2, 3, 0, 1]])) < LEAST_EXPECTED


def _expected_room(tables: Floats) -> float:
    """How far the exposed events are expected to lie above the fewest that the margins allow."""
    a, n1, c, n0 = tables
    return float(np.sum(n1 * (a + c) / (n1 + n0) - np.maximum(a + c - n0, 0)))


def mid_p(tables: Floats) -> float:
    """Twice the smaller tail of the exposed events' total, given all margins, with half of the observed."""
    a, n1, c, n0 = min(tables, tables[[2, 3, 0, 1]], key=_expected_room)
    events = a + c
    least, most = np.maximum(events - n0, 0), np.minimum(n1, events)
    chances, observed = np.ones(1), int(np.sum(a - least))
    for place in np.flatnonzero(most > least):
        counts = np.arange(least[place], min(most[place], least[place] + _MOST_COUNTED) + 1)
        own = special.softmax(log_chances(counts, n1[place], n0[place], events[place]))
        chances = np.convolve(chances, own)[:_MOST_COUNTED]
    tails = chances[:observed].sum(), chances[observed + 1 :].sum()
    return float(2 * min(tails) + chances[observed : observed + 1].sum())


def log_chances(counts: Floats, n1: float, n0: float, events: float) -> Floats:
    """Those of consecutive counts of exposed events, without association, less a constant."""
    k = counts[:-1]
    steps = np.log((n1 - k) * (events - k) / ((k + 1) * (n0 - events + k + 1)))
    return np.concatenate([[0], np.cumsum(steps)])


class _Risk(NamedTuple):
    """The beta distribution whose quantiles are one of a risk's exact limits. It may be all at 0 or 1."""

    events: float
    others: float

    def quantiles(self) -> Floats:
        if self.events and self.others:
            return np.asarray(special.betaincinv(*self, _SHARES))
        return np.full(len(_SHARES), float(not self.others))

    def spread(self, *, relative: bool) -> float:
        if not self.events:
            return 0
        size = self.events + self.others
        return self.others / (size + 1) * (1 / self.events if relative else self.events / size**2)


def melded_chance(table: Floats, *, of_ratio: bool) -> Callable[[float], float]:
    """The confidence that the difference of the risks, or their log ratio, is below a value.

    Fay, Proschan and Brittain (2015) meld one group's lower limit with the other's upper one, which inverts
    Fisher's test at no effect. The mean of the two ways of doing so inverts `mid_p`.
    """
    a, n1, c, n0 = table
    low, high = (
        _chance_below(_Risk(a + k, n1 - a + 1 - k), _Risk(c + 1 - k, n0 - c + k), of_ratio) for k in (0, 1)
    )
    return lambda value: (low(value) + high(value)) / 2


def _chance_below(first: _Risk, second: _Risk, of_ratio: bool) -> Callable[[float], float]:
    """An integral over the narrower of the two, so that the integrand is smooth."""
    if first.spread(relative=of_ratio) < second.spread(relative=of_ratio):
        mirrored = _chance_below(second, first, of_ratio)
        return lambda value: 1 - mirrored(-value)
    risks = second.quantiles()

    def chance(value: float) -> float:
        bounds = risks * np.exp(value) if of_ratio else risks + value
        if not (first.events and first.others):
            return float(_WEIGHTS @ (bounds >= float(not first.others)))
        return float(_WEIGHTS @ special.betainc(*first, bounds.clip(0, 1)))

    return chance
