"""What must be said of a fit: which columns are aliased and why, and which estimates are infinite."""

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.values import Factor
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.source import Source
from rglm.engine.matrix.layout import Cells
from rglm.engine.rows.rows import Rows, total_over_frames
from rglm.errors import listing
from rglm.fit.kind import Solution
from rglm.variance.estimates import Estimates

_MATCHING = (
    "Only differences within matched sets count. What was matched on is adjusted for already: its own effect "
    "cannot be estimated, though its interaction with an exposure can."
)
_MOST_REASONS = 5
_MOST_CELLS = 2**20


def fit_remarks(solution: Solution, estimates: Estimates) -> tuple[str, ...]:
    """What can be amiss with any single fit."""
    maximum, found = solution.maximum, []
    if not maximum.converged:
        found.append(f"The fit did not converge in maxit={maximum.iterations} iterations. Raise maxit.")
    if maximum.on_boundary:
        allowed = " and confint() allows for it" if estimates.variance.is_model_based else ""
        found.append(
            "The maximum lies on the boundary: some fitted means are at the limit of their range. The "
            f"estimates are the constrained maximum{allowed}, but standard errors and Wald tests do not hold."
        )
    if estimates.parameters.columns.null.size:
        found.append(_aliasing_remark(solution.design, solution.rows))
    if maximum.separation is not None:
        found.append(_separation_remark(solution, estimates))
    if estimates.variance.lone is not None:
        found.append(_lone_remark(estimates))
    return (*found, *solution.remarks)


def _aliasing_remark(design: Design, rows: Rows) -> str:
    source, column_map = rows.source, rows.encoder.column_map
    columns = np.flatnonzero(column_map.aliased)
    reasons = [
        f"{design.names[column]} {_reason(design, rows, column, column_map.null[:, k])}"
        for k, column in enumerate(columns[:_MOST_REASONS])
    ]
    if len(columns) > _MOST_REASONS:
        reasons.append(f"and {len(columns) - _MOST_REASONS:,} more")
    if source.size < len(design.names):
        reasons.append(f"there are {len(design.names):,} columns for only {source.size:,} rows")
    subject = "One coefficient is" if len(columns) == 1 else f"{len(columns):,} coefficients are"
    return f"{subject} aliased and cannot be estimated (NaN): {'; '.join(reasons)}. " + (
        _MATCHING if rows.outcome.matched else "Remove the redundant term, or merge levels."
    )


def _reason(design: Design, rows: Rows, column: int, combination: Floats) -> str:
    term = next((term for term in design.terms if column in term.columns), None)
    if term and len(term.variables) > 1 and (cell := _empty_cell(design, rows.source, term)):
        return f"needs an empty cell (no row has {cell})"
    involved = [k for k in np.flatnonzero(combination) if k != column]
    others = [design.names[k] for k in involved if k or not design.intercept]
    if not others:
        return (
            "is constant within each matched set" if rows.outcome.matched else "is constant in the rows used"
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


def _separation_remark(solution: Solution, estimates: Estimates) -> str:
    values, parameters = estimates.coefficients, estimates.parameters
    lost = ~np.isfinite(values) & ~parameters.aliased
    places = {term.label: parameters.places(term.columns) for term in solution.design.terms}
    # Where one variable predicts every row, the rest lose their estimates too, but only it has a sign.
    terms = [label for label, of_term in places.items() if np.isinf(values[of_term]).any()]
    terms = terms or [label for label, of_term in places.items() if lost[of_term].any()]
    shown = [f"{estimates.names[k]} ({values[k]:+})" for k in np.flatnonzero(np.isinf(values))]
    shown += [f"{estimates.names[k]} (no sign)" for k in np.flatnonzero(lost & np.isnan(values))]
    if estimates.variance.is_model_based:
        tests = "Profile intervals and likelihood-ratio tests hold; Wald tests of these do not exist."
        remedy = solution.separation_remedy
    else:
        tests = "These have no robust errors, intervals or tests."
        remedy = 'drop the term (method="firth" is only for a glm of independent rows)'
    return (
        f"Separation: {listing(terms) or 'the intercept'} {'predict' if len(terms) > 1 else 'predicts'} "
        f"the outcome perfectly in some rows, so there is no finite estimate of {listing(shown)}. {tests} "
        f"Merge sparse levels, or {remedy}."
    )


def _lone_remark(estimates: Estimates) -> str:
    coefficients = estimates.of_coefficients()
    lacking = np.flatnonzero(np.isfinite(coefficients.estimate) & np.isnan(coefficients.std_error))
    return (
        f"There is no standard error for {listing([estimates.names[k] for k in lacking])}: with one row "
        "or cluster left out, there is nothing to estimate it from, so the spread between them cannot show "
        "its error. The other errors stand. Draw no conclusion on a group that is a single row or cluster, "
        "or merge levels."
    )
