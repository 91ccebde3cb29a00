"""The user's table behind one interface: pandas, Polars, Arrow or a dict. Columns are read on demand."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.columns import is_partitioned, read_column, refuse_lazy
from rglm.data.factors import clean_label
from rglm.data.headers import unknown_column
from rglm.data.labelled_values import SETTLED_COLUMNS, Settled
from rglm.data.values import Factor, Value, length
from rglm.errors import RglmError, listing

_ROWS_SEARCHED_FOR_HEADERS = 12


class Table(ABC):
    """Named columns of `size` rows."""

    size: int

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @abstractmethod
    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        """The column, or None if there is none of that name."""

    @cached_property
    def index(self) -> "pd.Index[Any]":
        return pd.RangeIndex(self.size)

    @property
    def labels(self) -> Mapping[str, str]:
        """Descriptions of the columns, as Stata and SPSS files carry them."""
        return {}

    def lacks(self, name: str) -> RglmError:
        return unknown_column(name, self.names, [])

    def read_beside(self, values: Any, name: str, *, identifiers: bool = False) -> Floats | Factor:
        """Values given apart from the table: a Series by its index, anything else by position."""
        value = read_column(values, name, identifiers=identifiers)
        if isinstance(values, pd.Series) and not values.index.equals(self.index):
            return value[self._places_in(values.index, name)]
        if length(value) == self.size:
            return value
        if np.ndim(values) == 0:
            return value[np.zeros(self.size, dtype=np.intp)]
        raise RglmError(
            f"{name} has {length(value):,} values, but the data has {self.size:,} rows. Give one for each."
        )

    def _places_in(self, index: "pd.Index[Any]", name: str) -> Ints:
        raise RglmError(
            f"{name} is a Series with an index of its own, and the data has none to match it to. "
            f"Make it a column of the data, or pass an array of {self.size:,} values in the data's order."
        )


class _UserTable(Table):
    """A table whose headers may be untidy: padded, repeated or not text."""

    @abstractmethod
    def _headers(self) -> Sequence[Hashable]: ...

    @abstractmethod
    def _read(self, header: Any, name: str, identifiers: bool) -> Value: ...

    @abstractmethod
    def _first_rows(self) -> Sequence[Sequence[object]]: ...

    @cached_property
    def _by_name(self) -> dict[str, list[Hashable]]:
        headers: dict[str, list[Hashable]] = {}
        for header in self._headers():
            headers.setdefault(clean_label(str(header)), []).append(header)
        return headers

    @property
    def names(self) -> Sequence[str]:
        return list(self._by_name)

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        headers = self._by_name.get(clean_label(name), [])
        headers = [header for header in headers if header == name] or headers
        if len(headers) > 1:
            raise RglmError(
                f"The data has {len(headers)} columns named {name!r}. Drop or rename all but one of them."
            )
        return self._read(headers[0], name, identifiers) if headers else None

    def lacks(self, name: str) -> RglmError:
        return unknown_column(name, self.names, self._first_rows())


class _IndexedTable(_UserTable):
    """A table whose rows have labels, by which a Series is matched to them."""

    def _places_in(self, index: "pd.Index[Any]", name: str) -> Ints:
        remedy = "Make it a column of the data, or pass .to_numpy() to match it by position."
        if not index.is_unique:
            raise RglmError(f"{name} is a Series whose index has repeats and is not the data's. {remedy}")
        places = index.get_indexer(self.index)
        if (places < 0).any():
            raise RglmError(
                f"{name} is a Series whose index lacks the data's rows {listing(self.index[places < 0])}. "
                + remedy
            )
        return places


class _PandasTable(_IndexedTable):
    def __init__(self, data: pd.DataFrame) -> None:
        if data.columns.nlevels > 1:
            raise RglmError(
                f"The data has {data.columns.nlevels} rows of headers, such as {data.columns[0]}. "
                "Give each column one name: data.columns = ['_'.join(names) for names in data.columns]."
            )
        self._data = data
        self.index = data.index
        self.size = len(self.index)

    @property
    def labels(self) -> Mapping[str, str]:
        return self._data.attrs.get("variable_labels") or {}

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        headers = self._data.columns
        if headers.is_unique and name in headers:  # Without a look at the other columns.
            return self._read(name, name, identifiers)
        return super().read(name, identifiers=identifiers)

    def lacks(self, name: str) -> RglmError:
        if name in self.index.names:
            return RglmError(f"{name!r} is the data's index, not a column. Pass data.reset_index().")
        return super().lacks(name)

    def _headers(self) -> Sequence[Hashable]:
        return self._data.columns.tolist()

    def _read(self, header: Any, name: str, identifiers: bool) -> Value:
        value = read_column(self._data[header], name, identifiers=identifiers)
        if header in self._data.attrs.get(SETTLED_COLUMNS, ()) and type(value) is np.ndarray:
            return value.view(Settled)
        return value

    def _first_rows(self) -> Sequence[Sequence[object]]:
        # Under a title with fewer fields than the rows, pandas makes an index of the leading columns.
        head = self._data.head(_ROWS_SEARCHED_FOR_HEADERS)
        return list(np.hstack([head.index.to_frame().to_numpy(object), head.to_numpy(object)]).tolist())


class _DictTable(_IndexedTable):
    """Single values are repeated for every row."""

    def __init__(self, data: Mapping[Any, Any]) -> None:
        self._data = data
        for key, column in data.items():
            refuse_lazy(column, str(key))
        sizes = {key: len(column) for key, column in data.items() if pd.api.types.is_list_like(column)}
        if len(set(sizes.values())) > 1:
            examples = {size: f"{key} has {size:,} values" for key, size in sizes.items()}
            raise RglmError(f"The columns of the data differ in length: {listing(examples.values())}.")
        self.size = max(sizes.values(), default=1)
        indexes = (column.index for column in data.values() if isinstance(column, pd.Series))
        self.index = next(indexes, pd.RangeIndex(self.size))

    def _headers(self) -> Sequence[Hashable]:
        return list(self._data)

    def _read(self, header: Any, name: str, identifiers: bool) -> Value:
        return self.read_beside(self._data[header], name, identifiers=identifiers)

    def _first_rows(self) -> Sequence[Sequence[object]]:
        return []


class _NarwhalsTable(_UserTable):
    def __init__(self, data: Any) -> None:
        import narwhals as nw

        try:
            self._data = nw.from_native(data, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise RglmError(f"The data has columns of the same name: drop or rename them. {error}") from None
        except TypeError:
            remedy = " Call .collect() on it first." if hasattr(type(data), "collect") else ""
            if hasattr(type(data), "read_all"):
                remedy = " A stream can be read only once: call .read_all() on it first."
            if isinstance(data, str | PathLike):
                remedy = " Read a file first, with pandas.read_csv, pandas.read_excel or read_labelled."
            raise RglmError(
                "data must be a pandas, Polars, Arrow or DuckDB table or a dict of columns, "
                f"not {'None' if data is None else type(data).__name__}.{remedy}"
            ) from None
        self.size = len(self._data)

    def _headers(self) -> Sequence[Hashable]:
        return list(self._data.columns)

    def _read(self, header: Any, name: str, identifiers: bool) -> Value:
        return read_column(self._data.get_column(header).to_native(), name, identifiers=identifiers)

    def _first_rows(self) -> Sequence[Sequence[object]]:
        return list(self._data.head(_ROWS_SEARCHED_FOR_HEADERS).rows())


class ValueTable(Table):
    """Columns that have been read already."""

    def __init__(self, columns: Mapping[str, Value], size: int) -> None:
        self._columns = columns
        self.size = size

    @property
    def names(self) -> Sequence[str]:
        return list(self._columns)

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        return self._columns.get(name)


class SeveralTables:
    """Imputed tables, which only what can pool its results takes."""


def in_memory_table(data: Any) -> object:
    """A DuckDB relation's rows, which each run of its query may order anew; a record batch as a table."""
    kind = type(data).__name__  # Asking does not import either library.
    if kind == "DuckDBPyRelation":
        return data.df()
    if kind == "RecordBatch":
        import pyarrow

        return pyarrow.Table.from_batches([data])
    return data


def open_table(data: object) -> Table:
    """Wrap whatever the user passed as `data`. A table in memory is not read or copied yet."""
    data = in_memory_table(data)
    if isinstance(data, pd.DataFrame):
        return _PandasTable(data)
    if isinstance(data, Mapping):
        return _DictTable(data)
    if isinstance(data, SeveralTables):
        raise RglmError(
            "This takes one table, and the data is several imputed ones, which only the models, svydesign() "
            "and table_one() pool. Take one of them, as in imp[0], or loop over them."
        )
    if is_partitioned(data):
        raise RglmError(
            "This needs every row in memory, and the data is a Dask table. Only glm(), glm_nb(), polr(), "
            "multinom() and predict() take one. Call .compute() on the rows and columns that you need, if "
            "they fit."
        )
    return data if isinstance(data, Table) else _NarwhalsTable(data)
