"""Choosing the working columns: which are aliased, and whether the rest must be orthogonalised.

X'X cannot decide rank: rounding can leave an aliased column a larger pivot than a real one such as
year³. So Cholesky only sorts the columns into sound and doubtful. What the sound ones leave of a doubtful
one is measured on the rows, by a blockwise QR unless it is zero. Then R's rule applies: in formula order, a
column is aliased when less than 1e-11 of its length is left.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.capacity import require_room
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.layout import Layout, plan_layout
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.matrix.solve import cholesky, dependencies, independent_columns, inverse_diagonal, solve
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Block, Rows

_ALIASED = 1e-11
# Sums of products keep about 15 digits, so this much variance inflation leaves 8.
_MOST_INFLATION = 1e7
# A column is set apart when earlier ones leave less than this share of its sum of squares. The first share
# that makes the other columns sound is used, and the last sets all apart.
_SHARES_LEFT = (1e-5, 1e-2, 2.0)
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

    kept, factor = _sound_columns(gram, lengths)
    null, rotation = dependencies(gram, kept, factor), None
    if len(doubtful := _not_zero(rows, null, kept, factor, lengths)):
        kept, null, triangle = _by_qr(_triangle(rows, null, kept, factor, doubtful), lengths)
        rotation, gram = _orthogonalising(triangle, lengths[kept])
    else:
        gram = gram[np.ix_(kept, kept)]
    column_map = replace(_column_map(design, shift, kept, null, lengths), rotation=rotation)
    if not column_map.altered <= set(layout.dense_columns.tolist()):
        layout = plan_layout(design, source.size, column_map.altered)
    return replace(rows, encoder=Encoder(layout, column_map)), gram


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
        (inverse_diagonal(factor) * _floors(gram.diagonal(), lengths) < 1).all()
    )


def _sound_columns(gram: Floats, lengths: Floats) -> tuple[Ints, Floats]:
    """Columns whose sums of products can be trusted, and their Cholesky factor."""
    squares = gram.diagonal()
    for share in _SHARES_LEFT:
        kept, factor = independent_columns(gram, np.maximum(share * squares, _floors(squares, lengths)))
        if _sound(gram[np.ix_(kept, kept)], factor, lengths[kept]):
            break
    return kept, factor


def _not_zero(rows: Rows, null: Floats, kept: Ints, factor: Floats, lengths: Floats) -> Ints:
    """Which of the proposed combinations are not zero on the rows. `null` is refined in place."""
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
    return doubtful


@dataclass(frozen=True)
class _Triangle:
    """R of the QR decomposition of some rows. Adding two stacks their rows."""

    r: Floats

    @classmethod
    def of(cls, rows: Floats) -> "_Triangle":
        return cls(np.asarray(np.linalg.qr(rows, mode="r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle.of(np.vstack([self.r, other.r]))


def _triangle(rows: Rows, null: Floats, sound: Ints, factor: Floats, doubtful: Ints) -> Floats:
    """R of the QR decomposition of all the columns, from a pass that decomposes only a few.

    Each other column is a mix of the `sound` ones plus a residual that is orthogonal to them. The residuals
    are the combinations in `null`, and are zero unless `doubtful`.
    """
    combinations, others = null[:, doubtful], np.delete(np.arange(len(null)), sound)

    def of_residuals(block: Block) -> _Triangle:
        roots = np.sqrt(block.weighted(np.ones(block.frame.size)))
        return _Triangle.of((block.x.times(combinations) * roots).T)

    residual = rows.total(of_residuals).r
    root = np.zeros((len(sound) + len(residual), len(null)))
    root[: len(sound), sound] = factor
    root[: len(sound), others] = -factor @ null[sound]
    root[len(sound) :, others[doubtful]] = residual
    return _Triangle.of(root).r


def _by_qr(whole: Floats, lengths: Floats) -> tuple[Ints, Floats, Floats]:
    """From R of all the columns: those that are kept, the combinations that are zero, and R of the kept."""
    r, q = whole, np.eye(len(whole))
    kept, place = np.arange(len(lengths)), 0
    while place < min(len(kept), len(r)):
        if abs(r[place, place]) > _ALIASED * lengths[kept[place]]:
            place += 1
        else:
            q, r = (np.asarray(part, float) for part in linalg.qr_delete(q, r, place, which="col"))
            kept = np.delete(kept, place)
    kept, r = kept[:place], r[:place, :place]
    others = np.setdiff1d(np.arange(len(lengths)), kept)
    null = np.zeros((len(lengths), len(others)))
    for k, column in enumerate(others):
        earlier = int(np.searchsorted(kept, column))
        null[column, k] = 1
        explained = q[:, :earlier].T @ whole[:, column]
        null[kept[:earlier], k] = -linalg.solve_triangular(r[:earlier, :earlier], explained)
    return kept, null, r


def _orthogonalising(r: Floats, lengths: Floats) -> tuple[Floats | None, Floats]:
    """A rotation that makes the columns sound, if they need one, and their X'WX after it.

    It replaces as few as will do by what the earlier columns leave of them.
    """
    squares, identity = np.square(r).sum(axis=0), np.eye(len(r))
    residuals = linalg.solve_triangular(r, identity)
    for share in _SHARES_LEFT:
        rotated = r.diagonal() ** 2 < np.maximum(share * squares, _floors(squares, lengths))
        root = np.where(rotated, identity, r)
        gram = root.T @ root
        if _sound(gram, cholesky(gram), np.where(rotated, 1, lengths)):
            break
    return np.where(rotated, residuals, identity) if rotated.any() else None, gram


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
