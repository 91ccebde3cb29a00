"""The numbers of a table of estimates, before they are laid out."""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.inference.contrasts import Method
from rglm.inference.trend import Trend
from rglm.protocols import Model
from rglm.report.tables.counts import Counting
from rglm.report.tables.exposure import Exposure
from rglm.report.tables.grid import Interval


class Counts(NamedTuple):
    n: float = nan
    events: float = nan
    person_time: float = nan


class Comparison(NamedTuple):
    """An exposure's other points against its reference, on the scale of differences or of log ratios."""

    intervals: list[Interval]
    p_values: list[float]
    p_term: float
    failure: str = ""

    @classmethod
    def failed(cls, lines: int, reason: str) -> "Comparison":
        return cls([Interval(nan, nan, nan)] * lines, [nan] * lines, nan, reason)


class Line(NamedTuple):
    level: str
    reference: bool
    interval: Interval
    p_value: float
    counts: Counts


@dataclass(frozen=True)
class Panel:
    """One exposure in one model, where each of `by` is at its `stratum`. `failure` says why it has no fit."""

    exposure: Exposure
    by: tuple[Exposure, ...]
    stratum: tuple[str, ...]
    lines: tuple[Line, ...]
    p_term: float
    p_interaction: float
    trend: Trend | None
    failure: str


@dataclass(frozen=True)
class Analysis:
    """A model, and how its estimates are to be found. `route` names the method where it is not obvious."""

    model: Model
    counting: Counting
    method: Method
    standardised: bool
    route: str


@dataclass(frozen=True)
class Series:
    """One column of estimates. `exposures` are all the model's variables, shown or not.

    `ungrouped` counts those who lack a value of each column that forms subgroups.
    """

    name: str
    analysis: Analysis
    exposures: list[Exposure]
    total: Counts
    ungrouped: dict[str, int]
    panels: list[Panel]
    crude: bool = False


def as_frame(all_series: list[Series]) -> pd.DataFrame:
    records = [
        {
            "model": series.name,
            "term": panel.exposure.name,
            "level": line.level,
            "by": ", ".join(modifier.name for modifier in panel.by) or None,
            "stratum": ", ".join(panel.stratum) or None,
            "reference": line.reference,
            **line.counts._asdict(),
            **dict(zip(("estimate", "conf_low", "conf_high"), line.interval, strict=True)),
            "p_value": line.p_value,
            "p_term": panel.p_term,
            "p_interaction": panel.p_interaction,
            "p_trend": panel.trend.p_value if panel.trend else np.nan,
        }
        for series in all_series
        for panel in series.panels
        for line in panel.lines
    ]
    return pd.DataFrame(records)
