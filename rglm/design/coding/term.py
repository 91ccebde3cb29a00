"""A coded term: which columns of the model matrix its variables produce."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.factors import code_type
from rglm.data.values import Columns, Factor, Value


@dataclass(frozen=True, slots=True, eq=False)
class Coding:
    """How a factor's levels become columns.

    `contrasts` is either the levels that get a 0/1 column (one-dimensional, so that thousands of levels
    need no square matrix) or a levels-by-columns matrix.
    """

    levels: int
    contrasts: Ints | Floats

    @property
    def width(self) -> int:
        return int(self.contrasts.shape[-1])

    def expand(self, codes: Ints) -> Floats:
        """Columns by rows."""
        if self.contrasts.ndim == 1:
            # Comparing in the narrowest type is several times faster.
            return np.asarray(self.contrasts.astype(code_type(self.levels))[:, None] == codes, dtype=float)
        return np.asarray(self.contrasts.T[:, codes], dtype=float)


@dataclass(frozen=True, slots=True, eq=False)
class CodedTerm:
    """One term of the formula. As in R, the columns of its first variable vary fastest.

    `widths` counts each variable's columns, `codings` holds the factors among the variables, and
    `columns` is the term's place in the model matrix.
    """

    label: str
    variables: tuple[str, ...]
    widths: tuple[int, ...]
    codings: Mapping[str, Coding]
    columns: range

    def expand(self, variables: Mapping[str, Value]) -> Floats:
        """The term's columns, as columns by rows. A missing level gives no NaN: mask such rows apart."""
        if len(self.variables) == 1 and isinstance(plain := variables[self.variables[0]], np.ndarray):
            return plain[None]
        return row_products([self._columns_of(label, variables[label]) for label in self.variables])

    def _columns_of(self, label: str, value: Value) -> Floats:
        return self.codings[label].expand(value.codes) if isinstance(value, Factor) else as_columns(value)


def as_columns(value: Floats | Columns) -> Floats:
    """A numeric variable as columns by rows."""
    return value.values if isinstance(value, Columns) else value[None]


def row_products(pieces: list[Floats]) -> Floats:
    """Every product of one column from each piece, those of the first piece varying fastest."""
    product = pieces[0]
    for piece in pieces[1:]:
        product = (piece[:, None] * product[None]).reshape(len(piece) * len(product), product.shape[1])
    return product
