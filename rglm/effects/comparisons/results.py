"""The numbers of a table of estimates, before they are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.design.exclusions import Exclusions
from rglm.effects.comparisons.counts import Counting
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.standardised.means import outcome_labels
from rglm.effects.trend import Trend
from rglm.fit.fit import Fit
from rglm.inference.intervals.contrasts import Method
from rglm.text.numbers import Interval

# With fewer, a likelihood-ratio test at 5% rejects a true hypothesis in 12% of studies or more.
_EVENTS_PER_SLOPE = 2


class Counts(NamedTuple):
    n: float = nan
    events: float = nan
    person_time: float = nan
    by_category: tuple[float, ...] = ()

    @classmethod
    def of(cls, cell: Sequence[float]) -> "Counts":
        """From a cell of `count`."""
        return cls(cell[0], cell[1], cell[2], tuple(cell[3:]))


class Comparison(NamedTuple):
    """An exposure's other points against its reference, on the scale of differences or of log ratios.

    They come for each of the analysis's `outcomes` in turn.
    """

    intervals: list[Interval]
    p_values: list[float]
    p_term: float


class Interaction(NamedTuple):
    """The test that an exposure's effect is the same in all strata but those `left_out`."""

    p_value: float = nan
    left_out: tuple[str, ...] = ()
    corrected: bool = False


class Refit(NamedTuple):
    """How a crude or subgroup fit ended, where that is not as the column's footnote says.

    It is `sparse` if it has too few events for a likelihood-ratio test to keep its size, and `corrected`
    if it had so few people that its intervals were widened. It is `robust` if only it needed such errors.
    """

    failed: bool = False
    on_boundary: bool = False
    footnotes: tuple[str, ...] = ()
    sparse: bool = False
    corrected: bool = False
    robust: bool = False

    @classmethod
    def of(cls, fit: Fit) -> "Refit":
        on_boundary = fit.likelihood is not None and fit.likelihood.maximum.on_boundary
        return cls(False, on_boundary, fit.solution.footnotes, _is_sparse(fit), fit.widening > 1)


def _is_sparse(fit: Fit) -> bool:
    if fit.likelihood is None or fit.likelihood.penalised:
        return False
    return fit.solution.effective_events < _EVENTS_PER_SLOPE * (
        fit.solution.df_null - fit.solution.df_residual
    )


class Line(NamedTuple):
    """A line is `unreached` if it compares values beyond those of its subgroup."""

    level: str
    reference: bool
    interval: Interval
    p_value: float
    outcome: str = ""
    counts: Counts = Counts()
    unreached: bool = False


@dataclass(frozen=True)
class Panel:
    """One exposure in one model, where each of `by` is at its `stratum`.

    An added term has a fit of its own, whose rows `total` counts.
    """

    exposure: Exposure
    by: tuple[Exposure, ...]
    stratum: tuple[str, ...]
    lines: tuple[Line, ...]
    p_term: float
    trend: Trend | None = None
    interaction: Interaction = field(default_factory=Interaction)
    refit: Refit = field(default_factory=Refit)
    total: Counts | None = None


@dataclass(frozen=True)
class Analysis:
    """A model, and how its estimates are to be found. `route` names the method where it is not obvious."""

    model: Fit
    counting: Counting
    method: Method
    standardised: bool
    route: str

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Each has its own column of estimates. A model with one has a blank label for it."""
        return outcome_labels(self.model) if self.standardised else self.model.estimates.parameters.equations


@dataclass(frozen=True)
class EstimateSeries:
    """One column of estimates. `exposures` are all the model's variables, shown or not.

    `ungrouped` counts those who lack a value of each column that forms subgroups, and `unmatched` those in
    sets that lack a case or a control. A model that is `narrowed` was refitted on the rows that it shares
    with others, and its `exclusions` counts the rest as incomplete. One that is `screened` shows terms that
    were each added to the model alone.
    """

    name: str
    analysis: Analysis
    exposures: list[Exposure]
    total: Counts
    exclusions: Exclusions
    narrowed: bool
    unmatched: float
    ungrouped: dict[str, int]
    panels: list[Panel]
    crude: bool = False
    screened: bool = False

    @property
    def is_weighted(self) -> bool:
        """Whether the estimates have weights that the counts beside them lack."""
        weights, counting = self.analysis.model.rows.outcome.weights, self.analysis.counting
        return weights != "none" and not (counting.weighted or counting.weights_are_time)


def _counts(series: EstimateSeries, line: Line) -> dict[str, float]:
    n, events, person_time, by_category = line.counts
    own = dict(zip(series.analysis.counting.categories, by_category, strict=False))
    named = {f"n_{label}": own.get(label, nan) for label in series.analysis.counting.categories}
    return {"n": n, "events": own.get(line.outcome, events), "person_time": person_time, **named}


def as_frame(all_series: list[EstimateSeries], *, of_subgroups: bool) -> pd.DataFrame:
    """A frame `of_subgroups` holds them alone, so that its counts and tests can be summed or grouped."""
    records = [
        {
            "model": series.name,
            "term": panel.exposure.name,
            "level": line.level,
            "by": ", ".join(modifier.name for modifier in panel.by) or None,
            "stratum": ", ".join(panel.stratum) or None,
            "reference": line.reference,
            **({"outcome": line.outcome} if line.outcome else {}),
            **_counts(series, line),
            **dict(zip(("estimate", "conf_low", "conf_high"), line.interval, strict=True)),
            "p_value": line.p_value,
            "p_term": panel.p_term,
            "p_interaction": panel.interaction.p_value,
            "p_trend": panel.trend.p_value if panel.trend else np.nan,
            **({"n_term": panel.total.n} if panel.total else {}),
        }
        for series in all_series
        for panel in series.panels
        if panel.by or not of_subgroups
        for line in panel.lines
    ]
    return pd.DataFrame(records)
