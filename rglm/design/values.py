"""The three kinds of value that a column or a formula's variable can have."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from rglm.arrays import Floats, Ints

Selection: TypeAlias = slice | Ints


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """Categories as integer codes into `levels`; -1 is missing.

    `origin` says who chose the order of the levels: "text" was sorted by rglm, "logical" is FALSE then
    TRUE, and "declared" came from a Categorical or a call such as `factor`.
    """

    codes: Ints
    levels: tuple[str, ...]
    origin: Literal["text", "logical", "declared"] = "declared"
    ordered: bool = False

    def __getitem__(self, rows: Selection) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.origin, self.ordered)


@dataclass(frozen=True, slots=True, eq=False)
class Columns:
    """Several numeric columns under one label, as from `poly` or `cbind`; `values[j]` is column j."""

    values: Floats
    suffixes: tuple[str, ...]

    def __getitem__(self, rows: Selection) -> "Columns":
        return Columns(self.values[:, rows], self.suffixes)


# A plain numeric variable is a one-dimensional float64 array in which NaN is missing.
Value: TypeAlias = Floats | Factor | Columns
