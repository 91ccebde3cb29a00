"""Each unit's share of the information. A unit is a cluster or, without clusters, one person's row.

Everything here is in whitened coordinates, in which the whole information is the identity. A unit's part of
it is a matrix Q. The eigenvalues of Q are those of the unit's block of the hat matrix, and their sum is its
leverage. An eigenvalue of 1 marks a direction that the unit determines alone.

Leverages add up to the number of parameters, so only a few units can have much. Those are kept, as the
principal axes of their Q. Nothing is kept of the others, however many they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy import linalg

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.matrix.solve import thin_product
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.variance.robust.clusters import cluster_grams, cluster_rows, cluster_sums
from rglm.variance.scores import RowScores, Scores, for_each_part, summed_over_parts
from rglm.variance.variance import LoneDirections

# A share of the information this near to 1 is all of it.
WHOLE = 1 - 1e-6
# Units below this leverage, all together, move a limit by less than 0.1% of its interval.
NEGLIGIBLE = 1e-3
# From this many parameters, axes in single precision halve the time. They err by about 1e-7 of the largest
# share, which does no harm while that is far from 1.
_SINGLE_FROM, _MOST_SINGLE_SHARE = 400, 0.5


def whitening(bread: Floats) -> Floats:
    """R with RR' = `bread`. A score s or a contrast c is s'R or c'R in whitened coordinates."""
    free = np.flatnonzero(bread.diagonal() > 0)  # Separation leaves the others without a variance.
    scale = np.sqrt(bread.diagonal()[free])
    # On a boundary the bread is singular to rounding, which a Cholesky factor would not survive.
    sizes, axes = np.linalg.eigh(bread[np.ix_(free, free)] / np.outer(scale, scale))
    root = np.zeros((len(bread), len(free)))
    root[free] = scale[:, None] * axes * np.sqrt(sizes.clip(1e-18))
    return root


@dataclass(frozen=True)
class Units:
    """Units with the same number of axes. Q is Z'Z for a unit's `axes` Z, whose rows are orthogonal.

    `repeats` is how many such units each stands for, and `weights` their mean `weights` argument. `codes`
    names those that are clusters.
    """

    axes: Floats
    repeats: Floats
    weights: Floats
    codes: Ints | None = None

    @cached_property
    def shares(self) -> Floats:
        """The eigenvalues, by unit and axis."""
        return np.asarray(np.einsum("urp,urp->ur", self.axes, self.axes), dtype=float)

    @cached_property
    def inflation(self) -> Floats:
        """(1 − share)^(−1/2), and 0 along an axis that the unit determines alone."""
        return np.asarray(_spare(self.shares) ** -0.5)

    def applied(self, factors: Floats, vectors: Floats) -> Floats:
        """For each unit, the sum over its axes z of factor · zz' times its vector."""
        along = np.einsum("urp,up->ur", self.axes, vectors) * factors
        return np.asarray(np.einsum("urp,ur->up", self.axes, along))


def lone_directions(kept: Sequence[Units], root: Floats) -> LoneDirections | None:
    axes = [units.axes[alone] for units in kept if (alone := units.shares > WHOLE).any()]
    return LoneDirections(root @ np.concatenate(axes).T, root @ root.T) if axes else None


@dataclass(frozen=True)
class KeptRows:
    """Rows by parts by parameters, with their numbers of people and their weights."""

    pieces: list[tuple[Floats, Floats, Floats]]

    def __add__(self, other: "KeptRows") -> "KeptRows":
        return KeptRows(self.pieces + other.pieces)

    def units(self, root: Floats) -> list[Units]:
        rows, people, weights = map(np.concatenate, zip(*self.pieces, strict=True))
        return [Units(_principal_axes(rows @ root), people, weights)] if len(rows) else []


def _principal_axes(whitened: Floats) -> Floats:
    """For a stack of matrices Z, those with orthogonal rows and the same Z'Z."""
    if whitened.shape[1] == 1:
        return whitened
    return np.asarray(np.linalg.eigh(whitened @ whitened.mT)[1].mT @ whitened)


def _axes_of_grams(grams: Floats, root: Floats) -> Floats:
    """For each X'WX, the axes of its Q. The grams, which can be large, are overwritten."""
    parts = grams[:, : root.shape[1], : root.shape[1]]
    for gram, part in zip(grams, parts, strict=True):
        part[:] = root.T @ thin_product(gram, root)
    if root.shape[1] >= _SINGLE_FROM:
        axes = np.empty(parts.shape, dtype=np.float32)
        if all(_write_axes(part, own) < _MOST_SINGLE_SHARE for part, own in zip(parts, axes, strict=True)):
            return cast(Floats, axes)
    for part in parts:
        _write_axes(part, part)
    return np.ascontiguousarray(parts)


def _write_axes(part: Floats, axes: Floats) -> float:
    """Fill `axes` with those of a Q, to their own precision, and give its largest share."""
    shares, directions = linalg.eigh(part.astype(axes.dtype), driver="evd", check_finite=False)
    axes[:] = directions.T * np.sqrt(shares.clip(0))[:, None]
    return float(shares.max(initial=0))


class RowLeverages(NamedTuple):
    """A block's scores, with the number of people in each row, and the leverage and weight of one."""

    scores: RowScores
    people: Floats
    leverages: Floats
    weights: Floats

    def kept(self, floor: float) -> KeptRows:
        rows = np.flatnonzero(self.leverages >= floor)
        places = (rows[:, None] * self._parts + np.arange(self._parts)).ravel()
        people = self.people[rows]
        x = self.scores.x[places].dense() * np.sqrt(
            self.scores.information[places] / for_each_part(people, places)
        )
        return KeptRows([(x.T.reshape(len(rows), self._parts, len(x)), people, self.weights[rows])])

    def squares(self, bread: Floats, power: int) -> tuple[Matrix, Floats]:
        """x and w such that X'WX sums each person's squared score, divided by (1 − leverage) ** `power`."""
        x, score, _ = self.scores
        if self._parts == 1:
            squares = score * score / self.people
            return x, squares / _spare(self.leverages) ** power if power else squares
        parts = x.values.reshape(-1, len(self.people), self._parts)
        own = score.reshape(-1, self._parts) / self.people[:, None]
        if power and len(heavy := np.flatnonzero(self.leverages >= NEGLIGIBLE)):
            z = parts[:, heavy].transpose(1, 2, 0)
            shares, axes = np.linalg.eigh(z @ bread @ z.mT)
            along = np.einsum("npa,np->na", axes, own[heavy]) / _spare(shares) ** (power / 2)
            own[heavy] = np.einsum("npa,na->np", axes, along)
        return replace(x, values=np.einsum("cnp,np->cn", parts, own)), self.people

    @property
    def _parts(self) -> int:
        return len(self.scores.score) // max(len(self.people), 1) or 1


def _spare(shares: Floats) -> Floats:
    """1 − share. Where nothing is left, a score is only rounding error, and this makes it 0."""
    return np.where(shares > WHOLE, np.inf, 1 - shares)


def row_leverages(scores: Scores) -> Callable[[Block], RowLeverages]:
    variances = scores.encoder.quadratic_form(scores.bread)

    def of_block(block: Block) -> RowLeverages:
        found, frame, ones = scores(block), block.frame, np.ones(block.frame.size)
        people, weights = (ones if given is None else given for given in (frame.freq, frame.weights))
        return RowLeverages(
            found, people, summed_over_parts(found.information * variances(found.x), block) / people, weights
        )

    return of_block


class Clusters(NamedTuple):
    """By code: each cluster's number of rows, its people who have any trials, leverage and mean weight."""

    sizes: Ints
    people: Floats
    leverages: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Rows, scores: Scores) -> "Clusters":
        leverages_of = row_leverages(scores)

        def values(block: Block) -> list[Floats]:
            _, people, leverages, weights = leverages_of(block)
            counted = people if block.trials is None else people * (block.trials > 0)
            return [np.ones(len(people)), counted, people * leverages, people * leverages * weights]

        sizes, people, leverages, weighted = cluster_sums(rows, values)
        return cls(sizes.astype(np.intp), people, leverages, weighted / leverages.clip(1e-300))

    def count_of_several(self) -> int:
        if (count := int(np.count_nonzero(self.people))) < 2:
            raise RglmError(
                "All the rows used are in one cluster, and clustered errors need at least two. Check the "
                "column that names the clusters, and subset."
            )
        return count

    def units(self, rows: Rows, scores: Scores, root: Floats, chosen: Bools) -> list[Units]:
        """The chosen clusters' axes, from their rows if these are fewer than the parameters."""

        def weighted(block: Block) -> tuple[Matrix, Floats]:
            x, _, information = scores(block)
            return x, information

        found, small = [], chosen & (self.sizes < root.shape[1])
        if small.any():
            whitened, codes = cluster_rows(rows, weighted, small) @ root, np.flatnonzero(small)
            sizes = self.sizes[codes] * (len(whitened) // self.sizes[codes].sum())  # In parts.
            firsts = sizes.cumsum() - sizes
            for size in np.unique(sizes):
                z = whitened[firsts[sizes == size, None] + np.arange(size)]
                found.append(self._units(_principal_axes(z), codes[sizes == size]))
        if (large := chosen & ~small).any():
            axes = _axes_of_grams(cluster_grams(rows, weighted, large), root)
            found.append(self._units(axes, np.flatnonzero(large)))
        return found

    def _units(self, axes: Floats, codes: Ints) -> Units:
        return Units(axes, np.ones(len(codes)), self.weights[codes], codes)
