"""What every kind of model must do, and what each must refuse with a reason."""

import dataclasses
import pickle
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import (
    RglmError,
    RglmWarning,
    anova,
    binomial,
    coef,
    confint,
    confint_default,
    glance,
    lincom,
    nobs,
    odds_ratios,
    pool,
    rate_ratios,
    summary,
    tidy,
    update,
    vcov,
)
from rglm.fit.supply import Lacks


def surveyed(terms, data, **options):
    design = rglm.svydesign("~psu", strata="~stratum", weights="~w", nest=True, data=data)
    return rglm.svyglm(f"y ~ {terms}", design, family=binomial, **options)


SINGLE = {
    "glm": lambda terms, data, **options: rglm.glm(f"y ~ {terms}", binomial, data, **options),
    "firth": lambda terms, data, **options: SINGLE["glm"](terms, data, method="firth", **options),
    "clustered": lambda terms, data, **options: SINGLE["glm"](terms, data, cluster="stratum", **options),
    "glm_nb": lambda terms, data, **options: rglm.glm_nb(f"I(count * trials) ~ {terms}", data, **options),
    "clogit": lambda terms, data, **options: rglm.clogit(f"y ~ {terms} + strata(set)", data, **options),
    "geeglm": lambda terms, data, **options: rglm.geeglm(
        f"y ~ {terms}", binomial, data, id="ward", corstr="exchangeable", **options
    ),
    "svyglm": surveyed,
    "glmer": lambda terms, data, **options: rglm.glmer(
        f"y ~ {terms} + (1 | ward)", binomial, data, **options
    ),
    "polr": lambda terms, data, **options: rglm.polr(f"pmin(count, 2) ~ {terms}", data, **options),
    "multinom": lambda terms, data, **options: rglm.multinom(f"pmin(count, 2) ~ {terms}", data, **options),
}
KINDS = [
    *SINGLE,
    *(f"pooled {kind}" for kind in ("glm", "glm_nb", "clogit", "geeglm", "svyglm", "polr", "multinom")),
]
TERMS = "x + smoke + g"
NEEDS = {
    "AIC": {"goodness"},
    "BIC": {"goodness"},
    "logLik": {"goodness"},
    "deviance": {"goodness"},
    "fitted": {"means", "own_frame"},
    "predict": {"means", "own_frame"},
    "residuals": {"fitted_rows"},
    "augment": {"means", "own_frame"},
    "model_matrix": {"own_frame"},
    "hatvalues": {"independent_rows"},
    "cooks_distance": {"independent_rows"},
    "vcovHC": {"scores"},
}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def usual_fits():
    """Each kind's fit of `TERMS`. Fits are frozen, so the tests can share them."""
    return {}


@pytest.fixture
def fit(kind, imputed, usual_fits):
    """Fits these terms, after `change` has been applied to each table."""
    one = SINGLE[kind.removeprefix("pooled ")]

    def fitter(terms=TERMS, change=lambda table: table, **options):
        fits = [one(terms, change(table), **options) for table in imputed[: 1 if kind in SINGLE else 3]]
        return fits[0] if kind in SINGLE else pool(fits)

    if kind not in usual_fits:
        usual_fits[kind] = fitter()
    return lambda *given, **options: fitter(*given, **options) if given or options else usual_fits[kind]


@pytest.fixture
def table(kind):
    ratios = rate_ratios if kind.endswith("glm_nb") else odds_ratios
    return lambda model, **options: ratios(model, **options).to_frame().query("~reference")


def assert_same(a, b):
    assert_allclose(coef(a), coef(b), rtol=1e-6)
    assert_allclose(vcov(a), vcov(b), rtol=1e-6)


def test_every_reader_gives_the_same_numbers(fit, kind, study):
    m = fit()
    rows = tidy(m, conf_int=True).set_index("term")
    assert list(rows.index) == list(vcov(m).columns)
    assert_allclose(rows.std_error**2, np.diag(m.vcov()))
    assert_allclose(rows[["estimate", "std_error", "statistic", "p_value"]], summary(m).coefficients)
    rows = rows.drop(getattr(m, "zeta", rows[:0]).index)
    limits = confint(m).drop(["sd_(Intercept)|ward"] if kind == "glmer" else [])
    assert list(rows.index) == list(coef(m).index) == list(limits.index)
    assert_allclose(rows.estimate, m.coefficients)
    assert_allclose(rows[["conf_low", "conf_high"]], limits)
    last = rows.index[-1]
    assert_allclose(lincom(m, {last: 1})[["conf_low", "conf_high"]], confint_default(m, last))
    assert (confint(m, rows.index, level=0.9).iloc[:, 0] > rows.conf_low).all()
    matched = kind.endswith("clogit")
    assert glance(m).nobs.item() == nobs(m) == (study.y.sum() if matched else 360)
    assert m.df_null == nobs(m) - (2 if kind.endswith(("polr", "multinom", "glmer")) else not matched)
    assert m.converged
    assert m.iter > 0


def test_it_prints_in_a_terminal_and_a_notebook(fit):
    m = fit("x + I(age < 50)")
    for shown in (m, summary(m), anova(m)):
        assert "I(age < 50)" in repr(shown)
        assert "I(age &lt; 50)" in shown._repr_html_()


def test_an_added_term_is_as_in_the_model_that_holds_it(fit, table):
    screen, whole = rglm.add_each(fit("x"), "~ smoke + g"), fit("x + g")
    numbers = ["estimate", "conf_low", "conf_high"]
    added = tidy(screen, conf_int=True).set_index("term").filter(regex="(^|:)g", axis=0)
    assert len(added) >= 2
    assert_allclose(
        added[numbers], tidy(whole, conf_int=True).set_index("term").loc[added.index, numbers], rtol=1e-5
    )
    assert_allclose(table(screen, include="g")[numbers], table(whole, include="g")[numbers], rtol=1e-5)


def test_tables_agree_with_intervals_tests_and_crude_fits(fit, table):
    m = fit()
    rows = table(m, crude=True).set_index(["model", "term"]).sort_index(kind="stable")
    limits = ["conf_low", "conf_high"]
    assert_allclose(rows.loc[("Adjusted", "g"), limits], np.exp(confint(m, "g")), rtol=1e-5)
    assert_allclose(rows.loc[("Crude", "g"), limits], np.exp(confint(fit("g"), "g")), rtol=1e-5)
    tests = anova(m, test=None if m.is_profiled else "Wald")
    assert_allclose(rows.loc[("Adjusted", "g"), "p_term"], tests.iloc[-1, -1], rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*ward is estimated as zero")
def test_a_subgroup_is_a_subset(fit, table):
    rows = table(fit(), by="band", include="x").query("stratum == '1'")
    expected = np.exp(confint(fit(subset="band == 1"), "x"))
    assert_allclose(rows[["conf_low", "conf_high"]], expected, rtol=1e-5)


def test_update_and_nested_tests(fit, kind):
    m, smaller = fit(), fit("x + smoke")
    assert_same(update(m, ". ~ . - g"), smaller)
    if not kind.endswith("glm_nb"):  # Its sequential tests hold θ fixed.
        assert_allclose(anova(smaller, m).iloc[-1, -1], anova(m).iloc[-1, -1], rtol=1e-6)
    with pytest.raises(RglmError, match="not nested"):
        anova(fit("age"), m)
    with pytest.raises(RglmError, match="different rows"):
        anova(smaller, fit(f"{TERMS} + I(gap^2)"))


def test_row_order_does_not_matter(fit):
    assert_same(fit(change=lambda table: table.sample(frac=1, random_state=1)), fit())


def test_the_kind_of_table_does_not_matter(fit):
    pl = pytest.importorskip("polars")
    assert_same(fit(change=lambda table: pl.DataFrame(table.to_dict("list"))), fit())


def test_shifting_and_rescaling_a_column_only_rescales_its_estimate(fit):
    moved = fit(change=lambda table: table.assign(x=1e6 + 1e3 * table.x))
    assert_allclose(confint(moved, "x") * 1e3, confint(fit(), "x"), rtol=1e-5)


def test_missing_values_are_left_out_and_counted(fit):
    m = fit("g + gap")
    assert m.rows.outcome.count == 320
    assert "40 observations deleted" in str(summary(m))
    assert_same(m, fit("g + gap", subset="!is.na(gap)"))
    with pytest.raises(RglmError, match="40 of gap"):
        fit("x + gap", na_action="fail")


def test_an_offset_is_a_known_coefficient(fit):
    assert_allclose(confint(fit(offset="0.25 * x"), "x") + 0.25, confint(fit(), "x"), rtol=1e-5)


def test_an_aliased_column_is_explained(fit):
    with pytest.warns(RglmWarning, match="aliased"):
        m = fit(f"{TERMS} + I(2 * smoke)")
    assert np.isnan(coef(m).iloc[-1])
    assert_allclose(confint(m).dropna(), confint(fit()), rtol=1e-5)


def test_it_is_frozen_and_survives_pickling(fit, table, imputed):
    before = [part.copy() for part in imputed]
    m = fit(f"{TERMS} + ns(age, 2)", lambda part: part.assign(note="Secret"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        m.call = None
    saved = pickle.dumps(m)
    assert b"Secret" not in saved
    pd.testing.assert_frame_equal(table(pickle.loads(saved), crude=True), table(m, crude=True))
    assert all(map(pd.DataFrame.equals, before, imputed))


def test_what_it_cannot_give_is_refused_with_the_reason(fit, kind):
    m = fit()
    assert isinstance(m.goodness, Lacks) == (kind in ("geeglm", "svyglm") or kind not in SINGLE)
    assert isinstance(m.means, Lacks) == kind.endswith("clogit")
    calls = [(getattr(rglm, name), needs) for name, needs in NEEDS.items()]
    calls += [(attrgetter(field), {"goodness"}) for field in ("aic", "deviance", "null_deviance")]
    calls += [(lambda m: rglm.standardize(m, "smoke"), {"means"})]
    if not kind.endswith("glm_nb"):
        calls += [(rglm.risk_differences, {"means"})]
    if not kind.endswith(("glm_nb", "polr", "multinom")):
        calls += [(rglm.roc, {"means", "own_frame"})]
    for function, needs in calls:
        if reasons := [part.reason for need in needs if isinstance(part := getattr(m, need), Lacks)]:
            with pytest.raises(RglmError) as error:
                function(m)
            assert any(reason in str(error.value) for reason in reasons)
        else:
            assert function(m) is not None


def test_its_statistics_are_plain_floats(fit):
    """NumPy's own would print as np.float64(...)."""
    m = fit()
    statistics = [getattr(m, name, 0.0) for name in ("deviance", "null_deviance", "aic")]
    assert {type(value) for value in statistics} == {float}
