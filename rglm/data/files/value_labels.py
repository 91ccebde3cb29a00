"""What a column's value labels make of it: categories, a scale, or numbers with codes among them."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import TypeAlias

import pandas as pd

from rglm.data.checks.missing_codes import looks_like_code
from rglm.data.columns import level_label
from rglm.data.labelled_values import coded_categories, marked

Code: TypeAlias = float | str


def as_categories(column: pd.Series, labels: Mapping[Code, str]) -> pd.Series | None:
    """The column as an ordered Categorical, if its labels cover it."""
    observed = set(column.dropna().unique()) - {""}
    if not observed or not observed <= labels.keys():
        return None
    codes = sorted(labels)
    # Two codes with one label are still two categories.
    uses = Counter(label.casefold() for label in labels.values())
    texts = [
        labels[code] if uses[labels[code].casefold()] == 1 else f"{labels[code]} ({level_label(code)})"
        for code in codes
    ]
    categories = pd.Index(texts)
    if pd.api.types.is_numeric_dtype(column):
        categories = coded_categories(dict(zip(texts, map(float, codes), strict=True)))
    places = pd.Index(codes).get_indexer(pd.Index(column))
    return pd.Series(pd.Categorical.from_codes(places, categories, ordered=True), column.index)


def as_unsettled(column: pd.Series, labels: Mapping[Code, str]) -> pd.Series | None:
    """Numbers as text that no model accepts, if some have labels that may mean "missing"."""
    observed = sorted(column.dropna().unique().tolist())
    if labels.keys().isdisjoint(observed) or _is_scale(observed, sorted(map(float, labels))):
        return None
    texts = {number: repr(number).removesuffix(".0") for number in observed}
    return column.map(texts | {code: marked(texts[code], labels[code]) for code in labels if code in texts})


def _is_scale(observed: list[float], labelled: list[float]) -> bool:
    """Whether the labels are those of a scale's two ends, and perhaps of evenly spaced points between."""
    below = [code for code in labelled if code <= observed[0]]
    above = [code for code in labelled if code >= observed[-1]]
    if not below or not above:
        return False
    low, high = below[-1], above[0]
    steps = [b - a for a, b in pairwise(code for code in labelled if low <= code <= high)]
    if len(steps) > 1 and (min(steps) < 2 or max(steps) - min(steps) > 1):
        return False
    # Every age lies between -9 = Not asked and 998 = Refused, too.
    if low < 0 and low != -high:
        return False
    # A short scale or a percentage may well have gaps.
    if high - low > 10 and high != 100 and _has_stray_end(observed, low, high):
        return False
    if looks_like_code(high) and high in observed:
        return high <= 9 and high - observed[-2] <= 1
    return not looks_like_code(high) or high <= 9


def _has_stray_end(observed: list[float], low: float, high: float) -> bool:
    """Whether an end occurs far from the other values, as 995 = Refused does beside 0 = None and 1 to 40."""
    between = [value for value in observed if low < value < high]
    gaps = {low: between[0] - low, high: high - between[-1]}
    return any(end in observed and gap > (high - low) / 3 for end, gap in gaps.items())
