"""What the search for a maximum needs of a likelihood, and the same likelihood under linear constraints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.families.derivatives import Information


class Evaluation(NamedTuple):
    """The deviance up to a constant (infinite outside the valid region), the score and the information."""

    deviance: float
    score: Floats
    information: Floats | None


class Walls(NamedTuple):
    """Linear constraints that keep some rows in the valid region: `normals @ θ <= bounds`."""

    normals: Floats
    bounds: Floats


@dataclass(frozen=True)
class Terrain:
    """What is known of an objective before the search.

    `reference` is a positive definite matrix of the information's usual size, and `scale` the size of a
    unit of deviance. `costly`: old information is worth reusing, since new adds `information_cost` times
    the time of the score. `canonical`: observed and expected information agree.
    `bounded`: the maximum may lie on a boundary. `separable`: or at infinity.
    `remote`: each evaluation reads the rows anew, so that the number of evaluations is what counts.
    `crossed`, if a bounded objective has it, gives the walls that a θ lies furthest beyond.
    """

    reference: Floats
    scale: float = 1.0
    costly: bool = False
    information_cost: float = 2.5
    canonical: bool = True
    bounded: bool = False
    separable: bool = False
    remote: bool = False
    crossed: Callable[[Floats], Walls] | None = None


class Objective(Protocol):
    @property
    def terrain(self) -> Terrain: ...

    def evaluate(self, theta: Floats, information: Information) -> Evaluation: ...

    def relaxed(self, barrier: float) -> "Objective":
        """Where `terrain.bounded`: the objective with a barrier of this strength, defined for every θ."""


@dataclass(frozen=True)
class Subspace:
    """The θ whose `tied` entries are `origin − slopes @ θ[free]`."""

    free: Ints
    tied: Ints
    origin: Floats
    slopes: Floats

    @classmethod
    def where(cls, constraints: Floats, values: Floats, reference: Floats) -> "Subspace":
        """Where `constraints @ θ = values`, for independent constraints."""
        count, size = constraints.shape
        scaled = constraints / np.sqrt(reference.diagonal())
        tied: Ints = np.flatnonzero(constraints.any(axis=0))
        if count == 1:
            tied = np.abs(scaled).argmax(axis=1)
        elif len(tied) > count:
            tied = linalg.qr(scaled, mode="r", pivoting=True)[1][:count]
        free = np.delete(np.arange(size), tied)
        solved = np.linalg.solve(constraints[:, tied], np.column_stack([values, constraints[:, free]]))
        return cls(free, tied, solved[:, 0], solved[:, 1:])

    @classmethod
    def of_columns(cls, free: Ints, size: int) -> "Subspace":
        """Where all other entries are zero."""
        tied = np.delete(np.arange(size), free)
        return cls(free, tied, np.zeros(len(tied)), np.zeros((len(tied), len(free))))

    def embed(self, position: Floats) -> Floats:
        theta = np.empty(len(self.free) + len(self.tied))
        theta[self.free], theta[self.tied] = position, self.origin - self.slopes @ position
        return theta

    def reduce(self, gradient: Floats) -> Floats:
        """A gradient in θ, or each column of a matrix, as one in the free entries."""
        return gradient[self.free] - self.slopes.T @ gradient[self.tied]

    def reduce_form(self, matrix: Floats) -> Floats:
        return self.reduce(self.reduce(matrix).T)


class Restricted:
    """An objective as a function of the free entries of a subspace."""

    def __init__(self, whole: Objective, subspace: Subspace) -> None:
        self._whole, self._subspace = whole, subspace
        self.terrain = replace(
            whole.terrain, reference=subspace.reduce_form(whole.terrain.reference), crossed=None
        )

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        deviance, score, matrix = self._whole.evaluate(self._subspace.embed(theta), information)
        if not np.isfinite(deviance):
            return Evaluation(np.inf, theta, None)
        reduced = None if matrix is None else self._subspace.reduce_form(matrix)
        return Evaluation(deviance, self._subspace.reduce(score), reduced)

    def relaxed(self, barrier: float) -> "Restricted":
        return Restricted(self._whole.relaxed(barrier), self._subspace)
