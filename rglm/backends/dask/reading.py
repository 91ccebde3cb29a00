"""A model's formula and row arguments, applied to one partition at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.backends.dask.partition import Partition
from rglm.caching import cached_property
from rglm.data.factors import number_label, without_unused
from rglm.data.values import Factor, Value
from rglm.design.design import on_levels
from rglm.design.exclusions import Choice, Exclusions
from rglm.design.frame import Frame
from rglm.design.model_frame.assembly import Evaluated, Keeper, keep_rows
from rglm.design.model_frame.prepare import evaluate_call
from rglm.engine.rows.outcome import multiply
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.formula.syntax import Name, Node, names_in
from rglm.formula.terms import Terms


@dataclass(frozen=True, eq=False)
class Reading:
    """How to read a model's variables from any partition. It holds no rows.

    `arguments` are weights, freq, offset, subset and cluster, where given. `fail` is na_action="fail".
    """

    terms: Terms
    arguments: Mapping[str, Node]
    memory: Memory
    fail: bool = False

    @property
    def nodes(self) -> list[Node]:
        terms = self.terms
        response = [] if terms.response is None else [terms.response]
        others = (*terms.variables.values(), *terms.offsets, *terms.strata, *terms.removed.values())
        return [*response, *others, *self.arguments.values()]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return names_of(self.nodes)

    @property
    def variable_names(self) -> tuple[str, ...]:
        """Without a bare column of clusters, whose values may be as many as rows, and need no order."""
        cluster = self.arguments.get("cluster")
        return names_of(node for node in self.nodes if node is not cluster or not isinstance(node, Name))

    def evaluate(self, scope: Scope) -> Evaluated:
        return evaluate_call(self.terms, scope, kept=False, **self.arguments)

    def choose(self, partition: Partition) -> Choice:
        return self.evaluate(Scope(partition, self.memory)).choose()

    def __call__(self, partition: Partition) -> Ints | None:
        """The rows used, which makes this a gate."""
        return self.choose(partition).used

    def of_outcome(self) -> "Reading":
        """The outcome and its weights alone."""
        arguments = {role: node for role, node in self.arguments.items() if role in ("weights", "freq")}
        return Reading(replace(self.terms, variables={}, offsets=(), removed={}), arguments, self.memory)

    def as_gate(self, exclusions: Exclusions) -> "Reading":
        """Without the variables that cost no rows, so that a smaller model need not read their columns."""

        def lacking(label: str, node: Node) -> bool:
            return not exclusions.missing.keys().isdisjoint((label, *names_in(node)))

        terms = self.terms
        blamed = all(name in self.names or name in terms.variables for name in exclusions.missing)
        variables = {k: node for k, node in terms.variables.items() if lacking(k, node) or not blamed}
        return replace(self, terms=replace(terms, variables=variables), fail=False)


def names_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for node in nodes for name in names_in(node)))


@dataclass(frozen=True, eq=False)
class Framing:
    """Makes frames on the levels of `empty`, with each cluster coded by its place in `clusters`."""

    reading: Reading
    empty: Frame
    clusters: "ClusterIdentifiers | None"

    def __call__(self, partition: Partition) -> Frame:
        if not partition.size:
            return self.empty
        evaluated = self.reading.evaluate(Scope(partition, self.reading.memory))
        keep = Borrower(evaluated.choose().used, partition.size)
        if not keep.size:
            return self.empty
        identifiers = evaluated.groups.pop("cluster", None)
        frame, empty, groups = keep_rows(evaluated, keep, {}), self.empty, {}
        if self.clusters and identifiers:
            groups["cluster"] = self.clusters.codes(keep(identifiers[0].value))
        return replace(
            frame,
            variables={k: _like(k, value, empty.variables[k]) for k, value in frame.variables.items()},
            columns={k: _like(k, value, empty.columns[k]) for k, value in frame.columns.items()},
            response=_like("The outcome", frame.response, empty.response),
            freq=multiply(frame.freq, None if partition.repeats is None else keep(partition.repeats)),
            groups=groups,
        )


def _like(name: str, value: Any, example: Value | None) -> Any:
    if not isinstance(example, Factor):
        return value
    return replace(example, codes=on_levels(name, value, example.levels).codes)


class Borrower(Keeper):
    """Takes the chosen rows for the length of one task, so it copies nothing else and keeps all levels."""

    def _keep(self, value: Value) -> Value:
        return value if self._rows is None else value[self._rows]


@dataclass(frozen=True, eq=False)
class ClusterIdentifiers:
    """The distinct identifiers, as numbers or as labels."""

    identifiers: "pd.Index[Any]"

    @classmethod
    def of(cls, value: Value) -> "ClusterIdentifiers":
        if isinstance(value, Factor):
            return cls(pd.Index(without_unused(value).levels, dtype=object))
        return cls(pd.Index(np.unique(cast(Floats, value))))

    def __add__(self, other: "ClusterIdentifiers") -> "ClusterIdentifiers":
        mine, theirs = self.identifiers, other.identifiers
        if mine.dtype != theirs.dtype:  # Only some partitions have numbers too long for a float.
            mine, theirs = _as_labels(mine), _as_labels(theirs)
        return ClusterIdentifiers(mine.union(theirs))

    def codes(self, value: Value) -> Ints:
        if isinstance(value, Factor):
            codes, distinct = value.codes, pd.Index(value.levels, dtype=object)
        else:
            codes, distinct = pd.factorize(pd.Index(cast(Floats, value)))
        if self.identifiers.dtype == object:
            distinct = _as_labels(distinct)
        # A search needs no hash table, which would not be safe to build from several threads.
        return np.searchsorted(self._sorted, distinct.to_numpy())[codes]

    @cached_property
    def _sorted(self) -> Any:
        return np.sort(self.identifiers.to_numpy())


def _as_labels(identifiers: "pd.Index[Any]") -> "pd.Index[Any]":
    if identifiers.dtype == object:
        return identifiers
    return pd.Index([number_label(number) for number in identifiers], dtype=object)
