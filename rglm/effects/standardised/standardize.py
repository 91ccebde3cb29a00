"""`standardize`: the mean outcome if everyone had each level of an exposure."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.columns import level_label
from rglm.data.typed_numbers import read_numbers
from rglm.data.values import Factor
from rglm.effects.standardised.means import Standardised, is_at_limit, outcome_labels, standardised_means
from rglm.effects.standardised.risk_intervals import Logits
from rglm.effects.variables import Variable, find_variable
from rglm.errors import RglmError, listing, warn
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.require import means_of
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.intervals.effect_table import effect_table, wald_table
from rglm.variance.estimates import delta_method


def standardize(model: Fit, variable: str, *, at: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The mean outcome if everyone had each level of a variable, and their own values of the others.

    For a 0/1 outcome this is the standardised risk, which a case-control sample cannot give. Rows count by
    their `weights`, `freq` and trials, and keep their offsets. The error is that of the coefficients
    plus that of sampling the covariates. Limits are formed on the logit scale for a risk, and on the log
    scale for a mean that must be positive.

    Parameters
    ----------
    model
        Any fit that predicts means.
    variable
        A column of the model: "race" also stands for `factor(race)`.
    at
        The levels or values to use. A numeric variable with more than 12 distinct values needs them.
    level
        The confidence level.

    Returns
    -------
    DataFrame
        `estimate`, `std_error`, `conf_low`, `conf_high` and `p_value` (that the mean is zero), by level.
        An outcome with categories has the risk of each, under an outer index `outcome`.

    Examples
    --------
    >>> m = glm("low ~ smoke + age + lwt + factor(race) + ht + ui", binomial, load_data("birthwt"))
    >>> standardize(m, "smoke").round(3)
           estimate  std_error  conf_low  conf_high  p_value
    smoke
    0         0.238      0.040     0.169      0.324      0.0
    1         0.431      0.059     0.321      0.547      0.0
    """
    means_of(model, "standardize")
    check_level(level)
    exposure, values = _scenarios(model, variable, at)
    changes = [partial(exposure.set, values=[value]) for value in values]
    index, labels = pd.Index(exposure.shown(model, values), name=exposure.name), outcome_labels(model)
    tables = [
        _with_limits(model, standardised_means(model, changes, category=category), level, index)
        for category in range(len(labels))
    ]
    if (unknown := np.any([each["estimate"].isna() for each in tables], axis=0)).any():
        warn(
            f"The data do not determine the standardised mean for {exposure.name} = "
            f"{listing(index[unknown])}: it needs combinations of predictors that nobody has, or that "
            "separation leaves open. Merge sparse levels, drop an interaction, or restrict the model with "
            "subset."
        )
    outcome, table = model.rows.outcome, tables[0]
    if outcome.categories is not None:
        table = pd.concat(tables, keys=labels, names=["outcome"])
    measure = f"risk of {outcome.event}" if outcome.event else f"mean of {outcome.name}"
    if outcome.categories is not None:
        measure = f"risk of each category of {outcome.name}"
    return effect_table(
        model, table, f"Standardised {measure}, with {100 * level:g}% intervals (delta method)."
    )


def _with_limits(model: Fit, found: Standardised, level: float, index: "pd.Index[Any]") -> pd.DataFrame:
    outcome, means = model.rows.outcome, found.means
    each = np.diag(np.where(found.assessed, 1.0, np.nan))
    table = wald_table(model, delta_method(found.of_functions(np.eye(len(means))), means, each), level, index)
    if model.solution.scale is Scale.RISK_RATIO or outcome.nature in ("proportion", "category"):
        # A log link can predict a risk above 1, and the identity link one below 0.
        if not (((means < 0) | (means > 1)) & ~is_at_limit(means)).any():
            table["conf_low"], table["conf_high"] = Logits.of(found).limits(level)
            table.loc[is_at_limit(means), ["std_error", "p_value"]] = np.nan
    elif means_of(model, "standardize").positive:
        with np.errstate(divide="ignore", invalid="ignore"):
            factors = np.exp((table["conf_high"] - means) / means)
        table["conf_low"], table["conf_high"] = means / factors, means * factors
    return table


def _scenarios(model: Fit, name: str, at: Any) -> tuple[Variable, Sequence[Any]]:
    exposure = find_variable(model, name)
    if at is None:
        if (levels := exposure.levels(model)) is None:
            raise RglmError(
                f"{exposure.name} is numeric, so it has no levels. Choose its values with at=[...]."
            )
        return exposure, levels
    labels = [level_label(value) for value in (at if pd.api.types.is_list_like(at) else [at])]
    for candidate in (exposure, column := find_variable(model, name, as_column=True)):
        value = candidate.read(model.rows.source.empty)
        if isinstance(value, Factor) and labels and {*labels} <= {*value.levels}:
            return candidate, labels
    if isinstance(value, Factor):
        raise RglmError(
            f"at must hold levels of {column.name} ({listing(value.levels, 12)}), not "
            f"{listing(labels) or 'nothing'}."
        )
    return column, read_numbers("at", at, value)
