"""Names for the array types that every layer passes around, and arrays by group."""

from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])


def one_of_each(groups: Ints, values: Array) -> Array:
    """For each group's code, the value of one of its rows. Rows lie along the last axis."""
    chosen = np.zeros((*values.shape[:-1], int(groups.max(initial=-1)) + 1), dtype=values.dtype)
    chosen[..., groups] = values
    return cast(Array, chosen)


def is_constant_within(groups: Ints, values: NDArray[Any]) -> bool:
    return bool((one_of_each(groups, values).take(groups, -1) == values).all())
