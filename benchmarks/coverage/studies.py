"""Studies whose truth is known exactly. All have the same columns, so that any call can be asked of any.

The outcome `y` depends on the exposures `x` and `v` and on the confounder `z`, without products on the link's
scale. It does not depend on `dose` or on the subgroup `g`. People in a `site` are alike through a Gaussian
copula, which leaves each one's own distribution, and so the true coefficients, as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit, ndtr

from rglm.arrays import Floats

_Z_REACH = 1.5
_SHARE_WITH_V = 0.4


@dataclass(frozen=True)
class Outcome:
    """`quantile` gives the outcome from uniform draws and means. `ratios`: the link is a logit or a log."""

    mean: Callable[[Floats], Floats]
    quantile: Callable[[Floats, Floats], Floats]
    intercept: float
    slope_of_x: float = 0.6
    slope_of_v: float = 0.5
    slope_of_z: float = 0.5
    ratios: bool = True
    binary: bool = False

    def predictor(self, x: Floats, v: Floats, z: Floats) -> Floats:
        return self.intercept + self.slope_of_x * x + self.slope_of_v * v + self.slope_of_z * z


def _event(draws: Floats, risks: Floats) -> Floats:
    return (draws < risks).astype(float)


def odds(intercept: float = -1.2, slope_of_z: float = 0.5) -> Outcome:
    return Outcome(expit, _event, intercept, slope_of_z=slope_of_z, binary=True)


def grades(widths: tuple[float, ...] = (1.0, 1.2)) -> Outcome:
    """Ordered categories with proportional odds. The mean is the risk of lying above the first."""

    def quantile(draws: Floats, risks: Floats) -> Floats:
        return (draws < expit(logit(risks) - np.cumsum([0, *widths])[:, None])).sum(axis=0)

    return Outcome(expit, quantile, -0.3)


def subtypes() -> Outcome:
    """No event, or one of two kinds that have the same odds ratios."""
    return Outcome(expit, lambda draws, risks: _event(draws, risks) + _event(draws, 0.4 * risks), -0.5)


def risks(intercept: float = -1.5) -> Outcome:
    return Outcome(np.exp, _event, intercept, 0.4, 0.3, 0.25, binary=True)


def proportions(trials: int, correlation: float = 0) -> Outcome:
    """Events among `trials`, whose outcomes have this correlation."""

    def quantile(draws: Floats, risks: Floats) -> Floats:
        events, size = np.arange(trials + 1)[:, None], 1 / correlation - 1 if correlation else 1e7
        chances = stats.betabinom.pmf(events, trials, size * risks, size * (1 - risks))
        return (chances.cumsum(axis=0)[:-1] < draws).sum(axis=0) / trials

    return Outcome(expit, quantile, -1.2)


def counts(intercept: float = 0.5, theta: float | None = None) -> Outcome:
    def quantile(draws: Floats, means: Floats) -> Floats:
        if theta is None:
            return stats.poisson.ppf(draws, means)
        return stats.nbinom.ppf(draws, theta, theta / (theta + means))

    return Outcome(np.exp, quantile, intercept)


def measurements() -> Outcome:
    return Outcome(lambda eta: eta, lambda draws, means: means + stats.norm.ppf(draws), 5, ratios=False)


def costs(shape: float = 2) -> Outcome:
    return Outcome(np.exp, lambda draws, means: means * stats.gamma.ppf(draws, shape) / shape, 5)


@dataclass(frozen=True)
class Study:
    """About `exposed` of the people have x = 1. With `sites` that is whole sites, whose sizes differ several
    times over, two or three to a `stratum`. With `matched` they are in sets of that size, with one case each.

    `weight_spread` is the standard deviation of the logarithm of the sampling weight `w`. Measurements vary
    `subgroup_spread` times as much where g = 1.
    """

    outcome: Outcome
    people: int
    exposed: float = 0.4
    sites: int = 0
    matched: int = 0
    weight_spread: float = 0.6
    subgroup_spread: float = 1

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        size = self.people
        site = self._sites(rng)

        def normal() -> Floats:
            shared = 0.1 if self.sites else 0
            return np.sqrt(1 - shared) * rng.normal(size=size) + np.sqrt(shared) * rng.normal(size=size)[site]

        z, v = rng.uniform(-_Z_REACH, _Z_REACH, size), rng.binomial(1, _SHARE_WITH_V, size)
        x = rng.binomial(1, self._chance_of_exposure(z))
        if self.sites:
            x = (rng.permutation(self.sites) < self.exposed * self.sites)[site].astype(int)
        eta = self.outcome.predictor(x, v, z)
        if self.matched:
            # The largest of these falls to each member with the chance that conditional regression assumes.
            utility = (eta + rng.gumbel(size=size)).reshape(-1, self.matched)
            y = (utility == utility.max(axis=1, keepdims=True)).ravel().astype(float)
        else:
            y = self.outcome.quantile(ndtr(normal()), self.outcome.mean(eta))
        columns = {"y": y, "x": x, "v": v, "z": z, "true_predictor": eta, "site": site}
        columns["stratum"] = np.minimum(site // 2, self.sites // 2 - 1)
        columns |= {"dose": rng.choice(4, size, p=[0.4, 0.3, 0.2, 0.1]), "g": rng.binomial(1, 0.35, size)}
        columns |= {"age": 50 + 10 * normal(), "stay": np.exp(0.8 * normal()), "rare": normal() > 1.4}
        columns["y"] = y + (self.subgroup_spread - 1) * columns["g"] * (y - self.outcome.mean(eta))
        return pd.DataFrame(columns | {"w": rng.lognormal(3, self.weight_spread, size)})

    def standardised_mean(self, x: int) -> float:
        people = self._population
        return float(people.share @ self.outcome.mean(self.outcome.predictor(x, people.v, people.z)))

    @cached_property
    def area_under_curve(self) -> float:
        """Of the true risks."""
        people = self._population
        risks = self.outcome.mean(self.outcome.predictor(people.x, people.v, people.z)).sort_values()
        cases, controls = (people.share[risks.index] * chance for chance in (risks, 1 - risks))
        return float(cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum()))

    @cached_property
    def _population(self) -> pd.DataFrame:
        """A fine grid of x, v and z, with each point's share of the people."""
        steps = (np.arange(1000) + 0.5) / 1000
        grid = pd.MultiIndex.from_product([(0, 1), (0, 1), _Z_REACH * (2 * steps - 1)], names=list("xvz"))
        people = grid.to_frame(index=False)
        of_x = stats.bernoulli.pmf(people.x, self._chance_of_exposure(people.z))
        return people.assign(share=of_x * stats.bernoulli.pmf(people.v, _SHARE_WITH_V) / len(steps))

    def _chance_of_exposure(self, z: Floats) -> Floats:
        return expit(logit(self.exposed) + (0 if self.sites else 0.5) * z)

    def _sites(self, rng: np.random.Generator) -> np.ndarray:
        if not self.sites:
            return np.arange(self.people) // (self.matched or 1)
        shares = rng.lognormal(0, 0.5, self.sites)
        sizes = 2 + rng.multinomial(self.people - 2 * self.sites, shares / shares.sum())
        return np.repeat(np.arange(self.sites), sizes)


@dataclass(frozen=True)
class MultilevelStudy(Study):
    """Each site has a normal effect on the link's scale, so the slopes are those within sites.

    `slope_spread` is the standard deviation of the sites' slopes of z, and `region_spread` that of the
    effects of a `stratum`.
    """

    spread: float = 0.5
    slope_spread: float = 0
    region_spread: float = 0

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        data = super().draw(rng)
        own, slope, shared = rng.normal(size=(3, self.sites))
        eta = data.true_predictor + self.spread * own[data.site] + self.region_spread * shared[data.stratum]
        eta += self.slope_spread * slope[data.site] * data.z
        return data.assign(
            y=self.outcome.quantile(rng.random(self.people), self.outcome.mean(eta.to_numpy()))
        )

    def standardised_mean(self, x: int) -> float:
        people = self._population
        eta = self.outcome.predictor(x, people.v, people.z)
        sd = np.sqrt(self.spread**2 + self.region_spread**2 + (self.slope_spread * people.z) ** 2)
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        means = [people.share @ self.outcome.mean(eta + node * sd) for node in nodes]
        return float(np.average(means, weights=weights))
