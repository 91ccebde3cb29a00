"""Observed and expected cases in groups of like risk."""

import numpy as np
import pandas as pd

from rglm.diagnostics.classifier.scored import Scored


def risk_groups(scored: Scored, groups: int) -> pd.DataFrame:
    """Groups cut at R's quantiles of the risks. People at one risk stay together, so fewer may result."""
    ranked = scored.ranked()
    people = ranked.cases + ranked.controls
    held = np.flatnonzero(people)
    risk, cases, people = ranked.risk[held], ranked.cases[held], people[held]
    reached = people.cumsum()
    # The k-th quantile lies at or just after the person of this rank, counted from 0.
    step = 1 if scored.sampling is None else reached[-1] / scored.frame.size
    ranks = (reached[-1] - step) * np.arange(1, groups) / groups
    lasts = np.unique(np.r_[np.searchsorted(reached, ranks, side="right"), len(risk) - 1])
    firsts = np.r_[0, lasts[:-1] + 1]
    columns = {"n": people, "observed": cases, "expected": people * risk}
    table = {name: np.add.reduceat(values, firsts) for name, values in columns.items()}
    return pd.DataFrame(
        {"risk_from": risk[firsts], "risk_to": risk[lasts], **table},
        index=pd.RangeIndex(1, len(firsts) + 1, name="group"),
    )


def pearson_statistic(table: pd.DataFrame) -> float:
    """Pearson's statistic. A group that is certain and right adds nothing; one that is wrong, infinity."""
    size, observed, expected = (table[name].to_numpy() for name in ("n", "observed", "expected"))
    gaps, variances = (observed - expected) ** 2, np.maximum(expected * (1 - expected / size), 0)
    with np.errstate(divide="ignore"):
        return float((gaps[gaps > 1e-18] / variances[gaps > 1e-18]).sum())
