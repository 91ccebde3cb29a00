"""BLAS runs on one thread while rglm works.

A fit makes thousands of small BLAS calls. Threading each gains little on an idle machine, and on a busy
one it is tens of times slower, as the threads wait for each other.
"""

import threading
from contextlib import ContextDecorator
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


class _SerialBlas(ContextDecorator):
    """The setting is the whole process's, so the first caller in takes it and the last out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._found: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._found = [library.num_threads for library in self._libraries]
                self._set([1] * len(self._found))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._set(self._found)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)


serial_blas = _SerialBlas()
