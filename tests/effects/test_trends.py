import re
import warnings

import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, binomial, glm, load_data, odds_ratios, pool, trend_test

BIRTHS = load_data("birthwt")
BANDED = "low ~ smoke + cut(lwt, c(0, 110, 130, Inf))"


def p_trend(model, **options):
    return odds_ratios(model, **options).to_frame().dropna(subset="p_trend").groupby("term").p_trend.first()


def test_only_the_variables_named_are_tested():
    model = glm(f"{BANDED} + factor(race)", binomial, BIRTHS)
    expected = {"lwt": trend_test(model, "lwt").p_value}
    for options in ({"trend": "lwt"}, {"trend": ["lwt"]}, {"trend": True, "include": ["smoke", "lwt"]}):
        assert p_trend(model, **options).to_dict() == expected


@pytest.mark.parametrize("scores", [[0, 1, 5], {3: 5, 1: 0, 2: 1}])
def test_scores_are_rs(recorded, scores):
    model = glm("low ~ smoke + relevel(factor(race), '3')", binomial, BIRTHS)
    assert_allclose(p_trend(model, trend={"race": scores}), recorded("comparisons")["p_scores"], rtol=1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_medians_are_rs(recorded, lazy):
    data = pytest.importorskip("dask.dataframe").from_pandas(BIRTHS, npartitions=3) if lazy else BIRTHS
    found = p_trend(glm(BANDED, binomial, data), trend={"lwt": "median"})
    assert_allclose(found, recorded("comparisons")["p_medians"], rtol=1e-6)


def test_imputations_share_their_medians():
    model = pool(
        [glm(BANDED, binomial, BIRTHS.assign(lwt=BIRTHS.lwt + 2 * k * (BIRTHS.lwt > 130))) for k in (0, 1)]
    )
    top = BIRTHS.lwt[BIRTHS.lwt > 130].median() + 1
    assert f"and {top:g}." in str(odds_ratios(model, trend={"lwt": "median"}))


def test_a_subgroup_that_lacks_a_level_keeps_the_scores_of_the_whole():
    data = BIRTHS.query("not (age > 22 and 110 < lwt <= 120)")
    term = "cut(lwt, c(0, 110, 120, 140, Inf))"
    found = odds_ratios(glm(f"low ~ {term}", binomial, data), by="age > 22", trend="lwt").to_frame()
    older = glm(f"low ~ {term}", binomial, data, subset="age > 22")
    assert found.p_trend.iloc[-1] == pytest.approx(trend_test(older, "lwt", [1, 3, 4]).p_value)


@pytest.mark.parametrize(
    ("trend", "said"),
    [
        (True, "include"),
        ("rase", "Did you mean 'race'"),
        (["race", "age"], "no trend to test in age"),
        ("smoke", "three or more"),
        ({"race": "mean"}, "median"),
        ({"race": [1, 2]}, "a number for each"),
        ("town", "no order"),
        ({"town": "median"}, "no medians"),
        (3, "name"),
    ],
)
def test_refusals(trend, said):
    data = BIRTHS.assign(town=(BIRTHS.bwt % 3).map({0: "Ayr", 1: "Bath", 2: "Cork"}))
    with pytest.raises(RglmError, match=said):
        odds_ratios(glm("low ~ smoke + age + factor(race) + town", binomial, data), trend=trend)


def test_a_multinomial_trend_says_that_it_is_of_all_categories():
    model = rglm.multinom("factor(race) ~ cut(lwt, c(0, 110, 130, Inf))", rglm.load_data("birthwt"))
    assert "linear trend in any category" in str(rglm.odds_ratios(model, trend="lwt"))


def test_imputed_levels_are_remarked_on_once_and_their_percentages_match_the_counts():
    births = rglm.load_data("birthwt")[["low", "age", "lwt"]]
    imputed = rglm.mice(births.assign(lwt=births.lwt.mask(births.index % 4 == 0)), m=3, seed=1)
    with pytest.warns(rglm.RglmWarning, match="did not allow for cut"):
        model = rglm.glm("low ~ cut(lwt, c(0, 110, 130, Inf))", rglm.binomial, imputed)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = rglm.odds_ratios(model, trend="lwt", style=rglm.Style(percentages=True))
    for row in table.grid.rows[1:]:
        events, people, share = map(float, re.findall(r"[\d.]+", row.cells[1].text))
        assert share == pytest.approx(100 * events / people, abs=0.051)
