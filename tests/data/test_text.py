import numpy as np
import pandas as pd
import pytest

from rglm import RglmError, RglmWarning, model_matrix
from rglm.design.model_frame.prepare import prepare


def repeated(labels):
    return pd.DataFrame({"v": list(labels) * 4})


@pytest.mark.parametrize(
    "labels",
    [
        ["<5", "5-10", ">10"],
        ["NA", "None", "Some", "-"],
        ["0", "1", "2", "3+", "unknown"],
        [f"{grade}th" for grade in range(4, 21)],
        [f"{age}-{age + 4}" for age in range(0, 90, 5)],
        [f"{stage}{part}" for stage in "1234" for part in ("", "a", "b", "c")],
        [f"{group}{part}" for group in range(1, 12) for part in ("", "A", "F")],
        [f"{410 + code}.1" for code in range(30)] + ["V45.81"],
        [f"I{code}.0" for code in range(10, 50)],
        [f"{year}/{year % 100 + 1:02}" for year in range(2000, 2024)],
        [f"Hospital {number}" for number in range(200)],
    ],
)
def test_ordinary_labels_are_categories(labels):
    assert set(prepare("~ v", repeated(labels)).design.levels["v"]) == set(labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["1.5", "2.25", "3.1", "<0.5", "7.7", "8.1"], "numbers stored as text.*<0.5"),
        ([f"{weight} kg" for weight in range(60, 80)], "Take out the units"),
        ([f"{high}/80" for high in range(110, 140)], "numbers stored as text"),
        ([f"{hour}:15" for hour in range(24)], "numbers stored as text"),
        (["3/1/20", "4/1/20"], "dates stored as text"),
        (["a", "b", "."], "marks a missing value"),
        (["a", "b", "nan"], "marks a missing value"),
        (["a", "b", "#N/A"], "marks a missing value"),
    ],
)
def test_what_only_looks_like_categories_is_refused_until_factor_insists(labels, message):
    with pytest.raises(RglmError, match=message):
        prepare("~ v", repeated(labels))
    assert len(prepare("~ factor(v)", repeated(labels)).design.names) == len(labels)


@pytest.mark.parametrize("twins", [("New  York", "New York"), ("St Mary’s", "St Mary's"), ("5–9", "5-9")])
def test_two_spellings_of_a_label_are_refused(twins):
    with pytest.raises(RglmError, match="differ only in"):
        prepare("~ v", repeated([*twins, "other"]))


def test_a_mark_for_missing_counts_only_where_it_is_used_and_not_named():
    data = repeated(["a", "b", "."])
    with pytest.raises(RglmError, match="marks a missing value"):
        prepare("~ ifelse(v == 'a', 1, 0)", data)
    assert prepare("~ I(v == 'a')", data, subset="v != '.'").contents.size == 8
    assert prepare("~ ifelse(v == '.', NA, v == 'a')", data).contents.size == 8


def test_grouped_rows_may_each_have_their_own_label():
    data = {"hospital": [f"H{number}" for number in range(200)], "died": 3, "lived": 40}
    assert len(prepare("cbind(died, lived) ~ hospital", data).design.names) == 200
    with pytest.raises(RglmError, match="identifier"):
        prepare("died ~ hospital", data)


def test_the_outcome_among_the_terms_still_counts_as_a_margin():
    with pytest.warns(RglmWarning, match="also among the terms"):
        columns = model_matrix("y ~ v * y", data=repeated("pqr").assign(y=np.arange(12)))
    assert list(columns) == ["(Intercept)", "vq", "vr", "y:vq", "y:vr"]


def test_a_single_equals_sign_in_ifelse_is_not_an_abbreviation():
    with pytest.raises(RglmError, match="write =="):
        prepare("~ ifelse(y = 1, x, 0)", {"y": [0, 1], "x": [2, 3]})
