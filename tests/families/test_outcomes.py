import numpy as np
import pandas as pd
import pytest

from rglm import Gamma, RglmError, RglmWarning, anova, binomial, coef, glm, load_data, poisson, quasi, summary

BIRTHS = load_data("birthwt")


def labelled(event, other, **categorical):
    labels = BIRTHS.low.map({1: event, 0: other})
    return BIRTHS.assign(y=pd.Categorical(labels, **categorical) if categorical else labels)


@pytest.mark.parametrize(
    ("event", "other", "categorical"),
    [
        ("Yes", "no", {}),
        ("Y", "N", {}),
        ("1", "0", {}),
        ("1.0", "0.0", {}),
        ("Cases", "Controls", {}),
        ("1. Yes", "0. No", {}),
        ("1. Yes", "2. No", {"ordered": False}),
        ("[1] dead", "[0] alive", {}),
        ("Yes (1)", "No (5)", {}),
        ("Yes, diagnosed", "No, never", {}),
        ("case", "control", {}),
        ("Positive", "negative", {"ordered": False}),
        ("case", "control", {"ordered": False}),
        ("died", "survived", {"categories": ["survived", "died"]}),
        ("yes", "no", {"categories": ["unused", "no", "yes"], "ordered": True}),
    ],
)
def test_the_event_is_read_from_labels_or_order_and_printed(event, other, categorical):
    model = glm("y ~ smoke", binomial, labelled(event, other, **categorical))
    np.testing.assert_allclose(coef(model), coef(glm("low ~ smoke", binomial, BIRTHS)))
    assert f"Modelled event: y = {event} (59 of 189)" in repr(summary(model))


@pytest.mark.parametrize(
    ("event", "other", "categorical"),
    [
        ("died", "survived", {}),
        ("died", "survived", {"ordered": False}),
        ("Dead", "alive", {"ordered": False}),
        ("yes", "no", {"categories": ["yes", "no"]}),
        ("case", "control", {"ordered": True}),
        ("1. Yes", "2. No", {"ordered": True}),
        ("Died", "Survived", {"ordered": True}),
        ("Tot", "Lebend", {"categories": ["Tot", "Lebend"], "ordered": True}),
        ("Case", "Non-case", {"ordered": True}),
        ("0. Yes", "1. No", {}),
        ("2: dead", "1: alive", {}),
        ("Disease", "No disease", {"ordered": True}),
        ("Pos", "Neg", {"categories": ["Pos", "Neg"]}),
        ("non-survivor", "survivor", {}),
    ],
)
def test_an_event_in_doubt_is_refused_with_the_way_to_name_it(event, other, categorical):
    with pytest.raises(RglmError, match=f'y == "{event}" ~'):
        glm("y ~ smoke", binomial, labelled(event, other, **categorical))


@pytest.mark.parametrize("function", ["factor", "ordered"])
def test_the_formula_may_give_the_order(function):
    data = labelled("severe", "mild", ordered=True)
    model = glm(f'{function}(y, levels = c("mild", "severe")) ~ smoke', binomial, data)
    np.testing.assert_allclose(coef(model), coef(glm("low ~ smoke", binomial, BIRTHS)))
    with pytest.raises(RglmError, match="either could be the event"):
        glm(f"{function}(y) ~ smoke", binomial, data)


@pytest.mark.parametrize(
    ("outcome", "family", "message"),
    [
        ("I(low + 1)", binomial, r"outside 0 to 1 \(2, in 59 rows\)"),
        ("I(0 * low)", binomial, "no events"),
        ("age > 0", binomial, "only events"),
        ("factor(race)", binomial, "3 values"),
        ("cbind(low, ptl - 1)", binomial, "ptl - 1 in the outcome .* is negative"),
        ("cbind(low, ptl)", poisson, "2 columns"),
        ("I(ptl - 1)", poisson, "negative values"),
        ("ptl", Gamma, "zero or negative"),
        ("factor(race)", poisson, "holds labels"),
        ("ordered(10 * low + 10)", poisson, "holds labels"),
        ("I(low + 9 * (age > 40))", binomial, r"\) == 1 ~ \.\.\., or give"),
        ("low", None, "no family"),
        ("I(low + 1)", None, "no family"),
    ],
)
def test_what_a_family_cannot_model_is_refused(outcome, family, message):
    with pytest.raises(RglmError, match=message):
        glm(f"{outcome} ~ smoke", family, BIRTHS)


@pytest.mark.parametrize(
    "outcome", ["factor(y, levels = c('alive', 'dead'))", "relevel(y, 'alive')", "cut(low, c(-1, 0, 1))"]
)
def test_an_order_stated_in_the_formula_is_a_choice(outcome):
    model = glm(f"{outcome} ~ smoke", binomial, labelled("dead", "alive"))
    np.testing.assert_allclose(coef(model), coef(glm("low ~ smoke", binomial, BIRTHS)))


@pytest.mark.parametrize(
    ("event", "other", "stray"), [(1, 0, "unknown"), ("Yes", "No", "."), ("y", "n", "z")]
)
def test_a_third_value_gets_a_subset_that_can_be_pasted(event, other, stray):
    data = labelled(event, other).astype({"y": object})
    data.loc[data.age > 34, "y"] = stray
    with pytest.raises(RglmError, match=f'y == "{event}" ~') as caught:
        glm("y ~ smoke", binomial, data)
    model = glm("y ~ smoke", binomial, data, subset=str(caught.value).split("subset='")[1].split("'")[0])
    np.testing.assert_allclose(coef(model), coef(glm("low ~ smoke", binomial, BIRTHS, subset="age <= 34")))


@pytest.mark.parametrize("outcome", ["y", "y == 1", "y == '1'"])
def test_a_mark_for_missing_is_never_counted_as_no_event(outcome):
    data = labelled("1", "0")
    data.loc[data.age > 34, "y"] = "."
    with pytest.raises(RglmError, match=r"'\.'.*na_values"):
        glm(f"{outcome} ~ smoke", binomial, data)


@pytest.mark.parametrize(("family", "remedy"), [(binomial, "denominators"), (poisson, "offset")])
def test_fractional_counts_warn(family, remedy):
    with pytest.warns(RglmWarning, match=remedy):
        glm("ftv / 7 ~ smoke", family, BIRTHS)


@pytest.mark.parametrize(
    ("family", "message"), [(BIRTHS, "data="), ("logistic", "'binomial'"), (3, "families")]
)
def test_a_wrong_family_argument(family, message):
    with pytest.raises(RglmError, match=message):
        glm("low ~ smoke", family, BIRTHS)


@pytest.mark.parametrize("labels", [["ill", "well"], ["well", "ill"]])
def test_an_arrow_dictionarys_order_of_appearance_does_not_choose_the_event(labels):
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"y": arrow.array(labels * 3).dictionary_encode(), "x": range(6)})
    with pytest.raises(RglmError, match="either could be the event"):
        glm("y ~ x", binomial, table)


def test_a_quasi_family_with_a_squared_variance_takes_zeros(recorded):
    model, expected = glm("ftv ~ age + smoke", quasi("log", "mu^2"), BIRTHS), recorded("engine")["zeros"]
    np.testing.assert_allclose(summary(model).coefficients.iloc[:, :2], expected, rtol=1e-6)
    smaller = glm("ftv ~ smoke", model.family, BIRTHS)
    t = summary(model).coefficients.loc["age", "t value"]
    assert anova(smaller, model)["F"][2] == pytest.approx(t**2, rel=0.1)
