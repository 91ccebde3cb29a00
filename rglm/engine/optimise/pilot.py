"""What a sample of the rows can do for a large fit: give it a start, and spare it passes."""

from dataclasses import dataclass, replace
from math import isinf
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.solve import cholesky
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.newton import Ascent, climb
from rglm.engine.optimise.objective import Evaluation, Objective, Terrain
from rglm.engine.rows.rows import Rows
from rglm.families.derivatives import Information

# The relative error that the variance of any contrast may be expected to have, if a pass is to be spared.
_VARIANCE_ERROR = 4e-9


# The sample is one row in this many. A prime step avoids cycles in sorted data.
_STEP = 17
_FROM_ROWS = 60_000


class RowObjective(Objective, Protocol):
    """An objective that is a sum over independent rows."""

    @property
    def rows(self) -> Rows: ...

    def on(self, rows: Rows) -> Objective:
        """The same sum over other rows."""


def pilot_rows(source: Source, parameters: int) -> Frame | None:
    """The sample, if the rows are so many that it pays."""
    return source.thinned(_STEP) if source.size >= max(_FROM_ROWS, 40 * _STEP * parameters) else None


@dataclass(frozen=True)
class _Anchored:
    """An objective plus a weak pull toward `anchor`, which keeps a sample's rare levels finite.

    `tilt` is added to the score.
    """

    whole: Objective
    anchor: Floats
    pull: Floats
    terrain: Terrain
    tilt: Floats | float = 0.0

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        deviance, score, matrix = self.whole.evaluate(theta, information)
        force = self.pull @ (theta - self.anchor)
        deviance += float((force - 2 * self.tilt) @ (theta - self.anchor))
        score = score - force + self.tilt
        return Evaluation(deviance, score, None if matrix is None else matrix + self.pull)

    def relaxed(self, barrier: float) -> "_Anchored":
        return self


def pilot_fit(plain: RowObjective, pilot: Frame, neutral: Floats) -> tuple[Floats, Floats | None]:
    """Estimates from the sample, and its Cholesky factor scaled up to all rows."""
    terrain, size = plain.terrain, plain.rows.source.size
    # As strong as one row for each column.
    pull = terrain.reference * (len(neutral) / size)
    anchored = _Anchored(_on_sample(plain, pilot), neutral, pull, replace(terrain, costly=False))
    ascent = climb(anchored, neutral, Control(epsilon=max(len(neutral), 1), maxit=12))
    if not ascent.converged or ascent.factor is None:
        return neutral, None
    return ascent.theta, ascent.factor * np.sqrt(size / pilot.size)


def guided_ascent(plain: RowObjective, pilot: Frame, theta: Floats) -> Ascent:
    """Two long steps from the pilot's θ, at a pass each. Unless it has converged, the result is a start.

    A third pass would only bring the information at the maximum. The sample forecasts that, and the second
    pass shows how good its forecasts are: their error shrinks in proportion to the step.
    """
    first = _guided_step(plain, pilot, theta)
    second = first and _guided_step(plain, pilot, first.theta)
    if first is None or second is None:
        return Ascent(theta if first is None else first.theta, np.inf, None, 0, False)
    factor = cholesky(second.forecast)
    if factor is None:
        return Ascent(second.theta, np.inf, None, 2, False)
    miss = np.abs(linalg.eigvalsh(first.forecast - second.measured, second.forecast)).max()
    long, short = np.linalg.norm(np.diff([theta, first.theta, second.theta], axis=0) @ factor.T, axis=1)
    arrived = miss * short < _VARIANCE_ERROR * long and not plain.terrain.bounded
    return Ascent(second.theta, second.deviance, factor, 2, bool(arrived))


class _Step(NamedTuple):
    """Where it ends. The information is `measured` at its start, and `forecast` for its end."""

    theta: Floats
    deviance: float
    measured: Floats
    forecast: Floats


def _guided_step(plain: RowObjective, pilot: Frame, theta: Floats) -> _Step | None:
    """To the sample's maximum, once one pass has given it the score and information of all rows at θ.

    The sample still supplies the higher derivatives, so this lands far nearer than Newton's step would.
    """
    sample = _on_sample(plain, pilot)
    whole, part = plain.evaluate(theta, "observed"), sample.evaluate(theta, "observed")
    if isinf(whole.deviance) or whole.information is None or part.information is None:
        return None
    share = pilot.size / plain.rows.source.size
    pull, tilt = share * whole.information - part.information, share * whole.score - part.score
    corrected = _Anchored(sample, theta, pull, plain.terrain, tilt)
    ascent = climb(corrected, theta, Control(epsilon=1e-6, maxit=12))
    if not ascent.converged:
        return None
    deviance, _, information = corrected.evaluate(ascent.theta, "observed")
    if isinf(deviance) or information is None:
        return None
    gain = (part.deviance - deviance) / share
    return _Step(ascent.theta, whole.deviance - gain, whole.information, information / share)


def _on_sample(plain: RowObjective, pilot: Frame) -> Objective:
    return plain.on(replace(plain.rows, source=MemorySource(pilot)))
