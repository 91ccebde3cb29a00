"""Predictive mean matching: for each gap, a row whose predicted value is near its own."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats, Ints

DONORS = 5
# Predictions this close, as a share of their range, come from the same values of the predictors.
_TIED = 1e-11


class Donors(NamedTuple):
    """Rows in the `order` of their `predicted` values.

    A run of equal predictions is one cell, and each donor's runs from its `first` to just before its `last`.
    Within a cell, donors are chosen by weights from the Bayesian bootstrap, of which `totals` are the running
    sums. Otherwise predictors that are all categories would treat a cell's distribution as known.
    """

    order: Ints
    predicted: Floats
    first: Ints
    last: Ints
    totals: Floats

    @classmethod
    def of(cls, predicted: Floats, rng: np.random.Generator) -> "Donors":
        order = np.argsort(predicted)
        ranked = predicted[order]
        edges = np.flatnonzero(np.r_[True, np.diff(ranked) > _TIED * np.ptp(ranked), True])
        sizes = np.diff(edges)
        # How ties are sorted differs between processors, and a seed's tables must not.
        if len(sizes) < len(order):
            order = np.sort(np.repeat(edges[:-1], sizes) * len(order) + order) % len(order)
        totals = np.r_[0, rng.standard_exponential(len(order)).cumsum()]
        return cls(order, ranked, np.repeat(edges[:-1], sizes), np.repeat(edges[1:], sizes), totals)

    def near(
        self, targets: Floats, nearest: int, draws: int, rng: np.random.Generator, reach: float = 0.0
    ) -> Ints:
        """For each target, `draws` of its `nearest` donors and any within `reach`, as draws by targets."""
        nearest = min(nearest, len(self.order))
        # The window moves on by one where the target passes midway between the donors that leave and join.
        starts = np.searchsorted((self.predicted[:-nearest] + self.predicted[nearest:]) / 2, targets)
        stops = np.maximum(starts + nearest, np.searchsorted(self.predicted, targets + reach))
        starts = np.minimum(starts, np.searchsorted(self.predicted, targets - reach))
        places = starts + (rng.random((draws, len(targets))) * (stops - starts)).astype(np.intp)
        first, last = self.first[places], self.last[places]
        tied = last - first > 1
        first, last = first[tied], last[tied]
        points = rng.uniform(self.totals[first], self.totals[last])
        places[tied] = np.minimum(np.searchsorted(self.totals, points, side="right"), last) - 1
        return np.asarray(self.order[places])


def choose(weights: Floats, rng: np.random.Generator) -> Ints:
    """For each column of weights, a row, with a chance in proportion to its weight."""
    totals = weights.cumsum(axis=0)
    return np.asarray((totals[:-1] <= rng.random(weights.shape[1]) * totals[-1]).sum(axis=0))
