"""What a robust or survey variance needs of a model: each row's score and information."""

from typing import NamedTuple, Protocol

from rglm.arrays import Floats
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.rows.rows import Block


class RowScores(NamedTuple):
    """A row x has the score `score` · x and the information `information` · xx', for all its people."""

    x: Matrix
    score: Floats
    information: Floats


class Scores(Protocol):
    """It is sent to the rows, so it must not hold them."""

    @property
    def bread(self) -> Floats:
        """The inverse of the rows' total information. It is zero for what separation makes infinite."""

    @property
    def encoder(self) -> Encoder:
        """That of the matrices that it gives."""

    def __call__(self, block: Block) -> RowScores: ...
