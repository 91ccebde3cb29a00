"""The search for the maximum of a marginal likelihood, or for its maximum in a subspace.

It differs from a GLM's in three ways. The likelihood is not concave: where a variance is zero its slope is
too, and the point may be a saddle. The information costs many scores, so it is updated (BFGS) between the
start and the end. And the integral itself is refined on the way, until a finer rule no longer moves the
answer.
"""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, damped_cholesky, solve
from rglm.engine.optimise.objective import Subspace
from rglm.models.multilevel.likelihood.integral import Detail, Integral, Point

# Decrements: the deviance that a step promises, which is the square of its length in standard errors.
_NEAR = 0.05
# The rest are for each cluster, and so stand for the same accuracy in θ however many there are. From here one
# more step, with the exact information and the finer rule, is taken on trust.
_ARRIVED = 1e-11
_CONFIRMED = 1e-9
# Two rules agree if their maxima, as a decrement, and their deviances are this close.
_SAME_MAXIMUM = 1e-8
_SAME_DEVIANCE = 1e-6
# They are chosen short of the maximum, and may agree this many times less well at it.
_DRIFT = 10
# Below this decrement, rounding in the deviance could hide a real gain.
_TRUSTED = 1e-6
_SLOW_CONTRACTION = 0.2
_STEPS_BETWEEN_EXACT = 12
_MOST_STEPS = 300
_MOST_TRIALS = 30
_MOST_ROUNDS = 12
# No step changes a coefficient by more than this on the scale of the predictor.
_LONGEST_STEP = 10.0
# A standard deviation beyond this, on the scale of the predictor, is on its way to infinity.
LARGEST_SD = 50.0
# In units where the information's diagonal is 1.
_FLAT = 1e-9
_BENT_DOWN = 1e-5


@dataclass(frozen=True)
class Summit:
    """Where a search ended, with the rule that was fine enough there. `point` is from the next finer one."""

    integral: Integral
    point: Point
    iterations: int
    converged: bool


def positive(information: Floats) -> Floats:
    """The information, with any curvature that is flat or of the wrong sign made positive."""
    factor = cholesky(information)
    if factor is not None and (factor.diagonal() ** 2 > _FLAT * information.diagonal()).all():
        return information
    lengths, values, vectors = _spectrum(information)
    vectors = vectors * lengths[:, None]
    return np.asarray(vectors * np.maximum(np.abs(values), _FLAT) @ vectors.T)


def _spectrum(information: Floats) -> tuple[Floats, Floats, Floats]:
    squares = np.abs(information.diagonal())
    lengths = np.sqrt(np.maximum(squares, 1e-12 * squares.max(initial=1e-3)))
    values, vectors = np.linalg.eigh(information / np.outer(lengths, lengths))
    return lengths, values, vectors


class Search:
    """`units` are the coefficients' (see `FixedPart`). The rest of θ is already on the predictor's scale."""

    def __init__(self, integral: Integral, subspace: Subspace, units: Floats, largest_sd: float) -> None:
        self._largest_sd = largest_sd
        self._integral, self._subspace, self._width = integral, subspace, len(units)
        self._units = np.r_[units, np.ones(len(subspace.free) + len(subspace.tied) - len(units))]
        self._free_units = self._units[subspace.free]
        # The working information, in the free entries and in their units.
        self._metric = np.empty((0, 0))
        self._steps, self._clusters = 0, 1

    def run(self, start: Point, *, confirm: bool) -> Summit:
        """From a θ in the subspace, with whatever is known of the modes and the information there.

        To `confirm` is to end with the exact information, and to go on if that shows a saddle.
        """
        here = self._integral.at(start.theta, start.modes, "rough" if start.information is None else None)
        if not isfinite(here.deviance):
            return Summit(self._integral, here, 0, False)
        assert here.modes is not None
        self._clusters = len(here.modes)
        self._steer_by(here if start.information is None else start)
        for _ in range(_MOST_ROUNDS):
            here = self._climb(self._refine(here), _ARRIVED * self._clusters)
            if self._ran_away(here) or self._steps >= _MOST_STEPS:
                break
            finer = self._integral.finer()
            final = here
            if finer or confirm:
                final = (finer or self._integral).at(here.theta, here.modes, "exact" if confirm else None)
            if not isfinite(final.deviance):
                break
            if finer and self._disagreement(here, final) > _DRIFT:
                self._integral, here = finer, final
                continue
            if confirm:
                self._steer_by(final)
                if (lower := self._off_saddle(here, final)) is not None:
                    here = lower
                    continue
            step, decrement = self._newton(final.score)
            if self._newton(here.score)[1] < _CONFIRMED * self._clusters + self._noise(here):
                final = final._replace(theta=final.theta + step, deviance=final.deviance - decrement)
                return Summit(self._integral, final, max(self._steps, 1), True)
            if not confirm:
                self._steer_by(self._integral.at(here.theta, here.modes, "exact"))
        return Summit(self._integral, here, self._steps, False)

    def _refine(self, here: Point) -> Point:
        while (finer := self._integral.finer()) is not None:
            here = self._climb(here, _NEAR * max(self._clusters / 100, 1))
            there = finer.at(here.theta, here.modes)
            if (disagreement := self._disagreement(here, there)) < 1:
                break
            self._integral, here = finer, there
            if disagreement < _DRIFT:
                break  # The finer rule is then surely good enough, and the last step checks that.
        return here

    def _disagreement(self, here: Point, there: Point) -> float:
        """Between two rules at one θ, as a multiple of what is allowed."""
        shift, gap = self._newton(there.score - here.score)[1], abs(there.deviance - here.deviance)
        return max(shift / _SAME_MAXIMUM, (gap - self._noise(here)) / _SAME_DEVIANCE) / self._clusters

    def _climb(self, here: Point, tolerance: float) -> Point:
        previous, since_fresh = inf, 0
        while self._steps < _MOST_STEPS and not self._ran_away(here):
            step, decrement = self._newton(here.score)
            slow = decrement > _SLOW_CONTRACTION * previous
            if decrement < tolerance or (slow and decrement < self._noise(here)):
                break
            detail: Detail = "exact" if since_fresh >= _STEPS_BETWEEN_EXACT else None
            if slow and decrement > 1 and since_fresh > 1:
                detail = detail or "rough"
            if detail is not None:
                self._steer_by(self._integral.at(here.theta, here.modes, detail))
                (step, decrement), since_fresh = self._newton(here.score), 0
            there = self._along(here, step)
            if there is None:
                break
            self._learn(here, there)
            here, previous, since_fresh = there, decrement, since_fresh + 1
            self._steps += 1
        return here

    def _along(self, here: Point, step: Floats) -> Point | None:
        """A point along the step that is better, if there is one."""
        longest = np.full(len(step), _LONGEST_STEP)
        longest[self._width :] = max(0.7 * np.abs(here.theta[self._width :]).max(), 0.5)
        length = 1 / max(np.abs(step / self._units / longest).max(), 1)
        promised = float(step @ here.score)
        noise = self._noise(here) + (_TRUSTED if promised < _TRUSTED else 0)
        for _ in range(_MOST_TRIALS):
            there = self._integral.at(here.theta + length * step, here.modes)
            gain = here.deviance - there.deviance
            if gain >= 0.01 * length * promised - noise:
                return there
            parabola = length * promised / (2 * length * promised - gain) if isfinite(gain) else 0.2
            length *= min(max(parabola, 0.1), 0.5)
        return None

    def _off_saddle(self, here: Point, exact: Point) -> Point | None:
        """A better point along a direction in which the likelihood bends upward, if there is one."""
        information = self._reduced(exact)
        if cholesky(information) is not None:
            return None
        lengths, values, vectors = _spectrum(information)
        if values[0] > -_BENT_DOWN:
            return None
        direction = self._embed(vectors[:, 0] / lengths / np.linalg.norm(vectors[:, 0] / lengths))
        direction *= np.copysign(1, direction @ here.score)
        for length in 0.5 * 0.25 ** np.arange(6):
            there = self._integral.at(here.theta + length * direction, here.modes)
            if there.deviance < here.deviance - 10 * _CONFIRMED - self._noise(here):
                return there
        return None

    def _newton(self, score: Floats) -> tuple[Floats, float]:
        """The step in θ, and its decrement."""
        reduced = self._subspace.reduce(score) * self._free_units
        if (factor := cholesky(self._metric)) is None:
            self._metric = positive(self._metric)
            factor = damped_cholesky(self._metric, np.eye(len(reduced)))
        step = solve(factor, reduced)
        return self._embed(step), float(step @ reduced)

    def _learn(self, here: Point, there: Point) -> None:
        """BFGS, with Powell's damping where the likelihood is flatter than was thought, or bends upward."""
        moved = (there.theta - here.theta)[self._subspace.free] / self._free_units
        change = self._subspace.reduce(here.score - there.score) * self._free_units
        expected = self._metric @ moved
        thought, found = float(moved @ expected), float(moved @ change)
        if not thought > 0:
            return
        if found < 0.2 * thought:
            change = expected + (change - expected) * 0.8 * thought / (thought - found)
        self._metric = self._metric + np.outer(change, change / (moved @ change))
        self._metric -= np.outer(expected, expected / thought)

    def _steer_by(self, point: Point) -> None:
        if point.information is not None:
            self._metric = positive(self._reduced(point))

    def _reduced(self, point: Point) -> Floats:
        assert point.information is not None
        units = self._free_units
        return np.asarray(self._subspace.reduce_form(point.information) * np.outer(units, units))

    def _embed(self, step: Floats) -> Floats:
        return self._subspace.embed(step * self._free_units) - self._subspace.embed(0 * step)

    def _ran_away(self, here: Point) -> bool:
        return bool(np.abs(here.theta[self._width :]).max() > self._largest_sd)

    @staticmethod
    def _noise(here: Point) -> float:
        return 1e-14 * abs(here.deviance) + 1e-10
