"""Sums over the rows of each cluster, which may lie anywhere in the data and in several partitions.

The callables are sent to the rows, so as for `Rows.total` they must not capture the rows or the model.
Where a function takes `chosen`, that marks clusters by their codes, and results are in the order of these.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from rglm.arrays import Bools, Floats, Ints
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, add
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.rows.rows import BLOCK_ROWS, Block, Rows, slices
from rglm.progress import Progress
from rglm.threads import serial_blas
from rglm.variance.scores import for_each_part

# Gives a block's matrix, and a number for each of its rows or of their parts.
Weighted: TypeAlias = Callable[[Block], tuple[Matrix, Floats]]

# With a column of sums for each cluster, smaller blocks stay in the cache.
_SORTED_ROWS = BLOCK_ROWS // 4
# Picking many scattered rows at once reads each column while it is in the cache.
_GATHERED_ROWS = 2**19
# Below this many multiplications, a cluster's X'WX is quicker from its plain rows than by cell.
_SMALL_GRAM = 2**22


def is_clustered(rows: Rows) -> bool:
    return "cluster" in rows.source.empty.groups


def cluster_sums(rows: Rows, values: Callable[[Block], Sequence[Floats]]) -> Floats:
    """For each array that `values` gives, its sum for each code of a cluster."""
    encode = _without_data(rows)

    def of_partition(frame: Frame) -> _ByCode | None:
        if not frame.size:
            return None
        codes, sums = frame.groups["cluster"], None
        count = int(codes.max()) + 1
        for block in encode.blocks(frame):
            arrays = values(block)
            sums = np.zeros((len(arrays), count)) if sums is None else sums
            for total, array in zip(sums, arrays, strict=True):
                np.add.at(total, block.frame.groups["cluster"], array)
        return None if sums is None else _ByCode(sums)

    found: _ByCode = _total(rows, of_partition)
    return found.sums


def cluster_totals(rows: Rows, values: Weighted, chosen: Bools) -> Floats:
    """A row with the sum of u·x for each chosen cluster."""
    return _gather(rows, values, np.zeros(len(chosen), dtype=np.intp), chosen).of(chosen)


def cluster_products(rows: Rows, values: Weighted, sizes: Ints, chosen: Bools) -> tuple[Floats, Floats]:
    """The totals of the chosen clusters, and S'S for the others' totals S, which are never all held.

    `sizes` is each cluster's number of rows.
    """
    found = _gather(rows, values, np.where(chosen, 0, sizes), None)
    return found.of(chosen), found.products


def cluster_rows(rows: Rows, values: Weighted, chosen: Bools) -> Floats:
    """The rows x√w of the chosen clusters, one cluster after another."""

    def of_block(block: Block) -> _Pieces:
        x, weights = values(block)
        codes = for_each_part(block.frame.groups["cluster"], weights)
        return _Pieces([(codes, (x.dense() * np.sqrt(weights)).T)])

    codes, found = map(np.concatenate, zip(*_over_chosen(rows, of_block, chosen).pieces, strict=True))
    return np.asarray(found[_order(codes)])


def cluster_grams(rows: Rows, values: Weighted, chosen: Bools) -> Floats:
    """X'WX of each chosen cluster."""

    def of_block(block: Block) -> dict[int, Floats]:
        x, weights = values(block)
        codes = for_each_part(block.frame.groups["cluster"], weights)
        runs = [slice(*ends) for ends in pairwise(_starts(codes).tolist())]
        if len(codes) * x.encoder.column_map.rank**2 > _SMALL_GRAM * len(runs):
            return {int(codes[run.start]): x[run].gram(weights[run]).finish() for run in runs}
        rooted = x.dense() * np.sqrt(weights)
        return {int(codes[run.start]): rooted[:, run] @ rooted[:, run].T for run in runs}

    found = _over_chosen(rows, of_block, chosen)
    return np.array([found.pop(code) for code in sorted(found)])


def sums_by_run(x: Matrix, u: Floats, starts: Ints) -> Floats:
    """A row with the sum of u·x for each run of a block's rows. `starts` ends with the number of rows."""
    layout, runs = x.encoder.layout, len(starts) - 1
    dense = np.add.reduceat(x.values * u, starts[:-1], axis=1)
    if not layout.parts:
        return x.encoder.working(dense).T
    sums = np.empty((layout.width, runs))
    sums[layout.dense_columns] = dense
    for part, (cells, multiplier) in zip(layout.parts, x.folded(), strict=True):
        entries = u if multiplier is None else u * multiplier
        product = sparse.csr_array((entries, cells, starts), shape=(runs, part.table.shape[0])) @ part.table
        sums[part.columns] = (product if isinstance(product, np.ndarray) else product.toarray()).T
    return x.encoder.working(sums).T


@dataclass(frozen=True)
class _ByCode:
    """A partition's sums end at its own largest code."""

    sums: Floats

    def __add__(self, other: "_ByCode") -> "_ByCode":
        short, long = sorted((self.sums, other.sums), key=lambda sums: sums.shape[1])
        return _ByCode(long + np.pad(short, ((0, 0), (0, long.shape[1] - short.shape[1]))))


@dataclass(frozen=True)
class _Pieces:
    pieces: list[tuple[Ints, Floats]]

    def __add__(self, other: "_Pieces") -> "_Pieces":
        return _Pieces(self.pieces + other.pieces)


@dataclass(frozen=True)
class _Sums:
    """The sums of clusters that still lack some rows. Those that are whole have gone into `products`.

    `wanted` is each cluster's full number of rows, or 0 for one to keep. `seen` is the number in its sum.
    """

    codes: Ints
    seen: Ints
    wanted: Ints
    sums: Floats
    products: Floats

    def __add__(self, other: "_Sums") -> "_Sums":
        return _merged([self, other])

    def settled(self) -> "_Sums":
        waiting = np.flatnonzero(self.seen != self.wanted)
        if len(waiting) == len(self.codes):
            return self
        unfinished = self.sums[waiting]
        self.sums[waiting] = 0
        products = self.products + self.sums.T @ self.sums
        return _Sums(self.codes[waiting], self.seen[waiting], self.wanted[waiting], unfinished, products)

    def of(self, chosen: Bools) -> Floats:
        """Zeros for a cluster that has no row."""
        sums = np.zeros((np.count_nonzero(chosen), self.sums.shape[1]))
        sums[chosen.cumsum()[self.codes] - 1] = self.sums
        return sums


def _merged(pieces: Sequence[_Sums]) -> _Sums:
    if len(pieces) == 1:
        return pieces[0]
    parts = [(piece.codes, piece.seen, piece.wanted, piece.sums) for piece in pieces]
    codes, seen, wanted, sums = map(np.concatenate, zip(*parts, strict=True))
    order = _order(codes)
    starts = _starts(codes[order])
    adding = sparse.csr_array((np.ones_like(order), order, starts), shape=(len(starts) - 1, len(order)))
    first, products = order[starts[:-1]], reduce(add, (piece.products for piece in pieces))
    return _Sums(codes[first], adding @ seen, wanted[first], adding @ sums, products).settled()


def _gather(rows: Rows, values: Weighted, sizes: Ints, chosen: Bools | None) -> _Sums:
    encode = _without_data(rows)

    def of_block(block: Block) -> _Sums:
        starts = _starts(block.frame.groups["cluster"])
        codes = block.frame.groups["cluster"][starts[:-1]]
        x, u = values(block)
        sums = sums_by_run(x, u, starts * (len(u) // block.frame.size))
        width = sums.shape[1]
        return _Sums(codes, np.diff(starts), sizes[codes], sums, np.zeros((width, width))).settled()

    def of_partition(frame: Frame) -> _Sums | None:
        # Sorting stretches of rows is quicker than sorting all, and will do while clusters are few.
        stretch = max(_SORTED_ROWS, 16 * int(frame.groups["cluster"].max(initial=0)))
        pieces = [
            of_block(block) for part in slices(frame, stretch) for block in _sorted(encode, part, chosen)
        ]
        return _merged(pieces) if pieces else None

    found: _Sums = _total(rows, of_partition)
    return found


def _over_chosen(rows: Rows, term: Callable[[Block], Any], chosen: Bools) -> Any:
    encode = _without_data(rows)
    return _total(rows, lambda frame: reduce(add, map(term, _sorted(encode, frame, chosen)), None))


@serial_blas()
def _total(rows: Rows, term: Callable[[Frame], Any]) -> Any:
    def quietly(frame: Frame) -> Any:
        with np.errstate(all="ignore"):
            return term(frame)

    Progress.note_pass()
    return rows.source.total(quietly)


def _without_data(rows: Rows) -> Rows:
    """What makes blocks of any frame, and is small enough to send to each partition."""
    return replace(rows, source=MemorySource(rows.source.empty))


def _sorted(encode: Rows, frame: Frame, chosen: Bools | None) -> Iterator[Block]:
    """Blocks of the rows of the chosen clusters, or of all, in the order of their codes."""
    codes, needed = frame.groups["cluster"], replace(frame, columns={})
    if chosen is None:
        order = _order(codes)
    else:
        order = np.flatnonzero(chosen[codes])
        order = order[_order(codes[order])]
    for start in range(0, len(order), _GATHERED_ROWS):
        for piece in slices(needed[order[start : start + _GATHERED_ROWS]], _SORTED_ROWS):
            yield from encode.blocks(piece)


def _order(codes: Ints) -> Ints:
    """The stable order of the codes. Sorting them with the row in the low bits is far faster than argsort."""
    bits = len(codes).bit_length()
    keys = codes.astype(np.int64) << bits | np.arange(len(codes))
    keys.sort()
    return keys & ((1 << bits) - 1)


def _starts(codes: Ints) -> Ints:
    """Where each run of equal codes begins, and then where the last one ends."""
    return np.flatnonzero(np.diff(codes, prepend=-1, append=-2))
