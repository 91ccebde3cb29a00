import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rglm import RglmError
from rglm.design.frame import incomplete
from rglm.design.model_frame.prepare import prepare
from rglm.formula.parser import parse_formula


@pytest.fixture
def data():
    columns = {
        "y": [0, 1, 0, 1, 1, 0, 1, 0],
        "x": [1, 2, np.nan, 4, 5, 6, 7, 8],
        "g": pd.Categorical(list("abababcc")),
        "n": [2, 1, 3, 0, 1, 1, 2, 5],
        "extra": [1, np.nan, 1, 2, 2, 3, 3, 4],
        "secret": ["hidden"] * 8,
    }
    return pd.DataFrame(columns, index=list("pqrstuvw"))


def test_rows_are_counted_and_padded(data):
    sample = prepare("y ~ x + g", data, freq="n", subset="g != 'c'", na_action="exclude")
    for exclusions, expected in (
        (sample.exclusions, (8, 2, 1, 1)),
        (sample.exclusions.people, (15, 7, 3, 0)),
    ):
        assert (
            exclusions.total,
            exclusions.outside_subset,
            exclusions.incomplete,
            exclusions.weightless,
        ) == expected
    assert sample.design.levels == {"g": ("a", "b")}
    padded = sample.per_row(np.arange(4.0))
    assert list(padded.index) == list("pqrstu")
    assert_array_equal(padded, [0, 1, np.nan, np.nan, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "n - 1"}, "negative"),
        ({"freq": "n / 2"}, "whole"),
        ({"weights": [1, 2]}, "2 values"),
        ({"weights": pd.Series(np.ones(8))}, "index lacks"),
        ({"subset": "n"}, "true or false"),
        ({"subset": "x > 100 & n > 100"}, "No row is left"),
        ({"cluster": "n + y"}, "one column"),
        ({"na_action": "fail"}, "1 of x"),
    ],
)
def test_bad_arguments(data, arguments, message):
    with pytest.raises(RglmError, match=message):
        prepare("y ~ x", data, **arguments)


def test_a_sample_owns_its_columns_and_only_those(data):
    data, offset = data.dropna().copy(), np.ones(6)
    sample = prepare("y ~ x + g", data, offset=offset, weights=data.extra[::-1])
    before = sample.to_pandas()
    assert_array_equal(before["(weights)"], data.extra)
    data.loc["p", ["x", "g", "extra"]] = [99, "c", 99]
    offset[:] = 0
    pd.testing.assert_frame_equal(sample.to_pandas(), before)
    saved = pickle.dumps(sample)
    assert b"hidden" not in saved
    frame = pickle.loads(saved).contents
    assert frame.variables["x"] is frame.columns["x"]


def test_derive_keeps_the_rows_and_checks_the_table(data):
    sample = prepare("y ~ x + g", data, offset="log(n + 1)", cluster="g")
    smaller = pickle.loads(pickle.dumps(sample)).derive(parse_formula("y ~ g"))
    assert list(smaller.index) == list("pqstuvw")
    assert_array_equal(smaller.contents.offset, sample.contents.offset)
    wider = parse_formula("y ~ extra")
    assert sample.derive(wider).exclusions.missing == {"x": 1, "extra": 1}
    assert_array_equal(sample.derive(wider, data=data[::-1]).contents.columns["extra"], [1, 2, 2, 3, 3, 4])
    subgroup = sample.derive(parse_formula("y ~ x"), where=("g", "c"))
    assert (list(subgroup.index), subgroup.contents.groups["cluster"].tolist()) == (["v", "w"], [0, 0])
    data[["x", "extra"]] = data[["x", "extra"]].to_numpy()[::-1]
    with pytest.raises(RglmError, match="rows have changed"):
        sample.derive(wider)


def test_new_rows(data):
    design = prepare("y ~ x + g", data, offset="log(x)").design
    frame = design.frame({"x": [2, None], "g": "c"})
    assert_array_equal(design.dense(frame), [[1, 2, 0, 1], [np.nan] * 4])
    assert_allclose(frame.offset, [np.log(2), np.nan])
    assert incomplete(frame).tolist() == [False, True]
    with pytest.raises(RglmError, match="g is 'd'"):
        design.frame({"x": 1, "g": "d"})
    with pytest.raises(RglmError, match="array"):
        prepare("y ~ x", data, offset=np.ones(8)).design.frame(data)


def test_assign_equals_new_data(data):
    sample = prepare("y ~ scale(x) * g + factor(y > 0) + offset(log(x))", data)
    assigned = sample.design.assign(sample.contents, {"x": 3, "g": "b"})
    expected = sample.design.frame(data.loc[sample.index].assign(x=3, g="b"))
    assert_allclose(sample.design.dense(assigned), sample.design.dense(expected))
    assert_allclose(assigned.offset, expected.offset)


def test_frozen_state_is_shared(data):
    first, other = prepare("y ~ scale(x)", data).design, data.assign(x=data.x * 2)
    assert not first.same_state(prepare("y ~ scale(x)", other).design)
    assert first.same_state(prepare("y ~ scale(x)", other, frozen=first).design)


def test_the_reasons_are_counted_when_no_row_is_left():
    data = {"y": [1, 2, 3], "x": [np.nan, 1, 2], "w": [1, 0, 0]}
    with pytest.raises(RglmError, match="x is missing in 1 and the weight or freq is zero in 2"):
        prepare("y ~ x", data, weights="w")
