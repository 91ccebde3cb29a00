"""Intervals and tests do not hold if the outcome varies more than their errors assume."""

from rglm.errors import RglmError, warn
from rglm.fit.fit import Fit


def warn_of_overdispersion(model: Fit) -> None:
    if remark := model.overdispersion:
        warn(remark)


def refuse_overdispersion(model: Fit) -> None:
    if model.solution.refuses_overdispersion and (remark := model.overdispersion):
        raise RglmError(remark)
    warn_of_overdispersion(model)
