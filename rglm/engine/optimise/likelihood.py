"""A maximised likelihood, and its maximum under linear constraints: the root of every sub-model."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rglm.arrays import Floats
from rglm.engine.matrix.solve import cholesky, damped_cholesky, solve
from rglm.engine.optimise.active_set import along_walls
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.maximum import Maximum, project
from rglm.engine.optimise.newton import ascend, climb, follow_barrier
from rglm.engine.optimise.objective import Restricted, Subspace
from rglm.errors import RglmError

# The deviance at a maximum errs only to second order, so sub-models stop sooner than fits.
_SUBMODEL = Control(epsilon=1e-10)
# A step that promises less than this share of a large rise is added to it without being checked.
_SHARE_OF_RISE = 1e-6
_NO_RISE = 1e-3
# In units of `rough_from`: what the last step of a rough search may promise, and the least rise it may find.
_ROUGH_STEP, _ROUGH_RISE = 0.2, 1.5


class Submodel(NamedTuple):
    """`rise` is how far its deviance lies above the model's: infinite if no valid θ was found, and only an
    upper bound unless it has `converged`. `at_limit`: the model's separated rows are at their limits, and
    `theta` is the finite part.
    """

    theta: Floats
    rise: float
    converged: bool = True
    at_limit: bool = True


@dataclass(frozen=True)
class Likelihood:
    """`dispersion` scales the deviance and has `df` degrees of freedom, infinite if it is known.

    Profile limits use t on `profile_df`. As in R, that is as a rule the normal distribution. With
    `wald_first`, Wald's method is the default for all that is finite, since it can allow for few clusters.
    """

    maximum: Maximum
    dispersion: float = 1.0
    df: float = inf
    penalised: bool = False
    profile_df: float = inf
    wald_first: bool = False

    @property
    def is_regular(self) -> bool:
        """Whether Newton's steps from the maximum will follow a profile."""
        return not self.maximum.on_boundary

    def scaled(self, deviances: ArrayLike) -> Floats:
        """In units of the dispersion, which is zero for a perfect fit."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.divide(deviances, self.dispersion))

    def under(self, constraints: Floats, near: Floats | None = None) -> Submodel:
        """The maximum where `constraints @ θ` is zero, for independent constraints."""
        found = self.held(constraints, np.zeros(len(constraints)), near)
        if not found.converged:
            raise RglmError(
                "A sub-model that this test needs did not converge. Use a Wald test, or a simpler model."
            )
        return found

    def held(
        self, constraints: Floats, values: Floats, near: Floats | None = None, *, rough_from: float = inf
    ) -> Submodel:
        """The maximum where `constraints @ θ = values`, sought from `near`.

        Of a rise above `rough_from`, the caller needs to know only that it is.
        """
        maximum = self.maximum
        if not len(constraints):
            return Submodel(maximum.theta, 0.0)
        separation = maximum.separation
        # A constraint on finite estimates leaves the separated rows at their limits.
        finite = separation is None or not separation.limits(constraints).any()
        restricted, subspace = self._restrict(constraints, values, at_limit=finite)
        terrain = maximum.objective.terrain
        reference = terrain.reference

        starts = []
        information = maximum.information if separation is None and not maximum.on_boundary else None
        if near is not None or finite:
            metric = reference if information is None else information
            starts.append(project(subspace, maximum.theta if near is None else near, metric))
        if starts and information is not None and (terrain.costly or terrain.remote):
            factor = cholesky(subspace.reduce_form(information))
            away = subspace.embed(starts[0]) - maximum.theta
            expected_rise = float(away @ information @ away)
            is_rough = expected_rise > 2 * rough_from
            last_step = _ROUGH_STEP * rough_from if is_rough else _SHARE_OF_RISE * expected_rise
            control = Control(max(_SUBMODEL.epsilon, last_step / terrain.scale))
            quick = climb(restricted, starts[0], control, factor, deviance_only=True)
            rise = quick.deviance - maximum.deviance
            if quick.converged and (not is_rough or rise > _ROUGH_RISE * rough_from):
                return Submodel(subspace.embed(quick.theta), rise)
        if separation is None:
            start = maximum.theta if near is None else near
            if found := along_walls(maximum.objective, start, _SUBMODEL.epsilon, subspace):
                return Submodel(found.theta, found.deviance - maximum.deviance)
        starts.append(project(subspace, maximum.neutral, reference))
        starts.sort(key=lambda start: restricted.evaluate(start, None).deviance)
        # Beside a maximum on the boundary, plain steps would only run into it again.
        search = follow_barrier if maximum.on_boundary else ascend
        for start in starts:
            ascent = search(restricted, start, _SUBMODEL)
            if ascent.converged:
                break
        rise = ascent.deviance - maximum.deviance
        # A sub-model that is as separated as the model crawls toward a rise of zero, and cannot pass it.
        arrived = ascent.converged or rise == inf or (not finite and rise < _NO_RISE * terrain.scale)
        return Submodel(subspace.embed(ascent.theta), rise, arrived, finite)

    def score_statistic(self, submodel: Submodel, within: Floats | None = None) -> float:
        """Rao's statistic at a sub-model, unscaled, against the model under the constraints `within`."""
        within = np.empty((0, len(submodel.theta))) if within is None else within
        objective, subspace = self._restrict(within, np.zeros(len(within)), at_limit=submodel.at_limit)
        deviance, score, information = objective.evaluate(submodel.theta[subspace.free], "expected")
        if information is None or not isfinite(deviance):
            return np.nan
        return float(score @ solve(damped_cholesky(information, objective.terrain.reference), score))

    def _restrict(
        self, constraints: Floats, values: Floats, *, at_limit: bool
    ) -> tuple[Restricted, Subspace]:
        maximum, objective = self.maximum, self.maximum.objective
        if maximum.separation is not None and at_limit:
            pinned = np.delete(np.eye(len(maximum.theta)), maximum.separation.free, axis=0)
            constraints, values = np.vstack([constraints, pinned]), np.r_[values, np.zeros(len(pinned))]
            objective = maximum.limit
        subspace = Subspace.where(constraints, values, objective.terrain.reference)
        return Restricted(objective, subspace), subspace
