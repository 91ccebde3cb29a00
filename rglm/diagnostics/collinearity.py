"""Variance inflation, generalised to terms of several columns by Fox and Monette (1992)."""

from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit


def vif(model: Fit) -> Any:
    """How many times collinearity inflates each term's variance, as in R's car package.

    Returns
    -------
    Series or DataFrame
        A Series, or if some term has several columns, `GVIF`, `Df` and `GVIF^(1/(2*Df))`. The last is
        the inflation of a standard error, and can be compared between terms.

    Examples
    --------
    >>> vif(glm("low ~ age + factor(race)", binomial, load_data("birthwt"))).round(3)
                   GVIF  Df  GVIF^(1/(2*Df))
    age           1.033   1            1.016
    factor(race)  1.033   2            1.008
    """
    design, estimates = require_fit(model, "vif").design, model.estimates
    if len(estimates.parameters.equations) > 1:
        raise RglmError(
            "vif() needs one coefficient for each column. Use it on a binomial glm of the same terms."
        )
    if len(design.terms) < 2:
        raise RglmError(f"vif() compares terms, so it needs two or more. {design.formula.formula} has fewer.")
    if len(undefined := estimates.index[~np.isfinite(estimates.coefficients)]):
        raise RglmError(
            f"vif() needs finite estimates, and there is none for {listing(undefined)}. "
            + " ".join(model.remarks)
        )
    if not design.intercept and not model.rows.outcome.matched:
        warn(
            "The model has no intercept, so vif() counts a column's mean as collinearity. Add the intercept."
        )
    column_map, first = estimates.parameters.columns, int(design.intercept)
    of_columns = estimates.covariance[: column_map.rank, : column_map.rank]
    # The covariance is inverted in working coordinates, where it is well conditioned.
    working = of_columns[first:, first:]
    errors = np.sqrt(working.diagonal())
    known = estimates.variance.assessed(np.eye(len(estimates.theta))).all() and (errors > 0).all()
    if not known or np.linalg.eigvalsh(working / np.outer(errors, errors))[0] < 1e-13:
        raise RglmError(
            "vif() needs a covariance of full rank, which takes more rows or clusters than coefficients. "
            'Use fewer terms, or vcov="model".'
        )
    columns = column_map.theta(np.eye(len(design.names)))[first:]
    covariance = column_map.covariance(of_columns)
    precision = columns.T @ np.linalg.solve(working, columns)
    blocks = [np.ix_(term.columns, term.columns) for term in design.terms]
    logs = [
        sum(np.linalg.slogdet(matrix[block])[1] for matrix in (covariance, precision)) for block in blocks
    ]
    inflation = pd.Series(np.exp(logs), index=[term.label for term in design.terms])
    df = np.array([len(term.columns) for term in design.terms])
    if (df == 1).all():
        return inflation
    return pd.DataFrame({"GVIF": inflation, "Df": df, "GVIF^(1/(2*Df))": inflation ** (1 / (2 * df))})
