"""Comparisons of the whole sample under two exposures: differences and ratios of standardised risks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import nan

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.design.frame import Frame
from rglm.fitting.estimates import Contrasts
from rglm.inference.contrasts import intervals, p_values
from rglm.inference.effect_table import delta_method
from rglm.inference.standardise import Change, standardised_means
from rglm.protocols import Model
from rglm.report.tables.exposure import Exposure
from rglm.report.tables.grid import Interval
from rglm.report.tables.results import Comparison


def compare(model: Model, exposure: Exposure, level: float, *, ratio: bool) -> Comparison:
    contrasts = _contrasts(model, exposure, None, ratio)
    limits = intervals(model, contrasts, level, "wald")
    found = np.c_[contrasts.estimate, limits.low, limits.high].tolist()
    if exposure.kind == "values":
        # The values shown are only samples of a curve, so the test is of all of its coefficients.
        own = [
            term.columns for term in model.design.terms if set(term.variables) & set(exposure.variable.labels)
        ]
        p_term = model.estimates.wald_test(model.estimates.basis.omitting(np.concatenate(own))).p_value
    else:
        p_term = _joint_p(model, *_usable(contrasts))
    return Comparison(
        [Interval(*line) for line in found], p_values(model, contrasts, "wald").tolist(), p_term
    )


def modification_p(model: Model, exposure: Exposure, grouping: Exposure, *, ratio: bool) -> float:
    """That the comparisons are the same when they are standardised to each subgroup."""
    found = [
        _contrasts(model, exposure, partial(_is_in, grouping, place), ratio)
        for place in range(len(grouping.points))
    ]
    values, gradients = [], []
    for line in range(len(exposure.others)):
        known = [each for each in found if np.isfinite(each.std_error[line])]
        values += [each.estimate[line] - known[0].estimate[line] for each in known[1:]]
        gradients += [each.working[line] - known[0].working[line] for each in known[1:]]
    return _joint_p(model, np.array(values), np.array(gradients))


def _is_in(grouping: Exposure, place: int, frame: Frame) -> Bools:
    return np.asarray(grouping.codes(frame) == place)


def _contrasts(
    model: Model, exposure: Exposure, among: Callable[[Frame], Bools] | None, ratio: bool
) -> Contrasts:
    """A slope compares everyone as they are with everyone one step higher."""
    changes: Sequence[Change] = [
        partial(exposure.shifted, model.design, step=float(point.value))
        if exposure.kind == "slope"
        else partial(exposure.set, model.design, values=[point.value])
        for point in exposure.points
    ]
    found = standardised_means(model, changes, among)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, gradients = (
            (np.log(found.means), found.gradients / found.means[:, None])
            if ratio
            else (found.means, found.gradients)
        )
        values, gradients = (
            np.delete(each - each[exposure.reference], exposure.reference, axis=0)
            for each in (means, gradients)
        )
    # An aliased exposure moves no prediction, which is not evidence of no effect.
    values[~gradients.any(axis=1) & (values == 0)] = nan
    return delta_method(model.estimates, values, gradients)


def _usable(contrasts: Contrasts) -> tuple[Floats, Floats]:
    """Nothing, if some comparison is infinite or has no error: a test of the rest would mislead."""
    kept = contrasts.estimable & np.isfinite(contrasts.std_error[contrasts.estimable]).all()
    return contrasts.estimate[kept], contrasts.working[kept]


def _joint_p(model: Model, values: Floats, gradients: Floats) -> float:
    """The model's own Wald test, at a θ for which the linearised comparisons equal the true ones."""
    if not len(values):
        return nan
    theta = np.asarray(np.linalg.lstsq(gradients, values)[0], dtype=float)
    return replace(model.estimates, theta=theta, separation=None).wald_test(gradients).p_value
