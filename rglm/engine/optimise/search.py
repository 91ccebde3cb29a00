"""The whole search for the maximum of a likelihood over rows: from a start to a `Maximum`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.matrix.solve import cholesky
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.maximum import Maximum, Separate, conclude
from rglm.engine.optimise.newton import Ascent, ascend
from rglm.engine.optimise.objective import Objective
from rglm.engine.optimise.pilot import RowObjective, guided_ascent, pilot_fit
from rglm.engine.optimise.separation import information_vanished
from rglm.engine.rows.rows import Rows

_COSTLY_FROM_NUMBERS = 50_000
# A search with a larger epsilon may stop before an infinite estimate has lost its information.
_SHOWS_SEPARATION = 1e-10
# Below the decrement at which a search toward infinity stalls.
_LARGEST_EPSILON = 5e-10


def is_costly(source: Source, parameters: int) -> bool:
    """See `Terrain.costly`."""
    return source.resident is not None and source.size * parameters >= _COSTLY_FROM_NUMBERS


def information_cost(rows: Rows) -> float:
    """For one equation: the time of X'WX and its factorisation, in passes for the score, roughly."""
    layout = rows.encoder.layout
    dense, parts = len(layout.dense_columns), len(layout.parts)
    return 0.5 + (dense * (1 + parts) + parts**2) / 25 + layout.width**3 / (1000 * rows.source.size)


@dataclass(frozen=True)
class Search:
    """`objective` is `plain`, or that with a penalty. `neutral` is a safe start, at which the information is
    about the terrain's reference. `pilot` is from `pilot_rows`. `traced` gives the deviance that a trace
    prints, if it is not the objective's.
    """

    objective: Objective
    plain: RowObjective
    neutral: Floats
    control: Control
    separate: Separate
    pilot: Frame | None = None
    traced: Callable[[Floats], float] | None = None

    def run(self, start: Floats | None = None) -> Maximum:
        """A `start` that leads nowhere is replaced, unless `control.maxit` is set."""
        objective, plain, terrain = self.objective, self.plain, self.plain.terrain
        if start is not None:
            maximum = self.concluded(self._ascent(start))
            if self._is_sound(maximum) or maximum.iterations == self.control.maxit:
                return maximum
        if self.pilot is None:
            factor = cholesky(terrain.reference) if terrain.costly else None
            return self.concluded(self._ascent(self.neutral, factor))
        theta, factor = pilot_fit(plain, self.pilot, self.neutral)
        if factor is not None and terrain.remote:
            guided = guided_ascent(plain, self.pilot, theta)
            if guided.converged and objective is plain:
                return self.concluded(guided)
            theta = guided.theta
        ascent = self._ascent(theta, factor)
        if not ascent.converged and ascent.iterations != self.control.maxit:
            ascent = self._ascent(self.neutral)
        return self.concluded(ascent)

    def concluded(self, ascent: Ascent) -> Maximum:
        """The maximum that an ascent has found, or was heading for."""
        objective, neutral = self.objective, self.neutral
        stopped_early = not ascent.converged and ascent.iterations == self.control.maxit
        separate = self.separate if objective.terrain.separable and not stopped_early else None
        if separate and self.control.epsilon > _SHOWS_SEPARATION:
            further = conclude(objective, neutral, ascend(objective, ascent.theta, Control()), separate)
            if further.separation is not None:
                return further
        maximum = conclude(objective, neutral, ascent, separate)
        return replace(maximum, converged=False) if self._ran_away(maximum) else maximum

    @cached_property
    def settings(self) -> Control:
        """The covariance is that of the point before the last step, so that step must be negligible.

        A decrement d moves each of p predictors by about √(d / pJ), if the column with least information
        has J. So a large fit reaches the same eight digits at a larger decrement.
        """
        rows, reference = self.plain.rows, self.plain.terrain.reference
        columns = rows.encoder.column_map
        # Centred columns have units of their own, and information from all the rows.
        indicators = np.flatnonzero(columns.shift[columns.kept] == 0)
        least = reference.diagonal()[indicators].min(initial=rows.source.size / 4)
        enough = min(self.control.epsilon, Control.epsilon) * len(reference) * least
        return replace(self.control, epsilon=max(self.control.epsilon, min(enough, _LARGEST_EPSILON)))

    def _ascent(self, theta: Floats, factor: Floats | None = None) -> Ascent:
        iterations = itertools.count(1)

        def report(theta: Floats) -> None:
            deviance = self.traced(theta) if self.traced else self.plain.evaluate(theta, None).deviance
            print(f"Deviance = {deviance:.7g} Iterations - {next(iterations)}")

        return ascend(self.objective, theta, self.settings, factor, report if self.control.trace else None)

    def _is_sound(self, maximum: Maximum) -> bool:
        """A start far out on a plateau can end at a local maximum that is worse than no fit at all."""
        terrain = self.plain.terrain
        if not maximum.converged or terrain.canonical:
            return maximum.converged
        return maximum.deviance <= self.objective.evaluate(self.neutral, None).deviance + terrain.scale

    def _ran_away(self, maximum: Maximum) -> bool:
        """Whether a mean slid toward a limit that no outcome marks, as for a log link on y ≤ 0."""
        terrain = self.plain.terrain
        if terrain.canonical or terrain.separable:
            return False
        if not information_vanished(maximum.covariance, terrain.reference):
            return False
        step = maximum.covariance @ self.plain.evaluate(maximum.theta, None).score
        return bool(np.abs(step).max() > 1e-4 * np.abs(maximum.theta).max())
