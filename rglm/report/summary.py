"""A fit and its summary, laid out as R prints them."""

import inspect
import textwrap
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rglm.families.family import Family
from rglm.inference.accessors import vcov, with_dispersion
from rglm.inference.intervals.contrasts import likelihood_roots, two_sided_p, wald_statistics
from rglm.models.glm.overdispersion import overdispersion_remark
from rglm.protocols import Model, require, weights_are_people
from rglm.text.console import (
    format_numbers,
    format_p_values,
    grid,
    html_grid,
    html_text,
    pad,
    printable,
    text_width,
)
from rglm.text.printed_frames import UncutFrame
from rglm.variance.estimates import text_index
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

    def __init__(self, model: Model) -> None:
        self._model = model
        table, aliased = coefficient_table(model), model.estimates.basis.aliased
        self.coefficients = table[~aliased] if aliased.any() else table

    @cached_property
    def aliased(self) -> "pd.Series[bool]":
        return pd.Series(self._model.estimates.basis.aliased, index=self._model.estimates.index, copy=True)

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

    def __getstate__(self) -> dict[str, Any]:
        waiting = [name for name, member in vars(Summary).items() if isinstance(member, cached_property)]
        return {name: getattr(self, name) for name in ("coefficients", *waiting)}

    @cached_property
    def _robust(self) -> str:
        return describe_errors(self._model.estimates.variance)

    @cached_property
    def _above(self) -> str:
        lost = int(self.aliased.sum())
        title = "Coefficients:" + f" ({lost} not defined because of singularities)" * (lost > 0)
        return "\n\n".join([f"Call:\n{_call(self._model)}", *_event_line(self._model), title])

    @cached_property
    def _below(self) -> str:
        notes = [f"Wald tests with {self._robust}."] * bool(self._robust) + list(self._model.remarks)
        if overdispersion := overdispersion_remark(self._model):
            notes.append(overdispersion)
        return "\n\n".join(
            ["\n".join(self._model.describe()), *(textwrap.fill(note, _WIDTH) for note in notes)]
        )

    def _cells(self) -> tuple[list[str], dict[str, list[str]], list[float]]:
        table = self.coefficients.reindex(self.aliased.index)
        both = table.iloc[:, :2].to_numpy().T.ravel()
        smallest = np.abs(both[np.isfinite(both) & (both != 0)]).min(initial=1e3)
        texts = format_numbers(both.round(max(1, _DIGITS - 1 - int(np.floor(np.log10(smallest))))), _DIGITS)
        p = table.iloc[:, 3].tolist()
        columns = [texts[: len(p)], texts[len(p) :], format_numbers(table.iloc[:, 2].round(3), _DIGITS)]
        return list(table.index), dict(zip(table.columns, [*columns, format_p_values(p, 3)], strict=True)), p


def summary(model: Model, *, dispersion: float | None = None) -> Summary:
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
    return Summary(with_dispersion(require(model, None, "summary"), dispersion))


def coefficient_table(model: Model) -> pd.DataFrame:
    """Estimate, standard error, statistic and p-value of every coefficient."""
    contrasts = model.estimates.of_coefficients()
    statistics, letter = wald_statistics(contrasts), "z" if np.isinf(contrasts.df).all() else "t"
    headings = [f"{letter} value", f"Pr(>|{letter}|)"]
    if model.likelihood is not None and model.likelihood.penalised:
        # The tests come from the penalised likelihood, so the statistic is the signed root of its ratio.
        statistics = likelihood_roots(model, contrasts)
    p = two_sided_p(statistics, contrasts.df)
    values = np.column_stack([contrasts.estimate, contrasts.std_error, statistics, p])
    return UncutFrame(values, model.estimates.index, text_index(("Estimate", "Std. Error", *headings)))


def printed_fit(model: Model, last_lines: list[str]) -> str:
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
    parts = [f"Call:  {_call(model)}", *_event_line(model), coefficients, "\n".join(last_lines), *remarks]
    return printable("\n\n".join(parts))


def missingness_lines(model: Model) -> list[str]:
    dropped = model.frame.exclusions.incomplete
    return [f"  ({dropped} observation{'s' * (dropped > 1)} deleted due to missingness)"] if dropped else []


def _call(model: Model) -> str:
    """The call as R would print it, without the arguments left at their defaults."""
    function, shown = model.call.function, [f"formula = {model.design.formula.formula}"]
    parameters = inspect.signature(function).parameters
    for name, value in model.call.arguments.items():
        default = parameters[name].default if name in parameters else None
        if isinstance(value, Family):
            shown.append(f"{name} = {value.as_call()}")
        elif isinstance(value, str):
            shown += [f"{name} = {value!r}"] * (value != default)
        elif value is not None and name not in ("env", "control"):
            shown.append(
                f"{name} = {value if isinstance(value, int | float) else f'<{type(value).__name__}>'}"
            )
    return f"{function.__name__}({', '.join(shown)})"


def _event_line(model: Model) -> list[str]:
    outcome = model.rows.outcome
    if outcome.event is None:
        return []
    counted = outcome.weights == "none" or weights_are_people(model)
    counts = f" ({outcome.total:,.0f} of {outcome.weight:,.0f})" if counted else ""
    return [f"Modelled event: {outcome.event}{counts}"]
