"""Totals over the rows of a finished fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.design.frame import Frame
from rglm.engine.rows.outcome import multiply
from rglm.engine.rows.rows import Block, Rows, total_over_frames
from rglm.families.densities import Observed
from rglm.families.derivatives import weighted_sum
from rglm.families.family import Family
from rglm.fit.fitted_rows import Predictor, valid_predictor

# A count with less variance than this is fitted at a limit of its range.
_NO_VARIANCE = 1e-9


class Scatter(NamedTuple):
    """How counts scatter about their means. Each array has two sums: in the first, a row is divided by its
    variance where that exceeds 1, and in the second by nothing.

    `expected` sums the variances, and `expected_squares` their squares. `excess` sums the squared residuals
    less the variances, less the part that is linear in the residual (Farrington, 1996), which is only noise
    and in sparse data is most of it. `rows` leaves out those that are fitted at a limit of the range.
    """

    rows: float
    rows_with_several: int
    expected: Floats
    expected_squares: Floats
    excess: Floats


class ResidualTotals(NamedTuple):
    """`scatter` is there for counts whose family fixes their variance."""

    deviance: float
    pearson: float
    scatter: Scatter | None


def residual_totals(rows: Rows, family: Family, predictor: Callable[[Block], Floats]) -> ResidualTotals:
    counted = family.fixed_dispersion and not rows.outcome.binary

    def term(block: Block) -> tuple[float, float, Scatter | None]:
        mean, rest = family.mean_and_rest(valid_predictor(family, predictor(block)))
        residual, variance = block.y - mean, family.variance.value(mean, rest)
        deviances = family.variance.deviance(block.y, mean, rest)
        return (
            weighted_sum(deviances, block.weights),
            weighted_sum(residual**2 / variance, block.weights),
            _scatter(block, residual, variance, rest - mean if family.models_proportions else 1)
            if counted
            else None,
        )

    deviance, pearson, scatter = rows.total(term)
    # Only rounding makes a deviance negative, unless zeros leave the family without a saturated model.
    saturable = family.variance.closed or not family.allows_zero
    return ResidualTotals(
        max(deviance, 0.0) if saturable else deviance, pearson, Scatter(*scatter) if counted else None
    )


def _scatter(block: Block, residual: Floats, variance: Floats, slope: Floats | float) -> Scatter:
    """`slope` is the variance's derivative in the mean."""
    counts, freq = block.y, block.frame.freq
    if block.prior is not None:
        # A prior weight is the denominator of a proportion or a rate.
        counts, residual, variance = counts * block.prior, residual * block.prior, variance * block.prior
    excess = residual * (residual - slope) - variance

    def sums(variance: Floats, excess: Floats) -> list[float]:
        squares = weighted_sum(variance, multiply(variance, freq))
        return [weighted_sum(variance, freq), squares, weighted_sum(excess, freq)]

    plain = capped = sums(variance, excess)
    if variance.max(initial=0) > 1:
        divisor = np.maximum(variance, 1)
        capped = sums(variance / divisor, excess / divisor)
    varying = variance > _NO_VARIANCE
    return Scatter(
        float(np.count_nonzero(varying) if freq is None else freq[varying].sum()),
        int(np.count_nonzero(counts > 1.5)),
        *np.array([capped, plain]).T,
    )


def binary_deviance(shares: Floats, weights: Floats | None) -> float:
    """Of groups of 0/1 outcomes, each fitted by its own share of events."""
    return 2 * weighted_sum(special.entr(shares) + special.entr(1 - shares), weights)


def log_linear_null_deviance(rows: Rows) -> float:
    """With one rate for everyone, which is the total count over the total exposure, exp(offset)."""
    outcome = rows.outcome

    def sums(frame: Frame) -> tuple[float, float]:
        y, weights = outcome.values(frame)[0], multiply(frame.weights, frame.freq)
        exposure = np.ones(frame.size) if frame.offset is None else np.exp(frame.offset)
        counted = np.flatnonzero(y > 0)
        logs = y[counted] * np.log(y[counted] / (outcome.mean * exposure[counted]))
        return weighted_sum(exposure, weights), weighted_sum(
            logs, None if weights is None else weights[counted]
        )

    exposure, logs = total_over_frames(rows.source, sums)
    return max(2 * float(logs + outcome.total * np.log(exposure / outcome.weight)), 0.0)


def total_log_likelihood(rows: Rows, family: Family, predictor: Predictor, deviance: float) -> float:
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

    def saturated(frame: Frame) -> float:
        # Only counts above 0 add to it, and it needs no predictor.
        frame = replace(frame, variables={}, columns={}, offset=None, groups={})
        frame = frame[np.flatnonzero(outcome.values(frame)[0] > 0)]
        y, prior = outcome.values(frame)[0], np.ones(frame.size) if frame.weights is None else frame.weights
        return weighted_sum(density(Observed(y, y, y, prior, None, per_row, per_weight)), frame.freq)

    if family.models_counts:
        return float(total_over_frames(rows.source, saturated)) - deviance / 2
    return float(rows.total(term))
