import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError, binomial, dose_response, glm, load_data, odds_ratios, standardize, table_one

START = pd.Timestamp("2019-01-01")
BIRTHS = load_data("birthwt").assign(
    stay=lambda births: pd.to_timedelta(births.age, unit="D"),
    visit=lambda births: START + births.stay,
    zoned=lambda births: births.visit.dt.tz_localize("Asia/Tokyo"),
    start=START,
)
DAYS = [20, 30]


def labels(table):
    return [row.cells[0].text for row in table.grid.rows]


@pytest.mark.parametrize("column", ["visit", "zoned"])
def test_table_one_shows_dates(column):
    assert "2019-01-24 (2019-01-20 to 2019-01-27)" in str(table_one(f"~ {column}", BIRTHS, median=column))
    assert "2019-01-24 (5.3 days)" in str(table_one(f"low ~ {column}", BIRTHS, tests=True))


def test_a_group_without_dates_is_left_blank():
    table = table_one("low ~ visit", BIRTHS.assign(visit=BIRTHS.visit.mask(BIRTHS.low == 1)), median="visit")
    assert [bool(cell.text) for cell in table.grid.rows[0].cells[1:4]] == [True, True, False]


def test_table_one_gives_the_unit_of_durations():
    table = table_one("~ stay + I(visit - start)", BIRTHS, labels={"stay": "Stay (weeks)"})
    assert labels(table) == ["Stay, days, mean (SD)", "visit - start, days, mean (SD)"]


@pytest.mark.parametrize("lazy", [False, True])
def test_curves_are_shown_at_dates_and_durations(lazy):
    data = pytest.importorskip("dask.dataframe").from_pandas(BIRTHS, npartitions=2) if lazy else BIRTHS
    shown = {
        term: labels(odds_ratios(glm(f"low ~ {term}", binomial, data)))
        for term in ("ns(zoned, 2)", "log(stay)", "stay")
    }
    assert shown == {
        "ns(zoned, 2)": ["zoned", "2019-01-20", "2019-01-24", "2019-01-27"],
        "log(stay)": ["stay", "19 days", "23 days", "26 days"],
        "stay": ["stay, per day"],
    }


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("visit", ["2019-01-21", "2019-01-31"]),
        ("visit", [datetime.date(2019, 1, 21), pd.Timestamp("2019-01-31")]),
        ("visit", np.array(["2019-01-21", "2019-01-31"], dtype="datetime64[ns]")),
        ("zoned", ["2019-01-21", pd.Timestamp("2019-01-30 15:00", tz="UTC")]),
        ("stay", pd.to_timedelta(DAYS, unit="D")),
        ("stay", DAYS),
    ],
)
def test_at_and_reference_take_dates_and_durations(column, values):
    model, plain = (glm(f"low ~ ns({name}, 2) + smoke", binomial, BIRTHS) for name in (column, "age"))
    expected = dose_response(plain, "age", DAYS[0], DAYS).to_frame().estimate
    assert_allclose(dose_response(model, column, values[0], values).to_frame().estimate, expected)
    table = odds_ratios(model, include=column, at={column: values[1:]}, reference={column: values[0]})
    assert_allclose(table.to_frame().estimate, expected)
    assert_allclose(standardize(model, column, at=values), standardize(plain, "age", at=DAYS))


def test_a_dose_response_curve_is_written_in_dates():
    model = glm("low ~ ns(visit, 2)", binomial, BIRTHS)
    curve = dose_response(model, "visit", at=["2019-01-31"])
    assert "against visit = 2019-01-24" in repr(curve)
    assert curve.to_frame().index.tolist() == [pd.Timestamp("2019-01-31")]
    assert standardize(model, "visit", at="2019-01-31").index.tolist() == [pd.Timestamp("2019-01-31")]
    assert "Reference 2019-01-24" in curve.plot().axes[0].get_title("left")


@pytest.mark.parametrize(
    ("column", "value", "said"), [("visit", "01/02/2019", "year first"), ("age", START, "numbers")]
)
def test_what_is_not_a_value_of_the_variable_is_refused(column, value, said):
    with pytest.raises(RglmError, match=said):
        dose_response(glm(f"low ~ {column}", binomial, BIRTHS), column, value)
