"""Numbers, dates and durations that a user gives in an argument."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from rglm.data.columns import level_label
from rglm.data.dates import Dates, Days, parse_dates
from rglm.data.factors import label_number
from rglm.data.values import Value
from rglm.errors import RglmError, listing


def read_numbers(argument: str, given: object, like: Value | None = None) -> list[float]:
    """One or more finite values of a variable `like` this one. Dates and durations become days."""
    listed = list(given) if isinstance(given, Iterable) and pd.api.types.is_list_like(given) else [given]
    items = np.ravel(np.array(listed, dtype=object))
    numbers = [_as_number(item, like) for item in items]
    if not numbers or not np.isfinite(numbers).all():
        kind = (
            'dates with the year first, as in "2020-12-31"' if isinstance(like, Dates) else "finite numbers"
        )
        raise RglmError(f"{argument} must hold {kind}, not {listing([*map(repr, items)]) or 'nothing'}.")
    return numbers


def _as_number(item: object, like: Value | None) -> float:
    """NaN for what is not a value of such a variable."""
    if isinstance(item, timedelta | np.timedelta64):
        is_duration = isinstance(like, Days) and not isinstance(like, Dates)
        return pd.Timedelta(item) / pd.Timedelta(days=1) if is_duration else np.nan
    if isinstance(like, Dates) and isinstance(item, str | date | np.datetime64):
        return float(parse_dates([level_label(item)], like.zone)[0])
    if isinstance(item, str):
        return label_number(item)
    return float(item) if isinstance(item, Real | Decimal | np.bool_) else np.nan
