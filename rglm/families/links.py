"""R's link functions."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, pi, sqrt

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.errors import require_choice


@dataclass(frozen=True, eq=False, repr=False)
class Link:
    """How the mean μ depends on the linear predictor η.

    `inverse` gives μ and dμ/dη. `complement` gives 1 − μ without cancellation, and `bend` gives μ″/μ′.
    `means` is the range of μ. `ratio_of` names what exp(coefficient) is a ratio of, if it is one, and
    `additive` says that a coefficient is a difference of means. Beyond `tails`, `inverse` is constant.
    `power` is λ for η = μ^λ, and 0 for the logarithm. With `heavy_tails`, μ nears 0 and 1 only as 1/η.
    """

    name: str
    apply: Callable[[Floats], Floats]
    inverse: Callable[[Floats], tuple[Floats, Floats]]
    bend: Callable[[Floats, Floats], Floats | float]
    complement: Callable[[Floats, Floats], Floats] = lambda eta, mean: 1 - mean
    means: tuple[float, float] = (0.0, inf)
    ratio_of: str | None = None
    additive: bool = False
    tails: tuple[float, float] = (-inf, inf)
    power: float | None = None
    heavy_tails: bool = False

    def mean(self, eta: Floats) -> Floats:
        return self.inverse(eta)[0]

    def limiting_mean(self, eta: Floats) -> Floats:
        """The mean, which is exactly 0 where an infinite η makes it so; `inverse` stops just short."""
        mean, infinite = self.mean(eta), np.isinf(eta)
        return np.where(infinite & (np.abs(mean) < 1e-100), 0.0, mean) if infinite.any() else mean

    def at(self, mean: float) -> float:
        """η for one mean, which may be a limit of the range."""
        with np.errstate(all="ignore"):
            return float(self.apply(np.array([mean], dtype=float))[0])

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return find_link, (self.name,)

    def __repr__(self) -> str:
        return self.name


# The tails are cut where μ or 1 − μ is about 1e-130, so that their squares do not underflow.
_TAIL = 300.0
_NORMAL_TAIL = 24.0
_CLOGLOG_TOP = 5.7


def _logistic(eta: Floats) -> tuple[Floats, Floats]:
    odds = np.exp(eta.clip(-_TAIL, _TAIL))
    rest = 1 / (1 + odds)
    mean = odds * rest
    return mean, mean * rest


def _normal(eta: Floats) -> tuple[Floats, Floats]:
    eta = eta.clip(-_NORMAL_TAIL, _NORMAL_TAIL)
    return special.ndtr(eta), np.exp(-0.5 * eta * eta) / sqrt(2 * pi)


def _normal_complement(eta: Floats, mean: Floats) -> Floats:
    # The normal integral is slow, and subtraction loses digits only in the far tail.
    rest, far = 1 - mean, np.flatnonzero(eta > 3)
    rest[far] = special.ndtr(-np.minimum(eta[far], _NORMAL_TAIL))
    return rest


def _cauchy(eta: Floats) -> tuple[Floats, Floats]:
    return np.arctan2(1, -eta) / pi, 1 / (pi * (1 + eta * eta))


def _hazard(eta: Floats) -> Floats:
    return np.asarray(np.exp(eta.clip(-_TAIL, _CLOGLOG_TOP)))


def _extreme_value(eta: Floats) -> tuple[Floats, Floats]:
    hazard = _hazard(eta)
    return -np.expm1(-hazard), hazard * np.exp(-hazard)


def _exponential(eta: Floats) -> tuple[Floats, Floats]:
    mean = np.exp(np.maximum(eta, -_TAIL))
    return mean, mean


_UNIT = (0.0, 1.0)
_ANY = (-inf, inf)

LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            special.logit,
            _logistic,
            bend=lambda eta, mean: 1 - 2 * mean,
            complement=lambda eta, mean: _logistic(-eta)[0],
            means=_UNIT,
            ratio_of="odds",
            tails=(-_TAIL, _TAIL),
        ),
        Link(
            "probit",
            special.ndtri,
            _normal,
            bend=lambda eta, mean: -eta.clip(-_NORMAL_TAIL, _NORMAL_TAIL),
            complement=_normal_complement,
            means=_UNIT,
            tails=(-_NORMAL_TAIL, _NORMAL_TAIL),
        ),
        Link(
            "cauchit",
            lambda mean: np.where(mean % 1 == 0, np.copysign(inf, mean - 0.5), np.tan(pi * (mean - 0.5))),
            _cauchy,
            bend=lambda eta, mean: -2 * eta / (1 + eta * eta),
            complement=lambda eta, mean: np.arctan2(1, eta) / pi,
            heavy_tails=True,
            means=_UNIT,
        ),
        Link(
            "cloglog",
            lambda mean: np.log(-np.log1p(-mean)),
            _extreme_value,
            bend=lambda eta, mean: 1 - _hazard(eta),
            complement=lambda eta, mean: np.exp(-_hazard(eta)),
            means=_UNIT,
            tails=(-_TAIL, _CLOGLOG_TOP),
        ),
        Link(
            "log",
            np.log,
            _exponential,
            bend=lambda eta, mean: 1.0,
            complement=lambda eta, mean: -np.expm1(eta),
            ratio_of="means",
            tails=(-_TAIL, inf),
            power=0,
        ),
        Link(
            "identity",
            lambda mean: mean,
            lambda eta: (eta, np.ones_like(eta)),
            bend=lambda eta, mean: 0.0,
            means=_ANY,
            additive=True,
            power=1,
        ),
        Link("sqrt", np.sqrt, lambda eta: (eta * eta, 2 * eta), bend=lambda eta, mean: 1 / eta, power=0.5),
        Link(
            "inverse",
            lambda mean: 1 / mean,
            lambda eta: (1 / eta, -1 / (eta * eta)),
            bend=lambda eta, mean: -2 * mean,
            means=_ANY,
            power=-1,
        ),
        Link(
            "1/mu^2",
            lambda mean: 1 / (mean * mean),
            lambda eta: (eta**-0.5, -0.5 * eta**-1.5),
            bend=lambda eta, mean: -1.5 / eta,
            power=-2,
        ),
    )
}


def find_link(name: str) -> Link:
    require_choice("link", name, LINKS)
    return LINKS[name]
