import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import (
    AIC,
    Anova,
    RglmError,
    RglmWarning,
    add1,
    anova,
    binomial,
    drop1,
    glance,
    glm,
    glm_nb,
    load_data,
    nobs,
    quasipoisson,
    step,
    tidy,
    update,
)
from rglm.inference.comparison.drop_add import criterion

FAMILIES = {
    "binomial()": binomial,
    "binomial(link='probit')": binomial("probit"),
    "poisson()": rglm.poisson,
    "quasipoisson()": quasipoisson,
    "quasibinomial()": rglm.quasibinomial,
    "gaussian()": rglm.gaussian,
    "gaussian(link='log')": rglm.gaussian("log"),
    "Gamma(link='log')": rglm.Gamma("log"),
    "inverse.gaussian(link='log')": rglm.inverse_gaussian("log"),
    "negative.binomial(3)": rglm.negative_binomial(3),
}
# The random models have aliased columns, and F tests of families without a dispersion.
random_models = pytest.mark.filterwarnings("ignore::rglm.RglmWarning")


@pytest.fixture(scope="module")
def simulated(recorded):
    return pd.DataFrame(recorded("selection")["data"])


@pytest.fixture(scope="module")
def cases(recorded, simulated):
    def fit(case):
        arguments = {"data": simulated, "vcov": "model", **(case["arguments"] or {})}
        if case["family"] == "nb":
            return glm_nb(case["formula"], **arguments)
        return glm(case["formula"], FAMILIES[case["family"]], **arguments)

    with warnings.catch_warnings(action="ignore", category=RglmWarning):
        return [(fit(case), case) for case in recorded("selection")["cases"]]


@pytest.fixture
def births():
    data = load_data("birthwt")
    return data.assign(bmi=(data.lwt / 5).mask(data.index % 9 == 0))


def assert_same_table(table, expected, case):
    name = f"{case['formula']}, {case['family']}, {case['arguments']}, {case['scope']}"
    assert [list(table.index), *table.columns] == [expected["rows"], *list(expected)[1:]], name
    for column in table:
        assert_allclose(table[column], expected[column], rtol=1e-6, atol=1e-7, err_msg=f"{column}: {name}")


@random_models
def test_drop1_is_rs(cases):
    for model, case in cases:
        assert_same_table(drop1(model, test=case["test"], k=case["k"]), case["drop1"], case)


@random_models
def test_add1_is_rs(cases):
    for model, case in cases:
        if "add1" in case:
            assert_same_table(add1(model, case["scope"], test=case["test"], k=case["k"]), case["add1"], case)


@pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")
def test_Anova_is_cars(cases):
    for model, case in cases:
        for statistic, expected in case.get("Anova", {}).items():
            assert_same_table(Anova(model, case["type"], statistic), expected, case)


@random_models
def test_step_is_rs(cases):
    for model, case in cases:
        if expected := case.get("step"):
            chosen = step(model, case["scope"], direction=case["direction"], k=case["k"], trace=0)
            assert criterion(chosen, case["k"]) == pytest.approx(expected["aic"], rel=1e-8), case["formula"]
            # x, b and copy can stand in for each other, and rounding error decides R's choice among them.
            if "copy" not in case["formula"] + case["scope"]:
                assert chosen.formula == expected["formula"]


@pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")
def test_tidy_glance_and_theta_are_rs(cases):
    for model, case in cases:
        table, expected = tidy(model), pd.DataFrame(case["tidy"])
        assert list(table) == [name.replace(".", "_") for name in expected]
        table = table.set_index("term").loc[expected.pop("term")]
        assert_allclose(table, expected, rtol=1e-5, atol=1e-9, err_msg=case["formula"])
        if "theta" in case:
            assert_allclose([model.theta, model.SE_theta], case["theta"], rtol=1e-4)
        else:
            assert list(glance(model)) == [name.replace(".", "_") for name in case["glance"]]
            assert_allclose(glance(model).iloc[0], np.array(list(case["glance"].values()), float), rtol=1e-8)


def test_tables_print_as_in_r(recorded, simulated, capsys):
    printed = recorded("selection")["printed"]
    m, q = (
        glm("event ~ x + z + f * g", binomial, simulated),
        glm("visits ~ x * b + f", quasipoisson, simulated),
    )
    step(m, "~ . + b + u")
    shown = {
        "drop1": drop1(m, test="Rao"),
        "add1": add1(q, "~ . + z + x:f", test="F"),
        "Anova": Anova(q, test_statistic="F"),
        "step": capsys.readouterr().out,
    }
    for name, table in shown.items():
        assert str(table).rstrip() == printed[name].rstrip()


def test_scopes_may_be_lists_formulas_or_bounds(births):
    m = glm("low ~ age + smoke * ui", binomial, births)
    assert list(drop1(m, ["ui:smoke", "age"]).index[1:]) == ["age", "smoke:ui"]
    assert list(drop1(m, "~ .").index[1:]) == ["age", "smoke", "ui", "smoke:ui"]
    assert list(add1(m, "~ .^2").index[1:]) == ["age:smoke", "age:ui"]
    assert list(add1(m, ["ht", "ht:age"]).index[1:]) == ["ht", "ht:age"]
    assert step(m, {"lower": "~ age"}, k=50, trace=0).formula == "low ~ age"
    assert step(m, k=50, trace=0).formula == "low ~ 1"
    assert step(m, k=50, steps=1, trace=0).formula == "low ~ age + smoke + ui"
    assert list(drop1(glm("low ~ 1", binomial, births), test="LRT").index) == ["<none>"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: drop1(m, "smok"), "Did you mean 'smoke'"),
        (lambda m: drop1(m, 3), "scope must be"),
        (lambda m: add1(m, "~ ."), "no term"),
        (lambda m: add1(m, "~ . + weight"), "weight"),
        (lambda m: drop1(m, k=-1), "penalty"),
        (lambda m: step(m, {"lower": "~ ht"}), "lower scope has ht"),
        (lambda m: step(m, direction="up"), "backward"),
        (lambda m: step(update(m, family=rglm.quasibinomial)), "quasibinomial model has none"),
        (lambda m: step(update(m, vcov="HC0")), "robust"),
        (lambda m: step(update(m, method="firth")), "Firth"),
        (lambda m: Anova(m, m), "anova"),
        (lambda m: Anova(m, type=1), "type=1"),
    ],
)
def test_refusals(births, call, message):
    with pytest.raises(RglmError, match=message):
        call(glm("low ~ age + smoke", binomial, births))


def test_add1_compares_on_the_rows_complete_for_every_term(births):
    m = glm("low ~ age", binomial, births)
    with pytest.warns(RglmWarning, match="bmi is missing in 21 .* 168 rows"):
        table = add1(m, "~ . + log(bmi) + smoke", test="LRT")
    assert_allclose(table, add1(update(m, subset="!is.na(bmi)"), "~ . + log(bmi) + smoke", test="LRT"))


def test_step_keeps_to_one_set_of_rows(births):
    m = glm("low ~ age + smoke", binomial, births, subset="race != 2")
    with pytest.raises(RglmError, match="bmi is missing") as refusal:
        step(m, "~ . + bmi")
    complete = eval(str(refusal.value).split(": ")[-1])
    chosen = step(update(m, "~ . + bmi"), k=50, trace=0)
    assert chosen.formula == "low ~ 1"
    assert nobs(chosen) == nobs(step(complete, "~ . + bmi", trace=0)) < nobs(m)
    assert nobs(update(chosen, "~ . + age")) == nobs(m)


def test_a_saved_model_takes_its_table_as_data(births):
    m = glm("low ~ age + smoke", binomial, births, subset="race != 2")
    saved, scope = pickle.loads(pickle.dumps(m)), "~ . + ht + ns(lwt, 3)"
    with pytest.raises(RglmError, match="data="):
        add1(saved, scope)
    assert_allclose(add1(saved, scope, data=births), add1(m, scope))
    assert add1(m, scope).AIC.iloc[-1] == pytest.approx(AIC(update(m, "~ . + ns(lwt, 3)")))
    assert step(saved, scope, trace=0, data=births).formula == step(m, scope, trace=0).formula


@pytest.mark.parametrize(
    "arguments", [{}, {"family": quasipoisson}, {"vcov": "HC1"}, {"method": "firth"}, {"cluster": "age"}]
)
def test_every_route_to_a_test_agrees_with_anova(births, arguments):
    small = glm("low ~ smoke + lwt", **{"family": binomial, "data": births} | arguments)
    large = update(small, "~ . + factor(race)")
    expected = anova(small, large, test="LRT").iloc[-1, -1]
    assert drop1(large, test="LRT").iloc[-1, -1] == pytest.approx(expected)
    assert Anova(large).iloc[-1, -1] == pytest.approx(expected)
    if "family" not in arguments:  # add1 scales by the smaller model's dispersion.
        assert add1(small, "factor(race)", test="LRT").iloc[-1, -1] == pytest.approx(expected)
    assert ("Wald" in drop1(large).heading) == ("Wald" in Anova(large).heading) == (large.likelihood is None)


@pytest.mark.parametrize("family", [rglm.poisson, rglm.gaussian])
@pytest.mark.filterwarnings("ignore:The counts of .* are overdispersed")
def test_freq_is_the_expanded_rows(simulated, family):
    counted = glm("visits ~ x * f + g", family, simulated, freq="w")
    expanded = glm("visits ~ x * f + g", family, simulated.loc[simulated.index.repeat(simulated.w)])
    for table in (
        lambda m: drop1(m, test="LRT"),
        lambda m: add1(m, "~ . + ns(z, 3)", test="Rao"),
        lambda m: Anova(m, test_statistic="F"),
        glance,
    ):
        assert_allclose(table(counted), table(expanded), rtol=1e-7)


def test_separation_leaves_likelihood_ratio_tests_and_no_wald_test(births):
    births["rare"] = (births.index % 20 == 0) * births.low
    with pytest.warns(RglmWarning, match="Separation"):
        m = glm("low ~ rare + age", binomial, births)
    smaller = glm("low ~ age", binomial, births)
    assert drop1(m).Deviance["rare"] == pytest.approx(smaller.deviance)
    assert add1(smaller, "rare").Deviance["rare"] == pytest.approx(m.deviance)
    assert Anova(m, test_statistic="Wald").Chisq.isna().tolist() == [True, False]
    with pytest.warns(RglmWarning, match="Separation"):
        step(smaller, "~ . + rare", trace=0)


def test_an_aliased_term_has_no_degrees_of_freedom(simulated):
    with pytest.warns(RglmWarning):
        m = glm("event ~ x + b + copy + f", binomial, simulated)
    for statistic in ("LR", "Wald"):
        table = Anova(m, test_statistic=statistic)
        assert table.Df.tolist() == [0, 0, 0, 2]
        assert table["Pr(>Chisq)"].isna().tolist() == [True, True, True, False]


def test_a_dropped_term_comes_back_as_it_was_fitted(births, capsys):
    m = glm("low ~ age + ftv + ptl + smoke", binomial, births)
    step(m, direction="both")
    before = capsys.readouterr().out
    births["ftv"] = births.low + births.age / 10
    for model in (m, pickle.loads(pickle.dumps(m))):
        step(model, direction="both")
        assert capsys.readouterr().out == before
    assert "+ ftv" in before
