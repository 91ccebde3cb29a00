"""The slips of a first hour with rglm, and what each is told."""

import re

import pytest

from rglm import RglmError, binomial, cbind, coef, confint, exp, glm, load_data, summary, tidy

BIRTHS = load_data("birthwt")


def fit(formula="low ~ smoke"):
    return glm(formula, binomial, BIRTHS)


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        (lambda: glm("low ~ smoke", binomial, "births.csv"), "pandas.read_csv"),
        (lambda: glm(BIRTHS.low, BIRTHS[["smoke"]]), "first argument is the formula"),
        (lambda: glm(BIRTHS, "low ~ smoke"), "first argument is the formula"),
        (lambda: fit().fit(), "leave out .fit()"),
        (lambda: fit("low ~ i.race"), "write factor(race)"),
        (lambda: fit("low ~ c.age"), "write age"),
        (lambda: fit("low ~ smoke##age"), "write a * b"),
        (lambda: fit("Surv(age, low) ~ smoke"), "no survival models"),
        (lambda: exp(fit()), "exp(coef(m))"),
        (lambda: exp(summary(fit())), "exp(coef(m))"),
        (lambda: exp(tidy(fit())), "exponentiate=True"),
    ],
)
def test_a_slip_is_told_its_remedy(slip, remedy):
    with pytest.raises(RglmError, match=re.escape(remedy)):
        slip()


def test_long_terms_hide_no_limit_and_no_level():
    m = fit("low ~ cut(age, c(0, 20, 25, 30, Inf), right = FALSE, include.lowest = TRUE)")
    ratios = exp(cbind(OR=coef(m), CI=confint(m))).round(2)
    for table in (ratios, exp(confint(m)), tidy(m, conf_int=True), summary(m).coefficients):
        for shown in (repr(table), table._repr_html_()):
            assert "..." not in shown
            assert "[25,30)" in shown
