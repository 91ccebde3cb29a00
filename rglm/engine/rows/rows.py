"""A model's rows as blocks of numbers that fit the cache. No whole model matrix is ever built."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial, reduce
from typing import Any, Protocol, Self, TypeVar, cast, overload

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.design.frame import Frame
from rglm.design.source import Item, Source, Total, add, resident
from rglm.engine.matrix.matrix import CellSums, Encoder, Matrix
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.progress import Progress
from rglm.threads import serial_blas

BLOCK_ROWS = 65_536
_BLOCK_NUMBERS = 2**20
# Some work expands a block's factors into columns.
_EXPANDED_NUMBERS = 2**24
# Blocks are rebuilt for each pass unless they are all this small.
_KEPT_NUMBERS = 2**21


class _Summable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


# A total of one of these keeps its type. That of a tuple or dict does not, since it may hold `CellSums`.
Summed = TypeVar("Summed", bound="float | Floats | _Summable")


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows. None stands for weights that are all 1.

    `prior` is one person's weight: `weights=` times the `trials` of a `cbind` outcome. `weights` is
    `prior` times `frame.freq`.
    """

    frame: Frame
    x: Matrix
    y: Floats
    trials: Floats | None
    prior: Floats | None
    weights: Floats | None

    def predictor(self, theta: Floats) -> Floats:
        eta = self.x.times(theta)
        if self.frame.offset is not None:
            eta += self.frame.offset
        return eta

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights


@dataclass(frozen=True)
class Rows:
    source: Source
    outcome: Outcome
    encoder: Encoder

    @overload
    def total(self, term: Callable[[Block], CellSums]) -> Floats: ...
    @overload
    def total(self, term: Callable[[Block], tuple[object, ...]]) -> tuple[Any, ...]: ...
    @overload
    def total(self, term: Callable[[Block], Summed]) -> Summed: ...
    @overload
    def total(self, term: Callable[[Block], object]) -> Any: ...
    @serial_blas()
    def total(self, term: Callable[[Block], object]) -> Any:
        """The sum of `term` over all blocks; see `add`. `block.x.cross` and `.gram` come back as arrays."""
        Progress.note_pass()
        if self.source.resident is not None:
            return finish(sum_over(self.blocks(), term))
        return finish(self.source.total(partial(_sum_over_frame, self.outcome, self.encoder, term)))

    @serial_blas()
    def total_beside(self, other: "Rows", term: Callable[[Block, Block], object]) -> Any:
        """The sum of `term` over pairs of blocks, for two models of the same rows."""
        size = min(block_rows(self.encoder), block_rows(other.encoder))
        mine, theirs = (partial(_blocks, rows.outcome, rows.encoder, size=size) for rows in (self, other))

        def over_pair(left: Frame, right: Frame) -> object:
            return sum_over(zip(mine(left), theirs(right), strict=True), lambda pair: term(*pair))

        return finish(self.source.total_beside(other.source, over_pair))

    def blocks(self, frame: Frame | None = None, size: int | None = None) -> Iterable[Block]:
        """The blocks of the fit in order, or those of another complete frame with a response."""
        if frame is None and size is None:
            return (make() for make in self._makers)
        return _blocks(self.outcome, self.encoder, self.frame if frame is None else frame, size)

    @serial_blas()
    def per_row(self, values: Callable[[Block], Floats]) -> Floats:
        """`values` of every block, joined along the last axis."""
        with np.errstate(all="ignore"):
            return np.concatenate([values(block) for block in self.blocks()], axis=-1)

    @property
    def frame(self) -> Frame:
        return resident(self.source)

    @cached_property
    def _makers(self) -> list[Callable[[], Block]]:
        """What gives each block. Cell codes take little room and are always kept; whole blocks, if few."""
        outcome, encoder, frame = self.outcome, self.encoder, self.frame
        few = frame.size * (len(encoder.layout.dense_columns) + len(encoder.layout.parts)) <= _KEPT_NUMBERS
        makers: list[Callable[[], Block]] = [
            partial(block_of, outcome, encoder, piece, encoder.cells(piece))
            for piece in slices(frame, block_rows(encoder))
        ]
        return [cache(make) for make in makers] if few else makers

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def finish(total: Any) -> Any:
    """Turn the sums by cell in a total into vectors and matrices."""
    if isinstance(total, tuple | list):
        return tuple(map(finish, total))
    if isinstance(total, dict):
        return {key: finish(value) for key, value in total.items()}
    return total.finish() if isinstance(total, CellSums) else total


def slices(frame: Frame, size: int) -> Iterator[Frame]:
    if frame.size <= size:
        yield frame
    else:
        yield from (frame[start : start + size] for start in range(0, frame.size, size))


def total_over_frames(source: Source, term: Callable[[Frame], Total], size: int = BLOCK_ROWS) -> Total:
    """The sum of `term` over small frames, for work that needs no model matrix."""
    return source.total(lambda frame: sum_over(slices(frame, size), term))


def block_rows(encoder: Encoder) -> int:
    layout = encoder.layout
    stored, expanded = (
        _BLOCK_NUMBERS // (len(layout.dense_columns) + 1),
        _EXPANDED_NUMBERS // (layout.width + 1),
    )
    return min(BLOCK_ROWS, encoder.most_rows or BLOCK_ROWS, max(2048, min(stored, expanded)))


def _blocks(outcome: Outcome, encoder: Encoder, frame: Frame, size: int | None = None) -> Iterator[Block]:
    return (block_of(outcome, encoder, piece) for piece in slices(frame, size or block_rows(encoder)))


def block_of(outcome: Outcome, encoder: Encoder, frame: Frame, cells: list[Ints] | None = None) -> Block:
    y, trials = outcome.values(frame)
    prior = multiply(frame.weights, trials)
    return Block(frame, encoder.matrix(frame, cells), y, trials, prior, multiply(prior, frame.freq))


def sum_over(parts: Iterable[Item], term: Callable[[Item], Total]) -> Total:
    # A trial step may overflow or leave the family's range; the search reads that from the total.
    with np.errstate(all="ignore"):
        return cast(Total, reduce(add, map(term, parts), None))


def _sum_over_frame(
    outcome: Outcome, encoder: Encoder, term: Callable[[Block], Total], frame: Frame
) -> Total:
    return sum_over(_blocks(outcome, encoder, frame), term)
