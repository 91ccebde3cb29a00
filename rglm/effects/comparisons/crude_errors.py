"""A model may explain how much an outcome varies, and a crude fit, which lacks its other terms, may not.

With one strong predictor left out, the interval of a crude rate ratio misses in one study of six.
"""

from math import prod

import numpy as np
import pandas as pd

from rglm.data.values import Factor
from rglm.fit.fit import Fit


def needs_robust_errors(crude: Fit, adjusted: Fit) -> bool:
    """Where rows only tally independent people, a crude fit merely adds them up, and its errors hold."""
    if crude.rows.outcome.nature == "proportion":
        return False
    return crude.overdispersion is not None and not _is_cross_tabulation(adjusted)


def _is_cross_tabulation(model: Fit) -> bool:
    """Whether it counts events, with one row for most combinations of its predictors and never two."""
    frame = model.rows.source.resident
    if model.rows.outcome.nature != "count" or frame is None:
        return False
    columns = {name: frame.columns[name] for names in model.design.sources.values() for name in names}
    cells = pd.DataFrame(
        {
            name: value.codes if isinstance(value, Factor) else np.asarray(value)
            for name, value in columns.items()
        }
    )
    return 2 * len(cells) > prod(map(int, cells.nunique())) and not cells.duplicated().any()
