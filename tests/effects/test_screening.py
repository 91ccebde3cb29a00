import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, RglmWarning, add_each, binomial, glm, load_data, odds_ratios, tidy

BIRTHS = load_data("birthwt")
GAPS = BIRTHS.assign(lwt=BIRTHS.lwt.mask(np.arange(189) % 7 == 0))
TERMS = "~ smoke + factor(race) + log2(lwt)"
NUMBERS = ["estimate", "conf_low", "conf_high", "p_value", "p_term"]


def screen(terms=TERMS, base="age", data=GAPS):
    return add_each(glm(f"low ~ {base}", binomial, data), terms)


def test_each_term_is_fitted_on_its_own_rows_as_in_r(recorded):
    r, found = recorded("screening"), tidy(screen(), conf_int=True)
    assert found.term.tolist() == ["smoke", "factor(race)2", "factor(race)3", "log2(lwt)"]
    assert_allclose(found[["estimate", "std_error", "statistic", "p_value"]], r["coefficients"], rtol=1e-6)
    assert_allclose(found.q_value, r["q_values"], rtol=1e-6)
    assert_allclose(found[["conf_low", "conf_high"]], r["limits"], rtol=1e-6)
    table = odds_ratios(screen())
    terms = table.to_frame().drop_duplicates("term")
    assert_allclose(terms.p_term, r["p_terms"], rtol=1e-6)
    assert terms.n_term.tolist() == found.nobs[[0, 1, 3]].tolist() == r["rows"]
    assert [row.cells[1].text[-4:] for row in table.grid.rows if not row.indent] == ["/189", "/189", "/162"]
    assert all(text in str(table) for text in ["Adjusted for age.", "rows in which it is known"])


def test_a_list_of_columns_needs_no_backticks_and_each_fit_can_be_had():
    data = GAPS.rename(columns={"lwt": "weight (lb)"})
    found = screen(data.columns[[2, 4]], data=data)
    assert list(found) == ["`weight (lb)`", "smoke"]
    assert_allclose(rglm.coef(found["smoke"]), rglm.coef(glm("low ~ age + smoke", binomial, data)))
    with pytest.raises(KeyError, match="smoke"):
        found["smok"]


def test_one_exposure_in_two_codings_under_models_that_share_their_rows():
    terms, options = ["age", "cut(age, c(0, 20, 25, Inf))"], {"trend": {"age": "median"}}
    table = odds_ratios(*(screen(terms, base) for base in ("1", "smoke + lwt")), per={"age": 5}, **options)
    found, complete = table.to_frame().query("model == 'Model 1'"), GAPS.dropna()
    slope = odds_ratios(glm("low ~ age", binomial, complete), per={"age": 5}).to_frame()
    levels = odds_ratios(glm(f"low ~ {terms[1]}", binomial, complete), **options).to_frame()
    assert_allclose(found[NUMBERS], np.r_[slope[NUMBERS], levels[NUMBERS]], rtol=1e-6)
    assert_allclose(found.p_trend[1:], levels.p_trend)
    assert len(table.grid.rows) == 5
    assert "rows that they share" in str(table)


def test_univariable_estimates_stand_beside_a_whole_model():
    full = glm("low ~ smoke + factor(race) + lwt", binomial, GAPS)
    table = odds_ratios(screen("~ smoke + factor(race) + lwt", "1"), full)
    assert_allclose(table.to_frame()[NUMBERS], odds_ratios(full, crude=True).to_frame()[NUMBERS], rtol=1e-6)
    assert len(table.grid.rows) == 8


def test_crude_columns_subgroups_and_a_choice_of_terms():
    options = {"include": "smoke", "by": "ui", "crude": True}
    alone = odds_ratios(glm("low ~ age + smoke", binomial, GAPS), **options).to_frame()
    assert_allclose(odds_ratios(screen(), **options).to_frame()[NUMBERS], alone[NUMBERS], rtol=1e-6)


def test_terms_that_look_alike_keep_their_own_rows():
    curves, cuts = (
        ["ns(lwt, 3)", "poly(lwt, 2)"],
        ["cut(lwt, c(0, 110, Inf))", "cut(lwt, c(0, 110, 130, Inf))"],
    )
    table = odds_ratios(screen([*curves, *cuts]), crude=True)
    assert [row.cells[0].text for row in table.grid.rows[:8:4]] == [f"lwt, as {term}" for term in curves]
    found = table.to_frame()
    for term in (*curves, *cuts):
        alone = odds_ratios(screen([term]), crude=True).to_frame()
        assert_allclose(found[found.term == term].estimate, alone.estimate)


def test_side_by_side_a_row_holds_one_term():
    table = odds_ratios(screen("~ ns(lwt, 3)"), screen("~ poly(lwt, 2) + ns(lwt, 3)"))
    first, second = (row.cells[-1].text for row in table.grid.rows[::4])
    assert (first, second) == (
        table.grid.rows[0].cells[-3].text,
        odds_ratios(screen("~ poly(lwt, 2)")).grid.rows[0].cells[-1].text,
    )


def test_a_term_in_one_of_the_model_s_columns_says_that_it_shows_both():
    assert "age, as age + I(age^2)" in str(odds_ratios(screen("~ I(age^2)")))


def test_an_added_slope_keeps_its_count_beside_a_crude_column():
    assert odds_ratios(screen("~ smoke + ptl"), crude=True).grid.rows[-1].cells[1].text == "59/189"


def test_a_survey_domain_gives_added_terms_its_own_breaks(study):
    design = rglm.svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=study)
    for weighted in ("TRUE", "FALSE"):
        term = f"cut(x, quantile(x, weighted = {weighted}), include.lowest = TRUE)"
        base, full = (
            rglm.svyglm(f"y ~ {terms}", design, family=binomial, subset="smoke == 1") for terms in ("1", term)
        )
        found, wanted = (odds_ratios(each).to_frame() for each in (add_each(base, term), full))
        assert found.level.tolist() == wanted.level.tolist()
        assert_allclose(found[NUMBERS], wanted[NUMBERS], rtol=1e-6)


def test_what_cannot_be_estimated_is_named_and_spares_the_rest():
    with pytest.warns(RglmWarning, match="With flat:"):
        found = tidy(screen("~ flat + smoke", data=GAPS.assign(flat=2.0)))
    assert np.isnan(found.q_value[0])
    assert found.q_value[1] == found.p_value[1]


def test_only_the_fits_that_are_shown_must_not_be_overdispersed():
    rng, x = np.random.default_rng(1), np.repeat([0, 1], 100)
    data = {"y": rng.poisson(3 + 30 * x), "x": x, "noise": rng.normal(size=200)}
    found = add_each(glm("y ~ 1", rglm.poisson, data), "~ x + noise")
    assert rglm.rate_ratios(found, include="x").to_frame().estimate[1] == pytest.approx(11, rel=0.15)
    with pytest.raises(RglmError, match="With noise"):
        rglm.rate_ratios(found)
    with pytest.warns(RglmWarning, match="With noise"):
        tidy(found)


def test_an_edited_column_is_noticed_and_a_saved_screen_holds_no_table():
    data = GAPS.copy()
    found = screen(data=data)
    saved = pickle.loads(pickle.dumps(found))
    assert tidy(saved).equals(tidy(found))
    assert str(odds_ratios(saved, data=data)) == str(odds_ratios(found))
    model = glm("low ~ age", binomial, data)
    data["age"] += 1
    with pytest.raises(RglmError, match="age no longer has the same values"):
        add_each(model, "~ I(age^2) + smoke + ht")
    data["age"] -= 1
    data["smoke"] = 1 - data.smoke
    with pytest.raises(RglmError, match="smoke has changed"):
        odds_ratios(found)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("~ smok", "smok cannot be added.*smoke"),
        ("~ . + smoke", "only the terms to add"),
        ("~ smoke + (1 | race)", "only the terms to add"),
        ("~ 1", "only the terms to add"),
        ("~ offset(lwt) + ht", "only the terms to add"),
        (["smoke", "low"], "uses the model's outcome"),
        ("~ age:smoke", "lacks its main effects"),
        ([], "needs a formula"),
        (3, "needs a formula"),
    ],
)
def test_unsound_terms_are_refused(terms, message):
    with pytest.raises(RglmError, match=message):
        screen(terms)


def test_only_added_terms_can_be_included():
    with pytest.raises(RglmError, match="include names none of the added terms"):
        odds_ratios(screen(), include="age")


def test_the_footnote_names_an_added_column_that_was_imputed():
    imputed = rglm.mice(GAPS[["low", "age", "lwt"]], m=2, maxit=1, seed=1)
    assert "lwt (27) were imputed" in str(odds_ratios(screen("~ lwt", data=imputed)))


def test_ratios_of_means(recorded):
    model = glm("bwt ~ smoke + age", rglm.Gamma(link="log"), BIRTHS)
    found = rglm.mean_ratios(model).to_frame()
    assert_allclose(found.loc[1, NUMBERS[:3]].astype(float), recorded("screening")["mean_ratio"], rtol=1e-6)
    with pytest.raises(RglmError, match="mean_ratios"):
        rglm.mean_differences(model)
    with pytest.raises(RglmError, match="risk_ratios"):
        rglm.mean_ratios(glm("low ~ smoke", rglm.poisson, BIRTHS))


def test_knots_of_a_later_term_count_freq():
    births = load_data("birthwt").assign(n=lambda rows: rows.index % 3)
    expanded = births.loc[births.index.repeat(births.n)].reset_index(drop=True)
    counted, plain = (
        tidy(add_each(model, "~ smoke + rcs(lwt, 3)")).estimate.to_numpy()
        for model in (glm("low ~ age", binomial, births, freq="n"), glm("low ~ age", binomial, expanded))
    )
    assert counted == pytest.approx(plain)
