"""A model's mean for any row, with its derivatives: all that predictions and standardisation need."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.engine.matrix.matrix import Matrix
from rglm.families.links import Link
from rglm.variance.estimates import Estimates

# A number or an array for some channels. The channels are the equations in turn, then the other parameters.
ByChannel: TypeAlias = Mapping[int, Floats | float]


@dataclass(frozen=True)
class Predictors:
    """Some complete rows at the estimates. Their linear predictors are the equations' channels."""

    x: Matrix
    frame: Frame
    estimates: Estimates

    @cached_property
    def channels(self) -> list[Floats | float]:
        """Under separation, only their finite parts."""
        equations, others = self.estimates.parameters.split(self.estimates.theta)
        offset = 0 if self.frame.offset is None else self.frame.offset
        return [*(self.x.times(theta) + offset for theta in equations), *others]

    def combined(self, weights: Mapping[int, float]) -> Floats:
        """A weighted sum of channels in each row. Separation may make it ±inf, or NaN if it has no sign."""
        values = np.zeros(self.frame.size)
        for channel, weight in weights.items():
            values += weight * self.channels[channel]
        if (separation := self.estimates.separation) is not None:
            rows = np.flatnonzero(separation.may_move(partial(self._times, weights)))
            if len(rows):
                some = Predictors(self.x[rows], Frame(len(rows), {}), self.estimates)
                values[rows] += separation.limits(some.gradients(weights))
        return values

    def _times(self, weights: Mapping[int, float], thetas: Floats) -> Floats:
        """The weighted sum of channels, without the offset, at each column of `thetas`."""
        equations, others = self.estimates.parameters.split(thetas)
        total = np.zeros((thetas.shape[1], self.frame.size))
        for channel, weight in weights.items():
            if channel < len(equations):
                total += weight * self.x.times(equations[channel])
            else:
                total += weight * others[channel - len(equations)][:, None]
        return total

    def gradients(self, slopes: ByChannel) -> Floats:
        """For each row, the derivatives in θ of something that has these slopes in the channels."""
        gradients = np.zeros((self.estimates.parameters.size, self.frame.size))
        equations, others = self.estimates.parameters.split(gradients)
        dense, places = self.x.dense(), [*equations, *others]
        for channel, slope in slopes.items():
            places[channel][:] = dense * slope if channel < len(equations) else slope
        return gradients.T

    def total_gradient(self, slopes: ByChannel, weights: Floats) -> Floats:
        """The weighted sum of `gradients`, without expanding any factor."""
        gradient = np.zeros(self.estimates.parameters.size)
        equations, others = self.estimates.parameters.split(gradient)
        for channel, slope in slopes.items():
            if channel < len(equations):
                equations[channel][:] = self.x.cross(weights * slope).finish()
            else:
                others[channel - len(equations)] = (weights * slope).sum()
        return gradient


class Mean(NamedTuple):
    """Each row's mean, and its derivatives in the channels that it depends on."""

    value: Floats
    slopes: ByChannel


@dataclass(frozen=True)
class Means:
    """The mean as a function of one linear predictor. A model with more overrides `__call__`.

    It may be sent to Dask's workers, so it must not hold the rows. If `positive`, every mean is above zero.
    """

    link: Link
    positive: bool

    def of_categories(self, predictors: Predictors, count: int) -> Floats:
        """The probabilities alone, as categories by rows."""
        return np.array([self(predictors, category).value for category in range(count)])

    def __call__(self, predictors: Predictors, category: int) -> Mean:
        """For an outcome with categories, the probability of that one. Otherwise `category` is 0."""
        eta = predictors.combined({0: 1})
        mean, slope = self.link.inverse(eta)
        if predictors.estimates.separation is None:
            return Mean(mean, {0: slope})
        return Mean(self.link.limiting_mean(eta), {0: np.where(np.isfinite(eta), slope, 0)})
