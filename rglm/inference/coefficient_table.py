"""The test of each coefficient, as `summary` and `tidy` show it."""

import numpy as np
import pandas as pd

from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import likelihood_roots, two_sided_p, wald_statistics
from rglm.text.printed_frames import UncutFrame
from rglm.variance.estimates import text_index


def coefficient_table(model: Fit) -> pd.DataFrame:
    """Estimate, standard error, statistic and p-value of every coefficient."""
    contrasts = model.estimates.of_coefficients()
    statistics, letter = wald_statistics(contrasts), "z" if np.isinf(contrasts.df).all() else "t"
    headings = [f"{letter} value", f"Pr(>|{letter}|)"]
    if model.likelihood is not None and model.likelihood.penalised:
        # The tests come from the penalised likelihood, so the statistic is the signed root of its ratio.
        statistics = likelihood_roots(model, contrasts)
    p = two_sided_p(statistics, contrasts.df)
    values = np.column_stack([contrasts.estimate, contrasts.std_error, statistics, p])
    return UncutFrame(values, model.estimates.index, text_index(("Estimate", "Std. Error", *headings)))
