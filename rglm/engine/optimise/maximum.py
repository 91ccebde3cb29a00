"""The maximum of a likelihood, whether it lies inside the parameter space, on its boundary or at infinity."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite
from typing import TypeAlias

import numpy as np

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.engine.matrix.solve import damped_cholesky, inverse
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.newton import Ascent, ascend
from rglm.engine.optimise.objective import Objective, Restricted, Subspace
from rglm.engine.optimise.separation import Separation, information_vanished

# Given where a suspect search stopped: the separation and the objective's limit along it, if there is one.
Separate: TypeAlias = Callable[[Floats], tuple[Separation, Objective] | None]


@dataclass(frozen=True)
class Maximum:
    """`covariance` is the inverse of the expected information, without any dispersion.

    Under separation `theta` and `covariance` are the finite part: that of `limit`, the objective as it is
    infinitely far along the separating direction. Otherwise `limit` is `objective`. `deviance` has the
    objective's constant. `neutral` is a safe place to start another search.
    """

    objective: Objective
    limit: Objective
    neutral: Floats
    theta: Floats
    deviance: float
    covariance: Floats
    iterations: int
    converged: bool
    on_boundary: bool = False
    separation: Separation | None = None

    @cached_property
    def information(self) -> Floats:
        """The inverse of `covariance`. It does not exist under separation."""
        return inverse(damped_cholesky(self.covariance, np.diag(self.covariance.diagonal())))


def conclude(objective: Objective, neutral: Floats, ascent: Ascent, separate: Separate | None) -> Maximum:
    """The maximum that a search has found, or was heading for."""
    terrain = objective.terrain
    maximum = _at(objective, neutral, ascent)
    # On a boundary the information is too uneven to show a direction in which it has vanished.
    readable = ascent.converged and not ascent.on_boundary
    suspect = not readable or information_vanished(maximum.covariance, terrain.reference)
    if not suspect or separate is None:
        return maximum
    if (found := separate(ascent.theta)) is None:
        return maximum
    separation, limit = found
    finite = Subspace.of_columns(separation.free, len(neutral))
    restricted = Restricted(limit, finite)
    if readable:
        start = _same_for_others(separation, finite, ascent.theta)
    else:
        start = project(finite, neutral, limit.terrain.reference)
    if not isfinite(restricted.evaluate(start, None).deviance):
        start = _same_for_others(separation, finite, neutral)
    part = _at(restricted, start, ascend(restricted, start, Control()))
    covariance = np.zeros_like(maximum.covariance)
    covariance[np.ix_(finite.free, finite.free)] = part.covariance
    return replace(
        part,
        objective=objective,
        limit=limit,
        neutral=neutral,
        theta=finite.embed(part.theta),
        covariance=covariance,
        iterations=ascent.iterations + part.iterations,
        # A true limit is no worse than any point on the way to it.
        converged=part.converged and part.deviance <= ascent.deviance + 1e-3 * terrain.scale,
        separation=separation,
    )


def _same_for_others(separation: Separation, finite: Subspace, theta: Floats) -> Floats:
    """The free entries that give every row but the separated ones the same predictor as θ does."""
    null = separation.null
    return np.asarray(theta - null @ np.linalg.lstsq(null[finite.tied], theta[finite.tied])[0])[finite.free]


def project(subspace: Subspace, theta: Floats, metric: Floats) -> Floats:
    """The free entries of the point of the subspace that is nearest to θ."""
    origin = subspace.embed(np.zeros(len(subspace.free)))
    return np.asarray(
        np.linalg.solve(subspace.reduce_form(metric), subspace.reduce(metric @ (theta - origin)))
    )


def _at(objective: Objective, neutral: Floats, ascent: Ascent) -> Maximum:
    factor, terrain = ascent.factor, objective.terrain
    if factor is None or not terrain.canonical:
        source = objective.relaxed(0) if ascent.on_boundary else objective
        expected = source.evaluate(ascent.theta, "expected").information
        factor = damped_cholesky(0 * terrain.reference if expected is None else expected, terrain.reference)
    return Maximum(
        objective,
        objective,
        neutral,
        ascent.theta,
        ascent.deviance,
        inverse(factor),
        ascent.iterations,
        ascent.converged,
        ascent.on_boundary,
    )
