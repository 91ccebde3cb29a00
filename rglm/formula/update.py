"""A formula changed by another, as R's update.formula."""

from rglm.errors import RglmError, warn
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula, substitute
from rglm.formula.terms import expand, has_dot


def update_formula(old: Formula, new: str | Formula) -> Formula:
    """`new`, with each dot replaced by that side of `old`, and the terms written out one by one."""
    change = parse_formula(new)
    if has_dot(old):
        raise RglmError(f"The dot in {old} must be expanded, by fitting the model, before it is updated.")
    response = change.response or old.response
    if change.response is not None and old.response is not None:
        response = substitute(change.response, {".": old.response})
    terms = expand(Formula(response, substitute(change.right, {".": old.right})))
    # Writing the terms out removes the cause of a caution, such as age^2, so the fit would not raise it.
    for caution in terms.cautions:
        if caution not in expand(old).cautions:
            warn(caution)
    return terms.with_terms(terms.terms)
