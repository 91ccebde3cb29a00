"""How a column from `read_labelled` carries what its file said, since a `merge` drops pandas' `attrs`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import RglmError, listing

# The key in `attrs` of the columns whose codes for missing the user has listed.
SETTLED_COLUMNS = "settled_columns"
_MARK = " [labelled: "
_MARKED = re.compile(rf"(?P<code>-?[\d.e+-]+){re.escape(_MARK)}(?P<label>.*)\]", re.DOTALL)


def coded_categories(codes: Mapping[str, float]) -> "pd.Index[str]":
    """Labels that keep their codes, in the name of the index: the one thing that goes wherever they go."""
    return pd.Index(list(codes), name=frozenset(codes.items()))


def file_codes(categories: "pd.Index[Any]") -> dict[str, float] | None:
    """The number that each label stood for, if these came from `coded_categories`."""
    return dict(categories.name) if isinstance(categories.name, frozenset) else None


class Settled(np.ndarray[Any, np.dtype[np.float64]]):
    """Numbers that the user has declared to be values, however much they look like codes for missing."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def marked(code: str, label: str) -> str:
    """A labelled code among plain numbers. As text, no library can take it for an amount."""
    return f"{code}{_MARK}{label}]"


def refuse_marked(name: str, levels: Iterable[str]) -> None:
    """Refuse a column whose labelled codes have not been declared either missing or values."""
    found = [match for level in levels if _MARK in level and (match := _MARKED.fullmatch(level))]
    if not found:
        return
    codes, labels = [match["code"] for match in found], [match["label"] for match in found]
    pairs = [f"{code} = {label}" for code, label in zip(codes, labels, strict=True)]
    raise RglmError(
        f"{name} holds numbers, and its file gives some of them labels: {listing(pairs)}. Tell read_labelled "
        f"which stand for a missing value: missing={labels[:6]!r} for the whole file, or "
        f"missing={{{name!r}: [{', '.join(codes[:6])}]}} for this column. If all are real values, write "
        f"missing={{{name!r}: []}}."
    )
