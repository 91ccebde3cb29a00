"""Conditional logistic regression, as a kind of model."""

from dataclasses import dataclass, replace

import numpy as np

from rglm.console import format_number, format_p_values
from rglm.design.design import Design
from rglm.design.source import Source, resident
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Rows
from rglm.errors import RglmError, listing, plural
from rglm.families.family import binomial, quasibinomial
from rglm.fit.kind import ModelKind, Problem, Scale, Solution
from rglm.fit.supply import Lacks
from rglm.formula.syntax import deparse
from rglm.formula.terms import Terms
from rglm.models.clogit.matched import MatchedRows, set_counts
from rglm.models.clogit.search import maximise_conditional
from rglm.models.glm.outcome import read_glm_outcome
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Test, Variance

_NO_RISKS = Lacks(
    "Matching fixed the number of cases in each set, so these data give odds ratios but no risks or fitted "
    "values. Use odds_ratios(), or lincom() for other comparisons."
)
_DEPENDENT_ROWS = Lacks(
    "The rows of a matched set are not independent, so a row has no leverage of its own. To judge the "
    "influence of a set, refit without it, using subset=."
)


@dataclass(frozen=True)
class ConditionalLogit(ModelKind):
    needs_whole_groups = True

    @property
    def distribution(self) -> str:
        return "binomial"

    def check_formula(self, formula: Terms) -> None:
        if not formula.strata:
            raise RglmError(
                f"clogit() needs the matched sets. Add the column that names them, as in "
                f'"{formula.formula} + strata(set)"; for unmatched data use glm().'
            )

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        outcome = read_glm_outcome(design, source, quasibinomial, like=like)
        y, trials = outcome.values(resident(source))
        counts = y if trials is None else np.concatenate([y * trials, trials])
        if not outcome.binary and (fractions := np.abs(counts - np.rint(counts)) > 1e-6).any():
            raise RglmError(
                f"The outcome {outcome.name} has values that are not whole "
                f"({listing(np.unique(counts[fractions]))}). Mark each row as a case (1) or a control (0), "
                "or give counts as cbind(cases, controls) ~ ..."
            )
        return replace(outcome, matched=True)

    def solve(self, problem: Problem) -> Solution:
        cases, controls = set_counts(resident(problem.source), problem.outcome)
        if not (cases * controls).any():
            strata = listing([*map(deparse, problem.design.formula.strata)])
            raise RglmError(
                f"None of the {len(cases):,} sets of {strata} holds both a case and a control in the rows "
                "used. strata() takes the identifier that a case shares with its controls; check that, "
                "`subset` and the rows lost to missing values."
            )
        return ConditionalSolution(self, problem.design, *maximise_conditional(problem))


@dataclass(frozen=True, eq=False)
class ConditionalSolution(Solution):
    def method(self, scale: Scale, variance: Variance) -> str | None:
        return "Conditional on the matched sets." if scale is self.scale else None

    @property
    def observations(self) -> int:
        """The cases, as in survival."""
        return round(self.rows.outcome.total)

    @property
    def effective_events(self) -> float:
        """A case with a control is as one row of a logistic model, in which half are events."""
        return float(np.minimum(*set_counts(self.rows.frame, self.rows.outcome)).sum()) / 2

    @property
    def size_for_correction(self) -> float:
        """Conditioning spends one person of each set, and all of a set that lacks a case or a control."""
        cases, controls = set_counts(self.rows.frame, self.rows.outcome)
        return float((cases + controls - 1) @ (cases * controls > 0))

    def seen(self, rows: Rows) -> Rows:
        return MatchedRows.of(rows.frame, rows.outcome, rows.encoder)

    @property
    def scores(self) -> Lacks:
        return _DEPENDENT_ROWS

    @property
    def means(self) -> Lacks:
        return _NO_RISKS

    @property
    def fitted_rows(self) -> Lacks:
        return _NO_RISKS

    @property
    def independent_rows(self) -> Lacks:
        return _DEPENDENT_ROWS

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        cases, controls = set_counts(self.rows.frame, self.rows.outcome)
        lines = [
            f"{cases.sum():,.0f} cases and {controls.sum():,.0f} controls in {len(cases):,} matched sets"
        ]
        for counts, lacking in ((cases, "case"), (controls, "control")):
            if empty := int(np.count_nonzero(counts == 0)):
                lines.append(f"  ({plural(empty, 'set')} uninformative for lack of a {lacking})")
        test = Test("", self.null_deviance - self.deviance, self.parameters.size)
        return [
            *lines,
            *missing,
            f"Likelihood ratio test = {format_number(round(test.statistic, 2), 7)} on {test.df} df, "
            f"p-value: {format_p_values([test.p_value], 4)[0]}",
            f"Conditional log-likelihood: {format_number(self.log_likelihood, 5)}    "
            f"AIC: {format_number(self.aic, 5)}",
        ]

    @property
    def separation_remedy(self) -> str:
        return 'drop the term (method="firth" is only for a glm of independent rows)'

    def field(self, name: str, estimates: Estimates) -> object:
        cases, controls = set_counts(self.rows.frame, self.rows.outcome)
        informative = int(np.count_nonzero(cases * controls))
        return {"family": binomial, "sets": len(cases), "informative_sets": informative}.get(name)
