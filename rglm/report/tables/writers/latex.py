"""A LaTeX document with one booktabs table: for pdflatex, unless it lacks some of the characters."""

from rglm.report.tables.grid import Cell, Grid
from rglm.report.tables.writers.latex_fonts import font_lines
from rglm.report.tables.writers.latex_text import escaped, foreign_characters, raised
from rglm.report.tables.writers.page import MARGIN, PADDING, fit


def render(grid: Grid) -> str:
    page = fit(grid)

    def write(cell: Cell) -> str:
        return escaped(cell.text) + raised(grid.mark(cell))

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
    title = [rf"{across}{{\normalsize\bfseries {escaped(grid.title)}}} \\"] if grid.title else []
    notes = [
        rf"{across}{{{(raised(mark) + ' ' + escaped(text)).lstrip()}}} \\" for mark, text in grid.notes()
    ]
    texts = [grid.title, *(text for note in grid.notes() for text in note), *(c.text for c in grid.cells())]
    foreign = foreign_characters(texts)
    lines = [
        f"% !TeX program = {'lualatex' if foreign else 'pdflatex'}",
        r"\documentclass{article}",
        rf"\usepackage[margin={MARGIN:g}bp{',landscape' if page.landscape else ''}]{{geometry}}",
        *([] if foreign else [r"\usepackage[T1]{fontenc}", r"\usepackage{mathptmx}"]),
        r"\pagestyle{empty}",
        "% A manuscript needs the lines from here to the start of the document, and the group inside it.",
        r"\usepackage{array,booktabs,longtable}",
        *(font_lines(foreign) if foreign else []),
        r"\begin{document}",
        r"\begingroup",
        rf"\fontsize{{{page.font_size:g}}}{{{1.2 * page.font_size:g}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{PADDING:g}bp}}\renewcommand{{\arraystretch}}{{1.15}}",
        r"\begin{longtable}{" + "\n".join(paragraph("p", points) for points in page.widths) + "}",
        *[*title, *head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"],
        *[r"\bottomrule", *notes, r"\endlastfoot", *body],
        *[r"\end{longtable}", r"\endgroup", r"\end{document}"],
    ]
    return "\n".join(lines) + "\n"
