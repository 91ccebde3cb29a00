"""BLAS runs on one thread while rglm works.

A fit makes thousands of small BLAS calls. Threading each gains little on an idle machine, and on a busy
one it is tens of times slower, as the threads wait for each other.
"""

import threading
from collections.abc import Callable
from contextlib import ContextDecorator, ExitStack
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Callers:
    """The threads that are inside rglm, each with its own limit on BLAS.

    Where a limit is the whole process's, only the first caller's remembers the user's setting. So if that
    caller leaves before the others, the limit is set again, and the last to leave restores the setting.
    """

    def __init__(self) -> None:
        self._limits: dict[int, ExitStack] = {}
        self._lock = threading.Lock()
        self._first: ExitStack | None = None
        self._restore: Callable[[], object] = lambda: None

    def enter(self, thread: int) -> None:
        with self._lock:
            limit = ExitStack()
            limiter = limit.enter_context(_blas().limit(limits=1))
            if not self._limits:
                self._first, self._restore = limit, limiter.restore_original_limits
            self._limits[thread] = limit

    def leave(self, thread: int) -> None:
        with self._lock:
            limit = self._limits.pop(thread)
            limit.close()
            if limit is self._first and self._limits:
                _for_the_process(lambda: _blas().limit(limits=1))
            elif limit is not self._first and not self._limits:
                _for_the_process(self._restore)


def _for_the_process(change: Callable[[], object]) -> None:
    """From a thread that then ends: no thread's own limit changes, and none is left in control of BLAS."""
    thread = threading.Thread(target=change)
    thread.start()
    thread.join()


_callers = _Callers()
_depths: dict[int, int] = {}


class serial_blas(ContextDecorator):
    """Limit BLAS to one thread. Calls may nest, and may overlap in several threads."""

    def __enter__(self) -> None:
        thread = threading.get_ident()
        depth = _depths.get(thread, 0)
        if not depth:
            _callers.enter(thread)
        _depths[thread] = depth + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        _depths[thread] -= 1
        if not _depths[thread]:
            del _depths[thread]
            _callers.leave(thread)
