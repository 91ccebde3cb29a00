"""DataFrames for results that are read on the screen."""

from collections.abc import Callable, Hashable
from typing import Self

import pandas as pd

from rglm.console import html_text, printable

_SHOW_ALL = ("display.max_columns", None, "display.max_colwidth", None)
_ALIGN_WIDE_CHARACTERS = ("display.unicode.east_asian_width", True)


class UncutFrame(pd.DataFrame):
    """It prints every column and whole labels, as R does.

    Beside a long term such as cut(age, ...), pandas would hide a confidence limit and the level's name.
    """

    @property
    def _constructor(self) -> type["UncutFrame"]:
        return UncutFrame

    def __repr__(self) -> str:
        with pd.option_context(*_SHOW_ALL, *_ALIGN_WIDE_CHARACTERS):
            return _printed(self, pd.DataFrame.__repr__)

    def _repr_html_(self) -> str:
        most = pd.get_option("display.max_rows") or len(self)
        with pd.option_context(*_SHOW_ALL):
            return self.to_html(max_rows=most, show_dimensions=len(self) > most, notebook=True)


class HeadedFrame(pd.DataFrame):
    """It prints under its `heading`, and so does a copy. What is computed from it is a plain DataFrame."""

    _metadata = ["heading"]  # noqa: RUF012
    heading = ""

    def copy(self, deep: bool = True) -> Self:  # type: ignore[misc]
        # pandas begins many of its operations with a shallow copy, and the heading may not fit their result.
        copied = super().copy(deep=deep)
        if deep:
            copied = type(self)(copied)
            copied.heading, copied.attrs = self.heading, self.attrs
        return copied

    def __copy__(self) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        with pd.option_context(*_ALIGN_WIDE_CHARACTERS):
            return f"{printable(self.heading)}\n{_printed(self, pd.DataFrame.to_string)}"

    def _repr_html_(self) -> str:
        return html_text(self.heading) + self.to_html()


def _printed(table: pd.DataFrame, lay_out: Callable[[pd.DataFrame], str]) -> str:
    """Text that the output cannot hold is respelt in the cells, so that pandas aligns what is printed."""
    text = lay_out(table)
    if printable(text) == text:
        return text

    def respelt(value: Hashable) -> Hashable:
        return printable(value) if isinstance(value, str) else value

    plain = pd.DataFrame(table).rename(index=respelt, columns=respelt)
    for place, dtype in enumerate(plain.dtypes):
        if dtype.kind == "O":
            plain.isetitem(place, plain.iloc[:, place].map(respelt).to_numpy())
    return printable(lay_out(plain))
