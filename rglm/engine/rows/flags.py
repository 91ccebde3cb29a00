"""Columns of 0 and 1, recoded as factors for the search.

The model matrix is the same, but factors fold into cell codes and collapse to patterns. The fit's own
design keeps them as numbers, since new rows may hold other values.
"""

from dataclasses import replace

import numpy as np

from rglm.data.narrow import readable, stored
from rglm.data.values import Factor, Value
from rglm.design.coding.term import Coding
from rglm.design.design import Design
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.layout import plan_layout
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.rows.rows import Rows

_FEWEST_ROWS = 10_000
_LEVELS = ("0", "1")
_CODING = Coding(2, np.array([1]))


def flags_as_factors(design: Design, source: Source) -> tuple[Design, Source]:
    """The same design and rows, unless they are in memory, many, and have such columns."""
    frame = source.resident
    if frame is None or frame.size < _FEWEST_ROWS:
        return design, source
    variables = stored(frame.variables)
    flags = {label: flag for label, value in variables.items() if (flag := _as_flag(value))}
    if not flags:
        return design, source
    terms = tuple(
        replace(
            term, codings={**term.codings, **{label: _CODING for label in term.variables if label in flags}}
        )
        for term in design.terms
    )
    return (
        replace(design, terms=terms, levels={**design.levels, **dict.fromkeys(flags, _LEVELS)}),
        MemorySource(replace(frame, variables=readable({**variables, **flags}), columns={})),
    )


def as_given(design: Design, source: Source, searched: Design, summed: Rows) -> Rows:
    """The rows of the original design, in the same working columns as those that the search `summed`."""
    if searched is design:
        return replace(summed, source=source)
    column_map = summed.encoder.column_map
    layout = plan_layout(design, source.size, column_map.altered)
    return replace(summed, source=source, encoder=Encoder(layout, column_map))


def _as_flag(value: Value) -> Factor | None:
    if not isinstance(value, np.ndarray) or not set(value[:20].tolist()) <= {0, 1}:
        return None
    if value.dtype == np.int8:
        return Factor(value.view(np.int8), _LEVELS) if value.view(np.uint8).max() <= 1 else None
    ones = value == 1
    return Factor(ones.view(np.int8), _LEVELS) if np.array_equal(ones, value != 0) else None
