"""The people over whom a standardised mean is taken: a fit's rows, some of them, or those of a new table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.data.tables import Table, ValueTable, open_table
from rglm.data.values import Columns, Factor, Value, missing_rows
from rglm.design.frame import Frame, incomplete
from rglm.design.model_frame.assembly import group_codes
from rglm.design.source import MemorySource
from rglm.effects.variables import Variable, repeated_row
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError, listing, plural, warn
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.fit.fit import Fit
from rglm.formula.groupings import groupings
from rglm.formula.syntax import deparse, names_in

Among: TypeAlias = Callable[[Frame], Bools]
# "fit": the fit's own rows. "study": rows of its table, not all of which it used. "fixed": any others.
Origin: TypeAlias = Literal["fit", "study", "fixed"]

# No formula can give a column this name.
_MARK = "`chosen`"


class Population(NamedTuple):
    """The `rows` that are `among` a group. Their `origin` says how they were sampled.

    Those of the "study" have their `positions` in its table, and the clusters of a fit that has any.
    """

    rows: Rows
    among: Among | None = None
    origin: Origin = "fit"
    positions: Ints | None = None


@dataclass(frozen=True)
class NewPopulation:
    """The rows of `newdata`. If they are all the fit's, `chosen` marks them among its rows."""

    frame: Frame
    origin: Origin
    chosen: Bools | None = None
    positions: Ints | None = None

    @classmethod
    def read(cls, model: Fit, exposure: Variable, newdata: object, weights: object) -> "NewPopulation":
        table = open_table(newdata)
        if not table.size:
            raise RglmError("newdata has no rows.")
        frame = replace(_evaluated(model, exposure, table), response=np.zeros(table.size))
        places, complete = _places_in_study(model, table), ~incomplete(frame)
        if places is not None and weights is None and (model.pooled or (places[complete] >= 0).all()):
            chosen = np.zeros(model.rows.source.size, dtype=bool)
            chosen[places[places >= 0]] = True
            if chosen.any():
                _warn_of_gaps(table, places < 0)
                return cls(frame, "fit", chosen)
        positions = None if places is None else model.frame.in_memory().table_index.get_indexer(table.index)
        if positions is not None and model.survey is not None and weights is None:
            weights = model.survey.weights[positions]
        frame = replace(frame, weights=_weights(model, table, weights))
        gaps = incomplete(frame)
        usable = ~gaps if frame.weights is None else ~gaps & (frame.weights > 0)
        if not usable.any():
            raise RglmError("No row of newdata has all of the model's predictors and any weight.")
        _warn_of_gaps(table, gaps)
        if positions is None:
            return cls(frame[np.flatnonzero(usable)], "fixed")
        if (clusters := _clusters(model, table, positions)) is not None:
            frame = replace(frame, groups={"cluster": clusters})
        return cls(frame[np.flatnonzero(usable)], "study", positions=positions[usable])

    def of(self, fit: Fit) -> Population:
        """For the fit to one imputation, or the only one."""
        rows = fit.rows
        if self.chosen is None:
            own = Rows(MemorySource(self.frame), Outcome(""), rows.encoder)
            return Population(own, None, self.origin, self.positions)
        marked = replace(rows.frame, columns={**rows.frame.columns, _MARK: self.chosen.astype(float)})
        return Population(replace(rows, source=MemorySource(marked)), _is_marked)


def _is_marked(frame: Frame) -> Bools:
    return np.asarray(frame.columns[_MARK]) > 0


def _evaluated(model: Fit, exposure: Variable, table: Table) -> Frame:
    """The exposure is about to be set, so the table need not have it."""
    design, example = model.design, repeated_row(model, table.size)
    names = {
        name for node in (*design.formula.variables.values(), *design.offsets()) for name in names_in(node)
    }
    columns = {name: value for name in names if (value := table.read(name)) is not None}
    others = {name for label, used in design.sources.items() if label not in exposure.labels for name in used}
    columns |= {name: example.columns[name] for name in exposure.columns - others}
    if lacking := [name for name in example.columns if name in names and name not in columns]:
        raise RglmError(f"newdata lacks {listing(lacking)}, which the model needs.")
    return design.frame(ValueTable(columns, table.size))


def _places_in_study(model: Fit, table: Table) -> Ints | None:
    """Each row's place among the fit's, or -1. None unless its labels and values are those of the study."""
    if model.rows.source.resident is None:
        return None
    frame = model.frame.in_memory()
    if not (
        frame.table_index.is_unique and table.index.is_unique and table.index.isin(frame.table_index).all()
    ):
        return None
    places = frame.index.get_indexer(table.index)
    shared = np.flatnonzero(places >= 0)
    for name in {name for used in model.design.sources.values() for name in used}:
        if (value := table.read(name)) is not None:
            given = model.design.memory.conformed(name, value)[shared]
            if not (_plain(given) == _plain(frame.contents.columns[name][places[shared]]))[
                ..., ~missing_rows(given)
            ].all():
                return None
    return places if len(shared) else None


def _clusters(model: Fit, table: Table, positions: Ints) -> Ints | None:
    """Of some of the study's rows, at the level with fewest. A row whose cluster is missing is its own."""
    scope, given = Scope(table, Memory()), model.call.row_arguments.get("cluster")
    levels = [
        [scope.argument("cluster", deparse(node), identifiers=True).value for node in nodes]
        for bar in model.design.formula.bars
        for nodes in groupings(bar.right)
    ]
    if isinstance(given, str):
        levels.append([scope.argument("cluster", given, identifiers=True).value])
    elif given is not None:
        study = Scope(open_table(pd.DataFrame(index=model.frame.in_memory().table_index)), Memory())
        levels.append([study.argument("cluster", given, identifiers=True).value[positions]])

    def codes(identifiers: list[Value]) -> Ints:
        known = ~np.any([missing_rows(value) for value in identifiers], axis=0)
        found = -1 - np.arange(table.size)
        found[known] = group_codes([value[known] for value in identifiers])
        return np.asarray(pd.factorize(found)[0])

    return min(map(codes, levels), key=np.max, default=None)


def _plain(value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        return np.array(value.levels)[value.codes]
    return value.values if isinstance(value, Columns) else np.asarray(value)


def _weights(model: Fit, table: Table, given: object) -> Floats | None:
    if given is None:
        if model.rows.outcome.grouped or {"weights", "freq"} & model.design.arguments.keys():
            raise RglmError(
                "The model's rows have weights or counts, so say how much each row of newdata counts: "
                'weights="w" for a column, or weights="1" if they are all equal.'
            )
        return None
    operand = Scope(table, Memory()).argument("weights", given)
    values = operand.numbers("weights")
    if (wrong := (values < 0) | np.isinf(values)).any():
        raise RglmError(
            f"weights must be finite and not negative, but {operand.text} is {operand.shown(wrong)}."
        )
    return values


def _warn_of_gaps(table: Table, gaps: Bools) -> None:
    if gaps.any():
        warn(
            f"The population leaves out {plural(int(gaps.sum()), 'row')} of newdata "
            f"({listing(table.index[gaps], 5)}) with missing values."
        )
