import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    fitted,
    gaussian,
    glm,
    ipw,
    multinom,
    pool,
    predict,
    svydesign,
    svyglm,
)


def test_the_weights_are_their_definitions(people):
    m = glm("y ~ x + g", binomial, people)
    p, y = fitted(m), people.y
    assert_allclose(ipw(m), np.where(y, y.mean() / p, (1 - y.mean()) / (1 - p)))
    assert_allclose(ipw(m, "ATT"), np.where(y, 1, p / (1 - p)))
    assert_allclose(m.ipw("overlap"), np.where(y, 1 - p, p))


def test_several_groups(people):
    m = multinom("g ~ x + z", people)
    chances = predict(m, type="probs")
    own = np.array([chances.loc[row, group] for row, group in people.g.items()])
    assert_allclose(ipw(m), people.g.map(people.g.value_counts(normalize=True)) / own)
    assert_allclose(ipw(m, "overlap"), 1 / (1 / chances).sum(axis=1) / own)
    with pytest.raises(RglmError, match="one exposed group"):
        ipw(m, "ATT")


def test_overlap_weights_balance_a_survey_s_means_exactly(people):
    design = svydesign("~1", weights="~size", data=people)
    w = ipw(svyglm("y ~ x + z", design, family=binomial), "overlap") * people["size"]
    assert np.average(people.x, weights=w * people.y) == pytest.approx(
        np.average(people.x, weights=w * (1 - people.y))
    )


def test_they_have_the_data_s_index_with_gaps_for_rows_left_out(people):
    data = people.assign(x=people.x.mask(people.index < 4), treated=np.where(people.y, "yes", "no"))
    data.index = data.index[::-1] * 2
    w = ipw(glm("treated ~ x", binomial, data, subset="g != 'a'"))
    assert w.index.equals(data.index)
    assert (w.isna() == (data.x.isna() | (data.g == "a"))).all()


def test_freq_counts_people(people):
    expanded = people.loc[people.index.repeat(people.n)]
    found, expected = ipw(glm("y ~ x", binomial, people, freq="n")), ipw(glm("y ~ x", binomial, expanded))
    assert_allclose(found, expected.groupby(level=0).first())
    exposed = expected[expanded.y.to_numpy() == 1]
    assert found.attrs["effective_size"]["exposed"] == pytest.approx(exposed.sum() ** 2 / (exposed**2).sum())


def test_extreme_weights_are_reported_with_the_effective_size(people):
    people.loc[7, ["x", "y"]] = -5, 1
    m = glm("y ~ x", binomial, people)
    with pytest.warns(RglmWarning, match=r"extreme in 1 row \(7\).*effective sample size is \d+ of \d+"):
        ipw(m)
    assert ipw(m, "overlap").max() < 1


def test_a_propensity_of_zero_is_refused_with_its_rows(people, separated):
    rows = people.index[people.g == "c"]
    with pytest.raises(RglmError, match=rf"0 or 1 in {len(rows)} rows \({rows[0]}, {rows[1]}"):
        ipw(separated)


def test_refusals(people):
    m = glm("y ~ x", binomial, people)
    for model, estimand, words in [
        (m, "ATC", "'ATE', 'ATT', 'overlap'"),
        (glm("size ~ x", gaussian, people), "ATE", "model of the exposure"),
        (glm("cbind(y, n) ~ x", binomial, people), "ATE", "a row for each person"),
        (pool([m, glm("y ~ x", binomial, people.assign(x=people.z))]), "ATE", "imputation"),
        (people, "ATE", "fitted model"),
    ]:
        with pytest.raises(RglmError, match=words):
            ipw(model, estimand)
