"""The syntax tree of formulas and expressions.

A sum of 10,000 terms is a tree 10,000 deep, so nothing here recurses, and neither should its users:
`walk`, `fold` and `unchain` visit a tree of any depth.
"""

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from rglm.caching import cached_property
from rglm.console import format_numbers

Result = TypeVar("Result")
# A node without its children: its class, its own field, and how many children it has.
_Record: TypeAlias = tuple[type, Any, int]


class _Tree:
    """Equality, hashing and pickling by way of a flat list of the nodes."""

    @cached_property
    def _key(self) -> str:
        # As text, NaN equals itself and the hash is worked out once.
        return repr([(kind.__name__, own, count) for kind, own, count in _flatten(cast("Node", self))])

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unflatten, (_flatten(cast("Node", self)),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {deparse(cast('Node', self))}>"


@dataclass(frozen=True, eq=False, repr=False)
class Name(_Tree):
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Number(_Tree):
    value: float


@dataclass(frozen=True, eq=False, repr=False)
class Text(_Tree):
    value: str


@dataclass(frozen=True, eq=False, repr=False)
class Logical(_Tree):
    """TRUE, FALSE or, as None, NA."""

    value: bool | None


@dataclass(frozen=True, eq=False, repr=False)
class Null(_Tree):
    pass


@dataclass(frozen=True)
class Argument:
    name: str | None
    value: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Call(_Tree):
    function: str
    arguments: tuple[Argument, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Unary(_Tree):
    operator: str
    operand: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Binary(_Tree):
    operator: str
    left: "Node"
    right: "Node"


@dataclass(frozen=True, eq=False, repr=False)
class Parenthesised(_Tree):
    inner: "Node"


Node: TypeAlias = Name | Number | Text | Logical | Null | Call | Unary | Binary | Parenthesised

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
CONDITIONS = COMPARISONS | {"!", "&", "&&", "|", "||"}


@dataclass(frozen=True, repr=False)
class Formula:
    """`response ~ right`. It prints as R prints it."""

    response: Node | None
    right: Node

    def __str__(self) -> str:
        return ("~" if self.response is None else f"{deparse(self.response)} ~ ") + deparse(self.right)

    __repr__ = __str__


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Binary():
            return node.left, node.right
        case Call():
            return tuple(argument.value for argument in node.arguments)
        case Unary():
            return (node.operand,)
        case Parenthesised():
            return (node.inner,)
    return ()


Branches: TypeAlias = Callable[[Node], Sequence[Node]]


def walk(node: Node, branches: Branches = children) -> Iterator[Node]:
    """Every node, left to right, each before its children."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(branches(node)))


def fold(
    node: Node, combine: Callable[[Node, list[Result]], Result], branches: Branches = children
) -> Result:
    """Call `combine(node, its children's results)` from the leaves up, left to right."""
    results: list[Result] = []
    pending: list[tuple[Node, int | None]] = [(node, None)]
    while pending:
        node, count = pending.pop()
        if count is None:
            below = branches(node)
            pending.append((node, len(below)))
            pending.extend((child, None) for child in reversed(below))
        else:
            first = len(results) - count
            results[first:] = [combine(node, results[first:])]
    return results[0]


def unchain(node: Node) -> tuple[Node, list[tuple[str, Node]]]:
    """`a + b - c` as `a` and the steps `[("+", b), ("-", c)]`, to be applied in order."""
    steps = []
    while isinstance(node, Binary):
        steps.append((node.operator, node.right))
        node = node.left
    return node, steps[::-1]


def unbracket(node: Node) -> Node:
    while isinstance(node, Parenthesised):
        node = node.inner
    return node


def join(operator: str, operands: Sequence[Node]) -> Node:
    """One or more operands with `operator` between them."""
    joined = operands[0]
    for operand in operands[1:]:
        joined = Binary(operator, joined, operand)
    return joined


def names_in(node: Node) -> tuple[str, ...]:
    """The names in an expression, in order and once each; those of functions do not count."""
    if isinstance(node, Name):
        return (node.name,)
    return tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def substitute(node: Node, replacements: Mapping[str, Node]) -> Node:
    """The expression with these names replaced."""

    def combine(part: Node, below: list[Node]) -> Node:
        if isinstance(part, Name):
            return replacements.get(part.name, part)
        return _build(type(part), _own_field(part), below)

    return fold(node, combine)


def _own_field(node: Node) -> Any:
    match node:
        case Name():
            return node.name
        case Binary() | Unary():
            return node.operator
        case Call():
            return node.function, tuple(argument.name for argument in node.arguments)
        case Number():
            return float(node.value)
        case Text() | Logical():
            return node.value
    return None


def _build(kind: type, own: Any, below: list[Node]) -> Node:
    if kind is Call:
        return Call(own[0], tuple(map(Argument, own[1], below)))
    return cast(Node, kind(*below) if kind in (Null, Parenthesised) else kind(own, *below))


def _flatten(node: Node) -> list[_Record]:
    return [(type(part), _own_field(part), len(children(part))) for part in walk(node)]


def _unflatten(records: list[_Record]) -> Node:
    built: list[Node] = []
    for kind, own, count in reversed(records):
        built.append(_build(kind, own, [built.pop() for _ in range(count)]))
    return built[0]


# Trees, numbers and names as R prints them.


CONSTANTS: dict[str, Node] = {
    **dict.fromkeys(["TRUE", "True"], Logical(True)),
    **dict.fromkeys(["FALSE", "False"], Logical(False)),
    **dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NA_character_", "np.nan"], Logical(None)),
    **dict.fromkeys(["Inf", "np.inf"], Number(math.inf)),
    "NaN": Number(math.nan),
    "NULL": Null(),
}

ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_BINDING = {
    **dict.fromkeys(["|", "||"], 1),
    **dict.fromkeys(["&", "&&"], 2),
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/"], 6),
    **dict.fromkeys(["%%", "%/%", "%in%"], 7),
    ":": 8,
    "^": 10,
}
_UNARY_BINDING = {"!": 3, "+": 9, "-": 9}
_UNSPACED = frozenset({"/", "^", ":", "%%", "%/%"})
_KEYWORDS = frozenset({"if", "else", "repeat", "while", "function", "for", "in", "next", "break"})
_ESCAPED = {ord(character): f"\\{letter}" for letter, character in ESCAPES.items()} | {ord("\\"): "\\\\"}


def deparse(node: Node) -> str:
    """The expression as R labels it. A tree that was not parsed gets the brackets that it needs."""
    written: list[str] = []
    pending: list[Node | str] = [node]
    while pending:
        piece = pending.pop()
        if isinstance(piece, str):
            written.append(piece)
        else:
            pending.extend(reversed(_pieces(piece)))
    return "".join(written)


def deparse_number(x: float) -> str:
    """As R's `as.character`: at most 15 significant digits, in the shorter of the two notations."""
    return format_numbers([x], 15, "NaN")[0]


def quote_name(name: str) -> str:
    """The name as it is written in a formula: in backticks, unless it needs none."""
    return name if _is_plain(name) else _enclose(name, "`")


def is_name_character(character: str) -> bool:
    """Letters, digits and combining marks of any script, the dot and the underscore."""
    category = unicodedata.category(character)
    return character in "._" or category[0] in "LM" or category in ("Nd", "Nl")


def _is_plain(name: str) -> bool:
    if name in CONSTANTS or name in _KEYWORDS:
        return False
    starts_well = name[:1].isalpha() or (name[:1] == "." and not name[1:2].isdigit())
    return starts_well and ((name.isascii() and name.isalnum()) or all(map(is_name_character, name)))


def _enclose(text: str, mark: str) -> str:
    return mark + text.translate(_ESCAPED).replace(mark, f"\\{mark}") + mark


def _pieces(node: Node) -> list[Node | str]:
    match node:
        case Name(name):
            return [quote_name(name)]
        case Number(value):
            return [deparse_number(value)]
        case Text(value):
            return [_enclose(value, '"')]
        case Logical(value):
            return ["NA" if value is None else str(value).upper()]
        case Null():
            return ["NULL"]
        case Parenthesised(inner):
            return ["(", inner, ")"]
        case Unary(operator, operand):
            return [operator, _right_operand(operand, _UNARY_BINDING[operator])]
        case Binary(operator, left, right):
            binding = _BINDING[operator]
            groups_left = operator != "^" and operator not in COMPARISONS
            return [
                _left_operand(left, binding if groups_left else binding + 1),
                operator if operator in _UNSPACED else f" {operator} ",
                _right_operand(right, binding if operator == "^" else binding + 1),
            ]
        case Call(function, arguments):
            listed: list[Node | str] = []
            for argument in arguments:
                listed += [", ", f"{quote_name(argument.name)} = " if argument.name else "", argument.value]
            return [quote_name(function), "(", *listed[1:], ")"]


def _right_operand(node: Node, binding: int) -> Node:
    return Parenthesised(node) if isinstance(node, Binary) and _BINDING[node.operator] < binding else node


def _left_operand(node: Node, binding: int) -> Node:
    # A prefix operator at the operand's right end would swallow what follows: (a + !b) + c.
    last = node
    while isinstance(last, Binary | Unary):
        if isinstance(last, Unary) and _UNARY_BINDING[last.operator] < binding:
            return Parenthesised(node)
        last = last.right if isinstance(last, Binary) else last.operand
    return _right_operand(node, binding)
