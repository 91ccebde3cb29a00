"""Person-time that was given as an offset without its logarithm, so that the ratios are not of rates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.newton import climb
from rglm.engine.optimise.objective import Terrain
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.families.derivatives import derivatives, weighted_sum
from rglm.families.family import Family
from rglm.fit.fitted_rows import Predictor
from rglm.formula.syntax import Call, deparse, walk
from rglm.models.glm.objective import GlmObjective

# Where the model is right as it stands, another offset gains this much in under 1 study in 1,000.
_CLEAR_GAIN = 10.0


class _WithLoggedOffset(Rows):
    def total(self, term: Callable[[Block], Any]) -> Any:
        def logged(block: Block) -> Any:
            return term(replace(block, frame=replace(block.frame, offset=np.log(_offset(block)))))

        return super().total(logged)


def refuse_unlogged_offset(design: Design, rows: Rows, family: Family, predictor: Predictor) -> None:
    """For a log link. An offset that is written with log() is taken at its word."""
    offsets = design.offsets()
    has_log = any(
        isinstance(part, Call) and part.function == "log" for node in offsets for part in walk(node)
    )
    if (
        rows.source.empty.offset is None
        or has_log
        or _gain_from_logarithm(rows, family, predictor) < _CLEAR_GAIN
    ):
        return
    name = " + ".join(map(deparse, offsets)) or "time"
    raise RglmError(
        f"The offset{f' {name}' if offsets else ''} seems to be person-time and not its logarithm: it is "
        "positive, and its logarithm fits clearly better. These ratios would not be of rates. Refit with "
        f"offset(log({name})). If it is a logarithm already, say so with offset(log(exp({name})))."
    )


def _gain_from_logarithm(rows: Rows, family: Family, predictor: Predictor) -> float:
    """The fall in the scaled deviance when the offset is logged; 0 if it cannot be."""

    def as_fitted(block: Block) -> tuple[object, ...]:
        offset = _offset(block)
        deviance = derivatives(family, predictor(block), block.y, block.weights, None).deviance
        time, logs_at_events = block.weighted(offset), block.weighted(block.y) @ np.log(offset)
        return np.count_nonzero(offset <= 0), deviance, time.sum(), logs_at_events

    not_positive, deviance, time, logs_at_events = rows.total(as_fitted)
    if not_positive:
        return 0
    logged = _WithLoggedOffset(rows.source, rows.outcome, rows.encoder)
    theta, least = _fit_rates(logged, family, rows.outcome.total / time)
    gain = deviance - least
    if rows.outcome.binary:
        # An event that ends follow-up makes it short, which favours whichever offset varies less. As
        # likelihoods of the same survival times, the two fits differ by this Jacobian besides.
        gain = min(gain, gain - 2 * logs_at_events)
    return float(gain / _scale(logged, family, theta))


def _fit_rates(rows: Rows, family: Family, crude_rate: float) -> tuple[Floats, float]:
    """θ and its deviance, from a start at the crude rate."""

    def at_crude_rate(block: Block) -> tuple[object, object]:
        means = block.weighted(crude_rate * np.exp(_offset(block)))
        return block.x.gram(means), block.x.cross(means * np.log(crude_rate))

    information, target = rows.total(at_crude_rate)
    terrain = Terrain(information, _unit(rows), canonical=family.canonical, separable=True)
    start = np.linalg.solve(information, target)
    ascent = climb(GlmObjective(rows, family, terrain), start, Control(epsilon=0.01))
    return ascent.theta, ascent.deviance


def _scale(rows: Rows, family: Family, theta: Floats) -> float:
    """How much overdispersion and sampling weights inflate a difference of deviances."""

    def term(block: Block) -> tuple[float, float]:
        _, score, information = derivatives(family, block.predictor(theta), block.y, block.prior, "expected")
        assert information is not None
        return weighted_sum(score * score, block.frame.freq), weighted_sum(information, block.frame.freq)

    squares, information = rows.total(term)
    return float(max(squares / information, _unit(rows)))


def _unit(rows: Rows) -> float:
    """The size of a unit of deviance, which small weights shrink."""
    return min(rows.outcome.weight / rows.outcome.count, 1)


def _offset(block: Block) -> Floats:
    assert block.frame.offset is not None
    return block.frame.offset
