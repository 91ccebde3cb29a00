"""R's functions that read a number off a fit."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isclose, log
from numbers import Real
from typing import Any, Self

import pandas as pd

from rglm.console import format_number
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.require import goodness_of, require_fit


class LogLikelihood(float):
    """A number that also knows its degrees of freedom, `df`."""

    df: int

    def __new__(cls, value: float, df: int = 0) -> Self:
        number = super().__new__(cls, value)
        number.df = df
        return number

    def __repr__(self) -> str:
        return f"'log Lik.' {format_number(self, 7)} (df={self.df})"


def coef(model: Fit) -> "pd.Series[float]":
    """The estimates: NaN for an aliased column, ±inf under separation. Of a summary, as in R, its table.

    Examples
    --------
    >>> coef(glm("y ~ smoking", binomial, load_data("ihd"))).round(3)
    (Intercept)   -1.078
    smoking        0.730
    dtype: float64
    """
    if not isinstance(model, Fit) and hasattr(model, "coefficients"):
        return model.coefficients
    estimates = require_fit(model, "coef").estimates
    values = pd.Series(estimates.coefficients.copy(), index=estimates.index, copy=False)
    return values.iloc[: estimates.parameters.coefficient_count] if estimates.parameters.ancillary else values


def vcov(model: Fit) -> pd.DataFrame:
    """The covariance of the estimates; the robust one if the model carries it.

    Examples
    --------
    >>> vcov(glm("y ~ smoking", binomial, load_data("ihd"))).round(4)
                 (Intercept)  smoking
    (Intercept)       0.0268  -0.0268
    smoking          -0.0268   0.0446
    """
    estimates = require_fit(model, "vcov").estimates
    matrix = estimates.coefficient_covariance()
    return pd.DataFrame(matrix, index=estimates.index, columns=estimates.index, copy=False)


def deviance(model: Fit) -> float:
    """The residual deviance.

    Examples
    --------
    >>> round(deviance(glm("y ~ smoking", binomial, load_data("ihd"))), 2)
    537.88
    """
    return goodness_of(model, "deviance").deviance


def logLik(model: Fit) -> LogLikelihood:
    """The maximised log-likelihood, with the number of parameters in `.df`. NaN for a quasi family.

    Examples
    --------
    >>> logLik(glm("y ~ smoking", binomial, load_data("ihd")))
    'log Lik.' -268.941 (df=2)
    """
    solution = goodness_of(model, "logLik")
    return LogLikelihood(solution.log_likelihood, solution.parameter_count)


def AIC(model: Fit, *others: Fit, k: float = 2) -> Any:
    """Akaike's criterion, with a penalty of `k` a parameter; for several models, a table.

    Examples
    --------
    >>> round(AIC(glm("y ~ smoking", binomial, load_data("ihd"))), 2)
    541.88
    """
    check_penalty(k)
    return _criterion("AIC", (model, *others), lambda _: k)


def check_penalty(k: object) -> None:
    if not isinstance(k, Real) or not 0 <= float(k) < inf:
        raise RglmError(f"k is the penalty for each parameter, such as 2 or log(nobs(m)), not {k!r}.")


def BIC(model: Fit, *others: Fit) -> Any:
    """Schwarz's criterion, with a penalty of log(nobs) a parameter; for several models, a table.

    Examples
    --------
    >>> round(BIC(glm("y ~ smoking", binomial, load_data("ihd"))), 2)
    550.0
    """
    return _criterion("BIC", (model, *others), lambda fit: log(nobs(fit)))


def _criterion(name: str, models: tuple[Fit, ...], penalty: Callable[[Fit], float]) -> Any:
    solutions = [goodness_of(model, name) for model in models]
    values = [
        -2 * solution.log_likelihood + penalty(model) * solution.parameter_count
        for solution, model in zip(solutions, models, strict=True)
    ]
    if len(models) == 1:
        return values[0]
    outcomes = [model.rows.outcome for model in models]
    first, *others = outcomes
    if len(counts := {outcome.count for outcome in outcomes}) > 1:
        warn(
            f"The models use different numbers of rows ({', '.join(map(str, sorted(counts)))}), so their "
            f"{name}s cannot be compared. Fit them all to the rows that are complete for the largest."
        )
    elif any(
        isclose(o.weight, first.weight) and not isclose(o.total_of_squares, first.total_of_squares)
        for o in others
    ):
        names = listing(dict.fromkeys(outcome.name for outcome in outcomes))
        warn(
            f"The models have different values of the outcome ({names}), so their {name}s cannot be "
            "compared. Fit them all to the same rows, with the outcome on one scale."
        )
    return pd.DataFrame(
        {"df": [each.parameter_count for each in solutions], name: values}, index=range(1, len(models) + 1)
    )


def with_dispersion(model: Fit, dispersion: float | None) -> Fit:
    """The model as `summary` and `anova` see it when they are given a dispersion."""
    if dispersion is None:
        return model
    if not isinstance(dispersion, Real) or not 0 < float(dispersion) < inf:
        raise RglmError(f"dispersion must be a positive number, not {dispersion!r}.")
    if model.likelihood is None or (solution := model.solution.with_dispersion(float(dispersion))) is None:
        raise RglmError("dispersion= is for a glm without robust errors or Firth's penalty. Leave it out.")
    return replace(model, solution=solution)


def nobs(model: Fit) -> int:
    """The number of rows used; with `freq`, of people. For `clogit` it is the cases, as in survival.

    Examples
    --------
    >>> nobs(glm("y ~ smoking", binomial, load_data("ihd")))
    429
    """
    counts = [fit.solution.observations for fit in require_fit(model, "nobs").single_fits]
    return round(sum(counts) / len(counts))


def df_residual(model: Fit) -> float:
    """The residual degrees of freedom.

    Examples
    --------
    >>> df_residual(glm("y ~ smoking", binomial, load_data("ihd")))
    427
    """
    return require_fit(model, "df_residual").df_residual
