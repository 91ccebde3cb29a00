"""Numbers and tables laid out as R's console shows them, in characters that the output can hold."""

import html
import re
import sys
import unicodedata
from collections.abc import Container, Iterable, Mapping, Sequence
from math import inf, isfinite

from wcwidth import wcswidth

SIGNIFICANCE_LEGEND = "---\nSignif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1"
_SMALLEST_P = 2.220446049250313e-16
# Line breaks would split a row, and XML cannot hold the others at all.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_RAISED = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ⁰¹²³⁴⁵⁶⁷⁸⁹⁻˒"
_LEVEL = "abcdefghijklmnoprstuvwxyz0123456789-,"
RAISE, _LOWER = str.maketrans(_LEVEL, _RAISED), str.maketrans(_RAISED, _LEVEL)
# A run of raised characters is kept or replaced whole.
_BEYOND_ASCII = re.compile(f"[{_RAISED}]+|[^\\x00-\\x7f]")
_STAND_INS = {
    **dict.fromkeys("─−–‐‑", "-"),
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("µμ", "u"),
    "—": "--",
    "∞": "Inf",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "±": "+/-",
    "×": "x",
    "·": ".",
    "…": "...",
}


def one_line(text: str) -> str:
    """The text with a space in place of any line break or control character."""
    return _CONTROLS.sub(" ", text).strip()


def printable(text: str) -> str:
    """The text as `print` can write it. Redirected output on Windows is in a code page such as cp1252.

    What the encoding lacks becomes its ASCII spelling, such as >= or ^a, or else Python's escape for it.
    That changes its width, so call this on a cell before measuring it.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return text
    return _BEYOND_ASCII.sub(lambda found: _spelt_in(encoding, found[0]), text)


def _spelt_in(encoding: str, piece: str) -> str:
    encoded = piece.encode(encoding, "ignore")
    is_held = encoded.decode(encoding) == piece
    # East Asian code pages give their signs two bytes and two cells, which would push the columns apart.
    if is_held and len(encoded) == len(piece):
        return piece
    if piece[0] in _RAISED:
        return "^" + piece.translate(_LOWER)
    if piece in _STAND_INS:
        return _STAND_INS[piece]
    if is_held:
        return piece
    return " " if unicodedata.category(piece) == "Zs" else piece.encode("ascii", "backslashreplace").decode()


def format_numbers(values: Iterable[float], digits: int, missing: str = "NA") -> list[str]:
    """All in one notation, with the fewest decimals that give each `digits` significant ones."""
    values = [float(value) + 0.0 for value in values]
    significant = decimals = 0
    for value in filter(isfinite, values):
        mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
        needed = len(mantissa.replace(".", "").rstrip("0")) or 1
        significant, decimals = max(significant, needed), max(decimals, needed - 1 - int(exponent))

    words = {inf: "Inf", -inf: "-Inf"}

    def column(pattern: str) -> list[str]:
        return [format(value, pattern) if isfinite(value) else words.get(value, missing) for value in values]

    fixed, scientific = column(f".{decimals}f"), column(f".{max(significant - 1, 0)}e")
    return min(fixed, scientific, key=lambda texts: max(map(len, texts), default=0))


def format_number(value: float, digits: int) -> str:
    return format_numbers([value], digits)[0]


def format_p_values(values: Sequence[float], digits: int, missing: str = "NA") -> list[str]:
    """Ordinary and tiny p-values each get their own notation; those beyond rounding error, a bound."""
    texts = [missing] * len(values)
    for low, high in ((1e-4, 2.0), (_SMALLEST_P, 1.0)):
        group = [k for k, p in enumerate(values) if low <= p < high and texts[k] == missing]
        for k, text in zip(group, format_numbers([values[k] for k in group], digits), strict=True):
            texts[k] = text
    gap = " " if max(map(len, texts), default=0) > 6 or digits > 3 else ""
    bound = f"<{gap}{format_number(_SMALLEST_P, max(1, digits - 2))}"
    return [bound if p < _SMALLEST_P else text for p, text in zip(values, texts, strict=True)]


def p_value_clause(p: float) -> str:
    """'p-value = 0.0123' or 'p-value < 2.2e-16', as R's tests end."""
    (text,) = format_p_values([p], 4)
    return f"p-value {text}" if text.startswith("<") else f"p-value = {text}"


def _stars(p_values: Iterable[float]) -> list[str]:
    cuts = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
    marks = [next((mark for cut, mark in cuts if p <= cut), "") for p in p_values]
    return [mark.ljust(max(map(len, marks))) for mark in marks]


def pad(text: str, width: int, *, left: bool = False) -> str:
    spaces = " " * (width - text_width(text))
    return text + spaces if left else spaces + text


def text_width(text: str) -> int:
    """How many cells of a terminal the text takes. With control characters, that is a guess."""
    width = int(wcswidth(text))
    return len(text) if width < 0 else width


def aligned(columns: Sequence[Sequence[str]], left: Container[int], gap: str = " ") -> list[str]:
    """The lines of columns side by side. Those at the places `left` are flush left, and the rest right."""
    padded = []
    for place, column in enumerate(columns):
        texts = list(map(printable, column))
        width = max(map(text_width, texts))
        padded.append([pad(text, width, left=place in left) for text in texts])
    return [gap.join(row).rstrip() for row in zip(*padded, strict=True)]


def grid(labels: Sequence[str], columns: Mapping[str, Sequence[str]], p_values: Sequence[float] = ()) -> str:
    """Rows under their headings, with stars and their legend where some p-value earns one."""
    cells = [["", *labels], *([heading, *texts] for heading, texts in columns.items())]
    if not any(marks := _stars(p_values)):
        return "\n".join(aligned(cells, left=[0]))
    return "\n".join([*aligned([*cells, ["", *marks]], left=[0]), printable(SIGNIFICANCE_LEGEND)])


def html_text(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>" if text.strip() else ""


class PrintsAsText:
    """A notebook shows it as a console does."""

    def _repr_html_(self) -> str:
        return html_text(repr(self))


def html_grid(
    labels: Sequence[str], columns: Mapping[str, Sequence[str]], p_values: Sequence[float] = ()
) -> str:
    """`grid` for a notebook."""
    starred = any(marks := _stars(p_values))
    shown = {**columns, "": marks} if starred else columns

    def row(tag: str, label: str, texts: Iterable[str]) -> str:
        cells = "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
        return f'<tr><th style="text-align:left">{html.escape(label)}</th>{cells}</tr>'

    body = "".join(row("td", label, [texts[k] for texts in shown.values()]) for k, label in enumerate(labels))
    legend = html_text(SIGNIFICANCE_LEGEND.removeprefix("---\n")) if starred else ""
    return f"<table><thead>{row('th', '', shown)}</thead><tbody>{body}</tbody></table>{legend}"
