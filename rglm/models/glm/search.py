"""Fitting a generalised linear model to rows of numbers. Formulas, labels and messages are the caller's."""

from dataclasses import dataclass, replace
from functools import partial
from math import isfinite, isinf
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.matrix import CellSums
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.optimise.newton import ascend
from rglm.engine.optimise.objective import Objective, Terrain
from rglm.engine.optimise.pilot import pilot_rows
from rglm.engine.optimise.search import Search, information_cost, is_costly
from rglm.engine.optimise.separation import Rays, Separation, find_separation
from rglm.engine.rows.flags import as_given, flags_as_factors
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rank import prior_gram, working_rows
from rglm.engine.rows.rows import Block, Rows
from rglm.families.family import Family
from rglm.fit.fitted_rows import Predictor
from rglm.fit.kind import Problem
from rglm.models.glm.firth import FirthObjective
from rglm.models.glm.objective import GlmObjective
from rglm.models.glm.patterns import collapse
from rglm.models.glm.starts import better_start
from rglm.models.glm.totals import residual_totals
from rglm.models.glm.walls import crossed_walls
from rglm.threads import serial_blas

# A separated row's residual is far below this when the search stops; a few ordinary rows do no harm.
_NEARLY_PERFECT = 1e-3


class GlmMaximum(NamedTuple):
    """`plain` is the unpenalised objective, whose rows may be covariate patterns; `rows` never are."""

    rows: Rows
    plain: GlmObjective
    maximum: Maximum


@serial_blas()
def maximise_glm(
    problem: Problem, family: Family, *, firth: bool = False, thorough: bool = True
) -> GlmMaximum:
    """If `thorough`, a likelihood that can have several maxima is searched from many starts."""
    design, source, outcome, control, start = problem
    searched, recoded = flags_as_factors(design, source)
    patterns = collapse(searched, recoded, outcome, family)
    fitted_on = patterns or recoded
    pilot = pilot_rows(fitted_on, len(design.names))
    summed, gram = working_rows(searched, fitted_on, outcome, pilot)
    rows = summed if fitted_on is source else as_given(design, source, searched, summed)
    centre = _typical_mean(outcome, family, patterns)
    plain = GlmObjective(summed, family, _terrain(summed, family, gram, centre, source.size))
    search = Search(
        FirthObjective(plain, replace(plain.terrain, separable=False)) if firth else plain,
        plain,
        _neutral_start(design, plain, gram, centre, pilot),
        control,
        partial(_separate, plain),
        pilot,
        lambda theta: residual_totals(rows, family, Predictor(theta)).deviance,
    )
    maximum = search.run(None if start is None else summed.encoder.column_map.theta(start))
    if thorough and not family.concave and control.maxit is None:
        maximum = _highest(search, plain, maximum)
    return GlmMaximum(rows, plain, maximum)


def _highest(search: Search, plain: GlmObjective, maximum: Maximum) -> Maximum:
    """This maximum, or a higher one that another start leads to."""
    start = better_start(plain, maximum.theta)
    if start is None:
        return maximum
    rival = search.concluded(ascend(plain, start, search.settings))
    is_higher = rival.deviance < maximum.deviance - 1e-6 * plain.terrain.scale
    return rival if rival.converged and is_higher else maximum


def _typical_mean(outcome: Outcome, family: Family, patterns: Source | None) -> float:
    """A mean inside the family's range, near the outcome's."""
    mean = outcome.mean
    if patterns and (frame := patterns.resident) and frame.weights is not None:
        mean = outcome.total / frame.weights.sum()
    low, high = family.means
    if low < mean < high and isfinite(family.link.at(mean)):
        return mean
    return (
        (low + high) / 2
        if isfinite(high)
        else float(np.sqrt(outcome.total_of_squares / outcome.weight)) or 1.0
    )


def _terrain(rows: Rows, family: Family, gram: Floats, centre: float, row_count: int) -> Terrain:
    outcome = rows.outcome
    eta = np.array([family.link.at(centre)])
    mean, slope = family.link.inverse(eta)
    variance = float(family.variance.value(mean, family.rest(eta, mean))[0])
    scale = outcome.weight / row_count
    if family.fixed_dispersion:
        scale = min(scale, 1)
    else:
        square = outcome.total_of_squares / outcome.weight
        scale *= (max(square - outcome.mean**2, 1e-10 * square) or 1) / variance
    bounded = any(isfinite(edge) for _, edge in family.edges)
    return Terrain(
        reference=gram * (float(slope[0]) ** 2 / variance),
        scale=min(scale, 1) if family.variance.closed else scale,
        costly=is_costly(rows.source, len(gram)),
        information_cost=information_cost(rows),
        remote=rows.source.resident is None,
        canonical=family.canonical,
        bounded=bounded,
        crossed=partial(crossed_walls, rows, family, centre) if bounded else None,
        separable=any(isinf(edge) for _, edge in family.edges),
    )


def _neutral_start(
    design: Design, plain: GlmObjective, gram: Floats, centre: float, pilot: Frame | None
) -> Floats:
    """The θ whose linear predictor is nearest to a constant, at the typical mean."""
    rows, family, level = plain.rows, plain.family, plain.family.link.at(centre)
    intercept = rows.encoder.column_map.theta(np.eye(1, len(design.names))[0]) if design.intercept else None
    if intercept is not None and rows.source.empty.offset is None:
        return level * intercept
    if pilot is not None:
        rows = replace(rows, source=MemorySource(pilot))
        gram = prior_gram(rows) + 1e-12 * gram

    def target(block: Block) -> CellSums:
        offset = block.frame.offset
        return block.x.cross(
            block.weighted(level - (np.zeros(block.frame.size) if offset is None else offset))
        )

    theta = np.asarray(np.linalg.solve(gram, rows.total(target)), dtype=np.float64)
    low, high = family.predictors
    if intercept is not None and isfinite(low) and isinf(high):
        # An offset can push some rows out of range, and a larger intercept brings them back.
        least = min(rows.total(lambda block: _Least(block.predictor(theta).min(initial=high))).value, level)
        if least <= low:
            theta += (level - least) * intercept
    return theta


@dataclass(frozen=True)
class _Least:
    value: float

    def __add__(self, other: "_Least") -> "_Least":
        return _Least(min(self.value, other.value))


def _separate(plain: GlmObjective, theta: Floats) -> tuple[Separation, Objective] | None:
    rows, family = plain.rows, plain.family
    edges = [(mean, np.sign(edge)) for mean, edge in family.edges if isinf(edge)]
    closeness = _NEARLY_PERFECT * min(1, *(abs(rows.outcome.mean - mean) for mean, _ in edges))

    def sides(block: Block) -> Floats:
        """±1 for the rows that are nearly at an outcome which only an infinite predictor reaches."""
        residuals = np.abs(family.link.mean(block.predictor(theta)) - block.y)
        side = sum(np.where(block.y == mean, sign, 0) for mean, sign in edges)
        return np.asarray(np.sign(block.weighted(np.where(residuals <= closeness, side, 0.0))))

    def others(block: Block) -> CellSums:
        return block.x.gram(block.weighted(np.asarray(sides(block) == 0, dtype=float)))

    def candidates(null: Floats, heading: Floats) -> Rays:
        def rays(block: Block) -> Rays:
            side = sides(block)
            chosen = np.flatnonzero(side)
            moves = np.column_stack([block.x.times(direction)[chosen] for direction in null.T])
            return Rays(moves * side[chosen, None], heading).thinned()

        return rows.total(rays)

    separation = find_separation(theta, prior_gram(rows), rows.total(others), candidates)
    return None if separation is None else (separation, replace(plain, direction=separation.direction))
