import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError, binomial, coef, glm, model_matrix, odds_ratios, predict
from rglm.design.model_frame.prepare import prepare

DAYS = ["2019-12-30", "2019-12-31", "2020-01-01", "2020-01-02"]
VISITS = pd.Series(pd.to_datetime(DAYS * 10))
FORMS = {
    "datetime64": lambda: VISITS,
    "date objects": lambda: VISITS.dt.date,
    "east": lambda: VISITS.dt.tz_localize("Asia/Tokyo"),
    "west": lambda: VISITS.dt.tz_localize("America/Lima"),
    "arrow": lambda: VISITS.astype(pd.ArrowDtype(pytest.importorskip("pyarrow").date32())),
    "polars": lambda: pytest.importorskip("polars").Series(DAYS * 10).str.to_datetime(time_zone="Asia/Tokyo"),
}
TEXT = pd.Series(DAYS * 10)
OUTCOME = np.arange(40) % 3 == 0


@pytest.mark.parametrize("visit", [*FORMS.values(), lambda: TEXT], ids=[*FORMS, "text"])
@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ('visit > "2020-01-01"', 10),
        ('visit >= "2020/1/1"', 20),
        ('visit == "2019-12-31"', 10),
        ('visit <= as.Date("01.01.2020", format = "%d.%m.%Y")', 30),
        ('visit %in% c("2019-12-30", "2020-01-02")', 20),
        ('as.Date(visit) - as.Date("2019-12-30") == 1', 10),
    ],
)
def test_dates_compare_with_text_on_their_own_calendar(visit, subset, rows):
    assert prepare("y ~ 1", {"y": OUTCOME, "visit": visit()}, subset=subset).contents.size == rows


@pytest.mark.parametrize("visit", FORMS.values(), ids=FORMS)
def test_levels_and_periods_are_labelled_with_dates(visit):
    data = {"y": OUTCOME, "visit": visit()}
    model = pickle.loads(pickle.dumps(glm("y ~ factor(visit)", binomial, data)))
    assert list(coef(model).index[1:]) == [f"factor(visit){day}" for day in DAYS[1:]]
    assert list(odds_ratios(model).to_frame().level) == DAYS
    assert_allclose(predict(model, {"visit": DAYS}), predict(model)[:4])
    subgroups = odds_ratios(glm("y ~ x", binomial, data | {"x": np.arange(40)}), by="visit").to_frame()
    assert list(subgroups.dropna(subset="estimate").stratum) == DAYS
    periods = model_matrix('~ cut(visit, as.Date(c("2019-01-01", "2020-01-01", "2021-01-01")))', data=data)
    assert periods.columns[1].endswith(")2020-01-01")
    assert periods.iloc[:4, 1].tolist() == [0, 0, 1, 1]


def test_a_date_that_stands_for_never():
    data = {"end": [datetime.date(9999, 12, 31), datetime.date(2020, 1, 1)], "code": [20200102, 20191231]}
    assert prepare("~ factor(end)", data).design.levels["factor(end)"] == ("2020-01-01", "9999-12-31")
    assert prepare("~ end", data, subset='as.Date(code, "%Y%m%d") > "2020-01-01"').positions.tolist() == [0]


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("visit > 2020-01-01", "compared with the number"),
        ("visit > 2020", "compared with the number"),
        ('visit > "01/02/2020"', "year first"),
        ('visit > "2020-02-30"', "year first"),
        ('code > "2020-01-01"', "holds numbers"),
        ("visit > as.Date('1 May')", "finds no date"),
    ],
)
def test_a_comparison_that_would_keep_the_wrong_rows_is_refused(subset, message):
    with pytest.raises(RglmError, match=message):
        prepare("y ~ 1", {"y": OUTCOME, "visit": VISITS, "code": 20191231}, subset=subset)
