"""Newton's method for a maximum that may lie on the boundary, by sequential quadratic programming.

Each row of the data is a linear constraint on θ, a wall, but few of them matter. So a step maximises the
local quadratic within the walls that are known, and a pass that needs no derivatives looks for others that
it crosses. The functions give None where they do not apply or do not arrive.
"""

from collections.abc import Callable
from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Floats
from rglm.engine.matrix.solve import damped_cholesky, solve
from rglm.engine.optimise.objective import Objective, Subspace, Walls

# Rows that sit at the boundary's outcome may add no information, so this share of the usual is added.
_RIDGE = 1e-6
_ROUNDING = 1e-14
_TRUSTED = 1e-5
_SQUARED_STEP = 1e-9
_MOST_STEPS = 20
_MOST_ROUNDS = 30
_MOST_HALVINGS = 12
_MOST_DOUBLINGS = 20


class Found(NamedTuple):
    theta: Floats
    deviance: float
    iterations: int


def along_walls(
    objective: Objective, start: Floats, epsilon: float, subspace: Subspace | None = None
) -> Found | None:
    """The maximum within `subspace`. The start must be valid, and need not lie in the subspace."""
    search = _Search.begin(objective, start)
    if search is None:
        return None
    scale, within = objective.terrain.scale, subspace is None
    for iteration in range(1, _MOST_STEPS + 1):
        step = search.step(lambda quadratic: quadratic.stepper(subspace)(quadratic.score))
        if step is None:
            return None
        here = search.here
        if step @ here.information @ step <= max(epsilon, _ROUNDING) * scale:
            return Found(here.theta + step, here.deviance_after(step), iteration)
        # Reaching the subspace may cost deviance. From then on, a step must gain.
        length = search.move(step, here.deviance + _TRUSTED * scale if within else inf)
        if not length:
            return None
        within |= length == 1
    return None


def furthest_along_walls(
    objective: Objective, maximum: Floats, direction: Floats, deviance: float, rise: float
) -> Floats | None:
    """The θ furthest in `direction` whose deviance is `rise` above that of the `maximum`."""
    search = _Search.begin(objective, maximum)
    if search is None:
        return None
    for _ in range(_MOST_STEPS):
        step = search.step(lambda quadratic: quadratic.to_contour(direction, deviance + rise))
        if step is None:
            return None
        if step @ search.here.information @ step < _SQUARED_STEP * rise:
            return search.here.theta + step
        if not search.move(step, deviance + 3 * rise):
            return None
    return None


class _Quadratic(NamedTuple):
    """The deviance near `theta`, and the walls that are known."""

    theta: Floats
    deviance: float
    score: Floats
    information: Floats
    walls: Walls

    def deviance_after(self, step: Floats) -> float:
        return float(self.deviance - step @ (2 * self.score - self.information @ step))

    def stepper(self, subspace: Subspace | None = None) -> Callable[[Floats], Floats | None]:
        """The function from a score to the best step that ends in the subspace and within the walls."""
        size, (normals, bounds) = len(self.theta), self.walls
        space = subspace or Subspace.of_columns(np.arange(size), size)
        position = self.theta[space.free]
        nearby = space.embed(position)
        pull = self.information @ (nearby - self.theta)
        factor = np.triu(damped_cholesky(space.reduce_form(self.information), np.eye(len(position))))
        # In coordinates where the information is the identity, the best step is a projection.
        whitened = linalg.solve_triangular(factor, space.reduce(normals.T), trans="T").T
        room = bounds - normals @ nearby

        def best(score: Floats) -> Floats | None:
            free = solve(factor, space.reduce(score - pull))
            correction = _shortest(whitened, room - whitened @ (factor @ free))
            if correction is None:
                return None
            return space.embed(position + free + linalg.solve_triangular(factor, correction)) - self.theta

        return best

    def to_contour(self, direction: Floats, target: float) -> Floats | None:
        """The step furthest in `direction` that leaves the deviance at `target`."""
        from scipy.optimize import brentq

        best = self.stepper()

        def excess(push: float) -> float:
            step = best(self.score + push * direction)
            return np.nan if step is None else self.deviance_after(step) - target

        if not (room := -excess(0)) > 0:
            return None
        # The push that would do if there were no walls.
        low, high = 0.0, sqrt(room / (direction @ np.linalg.solve(self.information, direction)))
        for _ in range(_MOST_DOUBLINGS):
            if excess(high) >= 0:
                try:
                    return best(self.score + brentq(excess, low, high, xtol=1e-12 * high) * direction)
                except ValueError:  # A NaN: rounding made the walls seem to leave no room.
                    return None
            low, high = high, 2 * high
        return None


class _Search:
    """A valid point, `here`, that moves by steps which cross no wall."""

    def __init__(self, closed: Objective, crossed: Callable[[Floats], Walls], here: _Quadratic) -> None:
        self._closed, self._crossed, self.here = closed, crossed, here

    @classmethod
    def begin(cls, objective: Objective, theta: Floats) -> "_Search | None":
        if (crossed := objective.terrain.crossed) is None:
            return None
        closed = objective.relaxed(0)
        here = _quadratic_at(closed, theta, Walls(np.empty((0, len(theta))), np.empty(0)))
        return None if here is None else cls(closed, crossed, here)

    def step(self, propose: Callable[[_Quadratic], Floats | None]) -> Floats | None:
        """Propose again with each wall that a proposal crosses, until there are no more."""
        for _ in range(_MOST_ROUNDS):
            if (step := propose(self.here)) is None:
                return None
            known, new = self.here.walls, self._crossed(self.here.theta + step)
            if not len(new.bounds):
                return step
            walls = Walls(np.vstack([known.normals, new.normals]), np.r_[known.bounds, new.bounds])
            self.here = self.here._replace(walls=walls)
        return None

    def move(self, step: Floats, most: float) -> float:
        """Take as much of the step as leaves a deviance of at `most`, and return that share, or 0."""
        for halvings in range(_MOST_HALVINGS):
            length = 0.5**halvings
            there = _quadratic_at(self._closed, self.here.theta + length * step, self.here.walls)
            if there is not None and there.deviance <= most:
                self.here = there
                return length
        return 0


def _quadratic_at(closed: Objective, theta: Floats, walls: Walls) -> _Quadratic | None:
    deviance, score, information = closed.evaluate(theta, "observed")
    if not isfinite(deviance) or information is None:
        return None
    reference = closed.terrain.reference
    factor = damped_cholesky(information + _RIDGE * reference, reference)
    return _Quadratic(theta, deviance, score, factor.T @ factor, walls)


def _shortest(normals: Floats, room: Floats) -> Floats | None:
    """The shortest z with `normals @ z <= room`, by way of its dual, a non-negative least squares problem."""
    from scipy.optimize import nnls

    if room.min(initial=0) >= 0:
        return np.zeros(normals.shape[1])
    lengths = np.linalg.norm(normals, axis=1)
    movable = lengths > 1e-12 * lengths.max()
    if (room[~movable] < -1e-9).any():
        return None
    distances = room[movable] / lengths[movable]
    if (unit := -distances.min(initial=0)) == 0:
        return np.zeros(normals.shape[1])
    system = -np.vstack([normals[movable].T / lengths[movable], distances / unit])
    target = np.eye(len(system))[-1]
    left = system @ nnls(system, target, maxiter=100 * len(distances) + 1000)[0] - target
    return None if -left[-1] < 1e-12 else np.asarray(left[:-1] * (unit / -left[-1]))
