"""`svydesign`: from the user's description of a complex sample to its design."""

import copy

import numpy as np

from rglm.arrays import Bools, Floats, Ints, one_of_each
from rglm.design.model_frame.assembly import group_codes
from rglm.errors import RglmError, listing, require_choice, warn
from rglm.expressions.operands import Operand
from rglm.models.survey.arguments import by_stage, checked_weights, design_scope, first_stage
from rglm.variance.survey.design import SurveyDesign


def svydesign(
    ids: object,
    *,
    data: object,
    strata: object = None,
    weights: object = None,
    fpc: object = None,
    nest: bool = False,
    lonely_psu: str = "fail",
) -> SurveyDesign:
    """Describe how a survey was sampled, for `svyglm` and `table_one`.

    Give it the whole sample, and choose subpopulations afterwards with `svyglm(..., subset=)`. The design
    keeps its own copy of the table. Each argument may be a formula such as "~psu", a column's name, an
    array or a Series.

    Parameters
    ----------
    ids
        The primary sampling units, or "~1" if rows were sampled one by one. Of several stages
        ("~district + school") the first gives the variance, and there can be no `fpc`.
    strata
        The strata in which those units were sampled.
    weights
        How many people each row represents. Left out, they follow from `fpc`.
    fpc
        The number of units in each stratum's population, or the fraction of them that was sampled.
    nest
        True where units are numbered afresh in each stratum, as in NHANES.
    lonely_psu
        For a stratum with a single unit: "fail" refuses it, "adjust" centres it at the mean of all
        units, which is conservative, and "certainty" lets it add no variance.

    Examples
    --------
    >>> df = load_data("birthwt").assign(clinic=lambda d: d.index % 12, w=lambda d: 100 * d.race)
    >>> svydesign(ids="~clinic", strata="~race", weights="~w", nest=True, data=df)
    Survey design of 189 rows: 36 sampling units in 3 strata, with replacement
    """
    require_choice("nest", nest, (False, True))
    require_choice("lonely_psu", lonely_psu, ("fail", "adjust", "certainty"))
    data, scope = design_scope(data)
    size, stages = scope.table.size, by_stage(scope, "ids", ids)
    stratum = first_stage(scope, "strata", strata, len(stages))
    if fpc is not None and len(stages) > 1:
        raise RglmError(
            f"With an fpc the later stages of sampling ({listing([part.text for part in stages[1:]])}) add "
            "variance, and rglm uses the first stage alone. Give weights and leave fpc out, which is "
            "conservative."
        )
    population = first_stage(scope, "fpc", fpc, 1)
    weight = first_stage(scope, "weights", weights, 1)

    row_strata = np.zeros(size, dtype=np.intp) if stratum is None else group_codes([stratum.value])
    units = np.arange(size)
    if stages:
        units = group_codes([row_strata.astype(float), stages[0].value] if nest else [stages[0].value])
    unit_strata = one_of_each(units, row_strata)
    if (astray := unit_strata[units] != row_strata).any():
        raise RglmError(
            f"Sampling units lie in several strata: {stages[0].text} = {stages[0].shown(astray)}. If they "
            "are numbered afresh in each stratum, add nest=True."
        )
    sizes = np.bincount(unit_strata)
    fractions = np.zeros(len(sizes)) if population is None else _fractions(population, row_strata, sizes)
    lonely = (sizes == 1) & (fractions < 1)
    if lonely.any() and (lonely_psu == "fail" or stratum is None):
        raise _lonely(stratum, lonely[row_strata])
    scales = (1 - fractions) * np.where(lonely, lonely_psu == "adjust", sizes / np.maximum(sizes - 1, 1))

    if weight is not None:
        row_weights = checked_weights(scope, weight)
    elif population is not None:
        row_weights = 1 / fractions[row_strata]
    else:
        warn('No weights were given, so every row counts equally. If that is meant, write weights="~1".')
        row_weights = np.ones(size)
    weighted_by = weight or population
    identifiers = [stratum, *stages[:1]] if nest and stratum else stages[:1]
    is_clustered = len(unit_strata) < size
    return SurveyDesign(
        copy.copy(data),
        row_weights,
        units,
        unit_strata,
        sizes,
        scales,
        finite_population=population is not None,
        weight_columns=weighted_by.sources if weighted_by else (),
        unit_columns=tuple(name for each in identifiers for name in each.sources) if is_clustered else (),
    )


def _fractions(fpc: Operand, row_strata: Ints, sizes: Ints) -> Floats:
    """The share of each stratum's units that was sampled."""
    values = fpc.numbers("fpc")
    by_stratum = one_of_each(row_strata, values)
    if (varying := ~np.isclose(by_stratum[row_strata], values, rtol=1e-9, atol=0)).any():
        raise RglmError(
            f"fpc must be the same throughout a stratum, but {fpc.text} varies in one (it is "
            f"{fpc.shown(row_strata == row_strata[varying.argmax()])}). Give the number of sampling units "
            "in the stratum's population."
        )
    are_fractions = values.max() <= 1
    if (wrong := by_stratum <= 0 if are_fractions else by_stratum < sizes).any():
        raise RglmError(
            f"fpc is {fpc.shown(wrong[row_strata])} where {listing(sizes[wrong])} units were sampled. Make "
            f"{fpc.text} the number of units in each stratum's population, or else the fraction sampled."
        )
    return np.asarray(by_stratum if are_fractions else sizes / by_stratum)


def _lonely(stratum: Operand | None, rows: Bools) -> RglmError:
    if stratum is None:
        return RglmError(
            'The design has one sampling unit, so it has no variance. Without clusters, use ids="~1".'
        )
    return RglmError(
        f"There is only one sampling unit where {stratum.text} is {stratum.shown(rows)}, so its variance "
        "cannot be estimated. If rows were removed, make the design from the whole sample and use subset= in "
        'svyglm. Otherwise merge strata, or use lonely_psu="adjust" to centre the unit at the overall mean.'
    )
