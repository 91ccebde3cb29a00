"""What a first look at one partition finds, in a form that adds over partitions.

Levels are not merged by hand. Each partition gives a witness, a row of the table, for every level that it
has. The in-memory code then reads the witnesses as one small table, and so orders and checks the levels
just as it would in the whole.
"""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.backends.dask.partition import Partition, Tally, stack
from rglm.backends.dask.reading import Borrower, ClusterIdentifiers, Reading
from rglm.backends.dask.table import headers_of
from rglm.data.checks.missing_codes import ranges_of, widest
from rglm.data.values import Factor, Range, Value, missing_rows
from rglm.design.exclusions import Exclusions
from rglm.design.model_frame.assembly import Evaluated
from rglm.design.source import add
from rglm.errors import RglmError, listing
from rglm.expressions import summaries
from rglm.expressions.evaluation import Scope
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Name, deparse

OF_LEVELS = (summaries.levels, summaries.observed)
_MOST_WITNESSES = 500_000
_FIRST_ROWS = 4096
# The sample for starting values holds about one row in this many, if it has the room.
_SAMPLED = 16
_LEAST_SAMPLE = 64


@dataclass(frozen=True)
class Witnesses:
    """Rows of the table, and for each the fact that it shows: (where, the variable, a level)."""

    rows: pd.DataFrame
    facts: tuple[tuple[str, str, str | None], ...]

    def __post_init__(self) -> None:
        if len(self.facts) > _MOST_WITNESSES:
            name = pd.Series([fact[1] for fact in self.facts]).mode()[0]
            raise RglmError(
                f"{name} looks like an identifier or free text: it has too many different values to be a "
                "factor in a Dask table. Leave it out, or make a column with fewer values from it."
            )

    def __add__(self, other: "Witnesses") -> "Witnesses":
        known = set(self.facts)
        new = [place for place, fact in enumerate(other.facts) if fact not in known]
        # One more row than is needed brings the other side's categories along.
        rows = stack([self.rows, other.rows.take([*new, 0])]).iloc[:-1]
        return Witnesses(rows, (*self.facts, *(other.facts[place] for place in new)))


@dataclass(frozen=True)
class PartitionScan:
    """`failure` is a partition's error, which may only mean that it needs what other partitions know.

    `tally` is of all rows, and `outcomes` of the outcome and weights in the rows used. `ranges` are
    those of the numeric columns in the rows used.
    """

    witnesses: Witnesses
    tally: Tally
    failure: RglmError | None = None
    exclusions: Exclusions | None = None
    sample: tuple[pd.DataFrame, ...] = ()
    clusters: ClusterIdentifiers | None = None
    outcomes: Tally | None = None
    ranges: Mapping[str, Range] = field(default_factory=dict)

    def __add__(self, other: "PartitionScan") -> "PartitionScan":
        return PartitionScan(
            self.witnesses + other.witnesses,
            self.tally + other.tally,
            self.failure or other.failure,
            self.exclusions and other.exclusions and _summed(self.exclusions, other.exclusions),
            self.sample + other.sample,
            add(self.clusters, other.clusters),
            add(self.outcomes, other.outcomes),
            widest(self.ranges, other.ranges),
        )


def _summed(a: Exclusions, b: Exclusions) -> Exclusions:
    people = a.people and b.people and _summed(a.people, b.people)
    return replace(a.then(b), total=a.total + b.total, people=people)


def scan_partition(reading: Reading, sample_numbers: int, partition: Partition) -> PartitionScan:
    """For a partition that has rows. The samples of all partitions hold at most `sample_numbers` numbers."""
    rows, facts = partition.rows[headers_of(partition.schema, reading.names)], _Facts()
    tally = Tally.of(rows, partition.repeats)
    scope = Scope(partition, reading.memory, env={})
    scope.state = _OnePartitionState(reading, facts)
    facts.places["table", "", None] = 0
    for name in reading.variable_names:
        if (value := partition.read(name)) is not None:
            facts.note("table", name, value)
    try:
        evaluated = reading.evaluate(scope)
        used, _, exclusions = evaluated.choose(fail=reading.fail)
    except RglmError as error:
        if partition.lacked:
            raise
        for node in reading.nodes:  # The other expressions may still have levels to report.
            with suppress(RglmError):
                scope.argument("A variable", node)
        return PartitionScan(facts.witnesses(rows), tally, _located(error, partition))
    refuse_unrepeatable(scope)
    keep, clusters = Borrower(used, partition.size), None
    if partition.repeats is not None:
        exclusions = _exclusions_with_repeats(evaluated, partition.repeats)
    if not keep.size:
        return PartitionScan(facts.witnesses(rows), tally, None, exclusions)
    facts.places["used", "", None] = 0 if used is None else int(used[0])
    values = {part.text: part.value for part in evaluated.needed} | scope.columns
    for name, value in values.items():
        if isinstance(value, Factor) and (name in facts.names or name not in scope.columns):
            facts.note("used", name, keep(value), used)
    if "cluster" in reading.arguments:
        clusters = ClusterIdentifiers.of(keep(evaluated.groups["cluster"][0].value))
    of_outcome = Partition(
        rows[headers_of(partition.schema, reading.of_outcome().names)], partition.schema, partition.repeats
    )
    of_outcome = of_outcome.take(used)
    outcomes = Tally.of(of_outcome.rows, of_outcome.repeats)
    sample = _sample(rows, partition, used, sample_numbers)
    numbers = {name: keep(value) for name, value in scope.columns.items() if not isinstance(value, Factor)}
    ranges = ranges_of(numbers, scope.complete if used is None else {})
    return PartitionScan(
        facts.witnesses(rows), tally, None, exclusions, (sample,), clusters, outcomes, ranges
    )


def refuse_unrepeatable(scope: Scope) -> None:
    if calls := scope.memory({}).unrepeatable:
        raise RglmError(
            f"{listing([*map(deparse, calls)])} gives each row a value that depends on the other rows, so it "
            "cannot be applied to one partition at a time. Make a column of it, or write it with mean(), "
            "sd() or quantile()."
        )


def _located(error: RglmError, partition: Partition) -> RglmError:
    if partition.among == 1:
        return error
    return RglmError(f"{error} (Found in one partition of the table; others may have more.)")


def _exclusions_with_repeats(evaluated: Evaluated, repeats: Floats) -> Exclusions:
    """The exclusions of the rows that patterns stand for. They count as people, with `repeats` as freq."""
    arguments = evaluated.arguments
    sizes = [arguments[role] for role in ("weights", "freq") if role in arguments]

    def counted(counts: Floats) -> Exclusions:
        # The user's weights and freq still choose the rows, as one weight.
        present = reduce(np.multiply, (size.numbers("freq") != 0 for size in sizes), np.ones(len(counts)))
        stand_ins = {"weights": present, "freq": counts}
        operands = {role: Operand(value, Name(role), True) for role, value in stand_ins.items()}
        choice = replace(evaluated, arguments={**arguments, **operands}, removed=[*evaluated.removed, *sizes])
        people = choice.choose().exclusions.people
        assert people is not None
        return people

    if "freq" not in arguments:
        return counted(repeats)
    freq = arguments["freq"].numbers("freq")
    return replace(counted(repeats), people=counted(np.where(freq > 0, np.rint(freq), 0) * repeats))


def _sample(rows: pd.DataFrame, partition: Partition, used: Ints | None, numbers: int) -> pd.DataFrame:
    places = np.arange(partition.size) if used is None else used
    repeats = None if partition.repeats is None else partition.repeats[places]
    size = len(places) if repeats is None else int(repeats.sum())
    room = numbers // (partition.among * max(rows.shape[1], 8)) + 1
    count = min(size, room, max(size // _SAMPLED, _LEAST_SAMPLE))
    chosen = np.sort(
        np.random.default_rng(partition.number).choice(size, count, replace=False, shuffle=False)
    )
    chosen = chosen if repeats is None else np.searchsorted(np.cumsum(repeats), chosen, side="right")
    return rows.take(places[chosen]).reset_index(drop=True)


class _Facts:
    """The place in a partition of a row that shows each fact."""

    def __init__(self) -> None:
        self.places: dict[tuple[str, str, str | None], int] = {}
        self.names: set[str] = set()

    def note(self, where: str, name: str, value: Value, rows: Ints | None = None) -> None:
        """`value` is for these `rows`. Of numbers, any one will do."""
        self.names.add(name)
        if not isinstance(value, Factor):
            present = ~missing_rows(value[:1])
            self.places[where, name, None] = 0 if present[0] else int((~missing_rows(value)).argmax())
            return
        found = np.full(len(value.levels) + 1, -1)  # The spare place takes the missing code.
        for codes in (value.codes[:_FIRST_ROWS], value.codes):
            if found[:-1].min(initial=0) < 0:
                found[codes] = np.arange(len(codes))
        for level, place in zip(value.levels, found.tolist(), strict=False):
            if place >= 0:
                self.places[where, name, level] = place if rows is None else int(rows[place])

    def witnesses(self, rows: pd.DataFrame) -> Witnesses:
        return Witnesses(rows.take(list(self.places.values())), tuple(self.places))


class _OnePartitionState(summaries.State):
    """Notes the levels that a formula asks for. Other summaries cannot be learned from one partition."""

    def __init__(self, reading: Reading, facts: _Facts) -> None:
        super().__init__(reading.memory.learned)
        self._facts = facts

    def summary(self, statistic: Callable[..., Any], operand: Operand, *settings: Hashable) -> Any:
        if operand.per_row and statistic in OF_LEVELS:
            self._facts.note("table", operand.text, operand.value)
        return super().summary(statistic, operand, *settings)

    def learn(self, statistic: Callable[..., Any], operand: Operand, settings: tuple[Hashable, ...]) -> Any:
        if statistic not in OF_LEVELS:
            raise RglmError(f"{operand.text} has not been summarised yet.")
        return super().learn(statistic, operand, settings)
