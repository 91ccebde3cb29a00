"""Whether fits are one model fitted to imputations of one data set."""

import numpy as np

from rglm.errors import RglmError, listing
from rglm.inference.comparison.nesting import check_kind
from rglm.protocols import Model

_ARGUMENTS = ("weights", "freq", "offset", "subset", "cluster", "id", "corstr", "vcov")


def check_same_model(first: Model, other: Model, number: int) -> None:
    """`number` is the place of `other` in the list, from 1."""
    both = f"Fits 1 and {number}"
    check_kind(first, other, both)
    mine, theirs = _settings(first), _settings(other)
    for what in mine:
        if mine[what] != theirs[what] and not (what == "subset=" and stacked(first, other)):
            raise RglmError(
                f"{both} have different {what} ({mine[what] or 'none'}; {theirs[what] or 'none'}). "
                "Rubin's rules combine one model fitted to each imputed data set."
            )
    each_exclusions = [fit.frame.exclusions.people or fit.frame.exclusions for fit in (first, other)]
    if each_exclusions[0].total != each_exclusions[1].total:
        raise RglmError(
            f"{both} come from tables of different sizes ({each_exclusions[0].total:,} and {each_exclusions[1].total:,}), "
            "so these are not imputations of one data set. Pass whole imputed tables, and choose rows with "
            "subset=."
        )
    # The long formats of mice and Stata can carry the incomplete original as imputation 0.
    for place, exclusions, complete in zip((1, number), each_exclusions, each_exclusions[::-1], strict=True):
        if lacking := [name for name in exclusions.missing if name not in complete.missing]:
            raise RglmError(
                f"Fit {place} lost rows to missing values of {listing(lacking)}, and another fit did not. "
                "If it is the fit to the original data (imputation 0), leave it out."
            )


def _settings(fit: Model) -> dict[str, object]:
    formula = fit.design.formula
    arguments = {f"{name}=": fit.call.arguments.get(name) for name in _ARGUMENTS}
    return {
        "formulas": str(formula.with_terms(formula.terms)),
        "events": fit.rows.outcome.event,
        "factors": listing(fit.design.levels, 100),
        "survey designs": str(fit.call.arguments.get("design") or ""),
        "standard errors": fit.estimates.variance.errors.value,
        # Arrays may rightly differ from one imputation to the next.
        **{key: value if isinstance(value, str | None) else "an array" for key, value in arguments.items()},
    }


def stacked(first: Model, other: Model) -> bool:
    """Whether the fits took equal and separate parts of one table, as subset="imp == 2" does."""
    mine, theirs = first.frame, other.frame
    equal = mine.exclusions.outside_subset == theirs.exclusions.outside_subset
    return equal and not np.isin(mine.in_memory().positions, theirs.in_memory().positions).any()


def check_coding(first: Model, other: Model, number: int) -> None:
    """For fits that have the same levels, knots and centres."""
    if other.estimates.names != first.estimates.names or not all(
        np.array_equal(coding.contrasts, theirs.codings[label].contrasts)
        for mine, theirs in zip(first.design.terms, other.design.terms, strict=True)
        for label, coding in mine.codings.items()
    ):
        raise RglmError(f"Fits 1 and {number} code their factors differently. Give both the same contrasts.")
