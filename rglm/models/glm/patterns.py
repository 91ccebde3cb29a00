"""Collapsing rows to covariate patterns.

Rows with the same factor levels have the same mean, so their total weight and weighted mean outcome give
the same score and information, and the same deviance up to a constant.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from rglm.arrays import Floats
from rglm.data.factors import logical
from rglm.data.values import Factor
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.layout import Cells
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.engine.rows.pattern_cells import pattern_cells
from rglm.engine.rows.rows import BLOCK_ROWS, total_over_frames
from rglm.families.family import Family


def collapse(design: Design, source: Source, outcome: Outcome, family: Family) -> Source | None:
    """The patterns of a model of factors alone, or None where that would not hold or not pay."""
    # In a log-linear model of counts, exp(offset) is just more weight on a rate.
    if source.empty.offset is not None and not (family.models_counts and family.canonical):
        return None
    if (cells := pattern_cells(design, source)) is None:
        return None
    size = max(BLOCK_ROWS, 4 * cells.count)
    weights, totals = total_over_frames(source, partial(_sums, cells, outcome), size)
    seen = np.flatnonzero(weights)
    variables = {
        label: Factor(codes, design.levels[label]) for label, codes in cells.factor_codes(seen).items()
    }
    return MemorySource(
        Frame(len(seen), variables, response=totals[seen] / weights[seen], weights=weights[seen])
    )


def _sums(cells: Cells, outcome: Outcome, frame: Frame) -> tuple[Floats, Floats]:
    y, trials = outcome.values(frame)
    weights = multiply(multiply(frame.weights, trials), frame.freq)
    if outcome.binary and frame.offset is None:  # The outcome is one more factor, so one count does.
        with_outcome = Cells({**cells.levels, "": 2})
        both = replace(frame, variables={**frame.variables, "": logical(y == 1)})
        others, events = np.bincount(with_outcome.codes(both), weights, with_outcome.count).reshape(-1, 2).T
        return (others + events).astype(float), events.astype(float)
    codes = cells.codes(frame).astype(np.intp)
    exposure = multiply(weights, None if frame.offset is None else np.exp(frame.offset))
    return (
        np.bincount(codes, exposure, cells.count).astype(float),
        np.bincount(codes, multiply(y, weights), cells.count).astype(float),
    )
