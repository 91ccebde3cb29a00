"""Everything that is found of one exposed group against its reference: crude, by stratum and summarised."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.effects.contingency import single, stratified
from rglm.effects.contingency.single import Estimate, Fourfold

# More strata than this are matched sets, which are summarised but not listed.
MOST_LISTED = 50


class Methods(NamedTuple):
    alone: Callable[[Fourfold, float], Estimate]
    common: Callable[[Floats, float], Estimate]
    agree: Callable[[Floats, float], float]


MEASURES = {
    "RR": Methods(single.risk_ratio, stratified.common_risk_ratio, stratified.risk_ratios_agree),
    "OR": Methods(single.odds_ratio, stratified.common_odds_ratio, stratified.odds_ratios_agree),
    "RD": Methods(
        single.risk_difference, stratified.common_risk_difference, stratified.risk_differences_agree
    ),
}


class Tabulated(NamedTuple):
    """Counts, with an estimate of each measure."""

    counts: Fourfold
    estimates: Mapping[str, Estimate]


class Stratification(NamedTuple):
    """`listed` has the strata by their codes. `summary` leaves out the `empty` ones, which lack a group."""

    listed: Mapping[int, Tabulated]
    summary: Tabulated
    p_homogeneity: Mapping[str, float]
    empty: int
    total: int


def tabulate(counts: Floats, measures: Sequence[str], level: float) -> Tabulated:
    table = Fourfold(*counts.tolist())
    return Tabulated(table, {name: MEASURES[name].alone(table, level) for name in measures})


def stratify(tables: Floats, measures: Sequence[str], level: float) -> Stratification:
    """`tables` has a row for each field of `Fourfold`, and a column for each stratum."""
    exposed, others = tables[1] > 0, tables[3] > 0
    usable, seen = tables[:, exposed & others], np.flatnonzero(exposed | others).tolist()
    common = {name: MEASURES[name].common(usable, level) for name in measures}
    return Stratification(
        {code: tabulate(tables[:, code], measures, level) for code in seen}
        if len(seen) <= MOST_LISTED
        else {},
        Tabulated(Fourfold(*usable.sum(axis=1).tolist()), common),
        {name: MEASURES[name].agree(usable, common[name].interval.estimate) for name in measures},
        tables.shape[1] - usable.shape[1],
        tables.shape[1],
    )
