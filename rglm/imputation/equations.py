"""Chained equations: each incomplete variable is drawn in turn from a regression on the others."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from rglm.arrays import Ints
from rglm.data.values import Factor
from rglm.design.frame import Frame
from rglm.imputation.clusters import in_turns
from rglm.imputation.matching import DONORS, Donors, choose
from rglm.imputation.regression import KINDS, Draw, Regression, main_effects
from rglm.imputation.variables import Variable


class Chain:
    """One table as it is being completed. `sources` has, for each row of a variable, whose value it holds."""

    def __init__(self, variables: Sequence[Variable], size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.sources = {variable.name: np.arange(size) for variable in variables if len(variable.gaps)}

    def fill(self, variable: Variable, rows: Ints, donors: Ints) -> None:
        self.sources[variable.name][rows] = donors


class Step(Protocol):
    def run(self, chain: Chain) -> None: ...


class Equation:
    """A variable's regression on `predictors`, fitted to its observed rows or, if `everywhere`, to all."""

    def __init__(
        self, variable: Variable, predictors: Sequence[Variable], *, everywhere: bool = False
    ) -> None:
        self.variable, value = variable, variable.value
        design = main_effects(variable.name, value, {each.name: each.value for each in predictors})
        categories = len(value.levels) if isinstance(value, Factor) else 0
        kind = KINDS[variable.method]
        self._regression = Regression(variable.name, kind, design, len(variable.observed), categories)
        size = len(variable.observed) + len(variable.gaps)
        self._fitted = _Rows(predictors, np.arange(size) if everywhere else variable.observed)
        self._turns = [_Rows(predictors, rows) for rows in in_turns(variable, predictors)]
        self._never_changes = not everywhere and not self._fitted.changing

    def draw(self, chain: Chain) -> tuple[Draw, Frame]:
        """Its parameters, and the rows that it was fitted to."""
        fitted = self._fitted.frame(chain, self.variable)
        return self._regression.draw(fitted, chain.rng, same_rows=self._never_changes), fitted

    def turns(self, chain: Chain) -> Iterator[tuple[Ints, Frame]]:
        """Some of the gaps with their predictors, which are read once the gaps before them are filled."""
        return ((turn.rows, turn.frame(chain)) for turn in self._turns)

    def run(self, chain: Chain) -> None:
        variable = self.variable
        draw, fitted = self.draw(chain)
        for rows, gaps in self.turns(chain):
            if categories := self._regression.categories:
                donors = variable.examples[choose(draw.probabilities(gaps, categories), chain.rng)]
            else:
                # Predictions within the error of the mean are as good as equal. Were only five of them
                # donors, like rows would share those, and the tables would differ more than they should.
                reach = np.sqrt(draw.dispersion / fitted.size)
                donors = variable.observed[matched(draw, fitted, gaps, chain.rng, reach)]
            chain.fill(variable, rows, donors)


def matched(draw: Draw, fitted: Frame, gaps: Frame, rng: np.random.Generator, reach: float = 0.0) -> Ints:
    """One of the `fitted` rows for each gap. Donors are predicted by the estimates, and gaps by the draw."""
    donors = Donors.of(draw.at_maximum.linear(fitted), rng)
    return np.asarray(donors.near(draw.linear(gaps), DONORS, 1, rng, reach)[0])


class _Rows:
    """Some rows of some variables. Those that have no gaps there are taken just once."""

    def __init__(self, variables: Sequence[Variable], rows: Ints) -> None:
        self.rows = rows
        self.changing = [each for each in variables if each.changes_in(rows)]
        self._fixed = {each.name: each.value[rows] for each in variables if each not in self.changing}

    def frame(self, chain: Chain, outcome: Variable | None = None) -> Frame:
        current = {each.name: each.at(self.rows, chain.sources).value for each in self.changing}
        response = None if outcome is None else outcome.at(self.rows, chain.sources).value
        return Frame(len(self.rows), self._fixed | current, response=response)


def by_gaps(variables: Sequence[Variable]) -> list[Variable]:
    """In the order in which they are visited: from the complete ones to that with most gaps."""
    return sorted(variables, key=lambda variable: (len(variable.gaps), variable.gaps.tobytes()))


def first_sweep(variables: Sequence[Variable]) -> list[Step]:
    """Each variable from those before it, so that the chain starts near where it will settle."""
    ordered = by_gaps(variables)
    return [Equation(each, ordered[:place]) for place, each in enumerate(ordered) if len(each.gaps)]


def plain_sweep(variables: Sequence[Variable], *, shortest: int = 1) -> list[Step]:
    """Each variable from all the others, less those that follow it in its run; see `_runs`.

    Those hold nothing but the last sweep's draws in its gaps. One that is derived from the variable, as a
    category is from a measurement, would keep it where it started. Runs under `shortest` are left out.
    """
    ordered = by_gaps(variables)
    return [
        Equation(variable, [each for each in ordered if each not in run[place:]])
        for run in _runs([each for each in ordered if len(each.gaps)])
        if len(run) >= shortest
        for place, variable in enumerate(run)
    ]


def _runs(incomplete: Sequence[Variable]) -> list[list[Variable]]:
    """Variables that are each missing wherever the one before is. A ratio is in a run with each part."""
    runs: list[list[Variable]] = []
    for place, first in enumerate(incomplete):
        if not any(first in run for run in runs):
            run = [first]
            for later in incomplete[place + 1 :]:
                if np.isin(run[-1].gaps, later.gaps).all():
                    run.append(later)
            runs.append(run)
    return runs
