"""R's `exp` and `cbind`, for assembling results by hand."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import RglmError
from rglm.text.printed_frames import UncutFrame


def exp(values: Any) -> Any:
    """The exponential of a number, Series or DataFrame, with its labels.

    Examples
    --------
    >>> exp(coef(glm("y ~ smoking", binomial, load_data("ihd")))).round(2)
    (Intercept)    0.34
    smoking        2.08
    dtype: float64
    """
    try:
        with np.errstate(over="ignore"):
            return np.exp(values)
    except TypeError:
        raise RglmError(
            f"exp() takes only numbers, and this {type(values).__name__} holds more. Write exp(coef(m)) or "
            "tidy(m, exponentiate=True), or use odds_ratios(m)."
        ) from None


def cbind(*unnamed: Any, **named: Any) -> pd.DataFrame:
    """Columns side by side, matched by row label. A keyword names a Series; a DataFrame keeps its columns.

    Examples
    --------
    >>> m = glm("y ~ smoking", binomial, load_data("ihd"))
    >>> exp(cbind(OR=coef(m), CI=confint(m))).round(2)
                   OR  2.5 %  97.5 %
    (Intercept)  0.34   0.24    0.47
    smoking      2.08   1.38    3.15
    """
    pieces = [(getattr(piece, "name", None) or f"V{k}", piece) for k, piece in enumerate(unnamed, 1)]
    pieces += named.items()
    index = next((piece.index for _, piece in pieces if isinstance(piece, pd.Series | pd.DataFrame)), None)
    if index is None:
        index = pd.RangeIndex(max((len(piece) for _, piece in pieces if np.ndim(piece)), default=1))
    tables = []
    for name, piece in pieces:
        if isinstance(piece, pd.Series | pd.DataFrame):
            tables.append(piece.to_frame(name) if isinstance(piece, pd.Series) else piece)
        elif np.ndim(piece) and len(piece) != len(index):
            raise RglmError(f"cbind: {name} has {len(piece)} rows, and the other columns have {len(index)}.")
        else:
            tables.append(pd.DataFrame(piece if np.ndim(piece) == 2 else {name: piece}, index=index))
    return UncutFrame(pd.concat(tables, axis=1) if tables else None)
