import math
import re

import numpy as np
import pytest

from rglm import RglmError
from rglm.text import numbers
from rglm.text.numbers import Interval
from rglm.text.style import Style

JAMA, NEJM, LANCET = Style("jama"), Style("nejm"), Style("lancet")


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (0.0217, (".02", "0.02", "0·022")),
        (0.00757, (".008", "0.008", "0·0076")),
        (0.00042, ("<.001", "<0.001", "0·0004")),
        (0.00004, ("<.001", "<0.001", "<0·0001")),
        (0.0491, (".049", "0.049", "0·049")),
        (0.04996, (".04996", "0.04996", "0·04996")),
        (0.0521, (".052", "0.052", "0·052")),
        (0.4, (".40", "0.40", "0·40")),
        (0.999, (">.99", ">0.99", ">0·99")),
        (math.nan, ("", "", "")),
    ],
)
def test_p_values_in_each_journal(p, expected):
    assert tuple(numbers.p_value(p, style) for style in (JAMA, NEJM, LANCET)) == expected


def test_a_p_value_keeps_its_side_of_the_chosen_level():
    assert numbers.p_value(0.098, JAMA, level=0.9) == ".098"


@pytest.mark.parametrize(
    ("values", "null", "expected"),
    [
        ((2.794, 1.312, 6.188), 1, "2.79 (1.31-6.19)"),
        ((0.9849, 0.9712, 0.9979), 1, "0.985 (0.971-0.998)"),
        ((1.000021, 1.000012, 1.00003), 1, "1.00002 (1.00001-1.00003)"),
        ((1.052, 1.047, 1.056), 1, "1.052 (1.047-1.056)"),
        ((0.051, 0.0028, 0.3), 1, "0.05 (0.003-0.30)"),
        ((math.inf, 2.1, math.inf), 1, "∞ (2.10-∞)"),
        ((0, 0, 0.4), 1, "0 (0-0.40)"),
        ((3120.4, 15.2, 2.04e9), 1, "3120 (15.20 to 2.0×10⁹)"),
        ((math.nan,) * 3, 1, "NE"),
        ((-4.097, -7.87, -0.32), 0, "−4.10 (−7.87 to −0.32)"),
        ((0.00031, 0.00012, 0.0005), 0, "0.00031 (0.00012-0.00050)"),
        ((5.447, 1.004, 101.082), 1, "5.45 (1.004-101.08)"),
        ((0.0016, -0.0068, 0.0101), 0, "0.002 (−0.007 to 0.010)"),
        ((-0.001, -3, 3), 0, "0.00 (−3.00 to 3.00)"),
    ],
)
def test_intervals(values, null, expected):
    assert numbers.interval(Interval(*values), null, 2, JAMA) == expected


def test_printed_limits_exclude_the_null_exactly_when_the_true_ones_do():
    generator = np.random.default_rng(1)
    for scale, z in zip(10 ** generator.uniform(-7, -0.5, 500), generator.normal(0, 2.5, 500), strict=True):
        values = Interval(*np.exp(scale * (z + np.array([0, -1.96, 1.96]))).tolist())
        _, low, high = map(float, re.findall(r"[\d.]+", numbers.interval(values, 1, 2, JAMA)))
        assert (low > 1, high < 1) == (values.low > 1, values.high < 1)
        assert low < high


def test_counts_and_shares():
    assert [numbers.count(n, NEJM) for n in (9999, 12345, 7.25)] == ["9999", "12,345", "7"]
    assert [numbers.percent(p, JAMA) for p in (0, 1e-4, 0.9999, 1)] == ["0.0", "<0.1", ">99.9", "100.0"]


def test_a_style_of_your_own():
    style = Style(base="lancet", digits=1, decimal=",", separator="; ")
    assert numbers.interval(Interval(2.79, 1.31, 6.19), 1, style.digits, style) == "2,8 (1,3; 6,2)"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"base": "bmj"}, "lancet"),
        ({"digit": 2}, "digits"),
        ({"digits": -1}, "0 to 10"),
        ({"digits": "2"}, "2"),
    ],
)
def test_bad_styles_are_refused(arguments, said):
    with pytest.raises(RglmError, match=said):
        Style(**arguments)
