import pickle

import pytest

from rglm import RglmError, anova, binomial, clogit, geeglm, glm, load_data, pool, summary, trend_test


def test_matches_r(recorded, fit_case):
    for name, case in recorded("trend").items():
        for kind, expected in (("model", case["trend"]), ("HC0", case["robust_trend"])):
            m = pickle.loads(pickle.dumps(fit_case(case, vcov=kind)))
            found = trend_test(m, case["exposure"], case.get("scores"))
            assert (found.df, found.p_value) == (1, pytest.approx(expected, rel=1e-6)), name


@pytest.mark.parametrize("term", ["group", "factor(group)", "relevel(factor(group), 'mid')"])
def test_text_needs_scores(term):
    births = load_data("birthwt")
    births["group"] = births.race.map({1: "low", 2: "mid", 3: "high"})
    m = glm(f"low ~ {term}", binomial, births)
    with pytest.raises(RglmError, match="scores="):
        trend_test(m, "group")
    found = trend_test(m, "group", scores={"low": 1, "mid": 2, "high": 3})
    assert found.p_value == pytest.approx(trend_test(glm("low ~ race", binomial, births), "race").p_value)
    assert "high = 3" in repr(found)


def test_other_designs():
    women = load_data("infert")
    matched = clogit("case ~ spontaneous + factor(induced) + strata(stratum)", women)
    linear = clogit("case ~ spontaneous + induced + strata(stratum)", women)
    assert trend_test(matched, "induced").p_value == pytest.approx(anova(linear)["Pr(>Chi)"].iloc[-1])
    for fit in (
        lambda formula: geeglm(formula, binomial, women, id="stratum"),
        lambda formula: pool(
            [glm(formula, binomial, women.assign(induced=women.induced.clip(0, k))) for k in (2, 3)]
        ),
    ):
        expected = summary(fit("case ~ induced")).coefficients.iloc[-1, -1]
        assert trend_test(fit("case ~ factor(induced)"), "induced").p_value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "scores", "message"),
    [
        ("smoke", None, "depends on ui"),
        ("race", [1, 2], "dict"),
        ("race", {1: 1, 2: 2}, "nothing for '3'"),
        ("race", {1: 1, 2: 1, 3: 1}, "differ"),
        ("race", {1: 1, 2: "two", 3: 3}, "'two'"),
        ("lwt", {100: 1}, "cut"),
    ],
)
def test_refusals(name, scores, message):
    with pytest.raises(RglmError, match=message):
        trend_test(glm("low ~ smoke * ui + lwt + factor(race)", binomial, load_data("birthwt")), name, scores)


def test_a_pooled_test_is_called_robust_only_if_its_fits_are():
    births = load_data("birthwt")
    for kind, name in (("model", "Wald"), ("HC0", "Robust Wald")):
        fits = [
            glm("low ~ factor(race) + lwt", binomial, births.eval(f"lwt = lwt + {k} * ui"), vcov=kind)
            for k in (0, 9)
        ]
        assert trend_test(pool(fits), "race").test.name == name
