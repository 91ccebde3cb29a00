"""Estimates with their Wald intervals, as a DataFrame that says what they are."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import intervals, p_values
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.text.printed_frames import HeadedFrame
from rglm.variance.estimates import Contrasts
from rglm.variance.wording import describe_errors


def effect_table(model: Fit, table: pd.DataFrame, heading: str) -> HeadedFrame:
    warn_of_overdispersion(model)
    headed, robust = HeadedFrame(table), describe_errors(model.estimates.variance)
    headed.heading = f"{heading}\nWith {robust}." if robust else heading
    return headed


def wald_table(model: Fit, contrasts: Contrasts, level: float, index: Any) -> pd.DataFrame:
    limits = intervals(model, contrasts, level, "wald")
    columns = {
        "estimate": contrasts.estimate,
        "std_error": contrasts.std_error,
        "conf_low": limits.low,
        "conf_high": limits.high,
        "p_value": p_values(model, contrasts, "wald"),
    }
    return pd.DataFrame(columns, index=index)


def exponentiated(table: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        return table.assign(**{name: np.exp(table[name]) for name in ("estimate", "conf_low", "conf_high")})
