"""VarianceFunction functions, each with the deviance that it implies.

`rest` is 1 − μ, computed by the link without cancellation; only the binomial variance reads it.
"""

from dataclasses import dataclass
from math import inf
from typing import ClassVar, Protocol

import numpy as np

from rglm.arrays import Floats


def x_log_ratio(x: Floats, denominator: Floats) -> Floats:
    """x log(x / denominator), which is 0 at x = 0. Several times faster than scipy's rel_entr."""
    return np.asarray(x * np.log((x + 1e-300) / denominator + 1e-300))


class VarianceFunction(Protocol):
    @property
    def means(self) -> tuple[float, float]:
        """The range of the mean."""

    @property
    def closed(self) -> bool:
        """Whether an outcome can equal a finite limit of that range."""

    @property
    def canonical_link(self) -> str | None: ...

    @property
    def concave_powers(self) -> tuple[float, float]:
        """The range of λ for which the link μ^λ makes the log-likelihood concave."""

    def value(self, mean: Floats, rest: Floats) -> Floats: ...

    def log_slope(self, mean: Floats, rest: Floats) -> Floats:
        """V′(μ) / V(μ)."""

    def deviance(self, y: Floats, mean: Floats, rest: Floats) -> Floats:
        """Each row's deviance at unit weight."""


@dataclass(frozen=True)
class BinomialVariance:
    means: ClassVar = (0.0, 1.0)
    closed: ClassVar = True
    canonical_link: ClassVar = "logit"
    concave_powers: ClassVar = (0, 1)

    def value(self, mean: Floats, rest: Floats) -> Floats:
        return mean * rest

    def log_slope(self, mean: Floats, rest: Floats) -> Floats:
        return (rest - mean) / (mean * rest)

    def deviance(self, y: Floats, mean: Floats, rest: Floats) -> Floats:
        return 2 * (x_log_ratio(y, mean) + x_log_ratio(1 - y, rest))


@dataclass(frozen=True)
class PowerVariance:
    """μ to the power 0 (Gaussian), 1 (Poisson), 2 (gamma) or 3 (inverse Gaussian)."""

    power: int

    @property
    def means(self) -> tuple[float, float]:
        return (0.0 if self.power else -inf, inf)

    @property
    def closed(self) -> bool:
        return self.power == 1

    @property
    def canonical_link(self) -> str:
        return ("identity", "log", "inverse", "1/mu^2")[self.power]

    @property
    def concave_powers(self) -> tuple[float, float]:
        return 1 - self.power, 2 - self.power

    def value(self, mean: Floats, rest: Floats) -> Floats:
        return mean**self.power

    def log_slope(self, mean: Floats, rest: Floats) -> Floats:
        return self.power / mean if self.power else np.zeros_like(mean)

    def deviance(self, y: Floats, mean: Floats, rest: Floats) -> Floats:
        residual = y - mean
        if self.power == 0:
            return residual * residual
        if self.power == 1:
            return 2 * (x_log_ratio(y, mean) - residual)
        if self.power == 2:
            # A zero, which a quasi family allows, has no saturated model; R measures it from a mean of 1.
            return np.asarray(2 * (residual / mean - np.log(np.where(y > 0, y, 1) / mean)))
        return (residual / mean) ** 2 / y


@dataclass(frozen=True)
class NegativeBinomialVariance:
    theta: float

    means: ClassVar = (0.0, inf)
    closed: ClassVar = True
    canonical_link: ClassVar = None
    concave_powers: ClassVar = (0, 0)

    def value(self, mean: Floats, rest: Floats) -> Floats:
        return mean * (1 + mean / self.theta)

    def log_slope(self, mean: Floats, rest: Floats) -> Floats:
        return 1 / mean + 1 / (mean + self.theta)

    def deviance(self, y: Floats, mean: Floats, rest: Floats) -> Floats:
        shortfall: Floats = np.log1p((y - mean) / (mean + self.theta))
        return 2 * (x_log_ratio(y, mean) - (y + self.theta) * shortfall)


VARIANCES: dict[str, VarianceFunction] = {
    "constant": PowerVariance(0),
    "mu(1-mu)": BinomialVariance(),
    "mu": PowerVariance(1),
    "mu^2": PowerVariance(2),
    "mu^3": PowerVariance(3),
}
