"""The negative binomial model, as a kind of model: a `Glm` at the most likely shape."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import floor, inf, log10, sqrt

import numpy as np
from scipy import special

from rglm.caching import cached_property
from rglm.console import format_numbers
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.optimise.likelihood import Likelihood
from rglm.engine.rows.outcome import Outcome
from rglm.fit.kind import ModelKind, Problem, Solution
from rglm.models.glm.kind import Glm, GlmSolution
from rglm.models.negative_binomial.shape import family_at, maximise_with_shape, shape_std_error
from rglm.variance.estimates import Estimates
from rglm.variance.variance import TOO_MANY_MISSES, Errors


@dataclass(frozen=True)
class NegativeBinomial(ModelKind):
    """Users know the `shape` as theta. A search begins at it, and a solution's kind has the estimate.

    With `errors_as_in_r`, small studies get no correction.
    """

    link_name: str
    shape: float = field(compare=False)
    errors_as_in_r: bool = field(compare=False)

    @property
    def distribution(self) -> str:
        return "negative binomial"

    @property
    def link(self) -> str:
        return self.link_name

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        return self._glm.read_outcome(design, source, like)

    def choose_errors(self, vcov: str | None, frame: Frame, outcome: Outcome) -> Errors:
        return self._glm.choose_errors(vcov, frame, outcome)

    def why_unsolved(self, problem: Problem) -> str:
        return self._glm.why_unsolved(problem)

    def solve(self, problem: Problem) -> Solution:
        shape, found = maximise_with_shape(problem, self.link, self.shape)
        kind = replace(self, shape=shape)
        return NegativeBinomialSolution(kind, found.design, found.rows, found.maximum, found.glm, found.plain)

    @property
    def _glm(self) -> Glm:
        return Glm(family_at(self.shape, self.link))


@dataclass(frozen=True, eq=False)
class NegativeBinomialSolution(GlmSolution):
    kind: NegativeBinomial

    @property
    def likelihood(self) -> Likelihood:
        """The shape is taken as known, and like any variance by maximum likelihood it is too small.

        Where rows are so few that this matters, the errors get the corrections of a linear model.
        """
        rows, df = self.observations, self.df_residual
        if df > 0 and not (self.kind.errors_as_in_r or self.glm.known_dispersion):
            misses = 2 * special.stdtr(df, special.ndtri(0.025) * sqrt(df / rows))
            if misses > TOO_MANY_MISSES:
                return Likelihood(self.maximum, rows / df, df, profile_df=df)
        return super().likelihood

    @property
    def nuisance(self) -> Mapping[str, float]:
        return {"theta": self.kind.shape}

    @property
    def holding_nuisance(self) -> ModelKind:
        return self.glm

    @cached_property
    def shape_error(self) -> float:
        return shape_std_error(self, self.kind.shape)

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        lines = super().describe(estimates, missing, brief=brief)
        if brief:
            return lines
        decimals = max(0, 2 - floor(log10(self.shape_error))) if self.shape_error > 0 else 0
        shape, error = format_numbers(np.round([self.kind.shape, self.shape_error], decimals), 15)
        own = {"Theta": shape, "Std. Err.": error, "2 x log-likelihood": f"{2 * self.log_likelihood:.3f}"}
        return [*lines, "", *(f"{label:>19}:  {text}" for label, text in own.items())]

    @property
    def remarks(self) -> tuple[str, ...]:
        if self.kind.shape < inf:
            return ()
        return (
            f"Given the terms, {self.rows.outcome.name} varies no more than a Poisson count does, so theta "
            "is infinite and these are the Poisson estimates. Use glm() with family=poisson.",
        )

    @property
    def footnotes(self) -> tuple[str, ...]:
        if self.kind.shape < inf:
            return ()
        return ("The counts vary no more than Poisson counts do, so this is Poisson regression.",)

    def field(self, name: str, estimates: Estimates) -> object:
        if name == "SE_theta":
            return self.shape_error
        return self.kind.shape if name == "theta" else super().field(name, estimates)
