"""A Dask table, and one pass over it: the sum of a function over its partitions."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import Context
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Protocol
from uuid import uuid4

import pandas as pd
from dask.callbacks import Callback
from dask.dataframe.utils import make_meta
from dask.delayed import delayed
from dask.tokenize import tokenize

from rglm.arrays import Ints
from rglm.backends.dask.partition import Partition
from rglm.data.factors import clean_label
from rglm.data.tables import open_table
from rglm.design.source import add
from rglm.errors import RglmError, listing
from rglm.progress import Progress

_FAN_IN = 4


class Gate(Protocol):
    """Chooses rows, by the columns with these `names`."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def __call__(self, partition: Partition) -> Ints | None: ...


@dataclass(frozen=True, eq=False)
class Partitions:
    """The rows of the Dask table `data` that pass the `gates`.

    `patterns` are their distinct rows in some columns, if those are few; a pass that needs no other column
    reads nothing. `checksums` are what earlier passes found. `data` is not pickled, since its graph may
    hold every column, and the keys to the storage.
    """

    data: Any
    schema: pd.DataFrame
    gates: tuple[Gate, ...] = ()
    patterns: Partition | None = None
    checksums: dict[tuple[object, ...], int] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any) -> "Partitions":
        schema = make_meta(data)  # type: ignore[no-untyped-call]
        if not isinstance(schema, pd.DataFrame):
            raise RglmError(f"data must be a Dask DataFrame, not a Dask {type(data).__name__}.")
        open_table(schema)  # Refuses several rows of headers.
        # The copy is of the recipe, not the rows: later assignments to the user's table do not reach it.
        return cls(data.copy(), _blank(schema))

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "data": None}

    def narrowed(self, gate: Gate) -> "Partitions":
        patterns = self.patterns_of(gate.names)
        return replace(self, gates=(*self.gates, gate), patterns=patterns and patterns.take(gate(patterns)))

    def ungated(self) -> "Partitions":
        return replace(self, gates=(), patterns=None) if self.gates else self

    def patterns_of(self, names: Sequence[str]) -> Partition | None:
        if self.patterns is None or not {*self.headers(names)} <= {*self.patterns.rows.columns}:
            return None
        return self.patterns

    def headers(self, names: Sequence[str]) -> list[Hashable]:
        return headers_of(self.schema, names)

    def with_gates(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*names, *(name for gate in self.gates for name in gate.names)]))

    def total_beside(
        self, names: Sequence[str], other: "Partitions", term: Callable[[Partition, Partition], object]
    ) -> object:
        """The sum over the same rows of two selections from one table."""
        if self.data is not other.data and tokenize(self.data) != tokenize(other.data):
            raise RglmError(
                "The models were fitted to different Dask tables, whose rows cannot be matched. Make every "
                "column first, and fit them all to that one table."
            )
        self._verify(other.checksums)
        if self.gates == other.gates:
            for side in (self, other):
                if (patterns := side.patterns_of(names)) is not None:
                    return term(patterns, patterns)
        mine, theirs = self.gates, other.gates
        return self.read(
            other.with_gates(self.with_gates(names)),
            lambda partition: term(passing(mine, partition), passing(theirs, partition)),
        )

    def table(self) -> Any:
        if self.data is None:
            raise RglmError(
                "This needs another pass over the data, and a saved model does not keep its Dask table. "
                "Fit it again, with m = update(m, data=table)."
            )
        return self.data

    def read(self, names: Sequence[str], term: Callable[[Partition], object]) -> Any:
        """One pass over these columns: the sum of `term` over the partitions with rows, before any gate."""
        parts = self.table()[self.headers(names)].to_delayed()
        schema, among = self.schema, len(parts)

        def of_rows(rows: pd.DataFrame, number: int) -> object:
            partition = Partition(rows, schema, None, number, among)
            return (partition.checksums(names), term(partition)) if partition.size else None

        # The term is one node of the graph, so that a cluster gets it once.
        shared = delayed([of_rows], name=f"rglm-term-{uuid4().hex}", traverse=False)
        sums = [_task("rglm-partition", _apply, shared, part, k) for k, part in enumerate(parts)]
        watched = {task.key for task in sums}
        while len(sums) > 1:
            sums = [_task("rglm-sum", _sum, *sums[k : k + _FAN_IN]) for k in range(0, len(sums), _FAN_IN)]
        # In a context of its own, the pass gets a bar below that of the work which it is part of.
        checksums, total = Context().run(_compute, sums[0], watched) or ({}, None)
        self._verify({key: value % 2**64 for key, value in checksums.items()})
        return total

    def _verify(self, checksums: dict[tuple[object, ...], int]) -> None:
        if changed := [key[-1] for key, new in checksums.items() if self.checksums.get(key, new) != new]:
            raise RglmError(
                f"The Dask table gave other values than when it was first read (see {listing(changed)}). "
                "Its files have changed, or it has a random step. Write it to Parquet or call .persist(), "
                "and fit the model again."
            )
        self.checksums.update(checksums)


def headers_of(schema: pd.DataFrame, names: Sequence[str]) -> list[Hashable]:
    """The columns that these names may mean, however untidy their headers."""
    wanted = {clean_label(name) for name in names}
    found = [header for header in schema.columns if clean_label(str(header)) in wanted]
    return list(dict.fromkeys(found)) or list(schema.columns[:1])


def passing(gates: Sequence[Gate], partition: Partition) -> Partition:
    for gate in gates:
        partition = partition.take(gate(partition)) if partition.size else partition
    return partition


def passing_any(gates: Sequence[Gate], partition: Partition) -> Partition | None:
    partition = passing(gates, partition)
    return partition if partition.size else None


def _blank(schema: pd.DataFrame) -> pd.DataFrame:
    """The names alone, since the categories of an unused column are data too."""
    blank = pd.DataFrame(columns=schema.columns, index=pd.Index([], name=schema.index.name))
    blank.attrs = schema.attrs
    return blank


def _apply(node: list[Callable[..., object]], *arguments: object) -> object:
    return node[0](*arguments)


def _sum(*terms: object) -> object:
    return reduce(add, terms)


def _task(title: str, function: Callable[..., object], *arguments: object) -> Any:
    return delayed(function, name=title)(*arguments, dask_key_name=f"{title}-{uuid4().hex}")


def _compute(total: Any, watched: set[Hashable]) -> Any:
    with Progress("Reading partitions", len(watched)) as progress:

        def note(key: Hashable, *_: object) -> None:
            progress.advance(key in watched)

        with Callback(posttask=note):  # type: ignore[no-untyped-call]
            return total.compute()
