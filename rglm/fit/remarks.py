"""What must be said of a fit: which columns are aliased and why, and which estimates are infinite."""

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.values import Factor
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.layout import Cells
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.rows.outcome import Outcome
from rglm.engine.rows.rows import total_over_frames
from rglm.errors import listing
from rglm.families.family import Family, binomial
from rglm.protocols import Model

_MATCHING = (
    "Only differences within matched sets count. What was matched on is adjusted for already: its own effect "
    "cannot be estimated, though its interaction with an exposure can."
)
_MOST_REASONS = 5
_MOST_CELLS = 2**20


def fit_remarks(model: Model, maximum: Maximum) -> tuple[str, ...]:
    """What can be amiss with any single fit."""
    design, basis, found = model.design, model.rows.encoder.column_map, []
    if not maximum.converged:
        found.append(f"The fit did not converge in maxit={maximum.iterations} iterations. Raise maxit.")
    if maximum.on_boundary:
        allowed = " and confint() allows for it" * (model.likelihood is not None)
        found.append(
            "The maximum lies on the boundary: some fitted means are at the limit of their range. The "
            f"estimates are the constrained maximum{allowed}, but standard errors and Wald tests do not hold."
        )
    if basis.rank < len(design.names):
        found.append(_aliasing_remark(design, basis, model.rows.source))
    if maximum.separation is not None:
        found.append(_separation_remark(model))
    if model.estimates.variance.lone is not None:
        found.append(_lone_remark(model))
    return tuple(found)


def _aliasing_remark(design: Design, basis: ColumnMap, source: Source) -> str:
    columns = np.flatnonzero(basis.aliased)
    reasons = [
        f"{design.names[column]} {_reason(design, source, column, basis.null[:, k])}"
        for k, column in enumerate(columns[:_MOST_REASONS])
    ]
    if len(columns) > _MOST_REASONS:
        reasons.append(f"and {len(columns) - _MOST_REASONS:,} more")
    if source.size < len(design.names):
        reasons.append(f"there are {len(design.names):,} columns for only {source.size:,} rows")
    subject = "One coefficient is" if len(columns) == 1 else f"{len(columns):,} coefficients are"
    return f"{subject} aliased and cannot be estimated (NaN): {'; '.join(reasons)}. " + (
        _MATCHING if design.formula.strata else "Remove the redundant term, or merge levels."
    )


def _reason(design: Design, source: Source, column: int, combination: Floats) -> str:
    term = next((term for term in design.terms if column in term.columns), None)
    if term and len(term.variables) > 1 and (cell := _empty_cell(design, source, term)):
        return f"needs an empty cell (no row has {cell})"
    involved = [k for k in np.flatnonzero(combination) if k != column]
    others = [design.names[k] for k in involved if k or not design.intercept]
    if not others:
        return (
            "is constant within each matched set" if design.formula.strata else "is constant in the rows used"
        )
    if len(involved) == 1 and np.isclose(combination[involved[0]], -1):
        return f"is a copy of {others[0]}"
    return f"is a {'rescaled copy' if len(others) == 1 else 'linear combination'} of {listing(others)}"


def _empty_cell(design: Design, source: Source, term: CodedTerm) -> str | None:
    """A combination that no row has, of the term's factors and 0/1 variables."""
    levels = {label: design.levels.get(label, ("0", "1")) for label in term.variables}
    cells = Cells({label: len(names) for label, names in levels.items()})
    if cells.count > _MOST_CELLS:
        return None

    def counts(frame: Frame) -> Ints:
        factors = {}
        for label in term.variables:
            value = frame.variables[label]
            if isinstance(value, np.ndarray) and ((value == 0) | (value == 1)).all():
                value = Factor(value.astype(np.int8), levels[label])
            if not isinstance(value, Factor):
                return np.ones(cells.count, dtype=np.intp)
            factors[label] = value
        return np.bincount(cells.codes(Frame(frame.size, factors)), minlength=cells.count)

    empty = np.flatnonzero(total_over_frames(source, counts) == 0)[:1]
    if not len(empty):
        return None
    return " with ".join(
        f"{label} = {levels[label][code[0]]}" for label, code in cells.factor_codes(empty).items()
    )


def _separation_remark(model: Model) -> str:
    design, estimates = model.design, model.estimates
    values = estimates.coefficients
    infinite = np.flatnonzero(~np.isfinite(values) & ~estimates.basis.aliased)
    # Where one variable predicts every row, the rest lose their estimates too, but only it has a sign.
    signed = [k for k in infinite if np.isinf(values[k]) and k >= design.intercept] or list(infinite)
    terms = [term.label for term in design.terms if any(column in term.columns for column in signed)]
    infinite = infinite[np.argsort(np.isnan(values[infinite]), kind="stable")]
    shown = [
        f"{design.names[k]} ({'no sign' if np.isnan(values[k]) else f'{values[k]:+}'})" for k in infinite
    ]
    tests = "Profile intervals and likelihood-ratio tests hold; Wald tests of these do not exist."
    remedy = 'use method="firth"' if model.family == binomial else 'fit a logistic glm with method="firth"'
    if model.rows.outcome.event is None and not model.family.models_proportions:
        remedy = 'drop the term (method="firth" is only for logistic regression)'
    if model.likelihood is None:
        tests = "These have no robust errors, intervals or tests."
    if model.likelihood is None or design.formula.strata:
        remedy = 'drop the term (method="firth" is only for a glm of independent rows)'
    return (
        f"Separation: {listing(terms) or 'the intercept'} predict{'s' * (len(terms) < 2)} the outcome "
        f"perfectly in some rows, so there is no finite estimate of {listing(shown)}. {tests} "
        f"Merge sparse levels, or {remedy}."
    )


def _lone_remark(model: Model) -> str:
    coefficients = model.estimates.of_coefficients()
    lacking = np.flatnonzero(np.isfinite(coefficients.estimate) & np.isnan(coefficients.std_error))
    return (
        f"There is no standard error for {listing([model.design.names[k] for k in lacking])}: with one row "
        "or cluster left out, there is nothing to estimate it from, so the spread between them cannot show "
        "its error. The other errors stand. Draw no conclusion on a group that is a single row or cluster, "
        "or merge levels."
    )


def no_maximum(design: Design, outcome: Outcome, family: Family, *, has_offset: bool) -> str:
    advice = [f"Look for groups whose mean {outcome.name} that link cannot reach, or use another link."]
    if has_offset:
        # The usual cause is person-time that was not logged.
        advice.insert(0, "An offset must be on the link's scale, as in offset(log(time)) for a log link.")
    return (
        f"The fit of {design.formula.formula} did not converge: the {family.name} likelihood with link "
        f"{family.link.name} seems to have no maximum for these data. {' '.join(advice)}"
    )


def no_overdispersion_remark(outcome: str) -> str:
    return (
        f"Given the terms, {outcome} varies no more than a Poisson count does, so theta is infinite and "
        "these are the Poisson estimates. Use glm() with family=poisson."
    )
