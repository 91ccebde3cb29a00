"""R's residuals. With `freq` a row's residual is that of one of its people."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.engine.rows.rows import Block
from rglm.errors import require_choice
from rglm.families.family import Family
from rglm.models.glm.totals import valid_predictor
from rglm.prediction.terms import TermEffects
from rglm.protocols import Model, Surveyed, require


@dataclass(frozen=True)
class Misfit:
    """A block's fitted means, as far as residuals need them. `rest` is 1 − μ and `slope` is dμ/dη."""

    family: Family
    block: Block
    mean: Floats
    rest: Floats
    slope: Floats

    @classmethod
    def of(cls, model: Model, block: Block) -> "Misfit":
        family = model.family
        eta = valid_predictor(family, model.predictor(block))
        mean, slope = family.link.inverse(eta)
        return cls(family, block, mean, family.rest(eta, mean), slope)

    def response(self) -> Floats:
        y = self.block.y
        # Near 1 the mean itself has lost the digits that the residual needs.
        return y * self.rest - (1 - y) * self.mean if self.family.models_proportions else y - self.mean

    def working(self) -> Floats:
        return self.response() / self.slope

    def pearson(self) -> Floats:
        precisions = self._weighted(1 / self.family.variance.value(self.mean, self.rest))
        return np.asarray(self.response() * np.sqrt(precisions))

    def deviance(self) -> Floats:
        squares = self._weighted(self.family.variance.deviance(self.block.y, self.mean, self.rest))
        return np.asarray(np.copysign(np.sqrt(np.maximum(squares, 0)), self.response()))

    def _weighted(self, values: Floats) -> Floats:
        return values if self.block.prior is None else values * self.block.prior


_TYPES: dict[str, Callable[[Misfit], Floats]] = {
    "deviance": Misfit.deviance,
    "pearson": Misfit.pearson,
    "working": Misfit.working,
    "response": Misfit.response,
    "partial": Misfit.working,
}


def residuals(model: Model, type: str | None = None) -> Any:
    """Each row's residual.

    Parameters
    ----------
    type
        "deviance", "pearson", "working" (on the link scale) or "response" (observed less fitted).
        "partial" gives a DataFrame: the working residual plus each term's share of the linear predictor.
        The default is "deviance", but "pearson" for `geeglm`, as in geepack.

    Examples
    --------
    >>> m = glm("y ~ smoking", binomial, load_data("ihd"))
    >>> round(float((residuals(m) ** 2).sum()), 2), round(m.deviance, 2)
    (537.88, 537.88)
    """
    require(require(model, "rows", "residuals"), "own rows", "residuals")
    type = model.default_residuals if type is None else type
    require_choice("type", type, _TYPES)
    values = model.rows.per_row(lambda block: _TYPES[type](Misfit.of(model, block)))
    if isinstance(model, Surveyed) and type in ("deviance", "pearson"):
        # As in the survey package, the first has weights that average 1 and the second has none.
        weights = np.asarray(model.rows.frame.weights)
        values /= np.sqrt(weights.mean() if type == "deviance" else weights)
    if type != "partial":
        return model.frame.in_memory().per_row(values)
    effects = TermEffects.of(model)
    return model.frame.in_memory().per_row((effects.of_fit(model) + values).T, effects.columns)
