"""R's arithmetic, comparison and logic, with its rules for missing values."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rglm.arrays import Floats
from rglm.data.checks.text import check_not_numbers, check_one_case, near_label
from rglm.data.columns import level_label
from rglm.data.dates import Dates, Days, Zone, date_labels, parse_dates, spelt_dates
from rglm.data.factors import (
    LOGICAL_LEVELS,
    by_level,
    label_number,
    logical,
    observed_levels,
    with_levels,
)
from rglm.data.values import Columns, Factor, Value, missing_rows
from rglm.errors import listing
from rglm.expressions.invocation import Invocation
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Binary, Name, Number, Text, deparse, walk

LONGEST_SEQUENCE = 100_000


def _arithmetic(operation: np.ufunc, call: Invocation) -> Value:
    call.common_length(*call.rest)
    for place, operand in enumerate(call.rest):
        if isinstance(operand.value, Columns):
            pieces = [other.numbers(call.node) for other in call.rest if other is not operand]
            pieces.insert(place, operand.value.values)
            return call.defined(Columns(operation(*pieces), operand.value.suffixes), *call.rest)
    numbers = operation(*(operand.numbers(call.node) for operand in call.rest))
    if operation is np.subtract and all(isinstance(operand.value, Dates) for operand in call.rest):
        numbers = numbers.view(Days)
    return call.defined(numbers, *call.rest)


def _has_labels(operand: Operand) -> bool:
    return isinstance(operand.value, Factor) and operand.value.origin != "logical"


def _compare(operation: np.ufunc, call: Invocation) -> Value:
    call.common_length(*call.rest)
    if operation in (np.equal, np.not_equal):
        first, second = _identities(call, *_dated(call))
    else:
        left, right = _ordered_sides(call)
        first, second = _ranks(call, left, right), _ranks(call, right, left)
    return logical(operation(first, second), np.isnan(first) | np.isnan(second))


def _identities(call: Invocation, left: Operand, right: Operand) -> tuple[Floats, Floats]:
    """Both sides as numbers that are equal where the sides are."""
    if not (_has_labels(left) and _has_labels(right)):
        return _against_numbers(call, left, right), _against_numbers(call, right, left)
    for column, constant in ((left, right), (right, left)):
        if column.per_row and not constant.per_row:
            _check_spelling(call, column, constant.factor().levels)
    first, second = left.factor(), right.factor()
    places = {level: float(place) for place, level in enumerate(dict.fromkeys(first.levels + second.levels))}
    return (
        by_level(first, [places[level] for level in first.levels], np.nan),
        by_level(second, [places[level] for level in second.levels], np.nan),
    )


def _check_spelling(call: Invocation, column: Operand, labels: tuple[str, ...]) -> None:
    """Refuse a comparison that would miss rows only because of their letter case, or a slip in a label."""
    factor, folded = column.factor(), {label.casefold() for label in labels}
    near = tuple(level for level in factor.levels if level.casefold() in folded)
    missed = [repr(level) for level in near if level not in labels]
    if missed and factor.origin == "text":
        check_one_case(column.text, near)
    if missed and len(missed) == len(near):
        raise call.error(f"the letter case differs from that of {column.text}, which has {listing(missed)}.")
    absent = sorted({*labels} - {*factor.levels})
    if slip := near_label(absent, (level for level in factor.levels if level not in labels)):
        raise call.error(
            f"{column.text} is never {slip[0]!r}. Did you mean {slip[1]!r}? If not, leave that label out."
        )


def _against_numbers(call: Invocation, operand: Operand, other: Operand) -> Floats:
    """An operand as numbers, where the `other` side is numeric. Labels count as what they spell."""
    if not _has_labels(operand):
        return operand.numbers(call.node)
    factor = operand.factor()
    if not operand.per_row:
        return by_level(factor, [_constant_number(call, level, other) for level in factor.levels], np.nan)
    if isinstance(other.value, Factor) and {level.upper() for level in factor.levels} <= {*LOGICAL_LEVELS}:
        return by_level(factor, [float(level.upper() == "TRUE") for level in factor.levels], np.nan)
    numbers = np.array([label_number(level) for level in factor.levels])
    if factor.levels and np.isnan(numbers).all():
        raise call.error(
            f"{operand.text} holds labels ({listing(factor.levels)}), which never equal {other.text}. "
            + _label_advice(operand, other)
        )
    if factor.origin == "text" and np.isnan(numbers).any():
        check_not_numbers(operand.text, factor.levels)
    return by_level(factor, np.where(np.isnan(numbers), np.inf, numbers), np.nan)


def _label_advice(column: Operand, number: Operand) -> str:
    """Only the file can say which label a number stands for."""
    wanted = [] if number.per_row or not isinstance(number.value, np.ndarray) else number.value.tolist()
    for label, code in (column.factor().file_codes or {}).items():
        if code in wanted:
            comparison = f"{column.text} == {deparse(Text(label))}"
            return f"In its file {level_label(code)} is {label!r}, so write {comparison}."
    return f'Compare it with the label that you mean, in quotes: {column.text} == "...".'


def _constant_number(call: Invocation, label: str, other: Operand) -> float:
    """Quoted text beside numbers: a number, a truth value or a date."""
    if label.upper() in LOGICAL_LEVELS:
        return float(label.upper() == "TRUE")
    if np.isnan(number := label_number(label)):
        # Arithmetic on dates gives plain days, which can still be compared with a date.
        number = np.nan if isinstance(other.node, Name) else float(parse_dates([label])[0])
    if np.isnan(number):
        raise call.error(f'{other.text} holds numbers, but "{label}" is not one.')
    return number


def _dated(call: Invocation) -> list[Operand]:
    """The sides of a comparison, with text read as dates where the other side holds dates."""
    dated = next((side.value for side in call.rest if isinstance(side.value, Dates)), None)
    return call.rest if dated is None else [_as_dates(call, side, dated.zone) for side in call.rest]


def _as_dates(call: Invocation, side: Operand, zone: Zone) -> Operand:
    if isinstance(side.value, Dates):
        if side.per_row or side.value.zone is not None:
            return side
        # A date without a zone, such as as.Date("2020-01-01"), begins at the column's own midnight.
        return side._replace(value=parse_dates(date_labels(side.value), zone))
    if not _has_labels(side):
        if all(isinstance(node, Number | Binary) for node in walk(side.node)):
            raise call.error(f'a date is compared with the number {side.text}. Write it as "2020-12-31".')
        return side
    if (dates := spelt_dates(side.factor(), zone)) is None:
        raise call.error(
            f'{side.text} is compared with a date, but is not written with the year first, as "2020-12-31". '
            'Other layouts need as.Date(..., format = "%d/%m/%Y").'
        )
    return side._replace(value=dates)


def _ordered_sides(call: Invocation) -> list[Operand]:
    """The sides of `<` and its kin. Text has an order only where both sides spell dates."""
    if not all(_has_labels(side) and not side.factor().ordered for side in call.rest):
        return _dated(call)
    dates = [spelt_dates(side.factor()) for side in call.rest]
    sides = [
        side._replace(value=days) for side, days in zip(call.rest, dates, strict=True) if days is not None
    ]
    return sides if len(sides) == 2 else call.rest


def _ranks(call: Invocation, operand: Operand, other: Operand) -> Floats:
    """An operand as numbers for `<` and its kin. Among categories, only ordered ones have ranks."""
    scale = next((side for side in call.rest if isinstance(side.value, Factor) and side.value.ordered), None)
    if scale is None:
        if operand.per_row or _has_labels(other):
            return operand.numbers(call.node)
        return _against_numbers(call, operand, other)
    levels, factor = scale.factor().levels, operand.factor()
    if unknown := [level for level in observed_levels(factor) if level not in levels]:
        raise call.error(f"{listing(unknown)} is not a level of {scale.text}, which has {listing(levels)}.")
    return by_level(with_levels(factor, levels), np.arange(len(levels), dtype=float), np.nan)


def _among(call: Invocation) -> Value:
    """`%in%`, which is never missing."""
    left, right = call.rest
    if right.per_row:
        raise call.error(f"{right.text} varies by row. List the values, as in c(1, 2), or use ==.")
    if isinstance(left.value, Factor) and missing_rows(right.value).all():
        return logical(missing_rows(left.value) & missing_rows(right.value).any())
    values, wanted = _identities(call, *_dated(call))
    return logical(np.isin(values, wanted) | (np.isnan(values) & np.isnan(wanted).any()))


def _connect(decisive: int, call: Invocation) -> Value:
    """`&` and `|`: one `decisive` side settles the answer, even if the other is missing."""
    call.common_length(*call.rest)
    left, right = (operand.truth(call.node) for operand in call.rest)
    settled = (left == decisive) | (right == decisive)
    return logical(settled if decisive else ~settled, ~settled & ((left < 0) | (right < 0)))


def _negate(call: Invocation) -> Value:
    truth = call.rest[0].truth(call.node)
    return logical(truth == 0, truth < 0)


def _range(call: Invocation) -> Value:
    if any(operand.per_row for operand in call.rest):
        raise call.error("':' means a range of numbers. To combine categories, use interaction().")
    call.given = dict(zip(("from", "to"), call.rest, strict=True))
    start, stop = call.number("from"), call.number("to")
    return sequence(call, start, stop, 1 if stop >= start else -1)


def sequence(call: Invocation, start: float, stop: float, step: float) -> Floats:
    steps = (stop - start) / step if step else -1
    if not 0 <= steps < LONGEST_SEQUENCE:
        raise call.error(f"the steps must lead from start to end in at most {LONGEST_SEQUENCE:,} values.")
    numbers = start + step * np.arange(int(steps + 1e-10) + 1, dtype=float)
    return np.asarray(np.clip(numbers, min(start, stop), max(start, stop)))


UNARY: dict[str, Callable[[Invocation], Value]] = {
    "-": partial(_arithmetic, np.negative),
    "+": partial(_arithmetic, np.positive),
    "!": _negate,
}
BINARY: dict[str, Callable[[Invocation], Value]] = {
    "+": partial(_arithmetic, np.add),
    "-": partial(_arithmetic, np.subtract),
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, np.power),
    "%%": partial(_arithmetic, np.mod),
    "%/%": partial(_arithmetic, np.floor_divide),
    "==": partial(_compare, np.equal),
    "!=": partial(_compare, np.not_equal),
    "<": partial(_compare, np.less),
    "<=": partial(_compare, np.less_equal),
    ">": partial(_compare, np.greater),
    ">=": partial(_compare, np.greater_equal),
    "%in%": _among,
    "&": partial(_connect, 0),
    "|": partial(_connect, 1),
    "&&": partial(_connect, 0),
    "||": partial(_connect, 1),
    ":": _range,
}
