import copy
import pickle

import pandas as pd
import pytest

import rglm

MODEL = rglm.glm("low ~ smoke * ui", rglm.binomial, rglm.load_data("birthwt"))
HEADED = {
    "anova": lambda: rglm.anova(MODEL),
    "lincom": lambda: rglm.lincom(MODEL, {"smoke": 1}),
    "reri": lambda: rglm.reri(MODEL, "smoke", "ui"),
    "standardize": lambda: rglm.standardize(MODEL, "smoke"),
}


@pytest.mark.parametrize("make", HEADED.values(), ids=HEADED)
def test_a_copy_keeps_the_heading_and_a_computation_drops_it(make):
    table = make()
    for copied in (table.copy(), copy.copy(table), copy.deepcopy(table), pickle.loads(pickle.dumps(table))):
        assert copied.heading == table.heading != ""
        assert (repr(copied), copied._repr_html_()) == (repr(table), table._repr_html_())
        copied.iloc[0, 0] = -1.0
        assert table.iloc[0, 0] != -1
    assert type(table * 2) is type(table.assign(twice=2)) is pd.DataFrame
