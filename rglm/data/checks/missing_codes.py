"""Numbers such as 9, 999 and -99 that stand for a missing value, though nothing declares them.

A number is taken for a code only if it is spelt like one, is repeated, and lies far beyond all the other
values. So a column's least and greatest value clear nearly every column, and only the rest are counted.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats
from rglm.data.values import Range, Value, complete_range
from rglm.errors import RglmError, listing
from rglm.formula.syntax import Binary, Call, Name, Node, Number, deparse, names_in, walk

_CODE = re.compile(r"-?(?:9+[6-9]|7+|8+|9+(?:\.9+)?)|-[1-6]")
# These are common as real values (7 days, 96 hours, visit -1), so they count only beside another code.
_WEAK_CODES = {7, 96, *range(-7, 0)}
_TAKE_AS_THEY_ARE = {
    *("factor", "as.factor", "ordered", "C", "interaction"),
    *("as.numeric", "as.integer", "as.character", "as.Date"),
}
_VALUES_KEPT_AT_EACH_END = 32
_VALUES_OF_A_MEASUREMENT = 10
_FEWEST_STEPS_AWAY = 3
_LEAST_BESIDE_WEAK_CODES = 5
# Were the tail of a count merely long, k rows would all skip to the last of s steps once in s^k times.
_LEAST_ODDS = 50


def looks_like_code(number: float) -> bool:
    if -1 < number < 7:  # Most columns end here, and are spared the spelling.
        return False
    spelt = _spelt(number)
    return _CODE.fullmatch(spelt) is not None and ("." in spelt or float(spelt) == number)


def _spelt(number: float) -> str:
    """Six digits, since 99.9 stored in single precision is 99.9000015."""
    return f"{number:.0f}" if float(number).is_integer() else f"{number:.6g}"


@dataclass(frozen=True)
class Tails:
    """A column's lowest and highest distinct values, in order, and how many people have each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, numbers: Floats, freq: Floats | None) -> "Tails":
        known = np.isfinite(numbers)
        if freq is None:
            values, counts = np.unique(np.asarray(numbers)[known], return_counts=True)
        else:
            values, places = np.unique(np.asarray(numbers)[known], return_inverse=True)
            counts = np.bincount(places, freq[known])
        middle = slice(_VALUES_KEPT_AT_EACH_END, -_VALUES_KEPT_AT_EACH_END)
        return cls(np.delete(values, middle), np.delete(counts, middle).astype(float))

    def __add__(self, other: "Tails") -> "Tails":
        return Tails.of(np.r_[self.values, other.values], np.r_[self.counts, other.counts])

    def repeated(self) -> "Tails":
        """The same values, were each of them common."""
        return Tails(self.values, np.full(len(self.values), np.inf))

    def codes(self) -> list[float]:
        """The values that stand for missing."""
        values, counts = self.values, self.counts
        low = _leading_codes(values, negative=True)
        high = _leading_codes(values[::-1], negative=False)
        # Each end is judged with and without what may be codes at the other.
        found: list[float] = []
        for start in {0, low}:
            found += _far_codes(values[start:][::-1], counts[start:][::-1], high)
        for stop in {len(values), len(values) - high}:
            found += _far_codes(values[:stop], counts[:stop], low)
        return sorted(set(found))


def stray_labels(codes: Mapping[str, float]) -> list[str]:
    """The labels whose codes in a file stand apart from the rest, as 9 = Refused does from 1 to 5."""
    # A label shows that a code is no accident, however few rows have it.
    found = Tails.of(np.array([*codes.values()]), np.full(len(codes), np.inf)).codes()
    return sorted(label for label, code in codes.items() if code in found)


def _leading_codes(values: Floats, *, negative: bool) -> int:
    """How many of the first values are spelt like codes, and have that sign."""
    for place, value in enumerate(values.tolist()):
        if (value < 0) != negative or not looks_like_code(value):
            return place
    return len(values)


def _far_codes(values: Floats, counts: Floats, candidates: int) -> list[float]:
    """The most of the first `candidates` values that stand apart from those after them."""
    for split in range(min(candidates, len(values) - 1), 0, -1):
        if _stand_apart(values[:split], counts[:split], values[split:]):
            codes: list[float] = values[:split].tolist()
            return codes
    return []


def _stand_apart(codes: Floats, counts: Floats, others: Floats) -> bool:
    """Both run inwards from one end of the column, so that `codes[-1]` and `others[0]` are neighbours."""
    repeated = set(codes[counts > 1].tolist())
    if not repeated:
        return False
    gap, weak = abs(codes[-1] - others[0]), repeated <= _WEAK_CODES
    # A measurement that is otherwise never negative needs no wide gap: an income of -9, an age of -1.
    # A change that passes through -6 to -3 on its way to zero is another matter.
    if codes[0] < 0 <= others[0] and len(others) >= _VALUES_OF_A_MEASUREMENT:
        is_tail = ((codes > -7) & (codes < -2)).any()
        return bool(others[0] >= _LEAST_BESIDE_WEAK_CODES or not (weak or is_tail))
    if weak or gap < abs(others[0] - others[-1]) / 2:
        return False
    if len(others) == 1:
        return bool(abs(codes[-1]) >= 97 and abs(others[0]) <= 1)
    steps = np.abs(np.diff(others[: _VALUES_KEPT_AT_EACH_END // 2]))
    # Doses and visits run 1, 3, 9 or 1, 2, 3, 8; the answers to a question leave no gaps.
    if 0 < codes[0] <= 9 and (steps.max() > 1 or (codes[0] < 9 and len(others) > 2)):
        return False
    steps_away = gap / np.median(steps)
    return bool(steps_away >= _FEWEST_STEPS_AWAY and counts.sum() * np.log(steps_away) >= np.log(_LEAST_ODDS))


def ranges_of(columns: Mapping[str, Value], known: Mapping[str, Range]) -> dict[str, Range]:
    """The range of each column, unless it is `known`. Dates and settled columns are left out."""
    return {
        name: known.get(name) or complete_range(value) or _range_with_gaps(value)
        for name, value in columns.items()
        if type(value) is np.ndarray
    }


def _range_with_gaps(numbers: Floats) -> Range:
    return float(np.fmin.reduce(numbers, initial=0)), float(np.fmax.reduce(numbers, initial=0))


def widest(*several: Mapping[str, Range]) -> dict[str, Range]:
    """For each column, the range that takes in all of its ranges."""
    ranges: dict[str, Range] = {}
    for name, (low, high) in (item for each in several for item in each.items()):
        lowest, highest = ranges.get(name, (low, high))
        ranges[name] = min(low, lowest), max(high, highest)
    return ranges


def suspects(nodes: Sequence[Node], ranges: Mapping[str, Range], accepted: Mapping[str, Range]) -> list[str]:
    """The columns that the expressions use as amounts, and that end in what may be a code.

    What lies in an `accepted` range, that of an earlier fit, is a value.
    """
    return [
        name
        for name, (low, high) in ranges.items()
        if (looks_like_code(low) or looks_like_code(high))
        and (_unaccepted(low, accepted.get(name)) or _unaccepted(high, accepted.get(name)))
        and _is_amount(name, nodes)
    ]


def _unaccepted(number: float, accepted: Range | None) -> bool:
    return accepted is None or not accepted[0] <= number <= accepted[1]


def _parts(nodes: Iterable[Node]) -> list[Node]:
    return [part for node in nodes for part in walk(node)]


def _is_amount(name: str, nodes: Sequence[Node]) -> bool:
    """Whether the column is used, and nowhere converted, as by factor(x), or recoded by an ifelse."""
    parts = _parts(nodes)
    for call in parts:
        if isinstance(call, Call):
            arguments = [argument.value for argument in call.arguments]
            if call.function in _TAKE_AS_THEY_ARE and Name(name) in arguments:
                return False
            if call.function == "ifelse" and Name(name) in arguments[1:] and name in names_in(arguments[0]):
                return False
    return Name(name) in parts


def _named_codes(name: str, nodes: Sequence[Node]) -> set[float]:
    """The numbers, less their signs, that the column is tested for: x == 999 shows that the user knows."""
    return {
        number.value
        for test in _parts(nodes)
        if isinstance(test, Binary) and test.operator in ("==", "!=", "%in%")
        if Name(name) in (test.left, test.right)
        for number in walk(test)
        if isinstance(number, Number)
    }


def refuse_codes(name: str, tails: Tails, nodes: Sequence[Node], accepted: Mapping[str, Range]) -> None:
    found, named = tails.codes(), _named_codes(name, nodes)
    codes = [code for code in found if abs(code) not in named and _unaccepted(code, accepted.get(name))]
    if not codes:
        return
    others, column = tails.values[~np.isin(tails.values, found)], deparse(Name(name))
    times, spelt = tails.counts[np.isin(tails.values, codes)].sum(), [_spelt(code) for code in codes]
    # Limits rather than !=, which would miss a code stored in single precision.
    limits = [f"{column} > {_spelt(np.ceil(code))}" for code in codes if code < 0][-1:]
    limits += [f"{column} < {_spelt(np.floor(code))}" for code in codes if code > 0][:1]
    raise RglmError(
        f"{name} is {listing(spelt)} in {times:,.0f} cases, far from its other values ({others[0]:g} to "
        f"{others[-1]:g}), as a code for a missing value would be. If it is one, make it NaN; a model can "
        f"also take subset={' & '.join(limits)!r}. If it is a real value, write as.numeric({column}) in "
        f"place of {column}, or factor({column}) for categories."
    )


def check_codes(
    nodes: Collection[Node],
    columns: Mapping[str, Value],
    freq: Floats | None = None,
    accepted: Mapping[str, Range] | None = None,
    known: Mapping[str, Range] | None = None,
) -> dict[str, Range]:
    """Refuse codes in the `columns` that these expressions use. Returns the ranges that are now accepted.

    `known` holds those of the columns' own ranges that have been found already.
    """
    ranges, accepted, nodes = ranges_of(columns, known or {}), accepted or {}, list(nodes)
    for name in suspects(nodes, ranges, accepted):
        refuse_codes(name, Tails.of(np.asarray(columns[name]), freq), nodes, accepted)
    return widest(accepted, ranges) if accepted else ranges
