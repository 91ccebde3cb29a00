"""Profile-likelihood limits: where the deviance, minimised over all else, has risen by a set amount."""

from math import inf, isfinite, sqrt

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, damped_cholesky, inverse
from rglm.engine.optimise.active_set import furthest_along_walls
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.likelihood import Likelihood, Submodel
from rglm.engine.optimise.newton import climb
from rglm.errors import RglmError

# In half-widths of the interval. A limit errs by about the square of the last step, times the relative error
# of the information. The ratio of that step to the one before estimates this error.
_LIMIT_ERROR = 1e-9
# Where passes are dear, intervals are narrow, and this saves one pass in two.
_COSTLY_LIMIT_ERROR = 3e-7
_GOOD_CONTRACTION = 0.03
_MOST_STEPS = 25
_MOST_DOUBLINGS = 40


def profile_limit(likelihood: Likelihood, weights: Floats, estimate: float, side: int, rise: float) -> float:
    """The lower (`side` −1) or upper (+1) limit of `weights @ θ`, whose estimate may be infinite or NaN."""
    if np.isnan(rise):
        return np.nan
    if np.isnan(estimate) or estimate == side * inf:
        return side * inf
    if not weights.any() or not rise:
        return estimate
    if isfinite(estimate) and likelihood.is_regular:
        limit = _by_newton(likelihood, weights, side, rise)
        if limit is not None:
            return limit
    maximum = likelihood.maximum
    if maximum.separation is None:
        theta = furthest_along_walls(maximum.objective, maximum.theta, side * weights, maximum.deviance, rise)
        if theta is not None:
            return float(weights @ theta)
    return _by_bracketing(likelihood, weights, estimate, side, rise)


def _by_newton(likelihood: Likelihood, weights: Floats, side: int, rise: float) -> float | None:
    """Venzon and Moolgavkar (1988): step to the extreme point of the local quadratic's contour."""
    maximum = likelihood.maximum
    objective, covariance, theta = maximum.limit, maximum.covariance, maximum.theta
    separation = maximum.separation
    free = np.s_[:, :] if separation is None else np.ix_(separation.free, separation.free)
    score, room = np.zeros(len(theta)), rise
    previous, fresh = None, not objective.terrain.costly
    tolerance = _COSTLY_LIMIT_ERROR if objective.terrain.costly else _LIMIT_ERROR
    for _ in range(_MOST_STEPS):
        uphill, outward = covariance @ score, covariance @ weights
        squared_reach = (room + uphill @ score) / (outward @ weights)
        if not 0 < squared_reach < inf:
            return None
        reach = side * sqrt(squared_reach)
        step = uphill + reach * outward
        theta = theta + step
        squared_step = float(step @ (score + reach * weights)) / rise
        contraction = 1 if previous is None else abs(squared_step) / previous
        if squared_step * sqrt(min(contraction, 1)) < tolerance:
            return float(weights @ theta)
        fresh |= previous is not None and contraction > _GOOD_CONTRACTION
        previous = squared_step
        deviance, score, information = objective.evaluate(theta, "observed" if fresh else None)
        room = maximum.deviance + rise - deviance
        if information is not None:
            if (factor := cholesky(information[free])) is None:
                return None
            covariance = np.zeros_like(covariance)
            covariance[free] = inverse(factor)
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
