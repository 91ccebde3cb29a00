"""Estimates with their Wald intervals, as a DataFrame that says what they are."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.console import html_text
from rglm.errors import RglmError
from rglm.fitting.estimates import Contrasts, Estimates
from rglm.inference.contrasts import intervals, p_values
from rglm.protocols import Imputed, Model, single_fits


class EffectTable(pd.DataFrame):
    """It prints under its `heading`. Anything computed from it is a plain DataFrame."""

    _metadata = ["heading"]  # noqa: RUF012
    heading = ""

    def __repr__(self) -> str:
        return f"{self.heading}\n{self.to_string()}"

    def _repr_html_(self) -> str:
        return html_text(self.heading) + self.to_html()


def effect_table(model: Model, table: pd.DataFrame, heading: str) -> EffectTable:
    headed, robust = EffectTable(table), model.estimates.robust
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


def ratio_of(model: Model) -> str | None:
    """What exp(coefficient) is a ratio of: "odds", "risks", "rates" or "means"."""
    family, rows = model.family, model.rows
    if family.link.ratio_of != "means":
        return family.link.ratio_of
    if family.models_proportions or (rows.outcome.binary and rows.source.empty.offset is None):
        return "risks"
    return "rates" if family.models_counts else "means"


def for_ratios(model: Model) -> Model:
    """The model, with robust errors if it gives risk ratios without the binomial variance."""
    first = single_fits(model)[0]
    chosen = first.estimates.robust or first.call.arguments.get("vcov")
    if chosen or model.family.models_proportions or ratio_of(model) != "risks":
        return model
    return modified_poisson(model)


def modified_poisson(model: Any) -> Model:
    """With HC0 errors, since Poisson's own are too wide for a 0/1 outcome (Zou, 2004)."""
    if model.rows.source.empty.weights is not None and model.rows.outcome.whole_weights:
        raise RglmError(
            "Risk ratios from Poisson regression need robust errors, and those depend on what the "
            "whole-number weights mean. If they count people, refit with freq= in place of weights=; "
            'if they are sampling weights, refit with vcov="HC0".'
        )
    return model.map(modified_poisson) if isinstance(model, Imputed) else model.with_robust_errors()
