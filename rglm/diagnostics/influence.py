"""Leverage, and what leaving out one row would do. With `freq`, one person is left out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg

from rglm.arrays import Floats
from rglm.caching import cached_property
from rglm.capacity import require_room
from rglm.engine.rows.rows import Block
from rglm.errors import require_choice
from rglm.fit.fit import Fit
from rglm.fit.fitted_rows import FittedRows
from rglm.fit.require import require_fit
from rglm.fit.supply import supplied

# A leverage this near to 1 is 1: the row has a coefficient to itself, and its residual says nothing.
_ALONE = 1e-10
# On a boundary a row's weight is infinite. This far inside, it still leaves digits for the other rows.
_INSIDE = 1e-9
# That finite weight leaves such a row's leverage up to this far short of 1.
_PINNED = 1e-3
RESIDUAL_TYPES = ("deviance", "pearson")


@dataclass(frozen=True)
class Influence:
    """The measures for each row used, found on demand. Robust errors do not change them."""

    model: Fit
    fitted: FittedRows

    @classmethod
    def of(cls, model: Fit, function: str) -> "Influence":
        return cls(model, supplied(require_fit(model, function).independent_rows, function))

    @cached_property
    def hat(self) -> Floats:
        rows = self.model.rows
        variances = rows.encoder.quadratic_form(self._unscaled)
        edges = [edge for _, edge in self.fitted.family.edges if np.isfinite(edge)]

        def of_block(block: Block) -> Floats:
            hat = self._weights(block, block.prior) * variances(block.x)
            for edge in edges:
                hat[(hat > 1 - _PINNED) & (np.abs(self.fitted.predictor(block) - edge) < _PINNED**2)] = 1
            return np.where(hat > 1 - _ALONE, 1.0, np.where(hat < 1e-100, 0.0, hat))

        return rows.per_row(of_block)

    @cached_property
    def deviance(self) -> Floats:
        return self.model.rows.per_row(lambda block: self.fitted.misfit(block).deviance())

    @cached_property
    def pearson(self) -> Floats:
        return self.model.rows.per_row(lambda block: self.fitted.misfit(block).pearson())

    @cached_property
    def sigma(self) -> Floats:
        """The root mean deviance without each row."""
        with np.errstate(all="ignore"):
            left = self.model.solution.deviance - np.nan_to_num(self.deviance**2 / self._spare)
            return _finite(np.sqrt(left / (self.model.df_residual - 1)))

    def residuals(self, type: str) -> Floats:
        return self.pearson if type == "pearson" else self.deviance

    def standardised(self, type: str) -> Floats:
        with np.errstate(all="ignore"):
            return _finite(self.residuals(type) / np.sqrt(self.model.solution.dispersion * self._spare))

    def studentised(self) -> Floats:
        """Williams' (1987) approximation to the root of the fall in deviance without the row."""
        values = np.copysign(
            np.sqrt(self.deviance**2 + self.hat * self.pearson**2 / self._spare), self.deviance
        )
        with np.errstate(all="ignore"):
            known_scale = self.fitted.family.fixed_dispersion and not self.model.solution.nuisance
            return _finite(values if known_scale else values / self.sigma)

    def cooks_distance(self) -> Floats:
        with np.errstate(all="ignore"):
            parameters = self.model.estimates.parameters.size
            return self.standardised("pearson") ** 2 * self.hat / self._spare / parameters

    def changes(self, *, scaled: bool) -> pd.DataFrame:
        """Each coefficient less its one-step estimate without each row. As in R, none is aliased."""
        model, estimates = self.model, self.model.estimates
        columns, kept = estimates.parameters.columns, estimates.parameters.columns.kept
        reach = columns.coefficients(self._unscaled)[kept]
        reach[~np.isfinite(estimates.coefficients[kept])] = np.nan
        pull = np.nan_to_num(self.deviance / self._spare)
        if scaled:
            with np.errstate(all="ignore"):
                reach /= np.sqrt(columns.covariance(self._unscaled).diagonal()[kept, None])
                pull = _finite(pull / self.sigma)
        require_room(
            2 * len(kept) * len(pull),
            f"The changes in {len(kept):,} coefficients for each of {len(pull):,} rows",
            "cooks_distance() gives one number for each row.",
        )
        changes, start = np.empty((len(kept), len(pull))), 0
        for block in model.rows.blocks():
            rows = slice(start, start + block.frame.size)
            start = rows.stop
            changes[:, rows] = (
                reach @ block.x.dense() * (np.sqrt(self._weights(block, block.prior)) * pull[rows])
            )
        table: pd.DataFrame = model.frame.in_memory().per_row(changes.T, estimates.index[kept])
        return table

    @cached_property
    def _spare(self) -> Floats:
        """1 − leverage, and NaN where that is zero."""
        return np.where(self.hat < 1, 1 - self.hat, np.nan)

    @cached_property
    def _unscaled(self) -> Floats:
        """The inverse of X'WX; under separation, of its part that the other rows determine."""
        gram = self.model.rows.total(lambda block: block.x.gram(self._weights(block, block.weights)))
        free = np.flatnonzero(self.model.solution.maximum.covariance.diagonal())
        inverse = np.zeros((len(gram), len(gram)))
        if len(free):
            part = np.ix_(free, free)
            inverse[part] = linalg.cho_solve(linalg.cho_factor(gram[part]), np.eye(len(free)))
        return inverse

    def _weights(self, block: Block, prior: Floats | None) -> Floats:
        family, eta = self.fitted.family, self.fitted.predictor(block)
        if any(np.isfinite(edge) for _, edge in family.edges):
            eta = eta.clip(family.predictors[0] + _INSIDE, family.predictors[1] - _INSIDE)
        mean, slope = family.link.inverse(eta)
        weights = slope / family.variance.value(mean, family.rest(eta, mean)) * slope
        return weights if prior is None else weights * prior


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _labelled(model: Fit, values: Floats) -> "pd.Series[float]":
    series: pd.Series[float] = model.frame.in_memory().per_row(values)
    return series


def hatvalues(model: Fit) -> "pd.Series[float]":
    """Each row's leverage. They sum to the number of coefficients; a separated row's is 0.

    Examples
    --------
    >>> round(float(hatvalues(glm("low ~ age + smoke", binomial, load_data("birthwt"))).sum()), 6)
    3.0
    """
    return _labelled(model, Influence.of(model, "hatvalues").hat)


def rstandard(model: Fit, type: str = "deviance") -> "pd.Series[float]":
    """The "deviance" or "pearson" residuals, each over its standard error. NaN where the leverage is 1.

    Examples
    --------
    >>> round(float(rstandard(glm("low ~ age + smoke", binomial, load_data("birthwt"))).max()), 3)
    1.805
    """
    require_choice("type", type, RESIDUAL_TYPES)
    return _labelled(model, Influence.of(model, "rstandard").standardised(type))


def rstudent(model: Fit) -> "pd.Series[float]":
    """Studentised residuals: about the signed root of the fall in deviance when a row is left out.

    Examples
    --------
    >>> round(float(rstudent(glm("low ~ age + smoke", binomial, load_data("birthwt"))).max()), 3)
    1.808
    """
    return _labelled(model, Influence.of(model, "rstudent").studentised())


def cooks_distance(model: Fit) -> "pd.Series[float]":
    """How far each row moves all the estimates together.

    Examples
    --------
    >>> round(float(cooks_distance(glm("low ~ age + smoke", binomial, load_data("birthwt"))).max()), 3)
    0.035
    """
    return _labelled(model, Influence.of(model, "cooks_distance").cooks_distance())


def dfbeta(model: Fit) -> pd.DataFrame:
    """About how much each coefficient falls when each row is left out; from deviance residuals, as in R.

    Examples
    --------
    >>> dfbeta(glm("low ~ age + smoke", binomial, load_data("birthwt"))).abs().max().round(3)
    (Intercept)    0.196
    age            0.009
    smoke          0.043
    dtype: float64
    """
    return Influence.of(model, "dfbeta").changes(scaled=False)


def dfbetas(model: Fit) -> pd.DataFrame:
    """`dfbeta` in standard errors, which as in R are scaled by the root mean deviance without the row.

    Examples
    --------
    >>> dfbetas(glm("low ~ age + smoke", binomial, load_data("birthwt"))).abs().max().round(3)
    (Intercept)    0.234
    age            0.245
    smoke          0.120
    dtype: float64
    """
    return Influence.of(model, "dfbetas").changes(scaled=True)
