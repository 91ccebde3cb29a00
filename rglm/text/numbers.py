"""Numbers as text. Digits are added wherever rounding would change what a reader concludes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rglm.text.style import Style

MINUS = "\N{MINUS SIGN}"
NOT_ESTIMABLE = "NE"
_MOST_DIGITS = 15
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Interval(NamedTuple):
    """An unrounded estimate and its limits. A reference row has the null value and NaN limits."""

    estimate: float
    low: float
    high: float


def fixed(value: float, digits: int, style: Style) -> str:
    """A number with `digits` decimals."""
    if math.isnan(value):
        return NOT_ESTIMABLE
    size = abs(round(value, digits))
    text = "∞" if math.isinf(value) else f"{size:{',' if size >= 10_000 else ''}.{digits}f}"
    sign = MINUS if value < 0 and size else ""
    return sign + text.translate({ord("."): style.decimal, ord(","): style.thousands})


def count(value: float, style: Style) -> str:
    """A number of people or events. A mean over imputations is rounded."""
    return fixed(value, 0, style)


def percent(share: float, style: Style) -> str:
    """A share in per cent. Only none is 0.0, and only all is 100.0."""
    if 0 < share < 0.0005:
        return "<" + fixed(0.1, 1, style)
    if 0.9995 <= share < 1 - 1e-12:
        return ">" + fixed(99.9, 1, style)
    return fixed(100 * share, 1, style)


def standardised(difference: float, style: Style) -> str:
    """A standardised difference, on its own side of 0.1, the usual bound of imbalance."""
    return fixed(difference, _digits_to_keep_side(difference, 0.1, style.digits), style)


def quantity(value: float, style: Style) -> str:
    """A value that a variable takes, as it would be typed."""
    digits = next((d for d in range(_MOST_DIGITS) if math.isclose(round(value, d), value)), _MOST_DIGITS)
    return fixed(value, digits, style)


def decimals_for(value: float, figures: int) -> int:
    """How many decimals show `figures` significant figures of a value."""
    if value == 0 or not math.isfinite(value):
        return 0
    return max(0, figures - 1 - int(f"{value:.{figures - 1}e}".partition("e")[2]))


def p_value(p: float, style: Style, level: float = 0.95) -> str:
    """A p-value that never rounds onto, or across, .05 or one less the confidence level."""
    if math.isnan(p):
        return ""
    ceiling = 1 - 10**-style.p_digits
    if p < style.p_floor:
        sign, text = "<", quantity(style.p_floor, style)
    elif round(p, style.p_digits) >= 1:
        sign, text = ">", fixed(ceiling, style.p_digits, style)
    else:
        figures = decimals_for(p, style.p_digits if style.p_significant else 1)
        digits = max(style.p_digits, min(figures, max(decimals_for(style.p_floor, 1), decimals_for(p, 1))))
        for threshold in (0.05, round(1 - level, 10)):
            digits = _digits_to_keep_side(p, threshold, digits)
        sign, text = "", fixed(p, digits, style)
    return sign + (text if style.p_leading_zero else text.removeprefix("0"))


def _digits_to_keep_side(value: float, threshold: float, digits: int) -> int:
    gap = value - threshold
    while gap and digits < _MOST_DIGITS and (round(value, digits) - threshold) * gap <= 0:
        digits += 1
    return digits


def span(low: str, high: str, style: Style, *, signed: bool = False) -> str:
    """Two limits. A dash would be misread beside a minus sign, in this cell or (`signed`) in its column."""
    is_dash = style.separator.strip() in ("-", "–", "—")
    unclear = signed or any(mark in low + high for mark in (MINUS, "×"))
    return low + (" to " if is_dash and unclear else style.separator) + high


def reference(null: float, style: Style) -> str:
    """The text of a reference row."""
    return style.reference.replace("{null}", f"{null:g}")


def interval(values: Interval, null: float, digits: int, style: Style, *, signed: bool = False) -> str:
    """'2.79 (1.31-6.19)'. `null` is 1 for a ratio and 0 for a difference."""
    if all(map(math.isnan, values)):
        return NOT_ESTIMABLE
    limits = [limit for limit in values[1:] if math.isfinite(limit)]
    apart = next((d for d in range(digits, _MOST_DIGITS) if _are_apart(limits, null, d)), _MOST_DIGITS)
    estimate_digits = apart
    limit_digits = [_digits_to_keep_side(limit, null, apart) for limit in values[1:]]
    if values.high - values.low < 10.0 ** (1 - digits):  # A narrow interval reads best with even digits.
        estimate_digits = limit_digits[0] = limit_digits[1] = max(limit_digits)
    write = _ratio if null else fixed
    estimate, low, high = (
        write(*pair, style) for pair in zip(values, [estimate_digits, *limit_digits], strict=True)
    )
    if math.isnan(values.low) and math.isnan(values.high):
        return f"{estimate} ({NOT_ESTIMABLE})"
    return f"{estimate} ({span(low, high, style, signed=signed)})"


def _are_apart(limits: Sequence[float], null: float, digits: int) -> bool:
    """Whether rounding leaves room for the estimate between the limits."""
    # A tiny ratio gets its own significant figures, and limits that coincide cannot be told apart.
    if len(limits) < 2 or math.isclose(*limits, rel_tol=1e-12) or (null and limits[1] < 0.01):
        return True
    return round(limits[1], digits) - round(limits[0], digits) > (1.5 if null else 4.5) * 10.0**-digits


def _ratio(value: float, digits: int, style: Style) -> str:
    """A ratio. Only a true zero is written as 0, and large ones shed their decimals."""
    if value == 0 or not math.isfinite(value):
        return fixed(value, 0, style)
    if not 1e-4 <= value < 1e6:
        mantissa, _, exponent = f"{value:.1e}".partition("e")
        return f"{fixed(float(mantissa), 1, style)}×10{str(int(exponent)).translate(_RAISED)}"
    if value >= 1000 and digits <= style.digits:
        return fixed(value, 0, style)
    return fixed(value, max(digits, decimals_for(value, 1)), style)
