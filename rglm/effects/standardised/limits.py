"""Standardised means, and their differences and ratios, as tables with intervals on a scale that suits."""

import numpy as np
import pandas as pd

from rglm.effects.standardised.means import Standardised, is_at_limit
from rglm.effects.standardised.risk_intervals import Logits
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.require import means_of
from rglm.inference.intervals.effect_table import exponentiated, wald_table
from rglm.variance.estimates import delta_method


def each_mean(model: Fit, found: Standardised, level: float) -> pd.DataFrame:
    means, each = found.means, np.diag(np.where(found.assessed, 1.0, np.nan))
    table = wald_table(model, delta_method(found.of_functions(np.eye(len(means))), means, each), level, None)
    if _are_risks(model, found):
        table["conf_low"], table["conf_high"] = Logits.of(found).limits(level)
        table.loc[is_at_limit(means), ["std_error", "p_value"]] = np.nan
    elif not models_risks(model) and means_of(model, "standardize").positive:
        with np.errstate(divide="ignore", invalid="ignore"):
            factors = np.exp((table["conf_high"] - means) / means)
        table["conf_low"], table["conf_high"] = means / factors, means * factors
    return table


def against_first(model: Fit, found: Standardised, level: float, *, ratio: bool) -> pd.DataFrame:
    """A row for each mean but the first. A ratio has the standard error of its logarithm."""
    means, are_risks = found.means, _are_risks(model, found)
    if ratio and not are_risks and (means < 0).any():
        raise RglmError(
            f"The standardised means of {model.rows.outcome.name} go down to {np.nanmin(means):.3g}, "
            'and a ratio needs positive ones. Use contrast="difference".'
        )
    pairs = np.eye(len(means))[1:] - np.eye(1, len(means))
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled, slopes = (np.log(means), 1 / means) if ratio else (means, np.ones(len(means)))
        values, gradients = scaled[1:] - scaled[0], np.where(pairs == 0, 0, pairs * slopes)
    gradients[~(found.assessed[1:] & found.assessed[0])] = np.nan
    contrasts = delta_method(found.of_functions(np.eye(len(means))), values, gradients)
    table = wald_table(model, contrasts, level, None)
    # An exposure that is aliased moves no prediction, which is not evidence of no effect.
    table.loc[(values == 0) & (contrasts.std_error == 0)] = np.nan
    if are_risks:
        compared = Logits.of(found).compare(0, level, ratio=ratio)
        table = table.assign(conf_low=compared.low, conf_high=compared.high, p_value=compared.p_values)
        table.loc[is_at_limit(means[1:]) | is_at_limit(means[:1]), "std_error"] = np.nan
    return exponentiated(table) if ratio else table


def models_risks(model: Fit) -> bool:
    return model.solution.scale is Scale.RISK_RATIO or model.rows.outcome.nature in ("proportion", "category")


def _are_risks(model: Fit, found: Standardised) -> bool:
    # A log link can predict a risk above 1, and the identity link one below 0.
    return (
        models_risks(model)
        and not (((found.means < 0) | (found.means > 1)) & ~is_at_limit(found.means)).any()
    )
