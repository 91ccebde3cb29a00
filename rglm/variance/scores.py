"""What a robust or survey variance needs of a model: each row's score and information."""

from typing import NamedTuple, Protocol, cast

import numpy as np

from rglm.arrays import Array, Floats, Ints
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.rows.rows import Block


class RowScores(NamedTuple):
    """A row x has the score `score` · x and the information `information` · xx', for all its people.

    Where a row has several equations it has several *parts*, which stand next to each other here. Its score
    and information are their sums. The matrix is then dense, and a part's information counts its people.
    """

    x: Matrix
    score: Floats
    information: Floats


def for_each_part(values: Array, parts: Floats | Ints) -> Array:
    """A value for each row, repeated to match an array that has one for each part."""
    if len(values) == len(parts):
        return values
    return cast(Array, np.repeat(values, len(parts) // len(values), axis=0))


def summed_over_parts(values: Floats, block: Block) -> Floats:
    """Along the last axis."""
    if values.shape[-1] == block.frame.size:
        return values
    return np.asarray(values.reshape(*values.shape[:-1], block.frame.size, -1).sum(axis=-1))


class Scores(Protocol):
    """It is sent to the rows, so it must not hold them."""

    @property
    def bread(self) -> Floats:
        """The inverse of the rows' total information. It is zero for what separation makes infinite."""

    @property
    def encoder(self) -> Encoder:
        """That of the matrices that it gives."""

    def __call__(self, block: Block) -> RowScores: ...
