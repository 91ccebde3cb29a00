"""lme4's `fixef`, `ranef` and `VarCorr`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from rglm.console import PrintsAsText
from rglm.errors import UnknownKeyError, listing, suggestion
from rglm.fit.cluster_effects import (
    LevelEffects,
    Spread,
    correlations,
    intercept_variance,
    intraclass_correlation,
    median_ratio,
)
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.require import own_frame_of, require_fit
from rglm.fit.supply import supplied
from rglm.inference.accessors import coef
from rglm.inference.intervals.contrasts import critical_values
from rglm.text.printed_frames import UncutFrame


@dataclass(frozen=True, eq=False, repr=False)
class PredictedEffects(Mapping[str, pd.DataFrame], PrintsAsText):
    """For each grouping, a DataFrame of clusters by effects, on the scale of the linear predictor."""

    levels: Mapping[str, LevelEffects]
    scale: Scale | None
    labels: Mapping[str, str]

    def __getitem__(self, level: str) -> pd.DataFrame:
        if level not in self.levels:
            raise UnknownKeyError(
                f"The model's groupings are {listing(self.levels)}, not {level!r}."
                + suggestion(str(level), self.levels)
            )
        return self.levels[level].effects.copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self.levels)

    def __len__(self) -> int:
        return len(self.levels)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each effect of each cluster, with its standard error and limits at this `level`."""
        parts = [
            pd.DataFrame(
                {
                    "grp": name,
                    "term": column,
                    "cluster": effects.index,
                    "estimate": effects[column].to_numpy(),
                    "std_error": errors[column].to_numpy(),
                }
            )
            for name, (effects, errors) in self.levels.items()
            for column in effects
        ]
        table = pd.concat(parts, ignore_index=True)
        reach = critical_values(level, np.inf) * table.std_error
        return table.assign(conf_low=table.estimate - reach, conf_high=table.estimate + reach)

    def __repr__(self) -> str:
        return "\n\n".join(f"${level}\n{effects!r}" for level, effects in self.items())


def fixef(model: Fit) -> "pd.Series[float]":
    """The coefficients, as `coef` gives them.

    Examples
    --------
    >>> m = glmer("severe ~ time + (1 | patient)", binomial, load_data("toenail"))
    >>> fixef(m).round(2)
    (Intercept)   -1.71
    time          -0.45
    dtype: float64
    """
    return coef(require_fit(model, "fixef"))


def ranef(model: Fit) -> PredictedEffects:
    """Each cluster's most likely effects, which are shrunk toward zero: a DataFrame for each grouping.

    `.to_frame()` adds standard errors and intervals, which allow for the errors of the model's parameters.
    `forest(ranef(m))` draws them.

    Examples
    --------
    >>> m = glmer("severe ~ time + (1 | patient)", binomial, load_data("toenail"))
    >>> ranef(m)["patient"].head(2).round(2)
             (Intercept)
    patient...
    1               3.40
    2               2.14
    """
    effects = supplied(require_fit(model, "ranef").solution.cluster_effects, "ranef")
    own_frame_of(model, "ranef")
    return PredictedEffects(effects.predicted(), model.solution.scale, model.frame.labels)


def VarCorr(model: Fit) -> pd.DataFrame:
    """The variances of the random effects, and then their covariances, for each grouping.

    Returns
    -------
    DataFrame
        `grp`, the effects `var1` and `var2`, `vcov`, and `sdcor`: the standard deviation or correlation.
        A logistic model also has `icc` and `mor`, the median odds ratio, for intercepts without slopes.
        For a pooled fit, `vcov` is the mean over the imputations.

    Examples
    --------
    >>> m = glmer("severe ~ time + (1 | patient)", binomial, load_data("toenail"))
    >>> VarCorr(m).round(2)
           grp         var1  var2  vcov  sdcor   icc    mor
    0  patient  (Intercept)  None  16.1   4.01  0.83  45.95
    """
    spreads, rows = spreads_of(require_fit(model, "VarCorr"), "VarCorr"), []
    for level, _, columns, covariance in spreads:
        shares = intraclass_correlation(spreads, level), median_ratio(intercept_variance(spreads, level))
        for column, variance in zip(columns, covariance.diagonal(), strict=True):
            rows.append([level, column, None, variance, np.sqrt(variance), *shares])
        for pair in combinations(range(len(columns)), 2):
            names = [columns[place] for place in pair]
            rows.append([level, *names, covariance[pair], correlations(covariance)[pair], np.nan, np.nan])
    table = UncutFrame(rows, columns=["grp", "var1", "var2", "vcov", "sdcor", "icc", "mor"])
    return table if model.solution.scale is Scale.ODDS_RATIO else table.drop(columns=["icc", "mor"])


def spreads_of(model: Fit, function: str) -> list[Spread]:
    """For a pooled fit, with the mean of the imputations' covariances."""
    found = [supplied(fit.solution.cluster_effects, function).spreads for fit in model.single_fits]
    return [
        same[0]._replace(covariance=np.mean([each.covariance for each in same], axis=0))
        for same in zip(*found, strict=True)
    ]
