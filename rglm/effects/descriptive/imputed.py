"""Table 1 of imputed tables: means over the imputations, and tests that allow for their differences."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import nan
from statistics import mode

import numpy as np
from scipy import special

from rglm.arrays import Floats
from rglm.data.tables import Table
from rglm.effects.descriptive.characteristics import Description, difference_between_groups
from rglm.effects.descriptive.sample import Categories, Characteristic, Sample
from rglm.effects.whole_people import round_counts, round_cross_table
from rglm.errors import RglmError
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.text.wording import plain_name

# Of the variance, by imputation. With less, the degrees of freedom would overflow.
_LEAST_INCREASE = 1e-5


def describe_imputed(describe: Callable[[Scope], Sample], tables: Sequence[Table]) -> Sample:
    """All the tables are cut at the first one's breaks. Counts are rounded to whole people."""
    first = Scope(tables[0], Memory())
    samples = [describe(first)]
    memory = Memory(first.state.learned, open_ends=True)
    samples += [describe(Scope(table, memory)) for table in tables[1:]]
    groupings = [sample.grouping for sample in samples if sample.grouping]
    if any(each.levels != groupings[0].levels for each in groupings):
        raise RglmError(
            f"Some groups of {plain_name(groupings[0].node)} occur in only some imputations. Merge them."
        )
    effective = [sample.effective_sizes for sample in samples if sample.effective_sizes]
    return replace(
        samples[0],
        sizes=_whole_people(np.mean([sample.sizes for sample in samples], axis=0)[:, None])[:, 0].tolist(),
        effective_sizes=np.mean(effective, axis=0).tolist() if effective else None,
        characteristics=[
            _characteristic(each)
            for each in zip(*(sample.characteristics for sample in samples), strict=True)
        ],
    )


def _characteristic(versions: Sequence[Characteristic]) -> Characteristic:
    first = versions[0]
    if any(each.kind != first.kind for each in versions):
        name = plain_name(first.categories.node)
        raise RglmError(f"{name} is just 0 or 1 in these rows of some imputations. Write factor({name}).")
    # In a subset, a rare level may occur in only some imputations.
    fullest_first = sorted((each.categories.levels for each in versions), key=len, reverse=True)
    levels = tuple(dict.fromkeys(level for own in fullest_first for level in own))
    summaries = [_on_levels(each.summary, each.categories, levels) for each in versions]
    before = [_on_levels(each.unweighted, each.categories, levels) for each in versions if each.unweighted]
    return replace(
        first,
        categories=replace(first.categories, levels=levels),
        summary=_mean_description(summaries, median=first.median),
        unweighted=_mean_description(before, median=first.median) if before else None,
    )


def _on_levels(description: Description, own: Categories, levels: tuple[str, ...]) -> Description:
    if own.levels == levels:
        return description
    places = np.array([[level == other for other in levels] for level in own.levels])
    statistics = {name: values @ places for name, values in description.statistics.items()}
    return replace(description, statistics=statistics)


def _mean_description(versions: Sequence[Description], *, median: bool) -> Description:
    means = {name: _mean(each.statistics[name] for each in versions) for name in versions[0].statistics}
    # The mean of absolute differences would count the imputations' noise as imbalance.
    smd = difference_between_groups(means)
    missing = np.mean([each.missing for each in versions], axis=0).round().astype(int).tolist()
    test = _pooled_test(versions, means["n"][1:], median=median)
    return Description(means | {"n": _whole_people(means["n"])}, missing, smd, test)


def _whole_people(counts: Floats) -> Floats:
    """The first row is the sum of the others."""
    whole = np.vstack([round_counts(counts[0]), round_cross_table(counts[1:])])
    if whole[1:].sum() == whole[0].sum():
        whole[0] = whole[1:].sum(axis=0)
    return whole


def _pooled_test(
    versions: Sequence[Description], counts: Floats, *, median: bool
) -> tuple[str, float] | None:
    """`counts` are the mean ones, by group and level."""
    tests = [each.test for each in versions if each.test]
    if not tests:
        return None
    name, p_values = mode(name for name, _ in tests), np.array([p_value for _, p_value in tests])
    if len(tests) < len(versions) or np.isnan(p_values).any():
        return name, nan
    if not np.ptp(p_values):
        return name, float(p_values[0])
    groups, levels = np.flatnonzero(counts.any(axis=1)), np.flatnonzero(counts.any(axis=0))
    df = (len(groups) - 1) * max(len(levels) - 1, 1)
    squares = special.chdtri(df, p_values.clip(1e-300, 1))
    if df > 1 or median:
        return name, d2_p_value(squares, df)
    # One difference has a sign, which Rubin's rules can use.
    compared = "mean" if "mean" in versions[0].statistics else "percent"
    signs = [np.sign(np.diff(each.statistics[compared][1 + groups, levels[0]])[0]) for each in versions]
    return name, _rubin_p_value(np.sqrt(squares) * signs)


def _rubin_p_value(deviates: Floats) -> float:
    count = len(deviates)
    increase = max((1 + 1 / count) * deviates.var(ddof=1), _LEAST_INCREASE)
    df = (count - 1) * (1 + 1 / increase) ** 2
    return float(special.fdtrc(1, df, deviates.mean() ** 2 / (1 + increase)))


def _mean(versions: Iterable[Floats]) -> Floats:
    """Over the imputations in which a group has anyone."""
    stacked = np.array(list(versions))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(stacked, axis=0) / (~np.isnan(stacked)).sum(axis=0))


def d2_p_value(squares: Floats, df: int) -> float:
    """From each imputation's chi-squared, as in Li, Meng, Raghunathan and Rubin (1991)."""
    count = len(squares)
    increase = max((1 + 1 / count) * np.sqrt(squares).var(ddof=1), _LEAST_INCREASE)
    pooled = (squares.mean() / df - (count + 1) / (count - 1) * increase) / (1 + increase)
    denominator = df ** (-3 / count) * (count - 1) * (1 + 1 / increase) ** 2
    return float(special.fdtrc(df, denominator, max(pooled, 0)))
