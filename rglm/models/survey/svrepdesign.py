"""`svrepdesign`: from the columns of replicate weights to a design."""

import copy
import re
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rglm.arrays import Floats
from rglm.errors import RglmError, listing, plural, require_choice, require_whole
from rglm.expressions.evaluation import Scope
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Name
from rglm.models.survey.arguments import by_stage, checked_weights, design_scope, first_stage
from rglm.variance.survey.replicates import ReplicateDesign, moving_together

_TYPES = ("BRR", "Fay", "JK1", "JK2", "JKn", "bootstrap", "successive-difference", "ACS", "other")
# Full replicate weights add up to about the sampling weights' total.
_MOST_IMBALANCE = 1.5


def svrepdesign(
    *,
    data: object,
    weights: object,
    repweights: object,
    type: str,
    rho: float | None = None,
    scale: float | None = None,
    rscales: ArrayLike | None = None,
    mse: bool | None = None,
    combined_weights: bool = True,
    degf: int | None = None,
) -> ReplicateDesign:
    """Describe a survey by its replicate weights. Whatever takes a design from `svydesign` takes this.

    A variance is `scale` times the sum over replicates of `rscales` times the squared deviation of the
    estimate. The survey's documentation gives the type and any constants.

    Parameters
    ----------
    data, weights
        The whole sample and its sampling weights, as in `svydesign`.
    repweights
        A regular expression that is found in the columns' names, such as "wt[0-9]+"; a list of names; or a
        DataFrame or matrix with a column for each replicate.
    type
        "BRR", "Fay" (with `rho`), "JK1", "JK2", "JKn" (with `rscales`), "bootstrap",
        "successive-difference", "ACS", or "other" (with `scale`).
    mse
        Measure deviations from the full sample's estimate, not from the replicates' mean. It is the
        default for "ACS" alone.
    combined_weights
        False if `repweights` are factors by which to multiply `weights`.
    degf
        The degrees of freedom. Left out, one less than the rank of the replicate weights.

    Notes
    -----
    With R replicates, `scale` is 1 / R for BRR, 1 / (R (1 − rho)²) for Fay, (R − 1) / R for JK1, 1 for JK2
    and JKn, 1 / (R − 1) for the bootstrap, and 4 / R for successive differences and the ACS. Negative or
    missing replicate weights are refused, and so are ones whose total is far from that of `weights`.

    Examples
    --------
    >>> df = load_data("birthwt").assign(w=100)
    >>> for k in range(10):
    ...     df[f"w{k}"] = df.w * (df.index % 10 != k) * 10 / 9
    >>> svrepdesign(data=df, weights="~w", repweights="w[0-9]", type="JK1", mse=True)
    Survey design of 189 rows: 10 replicates (JK1), with variances about the full sample's estimate
    """
    require_choice("type", type, _TYPES)
    require_choice("mse", mse, (None, False, True))
    require_choice("combined_weights", combined_weights, (False, True))
    if degf is not None:
        require_whole("degf", degf, 1)
    data, scope = design_scope(data)
    if (weight := first_stage(scope, "weights", weights, 1)) is None:
        raise RglmError('svrepdesign needs the sampling weights. If all are equal, write weights="~1".')
    full, columns = checked_weights(scope, weight), _replicate_columns(scope, repweights, weight)
    multipliers = _scale(type, len(columns), rho, scale) * _rscales(type, len(columns), rscales)
    replicates = np.empty((len(columns), len(full)))
    for replicate, column in zip(replicates, columns, strict=True):
        (operand,) = by_stage(scope, "repweights", column)
        replicate[:] = checked_weights(scope, operand) * (1 if combined_weights else full)
    _check_replicates(scope, replicates, full, combined_weights)
    units = moving_together(replicates, full)
    count = int(units.max()) + 1
    if count < 2:
        raise RglmError("The replicates weigh all rows alike, so they show no variance. Check repweights.")
    return ReplicateDesign(
        data=copy.copy(data),
        weights=full,
        units=units,
        strata=np.zeros(count, dtype=np.intp),
        sizes=np.array([count]),
        scales=np.array([count / (count - 1)]),
        finite_population=False,
        weight_columns=weight.sources,
        unit_columns=(),
        replicates=replicates,
        multipliers=multipliers,
        mse=type == "ACS" if mse is None else mse,
        method=type,
        df=None if degf is None else int(degf),
    )


def _replicate_columns(scope: Scope, given: object, weight: Operand) -> Sequence[object]:
    columns: Sequence[object]
    if isinstance(given, str) and given.lstrip().startswith("~"):
        columns = [operand.node for operand in by_stage(scope, "repweights", given)]
    elif isinstance(given, str):
        try:
            columns = [Name(name) for name in scope.table.names if re.search(given, name)]
        except re.error as error:
            raise RglmError(f"repweights={given!r} is not a regular expression: {error}.") from None
    elif isinstance(given, pd.DataFrame):
        columns = [column for _, column in given.items()]
    elif np.ndim(array := np.asarray(given)) == 2:
        columns = list(array.T)
    else:
        columns = [Name(name) for name in array.ravel().tolist() if isinstance(name, str)]
    if any(isinstance(column, Name) and column == weight.node for column in columns):
        raise RglmError(
            f"repweights takes in {weight.text}, the sampling weight itself. Name the replicates alone, as "
            f'in "{weight.text}[0-9]+".'
        )
    if len(columns) < 2:
        raise RglmError(
            f"repweights gives {plural(len(columns), 'column')}, and must give one for each replicate. Use a "
            f'pattern such as "wt[0-9]+", or a list of names. The data has {listing(scope.table.names, 20)}.'
        )
    return columns


def _scale(method: str, count: int, rho: float | None, scale: float | None) -> float:
    if (rho is not None) != (method == "Fay") or (
        rho is not None and not (isinstance(rho, Real) and 0 <= rho < 1)
    ):
        raise RglmError(
            'type="Fay" needs rho, from 0 up to 1, and no other type takes it. It is the factor by which '
            f"half of the weights are lowered. Here type={method!r} and rho={rho!r}."
        )
    fixed = {"BRR": 1 / count, "Fay": 1 / (count * (1 - (rho or 0)) ** 2), "JK2": 1.0}
    fixed |= dict.fromkeys(["successive-difference", "ACS"], 4 / count)
    usual = fixed | {"JK1": (count - 1) / count, "JKn": 1.0, "bootstrap": 1 / (count - 1)}
    if scale is None:
        if method not in usual:
            raise RglmError('type="other" needs scale, which multiplies the sum of squared deviations.')
        return usual[method]
    if not (isinstance(scale, Real) and 0 < scale < np.inf):
        raise RglmError(f"scale must be a number above 0, not {scale!r}.")
    if method in fixed and not np.isclose(scale, fixed[method]):
        raise RglmError(
            f"With {count} replicates, type={method!r} has the scale {fixed[method]:g}, not {scale:g}. "
            'Check repweights, or use type="other".'
        )
    return scale


def _rscales(method: str, count: int, given: ArrayLike | None) -> Floats:
    if given is None and method == "JKn":
        raise RglmError(
            'type="JKn" needs rscales: for each replicate, (n − 1) / n for the n units of its stratum.'
        )
    values = np.asarray(pd.to_numeric(np.ravel(1 if given is None else given), errors="coerce"), dtype=float)
    if len(values) not in (1, count) or not (
        np.isfinite(values).all() and values.min() >= 0 and values.any()
    ):
        raise RglmError(
            f"rscales must be one number or one for each of the {count} replicates, and not negative. It has "
            f"{plural(len(values), 'value')}: {listing(values.tolist())}."
        )
    return np.broadcast_to(values, count).copy()


def _check_replicates(scope: Scope, replicates: Floats, full: Floats, combined: bool) -> None:
    total, typical = full.sum(), float(np.median(replicates.sum(axis=1)))
    if not total / _MOST_IMBALANCE < typical < total * _MOST_IMBALANCE:
        remedy = "factors for the weights, add" if combined else "full weights already, leave out"
        raise RglmError(
            f"The weights add up to {total:,.6g}, but a replicate's to {typical:,.6g}. Check that they "
            f"belong together. If repweights are {remedy} combined_weights=False."
        )
    if (revived := np.flatnonzero((full == 0) & replicates.any(axis=0))).size:
        raise RglmError(
            f"The weight is 0 in {plural(len(revived), 'row')} ({listing(scope.table.index[revived], 5)}) "
            "where a replicate's is not. Check that they belong together, or make those replicate weights 0."
        )
