"""The functions on numbers and vectors that a formula may call."""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rglm.arrays import Floats
from rglm.data.dates import Dates, as_dates
from rglm.data.factors import LOGICAL_LEVELS, alphabetical, logical, with_levels
from rglm.data.values import Columns, Factor, Value, missing_rows
from rglm.expressions import summaries
from rglm.expressions.invocation import Function, Invocation
from rglm.expressions.operands import Operand
from rglm.expressions.operators import LONGEST_SEQUENCE, sequence
from rglm.formula.syntax import Name


def _elementwise(operation: np.ufunc, call: Invocation) -> Value:
    return call.defined(operation(call.numbers("x")), call["x"])


def _log(call: Invocation) -> Value:
    if "base" not in call:
        return _elementwise(np.log, call)
    base, numbers = call.number("base"), call.numbers("x")
    exact = {2.0: np.log2, 10.0: np.log10}.get(base)
    return call.defined(exact(numbers) if exact else np.log(numbers) / np.log(base), call["x"])


def _round(call: Invocation) -> Value:
    """The nearer candidate as stored in binary, so 0.15 rounds down; a true tie goes to the even digit."""
    numbers, unit = call.numbers("x"), 10.0 ** call.whole("digits", range(-300, 301), 0)
    below = np.floor(numbers * unit)
    down, up = below / unit, np.ceil(numbers * unit) / unit
    margin = (up - numbers) - (numbers - down)
    return np.where((margin > 0) | ((margin == 0) & (below % 2 == 0)), down, up)


def _all_of(call: Invocation) -> list[Operand]:
    if not call.rest:
        raise call.error("there is nothing between the brackets.")
    return call.rest


def _parallel(strict: np.ufunc, skipping: np.ufunc, call: Invocation) -> Value:
    call.common_length(*_all_of(call))
    numbers = [operand.numbers(call.node) for operand in call.rest]
    return reduce(skipping if call.flag("na.rm") else strict, numbers)


def _common_kind(call: Invocation, operands: list[Operand]) -> list[Floats] | list[Factor]:
    """The operands all as text, all as logicals or all as numbers: the first of these that is needed."""
    origins = {operand.value.origin if isinstance(operand.value, Factor) else None for operand in operands}
    if origins <= {None, "logical"} and origins != {"logical"}:
        return [operand.numbers(call.node) for operand in operands]
    factors = [operand.factor() for operand in operands]
    if origins == {"logical"}:
        return factors
    labelled = [factor for factor in factors if not missing_rows(factor).all() or factor.origin != "logical"]
    levels = alphabetical([level for factor in labelled for level in factor.levels])
    return [with_levels(factor, levels) for factor in factors]


def _combine(call: Invocation) -> Value:
    if varying := [operand.text for operand in call.rest if operand.per_row]:
        raise call.error(f"{varying[0]} varies by row. To put columns side by side, use cbind().")
    pieces = _common_kind(call, call.rest) if call.rest else [np.empty(0)]
    joined: NDArray[Any] = np.concatenate(
        [piece.codes if isinstance(piece, Factor) else piece for piece in pieces]
    )
    if isinstance(pieces[0], Factor):
        return Factor(joined, pieces[0].levels, "logical" if pieces[0].levels == LOGICAL_LEVELS else "text")
    are_dates = call.rest and all(isinstance(part.value, Dates) for part in call.rest)
    return as_dates(joined) if are_dates else joined


def _ifelse(call: Invocation) -> Value:
    branches = [call["yes"], call["no"]]
    size = call.common_length(call["test"], *branches)
    truth = np.broadcast_to(call["test"].truth(call.node), size)
    # ifelse(x > 0, log(x), 0) is sound: a branch answers only for the rows that take it.
    call.faults[:] = call["test"].faults
    for taken, branch in zip((1, 0), branches, strict=True):
        call.faults += [fault._replace(rows=fault.rows & (truth == taken)) for fault in branch.faults]
    yes, no = _common_kind(call, branches)
    if not (isinstance(yes, Factor) and isinstance(no, Factor)):
        return np.where(truth < 0, np.nan, np.where(truth == 1, np.asarray(yes), np.asarray(no)))
    codes = np.where(truth < 0, np.int8(-1), np.where(truth == 1, yes.codes, no.codes))
    if yes.levels == LOGICAL_LEVELS:
        return Factor(codes, yes.levels, "logical")
    # Labels typed in the formula are meant as categories; those from a text column are still to be checked.
    unchecked = any(branch.per_row and branch.factor().origin == "text" for branch in branches)
    return Factor(codes, yes.levels, "text" if unchecked else "declared")


def _cbind(call: Invocation) -> Value:
    """A suffix is the argument's name, else the column's. Without any, they are 1, 2, ..."""
    size = call.common_length(*_all_of(call))
    columns: list[Floats] = []
    suffixes: list[str] = []
    for name, operand in zip(call.rest_names, call.rest, strict=True):
        if isinstance(operand.value, Columns):
            columns += list(operand.value.values)
            suffixes += operand.value.suffixes
        else:
            columns.append(np.broadcast_to(operand.numbers(call.node), size))
            suffixes.append(name or (operand.node.name if isinstance(operand.node, Name) else ""))
    return side_by_side(np.array(columns), tuple(suffixes) if any(suffixes) else None)


def side_by_side(columns: Floats, suffixes: tuple[str, ...] | None = None) -> Value:
    """Columns under one label, numbered unless named. R gives a lone column no suffix."""
    if len(columns) == 1:
        return np.asarray(columns[0])
    return Columns(columns, suffixes or tuple(str(place + 1) for place in range(len(columns))))


def _seq(call: Invocation) -> Value:
    if "length.out" in call:
        count = call.whole("length.out", range(1, LONGEST_SEQUENCE + 1))
        if "from" in call and "to" in call:
            if "by" in call:
                raise call.error("give by or length.out, not both.")
            return np.linspace(call.number("from"), call.number("to"), count)
        steps = call.number("by", 1.0) * np.arange(count, dtype=float)
        return np.asarray(
            call.number("to") - steps[::-1] if "to" in call else call.number("from", 1.0) + steps
        )
    if set(call.given) == {"from"}:
        start, stop = 1.0, call.number("from")
    else:
        start, stop = call.number("from", 1.0), call.number("to", 1.0)
    return sequence(call, start, stop, call.number("by", 1.0 if stop >= start else -1.0))


def _mean(call: Invocation) -> Floats:
    if call.number("trim", 0.0):
        raise call.error("a trimmed mean is not available. Pass its value with env=.")
    return np.array(call.state.summary(summaries.moments, call.numeric("x"))[1:2])


def _spread(call: Invocation, centre: float | None) -> float:
    """The root mean square about `centre` (by default the mean), on one degree of freedom fewer."""
    size, mean, squares = call.state.summary(summaries.moments, call.numeric("x"))
    if size < 2:
        raise call.error(f"{call['x'].text} needs at least two values.")
    return float(np.sqrt((squares + size * (0 if centre is None else mean - centre) ** 2) / (size - 1)))


def _median(call: Invocation) -> Value:
    return np.array(call.state.summary(summaries.quantiles, call.numeric("x"), (0.5,)))


def _quantile(call: Invocation) -> Value:
    probabilities = call.constants("probs") if "probs" in call else np.linspace(0, 1, 5)
    if (np.abs(probabilities - 0.5) > 0.5 + 1e-14).any():
        raise call.error("probs must lie between 0 and 1.")
    wanted, kind = tuple(probabilities.clip(0, 1).tolist()), call.whole("type", range(1, 10), 7)
    if call.flag("weighted"):
        if "type" in call:
            raise call.error("weighted quantiles are of one type only. Leave out type.")
        return np.array(call.state.weighted_quantiles(call.numeric("x"), wanted))
    return np.array(call.state.summary(summaries.quantiles, call.numeric("x"), wanted, None, kind))


def _extreme(end: int, call: Invocation) -> Value:
    found = []
    for operand in _all_of(call):
        numbers = operand.numbers(call.node)
        if operand.per_row:
            numbers = np.array(call.state.summary(summaries.extremes, operand._replace(value=numbers)))
        found.append(numbers)
    return np.sort(np.concatenate(found))[[end]]


def _scale(call: Invocation) -> Value:
    def stated(parameter: str) -> bool:
        return parameter in call and not isinstance(call[parameter].value, Factor)

    if stated("center"):
        centre = call.number("center")
    else:
        centre = float(_mean(call)[0]) if call.flag("center", True) else 0.0
    if stated("scale"):
        spread = call.number("scale")
    else:
        spread = _spread(call, centre) if call.flag("scale", True) else 1.0
    if spread == 0:
        raise call.error(f"{call['x'].text} does not vary, so it cannot be scaled. Leave it out.")
    return (call.numbers("x") - centre) / spread


_ELEMENTWISE: dict[str, np.ufunc] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.absolute,
    "floor": np.floor,
    "ceiling": np.ceil,
    "sin": np.sin,
    "cos": np.cos,
}
# Summaries always skip missing values, where R would make every row missing; `na.rm` is only accepted.
FUNCTIONS = {
    **{name: Function(partial(_elementwise, ufunc), "x") for name, ufunc in _ELEMENTWISE.items()},
    "I": Function(lambda call: call["x"].value, "x"),
    "offset": Function(lambda call: call.numbers("object"), "object"),
    "log": Function(_log, "x base"),
    "round": Function(_round, "x digits"),
    "pmin": Function(partial(_parallel, np.minimum, np.fmin), "... na.rm"),
    "pmax": Function(partial(_parallel, np.maximum, np.fmax), "... na.rm"),
    "ifelse": Function(_ifelse, "test yes no"),
    "is.na": Function(lambda call: logical(missing_rows(call["x"].value)), "x"),
    "c": Function(_combine, "...", named_rest=True),
    "cbind": Function(_cbind, "...", named_rest=True),
    "seq": Function(_seq, "from to by length.out"),
    "scale": Function(_scale, "x center scale"),
    "mean": Function(_mean, "x trim na.rm", summary=True),
    "sd": Function(lambda call: np.array([_spread(call, None)]), "x na.rm", summary=True),
    "median": Function(_median, "x na.rm", summary=True),
    "quantile": Function(_quantile, "x probs na.rm names type weighted", summary=True),
    "min": Function(partial(_extreme, 0), "... na.rm", summary=True),
    "max": Function(partial(_extreme, -1), "... na.rm", summary=True),
}
