"""Each row's score and information in a generalised linear model, for robust and survey errors."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from rglm.arrays import Floats
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.rows.rows import Block
from rglm.families.derivatives import derivatives
from rglm.families.family import Family
from rglm.fit.fitted_rows import Predictor, valid_predictor
from rglm.variance.scores import RowScores

_ON_BOUNDARY = 1e-9


@dataclass(frozen=True)
class GlmScores:
    """With the expected information, and without any dispersion."""

    family: Family
    predictor: Predictor
    bread: Floats
    encoder: Encoder

    def __call__(self, block: Block) -> RowScores:
        eta = valid_predictor(self.family, self.predictor(block))
        _, score, information = derivatives(self.family, eta, block.y, block.weights, "expected")
        assert information is not None
        for _, edge in self.family.edges:
            if isfinite(edge):  # The constraint, not the row's outcome, holds such a mean in place.
                information = np.where(np.abs(eta - edge) < _ON_BOUNDARY, 0, information)
        return RowScores(block.x, score, information)
