import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import RglmError, load_data, svydesign, table_one
from rglm.effects.descriptive import group_tests

BIRTHS = load_data("birthwt")


def p_values(formula):
    return table_one(formula, BIRTHS, median="lwt", tests=True).to_frame().drop_duplicates("term").p_value


def test_tests_are_rs(recorded):
    r = recorded("tables")
    assert_allclose(p_values("low ~ age + lwt + factor(race) + ht + factor(ftv)"), r["two_groups"], rtol=1e-6)
    assert_allclose(p_values("race ~ age + lwt + factor(ptl)"), r["three_groups"], rtol=1e-6)


def test_simulated_tables_agree_with_the_exact_test(monkeypatch):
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
