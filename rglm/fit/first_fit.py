"""From the arguments of a model's function to its fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Floats
from rglm.data.columns import is_partitioned
from rglm.data.imputed import ImputedTables
from rglm.data.tables import open_table
from rglm.design.design import Design
from rglm.design.model_frame.model_frame import ModelFrame
from rglm.design.model_frame.prepare import prepare
from rglm.design.model_frame.used_table import UsedTable
from rglm.design.source import each_with_progress
from rglm.errors import RglmError, listing, warn
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.fit.call import UserCall
from rglm.fit.fit import AnyFit
from rglm.fit.kind import ModelKind
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula
from rglm.formula.terms import expand
from rglm.variance.choice import check_vcov
from rglm.variance.survey.design import SurveyDesign


def first_fit(
    fit_class: type[AnyFit],
    call: UserCall,
    kind: ModelKind,
    formula: str | Formula,
    data: object,
    start: ArrayLike | None = None,
) -> AnyFit:
    """Read the data, solve, and warn of the fit's remarks. Imputed tables give a pooled fit."""
    check_vcov(call.arguments.get("vcov"))
    parsed = parse_formula(formula)
    kind.check_random_effects(expand(parsed))
    if call.survey is not None:
        _check_survey(call, data)
        data = call.survey.data

    def fit_to(table: object) -> AnyFit:
        own = call if call.survey is None else call.with_survey(replace(call.survey, data=table))
        frame = _model_frame(own, kind, parsed, table)
        return fit_class.solve(own, kind, frame, start=_starting_values(start, frame.design))

    if isinstance(data, ImputedTables):
        data.refuse_counted_rows(call.arguments.get("freq"))
        fit = fit_class.pool(each_with_progress(fit_to, data.tables, "Fitting"), data.imputation)
    else:
        fit = fit_to(data)
    for remark in fit.remarks:
        warn(remark)
    return fit


def _model_frame(call: UserCall, kind: ModelKind, formula: Formula, data: object) -> ModelFrame:
    if call.survey is not None:
        return _survey_domain(formula, call.survey, **call.row_arguments)
    if is_partitioned(data) and not kind.needs_whole_groups:
        from rglm.backends.dask.model_frame import prepare_partitioned

        return prepare_partitioned(formula, data, **call.row_arguments)
    return prepare(formula, data, **call.row_arguments)


def _check_survey(call: UserCall, data: object) -> None:
    survey: object = call.survey
    if not isinstance(survey, SurveyDesign):
        raise RglmError(
            f"{call.function.__name__}() needs a survey design, not a {type(survey).__name__}. Make one with "
            'svydesign(ids="~psu", strata="~stratum", weights="~weight", data=df).'
        )
    if survey.data is None:
        raise RglmError("A saved model does not keep its survey's table. Pass the design again, as design=.")
    given = {**call.arguments, "data": data}
    if both := [
        f"{name}=" for name in ("data", "weights", "freq", "cluster", "vcov") if given.get(name) is not None
    ]:
        raise RglmError(
            f"The design holds the table, its weights and its clusters. Leave out {listing(both)}."
        )


def _survey_domain(
    formula: Formula, survey: SurveyDesign, subset: object = None, **options: Any
) -> ModelFrame:
    """As in the survey package, and unlike in `glm`, knots and centres are learned from the domain alone."""
    data, weights = survey.data, survey.weights
    frame = prepare(formula, data, weights=weights, subset=subset, **options)
    if not frame.exclusions.outside_subset:
        return frame
    scope = Scope(open_table(data), Memory(), options.get("env"))
    inside = scope.argument("subset", subset).numbers("subset")
    if any(key[0] != "levels" for key in frame.design.memory.learned):
        domain = UsedTable({}, frame.table_index, np.flatnonzero(inside == 1), data, given=False)
        learned = prepare(frame.design.formula.formula, domain, weights=weights, **options).design
        formula = learned.formula.formula
        frame = prepare(formula, data, weights=weights, subset=inside, frozen=learned, **options)
    return replace(frame, domain=(inside == 1).astype(float))


def _starting_values(start: ArrayLike | None, design: Design) -> Floats | None:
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
