"""Syntax trees, numbers and names as R prints them."""

import unicodedata

from rglm.formula.spellings import CONSTANTS, ESCAPES
from rglm.formula.syntax import (
    COMPARISONS,
    Binary,
    Call,
    Logical,
    Name,
    Node,
    Null,
    Number,
    Parenthesised,
    Text,
    Unary,
)
from rglm.text.console import format_numbers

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
