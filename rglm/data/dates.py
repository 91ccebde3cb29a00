"""Dates: days since 1970, which remember what they are for the sake of labels and comparisons."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rglm.arrays import Floats
from rglm.data.factors import by_level, observed_levels, text_factor
from rglm.data.values import Factor

# With the year first, the order of day and month is not in doubt.
_YEAR_FIRST = re.compile(r"\d{4}([-/])\d\d?\1\d\d?(?:[ T]\d.*)?")
_MILLISECONDS_A_DAY = 86_400_000


# A time zone, or None for dates without one.
Zone: TypeAlias = tzinfo | str | None


class Days(np.ndarray[Any, np.dtype[np.float64]]):
    """Numbers whose unit is the day, as a duration's is.

    A selection of rows keeps its kind; the result of arithmetic is plain numbers.
    """

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


class Dates(Days):
    """Days since the start of 1970 in UTC. Their calendar is that of the time `zone`, if they have one."""

    zone: Zone = None

    def __array_finalize__(self, source: Any) -> None:
        self.zone = getattr(source, "zone", None)


def as_dates(days: Floats, zone: Zone = None) -> Dates:
    dates = days.view(Dates)
    dates.zone = zone
    return dates


def in_days(times: NDArray[Any], zone: Zone = None) -> Floats:
    """NumPy's times (in UTC, if they have a `zone`) as dates, and its durations as numbers of days."""
    if times.dtype.kind == "m":
        return np.asarray(times / np.timedelta64(1, "D"), dtype=np.float64).view(Days)
    return as_dates(in_days(times - np.datetime64(0, "D")), zone)


def parse_dates(labels: Sequence[str], zone: Zone = None, layout: str | None = None) -> Floats:
    """The dates that the labels spell, NaN for the others. Without a `layout`, the year must come first."""
    texts = [label if layout or _YEAR_FIRST.fullmatch(label) else "" for label in labels]
    times = pd.to_datetime(texts, format=layout or "ISO8601", errors="coerce", utc=True).tz_localize(None)
    if zone is not None:
        local = times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
        has_offset = [bool(re.search(r":.*[-+Z]", text)) for text in texts]
        times = times.where(has_offset, local.tz_convert(None))
    return in_days(times.to_numpy(), zone)


def spelt_dates(factor: Factor, zone: Zone = None) -> Dates | None:
    """A column of labels as dates, if each is one with the year first."""
    observed = observed_levels(factor)
    if not all(map(_YEAR_FIRST.fullmatch, observed)) or np.isnan(parse_dates(observed)).any():
        return None
    return as_dates(by_level(factor, parse_dates(factor.levels, zone), np.nan), zone)


def on_calendar(dates: Dates) -> pd.DatetimeIndex:
    """The dates as the clock of their zone shows them, to the millisecond."""
    times = pd.DatetimeIndex(np.rint(dates * _MILLISECONDS_A_DAY).astype("datetime64[ms]"), tz="UTC")
    return times.tz_convert(dates.zone).tz_localize(None)


def date_labels(dates: Dates) -> tuple[str, ...]:
    return tuple(str(time).removesuffix(" 00:00:00") for time in on_calendar(dates))


def short_date_labels(days: Sequence[float], zone: Zone) -> list[str]:
    """Dates without their times of day, unless it takes those to tell them apart."""
    times = on_calendar(as_dates(np.array(days, dtype=float), zone))
    unit = next(unit for unit in ("D", "s", "ms") if times.floor(unit).nunique() == times.nunique())
    return [str(time).removesuffix(" 00:00:00") for time in times.floor(unit)]


def date_factor(dates: Dates) -> Factor:
    """Dates as a factor, from the earliest."""
    codes, distinct = pd.factorize(np.asarray(dates))
    return replace(text_factor(codes, date_labels(as_dates(distinct, dates.zone))), origin="declared")
