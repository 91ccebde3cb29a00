import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    clogit,
    gaussian,
    glm,
    load_data,
    mean_differences,
    odds_ratios,
    poisson,
    rate_ratios,
)

NUMBERS = ["estimate", "conf_low", "conf_high", "p_value"]
ADJUSTED = "low ~ lwt + factor(race) + smoke"
BIRTHS = load_data("birthwt")


def fit(formula, data=BIRTHS, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RglmWarning)
        return glm(formula, binomial, data, **options)


def compared(table):
    return table.to_frame().query("~reference")


@pytest.fixture
def r(recorded):
    return recorded("tables")


def test_crude_and_adjusted_ratios_are_rs(r):
    rows = compared(odds_ratios(fit(ADJUSTED), crude=True))
    adjusted = rows.query("model == 'Adjusted'")
    assert_allclose(adjusted[NUMBERS], r["adjusted"], rtol=1e-6)
    assert_allclose(adjusted.drop_duplicates("term").p_term, r["p_terms"], rtol=1e-6)
    assert_allclose(
        rows.query("model == 'Crude' and term == 'smoke'")[NUMBERS], [r["crude_smoke"]], rtol=1e-6
    )


@pytest.mark.parametrize(
    "formula", ["smoke * factor(race)", "factor(race) / smoke", "factor(race):factor(smoke)"]
)
def test_an_interaction_is_shown_by_strata_however_it_is_written(r, formula):
    rows = compared(odds_ratios(fit(f"low ~ lwt + {formula}"), include="smoke"))
    assert_allclose(rows[NUMBERS], r["strata"], rtol=1e-6)
    assert_allclose(rows.p_interaction, r["p_interaction"], rtol=1e-6)
    assert rows[["by", "stratum", "n"]].to_numpy().tolist() == [
        ["race", "1", 52],
        ["race", "2", 10],
        ["race", "3", 12],
    ]


def test_an_empty_cell_costs_one_comparison_and_not_the_test(r):
    table = odds_ratios(
        fit("low ~ smoke * factor(race)", BIRTHS.query("race != 1 or smoke == 1")), include="smoke"
    )
    assert compared(table).estimate.isna().tolist() == [True, False, False]
    assert_allclose(compared(table).p_interaction, r["p_empty_cell"], rtol=1e-6)
    assert "NE, not estimable" in str(table)


def test_a_curve_is_shown_at_its_quartiles_and_tested_whole(r):
    model = fit("low ~ ns(lwt, 3) + smoke")
    rows = compared(odds_ratios(model, include="lwt", ci="wald"))
    assert rows.level.tolist() == ["110", "140"]
    assert_allclose(rows[NUMBERS[:3]], r["curve"], rtol=1e-6)
    assert_allclose(compared(odds_ratios(model, include="lwt")).p_term, r["p_curve"], rtol=1e-6)
    crossed = odds_ratios(fit("low ~ ns(lwt, 3) * smoke")).to_frame()
    assert_allclose(crossed.p_interaction, r["p_curve_interaction"], rtol=1e-6)


def test_subgroups_are_refitted(r):
    rows = compared(odds_ratios(fit(ADJUSTED), include="smoke", by="ui"))
    assert_allclose(rows[NUMBERS], r["subgroups"], rtol=1e-6)
    assert rows[["events", "n"]].to_numpy().tolist() == [[23, 61], [7, 13]]


def test_a_matching_factor_modifies_but_has_no_ratio_of_its_own():
    data = load_data("infert").eval("older = age > 30")
    model = clogit("case ~ spontaneous + spontaneous:older + strata(stratum)", data)
    assert odds_ratios(model).to_frame().term.tolist() == ["spontaneous"] * 2
    with pytest.raises(RglmError, match="constant within the matched sets"):
        odds_ratios(model, include="older")


def test_subgroups_do_not_claim_the_clusters_of_the_whole():
    model = fit("low ~ smoke", cluster="age")
    assert "24 clusters" in str(odds_ratios(model))
    assert "standard errors (HC2 with Satterthwaite's df)." in str(odds_ratios(model, by="ui"))


def test_a_saved_model_finds_subgroups_in_data():
    model = fit(ADJUSTED)
    restored = pickle.loads(pickle.dumps(model))
    assert str(odds_ratios(restored, by="ui", crude=True, data=BIRTHS)) == str(
        odds_ratios(model, by="ui", crude=True)
    )


def test_mean_differences_use_t_and_f(r):
    table = mean_differences(glm("bwt ~ lwt + factor(race)", gaussian, BIRTHS))
    assert_allclose(compared(table)[NUMBERS], r["means"], rtol=1e-8)
    assert_allclose(compared(table).drop_duplicates("term").p_term, r["p_means"], rtol=1e-8)
    assert " to -" in str(table)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (("I(lwt / 10)", {}), ("lwt", {"per": {"lwt": 10}})),
        (("scale(lwt)", {"per": {"lwt": 5}}), ("lwt", {"per": {"lwt": 5}})),
        (("poly(age, 2)", {}), ("age + I(age^2)", {})),
        (("C(factor(race), 'contr.sum')", {}), ("factor(race)", {})),
        (("I(race == 2) + I(race == 3)", {}), ("factor(race)", {})),
        (("0 + factor(race) + smoke", {}), ("factor(race) + smoke", {})),
        (
            ("relevel(factor(race), '3')", {"reference": {"race": 2}}),
            ("factor(race)", {"reference": {"race": 2}}),
        ),
        (("I(lwt - 100) * smoke", {}), ("lwt * smoke", {})),
    ],
)
def test_the_table_does_not_depend_on_the_coding(left, right):
    frames = [
        odds_ratios(fit(f"low ~ {formula}"), crude=True, **options)
        .to_frame()
        .sort_values(["model", "term", "level"], ignore_index=True)
        for formula, options in (left, right)
    ]
    assert_frame_equal(*frames, rtol=1e-6)


@pytest.mark.parametrize("role", ["freq", "weights"])
def test_counted_rows_give_the_table_of_the_people(role):
    counted = BIRTHS.groupby(["low", "race", "smoke"], as_index=False).size()
    tables = [
        odds_ratios(model, crude=True)
        for model in (
            fit("low ~ factor(race) + smoke"),
            fit("low ~ factor(race) + smoke", counted, vcov="model", **{role: "size"}),
        )
    ]
    assert str(tables[0]) == str(tables[1])


def test_crude_ratios_use_the_adjusted_rows_and_the_footnote_counts_the_rest():
    gaps = BIRTHS.assign(age=BIRTHS.age.mask(BIRTHS.index < 20))
    table = odds_ratios(fit("low ~ smoke + age", gaps), crude=True, include="smoke", labels={"age": "Age"})
    assert_allclose(
        compared(table).estimate.iloc[0], compared(odds_ratios(fit("low ~ smoke", gaps.dropna()))).estimate
    )
    assert "59 of 169; 20 rows excluded for missing values of Age" in str(table)
    assert "Adjusted for Age." in str(table)


def test_models_of_different_rows_keep_their_own_counts():
    text = str(
        odds_ratios(fit("low ~ smoke"), fit("low ~ smoke + ui", subset="age > 20"), names=["All", "Older"])
    )
    assert all(
        part in text for part in ["All (n = 189)", "Older (n = 120)", "30/74", "69 rows outside the subset"]
    )


def test_one_crude_column_cannot_serve_two_outcomes():
    with pytest.raises(RglmError, match="different outcomes"):
        odds_ratios(fit("low ~ smoke"), fit("ui ~ smoke"), crude=True)


def test_separation_and_aliasing_are_marked():
    data = BIRTHS.assign(rare=(BIRTHS.low == 1) & (BIRTHS.age > 28), twin=BIRTHS.smoke)
    table = odds_ratios(fit("low ~ rare + smoke + twin", data))
    assert compared(table).estimate.iloc[0] == np.inf
    assert all(
        part in str(table) for part in ["-∞)ᶜ", "separation", "NEᵈ", "collinear with other variables: twin"]
    )


def test_labels_come_from_the_file_unless_they_are_given():
    data = BIRTHS.copy()
    data.attrs["variable_labels"] = {"smoke": "Smoked", "race": "Mother's race", "low": "Small baby"}
    text = str(odds_ratios(fit(ADJUSTED, data), labels={"race": "Race"}, levels={"smoke": {False: "Never"}}))
    assert all(part in text for part in ["Smoked", "Race", "  Never", "Outcome: Small baby = 1 (59 of 189"])


def test_the_names_of_a_column_are_not_passed_off_as_those_of_an_expression():
    table = odds_ratios(
        fit("I(bwt < 2500) ~ I(smoke == 0) + I(race == 2) + I(age>25)"),
        labels={"smoke": "Smoking", "bwt": "Weight", "age>25": "Older"},
        levels={"race": {1: "White", 2: "Black"}, "smoke": {0: "Never", 1: "Ever"}},
    )
    labels = [row.cells[0].text for row in table.grid.rows]
    assert labels == ["Smoking = 0", "No", "Yes", "race = 2", "No", "Yes", "Older", "No", "Yes"]
    assert compared(table).term.tolist() == ["smoke == 0", "race == 2", "age > 25"]
    assert "Outcome: Weight < 2500 (59 of 189" in str(table)


def test_a_label_does_not_rename_0_and_1():
    table = odds_ratios(fit("low ~ smoke"), labels={"smoke": "Smoking (0=yes, 1=no)", "low": "Vital status"})
    assert [row.cells[0].text for row in table.grid.rows[1:]] == ["0", "1"]
    assert "Outcome: Vital status = 1 (" in str(table)


@pytest.mark.parametrize(
    ("outcome", "options", "said"),
    [
        ("low", {"labels": {"low": "Small"}, "levels": {"low": {1: "Yes"}}}, "Small = Yes"),
        ("I(1 - low)", {}, "1 - low = 1"),
        ("I(bwt < 2500)", {"labels": {"bwt < 2500": "Size"}}, "Size = Yes"),
    ],
)
def test_the_outcomes_footnote_gives_the_event(outcome, options, said):
    assert f"Outcome: {said} (" in str(odds_ratios(fit(f"{outcome} ~ smoke"), **options))


@pytest.mark.parametrize(
    ("formula", "arguments", "options", "headings"),
    [
        ("low ~ smoke", {}, {"crude": True}, ["Unadjusted OR"]),
        ("low ~ smoke + ui", {}, {"by": "ui"}, ["Adjusted OR"]),
        ("low ~ smoke + I(0 * age)", {}, {}, ["OR"]),
        ("low ~ smoke", {"weights": "lwt / 7"}, {}, ["Weighted OR"]),
        (
            "low ~ smoke + ui",
            {"weights": "lwt / 7"},
            {"crude": True},
            ["Weighted univariable OR", "Adjusted OR"],
        ),
    ],
)
def test_a_heading_claims_only_what_is_true(formula, arguments, options, headings):
    columns = odds_ratios(fit(formula, **arguments), include="smoke", **options).grid.columns
    shown = [column.heading.text for column in columns if column.role == "estimate"]
    assert shown == [f"{heading} (95% CI)" for heading in headings]


def test_controls_whose_case_was_dropped_are_not_counted():
    infert = load_data("infert")
    gaps = infert.assign(induced=infert.induced.mask((infert.case == 1) & (infert.stratum <= 30)))
    table = odds_ratios(clogit("case ~ factor(induced) + strata(stratum)", gaps))
    assert table.to_frame().n.sum() == (infert.stratum > 30).sum()
    assert all(part in str(table) for part in ["53 cases and 105 controls", "60 in sets that lack a case"])


def test_models_with_different_references_do_not_share_crude_rows():
    models = fit("low ~ factor(race)"), fit("low ~ factor(race)", subset="race != 1")
    rows = odds_ratios(*models, crude=True).grid.rows
    assert [row.cells[2].text[:4] for row in rows] == ["", "1 [R", "2.33", "1.89", "", "1 [R", "0.81"]
    models = fit("low ~ factor(race)"), fit("low ~ factor(race)", subset="race != 2")
    assert odds_ratios(*models, crude=True).to_frame().query("model == 'Crude'").level.tolist() == ["1", "3"]


def test_footnotes_say_each_thing_once():
    table = odds_ratios(fit("low ~ smoke"), fit("low ~ smoke + age"), crude=True, include="smoke")
    assert [text for _, text in table.grid.notes()] == [
        "Outcome: low = 1 (59 of 189; no rows excluded). Profile-likelihood intervals.",
        "Unadjusted.",
        "Likelihood-ratio test.",
        "Adjusted for age.",
    ]


def test_values_beyond_the_data_are_marked():
    rows = odds_ratios(fit("low ~ ns(lwt, 2)"), at={"lwt": [120, 200, 400]}).grid.rows
    assert [bool(row.cells[1].notes) for row in rows[1:]] == [False, False, True]


def test_names_that_would_be_lost_give_a_warning():
    with pytest.warns(RglmWarning, match="Did you mean 'smoke'"):
        odds_ratios(fit("low ~ smoke + lwt"), labels={"smok": "Smoking", "bwt": "Weight"})
    with pytest.warns(RglmWarning, match=r"factor\(race\)"):
        odds_ratios(fit("low ~ race"), levels={"race": {1: "White"}})


def test_rates_show_person_time():
    generator = np.random.default_rng(3)
    data = pd.DataFrame({"x": np.arange(400) % 2, "years": 2.5})
    data = data.assign(even=generator.poisson(3, 400))
    rows = rate_ratios(glm("even ~ x + offset(log(years))", poisson, data), crude=True).to_frame()
    assert rows.person_time.tolist() == [500] * 4
    assert rows.events.tolist() == data.groupby("x").even.sum().tolist() * 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"include": "smok"}, "Did you mean 'smoke'"),
        ({"reference": {"race": 4}}, "not a level of race"),
        ({"reference": {"age": 20}}, "no reference level"),
        ({"levels": {"race": {"white": "W"}}}, "its levels are"),
        ({"per": {"lwt": 10}}, "at="),
        ({"per": {"race": 10}}, "by its levels"),
        ({"per": {"age": 0}}, "other than 0"),
        ({"at": {"lwt": [120]}}, "one more value"),
        ({"by": "bwt"}, "cannot be subgroups"),
        ({"by": "low"}, "outcome"),
        ({"names": ["a", "b"]}, "heading"),
        ({"ci": "exact"}, "wald"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_arguments_are_refused(options, said):
    with pytest.raises(RglmError, match=said):
        odds_ratios(fit("low ~ smoke + factor(race) + age + log(lwt)"), **options)


def test_a_measure_that_the_model_cannot_give_is_refused():
    with pytest.raises(RglmError, match="use mean_differences"):
        odds_ratios(glm("bwt ~ smoke", gaussian, BIRTHS))
    with pytest.raises(RglmError, match="probit"):
        odds_ratios(glm("low ~ smoke", binomial(link="probit"), BIRTHS))
    with pytest.raises(RglmError, match="no variable"):
        odds_ratios(fit("low ~ 1"))
