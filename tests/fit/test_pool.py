import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rglm import (
    RglmError,
    RglmWarning,
    anova,
    binomial,
    clogit,
    coef,
    gaussian,
    geeglm,
    glm,
    odds_ratios,
    poisson,
    pool,
    predict,
    risk_ratios,
    summary,
    svydesign,
    svyglm,
    tidy,
    update,
    vcov,
)

FITS = {
    "logistic": lambda part: glm("y ~ x + smoke + g", binomial, part),
    "two": lambda part: glm("y ~ x + smoke + g", binomial, part),
    "linear": lambda part: glm("level ~ age + x * g", gaussian, part),
    "clogit": lambda part: clogit("case ~ x + g + strata(one)", part),
    "svyglm": lambda part: svyglm(
        "level ~ x + g", svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=part)
    ),
}


def logistic(formula, tables):
    return pool(glm(formula, binomial, part) for part in tables)


@pytest.mark.parametrize("name", FITS)
def test_matches_mice(recorded, imputed, name):
    expected = recorded("designs")["pool"][name]
    m = pool(map(FITS[name], imputed[:2] if name == "two" else imputed))
    table = tidy(m, conf_int=True).assign(fmi=m.fmi.to_numpy(), df=m.estimates.of_coefficients().df)
    for column in expected.keys() - {"D1"}:
        assert_allclose(table[column], expected[column], rtol=1e-6, err_msg=column)


@pytest.mark.parametrize(("name", "smaller"), [("logistic", ". ~ . - g"), ("linear", ". ~ age")])
def test_whole_terms_are_tested_by_d1(recorded, imputed, name, smaller):
    statistic, df, _, p = recorded("designs")["pool"][name]["D1"]
    m = pool(map(FITS[name], imputed))
    assert_allclose(
        anova(update(m, smaller), m).iloc[1][["F", "Df", "Pr(>F)"]], [statistic, df, p], rtol=1e-6
    )


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_joint_test_exists_for_few_imputations_and_few_rows(imputed, count):
    m = pool(glm("level ~ x + g", gaussian, part[:9]) for part in imputed[:count])
    test = m.estimates.wald_test(np.eye(4)[2:])
    assert 0 < test.denominator_df < m.df_residual


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "ns(x, 3)", "I(x > mean(x))", "I(x - median(x))"])
def test_other_knots_and_centres_are_refitted_with_the_first(imputed, term):
    m = logistic(f"y ~ {term} + smoke", imputed)
    assert "refitted with the first" in " ".join(str(summary(m)).split())
    first = m.imputations[0]
    columns = [first.design.dense(first.design.frame(part)) for part in imputed]
    by_hand = [
        glm("y ~ . - 1", binomial, {"y": part.y, **{f"c{k}": column for k, column in enumerate(x.T)}})
        for part, x in zip(imputed, columns, strict=True)
    ]
    assert_allclose(vcov(m), vcov(pool(by_hand)), rtol=1e-7)


@pytest.mark.parametrize("term", ["cut(x, quantile(x, seq(0, 1, 1/3)), include.lowest = TRUE)", "cut(x, 3)"])
def test_other_breaks_become_the_first_fits_with_open_ends(imputed, term):
    tables = [part.assign(x=part.x * (1 + k / 10)) for k, part in enumerate(imputed)]
    x = tables[0].x
    inner = x.quantile([1 / 3, 2 / 3]) if "quantile" in term else np.linspace(x.min(), x.max(), 4)[1:3]
    found = logistic(f"y ~ smoke + {term}", tables)
    expected = logistic(f"y ~ smoke + cut(x, c(-Inf, {', '.join(map(str, inner))}, Inf))", tables)
    numbers = ["n", "estimate", "conf_low", "p_term", "p_trend"]
    for table in (lambda m: odds_ratios(m, crude=True, trend=True, by="band", include="x"), risk_ratios):
        assert_allclose(*(table(m).to_frame()[numbers] for m in (found, expected)))


def test_a_refitted_pool_can_be_updated(imputed):
    m = pool(glm("y ~ ns(x, 3) + smoke", binomial, part, subset="age > 35") for part in imputed)
    direct = pool(glm("y ~ ns(x, 3) + smoke + g", binomial, part, subset="age > 35") for part in imputed)
    assert_allclose(vcov(update(m, ". ~ . + g")), vcov(direct))
    assert "refitted" not in str(update(m, ". ~ smoke"))


def test_different_survey_designs_are_refused(imputed):
    other = svyglm("level ~ x + g", svydesign("~ward", weights="~w", data=imputed[1]))
    with pytest.raises(RglmError, match="different survey designs"):
        pool([FITS["svyglm"](imputed[0]), other])


def test_crude_columns_are_pooled_too(imputed):
    table = odds_ratios(logistic("y ~ x + smoke + g", imputed), crude=True).to_frame()
    crude = table.query("model == 'Crude' and term == 'g' and not reference")
    expected = tidy(logistic("y ~ g", imputed), conf_int=True, exponentiate=True)[1:]
    assert_allclose(crude[["estimate", "conf_low"]], expected[["estimate", "conf_low"]])


def test_predictions_are_the_mean_of_the_imputations(imputed):
    m = logistic("y ~ x + g", imputed)
    new = {"x": [0, 2], "g": ["a", "c"]}
    assert_allclose(predict(m, new), np.mean([predict(fit, new) for fit in m.imputations], axis=0))


def test_imputations_may_be_subsets_of_a_long_table(imputed):
    long = pd.concat([part.assign(imp=k) for k, part in enumerate(imputed)])
    m = pool(glm("y ~ x + g", binomial, long, subset=f"imp == {k}") for k in range(6))
    assert_allclose(vcov(m), vcov(logistic("y ~ x + g", imputed)))


def test_poisson_risk_ratios_pool_robust_fits(imputed):
    table = risk_ratios(
        pool(glm("y ~ scale(x) + smoke", poisson, part) for part in imputed), include="smoke"
    ).to_frame()
    robust = pool(glm("y ~ scale(x) + smoke", poisson, part, vcov="robust") for part in imputed)
    assert_allclose(table.conf_low[1:], tidy(robust, conf_int=True, exponentiate=True).conf_low[2:])


@pytest.mark.parametrize("kind", ["clogit", "svyglm"])
def test_other_designs_are_refitted_alike(imputed, kind):
    fits = [FITS[kind](part) for part in imputed]
    scaled = pool(update(fit, ". ~ . - x + scale(x)") for fit in fits)
    assert_allclose(coef(scaled)["scale(x)"] / imputed[0].x.std(), coef(pool(fits))["x"])


def test_few_clusters_bound_the_degrees_of_freedom(imputed):
    m = pool(geeglm("y ~ x", binomial, part, id="stratum") for part in imputed)
    assert (m.estimates.of_coefficients().df < 8).all()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda part: glm("y ~ x", binomial, part), "different formulas"),
        (lambda part: glm("y ~ x + g", poisson, part), "different families"),
        (lambda part: geeglm("y ~ x + g", binomial, part, id="ward"), "different kinds of fit"),
        (lambda part: glm("y ~ x + g", binomial, part, vcov="HC0"), "different standard errors"),
        (lambda part: glm("y ~ x + g", binomial, part, subset="age > 40"), "different subset="),
        (lambda part: glm("y ~ x + g", binomial, part, contrasts={"g": "contr.sum"}), "contrasts"),
        (lambda part: glm("y ~ x + g", binomial, part[:200]), "different sizes"),
        (lambda part: glm("y ~ x + g", binomial, part.assign(x=part.gap)), "imputation 0"),
        (lambda part: glm("y ~ x + g", binomial, part.replace("b", "d")), "Fit 2 has a level.*'d'"),
    ],
)
def test_different_models_are_refused(imputed, other, message):
    with pytest.raises(RglmError, match=message):
        pool([glm("y ~ x + g", binomial, imputed[0]), other(imputed[1])])


def test_other_slips(study, imputed):
    m = glm("y ~ gap", binomial, study)
    with pytest.raises(RglmError, match="at least two"):
        pool([m])
    with pytest.raises(RglmError, match="list of fits"):
        pool(m)
    with pytest.warns(RglmWarning, match="gap still has missing values"):
        pool([m, m])


@pytest.mark.parametrize("name", ["logistic", "linear", "clogit", "svyglm"])
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_a_level_that_one_imputation_lacks_loses_only_its_own_coefficients(imputed, name):
    fits = [FITS[name](part) for part in (imputed[0].replace("c", "b"), *imputed[1:3])]
    found = coef(pool(fits))
    assert found.isna().tolist() == ["gc" in term for term in found.index]
    assert_allclose(found["x"], np.mean([coef(fit)["x"] for fit in fits]), rtol=1e-6)


def test_a_separated_covariate_loses_only_its_own_coefficient(imputed):
    tables = [part.assign(rare=part.y * (part.age > 70)) for part in imputed]
    with pytest.warns(RglmWarning, match="Separation"):
        m = logistic("y ~ x + rare", tables)
    rest = logistic("y ~ x", [part[part.rare == 0] for part in tables])
    assert coef(m)["rare"] == np.inf
    assert_allclose(coef(m)[:2], coef(rest), rtol=1e-6)
    assert_allclose(vcov(m).iloc[:2, :2], vcov(rest), rtol=1e-6)


def test_a_contrast_on_few_clusters_keeps_its_degrees_of_freedom_where_nothing_is_missing(imputed):
    single = glm("level ~ I(ward < 3)", data=imputed[0], cluster="ward")
    pooled = pool([single, single])
    own, kept = (fit.estimates.of_coefficients().df[1] for fit in (single, pooled))
    assert own < 4
    assert kept == pytest.approx(own)
