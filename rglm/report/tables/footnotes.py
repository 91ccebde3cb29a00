"""The notes under a table of estimates: the outcome, the rows, the adjustment and the method."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rglm.arrays import Ints
from rglm.data.imputed import Imputation
from rglm.effects.comparisons.results import Analysis, EstimateSeries, Refit
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.exposures.request import Request
from rglm.engine.rows.outcome import Outcome
from rglm.errors import listing
from rglm.fit.foresight import imputed_rows
from rglm.formula.syntax import Call, Name, Node
from rglm.text import numbers
from rglm.text.style import Style
from rglm.text.wording import Wording, is_comparison
from rglm.variance.wording import describe_errors

_MOST_NAMED = 3
BOUNDARY = "Some fitted values lie on the boundary of their range."


class Notes(NamedTuple):
    """`remarks` hold for the whole table, and `columns` has the footnote, if any, of each series."""

    remarks: list[str]
    columns: list[tuple[str, ...]]
    same_people: bool


def of_models(all_series: Sequence[EstimateSeries], request: Request) -> Notes:
    """What several models have in common is said once."""
    fitted = [series for series in all_series if not series.crude]
    people = [f"{_outcome(series, request)} ({_rows_used(series, request)})." for series in fitted]
    caveats = [_caveats(series, request) for series in fitted]
    methods = [_method(series, request) for series in fitted]
    same_people, caveats_of_all = len(set(people)) == 1, _in_all(caveats)
    methods_of_all = _in_all(methods) if methods[1:] else []
    columns = [_crude(series, fitted, request) for series in all_series if series.crude]
    for series, who, own, how in zip(fitted, people, caveats, methods, strict=True):
        sentences = ["" if same_people else who, *own, *_adjustment(series), *how]
        columns.append([each for each in sentences if each not in (*caveats_of_all, *methods_of_all)])
    remarks = [people[0] if same_people else "", *caveats_of_all, *methods_of_all]
    return Notes(list(_paragraph(remarks)), [_paragraph(each) for each in columns], same_people)


def _in_all(lists: list[list[str]]) -> list[str]:
    return [sentence for sentence in lists[0] if all(sentence in each for each in lists)]


def _paragraph(sentences: list[str]) -> tuple[str, ...]:
    """One note, or none if the sentences are all blank."""
    return (" ".join(filter(None, sentences)),) if any(sentences) else ()


def _outcome(series: EstimateSeries, request: Request) -> str:
    model = series.analysis.model
    response = model.design.formula.response
    assert response is not None
    outcome = model.rows.outcome
    words = outcome_in_words(response, outcome, request.wording, model.frame.labels)
    if outcome.categories is not None and outcome.categories.ordered:
        return f"{words}, in the order {' < '.join(category_names(series, request).values())}"
    return words


def outcome_in_words(response: Node, described: Outcome, wording: Wording, labels: Mapping[str, str]) -> str:
    """'Outcome: low = 1'"""
    if described.grouped and isinstance(response, Call):
        response = response.arguments[0].value
    heading = str(wording.labels.get(described.name) or wording.heading(response, labels))
    level = described.event_level or ("1" if described.binary and described.event else None)
    if level is None:
        return f"Outcome: {heading}"
    event = wording.level_name(response, level)
    is_condition = level == "TRUE" and is_comparison(response) and not wording.names(response)
    # "Weight < 2500" is the event already.
    return f"Outcome: {heading}" if is_condition else f"Outcome: {heading} = {event}"


def category_names(series: EstimateSeries, request: Request) -> dict[str, str]:
    """How each of the outcome's categories stands on the page, by its label."""
    response, labels = series.analysis.model.design.formula.response, series.analysis.counting.categories
    if response is None or not labels:
        return {}
    words, names = (
        request.wording.words(response, labels, request.style),
        request.wording.level_names(response, labels),
    )
    return {label: words.get(name, name) for label, name in zip(labels, names, strict=True)}


def _rows_used(series: EstimateSeries, request: Request) -> str:
    """'59 of 189; no rows excluded'"""
    model, counting, style = series.analysis.model, series.analysis.counting, request.style
    n, events, time, _ = series.total
    if counting.matched:
        size = f"{numbers.count(events, style)} cases and {numbers.count(n - events, style)} controls"
    elif counting.person_time:
        size = f"{numbers.count(events, style)} events in {person_time(time, style)} units of person-time"
    elif model.rows.outcome.nature == "proportion" or (counting.events and model.rows.outcome.binary):
        size = f"{numbers.count(events, style)} of {numbers.count(n, style)}"
    else:
        size = f"n = {numbers.count(n, style)}"
        if counting.events and not model.rows.outcome.fractions:
            size = f"{numbers.count(events, style)} events; {size}"
    return f"{size}; {_excluded(series, request)}"


def _caveats(series: EstimateSeries, request: Request) -> list[str]:
    """Sentences on how the counts differ from what a reader would assume."""
    model, sentences = series.analysis.model, []
    if series.narrowed:
        sentences.append("The models are fitted on the rows that they share.")
    if series.screened:
        has_gaps = any(panel.total and panel.total.n != series.total.n for panel in series.panels)
        rows = ", fitted on those of these rows in which it is known" if has_gaps else ""
        sentences.append(f"Each variable shown has a model of its own{rows}.")
    if series.is_weighted:
        sentences.append("Counts are unweighted and estimates are weighted.")
    for grouping, lacking in series.ungrouped.items():
        number = numbers.count(lacking, request.style)
        sentences.append(f"The subgroups of {grouping} leave out {number} with no value of it.")
    if model.imputation is not None:
        frame = model.frame.in_memory()
        shown = [name for panel in series.panels for name in sorted(panel.exposure.variable.columns)]
        columns = [*frame.contents.columns, *shown]  # An added term is not among the model's own.
        headings = {name: request.wording.heading(Name(name), frame.labels) for name in columns}
        sentences += imputed(model.imputation, headings, frame.positions, request.style)
    if (imputations := len(model.single_fits)) > 1:
        sentences.append(f"Counts are rounded means over {imputations} imputed data sets.")
    return sentences


def imputed(imputation: Imputation, headings: Mapping[str, str], positions: Ints, style: Style) -> list[str]:
    """What was missing of some columns in the rows at these `positions`, and how it was filled in."""
    counts = {name: imputed_rows(imputation, [name], positions) for name in headings}
    lacking = [name for name in headings if counts[name]]
    if not lacking:
        return []
    parts = [f"{headings[name]} ({numbers.count(counts[name], style)})" for name in lacking]
    methods = dict.fromkeys(imputation.gaps[name].method.value for name in lacking)
    manner = "chained equations" + (
        " compatible with the model of the outcome" if imputation.compatible else ""
    )
    return [f"Missing values of {listed(parts)} were imputed by {manner} ({'; '.join(methods)})."]


def person_time(time: float, style: Style) -> str:
    return numbers.quantity(round(time, numbers.decimals_for(time, 3)), style)


def _excluded(series: EstimateSeries, request: Request) -> str:
    unit = "" if series.exclusions.people else " rows"
    exclusions = series.exclusions.in_people
    labels = {name: label for model in request.models for name, label in model.frame.labels.items()}

    def rows(number: int) -> str:
        return numbers.count(number, request.style) + (unit if number != 1 else unit[:-1])

    lacking = [request.wording.heading(Name(name), labels) for name in exclusions.missing]
    which = f" of {listed(lacking)}" if len(lacking) <= _MOST_NAMED else ""
    reasons = [
        (exclusions.outside_subset, "outside the subset"),
        (exclusions.incomplete, f"excluded for missing values{which}"),
        (exclusions.weightless, "of zero weight excluded"),
    ]
    found = [f"{rows(number)} {reason}" for number, reason in reasons if number]
    if series.unmatched:
        found.append(
            f"{numbers.count(series.unmatched, request.style)} in sets that lack a case or a control"
        )
    return "; ".join(found) or "no rows excluded"


def _crude(series: EstimateSeries, fitted: list[EstimateSeries], request: Request) -> list[str]:
    """Sentences on a crude column, where it is not simply each variable alone in everyone."""
    sentences = []
    if series.is_weighted:
        sentences.append("Each variable alone, with the weights, so not the estimate that the counts give.")
    if any(len(panel.by) > bool(request.by) for panel in series.panels):
        sentences.append("A variable in an interaction is fitted with its modifiers.")
    is_incomplete = any(each.exclusions.incomplete for each in fitted)
    if request.rows == "own" and is_incomplete:
        sentences.append("Each variable is fitted on all the rows in which it is known.")
    if (
        len(
            {
                each.exclusions.outside_subset if request.rows == "own" else each.exclusions.used
                for each in fitted
            }
        )
        > 1
    ):
        what = "subset" if request.rows == "own" else "rows"
        sentences.append(f"Each variable is fitted on the {what} of the last model that holds it.")
    elif request.rows == "common" and is_incomplete:
        sentences.append(f"Fitted on the rows of the adjusted {'models' if fitted[1:] else 'model'}.")
    return sentences


def _dropped(series: EstimateSeries) -> list[Exposure]:
    """The variables whose every column is aliased."""
    model = series.analysis.model
    aliased = model.estimates.parameters.columns.aliased
    fitted = {
        label for term in model.design.terms if not aliased[term.columns].all() for label in term.variables
    }
    return [exposure for exposure in series.exposures if fitted.isdisjoint(exposure.variable.labels)]


def adjusted_for(series: EstimateSeries) -> list[str]:
    """The headings of the variables for which some estimate of a column is adjusted."""
    shown, dropped = {panel.exposure for panel in series.panels}, _dropped(series)
    kept = [each for each in series.exposures if each not in dropped]
    if series.screened:
        return [each.heading for each in kept]
    return [each.heading for each in kept if shown != {each}] if kept[1:] else []


def _adjustment(series: EstimateSeries) -> list[str]:
    """Sentences on what a column of estimates was adjusted for."""
    if others := adjusted_for(series):
        sentences = [f"Adjusted for {listed(others)}."]
    else:
        sentences = [
            "Weighted, with no other variable in the model." if series.is_weighted else "Unadjusted."
        ]
    if dropped := _dropped(series):
        names = listed([exposure.heading for exposure in dropped])
        sentences.append(f"Left out as constant or collinear with other variables: {names}.")
    if not series.screened and Refit.of(series.analysis.model).on_boundary:
        sentences.append(BOUNDARY)
    return sentences


def _method(series: EstimateSeries, request: Request) -> list[str]:
    """Sentences on how a column of estimates was found."""
    analysis, categories = series.analysis, series.analysis.model.rows.outcome.categories
    is_ordered = categories is not None and categories.ordered
    sentences = [
        "The model is refitted within each subgroup." if request.by else "",
        analysis.route,
        "A ratio above 1 means a higher category." if is_ordered and not analysis.standardised else "",
        # Each subgroup has its own number of clusters and degrees of freedom.
        _intervals(analysis, counts=not request.by),
    ]
    return list(filter(None, sentences))


def listed(names: list[str]) -> str:
    return "; ".join(names) if any("," in name for name in names) else listing(names, len(names))


def _intervals(analysis: Analysis, *, counts: bool) -> str:
    variance, firth = (
        analysis.model.estimates.variance,
        analysis.model.solution.likelihood.penalised,
    )
    if analysis.method == "profile":
        return (
            "Firth's method, with profile penalised-likelihood intervals."
            if firth
            else "Profile-likelihood intervals."
        )
    likelihood = analysis.model.likelihood
    if analysis.standardised:
        name = "Delta-method intervals on the logit scale"
    elif likelihood is not None and likelihood.wald_first:
        name = "Wald intervals from the t distribution"
    elif likelihood is None or math.isinf(likelihood.df):
        name = "Wald intervals"
    else:
        name = "Intervals from the t distribution"
    errors = describe_errors(variance, counts=counts)
    basis = f" with {errors}" if errors else ""
    return f"Firth's method. {name}{basis}." if firth else f"{name}{basis}."


def abbreviations(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """A line that spells them out, if there are any. CI, OR, SD and IQR need none."""
    spelt_out = "; ".join(f"{short}, {full}" for short, full in sorted(pairs))
    return [f"{'Abbreviations' if pairs[1:] else 'Abbreviation'}: {spelt_out}."] if pairs else []
