"""The probability of each category of an outcome, for any rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Floats
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.rows.outcome import Categories, categories_of
from rglm.fit.fit import Fit
from rglm.fit.means import Means, Predictors
from rglm.fit.require import means_of
from rglm.prediction.forecast import error_and_limits, over_complete_rows
from rglm.variance.estimates import Estimates
from rglm.variance.variance import variances


@dataclass(frozen=True)
class CategoryForecast:
    """Like a `Forecast`, it holds no rows. Limits at a confidence `level` are formed on the logit scale."""

    design: Design
    encoder: Encoder
    estimates: Estimates
    means: Means
    categories: Categories
    level: float | None

    @classmethod
    def of(cls, model: Fit, level: float | None) -> "CategoryForecast":
        means, categories = means_of(model, "predict"), categories_of(model.rows.outcome)
        return cls(model.design, model.rows.encoder, model.estimates.without_rows(), means, categories, level)

    @property
    def columns(self) -> "pd.Index[str]":
        if self.level is None:
            return pd.Index(self.categories.labels)
        return pd.MultiIndex.from_product([["fit", "se_fit", "lwr", "upr"], self.categories.labels])

    def __call__(self, frame: Frame) -> Floats:
        """NaN where a row is incomplete or the data do not determine its probabilities."""
        parameters = self.estimates.parameters
        folded = self.level is None and self.estimates.separation is None and not parameters.columns.null.size
        width = len(self.encoder.layout.dense_columns) if folded else parameters.size
        return over_complete_rows(frame, self._of_rows, len(self.columns), width + len(self.columns))

    def of_fit(self, model: Fit) -> Floats:
        return self(model.rows.frame)

    def likeliest(self, probabilities: pd.DataFrame) -> "pd.Series[str]":
        """Each row's most probable category; the first of those that tie."""
        values = probabilities.to_numpy()
        codes = np.where(np.isnan(values).any(axis=1), -1, values.round(12).argmax(axis=1))
        kind = pd.CategoricalDtype(list(self.categories.labels), self.categories.ordered)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=kind), probabilities.index)

    def _of_rows(self, frame: Frame) -> Floats:
        predictors = Predictors(self.encoder.matrix(frame), frame, self.estimates)
        count = len(self.categories.labels)
        if self.level is None:
            found = self.means.of_categories(predictors, count)
        else:
            by_category = [self._with_limits(predictors, category, self.level) for category in range(count)]
            found = np.stack(by_category, axis=1).reshape(4 * count, -1)
        if (columns := self.estimates.parameters.columns).null.size:
            found[:, ~columns.estimable(self.design.dense(frame))] = np.nan
        return found

    def _with_limits(self, predictors: Predictors, category: int, level: float) -> Floats:
        risk, slopes = self.means(predictors, category)
        spread = risk * (1 - risk)
        gradients = np.nan_to_num(predictors.gradients(slopes) / spread[:, None], posinf=0, neginf=0)
        variance = variances(gradients, self.estimates.covariance)
        error, low, high = error_and_limits(
            special.logit(risk), variance, lambda: gradients, self.estimates, level
        )
        return np.stack([risk, error * spread, special.expit(low), special.expit(high)])
