"""A DataFrame for results that are read on the screen."""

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

    def _repr_html_(self) -> str:
        most = pd.get_option("display.max_rows") or len(self)
        with pd.option_context(*_SHOW_ALL):
            return self.to_html(max_rows=most, show_dimensions=len(self) > most, notebook=True)
