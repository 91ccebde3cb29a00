"""Collapsing rows to one for each covariate pattern and category, which leaves the likelihood as it is."""

from collections.abc import Callable

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.values import Factor
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.rows.outcome import Outcome, categories_of, multiply
from rglm.engine.rows.pattern_cells import pattern_cells
from rglm.engine.rows.rows import BLOCK_ROWS, total_over_frames


def collapse_categories(design: Design, source: Source, outcome: Outcome) -> Source | None:
    """None for a model that has more than factors, or where it would not pay."""
    labels = categories_of(outcome).labels
    cells = pattern_cells(design, source)
    if cells is None or source.empty.offset is not None or cells.count * len(labels) > source.size:
        return None
    weights = category_totals(source, outcome, cells.codes, cells.count)
    patterns, categories = seen = weights.nonzero()
    variables = {
        label: Factor(codes, design.levels[label]) for label, codes in cells.factor_codes(patterns).items()
    }
    response = Factor(categories, labels)
    return MemorySource(Frame(len(patterns), variables, response=response, weights=weights[seen]))


def category_totals(source: Source, outcome: Outcome, groups: Callable[[Frame], Ints], count: int) -> Floats:
    """The weight of each category, in each of `count` groups of rows. `groups` is sent to the rows."""
    width = len(categories_of(outcome).labels)

    def of_frame(frame: Frame) -> Floats:
        cells = groups(frame).astype(np.intp) * width + outcome.values(frame)[0].astype(np.intp)
        return np.bincount(cells, multiply(frame.weights, frame.freq), count * width).astype(float)

    return total_over_frames(source, of_frame, max(BLOCK_ROWS, 4 * count * width)).reshape(count, width)
