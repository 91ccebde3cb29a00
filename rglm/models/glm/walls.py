"""The rows whose linear predictors a θ puts beyond the boundary, as constraints on θ."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.engine.optimise.objective import Walls
from rglm.engine.rows.rows import Block, Rows
from rglm.families.family import Family

# Less than this beyond a boundary, in units of η's usual distance from it, is rounding.
_ROUNDING = 1e-11
_MOST_WALLS = 64


def crossed_walls(rows: Rows, family: Family, typical_mean: float, theta: Floats) -> Walls:
    """The rows that lie furthest out. Each is scaled by η's usual distance from its boundary."""
    usual = family.link.at(typical_mean)
    edges = [edge for _, edge in family.edges if isfinite(edge)]

    def crossed(block: Block, edge: float) -> _Crossed:
        excess = (block.predictor(theta) - edge) / (edge - usual)
        beyond = np.flatnonzero(excess > _ROUNDING)
        chosen = beyond[_furthest(excess[beyond])]
        return _Crossed(block.x[chosen].dense().T / (edge - usual), excess[chosen])

    first, *others = rows.total(lambda block: [crossed(block, edge) for edge in edges])
    found = sum(others, first)
    return Walls(found.normals, found.normals @ theta - found.excess)


@dataclass(frozen=True)
class _Crossed:
    normals: Floats
    excess: Floats

    def __add__(self, other: "_Crossed") -> "_Crossed":
        normals, excess = np.vstack([self.normals, other.normals]), np.r_[self.excess, other.excess]
        chosen = _furthest(excess)
        return _Crossed(normals[chosen], excess[chosen])


def _furthest(excess: Floats) -> Ints:
    """Rows with the same covariates have the same excess, and one of them is enough."""
    return np.unique(excess, return_index=True)[1][-_MOST_WALLS:]
