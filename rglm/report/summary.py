"""A fit and its summary, laid out as R prints them."""

import inspect
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from rglm.caching import cached_property
from rglm.console import (
    format_numbers,
    format_p_values,
    grid,
    html_grid,
    html_text,
    pad,
    printable,
    text_width,
)
from rglm.errors import listing
from rglm.families.family import Family
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.inference.accessors import vcov, with_dispersion
from rglm.inference.coefficient_table import coefficient_table
from rglm.variance.rubin import missing_information
from rglm.variance.wording import describe_errors

_WIDTH = 80
_DIGITS = 4


def _field_of_model(name: str) -> Any:
    return cached_property(lambda summary: getattr(summary._model, name, np.nan))


class Summary:
    """`coefficients` is the table, without the rows of aliased columns; `aliased` marks those.

    The other fields are R's, and NaN where the model has none. Whatever needs a pass over the rows waits
    until it is read or printed. A pickle holds no rows.
    """

    aic = _field_of_model("aic")
    deviance = _field_of_model("deviance")
    df_null = _field_of_model("df_null")
    df_residual = _field_of_model("df_residual")
    dispersion = _field_of_model("dispersion")
    iter = _field_of_model("iter")
    null_deviance = _field_of_model("null_deviance")

    def __init__(self, model: Fit) -> None:
        self._model = model
        table, aliased = coefficient_table(model), model.estimates.parameters.aliased
        self.coefficients = table[~aliased] if aliased.any() else table

    @cached_property
    def aliased(self) -> "pd.Series[bool]":
        return pd.Series(
            self._model.estimates.parameters.aliased, index=self._model.estimates.index, copy=True
        )

    @cached_property
    def cov_scaled(self) -> pd.DataFrame:
        return vcov(self._model).loc[~self.aliased, ~self.aliased]

    @property
    def cov_unscaled(self) -> pd.DataFrame:
        return self.cov_scaled / (1 if self._robust else float(self.dispersion))

    def __repr__(self) -> str:
        return printable(f"{self._above}\n{grid(*self._cells())}\n\n{self._below}")

    def _repr_html_(self) -> str:
        return html_text(self._above) + html_grid(*self._cells()) + html_text(self._below)

    def __getstate__(self) -> dict[str, object]:
        waiting = [name for name, member in vars(Summary).items() if isinstance(member, cached_property)]
        return {name: getattr(self, name) for name in ("coefficients", *waiting)}

    @cached_property
    def _robust(self) -> str:
        return describe_errors(self._model.estimates.variance)

    @cached_property
    def _above(self) -> str:
        lost = int(self.aliased.sum())
        title = f"Coefficients: ({lost} not defined because of singularities)" if lost else "Coefficients:"
        return "\n\n".join([f"Call:\n{_call(self._model)}", *_event_line(self._model), title])

    @cached_property
    def _below(self) -> str:
        model = self._model
        notes = [self._robust and f"Wald tests with {self._robust}.", *model.remarks, model.overdispersion]
        return "\n\n".join(
            [_statistics(model, brief=False), *(textwrap.fill(note, _WIDTH) for note in notes if note)]
        )

    def _cells(self) -> tuple[list[str], dict[str, list[str]], list[float]]:
        table = self.coefficients.reindex(self.aliased.index)
        both = table.iloc[:, :2].to_numpy().T.ravel()
        smallest = np.abs(both[np.isfinite(both) & (both != 0)]).min(initial=1e3)
        texts = format_numbers(both.round(max(1, _DIGITS - 1 - int(np.floor(np.log10(smallest))))), _DIGITS)
        p = table.iloc[:, 3].tolist()
        columns = [texts[: len(p)], texts[len(p) :], format_numbers(table.iloc[:, 2].round(3), _DIGITS)]
        return list(table.index), dict(zip(table.columns, [*columns, format_p_values(p, 3)], strict=True)), p


def summary(model: Fit, *, dispersion: float | None = None) -> Summary:
    """The coefficients with their standard errors and tests (in `.coefficients`), and the fit's statistics.

    Parameters
    ----------
    dispersion
        A dispersion to take as known, in place of the model's.

    Examples
    --------
    >>> summary(glm("y ~ smoking", binomial, load_data("ihd")))
    Call:
    glm(formula = y ~ smoking, family = binomial)
    <BLANKLINE>
    Modelled event: y = 1 (146 of 429)
    <BLANKLINE>
    Coefficients:
                Estimate Std. Error z value Pr(>|z|)
    (Intercept)  -1.0784     0.1637  -6.587 4.48e-11 ***
    smoking       0.7301     0.2111   3.458 0.000544 ***
    ...
    """
    return Summary(with_dispersion(require_fit(model, "summary"), dispersion))


def printed_fit(model: Fit) -> str:
    """What printing a model shows."""
    names = list(map(printable, model.estimates.names))
    values = format_numbers(model.estimates.coefficients, _DIGITS)
    width = max(map(text_width, [*names, *values]), default=0)
    across = max(1, _WIDTH // (width + 2))
    lines = [
        "  ".join(pad(text, width) for text in texts[start : start + across])
        for start in range(0, len(names), across)
        for texts in (names, values)
    ]
    coefficients = "\n".join(["Coefficients:", *lines]) if names else "No coefficients"
    remarks = (textwrap.fill(remark, _WIDTH) for remark in model.remarks)
    parts = [
        f"Call:  {_call(model)}",
        *_event_line(model),
        coefficients,
        _statistics(model, brief=True),
        *remarks,
    ]
    return printable("\n\n".join(parts))


def _statistics(model: Fit, *, brief: bool) -> str:
    """What follows the coefficients."""
    dropped, outcome = model.frame.exclusions.incomplete, model.rows.outcome
    noun = "observation" if dropped == 1 else "observations"
    missing = [f"  ({dropped} {noun} deleted due to missingness)"] if dropped else []
    if model.pooled:
        estimates = model.estimates
        columns = {
            "df": estimates.of_coefficients().df.round(1),
            "fmi": missing_information(estimates).round(3),
        }
        lines = [
            f"Pooled over {len(model.pooled)} imputations. Degrees of freedom and fraction of "
            "missing information:",
            pd.DataFrame(columns, estimates.index).dropna().to_string(),
            *missing,
        ]
    elif model.survey is not None:
        lines = [
            repr(model.survey),
            f"{outcome.count:,} rows used, with weights that sum to {outcome.weight:,.0f}",
            *missing,
            f"Degrees of freedom: {model.df_residual:,}, of the design",
        ]
    else:
        lines = model.solution.describe(model.estimates, missing, brief=brief)
    return "\n".join(lines)


def _call(model: Fit) -> str:
    """The call as R would print it, without the arguments left at their defaults."""
    function, shown = model.call.function, [f"formula = {model.design.formula.formula}"]
    parameters = inspect.signature(function).parameters
    for name, value in model.call.arguments.items():
        default = parameters[name].default if name in parameters else None
        if isinstance(value, Family):
            shown.append(f"{name} = {value.as_call()}")
        elif isinstance(value, str):
            if value != default:
                shown.append(f"{name} = {value!r}")
        elif value is not None and name not in ("env", "control"):
            shown.append(
                f"{name} = {value if isinstance(value, int | float) else f'<{type(value).__name__}>'}"
            )
    return f"{function.__name__}({', '.join(shown)})"


def _event_line(model: Fit) -> list[str]:
    outcome = model.rows.outcome
    counted = outcome.weights == "none" or model.weights_are_people
    if outcome.categories is not None:
        labels, _, totals, ordered = outcome.categories
        shown = [
            f"{label} ({total:,.0f})" if counted else label
            for label, total in zip(labels, totals, strict=True)
        ]
        if ordered:
            text = f"Order: {' < '.join(shown)}. An odds ratio above 1 means a higher category."
        else:
            text = f"Reference category: {shown[0]}. Compared with it: {listing(shown[1:], len(shown))}."
        return [textwrap.fill(text, _WIDTH)]
    if outcome.event is None:
        return []
    counts = f" ({outcome.total:,.0f} of {outcome.weight:,.0f})" if counted else ""
    return [f"Modelled event: {outcome.event}{counts}"]
