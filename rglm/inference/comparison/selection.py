"""Choosing terms: drop1, add1 and step. Every comparison is made on the same rows."""

from collections.abc import Mapping
from math import inf, isfinite

import numpy as np

from rglm.console import format_number, printable
from rglm.errors import RglmError, require_choice, require_whole, warn
from rglm.fit.fit import AnyFit, Fit
from rglm.fit.kind import Solution
from rglm.fit.require import goodness_of, require_fit
from rglm.formula.terms import Terms
from rglm.inference.accessors import check_penalty
from rglm.inference.comparison.anova import choose_test, method_line
from rglm.inference.comparison.anova_table import AnovaTable, anova_table, bartlett_note
from rglm.inference.comparison.complete_rows import complete_rows, refit_on_complete_rows
from rglm.inference.comparison.drop_add import (
    additions,
    comparison,
    criterion,
    deletions,
    missing_from,
    missing_values,
)
from rglm.inference.comparison.scope import (
    Term,
    TermScope,
    addable,
    droppable,
    labelled,
    names_terms,
    read_scope,
    require_present,
    with_added,
    without,
)
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.variance.wording import describe_errors

# A step must lower the criterion by more than rounding error.
_LEAST_GAIN = 1e-7


def drop1(model: Fit, scope: TermScope | None = None, *, test: str | None = None, k: float = 2) -> AnovaTable:
    """The fit without each term in turn.

    Parameters
    ----------
    scope
        The terms to drop, as a formula or a list. The default is those that no interaction contains.
    test
        "LRT" or "Chisq", "F", "Rao" or "Wald"; by default none. A model with robust errors, or without a
        likelihood, always gets Wald tests.
    k
        The AIC's penalty for each parameter.

    Examples
    --------
    >>> drop1(glm("y ~ smoking + hyperlipidemia", binomial, load_data("ihd")), test="LRT")
    Single term deletions
    <BLANKLINE>
    Model:
    y ~ smoking + hyperlipidemia
                   Df Deviance    AIC    LRT  Pr(>Chi)
    <none>              515.94 521.94
    smoking         1   529.17 533.17 13.233 0.0002751 ***
    hyperlipidemia  1   537.88 541.88 21.946 2.804e-06 ***
    ...
    """
    formula = require_fit(model, "drop1").design.formula
    chosen, terms = _choose(model, test, k), droppable(formula)
    if scope is not None:
        require_present(formula, wanted := read_scope(formula, scope), "scope")
        terms = {term: labelled(formula)[term] for term in labelled(wanted)}
    neighbours = deletions(model, terms, chosen)
    heading = _heading("deletions", model, chosen) + bartlett_note(each.inflation for each in neighbours)
    _warn_unless_scaled(model, chosen)
    return anova_table(heading, ["<none>", *terms.values()], comparison(model, neighbours, chosen, k))


def add1(
    model: Fit, scope: TermScope, *, test: str | None = None, k: float = 2, data: object = None
) -> AnovaTable:
    """The fit with each further term in turn.

    Where a new variable has missing values, all the fits, the first too, use the rows that are complete
    for all of them, with a warning.

    Parameters
    ----------
    scope
        A formula such as "~ . + ht + age:smoke" or "~ .^2", of which an interaction is tried only if the
        model has its lower terms; or a list of terms.
    test, k
        As in `drop1`.
    data
        The table that the model was fitted to, if the model has been pickled since.

    Examples
    --------
    >>> add1(glm("y ~ smoking", binomial, load_data("ihd")), "~ . + hyperlipidemia + hypertension")
    Single term additions
    <BLANKLINE>
    Model:
    y ~ smoking
                   Df Deviance    AIC
    <none>              537.88 541.88
    hyperlipidemia  1   515.94 521.94
    hypertension    1   ...
    """
    formula = require_fit(model, "add1").design.formula
    chosen, upper = _choose(model, test, k), read_scope(formula, scope)
    terms = addable(formula, upper)
    if names_terms(scope):
        terms = {term: label for term, label in labelled(upper).items() if term not in labelled(formula)}
    if not terms:
        raise RglmError(f'scope has no term that {formula.formula} lacks. Write one such as "~ . + age".')
    heading = _heading("additions", model, chosen)
    if missing := missing_from(model, terms, upper, data):
        model = model.refit(formula.formula, data=data, where=(complete_rows(model, missing), "TRUE"))
        rows = f"{model.rows.source.size:,} rows"
        warn(f"{missing_values(missing)}, so every fit in this table uses the {rows} that are complete.")
        heading += f"\nOn the {rows} that are complete for every term"
    neighbours = additions(model, terms, upper, chosen, data, model)
    heading += bartlett_note(each.inflation for each in neighbours)
    _warn_unless_scaled(model, chosen)
    return anova_table(heading, ["<none>", *terms.values()], comparison(model, neighbours, chosen, k))


def step(
    model: AnyFit,
    scope: TermScope | Mapping[str, TermScope] | None = None,
    *,
    direction: str | None = None,
    trace: int = 1,
    steps: int = 1000,
    k: float = 2,
    test: str | None = None,
    data: object = None,
) -> AnyFit:
    """Drop or add one term at a time while that lowers the AIC, and return the last model.

    Every model uses the rows of the first. The intervals and p-values of the last take no account of
    the selection.

    Parameters
    ----------
    scope
        The largest model, as a formula in which the dot is the first model; or a dict of the formulas
        "lower" and "upper". The default is the first model.
    direction
        "both", "backward" or "forward". The default is "both" with a scope, and "backward" without.
    trace
        Print each step, unless it is 0.
    steps
        The most steps to take.
    k
        The penalty for each parameter; `log(nobs(m))` gives the BIC.
    test
        A test to print beside each candidate, as in `drop1`. It does not affect the choice.
    data
        The table that the model was fitted to, if the model has been pickled since.

    Examples
    --------
    >>> m = glm("low ~ age + lwt + smoke", binomial, load_data("birthwt"))
    >>> step(m, "~ . + ht + ftv", trace=0).formula
    'low ~ lwt + smoke + ht'
    """
    _require_aic(model, goodness_of(model, "step"))
    chosen = _choose(model, test, k)
    require_choice("direction", direction, (None, "both", "backward", "forward"))
    if chosen == "Wald":
        raise RglmError('step() compares likelihoods, which Wald tests do not use. Use test="LRT".')
    require_whole("steps", steps, 0)
    direction = direction or ("backward" if scope is None else "both")
    kept, upper = _bounds(model.design.formula, scope)
    if direction != "backward":
        _require_complete(model, upper, data)

    current, before = model, inf
    for taken in range(steps + 1):
        formula, aic = current.design.formula, criterion(current, k)
        if trace:
            title = "\nStep" if taken else "Start"
            print(printable(f"{title}:  AIC={format_number(round(aic, 2), 7)}\n{formula.formula}\n"))
        drops = {} if direction == "forward" else droppable(formula)
        drops = {term: label for term, label in drops.items() if term not in kept}
        adds = {} if direction == "backward" else addable(formula, upper)
        # With an estimated dispersion a table only approximates the refits' AICs, so a step may turn out
        # to have raised it. As in R, the search ends there.
        if taken == steps or aic >= before + _LEAST_GAIN or not (drops or adds):
            break
        # Refits start from the parent's estimates, but only the first model owns columns that have gone.
        parent = current if model.design.formula.variables.keys() <= formula.variables.keys() else model
        term = _best_move(parent, current, drops, adds, upper, chosen, k, data, trace=bool(trace))
        if term is None:
            break
        moved = without(formula, term) if term in drops else with_added(formula, [term], upper)
        current, before = parent.refit(moved, data=data), aic
    for remark in current.remarks:
        if remark not in model.remarks:
            warn(remark)
    return current


def _best_move(
    parent: Fit,
    model: Fit,
    drops: Mapping[Term, str],
    adds: Mapping[Term, str],
    upper: Terms,
    test: str | None,
    k: float,
    data: object,
    *,
    trace: bool,
) -> Term | None:
    """The term to drop or add, or None if the model is better than all its neighbours."""
    neighbours = deletions(model, drops, test)
    if idle := [term for term, neighbour in zip(drops, neighbours, strict=True) if not neighbour.gained]:
        return idle[-1]
    neighbours += additions(model, adds, upper, test, data, parent)
    columns = comparison(model, neighbours, test, k)
    terms = [None, *drops, *adds]
    rows = [0, *(row for row, neighbour in enumerate(neighbours, 1) if neighbour.gained)]
    # Rounding makes the first of two equivalent moves win, whatever the noise in their deviances.
    rows.sort(key=lambda row: round((columns["AIC"][row] - columns["AIC"][0]) / _LEAST_GAIN, 0))
    if trace:
        labels = [
            "<none>",
            *(f"- {text}" for text in drops.values()),
            *(f"+ {text}" for text in adds.values()),
        ]
        ordered = {name: np.take(values, rows).tolist() for name, values in columns.items()}
        print(str(anova_table("", [labels[row] for row in rows], ordered)).removeprefix("\n"))
    return terms[rows[0]]


def _choose(model: Fit, test: str | None, k: float) -> str | None:
    check_penalty(k)
    if test is None and model.likelihood is not None and model.likelihood.penalised:
        return "LRT"  # There is no AIC to show instead.
    return choose_test(model, False if test in (None, "none") else test)


def _warn_unless_scaled(model: Fit, test: str | None) -> None:
    """The F test of single terms estimates the dispersion, whatever the family."""
    if test not in (None, "F"):
        warn_of_overdispersion(model)


def _heading(changes: str, model: Fit, test: str | None) -> str:
    return f"Single term {changes}\n{method_line(model, test)}\nModel:\n{model.design.formula.formula}"


def _bounds(model: Terms, scope: TermScope | Mapping[str, TermScope] | None) -> tuple[dict[Term, str], Terms]:
    """The terms that must stay, and the largest model."""
    bounds = {"upper": "~ ."} if scope is None else scope
    if not isinstance(bounds, Mapping):
        bounds = {"upper": bounds}
    for key in bounds:
        require_choice("scope", key, ("lower", "upper"))
    lower = read_scope(model, bounds.get("lower", "~ 1"))
    require_present(model, lower, "The lower scope")
    # As in R, a term that has been dropped can come back by default, but not if only "lower" is given.
    return labelled(lower), read_scope(model, bounds.get("upper", "~ 1"))


def _require_aic(model: Fit, solution: Solution) -> None:
    if model.likelihood is None:
        problem = (
            f"this model has {describe_errors(model.estimates.variance)}, so its likelihood cannot be trusted"
        )
    elif model.likelihood.penalised:
        problem = "Firth's penalty differs from one model to the next"
    elif not isfinite(solution.log_likelihood):
        problem = f"this {model.kind.distribution} model has none"
    else:
        return
    call = "drop1(m)" if model.likelihood is None else f"drop1(m, test={choose_test(model, None)!r})"
    raise RglmError(f"step() compares models by their AIC, and {problem}. Test its terms with {call}.")


def _require_complete(model: Fit, upper: Terms, data: object) -> None:
    if missing := missing_from(model, labelled(upper), upper, data):
        raise RglmError(
            f"{missing_values(missing)}, and AICs can only be compared on the same rows. "
            f"Start from the rows that are complete: {refit_on_complete_rows(model, missing)}"
        )
