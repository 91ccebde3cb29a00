"""The multinomial likelihood: an equation gives the log odds of each category against the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import inf
from typing import Any

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.engine.optimise.objective import Evaluation
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import weighted_sum
from rglm.fit.means import Mean, Means, Predictors
from rglm.models.categories.equations import Equations, RowPart, codes_of, from_pairs

# Up to here nothing overflows or loses digits, so a row's log odds need not be measured from its largest.
_SAFE_LOG_ODDS = 10


@dataclass(frozen=True)
class BaselineLogits(Equations):
    def without_terms(self) -> tuple[Floats, Floats]:
        others = self.shares[1:]
        return np.log(others / self.shares[0]), np.diag(others) - np.outer(others, others)

    def sums(self, theta: Floats, information: bool, block: Block) -> tuple[object, ...]:
        risks, own = self._risks(theta, block)
        weighted, grams = block.weighted(risks[1:]), None
        if information:
            grams = [
                block.x.gram(weighted[a] * (1 - risks[a + 1] if a == b else -risks[b + 1]))
                for a, b in combinations_with_replacement(range(len(weighted)), 2)
            ]
        scores = [
            block.x.cross(block.weighted((block.y == k).astype(float)) - expected)
            for k, expected in enumerate(weighted, 1)
        ]
        return -2 * weighted_sum(own, block.weights), scores, grams

    def assemble(self, theta: Floats, total: Any, weight: float) -> Evaluation:
        deviance, scores, grams = total
        return Evaluation(deviance, np.concatenate(scores), grams and from_pairs(grams, len(scores)))

    def comparisons(self, block: Block) -> Iterator[Floats]:
        units = np.eye(len(self.shares))[1:]
        own = units[:, codes_of(block)]
        return (own - other[:, None] for other in units.T)

    def parts(self, theta: Floats, block: Block) -> Iterator[RowPart]:
        """A person's score is that of their own category's part, which has its probability of occurring."""
        risks, _ = self._risks(theta, block)
        for category, unit in enumerate(np.eye(len(risks))[:, 1:]):
            yield RowPart(unit[:, None] - risks[1:], (block.y == category).astype(float), risks[category])

    def _risks(self, theta: Floats, block: Block) -> tuple[Floats, Floats]:
        """Categories by rows, and the logarithm of each row's own."""
        log_odds, size = _with_reference(self.predictors(theta, block)), block.frame.size
        own = codes_of(block) * size + np.arange(size)
        if self.direction is not None:
            moved = _with_reference(self.predictors(self.direction, block, offset=False))
            log_odds[moved < moved.take(own) - 0.5] = -inf
        if self.direction is not None or log_odds.max(initial=0) > _SAFE_LOG_ODDS:
            log_odds -= log_odds.max(axis=0)
        chosen = log_odds.take(own)
        risks = np.exp(log_odds, out=log_odds)
        totals = risks.sum(axis=0)
        risks *= 1 / totals
        return risks, chosen - np.log(totals)


def _with_reference(log_odds: Floats) -> Floats:
    return np.concatenate([np.zeros((1, log_odds.shape[1])), log_odds])


@dataclass(frozen=True)
class MultinomialMeans(Means):
    def __call__(self, predictors: Predictors, category: int) -> Mean:
        risks = _risks_beside(predictors, category)
        own = risks[category]
        return Mean(own, {k - 1: own * ((k == category) - risks[k]) for k in range(1, len(risks))})

    def of_categories(self, predictors: Predictors, count: int) -> Floats:
        if predictors.estimates.separation is None:
            return _risks_beside(predictors, 0)
        return super().of_categories(predictors, count)


def _risks_beside(predictors: Predictors, category: int) -> Floats:
    """Categories by rows. Where separation rules `category` out, all are 0; if it leaves it open, NaN."""
    if predictors.estimates.separation is None:
        return np.asarray(special.softmax(_with_reference(np.array(predictors.channels)), axis=0))
    count = len(predictors.channels) + 1
    against = np.eye(count)[:, 1:] - np.eye(count)[category, 1:]
    log_odds = np.array([predictors.combined(dict(enumerate(weights))) for weights in against])
    is_ruled_out = (log_odds == inf).any(axis=0)
    return np.where(is_ruled_out, 0, special.softmax(np.where(is_ruled_out, 0, log_odds), axis=0))
