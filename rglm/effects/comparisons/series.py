"""Chooses the fits and the exposures of each column of estimates."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from rglm.caching import cached_property
from rglm.effects.comparisons.common_rows import Shared, on_common_rows
from rglm.effects.comparisons.counts import count
from rglm.effects.comparisons.crude_errors import needs_robust_errors
from rglm.effects.comparisons.panels import PanelFinder
from rglm.effects.comparisons.results import Analysis, Counts, EstimateSeries, Panel, Refit
from rglm.effects.exposures.exposure import Exposure, Plan
from rglm.effects.exposures.reader import ExposureReader
from rglm.effects.exposures.request import Request
from rglm.effects.exposures.subgroups import Grouping, crude_terms, grouping_of, with_robust_errors
from rglm.effects.exposures.trends import refuse_untested, scores_for
from rglm.effects.screening import AddedTerm, Screen
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.fit.fit import Fit
from rglm.fit.supply import Lacks
from rglm.fit.update import update
from rglm.formula.terms import Terms

_MOST_LINES = 10_000
Entry = TypeVar("Entry")


def find_series(analyses: Sequence[Analysis], request: Request, null: float) -> list[EstimateSeries]:
    """A series for each model, after the crude one if it was asked for."""
    models = [analysis.model for analysis in analyses]
    if request.rows == "common":
        shared = on_common_rows(models, request.data)
    else:
        shared = [Shared(model, model.frame.exclusions) for model in models]
    quartiles: dict[str, list[float]] = {}
    cautions: list[str] = []
    columns: list[_Column] = []
    for analysis, each, screen in zip(analyses, shared, request.screens, strict=True):
        parts = replace(analysis, model=each.model), request, null, quartiles, cautions
        columns.append(_Column(*parts) if screen is None else _ScreenColumn(*parts, screen=screen))
    _check_names(request, [exposure for column in columns for exposure in column.exposures])
    names = request.names or (
        [f"Model {k}" for k in range(1, len(columns) + 1)] if columns[1:] else ["Adjusted"]
    )
    for name, model, each in zip(names, models, shared, strict=True):
        if each.model is not model:
            new = [remark for remark in each.model.remarks if remark not in model.remarks]
            cautions += [f"In {name}, on the rows that the models share: {remark}" for remark in new]
    found = [column.series(name, each) for column, name, each in zip(columns, names, shared, strict=True)]
    refuse_untested(request, [exposure for column in columns for exposure in column.tested])
    if not any(series.panels for series in found):
        if request.include and not request.by and all(series.screened for series in found):
            raise RglmError("include names none of the added terms, and the model's own are not shown.")
        raise RglmError(
            "There is nothing to show: the model has no variable"
            + (f" other than {listing(request.by)}, which forms the subgroups." if request.by else ".")
        )
    if request.crude:
        found.insert(
            0, replace(found[-1], name="Crude", panels=_crude_panels(columns), crude=True, screened=False)
        )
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
    jobs = {identity: job for column in columns for identity, job in column.crude_jobs().items()}
    by_variable = models[-1].rows.source.each(lambda job: job(), list(jobs.values()), "Fitting crude models")
    return [panel for group in by_variable for panel in group]


def _identity(plan: Plan) -> tuple[object, ...]:
    return plan.exposure.identity, plan.exposure.with_step, *(modifier.name for modifier in plan.modifiers)


def _check_names(request: Request, exposures: list[Exposure]) -> None:
    added = {label: term for screen in request.screens if screen for label, term in screen.added.items()}
    known = {key for exposure in exposures for key in exposure.keys}
    known.update(*(term.keys for term in added.values()))
    frame = request.models[0].frame
    if frame.data is not None or request.data is not None:
        request.wording.warn_of_misspellings(known, frame.column_names(request.data))
    names = dict.fromkeys([*(exposure.name for exposure in exposures), *added])
    for argument in ("include", "reference", "per", "at", "trend"):
        for key in getattr(request, argument):
            if key not in known:
                raise RglmError(
                    f"{argument} names {key!r}, which is not a variable of the model. Its variables are "
                    f"{listing(names, 20) or 'none'}.{suggestion(str(key), names)}"
                )


@dataclass(frozen=True)
class _Column:
    """One model of a table. All share the `quartiles` at which curves are shown, and the `cautions`.

    If a term was `added` to the model, only the variables with those labels are shown. It `has_rival` if
    another added term would look the same.
    """

    analysis: Analysis
    request: Request
    null: float
    quartiles: dict[str, list[float]]
    cautions: list[str]
    added: frozenset[str] = frozenset()
    has_rival: bool = False

    @cached_property
    def exposures(self) -> list[Exposure]:
        found = ExposureReader(self.analysis.model, self.request, self.quartiles).exposures()
        return [each.with_form() if self._needs_form(each) else each for each in found]

    def _needs_form(self, exposure: Exposure) -> bool:
        """Whether an added term could be taken for another, or shares its column with the model's own."""
        labels = set(exposure.variable.labels)
        is_added = exposure.kind != "slope" and not self.added.isdisjoint(labels)
        return is_added and (self.has_rival or not labels <= self.added)

    @cached_property
    def plans(self) -> list[Plan]:
        """The exposures to show. A standardised estimate averages over modifiers, so it has none."""
        model, plans = self.analysis.model, []
        for exposure in self.exposures:
            if self.request.include and not set(exposure.keys) & set(self.request.include):
                continue
            if self.added and self.added.isdisjoint(exposure.variable.labels):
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

    @property
    def tested(self) -> list[Exposure]:
        """Those that get a test for trend."""
        return list(self.finder.scores)

    @cached_property
    def total(self) -> Counts:
        return Counts.of(count(self.analysis.model, self.analysis.counting, [()])[0].tolist())

    def panels(self) -> list[Panel]:
        self.analysis.model.refuse_unforeseen()
        return self._panels_of(self.analysis.model, self.plans, "")

    def series(self, name: str, shared: Shared) -> EstimateSeries:
        model, counting, total = self.analysis.model, self.analysis.counting, self.total
        everyone = count(model, replace(counting, matched=False), [()])[0][0] if counting.matched else total.n
        return EstimateSeries(
            name,
            self.analysis,
            self.exposures,
            total,
            shared.exclusions,
            shared.narrowed,
            unmatched=everyone - total.n,
            ungrouped={each.exposure.heading: each.missing for each in self.groupings if each.missing},
            panels=self.panels(),
        )

    def crude_jobs(self) -> dict[object, Callable[[], list[Panel]]]:
        """By what each shows, since several models may hold one variable."""
        return {_identity(plan): partial(self._crude_panels, plan) for plan in self.plans}

    def _crude_panels(self, plan: Plan) -> list[Panel]:
        model = self.analysis.model
        terms, place = crude_terms(model.design.formula, plan), f"the crude fit of {plan.exposure.name}"
        if self.request.rows == "own" and model.frame.exclusions.incomplete:
            own = replace(self, analysis=replace(self.analysis, model=self._on_own_rows(terms, place)))
            plans = [each for each in own.plans if each.exposure.name == plan.exposure.name]
            return own._panels_of_crude(own.analysis.model, model, plans, place)
        crude = model.refit(terms.with_terms(terms.terms), data=self.request.data)
        return self._panels_of_crude(crude, model, [plan], place)

    def _panels_of_crude(self, crude: Fit, adjusted: Fit, plans: list[Plan], place: str) -> list[Panel]:
        if not needs_robust_errors(crude, adjusted):
            return self._panels_of(crude, plans, place)
        if isinstance(crude.solution.scores, Lacks):
            self.cautions.append(f"In {place}: {crude.overdispersion}")
            return self._panels_of(crude, plans, place)
        robust = replace(self.analysis, model=with_robust_errors(self.analysis.model), method="wald")
        panels = replace(self, analysis=robust)._panels_of(with_robust_errors(crude), plans, place)
        return [replace(panel, refit=panel.refit._replace(robust=True)) for panel in panels]

    def _on_own_rows(self, terms: Terms, place: str) -> Fit:
        """A fit of these terms to the whole table, which gives back the rows lost to other variables."""
        given = {} if self.request.data is None else {"data": self.request.data}
        try:
            return update(self.analysis.model, terms.with_terms(terms.terms), **given)
        except RglmError as error:
            raise RglmError(
                f'With rows="own", {place} goes back to the table for its rows. {error}'
            ) from None

    def _panels_of(self, fit: Fit, plans: list[Plan], place: str) -> list[Panel]:
        """The panels of each exposure in turn: in everyone, and then by each grouping."""
        if not self.request.by:
            return self.finder.in_everyone(fit, plans, place)
        panels: dict[Exposure, list[Panel]] = {plan.exposure: [] for plan in plans}
        for grouping in self.groupings:
            if inner := [inside for plan in plans if (inside := grouping.inside(plan))]:
                by_plan = self.finder.in_subgroups(fit.design.formula, grouping, inner)
                for plan, found in zip(inner, by_plan, strict=True):
                    panels[plan.exposure] += found
        # An exposure in an interaction has no one estimate for everyone.
        whole = [plan for plan in plans if panels[plan.exposure] and not plan.modifiers]
        for overall in self.finder.in_everyone(fit, whole, place):
            panels[overall.exposure].insert(0, overall)
        return [panel for group in panels.values() for panel in group]


class _Added(NamedTuple):
    """What is kept of one added term's column, without its rows."""

    panels: list[Panel]
    tested: list[Exposure]
    identities: list[object]


@dataclass(frozen=True, kw_only=True)
class _ScreenColumn(_Column):
    """A model that is not shown itself, but with each term of a `screen`. They are fitted one at a time."""

    screen: Screen

    @property
    def tested(self) -> list[Exposure]:
        return [exposure for each in self._added.values() for exposure in each.tested]

    def panels(self) -> list[Panel]:
        return [panel for each in self._added.values() for panel in each.panels]

    def series(self, name: str, shared: Shared) -> EstimateSeries:
        return replace(super().series(name, shared), screened=True)

    def crude_jobs(self) -> dict[object, Callable[[], list[Panel]]]:
        def crude(label: str, identity: object) -> list[Panel]:
            return self._with(label).crude_jobs()[identity]()

        return {
            identity: partial(crude, label, identity)
            for label, each in self._added.items()
            for identity in each.identities
        }

    @cached_property
    def _added(self) -> dict[str, _Added]:
        found, include = {}, set(self.request.include)
        for label, term in self.screen.added.items():
            if not include or include & term.keys:
                column = self._with(label)
                refit = Refit.of(column.analysis.model)
                panels = [
                    panel if self.request.by and panel.by else replace(panel, total=column.total, refit=refit)
                    for panel in column.panels()
                ]
                found[label] = _Added(panels, column.tested, list(column.crude_jobs()))
        return found

    def _with(self, label: str) -> _Column:
        term = self.screen.added[label]
        fit = self.screen.fit(term, self.analysis.model, self.request.data)
        if remark := fit.overdispersion:
            raise RglmError(f"With {label}: {remark}")
        analysis, request = replace(self.analysis, model=fit), self._request_for(term)
        added, has_rival = frozenset(term.variables), len(self._labels_by_look[term.look]) > 1
        return _Column(analysis, request, self.null, self.quartiles, self.cautions, added, has_rival)

    @cached_property
    def _labels_by_look(self) -> dict[object, set[str]]:
        """Of the terms of all the table's screens."""
        found = defaultdict[object, set[str]](set)
        for screen in filter(None, self.request.screens):
            for label, term in screen.added.items():
                found[term.look].add(label)
        return dict(found)

    def _request_for(self, term: AddedTerm) -> Request:
        """Where a column is added as a number and in categories, each takes the arguments that suit it."""
        request = replace(
            self.request, data=self.screen.data if self.request.data is None else self.request.data
        )
        others = self._keys[not term.is_categorical]

        def without_others(given: Mapping[str, Entry]) -> dict[str, Entry]:
            return {key: entry for key, entry in given.items() if key not in others & term.keys}

        if term.is_categorical:
            return replace(request, per=without_others(request.per), at=without_others(request.at))
        wording = replace(request.wording, levels=without_others(request.wording.levels))
        return replace(request, reference=without_others(request.reference), wording=wording)

    @cached_property
    def _keys(self) -> dict[bool, set[str]]:
        """Those of the terms that are categorical, and of those that are not."""
        terms = self.screen.added.values()
        return {
            kind: {key for term in terms if term.is_categorical is kind for key in term.keys}
            for kind in (False, True)
        }
