"""The notes under a table of estimates: the outcome, the rows, the adjustment and the method."""

import math
from collections.abc import Sequence

from rglm.design.rows import Census
from rglm.errors import listing
from rglm.formula.syntax import Name
from rglm.inference.trend import Trend
from rglm.report.tables import numbers
from rglm.report.tables.counts import single_fits
from rglm.report.tables.request import Request
from rglm.report.tables.results import Analysis, Line, Panel, Series
from rglm.report.tables.style import Style

_INFINITE = (
    "The estimate is at its limit because the outcome is predicted perfectly for some people, as when a "
    "group has no events (separation)"
)


def outcome(series: Series, request: Request) -> str:
    """'Outcome: low = 1 (59 of 189; no rows excluded).'"""
    model, counting, style = series.analysis.model, series.analysis.counting, request.style
    response, described = model.design.formula.response, model.rows.outcome
    assert response is not None
    name = described.event or described.name
    heading = request.wording.heading(response, model.sample.labels) if isinstance(response, Name) else None
    heading = request.wording.labels.get(described.name, heading)
    if heading is not None and heading != (response.name if isinstance(response, Name) else described.name):
        level = described.event_level or ("1" if described.binary and described.event else None)
        name = heading if level in (None, "1", "TRUE") else f"{heading} = {level}"
    n, events, time = series.total
    if counting.matched:
        size = f"{numbers.count(events, style)} cases and {numbers.count(n - events, style)} controls"
    elif counting.person_time:
        size = f"{numbers.count(events, style)} events in {person_time(time, style)} units of person-time"
    elif model.family.models_proportions or (counting.events and described.binary):
        size = f"{numbers.count(events, style)} of {numbers.count(n, style)}"
    else:
        size = f"n = {numbers.count(n, style)}"
        size = f"{numbers.count(events, style)} events; {size}" if counting.events else size
    note = f"Outcome: {name} ({size}; {_excluded(model.sample.census, series, request)})."
    if model.rows.source.empty.weights is not None and not counting.weighted:
        note += " Counts are unweighted and estimates are weighted."
    for grouping, lacking in series.ungrouped.items():
        note += f" The subgroups of {grouping} leave out {numbers.count(lacking, style)} with no value of it."
    if (imputations := len(single_fits(model))) > 1:
        note += f" Counts are means over {imputations} imputed data sets."
    return note


def person_time(time: float, style: Style) -> str:
    return numbers.quantity(round(time, numbers.decimals_for(time, 3)), style)


def _excluded(census: Census, series: Series, request: Request) -> str:
    unit = "" if census.people else " rows"
    census, labels = census.people or census, series.analysis.model.sample.labels

    def rows(number: int) -> str:
        return numbers.count(number, request.style) + (unit if number != 1 else unit[:-1])

    lacking = listing([request.wording.heading(Name(name), labels) for name in census.missing], 8)
    reasons = [
        (census.outside_subset, "outside the subset"),
        (census.incomplete, f"excluded for missing values of {lacking}"),
        (census.weightless, "of zero weight excluded"),
    ]
    return "; ".join(f"{rows(number)} {reason}" for number, reason in reasons if number) or "no rows excluded"


def adjustment(series: Series, request: Request) -> str:
    """What a column of estimates was adjusted for, and how it was found."""
    analysis = series.analysis
    if series.crude:
        model = "last model that holds it" if request.models[1:] else "adjusted model"
        stratified = any(len(panel.by) > bool(request.by) for panel in series.panels)
        company = "alone or with its modifiers" if stratified else "alone"
        return f"Each variable is fitted {company}, on the rows of the {model}."
    shown = {panel.exposure for panel in series.panels}
    design, aliased = analysis.model.design, analysis.model.estimates.basis.aliased
    fitted = {label for term in design.terms if not aliased[term.columns].all() for label in term.variables}
    dropped = [exposure for exposure in series.exposures if fitted.isdisjoint(exposure.variables)]
    others = [each.heading for each in series.exposures if shown != {each} and each not in dropped]
    is_alone = len(series.exposures) - len(dropped) < 2
    sentences = ["Unadjusted." if is_alone else f"Adjusted for {_listed(others)}."]
    if dropped:
        names = _listed([exposure.heading for exposure in dropped])
        sentences.append(f"Left out as constant or collinear with other variables: {names}.")
    if request.by:
        sentences.append("The model is refitted within each subgroup.")
    if analysis.counting.matched:
        sentences.append("Conditional on the matched sets.")
    likelihood = analysis.model.likelihood
    if likelihood is not None and likelihood.maximum.on_boundary:
        sentences.append("Some fitted values lie on the boundary of their range.")
    return " ".join(filter(None, [*sentences, analysis.route, _intervals(analysis)]))


def _listed(headings: list[str]) -> str:
    return (
        "; ".join(headings)
        if any("," in heading for heading in headings)
        else listing(headings, len(headings))
    )


def _intervals(analysis: Analysis) -> str:
    estimates, firth = analysis.model.estimates, analysis.model.call.arguments.get("method") == "firth"
    if analysis.method == "profile":
        return (
            "Firth's method, with profile penalised-likelihood intervals."
            if firth
            else "Profile-likelihood intervals."
        )
    kind = (
        "Delta-method"
        if analysis.standardised
        else "Wald"
        if estimates.robust or math.isinf(estimates.df)
        else "t"
    )
    basis = f" with {estimates.robust}" if estimates.robust else ""
    name = "Intervals from the t distribution" if kind == "t" else f"{kind} intervals"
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
    scores = listing([numbers.quantity(score, style) for score in found.scores.values()], 12)
    scale = " in the log odds" * analysis.standardised
    return f"{test(analysis)} for linear trend{scale}, with the levels scored {scores}."


def trouble(panel: Panel, line: Line, null: float) -> tuple[str, ...]:
    """Why a line has no ordinary estimate."""
    estimate, low, high = line.interval
    if panel.failure:
        return (f"The model cannot be fitted in this subgroup. {panel.failure}.",)
    if math.isinf(estimate) or (null and estimate == 0):
        interval = "there is no Wald interval" if math.isnan(low) else "the interval is one-sided"
        return (f"{_INFINITE}; {interval}.",)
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
    return ()


def abbreviations(pairs: Sequence[tuple[str, str]]) -> str:
    spelt_out = "; ".join(f"{short}, {full}" for short, full in sorted(pairs))
    return f"Abbreviation{'s' * (len(pairs) > 1)}: {spelt_out}."
