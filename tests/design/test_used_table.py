import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from rglm import RglmError, add1, binomial, glm, load_data

EDITS = {
    "rescaled": lambda d: d.assign(lwt=d.lwt * 0.45),
    "grouped": lambda d: d.assign(lwt=pd.cut(d.lwt, [0, 120, 300])),
    "corrected": lambda d: d.assign(lwt=d.lwt.mask(d.lwt > 230)),
    "relabelled": lambda d: d.assign(race=d.race.map({"1": "white", "2": "other", "3": "other"})),
}
MOVES = {
    "shuffled": lambda d: d.sample(frac=1, random_state=1),
    "sorted within the outcome": lambda d: d.sort_values(["low", "age"]),
    "two rows swapped": lambda d: d.iloc[np.r_[1, 0, 2 : len(d)]],
    "sorted and rescaled": lambda d: d.sort_values(["low", "age"]).assign(lwt=lambda d: d.lwt * 0.45),
}


@pytest.fixture
def births():
    data = load_data("birthwt").sort_values("low", ignore_index=True)
    return data.assign(race=pd.Categorical(data.race.astype(str)))


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_table_supplies_new_columns_once_the_edited_ones_are_dropped(births, edit):
    model = glm("low ~ lwt + race", binomial, births)
    with pytest.raises(RglmError, match="drop"):
        add1(model, "~ . + smoke", data=edit(births))
    rest = edit(births).drop(columns=["lwt", "race"])
    assert_frame_equal(add1(model, "~ . + smoke", data=rest), add1(model, "~ . + smoke"))


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_rows_that_moved_under_the_same_labels_are_refused(births, move):
    model = glm("low ~ lwt + race", binomial, births)
    with pytest.raises(RglmError, match="rows have changed"):
        add1(model, "~ . + smoke", data=move(births).reset_index(drop=True))
