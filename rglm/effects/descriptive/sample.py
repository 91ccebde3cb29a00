"""The numbers of Table 1: which rows it describes, their groups, and each characteristic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats, Ints
from rglm.data.checks.missing_codes import check_codes
from rglm.data.checks.text import check_text
from rglm.data.dates import Days
from rglm.data.factors import logical, with_levels, without_unused
from rglm.data.values import Factor
from rglm.design.exclusions import Exclusions, choose_rows, refuse_empty
from rglm.design.model_frame.assembly import Keeper, as_numeric
from rglm.effects.descriptive.characteristics import Description, Groups, summarise_levels, summarise_numbers
from rglm.effects.quantile_groups import quantile_groups
from rglm.errors import RglmError, listing
from rglm.expressions.evaluation import Scope
from rglm.expressions.operands import Operand
from rglm.formula.syntax import Name, Node
from rglm.formula.terms import Terms
from rglm.text.intervals import reading_order
from rglm.text.wording import Wording, plain_name
from rglm.variance.survey.design import SurveyDesign

_MOST_GROUPS = 20
_MOST_LEVELS = 1000
_STATISTICS = ("n", "percent", "mean", "sd", "median", "q1", "q3")


@dataclass(frozen=True)
class Categories:
    """The levels of an expression, in the order shown. They may be so many equal `quantile_groups`."""

    node: Node
    levels: tuple[str, ...] = ()
    quantile_groups: int = 0


@dataclass(frozen=True)
class Characteristic:
    """A number has no levels among its `categories`. `days` is an empty column of its dates or durations.

    With `weights`, `summary` has them and `unweighted` does not.
    """

    categories: Categories
    summary: Description
    unweighted: Description | None
    median: bool = False
    days: Floats | None = None

    @property
    def kind(self) -> str:
        return "proportions" if self.categories.levels else "medians" if self.median else "means"


@dataclass(frozen=True)
class Sample:
    """`sizes` count everyone and then each group, as do the `effective_sizes` under `weights`.

    It was made of the table's rows at these `positions`, and of these `columns`.
    """

    grouping: Categories | None
    sizes: list[float]
    effective_sizes: list[float] | None
    characteristics: list[Characteristic]
    exclusions: Exclusions
    positions: Ints
    columns: tuple[str, ...]


def describe_sample(
    scope: Scope,
    terms: Terms,
    survey: SurveyDesign | None,
    wording: Wording,
    *,
    medians: Sequence[Node],
    tested: bool,
    subset: object = None,
    freq: object = None,
    weights: object = None,
) -> Sample:
    """`wording` says only which numbers are codes: those whose levels it names."""
    reader, exclusions = _choose_rows(scope, terms.response, survey, subset, freq, weights)
    grouping, groups = None, reader.everyone
    if terms.response is not None:
        grouping, factor = reader.categories(terms.response, reader.read(terms.response, as_levels=True))
        if len(factor.levels) > _MOST_GROUPS:
            name = plain_name(terms.response)
            raise RglmError(
                f"{name} has {len(factor.levels):,} values, which cannot be the table's columns. Put "
                f'a few categories on the left, as in "cut({name}, 3) ~ ...", or nothing: "~ {name} + ...".'
            )
        groups = replace(groups, codes=factor.codes.astype(np.intp), count=len(factor.levels))
    characteristics = [
        _characteristic(
            reader, node, groups, median=node in medians, coded=wording.names_levels(node), tested=tested
        )
        for node in terms.variables.values()
    ]
    members = groups.members(np.ones(len(groups.codes), dtype=bool))
    effective = None if weights is None else [groups.effective_size(rows) for rows in members]
    sizes, positions = [groups.size(rows) for rows in members], np.flatnonzero(reader.described)
    return Sample(grouping, sizes, effective, characteristics, exclusions, positions, tuple(scope.columns))


@dataclass(frozen=True)
class _Reader:
    """Evaluates expressions on the whole table, and checks and keeps the rows that are `described`."""

    scope: Scope
    described: Bools
    keep: Keeper
    everyone: Groups

    def read(self, node: Node, *, as_levels: bool) -> Operand:
        """A column shown `as_levels` gives a code for missing a line of its own, so it may keep one."""
        scope, freq = self.scope, self.everyone.freq
        operand = scope.variable(node)
        inside = Operand(logical(self.described), Name("subset"), True)
        choose_rows(scope, [operand], [], subset=inside, weights=None, freq=None)  # Refuses undefined values.
        if not (as_levels and isinstance(node, Name)):
            check_codes([node], {name: self.keep(scope.columns[name]) for name in operand.sources}, freq)
        value = self.keep(operand.value)
        if isinstance(value, Factor) and value.origin == "text":
            people = self.keep.size if freq is None else float(freq.sum())
            check_text(operand.text, value.levels, people, operand.factor().levels)
        return operand._replace(value=value)

    def categories(self, node: Node, operand: Operand) -> tuple[Categories, Factor]:
        factor = without_unused(operand.factor())
        factor = with_levels(factor, reading_order(factor.levels))
        return Categories(node, factor.levels, quantile_groups(node, self.scope)), factor


def _choose_rows(
    scope: Scope,
    response: Node | None,
    survey: SurveyDesign | None,
    subset: object,
    freq: object,
    weights: object,
) -> tuple[_Reader, Exclusions]:
    """As a fit does, but a row with `weights` of zero stays: it belongs to the table before weighting."""
    counts = None if freq is None else as_numeric(scope.argument("freq", freq), "freq")
    scope.state.counts = None if counts is None else counts.numbers("freq")
    inside = None if subset is None else scope.argument("subset", subset)
    given = weights if survey is None else survey.weights
    weighing = None if given is None else as_numeric(scope.argument("weights", given), "weights")
    scope.state.weights = None if weighing is None else weighing.numbers("weights")
    if survey is not None and inside is not None:  # As in svyglm, breaks are learned from the domain.
        scope.state.counts = (inside.numbers("subset") == 1).astype(float)
    needed = [] if response is None else [scope.variable(response)]
    choice = choose_rows(scope, needed, [], subset=inside, weights=weighing, freq=counts)
    refuse_empty(choice.exclusions, inside)
    if weighing is not None and survey is None:
        choice = choose_rows(scope, [*needed, weighing], [], subset=inside, weights=None, freq=counts)
    keep = Keeper(choice.used, scope.table.size)
    described = np.zeros(scope.table.size, dtype=bool)
    described[slice(None) if choice.used is None else choice.used] = True
    people, weighed = (
        None if each is None else keep(each.numbers("A weight")) for each in (counts, weighing)
    )
    amounts = [each for each in (inside, weighing) if each is not None]
    columns = {name: keep(scope.columns[name]) for each in amounts for name in each.sources}
    check_codes([each.node for each in amounts], columns, people)
    everyone = Groups(np.zeros(keep.size, dtype=np.intp), 0, people, weighed, survey, described)
    return _Reader(scope, described, keep, everyone), choice.exclusions.in_people


def _characteristic(
    reader: _Reader, node: Node, groups: Groups, *, median: bool, coded: bool, tested: bool
) -> Characteristic:
    operand = reader.read(node, as_levels=coded and not median)
    name, value = plain_name(node), operand.value
    days = value[:0] if isinstance(value, Days) else None
    before = replace(groups, weights=None) if groups.weights is not None and groups.survey is None else None
    if not isinstance(value, np.ndarray) or (
        not median and days is None and (coded or ((value == 0) | (value == 1) | np.isnan(value)).all())
    ):
        categories, factor = reader.categories(node, operand)
        if median:
            raise RglmError(
                f"median names {name}, which holds categories ({listing(factor.levels)}). Leave it out."
            )
        if len(factor.levels) > _MOST_LEVELS:
            raise RglmError(
                f"{name} has {len(factor.levels):,} levels, too many to show. Merge them, or leave it out."
            )
        if factor.levels:
            unweighted = None if before is None else summarise_levels(factor, before, tested=False)
            return Characteristic(categories, summarise_levels(factor, groups, tested=tested), unweighted)
        value = np.full(len(factor.codes), np.nan)
    values = np.asarray(value)
    summary = summarise_numbers(values, groups, median=median, tested=tested)
    unweighted = None if before is None else summarise_numbers(values, before, median=median, tested=False)
    return Characteristic(Categories(node), summary, unweighted, median, days)


def as_frame(sample: Sample, wording: Wording) -> pd.DataFrame:
    """A row for each line and group. With `weights`, the statistics have them and `n` does not."""
    grouping, records = sample.grouping, []
    groups = ["Overall", *(wording.level_names(grouping.node, grouping.levels) if grouping else ())]
    for each in sample.characteristics:
        summary, node, levels = each.summary, each.categories.node, each.categories.levels
        comparisons = {"smd": summary.smd, "p_value": summary.test[1] if summary.test else np.nan}
        if each.unweighted:
            comparisons["smd_unweighted"] = each.unweighted.smd
        for place, level in enumerate(wording.level_names(node, levels) if levels else [None]):
            for row, group in enumerate(groups):
                found = {name: values[row, place] for name, values in summary.statistics.items()}
                records.append(
                    {"term": plain_name(node), "level": level, "group": group}
                    | {name: found.get(name, np.nan) for name in _STATISTICS}
                    | {"missing": summary.missing[row], **comparisons}
                )
    return pd.DataFrame(records)
