"""Finds the numbers of each column of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from math import nan

import numpy as np

from rglm.arrays import Floats
from rglm.errors import RglmError, listing, suggestion
from rglm.formula.terms import Terms
from rglm.inference.trend import Trend, trend
from rglm.protocols import Model
from rglm.report.tables import conditional, standardised
from rglm.report.tables.counts import count, is_matched_on
from rglm.report.tables.exposure import Exposure, Plan
from rglm.report.tables.exposure_reader import ExposureReader
from rglm.report.tables.grid import Interval
from rglm.report.tables.request import Request
from rglm.report.tables.results import Analysis, Comparison, Counts, Line, Panel, Series
from rglm.report.tables.subgroups import Grouping, crude_terms, grouping_of

_MOST_LINES = 10_000


def find_series(analyses: Sequence[Analysis], request: Request, null: float) -> list[Series]:
    """A series for each model, after the crude one if it was asked for."""
    quartiles: dict[str, list[float]] = {}
    finders = [
        _Finder(analysis, ExposureReader(analysis.model, request, quartiles).exposures(), request, null)
        for analysis in analyses
    ]
    _check_names(request, [exposure for finder in finders for exposure in finder.exposures])
    names = request.names or (
        [f"Model {k}" for k in range(1, len(finders) + 1)] if finders[1:] else ["Adjusted"]
    )
    found = [finder.series(name) for finder, name in zip(finders, names, strict=True)]
    if not any(series.panels for series in found):
        raise RglmError(
            "There is nothing to show: the model has no variable"
            + (f" other than {listing(request.by)}, which forms the subgroups." if request.by else ".")
        )
    if request.trend and not any(panel.trend for series in found for panel in series.panels):
        raise RglmError(
            "trend=True needs a variable with three or more ordered or numeric levels that is in no "
            "interaction, and the table has none. Make it an ordered Categorical, or use trend_test()."
        )
    if not request.crude:
        return found
    outcomes = dict.fromkeys(
        each.model.rows.outcome.event or each.model.rows.outcome.name for each in analyses
    )
    if len(outcomes) > 1:
        raise RglmError(
            f"One crude column cannot serve models of different outcomes ({listing(outcomes)}). "
            "Make a table for each, or leave out crude."
        )
    # Where several models hold a variable, the last is as a rule the fullest, and lends its rows.
    sources = {_identity(plan): (finder, plan) for finder in finders for plan in finder.plans}
    by_variable = analyses[-1].model.rows.source.each(
        lambda source: source[0].crude_panels(source[1]), list(sources.values()), "Fitting crude models"
    )
    panels = [panel for group in by_variable for panel in group]
    return [replace(found[-1], name="Crude", panels=panels, crude=True), *found]


def _identity(plan: Plan) -> tuple[object, ...]:
    return plan.exposure.identity, *(modifier.name for modifier in plan.modifiers)


def _check_names(request: Request, exposures: list[Exposure]) -> None:
    known = {key for exposure in exposures for key in exposure.keys}
    sample = request.models[0].sample
    if sample.data is not None or request.data is not None:
        request.wording.warn_of_misspellings(known, sample.column_names(request.data))
    names = dict.fromkeys(exposure.name for exposure in exposures)
    for argument in ("include", "reference", "per", "at"):
        for key in getattr(request, argument):
            if key not in known:
                raise RglmError(
                    f"{argument} names {key!r}, which is not a variable of the model. Its variables are "
                    f"{listing(names, 20) or 'none'}.{suggestion(str(key), names)}"
                )


@dataclass(frozen=True)
class _Finder:
    analysis: Analysis
    exposures: list[Exposure]
    request: Request
    null: float

    @cached_property
    def plans(self) -> list[Plan]:
        """The exposures to show. A standardised estimate averages over modifiers, so it has none."""
        plans = []
        for exposure in self.exposures:
            if self.request.include and not set(exposure.keys) & set(self.request.include):
                continue
            terms = self.analysis.model.design.formula.terms
            beside = {label for term in terms if set(term) & set(exposure.variable.labels) for label in term}
            modifiers = [
                other
                for other in self.exposures
                if other is not exposure and beside & set(other.variable.labels)
            ]
            # The product terms of a matching factor say how it modifies others, not what it does.
            if modifiers and self.analysis.counting.matched and is_matched_on(self.analysis.model, exposure):
                if self.request.include:
                    raise RglmError(
                        f"{exposure.name} is constant within the matched sets, so it has no odds ratio. "
                        "Leave it out of include: it is shown as a modifier."
                    )
                continue
            plans.append(Plan(exposure, () if self.analysis.standardised else tuple(modifiers)))
        lines = sum(len(plan.exposure.points) * plan.strata for plan in plans)
        if lines > _MOST_LINES:
            raise RglmError(f"The table would have {lines:,} rows. Choose its variables with include=.")
        return plans

    @cached_property
    def groupings(self) -> list[Grouping]:
        return [grouping_of(self.analysis.model, text, self.request) for text in self.request.by]

    def series(self, name: str) -> Series:
        model = self.analysis.model
        total = Counts(*count(model, self.analysis.counting, [()])[0].tolist())
        panels = (
            self._by_subgroup(model.design.formula, self.plans)
            if self.request.by
            else self._whole(model, self.plans)
        )
        ungrouped = {each.exposure.heading: each.missing for each in self.groupings if each.missing}
        return Series(name, self.analysis, self.exposures, total, ungrouped, panels)

    def crude_panels(self, plan: Plan) -> list[Panel]:
        model = self.analysis.model
        terms = crude_terms(model.design.formula, plan)
        if self.request.by:
            return self._by_subgroup(terms, [plan])
        return self._whole(model.refit(terms.with_terms(terms.terms), data=self.request.data), [plan])

    def _whole(self, model: Model, plans: list[Plan]) -> list[Panel]:
        if not plans:
            return []
        tallies = count(model, self.analysis.counting, [_categorical(plan) for plan in plans])
        panels = []
        for plan, comparisons, tally in zip(plans, self._compare(model, plans), tallies, strict=True):
            p_interaction = self._modification_p(model, plan) if plan.modifiers else nan
            trends = [self._trend(model, plan)] * len(comparisons)
            panels += self._panels(plan, comparisons, tally, p_interaction, trends)
        return panels

    def _by_subgroup(self, terms: Terms, plans: list[Plan]) -> list[Panel]:
        model, data = self.analysis.model, self.request.data
        panels: list[list[Panel]] = [[] for _ in plans]
        for grouping in self.groupings:
            inner = {
                place: Plan(
                    exposure,
                    tuple(m for m in modifiers if not grouping.replaces.issuperset(m.variable.labels)),
                )
                for place, (exposure, modifiers) in enumerate(plans)
                if not grouping.replaces.issuperset(exposure.variable.labels)
            }
            if not inner:
                continue
            in_subgroup = partial(self._in_subgroup, terms, grouping, plans=list(inner.values()))
            levels = [str(level) for level in grouping.exposure.probes]
            fits = model.rows.source.each(in_subgroup, levels, "Fitting subgroups")
            for number, (place, plan) in enumerate(inner.items()):
                crossed = model.refit(grouping.crossed(terms, plan), data=data)
                whole = Plan(plan.exposure, (grouping.exposure, *plan.modifiers))
                (tally,) = count(crossed, self.analysis.counting, [_categorical(whole)])
                p_interaction = self._modification_p(
                    crossed, Plan(plan.exposure, (grouping.exposure,)), plan.modifiers
                )
                comparisons, trends = zip(*(pair for fit in fits for pair in fit[number]), strict=True)
                panels[place] += self._panels(whole, comparisons, tally, p_interaction, trends)
        return [panel for group in panels for panel in group]

    def _in_subgroup(
        self, terms: Terms, grouping: Grouping, level: str, plans: list[Plan]
    ) -> list[list[tuple[Comparison, Trend | None]]]:
        """A subgroup that cannot be fitted, as when it has no events, does not stop the others."""
        try:
            fit = self.analysis.model.refit(
                grouping.within(terms), data=self.request.data, where=(grouping.text, level)
            )
            return [
                [(comparison, self._trend(fit, plan)) for comparison in comparisons]
                for plan, comparisons in zip(plans, self._compare(fit, plans), strict=True)
            ]
        except RglmError as error:
            reason = str(error).partition(". ")[0].rstrip(".")
            return [
                [(Comparison.failed(len(plan.exposure.others), reason), None)] * plan.strata for plan in plans
            ]

    def _compare(self, model: Model, plans: list[Plan]) -> list[list[Comparison]]:
        level, ratio = self.request.level, bool(self.null)
        if self.analysis.standardised:
            return [[standardised.compare(model, plan.exposure, level, ratio=ratio)] for plan in plans]
        return conditional.compare(model, plans, self.analysis.method, level)

    def _modification_p(self, model: Model, plan: Plan, held: Sequence[Exposure] = ()) -> float:
        """NaN where the products leave no valid test, as when they give a row leverage 1."""
        try:
            if self.analysis.standardised:
                return standardised.modification_p(
                    model, plan.exposure, *plan.modifiers, ratio=bool(self.null)
                )
            return conditional.modification_p(model, plan, self.analysis.method, held)
        except RglmError:
            return nan

    def _trend(self, model: Model, plan: Plan) -> Trend | None:
        exposure = plan.exposure
        terms = model.design.formula.terms
        if not (self.request.trend and exposure.graded) or any(
            exposure.variable.name in term for term in terms if term[1:]
        ):
            return None
        return trend(model, exposure.variable.name, self.analysis.method)

    def _panels(
        self,
        plan: Plan,
        comparisons: Sequence[Comparison],
        tally: Floats,
        p_interaction: float,
        trends: Sequence[Trend | None],
    ) -> list[Panel]:
        exposure, modifiers = plan
        # Nobody is counted at a value of a number, such as a BMI of exactly 25.
        countable = exposure.kind != "values" and all(modifier.kind == "levels" for modifier in modifiers)
        strata = product(*([point.text for point in modifier.strata] for modifier in modifiers))
        panels = []
        for number, (stratum, comparison, trend_test) in enumerate(
            zip(strata, comparisons, trends, strict=True)
        ):
            with np.errstate(over="ignore"):
                values = np.exp(comparison.intervals) if self.null else np.array(comparison.intervals)
            lines = [
                Line(point.text, False, Interval(*interval), p_value, Counts())
                for point, interval, p_value in zip(
                    exposure.others, values.tolist(), comparison.p_values, strict=True
                )
            ]
            if exposure.kind != "slope":
                text = exposure.points[exposure.reference].text
                lines.insert(
                    exposure.reference, Line(text, True, Interval(self.null, nan, nan), nan, Counts())
                )
            if countable:
                cells = tally.reshape(len(comparisons), len(lines), 3)[number].tolist()
                lines = [line._replace(counts=Counts(*cell)) for line, cell in zip(lines, cells, strict=True)]
            panels.append(
                Panel(
                    exposure,
                    modifiers,
                    stratum,
                    tuple(lines),
                    comparison.p_term,
                    p_interaction,
                    trend_test,
                    comparison.failure,
                )
            )
        return panels


def _categorical(plan: Plan) -> list[Exposure]:
    return [exposure for exposure in (*plan.modifiers, plan.exposure) if exposure.kind == "levels"]
