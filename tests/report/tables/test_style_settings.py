import docx
import numpy as np
import pytest

import rglm
from rglm import Style, binomial, glm, load_data, odds_ratios, table_one
from rglm.text import numbers

BIRTHS = load_data("birthwt")
MODEL = glm("low ~ smoke + ui + cut(age, c(0, 20, 25, Inf)) + lwt", binomial, BIRTHS)
NO_YES = {"smoke": {0: "No", 1: "Yes"}}


def rows_of(table):
    return {row.cells[0].text: [cell.text for cell in row.cells[1:]] for row in table.grid.rows}


def test_a_p_value_on_every_level():
    table = odds_ratios(MODEL, include=["age", "lwt"], crude=True, style=Style(p_on_levels=True))
    wanted = table.to_frame().query("level == '(25,Inf]'").p_value
    assert rows_of(table)[">25"][2::2] == [numbers.p_value(p, Style()) for p in wanted]
    assert not any(rows_of(table)["age"])
    assert rows_of(table)["lwt, per 1 unit"][4]


def test_only_a_variable_named_no_and_yes_takes_one_line():
    options = {"levels": NO_YES, "style": Style(yes_no_on_one_line=True)}
    rows = rows_of(odds_ratios(MODEL, include=["smoke", "ui"], **options))
    usual = rows_of(odds_ratios(MODEL, include="smoke", levels=NO_YES))
    assert list(rows) == ["smoke", "ui", "0", "1"]
    assert rows["smoke"] == [*usual["Yes"][:2], usual["smoke"][2]]
    assert "No" in rows_of(odds_ratios(MODEL, reference={"smoke": 1}, **options))
    assert rows_of(table_one("low ~ smoke", BIRTHS, **options)) == {
        "smoke, No. (%)": ["74 (39.2)", "44 (33.8)", "30 (50.8)", "0.35"]
    }


def test_percentages_are_of_people_only():
    style = Style(percentages=True)
    assert rows_of(odds_ratios(MODEL, include="smoke", style=style))["1"][0] == "30/74 (40.5)"
    visits = glm("ftv ~ smoke", rglm.quasipoisson, BIRTHS)
    assert "(%)" not in str(rglm.rate_ratios(visits, style=style))


def test_the_trend_may_be_a_row_under_each_model():
    table = odds_ratios(MODEL, include="age", trend="age", crude=True, style=Style(trend_as_row=True))
    wanted = [numbers.p_value(p, Style()) for p in table.to_frame().drop_duplicates("model").p_trend]
    assert list(rows_of(table).items())[-1] == ("P value for trend", ["", *wanted, ""])
    assert {*wanted} <= {text.get_text() for text in rglm.forest(table).texts}


def test_subgroups_begin_with_everyone():
    table = odds_ratios(MODEL, include="smoke", by=["ui", "lwt > 120"])
    everyone = odds_ratios(MODEL, include="smoke")
    assert table.to_frame().by.notna().all()
    assert next(iter(rows_of(table).items()))[1][:3] == ["30/74", "29/115", rows_of(everyone)["1"][1]]
    assert next(iter(rows_of(odds_ratios(MODEL, include="age", by="ui")))) == "age, overall"


def test_imputed_counts_are_whole_on_the_page(imputed):
    table = odds_ratios(rglm.pool([glm("y ~ g", binomial, data) for data in imputed]))
    counts = table.to_frame().n
    assert (counts % 1).any()
    assert [row[0].split("/")[1] for row in list(rows_of(table).values())[1:]] == [f"{n:.0f}" for n in counts]


@pytest.mark.parametrize(
    ("include", "name"),
    [
        (["x", "smoke"], "Design-based t test."),
        ("g", "Rao-Scott test."),
        (None, "t test (Rao-Scott test for"),
    ],
)
def test_a_survey_names_the_tests_that_it_shows(study, include, name):
    design = rglm.svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=study)
    table = odds_ratios(rglm.svyglm("y ~ x + smoke + g", design, family=binomial), include=include)
    assert name in table.grid.notes()[-1][1]


def test_a_small_negative_binomial_names_f_and_agrees_with_its_interval():
    rng = np.random.default_rng(1)
    model = rglm.glm_nb("y ~ x", {"x": rng.normal(size=14), "y": rng.negative_binomial(2, 0.2, 14)})
    for ci in ("wald", "profile"):
        table = rglm.rate_ratios(model, ci=ci)
        assert table.grid.notes()[-1][1].endswith("F test.")
        limits = rglm.rate_ratios(model, ci=ci, level=1 - table.to_frame().p_value[0]).to_frame()
        assert np.abs(np.log(limits[["conf_low", "conf_high"]].to_numpy())).min() < 1e-5


def test_word_chains_the_last_rows_and_the_footnotes(tmp_path):
    odds_ratios(MODEL).save(tmp_path / "table.docx")
    document = docx.Document(tmp_path / "table.docx")
    last = [cell.paragraphs[0] for row in document.tables[0].rows[-2:] for cell in row.cells]
    assert len(document.paragraphs) == 3
    assert all(each.paragraph_format.keep_with_next for each in [*last, *document.paragraphs[:-1]])
