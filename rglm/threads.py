"""BLAS runs on one thread while rglm works.

A fit makes thousands of small BLAS calls. Threading each gains little on an idle machine, and on a busy
one it is tens of times slower, as the threads wait for each other.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_limiting = threading.Lock()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit may be the whole process's, so one caller at a time sets it, and the same one lifts it."""
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()
