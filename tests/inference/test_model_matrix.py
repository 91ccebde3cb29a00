import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import rglm
from rglm import RglmError, coef, glm, load_data, model_frame, model_matrix, poisson


@pytest.fixture
def births():
    data = load_data("birthwt")
    return data.assign(age=data.age.mask(data.index == 1)).set_axis(data.index + 100)


def test_the_matrix_gives_the_fitted_means(births):
    m = glm("ftv ~ ns(age, 2) * factor(race)", poisson, births, offset=np.log(births.lwt))
    x = model_matrix(m)
    assert_allclose(np.exp(x @ coef(m)) * births.lwt[x.index], m.fitted_values)
    assert_frame_equal(model_matrix("~ ns(age, 2) * factor(race)", data=births), x)
    assert_frame_equal(model_matrix(m, births[:3]), x.reindex([100, 101, 102]))


def test_a_formula_takes_contrasts(births):
    x = model_matrix("~ factor(race)", births, contrasts={"race": "contr.sum"})
    assert x[births.race == 3].drop_duplicates().to_numpy().tolist() == [[1, -1, -1]]


def test_the_frame_has_the_rows_used_and_is_a_copy(births):
    m = glm("ftv ~ age + offset(log(lwt))", poisson, births, weights="race", vcov="model")
    frame = model_frame(m)
    assert list(frame) == ["ftv", "age", "offset(log(lwt))", "(weights)"]
    assert_frame_equal(model_frame(m.formula, births), frame.iloc[:, :3])
    frame.loc[:, "age"] = 0.0
    assert_allclose(model_frame(m).age, births.age.dropna())
    with pytest.raises(RglmError, match="own rows"):
        model_frame(m, births)


@pytest.mark.parametrize("function", [rglm.model_matrix, rglm.model_frame])
def test_a_bar_is_never_dropped_in_silence(function):
    with pytest.raises(rglm.RglmError, match=r"I\(smoke \| ht\)"):
        function("low ~ ui + (smoke | ht)", rglm.load_data("birthwt"))
