"""Numbers kept in fewer than eight bytes each, where that loses nothing.

A narrow array is only stored, sliced and searched for gaps. Arithmetic on it could overflow or round, so
whoever computes reads it through `Widening`.
"""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from rglm.arrays import Floats
from rglm.data.values import Value

_NARROW_TYPES = (np.int8, np.int16, np.float32, np.int32)
_ROWS_TRIED_FIRST = 64


def narrowed(value: Value) -> Value:
    """Plain numbers in the narrowest type that holds them all exactly. Any other value as it is."""
    if type(value) is not np.ndarray or is_narrow(value):
        return value
    some = value[:: len(value) // _ROWS_TRIED_FIRST + 1]
    with np.errstate(all="ignore"):
        for kind in _NARROW_TYPES:
            gaps = kind is np.float32
            if np.array_equal(some.astype(kind), some, gaps):
                narrow = value.astype(kind)
                if np.array_equal(narrow, value, gaps):
                    return cast(Floats, narrow)
    return value


def is_narrow(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.itemsize < 8


def widened(value: Value) -> Value:
    return value.astype(np.float64) if isinstance(value, np.ndarray) and value.itemsize < 8 else value


class Widening(Mapping[str, Value]):
    """Named values, of which the narrow ones are widened each time they are read."""

    def __init__(self, stored: Mapping[str, Value]) -> None:
        self.stored = stored

    def __getitem__(self, name: str) -> Value:
        return widened(self.stored[name])

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


def readable(values: Mapping[str, Value]) -> Mapping[str, Value]:
    """Stored values, made safe to compute with."""
    for value in values.values():
        if type(value) is np.ndarray and value.itemsize < 8:
            return Widening(values)
    return values


def stored(values: Mapping[str, Value]) -> Mapping[str, Value]:
    """The values as they are kept, for copying many of them without widening all at once."""
    return values.stored if type(values) is Widening else values
