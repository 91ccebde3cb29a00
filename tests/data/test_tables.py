import datetime
import io
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError
from rglm.design.model_frame.prepare import prepare

MIXED = pd.DataFrame(
    {
        "n": [1, None, 3, 4, 5, 6, 7],
        "text": ["b", "A ", None, "\u200b A", "b", "b", "A"],
        "flag": [True, False, True, False, None, True, True],
        "level": pd.Categorical(["lo", "hi", "lo", "hi", "lo", None, "hi"], ["unused", "lo", "hi"]),
        "day": pd.to_datetime([f"1970-01-0{day}" for day in range(1, 8)]),
    }
)


def as_arrow(data):
    return pytest.importorskip("pyarrow").table(data)


def as_polars(data):
    pl = pytest.importorskip("polars")
    levels = pl.Enum(["unused", "lo", "hi"])
    return pl.from_arrow(as_arrow(data)).cast({"level": pl.String}).cast({"level": levels})


FORMS = {
    "pandas": lambda d: d,
    "nullable": lambda d: d.convert_dtypes(),
    "arrow types": lambda d: as_arrow(d).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": as_arrow,
    "polars": as_polars,
    "dict": lambda d: {name: d[name] if name == "level" else d[name].tolist() for name in d},
    "padded headers": lambda d: d.rename(columns=lambda name: f" {name} "),
    "repeated index": lambda d: d.set_axis([0] * len(d)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_reads_alike(form):
    sample = prepare("~ .", FORMS[form](MIXED))
    assert sample.design.names == ("(Intercept)", "n", "textb", "flagTRUE", "levelhi", "day")
    assert_allclose(
        sample.design.dense(sample.contents), [[1, 1, 1, 1, 0, 0], [1, 4, 0, 0, 1, 3], [1, 7, 0, 1, 1, 6]]
    )
    assert sample.exclusions.missing == {"n": 1, "text": 1, "flag": 1, "level": 1}


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, 100], dtype="int8"),
        pd.Series([Decimal(1), Decimal(100)]),
        pd.Series([1, " ", 100.0]),
        pd.Series([1, 100], dtype="Sparse[int]"),
        pd.to_timedelta([1, 100], unit="D"),
        pd.to_datetime([1, 100], unit="D", utc=True).tz_convert("Asia/Tokyo"),
        pd.to_datetime([1, 100], unit="D").to_period("D"),
        [datetime.date(1970, 1, 2), None, datetime.date(1970, 4, 11)],
        np.ma.array([1, 5, 100], mask=[0, 1, 0]),
    ],
)
def test_numbers_and_times(column):
    assert_allclose(prepare("~ I(x^2)", {"x": column}).contents.variables["I(x^2)"], [1, 10_000])


def test_a_polars_column_in_a_dict():
    days = pytest.importorskip("polars").Series([datetime.date(1970, 1, 2), None, datetime.date(1970, 4, 11)])
    assert_allclose(prepare("~ x", {"x": days}).contents.variables["x"], [1, 100])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["120", "130", "n/a"], "along with 'n/a'"),
        (["1,5", "2,5"], "decimal=','"),
        ([f"{n} kg" for n in range(50, 70)] * 5, "numbers stored as text"),
        (["01/02/2020", "03/04/2020"], "dates stored as text"),
        ([f"p{n}" for n in range(40)], "identifier"),
        (["yes", "Yes", "no"], "'yes' / 'Yes'"),
        (["past", "past.", "never"], "'past' / 'past.'"),
        (["past", "ｐａｓｔ", "never"], "'past' / 'ｐａｓｔ'"),
        ([[1], [2]], "containers"),
    ],
)
def test_text_that_is_not_categories(values, message):
    with pytest.raises(RglmError, match=re.escape(message)):
        prepare("~ x", {"x": values})


@pytest.mark.parametrize("labels", [["0", "1", "2+"], ["10 mg", "20 mg", "placebo"], ["20-29", "30-39"]])
def test_labels_with_digits_are_categories(labels):
    assert prepare("~ x", {"x": labels}).design.levels["x"] == tuple(labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y;age\n1;2\n", "sep=';'"),
        ("Study,,\ny,age,z\n1,2,3\n", "skiprows="),
        ("Study\ny,age,z\n1,2,3\n", "skiprows="),
        ("y,age\n,-\n1,20\n0,30\n", "along with '-'"),
        ("y,Age\n1,2\n", "case-sensitive"),
        ("y,age (years)\n1,2\n", "`age (years)`"),
    ],
)
def test_badly_read_files(text, message):
    with pytest.raises(RglmError, match=re.escape(message)):
        prepare("y ~ age", pd.read_csv(io.StringIO(text)))


def test_repeated_names_matter_only_if_used():
    data = pd.DataFrame([[1, 2, 3], [4, 5, 6]], columns=["a", "a", "b"])
    assert prepare("~ b", data).contents.size == 2
    with pytest.raises(RglmError, match="2 columns named 'a'"):
        prepare("~ a", data)


def test_long_identifiers_stay_apart(as_table):
    data = pd.DataFrame({"x": [1, 2, 3], "id": [2**60 + 1, 2**60, 2**60 + 1]})
    assert prepare("~ x", as_table(data), cluster="id").contents.groups["cluster"].tolist() == [1, 0, 1]
