"""Fitting a generalised linear model to rows of numbers. Formulas, labels and messages are the caller's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from math import isfinite, isinf
from typing import NoReturn

import numpy as np

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import MemorySource, Source
from rglm.engine.matrix.solve import cholesky
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.maximum import Maximum, conclude
from rglm.engine.optimise.newton import Ascent, ascend
from rglm.engine.optimise.objective import Objective, Terrain
from rglm.engine.optimise.pilot import guided_ascent, pilot_fit
from rglm.engine.optimise.separation import Rays, Separation, find_separation, information_vanished
from rglm.engine.rows.flags import encoder_of_numbers, flags_as_factors
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rank import prior_gram, working_rows
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.families.family import Family
from rglm.models.glm.firth import FirthObjective
from rglm.models.glm.objective import GlmObjective, Predictor
from rglm.models.glm.patterns import collapse
from rglm.models.glm.starts import better_start
from rglm.models.glm.totals import residual_totals
from rglm.threads import serial_blas

# A large fit starts from a fit to one row in this many. A prime step avoids cycles in sorted data.
_PILOT_STEP = 17
_PILOT_FROM_ROWS = 60_000
_COSTLY_FROM_NUMBERS = 50_000
# A separated row's residual is far below this when the search stops; a few ordinary rows do no harm.
_NEARLY_PERFECT = 1e-3
# A search with a larger epsilon may stop before an infinite estimate has lost its information.
_SHOWS_SEPARATION = 1e-10


@dataclass(frozen=True)
class GlmFit:
    """`plain` is the unpenalised objective, whose rows may be covariate patterns; `rows` never are."""

    rows: Rows
    plain: GlmObjective
    maximum: Maximum

    def __call__(self, *_: object, **__: object) -> NoReturn:
        """Reached by statsmodels' habit of writing glm(...).fit()."""
        raise RglmError("glm() returns the fitted model, so leave out .fit(). Read it with summary(m).")

    @property
    def predictor(self) -> Predictor:
        return Predictor.at(self.maximum)

    @property
    def finite_coefficients(self) -> Floats | None:
        """A start for a similar fit; None if the maximum lies at infinity or on a boundary."""
        inside = self.maximum.separation is None and not self.maximum.on_boundary
        return self.rows.encoder.column_map.coefficients(self.maximum.theta) if inside else None

    @property
    def penalised(self) -> bool:
        return isinstance(self.maximum.objective, FirthObjective)

    def unpenalised(self) -> Maximum:
        """The estimates as a point on the plain likelihood, from which its sub-models can be measured."""
        if not self.penalised:
            return self.maximum
        deviance = self.plain.evaluate(self.maximum.theta, None).deviance
        return replace(self.maximum, objective=self.plain, limit=self.plain, deviance=deviance)


@serial_blas()
def fit_glm(
    design: Design,
    source: Source,
    outcome: Outcome,
    family: Family,
    control: Control,
    *,
    start: Floats | None = None,
    firth: bool = False,
) -> GlmFit:
    """`start` holds coefficients. One that leads nowhere is replaced, unless `control.maxit` is set."""
    searched, recoded = flags_as_factors(design, source)
    patterns = collapse(searched, recoded, outcome, family)
    fitted_on = patterns or recoded
    large = fitted_on.size >= max(_PILOT_FROM_ROWS, 40 * _PILOT_STEP * len(design.names))
    pilot = fitted_on.thinned(_PILOT_STEP) if large else None
    summed, gram = working_rows(searched, fitted_on, outcome, pilot)
    rows = summed
    if fitted_on is not source:
        same = searched is design
        rows = Rows(
            source,
            outcome,
            summed.encoder if same else encoder_of_numbers(design, source.size, summed.encoder),
        )
    centre = _typical_mean(outcome, family, patterns)
    plain = GlmObjective(summed, family, _terrain(summed, family, gram, centre, source.size))
    objective: Objective = plain
    if firth:
        objective = FirthObjective(plain, replace(plain.terrain, separable=False))

    if pilot is not None:
        # Standard errors shrink with the rows, so the same accuracy in θ is a larger decrement.
        control = replace(control, epsilon=control.epsilon * min(fitted_on.size / 1000, 1000))
    neutral = _neutral_start(design, plain, gram, centre, pilot)
    report = _tracer(rows, family) if control.trace else None
    maximum = _search(objective, plain, neutral, pilot, control, start, report)
    # The rounds that estimate θ each start from the last, and so follow the first one's maximum.
    resumed = start is not None and family.estimated_theta is not None
    if not family.concave and control.maxit is None and not resumed:
        maximum = _highest(plain, maximum, control)
    return GlmFit(rows, plain, maximum)


def _search(
    objective: Objective,
    plain: GlmObjective,
    neutral: Floats,
    pilot: Frame | None,
    control: Control,
    start: Floats | None,
    report: Callable[[Floats], None] | None,
) -> Maximum:
    if start is not None:
        theta = plain.rows.encoder.column_map.theta(start)
        maximum = _conclude(
            objective, plain, neutral, ascend(objective, theta, control, None, report), control
        )
        # A start far out on a plateau can end at a local maximum that is worse than no fit at all.
        sound = maximum.converged and (
            plain.family.canonical
            or maximum.deviance <= objective.evaluate(neutral, None).deviance + plain.terrain.scale
        )
        if sound or maximum.iterations == control.maxit:
            return maximum
    # The reference is the information at the neutral start.
    theta, factor = neutral, cholesky(plain.terrain.reference) if plain.terrain.costly else None
    if pilot is not None:
        theta, factor = pilot_fit(plain, pilot, neutral)
    if pilot is not None and factor is not None and plain.terrain.remote:
        guided = guided_ascent(plain, pilot, theta)
        if guided.converged and objective is plain:
            return _conclude(plain, plain, neutral, guided, control)
        theta = guided.theta
    ascent = ascend(objective, theta, control, factor, report)
    if not ascent.converged and pilot is not None and ascent.iterations != control.maxit:
        ascent = ascend(objective, neutral, control, None, report)
    return _conclude(objective, plain, neutral, ascent, control)


def _highest(plain: GlmObjective, maximum: Maximum, control: Control) -> Maximum:
    """This maximum, or a higher one that another start leads to."""
    start = better_start(plain, maximum.theta)
    if start is None:
        return maximum
    rival = _conclude(plain, plain, maximum.neutral, ascend(plain, start, control), control)
    is_higher = rival.deviance < maximum.deviance - 1e-6 * plain.terrain.scale
    return rival if rival.converged and is_higher else maximum


def _conclude(
    objective: Objective, plain: GlmObjective, neutral: Floats, ascent: Ascent, control: Control
) -> Maximum:
    stopped_early = not ascent.converged and ascent.iterations == control.maxit
    separate = partial(_separate, plain) if objective.terrain.separable and not stopped_early else None
    if separate and control.epsilon > _SHOWS_SEPARATION:
        further = conclude(objective, neutral, ascend(objective, ascent.theta, Control()), separate)
        if further.separation is not None:
            return further
    maximum = conclude(objective, neutral, ascent, separate)
    return replace(maximum, converged=False) if _ran_away(plain, maximum) else maximum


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
    return Terrain(
        reference=gram * (float(slope[0]) ** 2 / variance),
        scale=min(scale, 1) if family.variance.closed else scale,
        costly=rows.source.resident is not None and rows.source.size * len(gram) >= _COSTLY_FROM_NUMBERS,
        remote=rows.source.resident is None,
        canonical=family.canonical,
        bounded=any(isfinite(edge) for _, edge in family.edges),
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

    def target(block: Block) -> object:
        offset = block.frame.offset
        return block.x.cross(
            block.weighted(level - (np.zeros(block.frame.size) if offset is None else offset))
        )

    theta = np.linalg.solve(gram, rows.total(target))
    low, high = family.predictors
    if intercept is not None and isfinite(low) and isinf(high):
        # An offset can push some rows out of range, and a larger intercept brings them back.
        least = min(rows.total(lambda block: _Least(block.predictor(theta).min(initial=high))).value, level)
        if least <= low:
            theta += (level - least) * intercept
    return np.asarray(theta)


@dataclass(frozen=True)
class _Least:
    value: float

    def __add__(self, other: "_Least") -> "_Least":
        return _Least(min(self.value, other.value))


def _tracer(rows: Rows, family: Family) -> Callable[[Floats], None]:
    iterations = count(1)

    def report(theta: Floats) -> None:
        deviance = residual_totals(rows, family, Predictor(theta)).deviance
        print(f"Deviance = {deviance:.7g} Iterations - {next(iterations)}")

    return report


def _separate(plain: GlmObjective, theta: Floats) -> tuple[Separation, Objective] | None:
    rows, family = plain.rows, plain.family
    edges = [(mean, np.sign(edge)) for mean, edge in family.edges if isinf(edge)]
    closeness = _NEARLY_PERFECT * min(1, *(abs(rows.outcome.mean - mean) for mean, _ in edges))

    def sides(block: Block) -> Floats:
        """±1 for the rows that are nearly at an outcome which only an infinite predictor reaches."""
        residuals = np.abs(family.link.mean(block.predictor(theta)) - block.y)
        side = sum(np.where(block.y == mean, sign, 0) for mean, sign in edges)
        return np.asarray(np.sign(block.weighted(np.where(residuals <= closeness, side, 0.0))))

    def others(block: Block) -> object:
        return block.x.gram(block.weighted(np.asarray(sides(block) == 0, dtype=float)))

    def candidates(null: Floats, heading: Floats) -> Rays:
        def rays(block: Block) -> Rays:
            side = sides(block)
            chosen = np.flatnonzero(side)
            moves = np.column_stack([block.x.times(direction)[chosen] for direction in null.T])
            return Rays(moves * side[chosen, None], heading).thinned()

        found: Rays = rows.total(rays)
        return found

    separation = find_separation(theta, prior_gram(rows), rows.total(others), candidates)
    return None if separation is None else (separation, replace(plain, direction=separation.direction))


def _ran_away(plain: GlmObjective, maximum: Maximum) -> bool:
    """Whether a mean slid toward a limit of the link that no outcome marks, as for a log link on y ≤ 0."""
    family, terrain = plain.family, plain.terrain
    if (
        family.canonical
        or terrain.separable
        or not information_vanished(maximum.covariance, terrain.reference)
    ):
        return False
    step = maximum.covariance @ plain.evaluate(maximum.theta, None).score
    return bool(np.abs(step).max() > 1e-4 * np.abs(maximum.theta).max())
