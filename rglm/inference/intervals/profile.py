"""Profile-likelihood limits: where the deviance, minimised over all else, has risen by a set amount."""

from collections.abc import Callable
from math import inf, isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import damped_cholesky, inverse
from rglm.engine.optimise.active_set import furthest_along_walls
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.likelihood import Likelihood, Submodel
from rglm.engine.optimise.newton import climb
from rglm.errors import RglmError
from rglm.inference.intervals.expansion import Expansion, inverse_where_free

# In half-widths of the interval. A limit errs by about the square of the last step, times the relative error
# of the information. The ratio of that step to the one before estimates this error.
_LIMIT_ERROR = 1e-9
# Where passes are dear, intervals are narrow, and this saves one pass in two.
_COSTLY_LIMIT_ERROR = 3e-7
# An expansion's estimate of its error is as a rule ten times too large, and seldom too small.
_EXPANSION_ERROR = 1e-6
_GOOD_CONTRACTION = 0.03
# t² + ct³ has a curvature that is 3ct above its first, as a share.
_CURVATURE_CHANGE = 3
_MOST_STEPS = 25
_MOST_DOUBLINGS = 40


class _Found(NamedTuple):
    """A point on a profile, and how far its deviance lies above the model's."""

    theta: Floats
    rise: float


def profile_limit(
    likelihood: Likelihood,
    weights: Floats,
    estimate: float,
    side: int,
    rise: float,
    expansion: Expansion | None = None,
) -> float:
    """The lower (`side` −1) or upper (+1) limit of `weights @ θ`, whose estimate may be infinite or NaN."""
    if np.isnan(rise):
        return np.nan
    if np.isnan(estimate) or estimate == side * inf:
        return side * inf
    if not weights.any() or not rise:
        return estimate

    def to_contour(lowest: float, _: float, variance: float) -> float:
        return side * sqrt((rise - lowest) / variance) if rise > lowest else nan

    if expansion is not None and expansion.is_a_guide(side):
        t = expansion.crossing(side)
        if expansion.is_within(t, _EXPANSION_ERROR):
            return float(weights @ expansion.theta(t))
        if found := _by_newton(likelihood, weights, to_contour, (expansion, t)):
            return float(weights @ found.theta)
    if (
        isfinite(estimate)
        and likelihood.is_regular
        and (found := _by_newton(likelihood, weights, to_contour))
    ):
        return float(weights @ found.theta)
    maximum = likelihood.maximum
    if maximum.separation is None:
        theta = furthest_along_walls(maximum.objective, maximum.theta, side * weights, maximum.deviance, rise)
        if theta is not None:
            return float(weights @ theta)
    return _by_bracketing(likelihood, weights, estimate, side, rise)


def rise_at_zero(
    likelihood: Likelihood, weights: Floats, rough_from: float, expansion: Expansion | None = None
) -> float:
    """How far the deviance rises if `weights @ θ` is held at zero; see `Likelihood.held`."""
    if expansion is not None:
        t = -float(weights @ likelihood.maximum.theta) / float(weights @ expansion.line)
        rise = expansion.height(t) * expansion.rise
        if expansion.is_a_guide(t):
            is_vast = rise > rough_from and expansion.least_height(t) * expansion.rise > rough_from
            if is_vast or expansion.is_within(t, _EXPANSION_ERROR):
                return rise
            start = expansion, t
            if found := _by_newton(
                likelihood, weights, lambda _, centre, variance: -centre / variance, start
            ):
                return found.rise
    # Zero can be absurdly far off, as for an intercept at year 0. That must not cost the other tests.
    held = likelihood.held(weights[None], np.zeros(1), rough_from=rough_from)
    return held.rise if held.converged else nan


def _to_zero(_: float, value: float, variance: float) -> float:
    return -value / variance


def _by_newton(
    likelihood: Likelihood,
    weights: Floats,
    reach_of: Callable[[float, float, float], float],
    start: tuple[Expansion, float] | None = None,
) -> _Found | None:
    """Venzon and Moolgavkar (1988): step to the point that is sought on the local quadratic's own profile.

    That is the quadratic's lowest point, plus a multiple of the contrast's covariances with θ. `reach_of`
    gives the multiple from the rise there, the contrast's value there, and its variance.
    """
    maximum = likelihood.maximum
    objective, covariance, theta = maximum.limit, maximum.covariance, maximum.theta
    score, rise = np.zeros(len(theta)), 0.0
    previous, first_contraction, fresh = inf, 1.0, not objective.terrain.costly
    tolerance = _COSTLY_LIMIT_ERROR if objective.terrain.costly else _LIMIT_ERROR
    if start is not None:
        expansion, t = start
        covariance, theta = expansion.covariance, expansion.theta(t)
        first_contraction = (_CURVATURE_CHANGE * expansion.correction(t)) ** 2
        deviance, score, _ = objective.evaluate(theta, None)
        rise = deviance - maximum.deviance
    for _ in range(_MOST_STEPS):
        uphill, outward = covariance @ score, covariance @ weights
        lowest, variance = rise - float(uphill @ score), float(outward @ weights)
        if not (isfinite(lowest) and variance > 0):
            return None
        reach = reach_of(lowest, float(weights @ (theta + uphill)), variance)
        if not 0 < (goal := lowest + reach * reach * variance) < inf:
            return None
        step = uphill + reach * outward
        theta = theta + step
        squared_step = abs(float(step @ (score + reach * weights))) / goal
        contraction = first_contraction if previous == inf else squared_step / previous
        if squared_step * sqrt(min(contraction, 1)) < tolerance:
            return _Found(theta, goal)
        fresh |= previous < inf and contraction > _GOOD_CONTRACTION
        previous = squared_step
        deviance, score, information = objective.evaluate(theta, "observed" if fresh else None)
        rise = deviance - maximum.deviance
        if information is not None:
            if (renewed := inverse_where_free(maximum, information)) is None:
                return None
            covariance = renewed
    return None


def _by_bracketing(likelihood: Likelihood, weights: Floats, estimate: float, side: int, rise: float) -> float:
    from scipy.optimize import brentq

    maximum = likelihood.maximum
    near = maximum.theta if isfinite(estimate) else _finite_point(likelihood, rise)
    reference = maximum.objective.terrain.reference
    # The usual size of a standard error; the real one can be zero on a boundary, or infinite.
    unit = sqrt(rise * weights @ inverse(damped_cholesky(reference, reference)) @ weights)

    inner = float(weights @ near)
    tried = {inner: Submodel(near, 0.0)} if isfinite(estimate) else {}

    def excess(value: float) -> float:
        nonlocal near
        if value not in tried:
            tried[value] = likelihood.held(weights[None], np.array([value]), near)
        found = tried[value]
        if found.converged and found.rise < rise:
            near = found.theta
        # The root makes the function nearly straight; the cap stands in where no θ is valid.
        return min(sqrt(max(found.rise, 0) / rise), 10) - 1

    for doubling in range(_MOST_DOUBLINGS):
        outer = inner + side * unit * 2.0**doubling
        if excess(outer) >= 0:
            break
        inner = outer
    else:
        return side * inf
    limit = inner if excess(inner) >= 0 else float(brentq(excess, inner, outer, xtol=1e-8 * unit))
    # A search that failed can show that a value is inside the interval, but not that it is outside.
    outside = min(
        (value for value in tried if tried[value].rise >= rise), key=lambda value: abs(value - limit)
    )
    if not tried[outside].converged:
        raise RglmError(
            "The profile likelihood could not be followed to its limit. Use Wald intervals: "
            'confint_default(m), or ci="wald" in a table.'
        )
    return limit


def _finite_point(likelihood: Likelihood, rise: float) -> Floats:
    """Under separation, a moderate θ whose deviance is within `rise` of the limit."""
    maximum = likelihood.maximum
    objective = maximum.objective.relaxed(1e-3) if maximum.on_boundary else maximum.objective
    return climb(objective, maximum.neutral, Control(epsilon=rise / 100)).theta
