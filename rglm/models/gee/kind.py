"""Generalised estimating equations, as a kind of model. They start from the `Glm` of independent rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from rglm.console import format_number
from rglm.errors import RglmError
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.kind import Problem
from rglm.fit.supply import Lacks
from rglm.models.gee.exchangeable import solve_exchangeable
from rglm.models.glm.kind import Glm, GlmSolution
from rglm.variance.choice import empirical_variance
from rglm.variance.estimates import Estimates
from rglm.variance.scores import Scores
from rglm.variance.variance import Errors, Variance

_NO_LIKELIHOOD = Lacks("Estimating equations have no likelihood. Compare nested models with anova().")
_DEPENDENT_ROWS = Lacks(
    "The rows of a cluster are not independent, so a row has no leverage of its own, and vcov() is robust "
    "already. To judge the influence of a cluster, refit without it, using subset=."
)


@dataclass(frozen=True)
class Gee(Glm):
    exchangeable: bool = field(compare=False, kw_only=True)

    needs_whole_groups = True

    def solve(self, problem: Problem) -> "GeeSolution":
        first, control = super().solve(problem), problem.control
        maximum, correlation = first.maximum, 0.0
        scores: Scores = first.row_scores
        has_failed = not maximum.converged and maximum.iterations != control.maxit
        if self.exchangeable and not has_failed and first.rows.frame.groups["cluster"].any():
            maximum, equations = solve_exchangeable(first, control)
            if not (maximum.converged or maximum.iterations == control.maxit):
                raise RglmError(
                    f"With an exchangeable correlation and link {self.link}, no solution was found for "
                    f"{problem.design.formula.formula} that keeps every mean within its range. Use "
                    'corstr="independence" or, for a 0/1 outcome, family=poisson for risk ratios and '
                    "family=gaussian for risk differences."
                )
            scores, correlation = equations.decorrelated(maximum.covariance), equations.correlation
        return GeeSolution(self, first.design, first.rows, maximum, self, first.plain, scores, correlation)


@dataclass(frozen=True, eq=False)
class GeeSolution(GlmSolution):
    """`cluster_scores` mean something only when they are summed over a cluster."""

    kind: Gee
    cluster_scores: Scores
    correlation: float

    @property
    def goodness(self) -> Lacks:
        return _NO_LIKELIHOOD

    @property
    def dispersion(self) -> float:
        return self.totals.pearson / self.rows.outcome.weight

    def variance(self, errors: Errors) -> Variance:
        variance = empirical_variance(self.rows, self.cluster_scores, errors)
        if errors is Errors.HC0 and variance.clusters:  # geepack leaves out sandwich's G / (G − 1).
            return replace(variance, covariance=variance.covariance * (1 - 1 / variance.clusters))
        return variance

    @property
    def scores(self) -> Lacks:
        return _DEPENDENT_ROWS

    @property
    def unit_scores(self) -> Scores:
        return self.cluster_scores

    @property
    def fitted_rows(self) -> FittedRows:
        return FittedRows(self.family, self.predictor, residuals="pearson")

    @property
    def independent_rows(self) -> Lacks:
        return _DEPENDENT_ROWS

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        frame, structure = self.rows.frame, "independence"
        if self.kind.exchangeable:
            structure = f"exchangeable, estimated as {format_number(self.correlation, 4)}"
        largest = np.bincount(frame.groups["cluster"], frame.freq).max()
        return [
            f"Working correlation: {structure}",
            f"Estimated scale parameter: {format_number(self.dispersion, 4)}",
            f"Number of clusters: {estimates.variance.clusters:,}    Maximum cluster size: {largest:,.0f}",
            *missing,
        ]

    def field(self, name: str, estimates: Estimates) -> object:
        return self.correlation if name == "correlation" else super().field(name, estimates)
