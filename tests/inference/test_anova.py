import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

from rglm import (
    AIC,
    RglmError,
    RglmWarning,
    anova,
    binomial,
    confint,
    gaussian,
    glm,
    load_data,
    poisson,
    summary,
    update,
)

BIRTHS = load_data("birthwt")
FULL = glm("low ~ age + lwt + factor(race) + smoke + ht + ui", binomial, BIRTHS)
SMALL = glm("low ~ smoke", binomial, BIRTHS)
WEIGHT = glm("bwt ~ lwt + factor(race) * smoke", gaussian, BIRTHS)


@pytest.mark.parametrize(
    ("name", "models", "test"),
    [
        ("sequential", [FULL], None),
        ("sequential_rao", [FULL], "Rao"),
        ("sequential_f", [WEIGHT], None),
        ("nested", [SMALL, FULL], None),
        ("reversed_rao", [FULL, SMALL], "Rao"),
        ("nested_f", [glm("bwt ~ lwt", gaussian, BIRTHS), WEIGHT], None),
    ],
)
def test_tables_are_those_of_r(name, models, test, recorded):
    table, expected = anova(*models, test=test), pd.DataFrame(recorded("engine")[name])
    assert list(table) == list(expected)
    np.testing.assert_allclose(table, expected, rtol=1e-6)


def test_profile_limits_are_the_roots_that_r_finds(recorded):
    np.testing.assert_allclose(confint(FULL), recorded("engine")["limits"], rtol=1e-7)
    np.testing.assert_allclose(confint(WEIGHT, level=0.9), recorded("engine")["gaussian_limits"], rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "result"),
    [("summary", summary(FULL)), ("gaussian_summary", summary(WEIGHT)), ("anova", anova(FULL))],
)
def test_printing_is_that_of_r(name, result, recorded):
    own = ("glm(", "    ", "Number of Fisher", "Response")
    expected = [line for line in recorded("engine")[name] if not line.startswith(own) or "Std." in line]
    assert [line for line in expected if line not in repr(result).splitlines()] == []


def test_the_wald_test_of_one_column_is_the_square_of_z():
    larger = glm("low ~ age + smoke", binomial, BIRTHS)
    z = summary(larger).coefficients.loc["age", "z value"]
    assert anova(SMALL, larger, test="Wald")["Chisq"][2] == pytest.approx(z**2)


def test_the_remedy_for_missing_values_can_be_pasted():
    data = BIRTHS.assign(lwt=BIRTHS.lwt.mask(BIRTHS.age == 20))
    smaller, larger = (
        glm(f"low ~ {terms}", binomial, data, subset="race != 2") for terms in ("ui", "ui + lwt")
    )
    with pytest.raises(RglmError, match="lwt is missing") as refusal:
        anova(smaller, larger)
    subset = re.search(r"subset='(.*)'\)", str(refusal.value))[1]
    assert anova(update(smaller, subset=subset), larger)["Df"][2] == 1


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("low ~ age + lwt", {}, "not nested: model 2 lacks smoke"),
        ("ui ~ smoke + age", {}, "different outcomes"),
        ("low ~ smoke + age", {"family": poisson}, "different families"),
        ("low ~ smoke + age", {"family": binomial("probit")}, "different families"),
        ("low ~ smoke + age", {"weights": "race", "vcov": "model"}, "different weights"),
        ("low ~ smoke + age + offset(ui)", {}, "different offsets"),
        ("low ~ smoke + age", {"method": "firth"}, "different kinds"),
        ("low ~ smoke + age", {"subset": "age > 15"}, "different rows"),
        (
            "low ~ smoke + age",
            {"data": BIRTHS.assign(smoke=BIRTHS.smoke.mask(BIRTHS.index == 5, 2))},
            "not nested",
        ),
    ],
)
def test_invalid_comparisons_are_refused(formula, changes, message):
    with pytest.raises(RglmError, match=message):
        anova(SMALL, glm(formula, **{"family": binomial, "data": BIRTHS} | changes))


def test_the_same_rows_in_another_order_or_under_other_labels_are_compared():
    expected = anova(SMALL, FULL)
    for data in (BIRTHS.sample(frac=1, random_state=0), BIRTHS.set_axis(BIRTHS.index + 1000)):
        np.testing.assert_allclose(anova(glm("low ~ smoke", binomial, data), FULL), expected)


@pytest.mark.parametrize("subset", [None, "age > 18", BIRTHS.age > 18])
def test_each_pasted_remedy_puts_its_model_on_the_same_rows(subset):
    data = BIRTHS.assign(pressure=BIRTHS.ht.where(BIRTHS.index % 7 > 0))
    formulas = ["low ~ smoke", "low ~ smoke + pressure", "low ~ smoke + pressure + ifelse(age > 30, NA, lwt)"]
    models = [glm(formula, binomial, data, subset=subset) for formula in formulas]
    with pytest.raises(RglmError) as refusal:
        anova(*models)
    for number, call in re.findall(r"Refit model (\d) without those rows: (.*)", str(refusal.value)):
        models[int(number) - 1] = eval(call, {"update": update, "m": models[int(number) - 1]})
    assert anova(*models)["Df"].tolist()[1:] == [1, 1]


def test_a_given_dispersion_is_taken_as_known():
    plain, scaled = summary(FULL).coefficients, summary(FULL, dispersion=4).coefficients
    assert scaled["z value"].to_numpy() == pytest.approx(plain["z value"].to_numpy() / 2)
    assert "z value" in summary(WEIGHT, dispersion=4e5).coefficients
    table = anova(SMALL, FULL, test="Chi", dispersion=4)
    assert table["Pr(>Chi)"][2] == pytest.approx(special.chdtrc(6, table["Deviance"][2] / 4))


def test_aics_of_different_outcomes_come_with_a_warning():
    with pytest.warns(RglmWarning, match=r"bwt and log\(bwt\)"):
        AIC(WEIGHT, update(WEIGHT, "log(.) ~ ."))
    assert len(AIC(SMALL, glm("cbind(low, 1 - low) ~ age", binomial, BIRTHS))) == 2
