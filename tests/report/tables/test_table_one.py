import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError, load_data, odds_ratios, quasibinomial, svydesign, svyglm, table_one
from rglm.effects.descriptive import group_tests

BIRTHS = load_data("birthwt")


def p_values(formula):
    return table_one(formula, BIRTHS, median="lwt", tests=True).to_frame().drop_duplicates("term").p_value


def test_tests_are_rs(recorded):
    r = recorded("tables")
    assert_allclose(p_values("low ~ age + lwt + factor(race) + ht + factor(ftv)"), r["two_groups"], rtol=1e-6)
    assert_allclose(p_values("race ~ age + lwt + factor(ptl)"), r["three_groups"], rtol=1e-6)


@pytest.mark.parametrize("one_by_one", [0, 4, 20])
def test_simulated_tables_agree_with_the_exact_test(one_by_one, monkeypatch):
    monkeypatch.setattr(group_tests, "_PEOPLE_FOR_A_DRAW", one_by_one)
    counts = np.array([[8.0, 2, 1], [3, 6, 2], [1, 2, 4]])
    _, exact = group_tests.association(counts)
    monkeypatch.setattr(group_tests, "_MOST_TABLES", 10)
    name, simulated = group_tests.association(counts)
    assert "simulated" in name
    assert abs(simulated - exact) < 4 * np.sqrt(exact / 100_000)


def test_summaries_and_standardised_differences(recorded):
    r = recorded("tables")
    table = table_one("low ~ age + lwt + smoke", BIRTHS, median=["lwt"])
    rows = table.to_frame().query("group == '0'").drop_duplicates("term", keep="last").set_index("term")
    assert_allclose(rows.loc["lwt", ["q1", "median", "q3"]].astype(float), r["quartiles"])
    a, b = 44 / 130, 30 / 59
    assert_allclose(
        rows.smd[["age", "smoke"]], [r["smd_age"], (b - a) / np.sqrt((a * (1 - a) + b * (1 - b)) / 2)]
    )
    assert all(text in str(table) for text in ["23.7 (5.6)", "44 (33.8)", "123.5 (113.0-147.0)"])


def test_each_variable_keeps_its_known_values():
    gaps = BIRTHS.assign(race=BIRTHS.race.mask(BIRTHS.index < 9), low=BIRTHS.low.mask(BIRTHS.index == 100))
    table = table_one("low ~ age + factor(race)", gaps)
    overall = table.to_frame().query("group == 'Overall'").groupby("term")
    assert overall.n.sum().tolist() == [188, 179]
    assert overall.missing.first().tolist() == [0, 9]
    assert overall.percent.sum()["race"] == pytest.approx(100)
    assert "1 with no value of low is excluded" in str(table)


def test_a_survey_has_weighted_statistics_and_unweighted_counts(recorded):
    r = recorded("tables")
    design = svydesign(
        "~psu", data=BIRTHS.assign(psu=(BIRTHS.index + 1) % 20, w=BIRTHS.age / 10), weights="~w"
    )
    overall = table_one("race ~ lwt", design=design).to_frame().iloc[0]
    assert_allclose(overall[["n", "mean", "sd"]].astype(float), [189, *r["survey"]])


def test_without_groups_everyone_is_described():
    assert table_one("~ age", BIRTHS, tests=True).to_frame().group.tolist() == ["Overall"]


@pytest.mark.parametrize(
    ("formula", "options", "said"),
    [
        ("bwt ~ age", {}, "columns"),
        ("low ~ age * smoke", {}, "one at a time"),
        ("low ~ age", {"median": "agee"}, "Did you mean"),
        ("low ~ factor(race)", {"median": "race"}, "categories"),
        ("low ~ log(ptl)", {}, "infinite"),
    ],
)
def test_bad_requests_are_refused(formula, options, said):
    with pytest.raises(RglmError, match=said):
        table_one(formula, BIRTHS, **options)


def test_codes_with_names_are_categories_and_only_an_unusual_test_is_marked():
    table = table_one(
        "low ~ race + smoke + ht",
        load_data("birthwt"),
        levels={"race": {1: "White", 2: "Black", 3: "Other"}},
        labels={"low": "Small", "smoke": "Smoking"},
        tests=True,
    )
    assert [row.cells[0].text for row in table.grid.rows if row.cells[-1].notes] == ["ht, No. (%)"]
    assert all(part in str(table) for part in ["  White", "96 (50.8)", "1 (n = 59)", "  1 "])


def test_text_columns_are_categories():
    table = table_one("arm ~ site", {"arm": ["a", "a", "b", "b"], "site": ["x", "y", "y", "y"]})
    assert table.to_frame().query("group == 'Overall'").n.tolist() == [1, 3]


def numbers_of(table):
    return table.to_frame().select_dtypes("number").astype(float)


def test_a_subset_is_described_as_its_rows_are():
    data, formula = BIRTHS.assign(lwt=BIRTHS.lwt.where(BIRTHS.race != 2, 0)), "low ~ log(lwt) + factor(race)"
    inside = table_one(formula, data, subset="race != 2", tests=True)
    assert str(inside) == str(table_one(formula, data[data.race != 2], tests=True))
    with pytest.raises(RglmError, match="true in none"):
        table_one(formula, data, subset="race > 3")


@pytest.mark.parametrize("groups", ["low", "race", "I(ptl > 2)", "I(lwt > 230)"])
@pytest.mark.parametrize("median", [(), "lwt"])
def test_counted_rows_are_described_as_the_people_are(groups, median):
    data = BIRTHS.assign(n=BIRTHS.index % 3, age=BIRTHS.age.mask(BIRTHS.index < 9))
    formula, options = f"{groups} ~ age + lwt + factor(ftv)", {"tests": True, "median": median}
    counted = table_one(formula, data, freq="n", **options)
    people = table_one(formula, data.loc[data.index.repeat(data.n)], **options)
    assert_allclose(numbers_of(counted), numbers_of(people))
    assert str(counted) == str(people)


def test_weights_give_the_balance_before_and_after(recorded, study):
    r, formula = recorded("table_one"), "y ~ x + smoke"
    table = table_one(formula, study, weights="w")
    found, plain = table.to_frame(), table_one(formula, study).to_frame()
    assert_allclose(found.drop_duplicates("term").smd, r["weighted_smd"])
    assert_allclose(found["mean"][1:3], r["weighted_means"])
    assert_allclose(found[["n", "smd_unweighted"]], plain[["n", "smd"]])
    own = study.w[study.y == 1]
    assert f"{own.sum() ** 2 / (own**2).sum():.0f})" in table.grid.columns[5].heading.text
    drawn = [cell.interval.estimate for row in table.plot.grid.rows for cell in row.cells[1:]]
    assert_allclose(drawn, found.drop_duplicates("term")[["smd_unweighted", "smd"]].to_numpy().ravel())


def test_a_weight_of_zero_counts_only_before_weighting():
    found = table_one("low ~ age", BIRTHS, weights="as.numeric(smoke == 1)").to_frame()
    smokers = table_one("low ~ age", BIRTHS[BIRTHS.smoke == 1]).to_frame()
    assert_allclose(found[["mean", "sd", "smd"]], smokers[["mean", "sd", "smd"]])
    assert found.n[0] == 189


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "age - 20"}, "cannot be negative"),
        ({"weights": "age", "tests": True}, "leave out tests"),
        ({"freq": "age / 10"}, "must be whole"),
        ({"subset": "age"}, "true or false"),
    ],
)
def test_unsound_rows_and_weights_are_refused(options, message):
    with pytest.raises(RglmError, match=message):
        table_one("low ~ lwt", BIRTHS, **options)


def test_a_domain_has_its_own_weighted_quartiles_as_in_its_model(recorded, study):
    r = recorded("table_one")
    design = svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=study)
    found = table_one("y ~ g", design=design, subset="smoke == 1", tests=True).to_frame()
    assert_allclose(found.p_value, r["domain_shares"])
    term = "cut(x, quantile(x, 0:4 / 4, weighted = TRUE), include.lowest = TRUE, dig.lab = 12)"
    levels = table_one(f"~ {term}", design=design, subset="smoke == 1").to_frame().level.tolist()
    assert_allclose([float(level[1:].split(",")[0]) for level in levels[1:]], r["domain_quartiles"])
    model = svyglm(f"y ~ {term}", design, family=quasibinomial, subset="smoke == 1")
    assert odds_ratios(model).to_frame().level.tolist() == levels
    with pytest.raises(RglmError, match="need a survey design or weights"):
        table_one(f"~ {term}", study)
