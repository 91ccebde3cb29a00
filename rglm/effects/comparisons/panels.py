"""Finds the numbers of one exposure in one model: in everyone, or in each subgroup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, product
from math import nan
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.effects.comparisons import conditional, standardised
from rglm.effects.comparisons.counts import count
from rglm.effects.comparisons.results import Analysis, Comparison, Counts, Interaction, Line, Panel, Refit
from rglm.effects.comparisons.small_subgroups import corrected_if_small
from rglm.effects.distribution import extents
from rglm.effects.exposures.exposure import Exposure, Plan, Point
from rglm.effects.exposures.subgroups import Grouping, needs_robust_test, with_robust_errors
from rglm.effects.trend import Trend, trend
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.formula.terms import Terms
from rglm.inference.intervals.contrasts import Method
from rglm.text.numbers import Interval

_NOTHING = Interval(nan, nan, nan)


@dataclass(frozen=True)
class PanelFinder:
    """`scores` are those of the exposures that get a test for trend.

    Refits may run in other threads, so what they have to say is gathered in `cautions`, to be raised later.
    """

    analysis: Analysis
    level: float
    null: float
    data: Any
    scores: Mapping[Exposure, dict[str, float]]
    cautions: list[str] = field(default_factory=list)

    def in_everyone(self, model: Fit, plans: list[Plan], place: str = "") -> list[Panel]:
        """From the analysis's model, or from a refit that `place` names."""
        if not plans:
            return []
        tallies = count(model, self.analysis.counting, [plan.categorical for plan in plans])
        panels = []
        for plan, found, tally in zip(plans, self._panels(model, plans, place), tallies, strict=True):
            test = Interaction(self._modification_p(model, plan)) if plan.modifiers else Interaction()
            panels += [replace(panel, interaction=test) for panel in _counted(found, plan, tally)]
        return panels

    def in_subgroups(self, terms: Terms, grouping: Grouping, plans: list[Plan]) -> list[list[Panel]]:
        """For each plan, its panels from a fit of these terms to each subgroup."""
        model, subgroups = self.analysis.model, grouping.exposure.points
        job = partial(self._in_subgroup, terms, grouping, plans)
        by_subgroup, widenings = zip(
            *model.rows.source.each(job, subgroups, "Fitting subgroups"), strict=True
        )
        fitted = [
            point for point, own in zip(subgroups, by_subgroup, strict=True) if not own[0][0].refit.failed
        ]
        crossed = self._crossed(terms, grouping, fitted, max(widenings))
        counted = crossed
        if counted is None or len(fitted) < len(subgroups):
            counted = model.refit(grouping.added(terms), data=self.data)
        wholes = [Plan(exposure, (grouping.exposure, *modifiers)) for exposure, modifiers in plans]
        tallies = count(counted, self.analysis.counting, [whole.categorical for whole in wholes])
        found = []
        for plan, whole, tally, *own in zip(plans, wholes, tallies, *by_subgroup, strict=True):
            shown = [
                point
                for point, panels in zip(subgroups, own, strict=True)
                if self._can_be_compared(panels, crossed)
            ]
            test = self._interaction(crossed, plan, grouping.exposure, shown)
            placed = [
                replace(panel, by=whole.modifiers, stratum=(point.text, *panel.stratum), interaction=test)
                for point, panels in zip(subgroups, own, strict=True)
                for panel in panels
            ]
            found.append(_counted(placed, whole, tally))
        return found

    def _note_remarks(self, fit: Fit, place: str) -> None:
        """Gather those of a refit's remarks that the model's own fit did not raise."""
        known = self.analysis.model.remarks
        self.cautions.extend(f"In {place}: {remark}" for remark in fit.remarks if remark not in known)

    def _in_subgroup(
        self, terms: Terms, grouping: Grouping, plans: list[Plan], point: Point
    ) -> tuple[list[list[Panel]], float]:
        """Its panels, and the `widening` that it brings to a test for interaction.

        A subgroup that cannot be fitted, as when it has no events, does not stop the others.
        """
        place, where = f"the subgroup {grouping.text}: {point.text}", (grouping.text, str(point.value))
        try:
            fit = self.analysis.model.refit(grouping.within(terms), data=self.data, where=where)
            fit = self._corrected(fit)
            found = self._panels(fit, plans, place)
        except RglmError as error:
            self.cautions.append(f"The model cannot be fitted in {place}. {error}")
            return [self._of_failure(plan) for plan in plans], 1.0
        is_sparse = found[0][0].refit.sparse
        # Conditioning on small sets leaves so little that the profile's limits miss in one study of five.
        if self.analysis.counting.matched and self.analysis.method == "profile" and is_sparse:
            self.cautions.append(
                f"There are too few matched sets in {place} for intervals or tests. Adjust for fewer "
                "variables, or put the product in the formula."
            )
            found = [[_without_inference(panel) for panel in panels] for panels in found]
        found = [_within_reach(panels, plan, fit) for plan, panels in zip(plans, found, strict=True)]
        return found, 1.0 if is_sparse else fit.widening

    def _crossed(self, terms: Terms, grouping: Grouping, fitted: list[Point], widening: float) -> Fit | None:
        """The one model of all the subgroups that could be fitted, if there are two to compare."""
        if len(fitted) < 2:
            return None
        is_everyone = len(fitted) == len(grouping.exposure.points)
        where = None if is_everyone else grouping.among(str(point.value) for point in fitted)
        model = self.analysis.model
        kind = model.kind.in_each_level(grouping.exposure.variable.name)
        try:
            crossed = model.refit(grouping.crossed(terms), data=self.data, where=where, kind=kind)
        except RglmError as error:
            self.cautions.append(f"There is no test for interaction with {grouping.text}. {error}")
            return None
        if not crossed.converged:
            return None
        # The error of a difference is mostly that of the smallest subgroup.
        return (
            with_robust_errors(crossed) if needs_robust_test(crossed) else replace(crossed, widening=widening)
        )

    def _corrected(self, fit: Fit) -> Fit:
        return corrected_if_small(fit) if self.analysis.method == "profile" else fit

    def _method_for(self, model: Fit) -> Method:
        return "wald" if model.likelihood is None else self.analysis.method

    def _can_be_compared(self, panels: list[Panel], crossed: Fit | None) -> bool:
        if crossed is None or (panels[0].refit.sparse and self._method_for(crossed) == "profile"):
            return False
        # A standardised comparison can be tested only by its standard error.
        lines = [line.interval for panel in panels for line in panel.lines if not line.reference]
        return any(not np.isnan(each.low if self.analysis.standardised else each.estimate) for each in lines)

    def _interaction(
        self, crossed: Fit | None, plan: Plan, grouping: Exposure, shown: list[Point]
    ) -> Interaction:
        """The test across those of the subgroups whose estimates are `shown` and that it can use."""
        if crossed is None:
            return Interaction()
        if crossed.unforeseen(about=plan.exposure.variable.labels) and not self.analysis.model.unforeseen():
            self.cautions.extend(
                f"In the subgroups of {grouping.name}: {each}" for each in crossed.unforeseen()
            )
        tested, method = shown, self._method_for(crossed)
        try:
            if shown and not self.analysis.standardised:
                usable = conditional.testable_strata(crossed, plan, _only(grouping, shown), method)
                tested = [point for point, is_usable in zip(shown, usable, strict=True) if is_usable]
        except RglmError as error:
            self.cautions.append(f"There is no test for interaction with {grouping.name}. {error}")
            return Interaction()
        if len(tested) < 2:
            return Interaction()
        p_value = self._modification_p(
            crossed, Plan(plan.exposure, (_only(grouping, tested),)), plan.modifiers
        )
        left_out = tuple(point.text for point in grouping.points if point not in tested)
        return Interaction() if np.isnan(p_value) else Interaction(p_value, left_out, crossed.widening > 1)

    def _modification_p(self, model: Fit, plan: Plan, held: Sequence[Exposure] = ()) -> float:
        exposure, modifiers = plan
        try:
            if self.analysis.standardised:
                return standardised.modification_p(model, exposure, *modifiers, ratio=bool(self.null))
            return conditional.modification_p(model, plan, self._method_for(model), held)
        except RglmError as error:
            self.cautions.append(f"There is no test for an interaction of {exposure.name}. {error}")
            return nan

    def _panels(self, model: Fit, plans: list[Plan], place: str) -> list[list[Panel]]:
        """For each plan, a panel in each stratum of its modifiers, as yet without counts."""
        if self.analysis.standardised:
            ratio = bool(self.null)
            compared = [
                [standardised.compare(model, each.exposure, self.level, self.analysis.outcomes, ratio=ratio)]
                for each in plans
            ]
        else:
            compared = conditional.compare(
                model, plans, self.analysis.method, self.level, self.analysis.outcomes
            )
        if place:
            self._note_remarks(model, place)
        refit = Refit.of(model) if place else Refit()
        return [
            self._laid_out(plan, comparisons, self._trend(model, plan.exposure, place), refit)
            for plan, comparisons in zip(plans, compared, strict=True)
        ]

    def _of_failure(self, plan: Plan) -> list[Panel]:
        lines = len(plan.exposure.others) * len(self.analysis.outcomes)
        nothing = Comparison([_NOTHING] * lines, [nan] * lines, nan)
        return self._laid_out(plan, [nothing] * plan.strata, None, Refit(failed=True))

    def _laid_out(
        self, plan: Plan, comparisons: list[Comparison], test: Trend | None, refit: Refit
    ) -> list[Panel]:
        exposure, modifiers = plan
        strata = product(*([point.text for point in modifier.strata] for modifier in modifiers))
        panels = []
        for stratum, comparison in zip(strata, comparisons, strict=True):
            with np.errstate(over="ignore"):
                values = np.exp(comparison.intervals) if self.null else np.array(comparison.intervals)
            found, lines = zip(values.tolist(), comparison.p_values, strict=True), []
            for outcome, (place, point) in product(self.analysis.outcomes, enumerate(exposure.points)):
                if place != exposure.reference:
                    interval, p_value = next(found)
                    lines.append(Line(point.text, False, Interval(*interval), p_value, outcome))
                elif exposure.kind != "slope":
                    lines.append(Line(point.text, True, Interval(self.null, nan, nan), nan, outcome))
            panels.append(
                Panel(exposure, modifiers, stratum, tuple(lines), comparison.p_term, test, refit=refit)
            )
        return panels

    def _trend(self, model: Fit, exposure: Exposure, place: str) -> Trend | None:
        if exposure not in self.scores:
            return None
        place = f"the fit for a trend in {exposure.name}" + (f", in {place}" if place else "")
        try:
            found = trend(model, exposure.variable.name, self.analysis.method, self.scores[exposure])
        except RglmError as error:
            self.cautions.append(f"There is no test from {place}. {error}")
            return None
        self.cautions.extend(f"In {place}: {remark}" for remark in found.remarks)
        return replace(found, scores=self.scores[exposure])


def _only(grouping: Exposure, points: list[Point]) -> Exposure:
    kept = tuple(points)
    return replace(grouping, points=kept, strata=kept, probes=tuple(point.value for point in kept))


def _counted(panels: list[Panel], plan: Plan, tally: Floats) -> list[Panel]:
    # Nobody is counted at a value of a number, such as a BMI of exactly 25.
    if plan.exposure.kind == "values" or any(modifier.kind != "levels" for modifier in plan.modifiers):
        return panels
    counted = []
    for panel, cells in zip(panels, tally.reshape(len(panels), -1, tally.shape[-1]).tolist(), strict=True):
        lines = (line._replace(counts=Counts.of(cell)) for line, cell in zip(panel.lines, cycle(cells)))
        counted.append(replace(panel, lines=tuple(lines)))
    return counted


def _without_inference(panel: Panel) -> Panel:
    lines = (
        line._replace(interval=Interval(line.interval.estimate, nan, nan), p_value=nan)
        for line in panel.lines
    )
    return replace(panel, lines=tuple(lines), p_term=nan, trend=None)


def _within_reach(panels: list[Panel], plan: Plan, fit: Fit) -> list[Panel]:
    """The panels of a subgroup, without the comparisons at values that lie beyond its own."""
    exposure, modifiers = plan
    if exposure.kind != "values" and all(modifier.kind == "levels" for modifier in modifiers):
        return panels
    columns, variables = extents(fit.rows.source)

    def reaches(each: Exposure, point: Point) -> bool:
        if each.kind == "levels":
            return True
        variable = each.variable
        return float(point.value) in (
            variables[variable.labels[0]] if variable.direct else columns[variable.name]
        )

    kept = []
    for panel, held in zip(panels, product(*(modifier.strata for modifier in modifiers)), strict=True):
        has_stratum = all(map(reaches, modifiers, held))
        reached = [has_stratum] * len(panel.lines)
        if has_stratum and exposure.kind == "values":
            has_reference = reaches(exposure, exposure.points[exposure.reference])
            reached = [has_reference and reaches(exposure, point) for point in exposure.points]
        lines = tuple(
            line
            if is_reached or line.reference
            else line._replace(interval=_NOTHING, p_value=nan, unreached=True)
            for line, is_reached in zip(panel.lines, cycle(reached))
        )
        kept.append(replace(panel, lines=lines, p_term=panel.p_term if has_stratum else nan))
    return kept
