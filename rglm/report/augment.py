"""broom's `augment`: the rows with what the model says of each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rglm.data.tables import in_memory_table, open_table
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.design.model_frame.used_table import edited_column
from rglm.diagnostics.influence import RESIDUAL_TYPES, Influence
from rglm.diagnostics.residuals import residuals
from rglm.errors import RglmError, require_choice
from rglm.fit.fit import Fit
from rglm.fit.require import means_of, own_frame_of
from rglm.fit.supply import Lacks
from rglm.prediction.predict import predict

if TYPE_CHECKING:
    import narwhals as nw


def augment(
    model: Fit,
    data: object = None,
    newdata: object = None,
    *,
    type_predict: str = "link",
    type_residuals: str = "deviance",
    se_fit: bool = False,
) -> pd.DataFrame:
    """The model's rows, with `_fitted`, `_resid`, `_hat`, `_sigma`, `_cooksd` and `_std_resid`.

    These are broom's columns, with _ for the dot. A model without leverages gives the first two, and
    one of categories only `_fitted`, the likeliest.

    Parameters
    ----------
    data
        The table of the fit, to keep all its columns. Left out, the columns are the model frame's.
    newdata
        Other rows, which gain `_fitted` alone.
    type_predict
        "link" or "response".
    type_residuals
        "deviance" or "pearson".
    se_fit
        Adds `_se_fit`.

    Examples
    --------
    >>> m = glm("low ~ age", binomial, load_data("birthwt"))
    >>> augment(m).head(2).round(3)
       low   age  _fitted  _resid   _hat  _sigma  _cooksd  _std_resid
    0  0.0  19.0   -0.587  -0.940  0.009   1.114    0.002      -0.944
    1  0.0  33.0   -1.303  -0.693  0.022   1.115    0.003      -0.701
    """
    means_of(model, "augment")
    require_choice("type_predict", type_predict, ("link", "response"))
    require_choice("type_residuals", type_residuals, RESIDUAL_TYPES)
    if data is not None and newdata is not None:
        raise RglmError("augment() takes data= for the rows of the fit or newdata= for others, not both.")
    if newdata is None:
        own_frame_of(model, "augment")
    data, newdata = in_memory_table(data), in_memory_table(newdata)
    has_categories = model.rows.outcome.categories is not None
    found = predict(model, newdata, "class" if has_categories else type_predict, se_fit)
    added = {"_fitted": found["fit"], "_se_fit": found["se_fit"]} if se_fit else {"_fitted": found}
    if newdata is not None:
        return _beside(_as_pandas(newdata), added)
    model_frame = model.frame.in_memory()
    table = _model_rows(model_frame) if data is None else _data_rows(model_frame, data)
    if has_categories:
        return _beside(table, added)
    if isinstance(model.independent_rows, Lacks):
        return _beside(table, added | {"_resid": residuals(model, type_residuals)})
    influence = Influence.of(model, "augment")
    measures = {
        "_resid": influence.residuals(type_residuals),
        "_hat": influence.hat,
        "_sigma": influence.sigma,
        "_cooksd": influence.cooks_distance(),
        "_std_resid": influence.standardised(type_residuals),
    }
    return _beside(table, added | {name: model_frame.per_row(values) for name, values in measures.items()})


def _beside(table: pd.DataFrame, columns: Mapping[str, "pd.Series[float]"]) -> pd.DataFrame:
    # By position, since labels may repeat.
    return table.assign(**{name: column.array for name, column in columns.items()})


def _model_rows(model_frame: MemoryModelFrame) -> pd.DataFrame:
    """The model frame, with empty rows for those that na_action="exclude" reports."""
    frame = model_frame.to_pandas()
    if model_frame.reported is model_frame.used:
        return frame
    places = model_frame.per_row(np.arange(len(frame)))
    return frame.reset_index(drop=True).reindex(places.fillna(-1).astype(int)).set_axis(places.index)


def _data_rows(model_frame: MemoryModelFrame, data: object) -> pd.DataFrame:
    given, columns = open_table(data), model_frame.contents.columns
    if (
        not given.index.equals(model_frame.table_index)
        or any(given.read(name) is None for name in columns)
        or edited_column(given, model_frame.used, columns)
    ):
        raise RglmError(
            "data= is not the table that the model was fitted to: its rows or their values differ. "
            "For other rows use newdata=."
        )
    table = _as_pandas(data)
    return table if model_frame.reported is None else table.take(model_frame.reported)


def _as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    index = open_table(data).index  # Refuses what is not a table in memory.
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data), index=index)
    import narwhals as nw

    table = nw.from_native(data, eager_only=True)
    if table.implementation.is_polars():  # Its own to_pandas needs pyarrow.
        return pd.DataFrame({column.name: _from_polars(column) for column in table.iter_columns()})
    converted: pd.DataFrame = table.to_pandas()
    return converted


def _from_polars(column: "nw.Series[Any]") -> "pd.Series[Any]":
    import narwhals as nw

    kind = column.dtype
    if kind.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    values = pd.Series(column.to_numpy())
    if isinstance(kind, nw.Enum):
        return values.astype(pd.CategoricalDtype(list(kind.categories), ordered=True))
    if isinstance(kind, nw.Categorical):
        return values.astype("category")
    if isinstance(kind, nw.Datetime) and kind.time_zone:
        return pd.Series(pd.DatetimeIndex(values, tz="UTC").tz_convert(kind.time_zone))
    if kind.is_integer() and column.null_count():
        # NumPy would hold these as floats, which round long identifiers.
        return pd.Series(column.to_list(), dtype=str(kind))
    return values
