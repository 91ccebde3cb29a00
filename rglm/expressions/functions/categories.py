"""The functions of a formula that make, reorder or undo factors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.data.checks.missing_codes import stray_labels
from rglm.data.columns import level_label
from rglm.data.dates import Dates, Zone, as_dates, date_labels, in_days, on_calendar, parse_dates
from rglm.data.factors import (
    LARGEST_EXACT,
    by_level,
    code_type,
    led_by,
    relabel,
    spelt_numbers,
    text_factor,
    with_levels,
    without_unused,
)
from rglm.data.values import CONTRAST_NAMES, Factor, Value, missing_rows
from rglm.errors import listing, suggestion
from rglm.expressions import summaries
from rglm.expressions.invocation import Function, Invocation
from rglm.expressions.operands import Operand
from rglm.expressions.operators import LONGEST_SEQUENCE
from rglm.formula.syntax import Argument, Call, Name, Null, Number, Text, deparse

_LEAVE_OUT = "or leave those rows out with subset=."


def _fitted_levels(call: Invocation, operand: Operand, *, observed: bool = False) -> tuple[Factor, int]:
    """The operand on the levels that it had in the fit, followed by any new ones; and how many it had."""
    factor = operand.factor()
    numeric = not isinstance(operand.value, Factor | Dates)
    if numeric and factor.levels and LARGEST_EXACT <= float(factor.levels[-1]) < np.inf:
        raise call.error(f"{operand.text} has too many digits to be told apart as numbers. Store it as text.")
    statistic = summaries.observed if observed else summaries.levels
    levels = call.state.summary(statistic, operand._replace(value=factor))
    return led_by(without_unused(factor) if observed else factor, levels), len(levels)


def _refuse_new(call: Invocation, factor: Factor, known: int) -> None:
    if len(factor.levels) > known:
        remedy = f"The model was fitted with the levels {listing(factor.levels[:known], 12)}."
        call.refuse(factor.codes >= known, call["x"], "has no level", remedy)


def _factor(call: Invocation, *, ordered: bool = False) -> Factor:
    factor, known = _fitted_levels(call, call["x"], observed=True)
    excluded = call.labels("exclude") if "exclude" in call.given else []
    wanted = call.labels("levels") if "levels" in call else factor.levels[:known]
    levels = tuple(level for level in wanted if level and level not in excluded)
    if len(set(levels)) < len(levels):
        raise call.error("a level is listed twice.")
    if "levels" in call:
        if strays := {*factor.levels} - {*levels, *excluded}:
            rows = by_level(factor, [level in strays for level in factor.levels], False)
            call.refuse(rows, call["x"], "has no level", f"Add those values to levels, {_LEAVE_OUT}")
    elif "labels" in call:
        _refuse_new(call, factor, known)
    else:
        levels += factor.levels[known:]
    codes = with_levels(factor, levels).codes
    if isinstance(call.unevaluated.get("exclude"), Null):  # R's way to make a level of missing values.
        levels += ("NA",)
        codes = np.where(factor.codes < 0, len(levels) - 1, codes.astype(code_type(len(levels))))
    if "labels" in call:
        labels = call.labels("labels")
        if len(labels) == 1 < len(levels):
            labels = [f"{labels[0]}{place + 1}" for place in range(len(levels))]
        codes, levels = _labelled(call, codes, levels, labels)
    return Factor(codes, levels, "declared", call.flag("ordered", ordered or factor.ordered))


def _as_factor(call: Invocation) -> Factor:
    """Unlike `factor`, this keeps the levels of a Categorical that do not occur."""
    return replace(_fitted_levels(call, call["x"])[0], origin="declared", file_codes=None)


def _labelled(
    call: Invocation, codes: Ints, levels: tuple[str, ...], labels: list[str]
) -> tuple[Ints, tuple[str, ...]]:
    """Rename the levels. Those with the same label merge, and one labelled NA is missing."""
    if len(labels) != len(levels):
        raise call.error(f"there are {len(labels)} labels for {len(levels)} levels ({listing(levels)}).")
    merged = tuple(dict.fromkeys(filter(None, labels)))
    return relabel(codes, labels, merged), merged


def _with_first(call: Invocation, factor: Factor, reference: str | float) -> Factor:
    """Put a level first. As in R, a number is its position."""
    levels, name = factor.levels, call["x"].text
    if not isinstance(reference, str):
        label = level_label(reference)
        position = levels[int(reference) - 1] if reference in range(1, len(levels) + 1) else None
        if position is None:
            hint = f' For the level {label}, put it in quotes: "{label}".' if label in levels else ""
            raise call.error(f"a number is a position, and {name} has {len(levels)} levels.{hint}")
        reference = position
    if reference not in levels:
        raise call.error(
            f"{reference!r} is not a level of {name}, which has {listing(levels, 12)}."
            + suggestion(reference, levels)
        )
    return replace(led_by(factor, (reference,)), origin="declared")


def _relevel(call: Invocation) -> Value:
    if not isinstance(call["x"].value, Factor):
        raise call.error(
            f'{call["x"].text} is numeric. Write relevel(factor({call["x"].text}), ref = "...").'
        )
    labels = call.labels("ref")
    if len(labels) != 1:
        raise call.error("ref must be one level.")
    reference = labels[0] if isinstance(call["ref"].value, Factor) else call.number("ref")
    return replace(_with_first(call, _fitted_levels(call, call["x"])[0], reference), ordered=False)


def _with_contrasts(call: Invocation) -> Value:
    """R's `C(x, contr.sum)`, and statsmodels' `C(x)` and `C(x, Treatment("b"))`."""
    call.given = {**call.given, "x": call["object"]}
    factor = _factor(call) if "levels" in call else _as_factor(call)
    if "how.many" in call:
        raise call.error("how.many is not available. Pass the columns as a matrix in contrasts=.")
    if "base" in call:
        factor = _with_first(call, factor, call.number("base"))
    match call.unevaluated.get("contr"):
        case None:
            return factor
        case Call("Treatment", (argument,)) if isinstance(argument.value, Text | Number):
            label = level_label(argument.value.value)
            return _with_first(call, factor, label if label in factor.levels else str(argument.value.value))
        case Call("contr.treatment", (*_, Argument("base", Number(position)))):
            return _with_first(call, factor, position)
        case Name(name) | Text(name) | Call(name, ()):
            for known in CONTRAST_NAMES:
                if known.lower() in (name.lower(), f"contr.{name.lower()}"):
                    return replace(factor, contrast=known)
    raise call.error(
        f"{deparse(call.unevaluated['contr'])} is not one of {', '.join(CONTRAST_NAMES)}. For another "
        "reference level use relevel(), and for a matrix of your own the argument contrasts=."
    )


def _combinations(factors: list[Factor]) -> Ints:
    """A code for each combination that occurs, the last factor varying fastest; -1 where any is missing."""
    codes = np.zeros(len(factors[0].codes), dtype=np.intp)
    complete = ~np.logical_or.reduce([missing_rows(factor) for factor in factors])
    for factor in factors:
        codes[complete] = pd.factorize((codes * len(factor.levels) + factor.codes)[complete], sort=True)[0]
    return np.where(complete, codes, -1)


def _interaction(call: Invocation) -> Value:
    if not call.rest or not all(operand.per_row for operand in call.rest):
        raise call.error("each argument must be a column.")
    factors = [_fitted_levels(call, operand)[0] for operand in call.rest]
    codes = _combinations(factors if call.flag("lex.order") else factors[::-1])
    examples = np.zeros(codes.max(initial=-1) + 2, dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    # Read as written, since text is otherwise trimmed and sep = " " would be lost.
    separator = call.unevaluated.get("sep", Text("."))
    if not isinstance(separator, Text):
        raise call.error('sep must be text in quotes, such as "_".')
    parts = [[factor.levels[code] for code in factor.codes[examples[:-1]].tolist()] for factor in factors]
    levels = tuple(map(separator.value.join, zip(*parts, strict=True)))
    if len(set(levels)) < len(levels):
        raise call.error('different combinations get the same label. Choose another sep, such as "_".')
    return Factor(codes.astype(code_type(len(levels))), levels)


def _breaks(call: Invocation) -> Floats:
    breaks = np.sort(call.constants("breaks"))
    if len(breaks) > 1:
        if (repeated := breaks[1:][breaks[1:] == breaks[:-1]]).size:
            raise call.error(f"the break {repeated[0]:g} occurs twice. Use fewer breaks, or list them.")
        return breaks
    count = call.whole("breaks", range(2, LONGEST_SEQUENCE))
    low, high = call.state.summary(summaries.extremes, call.numeric("x"))
    if low == high:
        raise call.error(f"{call['x'].text} has one value only, so it cannot be cut.")
    breaks = np.linspace(low, high, count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    return breaks


def _interval_labels(breaks: Floats, digits: int, right: bool, closed: bool) -> tuple[str, ...]:
    """R's labels: the fewest digits, from `digits` up, that tell the breaks apart."""
    for shown in range(digits, 18):
        ends = [f"{end + 0.0:.{shown}g}".replace("inf", "Inf") for end in breaks.tolist()]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads the two to one width.
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed:
        labels[0 if right else -1] = f"[{labels[0 if right else -1][1:-1]}]"
    return tuple(labels)


def _periods(call: Invocation, breaks: Floats, zone: Zone) -> tuple[Floats, tuple[str, ...]]:
    """The breaks on the column's calendar, and R's labels: the day on which each period starts."""
    finite, breaks = np.isfinite(breaks), breaks.copy()
    given = call["breaks"].value
    if isinstance(given, Dates) and given.zone is None:
        breaks[finite] = parse_dates(date_labels(as_dates(breaks[finite])), zone)
    starts = np.full(len(breaks), "-Inf", dtype=object)
    starts[finite] = date_labels(as_dates(breaks[finite], zone))
    days = tuple(start[:10] for start in starts[:-1])
    return breaks, days if len(set(days)) == len(days) else tuple(starts[:-1])


def _cut(call: Invocation) -> Value:
    numbers, breaks = call.numbers("x"), _breaks(call)
    dates = call["x"].value
    right, closed = call.flag("right", not isinstance(dates, Dates)), call.flag("include.lowest")
    if isinstance(dates, Dates):
        breaks, levels = _periods(call, breaks, dates.zone)
    else:
        levels = _interval_labels(breaks, call.whole("dig.lab", range(1, 18), 3), right, closed)
    places = np.searchsorted(breaks, numbers, side="left" if right else "right")
    if call.state.open_ends:
        places = places.clip(1, len(levels))
    codes = np.array([-1, *range(len(levels)), -1], dtype=code_type(len(levels)))[places]
    if closed:
        codes[numbers == breaks[0 if right else -1]] = 0 if right else len(levels) - 1
    remedy = (
        f"The intervals run from {levels[0]} to {levels[-1]}. Take in the open end with "
        f"include.lowest = TRUE, widen the breaks with -Inf or Inf, {_LEAVE_OUT}"
    )
    call.refuse((codes < 0) & ~np.isnan(numbers), call["x"], "has no interval", remedy)
    if "labels" in call:
        if call.labels("labels") == ["FALSE"]:
            return np.where(codes < 0, np.nan, codes + 1.0)
        codes, levels = _labelled(call, codes, levels, call.labels("labels"))
    return Factor(codes, levels, "declared", call.flag("ordered_result"))


def _as_numeric(call: Invocation) -> Floats:
    """Text gives the numbers that it spells, a file's labels their codes, and other levels their places."""
    value = call["x"].value
    if not isinstance(value, Factor) or value.origin == "logical":
        return call.numbers("x")
    if value.file_codes is not None:
        return _file_numbers(call, value, value.file_codes)
    if value.origin == "declared":
        factor, known = _fitted_levels(call, call["x"])
        _refuse_new(call, factor, known)
        return np.where((factor.codes >= 0) & (factor.codes < known), factor.codes + 1.0, np.nan)
    numbers = spelt_numbers(value)
    remedy = "Correct those values, or make them missing with pd.to_numeric(..., errors='coerce')."
    if value.origin == "stored":
        remedy = "Its categories have no order. Give them one, as in as.numeric(factor(x, levels = c(...)))."
    call.refuse(np.isnan(numbers) & (value.codes >= 0), call["x"], "finds no number", remedy)
    return numbers


def _file_numbers(call: Invocation, value: Factor, codes: Mapping[str, float]) -> Floats:
    numbers = by_level(value, [codes.get(level, np.nan) for level in value.levels], np.nan)
    remedy = "Those labels are not the file's. For the positions of the levels, use as.numeric(factor(...))."
    call.refuse(np.isnan(numbers) & (value.codes >= 0), call["x"], "finds no code", remedy)
    strays = stray_labels(codes)
    if not strays:
        return numbers
    rows, column = np.isin(numbers, [codes[label] for label in strays]), call["x"].text
    remedy = (
        f"If so, give read_labelled missing={strays!r}. If the code is a real amount, write "
        f'ifelse({column} == "{strays[0]}", {codes[strays[0]]:g}, {deparse(call.node)}).'
    )
    call.refuse(rows, call["x"], "finds what may be a code for a missing value", remedy)
    return np.where(rows, np.nan, numbers)


def _as_date(call: Invocation) -> Value:
    """The day of a time, or the one that a label spells."""
    value = call["x"].value
    if "format" in call and not isinstance(value, Dates):  # 20201231 may have been read as a number.
        value = call["x"].factor()
    if isinstance(value, Factor):
        layout = call.labels("format")[0] if "format" in call else None
        try:
            days = by_level(value, parse_dates(value.levels, layout=layout), np.nan)
        except ValueError as error:
            raise call.error(f"the format cannot be read: {error}.") from None
        remedy = 'Correct those values, or state their layout, as in format = "%d/%m/%Y".'
        call.refuse(np.isnan(days) & (value.codes >= 0), call["x"], "finds no date", remedy)
    elif isinstance(value, Dates):
        days = in_days(on_calendar(value).to_numpy())
    else:
        raise call.error(f'{call["x"].text} holds numbers. Write a date in quotes, as "2020-12-31".')
    return as_dates(np.floor(days))


def _as_character(call: Invocation) -> Value:
    factor = call["x"].factor()
    return text_factor(factor.codes, factor.levels)


FUNCTIONS = {
    "factor": Function(_factor, "x levels labels exclude ordered"),
    "as.factor": Function(_as_factor, "x"),
    "ordered": Function(partial(_factor, ordered=True), "x levels labels exclude"),
    "relevel": Function(_relevel, "x ref"),
    "C": Function(_with_contrasts, "object contr how.many base levels", unevaluated=("contr",)),
    "interaction": Function(_interaction, "... drop sep lex.order", unevaluated=("sep",)),
    "cut": Function(_cut, "x breaks labels include.lowest right dig.lab ordered_result"),
    "as.numeric": Function(_as_numeric, "x"),
    "as.integer": Function(lambda call: np.trunc(_as_numeric(call)), "x"),
    "as.Date": Function(_as_date, "x format"),
    "as.character": Function(_as_character, "x"),
}
