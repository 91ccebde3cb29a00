"""A block of the model matrix in working coordinates, and the products that a fit needs of it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, combinations_with_replacement, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.values import Factor
from rglm.design.coding.term import CodedTerm, as_columns
from rglm.design.frame import Frame
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.layout import CellTable, Layout, Part

# From this many dense columns, a square root of the weights pays for BLAS's symmetric product.
_WIDE = 12
# Up to this many, a matrix product spends longer arranging its numbers than multiplying them.
_NARROW = 7
_FEW_NUMBERS = 2**14
_SCRATCH_NUMBERS = 2**20
_MOST_JOINT_CELLS = 2**20


class _Scratch(threading.local):
    """Each thread's room for a block's weighted columns. New memory for each would cost page faults."""

    _numbers = np.empty(0)

    def like(self, values: Floats) -> Floats | None:
        """None where the allocator does as well, or where the room would be too much to keep."""
        if not _FEW_NUMBERS < values.size <= _SCRATCH_NUMBERS:
            return None
        if values.size > self._numbers.size:
            self._numbers = np.empty(values.size)
        return self._numbers[: values.size].reshape(values.shape)


_scratch = _Scratch()


@dataclass(slots=True)
class CellSums:
    """Sums by cell that add over blocks, and become a vector or matrix once, by `finish`."""

    arrays: list[Floats]
    assemble: Callable[[list[Floats]], Floats]

    def __add__(self, other: "CellSums") -> "CellSums":
        return CellSums([a + b for a, b in zip(self.arrays, other.arrays, strict=True)], self.assemble)

    def finish(self) -> Floats:
        return self.assemble(self.arrays)


@dataclass(frozen=True)
class Encoder:
    """Turns complete rows into a Matrix. It holds no rows. The map's `altered` columns must be dense."""

    layout: Layout
    column_map: ColumnMap
    # A limit on the rows of a block, for a model that needs many numbers for each.
    most_rows: int | None = None

    @classmethod
    def plain(cls, width: int) -> "Encoder":
        """For a Matrix whose `values` are its working columns as they stand."""
        return cls(Layout(width, False, (), np.arange(width)), ColumnMap.full(np.zeros(width)))

    def cells(self, frame: Frame) -> list[Ints]:
        """Each row's cell in each group."""
        return [cells.codes(frame) for cells in self.layout.groups]

    def matrix(self, frame: Frame, cells: list[Ints] | None = None) -> "Matrix":
        """Pass the frame's `cells` if they are at hand."""
        layout, column_map, variables = self.layout, self.column_map, frame.variables
        values = np.empty((len(layout.dense_columns), frame.size))
        values[: layout.dense_intercept] = 1
        for term, place, shift in self._dense_places:
            np.subtract(term.expand(variables), shift, values[place])
        codes = [group.astype(np.intp) for group in cells or self.cells(frame)]
        matrix = Matrix(self, values, codes, [_multiplier(part, frame) for part in layout.parts])
        if column_map.rotation is not None:
            places = np.searchsorted(layout.dense_columns, column_map.kept[column_map.rotated])
            values[places] = matrix.times(column_map.rotation[:, column_map.rotated])
        return matrix

    @cached_property
    def _dense_places(self) -> list[tuple[CodedTerm, slice, Floats]]:
        """Each dense term's rows in `values`, and its centres."""
        places, start = [], int(self.layout.dense_intercept)
        for term in self.layout.dense_terms:
            shift = self.column_map.shift[term.columns.start : term.columns.stop]
            places.append((term, slice(start, start + len(shift)), shift[:, None]))
            start += len(shift)
        return places

    @cached_property
    def _kept(self) -> Ints | None:
        """The working columns among the stored ones, or None if that is all of them."""
        return self.column_map.kept if self.column_map.rank < self.layout.width else None

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(len(self.layout.parts)), 2))

    @cached_property
    def many_joint_cells(self) -> bool:
        """Whether sums for all the joint cells of all pairs of parts would far outweigh X'WX itself."""
        parts = self.layout.parts
        apart = ((parts[a], parts[b]) for a, b in self.pairs if parts[a].group != parts[b].group)
        cells = sum(a.table.shape[0] * b.table.shape[0] for a, b in apart)
        return bool(cells > _MOST_JOINT_CELLS + self.layout.width**2)

    def stored(self, theta: Floats) -> Floats:
        """θ with zeros for the aliased columns, along the first axis."""
        if self._kept is None:
            return theta
        padded = np.zeros((self.layout.width, *theta.shape[1:]))
        padded[self._kept] = theta
        return padded

    def working(self, stored: Floats) -> Floats:
        """Without the aliased columns, along the first axis."""
        return stored if self._kept is None else stored[self._kept]

    def assemble_cross(self, sums: list[Floats]) -> Floats:
        layout = self.layout
        if not layout.parts:
            return self.working(sums[0])
        cross = np.empty(layout.width)
        cross[layout.dense_columns] = sums[0]
        for part, by_cell in zip(layout.parts, sums[1:], strict=True):
            cross[part.columns] = by_cell @ part.table
        return self.working(cross)

    def assemble_gram(self, sums: Iterable[Floats]) -> Floats:
        """From the sums among dense columns, between those and each part, and for each pair of parts."""
        parts, rest = self.layout.parts, iter(sums)
        if not parts:
            return self.working(self.working(next(rest)).T)
        # Whole slices are far quicker to write than scattered columns, so the columns are sorted last.
        (dense, *places), order = self._places
        gram = np.empty((self.layout.width, self.layout.width))

        def fill(rows: slice, columns: slice, piece: Floats) -> None:
            gram[rows, columns], gram[columns, rows] = piece, piece.T

        fill(dense, dense, next(rest))
        for part, place in zip(parts, places, strict=True):
            fill(dense, place, next(rest) @ part.table)
        for (a, b), by_cell in zip(self.pairs, rest, strict=True):
            fill(places[a], places[b], _between(parts[a], by_cell, parts[b]))
        return gram.take(order, axis=0).take(order, axis=1)

    @cached_property
    def _places(self) -> tuple[list[slice], Ints]:
        """With the dense columns and each part's side by side: where they are, and each working column."""
        pieces = [self.layout.dense_columns, *(part.columns for part in self.layout.parts)]
        ends = accumulate(map(len, pieces), initial=0)
        return [slice(*pair) for pair in pairwise(ends)], np.concatenate(pieces).argsort()[
            self.column_map.kept
        ]

    def quadratic_form(self, form: Floats) -> Callable[["Matrix"], Floats]:
        """The function that gives x' form x for each row x of a block: leverages and variances."""
        if self.many_joint_cells:
            return partial(_dense_quadratic_form, form)
        parts, dense = self.layout.parts, self.layout.dense_columns
        form = self.stored(self.stored(form).T)
        among_dense = form[np.ix_(dense, dense)] if parts else form
        with_dense = [2 * (form[np.ix_(dense, part.columns)] @ part.table.T) for part in parts]
        by_pair = []
        for a, b in self.pairs:
            left = parts[a].table @ form[np.ix_(parts[a].columns, parts[b].columns)] * (1 if a == b else 2)
            same = parts[a].group == parts[b].group
            by_pair.append((parts[b].table * left).sum(axis=1) if same else (left @ parts[b].table.T).ravel())

        def of_rows(x: Matrix) -> Floats:
            products = among_dense @ x.values
            for by_cell, (codes, multiplier) in zip(with_dense, x.folded(), strict=True):
                products += _scaled(by_cell.take(codes, axis=1), multiplier)
            total: Floats = np.einsum("ji,ji->i", products, x.values)
            for by_cell, (codes, _, multiplier) in zip(by_pair, x.folded_pairs(), strict=True):
                total += _scaled(by_cell.take(codes), multiplier)
            return total

        return of_rows


@dataclass(frozen=True, slots=True)
class Matrix:
    """`values` holds the dense columns (columns by rows), and `codes` each group's cells."""

    encoder: Encoder
    values: Floats
    codes: list[Ints]
    multipliers: list[Floats | None]

    def __getitem__(self, rows: slice | Ints) -> "Matrix":
        return Matrix(
            self.encoder,
            self.values[:, rows],
            [codes[rows] for codes in self.codes],
            [None if multiplier is None else multiplier[rows] for multiplier in self.multipliers],
        )

    def times(self, theta: Floats) -> Floats:
        """Xθ; for a matrix, a row of products for each of its columns."""
        layout, theta = self.encoder.layout, self.encoder.stored(theta)
        if not layout.parts:
            return theta.T @ self.values
        eta = theta[layout.dense_columns].T @ self.values
        for part, (codes, multiplier) in zip(layout.parts, self.folded(), strict=True):
            eta += _scaled((part.table @ theta[part.columns]).T.take(codes, -1, mode="wrap"), multiplier)
        return eta

    def cross(self, u: Floats) -> CellSums:
        """X'u."""
        sums = [self.values @ u]
        for part, (codes, multiplier) in zip(self.encoder.layout.parts, self.folded(), strict=True):
            sums.append(_by_cell(codes, _scaled(u, multiplier), part.table.shape[0]))
        return CellSums(sums, self.encoder.assemble_cross)

    def gram(self, w: Floats) -> CellSums:
        """X'WX."""
        parts, values = self.encoder.layout.parts, self.values
        if not parts and len(values) >= _WIDE and w.min(initial=0) >= 0:
            rooted = np.multiply(values, np.sqrt(w), _scratch.like(values))
            return CellSums([rooted @ rooted.T], self.encoder.assemble_gram)
        weighted = np.multiply(values, w, _scratch.like(values))
        sums = [_symmetric_product(weighted, values)]
        for part, (codes, multiplier) in zip(parts, self.folded(), strict=True):
            by_cell = np.empty((len(values), part.table.shape[0]))
            for row, column in zip(by_cell, weighted, strict=True):
                row[:] = _by_cell(codes, _scaled(column, multiplier), len(row))
            sums.append(by_cell)
        by_pair = (_by_cell(codes, _scaled(w, z), cells) for codes, cells, z in self.folded_pairs())
        if self.encoder.many_joint_cells:  # Each pair's sums are used up before the next are made.
            return CellSums([self.encoder.assemble_gram(chain(sums, by_pair))], itemgetter(0))
        return CellSums([*sums, *by_pair], self.encoder.assemble_gram)

    def dense(self) -> Floats:
        """The block itself, as working columns by rows. Do not write to it."""
        layout = self.encoder.layout
        if not layout.parts:
            return self.encoder.working(self.values)
        columns = np.empty((layout.width, self.values.shape[1]))
        columns[layout.dense_columns] = self.values
        for part, (codes, multiplier) in zip(layout.parts, self.folded(), strict=True):
            columns[part.columns] = _scaled(_array(part.table[codes]).T, multiplier)
        return self.encoder.working(columns)

    def folded(self) -> Iterator[tuple[Ints, Floats | None]]:
        """Each part's cells and multiplier."""
        for part, multiplier in zip(self.encoder.layout.parts, self.multipliers, strict=True):
            yield self.codes[part.group], multiplier

    def folded_pairs(self) -> Iterator[tuple[Ints, int, Floats | None]]:
        """Each pair of parts' joint cells, their number, and the product of the multipliers."""
        parts = self.encoder.layout.parts
        for a, b in self.encoder.pairs:
            codes, cells = self.codes[parts[a].group], parts[a].table.shape[0]
            if parts[a].group != parts[b].group:
                inner = parts[b].table.shape[0]
                codes, cells = codes * inner + self.codes[parts[b].group], cells * inner
            first, second = self.multipliers[a], self.multipliers[b]
            yield codes, cells, second if first is None else _scaled(first, second)


def _dense_quadratic_form(form: Floats, x: Matrix) -> Floats:
    total, step = np.empty(x.values.shape[1]), max(256, _SCRATCH_NUMBERS // len(form))
    for start in range(0, len(total), step):
        columns = x[start : start + step].dense()
        total[start : start + step] = np.einsum("ji,ji->i", form @ columns, columns)
    return total


def _multiplier(part: Part, frame: Frame) -> Floats | None:
    multiplier = None
    for label, column in part.multiplier:
        value = frame.variables[label]
        assert not isinstance(value, Factor)
        multiplier = _scaled(as_columns(value)[column], multiplier)
    return multiplier


def _scaled(values: Floats, multiplier: Floats | None) -> Floats:
    return values if multiplier is None else values * multiplier


def _symmetric_product(left: Floats, right: Floats) -> Floats:
    """left right', which is known to be symmetric."""
    if len(left) <= _NARROW and left.size > _FEW_NUMBERS:
        product = np.empty((len(left), len(left)))
        for k, row in enumerate(left):
            product[k, : k + 1] = product[: k + 1, k] = right[: k + 1] @ row
        return product
    # Pieces of this size get OpenBLAS's kernel for small matrices, its fastest, where the processor has one.
    step = max(4096, 1_000_000 // max(len(left), 1) ** 2)
    if left.shape[1] <= step:
        return left @ right.T
    product = left[:, :step] @ right[:, :step].T
    for start in range(step, left.shape[1], step):
        product += left[:, start : start + step] @ right[:, start : start + step].T
    return product


def _by_cell(codes: Ints, values: Floats, cells: int) -> Floats:
    # Quicker than bincount, which first looks for the largest code.
    sums = np.zeros(cells)
    np.add.at(sums, codes, values)
    return sums


def _array(table: CellTable) -> Floats:
    return table if isinstance(table, np.ndarray) else table.toarray()


def _between(a: Part, by_cell: Floats, b: Part) -> Floats:
    """The block of X'WX between two parts, from the sums over their joint cells."""
    if a.group != b.group:
        return np.asarray(a.table.T @ by_cell.reshape(a.table.shape[0], -1) @ b.table)
    if isinstance(b.table, np.ndarray):
        return np.asarray(a.table.T @ (by_cell[:, None] * b.table))
    product: Any = a.table.T @ (sparse.diags_array(by_cell) @ b.table)
    return _array(product)
