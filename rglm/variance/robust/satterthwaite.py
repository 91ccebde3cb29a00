"""How much an HC2 variance itself varies, which sets its degrees of freedom.

For one contrast this is Bell and McCaffrey (2002), and for several Pustejovsky and Tipton (2018). Both take
the model's own variances as a working guess. A hypothesis is a set of q orthonormal directions in whitened
coordinates, so that its estimated covariance is about the identity; its noise is the summed variance of
that matrix's entries, and a Wishart matrix with the same noise has q(q + 1) / noise degrees of freedom.
"""

from collections.abc import Sequence

import numpy as np

from rglm.arrays import Floats
from rglm.variance.robust.leverage import Units

# Where the correlations between units' residuals add less than this to 1 / df, a close estimate serves.
_SLIGHT = 1e-4
# Mildly unequal weights leave the published degrees of freedom as they are.
HARMLESS_GROWTH = 1.25
_MOST_NUMBERS = 2**23


def noise(
    kept: Sequence[Units], hypotheses: Floats, mean_weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """For each hypothesis, the noise from these units, and the share of the information that they hold.

    `hypotheses` has the shape (hypotheses, q, parameters).

    The working guess takes weights as precisions. A sampling weight instead makes a unit's score vary that
    much more. So given `mean_weights` along each hypothesis, heavy units count for more noise.
    """
    count, q, width = hypotheses.shape
    units, axes = (sum(int(np.prod(each.axes.shape[:depth])) for each in kept) for depth in (1, 2))
    found, shares = np.zeros(count), np.zeros(count)
    # Each step reads all the axes, which pays only for many hypotheses. They take room in proportion.
    step = max(1, _MOST_NUMBERS // (8 * q * max(axes, 1)), width // (8 * q))
    for start in range(0, count if kept else 0, step):
        some = slice(start, start + step)
        alone, weighted = np.zeros((2, len(found[some])))
        alongs = [_along(each, hypotheses[some]) for each in kept]
        for each, along in zip(kept, alongs, strict=True):
            shares[some] += np.einsum("huqr,huqr,u->h", along, along, each.repeats) / q
            own = _own_noise(along)
            alone += own @ each.repeats
            weighted += own @ (each.repeats * each.weights**2)
            # Exact where the units are alike, and otherwise a little too large.
            found[some] += _own_noise(along * np.sqrt(each.inflation)[:, None]) @ each.repeats
        if (min(units, width) * q) ** 2 <= 2 * _MOST_NUMBERS:
            unsure = np.flatnonzero(found[some] - alone > _SLIGHT * q * (q + 1))
            for part in np.array_split(unsure, 1 + len(unsure) * units * q * width // _MOST_NUMBERS):
                if len(part):
                    found[start + part] = alone[part] + _between(kept, [along[part] for along in alongs])
        if mean_weights is not None:
            growth = weighted / (alone * mean_weights[some] ** 2).clip(1e-300)
            found[some] *= np.maximum(growth / HARMLESS_GROWTH, 1)
    return found, shares


def _along(units: Units, hypotheses: Floats) -> Floats:
    """Each direction's component along each axis, by hypothesis, unit, direction and axis."""
    (count, q, width), (size, rank, _) = hypotheses.shape, units.axes.shape
    products = (
        hypotheses.reshape(-1, width).astype(units.axes.dtype, copy=False) @ units.axes.reshape(-1, width).T
    )
    return products.reshape(count, q, size, rank).swapaxes(1, 2)


def _own_noise(factors: Floats) -> Floats:
    """(tr M)² + tr M² for M = FF', where F is the last two axes."""
    trace = np.einsum("...ij,...ij->...", factors, factors)
    if 1 in factors.shape[-2:]:
        return np.asarray(2 * trace**2)
    product = factors @ factors.mT if factors.shape[-2] < factors.shape[-1] else factors.mT @ factors
    return np.asarray(trace**2 + np.einsum("...ij,...ij->...", product, product))


def _between(kept: Sequence[Units], alongs: Sequence[Floats]) -> Floats:
    """The sum over pairs of units of (tr C)² + tr C², where C = B₁B₂' and B = H Q (I − Q)^(−1/2)."""
    (count, _, q, _), width = alongs[0].shape, kept[0].axes.shape[2]
    pulls = []
    for each, along in zip(kept, alongs, strict=True):
        inflated = (along * each.inflation[:, None].astype(along.dtype)).swapaxes(0, 1)
        pull = inflated.reshape(len(inflated), count * q, -1) @ each.axes
        pulls.append(pull.reshape(-1, count, q, width).swapaxes(0, 1))
    b, repeats = np.concatenate(pulls, axis=1), np.concatenate([each.repeats for each in kept])
    same_unit, units = _own_noise(b) @ repeats, len(repeats)
    b *= np.sqrt(repeats)[:, None, None]
    # Both sums over all pairs follow from the products over parameters, or from those over units.
    flat = b.reshape(count, -1, width) if units < width else b.transpose(0, 3, 2, 1).reshape(count, -1, units)
    products = (flat @ flat.mT).reshape(count, min(units, width), q, -1, q)
    if units < width:
        traces = (np.einsum("hgsks->hgk", products) ** 2).sum(axis=(1, 2))
    else:
        traces = (products**2).sum(axis=(1, 2, 3, 4))
    return np.asarray(traces + np.einsum("hgskt,hgtks->h", products, products) - same_unit)
