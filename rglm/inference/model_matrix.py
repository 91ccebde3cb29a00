"""The numbers that a formula makes of a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from rglm.data.tables import open_table
from rglm.design.coding.contrasts import Contrast
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.design.model_frame.prepare import prepare
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.fit.require import own_frame_of, require_fit
from rglm.formula.syntax import Formula
from rglm.formula.terms import refuse_random_effects


def model_matrix(
    model: Fit | str | Formula,
    data: object = None,
    *,
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
) -> pd.DataFrame:
    """The model matrix of a fit, or of a formula on the complete rows of `data`.

    Parameters
    ----------
    model
        A fit, or a formula, which needs no left-hand side.
    data
        The table for a formula. With a fit, new rows, which are coded with its levels and knots; an
        incomplete one is all NaN.
    contrasts, env
        For a formula, as in `glm`.

    Examples
    --------
    >>> model_matrix("~ age + factor(race)", data=load_data("birthwt")).iloc[:2].to_numpy()
    array([[ 1., 19.,  1.,  0.],
           [ 1., 33.,  0.,  1.]])
    """
    if isinstance(model, str | Formula):
        prepared = _prepared(model, data, contrasts, env)
    elif contrasts is not None or env is not None:
        raise RglmError("A fitted model keeps its own contrasts and env. Change them with update().")
    elif data is not None:
        design = require_fit(model, "model_matrix").design
        # The matrix does not need the offsets, so the new rows need not have them.
        frame = replace(design, formula=replace(design.formula, offsets=()), arguments={}).frame(data)
        return pd.DataFrame(design.dense(frame), open_table(data).index, list(design.names), copy=False)
    else:
        prepared = own_frame_of(model, "model_matrix").in_memory()
    design = prepared.design
    return pd.DataFrame(design.dense(prepared.contents), prepared.index, list(design.names), copy=False)


def model_frame(
    model: Fit | str | Formula, data: object = None, *, env: Mapping[str, object] | None = None
) -> pd.DataFrame:
    """The outcome, variables, offsets and weights of a fit, or of a formula on the complete rows of `data`.

    Examples
    --------
    >>> m = glm("low ~ log(lwt) + smoke", binomial, load_data("birthwt"))
    >>> list(model_frame(m))
    ['low', 'log(lwt)', 'smoke']
    """
    if isinstance(model, str | Formula):
        return _prepared(model, data, None, env).to_pandas()
    if data is not None or env is not None:
        raise RglmError(
            "model_frame(m) gives the fit's own rows. For others, use model_frame(m.formula, data)."
        )
    return own_frame_of(model, "model_frame").in_memory().to_pandas()


def _prepared(
    formula: str | Formula, data: object, contrasts: Mapping[str, Any] | None, env: Mapping[str, Any] | None
) -> MemoryModelFrame:
    prepared = prepare(formula, data, contrasts=contrasts, env=env)
    refuse_random_effects(prepared.design.formula)
    return prepared
