"""A table of tests: a DataFrame that prints as R's anova does."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rglm.console import format_numbers, format_p_values, grid, html_grid, html_text, printable
from rglm.text.printed_frames import HeadedFrame
from rglm.variance.variance import Test

_STATISTICS = ("F", "F value", "F values", "Chisq", "LRT")


class AnovaTable(HeadedFrame):
    def __repr__(self) -> str:
        return f"{printable(self.heading)}\n{grid(*self._cells())}"

    def _repr_html_(self) -> str:
        return html_text(self.heading) + html_grid(*self._cells())

    def _cells(self) -> tuple[list[str], dict[str, list[str]], list[float]]:
        columns, p_values = {}, []
        for name, column in self.items():
            values = column.tolist()
            if column.dtype.kind not in "fi":
                columns[str(name)] = list(map(str, values))
            elif str(name).startswith(("Pr(", "probability")):
                columns[str(name)], p_values = format_p_values(values, 4, missing=""), values
            else:
                # Digits beyond the fifth of the column's largest value are noise to a reader.
                largest = np.abs(column[np.isfinite(column)]).max()
                decimals = max(0, int(5 - np.log10(largest) + 0.5)) if largest > 0 else 5
                rounded = np.round(values, 4 if name in _STATISTICS else decimals)
                columns[str(name)] = format_numbers(rounded, 5, missing="")
        return list(map(str, self.index)), columns, p_values


def anova_table(heading: str, labels: Sequence[object], columns: Mapping[str, Sequence[float]]) -> AnovaTable:
    table = AnovaTable(
        {name: np.asarray(values, dtype=float) for name, values in columns.items()}, list(labels)
    )
    table.heading = heading
    return table


def bartlett_note(inflations: Iterable[float]) -> str:
    """The end of a heading, if any likelihood ratio was divided by its `Variance.inflation`."""
    if max(inflations, default=1) == 1:
        return ""
    return "\nP values of terms compared between few clusters have Bartlett's correction."


def wald_columns(tests: Sequence[Test | None]) -> dict[str, list[float]]:
    """The columns for Wald tests; None leaves a row blank."""
    by_f = any(test and test.denominator_df < np.inf for test in tests)
    fields = {"Df": "df", "Den. Df": "denominator_df", "F": "statistic", "Pr(>F)": "p_value"}
    if not by_f:
        fields = {"Df": "df", "Chisq": "statistic", "Pr(>Chi)": "p_value"}
    columns = {name: [getattr(test, field, np.nan) for test in tests] for name, field in fields.items()}
    if any(test and test.numerator_df for test in tests):
        numerators = [(test.numerator_df or test.df) if test else np.nan for test in tests]
        return {"Df": columns["Df"], "Num. Df": numerators} | columns
    return columns
