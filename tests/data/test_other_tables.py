"""Columns as other libraries and programs leave them."""

import numpy as np
import pandas as pd
import pytest

from rglm import (
    RglmError,
    augment,
    binomial,
    coef,
    glm,
    load_data,
    model_matrix,
    nobs,
    poisson,
    predict,
    trend_test,
)

BIRTHS = load_data("birthwt")
BIRTHS["dose"] = BIRTHS.race.map({1: "low", 2: "mid", 3: "high"})
EXPECTED = coef(glm("low ~ age + dose", binomial, BIRTHS))


def assert_same_fit(data):
    model = glm("low ~ age + dose", binomial, data)
    np.testing.assert_allclose(predict(model, data), model_matrix("~ age + dose", data=BIRTHS) @ EXPECTED)


def test_a_duckdb_relation():
    duckdb = pytest.importorskip("duckdb")
    connection = duckdb.connect()  # In DuckDB 1.1 a relation does not keep it open.
    relation = connection.from_df(BIRTHS.astype({"dose": object}))
    assert_same_fit(relation)
    model = glm("low ~ age", binomial, relation)
    assert augment(model, newdata=relation).dose.tolist() == BIRTHS.dose.tolist()


def test_a_record_batch_and_a_stream():
    pa = pytest.importorskip("pyarrow")
    assert_same_fit(pa.RecordBatch.from_pandas(BIRTHS))
    with pytest.raises(RglmError, match="read_all"):
        glm("low ~ age", binomial, pa.table(BIRTHS).to_reader())


@pytest.mark.parametrize("in_pandas", [False, True])
@pytest.mark.parametrize("encoded", [False, True])
def test_views_of_text(encoded, in_pandas):
    pa = pytest.importorskip("pyarrow")
    dose = pa.array(BIRTHS.dose.tolist(), pa.string_view())
    if encoded:
        labels = pa.array(["low", "mid", "high"], pa.string_view())
        dose = pa.DictionaryArray.from_arrays(pa.array(BIRTHS.race - 1, pa.uint32()), labels)
    if in_pandas:
        assert_same_fit(BIRTHS.assign(dose=pd.arrays.ArrowExtensionArray(dose)))
    else:
        assert_same_fit(pa.table({"low": BIRTHS.low, "age": BIRTHS.age, "dose": dose}))


def test_only_an_enum_has_an_order_in_polars():
    pl = pytest.importorskip("polars")
    table = pl.DataFrame(BIRTHS.to_dict("list"))
    ranked = table.cast({"dose": pl.Enum(["low", "mid", "high"])})
    unranked = table.cast({"dose": pl.Categorical})
    assert trend_test(glm("low ~ dose", binomial, ranked), "dose").scores == {"low": 1, "mid": 2, "high": 3}
    assert nobs(glm("low ~ age", binomial, ranked, subset='dose >= "mid"')) == (BIRTHS.race >= 2).sum()
    with pytest.raises(RglmError, match="scores"):
        trend_test(glm("low ~ dose", binomial, unranked), "dose")
    with pytest.raises(RglmError, match="no order"):
        glm("low ~ as.numeric(dose)", binomial, unranked)


def test_the_order_of_appearance_in_an_arrow_dictionary_is_no_order():
    pa = pytest.importorskip("pyarrow")
    status = pa.array(np.where(BIRTHS.low, "dead", "living")).dictionary_encode()
    table = pa.table({"low": BIRTHS.low, "status": status, "dose": pa.array(BIRTHS.dose).dictionary_encode()})
    with pytest.raises(RglmError, match="scores"):
        trend_test(glm("low ~ dose", binomial, table), "dose")
    with pytest.raises(RglmError, match="either could be the event"):
        glm("factor(status) ~ dose", binomial, table)


def test_zeros_from_pandas_read_sas_are_zeros(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    columns = BIRTHS[["ftv", "smoke", "ht", "age", "lwt", "bwt", "ui", "ptl", "low", "race"]].astype(float)
    pyreadstat.write_xport(columns.assign(w=1.0 - BIRTHS.ht), tmp_path / "a.xpt", file_format_version=5)
    read = pd.read_sas(tmp_path / "a.xpt")
    before = read.copy()
    model = glm("ftv ~ I(smoke == 0)", poisson, read, weights="w")
    expected = glm("ftv ~ I(smoke == 0)", poisson, BIRTHS[BIRTHS.ht == 0])
    assert nobs(model) == nobs(expected)
    np.testing.assert_allclose(coef(model), coef(expected))
    pd.testing.assert_frame_equal(read, before)


@pytest.mark.parametrize("mark", ["\u200e", "\u00ad", " \u200f ", "\u2060", "\u202c", "\u200d"])
def test_an_invisible_mark_does_not_split_a_level(mark):
    assert_same_fit(BIRTHS.assign(dose=BIRTHS.dose.mask(BIRTHS.index % 2 == 0, BIRTHS.dose + mark)))


def test_a_joiner_inside_a_word_is_its_spelling():
    word = "می\u200cروم"
    assert list(model_matrix("~ x", data={"x": ["a", word]}))[1] == f"x{word}"


@pytest.mark.parametrize(
    ("typed", "level"),
    [("non", "none"), ("mael", "male"), ("ex smoker", "Ex-smoker"), ("Zurich", "Zürich"), ("yse", "yes")],
)
@pytest.mark.parametrize("test", ['x == "{}"', 'x != "{}"', 'x %in% c("other", "{}")'])
def test_a_misspelt_label_is_refused_with_the_near_one(test, typed, level):
    with pytest.raises(RglmError, match=f"never '{typed}'. Did you mean '{level}'"):
        model_matrix(f"~ as.numeric({test.format(typed)})", data={"x": [level, "other"]})


@pytest.mark.parametrize(
    ("typed", "level"),
    [
        ("female", "male"),
        ("I22", "I21"),
        ("C10AB", "C10AA"),
        ("ER+", "ER-"),
        ("III", "II"),
        ("age 2", "age 3"),
    ],
)
def test_another_label_that_does_not_occur_is_no_slip(typed, level):
    found = model_matrix(f'~ as.numeric(x %in% c("other", "{typed}"))', data={"x": [level, "other"]})
    assert found.iloc[:, 1].tolist() == [0, 1]


def test_a_label_that_one_partition_lacks_is_no_slip():
    dd = pytest.importorskip("dask.dataframe")
    data = BIRTHS.assign(arm=np.where(BIRTHS.index % 100 < 50, "arm a", "arm b"))
    table = dd.from_pandas(data, npartitions=8)
    formula = 'low ~ I(arm == "arm b")'
    np.testing.assert_allclose(coef(glm(formula, binomial, table)), coef(glm(formula, binomial, data)))
    with pytest.raises(RglmError, match="Did you mean 'high'"):
        glm("low ~ age", binomial, table, subset='dose != "hihg"')


def test_too_many_knots_are_refused():
    with pytest.raises(RglmError, match="50,000 knots, and the limit is 1,000"):
        glm("low ~ ns(age, knots = seq(15, 40, length.out = 50000))", binomial, BIRTHS)
