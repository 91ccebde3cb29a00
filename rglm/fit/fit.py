"""A fit: a kind of model at its maximum, and a way to get its variance."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Self, TypeVar

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.data.imputed import Imputation
from rglm.design.design import Design
from rglm.design.model_frame.in_memory import Where
from rglm.design.model_frame.model_frame import ModelFrame
from rglm.engine.optimise.control import Control, find_control
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError
from rglm.fit.call import UserCall
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.foresight import Foresight
from rglm.fit.kind import ModelKind, Problem, Solution
from rglm.fit.means import Means
from rglm.fit.perturbed import replicate_covariance
from rglm.fit.pooling import are_stacked, check_categories, check_coding, mean_outcome, recoded
from rglm.fit.remarks import fit_remarks
from rglm.fit.supply import Lacks
from rglm.formula.syntax import Formula
from rglm.progress import Progress
from rglm.variance.estimates import Estimates
from rglm.variance.rubin import combine
from rglm.variance.scores import Scores
from rglm.variance.survey.design import SurveyDesign
from rglm.variance.survey.linearised import survey_variance
from rglm.variance.survey.replicates import ReplicateDesign
from rglm.variance.variance import Errors
from rglm.version import VersionStamp

_REFITTED = "Knots, breaks or centres differed between imputations, so all were refitted with the first's."
_POOLED_ROWS = Lacks(
    "Each imputation has its own rows. Use one of the single fits, such as m.imputations[0]."
)
_POOLED_LIKELIHOOD = Lacks("A pooled fit has no likelihood. Compare nested pooled fits with anova().")
_SURVEY_LIKELIHOOD = Lacks(
    "A weighted fit to a complex sample has no likelihood. Compare nested models with anova()."
)
_SURVEY_ROWS = Lacks(
    "Leverages and the measures built on them assume independent rows, which a complex sample has not. "
    "vcov() already allows for the design."
)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. It never changes, and what needs a pass over the rows is found on demand.

    A pooled fit has its single fits in `pooled`, and takes its other fields from the first of them. `given`
    are those fits as the user passed them, before any was refitted to share knots or levels. If `mice` made
    their tables, it has the record of that `imputation`. Likelihood ratios are divided by `widening`.
    """

    call: UserCall
    frame: ModelFrame
    solution: Solution
    errors: Errors
    pooled: tuple[Self, ...] = ()
    given: tuple[Self, ...] = ()
    imputation: Imputation | None = None
    widening: float = 1.0

    @classmethod
    def solve(
        cls,
        call: UserCall,
        kind: ModelKind,
        frame: ModelFrame,
        *,
        parent: "Fit | None" = None,
        start: Floats | None = None,
    ) -> Self:
        """The one path from a model frame to a fit, without warnings.

        A refit keeps its `parent`'s reading of the outcome and choice of errors.
        """
        kind.check_formula(frame.design.formula)
        kind.check_random_effects(frame.design.formula)
        outcome = _read_outcome(call, kind, frame, parent)
        if parent is None:
            control = find_control(call.arguments.get("control"))
            errors = _choose_errors(call, kind, frame, outcome)
        else:
            control, errors = Control(), parent.errors
            start = _warm_start(parent, frame.design) if outcome is parent.rows.outcome else None
        if call.survey is not None:
            call.survey.require_degrees_of_freedom(frame.in_memory().positions)
        problem = Problem(frame.design, frame.source, outcome, control, start)
        with Progress("Fitting"):
            solution = kind.solve(problem)
        if not solution.maximum.converged and solution.maximum.iterations != control.maxit:
            raise RglmError(
                f"The fit of {frame.design.formula.formula} did not converge: {kind.why_unsolved(problem)}"
            )
        return cls(call, frame, solution, errors, widening=1.0 if parent is None else parent.widening)

    def refit(
        self,
        formula: Formula,
        *,
        data: object = None,
        where: Where | None = None,
        kind: ModelKind | None = None,
    ) -> Self:
        """Another formula on these rows, or on some of them; see `ModelFrame.derive`."""
        if self.pooled:
            tables = cycle(self.frame.in_memory().each_table(data))
            fits = [fit.refit(formula, data=next(tables), where=where, kind=kind) for fit in self.pooled]
            return self.pool(fits, self.imputation)
        frame = self.frame.derive(formula, data=data, where=where)
        return self.solve(self.call, kind or self.kind, frame, parent=self)

    @classmethod
    def pool(cls, fits: Sequence[Self], imputation: Imputation | None = None) -> Self:
        """Pool one model's fits to imputed data, after giving them the same knots and levels."""
        check_categories([fit.rows.outcome for fit in fits])
        # A rare level may occur in only some imputations.
        design = max((fit.design for fit in fits), key=lambda design: len(design.names))
        alike = []
        for number, fit in enumerate(fits, 1):
            if not fit.design.same_state(design):
                fit = cls.solve(
                    fit.call, fit.kind, recoded(fit.frame.in_memory(), design, number), parent=fit
                )
            check_coding(design, fit.design, number)
            alike.append(fit)
        first, second = (fit.frame.in_memory() for fit in alike[:2])
        frame = replace(first, tables=1 if are_stacked(first, second) else len(fits))
        return replace(alike[0], frame=frame, pooled=tuple(alike), given=tuple(fits), imputation=imputation)

    @property
    def kind(self) -> ModelKind:
        return self.solution.kind

    @property
    def design(self) -> Design:
        return self.frame.design

    @property
    def survey(self) -> SurveyDesign | None:
        return self.call.survey

    @property
    def single_fits(self) -> tuple[Self, ...]:
        """The fit to each imputed data set, or else this fit itself."""
        return self.pooled or (self,)

    @cached_property
    def rows(self) -> Rows:
        """In the working coordinates of `estimates`. A pooled fit's outcome has the mean totals."""
        rows = self.solution.rows
        if not self.pooled:
            return rows
        return replace(rows, outcome=mean_outcome([fit.rows.outcome for fit in self.pooled]))

    @cached_property
    def estimates(self) -> Estimates:
        if self.pooled:
            return combine([fit.estimates for fit in self.pooled], self.df_residual)
        solution, maximum = self.solution, self.solution.maximum
        if self.survey is None:
            variance = solution.variance(self.errors)
        else:
            positions = self.frame.in_memory().positions
            variance = survey_variance(self.rows, solution.required_scores(), self.survey, positions)
            if isinstance(self.survey, ReplicateDesign):
                variance = replace(
                    variance, covariance=replicate_covariance(solution, self.survey, positions)
                )
        return Estimates(solution.parameters, maximum.theta, variance, maximum.separation)

    @property
    def likelihood(self) -> Likelihood | None:
        """What intervals and tests come from; None where they must be Wald's."""
        if self.errors is not Errors.MODEL or self.pooled:
            return None
        own = self.solution.likelihood
        return own if self.widening == 1 else replace(own, dispersion=own.dispersion * self.widening)

    @property
    def is_profiled(self) -> bool:
        """Whether its intervals come from the likelihood unless the user says otherwise."""
        return self.likelihood is not None and not self.likelihood.wald_first

    @property
    def converged(self) -> bool:
        return all(fit.solution.maximum.converged for fit in self.single_fits)

    @property
    def iter(self) -> int:
        return max(fit.solution.maximum.iterations for fit in self.single_fits)

    @property
    def df_null(self) -> int:
        return min(fit.solution.df_null for fit in self.single_fits)

    @cached_property
    def df_residual(self) -> int:
        """For a survey, the design's. For a pooled fit, that of complete data."""
        if self.pooled:
            return min(fit.df_residual for fit in self.pooled)
        if self.survey is None:
            return self.solution.df_residual
        return self.survey.degrees_of_freedom(self.frame.in_memory().positions)

    @property
    def weights_are_people(self) -> bool:
        """Whether `weights` count people, as the trials of a proportion do. Others only weigh them."""
        outcome = self.rows.outcome
        if outcome.weights == "denominators":
            return outcome.nature == "proportion"
        return outcome.weights == "whole" and outcome.nature != "amount" and self.errors is Errors.MODEL

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        """What a reader must know of this fit: aliasing, separation, a boundary."""
        if not self.pooled:
            return fit_remarks(self.solution, self.estimates)
        found = tuple(dict.fromkeys(remark for fit in self.pooled for remark in fit.remarks))
        if self.imputation is not None:
            return (*found, *self.unforeseen())
        return found if self.pooled == self.given else (_REFITTED, *found)

    def unforeseen(self, about: Collection[str] = ()) -> tuple[str, ...]:
        """A remark, if the imputation did not allow for this model, or its terms `about` some variables."""
        foresight = self._foresight
        return (remark,) if foresight and (remark := foresight.remark(about)) else ()

    def refuse_unforeseen(self) -> None:
        """Before a table or a curve, if the imputation is known to have biased the estimates."""
        if (foresight := self._foresight) and foresight.is_grave:
            raise RglmError(foresight.remark())

    @property
    def _foresight(self) -> Foresight | None:
        if self.imputation is None:
            return None
        return Foresight(self.imputation, self.call, self.frame.in_memory(), self.rows.outcome)

    @property
    def overdispersion(self) -> str | None:
        return self.overdispersion_about(())

    def overdispersion_about(self, names: Collection[str]) -> str | None:
        """The remark on overdispersion, if most imputations have one and the user chose no `vcov`.

        If the `names` are those of some of the model's variables or columns, only their terms count.
        """
        if self.errors is not Errors.MODEL or self.call.arguments.get("vcov"):
            return None
        known = {label: {label, *sources} for label, sources in self.design.sources.items()}
        about = {label for label, own in known.items() if own.intersection(names)}
        columns = [
            k for term in self.design.terms if about.intersection(term.variables) for k in term.columns
        ]
        is_some = columns and set(names) <= set().union(*known.values())
        remarks = (
            fit.solution.overdispersion_in(columns) if is_some else fit.solution.overdispersion
            for fit in self.single_fits
        )
        found = [remark for remark in remarks if remark]
        return found[0] if 2 * len(found) > len(self.single_fits) else None

    # The solution's parts, less those that pooling or a survey takes away.

    @property
    def means(self) -> Means | Lacks:
        return self.solution.means

    @property
    def goodness(self) -> Solution | Lacks:
        if self.survey is not None:
            return _SURVEY_LIKELIHOOD
        return _POOLED_LIKELIHOOD if self.pooled else self.solution.goodness

    @property
    def own_frame(self) -> ModelFrame | Lacks:
        """The model frame, for results by row. A pooled fit lacks it, since its imputations' rows differ."""
        return _POOLED_ROWS if self.pooled else self.frame

    @property
    def fitted_rows(self) -> FittedRows | Lacks:
        return _POOLED_ROWS if self.pooled else self.solution.fitted_rows

    @property
    def independent_rows(self) -> FittedRows | Lacks:
        return self._why_not_independent or self.solution.independent_rows

    @property
    def scores(self) -> Scores | Lacks:
        return self._why_not_independent or self.solution.scores

    @property
    def _why_not_independent(self) -> Lacks | None:
        if self.survey is not None:
            return _SURVEY_ROWS
        return _POOLED_ROWS if self.pooled else None

    def __reduce__(self) -> tuple[object, ...]:
        if self.rows.source.resident is None:
            # A Dask table is not saved, so what a summary needs of it is found now.
            with suppress(RglmError):
                self.solution.describe(self.estimates, [], brief=False)
                _ = self.estimates.of_coefficients().df, self.remarks, self.overdispersion
        return _unfilled, (VersionStamp(), type(self)), vars(self)


AnyFit = TypeVar("AnyFit", bound=Fit)


def _unfilled(_: None, fit_class: type[AnyFit]) -> AnyFit:
    return object.__new__(fit_class)


def _read_outcome(call: UserCall, kind: ModelKind, frame: ModelFrame, parent: Fit | None) -> Outcome:
    like = None
    if parent is not None and parent.design.formula.response == frame.design.formula.response:
        like = parent.rows.outcome
        if frame.exclusions.used == parent.frame.exclusions.used:
            return like
    outcome = kind.read_outcome(frame.design, frame.outcome_source(), like)
    # Even if they are whole, a survey's weights never count people.
    return outcome if call.survey is None else replace(outcome, weights="fractional")


def _choose_errors(call: UserCall, kind: ModelKind, frame: ModelFrame, outcome: Outcome) -> Errors:
    if call.survey is not None:
        return Errors.SURVEY
    return kind.choose_errors(call.arguments.get("vcov"), frame.source.empty, outcome)


def _warm_start(parent: Fit, design: Design) -> Floats | None:
    """The parent's estimates, for a model that only adds columns. Over Dask, a pilot's fit is nearer."""
    parameters, maximum = parent.solution.parameters, parent.solution.maximum
    places = {name: place for place, name in enumerate(design.names)}
    is_inside = maximum.separation is None and not maximum.on_boundary
    if not is_inside or parent.rows.source.resident is None or set(parent.design.names) - places.keys():
        return None
    equations, others = parameters.split(maximum.theta)
    widened = np.zeros((len(equations), len(places)))
    widened[:, [places[name] for name in parent.design.names]] = [
        parameters.columns.coefficients(theta) for theta in equations
    ]
    return np.concatenate([widened.ravel(), others])
