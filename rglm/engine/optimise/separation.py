"""Separation: directions in which the likelihood rises for ever, and which estimates they make infinite.

A search that ends with almost no information in some direction is suspect. The rows that it fits almost
perfectly are the candidates; the directions that leave all other rows unchanged span a small space; and
within that space a linear programme finds the candidates that are truly separated.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.engine.matrix.solve import dependencies, independent_columns

_ZERO = 1e-8
_KEPT_RAYS = 5000
_IN_CONE = 1e-6
_PROOF_REACH = 2048
# Information this many times below its usual size has vanished.
_VANISHED = 1e6


@dataclass(frozen=True)
class Separation:
    """`direction` moves each separated row's predictor by at least 1 toward its outcome, and no other's.

    The columns of `null` span all the directions that move no other row, scaled to a like effect on the
    predictor. Those that raise the likelihood are the cone `rays @ z >= 0`. The other rows determine the
    `free` entries of θ. `lengths` are the working columns' lengths.
    """

    direction: Floats
    null: Floats
    rays: Floats
    free: Ints
    lengths: Floats

    def limits(self, contrasts: Floats) -> Floats:
        """For each row of weights on θ: 0 if it stays finite, ±inf, or NaN if the limit has no sign."""
        along = contrasts @ self.null
        sizes = np.linalg.norm(along, axis=1)
        moving = np.flatnonzero(sizes > _ZERO * np.linalg.norm(contrasts / self.lengths, axis=1))
        distinct, which = _distinct(along[moving] / sizes[moving, None])
        signs = np.sign(contrasts[moving[distinct]] @ self.direction)
        forced = self._forces(along[moving[distinct]] * (signs / sizes[moving[distinct]])[:, None])
        limits = np.zeros(len(contrasts))
        limits[moving] = np.where(forced & (signs != 0), np.copysign(np.inf, signs), np.nan)[which]
        return limits

    def may_move(self, times: Callable[[Floats], Floats]) -> Bools:
        """False for contrasts whose `limits` are surely 0. `times(m)` is `(contrasts @ m).T`."""
        # A contrast is at least as long as its part along any one direction.
        direction = 1 / (self.lengths * np.sqrt(len(self.lengths)))
        products = times(np.column_stack([self.null, direction]))
        return np.asarray(np.linalg.norm(products[:-1], axis=0) > _ZERO / 2 * np.abs(products[-1]))

    def _forces(self, along: Floats) -> Bools:
        """Whether each row is positive all over the cone: by Farkas' lemma, a non-negative mix of the rays.

        Predictions ask this of many rows, so each answer's proof is tried on the rows that follow.
        """
        from scipy.optimize import nnls

        forced, pending = np.zeros(len(along), dtype=bool), np.ones(len(along), dtype=bool)
        for row in range(len(along)):
            if not pending[row]:
                continue
            mix, distance = nnls(self.rays.T, along[row], maxiter=100 * along.shape[1] + 1000)
            forced[row] = distance < _IN_CONE
            following, used = slice(row + 1, row + _PROOF_REACH), self.rays[mix > 0]
            if not forced[row]:
                # No ray has a positive part along what the mix leaves over.
                pending[following] &= along[following] @ (along[row] - mix @ self.rays) <= _IN_CONE * distance
            elif len(used) == along.shape[1] < len(along):
                mixes = np.maximum(along[following] @ np.linalg.pinv(used), 0)
                inside = np.linalg.norm(mixes @ used - along[following], axis=1) < _IN_CONE
                forced[following] |= inside
                pending[following] &= ~inside
        return forced


@dataclass(frozen=True)
class Rays:
    """Candidates as signed rows in the null space's coordinates.

    Of very many, the least separated and a spread of the others are kept. That can cost an infinite
    estimate its sign (it becomes NaN), but never gives it a wrong one.
    """

    rows: Floats
    heading: Floats

    def __add__(self, other: "Rays") -> "Rays":
        return Rays(np.vstack([self.rows, other.rows]), self.heading).thinned()

    def thinned(self) -> "Rays":
        rows = self.rows[_distinct(self.rows / np.abs(self.rows).max(initial=1e-300))[0]]
        if len(rows) > 2 * _KEPT_RAYS:
            order = np.argsort(rows @ self.heading)
            spread = np.linspace(_KEPT_RAYS, len(rows) - 1, _KEPT_RAYS).astype(np.intp)
            rows = rows[np.r_[order[:_KEPT_RAYS], order[spread]]]
        return Rays(rows, self.heading)


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """One index for each distinct row of numbers up to 1, and which of them each row is."""
    keys = rows @ np.sqrt(np.arange(2, rows.shape[1] + 2) + np.pi)
    _, first, which = np.unique(keys.round(11), return_index=True, return_inverse=True)
    return first, which


def information_vanished(covariance: Floats, reference: Floats) -> bool:
    return not np.vdot(covariance, reference) < _VANISHED


def find_separation(
    theta: Floats, reference: Floats, others: Floats, candidates: Callable[[Floats, Floats], Rays]
) -> Separation | None:
    """The separation that a search was running into when it stopped at `theta`, if any.

    `others` is X'X of the rows that are not candidates, and `reference` that of all rows, roughly.
    `candidates(null, heading)` gives the candidates' rows times `null`, signed so that up is a better fit.
    """
    lengths = np.sqrt(reference.diagonal())
    free, null, heading = _null_space(others, theta, lengths)
    if not null.size:
        return None
    rays = candidates(null, heading).rows
    sizes = np.linalg.norm(rays, axis=1)
    moved = sizes > _ZERO * sizes.max(initial=0)
    rays, unit_rays = rays[moved], rays[moved] / sizes[moved, None]
    if not len(rays):
        return None
    if (unit_rays @ heading).min() <= 1e-9 * np.linalg.norm(heading):
        heading = _most_separating(unit_rays)
        separated = unit_rays @ heading > 0.5
        if not separated.any():
            return None
        # The candidates that no direction can separate are ordinary rows, and shrink the null space.
        stuck = unit_rays[~separated] @ null.T * lengths**2
        free, narrower, heading = _null_space(others + stuck.T @ stuck, null @ heading, lengths)
        rays, null = rays[separated] @ (null.T * lengths**2) @ narrower, narrower
    direction = null @ heading / (rays @ heading).min()
    return Separation(direction, null, rays / np.linalg.norm(rays, axis=1)[:, None], free, lengths)


def _null_space(gram: Floats, theta: Floats, lengths: Floats) -> tuple[Ints, Floats, Floats]:
    """The independent columns, a basis of the null space, and θ's part in it in that basis."""
    free, factor = independent_columns(gram, 1e-11 * gram.diagonal() + 1e-20 * lengths**2)
    scaled = np.linalg.qr(dependencies(gram, free, factor) * lengths[:, None])[0]
    return free, scaled / lengths[:, None], scaled.T @ (theta * lengths)


def _most_separating(rays: Floats) -> Floats:
    """A z with `rays @ z` at least 1 for as many rays as can be positive, and 0 for the rest."""
    from scipy import sparse
    from scipy.optimize import linprog

    count, size = rays.shape
    # The stubs do not know that linprog takes sparse constraints.
    solution = linprog(  # type: ignore[call-overload]
        np.r_[np.zeros(size), -np.ones(count)],
        A_ub=sparse.hstack([sparse.csr_array(-rays), sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(-1e7, 1e7)] * size + [(0, 1)] * count,
    )
    return np.zeros(size) if solution.x is None else np.asarray(solution.x[:size])
