"""The fields that a model reads straight from its fit."""

from typing import Protocol

from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.rows import Rows
from rglm.models.glm.objective import Predictor


class Fit(Protocol):
    @property
    def rows(self) -> Rows: ...

    @property
    def maximum(self) -> Maximum: ...


class FitFields:
    """A mix-in without state, for a model that has a `fit`."""

    fit: Fit

    @property
    def rows(self) -> Rows:
        return self.fit.rows

    @property
    def predictor(self) -> Predictor:
        return Predictor.at(self.fit.maximum)

    @property
    def converged(self) -> bool:
        return self.fit.maximum.converged

    @property
    def iter(self) -> int:
        return self.fit.maximum.iterations
