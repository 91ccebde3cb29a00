"""Harrell's spline against rms, and the row of a doubling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    binomial,
    coef,
    glm,
    load_data,
    model_matrix,
    odds_ratios,
    predict,
)


def as_vector(numbers):
    return f"c({', '.join(map(repr, numbers))})"


@pytest.mark.parametrize(
    "column", ["skewed", "few", "years", "zeros", "few_beside_zeros", "both_ends", "grades"]
)
def test_knots_are_those_of_rms(recorded, column):
    case = recorded("knots")["splines"][column]
    data = {"x": case["x"]}
    for count, knots in enumerate(case["knots"], 3):
        expected = model_matrix(f"~ rcs(x, {as_vector(knots)})", data)
        assert_allclose(model_matrix(f"~ rcs(x, {count})", data), expected, atol=1e-9, err_msg=str(count))


def test_columns_and_names_are_those_of_rms(recorded):
    found = recorded("knots")
    data = {"x": found["splines"]["few"]["x"]}
    columns = model_matrix("~ 0 + rcs(x, c(-1, 0, 0.5, 1.2))", data).to_numpy()
    assert_allclose(columns, found["basis"], atol=1e-12)
    assert list(model_matrix("~ rcs(x, 4)", data)) == found["names"]


def test_knots_count_freq_and_are_kept_for_new_rows(people):
    counted = glm("y ~ rcs(z, 4)", binomial, people, freq="n")
    expanded = glm("y ~ rcs(z, 4)", binomial, people.loc[people.index.repeat(people.n)])
    assert_allclose(coef(counted), coef(expanded), rtol=1e-7)
    assert_allclose(predict(counted, people[:3]), predict(counted)[:3])


def test_knots_are_the_same_on_dask(cohort):
    dask = pytest.importorskip("dask.dataframe")
    data = cohort[:3000].assign(x=lambda d: d.x.clip(45))
    found = glm("y ~ rcs(x, 4)", binomial, dask.from_pandas(data, npartitions=3))
    assert_allclose(coef(found), coef(glm("y ~ rcs(x, 4)", binomial, data)), rtol=1e-6)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("rcs(x, 2)", "from 3"),
        ("rcs(x, c(0, 1))", "different finite knots"),
        ("rcs(x, c(0, 1, 1))", "different finite knots"),
        ("rcs(n, 3)", "too few distinct values"),
        ("rcs(g, 3)", "needs numbers"),
    ],
)
def test_refusals(people, term, words):
    with pytest.raises(RglmError, match=words):
        glm(f"y ~ {term}", binomial, people)


def test_log2_is_one_row_per_doubling():
    m = glm("low ~ log2(lwt)", binomial, load_data("birthwt"))
    table = odds_ratios(m, labels={"lwt": "Weight"})
    assert [row.cells[0].text for row in table.grid.rows] == ["Weight, per doubling"]
    assert table.to_frame().query("~reference").estimate.tolist() == pytest.approx([np.exp(coef(m).iloc[1])])
    chosen = odds_ratios(m, at={"lwt": [100, 200]}).to_frame()
    assert chosen.estimate.tolist() == pytest.approx([1, np.exp(coef(m).iloc[1])])
