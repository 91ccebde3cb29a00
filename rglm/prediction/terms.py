"""Each term's share of the linear predictor, for R's `type="terms"` and partial residuals."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.engine.rows.rows import total_over_frames
from rglm.fit.fit import Fit
from rglm.prediction.forecast import error_and_limits, over_complete_rows, rows_at_once
from rglm.variance.estimates import Estimates


@dataclass(frozen=True)
class TermEffects:
    """Like a `Forecast`, it holds no rows. Columns are measured from `centres`, their means in the fit."""

    design: Design
    estimates: Estimates
    centres: Floats
    level: float | None = None

    @classmethod
    def of(cls, model: Fit, level: float | None = None) -> "TermEffects":
        design = model.design
        centres = np.zeros(len(design.names))
        if design.intercept:
            sums = total_over_frames(model.rows.source, partial(_sums, design), rows_at_once(len(centres)))
            centres = sums / sums[0]
        return cls(design, model.estimates.without_rows(), centres, level)

    @property
    def columns(self) -> "pd.Index[str]":
        labels = [term.label for term in self.design.terms]
        if self.level is None:
            return pd.Index(labels)
        return pd.MultiIndex.from_product([["fit", "se_fit", "lwr", "upr"], labels])

    @property
    def constant(self) -> float:
        """What the terms and the offset leave of the linear predictor."""
        return float(self.estimates.of_contrasts(self.centres[None]).estimate[0])

    def __call__(self, frame: Frame) -> Floats:
        return over_complete_rows(frame, self._of_rows, len(self.columns), len(self.design.names))

    def of_fit(self, model: Fit) -> Floats:
        return self(model.rows.frame)

    def _of_rows(self, frame: Frame) -> Floats:
        found = np.empty((1 if self.level is None else 4, len(self.design.terms), frame.size))
        for place, term in enumerate(self.design.terms):
            found[:, place] = self._of_term(term, frame)
        if self.estimates.parameters.columns.null.size:
            found[:, :, ~self.estimates.parameters.columns.estimable(self.design.dense(frame))] = np.nan
        return found.reshape(-1, frame.size)

    def _of_term(self, term: CodedTerm, frame: Frame) -> list[Floats]:
        estimates, columns = self.estimates, np.asarray(term.columns)
        centred = term.expand(frame.variables) - self.centres[columns, None]
        effect = self._finite_part[columns] @ centred
        if estimates.separation is not None and not np.isfinite(estimates.coefficients[columns]).all():
            effect += estimates.separation.limits(self._working(centred, columns))
        if self.level is None:
            return [effect]
        variance = np.einsum("ji,ji->i", self._covariance[np.ix_(columns, columns)] @ centred, centred)
        working = partial(self._working, centred, columns)
        return [effect, *error_and_limits(effect, variance, working, estimates, self.level)]

    def _working(self, centred: Floats, columns: Ints) -> Floats:
        """The rows of a term's columns, as weights on θ."""
        parameters = self.estimates.parameters
        return parameters.in_equation(centred.T @ parameters.columns.unit_contrasts(columns), 0)

    @cached_property
    def _finite_part(self) -> Floats:
        return self.estimates.parameters.plain(self.estimates.theta)

    @cached_property
    def _covariance(self) -> Floats:
        parameters = self.estimates.parameters
        return parameters.plain(parameters.plain(self.estimates.covariance).T)


def _sums(design: Design, frame: Frame) -> Floats:
    """The model matrix's column sums. As in R, prior weights do not count."""
    people = np.ones(frame.size) if frame.freq is None else frame.freq
    return np.concatenate([[people.sum()], *(term.expand(frame.variables) @ people for term in design.terms)])
