"""Whether an imputation foresaw a model. Values drawn without a relation shrink it toward zero."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from rglm.arrays import Ints
from rglm.data.imputed import Imputation, Shape
from rglm.data.values import Columns, Factor, Value
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.errors import listing
from rglm.families.family import Family, binomial
from rglm.fit.call import UserCall
from rglm.formula.syntax import Formula, deparse, names_in
from rglm.formula.terms import expand

# An estimate shrinks by about the share of its rows that were imputed without it.
_SHARE_THAT_MATTERS = 0.05


def term_shapes(design: Design, frame: Frame) -> tuple[tuple[Shape, ...], ...]:
    shapes = {
        label: _shape(label, value, design.sources[label], frame) for label, value in frame.variables.items()
    }
    return tuple(tuple(shapes[label] for label in term.variables) for term in design.terms)


def is_plain(term: Sequence[Shape]) -> bool:
    """Whether a term is one column as it stands, which is all that chained equations know of."""
    return len(term) == 1 and term[0].curve is None


def _shape(label: str, value: Value, sources: tuple[str, ...], frame: Frame) -> Shape:
    if len(sources) != 1:
        return Shape(sources, label)
    column = frame.columns[sources[0]]
    if value is column or not isinstance(column, np.ndarray):
        return Shape(sources)
    numbers = np.asarray(column)
    distinct, first = np.unique(numbers, return_index=True)
    if len(distinct) <= 2:
        return Shape(sources)
    if isinstance(value, Factor):
        return Shape(sources, label, flexible=len(value.levels) > 2)
    if isinstance(value, Columns) and len(value.values) > 1:
        return Shape(sources, label, flexible=True)
    heights = np.ravel(value.values if isinstance(value, Columns) else value)[first]
    line = np.interp(distinct, distinct[[0, -1]], heights[[0, -1]])
    is_straight = np.abs(heights - line).max() <= 1e-9 * np.ptp(heights)
    return Shape(sources, None if is_straight else label)


def imputed_rows(imputation: Imputation, columns: Iterable[str], positions: Ints) -> int:
    """In how many of the rows at these `positions` any of the `columns` was imputed."""
    gaps = [imputation.gaps[name].rows for name in columns if name in imputation.gaps]
    return int(np.isin(positions, np.concatenate(gaps)).sum()) if gaps else 0


def matters(imputation: Imputation, columns: Iterable[str], positions: Ints) -> bool:
    """Whether enough of these columns was imputed for a flaw in the imputation to show."""
    return imputed_rows(imputation, columns, positions) >= _SHARE_THAT_MATTERS * len(positions)


def unforeseen(
    imputation: Imputation, call: UserCall, frame: MemoryModelFrame, about: Collection[str]
) -> list[str]:
    """The columns and terms of a model that the draws did not allow for, where enough was imputed.

    If it is `about` some variables, the terms that have none of them are passed over.
    """
    design, response = frame.design, frame.design.formula.response
    outcome = [name for name in (names_in(response) if response else ()) if name in frame.rows.columns]
    offsets = [name for node in design.offsets() for name in names_in(node) if name in frame.rows.columns]
    columns = [*outcome, *(name for sources in design.sources.values() for name in sources), *offsets]
    if not matters(imputation, columns, frame.positions):
        return []
    unknown = [name for name in dict.fromkeys(columns) if name not in imputation.predictors]
    foreseen = None if imputation.formula is None else imputation.formula.response
    same_outcome = foreseen is not None and set(outcome) <= set(names_in(foreseen))
    for term, shapes in zip(design.terms, term_shapes(design, frame.rows), strict=True):
        if about and set(term.variables).isdisjoint(about):
            continue
        is_known = is_plain(shapes) or (
            same_outcome and any(_covers(each, shapes) for each in imputation.terms)
        )
        involved = [*outcome, *(name for shape in shapes for name in shape.columns)]
        if not is_known and matters(imputation, involved, frame.positions):
            unknown.append(term.label)
    if not about and not (imputation.formula and _has_clusters(imputation.formula)):
        unknown += [f"({deparse(bar)})" for bar in design.formula.bars]
        # Robust errors need only the outcomes of a cluster to be as alike as they truly are.
        if (cluster := _cluster(call)) and matters(imputation, outcome, frame.positions):
            unknown.append(f"the clusters of {cluster}")
    return unknown


def _has_clusters(formula: Formula) -> bool:
    return bool(expand(formula).bars)


def _cluster(call: UserCall) -> str | None:
    cluster = call.row_arguments.get("cluster")
    return cluster if isinstance(cluster, str) else None


def _covers(known: Sequence[Shape], term: Sequence[Shape]) -> bool:
    return all(any(each.covers(shape) for each in known) for shape in term)


def mending(unknown: Sequence[str], imputation: Imputation, call: UserCall, frame: MemoryModelFrame) -> str:
    """The remark on what was `unknown`, with the call that would have allowed for it."""
    formula, family = str(frame.design.formula.formula), call.arguments.get("family")
    arguments = ["data", repr(f"{formula} + (1 | {cluster})" if (cluster := _cluster(call)) else formula)]
    if isinstance(family, Family) and family != binomial:
        arguments.append(f"family={family.as_call()}")
    if imputation.auxiliary:
        arguments.append(f"auxiliary={list(imputation.auxiliary)!r}")
    return (
        f"The imputation did not allow for {listing(unknown)}, which biases the estimates, mostly toward no "
        f"effect. Impute again with this model's formula: mice({', '.join(arguments)})."
    )
