"""Which rows a model uses, how many it leaves out and why, and the values that it refuses in the rest."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.data.values import Factor, infinite_rows, missing_rows
from rglm.errors import RglmError, listing
from rglm.expressions.evaluation import Scope
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Name, deparse


@dataclass(frozen=True)
class Exclusions:
    """What became of the table's `total` rows. Each row left out is counted once, for the first reason.

    `missing` counts the `incomplete` rows by column or argument; a row may lack several. With `freq`,
    `people` holds the same counts in people.
    """

    total: int
    outside_subset: int = 0
    incomplete: int = 0
    weightless: int = 0
    missing: Mapping[str, int] = field(default_factory=dict)
    people: "Exclusions | None" = None

    @property
    def used(self) -> int:
        return self.total - self.outside_subset - self.incomplete - self.weightless

    @property
    def in_people(self) -> "Exclusions":
        """The counts in people, who are the rows unless there is a `freq`."""
        return self.people or self

    def then(self, later: "Exclusions") -> "Exclusions":
        """The counts after a second selection among the rows used."""
        return Exclusions(
            self.total,
            self.outside_subset + later.outside_subset,
            self.incomplete + later.incomplete,
            self.weightless + later.weightless,
            dict(Counter(self.missing) + Counter(later.missing)),
            self.people and later.people and self.people.then(later.people),
        )


class Choice(NamedTuple):
    """The positions of the rows `used` and of those `inside` the subset; None means all."""

    used: Ints | None
    inside: Ints | None
    exclusions: Exclusions


def choose_rows(
    scope: Scope,
    needed: Sequence[Operand],
    present: Sequence[Operand],
    *,
    subset: Operand | None,
    weights: Operand | None,
    freq: Operand | None,
    fail: bool = False,
) -> Choice:
    """Apply the subset, drop incomplete and weightless rows, and check the rest.

    The values of the `needed` operands must be finite; those that must be `present` only not missing.
    """
    inside = None if subset is None else _inside(subset)
    sizes = {role: operand for role, operand in (("weights", weights), ("freq", freq)) if operand is not None}
    doubtful = [operand for operand in (*needed, *sizes.values()) if not scope.surely_complete(operand)]
    others = [operand for operand in (*present, subset) if operand and not scope.surely_complete(operand)]
    gaps = _gaps(scope, doubtful + others, inside)
    incomplete = _union(list(gaps.values()))
    if fail and incomplete is not None:
        raise RglmError(
            f"na_action='fail', and values are missing: {_counted(gaps)}; see {_named(scope, incomplete)}. "
            "Fill them in, or leave those rows out with na_action='omit'."
        )
    kept = _without(inside, incomplete)
    weightless = _union(
        [rows for role in sizes if (rows := _zeros(scope, role, sizes[role], kept)) is not None]
    )
    kept = _without(kept, weightless)
    _refuse_faults(scope, doubtful + others, kept)
    _refuse_infinite(scope, doubtful, kept)

    def exclusions(total: int, count: Callable[[Bools], float], people: Exclusions | None) -> Exclusions:
        left_out = (None if inside is None else ~inside, incomplete, weightless)
        outside, lacking, zero = (0 if rows is None else int(count(rows)) for rows in left_out)
        return Exclusions(
            total, outside, lacking, zero, {name: int(count(gaps[name])) for name in gaps}, people
        )

    people = None
    if freq is not None:
        counts = freq.numbers("freq")
        counts = counts if kept is None else np.where(np.isfinite(counts) & (counts > 0), counts, 0)
        people = exclusions(int(counts.sum()), lambda rows: float(counts @ rows), None)
    return Choice(
        _positions(kept), _positions(inside), exclusions(scope.table.size, np.count_nonzero, people)
    )


def check_new_rows(scope: Scope, operands: Sequence[Operand]) -> None:
    """Refuse undefined and infinite values in new data, other than in rows that are incomplete anyway."""
    doubtful = [operand for operand in operands if not scope.surely_complete(operand)]
    complete = _without(None, _union(list(_gaps(scope, doubtful, None).values())))
    _refuse_faults(scope, doubtful, complete)
    _refuse_infinite(scope, doubtful, complete)


def refuse_empty(exclusions: Exclusions, subset: Operand | None) -> None:
    if exclusions.used:
        return
    if not exclusions.total:
        raise RglmError("The data has no rows.")
    if subset is not None and exclusions.outside_subset == exclusions.total:
        raise RglmError(
            f"No row is left: {subset.text} is true in none of the {exclusions.total:,} rows. "
            "Check its labels and units against the data's."
        )
    worst = sorted(exclusions.missing, key=lambda name: -exclusions.missing[name])
    reasons = [f"{name} is missing in {exclusions.missing[name]:,}" for name in worst]
    if exclusions.weightless:
        reasons.append(f"the weight or freq is zero in {exclusions.weightless:,}")
    raise RglmError(
        f"No row is left: of {exclusions.total - exclusions.outside_subset:,} rows, {listing(reasons)}. "
        "Leave out or fill in the columns that are missing."
    )


def _inside(subset: Operand) -> Bools:
    """As in R, a row for which the subset is NA is inside it, and is then dropped as incomplete."""
    value = subset.value
    if isinstance(value, Factor) and value.origin == "logical":
        return np.asarray(value.codes != 0)
    if isinstance(value, np.ndarray) and ((value == 0) | (value == 1) | np.isnan(value)).all():
        return np.asarray(value != 0)
    raise RglmError(
        f"subset must be true or false for each row, but {subset.text} is "
        f'{subset.shown(~missing_rows(value))}. Write a condition, such as "age >= 18".'
    )


def _union(masks: list[Bools]) -> Bools | None:
    return reduce(np.logical_or, masks) if masks else None


def _without(rows: Bools | None, others: Bools | None) -> Bools | None:
    if others is None:
        return rows
    return ~others if rows is None else rows & ~others


def _within(rows: Bools, kept: Bools | None) -> Bools:
    return rows if kept is None else rows & kept


def _positions(rows: Bools | None) -> Ints | None:
    return None if rows is None or rows.all() else np.flatnonzero(rows)


def _gaps(scope: Scope, operands: Sequence[Operand], inside: Bools | None) -> dict[str, Bools]:
    """The rows that lack a value, by the column to blame; or by the expression, if it made them missing."""
    gaps: dict[str, Bools] = {}

    def blame(name: str, rows: Bools) -> None:
        if rows.any():
            gaps[name] = gaps[name] | rows if name in gaps else rows

    for operand in operands:
        rows = _within(missing_rows(operand.value), inside)
        if isinstance(operand.node, Name):
            blame(operand.node.name, rows)
            continue
        unexplained = rows.copy()
        for name in operand.sources:
            lacking = rows & missing_rows(scope.columns[name])
            blame(name, lacking)
            unexplained &= ~lacking
        for fault in operand.faults:
            unexplained &= ~fault.rows
        blame(operand.text, unexplained)
    return gaps


def _zeros(scope: Scope, role: str, operand: Operand, kept: Bools | None) -> Bools | None:
    """The rows of no weight, once negative weights and fractions of people have been refused."""
    numbers: Floats = operand.numbers(role)
    if role == "freq" and (fractions := _within(np.floor(numbers) < numbers, kept)).any():
        raise RglmError(
            f"freq counts people, so it must be whole, but {operand.text} is {operand.shown(fractions)} in "
            f"{_named(scope, fractions)}. For sampling or other weights, use weights=."
        )
    if numbers.min(initial=1) > 0:
        return None
    if (negative := _within(numbers < 0, kept)).any():
        raise RglmError(
            f"{role} cannot be negative, but {operand.text} is {operand.shown(negative)} in "
            f"{_named(scope, negative)}. If that is a code for a missing value, make it NaN."
        )
    return _within(numbers == 0, kept)


def _refuse_faults(scope: Scope, operands: Sequence[Operand], kept: Bools | None) -> None:
    for operand in operands:
        for fault in operand.faults:
            rows = _within(fault.rows & missing_rows(operand.value), kept)
            if rows.any():
                raise RglmError(
                    f"{deparse(fault.node)} {fault.problem} where {fault.culprit.text} is "
                    f"{fault.culprit.shown(rows)}, in {_named(scope, rows)}. {fault.remedy}"
                )


def _refuse_infinite(scope: Scope, operands: Sequence[Operand], kept: Bools | None) -> None:
    for operand in operands:
        if (rows := _within(infinite_rows(operand.value), kept)).any():
            names = () if isinstance(operand.node, Name) else operand.sources
            columns = [Operand(scope.columns[name], Name(name), True) for name in names]
            cause = listing([f"{column.text} is {column.shown(rows)}" for column in columns], 3)
            raise RglmError(
                f"{operand.text} is infinite in {_named(scope, rows)}{cause and f', where {cause}'}. "
                "Correct those values, set them to missing, or leave the rows out with subset=."
            )


def _named(scope: Scope, rows: Bools) -> str:
    labels = scope.table.index[rows]
    return f"row {labels[0]}" if len(labels) == 1 else f"{len(labels):,} rows ({listing(labels, 5)})"


def _counted(gaps: Mapping[str, Bools]) -> str:
    return listing([f"{np.count_nonzero(rows):,} of {name}" for name, rows in gaps.items()], 12)
