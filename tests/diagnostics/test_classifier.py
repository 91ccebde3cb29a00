import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    classification,
    fitted,
    gaussian,
    geeglm,
    glm,
    hosmer_lemeshow,
    pool,
    predict,
    quasibinomial,
    roc,
    svydesign,
    svyglm,
)


def figures(m, new=None):
    curve, test = roc(m, new), hosmer_lemeshow(m, newdata=new)
    tables = (classification(m, new, threshold=0.4), curve.to_frame(), test.to_frame())
    return np.concatenate([[curve.auc, *curve.conf_int, test.statistic], *map(np.ravel, tables)])


@pytest.mark.parametrize("as_new", [False, True])
def test_every_way_to_group_people_gives_the_same_figures(people, as_new):
    expanded = people.loc[people.index.repeat(people.n)]
    cells = expanded.groupby(["x", "g"], as_index=False).y.agg(events="sum", n="size")
    expected = figures(glm("y ~ x + g", binomial, expanded))
    for outcome, data, options in (
        ("y", people, {"freq": "n"}),
        ("y", people, {"weights": "n", "vcov": "model"}),
        ("answer", people.assign(answer=people.y.map({0: "No", 1: "Yes"})), {"freq": "n"}),
        ("cbind(events, n - events)", cells, {}),
        ("events / n", cells, {"weights": "n"}),
    ):
        m = glm(f"{outcome} ~ x + g", binomial, data, **options)
        assert_allclose(figures(m, data if as_new else None), expected, rtol=1e-6)


def test_new_rows_are_scored_by_definition(people):
    m, new = glm("y ~ x", binomial, people[:60]), people[60:]
    risk = predict(m, new, "response").to_numpy()
    wins = (np.sign(risk[new.y == 1][:, None] - risk[new.y == 0]) + 1) / 2
    gappy = pd.concat([new, pd.DataFrame({"x": [np.nan, 1], "y": [1, np.nan]})])
    assert roc(m, gappy).auc == pytest.approx(wins.mean())
    assert "left out: 2" in repr(roc(m, gappy))
    counts = pd.crosstab(risk >= 0.5, new.y.to_numpy()).to_numpy()
    assert list(classification(m, gappy)[:4]) == [counts[1, 1], counts[1, 0], counts[0, 1], counts[0, 0]]
    assert (hosmer_lemeshow(m, 5).df, hosmer_lemeshow(m, 5, newdata=new).df) == (3, 5)


def test_each_point_of_the_curve_is_a_classification(people):
    m = glm("y ~ x", binomial, people)
    curve = roc(m).to_frame()
    assert len(curve) == people.x.nunique() + 1
    for point in curve[:-1:5].itertuples():
        found = classification(m, threshold=point.threshold)
        assert_allclose([found.sensitivity, found.specificity], point[2:], atol=1e-12)


def test_sampling_weights_are_not_people(people):
    plain, scaled = (glm("y ~ x", binomial, people, weights=w) for w in (None, np.full(120, 1000.5)))
    assert_allclose(roc(scaled).conf_int, roc(plain).conf_int)
    test = hosmer_lemeshow(scaled)
    assert np.isnan(test.p_value)
    assert "does not hold" in repr(test)


def test_few_distinct_risks_give_few_groups(people):
    test = hosmer_lemeshow(glm("y ~ I(x > 0)", binomial, people))
    assert (len(test.to_frame()), test.df) == (2, 0)
    assert np.isnan(test.p_value)


def test_separated_rows_count(separated):
    assert classification(separated)[:4].sum() == len(fitted(separated))
    assert np.isfinite(hosmer_lemeshow(separated).statistic)


def test_undetermined_new_rows_are_not_dropped_in_silence():
    with pytest.warns(RglmWarning):
        m = glm("y ~ x", binomial, {"x": [1, 2, 6, 7], "y": [0, 0, 1, 1]})
    with pytest.warns(RglmWarning, match="1 complete rows"):
        assert classification(m, {"x": [0, 4, 9], "y": [0, 1, 1]}).accuracy == 1


def test_refusals(people):
    m = glm("y ~ x", binomial, people)
    for call, message in (
        (lambda: roc(glm("size ~ x", gaussian, people)), "two classes"),
        (lambda: roc(m, people.assign(y=people.y + 1)), r"\(2\)"),
        (lambda: roc(m, people.assign(y=0.5)), "not whole"),
        (lambda: roc(m, people.assign(y=0)), "no cases"),
        (lambda: roc(m, people.assign(y=np.nan)), "No row"),
        (lambda: roc(glm("y ~ x", binomial, people, freq=people.n), people), "array"),
        (lambda: classification(m, 0.3), "threshold=0.3"),
        (lambda: predict(m, "response"), "type='response'"),
        (lambda: hosmer_lemeshow(m, people), "newdata="),
        (lambda: hosmer_lemeshow(m, 2), "from 3"),
    ):
        with pytest.raises(RglmError, match=message):
            call()


def test_weights_given_as_an_array_leave_new_rows_unweighted(people):
    m = glm("y ~ x", binomial, people, weights=0.5 + 2 * people.y.to_numpy())
    with pytest.warns(RglmWarning, match="not weighted"):
        found = classification(m, people[:50])
    assert found.accuracy == (predict(m, people[:50], "class") == people.y[:50]).mean()


def test_copies_within_a_cluster_add_no_precision(people):
    data = people.assign(id=np.arange(120), one=1.0)
    copies = pd.concat([data] * 5, ignore_index=True)
    expected = roc(glm("y ~ x", binomial, data)).conf_int
    for m in (
        glm("y ~ x", binomial, copies, cluster="id"),
        geeglm("y ~ x", binomial, copies, id="id"),
        svyglm("y ~ x", svydesign("~id", weights="~one", data=copies), family=quasibinomial),
    ):
        # The clustered interval uses t, and one correction for both classes.
        assert_allclose(roc(m).conf_int, expected, atol=1e-3)
        assert np.isnan(hosmer_lemeshow(m).p_value)


def test_a_pooled_fit_scores_new_rows_only(people):
    rng = np.random.default_rng(0)
    m = pool([glm("y ~ x", binomial, people.assign(x=people.x + rng.normal(size=120))) for _ in range(3)])
    assert roc(m, people).auc == pytest.approx(roc(glm("y ~ x", binomial, people)).auc)
    assert_allclose(predict(m, {"x": [0]}, se_fit=True).loc[0, ["lwr", "upr"]], m.confint().iloc[0])
    with pytest.raises(RglmError, match="own rows"):
        roc(m)
