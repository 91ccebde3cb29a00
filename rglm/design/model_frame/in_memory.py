"""A model frame in memory: the fit's copy of the columns that it uses, and where they came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.data.columns import level_label, to_pandas
from rglm.data.factors import logical
from rglm.data.imputed import ImputedTables
from rglm.data.narrow import stored
from rglm.data.tables import Table
from rglm.data.values import Columns, Value, missing_rows
from rglm.design.design import Design
from rglm.design.exclusions import Exclusions, check_new_rows
from rglm.design.frame import Frame
from rglm.design.model_frame.assembly import (
    Evaluated,
    column_labels,
    evaluate,
    group_codes,
    specify,
    take_rows,
    with_parent_levels,
)
from rglm.design.model_frame.used_table import UsedTable
from rglm.design.source import MemorySource, Source
from rglm.errors import RglmError, listing, warn
from rglm.expressions.evaluation import Scope
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Binary, Formula, Name, Node, Text, deparse, names_in
from rglm.formula.terms import Terms, expand, has_dot

# Some of a fit's rows: those in which an expression has one level, or a mask over the rows of its table.
Where: TypeAlias = tuple[str, str] | Bools


# A result for each row. Without column names it is a Series.
PerRow: TypeAlias = "pd.Series[float] | pd.DataFrame"
ColumnNames: TypeAlias = "list[str] | pd.Index[str] | None"


def expand_on(formula: Formula, table: Table) -> Terms:
    """The formula's terms, with the table's columns for the dot."""
    terms = expand(formula, table.names if has_dot(formula) else ())
    for caution in terms.cautions:
        warn(caution)
    return terms


@dataclass(frozen=True, eq=False, repr=False)
class MemoryModelFrame:
    """A design with the rows that it was made from.

    `used` and `reported` are positions in the user's table, whose row labels are `table_index`: those of
    the frame's rows, and those that per-row results cover; None means all. `data` and `env` are the
    user's own objects, and are not pickled. A pooled fit's frame stands for several imputed `tables`.
    New variables learn their breaks as the fit's did: with the `table_weights`, and from the rows that are 1
    in a survey's `domain`.
    """

    design: Design
    contents: Frame
    exclusions: Exclusions
    labels: Mapping[str, str]
    table_index: "pd.Index[Any]"
    used: Ints | None
    reported: Ints | None
    offset_argument: Floats | None
    data: object = None
    env: Mapping[str, object] | None = None
    tables: int = 1
    table_weights: Floats | None = None
    domain: Floats | None = None

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"data": None, "env": None}

    @cached_property
    def index(self) -> "pd.Index[Any]":
        """The labels of the rows used."""
        return self.table_index if self.used is None else self.table_index[self.used]

    @property
    def positions(self) -> Ints:
        """Where the rows used are in the user's table."""
        return np.arange(self.contents.size) if self.used is None else self.used

    def per_row(self, values: Any, name: Any = None) -> Any:
        """Label a result for each row used; with na_action="exclude", NaN stands for the rows dropped.

        One dimension gives a Series called `name`. Rows by columns give a DataFrame, with `name` as its
        columns; so does a dict of columns.
        """
        result: pd.Series[Any] | pd.DataFrame
        if isinstance(values, Mapping) or np.ndim(values) == 2:
            result = pd.DataFrame(values, columns=name, copy=True)
        else:
            result = pd.Series(values, name=name, copy=True)
        if self.reported is self.used:
            return result.set_axis(self.index)
        covered = np.arange(len(self.table_index)) if self.reported is None else self.reported
        return result.set_axis(self.positions).reindex(covered).set_axis(self.table_index[covered])

    def to_pandas(self) -> pd.DataFrame:
        """R's model frame: the outcome, the variables, the offsets and the weights, on the rows used."""
        frame, formula = self.contents, self.design.formula
        scope = Scope(self.as_table(), self.design.memory)
        values = {} if formula.response is None else {_heading(formula.response): frame.response}
        values |= {_heading(node): frame.variables[label] for label, node in formula.variables.items()}
        for function, nodes in (("strata", formula.strata), ("offset", formula.offsets)):
            values |= {f"{function}({deparse(node)})": scope.argument(function, node).value for node in nodes}
        for term in formula.random:
            nodes = (*term.effects.variables.values(), *term.identifiers)
            values |= {_heading(node): scope.argument("", node, identifiers=True).value for node in nodes}
        values |= {"(weights)": frame.weights, "(freq)": frame.freq, "(offset)": self.offset_argument}
        columns = {}
        for heading, value in values.items():
            if isinstance(value, Columns):
                for place, (suffix, column) in enumerate(zip(value.suffixes, value.values, strict=True), 1):
                    columns[f"{heading}{suffix or place}"] = column
            elif value is not None:
                columns[heading] = to_pandas(value)
        return pd.DataFrame(columns, index=self.index)

    def derive(self, formula: Formula, *, data: object = None, where: Where | None = None) -> Self:
        table = self.as_table(data)
        evaluated = self._evaluate(expand_on(formula, table), table, where)
        inherited = [label for label in evaluated.variables if label in self.contents.variables]
        frame, choice, offset_argument = take_rows(evaluated, self.contents.columns, trusted=inherited)
        groups = {role: _compact(codes, choice.used) for role, codes in self.contents.groups.items()}
        frame = replace(frame, groups={**groups, **frame.groups})
        frame = with_parent_levels(frame, self.design.levels, same_rows=choice.used is None)

        used = self.used if choice.used is None else self.positions[choice.used]
        reported = used if self.reported is self.used else self.reported
        if where is not None and reported is not used:
            reported = self.positions[choice.inside] if choice.inside is not None else self.used
        return replace(
            self,
            design=specify(evaluated, frame, self.design.contrasts, self.design.arguments),
            contents=frame,
            exclusions=self.exclusions.then(choice.exclusions),
            labels=column_labels(frame, {**table.labels, **self.labels}),
            used=used,
            reported=reported,
            offset_argument=offset_argument,
            data=table.data,
        )

    @cached_property
    def source(self) -> Source:
        return MemorySource(self.contents)

    def results_by_row(
        self, of_all: Callable[[], Floats], of_table: Callable[[Table], PerRow], columns: ColumnNames
    ) -> object:
        return self.per_row(of_all(), columns)

    def outcome_source(self) -> Source:
        return self.source

    def clustered(self, cluster: object, data: object) -> Source:
        scope = Scope(self.as_table(data), self.design.memory, self.env)
        operand = scope.argument("The grouping", cluster, identifiers=True)
        if operand.faults:
            check_new_rows(scope, [operand])
        rows = replace(self.contents, groups={"cluster": group_codes([operand.value])})
        lacking = missing_rows(operand.value)
        return MemorySource(rows[np.flatnonzero(~lacking)] if lacking.any() else rows)

    def in_memory(self) -> "MemoryModelFrame":
        return self

    def column_names(self, data: object = None) -> Sequence[str]:
        return self.as_table(data).names

    def each_table(self, data: object) -> list[object]:
        """The tables in a `data=` argument. Each imputation has its own values, so one cannot serve all."""
        if self.tables == 1 or data is None:
            return [data] * self.tables
        data = data.tables if isinstance(data, ImputedTables) else data
        if not isinstance(data, list | tuple) or len(data) != self.tables:
            raise RglmError(
                f"This fit pools {self.tables} imputations, and each has its own values. Give data= the "
                f"result of mice(), or a list of the {self.tables} imputed tables, in the order of the fits."
            )
        return list(data)

    def as_table(self, data: object = None) -> UsedTable:
        """The rows used: the fit's own columns, and the others from the user's table, or from `data`."""
        table = self.data if data is None else self.each_table(data)[0]
        return UsedTable(self.contents.columns, self.table_index, self.used, table, given=data is not None)

    def _evaluate(self, terms: Terms, table: UsedTable, where: Where | None) -> Evaluated:
        """Other terms on these rows, with `where` as their subset. Only new variables are computed."""
        scope = Scope(table, self.design.memory, self.env)
        scope.state.counts, scope.state.weights = self.contents.freq, self.contents.weights
        new = [node for label, node in terms.variables.items() if label not in self.contents.variables]
        if isinstance(where, tuple):
            # "age > median(age)" must cut where the same expression does in a formula.
            new.append(scope.expression(where[0]))
        self._learn_from_all_rows(scope, table, new)
        arguments = self._arguments()
        if isinstance(where, tuple):
            arguments["subset"] = _subgroup(scope, *where)
        elif where is not None:
            arguments["subset"] = Operand(logical(where[self.positions]), Name("subset"), True)
        evaluated = evaluate(terms, scope, arguments, self._operands())
        sets = self.design.formula.strata
        if terms.strata == sets:
            evaluated.groups.clear()  # Their codes are inherited.
        elif sets and terms.strata[: len(sets)] == sets:
            # Sets are split from their codes, since the fit's copy of long identifiers has lost digits.
            codes = self._operand(sets[0], self.contents.groups["strata"].astype(float))
            evaluated.groups["strata"] = [codes, *evaluated.strata[len(sets) :]]
        return evaluated

    def _learn_from_all_rows(self, scope: Scope, table: UsedTable, nodes: Iterable[Node]) -> None:
        """Give new variables the knots and breaks that they would have had in the fit, where that can be."""
        new = [node for node in nodes if not isinstance(node, Name)]
        freq = self.design.arguments.get("freq")
        if not new or (freq is None and self.contents.freq is not None) or (whole := table.whole()) is None:
            return
        wide = Scope(whole, self.design.memory, self.env)
        weights, counts = (
            None if values is None else _in_order_of(whole, values, self.table_index)
            for values in (self.table_weights, self.domain)
        )
        wide.state.weights = weights
        wide.state.counts = counts if freq is None else wide.argument("freq", freq).numbers("freq")
        for node in new:
            if set(names_in(node)) & self.contents.columns.keys() <= set(whole.names):
                wide.variable(node)
        scope.state.learned |= {
            key: found for key, found in wide.state.learned.items() if key not in self.design.memory.learned
        }

    def _operand(self, node: Node, value: Value) -> Operand:
        return Operand(
            value, node, True, tuple(name for name in names_in(node) if name in self.contents.columns)
        )

    def _operands(self) -> dict[Node, Operand]:
        """The outcome and the variables, as evaluated already."""
        formula, frame = self.design.formula, self.contents
        operands = {
            node: Operand(stored(frame.variables)[label], node, True, self.design.sources[label])
            for label, node in formula.variables.items()
        }
        if formula.response is not None and frame.response is not None:
            operands[formula.response] = self._operand(formula.response, frame.response)
        return operands

    def _arguments(self) -> dict[str, Operand]:
        values = {
            "weights": self.contents.weights,
            "freq": self.contents.freq,
            "offset": self.offset_argument,
        }
        return {
            role: Operand(value, Name(role), True) if node is None else self._operand(node, value)
            for role, node in self.design.arguments.items()
            if (value := values[role]) is not None
        }


def _in_order_of(table: Table, values: Floats, index: "pd.Index[Any]") -> Floats:
    """A table that is passed anew may hold the rows in another order, or others besides."""
    if table.index.equals(index):
        return values
    return np.asarray(pd.Series(values, index).reindex(table.index, fill_value=0), dtype=float)


def _heading(node: Node) -> str:
    return node.name if isinstance(node, Name) else deparse(node)


def _subgroup(scope: Scope, column: str, level: str) -> Operand:
    node = scope.expression(column)
    factor, label = scope.argument("by", node).factor(), level_label(level)
    if label not in factor.levels:
        raise RglmError(f"{label!r} is not a level of {column}, which has {listing(factor.levels, 12)}.")
    return Operand(logical(factor.codes == factor.levels.index(label)), Binary("==", node, Text(label)), True)


def _compact(codes: Ints, rows: Ints | None) -> Ints:
    return codes if rows is None else pd.factorize(codes[rows], sort=True)[0]
