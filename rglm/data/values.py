"""The three kinds of value that a column or a formula's variable can have."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from rglm.arrays import Bools, Floats, Ints

Selection: TypeAlias = slice | Ints
CONTRAST_NAMES = ("contr.treatment", "contr.SAS", "contr.sum", "contr.helmert", "contr.poly")
# The least and the greatest of some numbers and zero.
Range: TypeAlias = tuple[float, float]


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """Categories as integer codes into `levels`; -1 is missing.

    `origin` says who chose the order of the levels: "text" was sorted by rglm, "logical" is FALSE then
    TRUE, "declared" came from a Categorical or a call such as `factor`, and "stored" from a Polars
    Categorical or an unordered Arrow dictionary, whose order nobody chose. `contrast` is the name of the
    contrasts that `C()` chose. `file_codes` are the labels' numbers in a Stata, SPSS or SAS file.
    """

    codes: Ints
    levels: tuple[str, ...]
    origin: Literal["text", "logical", "declared", "stored"] = "declared"
    ordered: bool = False
    contrast: str | None = None
    file_codes: Mapping[str, float] | None = None

    def __getitem__(self, rows: Selection) -> "Factor":
        return self.with_codes(self.codes[rows])

    def with_codes(self, codes: Ints) -> "Factor":
        return Factor(codes, self.levels, self.origin, self.ordered, self.contrast, self.file_codes)


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Several numeric columns under one label, as from `poly` or `cbind`; `values[j]` is column j."""

    values: Floats
    suffixes: tuple[str, ...]

    def __getitem__(self, rows: Selection) -> "Columns":
        return Columns(self.values[:, rows], self.suffixes)


# A plain numeric variable is a one-dimensional float64 array in which NaN is missing.
Value: TypeAlias = Floats | Factor | Columns


def length(value: Value) -> int:
    """How many rows a value has."""
    if isinstance(value, Factor):
        return len(value.codes)
    return value.values.shape[1] if isinstance(value, Columns) else len(value)


def missing_rows(value: Value) -> Bools:
    if isinstance(value, Factor):
        return value.codes < 0
    return np.asarray(np.isnan(value.values).any(axis=0) if isinstance(value, Columns) else np.isnan(value))


def infinite_rows(value: Value) -> Bools:
    if isinstance(value, Factor):
        return np.zeros(len(value.codes), dtype=bool)
    return np.asarray(np.isinf(value.values).any(axis=0) if isinstance(value, Columns) else np.isinf(value))


def complete_range(numbers: Floats) -> Range | None:
    """The range of numbers that are all finite, or else None."""
    if not len(numbers):
        return None
    # Read as unsigned integers, NaN and negative numbers come above the rest. So one pass does for a column
    # that has neither.
    furthest = numbers.item(numbers.view(np.uint64).argmax())
    low, high = (0.0, furthest) if furthest > 0 else (furthest, max(numbers.item(numbers.argmax()), 0.0))
    return (low, high) if math.isfinite(high - low) else None


def surely_complete(value: Value) -> bool:
    """Whether one quick pass rules out missing and infinite values. Huge numbers may fail it too."""
    if isinstance(value, Factor):
        return bool(np.minimum.reduce(value.codes, initial=0) >= 0)
    numbers = value.values.ravel(order="K") if isinstance(value, Columns) else value
    if numbers.dtype.kind == "i":
        return True
    # Unlike sum, einsum never warns; unlike dot, it wakes no BLAS threads.
    return math.isfinite(np.einsum("i->", numbers))
