"""Sums over the rows of each cluster, which may lie anywhere in the data and in several partitions.

Each function takes a callable that gives a number for each row of a block. As for `Rows.total`, it must
not capture the rows or the model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from rglm.arrays import Bools, Floats, Ints
from rglm.design.frame import Frame
from rglm.design.matrix import Matrix
from rglm.fitting.progress import Progress
from rglm.fitting.rows import BLOCK_ROWS, Block, Rows, slices
from rglm.fitting.source import MemorySource, add, finish

PerRow: TypeAlias = Callable[[Block], Floats]

# With a column of sums for each cluster, smaller blocks stay in the cache.
_SORTED_ROWS = BLOCK_ROWS // 4
# Picking many scattered rows at once reads each column while it is in the cache.
_GATHERED_ROWS = 2**19


def cluster_sizes(rows: Rows) -> Ints:
    """The number of rows that have each code of `frame.groups["cluster"]`."""
    found: _Counts = rows.source.total(lambda frame: _Counts(np.bincount(frame.groups["cluster"])))
    return found.counts


def clusters_with_people(rows: Rows, sizes: Ints) -> Bools:
    """For each cluster in order, whether any of its rows has trials."""
    outcome, codes = rows.outcome, len(sizes)
    if outcome.values(rows.source.empty)[1] is None:
        return np.ones(np.count_nonzero(sizes), dtype=bool)
    trials = rows.source.total(
        lambda frame: np.bincount(frame.groups["cluster"], outcome.values(frame)[1], codes)
    )
    return np.asarray(trials[sizes > 0] > 0)


def cluster_totals(rows: Rows, values: PerRow) -> tuple[Ints, Floats]:
    """The clusters' codes in order, and for each a row with the sum of u·x, where u is `values(block)`."""
    found = _gather(rows, values, None)
    return found.codes, found.sums


def cluster_products(rows: Rows, values: PerRow, sizes: Ints) -> Floats:
    """S'S for the matrix S of `cluster_totals`, which is never held whole."""
    return _gather(rows, values, sizes).products


def cluster_derivatives(
    rows: Rows, values: Callable[[Block], tuple[Floats, Floats]]
) -> tuple[Floats, Floats]:
    """X'u and X'WX of each of a few clusters, stacked, where `values(block)` is u and the diagonal of W."""
    encode = _without_data(rows)

    def of_block(block: Block) -> tuple[object, object]:
        score, information = values(block)
        return block.x.cross(score), block.x.gram(information)

    def of_partition(frame: Frame) -> dict[int, Any]:
        codes = frame.groups["cluster"]
        order = _order(codes)
        return {
            int(codes[members[0]]): finish(reduce(add, map(of_block, _blocks(encode, frame, members))))
            for members in np.split(order, _starts(codes[order])[1:-1])
            if len(members)
        }

    found = _total(rows, of_partition)
    scores, informations = zip(*(found[code] for code in sorted(found)), strict=True)
    return np.array(scores), np.array(informations)


def _sums_by_run(x: Matrix, u: Floats, starts: Ints) -> Floats:
    """A row with the sum of u·x for each run of a block's rows. `starts` ends with the number of rows."""
    layout, runs = x.encoder.layout, len(starts) - 1
    dense = np.asarray(sparse.csr_array((u, np.arange(len(u)), starts)) @ x.values.T).T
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
class _Counts:
    counts: Ints

    def __add__(self, other: "_Counts") -> "_Counts":
        short, long = sorted((self.counts, other.counts), key=len)
        return _Counts(long + np.pad(short, (0, len(long) - len(short))))


@dataclass(frozen=True)
class _Sums:
    """The sums of clusters that still lack some rows. Those that are whole have gone into `products`.

    `wanted` is each cluster's full number of rows, and `seen` the number in its sum.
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


def _merged(pieces: Sequence[_Sums]) -> _Sums:
    parts = [(piece.codes, piece.seen, piece.wanted, piece.sums) for piece in pieces]
    codes, seen, wanted, sums = map(np.concatenate, zip(*parts, strict=True))
    order = _order(codes)
    starts = _starts(codes[order])
    adding = sparse.csr_array((np.ones_like(order), order, starts), shape=(len(starts) - 1, len(order)))
    first, products = order[starts[:-1]], reduce(add, (piece.products for piece in pieces))
    return _Sums(codes[first], adding @ seen, wanted[first], adding @ sums, products).settled()


def _gather(rows: Rows, values: PerRow, sizes: Ints | None) -> _Sums:
    """Without `sizes`, no cluster is ever taken to be whole."""
    encode, width = _without_data(rows), rows.encoder.basis.rank

    def of_block(block: Block) -> _Sums:
        starts = _starts(block.frame.groups["cluster"])
        codes = block.frame.groups["cluster"][starts[:-1]]
        wanted = np.zeros_like(codes) if sizes is None else sizes[codes]
        sums = _sums_by_run(block.x, values(block), starts)
        return _Sums(codes, np.diff(starts), wanted, sums, np.zeros((width, width))).settled()

    def of_partition(frame: Frame) -> _Sums | None:
        # Sorting stretches of rows is quicker than sorting all, and will do while clusters are few.
        stretch = max(_SORTED_ROWS, 16 * int(frame.groups["cluster"].max(initial=0)))
        pieces = [
            of_block(block)
            for part in slices(frame, stretch)
            for block in _blocks(encode, part, _order(part.groups["cluster"]))
        ]
        return _merged(pieces) if pieces else None

    found: _Sums = _total(rows, of_partition)
    return found


def _total(rows: Rows, term: Callable[[Frame], Any]) -> Any:
    def quietly(frame: Frame) -> Any:
        with np.errstate(all="ignore"):
            return term(frame)

    Progress.note_pass()
    return rows.source.total(quietly)


def _without_data(rows: Rows) -> Rows:
    """What makes blocks of any frame, and is small enough to send to each partition."""
    return replace(rows, source=MemorySource(rows.source.empty))


def _blocks(encode: Rows, frame: Frame, order: Ints) -> Iterator[Block]:
    needed = replace(frame, columns={})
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
