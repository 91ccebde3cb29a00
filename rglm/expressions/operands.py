"""What an expression evaluates to, and how a function reads its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.data.checks.text import check_not_numbers
from rglm.data.dates import Dates, date_factor
from rglm.data.factors import number_factor, observed_levels, spelt_numbers, without_unused
from rglm.data.values import Columns, Factor, Value, length, missing_rows, surely_complete
from rglm.errors import RglmError, listing
from rglm.formula.printing import deparse
from rglm.formula.syntax import Node

if TYPE_CHECKING:
    from rglm.expressions.summaries import State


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


@dataclass(slots=True)
class Invocation:
    """One use of a function or operator, with its arguments matched to its parameters.

    `rest` holds what `...` took, with any names in `rest_names`; `unevaluated` holds NULLs and
    arguments that are read as written. A function adds to `faults` the rows that it cannot evaluate.
    """

    node: Node
    state: "State"
    given: Mapping[str, Operand]
    rest: list[Operand] = field(default_factory=list)
    rest_names: list[str | None] = field(default_factory=list)
    unevaluated: Mapping[str, Node] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    def __contains__(self, parameter: str) -> bool:
        return parameter in self.given

    def __getitem__(self, parameter: str) -> Operand:
        if parameter not in self.given:
            raise self.error(f"the argument {parameter} is missing.")
        return self.given[parameter]

    def error(self, problem: str) -> RglmError:
        return RglmError(f"In {deparse(self.node)}, {problem}")

    def numbers(self, parameter: str) -> Floats:
        return self[parameter].numbers(self.node)

    def constant(self, parameter: str) -> Operand:
        if self[parameter].per_row:
            raise self.error(f"{parameter} must be a constant, but {self[parameter].text} varies by row.")
        return self[parameter]

    def constants(self, parameter: str) -> Floats:
        """A setting that is one or more numbers."""
        numbers = self.constant(parameter).numbers(self.node)
        if np.isnan(numbers).any():
            raise self.error(f"{parameter} has a missing value.")
        return numbers

    def number(self, parameter: str, default: float | None = None) -> float:
        if default is not None and parameter not in self:
            return default
        numbers = self.constants(parameter)
        if len(numbers) != 1 or np.isinf(numbers[0]):
            raise self.error(f"{parameter} must be one finite number.")
        return float(numbers[0])

    def whole(self, parameter: str, allowed: range, default: int | None = None) -> int:
        number = self.number(parameter, default)
        if number != int(number) or int(number) not in allowed:
            raise self.error(f"{parameter} must be a whole number from {allowed[0]} to {allowed[-1]:,}.")
        return int(number)

    def flag(self, parameter: str, default: bool = False) -> bool:
        return bool(self.number(parameter, float(default)))

    def labels(self, parameter: str) -> list[str]:
        """A setting that is one or more labels; numbers count as their labels, and NA as a blank."""
        factor = self.constant(parameter).factor()
        return [factor.levels[code] if code >= 0 else "" for code in factor.codes.tolist()]

    def refuse(self, rows: Bools, culprit: Operand, problem: str, remedy: str) -> None:
        """Record a fault, if there is one. In a constant it is an error at once."""
        if not rows.any():
            return
        if not culprit.per_row:
            raise RglmError(f"{deparse(self.node)} {problem}: {culprit.text} is {culprit.shown(rows)}.")
        self.faults.append(Fault(rows, self.node, culprit, problem, remedy))

    def defined(self, result: Value, *inputs: Operand) -> Value:
        """`result`, with a fault for each row in which it is missing though its inputs are not."""
        if not surely_complete(result):
            rows = missing_rows(result)
            for operand in inputs:
                rows = rows & ~missing_rows(operand.value)
            culprit = next((operand for operand in inputs if operand.per_row), inputs[0])
            remedy = "Correct those values, set them to missing, or leave the rows out with subset=."
            self.refuse(rows, culprit, "is not defined", remedy)
        return result

    def common_length(self, *operands: Operand) -> int:
        """The length of an element-wise result. R would recycle `x == c(1, 2)`, which is never meant."""
        rows = [operand for operand in operands if operand.per_row]
        size = max(length(operand.value) for operand in rows or operands)
        for operand in operands:
            count = length(operand.value)
            if not operand.per_row and count != 1 and (rows or count != size):
                raise self.error(
                    f"{operand.text} has {count} values where one is needed. "
                    "To test for any of several values, use %in%."
                )
        return size


class Function(NamedTuple):
    """An entry of the whitelist.

    `parameters` are R's, in R's order. A `summary` gives a constant, whatever it is given. The
    `unevaluated` ones are passed as written. With `named_rest`, what `...` takes may have names.
    """

    compute: Callable[[Invocation], Value]
    parameters: str
    summary: bool = False
    unevaluated: tuple[str, ...] = ()
    named_rest: bool = False
