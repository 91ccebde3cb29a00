import pickle

import numpy as np
import pandas as pd
import pytest

from rglm import (
    RglmError,
    binomial,
    coef,
    glm,
    load_data,
    odds_ratios,
    poisson,
    predict,
    svydesign,
    table_one,
    update,
)
from rglm.data.checks.missing_codes import Tails
from rglm.data.values import complete_range

BIRTHS = load_data("birthwt")
CODED = BIRTHS.assign(age=BIRTHS.age.mask(BIRTHS.index % 20 == 0, 999))
KNOWN = BIRTHS[BIRTHS.index % 20 != 0]


@pytest.fixture(params=["pandas", "polars", "pyarrow", "dask.dataframe"])
def as_table(request):
    library = pytest.importorskip(request.param)
    return {
        "pandas": lambda frame: frame,
        "polars": lambda frame: library.DataFrame(frame.to_dict("list")),
        "pyarrow": lambda frame: library.table(frame),
        "dask.dataframe": lambda frame: library.from_pandas(frame, npartitions=12),
    }[request.param]


def codes_in(values, extra):
    return Tails.of(np.r_[np.repeat(values, 5), extra].astype(float), None).codes()


@pytest.mark.parametrize(
    ("values", "extra"),
    [
        (range(18, 90), [999, 999]),
        (range(18, 89), [997, 998, 999, 999]),
        (range(18, 90), [-9, -9, 999, 999]),
        (range(18, 90), [-1, -1]),
        (range(21), [77, 88, 99, 99]),
        (range(0, 90_000, 500), [-9, -9, -8, -1]),
        (range(-20, 20), [-99, -99]),
        ([0, 1], [9, 9]),
        ([1, 2], [7, 9, 9]),
        ([0, 1], [8, 8, 8]),
        ([0, 1], [-9, -9, 9, 9]),
        (range(1, 6), [9, 9, 9]),
        (np.arange(16, 45, 0.1), np.float32([99.9, 99.9])),
    ],
)
def test_codes_are_found(values, extra):
    assert codes_in(values, extra) == sorted(set(map(float, extra)))


@pytest.mark.parametrize(
    ("values", "extra"),
    [
        (range(18, 90), [999]),
        (range(18, 95), [99, 99]),
        (range(18, 90), [500, 500]),
        (range(50), [98, 99]),
        (range(10), []),
        (range(-9, 30), []),
        (range(-1, 30), []),
        (range(6), [9, 9]),
        ([-1, 0, 1], []),
        ([-9, 0, 9], []),
        ([0, 3, 6, 9], []),
        ([1, 3, 9], []),
        ([1, 8], []),
        ([0, 1, 7], []),
        ([0, 33, 66, 99], []),
        ([1, 2, 4, 8, 24, 96], []),
    ],
)
def test_values_are_left_alone(values, extra):
    assert codes_in(values, extra) == []


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("low ~ age", {}),
        ("low ~ log(age)", {}),
        ("low ~ I(age > 30)", {}),
        ("low ~ cut(age, c(0, 25, 999))", {}),
        ("age > 30 ~ smoke", {}),
        ("low ~ smoke + offset(log(age))", {}),
        ("low ~ smoke", {"weights": "1 / age"}),
        ("low ~ smoke", {"subset": "age >= 20"}),
    ],
)
def test_a_code_is_refused_wherever_it_would_count_as_a_number(as_table, formula, arguments):
    with pytest.raises(RglmError, match=r"age is 999 in 10 cases.*subset='age < 999'.*as.numeric\(age\)"):
        glm(formula, binomial, as_table(CODED), **arguments)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [("low ~ age", {"subset": "age < 999"}), ("low ~ ifelse(age == 999, NA, age)", {})],
)
def test_leaving_the_rows_out_settles_it(as_table, formula, arguments):
    model = glm(formula, binomial, as_table(CODED), **arguments)
    np.testing.assert_allclose(coef(model), coef(glm("low ~ age", binomial, KNOWN)), rtol=1e-6)


def test_the_formula_can_settle_it(as_table):
    table = as_table(CODED)
    shifted = coef(glm("low ~ age", binomial, CODED.assign(age=CODED.age + 1))).iloc[1]
    assert coef(glm("low ~ as.numeric(age)", binomial, table)).iloc[1] == pytest.approx(shifted)
    indicator = glm("low ~ age + I(age == 999)", binomial, table)
    assert coef(indicator)["age"] == pytest.approx(coef(glm("low ~ age", binomial, KNOWN))["age"])
    smoking = as_table(BIRTHS.assign(smoke=BIRTHS.smoke.mask(BIRTHS.index % 20 == 0, 9)))
    assert "factor(smoke)9" in coef(glm("low ~ factor(smoke)", binomial, smoking))


def test_naming_one_code_does_not_settle_another():
    data = CODED.assign(age=CODED.age.mask(CODED.index % 20 == 1, 998))
    with pytest.raises(RglmError, match="age is 998 in"):
        glm("low ~ age", binomial, data, subset="age != 999")


def test_freq_counts_the_repeats_and_is_no_code_itself(as_table):
    cells = pd.DataFrame({"y": [1, 2, 3], "x": [0, 1, 9], "n": [50, 40, 12]})
    with pytest.raises(RglmError, match="x is 9 in 12 cases"):
        glm("y ~ x", poisson, as_table(cells), freq="n")
    cells = pd.DataFrame({"y": [0, 1] * 4, "n": [1, 2, 3, 4, 5, 6, 99, 99]})
    assert coef(glm("y ~ 1", binomial, as_table(cells), freq="n")).iloc[0] == pytest.approx(np.log(111 / 108))


def test_later_uses_of_a_fit_are_checked():
    model = glm("low ~ smoke", binomial, CODED)
    with pytest.raises(RglmError, match="age is 999"):
        update(model, ". ~ . + age")
    with pytest.raises(RglmError, match="age is 999"):
        odds_ratios(model, by="age > 25")


def test_table_one_and_survey_weights_are_checked():
    for formula in ("low ~ age", "age > 25 ~ lwt"):
        with pytest.raises(RglmError, match="age is 999"):
            table_one(formula, CODED)
    with pytest.raises(RglmError, match="age is 999"):
        svydesign(ids="~1", weights="~age", data=CODED)
    smoking = BIRTHS.assign(smoke=BIRTHS.smoke.mask(BIRTHS.index % 20 == 0, 9))
    named = table_one("~ smoke", smoking, levels={"smoke": {0: "No", 1: "Yes", 9: "Unknown"}})
    assert named.to_frame().n.tolist()[-1] == 10


def test_new_rows_are_judged_beside_those_of_the_fit():
    model = pickle.loads(pickle.dumps(glm("low ~ age + lwt", binomial, BIRTHS)))
    with pytest.raises(RglmError, match="age is 999"):
        predict(model, CODED)
    weights = [80, 81, 82, 99, 99, 99]
    expected = coef(model) @ np.array([[1] * 6, [20] * 6, weights])
    np.testing.assert_allclose(predict(model, {"age": 20, "lwt": weights}), expected)


@pytest.mark.parametrize("numbers", [[3, 9, 1], [-3, -9], [2, -9, 5, -1], [0, 0], [-0.0, 4], [-0.0]])
def test_one_pass_gives_the_range_and_finds_any_gap(numbers):
    assert complete_range(np.array(numbers, float)) == (min(0, *numbers), max(0, *numbers))
    for gap in (np.nan, -np.nan, np.inf, -np.inf):
        assert complete_range(np.array([*numbers, gap])) is None
