"""Fitting a model again with something changed.

The table may have been edited since the fit, or lost in pickling. So the fit's own columns are used where
they are enough, and the table only once it is known to give the same rows as it did.
"""

import inspect
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from rglm.arrays import Ints
from rglm.data.columns import to_pandas
from rglm.data.imputed import ImputedTables
from rglm.data.tables import open_table
from rglm.data.values import Factor, Value
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.design.model_frame.model_frame import ModelFrame
from rglm.design.model_frame.prepare import prepare
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.fit.fit import AnyFit, Fit
from rglm.fit.require import require_fit
from rglm.formula.syntax import Binary, Formula, Name, names_in
from rglm.formula.terms import Terms, expand
from rglm.formula.update import update_formula
from rglm.variance.survey.design import SurveyDesign


def update(model: AnyFit, formula: str | Formula | None = None, **changes: object) -> AnyFit:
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
    function = require_fit(model, "update").call.function
    if model.pooled:
        return _update_pooled(model, formula, changes)
    parameters = inspect.signature(function).parameters
    for name in changes:
        if name not in parameters:
            raise RglmError(f"{function.__name__}() has no argument {name!r}.{suggestion(name, parameters)}")
    old = model.design.formula.formula
    new = old if formula is None else update_formula(old, formula)
    inherited = _inherited(model, expand(new))
    if changes.get("design", model.survey) is None and "data" in parameters and "data" not in changes:
        try:
            inherited["data"] = _data_of(model, inherited)
        except RglmError:
            # Without the table, a formula that only drops terms can still be fitted from the fit's columns.
            if changes or not _keeps_rows(model.frame, expand(new)):
                raise
            smaller = model.refit(new)
            for remark in smaller.remarks:
                warn(remark)
            return smaller
    return cast(AnyFit, function(new, **inherited | changes))


def _update_pooled(model: AnyFit, formula: str | Formula | None, changes: Mapping[str, Any]) -> AnyFit:
    singles = [cast(AnyFit, fit) for fit in model.given]
    design = changes.get("design")
    table = design.data if isinstance(design, SurveyDesign) else changes.get("data")
    if isinstance(table, ImputedTables) or (table is not None and model.imputation is not None):
        return update(singles[0], formula, **changes)
    if "data" in changes:
        raise RglmError("Each imputation has its own data. Update them one by one, and pool() the fits.")
    updated = model.pool([update(fit, formula, **changes) for fit in singles], model.imputation)
    for remark in updated.unforeseen():
        warn(remark)
    return updated


def _inherited(model: Fit, terms: Terms) -> dict[str, Any]:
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


def _data_of(model: Fit, arguments: Mapping[str, Any]) -> object:
    """The data of the fit, as they were then."""
    if model.rows.source.resident is None:
        if model.frame.data is None:
            raise RglmError("A saved model does not keep its Dask table. Pass that table as data=.")
        return model.frame.data
    model_frame, given = model.frame.in_memory(), model.call.row_arguments
    # A fit keeps what came of these arguments, but not the columns that they name.
    looked_up = any(isinstance(given.get(name), str) for name in ("subset", "cluster"))
    if model_frame.used is None and not looked_up:
        return model_frame.as_table()
    if model_frame.data is None:
        raise RglmError(
            "A saved model keeps only the rows and columns of its fit, and this needs the rest of its table. "
            "Pass that table as data=."
        )
    if change := _change_in_table(model_frame, given | {"env": arguments.get("env")}):
        raise RglmError(
            f"The table has changed since the model was fitted: {change}. To fit it as it is now, or to use "
            "a copy of it as it was, pass it as data=."
        )
    return model_frame.data


def _change_in_table(model_frame: MemoryModelFrame, arguments: Mapping[str, Any]) -> str | None:
    """How the same call would now read the user's table differently, if it would."""
    formula, columns = model_frame.design.formula.formula, open_table(model_frame.data).names
    # After step(), rows are still left out for variables that have gone.
    for name in model_frame.exclusions.missing.keys() - names_in(formula.right):
        if name in columns:
            formula = Formula(formula.response, Binary("-", formula.right, Name(name)))
    try:
        now = prepare(formula, model_frame.data, **arguments)
    except RglmError as error:
        return f"the model's own call now fails ({str(error).rstrip('.')})"
    if not now.table_index.equals(model_frame.table_index):
        return "its rows have other labels or another order"
    if not np.array_equal(now.positions, model_frame.positions):
        sizes = f"{now.contents.size:,}, against {model_frame.contents.size:,}"
        return f"other rows are complete or in the subset ({sizes})"
    edited = [
        name
        for name, value in model_frame.contents.columns.items()
        if not _equal(value, now.contents.columns.get(name))
    ]
    if not all(
        _equal(codes, now.contents.groups.get(role)) for role, codes in model_frame.contents.groups.items()
    ):
        return "its rows fall into other clusters or strata"
    if edited:
        return f"{listing(edited)} no longer {'have' if len(edited) > 1 else 'has'} the same values"
    return None if now.design.same_state(model_frame.design) else "its levels, knots or breaks would differ"


def _equal(fitted: Value | Ints, current: Value | Ints | None) -> bool:
    """Stricter than `same_values`: a new fit would take its event and references from the levels' order."""
    if isinstance(fitted, Factor) and isinstance(current, Factor):
        return fitted.levels == current.levels and np.array_equal(fitted.codes, current.codes)
    if isinstance(fitted, np.ndarray) and isinstance(current, np.ndarray):
        return type(fitted) is type(current) and np.array_equal(fitted, current, equal_nan=True)
    return False


def _keeps_rows(model_frame: ModelFrame, new: Terms) -> bool:
    """Whether the new formula needs nothing more, and would leave out the same rows."""
    old, missing = model_frame.design.formula, model_frame.exclusions.missing.keys()
    dropped = old.variables.keys() - new.variables.keys()
    return (
        (new.response, new.offsets, new.strata) == (old.response, old.offsets, old.strata)
        and new.bars == old.bars
        and new.variables.keys() <= old.variables.keys()
        and missing.isdisjoint(old.removed)
        and all(missing.isdisjoint((label, *model_frame.design.sources[label])) for label in dropped)
    )
