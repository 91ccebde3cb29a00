"""What a model with random effects supplies: their variances, each cluster's own, and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import exp, nan, pi, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.design.coding.columns import INTERCEPT
from rglm.fit.means import Predictors

_LOGISTIC_VARIANCE = pi**2 / 3
# The upper quartile of the standard normal distribution.
_QUARTILE = 0.6744897501960817


class Spread(NamedTuple):
    """The covariance of the effects of some `columns`, between the `clusters` of one level."""

    level: str
    clusters: int
    columns: tuple[str, ...]
    covariance: Floats


class LevelEffects(NamedTuple):
    """One level's predicted effects, as clusters by columns, and the errors of those predictions."""

    effects: pd.DataFrame
    errors: pd.DataFrame


class AddedEffects(NamedTuple):
    """How many more variances one model has than another, and how many more with the covariances."""

    variances: int = 0
    parameters: int = 0


class Shift(NamedTuple):
    """What random effects add to some rows' linear predictors.

    If errors were asked for, `gradients` are those in θ of the whole sums, and `variance` is what is left of
    theirs when θ is known.
    """

    value: Floats
    gradients: Floats | None = None
    variance: Floats | float = 0.0


# Of some complete rows, and whether errors are wanted.
Shifter: TypeAlias = Callable[[Predictors, bool], Shift]


class ClusterEffects(ABC):
    @property
    @abstractmethod
    def spreads(self) -> list[Spread]:
        """From the level with most clusters to that with fewest. Effects in two spreads are independent."""

    @property
    def spread_names(self) -> list[str]:
        """Those of the standard deviations, as lme4 has them."""
        return [f"sd_{column}|{spread.level}" for spread in self.spreads for column in spread.columns]

    @property
    @abstractmethod
    def allowance(self) -> str:
        """A sentence on what the intervals and tests do about few clusters. Empty if there are enough."""

    @abstractmethod
    def spread_limits(self, name: str, level: float) -> tuple[float, float]:
        """The confidence limits of one standard deviation."""

    @abstractmethod
    def predicted(self) -> dict[str, LevelEffects]: ...

    @abstractmethod
    def beyond(self, smaller: "ClusterEffects | None") -> AddedEffects | None:
        """What it adds to a model of the same rows. None if it lacks some of that model's effects."""

    @abstractmethod
    def widest_clusters(self) -> Ints:
        """Each row's cluster at the level with fewest."""

    @abstractmethod
    def of_own_clusters(self, allow_new: bool) -> Shifter: ...

    @abstractmethod
    def over_clusters(self) -> Shifter:
        """To the predictor whose mean is the mean over all clusters."""


def intercept_variance(spreads: list[Spread], level: str) -> float:
    """NaN for a level with slopes, where the variance depends on the covariates."""
    own = [spread for spread in spreads if spread.level == level]
    return float(own[0].covariance[0, 0]) if [each.columns for each in own] == [(INTERCEPT,)] else nan


def intraclass_correlation(spreads: list[Spread], level: str) -> float:
    """The level's share of the variance of a logistic model's latent outcome."""
    total = sum(intercept_variance(spreads, spread.level) for spread in spreads)
    return intercept_variance(spreads, level) / (total + _LOGISTIC_VARIANCE)


def median_ratio(variance: float) -> float:
    """Between two clusters drawn at random, the higher against the lower (Larsen and others, 2000)."""
    return exp(sqrt(2 * variance) * _QUARTILE)


def correlations(covariance: Floats) -> Floats:
    """NaN beside a variance of zero."""
    deviations = np.sqrt(covariance.diagonal())
    with np.errstate(invalid="ignore"):
        return np.asarray(covariance / np.outer(deviations, deviations)).clip(-1, 1)
