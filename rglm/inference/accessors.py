"""R's functions that read a number off a fit."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isclose, log
from numbers import Real
from typing import Any, Self, cast

import pandas as pd

from rglm.errors import RglmError, listing, warn
from rglm.protocols import Fitted, Model, require
from rglm.text.console import format_number


class LogLikelihood(float):
    """A number that also knows its degrees of freedom, `df`."""

    df: int

    def __new__(cls, value: float, df: int = 0) -> Self:
        number = super().__new__(cls, value)
        number.df = df
        return number

    def __repr__(self) -> str:
        return f"'log Lik.' {format_number(self, 7)} (df={self.df})"


def coef(model: Model) -> "pd.Series[float]":
    """The estimates: NaN for an aliased column, ±inf under separation. Of a summary, as in R, its table.

    Examples
    --------
    >>> coef(glm("y ~ smoking", binomial, load_data("ihd"))).round(3)
    (Intercept)   -1.078
    smoking        0.730
    dtype: float64
    """
    if hasattr(type(model), "cov_scaled"):
        return cast(Any, model).coefficients  # type: ignore[no-any-return]
    estimates = require(model, None, "coef").estimates
    return pd.Series(estimates.coefficients.copy(), index=estimates.index, copy=False)


def vcov(model: Model) -> pd.DataFrame:
    """The covariance of the estimates; the robust one if the model carries it.

    Examples
    --------
    >>> vcov(glm("y ~ smoking", binomial, load_data("ihd"))).round(4)
                 (Intercept)  smoking
    (Intercept)       0.0268  -0.0268
    smoking          -0.0268   0.0446
    """
    estimates = require(model, None, "vcov").estimates
    matrix = estimates.coefficient_covariance()
    return pd.DataFrame(matrix, index=estimates.index, columns=estimates.index, copy=False)


def deviance(model: Fitted) -> float:
    """The residual deviance.

    Examples
    --------
    >>> round(deviance(glm("y ~ smoking", binomial, load_data("ihd"))), 2)
    537.88
    """
    require(model, "deviance", "deviance")
    return model.deviance


def logLik(model: Fitted) -> LogLikelihood:
    """The maximised log-likelihood, with the number of parameters in `.df`. NaN for a quasi family.

    Examples
    --------
    >>> logLik(glm("y ~ smoking", binomial, load_data("ihd")))
    'log Lik.' -268.941 (df=2)
    """
    require(model, "deviance", "logLik")
    return LogLikelihood(model.log_likelihood, model.estimates.basis.rank + model.family.extra_parameters)


def AIC(model: Fitted, *others: Fitted, k: float = 2) -> Any:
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


def BIC(model: Fitted, *others: Fitted) -> Any:
    """Schwarz's criterion, with a penalty of log(nobs) a parameter; for several models, a table.

    Examples
    --------
    >>> round(BIC(glm("y ~ smoking", binomial, load_data("ihd"))), 2)
    550.0
    """
    return _criterion("BIC", (model, *others), lambda fit: log(nobs(fit)))


def _criterion(name: str, models: tuple[Fitted, ...], penalty: Callable[[Fitted], float]) -> Any:
    fits = [logLik(require(model, "deviance", name)) for model in models]
    values = [-2 * fit + penalty(model) * fit.df for fit, model in zip(fits, models, strict=True)]
    if len(models) == 1:
        return values[0]
    first, *others = outcomes = [model.rows.outcome for model in models]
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
    return pd.DataFrame({"df": [fit.df for fit in fits], name: values}, index=range(1, len(models) + 1))


def with_dispersion(model: Model, dispersion: float | None) -> Model:
    """The model as `summary` and `anova` see it when they are given a dispersion."""
    if dispersion is None:
        return model
    if not isinstance(dispersion, Real) or not 0 < float(dispersion) < inf:
        raise RglmError(f"dispersion must be a positive number, not {dispersion!r}.")
    if not hasattr(model, "known_dispersion") or model.likelihood is None or model.likelihood.penalised:
        raise RglmError("dispersion= is for a glm without robust errors or Firth's penalty. Leave it out.")
    return cast(Model, replace(cast(Any, model), known_dispersion=float(dispersion)))


def nobs(model: Model) -> int:
    """The number of rows used; with `freq`, of people. For `clogit` it is the cases, as in survival.

    Examples
    --------
    >>> nobs(glm("y ~ smoking", binomial, load_data("ihd")))
    429
    """
    require(model, None, "nobs")
    outcome = model.rows.outcome
    return round(outcome.total) if model.design.formula.strata else outcome.count


def df_residual(model: Model) -> float:
    """The residual degrees of freedom.

    Examples
    --------
    >>> df_residual(glm("y ~ smoking", binomial, load_data("ihd")))
    427
    """
    require(model, None, "df_residual")
    return model.df_residual
