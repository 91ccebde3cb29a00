"""Plain text as LaTeX. What pdflatex cannot set goes inside a command that is named after its script."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

_SIGNS = {"−": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∞": r"\infty", "‖": r"\|"}
_COMMANDS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    **{sign: f"${command}$" for sign, command in _SIGNS.items()},
    # Unicode's spaces, from thin to a whole em. A no-break space groups the digits of a number.
    **dict.fromkeys("\u00a0\u2006\u2009\u200a\u202f", r"\,"),
    **dict.fromkeys("\u1680\u2000\u2002\u2004\u2005\u2007\u2008\u205f", " "),
    **dict.fromkeys("\u2001\u2003\u3000", r"\quad{}"),
    **dict.fromkeys("\N{HYPHEN}\N{NON-BREAKING HYPHEN}", "{-}"),
}
# On its own, as in TNF-α, a Greek letter is a symbol, which pdflatex has.
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta kappa lambda nu xi pi rho sigma tau varphi chi psi "
    "omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega"
)
_GREEK_SYMBOLS = {
    letter: rf"$\{name}$"
    for letter, name in zip("αβγδεζηθκλνξπρστφχψωΓΔΘΛΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True)
} | {"μ": r"\textmu{}"}
_RAISED, _SUNK = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "₊₋₀₁₂₃₄₅₆₇₈₉"
_LEVELLED = str.maketrans(_RAISED + _SUNK, "+-0123456789" * 2)
# What LaTeX's own UTF-8 support sets in the T1 encoding, beyond Latin-1.
_ALSO_SET = "–—‘’“”„†‡•…‰€™ĂăĄąĆćČčĎďĐđĒēĖėĘęĚěĞğĪīİıĹĺĽľŁłŃńŇňŌōŐőŒœŔŕŘřŚśŞşŠšŢţŤťŪūŮůŰűŸŹźŻżŽžȘșȚț"
_NATIVE = {*map(chr, range(0x100)), *_ALSO_SET, *_COMMANDS, *_RAISED, *_SUNK}

# Each is the first word of its letters' names in Unicode, and a script that fontspec knows.
SCRIPTS = (
    *("Arabic", "Armenian", "Bengali", "Cyrillic", "Devanagari", "Ethiopic", "Georgian", "Greek", "Gujarati"),
    *("Gurmukhi", "Hangul", "Hebrew", "Kannada", "Khmer", "Lao", "Latin", "Malayalam", "Myanmar", "Sinhala"),
    *("Tamil", "Telugu", "Thai"),
)
RIGHT_TO_LEFT = ("Arabic", "Hebrew")
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


def escaped(text: str) -> str:
    return "".join(_native(run) if script is None else _foreign(script, run) for script, run in _runs(text))


def raised(mark: str) -> str:
    return rf"\textsuperscript{{{escaped(mark)}}}" if mark else ""


def foreign_characters(texts: Iterable[str]) -> dict[str, set[str]]:
    """The characters that pdflatex lacks, by script."""
    found: dict[str, set[str]] = {}
    for text in texts:
        for script, run in _runs(text):
            if script is not None:
                found.setdefault(script, set()).update(set(run) - {" ", *_JOINERS})
    return found


def _runs(text: str) -> list[tuple[str | None, str]]:
    """The text in stretches of one script. That is None for what pdflatex can set."""
    text = unicodedata.normalize("NFC", text)
    # Soft hyphens, marks of direction and the like are invisible.
    text = "".join(c for c in text if unicodedata.category(c) != "Cf" or c in _JOINERS)
    scripts = list(map(_script, text))
    for place in range(1, len(text)):
        # An accent must be in the font of its letter.
        if unicodedata.category(text[place]).startswith("M"):
            is_on_letter = text[place - 1].isascii() and text[place - 1].isalpha()
            scripts[place - 1] = scripts[place - 1] or ("Latin" if is_on_letter else None)
            scripts[place] = scripts[place - 1] or scripts[place]
        elif text[place] in _JOINERS:
            scripts[place] = scripts[place - 1]
    # Words that run from right to left are set together, with the spaces and numbers between them.
    for gap in re.finditer(r"(?<=[^ 0-9])[ 0-9]+(?=[^ 0-9])", text):
        before, after = scripts[gap.start() - 1], scripts[gap.end()]
        if before == after and before in RIGHT_TO_LEFT:
            scripts[gap.start() : gap.end()] = [before] * len(gap[0])
    grouped = groupby(zip(scripts, text, strict=True), lambda pair: pair[0])
    runs = [(script, "".join(character for _, character in pairs)) for script, pairs in grouped]
    return [(None if run in _GREEK_SYMBOLS else script, run) for script, run in runs]


def _script(character: str) -> str | None:
    if character in _NATIVE or character in _JOINERS:
        return None
    word = unicodedata.name(character, "").partition(" ")[0].title()
    if word in SCRIPTS:
        return word
    return "CJK" if unicodedata.east_asian_width(character) in ("W", "F", "H") else "Other"


def _native(text: str) -> str:
    text = "".join(_COMMANDS.get(c, _GREEK_SYMBOLS.get(c, c)) for c in text if c not in _JOINERS)
    text = re.sub(r"([-,'])(?=\1)", r"\1\\kern0pt ", text)  # TeX would join "--" into a dash.
    text = re.sub(f"[{_RAISED}]+", r"\\textsuperscript{\g<0>}", text)
    return re.sub(f"[{_SUNK}]+", r"\\textsubscript{\g<0>}", text).translate(_LEVELLED)


def _foreign(script: str, text: str) -> str:
    if script in RIGHT_TO_LEFT:
        text = re.sub(r"\d+", r"\\rglmLTR{\g<0>}", text)
    return rf"\rglm{script}{{{text}}}"
