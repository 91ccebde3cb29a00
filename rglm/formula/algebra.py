"""What the operators of a formula do to sets of terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from formulaic.parser.types import Factor, Term

from rglm.errors import RglmError
from rglm.formula.groupings import is_random
from rglm.formula.syntax import (
    CONDITIONS,
    Binary,
    Logical,
    Name,
    Node,
    Null,
    Number,
    Parenthesised,
    Text,
    Unary,
    children,
    deparse,
    fold,
    unbracket,
    walk,
)

MAX_TERMS = 10_000
# Products can repeat one another, so the number of terms alone does not bound the work, which is counted
# in variables handled. This much takes about a second, and is several times what 10,000 terms need.
_MAX_WORK = 3_000_000
_WORK_PER_PRODUCT = 10
_OPERATORS = frozenset({"+", "-", "*", "/", ":", "%in%", "^"})

TermSet: TypeAlias = dict[Term, None]


@dataclass(slots=True)
class Expansion:
    """Terms in the order written; `intercept` is what the last 0 or 1 among them said, if there is one."""

    terms: TermSet
    intercept: bool | None = None


def operands(node: Node) -> tuple[Node, ...]:
    """The children of a formula operator; a variable has none."""
    if isinstance(node, Binary) and node.operator == "^":
        return (node.left,)
    is_operator = isinstance(node, Binary | Unary) and node.operator in _OPERATORS
    return children(node) if is_operator or isinstance(node, Parenthesised) else ()


class Algebra:
    """Expands one right-hand side, and notes on the way its variables and what deserves a warning."""

    def __init__(self) -> None:
        self.variables: dict[str, Node] = {}
        self.cautions: dict[str, None] = {}
        self._work = 0

    def expand(self, right: Node) -> Expansion:
        self._check_operand(right, None)
        return fold(right, self._combine, operands)

    def _combine(self, node: Node, below: list[Expansion]) -> Expansion:
        if not isinstance(node, Parenthesised):
            for operand in operands(node):
                self._check_operand(operand, node)
        match node, below:
            case Number(value) | Logical(value), _:
                return Expansion({}, bool(value))
            case Null(), _:
                return Expansion({})
            case _, []:
                return Expansion({self._variable(node): None})
            case Unary("-"), [dropped]:
                return Expansion({}, _negated(dropped.intercept))
            case Binary("^"), [base]:
                return Expansion(self._power(node, base.terms), base.intercept)
            case Binary(symbol), [left, right]:
                said = _negated(right.intercept) if symbol == "-" else right.intercept
                terms = self._apply(symbol, left.terms, right.terms)
                return Expansion(terms, left.intercept if said is None else said)
        return below[0]

    def _apply(self, symbol: str, left: TermSet, right: TermSet) -> TermSet:
        """The left operand is changed in place, which keeps a long sum linear."""
        match symbol:
            case "+":
                return _extend(left, right)
            case "-":
                for term in right:
                    left.pop(term, None)
                return left
            case "*":
                products = self._products(left, right)
                return _extend(_extend(left, right), products)
            case "/":
                return _extend(left, self._products(self._merged(left), right))
            case "%in%":
                return self._products(left, self._merged(right))
        return self._products(left, right)

    def _products(self, left: TermSet, right: TermSet) -> TermSet:
        return _extend({}, (self._product(first, second) for first in left for second in right))

    def _merged(self, terms: TermSet) -> TermSet:
        """The one term that holds all their variables."""
        return {self._product(*terms): None}

    def _product(self, *terms: Term) -> Term:
        factors = [factor for term in terms for factor in term.factors]
        self._work += _WORK_PER_PRODUCT + len(factors)
        if self._work > _MAX_WORK:
            raise _too_many_terms()
        return Term(factors)

    def _power(self, node: Binary, base: TermSet) -> TermSet:
        exponent = unbracket(node.right)
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            raise RglmError(
                f"In {_brief(node)}, ^ asks for interactions and needs a whole number, as in (a + b + c)^2. "
                f"For arithmetic, write I({_brief(node)})."
            )
        if len(base) == 1:
            self.cautions[
                f"In a formula {_brief(node)} is the same as {_brief(node.left)}, because ^ asks for "
                f"interactions. For the power, write I({_brief(node)})."
            ] = None
        terms = base
        for _ in range(int(exponent.value) - 1):
            terms, before = self._products(base, terms), terms
            if list(terms) == list(before):
                break
        return terms

    def _variable(self, node: Node) -> Term:
        label = deparse(node)
        self.variables.setdefault(label, node)
        return Term([Factor(label)])

    def _check_operand(self, node: Node, parent: Node | None) -> None:
        inner = unbracket(node)
        if isinstance(inner, Text | Number | Logical):
            _check_constant(inner, parent)
        elif is_random(inner):
            if inner is node:
                raise RglmError(
                    f"{_brief(node)} has a bar outside brackets. A random effect is written in brackets, as "
                    f"in y ~ x + (1 | {_brief(inner.right)}), and fitted by glmer(). For a logical 'or', use "
                    "I()."
                )
        elif _swallows_terms(node):
            self.cautions[
                f"{_brief(node)} is read as one variable, and the operators in it as arithmetic. "
                "Put each condition in I(), as in smoke + I(bmi > 30)."
            ] = None


def _swallows_terms(node: Node) -> bool:
    """Comparisons and logic bind more loosely than +, so smoke + bmi > 30 is (smoke + bmi) > 30."""

    def conditions(part: Node) -> tuple[Node, ...]:
        return children(part) if isinstance(part, Binary | Unary) and part.operator in CONDITIONS else ()

    return bool(conditions(node)) and any(
        isinstance(part, Binary) and part.operator in ("+", "-", "*", ":") for part in walk(node, conditions)
    )


def _check_constant(node: Text | Number | Logical, parent: Node | None) -> None:
    """Among terms, the only constants are 0 and 1, added or subtracted."""
    if isinstance(node, Text):
        raise RglmError(
            f"{_brief(node)} is text, not a column. Write it without quotes: {_brief(Name(node.value))}."
        )
    if node.value is None:
        raise RglmError("NA cannot be a term. If it is a column's name, write it in backticks: `NA`.")
    is_product = isinstance(parent, Binary) and parent.operator not in ("+", "-")
    if node.value not in (0, 1) or is_product:
        example = _brief(parent) if parent and is_product else f"x - {deparse(node)}"
        raise RglmError(
            f"The number {deparse(node)} cannot be a term. Arithmetic goes inside I(), as in I({example}), "
            f"and a column that is named by a number in backticks: `{deparse(node)}`."
        )


def _negated(intercept: bool | None) -> bool | None:
    return None if intercept is None else not intercept


def _extend(terms: TermSet, more: Iterable[Term]) -> TermSet:
    for term in more:
        terms[term] = None
        if len(terms) > MAX_TERMS:
            raise _too_many_terms()
    return terms


def _too_many_terms() -> RglmError:
    return RglmError(
        f"The formula expands to too many terms; the limit is {MAX_TERMS:,}. Each * doubles their number: "
        "join main effects with +, and write (a + b + c)^2 for all two-way interactions."
    )


def _brief(node: Node) -> str:
    text = deparse(node)
    return text if len(text) <= 200 else f"{text[:200]}..."
