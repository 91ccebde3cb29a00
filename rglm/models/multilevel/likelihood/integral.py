"""What the search needs of a way to integrate the random effects out."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from rglm.arrays import Floats
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.rank import prior_gram
from rglm.engine.rows.rows import Block, Rows
from rglm.models.multilevel.likelihood.losses import Loss

# "rough" information is good enough to steer by, and "exact" is the observed information.
Detail: TypeAlias = Literal["rough", "exact"] | None


class Point(NamedTuple):
    """The marginal likelihood at θ: the working coefficients, then the parameters of the variances.

    `modes` are the most likely random effects in standard units, from which those of a nearby θ are sought.
    """

    theta: Floats
    deviance: float
    score: Floats
    modes: Floats | None
    information: Floats | None = None

    @classmethod
    def impossible(cls, theta: Floats) -> "Point":
        return cls(theta, np.inf, np.zeros(len(theta)), None)


class Integral(Protocol):
    def at(self, theta: Floats, modes: Floats | None = None, detail: Detail = None) -> Point: ...

    def finer(self) -> "Integral | None":
        """A more accurate rule for the same integral, if one is to be tried."""


@dataclass(frozen=True)
class FixedPart:
    """The model without its random effects. Rows that `direction` moves are separated, and count for nothing.

    `units` holds the change in each working coefficient that moves a typical row's predictor by 1.
    """

    rows: Rows
    loss: Loss
    units: Floats
    direction: Floats | None = None

    @classmethod
    def of(cls, rows: Rows, flat: Maximum, loss: Loss) -> "FixedPart":
        """From the maximum without random effects.

        A direction that separates it raises the likelihood for any values of the effects, and so raises their
        mean too. Separation is therefore the same with them, and the same rows drop out.
        """
        units = np.sqrt(rows.outcome.weight / prior_gram(rows).diagonal())
        return cls(rows, loss, units, None if flat.separation is None else flat.separation.direction)

    @property
    def width(self) -> int:
        return len(self.units)

    def weights(self, block: Block) -> Floats | None:
        if self.direction is None:
            return block.weights
        return block.weighted(np.asarray(np.abs(block.x.times(self.direction)) <= 0.5, dtype=float))
