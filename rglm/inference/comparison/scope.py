"""Which terms may leave or enter a model. A term is the set of its variables: a:b is b:a."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from rglm.errors import RglmError, listing, suggestion
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula, Parenthesised, join
from rglm.formula.terms import Terms, expand
from rglm.formula.update import update_formula

Term: TypeAlias = frozenset[str]
TermScope: TypeAlias = str | Formula | Iterable[str]


def labelled(terms: Terms) -> dict[Term, str]:
    return dict(zip(map(frozenset, terms.terms), terms.labels, strict=True))


def names_terms(scope: TermScope) -> bool:
    """Whether a scope is a list of terms, to be taken as it stands, rather than a formula."""
    return not isinstance(scope, Formula) and not (isinstance(scope, str) and "~" in scope)


def read_scope(model: Terms, scope: TermScope) -> Terms:
    """The terms of a formula in which the dot is the model, or of a list of terms."""
    if isinstance(scope, Formula) or (isinstance(scope, str) and not names_terms(scope)):
        terms = expand(update_formula(model.formula, scope))
        if set(terms.bars) - set(model.bars):
            raise RglmError(
                "Random effects are not added or dropped one by one. Compare two fits with anova()."
            )
        return terms
    labels = list(scope) if isinstance(scope, Iterable) and not isinstance(scope, str) else [scope]
    if not labels or not all(isinstance(label, str) for label in labels):
        raise RglmError(f'scope must be a formula such as "~ . + age", or a list of terms, not {scope!r}.')
    listed = Formula(None, join("+", [parse_formula(f"~ {text}").right for text in labels]))
    return read_scope(replace(model, bars=()), listed)


def require_present(model: Terms, wanted: Terms, argument: str) -> None:
    present = labelled(model)
    if absent := [label for term, label in labelled(wanted).items() if term not in present]:
        raise RglmError(
            f"{argument} has {listing(absent)}, which the model lacks.{suggestion(absent[0], model.labels)} "
            f"Its terms are {listing(model.labels, 12) or 'the intercept alone'}."
        )


def droppable(model: Terms) -> dict[Term, str]:
    """The terms that no interaction contains."""
    terms = labelled(model)
    return {term: label for term, label in terms.items() if not any(term < other for other in terms)}


def addable(model: Terms, upper: Terms) -> dict[Term, str]:
    """The terms of `upper` that the model lacks, other than interactions of those."""
    present = labelled(model)
    absent = {term: label for term, label in labelled(upper).items() if term not in present}
    return {term: label for term, label in absent.items() if not any(other < term for other in absent)}


def with_added(model: Terms, terms: Iterable[Term], upper: Terms) -> Formula:
    """The model's formula with these terms of `upper`."""
    parts = [
        join(":", [Parenthesised(node) for label, node in upper.variables.items() if label in term])
        for term in terms
    ]
    whole = expand(Formula(model.response, join("+", [model.formula.right, *parts])))
    return whole.with_terms(whole.terms)


def without(model: Terms, term: Term) -> Formula:
    return model.with_terms(other for other in model.terms if frozenset(other) != term)
