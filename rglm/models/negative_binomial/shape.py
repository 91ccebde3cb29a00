"""The negative binomial's θ by maximum likelihood, found in turn with the coefficients.

The two are orthogonal, so a few rounds are enough. In this file θ is always that of the variance μ + μ²/θ.
"""

from dataclasses import dataclass, replace
from math import exp, inf, log, sqrt

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.source import Source
from rglm.engine.optimise.control import Control
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.families.derivatives import weighted_sum
from rglm.families.family import Family, negative_binomial, poisson
from rglm.models.glm.search import GlmFit, fit_glm
from rglm.models.glm.totals import log_likelihood, residual_totals, valid_predictor

# log θ has settled when it moves by less than this.
_SETTLED = 1e-9
_LONGEST_STEP = 2.0
_MOST_ROUNDS = 200
# Beyond this multiple of the mean count, θ changes the variance by less than the fit can resolve.
_ENDLESS = 1e7
# From here on, the series for digamma and trigamma are exact to double precision.
_SERIES_FROM = 300.0


def estimated_family(theta: float, link: str) -> Family:
    """The negative binomial at a θ that a fit chose. At infinity it is the Poisson distribution."""
    family = (
        replace(poisson(link), name="Negative Binomial(Inf)")
        if theta == inf
        else negative_binomial(theta, link)
    )
    return replace(family, fixed_dispersion=True, extra_parameters=1, estimated_theta=theta)


def fit_with_theta(
    design: Design, source: Source, outcome: Outcome, family: Family, control: Control, start: Floats | None
) -> GlmFit:
    """The joint maximum, whose family is `plain.family`. The search starts from `family.estimated_theta`."""
    assert family.estimated_theta is not None

    def fit_at(theta: float, near: Floats | None) -> GlmFit:
        return fit_glm(
            design, source, outcome, estimated_family(theta, family.link.name), control, start=near
        )

    def alternate(fit: GlmFit) -> GlmFit:
        for _ in range(_MOST_ROUNDS):
            before = fit.plain.family.estimated_theta or inf
            theta = _best_theta(fit, counts, before)
            if theta == before or abs(log(theta) - log(before)) < _SETTLED or not fit.maximum.converged:
                return fit
            fit = fit_at(theta, fit.finite_coefficients)
        raise RglmError(
            f"The estimate of theta for {outcome.name} did not settle. Simplify the model, or use "
            "glm() with family=quasipoisson."
        )

    first = fit_at(family.estimated_theta, start)
    counts = _Counts.of(first.rows)
    best = alternate(first)
    if best.plain.family.estimated_theta == inf:
        # A Poisson fit can chase a few large counts and leave no overdispersion to see, though a small θ is
        # more likely. So look from that side too.
        other = alternate(fit_at(1.0, best.finite_coefficients))
        if other.maximum.converged and _log_likelihood(other) > _log_likelihood(best) + _SETTLED:
            return other
    return best


def theta_std_error(fit: GlmFit, theta: float) -> float:
    """From the observed information at the fitted means, as MASS has it. NaN for an infinite θ."""
    information = _derivatives(fit, _Counts.of(fit.rows), theta)[1] if theta < inf else 0
    return 1 / sqrt(information) if information > 0 else np.nan


@dataclass(frozen=True)
class _Counts:
    """The outcome's distinct values with their total weights: gamma functions are too slow for each row."""

    values: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: Rows) -> "_Counts":
        counts: _Counts = rows.total(lambda block: cls.tally(block.y, block.weights))
        return counts

    @classmethod
    def tally(cls, values: Floats, weights: Floats | None) -> "_Counts":
        codes, distinct = pd.factorize(values)
        return cls(np.asarray(distinct), np.bincount(codes, weights).astype(float))

    def __add__(self, other: "_Counts") -> "_Counts":
        return self.tally(np.r_[self.values, other.values], np.r_[self.weights, other.weights])


def _log_likelihood(fit: GlmFit) -> float:
    family = fit.plain.family
    return log_likelihood(
        fit.rows, family, fit.predictor, residual_totals(fit.rows, family, fit.predictor).deviance
    )


def _best_theta(fit: GlmFit, counts: _Counts, theta: float) -> float:
    """The most likely θ at the fit's means: Newton's method on log θ, kept inside a bracket."""
    if theta == inf and (theta := _moment_estimate(fit)) == inf:
        return inf
    ceiling = log(_ENDLESS * max(fit.rows.outcome.mean, 1))
    position, low, high = log(theta), -inf, inf
    while position < ceiling:
        theta = exp(position)
        score, information = _derivatives(fit, counts, theta)
        curvature = theta * information - score
        if score > 0 and high == inf and curvature < 2 * score and _moment_estimate(fit) == inf:
            return inf  # On the flat approach to the Poisson distribution.
        low, high = (position, high) if score > 0 else (low, position)
        step = score / curvature if curvature > 0 else np.copysign(inf, score)
        step = min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
        # Newton's method squares the error.
        if step * step < _SETTLED or not high - low > _SETTLED:
            return exp(min(max(position + step, low), high))
        position = position + step if low < position + step < high else (low + high) / 2
    return inf


def _moment_estimate(fit: GlmFit) -> float:
    """From the squared residuals. It is infinite where the likelihood rises toward the Poisson's."""
    family, predictor = fit.plain.family, fit.predictor

    def term(block: Block) -> tuple[float, float]:
        mean = family.link.mean(valid_predictor(family, predictor(block)))
        return weighted_sum(mean * mean, block.weights), weighted_sum(
            (block.y - mean) ** 2 - block.y, block.weights
        )

    squares, excess = fit.rows.total(term)
    return float(squares / excess) if excess > 0 else inf


def _derivatives(fit: GlmFit, counts: _Counts, theta: float) -> tuple[float, float]:
    """The score and the observed information of θ."""
    family, predictor = fit.plain.family, fit.predictor

    def term(block: Block) -> tuple[float, float]:
        mean = family.link.mean(valid_predictor(family, predictor(block)))
        excess = (block.y - mean) / (mean + theta)
        score = weighted_sum(np.log1p(excess) - excess, block.weights)
        return score, weighted_sum(excess * excess / (block.y + theta), block.weights)

    score, bend = fit.rows.total(term)
    first, second = _gamma_remainders(np.r_[theta, theta + counts.values])
    score += counts.weights @ (first[1:] - first[0])
    bend += counts.weights @ (second[1:] - second[0])
    return float(score), -float(bend)


def _gamma_remainders(x: Floats) -> tuple[Floats, Floats]:
    """ψ(x) − log x and its derivative, without the cancellation that would swamp the score at a large θ."""
    u = 1 / np.maximum(x, _SERIES_FROM)
    small = x < _SERIES_FROM
    return (
        np.where(small, special.digamma(x) - np.log(x), -u / 2 - u**2 / 12 + u**4 / 120),
        np.where(small, special.zeta(2, x) - 1 / x, u**2 / 2 + u**3 / 6 - u**5 / 30),
    )
