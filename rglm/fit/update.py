"""Fitting a model again with something changed.

The table may have been edited since the fit, or lost in pickling. So the fit's own columns are used where
they are enough, and the table only once it is known to give the same rows as it did.
"""

import inspect
from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np

from rglm.data.columns import to_pandas
from rglm.data.tables import open_table
from rglm.data.values import Factor
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.design.model_frame.prepare import ROW_ARGUMENTS, prepare
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.formula.syntax import Binary, Formula, Name, names_in
from rglm.formula.terms import Terms, expand
from rglm.formula.update import update_formula
from rglm.protocols import Imputed, Model, ModelFrame, require

AnyModel = TypeVar("AnyModel", bound=Model)


def update(model: AnyModel, formula: str | Formula | None = None, **changes: Any) -> AnyModel:
    """Fit the model again with another formula or other arguments.

    Parameters
    ----------
    formula
        A dot stands for what was on that side: ". ~ . + age", "~ . - smoke", "low ~ .".
    **changes
        Arguments of the function that made the model; None removes one. Without `data=`, the data are
        those of the fit, whatever has been done to the table since. Where that needs the table, and it
        has changed or the model has been pickled, the error asks for `data=`.

    Examples
    --------
    >>> m = glm("low ~ age + smoke", binomial, load_data("birthwt"))
    >>> update(m, ". ~ . - age + lwt").formula
    'low ~ smoke + lwt'
    >>> nobs(update(m, subset="race == 1"))
    96
    """
    function = require(model, None, "update").call.function
    if isinstance(model, Imputed):
        if "data" in changes:
            raise RglmError("Each imputation has its own data. Update them one by one, and pool() the fits.")
        return cast(AnyModel, model.map(lambda fit: update(fit, formula, **changes)))
    parameters = inspect.signature(function).parameters
    for name in changes.keys() - parameters.keys():
        raise RglmError(f"{function.__name__}() has no argument {name!r}.{suggestion(name, parameters)}")
    old = model.design.formula.formula
    new = old if formula is None else update_formula(old, formula)
    inherited = _inherited(model, expand(new))
    if "data" in parameters and "data" not in changes:
        try:
            inherited["data"] = _data_of(model, inherited)
        except RglmError:
            if changes or not _keeps_rows(model.frame, expand(new)):
                raise
            smaller = model.refit(new)
            for remark in smaller.remarks:
                warn(remark)
            return smaller
    return cast(AnyModel, function(new, **inherited | changes))


def _inherited(model: Model, terms: Terms) -> dict[str, Any]:
    """The call's arguments, with `env` as it was at the fit and no contrasts for factors that have gone."""
    arguments = dict(model.call.arguments)
    if remembered := model.design.memory.env:
        values = {key: to_pandas(v) if isinstance(v, Factor) else v for key, v in remembered.items()}
        arguments["env"] = {**(arguments.get("env") or {}), **values}
    if contrasts := arguments.get("contrasts"):
        factors = [label for label in terms.variables if label in model.design.levels]
        keys = {key for label in factors for key in (label, *model.design.sources[label])}
        arguments["contrasts"] = {key: contrasts[key] for key in contrasts if key in keys} or None
    return arguments


def _data_of(model: Model, arguments: Mapping[str, Any]) -> Any:
    """The data of the fit, as they were then."""
    if model.rows.source.resident is None:
        if model.frame.data is None:
            raise RglmError("A saved model does not keep its Dask table. Pass that table as data=.")
        return model.frame.data
    sample = model.frame.in_memory()
    # A fit keeps what came of these arguments, but not the columns that they name.
    looked_up = any(isinstance(arguments.get(name), str) for name in ("subset", "cluster", "id"))
    if sample.used is None and not looked_up:
        return sample.as_table()
    if sample.data is None:
        raise RglmError(
            "A saved model keeps only the rows and columns of its fit, and this needs the rest of its table. "
            "Pass that table as data=."
        )
    if change := _change_in_table(sample, {**model.call.arguments, "env": arguments.get("env")}):
        raise RglmError(
            f"The table has changed since the model was fitted: {change}. To fit it as it is now, or to use "
            "a copy of it as it was, pass it as data=."
        )
    return sample.data


def _change_in_table(sample: MemoryModelFrame, arguments: Mapping[str, Any]) -> str | None:
    """How the same call would now read the user's table differently, if it would."""
    formula, columns = sample.design.formula.formula, open_table(sample.data).names
    # After step(), rows are still left out for variables that have gone.
    for name in sample.exclusions.missing.keys() - names_in(formula.right):
        if name in columns:
            formula = Formula(formula.response, Binary("-", formula.right, Name(name)))
    shared = {name: arguments[name] for name in ROW_ARGUMENTS if name in arguments}
    shared.setdefault("cluster", arguments.get("id"))
    try:
        now = prepare(formula, sample.data, **shared)
    except RglmError as error:
        return f"the model's own call now fails ({str(error).rstrip('.')})"
    if not now.table_index.equals(sample.table_index):
        return "its rows have other labels or another order"
    if not np.array_equal(now.positions, sample.positions):
        return f"other rows are complete or in the subset ({now.frame.size:,}, against {sample.frame.size:,})"
    edited = [
        name for name, value in sample.frame.columns.items() if not _equal(value, now.frame.columns.get(name))
    ]
    if not all(_equal(codes, now.frame.groups.get(role)) for role, codes in sample.frame.groups.items()):
        return "its rows fall into other clusters or strata"
    if edited:
        return f"{listing(edited)} no longer {'have' if edited[1:] else 'has'} the same values"
    return None if now.design.same_state(sample.design) else "its levels, knots or breaks would differ"


def _equal(fitted: Any, current: Any) -> bool:
    if isinstance(fitted, Factor) and isinstance(current, Factor):
        return fitted.levels == current.levels and np.array_equal(fitted.codes, current.codes)
    return type(fitted) is type(current) and np.array_equal(fitted, current, equal_nan=True)


def _keeps_rows(sample: ModelFrame, new: Terms) -> bool:
    """Whether the new formula needs nothing more, and would leave out the same rows."""
    old, missing = sample.design.formula, sample.exclusions.missing.keys()
    dropped = old.variables.keys() - new.variables.keys()
    return (
        (new.response, new.offsets, new.strata) == (old.response, old.offsets, old.strata)
        and new.variables.keys() <= old.variables.keys()
        and missing.isdisjoint(old.removed)
        and all(missing.isdisjoint((label, *sample.design.sources[label])) for label in dropped)
    )
