"""How far Laplace's approximation has moved the estimates.

Its error comes from the smallest clusters. With all other effects held at their modes, their intercepts can
be integrated exactly, and the change that this makes in the score gives one Newton step toward the exact
estimates.
"""

import numpy as np

from rglm.arrays import Floats
from rglm.models.multilevel.likelihood.effects import Placed
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood
from rglm.models.multilevel.likelihood.quadrature import Quadrature, Runs
from rglm.threads import serial_blas

_ENOUGH_POINTS = 11


@serial_blas()
def step_to_exact(likelihood: MarginalLikelihood, term: Placed) -> Floats:
    """The change in θ from integrating over the intercepts of `term`."""
    effects, fixed, theta, mode = (
        likelihood.effects,
        likelihood.integral.fixed,
        likelihood.maximum.theta,
        likelihood.mode,
    )
    others = mode.loadings.copy()
    others[0, term.effects[0]] = 0
    shifts = np.dot(others, mode.u.take(effects.cells.places))
    offset = shifts[0].take(effects.cell) + np.einsum(
        "ji,ji->i", effects.slopes, shifts[1:].take(effects.cell, -1)
    )
    if fixed.rows.frame.offset is not None:
        offset += fixed.rows.frame.offset
    runs = Runs.of(fixed.rows, effects.clusters(term.level)[effects.cell], offset)
    own = np.r_[np.arange(fixed.width), fixed.width + term.parameters[0]]
    laplace = Quadrature(fixed, runs, 1).at(theta[own])
    exact = Quadrature(fixed, runs, _ENOUGH_POINTS).at(theta[own], laplace.modes)
    return np.asarray(likelihood.maximum.covariance[:, own] @ (exact.score - laplace.score))
