"""What a model's left-hand side means, as numbers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.factors import relabel
from rglm.data.values import Columns, Factor, Value
from rglm.design.frame import Frame

# What the `weights` argument looks like. Weights that are all 0 or 1 are "none", and "denominators" turn a
# fractional outcome into whole numbers, as trials do a proportion and person-time a rate.
Weights: TypeAlias = Literal["none", "denominators", "whole", "fractional"]


Nature: TypeAlias = Literal["proportion", "count", "amount", "category"]


def multiply(a: Floats | None, b: Floats | None) -> Floats | None:
    """The product of weights, where None stands for 1."""
    if a is None or b is None:
        return b if a is None else a
    return a * b


class Categories(NamedTuple):
    """Those of an outcome, with the weight in each. `numbers` are their values, if it is numeric."""

    labels: tuple[str, ...]
    numbers: tuple[float, ...] | None
    totals: tuple[float, ...]
    ordered: bool


@dataclass(frozen=True)
class Outcome:
    """The outcome and its totals over the rows used.

    `event` says in words what is modelled ("low = 1"), where the outcome is an event; `event_level` is
    that level of a factor. `binary` means that every row is 0 or 1, and `grouped` that some row of a
    `cbind` outcome has several trials. `count` is R's nobs: rows with any weight, each `freq` times.
    `weight` and `total` are the sums of w and of w·y, so N and the events of a binomial outcome.
    `fractions` lists any values that should be counts and are not whole. A `matched` outcome marks cases
    and controls that are compared only within their sets.
    """

    name: str
    event: str | None = None
    event_level: str | None = None
    nature: Nature = "amount"
    categories: Categories | None = None
    matched: bool = False
    binary: bool = False
    grouped: bool = False
    weights: Weights = "none"
    fractions: str = ""
    count: int = 0
    weight: float = 0.0
    total: float = 0.0
    total_of_squares: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.weight

    def values(self, frame: Frame) -> tuple[Floats, Floats | None]:
        """Each row's outcome, and its number of trials if the outcome is `cbind(events, others)`.

        A category counts as its place among the categories, from 0.
        """
        response = frame.response
        assert response is not None
        if self.categories is not None:
            return _places(self.categories, response).astype(float), None
        if isinstance(response, Factor):
            event = response.levels.index(self.event_level) if self.event_level in response.levels else -2
            return np.asarray(response.codes == event, dtype=float), None
        if not isinstance(response, Columns):
            return response, None
        if len(response.values) == 1:
            return response.values[0], None
        events, others = response.values
        trials = events + others
        return events / np.where(trials > 0, trials, 1), trials


def categories_of(outcome: Outcome) -> Categories:
    """For an outcome that is known to have them."""
    assert outcome.categories is not None
    return outcome.categories


def _places(categories: Categories, response: Value) -> Ints:
    if isinstance(response, Factor):
        return relabel(response.codes, response.levels, categories.labels)
    return np.searchsorted(np.array(categories.numbers), np.asarray(response))
