"""Table 1: who was studied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.checks.missing_codes import check_codes
from rglm.data.checks.text import check_text
from rglm.data.dates import Days
from rglm.data.factors import without_unused
from rglm.data.tables import open_table
from rglm.data.values import Factor
from rglm.design.exclusions import check_new_rows
from rglm.design.model_frame.in_memory import expand_on
from rglm.effects.descriptive.characteristics import Groups, summarise_levels, summarise_numbers
from rglm.errors import RglmError, listing, suggestion
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Name, Node
from rglm.report.tables.grid import Grid
from rglm.report.tables.table import JournalTable
from rglm.report.tables.table_one_layout import Characteristic, TableOneLayout
from rglm.text import numbers
from rglm.text.style import Style, chosen_style
from rglm.text.wording import Wording, keys_of, names_argument, plain_name
from rglm.variance.survey.design import SurveyDesign

_MOST_GROUPS = 20
_MOST_LEVELS = 1000
_STATISTICS = ["n", "percent", "mean", "sd", "median", "q1", "q3"]


def table_one(
    formula: str,
    data: Any = None,
    *,
    design: SurveyDesign | None = None,
    median: str | Sequence[str] = (),
    tests: bool = False,
    smd: bool = True,
    labels: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, str]] | None = None,
    title: str | None = None,
    style: str | Style | None = None,
) -> JournalTable:
    """Describe the people studied, overall and by group.

    Numbers are shown as mean (SD). Categories, 0/1 columns and codes that `levels` names are shown as
    n (column %). Each variable uses all of its known values, and has a row that counts the missing ones.

    Parameters
    ----------
    formula : str
        The groups on the left and the characteristics on the right: "low ~ age + factor(race)".
        "~ age + factor(race)" describes everyone.
    data : table
    design : survey design
        From `svydesign`, in place of `data`: counts are then unweighted, and all else is weighted.
    median : str or list of str
        The numbers to show as median (IQR).
    tests : bool
        Add p-values: Welch's test for means, Wilcoxon's or Kruskal and Wallis's for medians, and Pearson's
        for categories, or Fisher's where an expected count is below 5. A design has Rao and Scott's.
    smd : bool
        Add absolute standardised mean differences.
    labels, levels, title, style
        As in `odds_ratios`.

    Examples
    --------
    >>> table = table_one("low ~ age + lwt + factor(race)", load_data("birthwt"), median="lwt")
    >>> table.to_frame().query("term == 'age'")["mean"].round(1).tolist()
    [23.2, 23.7, 22.3]
    """
    if (data is None) == (design is None) or not isinstance(formula, str):
        raise RglmError(
            'table_one needs a formula and either data or design, as in table_one("low ~ age", data=df).'
        )
    if design is not None and not isinstance(design, SurveyDesign):
        raise RglmError(
            f"design must come from svydesign(), not be a {type(design).__name__}. Pass a table as data=."
        )
    if isinstance(data, SurveyDesign):
        raise RglmError("Give a survey design as design=, as in table_one(formula, design=survey).")
    table = open_table(data if design is None else design.data)
    wording, chosen = Wording.given(labels, levels), chosen_style(style)
    terms, scope = expand_on(parse_formula(formula), table), Scope(table, Memory())
    if not terms.terms or any(len(term) > 1 for term in terms.terms):
        raise RglmError(
            f"table_one describes variables one at a time, so {formula!r} must list some, joined by +. "
            "For the combinations of two, write interaction(a, b)."
        )
    wording.warn_of_misspellings([*map(plain_name, terms.variables.values())], table.names)
    medians = _medians(names_argument("median", median), list(terms.variables.values()))
    groups, names = _groups(scope, terms.response, design, wording)
    characteristics = [
        _characteristic(scope, node, groups, wording, chosen, median=node in medians, tested=tests)
        for node in terms.variables.values()
    ]
    sizes = [int(rows.sum()) for rows in groups.members(np.ones(table.size, dtype=bool))]
    grouping = "" if terms.response is None else wording.heading(terms.response, table.labels)
    layout = TableOneLayout(characteristics, chosen, smd and groups.count > 1)
    words = {} if terms.response is None else wording.words(terms.response, names[1:], chosen)
    columns = layout.columns(grouping, [words.get(name, name) for name in names], sizes)
    remarks = layout.remarks()
    if design is not None:
        remarks.append("Counts are unweighted; all other statistics use the survey weights.")
    if left_out := table.size - sizes[0]:
        reasons = [f"no value of {grouping}"] * bool(grouping) + ["no weight"] * (design is not None)
        verb = "is" if left_out == 1 else "are"
        remarks.append(f"{numbers.count(left_out, chosen)} with {' or '.join(reasons)} {verb} excluded.")
    grid = Grid("" if title is None else str(title), columns, layout.rows(), tuple(remarks), chosen.marks)
    return JournalTable(grid, _frame(characteristics, names), chosen)


def _medians(names: tuple[str, ...], nodes: list[Node]) -> list[Node]:
    known = [plain_name(node) for node in nodes]
    for name in names:
        if not any(name in keys_of(node) for node in nodes):
            raise RglmError(
                f"median names {name!r}, which is not in the formula; that has {listing(known, 20)}."
                f"{suggestion(name, known)}"
            )
    return [node for node in nodes if set(names) & set(keys_of(node))]


def _evaluated(scope: Scope, node: Node, *, as_levels: bool) -> Operand:
    """A column that is shown `as_levels` gives a code for missing a line of its own, so it may keep one."""
    operand = scope.variable(node)
    check_new_rows(scope, [operand])
    if not (as_levels and isinstance(node, Name)):
        check_codes([node], {name: scope.columns[name] for name in operand.sources})
    if isinstance(operand.value, Factor) and operand.value.origin == "text":
        check_text(operand.text, operand.value.levels, scope.table.size, operand.value.levels)
    return operand


def _groups(
    scope: Scope, node: Node | None, survey: SurveyDesign | None, wording: Wording
) -> tuple[Groups, list[str]]:
    if not scope.table.size:
        raise RglmError("The data has no rows.")
    codes, names = np.zeros(scope.table.size, dtype=np.intp), []
    if node is not None:
        factor = without_unused(_evaluated(scope, node, as_levels=True).factor())
        if not 0 < len(factor.levels) <= _MOST_GROUPS:
            name = plain_name(node)
            raise RglmError(
                f"{name} has {len(factor.levels):,} values, which cannot be the table's columns. Put "
                f'a few categories on the left, as in "cut({name}, 3) ~ ...", or nothing: "~ {name} + ...".'
            )
        codes, names = factor.codes.astype(np.intp), wording.level_names(node, factor.levels)
    if survey is not None:
        codes[~(survey.weights > 0)] = -1
    return Groups(codes, len(names), survey), ["Overall", *names]


def _characteristic(
    scope: Scope, node: Node, groups: Groups, wording: Wording, style: Style, *, median: bool, tested: bool
) -> Characteristic:
    operand = _evaluated(scope, node, as_levels=not median and wording.names_levels(node))
    name = plain_name(node)
    heading, value = wording.heading(node, scope.table.labels), operand.value
    days = value[:0] if isinstance(value, Days) else None
    if not isinstance(value, np.ndarray) or (
        not median
        and days is None
        and (wording.names_levels(node) or ((value == 0) | (value == 1) | np.isnan(value)).all())
    ):
        factor = without_unused(operand.factor())
        if median:
            raise RglmError(
                f"median names {name}, which holds categories ({listing(factor.levels)}). Leave it out."
            )
        if len(factor.levels) > _MOST_LEVELS:
            raise RglmError(
                f"{name} has {len(factor.levels):,} levels, too many to show. Merge them, or leave it out."
            )
        if factor.levels:
            levels = wording.level_names(node, factor.levels)
            words = wording.words(node, factor.levels, style)
            return Characteristic(
                name, heading, summarise_levels(factor, groups, tested=tested), False, levels, words
            )
        value = np.full(len(factor.codes), np.nan)
    return Characteristic(
        name,
        heading,
        summarise_numbers(np.asarray(value), groups, median=median, tested=tested),
        median,
        days=days,
    )


def _frame(characteristics: list[Characteristic], groups: list[str]) -> pd.DataFrame:
    records = []
    for each in characteristics:
        summary = each.summary
        for place, level in enumerate(each.levels or [None]):
            for row, group in enumerate(groups):
                found = {name: values[row, place] for name, values in summary.statistics.items()}
                records.append(
                    {"term": each.name, "level": level, "group": group}
                    | {name: found.get(name, np.nan) for name in _STATISTICS}
                    | {
                        "missing": summary.missing[row],
                        "smd": summary.smd,
                        "p_value": summary.test[1] if summary.test else np.nan,
                    }
                )
    return pd.DataFrame(records)
