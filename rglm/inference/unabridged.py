"""A DataFrame for results that are read on the screen."""

from typing import Any

import pandas as pd

_SHOW_ALL = ("display.max_columns", None, "display.max_colwidth", None)


class Unabridged(pd.DataFrame):
    """It prints every column and whole labels, as R does.

    Beside a long term such as cut(age, ...), pandas would hide a confidence limit and the level's name.
    """

    @property
    def _constructor(self) -> type["Unabridged"]:
        return Unabridged

    def __repr__(self) -> str:
        with pd.option_context(*_SHOW_ALL):
            return super().__repr__()

    def _repr_html_(self) -> Any:
        with pd.option_context(*_SHOW_ALL):
            return super()._repr_html_()  # type: ignore[misc]
