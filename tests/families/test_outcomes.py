import numpy as np
import pandas as pd
import pytest

from rglm import Gamma, RglmError, RglmWarning, binomial, coef, glm, load_data, poisson, summary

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
        ("case", "control", {}),
        ("Positive", "negative", {"ordered": False}),
        ("case", "control", {"ordered": False}),
        ("died", "survived", {"categories": ["survived", "died"]}),
        ("severe", "mild", {"categories": ["unused", "mild", "severe"], "ordered": True}),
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
    ],
)
def test_an_event_in_doubt_is_refused_with_the_way_to_name_it(event, other, categorical):
    with pytest.raises(RglmError, match=f'y == "{event}" ~'):
        glm("y ~ smoke", binomial, labelled(event, other, **categorical))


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
        ("low", None, "no family"),
        ("I(low + 1)", None, "no family"),
    ],
)
def test_what_a_family_cannot_model_is_refused(outcome, family, message):
    with pytest.raises(RglmError, match=message):
        glm(f"{outcome} ~ smoke", family, BIRTHS)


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
