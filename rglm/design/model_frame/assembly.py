"""The three steps to a design and its frame, in fits and refits: `evaluate`, `take_rows`, `specify`."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.data.checks.missing_codes import check_codes
from rglm.data.checks.text import check_no_marks, check_not_numbers, check_text, warn_of_two_cases
from rglm.data.factors import without_unused
from rglm.data.narrow import is_narrow, readable, stored, widened
from rglm.data.values import Columns, Factor, Value
from rglm.design.coding.columns import code_terms
from rglm.design.coding.contrasts import Contrast
from rglm.design.design import Design, on_levels, total_offset
from rglm.design.exclusions import Choice, choose_rows, refuse_empty
from rglm.design.frame import Frame
from rglm.errors import RglmError, listing, suggestion
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import kind_of
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Call, Name, Node, Text, walk
from rglm.formula.terms import Terms

Kept = TypeVar("Kept", bound=Value)

_NARROW_FROM_NUMBERS = 2**21
_TOGETHER_FROM_NUMBERS = 2**19


@dataclass(slots=True)
class Evaluated:
    """A formula, and the `arguments` weights, freq, offset and subset, on all the rows of a table.

    `groups` holds the operands whose combinations are to be coded as strata or clusters. `slopes` and
    `identifiers` are those of random effects, of which a frame keeps only the columns.
    """

    scope: Scope
    terms: Terms
    variables: dict[str, Operand]
    response: Operand | None
    offsets: list[Operand]
    arguments: Mapping[str, Operand]
    strata: list[Operand]
    groups: dict[str, list[Operand]]
    removed: list[Operand] = field(default_factory=list)
    slopes: list[Operand] = field(default_factory=list)
    identifiers: list[Operand] = field(default_factory=list)

    @property
    def needed(self) -> list[Operand]:
        """The operands whose numbers enter the fit, weights and freq aside."""
        operands = (self.response, *self.variables.values(), *self.offsets, self.arguments.get("offset"))
        return [operand for operand in (*operands, *self.slopes) if operand is not None]

    @property
    def amounts(self) -> list[Node]:
        """The expressions in which a code for missing would count as a number. A freq may well be 99."""
        others = [self.arguments[role] for role in ("weights", "subset") if role in self.arguments]
        return [operand.node for operand in (*self.needed, *others)]

    def choose(self, *, fail: bool = False) -> Choice:
        return choose_rows(
            self.scope,
            self.needed,
            list(chain(self.removed, self.identifiers, *self.groups.values())),
            subset=self.arguments.get("subset"),
            weights=self.arguments.get("weights"),
            freq=self.arguments.get("freq"),
            fail=fail,
        )


def evaluate(
    terms: Terms,
    scope: Scope,
    arguments: Mapping[str, Operand],
    known: Mapping[Node, Operand],
    *,
    kept: bool = True,
) -> Evaluated:
    """Evaluate the formula's variables, other than those that are `known`.

    If a fit will hold the rows (`kept`) and they are many, its bare columns are stored narrow.
    """
    narrow = kept and scope.table.size * len(terms.variables) >= _NARROW_FROM_NUMBERS

    def variable(node: Node, *, narrow: bool = False) -> Operand:
        if known and node in known:
            return known[node]
        return scope.narrow_variable(node) if narrow and isinstance(node, Name) else scope.variable(node)

    response = None if terms.response is None else variable(terms.response)
    variables = {label: variable(node, narrow=narrow) for label, node in terms.variables.items()}
    offsets = [as_numeric(scope.argument("offset", node), "An offset") for node in terms.offsets]
    strata = [scope.argument("strata", node, identifiers=True) for node in terms.strata]
    groups = {"strata": strata} if strata else {}
    evaluated = Evaluated(scope, terms, variables, response, offsets, arguments, strata, groups)
    for term in terms.random:
        evaluated.slopes += map(variable, term.effects.variables.values())
        evaluated.identifiers += [scope.argument("A grouping", n, identifiers=True) for n in term.identifiers]
    return evaluated


def as_numeric(operand: Operand, role: str) -> Operand:
    return operand._replace(value=operand.numbers(role))


class Keeper:
    """Takes the chosen rows of values, into memory that is rglm's own. Values that are shared stay shared."""

    def __init__(self, rows: Ints | None, size: int) -> None:
        self.size = size if rows is None else len(rows)
        self._rows = rows
        self._kept: dict[int, tuple[Value, Value]] = {}

    def __call__(self, value: Kept) -> Kept:
        if id(value) not in self._kept:
            self._kept[id(value)] = value, self._keep(value)  # Holding the original reserves its id.
        return cast(Kept, self._kept[id(value)][1])

    def together(self, values: Collection[Value]) -> None:
        """Keep many numbers in one allocation, since new memory comes far faster in huge pages."""
        if len(values) * self.size < _TOGETHER_FROM_NUMBERS:
            return
        plain = {
            id(value): value
            for value in values
            if type(value) is np.ndarray
            and not is_narrow(value)
            and (self._rows is not None or not _is_ours(value))
        }
        slab = _Slab((len(plain), self.size))
        for (key, value), row in zip(plain.items(), slab, strict=True):
            kept: Floats = np.ndarray(self.size, buffer=row)
            kept[:] = value if self._rows is None else value.take(self._rows)
            self._kept[key] = value, kept

    def _keep(self, value: Value) -> Value:
        if isinstance(value, Columns):
            return Columns(self._array(value.values), value.suffixes)
        if not isinstance(value, Factor):
            return self._array(value)
        codes = self(cast(Any, value.codes))  # factor(x) and x may be two factors on the same codes.
        factor = value.with_codes(codes)
        return factor if factor.origin == "logical" else without_unused(factor)

    def _array(self, array: Floats) -> Floats:
        if self._rows is not None:
            return array.take(self._rows, axis=-1)
        return array if _is_ours(array) else array.copy()


class _Slab(np.ndarray[tuple[int, int], np.dtype[np.float64]]):
    """Memory that holds several of a fit's columns."""


def _is_ours(array: Floats) -> bool:
    """The readers hand over the user's memory only as views."""
    return array.flags.owndata or isinstance(array.base, _Slab)


class TakenRows(NamedTuple):
    """`offset_argument` is the part of the frame's offset that came from offset=."""

    frame: Frame
    choice: Choice
    offset_argument: Floats | None


def take_rows(
    evaluated: Evaluated, inherited: Mapping[str, Value], *, trusted: Collection[str] = (), fail: bool = False
) -> TakenRows:
    """Choose the rows that a model can use, copy them, and check their values.

    In a refit, the parent's columns are `inherited`, and its variables are `trusted` to have been checked.
    """
    arguments, choice = evaluated.arguments, evaluated.choose(fail=fail)
    refuse_empty(choice.exclusions, arguments.get("subset"))
    keep = Keeper(choice.used, evaluated.scope.table.size)
    frame = keep_rows(evaluated, keep, inherited)
    _check_values(evaluated, frame, keep, trusted)
    offset = keep(arguments["offset"].numbers("offset")) if "offset" in arguments else None
    return TakenRows(frame, choice, offset)


def keep_rows(evaluated: Evaluated, keep: Keeper, inherited: Mapping[str, Value]) -> Frame:
    """The frame of the chosen rows, without the levels that they lack.

    `inherited` holds the columns behind operands that were not evaluated in this scope.
    """
    arguments = evaluated.arguments
    keep.together([operand.value for operand in evaluated.variables.values()])
    weights, freq, offset = (
        keep(arguments[role].numbers(role)) if role in arguments else None
        for role in ("weights", "freq", "offset")
    )
    offsets = [keep(operand.numbers("An offset")) for operand in evaluated.offsets]
    users = [*evaluated.needed, *evaluated.strata, *evaluated.identifiers]
    users += [arguments[role] for role in ("weights", "freq") if role in arguments]
    columns = {**evaluated.scope.columns, **stored(inherited)}
    # As numbers, long identifiers have lost digits.
    columns |= {
        each.node.name: each.value
        for each in evaluated.identifiers
        if isinstance(each.node, Name) and isinstance(columns[each.node.name], np.ndarray)
    }
    variables = {label: keep(operand.value) for label, operand in evaluated.variables.items()}
    groups = {
        role: group_codes([keep(part.value) for part in parts]) for role, parts in evaluated.groups.items()
    }
    return Frame(
        keep.size,
        readable(variables),
        readable({name: keep(columns[name]) for operand in users for name in operand.sources}),
        None if evaluated.response is None else widened(keep(evaluated.response.value)),
        weights,
        freq,
        total_offset(offsets if offset is None else [*offsets, offset]),
        groups,
    )


def group_codes(identifiers: list[Value]) -> Ints:
    """Codes from 0 for the combinations of complete identifiers."""
    codes = np.zeros(1, dtype=np.intp)
    for value in identifiers:
        if isinstance(value, Columns):
            raise RglmError(
                "Strata and clusters are named by single columns. Combine several with interaction()."
            )
        inner, distinct = pd.factorize(value.codes if isinstance(value, Factor) else value, sort=True)
        codes = (
            inner if value is identifiers[0] else pd.factorize(codes * len(distinct) + inner, sort=True)[0]
        )
    return codes


def _check_values(evaluated: Evaluated, frame: Frame, keep: Keeper, trusted: Collection[str]) -> None:
    """Refuse codes for missing and unsound text in the rows that `keep` took for the frame."""
    scope, columns = evaluated.scope, dict(stored(frame.columns))
    if subset := evaluated.arguments.get("subset"):  # "age >= 65" would take in everyone with the code 999.
        columns |= {name: keep(scope.columns[name]) for name in subset.sources if name not in columns}
    known = scope.complete if frame.size == scope.table.size else {}
    scope.ranges = check_codes(evaluated.amounts, readable(columns), frame.freq, scope.ranges, known)
    check_labels(evaluated, frame, trusted, frame.size if frame.freq is None else float(frame.freq.sum()))


def check_labels(evaluated: Evaluated, frame: Frame, trusted: Collection[str], people: float) -> None:
    """Refuse text that is no set of categories among so many `people`, except in `trusted` variables."""
    if isinstance(frame.response, Columns):  # A row for each hospital, with its events and non-events.
        people = max(people, float(frame.response.values.sum()))
    for operand in (evaluated.response, *evaluated.variables.values()):
        if operand is not None and not isinstance(operand.node, Name):
            _check_compared_text(operand, frame)
    for label, value in stored(frame.variables).items():
        if not isinstance(value, Factor) or label in trusted:
            continue
        node = evaluated.terms.variables[label]
        if value.origin == "text":
            check_text(label, value.levels, people, evaluated.variables[label].factor().levels)
        elif not (isinstance(node, Call) and node.function in ("factor", "ordered") and node.arguments[1:]):
            warn_of_two_cases(label, value.levels)
    outcome = frame.response
    # Which two labels name an event is for the family to say.
    labels = outcome.levels if isinstance(outcome, Factor) and outcome.origin == "text" else ()
    if evaluated.response and len(labels) > 2:
        check_not_numbers(evaluated.response.text, labels)


def _check_compared_text(operand: Operand, frame: Frame) -> None:
    """`status == "dead"` would count a "." as alive, and nothing in the results would show it."""
    if isinstance(operand.value, Factor) and operand.value.origin != "logical":
        return
    for name in operand.sources:
        if isinstance(column := frame.columns[name], Factor) and column.origin == "text":
            named = {node.value for node in walk(operand.node) if isinstance(node, Text)}
            unnamed = [level for level in column.levels if level not in named]
            check_no_marks(name, unnamed, "make the column a Categorical")


def with_fitted_levels(frame: Frame, levels: Mapping[str, tuple[str, ...]]) -> Frame:
    """The frame with some factors on the levels of another fit."""
    variables = dict(stored(frame.variables))
    for label, fitted in levels.items():
        if isinstance(value := variables.get(label), Factor):
            variables[label] = on_levels(label, value, fitted)
    return replace(frame, variables=readable(variables))


def with_parent_levels(frame: Frame, levels: Mapping[str, tuple[str, ...]], *, same_rows: bool) -> Frame:
    """For a refit. A factor that is left with one level gets the others back, to be aliased, not refused."""
    restored = {
        label: levels[label]
        for label, value in stored(frame.variables).items()
        if label in levels and isinstance(value, Factor) and (same_rows or len(value.levels) < 2)
    }
    return with_fitted_levels(frame, restored)


def column_labels(frame: Frame, labels: Mapping[str, str]) -> dict[str, str]:
    """Those of a file's descriptions that concern the frame."""
    return {name: labels[name] for name in frame.columns if labels.get(name)}


def contrasts_by_label(evaluated: Evaluated, contrasts: Mapping[str, Contrast] | None) -> dict[str, Contrast]:
    """The user's contrasts, whose keys may also be columns: "race" for `factor(race)`."""
    if contrasts is None:
        return {}
    if not isinstance(contrasts, Mapping):
        raise RglmError(f"contrasts must be a dict such as {{'race': 'contr.sum'}}, not {contrasts!r}.")
    factors = {label: part for label, part in evaluated.variables.items() if isinstance(part.value, Factor)}
    chosen: dict[str, Contrast] = {}
    for key, contrast in contrasts.items():
        labels = [key] if key in factors else [label for label in factors if factors[label].sources == (key,)]
        if not labels:
            raise RglmError(
                f"contrasts names {key!r}, which is not a factor of the model (it has "
                f"{listing(factors) or 'none'}).{suggestion(str(key), factors)} "
                "A numeric column needs factor()."
            )
        chosen |= dict.fromkeys(labels, copy.deepcopy(contrast))
    return chosen


def specify(
    evaluated: Evaluated,
    frame: Frame,
    contrasts: Mapping[str, Contrast],
    arguments: Mapping[str, Node | None],
) -> Design:
    """Code the terms, and record what is needed to treat new rows in the same way."""
    levels, suffixes, chosen = {}, {}, {}
    for label, value in stored(frame.variables).items():
        if isinstance(value, Factor):
            levels[label] = value.levels
            if (contrast := contrasts.get(label, value.contrast)) is not None:
                chosen[label] = contrast
        elif isinstance(value, Columns):
            suffixes[label] = value.suffixes
    names, terms = code_terms(evaluated.terms, levels, suffixes, chosen)
    scope = evaluated.scope
    return Design(
        evaluated.terms,
        names,
        terms,
        levels,
        {label: operand.sources for label, operand in evaluated.variables.items()},
        {**contrasts, **chosen},
        arguments,
        None if frame.response is None else kind_of(frame.response),
        scope.memory({name: scope.columns.get(name, value) for name, value in stored(frame.columns).items()}),
    )
