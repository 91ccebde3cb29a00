from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import (
    Gamma,
    RglmError,
    RglmWarning,
    augment,
    binomial,
    dfbeta,
    gaussian,
    glm,
    hatvalues,
    poisson,
    vif,
)

NAMES = ("fitted", "residuals", "hatvalues", "rstandard", "rstudent", "cooks_distance", "dfbeta", "dfbetas")
PER_ROW = [
    *(getattr(rglm, name) for name in NAMES),
    partial(rglm.residuals, type="partial"),
    partial(rglm.predict, type="terms", se_fit=True),
    lambda m: augment(m).filter(regex="^_"),
]


@pytest.mark.parametrize("measure", PER_ROW)
def test_freq_gives_each_person_of_the_expanded_rows(people, measure):
    fit = partial(glm, "size ~ x + g", Gamma("log"), weights="exp(z / 3)")
    expanded = measure(fit(people.loc[people.index.repeat(people.n)]))
    assert_allclose(
        measure(fit(people, freq="n")), expanded[~expanded.index.duplicated()], rtol=1e-6, atol=1e-9
    )


@pytest.mark.parametrize("measure", PER_ROW)
def test_exclude_pads_the_rows_dropped_within_the_subset(people, measure):
    data = people.assign(x=people.x.mask(people.index % 7 == 0)).set_axis(people.g)
    fit = partial(glm, "y ~ x + z", binomial, data, subset="n > 1")
    padded, inside = measure(fit(na_action="exclude")), data[data.n > 1]
    assert padded.index.equals(inside.index)
    assert_allclose(padded[inside.x.notna().to_numpy()], measure(fit()))
    assert np.isnan(padded[inside.x.isna().to_numpy()].to_numpy()).all()


@pytest.mark.parametrize("measure", PER_ROW[:8])
def test_an_aliased_column_changes_nothing(people, measure):
    with pytest.warns(RglmWarning):
        aliased = glm("y ~ x + I(2 * x) + g", binomial, people)
    assert_allclose(measure(aliased), measure(glm("y ~ x + g", binomial, people)), atol=1e-9)


@pytest.mark.parametrize("measure", [rglm.residuals, hatvalues, rglm.rstandard, rglm.rstudent])
def test_separated_rows_carry_no_weight(people, separated, measure):
    rest = glm("y ~ x + g", binomial, people, subset="g != 'c'")
    assert_allclose(measure(separated), measure(rest).reindex(people.index, fill_value=0), atol=1e-7)


def test_an_infinite_coefficient_has_no_dfbeta_or_vif(separated):
    assert list(dfbeta(separated).isna().all()) == [False, False, False, True]
    with pytest.raises(RglmError, match="gc"):
        vif(separated)


def test_dfbeta_is_exact_for_least_squares(people):
    whole, without = (glm("size ~ x + g", gaussian, rows) for rows in (people, people.drop(5)))
    assert_allclose(dfbeta(whole).loc[5], whole.coefficients - without.coefficients)


def test_a_row_with_its_own_coefficient():
    m = glm("y ~ g", poisson, {"y": [1, 2, 5, 4], "g": list("aaab")})
    assert_allclose(hatvalues(m), [1 / 3, 1 / 3, 1 / 3, 1])
    assert augment(m).loc[3, ["_cooksd", "_std_resid"]].isna().all()
    assert (dfbeta(m).loc[3] == 0).all()


def test_leverages_on_a_boundary_sum_to_the_rank():
    with pytest.warns(RglmWarning, match="boundary"):
        m = glm("y ~ x", binomial("log"), {"x": np.arange(10.0), "y": [0, 0, 1, 0, 0, 1, 1, 1, 1, 1]})
    assert hatvalues(m).sum() == pytest.approx(2, abs=1e-5)
    assert hatvalues(m)[9] == 1
    assert np.isnan(rglm.cooks_distance(m)[9])


def test_raw_powers_of_year_keep_their_digits(people):
    data = people.assign(year=2000 + 10 * people.z)
    raw, orthogonal = (glm(f"y ~ poly(year, 3, raw = {raw}) + x", binomial, data) for raw in "TF")
    assert_allclose(hatvalues(raw), hatvalues(orthogonal), rtol=1e-6)
    assert_allclose(vif(raw).loc["x"], vif(orthogonal).loc["x"], rtol=1e-6)


def test_augment_keeps_the_tables_columns_and_refuses_another(people, as_table):
    data = people.assign(x=people.x.mask(people.index == 2))
    m, before = glm("y ~ x", binomial, data), data.copy()
    for table in (data, as_table(data)):
        found = augment(m, table, se_fit=True)
        assert_allclose(found.z, data.z.drop(2))
        assert_allclose(found["_hat"], hatvalues(m))
    pd.testing.assert_frame_equal(data, before)
    assert list(augment(m, newdata={"x": [1, 2], "note": "a"})) == ["x", "note", "_fitted"]
    with pytest.raises(RglmError, match="newdata="):
        augment(m, data[::-1].reset_index(drop=True))
