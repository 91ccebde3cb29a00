"""Linear algebra on information matrices. LAPACK is called directly, for the sake of small fits."""

from math import isfinite

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from rglm.arrays import Floats, Ints

_DAMPINGS = (0, *(10.0**power for power in range(-18, 19, 2)))
_LARGE = 200**2
_THIN = 0.02


def cholesky(matrix: Floats) -> Floats | None:
    """The upper factor, or None if the matrix is not positive definite."""
    factor, failed = lapack.dpotrf(matrix)
    return None if failed or not isfinite(sum(factor.diagonal().tolist())) else factor


def damped_cholesky(matrix: Floats, reference: Floats) -> Floats:
    """The factor of `matrix` plus the least multiple of `reference` that makes it positive definite."""
    for damping in _DAMPINGS:
        if (factor := cholesky(matrix + damping * reference)) is not None:
            return factor
    return np.asarray(linalg.cholesky(reference))


def solve(factor: Floats, right: Floats) -> Floats:
    return np.asarray(lapack.dpotrs(factor, right)[0]) if right.size else right


def inverse(factor: Floats) -> Floats:
    root = _inverse_root(factor)
    return root @ root.T


def inverse_diagonal(factor: Floats) -> Floats:
    return np.asarray(np.square(_inverse_root(factor)).sum(axis=1))


def _inverse_root(factor: Floats) -> Floats:
    return np.asarray(lapack.dtrtri(factor)[0]) if factor.size else factor


def thin_product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, quickly where `left` is large and nearly all zeros, as a factor's contrasts are."""
    if left.size < _LARGE or np.count_nonzero(left) > _THIN * left.size:
        return left @ right
    return np.asarray(sparse.csr_array(left) @ right)


def independent_columns(gram: Floats, floors: Floats) -> tuple[Ints, Floats]:
    """The columns that earlier ones do not explain, and the Cholesky factor of their block.

    A column is explained when its residual sum of squares is at most its entry of `floors`.
    """
    waiting, rest = np.arange(len(gram)), gram
    kept = []
    while (live := np.diag(rest) > floors[waiting]).any():
        waiting, rest = waiting[live], rest[np.ix_(live, live)]
        factor, failed = lapack.dpotrf(rest)
        pivots = np.diag(factor)[: failed - 1 if failed else None] ** 2
        good = int(np.argmin(np.append(pivots > floors[waiting[: len(pivots)]], False)))
        kept.append(waiting[:good])
        if good == len(gram):
            return waiting, factor
        explained = linalg.solve_triangular(factor[:good, :good], rest[:good, good + 1 :], trans="T")
        waiting, rest = waiting[good + 1 :], rest[good + 1 :, good + 1 :] - explained.T @ explained
    columns = np.concatenate([np.empty(0, dtype=np.intp), *kept])
    return columns, np.asarray(lapack.dpotrf(gram[np.ix_(columns, columns)])[0])


def dependencies(gram: Floats, kept: Ints, factor: Floats) -> Floats:
    """For each column not kept, the combination of it and the kept columns that is zero."""
    others = np.setdiff1d(np.arange(len(gram)), kept)
    null = np.zeros((len(gram), len(others)))
    null[others, np.arange(len(others))] = 1
    null[kept] = -solve(factor, gram[np.ix_(kept, others)])
    return null
