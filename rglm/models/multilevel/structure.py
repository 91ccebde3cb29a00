"""From a formula's random terms to numbers: the clusters and slopes of the fit's rows, or of new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.data.dates import Dates, as_dates, date_labels
from rglm.data.factors import observed_levels, with_levels
from rglm.data.tables import ValueTable
from rglm.data.values import Columns, Factor, Value, missing_rows
from rglm.design.coding.columns import INTERCEPT, code_terms
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design, on_levels
from rglm.design.frame import Frame
from rglm.errors import RglmError, listing
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import conform
from rglm.formula.syntax import Node, deparse, names_in
from rglm.formula.terms import RandomTerm

# The codes of a new row whose cluster the fit has not seen, or is missing.
UNSEEN, MISSING = -1, -2


@dataclass(frozen=True, eq=False)
class Identifier:
    """One column of a grouping, with the values that it has in the fit: as labels, or else as numbers."""

    node: Node
    values: "pd.Index[Any]"
    levels: tuple[str, ...] | None
    dates: Dates | None = None

    @classmethod
    def of(cls, node: Node, value: Value) -> tuple["Identifier", Ints]:
        if isinstance(value, Columns):
            raise RglmError(
                f"A grouping is one column, and {deparse(node)} has several. Join them with a colon."
            )
        if isinstance(value, Factor):
            levels = observed_levels(value)
            return cls(node, pd.Index(levels), levels), with_levels(value, levels).codes.astype(np.intp)
        codes, numbers = pd.factorize(np.asarray(value), sort=True)
        dates = as_dates(numbers, value.zone) if isinstance(value, Dates) else None
        whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53
        return cls(node, pd.Index(numbers.astype(np.int64) if whole else numbers), None, dates), codes

    @property
    def labels(self) -> "pd.Index[Any]":
        return self.values if self.dates is None else pd.Index(date_labels(self.dates))

    def codes(self, value: Value) -> Ints:
        kind = None if self.levels is None else Factor(np.empty(0, np.int8), self.levels)
        value = conform(deparse(self.node), value, kind)
        if isinstance(value, Factor):
            found = np.where(value.codes < len(self.values), value.codes.astype(np.intp), UNSEEN)
        else:
            found = self.values.get_indexer(pd.Index(np.asarray(value)))
        return np.where(missing_rows(value), MISSING, found)


@dataclass(frozen=True, eq=False)
class Level:
    """A grouping. Identifiers are joined one at a time, and `joins` holds the combinations that occur."""

    name: str
    identifiers: tuple[Identifier, ...]
    joins: tuple["pd.Index[int]", ...]

    @classmethod
    def of(cls, term: RandomTerm, scope: Scope) -> tuple["Level", Ints]:
        (first, codes), *others = (Identifier.of(node, _identifier(scope, node)) for node in term.identifiers)
        joins = []
        for identifier, own in others:
            codes, keys = pd.factorize(codes * len(identifier.values) + own, sort=True)
            joins.append(pd.Index(keys))
        return cls(term.level, (first, *(each for each, _ in others)), tuple(joins)), codes

    @property
    def count(self) -> int:
        return len(self.joins[-1] if self.joins else self.identifiers[0].values)

    def labels(self) -> "pd.Index[Any]":
        labels = self.identifiers[0].labels
        for identifier, keys in zip(self.identifiers[1:], self.joins, strict=True):
            left, right = np.divmod(keys.to_numpy(), len(identifier.values))
            labels = pd.Index(
                [f"{a}:{b}" for a, b in zip(labels[left], identifier.labels[right], strict=True)]
            )
        return labels.rename(self.name)

    def codes(self, scope: Scope) -> Ints:
        codes, *others = (each.codes(_identifier(scope, each.node)) for each in self.identifiers)
        for identifier, keys, own in zip(self.identifiers[1:], self.joins, others, strict=True):
            joined = keys.get_indexer(pd.Index(codes * len(identifier.values) + own))
            worst = np.minimum(codes, own)
            codes = np.where(worst < 0, worst, joined)
        return codes

    def spelt(self, scope: Scope, rows: Ints) -> list[str]:
        """How these rows name their clusters."""
        parts = [_labels(_identifier(scope, each.node)[rows]) for each in self.identifiers]
        return list(dict.fromkeys(map(":".join, zip(*parts, strict=True))))


def _identifier(scope: Scope, node: Node) -> Value:
    return scope.argument("A grouping", node, identifiers=True).value


def _labels(value: Value) -> Sequence[str]:
    if isinstance(value, Factor):
        return [value.levels[code] for code in value.codes]
    return (
        date_labels(value) if isinstance(value, Dates) else [f"{number:.15g}" for number in np.asarray(value)]
    )


@dataclass(frozen=True, eq=False)
class Effects:
    """Columns whose effects at one level may be correlated: those `chosen` of a random term's columns."""

    level: int
    term: RandomTerm
    names: tuple[str, ...]
    coded: tuple[CodedTerm, ...]
    factors: dict[str, tuple[str, ...]]
    chosen: slice

    @classmethod
    def of(cls, level: int, term: RandomTerm, scope: Scope) -> list["Effects"]:
        values = {label: scope.variable(node).value for label, node in term.effects.variables.items()}
        factors = {label: observed_levels(v) for label, v in values.items() if isinstance(v, Factor)}
        suffixes = {label: value.suffixes for label, value in values.items() if isinstance(value, Columns)}
        names, coded = code_terms(term.effects, factors, suffixes, {})
        parts = [slice(None)] if term.correlated else [slice(k, k + 1) for k in range(len(names))]
        return [cls(level, term, names[part], coded, factors, part) for part in parts]

    @property
    def intercept(self) -> bool:
        return self.names[0] == INTERCEPT

    def columns(self, scope: Scope, frame: Frame) -> Floats:
        """Columns by rows, with NaN in a row that lacks a value."""
        values, terms = {}, self.term.effects
        for label, node in terms.variables.items():
            value = frame.variables[label] if label in frame.variables else scope.variable(node).value
            values[label] = (
                on_levels(label, value, self.factors[label]) if isinstance(value, Factor) else value
            )
        parts = [np.ones((int(terms.intercept), frame.size)), *(each.expand(values) for each in self.coded)]
        columns = np.concatenate(parts)[self.chosen]
        for value in values.values():
            columns[:, missing_rows(value)] = np.nan
        return columns


@dataclass(frozen=True, eq=False)
class Structure:
    """A model's levels and random effects. It holds no rows."""

    design: Design
    levels: tuple[Level, ...]
    effects: tuple[Effects, ...]

    @classmethod
    def of(cls, design: Design, frame: Frame) -> tuple["Structure", list[Ints]]:
        """With each row's cluster at each level."""
        scope, found, effects = _scope(design, frame), {}, []
        for term in design.formula.random:
            if (key := frozenset(term.identifiers)) not in found:
                found[key] = Level.of(term, scope)
            effects += Effects.of(list(found).index(key), term, scope)
        levels, clusters = zip(*found.values(), strict=True)
        return cls(design, levels, tuple(effects)), list(clusters)

    def columns(self, frame: Frame) -> list[Floats]:
        """Those of each of `effects`."""
        nodes = [node for each in self.effects for node in each.term.effects.variables.values()]
        if lacking := _lacking(self.design, frame, nodes):
            raise RglmError(
                f'The random slopes need {lacking}. Add that to the new data, or use cluster="typical".'
            )
        scope = _scope(self.design, frame)
        return [each.columns(scope, frame) for each in self.effects]

    def clusters(self, frame: Frame, *, allow_new: bool) -> list[Ints]:
        """Each row's cluster at each level."""
        nodes = [each.node for level in self.levels for each in level.identifiers]
        if lacking := _lacking(self.design, frame, nodes):
            raise RglmError(
                f"The new data have no {lacking}, which says what cluster a row is in. Add that, or predict "
                'with cluster="average" for the population, or cluster="typical" for random effects of zero.'
            )
        scope = _scope(self.design, frame)
        clusters = [level.codes(scope) for level in self.levels]
        for level, codes in zip(self.levels, clusters, strict=True):
            if not allow_new and len(unseen := np.flatnonzero(codes == UNSEEN)):
                raise RglmError(
                    f"{level.name} is {listing(level.spelt(scope, unseen))} in some rows, and the model was "
                    "fitted without such a cluster. Correct that, or predict for a new cluster with "
                    'allow_new_levels=True, or for the population with cluster="average".'
                )
        return clusters


def _scope(design: Design, frame: Frame) -> Scope:
    """Identifiers are matched by `Identifier`, which allows new ones, and not as the design's factors are."""
    terms = design.formula.random
    named = {deparse(node) for term in terms for node in term.identifiers}
    named -= {name for term in terms for name in names_in(term.effects.formula.right)}
    kinds = {name: kind for name, kind in design.memory.kinds.items() if name not in named}
    return Scope(ValueTable(frame.columns, frame.size), replace(design.memory, kinds=kinds))


def _lacking(design: Design, frame: Frame, nodes: list[Node]) -> str:
    names = dict.fromkeys(name for node in nodes for name in names_in(node))
    return listing([name for name in names if name in design.memory.kinds and name not in frame.columns])
