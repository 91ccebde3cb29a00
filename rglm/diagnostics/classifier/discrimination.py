"""The area under the ROC curve and its variance, from one sort.

A case's placement is the share of controls at a lower risk, and a control's the share of cases at a higher
one, ties counting half. The area is the mean of either, and their spread gives its variance (DeLong,
DeLong and Clarke-Pearson, 1988).
"""

from math import inf
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.diagnostics.classifier.scored import Ranked, Scored
from rglm.inference.intervals.contrasts import critical_values

# Within this many standard errors of 0 or 1, the interval is formed on the logit scale.
_NEAR = 5
_ROUNDING = 1e-12


class Area(NamedTuple):
    """`df` is that of the interval's t, and `method` names the variance. `fewer` counts the smaller class."""

    value: float
    variance: float
    df: float
    method: str
    fewer: float

    @property
    def near_limit(self) -> bool:
        """Near 0 or 1 the area is skewed, and a symmetric interval misses twice as often as it should."""
        return bool(min(self.value, 1 - self.value) <= max(_NEAR * self.variance**0.5, _ROUNDING))

    def limits(self, level: float) -> tuple[float, float]:
        area, reach = self.value, float(critical_values(level, self.df)) * self.variance**0.5
        if not self.near_limit:
            return max(area - reach, 0), min(area + reach, 1)
        if min(area, 1 - area) <= _ROUNDING:
            # No variance shows. But that many independent pairs were all in order, each with chance `area`.
            least = ((1 - level) / 2) ** (1 / min(self.fewer, self.df + 1))
            return (least, 1.0) if area > 0.5 else (0.0, 1 - least)
        low, high = special.expit(special.logit(area) + np.array([-reach, reach]) / (area * (1 - area)))
        return float(low), float(high)


def area_under_curve(scored: Scored, ranked: Ranked) -> Area:
    cases, controls, dependence = ranked.cases, ranked.controls, scored.dependence
    of_cases, of_controls = _share_below(controls), 1 - _share_below(cases)
    area = float(cases @ of_cases / cases.sum())
    of_cases -= area
    of_controls -= area
    fewer = min(_people(mass, scored.sampling) for mass in (scored.cases, scored.controls))
    if scored.sampling is None and dependence is None:
        variance = _variance(of_cases, cases) + _variance(of_controls, controls)
        return Area(area, variance, inf, "DeLong", fewer)
    places = ranked.places()
    classes = ((of_cases[places], scored.cases), (of_controls[places], scored.controls))
    if dependence is None:
        variance = sum(_variance(spread, mass, scored.sampling) for spread, mass in classes)
        return Area(area, variance, inf, "DeLong, with sampling weights", fewer)
    case_pulls, control_pulls = (spread * mass / mass.sum() for spread, mass in classes)
    variance = dependence.variance_of_sum(case_pulls + control_pulls)
    return Area(area, variance, dependence.df, f"DeLong, over {dependence.name}", fewer)


def _share_below(mass: Floats) -> Floats:
    below = mass.cumsum()
    return np.asarray((below - mass / 2) / below[-1])


def _variance(spread: Floats, mass: Floats, sampling: Floats | None = None) -> float:
    """Of the mean of values that are `spread` about it, each held by `mass` over `sampling` people."""
    people = _people(mass, sampling)
    squares = (mass if sampling is None else mass * sampling) @ (spread * spread)
    return float(squares / mass.sum() ** 2 * people / (people - 1)) if people > 1.5 else np.nan


def _people(mass: Floats, sampling: Floats | None) -> float:
    return float(mass.sum() if sampling is None else (mass[mass > 0] / sampling[mass > 0]).sum())
