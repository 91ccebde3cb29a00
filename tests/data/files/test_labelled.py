import numpy as np
import pandas as pd
import pytest

from rglm import RglmError
from rglm.data.files.labelled import read_labelled

pyreadstat = pytest.importorskip("pyreadstat")


@pytest.fixture
def spss(tmp_path):
    frame = pd.DataFrame(
        {
            "pain": [3, 1, 9, 2],
            "health": [1, 4, 10, 99],
            "history": ["Y", "N", "", "Y"],
            "twice": [1, 2, 3, 1],
        }
    )
    pyreadstat.write_sav(
        frame,
        tmp_path / "survey.SAV",
        column_labels={"pain": "Pain today"},
        variable_value_labels={
            "pain": {3: "awful", 1: "none", 2: "mild", 4: "worst", 9: "refused"},
            "health": {1: "poor", 10: "good"},
            "history": {"Y": "yes", "N": "no"},
            "twice": {1: "other", 2: "Other", 3: "known"},
        },
        missing_ranges={"pain": [9], "health": [{"lo": 90, "hi": 99}]},
    )
    return read_labelled(tmp_path / "survey.SAV")


def test_value_labels_become_categories_in_code_order(spss):
    assert list(spss.pain.cat.categories) == ["none", "mild", "awful", "worst"]
    assert spss.pain.cat.ordered
    assert spss.pain.cat.codes.tolist() == [2, 0, -1, 1]
    assert spss.history.cat.codes.tolist() == [1, 0, -1, 1]


def test_a_partly_labelled_scale_stays_numeric(spss):
    np.testing.assert_array_equal(spss.health, [1, 4, 10, np.nan])


def test_codes_that_share_a_label_stay_apart(spss):
    assert list(spss.twice.cat.categories) == ["other (1)", "Other (2)", "known"]


def test_variable_labels_survive_a_selection_of_rows(spss):
    assert spss[spss.health > 1].attrs["variable_labels"] == {"pain": "Pain today"}


def test_stata_integers_with_gaps_are_numbers(tmp_path):
    frame = pd.DataFrame({"n": [1, None, 3], "sex": [2, 1, None]}, dtype="Int16")
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"sex": {1: "male", 2: "female"}})
    read = read_labelled(tmp_path / "a.dta")
    assert read.n.dtype == float
    assert read.sex.cat.codes.tolist() == [1, 0, -1]


def test_a_transport_file_with_windows_text(tmp_path):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.DataFrame({"AGE": [30.0]}), path, column_labels=["Mother#s age"])
    path.write_bytes(path.read_bytes().replace(b"#s age", b"\x92s age"))
    assert read_labelled(path).attrs["variable_labels"] == {"AGE": "Mother’s age"}


@pytest.mark.parametrize(("name", "said"), [("a.csv", "read_csv"), ("b.dta", "no file"), ("a.dta", "whole")])
def test_unreadable_files_are_explained(tmp_path, name, said):
    (tmp_path / "a.dta").write_text("not Stata")
    with pytest.raises(RglmError, match=said):
        read_labelled(tmp_path / name)


def test_a_key_to_the_codes_is_dropped_only_where_the_codes_are(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2], "race": [1, 2], "rural": [0, 1]})
    keys = {"sex": "1=male, 2=female", "race": "Race (1 = white; 2 = black)", "rural": "1=rural, 0=urban"}
    values = {"sex": {1: "Male", 2: "Female"}, "race": {1: "White", 2: "Black"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", column_labels=keys, variable_value_labels=values)
    assert read_labelled(tmp_path / "a.dta").attrs["variable_labels"] == {
        "race": "Race",
        "rural": keys["rural"],
    }
