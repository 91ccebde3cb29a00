"""HTML, for notebooks and as a page. Styles are inline, so that they survive pasting into a manuscript."""

from html import escape

from rglm.report.tables.grid import Cell, Grid

_CELL = "padding:0.2em 0.7em;text-align:left;background:none;"
_HEAVY, _LIGHT = "2px solid currentColor", "1px solid currentColor"
_LONGEST_UNBROKEN_HEADING = 24


def render(grid: Grid) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f"<title>{escape(grid.title or 'Table')}</title>\n</head>\n"
        '<body style="font-family:Arial,Helvetica,sans-serif;font-size:10pt;margin:2em">\n'
        f"{fragment(grid)}\n</body>\n</html>\n"
    )


def fragment(grid: Grid) -> str:
    """The table element alone."""
    # The classes stop a notebook's MathJax from reading "$" in a label as mathematics.
    lines = [
        '<table class="tex2jax_ignore mathjax_ignore" '
        'style="border-collapse:collapse;table-layout:auto;font-variant-numeric:tabular-nums">'
    ]
    if grid.title:
        style = "caption-side:top;text-align:left;font-weight:bold;padding-bottom:0.5em"
        lines.append(f'<caption style="{style}">{escape(grid.title)}</caption>')
    lines += [f'<thead style="border-top:{_HEAVY};border-bottom:{_LIGHT}">', *_headings(grid), "</thead>"]
    lines.append(f'<tbody style="border-bottom:{_HEAVY}">')
    for row in grid.rows:
        label, *values = (_marked(grid, cell) for cell in row.cells)
        style = f"{_CELL}font-weight:normal;padding-left:{0.7 + 1.2 * row.indent:.1f}em"
        cells = "".join(f'<td style="{_CELL}white-space:nowrap">{value}</td>' for value in values)
        lines.append(f'<tr style="background:none"><th scope="row" style="{style}">{label}</th>{cells}</tr>')
    lines += ["</tbody>", "<tfoot>"]
    for mark, text in grid.notes():
        # With no width of its own, a long note wraps and does not stretch the table.
        style = f"{_CELL}font-size:90%;max-width:0;white-space:normal"
        note = f"{_raised(mark)} {escape(text)}".lstrip()
        lines.append(f'<tr><td colspan="{len(grid.columns)}" style="{style}">{note}</td></tr>')
    return "\n".join([*lines, "</tfoot>", "</table>"])


def _headings(grid: Grid) -> list[str]:
    spanners = "".join(
        f'<th scope="colgroup" colspan="{len(places)}" style="{_CELL}vertical-align:bottom">'
        f'<div style="border-bottom:{_LIGHT};padding-bottom:0.2em">{_marked(grid, spanner)}</div></th>'
        if spanner.text
        else f'<td colspan="{len(places)}"></td>'
        for spanner, places in grid.spans()
    )
    headings = "".join(
        f'<th scope="col" style="{_CELL}vertical-align:bottom;white-space:{_wrap(column.heading)}">'
        f"{_marked(grid, column.heading)}</th>"
        for column in grid.columns
    )
    return [f"<tr>{cells}</tr>" for cells in (spanners, headings) if cells]


def _wrap(heading: Cell) -> str:
    return "normal" if len(heading.text) > _LONGEST_UNBROKEN_HEADING else "nowrap"


def _marked(grid: Grid, cell: Cell) -> str:
    return escape(cell.text) + _raised(grid.mark(cell))


def _raised(mark: str) -> str:
    return f'<sup style="line-height:0">{escape(mark)}</sup>' if mark else ""
