"""Syntax errors: where the text went wrong, and what the writer probably meant."""

import re
import unicodedata

from rglm.console import text_width
from rglm.errors import RglmError
from rglm.formula.syntax import quote_name

_CONTEXT = 60
_BACKTICKS = "A column whose name has spaces or symbols, or starts with a digit, goes in backticks"
# (the end of the text that was read, the start of the rest, the remedy); the first match is used.
_REMEDIES = [
    ("", r"[“”‘’„´]", "These quotes are a word processor's. Type straight ones: \" or '."),
    ("", r"[−–—]", "This dash is a word processor's. Type a plain minus: -."),
    ("", r"[≥≤≠]", "Write >=, <= or !=."),
    ("", r"[\uff01-\uff5e]", "This is a full-width character. Type its plain ASCII form."),
    ("", r"[\u200b\u2060\ufeff]", "This character is invisible, and usually comes from pasting. Delete it."),
    ("", r"(and|AND)\b", "Write & for 'and'."),
    ("", r"(or|OR)\b", "Write | for 'or'."),
    ("", r"not\s+in\b", "Write !(x %in% c(1, 2)) for 'not in'."),
    ("", r"in\b", f"Write x %in% c(1, 2) for 'in'. {_BACKTICKS}."),
    ("", r"is\b", "Write is.na(x) or !is.na(x) for missing values, and == to compare."),
    ("", r"if\b", "Write ifelse(condition, yes, no)."),
    (r"\bnot\s*", "", "Write ! for 'not'."),
    ("", r"=[<>]", "Write >= or <=."),
    ("=", r"[<>]", "Write >= or <=."),
    (r"<\s*", ">", "Write != for 'not equal'."),
    (r"[^=<>!]", r"=(?!=)", "Write == to compare; a single = only names an argument of a function."),
    ("", r"\$", "Write the column's name alone, as x for df$x, and pass the table as data=."),
    (
        r"[\w`)\]]\s*",
        r"\[",
        "Write the column's name alone, as x for df['x']. The table goes in data=, and rows in subset=.",
    ),
    (r"\)", r"\.\w", "Methods cannot be called here. Use a function, as in mean(x), or pass one in env=."),
    ("", "#", f"For Stata's a#b write a:b, and for a##b write a * b. {_BACKTICKS}."),
    ("/", "/", "Write %/% to divide and round down."),
    ("", r"%", f"The operators with % are %% (remainder), %/% and %in%. {_BACKTICKS}."),
    ("", r"[{}]", "Write arithmetic as I(...). If this was meant to be an f-string, it lacks its f."),
    ("", r"~", "A formula has one ~, between the outcome and the terms. Write ! for 'not'."),
    ("", r"[,;]", "Join terms with +, and write several values as c(1, 2)."),
    ("", r"[)\]]", ""),
    (r"[\w.`)]\s*", r"[\w.`]", f"An operator such as + may be missing. {_BACKTICKS}."),
]


def syntax_error(text: str, position: int, problem: str) -> RglmError:
    """An error that shows the text around `position`, with a mark under that place."""
    start, end = max(position - _CONTEXT, 0), position + _CONTEXT
    before = ("..." if start else "") + _one_line(text[start:position])
    after = _one_line(text[position:end]) + ("..." if end < len(text) else "")
    return RglmError(f"{problem}\n    {before}{after}\n    {' ' * text_width(before)}^")


def unexpected(text: str, position: int, found: str) -> RglmError:
    """The error for `found`, which cannot stand at `position`."""
    before, rest = text[max(position - _CONTEXT, 0) : position], text[position:]
    if found in ('"', "'", "`"):
        return syntax_error(text, position, f"This {found} is never closed, or encloses no name.")
    problem = f"Unexpected {found[:_CONTEXT]!r}"
    if len(found) == 1 and not found.isascii() and not found.isalnum():
        problem += f" ({unicodedata.name(found, 'a control character').lower()})"
    return syntax_error(text, position, f"{problem}. {_remedy(before, rest)}".strip())


def _remedy(before: str, rest: str) -> str:
    for ending, beginning, remedy in _REMEDIES:
        if re.search(rf"{ending}\Z", before) and re.match(beginning, rest):
            return _with_example(remedy, before, rest)
    return f"{_BACKTICKS}." if re.match(r"[^\s+*/^:|&<>=!(-]", rest) else ""


def _with_example(remedy: str, before: str, rest: str) -> str:
    first, others = re.search(r"[\w.]+ *\Z", before), re.match(r"[\w.]+( [\w.]+){0,8}", rest)
    if remedy.endswith(f"{_BACKTICKS}.") and first and others:
        return f"{remedy[:-1]}: {quote_name(first[0] + others[0])}."
    return remedy


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
