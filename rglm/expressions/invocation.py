"""A function that a formula may call, and how it reads its arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.data.values import Value, length, missing_rows, surely_complete
from rglm.errors import RglmError
from rglm.expressions.operands import Fault, Operand
from rglm.expressions.summaries import State
from rglm.formula.syntax import Node, deparse


@dataclass(slots=True)
class Invocation:
    """One use of a function or operator, with its arguments matched to its parameters.

    `rest` holds what `...` took, with any names in `rest_names`; `unevaluated` holds NULLs and
    arguments that are read as written. A function adds to `faults` the rows that it cannot evaluate.
    """

    node: Node
    state: State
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

    def numeric(self, parameter: str) -> Operand:
        """The argument with its value as numbers, to be summarised."""
        return self[parameter]._replace(value=self.numbers(parameter))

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
