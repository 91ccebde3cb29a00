import warnings

import pytest

from rglm import RglmError, RglmWarning
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import deparse
from rglm.formula.terms import expand
from rglm.formula.update import update_formula


def terms_of(text, columns=()):
    return expand(parse_formula(text), columns)


def test_printing_terms_and_update_are_rs(recorded):
    sample = recorded("formulas")
    for case in sample["cases"]:
        terms = terms_of(case["formula"], list(sample["data"]))
        assert str(parse_formula(case["formula"])) == case["printed"]
        assert (list(terms.labels), terms.intercept) == (case["labels"], case["intercept"])
        if case["change"]:
            with warnings.catch_warnings(action="ignore", category=RglmWarning):
                ours = expand(update_formula(terms.formula, case["change"]))
            theirs = terms_of(case["updated"])
            assert str(ours.formula) == str(theirs.formula) or "|" in case["updated"]
            assert (ours.labels, ours.intercept) == (theirs.labels, theirs.intercept)


@pytest.mark.parametrize(
    ("right", "intercept"),
    [("a - 1", False), ("0 + a + 1", True), ("a - 0", True), ("a - (b - 1)", True), ("a:(0 + b)", False)],
)
def test_the_last_word_on_the_intercept_counts(right, intercept):
    assert terms_of(f"y ~ {right}").intercept is intercept


def test_the_dot_is_every_column_that_the_outcome_does_not_use():
    terms = terms_of("cbind(y, n - y) ~ . - id", ["id", "y", "pack years", "n", "a"])
    assert str(terms.formula) == "cbind(y, n - y) ~ (id + `pack years` + a) - id"
    assert (terms.labels, list(terms.removed)) == (("`pack years`", "a"), ["id"])
    assert terms_of("y ~ .", ["y"]).labels == ()


def test_offsets_and_strata_are_kept_out_of_the_terms():
    terms = terms_of("y ~ (offset(log(t)) + a) * b + strata(set, sex) - 1")
    assert terms.labels == ("a", "b", "a:b")
    assert [deparse(node) for node in terms.offsets + terms.strata] == ["log(t)", "set", "sex"]
    assert str(terms.with_terms([("b",)])) == "y ~ b + strata(set, sex) + offset(log(t)) - 1"


@pytest.mark.parametrize(
    ("right", "labels", "caution"),
    [
        ("age + age^2", ("age",), "I(age^2)"),
        ("a + y", ("a",), "outcome y"),
        ("smoke + bmi > 30", ("smoke + bmi > 30",), "one variable"),
    ],
)
def test_what_r_reads_otherwise_than_meant_has_a_caution(right, labels, caution):
    terms = terms_of(f"y ~ {right}")
    assert terms.labels == labels
    assert len(terms.cautions) == 1
    assert caution in terms.cautions[0]


@pytest.mark.parametrize("right", ["(a + b)^2", "bmi > 30", "a + (b + c > 1)", "I(a^2) + I(a | b)", "a:y"])
def test_no_false_alarm(right):
    assert terms_of(f"y ~ {right}").cautions == ()


@pytest.mark.parametrize(
    ("right", "remedy"),
    [
        ("age/10", "I(age/10)"),
        ("age*1", "I(age * 1)"),
        ("age - 50", "I(x - 50)"),
        ("age^0.5", "I(age^0.5)"),
        ("'pack years'", "`pack years`"),
        ("x | id", "outside brackets"),
        ("x:(1 | id)", "cannot be part of an interaction"),
        ("(0 | id)", "no effect before the bar"),
        ("(offset(t) | id)", "only 1, 0 and terms"),
        ("a:offset(t)", "Add it with +"),
        ("a*strata(s)", "Add it with +"),
        ("offset(a, b)", "one argument"),
    ],
)
def test_what_cannot_be_a_term_is_refused(right, remedy):
    with pytest.raises(RglmError) as error:
        terms_of(f"y ~ {right}")
    assert remedy in str(error.value)


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ a*b", "~ . - a:b", "y ~ a + b"),
        ("y ~ a", "log(.) ~ . - a", "log(y) ~ 1"),
        ("y + z ~ a", ".*2 ~ .", "(y + z) * 2 ~ a"),
        ("y ~ a - 1", ". ~ . - a", "y ~ 1 - 1"),
        ("y ~ (a > 1) + b", ". ~ . + c", "y ~ (a > 1) + b + c"),
        ("y ~ offset(t) + a", ". ~ . - offset(t)", "y ~ a"),
    ],
)
def test_update(old, change, new):
    assert str(update_formula(parse_formula(old), change)) == new


def test_update_warns_of_what_it_simplifies_away():
    with pytest.warns(RglmWarning, match=r"I\(age\^2\)"):
        assert str(update_formula(parse_formula("y ~ age"), ". ~ . + age^2")) == "y ~ age"
