"""The marginal likelihood as the engine sees it: an objective, its maximum, and its sub-models."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np
from scipy import linalg

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.engine.matrix.solve import damped_cholesky, inverse
from rglm.engine.optimise.likelihood import Likelihood, Submodel
from rglm.engine.optimise.maximum import Maximum, project
from rglm.engine.optimise.objective import Evaluation, Subspace, Terrain
from rglm.engine.optimise.separation import Separation
from rglm.families.derivatives import Information
from rglm.models.multilevel.likelihood.effects import RandomEffects
from rglm.models.multilevel.likelihood.integral import FixedPart, Integral, Point
from rglm.models.multilevel.likelihood.laplace import Expansion, Laplace
from rglm.models.multilevel.likelihood.quadrature import Quadrature, Runs
from rglm.models.multilevel.likelihood.search import LARGEST_SD, Search, Summit, positive
from rglm.threads import serial_blas

# No search starts with a standard deviation much below this.
_LEAST_START = 0.1
# A parameter is zero if that costs no more deviance than this. Only one below `_SMALL` is tried.
_NO_LOSS = 1e-8
_SMALL = 0.02
_NO_RISE = 1e-3
# Beyond this standard deviation even the finest rule's error can make a peak on a likelihood that has none.
_LARGEST_TRUSTED = 25.0
_LARGEST_BY_REQUEST = 1000.0


@dataclass(frozen=True)
class Marginal:
    """An `Objective`. `modes` are those at the maximum, from which others are sought."""

    integral: Laplace | Quadrature
    terrain: Terrain
    modes: Floats | None

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        point = self.integral.at(theta, self.modes, "exact" if information else None)
        if information == "expected" and point.information is not None:
            return Evaluation(point.deviance, point.score, positive(point.information))
        return Evaluation(point.deviance, point.score, point.information)

    def relaxed(self, barrier: float) -> "Marginal":
        return self


@dataclass(frozen=True, kw_only=True)
class MarginalLikelihood(Likelihood):
    """`integral` leaves out any separated rows. `gain` is how far the deviance is below the GLM's."""

    integral: Laplace | Quadrature
    effects: RandomEffects
    summit: Point
    gain: float
    largest_sd: float

    @property
    def parameters(self) -> Floats:
        """Those of the variances."""
        return self.maximum.theta[self.integral.fixed.width :]

    @property
    def finest(self) -> Laplace | Quadrature:
        """The rule that gave the estimates."""
        return self.integral.finer() or self.integral

    @property
    def is_regular(self) -> bool:
        """Along a profile, a variance of zero may become a saddle, at which Newton's steps would stay."""
        return all(self.parameters[term.diagonal].all() for term in self.effects.terms)

    @serial_blas()
    def held(
        self, constraints: Floats, values: Floats, near: Floats | None = None, *, rough_from: float = np.inf
    ) -> Submodel:
        maximum, integral, summit = self.maximum, self.integral, self.summit
        if not len(constraints):
            return Submodel(maximum.theta, 0.0)
        separation = maximum.separation
        finite = separation is None or not separation.limits(constraints).any()
        if not finite:
            integral = replace(integral, fixed=replace(integral.fixed, direction=None))
        width, reference = integral.fixed.width, maximum.objective.terrain.reference
        subspace = self._restrict(constraints, values, at_limit=finite)[1]
        information = summit.information if separation is None else None
        origin = maximum.theta if near is None else near
        theta = subspace.embed(project(subspace, origin, reference if information is None else information))
        if np.abs(theta - origin)[width:].max() > 0.3 * np.abs(origin[width:]).max():
            # So far away the information no longer says how the variances follow.
            theta, information = subspace.embed(project(subspace, origin, reference)), None
        start = off_zero(summit._replace(theta=theta, information=information), self.effects, subspace.free)
        found = Search(integral, subspace, integral.fixed.units, self.largest_sd).run(start, confirm=False)
        rise = found.point.deviance - maximum.deviance
        arrived = found.converged or rise == inf or (not finite and rise < _NO_RISE)
        return Submodel(found.point.theta, rise, arrived, finite)

    @cached_property
    def mode(self) -> Expansion:
        """At the most likely effects."""
        with serial_blas(), np.errstate(all="ignore"):
            return Laplace(self.integral.fixed, self.effects).mode(self.maximum.theta, self.summit.modes)

    @cached_property
    def tangents(self) -> Floats:
        """How each of them follows each entry of θ."""
        laplace = Laplace(self.integral.fixed, self.effects)
        with serial_blas():
            return np.column_stack(
                [laplace.tangent(self.mode, unit) for unit in np.eye(len(self.maximum.theta))]
            )

    @property
    def effective_effects(self) -> float:
        """How many parameters the effects amount to, after shrinkage."""
        cells = self.effects.cells
        unexplained = np.empty(cells.effects)
        unexplained[cells.places] = np.einsum("iic->ic", self.mode.factorised.covariances())
        return float((1 - unexplained).sum())


def off_zero(start: Point, effects: RandomEffects, free: Ints) -> Point:
    """With no free standard deviation at zero, where a search could not tell a saddle from a peak."""
    width = len(start.theta) - effects.parameter_count
    diagonal = width + np.concatenate([term.diagonal for term in effects.terms])
    stuck = np.intersect1d(diagonal[np.abs(start.theta[diagonal]) < _SMALL], free)
    if not len(stuck):
        return start
    theta = start.theta.copy()
    theta[stuck] = _LEAST_START
    return start._replace(theta=theta, information=None)


def maximise(
    fixed: FixedPart, plain: Maximum, effects: RandomEffects, points: int | None
) -> MarginalLikelihood:
    """From the `plain` maximum, without random effects. `points` is the number for one intercept, or None."""
    integral: Laplace | Quadrature = Laplace(fixed, effects)
    flat = np.r_[plain.theta, np.zeros(effects.parameter_count)]
    flat_deviance, start, variance_reference = _start(Laplace(fixed, effects), flat)
    if effects.single_intercept and points != 1:
        runs = Runs.of(fixed.rows, effects.cell)
        integral = Quadrature.as_needed(fixed, runs) if points is None else Quadrature(fixed, runs, points)

    separation = None if plain.separation is None else _extended(plain.separation, effects.parameter_count)
    free = np.arange(len(flat)) if separation is None else separation.free
    # Laplace's approximation can have a peak far out, where the integral has none. It is had only by asking.
    largest_sd = _LARGEST_BY_REQUEST if points == 1 else LARGEST_SD
    search = Search(integral, Subspace.of_columns(free, len(flat)), fixed.units, largest_sd)
    summit = search.run(Point(start, inf, 0 * start, None), confirm=True)
    if summit.converged and summit.point.deviance > flat_deviance - _NO_LOSS:
        # The likelihood can have a second, higher peak at or near no variance at all.
        summit = search.run(Point(flat, inf, 0 * start, None), confirm=True)
    if points is None and np.abs(summit.point.theta[fixed.width :]).max() > _LARGEST_TRUSTED:
        summit = replace(summit, converged=False)
    assert isinstance(summit.integral, Laplace | Quadrature)
    point = summit.point
    if summit.converged:
        point = _with_positive_roots(_with_exact_zeros(summit, fixed.width), effects)

    reference = linalg.block_diag(plain.objective.terrain.reference, variance_reference)
    covariance = np.zeros_like(reference)
    if summit.converged and point.information is not None:
        information, among = positive(point.information), np.ix_(free, free)
        covariance[among] = inverse(damped_cholesky(positive(point.information[among]), reference[among]))
        point = point._replace(information=information)
    terrain = Terrain(reference, costly=True, canonical=False, separable=True)
    limit = Marginal(summit.integral.finer() or summit.integral, terrain, point.modes)
    whole = replace(limit, integral=replace(limit.integral, fixed=replace(fixed, direction=None)))
    maximum = Maximum(
        objective=whole,
        limit=limit,
        neutral=np.r_[plain.neutral, start[fixed.width :]],
        theta=point.theta,
        deviance=point.deviance,
        covariance=covariance,
        iterations=summit.iterations,
        converged=summit.converged,
        separation=separation,
    )
    gain = flat_deviance - point.deviance if point.theta[fixed.width :].any() else 0.0
    return MarginalLikelihood(
        maximum,
        wald_first=True,
        integral=summit.integral,
        effects=effects,
        summit=point,
        gain=gain,
        largest_sd=largest_sd,
    )


def _start(laplace: Laplace, flat: Floats) -> tuple[float, Floats, Floats]:
    """The deviance with no variance; a θ from how the clusters' residuals scatter there; and the usual size
    of the variance parameters' information."""
    effects, width = laplace.effects, laplace.fixed.width
    with np.errstate(all="ignore"):
        residuals = laplace.mode(flat)
    start, sizes = flat.copy(), np.ones(effects.parameter_count)
    for term in effects.terms:
        clusters = effects.clusters(term.level)
        sizes[term.parameters] = clusters.max() + 1
        for column, parameter in zip(term.columns, term.diagonal, strict=True):
            scores = np.bincount(clusters, residuals.scores[column])
            curvatures = np.bincount(clusters, residuals.curvatures[column, column]) + 1e-8
            excess = (scores**2 / curvatures - (curvatures > 1e-7)).sum() / curvatures.sum()
            start[width + parameter] = np.sqrt(np.log1p(max(excess, _LEAST_START**2)))
    return 2 * residuals.loss, start, np.diag(sizes)


def _extended(separation: Separation, count: int) -> Separation:
    """For a θ with this many more entries, all finite."""
    width = len(separation.direction)
    return replace(
        separation,
        direction=np.pad(separation.direction, (0, count)),
        null=np.pad(separation.null, ((0, count), (0, 0))),
        free=np.r_[separation.free, width + np.arange(count)],
        lengths=np.r_[separation.lengths, np.ones(count)],
    )


def _with_positive_roots(point: Point, effects: RandomEffects) -> Point:
    """An effect and its mirror image are the same model. Imputations must agree on which, to be averaged."""
    assert point.modes is not None
    assert point.information is not None
    width = len(point.theta) - effects.parameter_count
    signs, of_effects = np.ones(len(point.theta)), np.ones(sum(effects.cells.widths))
    for term in effects.terms:
        of_effects[term.effects] = np.where(point.theta[width + term.diagonal] < 0, -1, 1)
        signs[width + term.parameters] = of_effects[term.effects][np.tril_indices(term.width)[1]]
    modes = point.modes * of_effects.repeat(np.repeat(effects.cells.counts, effects.cells.widths))
    information = point.information * np.outer(signs, signs)
    return Point(point.theta * signs, point.deviance, point.score * signs, modes, information)


def _with_exact_zeros(summit: Summit, width: int) -> Point:
    """The search only nears a variance of zero or a correlation of 1. Put it there."""
    point = summit.point
    integral: Integral = summit.integral.finer() or summit.integral
    for k in width + np.flatnonzero(np.abs(point.theta[width:]) < _SMALL):
        theta = point.theta.copy()
        theta[k] = 0
        there = integral.at(theta, point.modes)
        if there.deviance <= summit.point.deviance + _NO_LOSS + 1e-14 * abs(there.deviance):
            point = there._replace(information=point.information)
    return point
