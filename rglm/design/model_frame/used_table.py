"""Going back to the user's table for columns that a fit does not own."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.columns import refuse_lazy
from rglm.data.factors import spelt_numbers, with_levels
from rglm.data.tables import Table, open_table
from rglm.data.values import Factor, Value
from rglm.errors import RglmError

_CHANGED = "The table's rows have changed since the model was fitted"
_REMEDY = "Pass the table that the model was fitted to as data=, or fit the model again."


class UsedTable(Table):
    """The rows of a fit as a table: its `owned` columns first, then those of the user's table.

    That table is opened only if needed, and must still hold the fit's rows: the same labels, and the same
    values in those columns. One that the user passes anew (`given`) may have them in another order.
    """

    def __init__(
        self,
        owned: Mapping[str, Value],
        table_index: "pd.Index[Any]",
        used: Ints | None,
        data: object,
        *,
        given: bool,
    ) -> None:
        self.size = len(table_index if used is None else used)
        self._owned = owned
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
        return value if value is None or self._places is None else value[self._places]

    def whole(self) -> Table | None:
        """The user's table with the rows that the fit left out, if there are any."""
        return None if self._used is None or self._table is None or self._places is None else self._table

    def lacks(self, name: str) -> RglmError:
        if self._table:
            return self._table.lacks(name)
        return RglmError(
            f"{name!r} is not among the model's columns, and a saved model does not keep the rest of "
            "its table. Pass that table as data=."
        )

    def read_beside(self, values: object, name: str, *, identifiers: bool = False) -> Floats | Factor:
        """Values for the rows used, or for all the rows of the table."""
        refuse_lazy(values, name)
        whole = len(self._table_index)
        if isinstance(values, pd.Series):
            for_table = values.index.equals(self._table_index)
        else:
            for_table = isinstance(values, Sized) and is_list_like(values) and len(values) == whole
        rows = open_table(pd.DataFrame(index=self._table_index if for_table else self.index))
        value = rows.read_beside(values, name, identifiers=identifiers)
        return value[self._used] if for_table and self._used is not None else value

    @cached_property
    def _places(self) -> Ints | None:
        """Where the rows are in the user's table now."""
        assert self._table is not None
        index, places = self._table.index, self._used
        if not index.equals(self._table_index):
            matchable = self._given and index.is_unique and self._table_index.is_unique
            if not matchable or ((places := index.get_indexer(self.index)) < 0).any():
                raise RglmError(
                    f"{_CHANGED}: it had {len(self._table_index):,} "
                    f"and now has {len(index):,}, with other labels or in another order. {_REMEDY}"
                )
        if name := edited_column(self._table, places, self._owned):
            raise RglmError(
                f"{_CHANGED}: {name} no longer has the same values. {_REMEDY} If only that column was "
                f"edited, pass data=table.drop(columns={name!r}), and the fit's own values are used."
            )
        return places


def edited_column(table: Table, places: Ints | None, columns: Mapping[str, Value]) -> str | None:
    """The first of a fit's `columns` that the table has, but with other values in the rows at `places`."""
    for name, fitted in columns.items():
        current = table.read(name)
        if current is not None and not same_values(current if places is None else current[places], fitted):
            return name
    return None


def same_values(current: Value, fitted: Value) -> bool:
    """Making a Categorical of a column, or numbers of a boolean, leaves the rows as they were."""
    if isinstance(current, np.ndarray) and isinstance(fitted, np.ndarray):
        return np.array_equal(current, fitted) or np.array_equal(current, fitted, equal_nan=True)
    if isinstance(current, Factor) and isinstance(fitted, Factor):
        return np.array_equal(with_levels(current, fitted.levels).codes, fitted.codes)
    numbers = [spelt_numbers(value) if isinstance(value, Factor) else value for value in (current, fitted)]
    return same_values(*numbers)
