"""Text that should not become dummy variables: numbers, dates, identifiers, labels in two letter cases."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from rglm.errors import RglmError, listing, warn

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?(?:\d[\d.,'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)? ?[%$€£)]?")
# "<5", "10 mg", "08:30" and "120/80" make sound labels, until there are too many of them to be anything but
# measurements. Ordinals, stages and serotypes ("12th", "2b", "19F") are labels however many there are.
_MEASUREMENT = re.compile(
    r"(?!\d+(?:st|nd|rd|th|[a-eA-Z])$)"
    rf"(?:[<>≤≥~]?=? ?{_NUMBER.pattern}|\d{{1,3}}[:/]\d{{2,3}}(?::\d\d)?) ?[^\d\s]{{0,8}}"
)
_MANY_MEASUREMENTS = 15
_DECIMAL = re.compile(r"[<>≤≥]?=? ?-?\d*[.,]\d+")
_MANY_DECIMALS = 6
# ICD-9's supplementary codes show that the "410.1" beside them is a code too.
_ICD_9 = re.compile(r"[VE]\d\d[\d.]*")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d{{1,2}},? \d{{4}})"
    r"(?:[ T]\d{1,2}:\d\d.*)?",
    re.IGNORECASE,
)
_MISSING_MARK = re.compile(r"[-–—.?*]+|\.[a-z]|#.+|<na>|n[./]?a\.?|nan|nat|null", re.IGNORECASE)
# What Stata, SAS, Excel and astype(str) write for a missing value. "NA", "None" and "-" may be real labels.
_NEVER_A_LABEL = re.compile(r"\.[a-z]?|\?|nan|NaN|NaT|<NA>|#(?:N/A|NULL!|VALUE!|DIV/0!|REF!|NUM!|NAME\?)")
_SLIPS = "letter case, spacing or punctuation"
_FEWEST_IDENTIFIERS = 20
_LONGEST_TYPED = 200
_LABELS_EXAMINED = 1000
# In a list of codes (I21, C10AA, SWE, III), one that does not occur is no slip for its neighbour.
_CODE = re.compile(r"[A-Z]{1,3}|\S*\d\S*")
_SPACING_AND_ACCENTS = re.compile(r"[\s\u0300-\u036f]|(?<=[^\W\d])[-_.,'/]+(?=\s*[^\W\d])")


def check_text(name: str, levels: tuple[str, ...], people: float, in_table: tuple[str, ...]) -> None:
    """Refuse a text predictor, with these observed `levels`, that is not a set of categories.

    The value that made numbers into text may be in a row that was left out, so it is sought `in_table`.
    """
    if _disguised(_spread(levels)):
        check_not_numbers(name, in_table, advise_factor=True)
        check_not_numbers(name, levels, advise_factor=True)
    if looks_like_identifiers(len(levels), people):
        raise RglmError(
            f"{name} looks like an identifier or free text: it has {len(levels):,} different values "
            f"({_quoted(levels, 3)}) in {people:,.0f} rows. Leave it out of the formula, or write "
            f"factor({name}) to give each value a coefficient."
        )
    check_one_case(name, levels)
    check_no_marks(name, levels, f"write factor({name})")


def looks_like_identifiers(labels: int, people: float) -> bool:
    return labels >= _FEWEST_IDENTIFIERS and labels > people / 2


def check_no_marks(name: str, levels: Iterable[str], insist: str) -> None:
    """Refuse marks for a missing value, which would be taken for a category."""
    if marks := [level for level in levels if len(level) < 8 and _NEVER_A_LABEL.fullmatch(level)]:
        raise RglmError(
            f"{name} has the label {_quoted(marks)}, which usually marks a missing value. Read the file "
            f"again with na_values={marks!r}, or replace it with None; if it is a real category, {insist}."
        )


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
    elif len(others) > len(levels) / 2:
        remedy = "Take out the units or other signs, and convert it with pd.to_numeric"
    elif others:
        remedy = "Correct those, or read the file again with na_values= if they mean missing"
    else:
        remedy = (
            "Convert it with pd.to_numeric, or if blank cells hold spaces read it with skipinitialspace=True"
        )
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


def near_label(absent: Collection[str], levels: Iterable[str]) -> tuple[str, str] | None:
    """One of the `absent` labels, and the level that differs from it by a slip of the hand, if any does."""
    slips = {spelling: label for label in absent for spelling in _near_spellings(label)}
    if slips:
        for level in levels:
            if shared := slips.keys() & _near_spellings(level):
                return slips[min(shared)], level
    return None


def _near_spellings(label: str) -> set[str]:
    """The bare label, and it less each letter. Labels share one if a letter is added, changed or moved."""
    bare = _SPACING_AND_ACCENTS.sub("", unicodedata.normalize("NFD", _plain(label)))
    # In Chinese or Japanese a character is a word, and has no letter case.
    letters = [place for place, letter in enumerate(bare) if letter.islower()]
    if _CODE.fullmatch(label) or not 3 <= len(letters) <= _LONGEST_TYPED:
        return {bare}
    return {bare, *(bare[:place] + bare[place + 1 :] for place in letters)}


def _spread(levels: tuple[str, ...]) -> tuple[str, ...]:
    return levels[:: len(levels) // _LABELS_EXAMINED + 1]


@lru_cache(maxsize=64)
def _disguised(levels: tuple[str, ...]) -> str | None:
    meant = [level for level in levels if not _MISSING_MARK.fullmatch(level)]
    if sum(bool(_DATE.fullmatch(level)) for level in meant) > len(meant) / 2:
        return "dates"
    if meant and all(_NUMBER.fullmatch(level) for level in meant):
        return "numbers"
    if any(map(_ICD_9.fullmatch, meant)):
        return None
    measurements = [level for level in meant if _MEASUREMENT.fullmatch(level)]
    decimals = [level for level in measurements if _DECIMAL.fullmatch(level)]
    many = len(measurements) >= _MANY_MEASUREMENTS or len(decimals) >= _MANY_DECIMALS
    return "numbers" if many and len(measurements) > len(meant) / 2 else None


def _case_twins(levels: tuple[str, ...]) -> str:
    keys = [_plain(level) for level in levels]
    if len(set(keys)) == len(levels):
        return ""
    spellings = defaultdict(list)
    for key, level in zip(keys, levels, strict=True):
        spellings[key].append(repr(level))
    return listing([" / ".join(group) for group in spellings.values() if len(group) > 1])


def _plain(label: str) -> str:
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).replace("’", "'").replace("–", "-")
    return " ".join(label.casefold().split()).rstrip(".")


def _quoted(labels: tuple[str, ...] | list[str], most: int = 6) -> str:
    return listing([repr(label[:40]) for label in labels], most)
