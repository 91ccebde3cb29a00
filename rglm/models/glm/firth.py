"""Firth's (1993) penalised likelihood for logistic regression: the likelihood times Jeffreys' prior."""

from dataclasses import dataclass
from math import inf

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, inverse
from rglm.engine.optimise.objective import Evaluation, Terrain
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import Information
from rglm.models.glm.objective import GlmObjective


@dataclass(frozen=True)
class FirthObjective:
    """The penalty acts like half a leverage more of both outcomes in each row.

    The information is that of the data so augmented. It is close to the true curvature, exact for a
    saturated model, and what logistf reports.
    """

    plain: GlmObjective
    terrain: Terrain

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        deviance, score, fisher = self.plain.evaluate(theta, "expected")
        assert fisher is not None
        if (factor := cholesky(fisher)) is None:
            return Evaluation(inf, score, None)
        rows, link = self.plain.rows, self.plain.family.link
        variances = rows.encoder.quadratic_form(inverse(factor))

        def penalty(block: Block) -> tuple[object, object]:
            mean, slope = link.inverse(block.predictor(theta))
            leverage = block.weighted(slope) * variances(block.x)
            return block.x.cross(leverage * (0.5 - mean)), information and block.x.gram(leverage * slope)

        adjustment, augmentation = rows.total(penalty)
        deviance -= 2 * np.log(factor.diagonal()).sum()
        return Evaluation(deviance, score + adjustment, fisher + augmentation if information else None)

    def relaxed(self, barrier: float) -> "FirthObjective":
        return self
