"""`vcovHC` and `vcovCL`, as in R's sandwich package."""

from dataclasses import replace

import pandas as pd

from rglm.design.source import Source
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError, require_choice
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.fit.supply import supplied
from rglm.variance.robust.clusters import is_clustered
from rglm.variance.robust.sandwich import TYPES, sandwich_variance
from rglm.variance.scores import Scores
from rglm.variance.variance import Errors


def vcovHC(model: Fit, type: str = "HC3") -> pd.DataFrame:
    """The heteroscedasticity-consistent covariance of the estimates, as in R's sandwich package.

    To have a model use it in every summary, interval and table, fit with `vcov=`.

    Parameters
    ----------
    model
        A fit from `glm` or `glm_nb`. The unit is the row; with `freq`, the person.
    type
        "HC0" is the plain sandwich, and "HC1" is that times n / (n − p). "HC2" divides each squared score
        by 1 − leverage, and "HC3" by its square.

    Examples
    --------
    >>> m = glm("low ~ smoke", poisson, load_data("birthwt"))
    >>> vcovHC(m, type="HC0").round(4)
                 (Intercept)   smoke
    (Intercept)       0.0258 -0.0258
    smoke            -0.0258  0.0456
    """
    scores = supplied(require_fit(model, "vcovHC").scores, "vcovHC")
    require_choice("type", type, TYPES)
    return _labelled(model, scores, model.rows, type, by_cluster=False)


def vcovCL(model: Fit, cluster: object = None, *, type: str = "HC0", data: object = None) -> pd.DataFrame:
    """The clustered covariance of the estimates, as in R's sandwich package.

    It is too small where few clusters bear on a coefficient. `glm(..., cluster=)` allows for that, and the
    model then uses its covariance in every summary, interval and table.

    Parameters
    ----------
    model
        A fit from `glm` or `glm_nb`.
    cluster
        A column's name, an R expression, an array or a Series. Left out, it is the model's own `cluster`.
    type
        "HC0" is the sandwich times G / (G − 1) for G clusters, and "HC1" is that times (n − 1) / (n − p).
        "HC2" and "HC3" correct each cluster's scores for its leverage, and equal `vcovHC`'s for single rows.
    data
        The table that the model was fitted to, if the model no longer has it.

    Examples
    --------
    >>> m = glm("case ~ spontaneous", binomial, load_data("infert"))
    >>> vcovCL(m, cluster="stratum").round(4)
                 (Intercept)  spontaneous
    (Intercept)       0.0221      -0.0300
    spontaneous      -0.0300       0.0474
    """
    scores = supplied(require_fit(model, "vcovCL").scores, "vcovCL")
    require_choice("type", type, TYPES)
    rows = model.rows
    if cluster is not None:
        rows = replace(rows, source=_clustered(model, cluster, data))
    elif not is_clustered(rows):
        raise RglmError('vcovCL() needs the clusters, as in vcovCL(m, cluster="id"). Or use vcovHC().')
    return _labelled(model, scores, rows, type, by_cluster=True)


def _clustered(model: Fit, cluster: object, data: object) -> Source:
    source = model.frame.clustered(cluster, data)
    if lost := model.rows.source.size - source.size:
        raise RglmError(
            f"The cluster{f' {cluster}' if isinstance(cluster, str) else ''} is missing in {lost:,} "
            "of the model's rows. Fit with glm(..., cluster=), which leaves those rows out and counts them."
        )
    return source


def _labelled(model: Fit, scores: Scores, rows: Rows, kind: str, *, by_cluster: bool) -> pd.DataFrame:
    variance = sandwich_variance(rows, scores, Errors(kind), by_cluster=by_cluster)
    estimates = replace(model.estimates, variance=variance)
    return pd.DataFrame(estimates.coefficient_covariance(), index=estimates.index, columns=estimates.index)
