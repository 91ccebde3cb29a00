"""`standardize`: the mean outcome if everyone had each level of an exposure."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from rglm.data.columns import level_label
from rglm.data.typed_numbers import read_numbers
from rglm.data.values import Factor
from rglm.effects.standardised.limits import against_first, each_mean
from rglm.effects.standardised.means import outcome_labels, standardised_means
from rglm.effects.standardised.population import NewPopulation
from rglm.effects.variables import Variable, find_variable
from rglm.errors import RglmError, listing, require_choice, warn
from rglm.fit.fit import Fit
from rglm.fit.require import means_of
from rglm.inference.intervals.contrasts import check_level
from rglm.inference.intervals.effect_table import effect_table

_POPULATIONS = {
    "fit": "The population is the fit's rows that are in newdata.",
    "study": "The population is newdata, sampled as the study was.",
    "fixed": "The population is newdata, taken as fixed.",
}


def standardize(
    model: Fit,
    variable: str,
    *,
    at: Any = None,
    contrast: Literal["difference", "ratio"] | None = None,
    newdata: object = None,
    weights: object = None,
    level: float = 0.95,
) -> pd.DataFrame:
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
    contrast
        "difference" or "ratio" compares each level with the first. A ratio's `std_error` is that of its
        logarithm.
    newdata
        The population to stand for. Rows of the fit's own DataFrame, such as `df[df.smoke == 1]`, keep their
        weights and clusters, and count as a sample. Any other table is taken as fixed.
    weights
        How much each row of `newdata` counts, such as the size of an age band in a standard population.
    level
        The confidence level.

    Returns
    -------
    DataFrame
        `estimate`, `std_error`, `conf_low`, `conf_high` and `p_value` (of no effect, or a zero mean).
        An outcome with categories has the risk of each, under an outer index `outcome`.

    Notes
    -----
    `newdata` need not have the variable, and its incomplete rows are left out with a warning. If the fit has
    weights or counts, `newdata` other than its own rows needs `weights`. A mean that the data do not
    determine is NaN, with a warning.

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
    require_choice("contrast", contrast, (None, "difference", "ratio"))
    exposure, values = scenarios(model, variable, at)
    if contrast and len(values) < 2:
        raise RglmError(
            f"A {contrast} needs two or more values of {exposure.name}. Give at=[reference, ...]."
        )
    if weights is not None and newdata is None:
        raise RglmError(
            "weights are for the rows of newdata. The fit's own rows keep the weights of the fit."
        )
    new = None if newdata is None else NewPopulation.read(model, exposure, newdata, weights)
    changes = [partial(exposure.set, values=[value]) for value in values]
    index, labels = pd.Index(exposure.shown(model, values), name=exposure.name), outcome_labels(model)
    found = [
        standardised_means(model, changes, category=place, new=new, additive=exposure.is_additive)
        for place in range(len(labels))
    ]
    if (unknown := np.isnan([each.means for each in found]).any(axis=0)).any():
        warn(
            f"The data do not determine the standardised mean for {exposure.name} = "
            f"{listing(index[unknown])}: it needs combinations of predictors that nobody has, or that "
            "separation leaves open. Merge sparse levels, drop an interaction, or restrict the model with "
            "subset."
        )
    subject = _subject(model)
    if contrast is None:
        tables = [each_mean(model, each, level).set_axis(index) for each in found]
    else:
        tables = [
            against_first(model, each, level, ratio=contrast == "ratio").set_axis(index[1:]) for each in found
        ]
        subject += f": {contrast} against {exposure.name} = {index[0]}"
    table = pd.concat(tables, keys=labels, names=["outcome"]) if tables[1:] else tables[0]
    heading = f"Standardised {subject}, with {100 * level:g}% intervals (delta method)."
    return effect_table(model, table, heading if new is None else f"{heading}\n{_POPULATIONS[new.origin]}")


def _subject(model: Fit) -> str:
    outcome = model.rows.outcome
    if outcome.categories is not None:
        return f"risk of each category of {outcome.name}"
    return f"risk of {outcome.event}" if outcome.event else f"mean of {outcome.name}"


def scenarios(model: Fit, name: str, at: Any, argument: str = "at") -> tuple[Variable, Sequence[Any]]:
    """The variable, and the levels or values that the `argument` gives for it, or else all its levels."""
    exposure = find_variable(model, name)
    if at is None:
        if (levels := exposure.levels(model)) is None:
            raise RglmError(
                f"{exposure.name} is numeric, so it has no levels. Choose values with {argument}=."
            )
        return exposure, levels
    labels = [level_label(value) for value in (at if pd.api.types.is_list_like(at) else [at])]
    for candidate in (exposure, column := find_variable(model, name, as_column=True)):
        value = candidate.read(model.rows.source.empty)
        if isinstance(value, Factor) and labels and {*labels} <= {*value.levels}:
            return candidate, labels
    if isinstance(value, Factor):
        raise RglmError(
            f"{argument} must hold levels of {column.name} ({listing(value.levels, 12)}), not "
            f"{listing(labels) or 'nothing'}."
        )
    return column, read_numbers(argument, at, value)
