"""Chooses the fits and the exposures of each column of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rglm.caching import cached_property
from rglm.effects.comparisons.common_rows import Shared, on_common_rows
from rglm.effects.comparisons.counts import count
from rglm.effects.comparisons.panels import PanelFinder
from rglm.effects.comparisons.results import Analysis, Counts, Panel, Series
from rglm.effects.exposures.exposure import Exposure, Plan
from rglm.effects.exposures.reader import ExposureReader
from rglm.effects.exposures.request import Request
from rglm.effects.exposures.subgroups import Grouping, crude_terms, grouping_of
from rglm.effects.exposures.trends import refuse_untested, scores_for
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.fit.fit import Fit
from rglm.fit.update import update
from rglm.formula.terms import Terms

_MOST_LINES = 10_000


def find_series(analyses: Sequence[Analysis], request: Request, null: float) -> list[Series]:
    """A series for each model, after the crude one if it was asked for."""
    models = [analysis.model for analysis in analyses]
    if request.rows == "common":
        shared = on_common_rows(models, request.data)
    else:
        shared = [Shared(model, model.frame.exclusions) for model in models]
    quartiles: dict[str, list[float]] = {}
    cautions: list[str] = []
    columns = [
        _Column(replace(analysis, model=each.model), request, null, quartiles, cautions)
        for analysis, each in zip(analyses, shared, strict=True)
    ]
    _check_names(request, [exposure for column in columns for exposure in column.exposures])
    refuse_untested(request, [exposure for column in columns for exposure in column.finder.scores])
    names = request.names or (
        [f"Model {k}" for k in range(1, len(columns) + 1)] if columns[1:] else ["Adjusted"]
    )
    for name, model, each in zip(names, models, shared, strict=True):
        if each.model is not model:
            new = [remark for remark in each.model.remarks if remark not in model.remarks]
            cautions += [f"In {name}, on the rows that the models share: {remark}" for remark in new]
    found = [column.series(name, each) for column, name, each in zip(columns, names, shared, strict=True)]
    if not any(series.panels for series in found):
        raise RglmError(
            "There is nothing to show: the model has no variable"
            + (f" other than {listing(request.by)}, which forms the subgroups." if request.by else ".")
        )
    if request.crude:
        found.insert(0, replace(found[-1], name="Crude", panels=_crude_panels(columns), crude=True))
    for caution in dict.fromkeys(cautions):
        warn(caution)
    return found


def _crude_panels(columns: list["_Column"]) -> list[Panel]:
    models = [column.analysis.model for column in columns]
    outcomes = dict.fromkeys(model.rows.outcome.event or model.rows.outcome.name for model in models)
    if len(outcomes) > 1:
        raise RglmError(
            f"One crude column cannot serve models of different outcomes ({listing(outcomes)}). "
            "Make a table for each, or leave out crude."
        )
    # Where several models hold a variable, the last is as a rule the fullest, and lends its rows.
    sources = {_identity(plan): (column, plan) for column in columns for plan in column.plans}
    by_variable = models[-1].rows.source.each(
        lambda source: source[0].crude_panels(source[1]), list(sources.values()), "Fitting crude models"
    )
    return [panel for group in by_variable for panel in group]


def _identity(plan: Plan) -> tuple[object, ...]:
    return plan.exposure.identity, *(modifier.name for modifier in plan.modifiers)


def _check_names(request: Request, exposures: list[Exposure]) -> None:
    known = {key for exposure in exposures for key in exposure.keys}
    frame = request.models[0].frame
    if frame.data is not None or request.data is not None:
        request.wording.warn_of_misspellings(known, frame.column_names(request.data))
    names = dict.fromkeys(exposure.name for exposure in exposures)
    for argument in ("include", "reference", "per", "at", "trend"):
        for key in getattr(request, argument):
            if key not in known:
                raise RglmError(
                    f"{argument} names {key!r}, which is not a variable of the model. Its variables are "
                    f"{listing(names, 20) or 'none'}.{suggestion(str(key), names)}"
                )


@dataclass(frozen=True)
class _Column:
    """One model of a table. All share the `quartiles` at which curves are shown, and the `cautions`."""

    analysis: Analysis
    request: Request
    null: float
    quartiles: dict[str, list[float]]
    cautions: list[str]

    @cached_property
    def exposures(self) -> list[Exposure]:
        return ExposureReader(self.analysis.model, self.request, self.quartiles).exposures()

    @cached_property
    def plans(self) -> list[Plan]:
        """The exposures to show. A standardised estimate averages over modifiers, so it has none."""
        model, plans = self.analysis.model, []
        for exposure in self.exposures:
            if self.request.include and not set(exposure.keys) & set(self.request.include):
                continue
            terms = model.design.formula.terms
            beside = {label for term in terms if set(term) & set(exposure.variable.labels) for label in term}
            modifiers = [
                other
                for other in self.exposures
                if other is not exposure and beside & set(other.variable.labels)
            ]
            # The product terms of a matching factor say how it modifies others, not what it does.
            if modifiers and exposure.variable.is_matched_on(model):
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

    @cached_property
    def finder(self) -> PanelFinder:
        request = self.request
        scores = {
            plan.exposure: found
            for plan in self.plans
            if (found := scores_for(self.analysis.model, plan.exposure, request))
        }
        return PanelFinder(self.analysis, request.level, self.null, request.data, scores, self.cautions)

    def series(self, name: str, shared: Shared) -> Series:
        model, counting = self.analysis.model, self.analysis.counting
        total = Counts.of(count(model, counting, [()])[0].tolist())
        everyone = count(model, replace(counting, matched=False), [()])[0][0] if counting.matched else total.n
        if self.request.by:
            panels = self._by_subgroup(model.design.formula, self.plans)
        else:
            panels = self.finder.in_everyone(model, self.plans)
        return Series(
            name,
            self.analysis,
            self.exposures,
            total,
            shared.exclusions,
            shared.narrowed,
            unmatched=everyone - total.n,
            ungrouped={each.exposure.heading: each.missing for each in self.groupings if each.missing},
            panels=panels,
        )

    def crude_panels(self, plan: Plan) -> list[Panel]:
        model = self.analysis.model
        terms, place = crude_terms(model.design.formula, plan), f"the crude fit of {plan.exposure.name}"
        if self.request.rows == "own" and model.frame.exclusions.incomplete:
            own = replace(self, analysis=replace(self.analysis, model=self._on_own_rows(terms, place)))
            model, terms = own.analysis.model, own.analysis.model.design.formula
            plans = [each for each in own.plans if each.exposure.name == plan.exposure.name]
            return (
                own._by_subgroup(terms, plans)
                if self.request.by
                else own.finder.in_everyone(model, plans, place)
            )
        if self.request.by:
            return self._by_subgroup(terms, [plan])
        return self.finder.in_everyone(
            model.refit(terms.with_terms(terms.terms), data=self.request.data), [plan], place
        )

    def _on_own_rows(self, terms: Terms, place: str) -> Fit:
        """A fit of these terms to the whole table, which gives back the rows lost to other variables."""
        given = {} if self.request.data is None else {"data": self.request.data}
        try:
            return update(self.analysis.model, terms.with_terms(terms.terms), **given)
        except RglmError as error:
            raise RglmError(
                f'With rows="own", {place} goes back to the table for its rows. {error}'
            ) from None

    def _by_subgroup(self, terms: Terms, plans: list[Plan]) -> list[Panel]:
        """The panels of each exposure in turn, by each grouping."""
        panels: dict[Exposure, list[Panel]] = {plan.exposure: [] for plan in plans}
        for grouping in self.groupings:
            if inner := [inside for plan in plans if (inside := grouping.inside(plan))]:
                for plan, found in zip(inner, self.finder.in_subgroups(terms, grouping, inner), strict=True):
                    panels[plan.exposure] += found
        return [panel for group in panels.values() for panel in group]
