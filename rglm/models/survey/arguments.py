"""The table and the columns by which a survey is described."""

import numpy as np

from rglm.arrays import Floats
from rglm.data.checks.missing_codes import check_codes
from rglm.data.imputed import ImputedTables
from rglm.data.tables import in_memory_table, open_table
from rglm.data.values import missing_rows
from rglm.errors import RglmError, listing
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Binary, Number, unchain


def design_scope(data: object) -> tuple[object, Scope]:
    """The table for the design to keep, and where to read its arguments."""
    data = in_memory_table(data)
    scope = Scope(data.incomplete if isinstance(data, ImputedTables) else open_table(data), Memory())
    if not scope.table.size:
        raise RglmError("The data has no rows.")
    return data, scope


def by_stage(scope: Scope, role: str, given: object) -> list[Operand]:
    """An argument's values at each stage of sampling. None of them may be missing."""
    parts = [] if given is None else [given]
    if isinstance(given, str):
        node = scope.expression(given.strip().removeprefix("~").strip())
        first, rest = unchain(node)
        added = isinstance(node, Binary) and all(operator == "+" for operator, _ in rest)
        parts = [first, *(part for _, part in rest)] if added else [node]
        if role != "weights" and node in (Number(0), Number(1)):
            return []
    operands = [scope.argument(role, part, identifiers=role in ("ids", "strata")) for part in parts]
    for operand in operands:
        if (missing := missing_rows(operand.value)).any():
            remedy = (
                "Make the weight 0 for those outside the sample" if role.endswith("weights") else "Fill it in"
            )
            raise RglmError(
                f"{operand.text} is missing in {np.count_nonzero(missing):,} rows "
                f"({listing(scope.table.index[missing], 5)}), and a design needs {role} for every row. "
                f"{remedy}, or drop rows that were never sampled."
            )
    return operands


def first_stage(scope: Scope, role: str, given: object, most: int) -> Operand | None:
    operands = by_stage(scope, role, given)
    if len(operands) > max(most, 1):
        remedy = {
            "strata": 'For their combinations, write strata="~interaction(a, b)".',
            "fpc": "Give that of the first stage alone.",
            "weights": "Give the final weight alone.",
        }
        raise RglmError(
            f"{role} takes one column, not {listing([part.text for part in operands])}. {remedy[role]}"
        )
    return operands[0] if operands else None


def checked_weights(scope: Scope, weight: Operand) -> Floats:
    check_codes([weight.node], {name: scope.columns[name] for name in weight.sources})
    values = weight.numbers("weights")
    if (wrong := (values < 0) | np.isinf(values)).any():
        raise RglmError(
            f"Sampling weights must be finite and not negative, but {weight.text} is {weight.shown(wrong)} "
            f"in {np.count_nonzero(wrong):,} rows. Make the weight 0 for those outside the sample."
        )
    return values.copy()
