"""A LaTeX document with one booktabs table, which pdflatex compiles whatever script the labels are in."""

import re
import unicodedata

from rglm.report.tables.grid import Cell, Grid
from rglm.report.tables.writers.page import MARGIN, PADDING, fit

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
    "\N{NO-BREAK SPACE}": r"\,",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "∞": r"$\infty$",
    "‖": r"$\|$",
    "μ": r"\textmu{}",
}
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWERED = str.maketrans(_RAISED, "-0123456789")
# What LaTeX's own UTF-8 support sets in the T1 encoding, beyond Latin-1.
_ALSO_SET = set("–—‘’“”„†‡•…‰€ĂăĄąĆćČčĎďĐđĒēĖėĘęĚěĞğĪīİıĹĺĽľŁłŃńŇňŌōŐőŒœŔŕŘřŚśŞşŠšŢţŤťŪūŮůŰűŸŹźŻżŽž")


def render(grid: Grid) -> str:
    page = fit(grid)

    def write(cell: Cell) -> str:
        return _escaped(cell.text) + _raised(grid.mark(cell))

    def paragraph(kind: str, points: float) -> str:
        return rf">{{\raggedright\arraybackslash}}{kind}{{{points - 2 * PADDING:.3f}bp}}"

    def heading(cell: Cell, places: range) -> str:
        column = paragraph("b", sum(page.widths[place] for place in places))
        return rf"\multicolumn{{{len(places)}}}{{{column}}}{{\bfseries {write(cell)}}}"

    head = [r"\toprule"]
    if spans := grid.spans():
        head.append(" &\n".join(heading(*span) for span in spans) + r" \\")
        head += [rf"\cmidrule(lr){{{places[0] + 1}-{places[-1] + 1}}}" for cell, places in spans if cell.text]
    headings = (heading(column.heading, range(place, place + 1)) for place, column in enumerate(grid.columns))
    head += [" &\n".join(headings) + r" \\", r"\midrule"]
    body = [
        (rf"\leftskip={row.indent}em\relax " if row.indent else "")
        + " & ".join(map(write, row.cells))
        + (r" \\*" if grid.opens_group(place) else r" \\")
        for place, row in enumerate(grid.rows)
    ]
    across = rf"\multicolumn{{{len(grid.columns)}}}{{{paragraph('p', sum(page.widths))}}}"
    title = [rf"{across}{{\normalsize\bfseries {_escaped(grid.title)}}} \\"] if grid.title else []
    notes = [
        rf"{across}{{{_raised(mark)} {_escaped(text)}}} \\".replace("{ ", "{", 1)
        for mark, text in grid.notes()
    ]
    lines = [
        r"\documentclass{article}",
        rf"\usepackage[margin={MARGIN:g}bp{',landscape' if page.landscape else ''}]{{geometry}}",
        r"\usepackage[T1]{fontenc}",
        r"\usepackage{mathptmx}",
        r"\pagestyle{empty}",
        "% A manuscript needs the lines from here to the start of the document, and the group inside it.",
        r"\usepackage{array,booktabs,longtable}",
        *_drawn_characters(grid),
        r"\begin{document}",
        r"\begingroup",
        rf"\fontsize{{{page.font_size:g}}}{{{1.2 * page.font_size:g}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{PADDING:g}bp}}\renewcommand{{\arraystretch}}{{1.15}}",
        r"\begin{longtable}{" + "\n".join(paragraph("p", points) for points in page.widths) + "}",
        *[*title, *head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"],
        *[r"\bottomrule", *notes, r"\endlastfoot", *body],
        *[r"\end{longtable}", r"\endgroup", r"\end{document}"],
    ]
    return unicodedata.normalize("NFC", "\n".join(lines)) + "\n"


def _escaped(text: str) -> str:
    text = "".join(_COMMANDS.get(character, character) for character in text)
    text = re.sub(r"([-,'])(?=\1)", r"\1{}", text)  # TeX would join "--" into a dash.
    return re.sub(f"[{_RAISED}]+", lambda match: _raised(match[0].translate(_LOWERED)), text)


def _raised(mark: str) -> str:
    return rf"\textsuperscript{{{_escaped(mark)}}}" if mark else ""


def _drawn_characters(grid: Grid) -> list[str]:
    """Definitions that draw the characters which pdflatex has no font for, from an installed font."""
    texts = [grid.title, *map("".join, grid.notes()), *(cell.text for cell in grid.cells())]
    used = set(unicodedata.normalize("NFC", " ".join(texts)))
    foreign = sorted(c for c in used - _ALSO_SET - set(_COMMANDS) - set(_RAISED) if ord(c) > 0xFF)
    if not foreign:
        return []
    from rglm.report.fonts import outlines

    lines = [r"\usepackage{newunicodechar,pict2e}"]
    for character, (advance, steps) in outlines(foreign).items():
        path = "".join(
            "\\" + name + "".join(f"({x * 1000:.0f},{y * 1000:.0f})" for x, y in points)
            for name, points in steps
        )
        fill = r"\fillpath" if steps else ""
        picture = rf"\begin{{picture}}({advance * 1000:.0f},700){path}{fill}\end{{picture}}"
        may_break = r"\allowbreak" if unicodedata.east_asian_width(character) == "W" else ""
        lines.append(rf"\newunicodechar{{{character}}}{{{{\unitlength=0.001em\relax{picture}}}{may_break}}}")
    return lines
