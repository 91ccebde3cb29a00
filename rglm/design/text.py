"""Text that should not become dummy variables: numbers, dates, identifiers, labels in two letter cases."""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache

from rglm.errors import RglmError, listing, warn

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)? ?[%$€£)]?")
# "<5" and "10 mg" make sound labels, until there are too many of them to be anything but measurements.
_MEASUREMENT = re.compile(rf"[<>≤≥~]?=? ?{_NUMBER.pattern} ?[^\d\s]{{0,8}}")
_MANY_MEASUREMENTS = 15
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}[- ]?{_MONTH}[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}})"
    r"(?:[ T]\d{1,2}:\d\d.*)?",
    re.IGNORECASE,
)
_MISSING_MARK = re.compile(r"[-–—.?*]+|\.[a-z]|#.+|<na>|n[./]?a\.?|nan|nat|null", re.IGNORECASE)
_SLIPS = "letter case, width or a final stop"
_FEWEST_IDENTIFIERS = 20
_LABELS_EXAMINED = 1000


def check_text(name: str, levels: tuple[str, ...], people: float, in_table: tuple[str, ...]) -> None:
    """Refuse a text predictor, with these observed `levels`, that is not a set of categories.

    The value that made numbers into text may be in a row that was left out, so it is sought `in_table`.
    """
    if _disguised(_spread(levels)):
        check_not_numbers(name, in_table, advise_factor=True)
        check_not_numbers(name, levels, advise_factor=True)
    if len(levels) >= _FEWEST_IDENTIFIERS and len(levels) > people / 2:
        raise RglmError(
            f"{name} looks like an identifier or free text: it has {len(levels):,} different values "
            f"({_quoted(levels, 3)}) in {people:,.0f} rows. Leave it out of the formula, or write "
            f"factor({name}) to give each value a coefficient."
        )
    check_one_case(name, levels)


def check_not_numbers(name: str, levels: tuple[str, ...], *, advise_factor: bool = False) -> None:
    """Refuse numbers or dates that are stored as text."""
    kind = _disguised(_spread(levels))
    if kind is None:
        return
    pattern = _DATE if kind == "dates" else _NUMBER
    others = [level for level in levels if not pattern.fullmatch(level)]
    examples = [level for level in levels if pattern.fullmatch(level)] or others
    commas = [level for level in examples if "," in level]
    if kind == "dates":
        remedy = "Convert it with pd.to_datetime, stating the format"
    elif commas:
        remedy = "Read the file again with decimal=',' or thousands=',', whichever the comma means"
    elif others:
        remedy = "Correct those, or read the file again with na_values= if they mean missing"
    else:
        remedy = "Convert it with pd.to_numeric"
    cause = f", along with {_quoted(others)}" if 0 < len(others) < len(levels) else ""
    raise RglmError(
        f"{name} holds {kind} stored as text ({_quoted(commas or examples, 3)}){cause}. {remedy}"
        + (f"; or write factor({name}) if its values are categories." if advise_factor else ".")
    )


def check_one_case(name: str, levels: tuple[str, ...]) -> None:
    if twins := _case_twins(levels):
        raise RglmError(
            f"{name} has labels that differ only in {_SLIPS}: {twins}. Give them one spelling, for "
            f"example with .str.lower(), or write factor({name}) if they are different categories."
        )


def warn_of_two_cases(name: str, levels: tuple[str, ...]) -> None:
    if twins := _case_twins(levels):
        warn(
            f"{name} has levels that differ only in {_SLIPS}, and they are kept apart: {twins}. Give them "
            "one spelling if they are one category; if not, list them in factor(..., levels = c(...))."
        )


def _spread(levels: tuple[str, ...]) -> tuple[str, ...]:
    return levels[:: len(levels) // _LABELS_EXAMINED + 1]


@lru_cache(maxsize=64)
def _disguised(levels: tuple[str, ...]) -> str | None:
    meant = [level for level in levels if not _MISSING_MARK.fullmatch(level)]
    if sum(bool(_DATE.fullmatch(level)) for level in meant) > len(meant) / 2:
        return "dates"
    if meant and all(_NUMBER.fullmatch(level) for level in meant):
        return "numbers"
    measurements = sum(bool(_MEASUREMENT.fullmatch(level)) for level in meant)
    return "numbers" if measurements >= _MANY_MEASUREMENTS and measurements > len(meant) / 2 else None


def _case_twins(levels: tuple[str, ...]) -> str:
    keys = [unicodedata.normalize("NFKC", level).casefold().rstrip(".") for level in levels]
    if len(set(keys)) == len(levels):
        return ""
    spellings = defaultdict(list)
    for key, level in zip(keys, levels, strict=True):
        spellings[key].append(repr(level))
    return listing([" / ".join(group) for group in spellings.values() if len(group) > 1])


def _quoted(labels: tuple[str, ...] | list[str], most: int = 6) -> str:
    return listing([repr(label[:40]) for label in labels], most)
