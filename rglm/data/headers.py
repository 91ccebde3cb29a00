"""Why a table lacks a column: a mistake in the formula, or a file that was read badly."""

import re
from collections.abc import Sequence

from rglm.errors import RglmError, listing, suggestion

_UNNAMED = re.compile(r"Unnamed: \d+|__UNNAMED__\d+|_duplicated_\d+|column_\d+|\d*")
_STATA = re.compile(r"(?P<prefix>[ic])\.(?P<column>.+)")


def unknown_column(name: str, headers: Sequence[str], first_rows: Sequence[Sequence[object]]) -> RglmError:
    """The error for a name that is not among `headers`, with the likeliest cause."""
    return RglmError(f"The data has no column {name!r}. {_cause(name, headers, first_rows)}")


def _cause(name: str, headers: Sequence[str], first_rows: Sequence[Sequence[object]]) -> str:
    for header in headers:
        if header.casefold() == name.casefold():
            return f"Names are case-sensitive, and it has {header!r}: write that, or rename the column."
        if header.strip("\"'") == name:
            return f"Its header is {header}, quotes included: read the file again with the right quotechar=."
    for header in headers:
        if separator := _separator_around(name, header, alone=len(headers) == 1):
            return (
                f"It has a column called {header[:60]!r}, so the file was read with the wrong separator: "
                f"read it again with sep={separator!r}."
            )
    if any("\x00" in header or header.startswith(("ÿþ", "ï»¿")) for header in headers):
        return f"Its headers are garbled ({headers[0][:30]!r}): read the file again with the right encoding=."
    for row in first_rows:
        cells = [str(cell).strip() for cell in row]
        if any(cell == name or _separator_around(name, cell, alone=False) for cell in cells):
            return (
                f"That name is in one of its first rows, under the headers {listing(headers, 3)}, so a title "
                "or a blank row was taken for the header: read the file again with skiprows= or header=."
            )
    if headers and sum(bool(_UNNAMED.fullmatch(header)) for header in headers) >= max(2, len(headers) / 2):
        return (
            f"Its columns have no names ({listing(headers, 3)}), so the header row was not found: "
            "read the file again with skiprows=, header= or names=."
        )
    for header in headers:
        if re.match(rf"{re.escape(name)}[^\w.]", header):
            return f"For the column {header!r}, write its name in backticks: `{header}`."
    if (stata := _STATA.fullmatch(name)) and stata["column"] in headers:
        term = stata["column"] if stata["prefix"] == "c" else f"factor({stata['column']})"
        return f"For Stata's {name}, write {term}."
    return suggestion(name, headers).strip() or f"Its columns are {listing(headers, 12) or 'none'}."


def _separator_around(name: str, line: str, *, alone: bool) -> str | None:
    """The character that splits `line` into several headers, `name` among them."""
    for separator in ";\t|, " if alone else ";\t|,":
        parts = [part.strip("\"' ") for part in line.split(separator)]
        if len(parts) > (2 if separator == " " else 1) and name in parts:
            return separator
    return None
