"""Comparisons of two people who differ in one exposure: differences between rows of the model matrix."""

from collections.abc import Sequence
from itertools import islice
from math import nan, prod

import numpy as np
from scipy import linalg

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.effects.comparisons.results import Comparison
from rglm.effects.exposures.exposure import Exposure, Plan
from rglm.effects.variables import repeated_row
from rglm.errors import RglmError, listing
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import Method, independent, intervals, joint_tests, p_values
from rglm.text.numbers import Interval

Values = Sequence[str | float]

_MOST_PROBES, _FEWEST_PROBES, _MOST_NUMBERS = 20_000, 6, 50_000_000


def compare(
    model: Fit, plans: Sequence[Plan], method: Method, level: float, outcomes: Sequence[str]
) -> list[list[Comparison]]:
    """For each plan, a comparison in each stratum. `outcomes` name equations, which a refit may lack."""
    row = repeated_row(model, 1)
    differences, hypotheses = [], []
    for exposure, modifiers in plans:
        strata = [[point.value for point in modifier.strata] for modifier in modifiers]
        shown = _matrix(
            model, row, [*modifiers, exposure], [*strata, [point.value for point in exposure.points]]
        )
        differences.append(np.delete(shown - shown[:, [exposure.reference]], exposure.reference, axis=1))
        probed = (
            shown
            if exposure.kind != "values"
            else _matrix(model, row, [*modifiers, exposure], [*strata, exposure.probes])
        )
        hypotheses += [_constraints(model, _from_first(stratum)) for stratum in probed]
    rows = np.concatenate([part.reshape(-1, part.shape[-1]) for part in differences])
    known = np.flatnonzero(np.isfinite(rows).all(axis=1) & rows.any(axis=1))
    equations, found = model.estimates.parameters.equations, np.full((len(outcomes), len(rows), 4), nan)
    for own, outcome in zip(found, outcomes, strict=True):
        if outcome in equations:
            contrasts = model.estimates.of_contrasts(rows[known], equations.index(outcome))
            limits = intervals(model, contrasts, level, method)
            own[~rows.any(axis=1), 0] = 0
            p = p_values(model, contrasts, method, limits.expansions)
            own[known] = np.c_[contrasts.estimate, limits.low, limits.high, p]
    ends = np.cumsum([part.shape[1] for part in differences for _ in part])
    groups = [group.reshape(-1, 4).tolist() for group in np.split(found, ends[:-1], axis=1)]
    # Where a variable has one degree of freedom and one line, that line's test is the term's.
    is_single = [len(group) == len(tested) == 1 for group, tested in zip(groups, hypotheses, strict=True)]
    tests = iter(
        _p_values(model, [h for h, same in zip(hypotheses, is_single, strict=True) if not same], method)
    )
    comparisons = (
        Comparison(
            [Interval(*line[:3]) for line in group],
            [line[3] for line in group],
            group[0][3] if same else next(tests),
        )
        for group, same in zip(groups, is_single, strict=True)
    )
    return [list(islice(comparisons, len(part))) for part in differences]


def modification_p(model: Fit, plan: Plan, method: Method, held: Sequence[Exposure] = ()) -> float:
    """That the exposure's effect is the same whatever its modifiers are, at each value of those `held`."""
    exposures = [*held, *plan.modifiers, plan.exposure]
    cells = _matrix(model, repeated_row(model, 1), exposures, _probes(exposures))
    layers = prod(map(len, _probes(exposures)[: len(held)]))
    double_differences = []
    for layer in cells.reshape(layers, -1, *cells.shape[1:]):
        is_known = np.isfinite(layer).all(axis=2)
        known = layer[is_known.any(axis=1)][:, is_known.any(axis=0)]
        effects = known[:, 1:] - known[:, :1]
        changes = effects[1:] - effects[:1]
        # Columns that do not interact cancel only to within rounding.
        changes[np.abs(changes) < 1e-12 * np.abs(known).max(axis=(0, 1), initial=0)] = 0
        double_differences.append(changes.reshape(-1, layer.shape[2]))
    return _p_values(model, [_constraints(model, np.concatenate(double_differences))], method)[0]


def testable_strata(model: Fit, plan: Plan, grouping: Exposure, method: Method) -> list[bool]:
    """For each subgroup, whether a test by this method can use its comparisons.

    Those that separation leaves open hold no evidence, and would only add degrees of freedom.
    """
    exposure, modifiers = plan
    strata = [[point.value for point in each.strata] for each in (grouping, *modifiers)]
    points = [point.value for point in exposure.points]
    cells = _matrix(model, repeated_row(model, 1), [grouping, *modifiers, exposure], [*strata, points])
    differences = cells - cells[:, [exposure.reference]]
    testable = []
    for rows in differences.reshape(len(grouping.strata), -1, cells.shape[-1]):
        known = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        found = [
            model.estimates.of_contrasts(known, k) for k in range(len(model.estimates.parameters.equations))
        ]
        has_estimate = all((~np.isnan(each.estimate)).any() for each in found)
        has_errors = all(np.isfinite(each.std_error[each.estimable]).all() for each in found)
        testable.append(bool(has_estimate and (has_errors or method == "profile")))
    return testable


def _probes(exposures: Sequence[Exposure]) -> list[Values]:
    """Each exposure's probes; those of curves are thinned while their combinations are too many."""
    probes: list[Values] = [exposure.probes for exposure in exposures]
    curves = [place for place, exposure in enumerate(exposures) if exposure.kind == "values"]
    while curves and prod(map(len, probes)) > _MOST_PROBES:
        longest = max(curves, key=lambda place: len(probes[place]))
        if len(probes[longest]) < 2 * _FEWEST_PROBES:
            break
        probes[longest] = probes[longest][::2]
    return probes


def _unexplained(rows: Floats, by: Floats) -> Floats:
    span = linalg.orth(by)
    residuals = rows - span @ (span.T @ rows)
    residuals[np.abs(residuals) < 1e-11 * np.abs(rows).max(axis=0)] = 0
    return np.asarray(residuals)


def _matrix(model: Fit, row: Frame, exposures: Sequence[Exposure], values: Sequence[Values]) -> Floats:
    """Model-matrix rows, by combination of all exposures but the last, and then by the last's values."""
    if prod(map(len, values)) * len(model.design.names) > _MOST_NUMBERS:
        raise RglmError(
            f"{listing([exposure.name for exposure in exposures])} have too many combinations for a table. "
            "Choose other variables with include=, or fit a simpler model."
        )
    places = np.indices([len(each) for each in values]).reshape(len(values), -1)
    frame = row[np.zeros(places.shape[1], dtype=np.intp)]
    for exposure, choices, chosen in zip(exposures, values, places, strict=True):
        frame = exposure.set(model.design, frame, [choices[place] for place in chosen])
    return model.design.dense(frame).reshape(-1, len(values[-1]), len(model.design.names))


def _from_first(rows: Floats) -> Floats:
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[1:] - rows[:1]


def _constraints(model: Fit, rows: Floats) -> Floats:
    """Independent constraints on θ for every combination of the rows that the data determine."""
    columns = model.estimates.parameters.columns
    doubtful = ~columns.estimable(rows, strict=False)
    if doubtful.any():
        unknown = rows[doubtful] @ columns.null
        span = unknown / np.abs(unknown).max(axis=0).clip(1e-300)
        span[np.abs(unknown) <= 1e-8 * (np.abs(rows[doubtful]) @ np.abs(columns.null))] = 0
        rows = np.r_[rows[~doubtful], _unexplained(rows[doubtful], span)]
    in_first = independent(model.estimates.of_contrasts(rows))
    return model.estimates.parameters.in_every_equation(in_first[:, : columns.rank])


def _p_values(model: Fit, hypotheses: list[Floats], method: Method) -> list[float]:
    tests = iter(joint_tests(model, [constraints for constraints in hypotheses if len(constraints)], method))
    return [next(tests).p_value if len(constraints) else nan for constraints in hypotheses]
