"""Going back to the user's table for columns that a fit does not own."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.data.columns import refuse_lazy
from rglm.data.factors import led_by, spelt_numbers, with_levels
from rglm.data.tables import Table, open_table
from rglm.data.values import Factor, Value, missing_rows
from rglm.errors import RglmError

_CHANGED = "The table's rows have changed since the model was fitted"
_REMEDY = "Pass the table that the model was fitted to as data=, or fit the model again."
_MOST_CORRECTED = 0.1


class _Match(NamedTuple):
    """Where the rows are in the user's table now, and whether any of the fit's columns was edited there."""

    places: Ints | None
    edited: bool


class UsedTable(Table):
    """The rows of a fit as a table: its `owned` columns first, then those of the user's table.

    That table is opened only if needed, and must still hold the fit's rows: the same labels, and the same
    values in the `witnesses`. One that the user passes anew (`given`) may have them in another order, and
    may have some witnesses recoded or corrected; the fit's own values of those are still the ones used.
    """

    def __init__(
        self,
        owned: Mapping[str, Value],
        witnesses: Mapping[str, Value],
        table_index: "pd.Index[Any]",
        used: Ints | None,
        data: Any,
        *,
        given: bool,
    ) -> None:
        self.size = len(table_index if used is None else used)
        self._owned, self._witnesses = owned, witnesses
        self._table_index, self._used = table_index, used
        self.data, self._given = data, given

    @cached_property
    def index(self) -> "pd.Index[Any]":
        return self._table_index if self._used is None else self._table_index[self._used]

    @cached_property
    def _table(self) -> Table | None:
        return None if self.data is None else open_table(self.data)

    @property
    def names(self) -> Sequence[str]:
        return list(dict.fromkeys([*(self._table.names if self._table else ()), *self._owned]))

    @property
    def labels(self) -> Mapping[str, str]:
        return self._table.labels if self._table else {}

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        if name in self._owned:
            return self._owned[name]
        value = self._table.read(name, identifiers=identifiers) if self._table else None
        return value if value is None or self._match.places is None else value[self._match.places]

    def whole(self) -> Table | None:
        """The user's table with the rows that the fit left out, if there are any and it is unedited."""
        return None if self._used is None or self._table is None or self._match.edited else self._table

    def lacks(self, name: str) -> RglmError:
        if self._table:
            return self._table.lacks(name)
        return RglmError(
            f"{name!r} is not among the model's columns, and a saved model does not keep the rest of "
            "its table. Pass that table as data=."
        )

    def read_beside(self, values: Any, name: str, *, identifiers: bool = False) -> Floats | Factor:
        """Values for the rows used, or for all the rows of the table."""
        refuse_lazy(values, name)
        whole = len(self._table_index)
        if isinstance(values, pd.Series):
            for_table = values.index.equals(self._table_index)
        else:
            for_table = pd.api.types.is_list_like(values) and len(values) == whole
        rows = open_table(pd.DataFrame(index=self._table_index if for_table else self.index))
        value = rows.read_beside(values, name, identifiers=identifiers)
        return value[self._used] if for_table and self._used is not None else value

    @cached_property
    def _match(self) -> _Match:
        assert self._table is not None
        index, places = self._table.index, self._used
        if not index.equals(self._table_index):
            matchable = self._given and index.is_unique and self._table_index.is_unique
            if not matchable or ((places := index.get_indexer(self.index)) < 0).any():
                raise RglmError(
                    f"{_CHANGED}: it had {len(self._table_index):,} "
                    f"and now has {len(index):,}, with other labels or in another order. {_REMEDY}"
                )
        pairs = {
            name: (current if places is None else current[places], fitted)
            for name, fitted in self._witnesses.items()
            if (current := self._table.read(name)) is not None
        }
        changed = [name for name, pair in pairs.items() if not same_values(*pair)]
        vouched_for = self._given and len(changed) < len(pairs)
        for name in changed:
            if not (vouched_for and _edited(*pairs[name])):
                raise RglmError(f"{_CHANGED}: {name} no longer has the same values. {_REMEDY}")
        return _Match(places, bool(changed))


def _edited(current: Value, fitted: Value) -> bool:
    """Whether a column was corrected in a few rows or recoded, rather than moved to other rows."""
    if isinstance(current, Factor) and isinstance(fitted, Factor):
        current = led_by(current, fitted.levels)
    now, before = _sortable(current), _sortable(fitted)
    differ = now != before
    if np.array_equal(np.sort(now[differ]), np.sort(before[differ])):
        return False
    if differ.mean() <= _MOST_CORRECTED:
        return True
    order = np.argsort(before)
    order = order[np.isfinite(now[order] + before[order])]
    steps, ties = np.diff(now[order]), np.diff(before[order]) == 0
    # Numbers may all differ, so that only their order can show that they are still in their rows.
    in_order = isinstance(fitted, Factor) or (steps >= 0).all() or (steps <= 0).all()
    return bool(in_order and steps.any() and not steps[ties].any())


def _sortable(value: Value) -> Floats:
    """Numbers or codes, with infinity for a missing value, which then equals itself."""
    return np.where(
        missing_rows(value), np.inf, value.codes if isinstance(value, Factor) else np.asarray(value)
    )


def same_values(current: Value, fitted: Value) -> bool:
    """Making a Categorical of a column, or numbers of a boolean, leaves the rows as they were."""
    if isinstance(current, np.ndarray) and isinstance(fitted, np.ndarray):
        return np.array_equal(current, fitted) or np.array_equal(current, fitted, equal_nan=True)
    if isinstance(current, Factor) and isinstance(fitted, Factor):
        return np.array_equal(with_levels(current, fitted.levels).codes, fitted.codes)
    numbers = [spelt_numbers(value) if isinstance(value, Factor) else value for value in (current, fitted)]
    return same_values(*numbers)
