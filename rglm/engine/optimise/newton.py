"""Newton's method with a line search. For a generalised linear model this is IRLS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, e, exp, inf, isfinite, log
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, damped_cholesky, solve
from rglm.engine.optimise.active_set import along_walls
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.objective import Evaluation, Objective, Terrain

# When to stop short of epsilon. Deviances are in units of the terrain's scale.
_NEGLIGIBLE = 1e-9
_CRAWL = 1e-7
_CRAWLING_FROM = 60
_MOST_BLOCKED_STEPS = 6

# When to pay for new information, by the contraction of a step from old and from fresh information.
_USUAL_CONTRACTION = 0.003
_GOOD_CONTRACTION = 0.03
_SLOW_CONTRACTION = 0.1

# Below this decrement, rounding in the deviance could hide a real gain, so a step is trusted.
_TRUSTED = 1e-5
_MOST_TRIALS = 60
_LONGEST_STRIDE = 6

_BARRIERS = tuple(10.0**-k for k in range(1, 11))


@dataclass(frozen=True)
class Ascent:
    """Where a search ended. `factor` is the Cholesky factor of the information that it used last."""

    theta: Floats
    deviance: float
    factor: Floats | None
    iterations: int
    converged: bool
    on_boundary: bool = False


def ascend(
    objective: Objective,
    start: Floats,
    control: Control,
    factor: Floats | None = None,
    report: Callable[[Floats], None] | None = None,
) -> Ascent:
    """The maximum, inside the valid region or on its boundary."""
    ascent = climb(objective, start, control, factor, report)
    if ascent.converged or not objective.terrain.bounded or ascent.iterations == control.maxit:
        return ascent
    rest = _by_active_set(objective, ascent.theta, control) or follow_barrier(
        objective, ascent.theta, control
    )
    return replace(rest, iterations=ascent.iterations + rest.iterations)


def _by_active_set(objective: Objective, start: Floats, control: Control) -> Ascent | None:
    found = along_walls(objective, start, control.epsilon)
    return found and _inside_or(
        Ascent(found.theta, found.deviance, None, found.iterations, True, True), objective, control
    )


def _inside_or(on_boundary: Ascent, objective: Objective, control: Control) -> Ascent:
    """The maximum, if it lies inside the valid region after all."""
    inside = climb(objective, on_boundary.theta, control)
    if not inside.converged:
        return on_boundary
    return replace(inside, iterations=on_boundary.iterations + inside.iterations)


def follow_barrier(objective: Objective, start: Floats, control: Control) -> Ascent:
    """The maximum of a bounded objective, as the limit of those with ever weaker barriers.

    It takes ten times the passes of an active set, but needs neither a valid start nor a finite maximum.
    """
    ascent, iterations = Ascent(start, inf, None, 0, False), 0
    for barrier in _BARRIERS:
        loose = Control(epsilon=barrier * (1e-2 if barrier > _BARRIERS[-1] else 1e-4))
        before, ascent = ascent.deviance, climb(objective.relaxed(barrier), ascent.theta, loose)
        iterations += ascent.iterations
        # Where no θ is valid, the deviance grows tenfold with each stiffening of the wall.
        if barrier < 1e-3 and ascent.deviance > 5 * before > 100 * objective.terrain.scale:
            return Ascent(ascent.theta, inf, None, iterations, False, True)
    deviance = objective.relaxed(0).evaluate(ascent.theta, None).deviance
    converged = ascent.converged and isfinite(deviance)
    return _inside_or(Ascent(ascent.theta, deviance, None, iterations, converged, True), objective, control)


@np.errstate(over="ignore", invalid="ignore")  # A wild step is refused by its deviance.
def climb(
    objective: Objective,
    theta: Floats,
    control: Control,
    factor: Floats | None = None,
    report: Callable[[Floats], None] | None = None,
    *,
    deviance_only: bool = False,
) -> Ascent:
    """Newton steps from `theta`, until the decrement (the gain that a step promises) is below epsilon.

    Where the information is costly, steps reuse `factor`, the last one's Cholesky factor, for as long as
    that works well. Unless only the deviance is wanted, the last step has fresh information.
    """
    terrain = objective.terrain
    goal = _Goal(control.epsilon * terrain.scale, deviance_only)
    reuse = terrain.costly and control.maxit is None
    climber = _Climber(objective, theta, factor if reuse else None)
    blocked_steps = 0
    for iteration in range(control.most_iterations + 1):
        if not isfinite(climber.here.deviance) or (terrain.bounded and blocked_steps >= _MOST_BLOCKED_STEPS):
            break
        step = climber.propose(goal)
        if step.decrement <= goal.tolerance:
            deviance = climber.here.deviance - step.decrement
            return Ascent(climber.theta + step.change, deviance, climber.factor, max(iteration, 1), True)
        if _has_stalled(step, terrain):
            return climber.stop(iteration, converged=True)
        if iteration == control.most_iterations:
            break
        refresh = not reuse or _needs_information(step, goal, terrain)
        length = _first_length(step, terrain) if control.maxit is None else 1.0
        move = _line_search(objective, climber.theta, climber.here, step, length, refresh=refresh)
        if move is None:
            return climber.stop(iteration, converged=step.decrement < _TRUSTED * terrain.scale)
        climber.take(step, move)
        if _is_crawling(move, iteration, terrain):
            return climber.stop(iteration, converged=True)
        blocked_steps += move.blocked
        if report:
            report(climber.theta)
    return climber.stop(iteration, converged=False)


class _Goal(NamedTuple):
    """The search has arrived when a decrement is within `tolerance`."""

    tolerance: float
    deviance_only: bool


class _Step(NamedTuple):
    """A proposed `change` of θ, from `fresh` information or old.

    `decrement` is the fall in deviance that it promises, and `previous` was the last step's, if any.
    """

    change: Floats
    decrement: float
    previous: float
    fresh: bool

    @property
    def contraction(self) -> float:
        """Near 0 while the search converges quickly, and near 1 if it gets nowhere."""
        return self.decrement / self.previous


class _Move(NamedTuple):
    """A step that was taken, times `length`. It was `blocked` if a longer one left the valid region."""

    theta: Floats
    length: float
    there: Evaluation
    gain: float
    blocked: bool


class _Climber:
    """Where a search stands, and what it knows of the curvature there.

    That is `factor`, from the latest information, and `secants`: how θ and the score have changed since.
    """

    def __init__(self, objective: Objective, theta: Floats, factor: Floats | None) -> None:
        self.theta, self.factor = theta, factor
        self.here = objective.evaluate(theta, "observed" if factor is None else None)
        self._objective = objective
        self._secants: list[tuple[Floats, Floats]] = []
        self._previous = inf

    def propose(self, goal: _Goal) -> _Step:
        """The step from old information if that will do, and else from the information here."""
        if self.here.information is None:
            assert self.factor is not None
            step = self._step(_quasi_newton(self.factor, self._secants, self.here.score))
            if not _is_too_old(step, goal):
                return step
            self.here = self._objective.evaluate(self.theta, "observed")
        assert self.here.information is not None
        self.factor, self._secants = _factorise(self._objective, self.theta, self.here.information), []
        return self._step(solve(self.factor, self.here.score))

    def take(self, step: _Step, move: _Move) -> None:
        if move.there.information is None:
            self._secants.append((move.theta - self.theta, self.here.score - move.there.score))
        self.theta, self.here = move.theta, move.there
        # A stride stands for several steps, and the contraction is that of the last of them.
        self._previous = step.decrement * exp(1 - max(move.length, 1))

    def stop(self, iterations: int, *, converged: bool) -> Ascent:
        return Ascent(self.theta, self.here.deviance, self.factor, iterations, converged)

    def _step(self, change: Floats) -> _Step:
        fresh = self.here.information is not None
        return _Step(change, float(change @ self.here.score), self._previous, fresh)


def _has_stalled(step: _Step, terrain: Terrain) -> bool:
    """Whether a tiny decrement has stopped shrinking fast, at rounding error or an infinite estimate."""
    # Toward an infinite estimate each decrement is about 1/e of the last.
    stalled = 0.2 if terrain.separable else 0.9
    return step.decrement < _NEGLIGIBLE * terrain.scale and step.contraction > stalled


def _first_length(step: _Step, terrain: Terrain) -> float:
    """Toward an infinite estimate every step is the same, so one stride can stand for several."""
    is_steady = step.fresh and abs(step.contraction * e - 1) < 0.15 and step.decrement < terrain.scale
    if not (is_steady and terrain.separable):
        return 1.0
    return min(max(log(2 * step.decrement / (_NEGLIGIBLE * terrain.scale)), 1), _LONGEST_STRIDE)


def _is_crawling(move: _Move, iteration: int, terrain: Terrain) -> bool:
    """Toward an infinite estimate the information can become singular to rounding, and steps gain nothing."""
    return terrain.separable and iteration >= _CRAWLING_FROM and move.gain < _CRAWL * terrain.scale


def _is_too_old(step: _Step, goal: _Goal) -> bool:
    """Whether old information has stopped working, or would become the covariance."""
    is_last = step.decrement <= goal.tolerance
    return step.contraction > _GOOD_CONTRACTION or (is_last and not goal.deviance_only)


def _needs_information(step: _Step, goal: _Goal, terrain: Terrain) -> bool:
    """Whether to ask for the information at the end of this step, so that no second pass is made for it."""
    if step.fresh and step.contraction > _SLOW_CONTRACTION:
        return True  # The maximum is far away, and the information still changes with each step.
    if goal.deviance_only:
        return False
    if step.previous == inf:
        contraction = _USUAL_CONTRACTION
    else:  # Newton's method squares the contraction.
        contraction = step.contraction**2 if step.fresh else step.contraction
    next_decrement = step.decrement * contraction
    if not goal.tolerance < next_decrement < inf:
        return True  # This step should arrive, and the covariance needs the information there.
    # With fresh information, half as many steps would be left.
    steps_left = log(goal.tolerance / next_decrement) / log(contraction)
    return ceil(steps_left) - ceil(steps_left / 2) > terrain.information_cost


def _quasi_newton(factor: Floats, secants: list[tuple[Floats, Floats]], score: Floats) -> Floats:
    """The step with old information, corrected by how the score has changed along the steps since (BFGS)."""
    if not secants:
        return solve(factor, score)
    *earlier, (moved, change) = secants
    if (curvature := moved @ change) <= 0:
        return _quasi_newton(factor, earlier, score)
    share = moved @ score / curvature
    step = _quasi_newton(factor, earlier, score - share * change)
    return np.asarray(step + (share - change @ step / curvature) * moved)


def _factorise(objective: Objective, theta: Floats, observed: Floats) -> Floats:
    """Observed information converges fastest, but away from the maximum it may not point uphill."""
    if (factor := cholesky(observed)) is not None:
        return factor
    terrain = objective.terrain
    expected = observed if terrain.canonical else objective.evaluate(theta, "expected").information
    assert expected is not None
    return damped_cholesky(expected, terrain.reference)


def _line_search(
    objective: Objective, theta: Floats, here: Evaluation, step: _Step, length: float, *, refresh: bool
) -> _Move | None:
    """A point along the step that is valid and no worse. A shortened step always brings information."""
    trusted, decrement = _TRUSTED * objective.terrain.scale, step.decrement
    noise = trusted if decrement < trusted else 1e-13 * abs(here.deviance)
    blocked = False
    for _ in range(_MOST_TRIALS):
        trial = theta + length * step.change
        there = objective.evaluate(trial, "observed" if refresh or length != 1 else None)
        gain = here.deviance - there.deviance
        if gain >= 0.01 * length * decrement - noise:
            return _Move(trial, length, there, gain, blocked)
        blocked |= not isfinite(gain)
        # Halve, or cut harder where the parabola through the two points says that the step was wild.
        parabola = length * decrement / (2 * length * decrement - gain) if isfinite(gain) else 0.5
        length *= min(max(parabola, 0.1), 0.5)
    return None
