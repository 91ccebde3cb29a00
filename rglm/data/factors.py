"""Making factors, and moving their codes from one set of levels to another."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rglm.arrays import Bools, Floats, Ints
from rglm.data.values import Factor
from rglm.formula.syntax import deparse_number

LOGICAL_LEVELS = ("FALSE", "TRUE")
# What web pages and word processors leave in text: soft hyphens, spaces of no width and marks of direction.
_INVISIBLE = re.compile(r"[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Fixed-width exports pad with NUL. Joiners are part of the spelling inside a Persian or Indic word.
_PADDING = "\x00\u200c\u200d"
# Above this, float64 cannot tell neighbouring whole numbers apart.
LARGEST_EXACT = 2.0**53


def code_type(levels: int) -> type[np.signedinteger[Any]]:
    """The narrowest type that holds the codes."""
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int32


def logical(truth: Bools, missing: Bools | None = None) -> Factor:
    codes = truth.astype(np.int8)
    if missing is not None:
        codes[missing] = -1
    return Factor(codes, LOGICAL_LEVELS, "logical")


def number_label(number: float) -> str:
    """A number as the label of a level. Whole numbers are written out, as R writes integers."""
    return str(int(number)) if float(number).is_integer() else deparse_number(float(number))


def clean_label(label: str) -> str:
    """Text without surrounding spaces or invisible marks, and with one spelling for each accented letter."""
    label = label if label.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", label))
    return label.strip().strip(_PADDING).strip()


def alphabetical(labels: Sequence[str]) -> tuple[str, ...]:
    """The distinct labels, sorted without regard to case; blanks are left out."""
    distinct = sorted(filter(None, set(labels)), reverse=True)  # Lower case first on a tie, as in R.
    return tuple(sorted(distinct, key=lambda label: unicodedata.normalize("NFD", label.casefold())))


def relabel(codes: Ints, labels: Sequence[str | None], levels: Sequence[str]) -> Ints:
    """Codes into `labels` as codes into `levels`. A label that is not among them becomes missing."""
    places: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
    lookup = np.array([*(places.get(label, -1) for label in labels), -1], dtype=code_type(len(levels)))
    # Indexing casts narrow codes in small buffers, where `take` would widen them all at once.
    return lookup[codes]


def with_levels(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """The factor on other levels, matched by label. Values that are not among them become missing."""
    if factor.levels == levels:
        return factor
    return replace(factor, codes=relabel(factor.codes, factor.levels, levels), levels=levels)


def led_by(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """The factor on `levels`, followed by any others that it has."""
    return (
        factor if factor.levels == levels else with_levels(factor, (*dict.fromkeys(levels + factor.levels),))
    )


def text_factor(codes: Ints, labels: Sequence[str]) -> Factor:
    """Text as a factor: trimmed, in alphabetical order, with blanks missing."""
    cleaned = [clean_label(label) for label in labels]
    levels = alphabetical(cleaned)
    return Factor(relabel(codes, cleaned, levels), levels, "text")


def number_factor(numbers: Floats) -> Factor:
    """Numbers as a factor, in ascending order."""
    with np.errstate(invalid="ignore"):
        small = numbers.astype(np.int8)
    if len(small) and small.min() >= 0 and np.array_equal(small, numbers):  # Codes already: no hashing.
        return without_unused(Factor(small, tuple(map(str, range(int(small.max()) + 1)))))
    codes, distinct = pd.factorize(numbers)
    labels = [number_label(number) for number in distinct.tolist()]
    levels = tuple(dict.fromkeys(labels[place] for place in np.argsort(distinct)))
    return Factor(relabel(codes, labels, levels), levels)


def observed_levels(factor: Factor) -> tuple[str, ...]:
    """The levels that occur."""
    count = len(factor.levels)
    head = factor.codes[: max(1024, 16 * count)]
    seen = _occurring(head, count)
    if all(seen):
        return factor.levels
    if len(head) < len(factor.codes):
        if seen.count(False) > 16:
            seen = _occurring(factor.codes, count)
        else:
            seen = [found or bool((factor.codes == code).any()) for code, found in enumerate(seen)]
    return tuple(level for level, found in zip(factor.levels, seen, strict=True) if found)


def _occurring(codes: Ints, count: int) -> list[bool]:
    seen = np.zeros(count + 1, dtype=bool)  # The spare place takes the missing code.
    seen[codes] = True
    found: list[bool] = seen.tolist()
    return found[:-1]


def without_unused(factor: Factor) -> Factor:
    return with_levels(factor, observed_levels(factor))


def by_level(factor: Factor, values: Sequence[Any] | NDArray[Any], missing: Any) -> NDArray[Any]:
    """For each row, the value of its level."""
    return np.array([*values, missing])[factor.codes]


def label_number(label: str) -> float:
    """The number that a label spells, or NaN."""
    try:
        return np.nan if "_" in label else float(label)
    except ValueError:
        return np.nan


def spelt_numbers(factor: Factor) -> Floats:
    """The numbers that a factor's labels spell, NaN for other labels. A logical counts as 0 and 1."""
    numbers = [0.0, 1.0] if factor.origin == "logical" else [label_number(level) for level in factor.levels]
    return by_level(factor, numbers, np.nan)
