"""The covariate patterns of a model of factors alone, to which a fit can collapse its rows."""

from rglm.design.design import Design
from rglm.design.source import Source
from rglm.engine.matrix.layout import Cells

_FEWEST_ROWS = 2000
_MOST_CELLS = 2**20


def pattern_cells(design: Design, source: Source) -> Cells | None:
    """None if the model has numbers too, or if collapsing would not pay."""
    if source.size < _FEWEST_ROWS and source.resident is not None:
        return None
    if any(len(term.codings) < len(term.variables) for term in design.terms):
        return None
    cells = Cells({label: coding.levels for term in design.terms for label, coding in term.codings.items()})
    return cells if cells.count <= min(_MOST_CELLS, max(source.size, _FEWEST_ROWS)) else None
