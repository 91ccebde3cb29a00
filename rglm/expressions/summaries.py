"""What a formula learns from whole columns, and keeps so that new rows are treated as the fit's were.

Every such number passes through `State.summary`. The statistics take `counts`, the people that each row
stands for, so that they equal those of the expanded rows. They skip missing and infinite values.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.factors import observed_levels
from rglm.data.values import surely_complete
from rglm.errors import RglmError
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Node

# The statistic's name, the expression that it summarises, and its settings.
Key: TypeAlias = tuple[str, Node, tuple[Hashable, ...]]
Learned: TypeAlias = Mapping[Key, tuple[Any, ...]]
Item = TypeVar("Item")
# The continuous quantiles lie at rank n·p + a + b·p.
_RANK_SHIFTS = {4: (0, 0), 5: (1 / 2, 0), 6: (0, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 1 / 4)}
_TIED_SHARE = 0.05
# With fewer values than this, Harrell's outer knots are the fifth from each end.
_FEW_FOR_OUTER_KNOTS = 100


class State:
    """The summaries learned so far. One that is not yet known is learned from the rows at hand."""

    def __init__(self, learned: Learned, *, open_ends: bool = False) -> None:
        self.learned = dict(learned)
        self.open_ends = open_ends
        self.counts: Floats | None = None
        self.weights: Floats | None = None

    def summary(
        self, statistic: Callable[..., tuple[Item, ...]], operand: Operand, *settings: Hashable
    ) -> tuple[Item, ...]:
        if not operand.per_row:
            return statistic(operand, None, *settings)
        key = (statistic.__name__, operand.node, settings)
        if key not in self.learned:
            self.learned[key] = self.learn(statistic, operand, settings)
        return self.learned[key]

    def weighted_quantiles(self, operand: Operand, probabilities: tuple[float, ...]) -> tuple[float, ...]:
        """By the fit's weights."""
        key = ("weighted_quantiles", operand.node, probabilities)
        if key not in self.learned:
            if self.weights is None or not operand.per_row:
                raise RglmError(
                    f"Weighted quantiles of {operand.text} need a survey design or weights=, and a table in "
                    "memory. Otherwise, leave out weighted = TRUE."
                )
            masses = self.weights if self.counts is None else self.weights * self.counts
            self.learned[key] = mass_quantiles(*_usable(operand, masses), probabilities)
        return self.learned[key]

    def learn(
        self, statistic: Callable[..., tuple[Item, ...]], operand: Operand, settings: tuple[Hashable, ...]
    ) -> tuple[Item, ...]:
        """The one step that needs all the rows."""
        return statistic(operand, self.counts, *settings)


def mass_quantiles(numbers: Floats, masses: Floats | None, shares: Sequence[float]) -> tuple[float, ...]:
    """The least values below which the masses reach these shares, as survey's `svyquantile`."""
    return tuple(np.quantile(numbers, shares, weights=masses, method="inverted_cdf").tolist())


def _usable(operand: Operand, counts: Floats | None) -> tuple[Floats, Floats | None]:
    numbers = operand.numbers("A summary")
    if counts is not None or not surely_complete(numbers):
        kept = np.isfinite(numbers) if counts is None else np.isfinite(numbers) & (counts > 0)
        numbers, counts = numbers[kept], None if counts is None else counts[kept]
    if not len(numbers):
        raise RglmError(f"{operand.text} is missing in every row, so it cannot be summarised.")
    return numbers, counts


def levels(operand: Operand, counts: Floats | None) -> tuple[str, ...]:
    """A factor's levels, in order."""
    return operand.factor().levels


def observed(operand: Operand, counts: Floats | None) -> tuple[str, ...]:
    """Those of a factor's levels that occur, in order."""
    return observed_levels(operand.factor())


def moments(operand: Operand, counts: Floats | None) -> tuple[float, ...]:
    """The number of values, their mean, and the sum of squares about it."""
    numbers, counts = _usable(operand, counts)
    size = float(len(numbers) if counts is None else counts.sum())
    mean = np.average(numbers, weights=counts)
    mean += np.average(numbers - mean, weights=counts)  # Removes rounding, so that x == mean(x) can hold.
    return size, float(mean), size * float(np.average((numbers - mean) ** 2, weights=counts))


def extremes(operand: Operand, counts: Floats | None) -> tuple[float, ...]:
    numbers, _ = _usable(operand, counts)
    return float(numbers.min()), float(numbers.max())


def quantiles(
    operand: Operand,
    counts: Floats | None,
    probabilities: tuple[float, ...],
    within: tuple[float, float] | None = None,
    kind: int = 7,
) -> tuple[float, ...]:
    """Quantiles of R's type `kind`, of the values `within` two limits if given."""
    if within is not None:
        numbers = operand.numbers("A summary")
        operand = operand._replace(
            value=np.where((numbers < within[0]) | (numbers > within[1]), np.nan, numbers)
        )
    numbers, counts = _usable(operand, counts)
    size = len(numbers) if counts is None else counts.sum()
    ranks = quantile_ranks(np.array(probabilities), size, kind)
    if counts is None:
        return tuple(at_ranks(np.sort(numbers), None, ranks).tolist())
    order = np.argsort(numbers)
    return tuple(at_ranks(numbers[order], counts[order], ranks).tolist())


def knot_shares(count: int, outer_of: int) -> Floats:
    """The quantiles at which Harrell puts `count` knots, in a spline that has `outer_of` in all."""
    outer = 0.1 if outer_of == 3 else 0.05 if outer_of < 7 else 0.025
    return np.linspace(outer if count > 2 else 0.5, 1 - outer, count)


def harrell_knots(operand: Operand, counts: Floats | None, count: int) -> tuple[float, ...]:
    """At quantiles, or beside an end at which many values are tied. Ties can leave fewer than `count`."""
    numbers, counts = _usable(operand, counts)
    values, places = np.unique(numbers, return_inverse=True)
    sizes = np.bincount(places, counts).astype(float)
    if len(values) - 2 <= count:
        return tuple(values[1:-1].tolist())
    is_tied = sizes / sizes.sum() >= _TIED_SHARE
    low, high = (bool(is_tied[end] and not is_tied[1:-1].any()) for end in (0, -1))
    beside_ties = values[[1, -2]][[low, high]]
    inner = slice(2 if low else 0, -2 if high else None)
    values, sizes = values[inner], sizes[inner]
    size = sizes.sum()
    ranks = quantile_ranks(knot_shares(count - len(beside_ties), count), size, 7)
    if size < _FEW_FOR_OUTER_KNOTS and len(ranks) > 1:
        ranks[0] = ranks[0] if low else min(5, size)
        ranks[-1] = ranks[-1] if high else max(size - 4, 1)
    return tuple(np.unique([*beside_ties, *at_ranks(values, sizes, ranks)]).tolist())


def neighbours_of(ranks: Floats, counts: Floats | None) -> Ints:
    """The places of the sorted values just below and just above each rank, as two rows."""
    whole = np.array([np.floor(ranks), np.ceil(ranks)])
    return whole.astype(np.intp) - 1 if counts is None else np.searchsorted(np.cumsum(counts), whole)


def at_ranks(ordered: Floats, counts: Floats | None, ranks: Floats) -> Floats:
    """Sorted values, each repeated `counts` times, interpolated at ranks that start from one."""
    low, high = ordered[neighbours_of(ranks, counts)]
    share = ranks - np.floor(ranks)
    return np.asarray(np.where(low == high, low, (1 - share) * low + share * high))


def quantile_ranks(probabilities: Floats, size: float, kind: int) -> Floats:
    """Where each quantile lies among `size` sorted values, by Hyndman and Fan's (1996) nine definitions.

    NumPy has them too, but takes counts for the first only. Ranks start at one, so that rounding falls as
    in R: a break must not slip past a tied value.
    """
    if kind == 7:
        return 1 + (size - 1) * probabilities
    place = size * probabilities
    if kind > 3:
        start, slope = _RANK_SHIFTS[kind]
        place = place + start + slope * probabilities
    halves = np.rint(2 * place) / 2
    place = np.where(np.abs(place - halves) < 1e-15 * np.maximum(place, 1), halves, place)
    steps = {1: np.ceil(place), 2: (np.ceil(place) + np.floor(place) + 1) / 2, 3: np.rint(place)}
    return np.asarray(steps.get(kind, place).clip(1, size))


def recurrence(operand: Operand, counts: Floats | None, degree: int) -> tuple[tuple[float, float], ...]:
    """The three-term recurrence of the polynomials that are orthonormal over the values.

    Entry k holds the length that scales polynomial k, and the centre from which the next one is built.
    """
    numbers, counts = _usable(operand, counts)
    if len(np.unique(numbers[:1000])) <= degree and (distinct := len(np.unique(numbers))) <= degree:
        raise RglmError(
            f"{operand.text} has {distinct} distinct values, too few for a polynomial of degree {degree}. "
            "Lower the degree."
        )
    weights = np.ones(len(numbers)) if counts is None else counts
    steps = []
    previous, current = np.zeros(len(numbers)), np.ones(len(numbers))
    for _ in range(degree + 1):
        norm = float(np.sqrt(weights @ current**2))
        current /= norm
        centre = float((weights * current**2) @ numbers)
        steps.append((norm, centre))
        previous, current = current, (numbers - centre) * current - norm * previous
    return tuple(steps)
