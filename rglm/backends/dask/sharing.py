"""Jobs that share their passes over the rows.

Each job is ordinary code that asks for one total after another. It gets a thread only to keep its place:
one thread runs at a time. When every job waits for a total, one pass finds them all.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import groupby, islice
from threading import Semaphore, Thread
from typing import Any, NamedTuple, cast

from rglm.backends.dask.partition import Partition
from rglm.backends.dask.table import Partitions, passing_any
from rglm.design.source import Item, Result, Total
from rglm.progress import Progress
from rglm.threads import serial_blas

_MOST_JOBS = 256
# Each model that is being fitted holds a sample of the rows.
_MOST_MODELS = 8
_running: ContextVar["_Job | None"] = ContextVar("job", default=None)


class WantedTotal(NamedTuple):
    """The sum of `term(prepare(partition))`, less the partitions for which `prepare` gives None.

    Neighbouring requests with the same `prepare` share its result.
    """

    partitions: Partitions
    names: Sequence[str]
    prepare: Callable[[Partition], Any]
    term: Callable[[Any], Any]


class _Job:
    def __init__(self, work: Callable[[], object]) -> None:
        self.requests: Sequence[WantedTotal] = ()
        self.value: Any = None
        self.error: BaseException | None = None
        self._may_run, self._paused = Semaphore(0), Semaphore(0)
        Thread(target=copy_context().run, args=(self._run, work), daemon=True).start()

    def _run(self, work: Callable[[], object]) -> None:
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

    def ask(self, requests: Sequence[WantedTotal]) -> Any:
        self.requests = requests
        self._paused.release()
        self._await_turn()
        return self.value

    def resume(self) -> None:
        """Run until the next request or the end."""
        self.requests = ()
        self._may_run.release()
        self._paused.acquire()
        if self.error is not None:
            raise self.error

    def abandon(self) -> None:
        self.error = GeneratorExit()
        self._may_run.release()


def total(partitions: Partitions, names: Sequence[str], term: Callable[[Partition], Total]) -> Total | None:
    """The sum of `term` over the partitions that have rows. Only the columns with these names are read."""
    if (patterns := partitions.patterns_of(names)) is not None:
        return term(patterns) if patterns.size else None
    wanted = WantedTotal(partitions, names, partial(passing_any, partitions.gates), term)
    return cast("Total | None", totals([wanted])[0])


def totals(requests: Sequence[WantedTotal]) -> Sequence[Any]:
    """Within a job, they wait for a pass that the other jobs share."""
    if job := _running.get():
        return list(job.ask(requests))
    found: list[Any] = []
    for _, group in groupby(requests, lambda request: id(request.partitions.data)):
        same = list(group)
        names = dict.fromkeys(name for each in same for name in each.partitions.with_gates(each.names))
        steps = [(each.prepare, each.term) for each in same]
        found += same[0].partitions.read(tuple(names), partial(_all, steps)) or [None] * len(same)
    return found


def _all(
    steps: list[tuple[Callable[[Partition], Any], Callable[[Any], Any]]], partition: Partition
) -> list[Any]:
    found = []
    for prepare, group in groupby(steps, lambda step: step[0]):
        prepared = prepare(partition)
        found += [None if prepared is None else term(prepared) for _, term in group]
    return found


def together(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """`work` on each item, in jobs that share their passes."""
    waiting, jobs, active = deque(items), list[_Job](), list[_Job]()
    try:
        with serial_blas(), Progress(title):
            while True:
                while waiting and _has_room(active):
                    job = _Job(partial(work, waiting.popleft()))
                    jobs.append(job)
                    job.resume()
                    if job.requests:
                        active.append(job)
                if not active:
                    return [job.value for job in jobs]
                found = iter(totals([request for job in active for request in job.requests]))
                for job in active:
                    job.value = list(islice(found, len(job.requests)))
                    job.resume()
                active = [job for job in active if job.requests]
    except BaseException:
        for job in jobs:
            job.abandon()
        raise


def _has_room(active: list[_Job]) -> bool:
    models = {request.prepare for job in active for request in job.requests}
    return len(active) < _MOST_JOBS and len(models) < _MOST_MODELS
