"""Proportional-odds regression, as a kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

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
from rglm.formula.terms import Terms
from rglm.models.categories.equations import Equations
from rglm.models.categories.outcome import read_categories
from rglm.models.categories.search import maximise_categories
from rglm.models.categories.solution import CategorySolution
from rglm.models.ordinal.equations import OrdinalMeans, ProportionalOdds
from rglm.models.ordinal.ladder import Ladder
from rglm.variance.variance import Variance


@dataclass(frozen=True)
class Ordinal(ModelKind):
    """Each level of the factor `by` has its own thresholds."""

    by: str | None = None

    @property
    def distribution(self) -> str:
        return "proportional odds"

    def check_formula(self, formula: Terms) -> None:
        super().check_formula(formula)
        if not formula.intercept:
            raise RglmError(
                "An ordinal model's thresholds are its intercepts, so it needs them. Remove the - 1 or + 0."
            )

    def read_outcome(self, design: Design, source: Source, like: Outcome | None) -> Outcome:
        return read_categories(design, source, like, ordered=True)

    def in_each_level(self, factor: str) -> ModelKind:
        return Ordinal(factor)

    def solve(self, problem: Problem) -> Solution:
        ladder = Ladder.of(problem, self.by)
        labels = categories_of(problem.outcome).labels
        cuts = cut_names(labels) if self.by is None else tuple(f"cut {k + 1}" for k in range(ladder.count))

        def equations(columns: ColumnMap, shares: Floats) -> Equations:
            return ProportionalOdds(_parameters(columns, problem.design.names, cuts), shares, ladder=ladder)

        return OrdinalSolution(self, problem.design, *maximise_categories(problem, equations))


def cut_names(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{lower}|{upper}" for lower, upper in pairwise(labels))


def _parameters(columns: ColumnMap, names: tuple[str, ...], cuts: tuple[str, ...]) -> ParameterMap:
    """Reported are the slopes, and then each threshold: its cut's g less the intercept."""
    slopes = len(names) - 1
    # The intercept moves behind the slopes, where it stands for the first cut, whose g is 0.
    order = [*range(1, slopes + 1), 0, *range(slopes + 1, slopes + len(cuts))]
    reporting = np.eye(len(order))[order]
    reporting[slopes:, 0] = -1
    return ParameterMap(
        columns, (*names[1:], *cuts), others=len(cuts) - 1, reporting=reporting, ancillary=len(cuts)
    )


@dataclass(frozen=True, eq=False)
class OrdinalSolution(CategorySolution):
    def method(self, scale: Scale, variance: Variance) -> str | None:
        return "Proportional-odds regression." if scale is self.scale else None

    @property
    def effective_events(self) -> float:
        return self.rows.outcome.weight - max(categories_of(self.rows.outcome).totals)

    @property
    def means(self) -> Means:
        assert isinstance(self.equations, ProportionalOdds)
        return OrdinalMeans(binomial.link, positive=True, ladder=self.equations.ladder)
