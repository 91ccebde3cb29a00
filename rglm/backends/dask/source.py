"""The rows of a fit to a Dask table, as a source for the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import cast

from rglm.backends.dask.partition import Partition
from rglm.backends.dask.reading import Framing
from rglm.backends.dask.sharing import WantedTotal, together, totals
from rglm.backends.dask.table import Gate, Partitions, passing
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.design.source import Item, MemorySource, Result, Source, Total
from rglm.errors import RglmError


@dataclass(frozen=True, eq=False)
class DaskSource:
    """`sample` holds a few of the rows, drawn at random."""

    partitions: Partitions
    framing: Framing
    size: int
    sample: Frame

    @property
    def resident(self) -> None:
        return None

    @property
    def empty(self) -> Frame:
        return self.framing.empty

    def total(self, term: Callable[[Frame], Total]) -> Total:
        if self._patterns is not None:
            return self._patterns.total(term)
        wanted = WantedTotal(self.partitions, self.framing.reading.names, self._frame_of, term)
        return cast(Total, totals([wanted])[0])

    def total_beside(self, other: Source, term: Callable[[Frame, Frame], Total]) -> Total:
        assert isinstance(other, DaskSource)
        names = (*self.framing.reading.names, *other.framing.reading.names)
        of_pair = partial(_of_pair, self.framing, other.framing, term)
        return cast(Total, self.partitions.total_beside(names, other.partitions, of_pair))

    def thinned(self, step: int) -> Frame:
        return self.sample[:: max(1, step * self.sample.size // self.size)]

    def each(self, job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
        each = together if self._patterns is None else self._patterns.each
        return each(job, items, title)

    @cached_property
    def _frame_of(self) -> Callable[[Partition], Frame | None]:
        """One object for all requests, so that those in a pass share the frame."""
        return partial(_frame, self.partitions.gates, self.framing)

    @cached_property
    def _patterns(self) -> MemorySource | None:
        """The distinct rows, with their repeats in `freq`, give every total that the rows would."""
        patterns = self.partitions.patterns_of(self.framing.reading.names)
        return None if patterns is None else MemorySource(self.framing(patterns))

    def __getstate__(self) -> dict[str, object]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"sample": self.sample[:: self.sample.size // 1024 + 1]}


def _frame(gates: Sequence[Gate], framing: Framing, partition: Partition) -> Frame | None:
    frame = framing(passing(gates, partition))
    return frame if frame.size else None


def _of_pair(
    first: Framing, second: Framing, term: Callable[[Frame, Frame], Total], a: Partition, b: Partition
) -> Total | None:
    left, right = first(a), second(b)
    if left.size != right.size or not a.take(first.reading(a)).index.equals(b.take(second.reading(b)).index):
        raise RglmError(
            "The models were fitted to different rows, so their deviances cannot be compared. Fit both to "
            "the same data, with the same subset."
        )
    return term(left, right) if left.size else None
