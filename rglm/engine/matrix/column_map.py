"""The map between one equation's coefficients β and the working coordinates θ in which it is fitted.

The working columns are the model matrix's, centred, without the aliased ones and, where that is not
enough for accurate sums, orthogonalised. They always have full rank.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property

_ESTIMABLE = 1e-8


@dataclass(frozen=True)
class ColumnMap:
    """Working columns are `(X − shift)[:, kept] @ rotation`; the intercept absorbs the shift.

    `rotation` is upper triangular, and the identity except in the columns that needed orthogonalising.
    Each column of `null` is a combination of X's columns that is zero, with a 1 at one aliased column.
    `redundant` marks those whose aliased column is in a main effect that is aliased whole.
    """

    shift: Floats
    kept: Ints
    null: Floats
    redundant: Bools
    rotation: Floats | None = None

    @classmethod
    def full(cls, shift: Floats) -> "ColumnMap":
        return cls(shift, np.arange(len(shift)), np.empty((len(shift), 0)), np.empty(0, dtype=bool))

    @property
    def width(self) -> int:
        return len(self.shift)

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def aliased(self) -> Bools:
        mask = np.ones(len(self.shift), dtype=bool)
        mask[self.kept] = False
        return mask

    @cached_property
    def rotated(self) -> Ints:
        """The working columns that the rotation changes."""
        if self.rotation is None:
            return np.empty(0, dtype=np.intp)
        return np.flatnonzero((self.rotation != np.eye(self.rank)).any(axis=0))

    @property
    def altered(self) -> set[int]:
        """The model matrix's columns that are centred or rotated, and so must be stored dense."""
        return {*np.flatnonzero(self.shift).tolist(), *self.kept[self.rotated].tolist()}

    def coefficients(self, theta: Floats) -> Floats:
        """β for θ, or for each column of a matrix. Aliased coefficients are 0."""
        beta = np.zeros((len(self.shift), *theta.shape[1:]))
        beta[self.kept] = theta if self.rotation is None else self.rotation @ theta
        beta[:1] -= self.shift @ beta
        return beta

    def theta(self, beta: Floats) -> Floats:
        """The θ with the same linear predictor as β, or as each column of a matrix."""
        centred = beta - self.null @ beta[self.aliased]
        centred[:1] += self.shift @ centred
        kept = centred[self.kept]
        return np.asarray(kept if self.rotation is None else linalg.solve_triangular(self.rotation, kept))

    def covariance(self, working: Floats) -> Floats:
        """The covariance of β, from that of θ."""
        return self.coefficients(self.coefficients(working).T)

    def contrasts(self, rows: Floats) -> Floats:
        """Rows of weights on β, as weights on θ."""
        kept = (rows - rows[:, :1] * self.shift)[:, self.kept]
        return np.asarray(kept if self.rotation is None else kept @ self.rotation)

    def unit_contrasts(self, columns: Ints) -> Floats:
        """The coefficients of these columns, as weights on θ."""
        return self.contrasts(np.asarray(columns[:, None] == np.arange(len(self.shift)), dtype=float))

    def estimable(self, rows: Floats, *, strict: bool = True) -> Bools:
        """Whether the data determine each row of weights on β.

        Unless `strict`, a main effect that is aliased whole counts as having been left out of the model.
        """
        null = self.null
        if not strict:
            null = np.where(self.redundant & ~self.aliased[:, None], 0, null)
        return np.asarray((np.abs(rows @ null) <= _ESTIMABLE * (np.abs(rows) @ np.abs(null))).all(axis=1))

    def omitting(self, columns: Ints) -> Floats:
        """Independent constraints on θ that leave the model spanned by the other columns."""
        omitted = np.zeros(len(self.shift), dtype=bool)
        omitted[columns] = True
        held = np.flatnonzero(omitted & ~self.aliased)
        constraints = self.unit_contrasts(held)
        # An aliased column that stays can take the place of one that goes.
        stand_ins = self.null[held][:, ~omitted[self.aliased]]
        stand_ins = stand_ins[:, stand_ins.any(axis=0)]
        if not stand_ins.size:
            return constraints
        return np.asarray(
            linalg.null_space((stand_ins / np.abs(stand_ins).max(axis=0)).T, 1e-9).T @ constraints
        )
