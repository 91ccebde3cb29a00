"""A profile likelihood as a polynomial, from one pass over the rows.

Where a contrast rests on many events its profile is nearly a parabola. The deviance and the score at the
upper Wald limit give the next two terms of its series, and the bend of its path. These say where both limits
and the test of zero lie: closely enough to need no other pass, or else to need only one for each.
"""

from dataclasses import dataclass
from math import inf, isfinite, sqrt

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.matrix.solve import cholesky, inverse
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.rows import Rows

# Beyond this size of its first correction, the series is no guide.
_MOST_BEND = 0.3
# A row that moves further than this on the link's scale may show nothing on one side, and much on the other.
_MOST_MOVE = 0.5


@dataclass(frozen=True)
class Neighbourhood:
    """What the expansions about one maximum share. The `rows` must be in memory."""

    likelihood: Likelihood
    rows: Rows
    parameters: ParameterMap

    @cached_property
    def covariance(self) -> Floats | None:
        """The inverse of the observed information, which is the deviance's true curvature."""
        maximum = self.likelihood.maximum
        if maximum.objective.terrain.canonical:
            return maximum.covariance
        return inverse_where_free(maximum, maximum.limit.evaluate(maximum.theta, "observed").information)

    def expansion(self, weights: Floats, rise: float) -> "Expansion | None":
        """That of `weights @ θ`, whose limits lie where the deviance has risen by `rise`."""
        maximum, covariance = self.likelihood.maximum, self.covariance
        if covariance is None or not 0 < rise * (variance := weights @ covariance @ weights) < inf:
            return None
        line = covariance @ weights * sqrt(rise / variance)
        deviance, score, _ = maximum.limit.evaluate(maximum.theta + line, None)
        if not isfinite(deviance):
            return None
        along = float(score @ line) / rise
        bend = covariance @ score - along * line
        excess, excess_slope = (deviance - maximum.deviance) / rise - 1, -2 * along - 2
        cubic, quartic = 4 * excess - excess_slope, excess_slope - 3 * excess
        return Expansion(self, covariance, rise, line, bend, cubic, quartic, float(bend @ score) / rise)

    def furthest_move(self, step: Floats) -> float:
        """At least as far as this step in θ moves any row on the link's scale."""
        encoder, (dense, multipliers) = self.rows.encoder, self._extents
        equations, others = self.parameters.split(step)
        stored = encoder.stored(np.array(equations).T)
        moves = dense @ np.abs(stored[encoder.layout.dense_columns])
        for part, multiplier in zip(encoder.layout.parts, multipliers, strict=True):
            moves += multiplier * np.abs(part.table @ stored[part.columns]).max(axis=0)
        return float(moves.max() + np.abs(others).max(initial=0))

    @cached_property
    def _extents(self) -> tuple[Floats, Floats]:
        """The largest size of each dense column, and of each part's multiplier."""
        dense, multipliers = [], []
        for block in self.rows.blocks():
            dense.append(np.maximum(block.x.values.max(axis=1), -block.x.values.min(axis=1)))
            multipliers.append([1 if each is None else np.abs(each).max() for each in block.x.multipliers])
        return np.max(dense, axis=0), np.max(multipliers, axis=0)


@dataclass(frozen=True)
class Expansion:
    """In t, which is 0 at the estimate and 1 at the upper Wald limit. Deviances are in units of `rise`.

    Along `line` the deviance rises by t² + `cubic` t³ + `quartic` t⁴. A further step of `bend` t², which
    leaves the contrast as it is, takes off `gain` t⁴.
    """

    around: Neighbourhood
    covariance: Floats
    rise: float
    line: Floats
    bend: Floats
    cubic: float
    quartic: float
    gain: float

    def theta(self, t: float) -> Floats:
        return self.around.likelihood.maximum.theta + t * self.line + t * t * self.bend

    def height(self, t: float) -> float:
        return t * t * (1 + self.cubic * t + (self.quartic - self.gain) * t * t)

    def crossing(self, side: int) -> float:
        """The t at which the height is 1."""
        t = float(side)
        for _ in range(8):
            t /= sqrt(self.height(t))
        return t

    def correction(self, t: float) -> float:
        """About how much smaller each term of the series is than the one before."""
        return max(abs(self.cubic), sqrt(abs(self.quartic)), sqrt(abs(self.gain))) * max(abs(t), 1)

    def is_a_guide(self, t: float) -> bool:
        return self.correction(t) < _MOST_BEND

    def least_height(self, t: float) -> float:
        """Safely below the height, since a row that moves by m keeps about exp(−m) of its weight or more."""
        return min(self.height(t), t * t / (1 + self.around.furthest_move(self.line) * abs(t) / 2))

    def is_within(self, t: float, tolerance: float) -> bool:
        """Whether the root of the height has at most this relative error."""
        size, away = self.correction(1), (t - 1) ** 2
        # The first term left out is pinned at t = 0 and t = 1, except for the part that the bend adds.
        error = abs(t) * size * (size**2 * away + abs(self.gain) * max(t * t, 1)) / 2
        if self.around.likelihood.penalised:  # Its information is only close to its curvature.
            error += size * away
        if error > tolerance:
            return False
        if away < _MOST_BEND**2:
            return True
        move = self.around.furthest_move(self.line)
        return (
            move * max(abs(t), 1) < _MOST_MOVE
            and error + abs(t * self.quartic) * move * away / 10 < tolerance
        )


def inverse_where_free(maximum: Maximum, information: Floats | None) -> Floats | None:
    """Zero for what separation makes infinite. None unless the rest is positive definite."""
    separation = maximum.separation
    free = np.s_[:, :] if separation is None else np.ix_(separation.free, separation.free)
    if information is None or (factor := cholesky(information[free])) is None:
        return None
    covariance = np.zeros_like(information)
    covariance[free] = inverse(factor)
    return covariance
