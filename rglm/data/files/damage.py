"""Damage that pyreadstat reads past in silence: Stata and transport files that are cut short or joined."""

import mmap
import re
import struct
from pathlib import Path

from rglm.errors import RglmError

_CARD = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD!{7}")
_OBSERVATIONS = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD!{7}")
# Stata 7 to 12: the width of a display format in each version of the file, and those of the numeric types.
_FORMAT_WIDTHS = {111: 12, 113: 12, 114: 49, 115: 49}
_TYPE_WIDTHS = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}


def check_transport(file: Path, row_width: int) -> None:
    """A transport file is cards of 80 bytes, and after its last row there are only blanks."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        members = len(_MEMBER.findall(content))
        header = _OBSERVATIONS.search(content)
        start = header.start() + _CARD if header else len(content) + 1
        spare = (len(content) - start) % max(row_width, 1)
        whole = start <= len(content) and not len(content) % _CARD
        whole = whole and spare < _CARD and not content[len(content) - spare :].strip(b" \0")
        # Only version 8 states the number of rows. Version 5 has zeros there.
        stated = content[header.end() : header.end() + 15].strip() if header else b""
        whole = whole and not (stated.isdigit() and int(stated) * row_width > len(content) - start)
    if members > 1:
        raise RglmError(
            f"{file.name!r} holds {members} data sets, and read_labelled reads a file of one. "
            "Export each to a file of its own."
        )
    if not whole:
        raise _cut_short(file)


def check_stata(file: Path) -> None:
    """Value labels come last, so a file can lose them and keep all its rows."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[:11] == b"<stata_dta>":
            whole = b"</stata_dta>" in content[-_CARD:]
        else:
            whole = content[0] not in _FORMAT_WIDTHS or _end_of_old_stata(content) <= len(content)
    if not whole:
        raise _cut_short(file)


def _end_of_old_stata(content: mmap.mmap) -> int:
    """Where the file should end, by the lengths that it states. The layout is that of Stata's `help dta`."""
    order = ">" if content[1] == 1 else "<"

    def length_at(place: int) -> int:
        return int.from_bytes(content[place : place + 4], "big" if order == ">" else "little")

    columns, rows = struct.unpack_from(f"{order}HI", content, 4)
    header = 109
    row_width = sum(_TYPE_WIDTHS.get(kind, kind) for kind in content[header : header + columns])
    # For each column: its type, name, place in the sort order, format, set of labels and own label.
    place = header + columns * (1 + 33 + 2 + _FORMAT_WIDTHS[content[0]] + 33 + 81) + 2
    while place < len(content) and content[place]:  # Notes, each with its kind and length.
        place += 5 + length_at(place + 1)
    place += 5 + rows * row_width
    while place < len(content):  # Sets of labels, each with its length, name and padding.
        place += 4 + 33 + 3 + length_at(place)
    return int(place)


def _cut_short(file: Path) -> RglmError:
    return RglmError(
        f"{file.name!r} is not whole: it ends early, so that rows or labels are lost. "
        "Download or copy it again."
    )
