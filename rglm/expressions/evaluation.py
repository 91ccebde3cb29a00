"""Evaluating R expressions on a table. Only the whitelist and the user's `env` can be called."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from rglm.arrays import Floats
from rglm.data.columns import read_column, refuse_lazy, to_pandas
from rglm.data.dates import Dates
from rglm.data.factors import logical, text_factor, with_levels
from rglm.data.narrow import narrowed, widened
from rglm.data.tables import Table
from rglm.data.values import Columns, Factor, Range, Value, complete_range, length, surely_complete
from rglm.errors import RglmError
from rglm.expressions.functions.numbers import side_by_side
from rglm.expressions.invocation import Invocation
from rglm.expressions.memory import Memory, kind_of
from rglm.expressions.operands import Operand
from rglm.expressions.operators import BINARY, UNARY
from rglm.expressions.summaries import State
from rglm.expressions.whitelist import FUNCTIONS, REST, parameters_of, unknown_function
from rglm.formula.parser import parse_expression
from rglm.formula.syntax import (
    Binary,
    Call,
    Logical,
    Name,
    Node,
    Null,
    Number,
    Parenthesised,
    Text,
    Unary,
    children,
    deparse,
    fold,
    unbracket,
)

_BUILT_IN: dict[str, Node] = {"T": Logical(True), "F": Logical(False), "pi": Number(np.pi)}
_ROWS_TRIED_APART = 1000


class Scope:
    """A table, with what is remembered from a fit. A name is a column, else in `env`, else T, F or pi.

    Summaries that `memory` lacks are learned from the table, through `state`. `env` is None for a function
    that has no such argument, so that no error advises it.
    """

    def __init__(self, table: Table, memory: Memory, env: Mapping[str, object] | None = None) -> None:
        if env is not None and not isinstance(env, Mapping):
            raise RglmError(f"env must be a dict of names and values, not a {type(env).__name__}.")
        self.table = table
        self.state = State(memory.learned, open_ends=memory.open_ends)
        self.columns: dict[str, Value] = {}
        self.complete: dict[str, Range] = {}  # The ranges of the columns that have no gaps.
        self.ranges = memory.ranges  # Those within which a fit has accepted every number.
        self._fitted, self._kinds = memory, memory.kinds
        self._offered, self._takes_env = env or {}, env is not None
        self._env = dict(memory.env)
        self._unrepeatable = set(memory.unrepeatable)

    def memory(self, columns: Mapping[str, Value]) -> Memory:
        """What is needed to evaluate the same expressions, which use `columns`, on other rows."""
        kinds = {
            name: self._kinds[name] if name in self._kinds else kind_of(value)
            for name, value in columns.items()
        }
        zones = {name: value.zone for name, value in columns.items() if isinstance(value, Dates)}
        zones |= {name: zone for name, zone in self._fitted.zones.items() if name in self._kinds}
        unrepeatable, state = frozenset(self._unrepeatable), self.state
        return Memory(state.learned, kinds, self._env, unrepeatable, state.open_ends, zones, self.ranges)

    def variable(self, node: Node) -> Operand:
        """An expression that must have a value for each row."""
        operand = self._evaluate(node)
        if not operand.per_row:
            raise RglmError(
                f"{operand.text} is a constant, but a value is needed for each row. "
                "Name a column without quotes; for the smaller of two in each row, use pmin, not min."
            )
        return operand

    def narrow_variable(self, node: Name) -> Operand:
        """A bare column, stored narrow if it can be. Nothing may compute with the operand."""
        operand = self.variable(node)
        self.columns[node.name] = narrowed(self.columns[node.name])
        return operand._replace(value=self.columns[node.name])

    def argument(self, role: str, given: object, *, identifiers: bool = False) -> Operand:
        """`weights=` and its kin: an expression, an array by position or a Series by its index."""
        if not isinstance(given, str | Node):
            return Operand(self.table.read_beside(given, role, identifiers=identifiers), Name(role), True)
        node = self.expression(given) if isinstance(given, str) else given
        if identifiers and isinstance(node, Binary) and node.operator in ("+", ":", "*", "/"):
            raise RglmError(
                f"{role} takes one column, not {deparse(node)}. For the combinations of two, write "
                "interaction(a, b); for arithmetic, I(...)."
            )
        operand = self._evaluate(node)
        if identifiers and isinstance(node, Name) and isinstance(operand.value, np.ndarray):
            exact = self.table.read(node.name, identifiers=True)
            return operand._replace(value=exact) if isinstance(exact, Factor) else operand
        if not operand.per_row and length(operand.value) == 1:
            return operand._replace(value=operand.value[np.zeros(self.table.size, np.intp)], per_row=True)
        return operand if operand.per_row else self.variable(node)

    def numbers(self, node: Node) -> Floats:
        """An expression's numbers, however many: the breaks of a `cut`, say."""
        return self._evaluate(node).numbers("A constant")

    def surely_complete(self, operand: Operand) -> bool:
        """Whether the operand is sure to have no missing or infinite value."""
        # An array given as weights= is named after its role, and has no source.
        is_column = isinstance(operand.node, Name) and bool(operand.sources)
        return (is_column and operand.sources[0] in self.complete) or surely_complete(operand.value)

    def expression(self, text: str) -> Node:
        """A column's name needs no backticks when it stands alone."""
        if text.isidentifier() or text not in self.table.names:
            return unbracket(parse_expression(text))
        return Name(text)

    def _evaluate(self, node: Node) -> Operand:
        if isinstance(node, Name):
            return self._look_up(node)
        with np.errstate(all="ignore"):  # Undefined results are recorded as faults instead.
            return fold(node, self._combine, self._branches)

    def _look_up(self, node: Name) -> Operand:
        name = node.name
        if name not in self.columns:
            known = self._env.get(name)
            value = self.table.read(name) if known is None or callable(known) else None
            if value is None and not self._is_column(self._offered.get(name)):
                return Operand(self.constant(name), node)
            if value is None:
                value = self.table.read_beside(self._offered[name], name)
            value = self.columns[name] = self._fitted.conformed(name, value)
            if type(value) is np.ndarray and (found := complete_range(value)):  # While it is in the cache.
                self.complete[name] = found
        return Operand(widened(self.columns[name]), node, True, (name,))

    def _is_column(self, offered: object) -> bool:
        refuse_lazy(offered, "A value in env")
        if isinstance(offered, pd.Series):
            return len(offered) >= self.table.size
        return isinstance(offered, Sized) and is_list_like(offered) and len(offered) == self.table.size

    def constant(self, name: str) -> Value:
        """The value of a name that is not a column."""
        if name not in self._env and name in self._offered and not callable(self._offered[name]):
            value = read_column(self._offered[name], name)
            self._env[name] = value[np.arange(length(value))]  # A copy, which later edits do not reach.
        known = self._env.get(name)
        if known is not None and not callable(known):
            return known
        if name in _BUILT_IN and name not in self._kinds:
            return self._combine(_BUILT_IN[name], []).value
        error = self.table.lacks(name)
        if self._takes_env:
            raise RglmError(f"{error} Values from outside the data are passed with env=.")
        raise error

    def _users_function(self, name: str) -> Callable[..., object] | None:
        function = self._env.get(name, self._offered.get(name))
        if not callable(function):
            return None
        self._env[name] = function
        return function

    def _branches(self, node: Node) -> Sequence[Node]:
        """The children that are evaluated."""
        if not isinstance(node, Call) or self._users_function(node.function):
            return children(node)
        if node.function not in FUNCTIONS:
            raise unknown_function(node, self.table.names)
        arguments = zip(parameters_of(node), children(node), strict=True)
        return [child for parameter, child in arguments if not _as_written(node, parameter, child)]

    def _combine(self, node: Node, operands: list[Operand]) -> Operand:
        match node:
            case Name():
                return self._look_up(node)
            case Number():
                return Operand(np.array([node.value], dtype=float), node)
            case Text():
                return Operand(text_factor(np.zeros(1, dtype=np.int8), [node.value]), node)
            case Logical():
                return Operand(logical(np.array([bool(node.value)]), np.array([node.value is None])), node)
            case Null():
                raise RglmError("NULL is not a value. For a missing one, write NA.")
            case Parenthesised():
                return operands[0]
        call = Invocation(node, self.state, {}, faults=[fault for part in operands for fault in part.faults])
        per_row = any(operand.per_row for operand in operands)
        if isinstance(node, Unary | Binary):
            call.rest = operands
            value = (UNARY if isinstance(node, Unary) else BINARY)[node.operator](call)
        elif function := self._users_function(node.function):
            value = self._call_users(function, node, operands)
        else:
            _bind(call, node, operands)
            value = FUNCTIONS[node.function].compute(call)
            per_row = per_row and not FUNCTIONS[node.function].summary
        sources = tuple(dict.fromkeys(name for operand in operands for name in operand.sources))
        return Operand(value, node, per_row, sources, tuple(call.faults) if per_row else ())

    def _call_users(self, function: Callable[..., object], node: Call, operands: list[Operand]) -> Value:
        def on_rows(rows: slice) -> Value:
            values = [_for_python(operand, rows) for operand in operands]
            pairs = list(zip([argument.name for argument in node.arguments], values, strict=True))
            named = {name: value for name, value in pairs if name}
            return _from_python(function(*(value for name, value in pairs if not name), **named), node)

        if node in self._unrepeatable:
            raise RglmError(
                f"{deparse(node)} gives each row a value that depends on the other rows, so it cannot be "
                "applied to new ones. Make a column of it, or write it with mean(), sd() or quantile()."
            )
        value, size = on_rows(slice(None)), self.table.size
        if not any(operand.per_row for operand in operands):
            return value
        if length(value) != size:
            raise RglmError(
                f"{deparse(node)} must give a value for each of the {size:,} rows, not {length(value):,}."
            )
        if size > 1 and not _repeats(on_rows, value, slice(min(size // 2, _ROWS_TRIED_APART))):
            self._unrepeatable.add(node)
        return value


def _as_written(call: Call, parameter: str, child: Node) -> bool:
    return isinstance(child, Null) or parameter in FUNCTIONS[call.function].unevaluated


def _bind(call: Invocation, node: Call, operands: list[Operand]) -> None:
    given, unevaluated, evaluated = {}, {}, iter(operands)
    for parameter, argument in zip(parameters_of(node), node.arguments, strict=True):
        if _as_written(node, parameter, argument.value):
            unevaluated[parameter] = argument.value
        elif parameter == REST:
            call.rest.append(next(evaluated))
            call.rest_names.append(argument.name)
        else:
            given[parameter] = next(evaluated)
    call.given, call.unevaluated = given, unevaluated


def _for_python(operand: Operand, rows: slice) -> Any:
    """A copy for the user's function: an array, a Series of labels, or a single value."""
    value = operand.value[rows] if operand.per_row else operand.value
    if isinstance(value, Columns):
        return value.values.T.copy()
    plain = to_pandas(value)
    if not operand.per_row and len(plain) == 1:
        return int(plain[0]) if isinstance(plain[0], float) and plain[0].is_integer() else plain[0]
    return plain if isinstance(plain, np.ndarray) else pd.Series(plain)


def _from_python(result: Any, node: Call) -> Value:
    if np.ndim(result) != 2:
        return read_column(result, deparse(node))
    suffixes = tuple(map(str, result.columns)) if isinstance(result, pd.DataFrame) else None
    return side_by_side(np.array(np.transpose(result), dtype=float, order="C"), suffixes)


def _repeats(on_rows: Callable[[slice], Value], value: Value, rows: slice) -> bool:
    """Whether a function gives some rows the same values when it sees only them."""
    try:
        alone, together = on_rows(rows), value[rows]
    except (ValueError, IndexError):  # It needs the other rows, or an array of its own that matches them.
        return False
    if isinstance(alone, Factor) and isinstance(together, Factor):
        return np.array_equal(with_levels(alone, together.levels).codes, together.codes)
    first, second = (part.values if isinstance(part, Columns) else part for part in (alone, together))
    if isinstance(first, Factor) or isinstance(second, Factor):
        return False
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
