import pickle
import random

import pytest

from rglm import RglmError
from rglm.formula.parser import parse_expression, parse_formula
from rglm.formula.syntax import (
    Argument,
    Binary,
    Call,
    Logical,
    Name,
    Null,
    Number,
    Parenthesised,
    Text,
    Unary,
    children,
    deparse,
    deparse_number,
    fold,
    names_in,
    quote_name,
)
from rglm.formula.terms import expand

OPERATORS = ["+", "-", "*", "/", "^", ":", "%%", "%/%", "%in%", "<", ">=", "==", "!=", "&", "&&", "|", "||"]
AWKWARD = [
    "x",
    "a.b",
    "a b",
    "2nd",
    "_x",
    ".5",
    "TRUE",
    "True",
    "if",
    "a`b",
    "a\\b",
    "a\"b'",
    "a\nb",
    "#",
    "आयु",
]


def structure(node):
    """The tree as nested text, in which only the parser's grouping shows."""

    def combine(part, below):
        if isinstance(part, Parenthesised):
            return below[0]
        if isinstance(part, Binary | Unary):
            return f"({part.operator} {' '.join(below)})"
        return f"{part.function}{below}" if children(part) else deparse(part)

    return fold(node, combine)


def random_tree(rng, depth):
    if depth == 0:
        numbers = [0, 1, 2.5, 1e5, 1e-7, 123456.789, float("inf"), float("nan")]
        leaves = [Name(rng.choice(AWKWARD)), Text(rng.choice(AWKWARD)), Number(rng.choice(numbers)), Null()]
        return rng.choice([*leaves, Logical(rng.choice([True, False, None]))])
    first, second = (random_tree(rng, rng.randrange(depth)) for _ in range(2))
    arguments = (Argument(None, first), Argument(rng.choice([None, *AWKWARD]), second))
    return rng.choice(
        [
            *[Binary(rng.choice(OPERATORS), first, second)] * 3,
            Unary(rng.choice("+-!"), first),
            Parenthesised(first),
            Call(rng.choice(AWKWARD), arguments[: rng.randrange(3)]),
        ]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", "(- (^ x 2))"),
        ("2^-k*3", "(* (^ 2 (- k)) 3)"),
        ("a^b^c", "(^ a (^ b c))"),
        ("-1:3", "(: (- 1) 3)"),
        ("0:4/4", "(/ (: 0 4) 4)"),
        ("a*b %in% c", "(* a (%in% b c))"),
        ("a - b - c", "(- (- a b) c)"),
        ("!a == b & c | d", "(| (& (! (== a b)) c) d)"),
        ("a + !b > c & d", "(& (+ a (! (> b c))) d)"),
        ("x<-1", "(< x (- 1))"),
        ("~psu", "psu"),
    ],
)
def test_precedence_is_rs(text, expected):
    assert structure(parse_expression(text)) == expected


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("I(x**2)", "I(x^2)"),
        ("cut(x, [1, 2,], right=False)", "cut(x, c(1, 2), right = FALSE)"),
        ("np.log(x) + splines::ns(x, 3)", "log(x) + ns(x, 3)"),
        ("np.where(x < np.inf, np.maximum(x, 0), np.nan)", "ifelse(x < Inf, pmax(x, 0), NA)"),
        ("Q('pack years')", "`pack years`"),
        ("c(1e3, 0x10, 2L, .5, 5.)", "c(1000, 16, 2, 0.5, 5)"),
        ("x == 'caf\\u00e9'", 'x == "café"'),
        ("a +  # the exposure\n\u00a0b", "a + b"),
        ("np.std(x) + np.log", "np.std(x) + np.log"),
    ],
)
def test_other_spellings(written, meant):
    assert deparse(parse_expression(written)) == meant


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("y ~ I(sex = 1)", "Write =="),
        ("status = 1 ~ x", "Write =="),
        ("y ~ I(a and b)", "Write &"),
        ("y ~ I(a or b)", "Write |"),
        ("y ~ I(not a)", "Write !"),
        ("y ~ I(a in [1])", "%in%"),
        ("y ~ I(a => 1)", ">="),
        ("y ~ I(a % 2)", "%%"),
        ("y ~ I(a // 2)", "%/%"),
        ("y ~ I(1 < a < 3)", "Join them with &"),
        ("y ~ I(a == “x”)", "straight"),
        ("y ~ a – 1", "plain minus"),
        ("y ~ a\u200b", "invisible"),
        ("y ~ df$x", "data="),
        ("y ~ df['x']", "data="),
        ("y ~ pack years + b", "`pack years`"),
        ("y ~ 2nd dose", "`2nd dose`"),
        ("y ~ visit# + b", "backticks"),
        ("y ~ Hmisc::cut2(x)", "env="),
        ("y ~ a, b", "Join terms with +"),
        ("y ~ a ~ b", "one ~"),
        ("y ~ I(a == 'x)", "never closed"),
        ("y ~ a)", "closes no bracket"),
        ("y ~ a +", "ends too soon"),
        ("y ~", "~ 1"),
        ("y = a + b", "no ~"),
        ("", "no ~"),
        (["y", "x"], "not a list"),
        (None, "must be text"),
    ],
)
def test_a_slip_gets_its_remedy(text, remedy):
    with pytest.raises(RglmError) as error:
        parse_formula(text)
    assert remedy in str(error.value)


def test_an_error_points_at_the_place():
    with pytest.raises(RglmError) as error:
        parse_formula("喫煙 ~\nlog(age + smoke")
    assert str(error.value).splitlines()[1:] == ["    喫煙 ~ log(age + smoke", "              ^"]


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (100000, "1e+05"),
        (123456, "123456"),
        (10000, "10000"),
        (0.0001, "1e-04"),
        (0.001, "0.001"),
        (0.1 + 0.2, "0.3"),
        (-1 / 3, "-0.333333333333333"),
        (1234567890123456, "1234567890123456"),
        (1e15 + 2, "1e+15"),
        (1e-300, "1e-300"),
        (-0.0, "0"),
        (float("-inf"), "-Inf"),
    ],
)
def test_numbers_print_as_in_r(x, text):
    assert deparse_number(x) == text


def test_names_are_quoted_only_where_needed():
    assert [quote_name(name) for name in ["a.b_1", "आयु", "a b", "2nd", "NA"]] == [
        *("a.b_1", "आयु", "`a b`", "`2nd`", "`NA`")
    ]


def test_names_in_lists_each_column_once():
    assert names_in(parse_expression("log(b, base = a) + b * 'c' + `d e`")) == ("b", "a", "d e")


def test_a_printed_tree_parses_back_to_itself():
    rng = random.Random(1)
    for _ in range(1500):
        tree = random_tree(rng, 6)
        parsed = parse_expression(deparse(tree))
        assert structure(parsed) == structure(tree)
        assert parse_expression(deparse(parsed)) == parsed == pickle.loads(pickle.dumps(parsed))


def test_any_text_parses_or_is_refused():
    rng = random.Random(2)
    pieces = [
        *OPERATORS,
        *AWKWARD,
        *"()[],=~.!'\"`\\ \n$019eLx\0\ud800²“",
        "I(",
        "offset(",
        "strata(",
        "::",
        "NA",
    ]
    accepted = 0
    for _ in range(6000):
        text = rng.choice(["", "y ~ ", "y ~ x"]) + "".join(rng.choices(pieces, k=rng.randrange(6)))
        try:
            formula = expand(parse_formula(text), ["x", "z"]).formula
        except RglmError:
            continue
        accepted += 1
        assert str(parse_formula(str(formula))) == str(formula)
    assert accepted > 300
