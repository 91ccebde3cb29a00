"""One column, of any library and type, as numbers or a factor; and back to pandas.

What is read may be a view of the user's memory. Whoever keeps it copies it (see `assembly.Keeper`).
"""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rglm.arrays import Floats, Ints
from rglm.data.dates import Dates, Days, as_dates, in_days
from rglm.data.factors import (
    LARGEST_EXACT,
    LOGICAL_LEVELS,
    clean_label,
    logical,
    number_label,
    relabel,
    text_factor,
)
from rglm.data.labelled_values import file_codes, refuse_marked
from rglm.data.values import Factor
from rglm.errors import RglmError, listing

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64"}
_DURATIONS = {"timedelta", "timedelta64"}
# What pandas.read_sas makes of a zero in a transport file: 5.4e-79, IBM's least floating-point number.
_MISREAD_ZERO = 16.0**-65


def read_column(column: Any, name: str, *, identifiers: bool = False) -> Floats | Factor:
    """Read a Series, an array, a list or a single value.

    With `identifiers`, whole numbers too long for a float become a factor, so that no two are merged.
    """
    array = _as_array(column, name)
    value = _read_array(array, name)
    if isinstance(value, Factor):
        refuse_marked(name, value.levels)
    elif array.dtype.kind not in "iu" and np.count_nonzero(misread := value == _MISREAD_ZERO):
        value = np.where(misread, 0.0, value)
    if identifiers and isinstance(value, np.ndarray) and (np.abs(value) >= LARGEST_EXACT).any():
        exact = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
        codes, distinct = pd.factorize(np.array(exact, dtype=object))
        return text_factor(codes, [str(item) for item in distinct])
    return value


def level_label(item: object) -> str:
    """What R would call this value as a level."""
    if isinstance(item, str):
        return clean_label(item)
    if isinstance(item, bool | np.bool_):
        return LOGICAL_LEVELS[bool(item)]
    if isinstance(item, float | np.floating):
        return number_label(float(item))
    if isinstance(item, bytes):
        return clean_label(item.decode(errors="backslashreplace"))
    if isinstance(item, datetime.datetime):
        return str(item).removesuffix(" 00:00:00")
    return str(item)


def to_pandas(value: Floats | Factor) -> Any:
    """A copy for a DataFrame: numbers, booleans or a Categorical."""
    if not isinstance(value, Factor):
        return np.array(value)
    if value.origin != "logical":
        return pd.Categorical.from_codes(value.codes.copy(), pd.Index(value.levels), ordered=value.ordered)
    missing = value.codes < 0
    return pd.arrays.BooleanArray(value.codes == 1, missing) if missing.any() else value.codes == 1


def is_partitioned(data: object) -> bool:
    """Whether it is a Dask collection. Asking does not import Dask."""
    return hasattr(type(data), "__dask_graph__")


def refuse_lazy(column: object, name: str) -> None:
    """Even the length of a Dask column would read all its rows."""
    if is_partitioned(column):
        raise RglmError(
            f"{name} is a Dask {type(column).__name__}, and the data is in memory. Call .compute() on it, or "
            "pass one Dask DataFrame as data and name its columns."
        )


def _as_array(column: Any, name: str) -> Any:
    """A NumPy array or a pandas extension array, of one dimension."""
    if isinstance(column, pd.Series | pd.Index):
        return column.values if isinstance(column.dtype, np.dtype) else column.array
    if isinstance(column, pd.api.extensions.ExtensionArray):
        return column
    refuse_lazy(column, name)
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if isinstance(column, list | tuple | range):
        return _as_array(pd.Series(column), name)
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        return _from_arrow_or_polars(column, name)
    if callable(column) or isinstance(column, Iterator):
        raise RglmError(
            f'{name} is a {type(column).__name__}. Give its values, or an expression in quotes: "age >= 18".'
        )
    array = np.atleast_1d(column)
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise RglmError(f"{name} has the shape {array.shape}, but it must be a single column.")
    return array.reshape(-1)


def _from_arrow_or_polars(column: Any, name: str) -> Any:
    import narwhals as nw

    if not nw.dependencies.is_polars_series(column):
        if hasattr(column, "columns"):
            raise RglmError(f"{name} is a table, but it must be a single column.")
        array = _as_array(_without_views(column).to_pandas(), name)
        if isinstance(array, pd.Categorical) and not array.ordered:
            return replace(_declared(array.codes, array.categories.tolist(), ordered=False), origin="stored")
        return array
    series = nw.from_native(column, series_only=True)
    kind = series.dtype
    if kind.is_numeric():
        return series.cast(nw.Float64).to_numpy()
    if kind == nw.Boolean:
        return pd.arrays.BooleanArray(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
    if kind in (nw.Date, nw.Datetime, nw.Duration):
        return in_days(series.to_numpy(), getattr(kind, "time_zone", None))
    if kind not in (nw.String, nw.Categorical, nw.Enum):
        return pd.Series(series.to_list(), dtype=object).to_numpy()
    if isinstance(kind, nw.Enum):
        labels = list(kind.categories)
    else:
        labels = series.drop_nulls().unique().to_list()
        column = series.cast(nw.Enum(labels)).to_native()
    codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
    if kind == nw.Enum:
        return _declared(codes, labels, ordered=True)
    # A Polars Categorical has no order of its own.
    return replace(text_factor(codes, labels), origin="text" if kind == nw.String else "stored")


def _without_views(column: Any) -> Any:
    """An Arrow column with plain text for `string_view`, which pandas cannot take."""
    import pyarrow

    kind = column.type
    if pyarrow.types.is_string_view(kind) or pyarrow.types.is_binary_view(kind):
        return column.cast(pyarrow.large_string())
    if pyarrow.types.is_dictionary(kind):  # Polars' have unsigned codes too, which pandas cannot take either.
        labels = pyarrow.large_string() if pyarrow.types.is_string_view(kind.value_type) else kind.value_type
        return column.cast(pyarrow.dictionary(pyarrow.int32(), labels, kind.ordered))
    return column


def _read_array(array: Any, name: str) -> Floats | Factor:
    if isinstance(array, Factor | Days):
        return array
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        return in_days(array.tz_convert(None).to_numpy(), array.tz)
    if isinstance(array, pd.Categorical):
        categories = array.categories
        factor = _declared(array.codes, categories.to_numpy(object).tolist(), ordered=bool(array.ordered))
        return replace(factor, file_codes=codes) if (codes := file_codes(categories)) else factor
    kind = array.dtype.kind
    if isinstance(array, np.ndarray):
        if kind in "fiu":
            return array.view() if array.dtype == np.float64 else array.astype(np.float64)
        if kind == "b":
            return logical(array)
        if kind in "mM":
            return in_days(array)
    elif isinstance(array.dtype, pd.ArrowDtype):
        import pyarrow

        if kind in "OVmM":  # Dictionaries, decimals, views of text and times.
            return read_column(pyarrow.array(array), name)
    if kind in "fiu":
        return np.asarray(array.to_numpy(dtype=np.float64, na_value=np.nan)).view()
    if kind == "b":
        return logical(array.to_numpy(dtype=bool, na_value=False), np.asarray(array.isna()))
    try:
        codes, distinct = pd.factorize(array)
    except (TypeError, NotImplementedError):
        raise RglmError(
            f"{name} holds lists or other containers, but a column must have one number or label in each row."
        ) from None
    return _from_distinct(codes, np.asarray(distinct, dtype=object), name)


def _declared(codes: Ints, categories: Sequence[object], *, ordered: bool) -> Factor:
    labels = tuple([level_label(category) for category in categories])
    levels = tuple(dict.fromkeys(filter(None, labels)))
    if levels != labels or codes.itemsize > 4:
        codes = relabel(codes, labels, levels)
    return Factor(codes, levels, "declared", ordered)


def _from_distinct(codes: Ints, distinct: NDArray[Any], name: str) -> Floats | Factor:
    """Read a column of Python objects by looking at each distinct one once."""
    held = pd.api.types.infer_dtype(distinct)
    if held == "string":
        return text_factor(codes, distinct.tolist())
    if held == "boolean":
        return logical(np.append(distinct.astype(bool), False)[codes], codes < 0)
    if held == "interval":
        intervals = sorted(distinct)
        places = np.array([*map(intervals.index, distinct), -1])
        return _declared(places[codes], intervals, ordered=False)
    if held == "period":
        numbers = in_days(pd.PeriodIndex(distinct).to_timestamp().to_numpy())
    elif held in _DATES:
        # One by one, since pandas 2's arrays cannot hold the registries' 9999-12-31.
        times = np.array([pd.Timestamp(item).to_datetime64() for item in distinct], dtype="datetime64[us]")
        numbers = in_days(times, getattr(distinct[0], "tzinfo", None))
    elif held in _DURATIONS:
        numbers = in_days(pd.to_timedelta(distinct).to_numpy())
    elif held in _NUMBERS:
        numbers = distinct.astype(np.float64)
    elif held in ("complex", "time"):
        raise RglmError(
            f"{name} holds {held} values ({listing(distinct, 3)}), which a model cannot use. "
            "Convert them to plain numbers."
        )
    else:
        return _from_mixed(codes, distinct, name)
    by_row = np.append(numbers, np.nan)[codes]
    if isinstance(numbers, Dates):
        return as_dates(by_row, numbers.zone)
    return by_row.view(Days) if isinstance(numbers, Days) else by_row


def _from_mixed(codes: Ints, distinct: NDArray[Any], name: str) -> Floats | Factor:
    """Spreadsheets give numbers or dates among text. If that text is all blank, it is only missing values."""
    labels = [level_label(item) for item in distinct]
    filled = np.array([bool(label) for label in labels])
    if filled.all():
        return text_factor(codes, labels)
    places = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)
    return _from_distinct(places[codes], distinct[filled], name)
