"""Collapsing rows to one for each covariate pattern and category, which leaves the likelihood as it is."""

from functools import partial

import numpy as np

from rglm.arrays import Floats
from rglm.data.values import Factor
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.layout import Cells
from rglm.engine.rows.outcome import Outcome, categories_of, multiply
from rglm.engine.rows.pattern_cells import pattern_cells
from rglm.engine.rows.rows import BLOCK_ROWS, total_over_frames


def collapse_categories(design: Design, source: Source, outcome: Outcome) -> Source | None:
    """None for a model that has more than factors, or where it would not pay."""
    labels = categories_of(outcome).labels
    cells = pattern_cells(design, source)
    if cells is None or source.empty.offset is not None or cells.count * len(labels) > source.size:
        return None
    size = max(BLOCK_ROWS, 4 * cells.count * len(labels))
    weights = total_over_frames(source, partial(_weights, cells, outcome), size)
    seen = np.flatnonzero(weights)
    patterns, categories = np.divmod(seen, len(labels))
    variables = {
        label: Factor(codes, design.levels[label]) for label, codes in cells.factor_codes(patterns).items()
    }
    return MemorySource(
        Frame(len(seen), variables, response=Factor(categories, labels), weights=weights[seen])
    )


def _weights(cells: Cells, outcome: Outcome, frame: Frame) -> Floats:
    count = len(categories_of(outcome).labels)
    codes = cells.codes(frame).astype(np.intp) * count + outcome.values(frame)[0].astype(np.intp)
    return np.bincount(codes, multiply(frame.weights, frame.freq), cells.count * count).astype(float)
