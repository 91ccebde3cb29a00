"""Comparisons of the whole sample under two exposures: differences and ratios of standardised risks."""

from functools import partial
from math import nan

import numpy as np

from rglm.arrays import Bools
from rglm.design.frame import Frame
from rglm.effects.comparisons.results import Comparison
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.standardised.means import Change, is_at_limit, standardised_means
from rglm.effects.standardised.risk_intervals import Logits
from rglm.fit.fit import Fit
from rglm.text.numbers import Interval


def compare(model: Fit, exposure: Exposure, level: float, *, ratio: bool) -> Comparison:
    risks = standardised_means(model, _changes(model, exposure))
    found = Logits.of(risks).compare(exposure.reference, level, ratio=ratio)
    p_term = found.p_all
    if exposure.kind == "values":
        # The values shown are only samples of a curve, so the test is of all of its coefficients.
        own = [
            term.columns for term in model.design.terms if set(term.variables) & set(exposure.variable.labels)
        ]
        p_term = model.estimates.wald_test(model.estimates.parameters.omitting(np.concatenate(own))).p_value
    lines = np.c_[found.estimates, found.low, found.high].tolist()
    return Comparison([Interval(*line) for line in lines], found.p_values.tolist(), p_term)


def modification_p(model: Fit, exposure: Exposure, grouping: Exposure, *, ratio: bool) -> float:
    """That the comparisons are the same when they are standardised to each subgroup."""
    groups = [partial(_is_in, grouping, place) for place in range(len(grouping.points))]
    risks = standardised_means(model, _changes(model, exposure), groups)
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


def _changes(model: Fit, exposure: Exposure) -> list[Change]:
    """A slope compares everyone as they are with everyone one step higher."""
    if exposure.kind == "slope":
        return [partial(exposure.shifted, model.design, step=float(point.value)) for point in exposure.points]
    return [partial(exposure.set, model.design, values=[point.value]) for point in exposure.points]
