"""What the tables need to know of a column's values, found by sums, so that the rows may be anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.rows.outcome import multiply
from rglm.expressions.summaries import at_ranks, mass_quantiles, neighbours_of, quantile_ranks
from rglm.fit.fit import Fit

# Clearing these bits leaves three significant figures, and keeps the order of the values.
_FINE_BITS = np.int64(2**42 - 1)


@dataclass(frozen=True)
class Extent:
    low: float
    high: float
    binary: bool

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high), self.binary and other.binary)

    def __contains__(self, value: float) -> bool:
        rounding = 1e-12 * max(abs(self.low), abs(self.high))
        return self.low - rounding <= value <= self.high + rounding


def extents(source: Source) -> tuple[dict[str, Extent], dict[str, Extent]]:
    """Those of the numeric columns by name, and of the numeric variables by label."""

    def of_frame(frame: Frame) -> list[dict[str, Extent]]:
        return [
            {name: _extent(value) for name, value in values.items() if isinstance(value, np.ndarray)}
            for values in (frame.columns, frame.variables)
        ]

    columns, variables = source.total(of_frame)
    return columns, variables


def _extent(values: Floats) -> Extent:
    # A column may have gaps that the formula fills, as in ifelse(is.na(x), 0, x).
    low, high = float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))
    return Extent(low, high, low >= 0 and high <= 1 and bool(((values == 0) | (values == 1)).all()))


def people_in(frame: Frame, trials: Floats | None, *, weighted: bool) -> Floats | None:
    """How many people each row stands for; None if one."""
    return multiply(multiply(trials, frame.freq), frame.weights if weighted else None)


def quantiles(model: Fit, read: Callable[[Frame], Floats], shares: Sequence[float]) -> list[float]:
    """R's default quantiles of the people. One pass finds the bins that hold them, and one the values.

    A survey's are those of its population, as `quantile(weighted = TRUE)` finds them.
    """
    source, outcome = model.rows.source, model.rows.outcome
    if model.survey is not None:
        frame = model.rows.frame
        values, masses = read(frame), people_in(frame, outcome.values(frame)[1], weighted=True)
        if masses is not None and (known := ~np.isnan(values)).any():
            return list(mass_quantiles(values[known], masses[known], shares))
    counts_weights = model.weights_are_people

    def tally(bins: Floats | None) -> tuple[Floats, Floats]:
        def of_frame(frame: Frame) -> dict[Any, float]:
            values = np.ascontiguousarray(read(frame))
            keys = (values.view(np.int64) & ~_FINE_BITS).view(float)
            keys = keys if bins is None else np.where(np.isin(keys, bins), values, keys)
            people = people_in(frame, outcome.values(frame)[1], weighted=counts_weights)
            counts = np.ones(frame.size) if people is None else np.ceil(people)
            return pd.Series(counts).groupby(keys).sum().to_dict()

        values, counts = np.array(sorted(source.total(of_frame).items())).T
        return values, counts

    bins, counts = tally(None)
    ranks = quantile_ranks(np.array(shares), counts.sum(), kind=7)
    values, counts = tally(bins[neighbours_of(ranks, counts)].ravel())
    return [float(value) for value in at_ranks(values, counts, ranks)]
