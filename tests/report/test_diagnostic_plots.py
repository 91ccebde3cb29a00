import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    cooks_distance,
    decision_boundary,
    glm,
    hosmer_lemeshow,
    load_data,
    plot,
    poisson,
    predict,
    residuals,
    roc,
)

BIRTHS = load_data("birthwt")


def render(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return figure


def boundary(figure):
    (line,) = (
        item for item in figure.axes[0].collections if isinstance(item, ContourSet) and not item.filled
    )
    return line.get_paths()[0].vertices.T


def test_panels_show_the_residuals_and_name_the_extreme_rows():
    m = glm("low ~ age + lwt", binomial, BIRTHS.rename(index=lambda row: f"${row}_^$"))
    first, *_, leverage, _ = render(plot(m, range(1, 7))).axes
    assert_allclose(first.collections[0].get_offsets(), np.c_[predict(m), residuals(m, "pearson")])
    assert {text.get_text() for text in leverage.texts} == set(cooks_distance(m).nlargest(3).index)


def test_many_rows_are_thinned_without_losing_an_outlier():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=100_000), "y": rng.poisson(3, 100_000)})
    data.loc[777, "y"] = 60
    m = glm("y ~ x", poisson, data)
    points = plot(m, 1).axes[0].collections[0].get_offsets()
    assert len(points) < 10_000
    assert points[:, 1].max() == residuals(m, "pearson")[777]


def test_fits_with_nothing_to_show_say_so():
    data = {"x": [1, 2, 3, 6, 7, 8], "z": [2, 1, 3, 1, 3, 2], "y": [0, 0, 0, 1, 1, 1]}
    with pytest.warns(RglmWarning):
        m = glm("y ~ x + z", binomial, data)
    assert "not shown: 6" in render(plot(m)).get_supxlabel()
    assert "one of many" in (figure := decision_boundary(m, "x", "z")).get_supxlabel()
    assert 1 < boundary(figure)[0].min() <= boundary(figure)[0].max() < 8
    saturated = glm("y ~ g", poisson, {"y": [3, 5], "g": ["a", "b"]})
    assert "leverage 1" in render(plot(saturated)).get_supxlabel()


@pytest.mark.parametrize(("terms", "copies"), [("age + lwt", 1), ("poly(age, 2) + log(lwt)", 20)])
def test_the_boundary_is_where_the_risk_is_the_threshold(terms, copies):
    m = glm(
        f"low ~ {terms} + factor(race) + offset(ftv / 9)", binomial("probit"), pd.concat([BIRTHS] * copies)
    )
    figure = render(decision_boundary(m, "age", "lwt", 0.25))
    age, lwt = boundary(figure)
    assert "race = 1, ftv = 0" in figure.get_supxlabel()
    assert_allclose(predict(m, {"age": age, "lwt": lwt, "race": 1, "ftv": 0}, "response"), 0.25, atol=1e-4)


def test_curve_and_calibration_draw_their_tables():
    m = glm("low ~ age + lwt", binomial, BIRTHS)
    x, y = render(roc(m).plot()).axes[0].lines[-1].get_data()
    assert -np.trapezoid(y, x) == pytest.approx(roc(m).auc)
    table = hosmer_lemeshow(m).to_frame()
    points = render(hosmer_lemeshow(m).plot()).axes[0].lines[-1].get_data()
    assert_allclose(points, [table.expected / table.n, table.observed / table.n])


def test_refusals():
    m = glm("low ~ age + factor(race)", binomial, BIRTHS)
    for call, message in (
        (lambda: decision_boundary(m, "age", "race"), "as a number"),
        (lambda: decision_boundary(m, "age", "age"), "both age"),
        (lambda: plot(m, 7), "1 to 6"),
        (lambda: plot(roc(m)), r"\.plot\(\)"),
    ):
        with pytest.raises(RglmError, match=message):
            call()
