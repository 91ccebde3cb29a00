"""Making the fits to imputed data sets alike, so that their estimates can be averaged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rglm.data.tables import ValueTable
from rglm.design.design import Design
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.engine.rows.outcome import Outcome, categories_of
from rglm.errors import RglmError, listing


def recoded(frame: MemoryModelFrame, like: Design, number: int) -> MemoryModelFrame:
    """The frame of fit `number`, with the knots, breaks, centres and levels of another."""
    # Outer breaks that were learned are one imputation's extremes, which others may exceed.
    design, rows = replace(like, memory=replace(like.memory, open_ends=True)), frame.contents
    try:
        coded = replace(design, arguments={}).frame(ValueTable(rows.columns, rows.size), response=True)
    except RglmError as error:
        raise RglmError(
            f"Fit {number} has a level that the fit with most levels lacks, so the two cannot be pooled. "
            f"Merge rare levels. {error}"
        ) from None
    moved = replace(
        frame, design=design, contents=replace(rows, variables=coded.variables, response=coded.response)
    )
    return moved.derive(design.formula.formula)


def check_coding(first: Design, other: Design, number: int) -> None:
    """For designs that have the same levels, knots and centres."""
    if other.names != first.names or not all(
        np.array_equal(coding.contrasts, theirs.codings[label].contrasts)
        for mine, theirs in zip(first.terms, other.terms, strict=True)
        for label, coding in mine.codings.items()
    ):
        raise RglmError(f"Fits 1 and {number} code their factors differently. Give both the same contrasts.")


def check_categories(outcomes: Sequence[Outcome]) -> None:
    """A subgroup can have a rare category in only some imputations."""
    labels = [set(each.categories.labels) for each in outcomes if each.categories]
    if labels and (rare := set.union(*labels) - set.intersection(*labels)):
        raise RglmError(
            f"Only some imputations have anyone with {outcomes[0].name} = {listing(sorted(rare))} in these "
            "rows, so their fits cannot be pooled. Merge rare categories."
        )


def are_stacked(first: MemoryModelFrame, other: MemoryModelFrame) -> bool:
    """Whether the fits took equal and separate parts of one table, as subset="imp == 2" does."""
    equal = first.exclusions.outside_subset == other.exclusions.outside_subset
    return equal and not np.isin(first.positions, other.positions).any()


def mean_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    count, weight, total = np.mean([(each.count, each.weight, each.total) for each in outcomes], axis=0)
    first = outcomes[0]
    if first.categories is not None:
        totals = np.mean([categories_of(each).totals for each in outcomes], axis=0)
        first = replace(first, categories=first.categories._replace(totals=tuple(totals)))
    return replace(first, count=round(count), weight=weight, total=total)
