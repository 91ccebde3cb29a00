"""Intervals and tests do not hold if the outcome varies more than their errors assume."""

from collections.abc import Collection

from rglm.errors import RglmError, warn
from rglm.fit.fit import Fit


def warn_of_overdispersion(model: Fit, about: Collection[str] = ()) -> None:
    if remark := model.overdispersion_about(about):
        warn(remark)


def refuse_overdispersion(model: Fit, about: Collection[str]) -> None:
    """Before showing the variables that it is `about`; all of them, if that is empty."""
    if model.solution.refuses_overdispersion and (remark := model.overdispersion_about(about)):
        raise RglmError(remark)
    warn_of_overdispersion(model, about)
