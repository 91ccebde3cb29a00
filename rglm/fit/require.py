"""The first argument of a public `function`, and the part of it that the function needs."""

from rglm.design.model_frame.model_frame import ModelFrame
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.kind import Solution
from rglm.fit.means import Means
from rglm.fit.supply import supplied


def require_fit(model: object, function: str) -> Fit:
    if not isinstance(model, Fit):
        raise RglmError(f"{function}() needs a fitted model, as from glm(), not a {type(model).__name__}.")
    return model


def goodness_of(model: object, function: str) -> Solution:
    return supplied(require_fit(model, function).goodness, function)


def means_of(model: object, function: str) -> Means:
    return supplied(require_fit(model, function).means, function)


def own_frame_of(model: object, function: str) -> ModelFrame:
    return supplied(require_fit(model, function).own_frame, function)


def fitted_rows_of(model: object, function: str) -> FittedRows:
    return supplied(require_fit(model, function).fitted_rows, function)
