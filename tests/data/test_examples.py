import numpy as np
import pytest

from rglm import RglmError
from rglm.data.examples.load import load_data


@pytest.mark.parametrize("name", ["birthwt", "esoph", "infert"])
def test_columns_codes_and_levels_are_those_of_r(name, recorded):
    expected, table = recorded("datasets")[name], load_data(name)
    assert list(table) == list(expected["checksums"])
    for label, column in table.items():
        if expected["levels"][label]:
            assert list(column.cat.categories) == expected["levels"][label]
            assert column.cat.ordered == expected["ordered"][label]
            column = column.cat.codes + 1
        assert np.arange(1, expected["rows"] + 1) @ column.to_numpy() == expected["checksums"][label]


def test_ihd_has_one_row_a_person():
    table = load_data("ihd")
    assert len(table) == 429
    assert table.groupby("smoking")["y"].agg(["sum", "size"]).to_numpy().tolist() == [[50, 197], [96, 232]]


def test_each_call_gives_a_new_copy():
    table = load_data("ihd")
    table["y"] = 0
    assert load_data("ihd")["y"].sum() == 146


@pytest.mark.parametrize("name", ["IHD", "../ihd", None, ["ihd"]])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(RglmError, match="'ihd', 'birthwt', 'esoph', 'infert'"):
        load_data(name)
