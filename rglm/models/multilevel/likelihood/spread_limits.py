"""The profile-likelihood limits of one standard deviation."""

from dataclasses import replace
from functools import cache
from math import inf, sqrt

import numpy as np

from rglm.arrays import Floats
from rglm.engine.optimise.objective import Subspace
from rglm.errors import RglmError
from rglm.models.multilevel.likelihood.laplace import Laplace
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood, off_zero
from rglm.models.multilevel.likelihood.search import Search
from rglm.threads import serial_blas

_ACCURACY = 1e-6


@serial_blas()
def spread_limits(
    likelihood: MarginalLikelihood, term: int, column: int, rises: tuple[float, float]
) -> tuple[float, float]:
    """Where the deviance, minimised over all else, has risen by these; zero or infinite if it never does."""
    from scipy.optimize import brentq

    maximum, integral, summit = likelihood.maximum, likelihood.integral, likelihood.summit
    width, size = integral.fixed.width, len(maximum.theta)
    effects, parameters, unit = likelihood.effects.led_by(term, column, likelihood.parameters)
    if isinstance(integral, Laplace):
        integral = replace(integral, effects=effects)
    if effects.terms[term].width > 1:
        summit = integral.at(np.r_[maximum.theta[:width], parameters], None, "rough")
    place = width + int(effects.terms[term].parameters[0])
    estimable = np.arange(size) if maximum.separation is None else maximum.separation.free
    free = estimable[estimable != place]
    subspace, estimate = Subspace.of_columns(free, size), float(summit.theta[place])
    solved = {estimate: summit}

    @cache
    def excess(value: float, rise: float) -> float:
        if value == estimate:
            return -1.0
        nearest = solved[min(solved, key=lambda tried: abs(tried - value))]
        start = nearest._replace(
            theta=np.where(np.arange(size) == place, value, nearest.theta), information=None
        )
        held = replace(subspace, origin=np.where(subspace.tied == place, value, 0))
        found = Search(integral, held, integral.fixed.units, likelihood.largest_sd).run(
            off_zero(start, effects, free), confirm=False
        )
        risen = found.point.deviance - maximum.deviance
        # A search that failed can show that a value is inside the interval, but not that it is outside.
        if found.converged:
            solved[value] = found.point
        elif np.abs(found.point.theta[width:]).max() > likelihood.largest_sd:
            # Another variance is on its way to infinity, so nothing rules this value out.
            return -1.0
        elif risen > rise:
            raise RglmError(
                "The profile likelihood of a standard deviation could not be followed to its limit. For the "
                "coefficients alone, name them, or use confint_default(m)."
            )
        # The root makes the function nearly straight.
        return sqrt(max(risen, 0) / rise) - 1

    def limit(side: int, rise: float) -> float:
        inner = estimate
        step = side * min(sqrt(rise / _curvature(summit.information, place)), 0.5 + estimate / 2)
        while excess(outer := min(max(inner + step, 0.0), likelihood.largest_sd), rise) < 0:
            if outer in (0, likelihood.largest_sd):
                return inf if outer else 0.0
            inner, step = outer, 2 * step
        return unit * float(brentq(excess, inner, outer, (rise,), xtol=_ACCURACY * abs(step)))

    return limit(-1, rises[0]), limit(1, rises[1])


def _curvature(information: Floats | None, place: int) -> float:
    return 1.0 if information is None else max(float(information[place, place]), 1.0)
