"""Comparisons of the whole sample under two exposures: differences and ratios of standardised risks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import nan

import numpy as np

from rglm.arrays import Bools
from rglm.design.frame import Frame
from rglm.effects.comparisons.results import Comparison
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.standardised.means import Standardised, is_at_limit, outcome_labels, standardised_means
from rglm.effects.standardised.population import Among
from rglm.effects.standardised.risk_intervals import Compared, Logits
from rglm.effects.standardised.shifts import Change
from rglm.fit.fit import Fit
from rglm.text.numbers import Interval


def compare(
    model: Fit, exposure: Exposure, level: float, outcomes: Sequence[str], *, ratio: bool
) -> Comparison:
    """`outcomes` name categories, which a refit may lack."""
    found, known = [], outcome_labels(model)
    for outcome in outcomes:
        if outcome in known:
            risks = _risks(model, exposure, (None,), known.index(outcome))
            found.append(Logits.of(risks).compare(exposure.reference, level, ratio=ratio))
        else:
            nothing = np.full(len(exposure.others), nan)
            found.append(Compared(nothing, nothing, nothing, nothing, nan))
    p_term = found[0].p_all
    if exposure.kind == "values" or outcomes[1:]:
        # What is shown is only some values of a curve, or is many risks, so the test is of the coefficients.
        own = [term.columns for term in replace(exposure.variable, design=model.design).terms]
        p_term = model.estimates.wald_test(model.estimates.parameters.omitting(np.concatenate(own))).p_value
    lines = np.concatenate([np.c_[each.estimates, each.low, each.high, each.p_values] for each in found])
    return Comparison([Interval(*line[:3]) for line in lines.tolist()], lines[:, 3].tolist(), p_term)


def modification_p(model: Fit, exposure: Exposure, grouping: Exposure, *, ratio: bool) -> float:
    """That the comparisons are the same when they are standardised to each subgroup.

    For an outcome with categories it is the least of their P values, times their number (Bonferroni).
    """
    count = len(outcome_labels(model))
    found = [_modification_p(model, exposure, grouping, category, ratio) for category in range(count)]
    return float(np.minimum(count * np.fmin.reduce(found), 1))


def _modification_p(model: Fit, exposure: Exposure, grouping: Exposure, category: int, ratio: bool) -> float:
    groups = [partial(_is_in, grouping, place) for place in range(len(grouping.points))]
    risks = _risks(model, exposure, groups, category)
    usable = risks.assessed & ~is_at_limit(risks.means)
    means = np.where(usable, risks.means, 1)
    values, slopes = (np.log(means), 1 / means) if ratio else (means, np.ones(len(means)))
    cells, each = np.arange(len(means)).reshape(len(groups), -1), np.eye(len(means))
    references, changes = cells[:, exposure.reference], []
    for others in np.delete(cells, exposure.reference, axis=1).T:
        known = usable[others] & usable[references]
        effects = each[others[known]] - each[references[known]]
        changes += list(effects[1:] - effects[:1])
    if not changes:
        return nan
    contrasts = np.array(changes)
    return risks.of_functions(contrasts * slopes).test(contrasts @ values, np.eye(len(changes))).p_value


def _is_in(grouping: Exposure, place: int, frame: Frame) -> Bools:
    return np.asarray(grouping.codes(frame) == place)


def _risks(model: Fit, exposure: Exposure, groups: Sequence[Among | None], category: int) -> Standardised:
    additive = replace(exposure.variable, design=model.design).is_additive
    return standardised_means(model, _changes(model, exposure), groups, category, additive=additive)


def _changes(model: Fit, exposure: Exposure) -> list[Change]:
    """A slope compares everyone as they are with everyone one step higher."""
    if exposure.kind == "slope":
        return [partial(exposure.shifted, model.design, step=float(point.value)) for point in exposure.points]
    return [partial(exposure.set, model.design, values=[point.value]) for point in exposure.points]
