"""Draws that are compatible with the model of the analysis (Bartlett, Seaman, White and Carpenter 2015).

A covariate is proposed by its regression on the other covariates, and each proposal is weighed by the
likelihood of the row's outcome under the analysis, with all its interactions and curves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.tables import ValueTable
from rglm.data.values import Factor
from rglm.design.frame import Frame, incomplete
from rglm.imputation.analysis import Analysis
from rglm.imputation.clusters import in_turns
from rglm.imputation.equations import Chain, Equation, by_gaps, matched
from rglm.imputation.matching import Donors, choose
from rglm.imputation.regression import Draw, Regression
from rglm.imputation.variables import Variable

_PROPOSALS = 15
_ROWS_AT_ONCE = 65_536
# A number that this share of the rows have, as 0 cigarettes a day, is handed on as it is.
_COMMON = 0.05


class CompatibleSweep:
    def __init__(self, analysis: Analysis, variables: Sequence[Variable]) -> None:
        self._analysis, self._variables = analysis, variables
        self._outcome = next((each for each in variables if each.name == analysis.imputed_outcome), None)
        covariates = by_gaps([each for each in variables if each.name not in analysis.outcome_columns])
        self._equations = [
            Equation(variable, [each for each in covariates if each is not variable], everywhere=True)
            for variable in covariates
            if len(variable.gaps)
        ]
        self._known = np.flatnonzero(analysis.has_outcome)
        self._regression = Regression(
            analysis.name, analysis.kind, analysis.design, len(self._known), analysis.categories
        )

    def run(self, chain: Chain) -> None:
        model = self._regression.draw(self._complete(chain, self._known)[0], chain.rng)
        for equation in self._equations:
            variable = equation.variable
            for rows, proposals, weights in _proposals(equation, chain):
                # A row without an outcome follows the proposals alone.
                informed = np.flatnonzero(self._analysis.has_outcome[rows])
                weights[:, informed] *= self._likelihoods(
                    model, chain, variable, rows[informed], proposals[:, informed]
                )
                chain.fill(variable, rows, proposals[choose(weights, chain.rng), np.arange(len(rows))])
        if self._outcome is not None:
            for rows in in_turns(self._outcome, self._variables):
                self._fill_outcome(model, chain, self._outcome, rows)

    def _frame(self, chain: Chain, rows: Ints, trial: tuple[Variable, Ints] | None = None) -> Frame:
        """The analysis's rows as they now are or, in a `trial`, with a variable's values from other rows."""
        columns = {each.name: each.at(rows, chain.sources).column for each in self._variables}
        if trial is not None:
            columns[trial[0].name] = trial[0].column[trial[1]]
        return self._analysis.frame(ValueTable(self._analysis.unimputed(rows) | columns, len(rows)))

    def _complete(self, chain: Chain, rows: Ints) -> tuple[Frame, Ints]:
        """Without the rows to which an expression such as ifelse(x > 0, x, NA) gives no value."""
        frame = self._frame(chain, rows)
        kept = np.flatnonzero(~incomplete(frame))
        return (frame, rows) if len(kept) == len(rows) else (frame[kept], rows[kept])

    def _likelihoods(self, model: Draw, chain: Chain, variable: Variable, gaps: Ints, donors: Ints) -> Floats:
        """Of the outcome in some of a variable's `gaps`, for each row of `donors`, up to a factor."""
        rows, tried = np.tile(gaps, len(donors)), donors.ravel()
        logs = np.full(len(rows), np.nan)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            frame = self._frame(chain, rows[part], (variable, tried[part]))
            logs[part] = np.where(incomplete(frame), np.nan, self._analysis.log_likelihoods(model, frame))
        # Where every proposal is impossible, the outcome tells none from another.
        logs = np.nan_to_num(logs.reshape(donors.shape), nan=-1e300, neginf=-1e300)
        return np.asarray(np.exp(logs - logs.max(axis=0)) + 1e-100)

    def _fill_outcome(self, model: Draw, chain: Chain, outcome: Variable, rows: Ints) -> None:
        """From a row with the category that was drawn, or by matching on the analysis's predictions."""
        fitted, donors = self._complete(chain, self._known)
        gaps, rows = self._complete(chain, rows)
        if isinstance(response := fitted.response, Factor) and (count := self._analysis.categories):
            drawn = choose(model.probabilities(gaps, count), chain.rng)
            sizes = np.bincount(response.codes, minlength=count)
            places = (sizes.cumsum() - sizes)[drawn] + chain.rng.integers(sizes[drawn])
            chosen = np.argsort(response.codes, kind="stable")[places]
        else:
            chosen = matched(model, fitted, replace(gaps, response=None), chain.rng)
        chain.fill(outcome, rows, donors[chosen])


def _proposals(equation: Equation, chain: Chain) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Some gaps, the rows whose values each might take, and their chances before the outcome is seen."""
    variable = equation.variable
    draw, everyone = equation.draw(chain)
    for rows, gaps in equation.turns(chain):
        if isinstance(variable.value, Factor):
            chances = draw.probabilities(gaps, len(variable.examples))
            yield rows, np.tile(variable.examples[:, None], gaps.size), chances
        else:
            # With the present value among them, choosing one leaves the target distribution exactly as it is.
            near = _near_values(variable, draw, everyone, rows, gaps, chain.rng)
            proposals = np.vstack([chain.sources[variable.name][rows], near])
            yield rows, proposals, np.ones(proposals.shape)


def _near_values(
    variable: Variable, draw: Draw, everyone: Frame, rows: Ints, gaps: Frame, rng: np.random.Generator
) -> Ints:
    """Observed values that are near a gap's prediction plus the residual of a row with a like prediction.

    All rows are donors, imputed ones too: who is observed may depend on the outcome, which proposals must
    not. The outcome needs more of them to choose from than matching does, and the residuals make up for the
    poorer matches.
    """
    values, held = variable.value, everyone.response
    assert not isinstance(values, Factor)
    assert isinstance(held, np.ndarray)
    predicted, targets = draw.at_maximum.linear(everyone), draw.linear(gaps)
    nearest = 2 * round(np.sqrt(everyone.size))
    donors = Donors.of(predicted, rng).near(targets, nearest, _PROPOSALS, rng)
    offered, distinct = held[donors], values[variable.examples]
    counts = np.unique(values[variable.observed], return_counts=True)[1]
    as_it_is = np.isin(offered, distinct[counts >= _COMMON * len(variable.observed)])
    as_it_is |= np.abs(predicted[donors] - predicted[rows]) <= 1e-11 * np.ptp(predicted)
    moved = np.where(as_it_is, offered, offered + targets - predicted[donors])
    return variable.examples[np.searchsorted((distinct[:-1] + distinct[1:]) / 2, moved)]
