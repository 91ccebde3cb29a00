"""What an expression evaluates to."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.data.checks.text import check_not_numbers
from rglm.data.dates import Dates, date_factor
from rglm.data.factors import number_factor, observed_levels, spelt_numbers, without_unused
from rglm.data.values import Columns, Factor, Value
from rglm.errors import RglmError, listing
from rglm.formula.syntax import Node, deparse


class Fault(NamedTuple):
    """Rows that an expression could not evaluate, as with `log(-1)`.

    They hold a missing value for now, and are refused later if nothing else takes them out of the fit.
    """

    rows: Bools
    node: Node
    culprit: "Operand"
    problem: str
    remedy: str


class Operand(NamedTuple):
    """An evaluated expression: one value for each row, or else a constant such as `c(20, 40)`.

    `sources` are the table's columns behind it.
    """

    value: Value
    node: Node
    per_row: bool = False
    sources: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()

    @property
    def text(self) -> str:
        return deparse(self.node)

    def numbers(self, user: "Node | str") -> Floats:
        """The value as numbers, for the expression or argument `user`. TRUE counts as 1."""
        value = self.value
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        if isinstance(value, Factor) and value.origin == "logical":
            return spelt_numbers(value)
        need = f"{user if isinstance(user, str) else deparse(user)} needs numbers, but {self.text}"
        if isinstance(value, Columns):
            raise RglmError(f"{need} has {len(value.suffixes)} columns.")
        if not self.per_row:
            raise RglmError(f"{need} is text.")
        if value.origin == "text":
            check_not_numbers(self.text, observed_levels(value))
        raise RglmError(
            f"{need} holds categories ({listing(value.levels)}). Compare it with one of them, as in "
            f'{self.text} == "{next(iter(value.levels), "")}", or convert the column to numbers.'
        )

    def truth(self, user: Node) -> Ints:
        """The value as 1 (true), 0 (false) or -1 (missing). Any number but zero is true."""
        if isinstance(self.value, Factor) and self.value.origin == "logical":
            return self.value.codes
        numbers = self.numbers(user)
        return np.where(np.isnan(numbers), np.int8(-1), numbers != 0)

    def factor(self) -> Factor:
        """The value as categories."""
        if isinstance(self.value, Columns):
            raise RglmError(f"{self.text} has {len(self.value.suffixes)} columns, so it cannot be a factor.")
        if isinstance(self.value, Dates):
            return date_factor(self.value)
        return self.value if isinstance(self.value, Factor) else number_factor(self.value)

    def shown(self, rows: Bools) -> str:
        """The distinct values in some rows, for a message."""
        if isinstance(self.value, Columns):
            return "out of range"
        part = self._replace(value=self.value[np.flatnonzero(rows)] if self.per_row else self.value)
        levels = without_unused(part.factor()).levels
        return listing([repr(level) for level in levels] if isinstance(self.value, Factor) else levels)
