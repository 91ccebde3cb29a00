"""A variable as a reader sees it: one heading, and the values at which the table compares it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rglm.arrays import Ints
from rglm.data.factors import relabel
from rglm.data.values import Factor
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.effects.variables import Variable

ShownAs: TypeAlias = Literal["levels", "values", "slope"]


class Point(NamedTuple):
    """A level's label or a number, and how it is written. `outside` numbers lie beyond the data."""

    value: str | float
    text: str
    outside: bool = False


@dataclass(frozen=True, eq=False)
class Exposure:
    """A model's `variable`, with how a table names it and where it is compared.

    `points` are the rows: all the "levels", some "values", or the two ends of one step of a "slope".
    `strata` are where it is held when it modifies another, and `probes` are enough values to reveal any
    effect that it has. `keys` are the names by which arguments refer to it. `graded` levels can have a
    trend, and `words` stand for some on the page, as ≥80 does for [80,Inf). A slope's row is headed
    `with_step`: "Age, per 5 years".
    """

    name: str
    heading: str
    keys: tuple[str, ...]
    variable: Variable
    kind: ShownAs
    points: tuple[Point, ...]
    reference: int
    strata: tuple[Point, ...]
    probes: tuple[str | float, ...]
    graded: bool = False
    words: Mapping[str, str] = field(default_factory=dict)
    with_step: str = ""

    @property
    def identity(self) -> tuple[str, ShownAs, str]:
        """Several models share rows only where they have the same reference or step."""
        return self.name, self.kind, self.points[-1 if self.kind == "slope" else self.reference].text

    def with_form(self) -> "Exposure":
        """Named by its terms in the formula. A curve's heading has them too, since its rows do not tell."""
        form = " + ".join(self.variable.labels)
        heading = f"{self.heading}, as {form}" if self.kind == "values" else self.heading
        return replace(self, name=form, heading=heading)

    def worded(self, text: str) -> str:
        """A point's text as it stands on the page."""
        return self.words.get(text, text)

    @property
    def others(self) -> list[Point]:
        """The points that are compared with the reference."""
        return [point for place, point in enumerate(self.points) if place != self.reference]

    def codes(self, frame: Frame) -> Ints:
        """Each row's place among the levels."""
        value = self.variable.read(frame)
        if isinstance(value, Factor):
            return relabel(value.codes, value.levels, [str(point.value) for point in self.points])
        numbers = np.array([point.value for point in self.points], dtype=float)
        return np.searchsorted((numbers[1:] + numbers[:-1]) / 2, np.asarray(value))

    def set(self, design: Design, frame: Frame, values: Any) -> Frame:
        """See `Variable.set`. The design may be that of a crude or subgroup fit."""
        return replace(self.variable, design=design).set(frame, values)

    def shifted(self, design: Design, frame: Frame, step: float) -> Frame:
        """The frame with each row's value one step higher."""
        return self.set(design, frame, np.asarray(self.variable.read(frame)) + step)


class Plan(NamedTuple):
    """An exposure, to be shown at each combination of the strata of its `modifiers`."""

    exposure: Exposure
    modifiers: tuple[Exposure, ...]

    @property
    def labels(self) -> set[str]:
        """Those of the formula's variables behind the exposure and its modifiers."""
        return {label for each in (self.exposure, *self.modifiers) for label in each.variable.labels}

    @property
    def categorical(self) -> list[Exposure]:
        """Those by whose levels people can be counted."""
        return [each for each in (*self.modifiers, self.exposure) if each.kind == "levels"]

    @property
    def strata(self) -> int:
        return prod(len(modifier.strata) for modifier in self.modifiers)
