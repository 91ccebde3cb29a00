import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rglm import (
    Gamma,
    RglmError,
    RglmWarning,
    binomial,
    coef,
    fitted,
    glm,
    load_data,
    poisson,
    predict,
    table_one,
    vcov,
)
from rglm.prediction.forecast import Forecast
from rglm.prediction.predict import on_table


def test_any_table_gives_the_fitted_rows_back(people, as_table):
    m = pickle.loads(pickle.dumps(glm("y ~ poly(x, 2) + g + offset(z)", binomial, people)))
    for table in (people.to_dict("list"), as_table(people.to_dict("list"))):
        assert_allclose(predict(m, table, "response", se_fit=True), predict(m, type="response", se_fit=True))


def test_incomplete_rows_keep_their_place_and_label(people):
    m = glm("y ~ x + g", binomial, people, offset="z")
    new = pd.DataFrame(
        {"x": [0, None, 0, 0], "g": ["a", "a", None, "a"], "z": [1, 0, 0, None]}, index=list("ppqr")
    )
    for kind in ("link", "response", "class", "terms"):
        found = pd.DataFrame(predict(m, new, kind))
        assert list(found.index) == list("ppqr")
        assert list(found.isna().all(axis=1)) == [False, True, True, True]
    assert predict(m, new).iloc[0] == pytest.approx(coef(m).iloc[0] + 1)
    assert predict(m, new[:0], se_fit=True).shape == (0, 4)


def test_folded_factors_over_several_blocks_match_the_plain_products():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=40_000), "g": rng.integers(12, size=40_000)})
    m = glm("y ~ x * factor(g)", poisson, data.assign(y=rng.poisson(2, 40_000)))
    dummies = (data.g.to_numpy()[:, None] == np.arange(1, 12)) * 1.0
    x = np.column_stack([np.ones(40_000), data.x, dummies, dummies * data[["x"]].to_numpy()])
    x[35_000] = data.loc[35_000, "x"] = np.nan
    found = predict(m, data, se_fit=True)
    assert_allclose(found.fit, x @ coef(m))
    assert_allclose(found.se_fit**2, (x @ vcov(m).to_numpy() * x).sum(axis=1))


def test_a_forecast_travels_without_the_rows(people):
    m = glm("y ~ x + g", binomial, pd.concat([people] * 100))
    forecast = Forecast.of(m, response=True, level=0.95)
    expected = on_table(forecast, people)
    assert len(sent := pickle.dumps(forecast)) < 10_000
    assert on_table(pickle.loads(sent), people).equals(expected)


def test_an_empty_cell_is_not_estimable(people):
    data = people.assign(h=people.z > 0).query("not (h and g == 'c')")
    with pytest.warns(RglmWarning):
        m = glm("size ~ g * h", Gamma, data)
    found = predict(m, {"g": ["c", "c"], "h": [False, True]}, "response", se_fit=True)
    assert found.fit[0] == pytest.approx(data.query("g == 'c'")["size"].mean())
    assert found.iloc[1].isna().all()


def test_separated_rows_stay_infinite_and_the_rest_right(people, separated):
    new = pd.DataFrame({"x": [0.5, 0.5], "g": ["b", "c"]})
    rest = glm("y ~ x + g", binomial, people, subset="g != 'c'")
    found = predict(separated, new, se_fit=True)
    assert_allclose(found[:1], predict(rest, new[:1], se_fit=True), rtol=1e-6)
    assert_array_equal(found.iloc[1], [-np.inf, np.nan, -np.inf, np.nan])
    assert predict(separated, new, "response")[1] == 0
    assert (fitted(separated)[people.g == "c"] == 0).all()
    assert_allclose(predict(separated), predict(separated, people))
    terms = predict(separated, new, "terms")
    assert np.isfinite(terms.x).all()
    assert list(terms.g) == [np.inf, -np.inf]


def test_the_gap_between_separated_classes_has_no_prediction():
    with pytest.warns(RglmWarning):
        m = glm("y ~ x", binomial, {"x": [1, 2, 3, 6, 7, 8], "y": [0, 0, 0, 1, 1, 1]})
    assert_array_equal(predict(m, {"x": [0, 3, 4.5, 6, 9]}, "response"), [0, 0, np.nan, 1, 1])


def test_a_limit_stops_where_the_link_turns_back():
    m = glm("y ~ x", Gamma, {"x": [1, 2, 3, 4], "y": [1, 3, 2, 6]})
    found = predict(m, {"x": [4]}, "response", interval="confidence").iloc[0]
    assert 0 < found.lwr < found.fit < found.upr == np.inf


def test_a_risk_equal_to_the_threshold_is_a_case():
    data = {"g": list("aaaabbbbbccc"), "y": [1, 1, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0]}
    m = glm("y ~ g", binomial, data)
    assert list(predict(m, {"g": list("abc")}, "class")) == [1, 0, 1]
    assert list(predict(m, {"g": list("abc")}, "class", threshold=0.2)) == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "probability"}, "'response'"),
        ({"interval": "prediction"}, "'confidence'"),
        ({"level": 95}, "between 0 and 1"),
        ({"threshold": 0.3}, 'type="class"'),
        ({"type": "class", "threshold": 30}, "between 0 and 1"),
        ({"type": "class", "se_fit": True}, "no standard error"),
        ({"newdata": {"z": [1]}}, "x"),
    ],
)
def test_refusals(people, options, message):
    with pytest.raises(RglmError, match=message):
        predict(glm("y ~ x", binomial, people), **options)


def test_no_error_is_given_for_what_one_cluster_alone_determines(people):
    with pytest.warns(RglmWarning, match="no standard error"):
        m = glm("y ~ x + I(site == 0)", binomial, people.assign(site=people.index % 8), cluster="site")
    found = predict(m, {"x": 0, "site": [0, 1]}, se_fit=True)
    assert found.fit.notna().all()
    assert list(found.se_fit.isna()) == [True, False]


def test_only_a_function_that_takes_env_advises_it():
    births = load_data("birthwt")
    with pytest.raises(RglmError, match="env="):
        glm("low ~ I(age > limit)", binomial, births)
    model = glm("low ~ I(age > limit)", binomial, births, env={"limit": 25})
    for function in (model.predict, model.roc, lambda rows: table_one("~ age", rows)):
        with pytest.raises(RglmError, match="no column 'age'") as refusal:
            function(births[["low", "lwt"]])
        assert "env=" not in str(refusal.value)
