"""The variable that a user names: where it enters a model, its levels, and how to set it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.dates import Dates, Days, as_dates, on_calendar, short_date_labels
from rglm.data.factors import label_number, relabel
from rglm.data.narrow import readable, stored
from rglm.data.values import Columns, Factor, Value
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.errors import RglmError, listing, suggestion
from rglm.fit.fit import Fit
from rglm.formula.syntax import Call, Name, Node, names_in

# A numeric variable with more distinct values than this has no levels.
_MOST_LEVELS = 12
_LABELLING = ("factor", "as.factor", "ordered", "relevel", "C", "cut")


@dataclass(frozen=True)
class Variable:
    """The formula's variables with these `labels`, which move together, such as `age` and `I(age^2)`.

    They are moved by setting the column `name` or, if `direct`, the one variable itself. It holds no rows.
    """

    design: Design
    name: str
    labels: tuple[str, ...]
    direct: bool

    @property
    def terms(self) -> list[CodedTerm]:
        return [term for term in self.design.terms if {*term.variables} & {*self.labels}]

    @property
    def columns(self) -> set[str]:
        """The table's columns that it stands for."""
        return {*self.design.sources[self.labels[0]]} if self.direct else {self.name}

    @property
    def modifiers(self) -> set[str]:
        """The other columns on which its effect depends."""
        sources = self.design.sources
        used = {column for term in self.terms for label in term.variables for column in sources[label]}
        return used - self.columns

    @property
    def is_additive(self) -> bool:
        """Whether going from one of its values to another moves every row's linear predictor alike."""
        design = self.design
        elsewhere = {name for node in (*design.offsets(), *design.formula.bars) for name in names_in(node)}
        is_alone = all({*term.variables} <= {*self.labels} for term in self.terms)
        return is_alone and len(self.columns) == 1 and not self.modifiers and not self.columns & elsewhere

    def read(self, frame: Frame) -> Value:
        return frame.variables[self.labels[0]] if self.direct else frame.columns[self.name]

    def set(self, frame: Frame, values: Sequence[Any]) -> Frame:
        """The frame with one value for all rows, or one for each. A level that the fit lacks is missing."""
        current = self.read(frame)
        value: Value
        if isinstance(current, Factor):
            codes = relabel(np.arange(len(values)), list(values), current.levels)
            value = replace(current, codes=np.broadcast_to(codes, frame.size).copy())
        else:
            value = np.broadcast_to(np.asarray(values, dtype=float), frame.size).copy()
        if self.direct:
            return replace(frame, variables=readable({**stored(frame.variables), self.labels[0]: value}))
        return self.design.assign(frame, {self.name: value})

    def levels(self, model: Fit) -> Sequence[Any] | None:
        """A factor's labels, or the values of a numeric variable that has few."""
        example = self.read(model.rows.source.empty)
        if isinstance(example, Factor):
            return example.levels

        def distinct(frame: Frame) -> dict[float, int]:
            values = np.asarray(self.read(frame))
            found = pd.unique(values[:1000])
            found = found if len(found) > _MOST_LEVELS else pd.unique(values)
            return dict.fromkeys(found[~np.isnan(found)][: _MOST_LEVELS + 1].tolist(), 1)

        values = sorted(model.rows.source.total(distinct))
        return values if len(values) <= _MOST_LEVELS else None

    def is_matched_on(self, model: Fit) -> bool:
        """Whether the model has matched sets, and everyone in a set has the same value."""
        if not model.rows.outcome.matched:
            return False
        value = self.read(frame := model.rows.frame)
        values = pd.Series(value.codes if isinstance(value, Factor) else np.asarray(value))
        return bool(values.groupby(frame.groups["strata"]).nunique().max() == 1)

    def written(self, model: Fit, values: Sequence[float]) -> list[str]:
        """Values of a numeric variable, for a message or a heading."""
        example = self.read(model.rows.source.empty)
        if isinstance(example, Dates):
            return short_date_labels(values, example.zone)
        return [f"{value:g} days" if isinstance(example, Days) else f"{value:g}" for value in values]

    def shown(self, model: Fit, levels: Sequence[Any]) -> list[Any]:
        """The levels as the user's table has them: labels, numbers, dates or booleans."""
        empty = model.rows.source.empty
        if isinstance(value := self.read(empty), Dates):
            return list(on_calendar(as_dates(np.array(levels, dtype=float), value.zone)))
        if isinstance(value, Factor):
            if value.origin == "logical":
                return [label == "TRUE" for label in levels]
            numbers = [label_number(label) for label in levels]
            if np.isnan(numbers).any() or any(
                isinstance(empty.columns[name], Factor) for name in self.columns
            ):
                return list(levels)
            levels = numbers
        return [int(number) for number in levels] if all(n % 1 == 0 for n in levels) else list(levels)


def find_variable(model: Fit, name: object, *, as_column: bool = False) -> Variable:
    """A column or a variable's label. Unless `as_column`, "age" may stand for `cut(age, 3)`."""
    design = model.design
    columns = list(dict.fromkeys(column for used in design.sources.values() for column in used))
    if not isinstance(name, str):
        raise RglmError(
            f"Name one variable of the model in a string, not {name!r}. It has {listing(columns, 12)}."
        )
    name = name.strip("`") if name.strip("`") in columns else name
    if name in columns:
        labels = tuple(label for label, used in design.sources.items() if name in used)
        by_label = Variable(design, name, labels, True)
        direct = (
            len(labels) == 1 and by_label.columns == {name} and not as_column and _recodes(model, by_label)
        )
        # The levels of I(smoke == 0) must not be passed off as those of smoke.
        renamed = direct and not isinstance(unlabelled(design.formula.variables[labels[0]]), Name)
        return Variable(design, labels[0] if renamed else name, labels, direct)
    spaceless = {label.replace(" ", ""): label for label in design.sources}
    if (label := spaceless.get(name.replace(" ", ""))) is None:
        raise RglmError(
            f"{name!r} is not among the model's predictors, which are {listing(columns, 12) or 'none'}."
            f"{suggestion(name, columns)}"
        )
    if isinstance(model.rows.source.empty.variables[label], Columns):
        raise RglmError(
            f"{label} has several columns. Name the variable itself: {listing(design.sources[label])}."
        )
    return Variable(design, label, (label,), True)


def _recodes(model: Fit, variable: Variable) -> bool:
    """Whether it makes categories, or a 0/1 indicator, of a column that is not used as it stands."""
    value = variable.read(model.rows.source.empty)
    if isinstance(value, Columns) or variable.labels[0].strip("`") == variable.name:
        return False
    if isinstance(value, Factor):
        return True
    return variable.levels(model) == [0, 1] and len(replace(variable, direct=False).levels(model) or ()) != 2


def unlabelled(node: Node) -> Node:
    """What the levels of a factor name values or ranges of: `age` for relevel(cut(age, 3), ...)."""
    while isinstance(node, Call) and node.function in _LABELLING:
        node = node.arguments[0].value
    return node


def repeated_row(model: Fit, times: int) -> Frame:
    """Copies of any one of the model's rows, for comparisons in which the other variables cancel."""
    source = model.rows.source
    return source.thinned(source.size)[np.zeros(times, dtype=np.intp)]
