"""`mice`: from an incomplete table to several completed ones."""

import secrets
from collections.abc import Sequence

import numpy as np

from rglm.data.imputed import own_copy
from rglm.data.tables import in_memory_table, open_table
from rglm.errors import RglmError, listing, require_whole, warn
from rglm.families.family import binomial, find_family
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula
from rglm.imputation.equations import Chain
from rglm.imputation.plan import Plan, plan_for_model, plan_whole_table
from rglm.imputation.result import Imputed
from rglm.imputation.variables import as_numbers
from rglm.progress import Progress
from rglm.threads import serial_blas

MOST_TABLES = MOST_SWEEPS = 1000


def mice(
    data: object,
    formula: str | Formula | None = None,
    *,
    family: object = binomial,
    auxiliary: str | Sequence[str] = (),
    m: int = 20,
    maxit: int = 10,
    seed: int | None = None,
) -> Imputed:
    """Impute missing values several times, by chained equations. Pass the result to a model as `data`.

    Numbers are drawn by predictive mean matching, and categories by logistic, ordinal or multinomial
    regression. Values are assumed to be missing at random, given the columns that are used.

    Parameters
    ----------
    data
        A pandas, Polars, Arrow or DuckDB table, or a dict of columns. It is not changed.
    formula
        The largest model that you will fit. Its columns are used, and the draws respect its interactions
        and curves, and the clusters of a term such as `(1 | clinic)`. Without one,
        every column predicts every other, in a straight line.
    family
        That model's family. An outcome with two values or with categories needs none.
    auxiliary
        Further columns or expressions that predict the missing values, or who lacks them.
    m
        The number of completed tables.
    maxit
        The number of sweeps through the variables for each table.
    seed
        The same seed gives the same tables. Left out, one is chosen, and printed with the result.

    Returns
    -------
    Imputed
        Iterate over it for the completed tables, print it for what was imputed and how, or `.plot()` it.

    Notes
    -----
    Identifiers, free text and columns with gaps among over 50 categories are refused in a formula; without
    one they are left as they are, and named in the printout. A column that is missing wherever another is,
    such as a band of a measurement, is drawn after it and does not predict it. Part of an outcome such as
    `cbind(a, b)` is not imputed. An imputation model may have 2,000 parameters, and `m` and `maxit` may be
    1,000.

    Examples
    --------
    >>> df = load_data("birthwt")
    >>> df["lwt"] = df.lwt.mask(df.index % 4 == 0)
    >>> imp = mice(df, "low ~ smoke + lwt", auxiliary=["age", "factor(race)"], m=5, seed=1)
    >>> nobs(glm("low ~ smoke + lwt", binomial, imp))
    189
    """
    require_whole("m", m, 2, MOST_TABLES)
    require_whole("maxit", maxit, 1, MOST_SWEEPS)
    seed = secrets.randbelow(10**6) if seed is None else seed
    require_whole("seed", seed, 0, 2**64)
    if isinstance(data, str | Formula):
        raise RglmError('mice() takes the table first, and then any formula: mice(df, "y ~ x + z").')
    data = in_memory_table(data)
    if not open_table(data).size:
        raise RglmError("The data has no rows.")
    data = own_copy(data)
    helpers = [auxiliary] if isinstance(auxiliary, str) else list(auxiliary)
    plan = _plan(data, formula, family, helpers)
    if not plan.incomplete:
        names = listing(plan.predictors, 12)
        warn(f"Nothing was imputed: no value is missing in the columns that can be used ({names or 'none'}).")
    return _run(data, plan, m, maxit, seed)


def _plan(data: object, formula: object, family: object, auxiliary: Sequence[object]) -> Plan:
    table = open_table(data)
    if formula is None:
        if auxiliary:
            raise RglmError("Without a formula every column is used. Give the formula, or no auxiliary=.")
        return plan_whole_table(table)
    if not isinstance(formula, str | Formula):
        raise RglmError(f"mice()'s second argument is the formula, as text, not a {type(formula).__name__}.")
    names = [name for name in auxiliary if isinstance(name, str)]
    if len(names) < len(auxiliary):
        raise RglmError('auxiliary takes the names of columns, as in auxiliary=["waist", "factor(region)"].')
    parsed = parse_formula(formula)
    return plan_for_model(table, parsed, find_family(family), names)


@serial_blas()
def _run(data: object, plan: Plan, count: int, sweeps: int, seed: int) -> Imputed:
    table, incomplete = open_table(data), plan.incomplete
    position = np.min_scalar_type(-table.size)
    donors = {each.name: np.empty((count, len(each.gaps)), dtype=position) for each in incomplete}
    traces = {each.name: np.empty((count, sweeps)) for each in incomplete}
    start, sweep = plan.steps() if incomplete else ([], [])
    with Progress("Imputing", count * sweeps) as progress:
        for number, rng in enumerate(np.random.default_rng(seed).spawn(count)):
            chain = Chain(incomplete, table.size, rng)
            for step in start:
                step.run(chain)
            for iteration in range(sweeps):
                for step in sweep:
                    step.run(chain)
                for each in incomplete:
                    donors[each.name][number] = held = chain.sources[each.name][each.gaps]
                    traces[each.name][number, iteration] = as_numbers(each.value[held]).mean()
                progress.advance()
    categories = {each.name: each.categories for each in incomplete}
    record = plan.record(count, tuple(table.names))
    return Imputed(data, record, donors, plan.left_out, categories, traces, sweeps, seed)
