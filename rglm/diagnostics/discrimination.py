"""The area under the ROC curve and its variance, from one sort.

A case's placement is the share of controls at a lower risk, and a control's the share of cases at a higher
one, ties counting half. The area is the mean of either, and their spread gives its variance (DeLong,
DeLong and Clarke-Pearson, 1988).
"""

from math import inf
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.diagnostics.scored import Ranked, Scored


class Area(NamedTuple):
    """`df` is that of the interval's t, and `method` names the interval."""

    value: float
    variance: float
    df: float
    method: str


def area_under_curve(scored: Scored, ranked: Ranked) -> Area:
    cases, controls, dependence = ranked.cases, ranked.controls, scored.dependence
    of_cases, of_controls = _share_below(controls), 1 - _share_below(cases)
    area = float(cases @ of_cases / cases.sum())
    of_cases -= area
    of_controls -= area
    if scored.sampling is None and dependence is None:
        return Area(area, _variance(of_cases, cases) + _variance(of_controls, controls), inf, "DeLong")
    places = ranked.places()
    classes = ((of_cases[places], scored.cases), (of_controls[places], scored.controls))
    if dependence is None:
        variance = sum(_variance(spread, mass, scored.sampling) for spread, mass in classes)
        return Area(area, variance, inf, "DeLong, with sampling weights")
    case_pulls, control_pulls = (spread * mass / mass.sum() for spread, mass in classes)
    variance = dependence.variance_of_sum(case_pulls + control_pulls)
    return Area(area, variance, dependence.df, f"DeLong, over {dependence.name}")


def _share_below(mass: Floats) -> Floats:
    below = mass.cumsum()
    return np.asarray((below - mass / 2) / below[-1])


def _variance(spread: Floats, mass: Floats, sampling: Floats | None = None) -> float:
    """Of the mean of values that are `spread` about it, each held by `mass` over `sampling` people."""
    people = mass.sum() if sampling is None else (mass[mass > 0] / sampling[mass > 0]).sum()
    squares = (mass if sampling is None else mass * sampling) @ (spread * spread)
    return float(squares / mass.sum() ** 2 * people / (people - 1)) if people > 1.5 else np.nan
