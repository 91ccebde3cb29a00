"""The arithmetic that a model of categories does for each row.

A row depends on θ through a few *channels*: each equation's linear predictor, then each other parameter. So
whatever a row contributes is its columns times a few *loadings*, an array of channels by rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.optimise.objective import Evaluation
from rglm.engine.rows.rows import Block


class RowPart(NamedTuple):
    """One direction of each row, in which a person of weight 1 has this score and information."""

    loadings: Floats
    score: Floats
    information: Floats


@dataclass(frozen=True)
class Equations(ABC):
    """It is sent to the rows, so it must not hold them.

    `shares` are the categories' shares of the outcome. Under separation, `direction` moves some comparisons
    to infinity, and those count as certain.
    """

    parameters: ParameterMap
    shares: Floats
    direction: Floats | None = None

    @abstractmethod
    def without_terms(self) -> tuple[Floats, Floats]:
        """The channels at which each category has its share, and one person's information on them there."""

    @abstractmethod
    def sums(self, theta: Floats, information: bool, block: Block) -> tuple[object, ...]:
        """A block's term in the total that `assemble` reads."""

    @abstractmethod
    def assemble(self, theta: Floats, total: Any, weight: float) -> Evaluation:
        """`weight` is that of all the rows in the total."""

    @abstractmethod
    def comparisons(self, block: Block) -> Iterator[Floats]:
        """The loadings of each log odds that would be infinite if a row's own category were certain."""

    @abstractmethod
    def parts(self, theta: Floats, block: Block) -> Iterator[RowPart]:
        """Together they are each row's score and information."""

    def predictors(self, theta: Floats, block: Block, *, offset: bool = True) -> Floats:
        """Equations by rows."""
        equations, _ = self.parameters.split(theta)
        eta = (
            block.x.times(equations[0])[None] if len(equations) == 1 else block.x.times(np.array(equations).T)
        )
        if offset and block.frame.offset is not None:
            eta += block.frame.offset
        return eta

    def combined(self, theta: Floats, block: Block, loadings: Floats, *, offset: bool = True) -> Floats:
        """Each row's sum of the channels times its loadings."""
        count = len(self.parameters.equations)
        own = np.einsum("en,en->n", loadings[:count], self.predictors(theta, block, offset=offset))
        return np.asarray(own + self.parameters.split(theta)[1] @ loadings[count:])

    def expanded(self, columns: Floats, loadings: Floats) -> Floats:
        """Each row's weights on θ, as parameters by rows. `columns` is the block's dense matrix."""
        count = len(self.parameters.equations)
        return np.concatenate([*(columns * each for each in loadings[:count]), loadings[count:]])


def codes_of(block: Block) -> Ints:
    return block.y.astype(np.intp)


def from_pairs(grams: Sequence[Floats], count: int) -> Floats:
    """The symmetric matrix of `count` × `count` blocks whose upper ones these are, row by row."""
    rank = len(grams[0])
    matrix = np.empty((count, rank, count, rank))
    for (a, b), gram in zip(combinations_with_replacement(range(count), 2), grams, strict=True):
        matrix[a, :, b] = matrix[b, :, a] = gram
    return matrix.reshape(count * rank, -1)
