"""Whether a variable's levels are tertiles, quartiles or the like."""

import numpy as np

from rglm.data.tables import ValueTable
from rglm.design.model_frame.model_frame import ModelFrame
from rglm.expressions.evaluation import Scope
from rglm.expressions.whitelist import parameters_of
from rglm.formula.syntax import Call, Node, unbracket, walk


def quantile_groups(node: Node, scope: Scope) -> int:
    """4 for `cut(x, quantile(x, 0:4 / 4))`; 0 unless the breaks are equally spaced quantiles of x itself."""
    cut = unbracket(node)
    if not (isinstance(cut, Call) and cut.function == "cut"):
        return 0
    given = _arguments(cut)
    calls = [part for part in walk(given["breaks"]) if isinstance(part, Call) and part.function == "quantile"]
    if "labels" in given or len(calls) != 1 or (asked := _arguments(calls[0]))["x"] != given["x"]:
        return 0
    shares = scope.numbers(asked["probs"]) if "probs" in asked else np.linspace(0, 1, 5)
    shares, breaks = np.union1d(shares, [0, 1]), np.sort(scope.numbers(given["breaks"]))
    # The ends may be given apart, as in c(-Inf, quantile(x, 1:3 / 4), Inf).
    are_quantiles = len(breaks) == len(shares) and np.isin(breaks[1:-1], scope.numbers(calls[0])).all()
    are_equal = np.allclose(shares, np.linspace(0, 1, len(shares)), atol=0.005)
    return len(shares) - 1 if are_quantiles and are_equal else 0


def scope_without_rows(frame: ModelFrame) -> Scope:
    """Enough to evaluate a fit's breaks, which it remembers."""
    return Scope(ValueTable(frame.source.empty.columns, 0), frame.design.memory)


def _arguments(call: Call) -> dict[str, Node]:
    return {name: part.value for name, part in zip(parameters_of(call), call.arguments, strict=True)}
