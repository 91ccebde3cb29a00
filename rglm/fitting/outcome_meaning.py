"""What a formula's left-hand side means: an amount, a count of events, or which label is the event."""

import numpy as np

from rglm.design.factors import label_number
from rglm.design.frame import Frame
from rglm.design.values import Columns, Factor
from rglm.errors import RglmError, listing
from rglm.families.events import choose_event
from rglm.families.family import Family
from rglm.fitting.outcome import Outcome
from rglm.formula.printing import deparse
from rglm.formula.syntax import Binary, Call, Node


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
        return Outcome(name, column_name(node, name, 0))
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


def column_name(node: Node, name: str, column: int) -> str:
    if isinstance(node, Call) and len(node.arguments) == 2:
        return deparse(node.arguments[column].value)
    return f"column {column + 1} of {name}"
