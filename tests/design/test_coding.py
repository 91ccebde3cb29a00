import warnings

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import RglmError, RglmWarning
from rglm.design.coding.columns import code_terms
from rglm.formula.parser import parse_formula
from rglm.formula.terms import expand

LEVELS = {"a": ("p", "q", "r"), "b": ("1", "2")}


def code(right, levels=LEVELS, suffixes=None, **contrasts):
    return code_terms(expand(parse_formula(f"~ {right}")), levels, suffixes or {}, contrasts)


def test_model_matrices_are_rs(recorded):
    sample = recorded("formulas")
    types = {name: pd.CategoricalDtype(levels) for name, levels in sample["levels"].items()}
    data = pd.DataFrame(sample["data"]).astype(types)
    for case in sample["cases"]:
        with warnings.catch_warnings(action="ignore", category=RglmWarning):
            matrix = rglm.model_matrix(case["formula"], data=data, contrasts=case["contrasts"])
        if "base=" in case["formula"] and sorted(matrix) == sorted(case["columns"]):
            # C(f, base = 2) puts that level first, which shows where every level gets a column.
            matrix = matrix[case["columns"]]
        assert (list(matrix), len(matrix)) == (case["columns"], case["rows"]), case["formula"]
        checksums = (2 + np.sin(np.arange(1, len(matrix) + 1))) @ matrix.to_numpy()
        np.testing.assert_allclose(checksums, case["checksums"], 1e-9, 1e-9, err_msg=case["formula"])


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("a*b", "(Intercept) aq ar b2 aq:b2 ar:b2"),
        ("a/b", "(Intercept) aq ar ap:b2 aq:b2 ar:b2"),
        ("0 + x + b + a", "x b1 b2 aq ar"),
        ("0 + x:a + b:a", "x:ap x:aq x:ar ap:b2 aq:b2 ar:b2"),
    ],
)
def test_a_factor_gets_contrasts_where_its_margin_came_before(right, names):
    assert code(right)[0] == tuple(names.split())


@pytest.mark.parametrize(
    ("contrast", "names", "columns"),
    [
        ("contr.treatment", ("aq", "ar"), [[0, 1, 0], [0, 0, 1]]),
        ("contr.SAS", ("ap", "aq"), [[1, 0, 0], [0, 1, 0]]),
        ("contr.sum", ("a1", "a2"), [[1, 0, -1], [0, 1, -1]]),
        ("contr.helmert", ("a1", "a2"), [[-1, 1, 0], [-1, -1, 2]]),
        ("contr.poly", ("a.L", "a.Q"), [[-1, 0, 1], [1, -2, 1]] / np.sqrt([[2], [6]])),
        ([1, 0, -1], ("a1",), [[1, 0, -1]]),
        (pd.DataFrame({"trend": {"r": 3, "p": 1, "q": 2}}), ("atrend",), [[1, 2, 3]]),
    ],
)
def test_contrasts(contrast, names, columns):
    all_names, (term,) = code("a", a=contrast)
    assert all_names[1:] == names
    np.testing.assert_allclose(term.codings["a"].expand(np.arange(3)), columns, atol=1e-15)


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        ("contr.summ", "Did you mean 'contr.sum'"),
        (np.eye(3), r"shape is \(3, 3\)"),
        (np.ones((2, 1)), "3 levels"),
        ([1, np.nan, 0], "finite"),
        ({"p": 1}, "matrix"),
        (pd.DataFrame({"trend": {"p": 1, "q": 2, "s": 3}}), "its levels are p, q and r"),
    ],
)
def test_bad_contrasts_are_refused(contrast, message):
    with pytest.raises(RglmError, match=message):
        code("a", a=contrast)


def test_a_matrix_of_one_column_has_no_suffix():
    assert code("0 + u + v", suffixes={"u": ("1",), "v": ("1", "2")})[0] == ("u", "v1", "v2")


def test_columns_never_share_a_name():
    assert code("b + b2")[0] == ("(Intercept)", "b[2]", "b2")
    assert code("0 + m", suffixes={"m": ("x", "x")})[0] == ("m[x] #1", "m[x] #2")


def test_the_column_limit_is_enforced_before_any_column_is_named():
    levels = dict.fromkeys("abcd", tuple(map(str, range(2000))))
    assert len(code("a + b", levels)[0]) == 3999
    with pytest.raises(RglmError, match=r"16,000,000,000,000 of them for a:b:c:d; the limit is 10,000"):
        code("a:b:c:d", levels)
