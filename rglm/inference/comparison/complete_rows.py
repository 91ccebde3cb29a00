"""How to say which rows to keep, when missing values have put two models on different rows."""

from collections.abc import Iterable

from rglm.fit.fit import Fit
from rglm.formula.syntax import quote_name


def complete_rows(model: Fit, missing: Iterable[str]) -> str:
    """The R condition for the rows that have these values."""
    # What is not a column is an expression that made its own missing values.
    columns = model.frame.column_names()
    return " & ".join(f"!is.na({quote_name(n) if n in columns or '(' not in n else n})" for n in missing)


def refit_on_complete_rows(model: Fit, missing: Iterable[str]) -> str:
    """A call to paste, which keeps the subset that the model has."""
    condition, subset = complete_rows(model, missing), model.call.arguments.get("subset")
    if isinstance(subset, str):
        condition = f"({subset}) & {condition}"
    elif subset is not None:
        return f"update(m, subset={f'kept & {condition}'!r}, env={{'kept': m.call.arguments['subset']}})"
    return f"update(m, subset={condition!r})"
