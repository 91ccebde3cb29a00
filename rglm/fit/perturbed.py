"""How a solution moves when its rows get other weights or offsets."""

from dataclasses import replace

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.design.frame import Frame
from rglm.design.source import MemorySource
from rglm.engine.optimise.control import Control
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError
from rglm.fit.kind import Problem, Solution
from rglm.variance.robust.sandwich import scores_of
from rglm.variance.survey.replicates import ReplicateDesign


def solved_on(solution: Solution, frame: Frame) -> Solution:
    """The same model of its rows as they are in this frame."""
    kind, source = solution.kind, MemorySource(frame)
    outcome = kind.read_outcome(solution.design, source, solution.rows.outcome)
    start = None if solution.maximum.separation else solution.parameters.plain(solution.maximum.theta)
    return kind.solve(Problem(solution.design, source, outcome, Control(), start))


def movement(solution: Solution, other: Solution) -> Floats:
    """From its estimates to the other's, in its own working coordinates."""
    return solution.parameters.theta(other.parameters.plain(other.maximum.theta)) - solution.maximum.theta


def replicate_covariance(solution: Solution, survey: ReplicateDesign, positions: Ints) -> Floats:
    """Of θ, from a fit with each replicate's weights. The solution's rows are at these `positions`."""

    def deviation(replicate: Floats) -> Floats:
        frame = replace(solution.rows.frame, weights=(weights := replicate[positions]))
        if not weights.all():
            frame = frame[np.flatnonzero(weights)]
        found = _refitted(solution, frame)
        return _one_step(solution, frame) if found is None else found

    deviations = solution.rows.source.each(deviation, list(survey.replicates), "Replicates")
    return survey.covariance_of_replicates(np.array(deviations))


def _refitted(solution: Solution, frame: Frame) -> Floats | None:
    """None if these rows lack what some estimate needs, such as any event in a rare group."""
    if solution.maximum.separation is not None or not frame.size:
        return None
    try:
        other = solved_on(solution, frame)
    except RglmError:
        return None
    is_alike = np.array_equal(other.parameters.aliased, solution.parameters.aliased)
    is_finite = other.maximum.converged and other.maximum.separation is None
    return movement(solution, other) if is_alike and is_finite else None


def _one_step(solution: Solution, frame: Frame) -> Floats:
    """Newton's first step. Leaving such a replicate out would lose just those that differ most."""
    scores = solution.required_scores()
    if not frame.size:
        return np.zeros(len(scores.bread))

    def total_score(block: Block) -> object:
        x, score = scores_of(scores, block)
        return x.cross(score)

    return np.asarray(scores.bread @ replace(solution.rows, source=MemorySource(frame)).total(total_score))
