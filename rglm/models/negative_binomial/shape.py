"""The negative binomial's shape by maximum likelihood, found in turn with the coefficients.

The two are orthogonal, so a few rounds are enough. The variance is μ + μ²/shape.
"""

from dataclasses import dataclass, replace
from math import exp, inf, log, sqrt

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Floats
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.families.derivatives import weighted_sum
from rglm.families.family import Family, negative_binomial, poisson
from rglm.fit.kind import Problem
from rglm.models.glm.kind import Glm, GlmSolution
from rglm.models.glm.search import maximise_glm

# Its logarithm has settled when it moves by less than this.
_SETTLED = 1e-9
_LONGEST_STEP = 2.0
_MOST_ROUNDS = 200
# Beyond this multiple of the mean count, the shape changes the variance by less than the fit can resolve.
_ENDLESS = 1e7
# From here on, the series for digamma and trigamma are exact to double precision.
_SERIES_FROM = 300.0


def family_at(shape: float, link: str) -> Family:
    """The negative binomial at a shape that a fit chose. At infinity it is the Poisson distribution."""
    if shape == inf:
        return replace(poisson(link), name="Negative Binomial(Inf)")
    return replace(negative_binomial(shape, link), fixed_dispersion=True)


def maximise_with_shape(problem: Problem, link: str, first_shape: float) -> tuple[float, GlmSolution]:
    """The most likely shape, and the fit at it."""

    def fit_at(shape: float, start: Floats | None) -> GlmSolution:
        glm = Glm(family_at(shape, link))
        # A round that starts from the last follows its maximum, and need not look for another.
        rows, plain, maximum = maximise_glm(problem._replace(start=start), glm.family, thorough=start is None)
        return GlmSolution(glm, problem.design, rows, maximum, glm, plain)

    def alternate(before: float, fit: GlmSolution) -> tuple[float, GlmSolution]:
        for _ in range(_MOST_ROUNDS):
            shape = _best_shape(fit, counts, before)
            if shape == before or abs(log(shape) - log(before)) < _SETTLED or not fit.maximum.converged:
                return before, fit
            before, fit = shape, fit_at(shape, _finite_coefficients(fit))
        raise RglmError(
            f"The estimate of theta for {problem.outcome.name} did not settle. Simplify the model, or use "
            "glm() with family=quasipoisson."
        )

    first = fit_at(first_shape, problem.start)
    counts = _Counts.of(first.rows)
    shape, best = alternate(first_shape, first)
    if shape == inf:
        # A Poisson fit can chase a few large counts and leave no overdispersion to see, though a small shape
        # is more likely. So look from that side too.
        other_shape, other = alternate(1.0, fit_at(1.0, _finite_coefficients(best)))
        if other.maximum.converged and other.log_likelihood > best.log_likelihood + _SETTLED:
            return other_shape, other
    return shape, best


def _finite_coefficients(fit: GlmSolution) -> Floats | None:
    """A start for a similar fit; None if the maximum lies at infinity or on a boundary."""
    inside = fit.maximum.separation is None and not fit.maximum.on_boundary
    return fit.parameters.plain(fit.maximum.theta) if inside else None


def shape_std_error(fit: GlmSolution, shape: float) -> float:
    """From the observed information at the fitted means, as MASS has it. NaN for an infinite shape."""
    information = _derivatives(fit, _Counts.of(fit.rows), shape)[1] if shape < inf else 0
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


def _best_shape(fit: GlmSolution, counts: _Counts, shape: float) -> float:
    """The most likely shape at the fit's means: Newton's method on its logarithm, kept inside a bracket."""
    if shape == inf and (shape := _moment_estimate(fit)) == inf:
        return inf
    ceiling = log(_ENDLESS * max(fit.rows.outcome.mean, 1))
    position, low, high = log(shape), -inf, inf
    while position < ceiling:
        shape = exp(position)
        score, information = _derivatives(fit, counts, shape)
        curvature = shape * information - score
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


def _moment_estimate(fit: GlmSolution) -> float:
    """From the squared residuals. It is infinite where the likelihood rises toward the Poisson's."""
    fitted = fit.fitted_rows

    def term(block: Block) -> tuple[float, float]:
        mean = fitted.family.link.mean(fitted.linear_predictor(block))
        excess = (block.y - mean) ** 2 - block.y
        return weighted_sum(mean * mean, block.weights), weighted_sum(excess, block.weights)

    squares, excess = fit.rows.total(term)
    return float(squares / excess) if excess > 0 else inf


def _derivatives(fit: GlmSolution, counts: _Counts, shape: float) -> tuple[float, float]:
    """The score and the observed information of the shape."""
    fitted = fit.fitted_rows

    def term(block: Block) -> tuple[float, float]:
        mean = fitted.family.link.mean(fitted.linear_predictor(block))
        excess = (block.y - mean) / (mean + shape)
        score = weighted_sum(np.log1p(excess) - excess, block.weights)
        return score, weighted_sum(excess * excess / (block.y + shape), block.weights)

    score, bend = fit.rows.total(term)
    first, second = _gamma_remainders(np.r_[shape, shape + counts.values])
    score += counts.weights @ (first[1:] - first[0])
    bend += counts.weights @ (second[1:] - second[0])
    return float(score), -float(bend)


def _gamma_remainders(x: Floats) -> tuple[Floats, Floats]:
    """ψ(x) − log x and its derivative, without the cancellation that swamps the score at a large shape."""
    u = 1 / np.maximum(x, _SERIES_FROM)
    small = x < _SERIES_FROM
    return (
        np.where(small, special.digamma(x) - np.log(x), -u / 2 - u**2 / 12 + u**4 / 120),
        np.where(small, special.zeta(2, x) - 1 / x, u**2 / 2 + u**3 / 6 - u**5 / 30),
    )
