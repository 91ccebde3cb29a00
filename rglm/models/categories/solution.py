"""A model of categories at its maximum."""

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.console import format_number
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.rows.rows import Block
from rglm.fit.kind import Solution
from rglm.models.categories.equations import Equations
from rglm.variance.estimates import Estimates
from rglm.variance.scores import RowScores, Scores


@dataclass(frozen=True, eq=False)
class CategorySolution(Solution):
    equations: Equations

    @cached_property
    def parameters(self) -> ParameterMap:
        return self.equations.parameters

    @property
    def size_for_correction(self) -> float:
        return self.rows.outcome.count

    @property
    def scores(self) -> Scores:
        return _CategoryScores(self.equations, self.maximum.theta, self.maximum.covariance)

    def describe(self, estimates: Estimates, missing: list[str], *, brief: bool) -> list[str]:
        return [
            f"Residual Deviance: {format_number(self.deviance, 7)}",
            f"AIC: {format_number(self.aic, 7)}",
            *missing,
        ]


@dataclass(frozen=True)
class _CategoryScores:
    """A part for each direction, scaled so that one person's information along it is 1."""

    equations: Equations
    theta: Floats
    bread: Floats

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.plain(len(self.theta))

    def __call__(self, block: Block) -> RowScores:
        parts, columns = list(self.equations.parts(self.theta, block)), block.x.dense()
        prior = 1.0 if block.prior is None else block.prior
        x = np.empty((len(self.theta), block.frame.size, len(parts)))
        scores = np.zeros((block.frame.size, len(parts)))
        for place, (loadings, score, information) in enumerate(parts):
            root = np.sqrt(information * prior)
            x[:, :, place] = self.equations.expanded(columns, loadings * root)
            np.divide(block.weighted(score), root, out=scores[:, place], where=root > 0)
        people = np.ones(block.frame.size) if block.frame.freq is None else block.frame.freq
        matrix = Matrix(self.encoder, x.reshape(len(x), -1), [], [])
        return RowScores(matrix, scores.ravel(), np.repeat(people, len(parts)))
