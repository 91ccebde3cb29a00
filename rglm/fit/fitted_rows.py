"""The rows of a fit whose outcome has one mean and a variance: what residuals and leverages come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import weighted_sum
from rglm.families.family import Family

# Stands for an infinite linear predictor: every link is at its limit there, and 0 times it is still 0.
FAR = 1e15
# A mean on a boundary is moved this far inside, where its variance is not zero.
_INSIDE = 1e-15


@dataclass(frozen=True)
class Predictor:
    """The linear predictor at θ. Under separation it is ±FAR for the rows that `direction` moves."""

    theta: Floats
    direction: Floats | None = None

    @classmethod
    def at(cls, maximum: Maximum) -> "Predictor":
        return cls(maximum.theta, None if maximum.separation is None else maximum.separation.direction)

    def __call__(self, block: Block) -> Floats:
        eta = block.predictor(self.theta)
        if self.direction is not None:
            moved = block.x.times(self.direction)
            eta = np.where(np.abs(moved) > 0.5, np.copysign(FAR, moved), eta)
        return eta


def valid_predictor(family: Family, eta: Floats) -> Floats:
    """η for fitted rows, which a maximum on the boundary may have left a rounding error outside it."""
    low, high = family.predictors
    if not any(np.isfinite(edge) for _, edge in family.edges):
        return eta
    return eta.clip(low + _INSIDE, high - _INSIDE)


@dataclass(frozen=True)
class Misfit:
    """A block's fitted means, as far as residuals need them. `rest` is 1 − μ and `slope` is dμ/dη."""

    family: Family
    block: Block
    mean: Floats
    rest: Floats
    slope: Floats

    def response(self) -> Floats:
        y = self.block.y
        # Near 1 the mean itself has lost the digits that the residual needs.
        return y * self.rest - (1 - y) * self.mean if self.family.models_proportions else y - self.mean

    def working(self) -> Floats:
        return self.response() / self.slope

    def pearson(self) -> Floats:
        precisions = self._weighted(1 / self.family.variance.value(self.mean, self.rest))
        return np.asarray(self.response() * np.sqrt(precisions))

    def deviance(self) -> Floats:
        squares = self._weighted(self.family.variance.deviance(self.block.y, self.mean, self.rest))
        return np.asarray(np.copysign(np.sqrt(np.maximum(squares, 0)), self.response()))

    def _weighted(self, values: Floats) -> Floats:
        return values if self.block.prior is None else values * self.block.prior


@dataclass(frozen=True)
class FittedRows:
    """Gives the fitted means and residuals of any block. `residuals` names the type that is the default.

    It may be sent to Dask's workers, so it must not hold the rows.
    """

    family: Family
    predictor: Callable[[Block], Floats]
    residuals: str = "deviance"

    def linear_predictor(self, block: Block) -> Floats:
        return valid_predictor(self.family, self.predictor(block))

    def misfit(self, block: Block) -> Misfit:
        eta = self.linear_predictor(block)
        mean, slope = self.family.link.inverse(eta)
        return Misfit(self.family, block, mean, self.family.rest(eta, mean), slope)

    def pearson_total(self, block: Block) -> float:
        return weighted_sum(self.misfit(block).pearson() ** 2, block.frame.freq)
