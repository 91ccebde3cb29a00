"""What a formula remembers of the fit's table, and how the columns of another table are made to match it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from rglm.data.dates import Dates, Zone, as_dates, spelt_dates
from rglm.data.factors import (
    LOGICAL_LEVELS,
    label_number,
    led_by,
    number_factor,
    number_label,
    observed_levels,
    relabel,
    spelt_numbers,
)
from rglm.data.values import Columns, Factor, Range, Value
from rglm.errors import RglmError, listing, suggestion
from rglm.expressions.summaries import Learned
from rglm.formula.syntax import Node

# A column's kind: a factor without rows, or None for numbers.
ColumnType: TypeAlias = Factor | None


@dataclass(frozen=True, eq=False)
class Memory:
    """Everything that evaluating the formula on new rows needs, and no row.

    `env` holds those of the user's constants and functions that the formula names. `unrepeatable` are
    calls of such functions whose answer for a row turned out to depend on the other rows. `zones` has an
    entry for each column of dates, and `ranges` for each one of plain numbers.
    With `open_ends`, the outer intervals of `cut` take in the values beyond them.
    """

    learned: Learned = field(default_factory=dict)
    kinds: Mapping[str, ColumnType] = field(default_factory=dict)
    env: Mapping[str, Value | Callable[..., object]] = field(default_factory=dict)
    unrepeatable: frozenset[Node] = frozenset()
    open_ends: bool = False
    zones: Mapping[str, Zone] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)

    def conformed(self, name: str, value: Value) -> Value:
        """A column as the kind that it was in the fit, if it was there."""
        if name not in self.kinds:
            return value
        if name not in self.zones:
            return conform(name, value, self.kinds[name])
        zone = self.zones[name]
        if isinstance(value, Factor) and (dates := spelt_dates(value, zone)) is not None:
            return dates
        days = conform(name, value, None)
        if not isinstance(days, np.ndarray) or (isinstance(days, Dates) and days.zone == zone):
            return days
        return as_dates(days, zone)


_NO_ROWS = np.empty(0, dtype=np.int8)


def kind_of(value: Value) -> ColumnType:
    if not isinstance(value, Factor):
        return None
    return Factor(_NO_ROWS, value.levels, value.origin, value.ordered, None, value.file_codes)


def conform(name: str, value: Value, kind: ColumnType) -> Value:
    """A column of new data as the kind that it was in the fit.

    New levels go last, since `region == "west"` can use them; a variable that is left with one is refused.
    """
    if isinstance(value, Columns):
        return value
    if kind is None:
        return _as_numbers(name, value) if isinstance(value, Factor) else value
    factor = value if isinstance(value, Factor) else number_factor(value)
    if factor.levels != kind.levels:
        labels = [_matching_level(label, kind, numeric=factor is not value) for label in factor.levels]
        levels = tuple(dict.fromkeys(labels))
        factor = led_by(Factor(relabel(factor.codes, labels, levels), levels), kind.levels)
        if kind.ordered or kind.origin == "logical":
            refuse_unseen(name, factor, kind.levels)
            return replace(kind, codes=factor.codes)
    return Factor(factor.codes, factor.levels, kind.origin, kind.ordered, None, kind.file_codes)


def _matching_level(label: str, kind: Factor, *, numeric: bool) -> str:
    """pandas reads the labels "01" and "True" of a small file as a number and a boolean."""
    if kind.origin == "logical":
        spelt = {"0": "FALSE", "1": "TRUE"}.get(label, label.upper())
        return spelt if spelt in kind.levels else label
    if (numeric or label in LOGICAL_LEVELS) and label not in kind.levels:
        same = [level for level in kind.levels if label in (level.upper(), number_label(label_number(level)))]
        return same[0] if len(same) == 1 else label
    return label


def _as_numbers(name: str, factor: Factor) -> Value:
    words = [] if factor.origin == "logical" else observed_levels(factor)
    if words := [repr(level) for level in words if np.isnan(label_number(level))]:
        raise RglmError(
            f"{name} held numbers when the model was fitted, but here it has {listing(words)}. "
            "Give it as numbers (or as dates, if it was one)."
        )
    return spelt_numbers(factor)


def refuse_unseen(name: str, factor: Factor, levels: tuple[str, ...]) -> None:
    known = set(levels)
    if unseen := [level for level in observed_levels(factor) if level not in known]:
        raise RglmError(
            f"{name} is {listing([*map(repr, unseen)])} in some rows, but the model was fitted with "
            f"the levels {listing(levels, 12)}.{suggestion(unseen[0], levels)} "
            "Correct those values, or leave their rows out."
        )
