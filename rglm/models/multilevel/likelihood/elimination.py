"""The random effects' information H, factorised without a sparse Cholesky library.

A cell is a combination of one cluster from each level, and H is the identity plus a small matrix for each
cell. The level with most clusters is eliminated first, all its clusters at once. If it is nested in the
others, what is left has the same form with fewer cells, so any depth of nesting takes linear time and memory.
If it is crossed with them, what is left is one dense matrix for the effects of the smaller levels.

Arrays of small matrices have the cells or clusters on their last axis. A vector of all the effects runs
through the levels, within a level through its columns, and within a column through its clusters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from rglm.arrays import Floats, Ints, is_constant_within, one_of_each
from rglm.caching import cached_property
from rglm.engine.matrix.solve import cholesky, solve

# With more of its entries filled than this, BLAS on the whole coupling beats sparse products.
_DENSE_FROM = 0.04
_SLAB_NUMBERS = 2**19


def sum_by(codes: Ints, values: Floats, count: int) -> Floats:
    """Sums along the last axis."""
    sums = np.zeros((*values.shape[:-1], count))
    lines = prod(values.shape[:-1])
    for total, line in zip(sums.reshape(lines, count), values.reshape(lines, len(codes)), strict=True):
        np.add.at(total, codes, line)
    return sums


def product(left: Floats, right: Floats) -> Floats:
    """Of each cell's two matrices."""
    return np.asarray(np.einsum("ijc,jkc->ikc", left, right))


def applied(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ijc,jc->ic", matrices, vectors))


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(0, 1)


@dataclass(frozen=True)
class Cells:
    """For each level, from most clusters to fewest: every cell's cluster, and the level's number of columns.

    Cells are in the order of the first level's clusters, and no cluster is empty.
    """

    clusters: tuple[Ints, ...]
    widths: tuple[int, ...]

    @classmethod
    def of(cls, clusters: Sequence[Ints], widths: Sequence[int]) -> tuple["Cells", Ints]:
        """The cells of some rows, and each row's cell."""
        cell = clusters[0]
        for codes in clusters[1:]:
            if not is_constant_within(cell, codes):
                pairs = cell.astype(np.int64) * (int(codes.max()) + 1) + codes
                cell = np.unique(pairs, return_inverse=True)[1]
        return cls(tuple(one_of_each(cell, codes) for codes in clusters), tuple(widths)), cell

    @property
    def count(self) -> int:
        return len(self.clusters[0])

    @cached_property
    def counts(self) -> list[int]:
        """Each level's number of clusters."""
        return [int(codes.max()) + 1 for codes in self.clusters]

    @property
    def effects(self) -> int:
        return sum(count * width for count, width in zip(self.counts, self.widths, strict=True))

    @property
    def nested(self) -> bool:
        return self.count == self.counts[0]

    @property
    def dense_effects(self) -> int:
        """The size of the dense matrix that the elimination ends with."""
        if len(self.widths) == 1:
            return 0
        return (
            self.coarser[0].dense_effects if self.nested else self.effects - self.counts[0] * self.widths[0]
        )

    @cached_property
    def places(self) -> Ints:
        """Where each cell's effects are in the vector of all effects."""
        return self.places_of(self.clusters)

    def places_of(self, clusters: Sequence[Ints]) -> Ints:
        counts = np.repeat(self.counts, self.widths)
        return np.asarray(np.repeat(clusters, self.widths, axis=0) + (counts.cumsum() - counts)[:, None])

    def total(self, by_cell: Floats) -> Floats:
        """For each effect, the sum over its cells."""
        return sum_by(self.places.ravel(), by_cell.ravel(), self.effects)

    @cached_property
    def coarser(self) -> tuple["Cells", Ints]:
        """The cells without the first level, and which of them each of these is in."""
        return Cells.of(self.clusters[1:], self.widths[1:])

    @cached_property
    def coupling(self) -> "_Coupling":
        return _Coupling(self)

    def factorise(self, information: Floats) -> "Factorised":
        """Raises LinAlgError if the information has overflowed."""
        return _Nested(self, information) if self.nested else _Crossed(self, information)


class Factorised(Protocol):
    log_determinant: float

    def solve(self, right: Floats) -> Floats: ...

    def covariances(self) -> Floats:
        """For each cell, the part of H⁻¹ that belongs to its effects."""


def _inverse_roots(information: Floats) -> tuple[Floats, float]:
    """L⁻¹ for each LL' = I + information, and the sum of their log-determinants."""
    size = len(information)
    identity = np.eye(size)[:, :, None]
    both = np.concatenate([information + identity, np.broadcast_to(identity, information.shape)], axis=1)
    log_determinant = 0.0
    for j in range(size):
        log_determinant += float(np.log(both[j, j]).sum())
        both[j] /= np.sqrt(both[j, j])
        both[j + 1 :] -= both[j, j + 1 : size, None] * both[j]
    if not np.isfinite(log_determinant):
        raise np.linalg.LinAlgError
    return both[:, size:], log_determinant


def _joined(first: Floats, between: Floats, rest: Floats) -> Floats:
    width = len(first)
    whole = np.empty((width + len(rest), width + len(rest), first.shape[-1]))
    whole[:width, :width], whole[width:, width:] = first, rest
    whole[:width, width:], whole[width:, :width] = between, _transposed(between)
    return whole


class _Nested:
    """Each cluster of the first level is one cell."""

    def __init__(self, cells: Cells, information: Floats) -> None:
        width = cells.widths[0]
        self._cells, self._rest = cells, None
        self._roots, self.log_determinant = _inverse_roots(information[:width, :width])
        if len(cells.widths) > 1:
            coarser, parents = cells.coarser
            self._links = product(self._roots, information[:width, width:])
            left = information[width:, width:] - product(_transposed(self._links), self._links)
            self._rest = coarser.factorise(sum_by(parents, left, coarser.count))
            self.log_determinant += self._rest.log_determinant

    def solve(self, right: Floats) -> Floats:
        width, count = self._cells.widths[0], self._cells.count
        first = applied(self._roots, right[: width * count].reshape(width, count))
        rest = right[width * count :]
        if self._rest is not None:
            coarser, parents = self._cells.coarser
            passed_up = sum_by(parents, applied(_transposed(self._links), first), coarser.count)
            rest = self._rest.solve(rest - coarser.total(passed_up))
            first -= applied(self._links, rest[coarser.places].take(parents, -1))
        return np.concatenate([applied(_transposed(self._roots), first).ravel(), rest])

    def covariances(self) -> Floats:
        own = product(_transposed(self._roots), self._roots)
        if self._rest is None:
            return own
        rest = self._rest.covariances().take(self._cells.coarser[1], -1)
        slopes = product(_transposed(self._roots), self._links)
        between = -product(slopes, rest)
        return _joined(own - product(between, _transposed(slopes)), between, rest)


class _Coupling:
    """Where the cells' entries lie in the block of H between the first level and the others."""

    def __init__(self, cells: Cells) -> None:
        width, self.clusters = cells.widths[0], cells.counts[0]
        self.size = cells.effects - width * self.clusters
        self.places = cells.places[width:] - width * self.clusters
        self.pairs = self.places[:, None] * self.size + self.places
        self._first = cells.clusters[0]
        self._starts = np.searchsorted(self._first, np.arange(self.clusters + 1))
        self._columns = self.places.T.astype(np.int32, order="C")
        self._dense = self.places.size > _DENSE_FROM * self.clusters * self.size

    def slabs(self, links: Floats) -> Iterator[tuple[slice, Ints, Floats | sparse.csr_array]]:
        """One column's rows of the block, a few clusters at a time: their cells, where in the slab each
        cell's entries are, and the slab."""
        step = max(_SLAB_NUMBERS // self.size, 256)
        for start in range(0, self.clusters, step):
            bounds = self._starts[start : start + step + 1]
            some = slice(bounds[0], bounds[-1])
            entries = (self._first[some] - start) * self.size + self.places[:, some]
            if self._dense:
                summed = sum_by(entries.ravel(), links[:, some].ravel(), (len(bounds) - 1) * self.size)
                yield some, entries, summed.reshape(-1, self.size)
            else:
                yield some, entries, self._sparse(links[:, some], self._columns[some], bounds - bounds[0])

    def gram(self, links: Floats) -> Floats:
        """B'B, for one column's rows B of the block."""
        if self._dense:
            gram = np.zeros((self.size, self.size))
            for _, _, slab in self.slabs(links):
                gram += np.asarray(slab.T @ slab)
            return gram
        whole = self._sparse(links, self._columns, self._starts)
        return np.asarray((whole.T @ whole).toarray())

    def _sparse(self, links: Floats, columns: Ints, starts: Ints) -> sparse.csr_array:
        layout = (links.T.flatten(), columns.flatten(), starts * len(links))
        return sparse.csr_array(layout, shape=(len(starts) - 1, self.size))


class _Crossed:
    """A cluster of the first level meets several clusters of another."""

    def __init__(self, cells: Cells, information: Floats) -> None:
        width, first, coupling = cells.widths[0], cells.clusters[0], cells.coupling
        self._cells, size = cells, coupling.size
        own = sum_by(first, information[:width, :width], coupling.clusters)
        self._roots, self.log_determinant = _inverse_roots(own)
        self._links = product(self._roots.take(first, -1), information[:width, width:])
        rest = information[width:, width:]
        left = sum_by(coupling.pairs.ravel(), rest.ravel(), size**2).reshape(size, size)
        left.flat[:: size + 1] += 1
        for links in self._links:
            left -= coupling.gram(links)
        if (factor := cholesky(left)) is None:
            raise np.linalg.LinAlgError
        self._factor = factor
        self.log_determinant += 2 * float(np.log(factor.diagonal()).sum())

    def solve(self, right: Floats) -> Floats:
        coupling, clusters = self._cells.coupling, self._cells.clusters[0]
        first = applied(self._roots, right[: -coupling.size].reshape(-1, coupling.clusters))
        passed_on = applied(_transposed(self._links), first.take(clusters, -1))
        rest = right[-coupling.size :] - sum_by(coupling.places.ravel(), passed_on.ravel(), coupling.size)
        rest = solve(self._factor, rest)
        first -= sum_by(clusters, applied(self._links, rest.take(coupling.places)), coupling.clusters)
        return np.concatenate([applied(_transposed(self._roots), first).ravel(), rest])

    def covariances(self) -> Floats:
        coupling, clusters = self._cells.coupling, self._cells.clusters[0]
        upper = lapack.dpotri(self._factor)[0]
        inverse = np.ascontiguousarray(upper + np.triu(upper, 1).T)
        spread = np.empty_like(self._links)
        for found, links in zip(spread, self._links, strict=True):
            for some, entries, slab in coupling.slabs(links):
                found[:, some] = (slab @ inverse).take(entries)
        middle = sum_by(clusters, product(spread, _transposed(self._links)), coupling.clusters)
        middle += np.eye(len(middle))[:, :, None]
        back = _transposed(self._roots)
        own = product(product(back, middle), self._roots)
        between = -product(back.take(clusters, -1), spread)
        return _joined(own.take(clusters, -1), between, inverse.take(coupling.pairs))
