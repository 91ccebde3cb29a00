"""Confidence intervals for the coefficients."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Ints
from rglm.errors import RglmError, listing, suggestion
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.fit.supply import Lacks, supplied
from rglm.inference.intervals.coefficient_names import places_named
from rglm.inference.intervals.contrasts import Intervals, intervals
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.text.printed_frames import UncutFrame

Parameters: TypeAlias = str | int | Iterable[str | int] | None


def confint(model: Fit, parm: Parameters = None, level: float = 0.95) -> pd.DataFrame:
    """Profile-likelihood intervals; Wald intervals for a model with robust errors or without a likelihood.

    `glmer` has t intervals for its coefficients, followed by a profile interval for each standard deviation.
    With few clusters both are widened, since the variance is then underestimated.

    Parameters
    ----------
    parm
        Coefficients, by name or by position from 0, or whole terms by name. The default is all.

    Examples
    --------
    >>> m = glm("y ~ smoking + hyperlipidemia + hypertension", binomial, load_data("ihd"))
    >>> exp(confint(m, "smoking")).round(2)
             2.5 %  97.5 %
    smoking   1.44    3.39
    """
    effects = require_fit(model, "confint").solution.cluster_effects
    spreads = [] if model.pooled or isinstance(effects, Lacks) else effects.spread_names
    if parm is not None:
        wanted = _listed(parm)
        spreads = [key for key in wanted if isinstance(key, str) and key in spreads]
        parm = [key for key in wanted if not (isinstance(key, str) and key in spreads)]
    places = _places(model, parm)
    warn_of_overdispersion(model)
    contrasts = model.estimates.of_coefficients(places)
    found = intervals(model, contrasts, level, "profile" if model.is_profiled else "wald")
    table = _labelled(model, places, found, level)
    for name in spreads:
        table.loc[name] = supplied(effects, "confint").spread_limits(name, level)
    return table


def confint_default(model: Fit, parm: Parameters = None, level: float = 0.95) -> pd.DataFrame:
    """Wald intervals. As in R they use the normal quantile, unless robust errors or clusters call for t.

    Examples
    --------
    >>> m = glm("y ~ smoking + hyperlipidemia + hypertension", binomial, load_data("ihd"))
    >>> exp(confint_default(m, "smoking")).round(2)
             2.5 %  97.5 %
    smoking   1.43    3.37
    """
    places = _places(require_fit(model, "confint_default"), parm)
    warn_of_overdispersion(model)
    contrasts = model.estimates.of_coefficients(places)
    if model.is_profiled:
        contrasts = replace(contrasts, variance=replace(contrasts.variance, df=np.inf))
    return _labelled(model, places, intervals(model, contrasts, level, "wald"), level)


def _places(model: Fit, parm: Parameters) -> Ints:
    """The places of the coefficients that `parm` names."""
    names, parameters = model.estimates.names, model.estimates.parameters
    if parm is None:
        return np.arange(parameters.coefficient_count)
    known: dict[object, Iterable[int]] = {
        term.label: parameters.places(term.columns) for term in model.design.terms
    }
    known |= {key: [place] for place, name in enumerate(names) for key in (name, place)}
    wanted = _listed(parm)
    labels = [key for key in known if isinstance(key, str)]
    for key in wanted:
        if isinstance(key, str) and len(same := places_named(key, labels)) == 1:
            known[key] = known[labels[same[0]]]
    for key in wanted:
        if not isinstance(key, str | Integral) or isinstance(key, bool) or key not in known:
            hint = " For the confidence level, write level=." if isinstance(key, float) else ""
            raise RglmError(
                f"The model has no coefficient {key!r}.{hint or suggestion(str(key), names)} "
                f"Its coefficients are {listing(names, 12)}."
            )
    return np.array([place for key in wanted for place in known[key]], dtype=np.intp)


def _listed(parm: str | int | Iterable[str | int]) -> list[str | int]:
    return list(parm) if isinstance(parm, Iterable) and not isinstance(parm, str) else [parm]


def _labelled(model: Fit, places: Ints, found: Intervals, level: float) -> pd.DataFrame:
    headings = [f"{round(50 * (1 + side * level), 8):.10g} %" for side in (-1, 1)]
    names = [model.estimates.names[place] for place in places]
    return UncutFrame(np.column_stack([found.low, found.high]), index=names, columns=headings)
