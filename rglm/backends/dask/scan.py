"""The first passes over a Dask table, which learn what the formula needs from all its rows.

One pass is enough unless a partition cannot be evaluated alone: where it lacks a reference level, say,
or the formula has knots. Passes are then repeated with what is known so far, until nothing new is learned.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.backends.dask.partition import Partition, stack
from rglm.backends.dask.partition_scan import OF_LEVELS, PartitionScan, refuse_unrepeatable, scan_partition
from rglm.backends.dask.reading import Borrower, ClusterIdentifiers, Reading
from rglm.backends.dask.sharing import total
from rglm.backends.dask.summaries import Summarised
from rglm.backends.dask.table import Partitions
from rglm.data.checks.missing_codes import Tails, refuse_codes, suspects, widest
from rglm.data.values import Range
from rglm.design.exclusions import Exclusions, refuse_empty
from rglm.design.model_frame.assembly import Evaluated
from rglm.engine.rows.outcome import multiply
from rglm.errors import RglmError
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.expressions.summaries import Key, State
from rglm.formula.syntax import Call, walk
from rglm.progress import Progress


@dataclass(frozen=True)
class Scan:
    """`reading` now knows all that it needs. `witnesses` are rows with every level, evaluated by it."""

    partitions: Partitions
    reading: Reading
    exclusions: Exclusions
    witnesses: Evaluated
    sample: pd.DataFrame
    clusters: ClusterIdentifiers | None
    outcomes: Partition | None


def scan(partitions: Partitions, reading: Reading, sample_numbers: int = 2**22) -> Scan:
    inherited, summarised, witnesses = reading.memory, dict[Key, Any](), None
    while True:
        found = _scan_once(partitions, reading, sample_numbers)
        if partitions.patterns_of(reading.names) is None:
            partitions = replace(partitions, patterns=found.tally.as_partition(partitions.schema))
        witnesses = found.witnesses if witnesses is None else witnesses + found.witnesses
        scope = Scope(Partition(witnesses.rows, partitions.schema), inherited)
        scope.state = _AllPartitionsState(partitions, reading, scope, summarised)
        evaluated, failure = None, None
        try:
            evaluated = reading.evaluate(scope)
        except RglmError as error:
            failure = error
        refuse_unrepeatable(scope)
        memory = _memory(reading, scope)
        settled = _knowledge(memory) == _knowledge(reading.memory)
        reading = replace(reading, memory=memory)
        if evaluated and found.exclusions and (settled or not _counts_levels(reading)):
            exclusions = _in_order(found.exclusions, evaluated)
            refuse_empty(exclusions, evaluated.arguments.get("subset"))
            scope.ranges = _check_codes(partitions, reading, evaluated, found.ranges)
            reading = replace(reading, memory=replace(memory, ranges=scope.ranges))
            outcomes = found.outcomes.as_partition(partitions.schema) if found.outcomes else None
            sample = stack(found.sample)
            return Scan(partitions, reading, exclusions, evaluated, sample, found.clusters, outcomes)
        if settled:
            if failure is None and partitions.patterns is not None and partitions.data is not None:
                # Patterns cannot name the rows at fault.
                found = _scan_once(replace(partitions, patterns=None), reading, 0)
            error_found = failure or found.failure
            assert error_found is not None
            raise error_found


def _scan_once(partitions: Partitions, reading: Reading, sample_numbers: int) -> PartitionScan:
    Progress.note_pass()
    found = total(partitions, reading.names, partial(scan_partition, reading, sample_numbers))
    if found is None:
        refuse_empty(Exclusions(0), None)
    assert found is not None
    return found


def _check_codes(
    partitions: Partitions, reading: Reading, evaluated: Evaluated, ranges: Mapping[str, Range]
) -> dict[str, Range]:
    """`check_codes` for all partitions. It takes a pass only where a column ends in what may be a code."""
    nodes, accepted = evaluated.amounts, reading.memory.ranges
    if names := suspects(nodes, ranges, accepted):
        Progress.note_pass()
        tails = total(partitions, reading.names, partial(_tails, reading, names))
        for name, of_column in zip(names, tails or (), strict=True):
            refuse_codes(name, of_column, nodes, accepted)
    return widest(accepted, ranges)


def _tails(reading: Reading, names: list[str], partition: Partition) -> tuple[Tails, ...]:
    scope = Scope(partition, reading.memory)
    evaluated = reading.evaluate(scope)
    keep, freq = Borrower(evaluated.choose().used, partition.size), evaluated.arguments.get("freq")
    counts = multiply(None if freq is None else freq.numbers("freq"), partition.repeats)
    counts = None if counts is None else keep(counts)
    return tuple(Tails.of(np.asarray(keep(scope.columns[name])), counts) for name in names)


def _in_order(exclusions: Exclusions, evaluated: Evaluated) -> Exclusions:
    """With the causes of missing rows in the call's order, not that in which the partitions showed them."""
    arguments = evaluated.arguments
    operands = [
        *evaluated.needed,
        *(arguments[role] for role in ("weights", "freq") if role in arguments),
        *evaluated.removed,
        *(operand for group in evaluated.groups.values() for operand in group),
    ]
    names = [name for operand in operands for name in (*operand.sources, operand.text)]
    missing = {
        name: exclusions.missing[name] for name in (*names, *exclusions.missing) if name in exclusions.missing
    }
    return replace(
        exclusions, missing=missing, people=exclusions.people and _in_order(exclusions.people, evaluated)
    )


def _memory(reading: Reading, scope: Scope) -> Memory:
    """Every column gets its kind, also where an error stopped the evaluation before it was reached."""
    columns = {
        name: value for name in reading.variable_names if (value := scope.table.read(name)) is not None
    }
    memory = scope.memory(columns)
    return replace(memory, learned=dict(memory.learned))


def _knowledge(memory: Memory) -> object:
    return memory.learned, {name: kind and kind.levels for name, kind in memory.kinds.items()}


def _counts_levels(reading: Reading) -> bool:
    """Whether a row's value may depend on the position of its level, which one partition cannot know."""
    return any(
        isinstance(call, Call)
        and (
            call.function in ("as.numeric", "as.integer", *reading.memory.env)
            or (call.function in ("factor", "ordered") and len(call.arguments) > 1)
        )
        for node in reading.nodes
        for call in walk(node)
    )


class _AllPartitionsState(State):
    """Learns levels from the witnesses, and any other summary by passes over all partitions."""

    def __init__(self, partitions: Partitions, reading: Reading, scope: Scope, known: dict[Key, Any]) -> None:
        super().__init__(scope.state.learned)
        self._partitions, self._reading, self._scope, self._known = partitions, reading, scope, known

    def learn(self, statistic: Callable[..., Any], operand: Operand, settings: tuple[Hashable, ...]) -> Any:
        if statistic in OF_LEVELS:
            return super().learn(statistic, operand, settings)
        key = (statistic.__name__, operand.node, settings)
        if key not in self._known:
            memory, freq = _memory(self._reading, self._scope), self._reading.arguments.get("freq")
            column = Summarised(self._partitions.ungated(), memory, operand.node, freq)
            self._known[key] = column.statistic(statistic, settings)
        return self._known[key]
