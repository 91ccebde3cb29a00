"""R's `predict` and `fitted`."""

from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import pandas as pd

from rglm.arrays import Floats
from rglm.data.columns import is_partitioned
from rglm.data.tables import open_table
from rglm.errors import RglmError, require_choice
from rglm.fit.fit import Fit
from rglm.fit.require import means_of, own_frame_of
from rglm.fit.supply import Lacks
from rglm.inference.intervals.contrasts import check_level
from rglm.prediction.categories import CategoryForecast
from rglm.prediction.forecast import Forecast
from rglm.prediction.terms import TermEffects

AnyForecast: TypeAlias = Forecast | CategoryForecast | TermEffects


def predict(
    model: Fit,
    newdata: object = None,
    type: str | None = None,
    se_fit: bool = False,
    interval: str = "none",
    *,
    level: float = 0.95,
    threshold: float | None = None,
    cluster: str = "own",
    allow_new_levels: bool = False,
) -> Any:
    """Predictions for the rows of the fit, or for new ones.

    Parameters
    ----------
    newdata
        A table with the model's variables and offsets. Knots, centres and levels are those of the fit.
        For a Dask table, or for the rows of a fit to one, the result is a Dask Series or DataFrame.
    type
        "link" for the linear predictor, "response" for the mean, "terms" for each term's centred share
        of the linear predictor, or "class" for 1 where the risk is at least `threshold` and 0 elsewhere.
        The default is "link". An outcome with categories has "probs" for the probability of each, and
        "class", its default, for the likeliest.
    se_fit, interval
        With `se_fit=True` or `interval="confidence"`, also the standard error and a Wald interval. The
        interval is built on the link scale, with the robust covariance if the model carries one, and
        with t where the dispersion is estimated.
    level
        The confidence level.
    threshold
        For "class": 0.5 unless given.
    cluster
        For `glmer`: "own" for each row's own clusters, "typical" for random effects of zero (lme4's
        `re.form = NA`), or "average" for the mean over all clusters, which is the population's.
    allow_new_levels
        For `glmer`: a cluster that the fit has not seen gets an effect of zero, and an interval that spans
        the differences between clusters. Otherwise it is an error.

    Returns
    -------
    Series or DataFrame
        A Series, or the columns `fit`, `se_fit`, `lwr` and `upr`. "terms" gives a column for each term
        (under each of those four), and the rest of the linear predictor in `.attrs["constant"]`. A row
        is NaN if it is incomplete or the data do not determine it. Under separation it may be ±inf on
        the link scale.

    Examples
    --------
    >>> m = glm("y ~ smoking", binomial, load_data("ihd"))
    >>> predict(m, {"smoking": [0, 1]}, type="response", interval="confidence").round(3)
         fit  se_fit    lwr    upr
    0  0.254   0.031  0.198  0.319
    1  0.414   0.032  0.352  0.478
    """
    means_of(model, "predict")
    if newdata is None:
        own_frame_of(model, "predict")
    check_newdata(newdata)
    require_choice("se_fit", se_fit, (False, True))
    require_choice("interval", interval, ("none", "confidence"))
    check_level(level)
    wanted = level if se_fit or interval == "confidence" else None
    check_cluster(model, cluster, allow_new_levels)
    if model.rows.outcome.categories is not None:
        return _of_categories(model, newdata, type, wanted, threshold)
    type = "link" if type is None else type
    require_choice("type", type, ("link", "response", "terms", "class"))
    if type == "class":
        require_classes(model, 'type="class"')
        threshold = check_threshold(0.5 if threshold is None else threshold)
        if wanted is not None:
            raise RglmError('A class has no standard error or interval. Ask for those with type="response".')
    elif threshold is not None:
        raise RglmError(f'threshold has no effect on type="{type}". Add type="class".')
    if type == "terms":
        if is_partitioned(newdata) or (newdata is None and model.rows.source.resident is None):
            raise RglmError('type="terms" is not available for a Dask table. Pass newdata that is in memory.')
        effects = TermEffects.of(model, wanted)
        table = _on_fit(effects, model) if newdata is None else on_table(effects, newdata)
        table.attrs["constant"] = effects.constant
        return table
    forecast = Forecast.of(
        model,
        response=type == "response",
        level=wanted,
        threshold=threshold,
        cluster=cluster,
        allow_new_levels=allow_new_levels,
    )
    return _on_fit(forecast, model) if newdata is None else on_table(forecast, newdata)


def _of_categories(
    model: Fit, newdata: object, type: str | None, level: float | None, threshold: float | None
) -> Any:
    type = "class" if type is None else type
    require_choice("type", type, ("class", "probs"))
    if threshold is not None:
        raise RglmError(
            'Among several categories the class is the likeliest. For another rule, use type="probs".'
        )
    if type == "class" and level is not None:
        raise RglmError('A class has no standard error or interval. Ask for those with type="probs".')
    forecast = CategoryForecast.of(model, level)
    found = _on_fit(forecast, model) if newdata is None else on_table(forecast, newdata)
    if type == "probs":
        return found
    return found.map_partitions(forecast.likeliest) if is_partitioned(found) else forecast.likeliest(found)


def fitted(model: Fit) -> Any:
    """The fitted mean of each row: a risk, an expected count, or each category's probability.

    Examples
    --------
    >>> round(float(fitted(glm("low ~ age + smoke", binomial, load_data("birthwt"))).sum()), 6)
    59.0
    """
    means_of(model, "fitted")
    own_frame_of(model, "fitted")
    return predict(model, type="response" if model.rows.outcome.categories is None else "probs")


def _on_fit(forecast: AnyForecast, model: Fit) -> Any:
    return model.frame.results_by_row(
        lambda: _by_row(forecast, forecast.of_fit(model)), partial(on_table, forecast), forecast.columns
    )


def on_table(forecast: AnyForecast, newdata: object) -> Any:
    """Labelled predictions for a table. Those for a Dask table are not computed yet."""
    if is_partitioned(newdata):
        from rglm.backends.dask.lazy import on_new_rows

        return on_new_rows(newdata, forecast.design, partial(on_table, forecast), forecast.columns)
    table = open_table(newdata)
    values = _by_row(forecast, forecast(forecast.design.frame(table)))
    if forecast.columns is None:
        return pd.Series(values, index=table.index, copy=False)
    return pd.DataFrame(values, index=table.index, columns=forecast.columns, copy=False)


def _by_row(forecast: AnyForecast, values: Floats) -> Floats:
    return values.ravel() if forecast.columns is None else values.T


def require_classes(model: Fit, subject: str) -> None:
    outcome = model.rows.outcome
    if outcome.categories is not None:
        raise RglmError(
            f"{subject} is for a binomial model, and this one is {model.kind.distribution}. Fit glm() with "
            f"one category as the event, as in {outcome.name} == {outcome.categories.labels[-1]!r} ~ ..."
        )
    if not (outcome.nature == "proportion" or outcome.binary):
        raise RglmError(
            f"{subject} needs an outcome with two classes, and {outcome.name} is not one: it has values "
            f"other than 0 and 1 in a {model.kind.distribution} model. Name an event, as in "
            f"{outcome.name} > 0 ~ ..., with family=binomial."
        )


def check_cluster(model: Fit, cluster: str, allow_new_levels: bool) -> None:
    require_choice("cluster", cluster, ("own", "typical", "average"))
    require_choice("allow_new_levels", allow_new_levels, (False, True))
    if isinstance(effects := model.solution.cluster_effects, Lacks) and (
        cluster != "own" or allow_new_levels
    ):
        raise RglmError(f"cluster= and allow_new_levels= mean nothing for this model. {effects.reason}")


def check_newdata(newdata: object) -> None:
    if isinstance(newdata, str | Real):
        meant = "type" if isinstance(newdata, str) else "threshold"
        raise RglmError(
            f"newdata must be a table, not {newdata!r}. Name the other arguments, as in {meant}={newdata!r}."
        )


def check_threshold(threshold: object) -> float:
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise RglmError(f"threshold is a risk between 0 and 1, such as 0.5, not {threshold!r}.")
    return float(threshold)
