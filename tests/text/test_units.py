import pandas as pd
import pytest

from rglm import binomial, glm, load_data, odds_ratios

BIRTHS = load_data("birthwt").assign(
    born=lambda births: pd.Timestamp("1986-01-01") + pd.to_timedelta(births.lwt, unit="D"),
    typed=lambda births: births.born.astype(str),
)


def heading(term, **arguments):
    return odds_ratios(glm(f"low ~ {term}", binomial, BIRTHS), **arguments).grid.rows[0].cells[0].text


@pytest.mark.parametrize(
    ("label", "step", "expected"),
    [
        ("Age (years)", 5, "Age, per 5 years"),
        ("Age, years", 5, "Age, per 5 years"),
        ("Age [in Years]", 1, "Age, per year"),
        ("Age (year)", 0.5, "Age, per 0.5 years"),
        ("Age, y", 10, "Age, per 10 y"),
        ("Weight (lb)", 10, "Weight, per 10 lb"),
        ("Height (inches)", 1, "Height, per 1 inch"),
        ("BMI (kg/m²)", 5, "BMI, per 5 kg/m²"),
        ("Pressure, systolic (mm Hg)", 10, "Pressure, systolic, per 10 mm Hg"),
        ("eGFR (mL/min/1.73 m²)", 10, "eGFR, per 10 mL/min/1.73 m²"),
        ("Alcohol (drinks per week)", 1, "Alcohol, per 1 drink per week"),
        ("HbA1c (%)", 2, "HbA1c, per 2 percentage points"),
        ("Age (baseline)", 5, "Age (baseline), per 5 units"),
        ("Age (10 years)", 1, "Age (10 years), per 1 unit"),
        ("Dose (log mg)", 1, "Dose (log mg), per 1 unit"),
        ("Age, per 5 years", 5, "Age, per 5 years"),
    ],
)
def test_a_step_is_in_the_unit_that_ends_the_label(label, step, expected):
    assert heading("age", labels={"age": label}, per={"age": step}) == expected


@pytest.mark.parametrize(
    ("term", "labels", "expected"),
    [
        ("I(age / 10)", {"age": "Age (years)"}, "Age, per 10 years"),
        ("I(-age)", {"age": "Age (years)"}, "Age, per decrease of 1 year"),
        ("scale(age)", {"age": "Age (years)"}, "Age, per SD (5.30 years)"),
        ("I(lwt / age)", {"age": "Age (years)"}, "lwt/Age (years), per 1 unit"),
        ("I(lwt / age)", {"I(lwt/age)": "Gain (lb/year)"}, "Gain, per 1 lb/year"),
        ("I(lwt / 2.2)", {"I(lwt/2.2)": "Weight (kg)"}, "Weight (kg), per 2.2 units of lwt"),
        ("born", {}, "born, per day"),
        ("born", {"born": "Birth, per day"}, "Birth, per day"),
        ("I(as.numeric(born) / 7)", {"born": "Birth"}, "Birth, per 7 days"),
        ("as.Date(typed)", {}, "as.Date(typed), per day"),
    ],
)
def test_the_unit_is_that_of_what_steps(term, labels, expected):
    assert heading(term, labels=labels) == expected


def test_a_label_stands_in_a_footnote_as_it_was_given():
    labels = {"age": "Age (years)", "lwt": "Weight, lb", "race": "Yoruba descent"}
    table = odds_ratios(glm("low ~ age + lwt + factor(race)", binomial, BIRTHS), labels=labels)
    assert "Adjusted for Age (years); Weight, lb; Yoruba descent." in str(table)
