"""The exact likelihood of matched sets, given the number of cases in each.

With one case, a set's likelihood is a softmax. With m cases among n people it is P(these cases) / P(m cases)
under independent Bernoulli trials, whatever intercept they share. Choosing the intercept that makes m the
expected count keeps P(m cases) large, and then the discrete Fourier transform of the count's distribution
gives it to rounding error from at most about 30 frequencies. The work grows as n, and nothing overflows.
"""

from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rglm.arrays import Floats
from rglm.engine.matrix.matrix import Matrix
from rglm.engine.optimise.objective import Evaluation, Terrain
from rglm.engine.rows.rows import Block, Rows
from rglm.families.derivatives import Information, weighted_sum
from rglm.models.clogit.matched import Sets
from rglm.variance.robust.clusters import sums_by_run

Complexes: TypeAlias = NDArray[np.complex128]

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
        means = _sums_by_set(block.x, expected, sets)
        matrix = block.x.gram(expected).finish() - means.T @ means
    return Conditional(weighted_sum(eta * block.y, block.weights) - np.log(totals).sum(), expected, matrix)


def _several_cases(block: Block, sets: Sets, eta: Floats, cases: Floats, information: bool) -> Conditional:
    people = block.weighted(np.ones(len(eta)))
    controls = sets.sum(people) - cases
    eta = _tilted(sets, eta, people, cases, controls)
    p, q = special.expit(eta), special.expit(-eta)
    angles, counts = _frequencies(sets.sum(people * p * q), np.maximum(cases, controls))
    # At each frequency the trials are independent, with complex probabilities, and the conditional
    # distribution is the mixture of these in the proportions `masses`. The first frequency is zero.
    masses = counts * np.exp(-1j * angles * cases)
    for angle, mass in zip(angles[1:], masses[1:], strict=True):
        mass *= _products(sets, q + p * sets.spread(np.exp(1j * angle)), block.weights)
    probability = masses.real.sum(axis=0)
    masses /= probability

    spread, lean, x = p * q, q - p, block.x
    if information:
        # About this centre the sums below hardly cancel, however large the set.
        weights = people * (spread + 1e-100)
        x = replace(x, values=x.values - sets.spread(sets.sum(x.values * weights) / sets.sum(weights)))
    excess, squared_excess, matrix = np.zeros(len(eta)), np.zeros(len(eta)), 0.0
    for angle, mass in zip(angles[1:], masses[1:], strict=True):
        # Each complex probability less p, in real arithmetic, which is several times quicker.
        fall = sets.spread(np.cos(angle) - 1)
        scale = spread / (1 + 2 * spread * fall)
        real, imaginary = scale * fall * lean, scale * sets.spread(np.sin(angle))
        real_mass, imaginary_mass = sets.spread(mass.real), sets.spread(mass.imag)
        part = real_mass * real - imaginary_mass * imaginary
        excess += part
        if information:
            squared_excess += part * real - (real_mass * imaginary + imaginary_mass * real) * imaginary
            a, b = (_sums_by_set(x, block.weighted(each), sets) for each in (real, imaginary))
            shift = (a + 1j * b) * np.sqrt(mass)[:, None]
            matrix += shift.real.T @ shift.real - shift.imag.T @ shift.imag
    observed = people @ (block.y * eta + special.log_expit(-eta)) - np.log(probability).sum()
    if not information:
        return Conditional(observed, people * (p + excess), None)
    mean = _sums_by_set(x, people * excess, sets)
    within = x.gram(people * (spread + lean * excess - squared_excess)).finish()
    return Conditional(observed, people * (p + excess), within + matrix - mean.T @ mean)


def _sums_by_set(x: Matrix, u: Floats, sets: Sets) -> Floats:
    return sums_by_run(x, u, np.append(sets.starts, len(u)))


def _products(sets: Sets, factors: Complexes, powers: Floats | None) -> Complexes:
    if powers is None:
        return np.multiply.reduceat(factors, sets.starts)
    logarithms = np.log(factors.real**2 + factors.imag**2) / 2 + 1j * np.angle(factors)
    return np.asarray(np.exp(sets.sum(powers * logarithms)))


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
