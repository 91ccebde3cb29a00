"""How a model matrix is stored: dense columns, and factors folded into cell codes with small tables.

A folded column is `table[cell]`, possibly times a numeric multiplier. Its products with other columns
are then sums by cell, which cost the same for 3 levels as for 3,000.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TypeAlias

import numpy as np
from scipy import sparse

from rglm.arrays import Floats, Ints
from rglm.data.values import Factor
from rglm.design.coding.term import CodedTerm, row_products
from rglm.design.design import Design
from rglm.design.frame import Frame

CellTable: TypeAlias = Floats | sparse.csr_array

# Below this many multiplications in X'WX, BLAS on the plain matrix beats any bookkeeping.
_SMALL_PROBLEM = 3_000_000
_CELLS_IN_ONE_GROUP = 8192
# With several groups each pair needs a table of sums, which should stay in the cache.
_CELLS_IN_EACH_GROUP = 256
_DENSE_TABLE_PRODUCTS = 4_000_000


@dataclass(frozen=True, slots=True)
class Cells:
    """Every combination of some factors' levels, numbered with the last factor varying fastest."""

    levels: Mapping[str, int]

    @property
    def count(self) -> int:
        return prod(self.levels.values())

    def codes(self, frame: Frame) -> Ints:
        """Each row's cell, in the narrowest type: folding in that is several times faster."""
        cell = np.zeros(frame.size, dtype=np.min_scalar_type(-self.count - 1))
        for label, levels in self.levels.items():
            factor = frame.variables[label]
            assert isinstance(factor, Factor)
            cell *= levels
            cell += factor.codes
        return cell

    def factor_codes(self, cells: Ints) -> dict[str, Ints]:
        """Each factor's level in these cells."""
        codes = np.unravel_index(cells, tuple(self.levels.values())) if self.levels else ()
        return dict(zip(self.levels, codes, strict=True))


@dataclass(frozen=True, slots=True)
class Part:
    """Columns that are `table[cell]` of one group, times one column of each variable in `multiplier`."""

    group: int
    multiplier: tuple[tuple[str, int], ...]
    table: CellTable
    columns: Ints


@dataclass(frozen=True, slots=True)
class Layout:
    width: int
    dense_intercept: bool
    dense_terms: tuple[CodedTerm, ...]
    dense_columns: Ints
    groups: tuple[Cells, ...] = ()
    parts: tuple[Part, ...] = ()


def dense_layout(design: Design) -> Layout:
    width = len(design.names)
    return Layout(width, design.intercept, design.terms, np.arange(width))


def plan_layout(design: Design, rows: int, unfolded: Collection[int] = ()) -> Layout:
    """The layout that makes a pass over this many rows cheapest, if the `unfolded` columns are dense."""
    width = len(design.names)
    if rows * width**2 <= _SMALL_PROBLEM:
        return dense_layout(design)
    folded = [
        term for term in design.terms if _worth_folding(term) and set(term.columns).isdisjoint(unfolded)
    ]
    folded_width = sum(len(term.columns) for term in folded)
    # Each dense column costs a sum by cell for every group, which a few folded columns do not repay.
    if folded_width < max(2, (width - folded_width) // 3) or (design.intercept and 0 in unfolded):
        return dense_layout(design)

    groups = _group(folded, min(_CELLS_IN_ONE_GROUP, rows // 8))
    pieces: dict[tuple[int, tuple[tuple[str, int], ...]], list[tuple[Floats, Ints]]] = {}
    if design.intercept:
        pieces[0, ()] = [(np.ones((1, groups[0].count)), np.arange(1))]
    cell_levels = [cells.factor_codes(np.arange(cells.count)) for cells in groups]
    for term in folded:
        group = next(k for k, cells in enumerate(groups) if term.codings.keys() <= cells.levels.keys())
        factors = [label for label in term.variables if label in term.codings]
        table = row_products([term.codings[label].expand(cell_levels[group][label]) for label in factors])
        for multiplier, columns in _columns_by_multiplier(term):
            pieces.setdefault((group, multiplier), []).append((table, columns))
    dense = tuple(term for term in design.terms if term not in folded)
    return Layout(
        width,
        False,
        dense,
        np.array([column for term in dense for column in term.columns], dtype=np.intp),
        tuple(groups),
        tuple(_part(*key, found) for key, found in pieces.items()),
    )


def _levels(term: CodedTerm) -> dict[str, int]:
    return {label: coding.levels for label, coding in term.codings.items()}


def _worth_folding(term: CodedTerm) -> bool:
    factor_width = prod(coding.width for coding in term.codings.values())
    if not term.codings or prod(_levels(term).values()) > max(_CELLS_IN_EACH_GROUP, 8 * factor_width):
        return False
    return len(term.codings) == len(term.variables) or factor_width > 3


def _group(terms: Sequence[CodedTerm], most_cells: int) -> list[Cells]:
    """Groups of factors such that each term's factors lie in one of them."""
    wanted = sorted(map(_levels, terms), key=lambda levels: -prod(levels.values()))
    everything = Cells({label: count for levels in wanted for label, count in levels.items()})
    if everything.count <= most_cells:
        return [everything]
    groups: list[dict[str, int]] = []
    for levels in wanted:
        if any(levels.keys() <= group.keys() for group in groups):
            continue
        roomy = (group for group in groups if prod((group | levels).values()) <= _CELLS_IN_EACH_GROUP)
        if (group := next(roomy, None)) is None:
            groups.append(levels)
        else:
            group.update(levels)
    return [Cells(group) for group in groups]


def _columns_by_multiplier(term: CodedTerm) -> list[tuple[tuple[tuple[str, int], ...], Ints]]:
    grid = np.asarray(term.columns).reshape(term.widths, order="F")
    choices: list[Sequence[int | slice]] = [
        [slice(None)] if label in term.codings else range(width)
        for label, width in zip(term.variables, term.widths, strict=True)
    ]
    return [
        (
            tuple((label, k) for label, k in zip(term.variables, choice, strict=True) if isinstance(k, int)),
            grid[choice].ravel(order="F"),
        )
        for choice in product(*choices)
    ]


def _part(group: int, multiplier: tuple[tuple[str, int], ...], pieces: list[tuple[Floats, Ints]]) -> Part:
    tables, columns = zip(*pieces, strict=True)
    table = np.concatenate(tables).T
    cells, width = table.shape
    small = cells * width**2 <= _DENSE_TABLE_PRODUCTS
    return Part(group, multiplier, table if small else sparse.csr_array(table), np.concatenate(columns))
