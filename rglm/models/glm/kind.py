"""The generalised linear model, as a kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.console import format_number, format_numbers
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError, warn
from rglm.families.family import Family, binomial, find_family, gaussian
from rglm.fit.fitted_rows import FittedRows, Predictor
from rglm.fit.kind import ModelKind, Problem, Scale, Solution
from rglm.fit.means import Means
from rglm.fit.supply import Lacks
from rglm.models.glm.objective import GlmObjective
from rglm.models.glm.outcome import read_glm_outcome
from rglm.models.glm.overdispersion import overdispersion_remark
from rglm.models.glm.person_time import refuse_unlogged_offset
from rglm.models.glm.scales import is_log_linear, method_for, natural_scale
from rglm.models.glm.scores import GlmScores
from rglm.models.glm.search import maximise_glm
from rglm.models.glm.totals import (
    ResidualTotals,
    binary_deviance,
    log_linear_null_deviance,
    residual_totals,
    total_log_likelihood,
)
from rglm.models.glm.unequal_spread import unequal_spread_remark
from rglm.variance.choice import default_errors
from rglm.variance.estimates import Estimates
from rglm.variance.scores import Scores
from rglm.variance.variance import Errors, Variance

_NO_ROBUST_FIRTH = Lacks(
    'A fit with method="firth" has no robust errors, which clusters and sampling weights call for. '
    'Use method="ml", or vcov="model" if each unit of weight is an independent person.'
)


@dataclass(frozen=True)
class Glm(ModelKind):
    """`named` is False where the user left the family out."""

    family: Family
    firth: bool = False
    named: bool = field(default=True, compare=False)
    known_dispersion: float | None = field(default=None, compare=False)

    @classmethod
    def of(cls, family: object, *, firth: bool = False) -> "Glm":
        """From a `family=` argument."""
        chosen = gaussian if family is None else find_family(family)
        if firth and chosen != binomial:
            raise RglmError(
                f'method="firth" is for logistic regression, not for {chosen.name} with link '
                f"{chosen.link.name}. Use family=binomial."
            )
        return cls(chosen, firth, named=family is not None)

    @property
    def distribution(self) -> str:
        return self.family.name

    @property
    def link(self) -> str:
        return self.family.link.name

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        return read_glm_outcome(design, source, self.family, named=self.named or like is not None, like=like)

    def solve(self, problem: Problem) -> "GlmSolution":
        rows, plain, maximum = maximise_glm(problem, self.family, firth=self.firth)
        return GlmSolution(self, problem.design, rows, maximum, self, plain)

    def choose_errors(self, vcov: str | None, frame: Frame, outcome: Outcome) -> Errors:
        family = self.family
        has_distribution = family.density is not None
        counts_people = family.variance.closed and has_distribution
        errors = Errors(vcov) if vcov else default_errors(frame, outcome, counts_people=counts_people)
        if (
            errors is Errors.MODEL
            and has_distribution
            and outcome.fractions
            and outcome.weights != "denominators"
        ):
            remedy = (
                "Give the denominators as weights=, write cbind(events, others) ~ ..."
                if family.models_proportions
                else "Model the counts themselves (for rates, with offset(log(time)))"
            )
            warn(
                f"The outcome {outcome.name} gives counts that are not whole numbers ({outcome.fractions}), "
                f"so a {family.name} model's standard errors and AIC do not hold. {remedy}, or use a quasi "
                "family."
            )
        return errors

    def why_unsolved(self, problem: Problem) -> str:
        cause = f"the {self.distribution} likelihood with link {self.link} seems to have no maximum."
        if problem.source.empty.offset is not None:
            # The usual cause is person-time that was not logged.
            cause += " An offset must be on the link's scale, as in offset(log(time)) for a log link."
        return (
            f"{cause} Look for groups whose mean {problem.outcome.name} that link cannot reach, or use "
            "another link."
        )


@dataclass(frozen=True, eq=False)
class GlmSolution(Solution):
    """`glm` is the model that was maximised. That is the `kind`, unless another kind builds on it.

    `plain` is its objective without any penalty.
    """

    glm: Glm
    plain: GlmObjective

    @property
    def family(self) -> Family:
        return self.glm.family

    @property
    def predictor(self) -> Predictor:
        return Predictor.at(self.maximum)

    @property
    def scale(self) -> Scale | None:
        return natural_scale(self.family, self.rows)

    def method(self, scale: Scale, variance: Variance) -> str | None:
        if scale is Scale.RATE_RATIO and is_log_linear(self.family):
            refuse_unlogged_offset(self.design, self.rows, self.family, self.predictor)
        return method_for(scale, self.kind.distribution, self.family, self.rows, variance)

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.maximum, self.dispersion, self._dispersion_df, self.glm.firth)

    @cached_property
    def totals(self) -> ResidualTotals:
        return residual_totals(self.rows, self.family, self.predictor)

    @property
    def deviance(self) -> float:
        if self._is_yes_or_no and not self.glm.firth and self.maximum.separation is None:
            return self._binary_deviance
        return self.totals.deviance

    @cached_property
    def null_deviance(self) -> float:
        maximum, plain = self.maximum, self.plain
        if self._is_yes_or_no and self.design.intercept and self.rows.source.empty.offset is None:
            outcome = self.rows.outcome
            return binary_deviance(np.array([outcome.mean]), np.array([outcome.weight]))
        if self.family.models_counts and self.family.canonical and self.design.intercept:
            return log_linear_null_deviance(self.rows)
        if self.glm.firth:  # Deviances are measured on the likelihood without the penalty.
            deviance = plain.evaluate(maximum.theta, None).deviance
            maximum = replace(maximum, objective=plain, limit=plain, deviance=deviance)
        return self.deviance + self._rise_without_terms(maximum)

    @cached_property
    def log_likelihood(self) -> float:
        if self._is_yes_or_no and self.family.density and self.rows.outcome.weights in ("none", "whole"):
            return -self.deviance / 2
        return total_log_likelihood(self.rows, self.family, self.predictor, self.deviance)

    @property
    def dispersion(self) -> float:
        if self._dispersion_df == inf:
            return self.glm.known_dispersion or 1.0
        pearson = self.totals.pearson
        # Where the rows that are not separated are fitted exactly, nothing is left to estimate it from.
        spent = self.maximum.separation is not None and pearson < 1e-12 * self.plain.terrain.scale
        return pearson / self.df_residual if self.df_residual > 0 and not spent else np.nan

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + self.family.extra_parameters

    def log_likelihood_falls(self, rises: Floats) -> Floats:
        """As in R, exact for the normal distribution. Any other dispersion is held at the fit's."""
        if self.family.density is not None and self.family.variance.means == (-inf, inf):
            return np.asarray(self.observations * np.log1p(rises / self.deviance))
        return super().log_likelihood_falls(rises)

    def with_dispersion(self, dispersion: float) -> Solution | None:
        return None if self.glm.firth else replace(self, glm=replace(self.glm, known_dispersion=dispersion))

    @property
    def scores(self) -> Scores | Lacks:
        return _NO_ROBUST_FIRTH if self.glm.firth else self.row_scores

    @property
    def row_scores(self) -> GlmScores:
        return GlmScores(self.family, self.predictor, self.maximum.covariance, self.rows.encoder)

    @cached_property
    def overdispersion(self) -> str | None:
        outcome, separation = self.rows.outcome, self.maximum.separation
        if self._is_measured:
            return self._unequal_spread(range(self.design.intercept, len(self.design.names)))
        if not self.family.fixed_dispersion or outcome.binary or self.glm.known_dispersion or self.nuisance:
            return None
        # Separated rows and their coefficients have left the fit.
        fitted = self.parameters.size if separation is None else len(separation.free)
        return overdispersion_remark(outcome, self.totals.scatter, fitted)

    def overdispersion_in(self, columns: Sequence[int]) -> str | None:
        return self.overdispersion and (
            self._unequal_spread(columns) if self._is_measured else self.overdispersion
        )

    def _unequal_spread(self, columns: Sequence[int]) -> str | None:
        maximum = self.maximum
        estimates = Estimates(self.parameters, maximum.theta, self.variance(Errors.MODEL), maximum.separation)
        coefficients = estimates.of_coefficients(np.array(columns, dtype=np.intp))
        names = [self.design.names[column] for column in columns]
        return unequal_spread_remark(self.rows, self.row_scores, coefficients, names)

    @property
    def _is_measured(self) -> bool:
        return self.rows.outcome.nature == "amount" and self._dispersion_df < inf

    @property
    def means(self) -> Means:
        return Means(self.family.link, positive=self.family.means[0] == 0)

    @property
    def fitted_rows(self) -> FittedRows:
        return FittedRows(self.family, self.predictor)

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        if brief:
            null, residual, aic = (format_number(v, 4) for v in (self.null_deviance, self.deviance, self.aic))
            return [
                f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
                *missing,
                f"Null Deviance:     {null}",
                f"Residual Deviance: {residual}    AIC: {aic}",
            ]
        null, residual = format_numbers([self.null_deviance, self.deviance], 5)
        dispersion = format_number(self.dispersion, 7)
        width, df_width = max(len(null), len(residual)), len(str(self.df_null))
        lines = [
            f"(Dispersion parameter for {self.family.name} family taken to be {dispersion})",
            "",
            f"    Null deviance: {null:>{width}}  on {self.df_null}  degrees of freedom",
            f"Residual deviance: {residual:>{width}}  on {self.df_residual:>{df_width}}  degrees of freedom",
            *missing,
            f"AIC: {format_number(self.aic, 5)}",
            "",
            f"Number of Fisher Scoring iterations: {self.maximum.iterations}",
        ]
        if self.glm.firth:
            lines.append("Firth's penalised likelihood gave the estimates and the tests.")
        return lines

    @property
    def separation_remedy(self) -> str:
        if self.family == binomial:
            return 'use method="firth"'
        if self.rows.outcome.event is None and not self.family.models_proportions:
            return 'drop the term (method="firth" is only for logistic regression)'
        return 'fit a logistic glm with method="firth"'

    def field(self, name: str, estimates: Estimates) -> object:
        return self.family if name == "family" else None

    @property
    def _is_yes_or_no(self) -> bool:
        """Then a saturated model has a likelihood of 1, and the totals need no pass over the rows."""
        return self.rows.outcome.binary and self.family.models_proportions

    @property
    def _binary_deviance(self) -> float:
        """The search's own. But that of covariate patterns may be measured from their proportions."""
        searched = self.plain.rows
        if self.family.canonical or searched.source.size == self.rows.source.size:
            return self.maximum.deviance
        return self.maximum.deviance + float(
            searched.total(lambda block: binary_deviance(block.y, block.weights))
        )

    @property
    def _dispersion_df(self) -> float:
        return inf if self.family.fixed_dispersion or self.glm.known_dispersion else self.df_residual
