"""Journal styles: how numbers, headings and footnote marks are written."""

from dataclasses import asdict, dataclass
from typing import Any

from rglm.errors import RglmError, require_choice, suggestion

_JAMA: dict[str, Any] = {
    "digits": 2,
    "decimal": ".",
    "thousands": "\N{NO-BREAK SPACE}",
    "separator": "-",
    "reference": "{null} [Reference]",
    "p_digits": 2,
    "p_significant": False,
    "p_floor": 0.001,
    "p_leading_zero": False,
    "p_heading": "P value",
    "count_heading": "No.",
    "marks": "abcdefghijklmnoprstuvwxyz",  # Terminals have no raised q.
    "p_on_levels": False,
    "yes_no_on_one_line": False,
    "percentages": False,
    "trend_as_row": False,
}
_NEJM = _JAMA | {
    "thousands": ",",
    "separator": "–",
    "reference": "Reference",
    "p_leading_zero": True,
    "p_heading": "P Value",
    "marks": "*†‡§¶‖",
}
_LANCET = _NEJM | {
    "decimal": "·",
    "thousands": "\N{NO-BREAK SPACE}",
    "reference": "{null} (ref)",
    "p_significant": True,
    "p_floor": 0.0001,
    "p_heading": "p value",
    "count_heading": "n",
}
_JOURNALS = {"jama": _JAMA, "nejm": _NEJM, "lancet": _LANCET}


@dataclass(frozen=True, init=False)
class Style:
    """A journal's style, or one with changes of your own.

    Parameters
    ----------
    base : "jama", "nejm", "lancet" or a Style
        Where the settings that are not named come from.
    digits : int
        Decimals of estimates and limits. More are shown where rounding would hide the result.
    decimal, thousands : str
        The decimal mark, and what groups the digits of numbers from 10000 up.
    separator : str
        What stands between two limits. " to " replaces a dash where a limit is negative.
    reference : str
        The text of a reference row; `{null}` stands for 1 or 0.
    p_digits : int
        Decimals of a p-value or, with `p_significant=True`, its significant figures.
    p_floor : float
        Smaller p-values are shown as "<" and this.
    p_leading_zero : bool
        0.02 or .02.
    p_heading, count_heading : str
        "P value" and "No." in headings.
    marks : str
        The footnote marks, one character each, in order.
    p_on_levels : bool
        A p-value beside each level's estimate, in place of one for the whole variable.
    yes_no_on_one_line : bool
        A variable whose levels are No and Yes takes one row, that of Yes.
    percentages : bool
        Events of people are followed by their percentage: 23/96 (24.0).
    trend_as_row : bool
        The p-value for trend has a row under the levels, in place of a column.

    Examples
    --------
    >>> Style(base="nejm", digits=1, separator=", ").separator
    ', '
    """

    digits: int
    decimal: str
    thousands: str
    separator: str
    reference: str
    p_digits: int
    p_significant: bool
    p_floor: float
    p_leading_zero: bool
    p_heading: str
    count_heading: str
    marks: str
    p_on_levels: bool
    yes_no_on_one_line: bool
    percentages: bool
    trend_as_row: bool

    def __init__(self, base: "str | Style" = "jama", **changes: str | float | bool) -> None:
        if isinstance(base, Style):
            settings = asdict(base)
        else:
            journal = base.lower() if isinstance(base, str) else base
            require_choice("style", journal, _JOURNALS)
            settings = _JOURNALS[journal]
        for name, value in changes.items():
            if name not in settings:
                raise RglmError(
                    f"A style has no setting {name!r}.{suggestion(name, settings)} "
                    f"The settings are {', '.join(settings)}."
                )
            if type(value) is not type(settings[name]):
                raise RglmError(f"Style({name}={value!r}) needs a value such as {settings[name]!r}.")
        for name, value in (settings | changes).items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        for name, sound, wanted in [
            ("digits", 0 <= self.digits <= 10, "from 0 to 10"),
            ("p_digits", 1 <= self.p_digits <= 10, "from 1 to 10"),
            ("p_floor", 0 < self.p_floor <= 0.05, "above 0 and at most 0.05"),
            ("decimal", self.decimal not in ("", self.thousands), "a mark that differs from `thousands`"),
            ("separator", self.separator not in ("", self.decimal), "text that differs from `decimal`"),
            ("marks", 0 < len(self.marks) == len(set(self.marks)), "one or more different characters"),
        ]:
            if not sound:
                raise RglmError(f"Style({name}={getattr(self, name)!r}) cannot be used: it must be {wanted}.")


def chosen_style(style: str | Style | None) -> Style:
    """The style that a table's `style` argument asks for."""
    return Style() if style is None else Style(style)
