"""The likelihood of a generalised linear model, as a sum over blocks of rows."""

from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.engine.optimise.objective import Evaluation, Terrain
from rglm.engine.rows.rows import Block, Rows
from rglm.families.derivatives import Derivatives, Information, continued, derivatives
from rglm.families.family import Family
from rglm.fit.fitted_rows import Predictor

# Nearer than this to a boundary, in units of η's usual distance from it, counts as on it.
_MARGIN = 1e-7
_WALL = 1e-12


@dataclass(frozen=True)
class GlmObjective:
    """With a `direction`, the limit of the likelihood along it. `barrier` is set by `relaxed`."""

    rows: Rows
    family: Family
    terrain: Terrain
    direction: Floats | None = None
    barrier: float | None = None

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        predictor, per_row = Predictor(theta, self.direction), self.per_row

        def term(block: Block) -> tuple[object, ...]:
            deviance, score, curvature = per_row(predictor(block), block, information)
            return deviance, block.x.cross(score), None if curvature is None else block.x.gram(curvature)

        deviance, score, matrix = self.rows.total(term)
        return Evaluation(deviance if isfinite(deviance) else inf, score, matrix)

    def on(self, rows: Rows) -> "GlmObjective":
        return replace(self, rows=rows)

    def relaxed(self, barrier: float) -> "GlmObjective":
        return replace(self, barrier=barrier, terrain=replace(self.terrain, bounded=False, costly=False))

    @cached_property
    def per_row(self) -> "_RowTerms":
        return _RowTerms(self.family, self.rows.outcome.mean, self.barrier)


@dataclass(frozen=True)
class _RowTerms:
    """Holds no rows, so that it can be sent to them."""

    family: Family
    typical_mean: float
    barrier: float | None

    def __call__(self, eta: Floats, block: Block, information: Information) -> Derivatives:
        if self.barrier is not None:
            return self._relaxed(self.barrier, eta, block, information)
        terms = derivatives(self.family, eta, block.y, block.weights, information)
        low, high = self._limits
        if (low > -inf and eta.min(initial=inf) <= low) or (high < inf and eta.max(initial=-inf) >= high):
            return terms._replace(deviance=inf)
        return terms

    @cached_property
    def _limits(self) -> tuple[float, float]:
        return self._inside(_MARGIN)

    def _inside(self, margin: float) -> tuple[float, float]:
        """The range of η, less a margin at each boundary that the maximum could lie on."""
        low, high = self.family.predictors
        for _, edge in self.family.edges:
            if isfinite(edge):
                moved = edge + margin * (self.family.link.at(self.typical_mean) - edge)
                low, high = (moved, high) if edge == low else (low, moved)
        return low, high

    def _relaxed(self, barrier: float, eta: Floats, block: Block, information: Information) -> Derivatives:
        """Moving each outcome slightly off the boundary is a log barrier. Past a wall just inside the
        boundary the deviance goes on as a parabola, so that the search may start anywhere."""
        y = block.y
        for mean, edge in self.family.edges:
            if isfinite(edge):
                y = np.where(y == mean, mean + barrier * (self.typical_mean - mean), y)
        walls = self._inside(max(barrier / 10, _WALL))
        terms = continued(self.family, eta, walls, y, block.weights, information)
        return terms if barrier or self._possible(eta, y, walls) else terms._replace(deviance=inf)

    def _possible(self, eta: Floats, y: Floats, walls: tuple[float, float]) -> bool:
        """Whether the rows past a wall are on the boundary, to rounding, and have its outcome."""
        past = eta != eta.clip(*walls)
        on_boundary = (eta == eta.clip(*self._inside(-_MARGIN))).all()
        misfit = np.abs(self.family.link.mean(eta[past]) - y[past])
        return bool(on_boundary and (misfit < 1e-3 * self.typical_mean).all())
