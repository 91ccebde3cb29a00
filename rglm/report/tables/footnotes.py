"""The notes under a table of estimates: the outcome, the rows, the adjustment and the method."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from rglm.design.census import Census
from rglm.errors import listing
from rglm.formula.syntax import Call, Name
from rglm.inference.trend import Trend
from rglm.protocols import single_fits
from rglm.report.tables import numbers
from rglm.report.tables.labels import in_prose
from rglm.report.tables.request import Request
from rglm.report.tables.results import Analysis, Line, Panel, Series
from rglm.report.tables.style import Style

_MOST_NAMED = 3


class Notes(NamedTuple):
    """`remarks` hold for the whole table, and `columns` has the footnote, if any, of each series."""

    remarks: list[str]
    columns: list[tuple[str, ...]]
    same_people: bool


def of_models(all_series: Sequence[Series], request: Request) -> Notes:
    """What several models have in common is said once."""
    fitted = [series for series in all_series if not series.crude]
    names = [_outcome(series, request) for series in fitted]
    people = [
        " ".join([f"{name} ({_rows_used(series, request)}).", *_caveats(series, request)])
        for name, series in zip(names, fitted, strict=True)
    ]
    methods = [_method(series, request) for series in fitted]
    same_people, same_method = len(set(people)) == 1, len(set(methods)) == 1 < len(methods)
    columns = [_crude(series, request) for series in all_series if series.crude]
    columns += [
        [*[who] * (not same_people), *_adjustment(series, request), *[how] * (not same_method)]
        for series, who, how in zip(fitted, people, methods, strict=True)
    ]
    remarks = " ".join(people[:same_people] + methods[:same_method])
    return Notes(
        [remarks] * bool(remarks), [(" ".join(each),) if each else () for each in columns], same_people
    )


def _outcome(series: Series, request: Request) -> str:
    """'Outcome: low = 1'"""
    model = series.analysis.model
    response, described = model.design.formula.response, model.rows.outcome
    assert response is not None
    if described.grouped and isinstance(response, Call):
        response = response.arguments[0].value
    wording = request.wording
    heading = str(wording.labels.get(described.name) or wording.heading(response, model.sample.labels))
    level = described.event_level or ("1" if described.binary and described.event else None)
    if level is None:
        return f"Outcome: {heading}"
    event = wording.level_name(response, level)
    is_plain = isinstance(response, Name) and heading == response.name
    return f"Outcome: {heading}" + ("" if event in ("1", "Yes") and not is_plain else f" = {event}")


def _rows_used(series: Series, request: Request) -> str:
    """'59 of 189; no rows excluded'"""
    model, counting, style = series.analysis.model, series.analysis.counting, request.style
    n, events, time = series.total
    if counting.matched:
        size = f"{numbers.count(events, style)} cases and {numbers.count(n - events, style)} controls"
    elif counting.person_time:
        size = f"{numbers.count(events, style)} events in {person_time(time, style)} units of person-time"
    elif model.family.models_proportions or (counting.events and model.rows.outcome.binary):
        size = f"{numbers.count(events, style)} of {numbers.count(n, style)}"
    else:
        size = f"n = {numbers.count(n, style)}"
        size = f"{numbers.count(events, style)} events; {size}" if counting.events else size
    return f"{size}; {_excluded(model.sample.census, series, request)}"


def _caveats(series: Series, request: Request) -> list[str]:
    """Sentences on how the counts differ from what a reader would assume."""
    model, sentences = series.analysis.model, []
    if model.rows.source.empty.weights is not None and not series.analysis.counting.weighted:
        sentences.append("Counts are unweighted and estimates are weighted.")
    for grouping, lacking in series.ungrouped.items():
        number = numbers.count(lacking, request.style)
        sentences.append(f"The subgroups of {_listed([grouping])} leave out {number} with no value of it.")
    if (imputations := len(single_fits(model))) > 1:
        sentences.append(f"Counts are means over {imputations} imputed data sets.")
    return sentences


def person_time(time: float, style: Style) -> str:
    return numbers.quantity(round(time, numbers.decimals_for(time, 3)), style)


def _excluded(census: Census, series: Series, request: Request) -> str:
    unit = "" if census.people else " rows"
    census, labels = census.people or census, series.analysis.model.sample.labels

    def rows(number: int) -> str:
        return numbers.count(number, request.style) + (unit if number != 1 else unit[:-1])

    lacking = [request.wording.heading(Name(name), labels) for name in census.missing]
    which = f" of {_listed(lacking)}" if len(lacking) <= _MOST_NAMED else ""
    reasons = [
        (census.outside_subset, "outside the subset"),
        (census.incomplete, f"excluded for missing values{which}"),
        (census.weightless, "of zero weight excluded"),
    ]
    return "; ".join(f"{rows(number)} {reason}" for number, reason in reasons if number) or "no rows excluded"


def _crude(series: Series, request: Request) -> list[str]:
    """Sentences on a crude column, where it is not simply each variable alone in everyone."""
    sentences = []
    if any(len(panel.by) > bool(request.by) for panel in series.panels):
        sentences.append("A variable in an interaction is fitted with its modifiers.")
    if len({model.sample.census.used for model in request.models}) > 1:
        sentences.append("Each variable is fitted on the rows of the last model that holds it.")
    elif series.analysis.model.sample.census.incomplete:
        sentences.append(f"Fitted on the rows of the adjusted model{'s' * (len(request.models) > 1)}.")
    return sentences


def _adjustment(series: Series, request: Request) -> list[str]:
    """Sentences on what a column of estimates was adjusted for."""
    analysis = series.analysis
    shown = {panel.exposure for panel in series.panels}
    design, aliased = analysis.model.design, analysis.model.estimates.basis.aliased
    fitted = {label for term in design.terms if not aliased[term.columns].all() for label in term.variables}
    dropped = [exposure for exposure in series.exposures if fitted.isdisjoint(exposure.variable.labels)]
    # The one column that forms the subgroups is constant in each.
    kept = [each for each in series.exposures if each not in dropped and (each.name,) != request.by]
    others = [each.heading for each in kept if shown != {each}]
    sentences = [f"Adjusted for {_listed(others)}." if kept[1:] else "Unadjusted."]
    if dropped:
        names = _listed([exposure.heading for exposure in dropped])
        sentences.append(f"Left out as constant or collinear with other variables: {names}.")
    likelihood = analysis.model.likelihood
    if likelihood is not None and likelihood.maximum.on_boundary:
        sentences.append("Some fitted values lie on the boundary of their range.")
    return sentences


def _method(series: Series, request: Request) -> str:
    """Sentences on how a column of estimates was found."""
    analysis, intervals = series.analysis, _intervals(series.analysis)
    sentences = [
        "The model is refitted within each subgroup." * bool(request.by),
        "Conditional on the matched sets." * analysis.counting.matched,
        analysis.route,
        # Each subgroup has its own number of clusters and degrees of freedom.
        re.sub(r" \([^()]*(clusters| df)\)", "", intervals) if request.by else intervals,
    ]
    return " ".join(filter(None, sentences))


def _listed(headings: list[str]) -> str:
    names = in_prose(headings)
    return "; ".join(names) if any("," in name for name in names) else listing(names, len(names))


def _intervals(analysis: Analysis) -> str:
    estimates, firth = analysis.model.estimates, analysis.model.call.arguments.get("method") == "firth"
    if analysis.method == "profile":
        return (
            "Firth's method, with profile penalised-likelihood intervals."
            if firth
            else "Profile-likelihood intervals."
        )
    if analysis.standardised:
        name = "Delta-method intervals"
    elif estimates.robust or math.isinf(estimates.df):
        name = "Wald intervals"
    else:
        name = "Intervals from the t distribution"
    basis = f" with {estimates.robust}" if estimates.robust else ""
    return "Firth's method. " * firth + f"{name}{basis}."


def test(analysis: Analysis) -> str:
    likelihood, estimates = analysis.model.likelihood, analysis.model.estimates
    if analysis.method == "profile":
        return (
            "Penalised likelihood-ratio test"
            if likelihood and likelihood.penalised
            else "Likelihood-ratio test"
        )
    return "Wald test" if estimates.robust or math.isinf(estimates.df) else "F test"


def trend(found: Trend, analysis: Analysis, style: Style) -> str:
    values = list(found.scores.values())
    are_ranks = values == list(range(1, len(values) + 1))
    scores = (
        "1, 2 and so on."
        if are_ranks
        else listing([numbers.quantity(score, style) for score in values], 12) + "."
    )
    scale = " in the log odds" * analysis.standardised
    return f"{test(analysis)} for linear trend{scale}, with the levels scored {scores}"


def trouble(panel: Panel, line: Line, null: float) -> tuple[str, ...]:
    """Why a line has no ordinary estimate, if it has none."""
    estimate, low, high = line.interval
    if panel.failure:
        return (f"The model cannot be fitted in this subgroup. {panel.failure}.",)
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
        *(point for point in exposure.points if point.text == line.level),
    ]
    for modifier, text in zip(panel.by, panel.stratum, strict=True):
        points += [point for point in modifier.strata if point.text == text]
    return ("Extrapolated beyond the range of the data.",) * any(point.outside for point in points)


def abbreviations(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """A line that spells them out, if there are any. CI, OR, SD and IQR need none."""
    spelt_out = "; ".join(f"{short}, {full}" for short, full in sorted(pairs))
    return [f"Abbreviation{'s' * (len(pairs) > 1)}: {spelt_out}."] if pairs else []
