"""Jobs that share their passes over the rows.

Each job is ordinary code that asks for one total after another. It gets a thread only to keep its place:
one thread runs at a time. When every job waits for a total, one pass finds them all.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Semaphore, Thread
from typing import Any

from rglm.design.frame import Frame
from rglm.fitting.progress import Progress
from rglm.fitting.source import Source

_MOST_JOBS = 256
_running: ContextVar["_Job | None"] = ContextVar("job", default=None)


class _Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.request: tuple[Source, Callable[[Frame], Any]] | None = None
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

    def ask(self, source: Source, term: Callable[[Frame], Any]) -> Any:
        self.request = source, term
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
    """`source.total(term)`: from a shared pass within a job, and otherwise from `alone`."""
    job = _running.get()
    return alone() if job is None else job.ask(source, term)


def together(work: Callable[[Any], Any], items: Sequence[Any], title: str) -> list[Any]:
    results = []
    with Progress(title):
        for start in range(0, len(items), _MOST_JOBS):
            results += _finish([_Job(partial(work, item)) for item in items[start : start + _MOST_JOBS]])
    return results


def _finish(jobs: list[_Job]) -> list[Any]:
    active = jobs
    try:
        while active:
            for job in active:
                job.resume()
            active = [job for job in active if job.request]
            _answer(active)
    except BaseException:
        for job in active:
            job.abandon()
        raise
    return [job.value for job in jobs]


def _answer(jobs: list[_Job]) -> None:
    requests = {job: job.request for job in jobs if job.request}
    for source in {id(source): source for source, _ in requests.values()}.values():
        terms = {job: term for job, (wanted, term) in requests.items() if wanted is source}
        for job, total in zip(terms, source.total(partial(_all, list(terms.values()))), strict=True):
            job.value = total


def _all(terms: list[Callable[[Frame], Any]], frame: Frame) -> list[Any]:
    return [term(frame) for term in terms]
