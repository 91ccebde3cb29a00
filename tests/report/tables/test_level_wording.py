import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import binomial, coef, glm, load_data, odds_ratios, table_one
from rglm.text.intervals import reading_order

BIRTHS = load_data("birthwt")


def labels(term, data=BIRTHS):
    """The rows under a variable, which Table 1 and a table of estimates must word alike."""
    tables = odds_ratios(glm(f"low ~ {term}", binomial, data)), table_one(f"~ {term}", data)
    first, second = ([row.cells[0].text for row in table.grid.rows[1:]] for table in tables)
    assert first == second
    return first


def test_pandas_intervals_are_in_words():
    data = BIRTHS.assign(band=pd.cut(BIRTHS.age, [-np.inf, 20, 27.5, np.inf], right=False))
    assert labels("band", data) == ["<20", "20 to <27.5", "≥27.5"]
    assert "age ≥ 25" in str(odds_ratios(glm("low ~ I(age >= 25)", binomial, BIRTHS)))


@pytest.mark.parametrize(
    ("term", "second"),
    [
        ("cut(lwt, quantile(lwt), include.lowest = TRUE)", "Quartile 2 (>110 to 121)"),
        ("cut(lwt, c(-Inf, quantile(lwt, 1:2 / 3), Inf), right = FALSE)", "Tertile 2 (115 to <132)"),
        ("cut(lwt, quantile(lwt, c(0, 0.1, 0.5, 0.9, 1)), include.lowest = TRUE)", ">99.6 to 121"),
    ],
)
def test_only_equal_quantile_groups_are_named(term, second):
    assert labels(term)[1] == second


@pytest.mark.parametrize(
    "wanted",
    [
        ("<5", "5-9", "10-29", "30-49", "50+", "Unknown"),
        ("under 5 years", "5 to 14 years", "15 years and over"),
        ("$5,000-$9,999", "$10,000-$49,999", ">=$50,000"),
    ],
)
def test_bands_are_read_in_the_order_of_their_numbers(wanted):
    assert reading_order(sorted(wanted)) == wanted


@pytest.mark.parametrize(
    "levels", [("2 years", "6 months", "9 days"), ("50+", "30-49", "5-9", "0-4"), ("2", "1", "3")]
)
def test_other_orders_stand(levels):
    assert reading_order(levels) == levels


def test_bands_keep_their_reference_and_their_trend_follows_the_page():
    names = ["5-19", "20-24", ">=25"]
    data = BIRTHS.assign(rank=np.digitize(BIRTHS.age, [20, 25]))
    data["band"] = pd.Categorical(np.array(names)[data["rank"]])
    assert labels("band", data) == ["5-19", "20-24", "≥25"]
    model = glm("low ~ band", binomial, data)
    found = odds_ratios(model, trend="band").to_frame()
    assert found.reference.tolist() == [False, True, False]
    assert_allclose(found.estimate[[0, 2]], np.exp(coef(model)[["band5-19", "band>=25"]]))
    assert found.n.tolist() == np.bincount(data["rank"]).tolist()
    assert_allclose(found.p_trend, odds_ratios(glm("low ~ rank", binomial, data)).to_frame().p_value[0])
