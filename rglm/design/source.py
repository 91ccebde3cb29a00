"""Where rows live, and the engine's one operation on them: the sum of a function over all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np

from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.errors import RglmError
from rglm.progress import Progress
from rglm.threads import serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")
Total = TypeVar("Total")


def add(a: Any, b: Any) -> Any:
    """Add two terms of a sum: anything with +, or tuples, lists and dicts of them. None is nothing."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, tuple | list):
        return tuple(map(add, a, b))
    if isinstance(a, dict):
        return {key: add(a.get(key), b.get(key)) for key in a | b}
    return a + b


class Source(Protocol):
    """Where a fit's complete rows are: in one frame in memory, or in the partitions of a Dask table."""

    @property
    def size(self) -> int: ...

    @property
    def resident(self) -> Frame | None:
        """All the rows, if they are in memory."""

    @property
    def empty(self) -> Frame:
        """No rows, but every variable with its kind and levels."""

    def total(self, term: Callable[[Frame], Total]) -> Total:
        """The sum, by `add`, of `term` over the partitions."""

    def total_beside(self, other: "Source", term: Callable[[Frame, Frame], Total]) -> Total:
        """The same over pairs of partitions, for two models of the same rows."""

    def thinned(self, step: int) -> Frame:
        """About one row in `step` or fewer, spread over the data, for starting values."""

    def each(self, job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        """Run independent jobs that make passes over these rows. A source may let them share passes."""


@dataclass(frozen=True)
class MemorySource:
    resident: Frame

    @property
    def size(self) -> int:
        return self.resident.size

    @cached_property
    def empty(self) -> Frame:
        return self.resident[:0]

    def total(self, term: Callable[[Frame], Total]) -> Total:
        return term(self.resident)

    def total_beside(self, other: Source, term: Callable[[Frame, Frame], Total]) -> Total:
        return other.total(lambda frame: term(self.resident, frame))

    def thinned(self, step: int) -> Frame:
        if step == 1:
            return self.resident
        # Eight numbers in a row cost no more to fetch than one.
        rows = (np.arange(0, self.size, 8 * step)[:, None] + np.arange(8)).ravel()
        return self.resident[rows[rows < self.size]]

    def each(self, job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        return each_with_progress(job, items, title)


def each_with_progress(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    results = []
    with serial_blas(), Progress(title, len(items)) as progress:
        for item in items:
            results.append(job(item))
            progress.advance()
    return results


def refuse_partitioned() -> NoReturn:
    raise RglmError(
        "This needs every row in memory, and the model was fitted on a Dask table. "
        "Refit on data that fit in memory, such as data.sample(frac=0.01).compute()."
    )


def resident(source: Source) -> Frame:
    """All the rows, which must be in memory."""
    return source.resident or refuse_partitioned()
