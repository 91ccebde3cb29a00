"""A fit as plain tables with the same columns for every kind of model, after R's broom."""

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.effects.screening import Screen, q_values
from rglm.errors import listing, warn
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.fit.supply import Lacks
from rglm.inference.accessors import AIC, BIC, nobs
from rglm.inference.coefficient_table import coefficient_table
from rglm.inference.intervals.confint import confint
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.text.printed_frames import UncutFrame


def tidy(
    model: Fit | Screen, conf_int: bool = False, exponentiate: bool = False, *, conf_level: float = 0.95
) -> pd.DataFrame:
    """A row for each coefficient: `term`, `estimate`, `std_error`, `statistic` and `p_value`.

    For `add_each`, the rows are the added coefficients, with Benjamini and Hochberg's `q_value` and `nobs`.

    Parameters
    ----------
    conf_int
        Add `conf_low` and `conf_high`, from `confint`.
    exponentiate
        Give the estimates and limits as ratios. As in broom, the standard errors stay those of their
        logarithms, which a last column, `std_error_scale`, says.

    Examples
    --------
    >>> m = glm("y ~ smoking", binomial, load_data("ihd"))
    >>> tidy(m, conf_int=True, exponentiate=True)[["term", "estimate", "conf_low", "conf_high"]].round(2)
              term  estimate  conf_low  conf_high
    0  (Intercept)      0.34      0.24       0.47
    1      smoking      2.08      1.38       3.15
    """
    check_level(conf_level)
    level = conf_level if conf_int else None
    if isinstance(model, Screen):
        terms, table, limits = _of_screen(model, level)
    else:
        terms, table, limits = _of_fit(require_fit(model, "tidy"), level)
    columns = dict(zip(("estimate", "std_error", "statistic", "p_value"), table.T, strict=True))
    if isinstance(model, Screen):
        columns["q_value"] = q_values(columns["p_value"])
        columns["nobs"] = np.array([term.observations for term in model.added.values() for _ in term.names])
    if limits is not None:
        columns["conf_low"], columns["conf_high"] = limits.T
    if not exponentiate:
        return UncutFrame({"term": terms, **columns})
    with np.errstate(over="ignore"):
        ratios = {key: np.exp(columns[key]) for key in columns.keys() & {"estimate", "conf_low", "conf_high"}}
    return UncutFrame({"term": terms, **columns, **ratios, "std_error_scale": "log"})


def _of_fit(model: Fit, level: float | None) -> tuple[list[str], Floats, Floats | None]:
    names = list(model.estimates.names)
    if level is None:
        warn_of_overdispersion(model)
    limits = None if level is None else confint(model, range(len(names)), level).to_numpy()
    return names, coefficient_table(model).to_numpy(), limits


def _of_screen(screen: Screen, level: float | None) -> tuple[list[str], Floats, Floats | None]:
    added, limits = screen.added, None
    if level is not None:
        limits = np.concatenate([confint(screen[label], term.names, level) for label, term in added.items()])
    elif spread := [label for label, term in added.items() if term.overdispersion]:
        warn(f"With {listing(spread)}: {added[spread[0]].overdispersion}")
    names = [name for term in added.values() for name in term.names]
    return names, np.concatenate([term.table for term in added.values()]), limits


def glance(model: Fit) -> pd.DataFrame:
    """One row of statistics of the fit. Those that this kind of model does not have are NaN.

    Examples
    --------
    >>> glance(glm("y ~ smoking", binomial, load_data("ihd"))).round(1)
       null_deviance  df_null  logLik    AIC    BIC  deviance  df_residual  nobs
    0          550.2      428  -268.9  541.9  550.0     537.9          427   429
    """
    require_fit(model, "glance")
    row = dict.fromkeys(("null_deviance", "df_null", "logLik", "AIC", "BIC", "deviance"), np.nan)
    if not isinstance(solution := model.goodness, Lacks):
        row |= {"null_deviance": solution.null_deviance, "df_null": solution.df_null}
        row |= {"logLik": solution.log_likelihood, "deviance": solution.deviance}
        row |= {"AIC": AIC(model), "BIC": BIC(model)}
    return UncutFrame([row | {"df_residual": model.df_residual, "nobs": nobs(model)}])
