"""`glm`: from the user's arguments to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.data.columns import is_partitioned
from rglm.design.design import Design
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.design.model_frame.prepare import ROW_ARGUMENTS, prepare
from rglm.engine.optimise.control import Control, find_control
from rglm.errors import RglmError, listing, require_choice, warn
from rglm.families.family import Family, binomial, find_family, gaussian
from rglm.formula.syntax import Formula
from rglm.models.glm.kind import GLM, fit_model, outcome_source
from rglm.models.glm.outcome import read_outcome
from rglm.protocols import Call
from rglm.variance.choice import check_vcov, choose_errors

if TYPE_CHECKING:
    from rglm.backends.dask.model_frame import DaskModelFrame


def glm(
    formula: str | Formula,
    family: Any = None,
    data: Any = None,
    *,
    weights: Any = None,
    freq: Any = None,
    offset: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    start: Sequence[float] | None = None,
    method: str = "ml",
    vcov: str | None = None,
    cluster: Any = None,
    env: Mapping[str, Any] | None = None,
    control: Control | None = None,
) -> GLM:
    """Fit a generalised linear model.

    Parameters
    ----------
    formula
        An R formula in a string, such as "low ~ age + factor(race)".
    family
        `binomial`, `binomial(link="log")`, `"binomial"` and so on. Left out, it is `gaussian`, except that
        an outcome with two values is refused.
    data
        A pandas, Polars, Arrow or DuckDB table, a dict of columns, or a Dask DataFrame.
    weights, freq, offset, subset
        An R expression in a string, an array, or a Series aligned by its index. `weights` are denominators,
        or sampling or inverse-probability weights. `freq` is how many people a row stands for: results
        equal those of the expanded rows.
    na_action
        "omit" drops incomplete rows, "exclude" also pads per-row results with NaN, and "fail" refuses them.
    contrasts
        For each factor that needs them, a name such as "contr.sum", or a matrix.
    start
        Starting coefficients. They are never needed.
    method
        "ml", or "firth" for a logistic model with Firth's penalty.
    vcov
        The standard errors of every summary, interval, test and table. "model" gives R's, and "HC0" to "HC3"
        the sandwich package's. "robust" is HC2 with Satterthwaite's degrees of freedom. It is the default
        with `cluster`, with `weights` that are not denominators, and for a 0/1 outcome in a family other than
        the binomial, unless it has an offset.
    cluster
        Identifies rows that are not independent, and is given like `weights`.
    env
        Further values and functions that the formula may name.
    control
        From `glm_control`.

    Examples
    --------
    >>> m = glm("y ~ smoking + hyperlipidemia + hypertension", family=binomial, data=load_data("ihd"))
    >>> round(float(exp(coef(m))["smoking"]), 3)
    2.198
    """
    if not isinstance(formula, str | Formula):
        raise RglmError(
            f"glm's first argument is the formula, as text, not a {type(formula).__name__}. "
            'Write glm("y ~ a + b", family=binomial, data=df).'
        )
    chosen = choose_family(family)
    require_choice("method", method, ("ml", "firth"))
    if method == "firth" and chosen != binomial:
        raise RglmError(
            f'method="firth" is for logistic regression, not for {chosen.name} with link {chosen.link.name}. '
            "Use family=binomial."
        )
    arguments = {
        "family": chosen,
        "weights": weights,
        "freq": freq,
        "offset": offset,
        "subset": subset,
        "cluster": cluster,
        "na_action": na_action,
        "contrasts": contrasts,
        "env": env,
        "method": method,
        "vcov": vcov,
        "control": control,
    }
    return fit_call(Call(glm, arguments), formula, data, chosen, start, named=family is not None)


def choose_family(family: Any) -> Family:
    """What a `family=` argument means. The θ of another fit's family is given here, not estimated."""
    chosen = gaussian if family is None else find_family(family)
    if chosen.estimated_theta is None:
        return chosen
    return replace(chosen, estimated_theta=None, extra_parameters=0)


def fit_call(
    call: Call, formula: str | Formula, data: Any, family: Family, start: Any, *, named: bool = True
) -> GLM:
    """What glm and glm_nb share: read the data, fit, and warn. `named`: the user chose the family."""
    arguments = call.arguments
    check_vcov(arguments["vcov"])
    settings = find_control(arguments["control"])
    sample = _prepare(formula, data, {name: arguments[name] for name in ROW_ARGUMENTS})
    refuse_strata(sample.design)
    outcome = read_outcome(sample.design, outcome_source(sample), family, named=named)
    frame = sample.frame if isinstance(sample, MemoryModelFrame) else sample.source.empty
    errors = choose_errors(arguments["vcov"], frame, outcome, family)
    model = fit_model(call, sample, outcome, family, settings, _starting_values(start, sample.design))
    model = replace(model, errors=errors)
    for remark in model.remarks:
        warn(remark)
    return model


def _prepare(
    formula: str | Formula, data: Any, arguments: dict[str, Any]
) -> "MemoryModelFrame | DaskModelFrame":
    if not is_partitioned(data):
        return prepare(formula, data, **arguments)
    from rglm.backends.dask.model_frame import prepare_partitioned

    return prepare_partitioned(formula, data, **arguments)


def refuse_strata(design: Design) -> None:
    if design.formula.strata:
        raise RglmError(
            "strata() marks matched sets, which this model cannot condition on. Use clogit() with the same "
            "formula, or adjust for a few large strata with factor()."
        )


def _starting_values(start: Any, design: Design) -> Floats | None:
    if start is None:
        return None
    if isinstance(start, pd.Series) and set(start.index) == set(design.names):
        start = start[list(design.names)]
    values = np.asarray(pd.to_numeric(np.ravel(start), errors="coerce"), dtype=float)
    if len(values) != len(design.names):
        raise RglmError(
            f"start has {len(values)} values, and the model has {len(design.names)} coefficients "
            f"({listing(design.names, 12)}). Give one for each, or leave start out."
        )
    return np.where(np.isfinite(values), values, 0)
