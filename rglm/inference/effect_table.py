"""Estimates with their Wald intervals, as a DataFrame that says what they are."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.fitting.estimates import Contrasts, Estimates
from rglm.inference.contrasts import intervals, p_values
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.inference.unabridged import Headed
from rglm.protocols import Model


def effect_table(model: Model, table: pd.DataFrame, heading: str) -> Headed:
    warn_of_overdispersion(model)
    headed, robust = Headed(table), model.estimates.robust
    headed.heading = f"{heading}\nWith {robust}." if robust else heading
    return headed


def wald_table(model: Model, contrasts: Contrasts, level: float, index: Any) -> pd.DataFrame:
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


def delta_method(estimates: Estimates, values: Floats, gradients: Floats) -> Contrasts:
    """Functions of θ, given a row of derivatives for each. One whose row is not finite has no error."""
    known = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    gradients = np.where(known[:, None], gradients, 0)
    known &= estimates.assessed(gradients)
    variances = np.einsum("ij,ij->i", gradients @ estimates.covariance, gradients)
    errors = np.where(known, np.sqrt(np.maximum(variances, 0)), np.nan)
    return Contrasts(gradients, ~np.isnan(values), values, errors, estimates.degrees_of_freedom(gradients))
