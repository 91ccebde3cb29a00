"""Reading the outcome for a family, in one pass, and refusing what the family cannot model."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.design.factors import label_number
from rglm.design.frame import Frame
from rglm.design.specification import Design
from rglm.design.values import Columns, Factor
from rglm.errors import RglmError, listing, warn
from rglm.families.derivatives import weighted_sum
from rglm.families.events import choose_event
from rglm.families.family import Family
from rglm.fitting.outcome import Outcome, multiply
from rglm.fitting.rows import total_over_frames
from rglm.fitting.source import Source
from rglm.formula.printing import deparse
from rglm.formula.syntax import Binary, Call, Name, Node

_SHOWN = 5


@dataclass(frozen=True)
class _Found:
    """How many rows have some property, and a few of their values."""

    rows: int
    values: frozenset[float]

    def __add__(self, other: "_Found") -> "_Found":
        return _Found(self.rows + other.rows, frozenset(sorted(self.values | other.values)[:_SHOWN]))

    def __str__(self) -> str:
        values = listing([f"{value:g}" for value in sorted(self.values)])
        such_as = "such as " * (len(self.values) == _SHOWN)
        return f"{such_as}{values}, in {self.rows:,} row{'s' * (self.rows > 1)}"


def _find(values: Floats, where: Bools, freq: Floats | None) -> _Found | None:
    rows = int(np.count_nonzero(where) if freq is None else (where * freq).sum())
    return _Found(rows, frozenset(np.unique(values[where])[:_SHOWN].tolist())) if rows else None


def _fractions(values: Floats, freq: Floats | None) -> _Found | None:
    return _find(values, np.abs(values - np.rint(values)) > 1e-3, freq)


def read_outcome(
    design: Design, source: Source, family: Family, *, named: bool = True, like: Outcome | None = None
) -> Outcome:
    """The outcome as `family` models it. `named` is False where the user left the family out.

    `like` is the outcome as read from more of the same rows: its event stands, and it has warned already.
    """
    node = design.formula.response
    if node is None:
        raise RglmError("The formula has no outcome. Write it before the ~, as in 'y ~ x'.")
    name = deparse(node)
    again = like is not None and like.name == name
    outcome = like if like and again else _meaning(node, name, source.empty, family, named)
    sums = total_over_frames(source, partial(_survey, outcome, family))
    binary = not sums["other than 0 and 1"]
    _check_range(node, name, sums, family)
    if not named and (binary or len(sums["distinct"].values) == 2):
        raise _needs_family(name)
    outcome = replace(
        outcome,
        binary=binary and not sums.get("several trials"),
        grouped=bool(sums.get("several trials")),
        whole_weights=not sums.get("fractional weights"),
        count=round(sums["count"]),
        weight=sums["weight"],
        total=sums["total"],
        total_of_squares=sums["squares"],
    )
    if outcome.event is None and (family.models_proportions or (binary and family.models_counts)):
        outcome = replace(outcome, event=f"{name} = 1" if binary else name)
    _check_variation(outcome, family)
    if not again and family.density is not None and (fractions := sums.get("fractional counts")):
        remedy = (
            "Give the denominators as weights=, write cbind(events, others) ~ ..."
            if family.models_proportions
            else "Model the counts themselves (for rates, with offset(log(time)))"
        )
        warn(
            f"The outcome {name} gives counts that are not whole numbers ({fractions}), so a {family.name} "
            f"model's standard errors and AIC do not hold. {remedy}, or use a quasi family."
        )
    return outcome


def _needs_family(name: str) -> RglmError:
    return RglmError(
        f"The outcome {name} has two values, and no family was named. Use family=binomial for odds ratios, "
        "or family=gaussian if a linear model is meant."
    )


def _meaning(node: Node, name: str, example: Frame, family: Family, named: bool) -> Outcome:
    response = example.response
    if isinstance(response, Factor):
        if not named and len(response.levels) == 2:
            raise _needs_family(name)
        if response.origin == "logical":
            stated = isinstance(node, Binary) and node.operator not in ("&", "|")
            return Outcome(name, name if stated else f"{name} = TRUE", "TRUE")
        if not family.models_proportions and (len(response.levels) > 2 or _are_amounts(response.levels)):
            raise RglmError(
                f"The outcome {name} holds labels ({listing([repr(level) for level in response.levels])}), "
                f"and a {family.name} model needs numbers. Convert the column, or name an event and use "
                f'family=binomial: {name} == "{response.levels[-1]}" ~ ...'
            )
        declared = response.origin == "declared"
        ordered = response.ordered or _states_order(node)
        level = choose_event(name, response.levels, declared=declared, ordered=ordered)
        return Outcome(name, f"{name} = {level}", level)
    if isinstance(response, Columns) and len(response.values) > 1:
        if len(response.values) > 2 or not family.models_proportions:
            raise RglmError(
                f"The outcome {name} has {len(response.values)} columns. Only a binomial family takes more "
                "than one: cbind(events, others) ~ ..., with family=binomial."
            )
        return Outcome(name, _column_name(node, name, 0))
    return Outcome(name)


def _are_amounts(levels: tuple[str, ...]) -> bool:
    """Labels such as 10 and 20 must not become 0 and 1 in a model of means or counts."""
    numbers = [label_number(level) for level in levels]
    return not np.isnan(numbers).any() and not {*numbers} <= {0, 1}


def _states_order(node: Node) -> bool:
    """Whether the formula itself orders the levels, so that an alphabetical order is no accident."""
    return (
        isinstance(node, Call)
        and node.function in ("factor", "relevel", "cut")
        and any(part.name in (None, "levels", "labels", "ref", "breaks") for part in node.arguments[1:])
    )


def _column_name(node: Node, name: str, column: int) -> str:
    if isinstance(node, Call) and len(node.arguments) == 2:
        return deparse(node.arguments[column].value)
    return f"column {column + 1} of {name}"


def _survey(outcome: Outcome, family: Family, frame: Frame) -> dict[object, object]:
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
        sums["fractional weights"] = np.count_nonzero(np.abs(frame.weights - np.rint(frame.weights)) > 1e-9)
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
        scaled = family.models_proportions and frame.weights is not None
        sums["fractional counts"] = _fractions(
            y * frame.weights if scaled and frame.weights is not None else y, frame.freq
        )
    return sums


def _check_range(node: Node, name: str, sums: dict[object, _Found | None], family: Family) -> None:
    for column in (0, 1):
        if found := sums.get(("negative", column)):
            raise RglmError(
                f"{_column_name(node, name, column)} in the outcome {name} is negative ({found}). The two "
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
            "cbind(events, others) ~ ..."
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
