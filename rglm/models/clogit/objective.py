"""The exact likelihood of matched sets, given the number of cases in each.

With one case, a set's likelihood is a softmax. With m cases among n people it is P(these cases) / P(m cases)
under independent Bernoulli trials, whatever intercept they share. Choosing the intercept that makes m the
expected count keeps P(m cases) large, and then the discrete Fourier transform of the count's distribution
gives it to rounding error from at most about 30 frequencies. The work grows as n, and nothing overflows.
"""

from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.engine.optimise.objective import Evaluation, Terrain
from rglm.engine.rows.rows import Block, Rows
from rglm.families.derivatives import Information, weighted_sum
from rglm.models.clogit.matched import Sets

# Whatever is below exp(−this) is left out of the transform.
_NEGLIGIBLE = 40.0
_MOST_TILTS = 200


class Conditional(NamedTuple):
    """A block's log-likelihood, the cases expected in each row, and the information if it was asked for."""

    log_likelihood: float
    expected: Floats
    information: Floats | None


@dataclass(frozen=True)
class ConditionalObjective:
    """`rows` are `MatchedRows`. The deviance is exactly −2 times the log-likelihood."""

    rows: Rows
    terrain: Terrain

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        def term(block: Block) -> tuple[object, ...]:
            value, expected, matrix = condition(block, theta, information is not None)
            return -2 * value, block.x.cross(block.weighted(block.y) - expected), matrix

        # Complete separation leaves the limit of the likelihood without any rows.
        nothing = 0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        deviance, score, matrix = self.rows.total(term) or nothing
        return Evaluation(deviance if isfinite(deviance) else inf, score, matrix)

    def on(self, rows: Rows) -> "ConditionalObjective":
        return replace(self, rows=rows)

    def relaxed(self, barrier: float) -> "ConditionalObjective":
        return self


def condition(block: Block, theta: Floats, information: bool) -> Conditional:
    sets, eta = Sets.of(block.frame), block.predictor(theta)
    cases = np.rint(sets.sum(block.weighted(block.y)))
    if cases.max() == 1:
        return _one_case(block, sets, eta, information)
    return _several_cases(block, sets, eta, cases, information)


def _one_case(block: Block, sets: Sets, eta: Floats, information: bool) -> Conditional:
    eta -= sets.spread(sets.max(eta))
    expected = block.weighted(np.exp(eta))
    totals = sets.sum(expected)
    expected /= sets.spread(totals)
    matrix = None
    if information:
        x = block.x.dense()
        weighted = x * expected
        means = sets.sum(weighted)
        matrix = weighted @ x.T - means @ means.T
    return Conditional(weighted_sum(eta * block.y, block.weights) - np.log(totals).sum(), expected, matrix)


def _several_cases(block: Block, sets: Sets, eta: Floats, cases: Floats, information: bool) -> Conditional:
    people = block.weighted(np.ones(len(eta)))
    controls = sets.sum(people) - cases
    eta = _tilted(sets, eta, people, cases, controls)
    p, q = special.expit(eta), special.expit(-eta)
    angles, counts = _frequencies(sets.sum(people * p * q), np.maximum(cases, controls))
    x = block.x.dense()
    if information:
        # About this centre the sums below hardly cancel, however large the set.
        spread = people * (p * q + 1e-100)
        x = x - sets.spread(sets.sum(x * spread) / sets.sum(spread))

    # At each frequency the trials are independent, with complex probabilities `risk`, and the conditional
    # distribution is the mixture of these in the proportions `mass`.
    probability, expected, variance = np.zeros(len(cases)), np.zeros(len(eta)), np.zeros(len(eta))
    masses, shifts = [], []
    for angle, count in zip(angles, counts, strict=True):
        turned = p * sets.spread(np.exp(1j * angle))
        factor = q + turned
        logarithm = np.log(factor.real**2 + factor.imag**2) / 2 + 1j * np.angle(factor)
        mass = count * np.exp(sets.sum(people * logarithm) - 1j * angle * cases)
        risk = turned / factor
        weighted = sets.spread(mass) * risk
        probability += mass.real
        expected += weighted.real
        if information:
            variance += (weighted * (q / factor)).real
            masses.append(mass)
            shifts.append(sets.sum(x * (people * (risk - p))))
    share = people / sets.spread(probability)
    expected *= share
    matrix = None
    if information:
        mean = sets.sum(x * (expected - people * p))
        matrix = (x * (variance * share)) @ x.T - mean @ mean.T
        for mass, shift in zip(masses, shifts, strict=True):
            matrix += ((shift * (mass / probability)) @ shift.T).real
    observed = block.y * special.log_expit(eta) + (1 - block.y) * special.log_expit(-eta)
    return Conditional(people @ observed - np.log(probability).sum(), expected, matrix)


def _tilted(sets: Sets, eta: Floats, people: Floats, cases: Floats, controls: Floats) -> Floats:
    """η plus, in each set, an intercept that makes the expected number of cases nearly the observed."""
    odds = np.log(cases / controls)
    low, high = odds - sets.max(eta), odds + sets.max(-eta)
    intercept = odds - sets.sum(people * eta) / (cases + controls)
    for _ in range(_MOST_TILTS):
        p = special.expit(eta + sets.spread(intercept))
        excess = sets.sum(people * p) - cases
        wrong = np.abs(excess) > 0.1
        if not wrong.any():
            break
        low, high = np.where(excess < 0, intercept, low), np.where(excess > 0, intercept, high)
        newton = intercept - excess / sets.sum(people * p * (1 - p))
        better = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        intercept = np.where(wrong, better, intercept)
    return np.asarray(eta + sets.spread(intercept))


def _frequencies(variance: Floats, farthest: Floats) -> tuple[Floats, Floats]:
    """The transform's angles from 0 to π and their weights, as frequencies by sets.

    A transform of length N confuses m cases with m ± N, so N must exceed the `farthest` possible count or,
    by Bernstein's inequality, any likely one. An odd N avoids the angle π, where a factor can be zero.
    The term at angle t is at most exp(−variance · (1 − cos t)).
    """
    likely = _NEGLIGIBLE / 3 + np.sqrt((_NEGLIGIBLE / 3) ** 2 + 2 * _NEGLIGIBLE * variance)
    half = np.ceil(np.fmin(farthest, likely) / 2)
    length = 2 * half + 1
    widest = np.arccos(np.fmax(1 - _NEGLIGIBLE / variance, -1))
    needed = np.minimum(half, np.ceil(widest * length / (2 * np.pi)))
    steps = np.arange(needed.max() + 1)[:, None]
    # Each angle but 0 also stands for its mirror image.
    return 2 * np.pi * np.minimum(steps, needed) / length, (steps <= needed) * (1 + (steps > 0)) / length
