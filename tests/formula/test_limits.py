import copy
import pickle

import pytest

from rglm import RglmError
from rglm.formula.parser import parse_formula
from rglm.formula.terms import expand
from rglm.formula.update import update_formula


def names(count, operator):
    return operator.join(f"v{i}" for i in range(count))


@pytest.mark.parametrize(
    ("right", "count"),
    [
        (names(10_000, " + "), 10_000),
        (f"I({names(3000, ' + ')})", 1),
        ("(a + b * " * 200 + "c" + ")" * 200, 5),
        ("log(1 + 2 * -" * 200 + "x" + ")" * 200, 1),
        (f"({names(140, ' + ')})^2", 9870),
        ("(a + b)^1e+300", 3),
    ],
    ids=["terms", "operands", "brackets", "calls", "pairs", "power"],
)
def test_a_formula_at_the_limits_works(right, count):
    formula = parse_formula(f"y ~ {right}")
    terms = expand(formula)
    assert len(terms.terms) == count
    assert str(formula) == f"y ~ {right}"
    assert {pickle.loads(pickle.dumps(formula)), copy.deepcopy(formula)} == {formula}
    assert len(expand(update_formula(formula, ". ~ .")).terms) == count


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(" * 201 + "x" + ")" * 201, "200 deep"),
        ("log(" * 50_000, "200 deep"),
        (names(10_001, "+"), "terms; the limit is 10,000"),
        (names(40, "*"), "terms; the limit is 10,000"),
        (f"({names(500, '+')})^5", "terms; the limit is 10,000"),
        ("x" * 1_000_001, "the limit is 1,000,000"),
    ],
    ids=["brackets", "calls", "sum", "product", "power", "length"],
)
def test_a_formula_past_a_limit_is_refused_briefly(right, message):
    with pytest.raises(RglmError, match=message) as error:
        expand(parse_formula(f"y ~ {right}"))
    assert len(str(error.value)) < 400
