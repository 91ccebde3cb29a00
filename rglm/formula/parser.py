"""Text to syntax tree, by grammar/formula.lark."""

import functools
import re
import sys
from pathlib import Path
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from rglm.errors import RglmError
from rglm.formula.spellings import NUMPY_FUNCTIONS, PACKAGES
from rglm.formula.syntax import (
    COMPARISONS,
    CONSTANTS,
    ESCAPES,
    Argument,
    Binary,
    Call,
    Formula,
    Name,
    Node,
    Number,
    Parenthesised,
    Text,
    Unary,
    is_name_character,
)
from rglm.formula.syntax_errors import syntax_error, unexpected

MAX_DEPTH = 200
MAX_CHARACTERS = 1_000_000
MAX_TOKENS = 200_000

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_FORMULA = 'A formula is written "outcome ~ a + b".'


def parse_formula(text: str | Formula) -> Formula:
    """The tree of `outcome ~ terms` or `~ terms`, unless it is one already."""
    if isinstance(text, Formula):
        return text
    if not isinstance(text, str):
        raise RglmError(f"The formula must be text, not a {type(text).__name__}. {_FORMULA}")
    return cast(Formula, _parse(text, "formula"))


def parse_expression(text: str) -> Node:
    """The tree of an expression such as `age > 50`, which may start with ~."""
    if not isinstance(text, str):
        raise RglmError(f'An expression must be text such as "age > 50", not a {type(text).__name__}.')
    return cast(Node, _parse(text, "expression"))


class _RefusedToken(Exception):
    """Raised while the tree is built, where the whole text is not at hand."""

    def __init__(self, token: Token, problem: str) -> None:
        self.position, self.problem = token.start_pos or 0, problem


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def formula(self, response: Node | None, right: Node) -> Formula:
        return Formula(response, right)

    def expression(self, node: Node) -> Node:
        return node

    def binary(self, left: Node, operator: Token, right: Node) -> Node:
        return Binary("^" if operator == "**" else str(operator), left, right)

    def compared(self, left: Node, operator: Token, right: Node) -> Node:
        if isinstance(left, Binary) and left.operator in COMPARISONS:
            raise _RefusedToken(
                operator,
                "Comparisons cannot be chained. Join them with &, as in 18 < age & age < 65; "
                "as terms of a formula, put each in I().",
            )
        return Binary(str(operator), left, right)

    def unary(self, operator: Token, operand: Node) -> Node:
        return Unary(str(operator), operand)

    def number(self, token: Token) -> Node:
        digits = token.removesuffix("L")
        return Number(float.fromhex(digits[:200]) if digits[:2].lower() == "0x" else float(digits))

    def text(self, token: Token) -> Node:
        return Text(_unquote(token))

    def word(self, token: Token) -> Node:
        return CONSTANTS.get(token) or Name(str(token))

    def quoted_name(self, token: Token) -> Node:
        return Name(_unquote(token))

    def call(self, package: Token | None, function: Token, arguments: tuple[Argument, ...]) -> Node:
        if package is not None and package not in PACKAGES:
            raise _RefusedToken(
                package, f"R's package {package} is not available. Pass a Python function in env= instead."
            )
        match function, arguments:
            case "Q", (Argument(None, Text(name)),) if name:  # patsy's backticks
                return Name(name)
            case "I", (Argument(str()),):
                raise _RefusedToken(function, "Write == to compare inside I(); a single = names an argument.")
        return Call(NUMPY_FUNCTIONS.get(function, str(function)), arguments)

    def quoted_call(self, function: Token, arguments: tuple[Argument, ...]) -> Node:
        return Call(_unquote(function), arguments)

    def vector(self, arguments: tuple[Argument, ...]) -> Node:
        return Call("c", arguments)

    def parenthesised(self, inner: Node) -> Node:
        return Parenthesised(inner)

    def arguments(self, *arguments: Argument) -> tuple[Argument, ...]:
        return arguments

    def positional(self, value: Node) -> Argument:
        return Argument(None, value)

    def keyword(self, name: Token, value: Node) -> Argument:
        return Argument(str(name) if name.type == "NAME" else _unquote(name) or None, value)


def _unquote(token: Token) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1 and int(code[1:], 16) <= sys.maxunicode:
            return chr(int(code[1:], 16))
        return code if code in "\\\"'`" else ESCAPES.get(code, match[0])

    return _ESCAPE.sub(unescape, token[1:-1])


@functools.cache
def _parser() -> Lark:
    package = Path(__file__).parents[1]
    installed = package / "formula.lark"
    grammar = installed if installed.exists() else package.parent / "grammar" / "formula.lark"
    return Lark.open(
        str(grammar),
        start=["formula", "expression"],
        parser="lalr",
        lexer="basic",
        transformer=_TreeBuilder(),
    )


@functools.lru_cache(maxsize=256)
def _parse(text: str, start: str) -> Formula | Node:
    if len(text) > MAX_CHARACTERS:
        raise RglmError(f"The {start} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    opened: list[Token] = []
    try:
        parser = _parser().parse_interactive(text, start)
        for count, token in enumerate(parser.iter_parse(), 1):
            _check_token(text, token, count, opened)
        return cast(Formula | Node, parser.feed_eof())  # type: ignore[no-untyped-call]
    except _RefusedToken as error:
        raise syntax_error(text, error.position, error.problem) from None
    except UnexpectedCharacters as error:
        raise unexpected(text, error.pos_in_stream or 0, error.char) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise _unfinished(text, start, opened) from None
        if start == "formula" and "~" not in text:
            raise syntax_error(text, error.token.start_pos, f"There is no ~. {_FORMULA}") from None
        raise unexpected(text, error.token.start_pos, str(error.token)) from None


def _check_token(text: str, token: Token, count: int, opened: list[Token]) -> None:
    """Enforce the limits as the text is read, and track the brackets that are open."""
    if count > MAX_TOKENS:
        raise _RefusedToken(token, f"More than {MAX_TOKENS:,} names, numbers and operators are too many.")
    if token in ("(", "["):
        opened.append(token)
        if len(opened) > MAX_DEPTH:
            raise _RefusedToken(token, f"Brackets are nested more than {MAX_DEPTH} deep, which is the limit.")
    elif token in (")", "]"):
        if not opened:
            raise _RefusedToken(token, f"This {token} closes no bracket.")
        opened.pop()
    elif token.type == "NAME" and not token.isascii():
        for position, character in enumerate(token, token.start_pos or 0):
            if not is_name_character(character):
                raise unexpected(text, position, character)


def _unfinished(text: str, start: str, opened: list[Token]) -> RglmError:
    if opened:
        return syntax_error(text, opened[-1].start_pos or 0, f"This {opened[-1]} is never closed.")
    end = len(text.rstrip())
    if start == "formula" and "~" not in text:
        return syntax_error(text, end, f"There is no ~. {_FORMULA}")
    if start == "formula" and text.rstrip().endswith("~"):
        return syntax_error(text, end, "Nothing follows the ~. For a model with no terms, write ~ 1.")
    return syntax_error(text, end, f"The {start} ends too soon: a name or a value must come here.")
