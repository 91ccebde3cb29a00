"""The notes on single tests and estimates in a table."""

import math
from collections.abc import Sequence

from rglm.effects.comparisons.results import Analysis, EstimateSeries, Line, Panel
from rglm.effects.exposures.request import Request
from rglm.effects.exposures.subgroups import needs_robust_test
from rglm.effects.trend import Trend
from rglm.errors import listing
from rglm.report.tables.footnotes import BOUNDARY, listed
from rglm.text import numbers
from rglm.text.style import Style
from rglm.variance.variance import Errors

_CORRECTED = "With a small-sample correction, since there are few people for the model's parameters."

_ROBUST = "With robust errors, since the outcome varies more than the crude model allows."


def name_of_test(analysis: Analysis, panels: Sequence[Panel] = ()) -> str:
    """The name of the test of these panels' whole terms, or else of a single comparison."""
    return _test_name(analysis, {_coefficients(analysis, panel) == 1 for panel in panels} or {True})


def _coefficients(analysis: Analysis, panel: Panel) -> int:
    """How many a variable has in one stratum."""
    exposure = panel.exposure
    own = [term for term in exposure.variable.terms if set(term.variables) <= set(exposure.variable.labels)]
    columns = sum(len(term.columns) for term in own) if exposure.kind == "values" else len(exposure.others)
    return columns * len(analysis.model.estimates.parameters.equations)


def _test_name(analysis: Analysis, are_single: set[bool]) -> str:
    """`are_single` says whether the tests are of one coefficient, of several, or some of each."""
    likelihood = analysis.model.likelihood
    if analysis.method == "profile" and likelihood and math.isfinite(likelihood.profile_df):
        return "Likelihood-ratio F test"
    if analysis.method == "profile":
        return (
            "Penalised likelihood-ratio test"
            if likelihood and likelihood.penalised
            else "Likelihood-ratio test"
        )
    if analysis.model.estimates.variance.errors is Errors.SURVEY:
        if len(are_single) > 1:
            return "Design-based t test (Rao-Scott test for several coefficients)"
        return "Design-based t test" if True in are_single else "Rao-Scott test"
    return "Wald test" if likelihood is None or math.isinf(likelihood.df) else "F test"


def trend(found: Trend, analysis: Analysis, style: Style) -> str:
    values = list(found.scores.values())
    are_ranks = values == list(range(1, len(values) + 1))
    digits = numbers.decimals_for(max(values) - min(values), 4)
    shown = listing([numbers.quantity(round(score, digits), style) for score in values], 12)
    scores = "1, 2 and so on." if are_ranks else f"{shown}."
    scale = " in the log odds" if analysis.standardised else ""
    jointly = " in any category" if found.test.df > 1 else ""
    name = _test_name(analysis, {found.test.df == 1})
    return f"{name} for linear trend{scale}{jointly}, with the levels scored {scores}"


def interaction_test(series: EstimateSeries, request: Request) -> str:
    analysis = series.analysis
    are_single = {
        _coefficients(analysis, panel) == 1 and math.prod(len(by.probes) for by in panel.by) == 2
        for panel in series.panels
        if panel.by
    }
    name = _test_name(analysis, are_single)
    if request.by:
        name = "Robust Wald test" if needs_robust_test(analysis.model) else name
        several = analysis.standardised and analysis.outcomes[1:]
        return (
            f"{name} that the subgroups' estimates are equal, in one model in which every term differs by "
            f"subgroup{'; the least over the categories, with a Bonferroni correction' if several else ''}."
        )
    return f"{name} of the product terms in one model of all strata."


def on_interaction(panel: Panel) -> tuple[str, ...]:
    """How a test for interaction departs from the column's footnote."""
    notes = [_CORRECTED] if panel.interaction.corrected else []
    if strata := panel.interaction.left_out:
        names = listed([panel.by[0].worded(stratum) for stratum in strata])
        notes.append(
            f"Leaves out subgroups with too little information for the test ({panel.by[0].heading}: {names})."
        )
    return tuple(notes)


def on_estimate(panel: Panel, line: Line, null: float) -> tuple[str, ...]:
    """Why a line has no ordinary estimate, or was not found as the others of its column were."""
    notes = list(_trouble(panel, line, null))
    if panel.refit.on_boundary:
        notes.append(BOUNDARY)
    if panel.refit.corrected:
        notes.append(_CORRECTED)
    if panel.refit.robust:
        notes.append(_ROBUST)
    return (*notes, *panel.refit.footnotes)


def _trouble(panel: Panel, line: Line, null: float) -> tuple[str, ...]:
    estimate, low, high = line.interval
    if panel.refit.failed:
        has_no_events = not panel.by[1:] and all(each.counts.events == 0 for each in panel.lines)
        return (
            f"The model cannot be fitted in this subgroup{', which has no events' if has_no_events else ''}.",
        )
    if line.unreached:
        return ("The subgroup's values do not reach those that are compared.",)
    if math.isinf(estimate) or (null and estimate == 0):
        interval = "there is no Wald interval" if math.isnan(low) else "the interval is one-sided"
        return (f"The outcome is predicted perfectly in some people (separation); {interval}.",)
    if math.isnan(estimate) and not math.isnan(high):
        return ("There is no estimate: the other variables predict the outcome perfectly (separation).",)
    if estimate == null and math.isnan(low):
        return ("The model's formula allows no effect here.",)
    if math.isnan(low) and not math.isnan(estimate):
        return ("There is no interval: the data give no valid standard error for this comparison.",)
    if math.isnan(estimate):
        return (
            "The data do not determine this comparison: a group is empty, the outcome is predicted "
            "perfectly (separation), or the variable is collinear with others.",
        )
    exposure = panel.exposure
    points = [
        exposure.points[exposure.reference],
        *(point for point in exposure.points if point.outside and point.text == line.level),
    ]
    for modifier, text in zip(panel.by, panel.stratum, strict=True):
        points += [point for point in modifier.strata if point.text == text]
    return ("Extrapolated beyond the range of the data.",) if any(point.outside for point in points) else ()
