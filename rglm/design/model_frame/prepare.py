"""From a formula, a table and the arguments that choose and weigh its rows, to a model frame."""

from collections.abc import Mapping

from rglm.arrays import Floats
from rglm.data.tables import open_table
from rglm.design.coding.contrasts import Contrast
from rglm.design.design import Design
from rglm.design.model_frame.assembly import (
    Evaluated,
    as_numeric,
    column_labels,
    contrasts_by_label,
    evaluate,
    specify,
    take_rows,
    with_fitted_levels,
)
from rglm.design.model_frame.in_memory import MemoryModelFrame, expand_on
from rglm.errors import require_choice
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula
from rglm.formula.terms import Terms

NA_ACTIONS = ("omit", "exclude", "fail")


def prepare(
    formula: str | Formula,
    data: object,
    *,
    weights: object = None,
    freq: object = None,
    offset: object = None,
    subset: object = None,
    cluster: object = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, object] | None = None,
    frozen: Design | None = None,
) -> MemoryModelFrame:
    """Evaluate a formula on a table, and keep the rows that a model can use.

    As in R, knots, centres and breaks are learned from all the rows, before any is left out. With
    `frozen`, they and the levels are those of that design instead.
    """
    require_choice("na_action", na_action, NA_ACTIONS)
    parsed = parse_formula(formula)
    table = open_table(data)
    terms = expand_on(parsed, table)
    scope = Scope(table, Memory() if frozen is None else frozen.memory, {} if env is None else env)
    numeric = {"freq": freq, "weights": weights, "offset": offset}
    evaluated = evaluate_call(terms, scope, subset=subset, cluster=cluster, kept=True, **numeric)
    expressions = {
        role: evaluated.arguments[role].node if isinstance(given, str) else None
        for role, given in numeric.items()
        if given is not None
    }
    frame, choice, offset_argument = take_rows(evaluated, {}, fail=na_action == "fail")
    if frozen is not None:
        frame = with_fitted_levels(frame, frozen.levels)
    return MemoryModelFrame(
        design=specify(evaluated, frame, contrasts_by_label(evaluated, contrasts), expressions),
        contents=frame,
        exclusions=choice.exclusions,
        labels=column_labels(frame, table.labels),
        table_index=table.index,
        used=choice.used,
        reported=choice.inside if na_action == "exclude" else choice.used,
        offset_argument=offset_argument,
        data=data,
        env=env,
        table_weights=frame.weights if choice.used is None else _copied(scope.state.weights),
    )


def _copied(values: Floats | None) -> Floats | None:
    return None if values is None else values.copy()


def evaluate_call(
    terms: Terms,
    scope: Scope,
    *,
    freq: object = None,
    weights: object = None,
    offset: object = None,
    subset: object = None,
    cluster: object = None,
    kept: bool = False,
) -> Evaluated:
    """The formula and the arguments that choose and weigh its rows, on all the rows of a table."""
    arguments = {}
    for role, given in {"freq": freq, "weights": weights, "offset": offset}.items():
        if given is not None:
            arguments[role] = as_numeric(scope.argument(role, given), role)
            if role == "freq":  # From here on, summaries are those of the expanded rows.
                scope.state.counts = arguments[role].numbers(role)
            if role == "weights":
                scope.state.weights = arguments[role].numbers(role)
    if subset is not None:
        arguments["subset"] = scope.argument("subset", subset)
    evaluated = evaluate(terms, scope, arguments, {}, kept=kept)
    evaluated.removed = [scope.variable(node) for node in terms.removed.values()]
    if cluster is not None:
        evaluated.groups["cluster"] = [scope.argument("cluster", cluster, identifiers=True)]
    return evaluated
