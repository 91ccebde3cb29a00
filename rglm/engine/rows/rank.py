"""Choosing the working columns: which are aliased, and whether the rest must be orthogonalised.

X'X cannot decide rank: rounding can leave an aliased column a larger pivot than a real one such as
year³. So Cholesky only proposes. A proposed alias is confirmed on the rows, and anything doubtful goes
to a blockwise QR, which applies R's rule: in formula order, a column is aliased when less than 1e-11 of
its length is left.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.capacity import require_room
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.layout import Layout, dense_layout, plan_layout
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.matrix.solve import cholesky, dependencies, independent_columns, inverse, solve
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Block, Rows

_ALIASED = 1e-11
# Sums of products keep about 15 digits, so this much variance inflation leaves 8.
_MOST_INFLATION = 1e7
_CENTRING_ROWS = 256
# How many matrices of the information's size a search holds at once.
_SQUARE_MATRICES = 8


def working_rows(
    design: Design, source: Source, outcome: Outcome, pilot: Frame | None
) -> tuple[Rows, Floats]:
    """The rows in working coordinates, and X'WX under the prior weights, if only roughly.

    `pilot` is a sample of a large source: columns that are sound there are sound in the whole.
    """
    width = len(design.names)
    require_room(
        _SQUARE_MATRICES * width**2, f"A fit with {width:,} columns", "Merge levels or drop interactions."
    )
    layout = plan_layout(design, source.size)
    shift = _centres(design, layout, pilot or source.thinned(1))
    return with_full_rank(design, Rows(source, outcome, Encoder(layout, ColumnMap.full(shift))), pilot)


def with_full_rank(design: Design, rows: Rows, pilot: Frame | None = None) -> tuple[Rows, Floats]:
    """`working_rows`, for rows whose encoder still has every column."""
    source, layout, shift = rows.source, rows.encoder.layout, rows.encoder.column_map.shift
    if pilot is not None:
        gram = prior_gram(replace(rows, source=MemorySource(pilot))) * (source.size / max(pilot.size, 1))
        if _sound(gram, cholesky(gram), _lengths(gram, shift)):
            return rows, gram
    gram = prior_gram(rows)
    lengths = _lengths(gram, shift)
    if _sound(gram, cholesky(gram), lengths):
        return rows, gram

    kept, factor = independent_columns(gram, _floors(np.diag(gram), lengths))
    null, rotation = dependencies(gram, kept, factor), None
    if not (
        _sound(gram[np.ix_(kept, kept)], factor, lengths[kept])
        and _confirm(rows, null, kept, factor, lengths)
    ):
        layout = dense_layout(design)
        kept, null, rotation = _by_qr(
            replace(rows, encoder=Encoder(layout, rows.encoder.column_map)), lengths
        )
    column_map = _column_map(design, shift, kept, null, lengths)
    rows = replace(rows, encoder=Encoder(layout, replace(column_map, rotation=rotation)))
    return rows, gram[np.ix_(kept, kept)] if rotation is None else np.eye(len(kept))


def prior_gram(rows: Rows) -> Floats:
    gram: Floats = rows.total(lambda block: block.x.gram(block.weighted(np.ones(block.frame.size))))
    return gram


def _centres(design: Design, layout: Layout, frame: Frame) -> Floats:
    """Any value near a column's mean serves, as the intercept takes up the difference."""
    shift = np.zeros(layout.width)
    if design.intercept and frame.size:
        some = frame if frame.size <= 4 * _CENTRING_ROWS else frame[:: frame.size // _CENTRING_ROWS]
        for term in layout.dense_terms:
            if len(term.codings) < len(term.variables):
                shift[term.columns.start : term.columns.stop] = term.expand(some.variables).sum(1) / some.size
    return shift


def _lengths(gram: Floats, shift: Floats) -> Floats:
    """The columns' lengths before centring, to which R's tolerance refers."""
    if not len(gram):
        return shift
    return np.asarray(np.sqrt(np.abs(gram.diagonal() + shift * (2 * gram[0] + shift * gram[0, 0]))))


def _floors(squares: Floats, lengths: Floats) -> Floats:
    return np.maximum(squares / _MOST_INFLATION, (_ALIASED * lengths) ** 2)


def _sound(gram: Floats, factor: Floats | None, lengths: Floats) -> bool:
    return factor is not None and bool(
        (inverse(factor).diagonal() * _floors(gram.diagonal(), lengths) < 1).all()
    )


def _confirm(rows: Rows, null: Floats, kept: Ints, factor: Floats, lengths: Floats) -> bool:
    """Whether each proposed combination is zero on the rows. `null` is refined in place."""
    others = np.delete(lengths, kept)
    doubtful = np.flatnonzero(others)

    def residuals(block: Block) -> list[tuple[object, object]]:
        combined = (block.x.times(null[:, k]) for k in doubtful)
        return [
            (block.weighted(values) @ values, block.x.cross(block.weighted(values))) for values in combined
        ]

    for _ in range(2):
        if not len(doubtful):
            break
        squares, crosses = map(np.array, zip(*rows.total(residuals), strict=True))
        null[np.ix_(kept, doubtful)] -= solve(factor, crosses.T[kept])
        doubtful = doubtful[np.sqrt(squares) >= _ALIASED * others[doubtful]]
    return not len(doubtful)


@dataclass(frozen=True)
class _Triangle:
    """R of the QR decomposition of some rows. Adding two stacks their rows."""

    r: Floats

    @classmethod
    def of(cls, rows: Floats) -> "_Triangle":
        return cls(np.asarray(np.linalg.qr(rows, mode="r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle.of(np.vstack([self.r, other.r]))


def _by_qr(rows: Rows, lengths: Floats) -> tuple[Ints, Floats, Floats]:
    def triangle(block: Block) -> _Triangle:
        weighted = block.x.dense() * np.sqrt(block.weighted(np.ones(block.frame.size)))
        return _Triangle.of(weighted.T)

    whole = rows.total(triangle).r
    r: NDArray[np.floating] = whole
    q, kept, place = np.eye(len(r)), np.arange(len(lengths)), 0
    while place < min(len(kept), len(r)):
        if abs(r[place, place]) > _ALIASED * lengths[kept[place]]:
            place += 1
        else:
            q, r = linalg.qr_delete(q, r, place, which="col")
            kept = np.delete(kept, place)
    kept, r = kept[:place], r[:place, :place]
    others = np.setdiff1d(np.arange(len(lengths)), kept)
    null = np.zeros((len(lengths), len(others)))
    for k, column in enumerate(others):
        earlier = int(np.searchsorted(kept, column))
        null[column, k] = 1
        explained = q[:, :earlier].T @ whole[:, column]
        null[kept[:earlier], k] = -linalg.solve_triangular(r[:earlier, :earlier], explained)
    return kept, null, linalg.solve_triangular(r, np.eye(place))


def _column_map(design: Design, shift: Floats, kept: Ints, null: Floats, lengths: Floats) -> ColumnMap:
    aliased = np.setdiff1d(np.arange(len(shift)), kept)
    null[0] -= shift @ null
    # Entries that are only rounding must be exactly zero, or they would make sound contrasts inestimable.
    sizes = np.abs(null) * lengths[:, None]
    null[sizes < 1e-9 * sizes.max(axis=0, initial=0)] = 0
    null[aliased, np.arange(len(aliased))] = 1
    redundant = np.zeros(len(aliased), dtype=bool)
    for term in design.terms:
        inside = (aliased >= term.columns.start) & (aliased < term.columns.stop)
        if len(term.variables) == 1 and inside.sum() == len(term.columns):
            redundant |= inside
    return ColumnMap(shift, kept, null, redundant)
