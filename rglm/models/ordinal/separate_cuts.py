"""A logistic model at each cut of an ordinal outcome, all fitted as one, so that they can be compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import linalg, special

from rglm.arrays import Bools, Floats
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.optimise.objective import Evaluation
from rglm.engine.rows.outcome import categories_of
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import derivatives
from rglm.families.family import binomial
from rglm.fit.kind import Problem, Solution
from rglm.models.categories.equations import Equations, RowPart, from_pairs
from rglm.models.categories.search import maximise_categories
from rglm.models.categories.solution import CategorySolution
from rglm.models.ordinal.kind import Ordinal, cut_names
from rglm.variance.variance import Errors, Variance


@dataclass(frozen=True)
class SeparateCuts(Ordinal):
    def solve(self, problem: Problem) -> Solution:
        cuts = cut_names(categories_of(problem.outcome).labels)
        names = tuple(f"{cut}:{name}" for cut in cuts for name in problem.design.names)

        def equations(columns: ColumnMap, shares: Floats) -> Equations:
            return _Logits(ParameterMap(columns, names, cuts), shares)

        return _CutsSolution(
            self, problem.design, *maximise_categories(problem._replace(start=None), equations)
        )


@dataclass(frozen=True, eq=False)
class _CutsSolution(CategorySolution):
    def variance(self, errors: Errors) -> Variance:
        """Brant's (1990): the cuts' scores are correlated, since whoever is above one is above the lower."""
        if errors is not Errors.MODEL:
            return super().variance(errors)
        equations, theta, bread = self.equations, self.maximum.theta, self.maximum.covariance
        count = len(self.parameters.equations)
        assert isinstance(equations, _Logits)

        def term(block: Block) -> tuple[object, ...]:
            above = equations.above(theta, block)
            pairs = combinations_with_replacement(range(count), 2)
            return tuple(
                block.x.gram(block.weighted(above[upper] * (1 - above[lower]))) for lower, upper in pairs
            )

        return Variance(covariance=bread @ from_pairs(self.rows.total(term), count) @ bread)


@dataclass(frozen=True)
class _Logits(Equations):
    def without_terms(self) -> tuple[Floats, Floats]:
        above = 1 - self.shares.cumsum()[:-1]
        return special.logit(above), np.diag(above * (1 - above))

    def above(self, theta: Floats, block: Block) -> Floats:
        """Each row's probability of lying above each cut."""
        return np.where(
            self._is_open(block), special.expit(self.predictors(theta, block)), self._is_above(block)
        )

    def sums(self, theta: Floats, information: bool, block: Block) -> tuple[object, ...]:
        by_cut = zip(self.predictors(theta, block), self._is_above(block), self._is_open(block), strict=True)
        found = [
            derivatives(binomial, eta, y, block.weighted(is_open.astype(float)), "observed")
            for eta, y, is_open in by_cut
        ]
        grams = [block.x.gram(np.asarray(each.information)) for each in found] if information else None
        return sum(each.deviance for each in found), [block.x.cross(each.score) for each in found], grams

    def assemble(self, theta: Floats, total: Any, weight: float) -> Evaluation:
        deviance, scores, grams = total
        return Evaluation(deviance, np.concatenate(scores), grams and linalg.block_diag(*grams))

    def comparisons(self, block: Block) -> Iterator[Floats]:
        is_above = self._is_above(block)
        for unit, y in zip(np.eye(len(is_above)), is_above, strict=True):
            yield np.outer(unit, 2 * y - 1)

    def parts(self, theta: Floats, block: Block) -> Iterator[RowPart]:
        above = self.above(theta, block)
        for unit, y, risk in zip(np.eye(len(above)), self._is_above(block), above, strict=True):
            yield RowPart(np.outer(unit, np.ones(len(y))), y - risk, risk * (1 - risk))

    def _is_above(self, block: Block) -> Floats:
        return (block.y > np.arange(len(self.shares) - 1)[:, None]).astype(float)

    def _is_open(self, block: Block) -> Bools:
        """False where separation settles a row's side of a cut."""
        if self.direction is None:
            return np.ones((len(self.shares) - 1, block.frame.size), dtype=bool)
        return np.abs(self.predictors(self.direction, block, offset=False)) < 0.5
