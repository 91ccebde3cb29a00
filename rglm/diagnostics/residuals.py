"""R's residuals. With `freq` a row's residual is that of one of its people."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rglm.arrays import Floats
from rglm.errors import require_choice
from rglm.fit.fit import Fit
from rglm.fit.fitted_rows import Misfit
from rglm.fit.require import fitted_rows_of
from rglm.prediction.terms import TermEffects

_TYPES: dict[str, Callable[[Misfit], Floats]] = {
    "deviance": Misfit.deviance,
    "pearson": Misfit.pearson,
    "working": Misfit.working,
    "response": Misfit.response,
    "partial": Misfit.working,
}


def residuals(model: Fit, type: str | None = None) -> Any:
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
    rows = fitted_rows_of(model, "residuals")
    type = rows.residuals if type is None else type
    require_choice("type", type, _TYPES)
    values = model.rows.per_row(lambda block: _TYPES[type](rows.misfit(block)))
    if model.survey is not None and type in ("deviance", "pearson"):
        # As in the survey package, the first has weights that average 1 and the second has none.
        weights = np.asarray(model.rows.frame.weights)
        values /= np.sqrt(weights.mean() if type == "deviance" else weights)
    if type != "partial":
        return model.frame.in_memory().per_row(values)
    effects = TermEffects.of(model)
    return model.frame.in_memory().per_row((effects.of_fit(model) + values).T, effects.columns)
