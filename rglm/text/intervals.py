"""Levels that are ranges of a number: their order, and how they are written on the page."""

import re
from collections.abc import Sequence
from math import inf

from rglm.data.factors import alphabetical
from rglm.text import numbers
from rglm.text.numbers import MINUS
from rglm.text.style import Style

_END = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?|-?[Ii]nf"
_INTERVAL = re.compile(rf"([(\[])({_END}), ?({_END})([)\]])")
_NUMBER = r"\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?"
_BELOW, _ABOVE = r"<=?|≤|under|below|less than|up to", r">=?|≥|over|above|more than"
_BAND = re.compile(rf"(?i:(?P<below>{_BELOW})|(?P<above>{_ABOVE}))? ?[$£€]?(?P<start>{_NUMBER})(?P<rest>.*)")
_FILLING = re.compile(rf"{_NUMBER}|[\W_]|\b(?:to|and|or|over|above|more|older|plus|under|less)\b")
_GROUPS = {3: "Tertile", 4: "Quartile", 5: "Quintile", 10: "Decile"}


def reading_order(levels: Sequence[str]) -> tuple[str, ...]:
    """Bands such as 5-9 and 30-49 by their numbers, where only the alphabet has ordered them.

    The first level may have been put there as the reference. Levels without a number go last.
    """
    given = tuple(levels)
    bands = {level: found for level in given if (found := _BAND.fullmatch(level))}
    units = {_FILLING.sub("", band["rest"].lower()).removesuffix("s") for band in bands.values()}
    if len(bands) < max(2, len(given) - 2) or len(units - {""}) > 1:  # 6 months is less than 2 years.
        return given

    def start(level: str) -> tuple[float, int]:
        if (band := bands.get(level)) is None:
            return inf, 0
        return float(band["start"].replace(",", "")), -1 if band["below"] else int(bool(band["above"]))

    def is_scrambled(some: tuple[str, ...]) -> bool:
        starts = [start(level) for level in some if level in bands]
        return some in (alphabetical(some), tuple(sorted(some))) and starts != sorted(starts)

    return tuple(sorted(given, key=start)) if is_scrambled(given) or is_scrambled(given[1:]) else given


def in_words(levels: Sequence[str], style: Style, quantile_groups: int = 0) -> dict[str, str]:
    """The intervals of R's or pandas' `cut` in words, and other levels' >= and <= as signs."""
    intervals = [found for level in levels if (found := _INTERVAL.fullmatch(level))]
    if len(intervals) < len(levels):
        return {level: level.replace(">=", "≥").replace("<=", "≤") for level in levels}
    if quantile_groups == len(levels) and quantile_groups in _GROUPS:
        name = _GROUPS[quantile_groups]
        return {
            interval[0]: f"{name} {number} ({_quantile_range(interval, number, len(levels), style)})"
            for number, interval in enumerate(intervals, 1)
        }
    # In full, the digits of 1.23e+03 would pass for an exact break.
    if any("e" in level for level in levels):
        return {}
    return {interval[0]: _range(*interval.groups(), style=style) for interval in intervals}


def _quantile_range(interval: re.Match[str], number: int, groups: int, style: Style) -> str:
    """The outer groups are open, since their ends are only the sample's extremes."""
    opening, low, high, closing = interval.groups()
    return _range(
        opening, "-inf" if number == 1 else low, "inf" if number == groups else high, closing, style=style
    )


def _range(opening: str, low: str, high: str, closing: str, *, style: Style) -> str:
    """50 to <60 for [50,60), and ≥80 for [80,Inf)."""
    above, below = ">" if opening == "(" else "", "<" if closing == ")" else ""
    start, end = (numbers.quantity(float(text), style) for text in (low, high))
    if start == f"{MINUS}∞":
        return f"{below or '≤'}{end}"
    return f"{above or '≥'}{start}" if end == "∞" else f"{above}{start} to {below}{end}"
