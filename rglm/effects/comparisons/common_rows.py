"""Puts models side by side on the same rows, so that their estimates differ by adjustment alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Bools
from rglm.design.exclusions import Exclusions
from rglm.design.model_frame.in_memory import Where
from rglm.design.model_frame.used_table import same_values
from rglm.errors import RglmError, listing
from rglm.fit.fit import Fit
from rglm.inference.comparison.complete_rows import complete_rows


class Shared(NamedTuple):
    """A model, what became of its table's rows, and whether it or a peer was `narrowed` to shared rows."""

    model: Fit
    exclusions: Exclusions
    narrowed: bool = False


def on_common_rows(models: Sequence[Fit], data: Any) -> list[Shared]:
    """Each model without the rows that missing values took from another model of the same people."""
    return [
        _narrowed(model, [each for each in models if _differ_by_gaps(model, each)], data) for model in models
    ]


def _narrowed(model: Fit, peers: list[Fit], data: Any) -> Shared:
    own = model.frame.exclusions
    if not peers:
        return Shared(model, own)
    by_model = [each.frame.exclusions for each in (model, *peers)]
    fit = model
    if lacking := [name for name in _missing(by_model) if name not in own.missing]:
        # Rows in memory are known by their places, which needs no table: a saved model has none.
        where: Where = (
            (complete_rows(model, lacking), "TRUE")
            if model.rows.source.resident is None
            else np.logical_and.reduce([_used(peer) for peer in peers])
        )
        try:
            fit = model.refit(model.design.formula.formula, data=data, where=where)
        except RglmError as error:
            raise RglmError(
                f"{model.design.formula.formula} cannot be fitted on the rows that have {listing(lacking)}, "
                f'which the models share. Keep each model\'s rows with rows="own". {error}'
            ) from None
    return Shared(fit, _after_refit(by_model, fit.frame.exclusions), narrowed=True)


def _missing(by_model: Sequence[Exclusions]) -> dict[str, int]:
    return dict(sorted(pair for exclusions in by_model for pair in exclusions.missing.items()))


def _after_refit(by_model: Sequence[Exclusions], refitted: Exclusions) -> Exclusions:
    """The first exclusions, with the rows that the refit gave up counted as incomplete."""
    own, people = by_model[0], [each.people for each in by_model if each.people]
    return replace(
        own,
        incomplete=own.incomplete + own.used - refitted.used,
        missing=_missing(by_model),
        people=own.people and refitted.people and _after_refit(people, refitted.people),
    )


def _used(model: Fit) -> Bools:
    """The rows of its table that a model uses, in any imputation."""
    used = np.zeros(len(model.frame.in_memory().table_index), dtype=bool)
    for fit in model.single_fits:
        used[fit.frame.in_memory().positions] = True
    return used


def _differ_by_gaps(first: Fit, second: Fit) -> bool:
    """Whether two models are of the same subset of one table, and lost rows to different columns.

    Two cohorts are not, nor are the analyses of complete cases and of imputed data.
    """
    mine, theirs = first.frame.exclusions, second.frame.exclusions
    frames = first.rows.source.empty, second.rows.source.empty
    shared = frames[0].columns.keys() & frames[1].columns.keys()
    is_resident = {model.rows.source.resident is not None for model in (first, second)}
    return (
        mine.missing.keys() != theirs.missing.keys()
        and (mine.total, mine.outside_subset) == (theirs.total, theirs.outside_subset)
        and all(mine.missing.get(name) == theirs.missing.get(name) for name in shared)
        and len(first.single_fits) == len(second.single_fits)
        and np.array_equal(_subset(first), _subset(second))
        and len(is_resident) == 1
        and (_same_values(first, second) if all(is_resident) else _same_dask_table(first, second))
    )


def _same_dask_table(first: Fit, second: Fit) -> bool:
    """Dask names a table's partitions by how they are computed. A saved model has no table."""
    mine, theirs = first.frame.data, second.frame.data
    return mine is None or theirs is None or bool(mine.__dask_keys__() == theirs.__dask_keys__())


def _subset(model: Fit) -> Any:
    given = model.call.arguments.get("subset")
    return given.replace(" ", "") if isinstance(given, str) else given


def _same_values(first: Fit, second: Fit) -> bool:
    """Whether the rows that both use have the same labels, and agree in the columns that both use."""
    mine, theirs = first.frame.in_memory(), second.frame.in_memory()
    _, here, there = np.intersect1d(mine.positions, theirs.positions, assume_unique=True, return_indices=True)
    return (
        len(here) > 0
        and mine.table_index.equals(theirs.table_index)
        and all(
            same_values(value[here], theirs.contents.columns[name][there])
            for name, value in mine.contents.columns.items()
            if name in theirs.contents.columns
        )
    )
