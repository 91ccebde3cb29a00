"""How far Laplace's approximation has moved the estimates.

Its error comes from the smallest clusters. With all other effects held at their modes, each of their
intercepts and slopes can be integrated exactly, and the change that this makes in the score gives one Newton
step toward the exact estimates.
"""

import numpy as np

from rglm.arrays import Floats
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood
from rglm.models.multilevel.likelihood.quadrature import Quadrature, Runs
from rglm.threads import serial_blas

_ENOUGH_POINTS = 11


@serial_blas()
def step_to_exact(likelihood: MarginalLikelihood) -> Floats:
    """The change in θ from integrating over each effect of the level with most clusters."""
    effects, fixed, mode = likelihood.effects, likelihood.integral.fixed, likelihood.mode
    theta, level = likelihood.maximum.theta, effects.order[0]
    u, clusters = mode.u.take(effects.cells.places), effects.clusters(level)[effects.cell]
    shifts = mode.to_cells(mode.u).take(effects.cell, -1)
    offset = shifts[0] + np.einsum("ji,ji->i", effects.slopes, shifts[1:])
    if fixed.rows.frame.offset is not None:
        offset += fixed.rows.frame.offset
    change = np.zeros(len(theta))
    for term in (each for each in effects.terms if each.level == level):
        for effect, place in zip(term.effects, fixed.width + term.diagonal, strict=True):
            if not theta[place]:
                continue
            loading = mode.loadings[0, effect] + mode.loadings[1:, effect] @ effects.slopes
            # The score is divided by the column, which therefore must not be zero.
            column = np.where(loading == 0, 1e-50, loading / theta[place])
            others = offset - loading * u[effect].take(effects.cell)
            runs = Runs.of(fixed.rows, clusters, others, None if (column == 1).all() else column)
            own = np.r_[np.arange(fixed.width), place]
            laplace = Quadrature(fixed, runs, 1).at(theta[own])
            exact = Quadrature(fixed, runs, _ENOUGH_POINTS).at(theta[own], laplace.modes)
            change[own] += exact.score - laplace.score
    return np.asarray(likelihood.maximum.covariance @ change)
