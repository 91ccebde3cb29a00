"""Reading the outcome for a family, in one pass, and refusing what the family cannot model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.data.values import Columns
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.rows.outcome import Outcome, Weights, multiply
from rglm.engine.rows.rows import total_over_frames
from rglm.errors import RglmError, listing, plural
from rglm.families.derivatives import weighted_sum
from rglm.families.events import ALL_CATEGORIES
from rglm.families.family import Family
from rglm.formula.syntax import Name, Node, deparse
from rglm.models.glm.outcome_meaning import column_name, needs_family, outcome_meaning

_SHOWN = 5
# A count this near to a whole number is one.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class _Found:
    """How many rows have some property, and a few of their values."""

    rows: int
    values: frozenset[float]

    def __add__(self, other: "_Found") -> "_Found":
        return _Found(self.rows + other.rows, frozenset(sorted(self.values | other.values)[:_SHOWN]))

    def __str__(self) -> str:
        values = listing([f"{value:g}" for value in sorted(self.values)])
        such_as = "such as " if len(self.values) == _SHOWN else ""
        return f"{such_as}{values}, in {plural(self.rows, 'row')}"


def _find(values: Floats, where: Bools, freq: Floats | None) -> _Found | None:
    rows = int(np.count_nonzero(where) if freq is None else (where * freq).sum())
    return _Found(rows, frozenset(np.unique(values[where])[:_SHOWN].tolist())) if rows else None


def _not_whole(values: Floats, tolerance: float) -> Bools:
    return np.abs(values - np.rint(values)) > tolerance


def _fractions(values: Floats, freq: Floats | None) -> _Found | None:
    return _find(values, _not_whole(values, _ROUNDING), freq)


def read_glm_outcome(
    design: Design, source: Source, family: Family, *, named: bool = True, like: Outcome | None = None
) -> Outcome:
    """The outcome as `family` models it. `named` is False where the user left the family out.

    `like` is the outcome as read from more of the same rows: its event and its kind of weights stand.
    """
    node = design.formula.response
    if node is None:
        raise RglmError("The formula has no outcome. Write it before the ~, as in 'y ~ x'.")
    name = deparse(node)
    again = like is not None and like.name == name
    outcome = like if like and again else outcome_meaning(node, name, source.empty, family, named)
    sums = total_over_frames(source, partial(_tally, outcome, family))
    binary = not sums["other than 0 and 1"]
    _check_range(node, name, sums, family)
    if not named and (binary or len(sums["distinct"].values) == 2):
        raise needs_family(name)
    outcome = replace(
        outcome,
        nature="proportion" if family.models_proportions else "count" if family.models_counts else "amount",
        binary=binary and not sums.get("several trials"),
        grouped=bool(sums.get("several trials")),
        weights=outcome.weights if again else _kind_of_weights(sums),
        fractions=str(sums.get("fractional counts") or ""),
        count=round(sums["count"]),
        weight=sums["weight"],
        total=sums["total"],
        total_of_squares=sums["squares"],
    )
    if outcome.event is None and (family.models_proportions or (binary and family.models_counts)):
        outcome = replace(outcome, event=f"{name} = 1" if binary else name)
    _check_variation(outcome, family)
    return outcome


def _tally(outcome: Outcome, family: Family, frame: Frame) -> dict[object, Any]:
    y, trials = outcome.values(frame)
    weights = multiply(multiply(frame.weights, trials), frame.freq)
    ones = np.count_nonzero(y == 1)
    others = len(y) - ones - np.count_nonzero(y == 0)
    total = float(ones) if weights is None and not others else weighted_sum(y, weights)
    sums: dict[object, object] = {
        "other than 0 and 1": others,
        "count": len(y) if frame.freq is None else frame.freq.sum(),
        "weight": float(len(y) if weights is None else weights.sum()),
        "total": total,
        "squares": weighted_sum(y * y, weights) if others else total,
    }
    if frame.weights is not None:
        sums |= _tally_weights(frame.weights, y if trials is None else None, family)
    if trials is not None:
        assert isinstance(frame.response, Columns)
        counts = frame.response.values
        sums |= {("negative", k): _find(column, column < 0, frame.freq) for k, column in enumerate(counts)}
        sums["count"] = weighted_sum(np.asarray(trials > 0, dtype=float), frame.freq)
        sums["several trials"] = np.count_nonzero(trials > 1)
        return sums | {"fractional counts": _fractions(counts, frame.freq)}
    low, high = family.variance.means
    if others or not family.variance.closed:
        sums["below"] = _find(y, y < low if family.allows_zero else y <= low, frame.freq)
        sums["above"] = _find(y, y > high, frame.freq)
    if low == -np.inf and len(y):
        # The least, the greatest and one between tell whether there are just two values.
        least, greatest = y.min(), y.max()
        between = y[((y > least) & (y < greatest)).argmax()]
        sums["distinct"] = _Found(len(y), frozenset({least, between, greatest}))
    if others and family.variance.closed:
        sums["fractional counts"] = _fractions(y, frame.freq)
    return sums


def _tally_weights(weights: Floats, y: Floats | None, family: Family) -> dict[object, object]:
    sums: dict[object, object] = {
        "weights other than 1": np.count_nonzero(weights != 1),
        "fractional weights": np.count_nonzero(_not_whole(weights, 1e-9)),
    }
    if y is not None:
        products, telling = weights * y, _not_whole(y, 1e-9)
        if not family.variance.closed:
            # A measurement with a decimal or two times a round weight is whole by accident.
            telling &= (weights % 2 == 1) & (weights % 5 > 0)
        rounded_away = (np.abs(products) < 0.5) & (y != 0)
        sums["fractional products"] = np.count_nonzero(_not_whole(products, _ROUNDING) | rounded_away)
        sums["fractional outcomes"] = np.count_nonzero(telling)
    return sums


def _kind_of_weights(sums: dict[object, object]) -> Weights:
    if not sums.get("weights other than 1"):
        return "none"
    if sums.get("fractional outcomes") and not sums["fractional products"]:
        return "denominators"
    return "fractional" if sums["fractional weights"] else "whole"


def _check_range(node: Node, name: str, sums: dict[object, _Found | None], family: Family) -> None:
    for column in (0, 1):
        if found := sums.get(("negative", column)):
            raise RglmError(
                f"{column_name(node, name, column)} in the outcome {name} is negative ({found}). The two "
                "columns count events and non-events; look for rows with more events than trials."
            )
    below, above = sums.get("below"), sums.get("above")
    if family.models_proportions and (found := below + above if below and above else below or above):
        subject = name if isinstance(node, Name) else f"({name})"
        # Either of 1 and 2 may be the event; a 9 or a -99 is not.
        ways = " or ".join(f"{subject} == {code} ~ ..." for code in (1, 2)[: 1 + (2 in found.values)])
        raise RglmError(
            f"The outcome {name} has values outside 0 to 1 ({found}). If they are codes for missing, make "
            f"them missing. Otherwise name the event, as in {ways}, or give counts as "
            f"cbind(events, others) ~ ... {ALL_CATEGORIES}"
        )
    if below:
        fault = "negative" if family.allows_zero else "zero or negative"
        raise RglmError(
            f"The outcome {name} has {fault} values ({below}), which a {family.name} model cannot have. "
            "If they are codes for missing, make them missing; otherwise choose another family."
        )


def _check_variation(outcome: Outcome, family: Family) -> None:
    if not outcome.weight:
        raise RglmError(f"The outcome {outcome.name} has no trials in the rows used. Check its two columns.")
    if any(outcome.mean == edge for edge, _ in family.edges):
        fault = "only events" if outcome.total else "no events"
        raise RglmError(
            f"The outcome {outcome.name} has {fault} in the {outcome.count:,} rows used, so there is nothing "
            "to model. Check its coding, `subset` and the rows lost to missing values."
        )
