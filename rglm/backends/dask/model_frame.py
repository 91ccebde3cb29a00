"""The model frame of a Dask table: where its rows are, and the design that was made from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from dask import is_dask_collection

from rglm.arrays import Floats
from rglm.backends.dask.lazy import on_rows_used
from rglm.backends.dask.partition import Partition
from rglm.backends.dask.reading import Framing, Reading
from rglm.backends.dask.scan import Scan, scan
from rglm.backends.dask.source import DaskSource
from rglm.backends.dask.table import Partitions
from rglm.data.columns import is_partitioned, level_label
from rglm.data.tables import Table, open_table
from rglm.design.coding.contrasts import Contrast
from rglm.design.design import Design
from rglm.design.exclusions import Exclusions
from rglm.design.model_frame.assembly import (
    Keeper,
    check_labels,
    column_labels,
    contrasts_by_label,
    keep_rows,
    specify,
    with_parent_levels,
)
from rglm.design.model_frame.in_memory import ColumnNames, PerRow, Where, expand_on
from rglm.design.model_frame.prepare import NA_ACTIONS
from rglm.design.source import refuse_partitioned
from rglm.errors import RglmError, require_choice
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Argument, Binary, Call, Formula, Name, Node, Text, walk
from rglm.progress import Progress

# A sample this large spares a fit one pass. Derived models, of which many are held at once, take less.
_SAMPLE_NUMBERS = 3 * 2**23


def prepare_partitioned(
    formula: str | Formula,
    data: object,
    *,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
    **given: object,
) -> "DaskModelFrame":
    """`prepare` for a Dask table. `given` holds weights, freq, offset, subset and cluster."""
    require_choice("na_action", na_action, NA_ACTIONS)
    partitions = Partitions.of(data)
    scope = Scope(open_table(partitions.schema), Memory(), {} if env is None else env)
    terms = expand_on(parse_formula(formula), scope.table)
    arguments = {role: _expression(scope, role, value) for role, value in given.items() if value is not None}
    reading = _with_env(Reading(terms, arguments, Memory(), na_action == "fail"), partitions, env)
    with Progress("Reading"):
        found = scan(partitions, reading, _SAMPLE_NUMBERS)
    source, design = _specified(found, contrasts_by_label(found.witnesses, contrasts), None)
    return DaskModelFrame(design, found.exclusions, source, found.outcomes, na_action == "exclude", env)


def _expression(scope: Scope, role: str, given: object) -> Node:
    if not isinstance(given, str):
        raise RglmError(
            f"With a Dask table, {role} must be a column or an expression in a string, not a "
            f'{type(given).__name__}. Add it with data.assign(name=...), and write {role}="name".'
        )
    return scope.expression(given)


def _with_env(reading: Reading, partitions: Partitions, env: Mapping[str, object] | None) -> Reading:
    """With those of the user's constants and functions that it names; the rest is never sent anywhere."""
    offered, known = env or {}, dict(reading.memory.env)
    columns = open_table(partitions.schema).names
    for node in (part for whole in reading.nodes for part in walk(whole)):
        if isinstance(node, Call) and callable(function := offered.get(node.function)):
            known.setdefault(node.function, function)
        elif isinstance(node, Name) and node.name in offered and node.name not in (*columns, *known):
            if is_dask_collection(given := offered[node.name]) or isinstance(given, pd.Series):
                raise RglmError(
                    f"With a Dask table, env takes constants and functions, and {node.name} is a "
                    f"{type(given).__name__}. Make it a column with data.assign(), or pass numbers or a list."
                )
            known[node.name] = Scope(open_table({}), Memory(), offered).constant(node.name)
    return replace(reading, memory=replace(reading.memory, env=known))


def _specified(
    found: Scan, contrasts: Mapping[str, Contrast], parent: "DaskModelFrame | None"
) -> tuple[DaskSource, Design]:
    evaluated, exclusions, reading = found.witnesses, found.exclusions, found.reading
    frame = keep_rows(evaluated, Keeper(evaluated.choose().used, evaluated.scope.table.size), {})
    inherited = {} if parent is None else parent.design.levels
    check_labels(evaluated, frame, inherited, exclusions.in_people.used)
    frame = with_parent_levels(frame, inherited, same_rows=exclusions.used == exclusions.total)
    numeric = {k: node for k, node in reading.arguments.items() if k in ("weights", "freq", "offset")}
    framing = Framing(reading, frame[np.arange(0)], found.clusters)
    sample = framing(Partition(found.sample, found.partitions.schema))
    source = DaskSource(found.partitions, framing, exclusions.used, sample)
    return source, specify(evaluated, frame, contrasts, numeric)


@dataclass(frozen=True, eq=False, repr=False)
class DaskModelFrame:
    """What `MemoryModelFrame` is to rows in memory. With `padded`, predictions cover incomplete rows too.

    `outcomes` are the distinct values of the outcome and its weights, if those are few.
    """

    design: Design
    exclusions: Exclusions
    source: DaskSource
    outcomes: Partition | None
    padded: bool
    env: Mapping[str, object] | None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "env": None}

    @property
    def data(self) -> Any:
        return self.source.partitions.data

    @property
    def labels(self) -> Mapping[str, str]:
        return column_labels(self.source.empty, open_table(self.source.partitions.schema).labels)

    def column_names(self, data: object = None) -> Sequence[str]:
        return open_table(self._with_table(data).schema).names

    def in_memory(self) -> NoReturn:
        refuse_partitioned()

    def derive(self, formula: Formula, *, data: object = None, where: Where | None = None) -> Self:
        """Only the columns that choose the rows are read beside the formula's own."""
        partitions, earlier = self._used_rows(data), self.source.framing.reading
        scope = Scope(open_table(partitions.schema), Memory())
        arguments = {role: node for role, node in earlier.arguments.items() if role != "subset"}
        if isinstance(where, np.ndarray):
            refuse_partitioned()
        if where is not None:
            groups = Call("factor", (Argument(None, scope.expression(where[0])),))
            arguments["subset"] = Binary("%in%", groups, Text(level_label(where[1])))
        reading = Reading(expand_on(formula, scope.table), arguments, earlier.memory)
        found = scan(partitions, _with_env(reading, partitions, self.env))
        source, design = _specified(found, self.design.contrasts, self)
        exclusions = self.exclusions.then(found.exclusions)
        return replace(self, design=design, exclusions=exclusions, source=source, outcomes=found.outcomes)

    def clustered(self, cluster: object, data: object) -> DaskSource:
        """The same rows with other clusters, less those that have none."""
        partitions, earlier = self._used_rows(data), self.source.framing.reading
        node = _expression(Scope(open_table(partitions.schema), Memory()), "cluster", cluster)
        reading = replace(earlier, arguments={**earlier.arguments, "cluster": node}, fail=False)
        found = scan(partitions, _with_env(reading, partitions, self.env))
        empty = replace(self.source.empty, groups={"cluster": np.arange(0)})
        framing = Framing(found.reading, empty, found.clusters)
        return DaskSource(found.partitions, framing, found.exclusions.used, self.source.sample)

    def outcome_source(self) -> DaskSource:
        """The same rows without the predictors, which takes a lighter pass or none."""
        framing = Framing(self.source.framing.reading.of_outcome(), self.source.empty, None)
        partitions = replace(self._used_rows(None), patterns=self.outcomes)
        return replace(self.source, partitions=partitions, framing=framing)

    def results_by_row(
        self, of_all: Callable[[], Floats], of_table: Callable[[Table], PerRow], columns: ColumnNames
    ) -> object:
        source = self.source
        return on_rows_used(source.partitions, source.framing.reading, of_table, columns, self.padded)

    def _with_table(self, data: object) -> Partitions:
        if data is None:
            return self.source.partitions
        if not is_partitioned(data):
            raise RglmError("The model was fitted to a Dask table, so data= must be that table.")
        return replace(self.source.partitions, data=data, schema=Partitions.of(data).schema)

    def _used_rows(self, data: object) -> Partitions:
        partitions = self._with_table(data)
        if self.exclusions.used == self.exclusions.total:
            return partitions
        return partitions.narrowed(self.source.framing.reading.as_gate(self.exclusions))
