"""Means, extremes, quantiles and polynomials of a column that lies in many partitions.

A pass condenses the column to a few weighted values that have the same statistic, and the in-memory code
then computes it from those.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from rglm.arrays import Floats
from rglm.backends.dask.partition import Partition
from rglm.backends.dask.reading import names_of
from rglm.backends.dask.sharing import total
from rglm.backends.dask.table import Partitions
from rglm.design.source import Total
from rglm.expressions import summaries
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Node, Null

_MOST_BINS = 2**16
_MOST_EXACT = 2**12
_SIGN = np.uint64(2**63)
# From numbers and their counts to fewer that have the same statistic.
_Condense: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Summarised:
    """An expression over all the partitions, where each row stands for `freq` people."""

    partitions: Partitions
    memory: Memory
    node: Node
    freq: Node | None

    def statistic(self, statistic: Callable[..., tuple[Any, ...]], settings: tuple[Hashable, ...]) -> Any:
        if statistic is summaries.quantiles:
            found = self._around_quantiles(*settings)
        elif statistic is summaries.harrell_knots:
            count = cast(int, settings[0])
            # The even steps single out every value that is tied enough to move a knot.
            found = self._around_quantiles([*summaries.knot_shares(count, count), *np.linspace(0, 1, 41)])
        elif statistic is summaries.extremes:
            found = self._total(partial(_Weighted.of, _ends))
        else:
            degree = 1 if statistic is summaries.moments else settings[0]
            found = self._total(partial(_Weighted.of, partial(_quadrature, degree)))
        numbers, counts = (np.empty(0), None) if found is None else (found.numbers, found.counts)
        return statistic(Operand(numbers, self.node, True), counts, *settings)

    def _total(self, term: Callable[[Floats, Floats], Total]) -> Total | None:
        """The sum of `term` of the finite numbers and their counts."""
        memory, node, freq = self.memory, self.node, self.freq

        def of_partition(partition: Partition) -> Total | None:
            scope = Scope(partition, memory)
            numbers = scope.variable(node).numbers("A summary")
            people = np.ones(partition.size) if freq is None else scope.argument("freq", freq).numbers("freq")
            counts = people if partition.repeats is None else people * partition.repeats
            usable = np.isfinite(numbers) & (counts > 0)
            return term(numbers[usable], counts[usable]) if usable.any() else None

        return total(self.partitions, names_of([node] if freq is None else [node, freq]), of_partition)

    def _around_quantiles(self, shares: Any, within: Any = None, kind: Any = 7) -> "_Weighted | None":
        """A histogram, in which the bins that hold the quantiles are split until each is one value."""
        low, high = _keys(np.array(within or (-np.inf, np.inf)) + 0.0).tolist()
        ranges = [(low, high)]
        keys: NDArray[Any] = np.empty(0, np.uint64)
        widths: NDArray[Any] = np.empty(0, np.uint64)
        counts: NDArray[Any] = np.empty(0)
        while ranges:
            found = self._total(partial(_histograms, ranges))
            if not found:
                return None
            for histogram in found.values():
                keys, counts = np.r_[keys, histogram.starts], np.r_[counts, histogram.counts]
                widths = np.r_[widths, np.full(len(histogram.counts), 2**histogram.shift, np.uint64)]
            order = np.argsort(keys)
            keys, counts, widths = keys[order], counts[order], widths[order]
            ranks = summaries.quantile_ranks(np.array(shares), counts.sum(), kind)
            places = np.searchsorted(np.cumsum(counts)[:-1], [np.floor(ranks), np.ceil(ranks)])
            coarse = np.unique(places[widths[places] > 1])
            bins = zip(keys[coarse].tolist(), widths[coarse].tolist(), strict=True)
            ranges = [(max(start, low), min(start + width - 1, high)) for start, width in bins]
            keys, counts, widths = (np.delete(values, coarse) for values in (keys, counts, widths))
        return _Weighted(_ends, _numbers(keys.clip(low, high)), counts)


@dataclass(frozen=True)
class _Weighted:
    condense: _Condense
    numbers: Floats
    counts: Floats

    @classmethod
    def of(cls, condense: _Condense, numbers: Floats, counts: Floats) -> "_Weighted":
        return cls(condense, *condense(numbers, counts))

    def __add__(self, other: "_Weighted") -> "_Weighted":
        return self.of(self.condense, np.r_[self.numbers, other.numbers], np.r_[self.counts, other.counts])


def _ends(numbers: Floats, counts: Floats) -> tuple[Floats, Floats]:
    return np.array([numbers.min(), numbers.max()]), np.ones(2)


def _quadrature(degree: Any, numbers: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The distinct values if they are few. Otherwise Gauss's nodes and weights (Golub and Welsch, 1969),
    which have the same moments up to 2·degree + 1."""
    if len(np.unique(numbers[: 2 * _MOST_EXACT])) <= _MOST_EXACT:
        distinct, places = np.unique(numbers, return_inverse=True)
        if len(distinct) <= _MOST_EXACT:
            return distinct, np.bincount(places, counts).astype(float)
    centre = np.average(numbers, weights=counts)
    steps = summaries.recurrence(Operand(numbers - centre, Null(), True), counts, degree)
    norms, centres = np.array(steps).T
    nodes, vectors = np.linalg.eigh(np.diag(centres) + np.diag(norms[1:], -1))
    return nodes + centre, vectors[0] ** 2 * counts.sum()


def _keys(numbers: Floats) -> NDArray[np.uint64]:
    """Whole numbers in the same order."""
    bits = numbers.view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _numbers(keys: NDArray[np.uint64]) -> Floats:
    return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


@dataclass(frozen=True)
class _Histogram:
    """The counts of keys in sorted bins, 2 ** `shift` wide, that begin at `starts`."""

    starts: NDArray[np.uint64]
    counts: Floats
    shift: int

    @classmethod
    def of(cls, keys: NDArray[np.uint64], counts: Floats, shift: int = 0) -> "_Histogram":
        """With the narrowest bins, from `shift` up, that are few enough."""
        order = np.argsort(keys)
        keys = keys[order]
        steps = keys[1:] ^ keys[:-1]  # Neighbours share a bin once their differing bits are dropped.
        if len(steps) > _MOST_BINS:
            shift = max(shift, int(np.partition(steps, -_MOST_BINS)[-_MOST_BINS]).bit_length())
        firsts = np.flatnonzero(np.r_[True, steps >> np.uint64(shift) > 0])
        starts = keys[firsts] >> np.uint64(shift) << np.uint64(shift)
        return cls(starts, np.add.reduceat(counts[order], firsts), shift)

    def __add__(self, other: "_Histogram") -> "_Histogram":
        shift = max(self.shift, other.shift)
        return self.of(np.r_[self.starts, other.starts], np.r_[self.counts, other.counts], shift)


def _histograms(ranges: list[tuple[int, int]], numbers: Floats, counts: Floats) -> dict[int, _Histogram]:
    keys = _keys(numbers + 0.0)  # Adding zero makes −0 into 0.
    chosen = ((keys >= low) & (keys <= high) for low, high in ranges)
    return {k: _Histogram.of(keys[rows], counts[rows]) for k, rows in enumerate(chosen) if rows.any()}
