"""A logistic model at each cut of an ordinal outcome, all fitted as one, so that they can be compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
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

# A category whose probability is exactly 0 counts as a crossing, whichever way it is rounded.
_ROUNDING = 1e-8


@dataclass(frozen=True)
class SeparateCuts(Ordinal):
    def solve(self, problem: Problem) -> Solution:
        cuts = cut_names(categories_of(problem.outcome).labels)
        names = tuple(f"{cut}:{name}" for cut in cuts for name in problem.design.names)

        def equations(columns: ColumnMap, shares: Floats) -> Equations:
            return _Logits(ParameterMap(columns, names, cuts), shares)

        found = maximise_categories(problem._replace(start=None), equations)
        return _CutsSolution(self, problem.design, *found, problem)


@dataclass(frozen=True, eq=False)
class _CutsSolution(CategorySolution):
    problem: Problem

    def variance(self, errors: Errors) -> Variance:
        """Brant's (1990): the cuts' scores are correlated, since whoever is above one is above the lower.

        In sparse data the separate fits cross, and give some category a negative probability. They then
        understate the variance of some differences, and the proportional-odds fit that of extreme slopes.
        The mean of the two covariances keeps the test's level.
        """
        if errors is not Errors.MODEL:
            return super().variance(errors)
        points = [self.maximum.theta]
        if self.rows.total(partial(self._logits.crossings, self.maximum.theta)):
            points.append(self._proportional_odds())
        return Variance(covariance=np.mean([self._covariance_at(theta) for theta in points], axis=0))

    @property
    def _logits(self) -> "_Logits":
        assert isinstance(self.equations, _Logits)
        return self.equations

    def _covariance_at(self, theta: Floats) -> Floats:
        count, separation = len(self.parameters.equations), self.maximum.separation
        meat = from_pairs(self.rows.total(partial(self._logits.score_products, theta)), count)
        information = meat * np.kron(np.eye(count), np.ones((len(meat) // count,) * 2))
        free = np.s_[:, :] if separation is None else np.ix_(separation.free, separation.free)
        bread = np.zeros_like(meat)
        bread[free] = np.linalg.inv(information[free])
        return bread @ meat @ bread

    def _proportional_odds(self) -> Floats:
        """The θ of `polr`'s fit, which has the same slopes at each cut."""
        fit = Ordinal().solve(self.problem)
        (slopes,), cuts = fit.parameters.split(fit.maximum.theta)
        coefficients = fit.parameters.columns.coefficients(slopes)
        intercept = np.eye(1, len(coefficients))[0]
        return np.concatenate(
            [self.parameters.columns.theta(coefficients - g * intercept) for g in (0, *cuts)]
        )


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

    def crossings(self, theta: Floats, block: Block) -> int:
        """How often a row is as likely to lie above a cut as above the one below it."""
        rises, is_open = np.diff(self.predictors(theta, block), axis=0), self._is_open(block)
        return int(np.count_nonzero((rises > -_ROUNDING) & is_open[1:] & is_open[:-1]))

    def score_products(self, theta: Floats, block: Block) -> tuple[object, ...]:
        """The covariance of the scores at each pair of cuts. This form is one even where the fits cross."""
        cuts = zip(self.above(theta, block), self._is_open(block), strict=True)
        return tuple(
            block.x.gram(
                block.weighted(np.minimum(p, q) * (1 - np.maximum(p, q)) * (is_open & other_is_open))
            )
            for (p, is_open), (q, other_is_open) in combinations_with_replacement(cuts, 2)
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
