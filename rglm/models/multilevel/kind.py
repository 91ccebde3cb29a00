"""The generalised linear model with normal random effects, as a kind of model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Ints
from rglm.caching import cached_property
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source, resident
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.optimise.control import Control
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.kind import ModelKind, Problem, Scale, Solution
from rglm.fit.supply import Lacks
from rglm.formula.terms import Terms
from rglm.models.glm.kind import Glm, GlmSolution
from rglm.models.glm.overdispersion import clear_ratio
from rglm.models.glm.totals import residual_totals
from rglm.models.multilevel import refusals, wording
from rglm.models.multilevel.cluster_effects import FittedEffects
from rglm.models.multilevel.degrees_of_freedom import LevelVariance, Stratum, between_clusters
from rglm.models.multilevel.likelihood.effects import RandomEffects, Term
from rglm.models.multilevel.likelihood.integral import FixedPart
from rglm.models.multilevel.likelihood.losses import LOSSES
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood, maximise
from rglm.models.multilevel.likelihood.quadrature import Quadrature
from rglm.models.multilevel.predictions import AverageMeans, OwnClusters
from rglm.models.multilevel.structure import Structure
from rglm.threads import serial_blas
from rglm.variance.estimates import Estimates
from rglm.variance.variance import Errors, Variance

_DEPENDENT_ROWS = Lacks(
    "The rows of a cluster share its random effects, so they are not independent, and vcov() already allows "
    "for that. To judge the influence of a cluster, refit without it, using subset=."
)


@dataclass(frozen=True)
class Multilevel(ModelKind):
    """`points` is the user's nAGQ."""

    family: Family
    points: int | None = None

    needs_whole_groups = True

    @property
    def distribution(self) -> str:
        return self.family.name

    @property
    def link(self) -> str:
        return self.family.link.name

    def check_random_effects(self, formula: Terms) -> None:
        if not formula.bars:
            raise RglmError(
                f'glmer() needs a random effect. Name the clusters, as in "{formula.formula} + (1 | '
                'hospital)"; for independent rows use glm().'
            )

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        outcome = Glm(self.family).read_outcome(design, source, like)
        if outcome.weights in ("whole", "fractional"):
            raise RglmError(
                "glmer() takes weights= only as the denominators of a proportion or a rate. If a row stands "
                "for several people of one cluster, use freq=. For sampling or inverse-probability weights, "
                "use glm() with cluster=."
            )
        if outcome.fractions and outcome.weights != "denominators":
            raise RglmError(
                f"The outcome {outcome.name} gives counts that are not whole numbers ({outcome.fractions}), "
                f"so it has no {self.distribution} likelihood. Model the counts themselves, with "
                "cbind(events, others) or offset(log(time))."
            )
        return outcome

    def choose_errors(self, vcov: str | None, frame: Frame, outcome: Outcome) -> Errors:
        return Errors.MODEL

    def contains(self, smaller: ModelKind) -> bool:
        return smaller == Glm(self.family) or (
            isinstance(smaller, Multilevel) and smaller.family == self.family
        )

    @serial_blas()
    def solve(self, problem: Problem) -> "MultilevelSolution":
        frame = resident(problem.source)
        structure, clusters = Structure.of(problem.design, frame)
        refusals.check_levels(structure, clusters, frame, problem.outcome)
        effects = _random_effects(structure, clusters, frame)
        if self.points not in (None, 1) and not effects.single_intercept:
            raise RglmError(
                f"nAGQ={self.points} is for a model whose only random effect is one intercept. Any other is "
                "fitted by Laplace's approximation, so leave nAGQ out."
            )
        flat = Glm(self.family).solve(problem._replace(control=Control(), start=None))
        fixed = FixedPart.of(flat.rows, flat.maximum, LOSSES[self.distribution, self.link])
        strata = tuple(_strata(structure, clusters, fixed))
        likelihood = maximise(fixed, flat.maximum, effects, self.points)
        return MultilevelSolution(
            self, problem.design, flat.rows, likelihood.maximum, flat, structure, likelihood, strata
        )

    def why_unsolved(self, problem: Problem) -> str:
        return (
            "the likelihood goes on rising as a variance grows without limit. That happens when the terms "
            "sort the outcomes perfectly within nearly every cluster, or when few clusters have both "
            "outcomes. Use fewer terms or random effects, or glm() with cluster=."
        )


def _random_effects(structure: Structure, clusters: list[Ints], frame: Frame) -> RandomEffects:
    terms = []
    for each, columns in zip(structure.effects, structure.columns(frame), strict=True):
        refusals.check_slopes(each, structure.levels[each.level], columns, clusters[each.level])
        terms.append(Term(each.level, each.intercept, columns[each.intercept :]))
    effects = RandomEffects.of(clusters, terms)
    refusals.check_size(structure, effects)
    return effects


def _strata(structure: Structure, clusters: list[Ints], fixed: FixedPart) -> Iterator[Stratum]:
    """One for each random effect."""
    for each, columns in zip(structure.effects, structure.columns(fixed.rows.frame), strict=True):
        level = structure.levels[each.level]
        for name, column in zip(each.names, columns, strict=True):
            directions = between_clusters(fixed.rows, fixed.units, clusters[each.level], column)
            refusals.check_spare_clusters(level, name, directions.shape[1])
            yield Stratum(level.count, directions)


@dataclass(frozen=True, eq=False)
class MultilevelSolution(Solution):
    """`flat` is the fit without the random effects, from which deviances and log-likelihoods are measured."""

    kind: Multilevel
    flat: GlmSolution
    structure: Structure
    marginal: MarginalLikelihood
    strata: tuple[Stratum, ...]

    @cached_property
    def parameters(self) -> ParameterMap:
        """Those of the variances mean nothing to a reader, who has `VarCorr`."""
        width, others = len(self.design.names), self.marginal.effects.parameter_count
        return replace(self.flat.parameters, others=others, reporting=np.eye(width, width + others))

    @property
    def scale(self) -> Scale | None:
        return self.flat.scale

    def method(self, scale: Scale, variance: Variance) -> str | None:
        if (sentence := self.flat.method(scale, variance)) is None:
            return None
        sentences = [sentence, f"Multilevel model: the {scale.value}s are within clusters."]
        if self.maximum.separation is not None:
            sentences.append("An infinite estimate's limits and tests are the likelihood's.")
        return " ".join(filter(None, [*sentences, self.cluster_effects.allowance]))

    @property
    def likelihood(self) -> MarginalLikelihood:
        return self.marginal

    @property
    def deviance(self) -> float:
        return self.flat.deviance - self.marginal.gain

    @cached_property
    def null_deviance(self) -> float:
        """With the random effects."""
        terms = self.parameters.omitting(range(self.design.intercept, len(self.design.names)))
        return self.deviance + self.marginal.under(terms).rise

    @property
    def log_likelihood(self) -> float:
        return self.flat.log_likelihood + self.marginal.gain / 2

    def comparable(self, smaller: ModelKind) -> ModelKind:
        """The difference between two approximations would pass for a difference between the models."""
        if not isinstance(smaller, Multilevel):
            return smaller
        return replace(smaller, points=self.kind.points if self.marginal.effects.single_intercept else 1)

    def variance(self, errors: Errors) -> Variance:
        if errors is not Errors.MODEL:
            return super().variance(errors)
        outcome = self.rows.outcome
        people = max(outcome.count, outcome.weight if outcome.nature == "proportion" else outcome.total)
        finest = max(self.strata, key=lambda stratum: stratum.df)
        within = people - finest.df - self.parameters.columns.rank
        return LevelVariance.of(self.maximum.covariance, self.strata, within)

    @property
    def scores(self) -> Lacks:
        return _DEPENDENT_ROWS

    @cached_property
    def overdispersion(self) -> str | None:
        outcome, effects = self.rows.outcome, self.marginal.effects
        # With an effect for each row, the model has a dispersion of its own.
        if outcome.binary or effects.cells.counts[0] == self.rows.source.size:
            return None
        scatter = residual_totals(self.rows, self.kind.family, self.fitted_rows.predictor).scatter
        fitted = self.parameters.columns.rank + round(self.marginal.effective_effects)
        if scatter is None or not scatter.rows_with_several or (ratio := clear_ratio(scatter, fitted)) == 1:
            return None
        return (
            f"The counts of {outcome.name} are overdispersed: within clusters they vary {ratio:.1f} times as "
            "much as this model allows, so its intervals are too narrow and its P values too small. Add any "
            "term that is missing, or number the rows in a column and add (1 | row). If each row only "
            'tallies independent people, vcov="model" says so.'
        )

    @property
    def refuses_overdispersion(self) -> bool:
        """nAGQ=1 asks for lme4's answer, flaws and all."""
        return self.kind.points != 1

    @cached_property
    def means(self) -> AverageMeans:
        return AverageMeans(self.kind.family.link, True, self.structure, self.marginal.effects.terms)

    @property
    def fitted_rows(self) -> FittedRows:
        return FittedRows(self.kind.family, OwnClusters(self.structure, self.marginal).predictor)

    @property
    def independent_rows(self) -> Lacks:
        return _DEPENDENT_ROWS

    @cached_property
    def cluster_effects(self) -> FittedEffects:
        return FittedEffects(self.structure, self.marginal, self.means, self.strata)

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        spreads, integral = self.cluster_effects.spreads, self.marginal.finest
        groups = "; ".join(dict.fromkeys(f"{spread.level}, {spread.clusters}" for spread in spreads))
        bic = -2 * self.log_likelihood + np.log(self.observations) * self.parameter_count
        fit = {"AIC": self.aic, "BIC": bic, "logLik": self.log_likelihood}
        lines = [
            *wording.spread_lines(spreads),
            f"Number of obs: {self.observations}, groups:  {groups}",
            *missing,
            "",
            "    ".join(f"{name}: {value:.1f}" for name, value in fit.items()),
        ]
        if brief:
            return lines
        method = (
            f"adaptive quadrature, {integral.points} points"
            if isinstance(integral, Quadrature)
            else "Laplace's approximation"
        )
        return [
            *lines,
            f"Maximum likelihood by {method}",
            *wording.df_lines(estimates, self.cluster_effects.allowance),
        ]

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        found = [*wording.boundary_remarks(self.cluster_effects)]
        if self.kind.points is None and not self.marginal.effects.single_intercept:
            variance = Variance(covariance=self.maximum.covariance)
            estimates = Estimates(self.parameters, self.maximum.theta, variance, self.maximum.separation)
            found += wording.bias_remarks(self.cluster_effects, estimates)
        return tuple(found)

    def field(self, name: str, estimates: Estimates) -> object:
        return self.kind.family if name == "family" else None
