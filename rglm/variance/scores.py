"""What a robust or survey variance needs of a model: each row's score and information."""

from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple, Protocol

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.matrix import Encoder, Matrix
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError
from rglm.families.derivatives import derivatives
from rglm.families.family import Family
from rglm.models.glm.objective import Predictor
from rglm.models.glm.search import GlmFit
from rglm.models.glm.totals import valid_predictor

_ON_BOUNDARY = 1e-9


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


@dataclass(frozen=True)
class GlmScores:
    """With the expected information, and without any dispersion."""

    family: Family
    predictor: Predictor
    bread: Floats
    encoder: Encoder

    @classmethod
    def of(cls, fit: GlmFit) -> "GlmScores":
        if fit.penalised:
            raise RglmError(
                'A fit with method="firth" has no robust errors, which clusters and sampling weights call '
                'for. Use method="ml", or vcov="model" if each unit of weight is an independent person.'
            )
        return cls(fit.plain.family, fit.predictor, fit.maximum.covariance, fit.rows.encoder)

    def __call__(self, block: Block) -> RowScores:
        eta = valid_predictor(self.family, self.predictor(block))
        _, score, information = derivatives(self.family, eta, block.y, block.weights, "expected")
        assert information is not None
        for _, edge in self.family.edges:
            if isfinite(edge):  # The constraint, not the row's outcome, holds such a mean in place.
                information = np.where(np.abs(eta - edge) < _ON_BOUNDARY, 0, information)
        return RowScores(block.x, score, information)
