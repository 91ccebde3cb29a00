"""Totals over the rows of a finished fit."""

from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.families.densities import Observed
from rglm.families.derivatives import weighted_sum
from rglm.families.family import Family
from rglm.fitting.glm_objective import Predictor
from rglm.fitting.rows import Block, Rows

# A mean on a boundary is moved this far inside, where its variance is not zero.
_INSIDE = 1e-15


class ResidualTotals(NamedTuple):
    deviance: float
    pearson: float


def valid_predictor(family: Family, eta: Floats) -> Floats:
    """η for fitted rows, which a maximum on the boundary may have left a rounding error outside it."""
    low, high = family.predictors
    if not any(np.isfinite(edge) for _, edge in family.edges):
        return eta
    return eta.clip(low + _INSIDE, high - _INSIDE)


def residual_totals(rows: Rows, family: Family, predictor: Predictor) -> ResidualTotals:
    def term(block: Block) -> tuple[float, float]:
        mean, rest = family.mean_and_rest(valid_predictor(family, predictor(block)))
        squares = (block.y - mean) ** 2 / family.variance.value(mean, rest)
        deviances = family.variance.deviance(block.y, mean, rest)
        return weighted_sum(deviances, block.weights), weighted_sum(squares, block.weights)

    deviance, pearson = rows.total(term)
    # Only rounding makes a deviance negative, unless zeros leave the family without a saturated model.
    saturable = family.variance.closed or not family.allows_zero
    return ResidualTotals(max(deviance, 0.0) if saturable else deviance, pearson)


def log_likelihood(rows: Rows, family: Family, predictor: Predictor, deviance: float) -> float:
    """NaN for a quasi family."""
    outcome, density = rows.outcome, family.density
    if density is None:
        return np.nan
    per_row, per_weight = deviance / outcome.count, deviance / outcome.weight

    def term(block: Block) -> float:
        mean, rest = family.mean_and_rest(valid_predictor(family, predictor(block)))
        prior = np.ones(len(mean)) if block.prior is None else block.prior
        trials = block.trials if outcome.grouped else None
        observed = Observed(block.y, mean, rest, prior, trials, per_row, per_weight)
        return weighted_sum(density(observed), block.frame.freq)

    return float(rows.total(term))
