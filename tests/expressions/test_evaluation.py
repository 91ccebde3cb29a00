import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError, RglmWarning
from rglm.design.model_frame.prepare import prepare

DATA = pd.DataFrame({"x": [-1.0, 2, 3, 5, 8, 13], "z": [np.nan, 1, 0, 1, 4, 2], "g": list("abcabc")})


def matrix(formula, data=DATA, **arguments):
    sample = prepare(formula, data, **arguments)
    return sample.design.dense(sample.contents)


@pytest.mark.filterwarnings("ignore:bs.*extrapolated")
def test_expressions_are_rs(recorded):
    found = recorded("expressions")
    for case in found["cases"]:
        sample = prepare("~ " + case["text"], found["data"])
        assert list(sample.design.names[1:]) == case["names"]
        assert sample.positions.tolist() == case["rows"], case["text"]
        for key, frame in (
            ("fit", sample.contents),
            ("new", sample.design.frame(found["new" if "new" in case else "data"])),
        ):
            if key in case:
                assert_allclose(
                    sample.design.dense(frame)[:, 1:], case[key], 1e-9, 1e-11, err_msg=case["text"]
                )


@pytest.mark.parametrize(
    "term",
    [
        "poly(x, 2)",
        "ns(x, 3)",
        "scale(x)",
        "cut(x, 2)",
        "I(x > median(x))",
        "I(z - mean(x))",
        "as.numeric(factor(g))",
    ],
)
def test_summaries_count_people_and_are_frozen(term):
    counts = np.array([3, 1, 2, 4, 1, 2])
    sample, expanded = (
        prepare(f"~ {term}", DATA, freq=counts),
        prepare(f"~ {term}", DATA.loc[DATA.index.repeat(counts)]),
    )
    last = sample.design.dense(sample.contents)[-1:]
    for design in (sample.design, expanded.design):
        assert_allclose(design.dense(design.frame(DATA.tail(1))), last)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("log(x)", "log(x) is not defined where x is -1, in row 0"),
        ("I(sqrt(x) > 1)", "sqrt(x) is not defined"),
        ("log(z)", "log(z) is infinite in row 2, where z is 0"),
        ("cut(x, c(-1, 5, 13))", "include.lowest"),
        ("factor(g, levels = c('a', 'b'))", "where g is 'c', in 2 rows"),
        ("I(x == c(2, 3))", "%in%"),
        ("I(g == 'A')", "letter case"),
        ("I(g == 1)", "never equal 1"),
        ("I(g + 1)", "g holds categories"),
        ("min(x, 5)", "pmin"),
        ("relevel(g, 'd')", "'d' is not a level of g"),
        ("ifelse(g = 'a', 1, 0)", "write =="),
        ("C(g, contr.sum, 1)", "how.many"),
        ("x.mean()", "Write mean(x)"),
        ("eval('1')", "cannot call eval()"),
        ("poly(x, 6)", "6 distinct values"),
    ],
)
def test_refusals_name_the_cause(term, message):
    with pytest.raises(RglmError, match=re.escape(message)):
        prepare(f"~ {term}", DATA)


def test_only_rows_in_use_must_be_defined():
    assert len(matrix("~ log(x) + z")) == 5
    assert len(matrix("~ log(x)", subset="x > 0")) == 5
    assert len(matrix("~ log(x)", weights=[0, 1, 1, 1, 1, 1])) == 5
    assert len(matrix("~ ifelse(x > 0, log(x), NA)")) == 5


def test_long_and_deep_expressions():
    assert_allclose(matrix("~ I(" + " + ".join(["x"] * 1500) + ")")[:, 1], DATA.x * 1500)
    assert_allclose(matrix("~ " + "abs(" * 199 + "x" + ")" * 199)[:, 1], DATA.x.abs())


def test_env_is_copied_and_whole_column_functions_do_not_predict():
    env = {"shift": np.array([2.0]), "cube": lambda v: v**3, "centre": lambda v: v - v.mean()}
    design = prepare("~ cube(x - shift)", DATA, env=env).design
    env["shift"][0] = 100
    assert_allclose(design.dense(design.frame({"x": 4})), [[1, 8]])
    with pytest.raises(RglmError, match="depends on the other rows"):
        prepare("~ centre(x)", DATA, env=env).design.frame(DATA)


def test_factor_insists_on_two_letter_cases():
    data = {"s": ["yes", "Yes", "no"]}
    with pytest.warns(RglmWarning, match="letter case"):
        assert prepare("~ factor(s)", data).design.levels["factor(s)"] == ("no", "yes", "Yes")


def test_bs_warns_beyond_its_boundary():
    with pytest.warns(RglmWarning, match="extrapolated where x is 20"):
        prepare("~ bs(x)", DATA).design.frame({"x": [3, 20]})
