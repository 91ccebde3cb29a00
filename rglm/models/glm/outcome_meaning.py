"""What a formula's left-hand side means: an amount, a count of events, or which label is the event."""

import numpy as np

from rglm.data.factors import label_number
from rglm.data.values import Columns, Factor
from rglm.design.frame import Frame
from rglm.engine.rows.outcome import Outcome
from rglm.errors import RglmError, listing
from rglm.families.events import choose_event
from rglm.families.family import Family
from rglm.formula.syntax import Argument, Binary, Call, Name, Node, deparse


def needs_family(name: str) -> RglmError:
    return RglmError(
        f"The outcome {name} has two values, and no family was named. Use family=binomial for odds ratios, "
        "or family=gaussian if a linear model is meant."
    )


def outcome_meaning(node: Node, name: str, example: Frame, family: Family, named: bool) -> Outcome:
    response = example.response
    if isinstance(response, Factor):
        if not named and len(response.levels) == 2:
            raise needs_family(name)
        if response.origin == "logical":
            stated = isinstance(node, Binary) and node.operator not in ("&", "|")
            return Outcome(name, name if stated else f"{name} = TRUE", "TRUE")
        if not family.models_proportions and (len(response.levels) > 2 or _are_amounts(response.levels)):
            raise RglmError(
                f"The outcome {name} holds labels ({listing([repr(level) for level in response.levels])}), "
                f"and a {family.name} model needs numbers. Convert the column, or name an event and use "
                f'family=binomial: {name} == "{response.levels[-1]}" ~ ...'
            )
        level = _event(node, name, response, example)
        return Outcome(name, f"{name} = {level}", level)
    if isinstance(response, Columns) and len(response.values) > 1:
        if len(response.values) > 2 or not family.models_proportions:
            raise RglmError(
                f"The outcome {name} has {len(response.values)} columns. Only a binomial family takes more "
                "than one: cbind(events, others) ~ ..., with family=binomial."
            )
        return Outcome(name, column_name(node, name, 0))
    return Outcome(name)


def _event(node: Node, name: str, response: Factor, example: Frame) -> str:
    levels = response.levels
    if len(levels) != 2 or states_order(node):
        return choose_event(name, levels, chosen_order=True)
    column = _bare_column(node, example) or response
    if column.file_codes is not None:
        codes = {column.file_codes.get(level): level for level in levels}
        if codes.keys() == {0, 1}:
            return choose_event(name, (codes[0], codes[1]), chosen_order=True)
        return choose_event(name, levels, chosen_order=False)
    if response.ordered:
        # Every reader of Stata's files orders 1 = Died, 2 = Survived. So that is no choice of an event,
        # but it may still contradict the labels.
        choose_event(name, levels, chosen_order=True)
        return choose_event(name, levels, chosen_order=False)
    # astype("category") sorts by code point, and rglm without regard to case: neither is a choice.
    alphabetical = levels[0].casefold() <= levels[1].casefold() or levels[0] <= levels[1]
    return choose_event(name, levels, chosen_order=column.origin == "declared" and not alphabetical)


def _bare_column(node: Node, example: Frame) -> Factor | None:
    """The column in `factor(y)`, which says no more of the order than `y` does."""
    match node:
        case Call("factor" | "as.factor" | "ordered", (Argument(_, Name(name)), *_)):
            column = example.columns.get(name)
            return column if isinstance(column, Factor) else None
    return None


def _are_amounts(levels: tuple[str, ...]) -> bool:
    """Labels such as 10 and 20 must not become 0 and 1 in a model of means or counts."""
    numbers = [label_number(level) for level in levels]
    return not np.isnan(numbers).any() and not {*numbers} <= {0, 1}


def states_order(node: Node) -> bool:
    """Whether the formula itself orders the levels, so that an alphabetical order is no accident."""
    return (
        isinstance(node, Call)
        and node.function in ("factor", "ordered", "relevel", "cut")
        and any(part.name in (None, "levels", "labels", "ref", "breaks") for part in node.arguments[1:])
    )


def column_name(node: Node, name: str, column: int) -> str:
    if isinstance(node, Call) and len(node.arguments) == 2:
        return deparse(node.arguments[column].value)
    return f"column {column + 1} of {name}"
