"""The rows that end a table of multilevel models: each level's clusters, and how much they differ."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from rglm.design.coding.columns import INTERCEPT
from rglm.effects.comparisons.results import EstimateSeries
from rglm.effects.exposures.request import Request
from rglm.fit.cluster_effects import correlations, intercept_variance, intraclass_correlation, median_ratio
from rglm.fit.fit import Fit
from rglm.fit.kind import Scale
from rglm.fit.supply import Lacks
from rglm.formula.syntax import Name
from rglm.inference.random_effects import spreads_of
from rglm.report.tables.grid import Cell, Row
from rglm.text import numbers
from rglm.text.style import Style

_OF_EVERYONE = "From the model of all subgroups together."


def has_cluster_rows(series: EstimateSeries) -> bool:
    is_multilevel = not isinstance(series.analysis.model.solution.cluster_effects, Lacks)
    return is_multilevel and not (series.crude or series.screened)


def cluster_rows(owners: Sequence[EstimateSeries | None], request: Request) -> tuple[Row, ...]:
    """`owners` has the multilevel series, if any, that stands in each column after the labels."""
    levels: dict[str, dict[str, dict[int, str]]] = {}
    for column, series in enumerate(owners):
        if series is not None:
            model = series.analysis.model
            for level, label, text in _lines(model, request.style):
                heading = request.wording.heading(Name(level), model.frame.labels)
                levels.setdefault(heading, {}).setdefault(label, {})[column] = text
    rows = []
    for heading, lines in levels.items():
        title = Cell(f"Random effects: {heading}", (_OF_EVERYONE,) if request.by else ())
        rows.append(Row((title, *[Cell()] * len(owners))))
        for label, texts in lines.items():
            rows.append(
                Row((Cell(label), *(Cell(texts.get(column, "")) for column in range(len(owners)))), 1)
            )
    return tuple(rows)


def _lines(model: Fit, style: Style) -> Iterator[tuple[str, str, str]]:
    """Each line's level, label and text."""
    spreads, scale = spreads_of(model, "A table"), model.solution.scale
    for level, clusters, columns, covariance in spreads:
        yield level, "Clusters", numbers.count(clusters, style)
        names = ["intercept" if column == INTERCEPT else column for column in columns]
        alone = intercept_variance(spreads, level)
        for name, variance in zip(names, covariance.diagonal(), strict=True):
            decimals = max(numbers.decimals_for(variance, 2), 2) if variance else 0
            label = f"Variance of {name}" if math.isnan(alone) else "Variance"
            yield level, label, numbers.fixed(variance, decimals, style)
        for first, second in combinations(range(len(names)), 2):
            if not math.isnan(correlation := correlations(covariance)[first, second]):
                label = f"Correlation of {names[first]} and {names[second]}"
                yield level, label, numbers.fixed(correlation, 2, style)
        if scale is Scale.ODDS_RATIO and not math.isnan(share := intraclass_correlation(spreads, level)):
            yield level, "Intraclass correlation (ICC)", numbers.fixed(share, 3, style)
        if scale is not None and not math.isnan(alone):
            yield level, f"Median {scale.value}", numbers.fixed(median_ratio(alone), style.digits, style)
