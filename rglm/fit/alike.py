"""Whether fits are alike enough to be compared, or to be pooled."""

from rglm.errors import RglmError, listing
from rglm.fit.fit import Fit
from rglm.fit.pooling import are_stacked

_ARGUMENTS = ("weights", "freq", "offset", "subset", "cluster", "id", "corstr", "vcov")


def check_kind(smaller: Fit, larger: Fit, both: str) -> None:
    """Refuse a fit that cannot be a special case of the other. `both` names them, as in "Models 1 and 2"."""
    fits = (smaller, larger)
    if larger.kind.contains(smaller.kind) and len({(not fit.pooled, not fit.survey) for fit in fits}) == 1:
        return
    families = [f"{fit.kind.distribution} with link {fit.kind.link}" for fit in fits]
    methods = [_method(fit) for fit in fits]
    if families[0] != families[1] or methods[0] == methods[1]:
        raise RglmError(
            f"{both} have different families ({'; '.join(families)}). Fit both with the same family."
        )
    raise RglmError(f"{both} are different kinds of fit ({'; '.join(methods)}). Fit both alike.")


def _method(fit: Fit) -> str:
    name = fit.call.function.__name__
    if fit.solution.likelihood.penalised:
        name += " with Firth's penalty"
    return f"{name}, pooled" if fit.pooled else name


def check_same_model(first: Fit, other: Fit, number: int) -> None:
    """`number` is the place of `other` in the list, from 1."""
    both = f"Fits 1 and {number}"
    check_kind(first, other, both)
    mine, theirs = _settings(first), _settings(other)
    frames = first.frame.in_memory(), other.frame.in_memory()
    for what in mine:
        if mine[what] != theirs[what] and not (what == "subset=" and are_stacked(*frames)):
            raise RglmError(
                f"{both} have different {what} ({mine[what] or 'none'}; {theirs[what] or 'none'}). "
                "Rubin's rules combine one model fitted to each imputed data set."
            )
    counts = [fit.frame.exclusions.in_people for fit in (first, other)]
    if counts[0].total != counts[1].total:
        raise RglmError(
            f"{both} come from tables of different sizes ({counts[0].total:,} and {counts[1].total:,}), "
            "so these are not imputations of one data set. Pass whole imputed tables, and choose rows with "
            "subset=."
        )
    # The long formats of mice and Stata can carry the incomplete original as imputation 0.
    for place, exclusions, complete in zip((1, number), counts, counts[::-1], strict=True):
        if lacking := [name for name in exclusions.missing if name not in complete.missing]:
            raise RglmError(
                f"Fit {place} lost rows to missing values of {listing(lacking)}, and another fit did not. "
                "If it is the fit to the original data (imputation 0), leave it out."
            )


def _settings(fit: Fit) -> dict[str, object]:
    formula, categories = fit.design.formula, fit.rows.outcome.categories
    arguments = {f"{name}=": fit.call.arguments.get(name) for name in _ARGUMENTS}
    return {
        "formulas": str(formula.with_terms(formula.terms)),
        "events": fit.rows.outcome.event,
        "categories": categories and listing(categories.labels, 100),
        "factors": listing(fit.design.levels, 100),
        "survey designs": str(fit.survey or ""),
        "standard errors": fit.errors.value,
        # Arrays may rightly differ from one imputation to the next.
        **{key: value if isinstance(value, str | None) else "an array" for key, value in arguments.items()},
    }
