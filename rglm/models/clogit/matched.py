"""Matched sets as rows: only the sets that hold both cases and controls, each whole within a block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.design.source import MemorySource
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.engine.rows.rows import Block, Rows, block_of, block_rows, finish, sum_over
from rglm.progress import Progress
from rglm.threads import serial_blas

_KEPT_NUMBERS = 2**23
# Values this close within a set differ only by rounding, as a polynomial of the matching age can.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Sets:
    """The runs of equal codes in a block. Values run along the last axis."""

    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, frame: Frame) -> "Sets":
        starts = np.flatnonzero(np.diff(frame.groups["strata"], prepend=-1))
        return cls(starts, np.diff(starts, append=frame.size))

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.starts, axis=-1)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each set's value, for each of its rows."""
        return np.repeat(values, self.sizes, axis=-1)


def set_counts(frame: Frame, outcome: Outcome) -> tuple[Floats, Floats]:
    """The cases and the controls of each set."""
    y, trials = outcome.values(frame)
    people, codes = multiply(trials, frame.freq), frame.groups["strata"]
    cases = np.rint(np.bincount(codes, multiply(y, people)))
    return cases, np.subtract(np.bincount(codes, people), cases)


@dataclass(frozen=True)
class MatchedRows(Rows):
    """Each row's columns less those of the first in its set, which is all that conditioning leaves of them.

    Folded columns stay as they are. Sets with one case come first, since they have a quicker formula.
    """

    @classmethod
    def of(cls, frame: Frame, outcome: Outcome, encoder: Encoder) -> "MatchedRows":
        codes = frame.groups["strata"]
        cases, controls = set_counts(frame, outcome)
        informative = np.flatnonzero(((cases > 0) & (controls > 0))[codes])
        keys = (codes + len(cases) * (cases > 1)[codes])[informative]
        if len(informative) < frame.size or (np.diff(keys) < 0).any():
            frame = frame[informative[np.argsort(keys, kind="stable")]]
        return cls(MemorySource(frame), outcome, encoder)

    @serial_blas()
    def total(self, term: Callable[[Block], Any]) -> Any:
        Progress.note_pass()
        return finish(sum_over(self.blocks(), term))

    def total_beside(self, other: Rows, term: Callable[[Block, Block], Any]) -> Any:
        size = min(block_rows(self.encoder), block_rows(other.encoder))
        pairs = zip(self.blocks(size=size), other.blocks(size=size), strict=True)
        return finish(sum_over(pairs, lambda pair: term(*pair)))

    def blocks(self, frame: Frame | None = None, size: int | None = None) -> Iterable[Block]:
        if frame is None and size is None and self._kept is not None:
            return self._kept
        return self._whole_sets(frame or self.frame, size or block_rows(self.encoder))

    @cached_property
    def _kept(self) -> list[Block] | None:
        layout = self.encoder.layout
        if self.frame.size * (len(layout.dense_columns) + len(layout.parts)) > _KEPT_NUMBERS:
            return None
        return list(self._whole_sets(self.frame, block_rows(self.encoder)))

    def _whole_sets(self, frame: Frame, size: int) -> Iterator[Block]:
        starts = Sets.of(frame).starts
        several_cases = set_counts(frame, self.outcome)[0][frame.groups["strata"][starts]] > 1
        cuts = starts[np.diff(starts // size + several_cases, prepend=-1) > 0]
        for start, stop in pairwise([*cuts, frame.size]):
            block = block_of(self.outcome, self.encoder, frame[start:stop])
            sets, values = Sets.of(block.frame), block.x.values
            differences = values - sets.spread(values[:, sets.starts])
            differences *= np.abs(differences) > _ROUNDING * np.abs(values)
            yield replace(block, x=replace(block.x, values=differences))
