"""The confusion counts at one threshold."""

import numpy as np
import pandas as pd

from rglm.diagnostics.classifier.scored import score
from rglm.fit.fit import Fit
from rglm.prediction.forecast import reaches
from rglm.prediction.predict import check_threshold


def classification(model: Fit, newdata: object = None, *, threshold: float = 0.5) -> "pd.Series[float]":
    """How well the rule "a case if the risk is at least `threshold`" does.

    It counts people, so trials, `freq` and `weights` all count. `newdata` must hold the outcome; its
    incomplete rows are left out. A share of nobody is NaN.

    Examples
    --------
    >>> m = glm("low ~ lwt + smoke + ht", binomial, load_data("birthwt"))
    >>> classification(m, threshold=0.3).round(2)
    true_positive     40.00
    false_positive    45.00
    false_negative    19.00
    true_negative     85.00
    sensitivity        0.68
    specificity        0.65
    ppv                0.47
    npv                0.82
    accuracy           0.66
    dtype: float64
    """
    threshold = check_threshold(threshold)
    scored = score(model, newdata, "classification")
    called = reaches(scored.risk, threshold)
    missed, found = np.bincount(called, scored.cases, 2)
    cleared, alarmed = np.bincount(called, scored.controls, 2)
    with np.errstate(invalid="ignore"):
        measures = {
            "true_positive": found,
            "false_positive": alarmed,
            "false_negative": missed,
            "true_negative": cleared,
            "sensitivity": found / (found + missed),
            "specificity": cleared / (cleared + alarmed),
            "ppv": found / (found + alarmed),
            "npv": cleared / (cleared + missed),
            "accuracy": (found + cleared) / (found + alarmed + missed + cleared),
        }
    return pd.Series(measures, dtype=float)
