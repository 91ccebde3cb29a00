"""The syntax of random effects: `(1 | g)`, `(1 | a/b)`, `(1 | a:b)`, `(x | g)` and `(x || g)`."""

from typing import TypeGuard

from rglm.formula.syntax import CONDITIONS, Binary, Call, Name, Node, Unary, unbracket

_AS_CATEGORIES = ("factor", "as.factor")


def is_random(node: Node) -> TypeGuard[Binary]:
    """Whether a bar stands between terms and clusters. With a condition on either side it is an 'or'."""
    if not isinstance(node, Binary) or node.operator not in ("|", "||"):
        return False
    sides = unbracket(node.left), unbracket(node.right)
    return not any(
        (isinstance(side, Binary | Unary) and side.operator in CONDITIONS)
        or (isinstance(side, Call) and side.function == "is.na")
        for side in sides
    )


def groupings(node: Node) -> list[tuple[Node, ...]]:
    """The identifiers of each level that the right of a bar names. As in lme4, a/b is b:a and a."""
    node = unbracket(node)
    match node:
        case Binary("/", outer, inner):
            above = groupings(outer)
            return [*((*each, *above[0]) for each in groupings(inner)), *above]
        case Binary(":", left, right):
            return [(*first, *second) for first in groupings(left) for second in groupings(right)]
        case Binary("+", left, right):
            return [*groupings(left), *groupings(right)]
        case Call(function, (argument,)) if function in _AS_CATEGORIES and isinstance(argument.value, Name):
            return [(argument.value,)]
    return [(node,)]
