"""A progress bar for work that turns out to be slow, shown to a person but never written to a log."""

import sys
import time
from contextvars import ContextVar
from typing import Any, Self

_DELAY_SECONDS = 2.0
_current: ContextVar["Progress | None"] = ContextVar("progress", default=None)


class Progress:
    """Counts `total` steps or, without a total, passes over the rows. Only the outermost one is shown."""

    def __init__(self, title: str, total: int | None = None) -> None:
        self._title, self._total = title, total
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._started = time.monotonic()
        self._token = _current.set(_current.get() or self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif time.monotonic() - self._started > _DELAY_SECONDS and _current.get() is self and _watched():
            from tqdm import tqdm

            unit = "step" if self._total else " passes"
            self._bar = tqdm(desc=self._title, total=self._total, initial=self._done, unit=unit, leave=False)

    @staticmethod
    def note_pass() -> None:
        if current := _current.get():
            current.advance(0 if current._total else 1)


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
