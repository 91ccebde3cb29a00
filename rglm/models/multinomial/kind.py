"""Multinomial logistic regression, as a kind of model."""

from dataclasses import dataclass

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.source import Source
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.rows.outcome import Outcome, categories_of
from rglm.errors import RglmError
from rglm.families.family import binomial
from rglm.fit.kind import ModelKind, Problem, Scale, Solution
from rglm.fit.means import Means
from rglm.models.categories.equations import Equations
from rglm.models.categories.outcome import read_categories
from rglm.models.categories.search import maximise_categories
from rglm.models.categories.solution import CategorySolution
from rglm.models.multinomial.equations import BaselineLogits, MultinomialMeans
from rglm.variance.variance import Variance


@dataclass(frozen=True)
class Multinomial(ModelKind):
    @property
    def distribution(self) -> str:
        return "multinomial"

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        outcome = read_categories(design, source, like, ordered=False)
        if like and (reference := categories_of(like).labels[0]) != categories_of(outcome).labels[0]:
            raise RglmError(
                f"Nobody in these rows has {outcome.name} = {reference}, with which the other categories are "
                f'compared. Choose a common one, with relevel(factor({outcome.name}), ref = "...") ~ ...'
            )
        return outcome

    def solve(self, problem: Problem) -> Solution:
        others = categories_of(problem.outcome).labels[1:]
        names = tuple(f"{label}:{name}" for label in others for name in problem.design.names)

        def equations(columns: ColumnMap, shares: Floats) -> Equations:
            return BaselineLogits(ParameterMap(columns, names, others), shares)

        return MultinomialSolution(self, problem.design, *maximise_categories(problem, equations))


@dataclass(frozen=True, eq=False)
class MultinomialSolution(CategorySolution):
    def method(self, scale: Scale, variance: Variance) -> str | None:
        return "Multinomial logistic regression." if scale is self.scale else None

    @property
    def effective_events(self) -> float:
        """Each equation has those of the rarer of its two categories."""
        reference, *others = categories_of(self.rows.outcome).totals
        return sum(min(reference, total) for total in others)

    @property
    def means(self) -> Means:
        return MultinomialMeans(binomial.link, positive=True)

    @property
    def separation_remedy(self) -> str:
        return "merge rare categories of the outcome"
