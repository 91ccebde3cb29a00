"""A fit as plain tables with the same columns for every kind of model, after R's broom."""

from typing import Any

import numpy as np
import pandas as pd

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
    model: Fit, conf_int: bool = False, exponentiate: bool = False, *, conf_level: float = 0.95
) -> pd.DataFrame:
    """A row for each coefficient: `term`, `estimate`, `std_error`, `statistic` and `p_value`.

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
    require_fit(model, "tidy")
    check_level(conf_level)
    names = ("estimate", "std_error", "statistic", "p_value")
    columns: dict[str, Any] = dict(zip(names, coefficient_table(model).to_numpy().T, strict=True))
    if conf_int:
        columns["conf_low"], columns["conf_high"] = (
            confint(model, range(len(model.estimates.names)), conf_level).to_numpy().T
        )
    else:
        warn_of_overdispersion(model)
    if exponentiate:
        with np.errstate(over="ignore"):
            columns |= {key: np.exp(columns[key]) for key in columns.keys() - names[1:]}
        columns["std_error_scale"] = "log"
    return UncutFrame({"term": list(model.estimates.names), **columns})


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
