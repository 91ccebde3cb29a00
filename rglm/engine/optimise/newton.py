"""Newton's method with a line search. For a generalised linear model this is IRLS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, damped_cholesky, solve
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.objective import Evaluation, Objective

# Below this decrement, a search that has stopped gaining has met rounding error or an infinite estimate.
_NEGLIGIBLE = 1e-9
# Below this one, rounding in the deviance could hide a real gain, so a step is trusted.
_TRUSTED = 1e-5
# Old information is kept while each step with it cuts the decrement by this factor.
_GOOD_CONTRACTION = 0.03
# Where even fresh information gains less than this, the search is far from the maximum and keeps it fresh.
_SLOW_CONTRACTION = 0.1
# Toward an infinite estimate the information can become singular to rounding, and the steps then crawl.
_CRAWL = 1e-7
_CRAWLING_FROM = 60
_STEPS_FOR_INFORMATION = 5
_MOST_TRIALS = 60
_MOST_BLOCKED_STEPS = 6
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
    rest = follow_barrier(objective, ascent.theta, control)
    return replace(rest, iterations=ascent.iterations + rest.iterations)


def follow_barrier(objective: Objective, start: Floats, control: Control) -> Ascent:
    """The maximum of a bounded objective, as the limit of those with ever weaker barriers."""
    ascent, iterations = Ascent(start, inf, None, 0, False), 0
    for barrier in _BARRIERS:
        loose = Control(epsilon=barrier * (1e-2 if barrier > _BARRIERS[-1] else 1e-4))
        before, ascent = ascent.deviance, climb(objective.relaxed(barrier), ascent.theta, loose)
        iterations += ascent.iterations
        # Where no θ is valid, the deviance grows tenfold with each stiffening of the wall.
        if barrier < 1e-3 and ascent.deviance > 5 * before > 100 * objective.terrain.scale:
            return Ascent(ascent.theta, inf, None, iterations, False, True)
    inside = climb(objective, ascent.theta, control)
    if inside.converged:
        return replace(inside, iterations=iterations + inside.iterations)
    deviance = objective.relaxed(0).evaluate(ascent.theta, None).deviance
    return Ascent(ascent.theta, deviance, None, iterations, ascent.converged and isfinite(deviance), True)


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
    tolerance = control.epsilon * terrain.scale
    reuse = terrain.costly and control.maxit is None
    here = objective.evaluate(theta, None if reuse and factor is not None else "observed")
    previous, blocked = inf, 0
    secants: list[tuple[Floats, Floats]] = []
    for iteration in range(control.most_iterations + 1):
        if not isfinite(here.deviance) or (terrain.bounded and blocked >= _MOST_BLOCKED_STEPS):
            break
        if here.information is None:
            assert factor is not None
            step = _quasi_newton(factor, secants, here.score)
            decrement = float(step @ here.score)
            if decrement > _GOOD_CONTRACTION * previous or (decrement <= tolerance and not deviance_only):
                here = objective.evaluate(theta, "observed")
        if here.information is not None:
            factor, secants = _factorise(objective, theta, here.information), []
            step = solve(factor, here.score)
            decrement = float(step @ here.score)
        contraction = decrement / previous
        if decrement <= tolerance:
            return Ascent(theta + step, here.deviance - decrement, factor, max(iteration, 1), True)
        if decrement < _NEGLIGIBLE * terrain.scale and contraction > (0.2 if terrain.separable else 0.9):
            return Ascent(theta, here.deviance, factor, iteration, True)
        if iteration == control.most_iterations:
            break

        fresh = not reuse or (here.information is not None and contraction > _SLOW_CONTRACTION)
        if iteration > 0 and not deviance_only:
            coming = decrement * contraction
            # The step that is expected to arrive brings the information that the covariance needs.
            fresh |= coming <= tolerance
            # Near the maximum, fresh information arrives in two steps, where old may need many.
            distant = coming * min(contraction, 1) ** _STEPS_FOR_INFORMATION > tolerance
            fresh |= here.information is None and coming < terrain.scale and distant
        found = _search(objective, theta, here, step, decrement, fresh)
        if found is None:
            return Ascent(theta, here.deviance, factor, iteration, decrement < _TRUSTED * terrain.scale)
        gain = here.deviance - found[1].deviance
        if found[1].information is None:
            secants.append((found[0] - theta, here.score - found[1].score))
        theta, here, left_region = found
        if terrain.separable and iteration >= _CRAWLING_FROM and gain < _CRAWL * terrain.scale:
            return Ascent(theta, here.deviance, factor, iteration, True)
        previous, blocked = decrement, blocked + left_region
        if report:
            report(theta)
    return Ascent(theta, here.deviance, factor, iteration, False)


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


def _search(
    objective: Objective, theta: Floats, here: Evaluation, step: Floats, decrement: float, fresh: bool
) -> tuple[Floats, Evaluation, bool] | None:
    """A point along `step` that is valid and no worse, and whether a longer step was invalid."""
    trusted = _TRUSTED * objective.terrain.scale
    noise = trusted if decrement < trusted else 1e-13 * abs(here.deviance)
    length, left_region = 1.0, False
    for _ in range(_MOST_TRIALS):
        trial = theta + length * step
        there = objective.evaluate(trial, "observed" if fresh or length < 1 else None)
        gain = here.deviance - there.deviance
        if gain >= 0.01 * length * decrement - noise:
            return trial, there, left_region
        left_region |= not isfinite(gain)
        # Halve, or cut harder where the parabola through the two points says that the step was wild.
        parabola = length * decrement / (2 * length * decrement - gain) if isfinite(gain) else 0.5
        length *= min(max(parabola, 0.1), 0.5)
    return None
