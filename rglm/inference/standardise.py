"""Standardisation: the mean outcome that a model predicts if everyone's exposure were changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats
from rglm.design.columns import level_label
from rglm.design.frame import Frame, incomplete
from rglm.design.specification import Design
from rglm.design.values import Factor
from rglm.errors import RglmError, listing, warn
from rglm.families.derivatives import weighted_sum
from rglm.families.links import Link
from rglm.fitting.estimates import Estimates
from rglm.fitting.rows import Block
from rglm.fitting.source import add
from rglm.inference.contrasts import check_level
from rglm.inference.effect_table import delta_method, effect_table, wald_table
from rglm.inference.variables import Variable, find_variable, read_numbers
from rglm.protocols import Imputed, Model, require

Change: TypeAlias = Callable[[Frame], Frame]


def standardize(model: Model, variable: str, *, at: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The mean outcome if everyone had each level of a variable, and their own values of the others.

    For a 0/1 outcome this is the standardised risk, which a case-control sample cannot give. Rows count by
    their `weights`, `freq` and trials, and keep their offsets. Errors are by the delta method with the
    covariates held fixed, as in R's marginaleffects.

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

    Examples
    --------
    >>> m = glm("low ~ smoke + age + lwt + factor(race) + ht + ui", binomial, load_data("birthwt"))
    >>> standardize(m, "smoke").round(3)
           estimate  std_error  conf_low  conf_high  p_value
    smoke
    0         0.238      0.038     0.164      0.313      0.0
    1         0.431      0.057     0.319      0.542      0.0
    """
    require(model, "rows", "standardize")
    check_level(level)
    exposure, values = _scenarios(model, variable, at)
    found = standardised_means(model, [partial(exposure.set, values=[value]) for value in values])
    index = pd.Index(exposure.shown(model, values), name=exposure.name)
    if (unknown := np.isnan(found.means)).any():
        warn(
            f"The data do not determine the standardised mean for {exposure.name} = "
            f"{listing(index[unknown])}: it needs combinations of predictors that nobody has, or that "
            "separation leaves open. Merge sparse levels, drop an interaction, or restrict the model with "
            "subset."
        )
    table = wald_table(model, delta_method(model.estimates, found.means, found.gradients), level, index)
    outcome = model.rows.outcome
    measure = f"risk of {outcome.event}" if outcome.event else f"mean of {outcome.name}"
    return effect_table(
        model, table, f"Standardised {measure}, with {100 * level:g}% intervals (delta method)."
    )


def _scenarios(model: Model, name: str, at: Any) -> tuple[Variable, Sequence[Any]]:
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


@dataclass(frozen=True)
class Standardised:
    """A mean that the data do not determine is NaN, and so are the derivatives in θ of one with no error."""

    means: Floats
    gradients: Floats


def standardised_means(
    model: Model, changes: Sequence[Change], among: Callable[[Frame], Bools] | None = None
) -> Standardised:
    """The mean prediction after each change, over all rows or those that `among` picks, in one pass.

    The callables are sent to the rows, so they must not capture the model.
    """
    sums = _PredictionSums(model.design, model.family.link, model.estimates)

    def term(block: Block) -> tuple[object, ...] | None:
        if among is not None and not (chosen := among(block.frame)).all():
            if not chosen.any():
                return None
            frame = block.frame[picked := np.flatnonzero(chosen)]
            weights = None if block.weights is None else block.weights[picked]
            block = replace(block, frame=frame, x=block.x.encoder.matrix(frame), weights=weights)
        size = block.frame.size if block.weights is None else block.weights.sum()
        return size, [sums(block, change(block.frame)) for change in changes]

    completed = model.completed_rows() if isinstance(model, Imputed) else [model.rows]
    totals = reduce(add, (rows.total(term) for rows in completed))
    means = np.full(len(changes), np.nan)
    gradients = np.full((len(changes), len(model.estimates.theta)), np.nan)
    if totals is not None and totals[0] > 0:
        size, found = totals
        for place, (total, gradient) in enumerate(found):
            means[place] = total / size
            # Where separation puts every prediction at a limit, nothing is left to vary.
            if np.isfinite(total) and gradient.any():
                gradients[place] = gradient / size
    return Standardised(means, gradients)


@dataclass(frozen=True)
class _PredictionSums:
    """The weighted sum of the predictions for a changed block, and its derivatives in θ."""

    design: Design
    link: Link
    estimates: Estimates

    def __call__(self, block: Block, changed: Frame) -> tuple[float, object]:
        moved = {k: v for k, v in changed.variables.items() if v is not block.frame.variables[k]}
        if incomplete(Frame(changed.size, moved)).any():
            return np.nan, block.x.cross(np.zeros(changed.size))
        x, separation = block.x.encoder.matrix(changed), self.estimates.separation
        eta = x.times(self.estimates.theta)
        if changed.offset is not None:
            eta += changed.offset
        if separation is not None:
            eta += separation.limits(x.dense().T)
        mean, slope = self.link.inverse(eta)
        if separation is not None:
            mean, slope = self.link.limiting_mean(eta), np.where(np.isfinite(eta), slope, 0)
        total = weighted_sum(mean, block.weights) if self._estimable(block.frame, changed) else np.nan
        return total, x.cross(block.weighted(slope))

    def _estimable(self, observed: Frame, changed: Frame) -> bool:
        """An observed row's prediction is estimable, so only the change needs to be."""
        basis = self.estimates.basis
        if not basis.null.size:
            return True
        change = self.design.dense(changed) - self.design.dense(observed)
        return bool((basis.estimable(change) | basis.estimable(change, strict=False)).all())
