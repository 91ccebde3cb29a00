"""Jobs that share their passes over the rows.

Each job is ordinary code that asks for one total after another. It gets a thread only to keep its place:
one thread runs at a time. When every job waits for a total, one pass finds them all.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cached_property, partial
from inspect import currentframe
from threading import Semaphore, Thread
from traceback import walk_stack
from typing import Any

from rglm.design.frame import Frame
from rglm.fitting.progress import Progress
from rglm.fitting.source import Source

_MOST_JOBS = 256
_running: ContextVar["_Job | None"] = ContextVar("job", default=None)


class _Job:
    def __init__(self, source: Source, work: Callable[[], Any]) -> None:
        self.source = source
        self.request: Callable[[Frame], Any] | None = None
        self.value: Any = None
        self.error: BaseException | None = None
        self._may_run, self._paused = Semaphore(0), Semaphore(0)
        Thread(target=copy_context().run, args=(self._run, work), daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        _running.set(self)
        try:
            self._await_turn()
            self.value = work()
        except BaseException as error:  # Raised again in the caller's thread.
            self.error = error
        self._paused.release()

    def _await_turn(self) -> None:
        self._may_run.acquire()
        if self.error is not None:
            raise self.error

    def ask(self, term: Callable[[Frame], Any]) -> Any:
        self.request = term
        self._paused.release()
        self._await_turn()
        return self.value

    def resume(self) -> None:
        """Run until the next request or the end."""
        self.request = None
        self._may_run.release()
        self._paused.acquire()
        if self.error is not None:
            raise self.error

    def abandon(self) -> None:
        self.error = GeneratorExit()
        self._may_run.release()


def total_in_turn(source: Source, term: Callable[[Frame], Any], alone: Callable[[], Any]) -> Any:
    """`source.total(term)`: from a shared pass within one of its jobs, and otherwise from `alone`."""
    job = _running.get()
    return job.ask(term) if job and job.source is source and not _in_cached_property() else alone()


def _in_cached_property() -> bool:
    """Python 3.11 holds a lock there, so a job that paused could block the others for ever."""
    return any(frame.f_code is cached_property.__get__.__code__ for frame, _ in walk_stack(currentframe()))


def together(source: Source, work: Callable[[Any], Any], items: Sequence[Any], title: str) -> list[Any]:
    results = []
    with Progress(title):
        for start in range(0, len(items), _MOST_JOBS):
            jobs = [_Job(source, partial(work, item)) for item in items[start : start + _MOST_JOBS]]
            results += _finish(source, jobs)
    return results


def _finish(source: Source, jobs: list[_Job]) -> list[Any]:
    active = jobs
    try:
        while True:
            for job in active:
                job.resume()
            active = [job for job in active if job.request]
            if not active:
                return [job.value for job in jobs]
            totals = source.total(partial(_all, [job.request for job in active if job.request]))
            for job, total in zip(active, totals, strict=True):
                job.value = total
    except BaseException:
        for job in active:
            job.abandon()
        raise


def _all(terms: list[Callable[[Frame], Any]], frame: Frame) -> list[Any]:
    return [term(frame) for term in terms]
