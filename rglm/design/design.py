"""The design: how a formula's columns are made, for the rows of the fit or for any others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Floats
from rglm.capacity import require_room
from rglm.data.checks.missing_codes import check_codes
from rglm.data.factors import with_levels
from rglm.data.narrow import readable, stored
from rglm.data.tables import Table, ValueTable, open_table
from rglm.data.values import Columns, Factor, Value
from rglm.design.coding.contrasts import Contrast
from rglm.design.coding.term import CodedTerm
from rglm.design.exclusions import check_new_rows
from rglm.design.frame import Frame, incomplete
from rglm.errors import RglmError, listing, suggestion
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import ColumnType, Memory, conform, refuse_unseen
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Node, names_in
from rglm.formula.terms import Terms

# Few enough that a term's columns stay in the cache until they are written.
_ROWS_AT_ONCE = 32_768


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with everything that it learned from the data. It holds no rows.

    `levels` are the factors' and `sources` the table's columns behind each variable, both by label.
    `arguments` holds `weights`, `freq` and `offset`, where given: the expression, or None for an array.
    `outcome` is the response's kind.
    """

    formula: Terms
    names: tuple[str, ...]
    terms: tuple[CodedTerm, ...]
    levels: Mapping[str, tuple[str, ...]]
    sources: Mapping[str, tuple[str, ...]]
    contrasts: Mapping[str, Contrast]
    arguments: Mapping[str, Node | None]
    outcome: ColumnType
    memory: Memory

    @property
    def intercept(self) -> bool:
        return self.formula.intercept_column

    def same_state(self, other: "Design") -> bool:
        """Whether the two have the same levels, knots, centres and so on."""
        mine, theirs = (
            {key: found for key, found in design.memory.learned.items() if key[0] != "levels"}
            for design in (self, other)
        )
        return self.levels == other.levels and all(mine[key] == theirs[key] for key in mine.keys() & theirs)

    def frame(self, newdata: object, *, response: bool = False) -> Frame:
        """Evaluate new rows as those of the fit were. A row with missing values keeps its place.

        With `response`, also the outcome, and the weights and freq if they were expressions. The frame may
        share memory with `newdata`.
        """
        if "offset" in self.arguments and self.arguments["offset"] is None:
            raise RglmError(
                "The model's offset was given as an array, so it is not known for new rows. Make it a "
                'column, and fit with offset="log(time)" or with offset(log(time)) in the formula.'
            )
        scope = Scope(open_table(newdata), self.memory)
        variables = {label: scope.variable(node) for label, node in self.formula.variables.items()}
        offsets = [scope.argument("offset", node) for node in self.offsets()]
        extras = {}
        if response:
            nodes = {role: self.arguments.get(role) for role in ("weights", "freq")}
            nodes["response"] = self.formula.response
            extras = {role: scope.argument(role, node) for role, node in nodes.items() if node is not None}
        check_new_rows(scope, [*variables.values(), *offsets, *extras.values()])
        amounts = [operand.node for operand in (*variables.values(), *offsets)]
        numbers = {name: value for name, value in scope.columns.items() if name in scope.ranges}
        check_codes(amounts, numbers, None, scope.ranges, scope.complete)
        outcome = extras["response"].value if "response" in extras else None
        if isinstance(outcome, Factor) and self.outcome is not None:
            outcome = on_levels(extras["response"].text, outcome, self.outcome.levels)
        return Frame(
            scope.table.size,
            {label: self._as_fitted(label, operand.value) for label, operand in variables.items()},
            self._columns_of_random_effects(scope.table) | scope.columns,
            outcome,
            extras["weights"].numbers("weights") if "weights" in extras else None,
            extras["freq"].numbers("freq") if "freq" in extras else None,
            total_offset(operand.numbers("An offset") for operand in offsets),
        )

    def assign(self, frame: Frame, values: Mapping[str, object]) -> Frame:
        """The frame with these columns set, and whatever depends on them evaluated again.

        A value is a number, a level's label, or one of these for each row. A factor such as `cut(age, 3)`
        can also be set directly, under its label.
        """
        table = ValueTable(frame.columns, frame.size)
        columns, variables = dict(stored(frame.columns)), dict(stored(frame.variables))
        for name, given in values.items():
            value = given if isinstance(given, Factor | Columns) else table.read_beside(given, name)
            if name in columns and name in self.memory.kinds:
                columns[name] = self.memory.conformed(name, value)
            elif isinstance(current := variables.get(name), Factor):
                variables[name] = self._as_fitted(name, conform(name, value, current[:0]))
            else:
                raise RglmError(
                    f"{name!r} is not in the model, which uses {listing(columns, 12)}."
                    + suggestion(name, columns)
                )
        scope = Scope(ValueTable(readable(columns), frame.size), self.memory)
        changed = {
            label: scope.variable(node)
            for label, node in self.formula.variables.items()
            if any(name in values for name in self.sources[label])
        }
        moved = [node for node in self.offsets() if any(name in values for name in names_in(node))]
        offsets = [scope.variable(node) for node in moved]
        check_new_rows(scope, [*changed.values(), *offsets])
        for label, operand in changed.items():
            variables[label] = self._as_fitted(label, operand.value)
        columns |= {name: variables[name] for name in values if name in changed}
        offset = self._moved_offset(frame, offsets)
        return replace(frame, variables=readable(variables), columns=readable(columns), offset=offset)

    def dense(self, frame: Frame) -> Floats:
        """R's model matrix, rows by columns. An incomplete row is all NaN."""
        require_room(
            len(self.names) * frame.size,
            f"A model matrix of {frame.size:,} rows and {len(self.names):,} columns",
            "Ask for some of the rows at a time.",
        )
        columns = np.empty((len(self.names), frame.size))
        if self.intercept:
            columns[0] = 1
        with np.errstate(invalid="ignore"):
            for start in range(0, frame.size, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                variables = Frame(frame.size, frame.variables)[rows].variables
                for term in self.terms:
                    columns[term.columns.start : term.columns.stop, rows] = term.expand(variables)
        columns[:, incomplete(Frame(frame.size, frame.variables))] = np.nan
        return columns.T

    def offsets(self) -> list[Node]:
        """The offsets that were given as expressions."""
        return [node for node in (*self.formula.offsets, self.arguments.get("offset")) if node is not None]

    def _columns_of_random_effects(self, table: Table) -> dict[str, Value]:
        """Those that the table has. Not every use of new rows needs them."""
        names = {name for bar in self.formula.bars for name in names_in(bar)} & self.memory.kinds.keys()
        columns = {name: table.read(name, identifiers=True) for name in names}
        return {name: value for name, value in columns.items() if value is not None}

    def _moved_offset(self, frame: Frame, moved: list[Operand]) -> Floats | None:
        """Add the change, since part of the offset may be an array that cannot be evaluated again."""
        if frame.offset is None or not moved:
            return frame.offset
        before = Scope(ValueTable(frame.columns, frame.size), self.memory)
        offset = frame.offset
        for operand in moved:
            offset = (
                offset - before.variable(operand.node).numbers("An offset") + operand.numbers("An offset")
            )
        return offset

    def _as_fitted(self, label: str, value: Value) -> Value:
        if isinstance(value, Factor) != (label in self.levels):
            kind = "categories" if label in self.levels else "numbers"
            raise RglmError(f"{label} gave {kind} when the model was fitted, and does not on these rows.")
        return on_levels(label, value, self.levels[label]) if isinstance(value, Factor) else value


def on_levels(label: str, factor: Factor, levels: tuple[str, ...]) -> Factor:
    """The factor on the levels of a fit, which must include all of its values."""
    if factor.levels != levels:
        refuse_unseen(label, factor, levels)
    return with_levels(factor, levels)


def total_offset(offsets: Iterable[Floats]) -> Floats | None:
    total = None
    for offset in offsets:
        total = offset if total is None else total + offset
    return total
