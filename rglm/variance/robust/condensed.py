"""The noise of thousands of single contrasts, as for predictions, without reading every unit for each.

A contrast h has the noise 2 Σ (h'Ah)², with a matrix A for each unit. Units mostly differ in a few ways, such
as size and treatment, so a few principal components of their matrices give nearly the same sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats
from rglm.variance.robust.leverage import Units
from rglm.variance.robust.satterthwaite import HARMLESS_GROWTH, noise

# An error of this much in 1 / df moves a 95% limit by 0.025% of its interval.
_SLIGHT = 4e-4
_FEWEST_CONTRASTS = 2000
_MOST_NUMBERS = 2**23


@dataclass(frozen=True)
class CondensedUnits:
    """`total` is the sum of the units' Q. The other arrays are components of Q as it is, with HC2's
    correction, and with that and the units' weights.
    """

    kept: Sequence[Units]
    total: Floats
    plain: Floats
    corrected: Floats
    weighted: Floats | None

    @staticmethod
    def would_pay(kept: Sequence[Units], contrasts: int, width: int) -> bool:
        units = sum(len(each.axes) for each in kept)
        return contrasts >= _FEWEST_CONTRASTS and 0 < units * width**2 <= _MOST_NUMBERS

    @classmethod
    def of(cls, kept: Sequence[Units], least_weight: float | None) -> "CondensedUnits":
        """`least_weight` is the least mean weight along any contrast, if there are sampling weights."""
        repeats = np.concatenate([each.repeats for each in kept])
        plain = np.concatenate([each.axes.mT @ each.axes for each in kept])
        corrected = np.concatenate([each.axes.mT @ (each.axes * each.inflation[..., None]) for each in kept])
        weighted = None
        if least_weight is not None:
            weights = np.concatenate([each.weights for each in kept])
            weighted = _components(corrected, repeats * weights**2, _SLIGHT * least_weight**2)
        return cls(
            kept,
            np.tensordot(repeats, plain, 1),
            _components(plain, repeats, _SLIGHT),
            _components(corrected, repeats, _SLIGHT),
            weighted,
        )

    def noise(self, hypotheses: Floats, mean_weights: Floats | None) -> tuple[Floats, Floats]:
        """As `satterthwaite.noise`, for hypotheses of one direction each."""
        directions = hypotheses[:, 0]
        found = _sum_of_squares(self.corrected, directions)
        # There the correlations between units' residuals matter, and those need the units themselves.
        unsure = found - _sum_of_squares(self.plain, directions) > _SLIGHT
        if self.weighted is not None and mean_weights is not None:
            weighted = _sum_of_squares(self.weighted, directions) / mean_weights**2
            found = np.maximum(found, weighted / HARMLESS_GROWTH)
        found *= 2
        unsure_weights = None if mean_weights is None else mean_weights[unsure]
        found[unsure] = noise(self.kept, hypotheses[unsure], unsure_weights)[0]
        return found, np.einsum("hp,hp->h", directions @ self.total, directions)


def _components(matrices: Floats, counts: Floats, tolerance: float) -> Floats:
    """Matrices whose Σ (h'Ah)² is short of the counted units' by at most `tolerance`, for any unit vector."""
    flat = matrices.reshape(len(matrices), -1) * np.sqrt(counts)[:, None]
    if len(flat) < flat.shape[1]:
        sizes, mixes = np.linalg.eigh(flat @ flat.T)
        components = mixes[:, sizes > tolerance].T @ flat
    else:
        sizes, axes = np.linalg.eigh(flat.T @ flat)
        components = (axes * np.sqrt(sizes.clip(0))).T[sizes > tolerance]
    return np.asarray(components.reshape(-1, *matrices.shape[1:]))


def _sum_of_squares(matrices: Floats, directions: Floats) -> Floats:
    total = np.zeros(len(directions))
    for matrix in matrices:
        total += np.einsum("hp,hp->h", directions @ matrix, directions) ** 2
    return total
