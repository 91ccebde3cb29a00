"""A formula's terms, in R's order and with R's labels."""

import functools
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeGuard

from rglm.errors import RglmError
from rglm.formula.algebra import Algebra, operands
from rglm.formula.groupings import groupings, is_random
from rglm.formula.syntax import (
    Argument,
    Binary,
    Call,
    Formula,
    Name,
    Node,
    Null,
    Number,
    Parenthesised,
    Unary,
    deparse,
    join,
    names_in,
    substitute,
    unbracket,
    walk,
)


@dataclass(frozen=True, eq=False)
class Terms:
    """An expanded formula.

    `variables` maps the label of each variable that is in some term to its expression, and `removed`
    holds those that were only subtracted (as in R, a row that lacks one is still dropped). A term is a
    tuple of labels. `offsets` and `strata` are the arguments of those calls, which are not terms.
    Nor are `bars`, the random effects as they were written.
    `dropped` is the outcome's label if it was also a term, which still counts when factors are coded.
    `cautions` are warnings for whoever fits the model to raise.
    """

    formula: Formula
    response: Node | None
    variables: Mapping[str, Node]
    removed: Mapping[str, Node]
    terms: tuple[tuple[str, ...], ...]
    intercept: bool
    offsets: tuple[Node, ...]
    strata: tuple[Node, ...]
    dropped: str | None
    cautions: tuple[str, ...]
    bars: tuple[Binary, ...] = ()

    @property
    def intercept_column(self) -> bool:
        """Matched sets take the intercept's place: factors are coded as if it were there, but it is not."""
        return self.intercept and not self.strata

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(":".join(term) for term in self.terms)

    @functools.cached_property
    def random(self) -> tuple["RandomTerm", ...]:
        return tuple(
            RandomTerm(_expand(Formula(None, bar.left)), tuple(dict.fromkeys(nodes)), bar.operator == "|")
            for bar in self.bars
            for nodes in groupings(bar.right)
        )

    def with_terms(self, terms: Iterable[Sequence[str]]) -> Formula:
        """The formula with these terms in place of its own; their variables must be among its own."""
        known = {**self.variables, **self.removed}
        parts = [join(":", [as_operand(known[label]) for label in term]) for term in terms]
        if self.strata:
            parts.append(Call("strata", tuple(Argument(None, node) for node in self.strata)))
        parts += [Parenthesised(bar) for bar in self.bars]
        parts += [Call("offset", (Argument(None, node),)) for node in self.offsets]
        right = join("+", parts or [Number(1)])
        return Formula(self.response, right if self.intercept else Binary("-", right, Number(1)))


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Effects that differ between the clusters which the combinations of `identifiers` make."""

    effects: Terms
    identifiers: tuple[Node, ...]
    correlated: bool

    @property
    def level(self) -> str:
        return ":".join(node.name if isinstance(node, Name) else deparse(node) for node in self.identifiers)


def expand(formula: Formula, columns: Sequence[str] = ()) -> Terms:
    """The terms of a formula, in which the dot stands for the `columns` that the outcome does not use."""
    return _expand_with_dot(formula, tuple(columns)) if has_dot(formula) else _expand(formula)


@functools.lru_cache(maxsize=256)
def has_dot(formula: Formula) -> bool:
    return any(isinstance(node, Name) and node.name == "." for node in walk(formula.right, operands))


@functools.lru_cache(maxsize=32)
def _expand_with_dot(formula: Formula, columns: tuple[str, ...]) -> Terms:
    taken = () if formula.response is None else names_in(formula.response)
    others: list[Node] = [Name(column) for column in columns if column not in taken]
    dot = join("+", others or [Null()])
    if len(others) > 1 and not isinstance(formula.right, Name):
        dot = Parenthesised(dot)
    return _expand(Formula(formula.response, substitute(formula.right, {".": dot})))


@functools.lru_cache(maxsize=256)
def _expand(formula: Formula) -> Terms:
    algebra = Algebra()
    outcome = None if formula.response is None else deparse(unbracket(formula.response))
    expansion = algebra.expand(formula.right)
    found, cautions = algebra.variables, list(algebra.cautions)
    # Within a term, variables are in the order of their first mention in the formula.
    place = {label: -1 if label == outcome else index for index, label in enumerate(found)}
    terms = [tuple(sorted((f.expr for f in term.factors), key=place.__getitem__)) for term in expansion.terms]
    dropped = outcome if (outcome,) in terms else None
    if dropped:
        cautions.append(f"The outcome {outcome} is also among the terms, and was dropped from them.")
        terms = [term for term in terms if term != (outcome,)]
    offsets = {label: node for label, node in found.items() if _is_call(node, "offset")}
    strata = {label: node for label, node in found.items() if _is_call(node, "strata")}
    alone = {term[0] for term in terms if len(term) == 1}
    _refuse_interactions(terms, offsets.keys() - alone, strata.keys())
    bars = {label: node for label, node in found.items() if is_random(node)}
    _check_bars(terms, bars)
    special = offsets.keys() | strata.keys() | bars.keys()
    terms = sorted((term for term in terms if special.isdisjoint(term)), key=len)
    used = {label for term in terms for label in term}
    return Terms(
        formula=formula,
        response=formula.response,
        variables={label: found[label] for label in sorted(used, key=place.__getitem__)},
        removed={label: node for label, node in found.items() if label not in used and label not in special},
        terms=tuple(terms),
        intercept=expansion.intercept is not False,
        offsets=tuple(_offset_of(call) for label, call in offsets.items() if label in alone),
        strata=tuple(node for label, call in strata.items() if label in alone for node in _strata_of(call)),
        dropped=dropped,
        cautions=tuple(cautions),
        bars=tuple(bar for label, bar in bars.items() if label in alone),
    )


def _is_call(node: Node, function: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function == function


def _refuse_interactions(
    terms: list[tuple[str, ...]], stray_offsets: Container[str], strata: Container[str]
) -> None:
    """An offset's products vanish, as in (a + offset(t)) * b, provided that it also stands alone."""
    for term in terms:
        refused = [label for label in term if label in stray_offsets or label in strata]
        if refused and len(term) > 1:
            raise RglmError(
                f"{refused[0]} cannot be part of the interaction {':'.join(term)}. Add it with +; to let an "
                "effect vary with a variable in it, write the interaction with that variable itself."
            )


def _check_bars(terms: list[tuple[str, ...]], bars: Mapping[str, Binary]) -> None:
    if crossed := [label for term in terms if len(term) > 1 for label in term if label in bars]:
        raise RglmError(
            f"({crossed[0]}) is a random effect, and cannot be part of an interaction. Add it with +. For a "
            f"logical 'or', write I({crossed[0]})."
        )
    for label, bar in bars.items():
        effects = _expand(Formula(None, bar.left))
        if effects.offsets or effects.strata or effects.bars or has_dot(effects.formula):
            raise RglmError(
                f"In ({label}), only 1, 0 and terms can stand before the bar, as in (1 + x | id)."
            )
        if not (effects.intercept or effects.terms):
            raise RglmError(f"({label}) has no effect before the bar. For an intercept, write 1 there.")


def _offset_of(call: Call) -> Node:
    if len(call.arguments) != 1:
        raise RglmError(f"{deparse(call)} needs exactly one argument, as in offset(log(time)).")
    return call.arguments[0].value


def _strata_of(call: Call) -> list[Node]:
    if not call.arguments or any(argument.name for argument in call.arguments):
        raise RglmError(f"{deparse(call)} takes one or more columns and no options, as in strata(set).")
    return [argument.value for argument in call.arguments]


def as_operand(variable: Node) -> Node:
    return Parenthesised(variable) if isinstance(variable, Binary | Unary) else variable


def refuse_random_effects(formula: Terms) -> None:
    if formula.bars:
        bar = deparse(formula.bars[0])
        raise RglmError(
            f"({bar}) is a random effect, which only glmer() fits. For errors that allow for "
            f"clusters use cluster={formula.random[0].level!r} or geeglm(), and for a logical 'or' write "
            f"I({bar})."
        )
