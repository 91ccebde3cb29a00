"""Linear combinations of a model's coefficients."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.data.typed_numbers import read_numbers
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.inference.intervals.coefficient_names import places_named
from rglm.inference.intervals.effect_table import effect_table, exponentiated, wald_table


def lincom(
    model: Fit, weights: Mapping[str, float], exponentiate: bool = False, *, level: float = 0.95
) -> pd.DataFrame:
    """A weighted sum of coefficients, with its Wald interval and test.

    Parameters
    ----------
    model
        Any fit.
    weights
        A weight for each coefficient in the sum, by its name in `coef`. Spacing and quotes may differ.
    exponentiate
        Give the estimate and limits as ratios. `std_error` stays that of the sum itself.
    level
        The confidence level.

    Examples
    --------
    The odds ratio for smoking among those with hyperlipidemia:

    >>> m = glm("y ~ smoking * hyperlipidemia", binomial, load_data("ihd"))
    >>> both = lincom(m, {"smoking": 1, "smoking:hyperlipidemia": 1}, exponentiate=True)
    >>> both[["estimate", "conf_low", "conf_high"]].round(2)
                                      estimate  conf_low  conf_high
    smoking + smoking:hyperlipidemia      1.41      0.67       2.95
    """
    estimates = require_fit(model, "lincom").estimates
    if not isinstance(weights, Mapping | pd.Series) or not len(weights):
        raise RglmError(
            f"lincom() needs a dict of weights by coefficient, such as {{{estimates.names[-1]!r}: 1}}."
        )
    row = np.zeros(len(estimates.names))
    given = dict(weights.items())
    for name, weight in zip(given, read_numbers("The weights", given.values()), strict=True):
        row[_coefficient(estimates.names, str(name))] += weight
    if not row.any():
        raise RglmError("The weights are all zero. Give at least one coefficient a weight.")
    label, contrast = _written(estimates.names, row), estimates.of_combinations(row[None])
    if not contrast.estimable[0]:
        warn(f"The data do not determine {label}, since it involves aliased coefficients. See summary().")
    table = wald_table(model, contrast, level, [label])
    if not exponentiate:
        return effect_table(model, table, f"Linear combination, with its {100 * level:g}% Wald interval.")
    heading = (
        f"exp(linear combination), with its {100 * level:g}% Wald interval; std_error is on the log scale."
    )
    return effect_table(model, exponentiated(table), heading)


def _coefficient(names: Sequence[str], name: str) -> int:
    same = places_named(name, names)
    if len(same) > 1:
        meant = listing([repr(names[place]) for place in same])
        raise RglmError(f"{name!r} fits the coefficients {meant}. Write one exactly as coef() has it.")
    if not same:
        raise RglmError(
            f"{name!r} is not a coefficient of the model, which has "
            f"{listing(names, 12)}.{suggestion(name, names)}"
        )
    return same[0]


def _written(names: Sequence[str], row: Floats) -> str:
    parts = []
    for name, weight in zip(names, row.tolist(), strict=True):
        if weight:
            parts += ["-" if weight < 0 else "+", name if abs(weight) == 1 else f"{abs(weight):g} * {name}"]
    return " ".join(parts).removeprefix("+ ")
