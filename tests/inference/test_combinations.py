import numpy as np
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    binomial,
    clogit,
    coef,
    glm,
    lincom,
    load_data,
    poisson,
    reri,
    summary,
    vcov,
)


@pytest.mark.parametrize("options", [{}, {"cluster": "age"}])
def test_lincom_equals_the_coefficient_of_a_recoded_model(options):
    births = load_data("birthwt")
    m, recoded = (glm(f"low ~ smoke * {other}", binomial, births, **options) for other in ("ui", "I(1 - ui)"))
    found = lincom(m, {"smoke": 1, "ui:smoke": 1})
    assert found.index.tolist() == ["smoke + smoke:ui"]
    assert_allclose(
        found.iloc[0, [0, 1, 4]], summary(recoded).coefficients.loc["smoke"].iloc[[0, 1, 3]], rtol=1e-6
    )
    ratio = lincom(m, {"smoke": 1, "smoke:ui": 1}, exponentiate=True)
    assert_allclose(ratio.iloc[:, [0, 2, 3]], np.exp(found.iloc[:, [0, 2, 3]]))
    assert "log scale" in repr(ratio)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"smok": 1}, "Did you mean 'smoke'"),
        ({"smoke": 0}, "zero"),
        ({"smoke": np.nan}, "finite"),
        ("smoke", "dict"),
    ],
)
def test_lincom_refusals(weights, message):
    with pytest.raises(RglmError, match=message):
        lincom(glm("low ~ smoke", binomial, load_data("birthwt")), weights)


def test_reri_matches_numerical_derivatives(cohort):
    m = glm("y ~ a * b", poisson, cohort, vcov="HC0")

    def measures(beta):
        r10, r01, r11 = np.exp([beta[1], beta[2], beta[1:].sum()])
        return np.array(
            [r11 - r10 - r01 + 1, (r11 - r10 - r01 + 1) / r11, np.log((r11 - 1) / (r10 + r01 - 2))]
        )

    beta = coef(m).to_numpy()
    slopes = np.array([(measures(beta + h) - measures(beta - h)) / 2e-6 for h in 1e-6 * np.eye(4)])
    upper = measures(beta) + 1.959963985 * np.sqrt(np.diag(slopes.T @ vcov(m).to_numpy() @ slopes))
    found = reri(m, "a", "b")
    assert_allclose(found.conf_high, [*upper[:2], np.exp(upper[2])], rtol=1e-6)
    risk = cohort.groupby(["a", "b"]).y.mean()
    assert found.estimate["RERI"] == pytest.approx((risk[1, 1] - risk[1, 0] - risk[0, 1]) / risk[0, 0] + 1)
    assert "rests on risk ratios" in repr(found)


@pytest.mark.parametrize(
    "terms", ["C(factor(a), contr.sum) * I(b > 0)", "b / factor(a) + a", "interaction(a, b)"]
)
def test_reri_does_not_depend_on_the_coding(cohort, terms):
    expected = reri(glm("y ~ a * b + x", binomial, cohort), "a", "b")
    assert_allclose(reri(glm(f"y ~ {terms} + x", binomial, cohort), "a", "b"), expected, rtol=1e-6)
    assert "rests on odds ratios" in expected._repr_html_()


def test_reri_says_how_to_recode_a_protective_exposure(cohort):
    with pytest.warns(RglmWarning, match=r"protective.*Recode b,.*a = 0 and b = 1"):
        reri(glm("y ~ a * b", binomial, cohort.assign(b=1 - cohort.b)), "a", "b")


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
@pytest.mark.parametrize(
    ("terms", "names", "link", "message"),
    [
        ("smoke + ui", ("smoke", "ui"), "logit", r"smoke \* ui"),
        ("smoke * ui", ("smoke", "smoke"), "logit", "different"),
        ("smoke * (ui + age)", ("smoke", "ui"), "logit", "depend on age"),
        ("smoke * factor(race)", ("smoke", "race"), "logit", "1, 2 and 3"),
        ("ht * ui", ("ht", "ui"), "logit", "ht = 1 and ui = 1"),
        ("smoke * ui", ("smoke", "ui"), "identity", "already"),
    ],
)
def test_reri_refusals(terms, names, link, message):
    with pytest.raises(RglmError, match=message):
        reri(glm(f"low ~ {terms}", binomial(link=link), load_data("birthwt")), *names)


def test_reri_names_a_matching_factor_as_the_cause():
    with pytest.warns(RglmWarning, match="aliased"):
        m = clogit("case ~ I(spontaneous > 0) * I(age > 30) + strata(stratum)", load_data("infert"))
    with pytest.raises(RglmError, match=r"I\(age > 30\) is constant within the matched sets"):
        reri(m, "spontaneous", "age")


def test_reri_from_poisson_risks_has_robust_errors_unless_told_otherwise():
    def found(**options):
        m = glm("y ~ smoking * hyperlipidemia", poisson, load_data("ihd"), **options)
        return reri(m, "smoking", "hyperlipidemia")

    assert_allclose(found(), found(vcov="robust"))
    assert "robust" in repr(found())
    assert found(vcov="model").conf_high["RERI"] > found().conf_high["RERI"]
    with pytest.raises(RglmError, match="freq="):
        found(weights="1 + hypertension")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("I(age / 10)", "I(age/10)"),
        (" I(age/10) : smoke", "I(age/10):smoke"),
        ("smoke:I( age/10 )", "I(age/10):smoke"),
        ("`smoke`", "smoke"),
        ("I(ward=='a b') TRUE", 'I(ward == "a b")TRUE'),
    ],
)
def test_lincom_takes_a_name_with_other_spacing_and_quotes(typed, name):
    births = load_data("birthwt").assign(ward=lambda rows: rows.race.map({1: "a b", 2: "c", 3: "d"}))
    model = glm("low ~ I(age / 10) * smoke + I(ward == 'a b')", binomial, births)
    assert lincom(model, {typed: 1}).estimate.to_dict() == {name: pytest.approx(model.coef()[name])}
    assert model.confint_default(typed).index.tolist() == [name]


def test_lincom_does_not_choose_between_levels_that_differ_in_spacing():
    births = load_data("birthwt").assign(g=lambda rows: rows.race.map({1: "0", 2: "1 2", 3: "12"}))
    model = glm("low ~ factor(g)", binomial, births)
    assert lincom(model, {"factor(g)12": 1}).index.tolist() == ["factor(g)12"]
    with pytest.raises(RglmError, match="exactly"):
        lincom(model, {"factor(g) 12": 1})
