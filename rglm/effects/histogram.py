"""The bins of an exposure's histogram."""

import numpy as np

from rglm.arrays import Floats

_FEWEST_BINS, _MOST_BINS = 12, 40


def bin_edges(observed: Floats, low: float, high: float, rows: int) -> Floats:
    """Edges that cover `low` to `high`. `observed` are distinct values, in order.

    Rounded values lie on a lattice. Bins that held unequal numbers of its points would show false notches.
    """
    bins = int(np.clip(2 * rows ** (1 / 3), _FEWEST_BINS, _MOST_BINS))
    if (step := _lattice_step(observed)) is None:
        return np.linspace(low, high, bins + 1)
    point = observed[len(observed) // 2]
    start = point + step * (np.floor((low - point) / step + 1e-3) - 0.5)
    width = step * np.ceil((high - low + step) / step / bins)
    return np.asarray(start + width * np.arange(np.floor((high - start) / width) + 2))


def _lattice_step(observed: Floats) -> float | None:
    """It allows for pounds turned into kilograms and rounded again, and for a few values off the lattice."""
    gaps = np.diff(observed)
    for step in (np.median(gaps), gaps.min(), 1.0) if len(gaps) else ():
        multiples = np.rint(gaps / step)
        fits = (np.abs(gaps / step - multiples) < 0.12) & (multiples > 0)
        if fits.mean() >= 0.9:
            return float(gaps[fits].sum() / multiples[fits].sum())
    return None
