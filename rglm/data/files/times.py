"""Dates, times and durations in Stata, SPSS and SAS files, where only a display format marks them."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rglm.arrays import Floats

Program = Literal["Stata", "SPSS", "SAS"]

_DAY = 86_400
_MOST_SECONDS = 2.0**62 / 1e6
_WEEKS_IN_STATAS_YEAR = 52
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}
_STATA = re.compile(r"%-?(?:t(?P<unit>[cCdwmqh])|d)(?P<details>.*)")
_STATA_CLOCK_ALONE = re.compile(r"(?:[Hh][Hh]|MM|mm|SS|ss?|[AaPp]\.?[Mm]|[\W_])+")


class _Scale(NamedTuple):
    """A number counts this many `seconds` from the `origin`; without one, it is a duration."""

    seconds: float
    origin: str | None


# By the name of the format, without its width.
_SCALES: dict[Program, dict[str, _Scale]] = {
    "SPSS": {
        r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR": _Scale(1, "1582-10-14"),
        r"[DM]?TIME": _Scale(1, None),
    },
    "SAS": {
        r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|EURDFDT|NLDATM[A-Z]*"
        r"|(B|E|IS)8601(D[NTXZ]|LX)": _Scale(1, "1960-01-01"),
        r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(B|E|IS)8601(T[MXZ]|LZ)": _Scale(1, None),
        r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MINGUO|MONNAME|MONTH|MONYY|NENGO|QTRR?|YEAR|YYMON"
        r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]"
        r"|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|NLDATE[A-Z]*|(B|E|IS)8601DA": _Scale(_DAY, "1960-01-01"),
    },
}


def format_name(display_format: str) -> str:
    """An SPSS or SAS format without its width and decimals: "date9." is DATE."""
    return display_format.strip().rstrip("0123456789.").upper()


def as_times(numbers: Floats, display_format: str, program: Program) -> NDArray[Any] | None:
    """The numbers as dates or durations, or None if the format shows them as neither."""
    if program == "Stata":
        return _stata_times(numbers, display_format)
    for names, scale in _SCALES[program].items():
        if re.fullmatch(names, format_name(display_format)):
            return _on_scale(numbers, scale)
    return None


def _stata_times(numbers: Floats, display_format: str) -> NDArray[Any] | None:
    """A week, month, quarter or half-year becomes its first day. A year (%ty) is a plain number."""
    found = _STATA.fullmatch(display_format)
    if found is None:
        return None
    unit = found["unit"] or "d"
    if unit in "cC":
        # Stata has no durations: they are times in the first days of 1960, shown without the date.
        early = not (np.abs(numbers) > 366 * _DAY * 1000).any()
        is_duration = early and _STATA_CLOCK_ALONE.fullmatch(found["details"])
        return _on_scale(numbers, _Scale(0.001, None if is_duration else "1960-01-01"))
    if unit == "w":
        years, weeks = np.divmod(np.floor(numbers), _WEEKS_IN_STATAS_YEAR)
        numbers = _days_in_months(12 * years) + 7 * weeks
    elif unit in _MONTHS_IN:
        numbers = _days_in_months(np.floor(numbers) * _MONTHS_IN[unit])
    return _on_scale(numbers, _Scale(_DAY, "1960-01-01"))


def _days_in_months(months: Floats) -> Floats:
    """The days in so many months from the start of 1960."""
    start = np.datetime64("1960-01")
    firsts = (start + months.astype("timedelta64[M]")).astype("datetime64[D]")
    return np.asarray((firsts - start) / np.timedelta64(1, "D"))


def _on_scale(numbers: Floats, scale: _Scale) -> NDArray[Any] | None:
    """In microseconds, which reach the registries' 9999-12-31. What even they cannot hold is no time."""
    if (np.abs(numbers) > _MOST_SECONDS / scale.seconds).any():
        return None
    whole, fraction = np.divmod(numbers, 1)
    unit = round(scale.seconds * 1e6)
    elapsed = whole.astype("timedelta64[us]") * unit + np.rint(fraction * unit).astype("timedelta64[us]")
    return np.asarray(elapsed if scale.origin is None else np.datetime64(scale.origin, "us") + elapsed)
