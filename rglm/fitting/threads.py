"""Threads go to blocks of rows, not to BLAS.

A fit makes thousands of small BLAS calls. Threading each gains little on an idle machine, and on a busy
one it is tens of times slower, as the threads wait for each other. So while rglm works BLAS has one
thread, and the threads that it was allowed take a block each.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cached_property
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Beyond this the threads mostly wait for the interpreter's lock and for memory.
_MOST_THREADS = 4
_FEWEST_ITEMS = 4


class _SerialBlas(ContextDecorator):
    """The setting is the whole process's, so the first caller in takes it and the last out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._found: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> int:
        """How many threads the process allows itself for arithmetic."""
        with self._lock:
            if not self._callers:
                self._found = [library.num_threads for library in self._libraries]
                self._set([1] * len(self._found))
            self._callers += 1
            return min(self._found, default=os.cpu_count() or 1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._set(self._found)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)


serial_blas = _SerialBlas()


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """The results in the items' order, so that a sum of them does not depend on the number of threads."""
    if threads < 2 or len(items) < _FEWEST_ITEMS:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        yield from pool.map(work, items)
