"""X'u within each of a few groups of a block's rows, in one pass and without expanding any factor."""

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.engine.matrix.matrix import Matrix


def cross_by_group(x: Matrix, u: Floats, groups: Ints, count: int) -> Floats:
    """Working columns by groups."""
    layout = x.encoder.layout
    sums = np.empty((layout.width, count))
    for column, values in zip(layout.dense_columns, x.values, strict=True):
        sums[column] = np.bincount(groups, values * u, count)
    for part, (cells, multiplier) in zip(layout.parts, x.folded(), strict=True):
        size = part.table.shape[0]
        by_cell = np.bincount(
            cells * count + groups, u if multiplier is None else u * multiplier, size * count
        )
        sums[part.columns] = part.table.T @ by_cell.reshape(size, count)
    return x.encoder.working(sums)
