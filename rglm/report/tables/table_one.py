"""Table 1: who was studied."""

from collections.abc import Mapping, Sequence
from typing import Any

from rglm.data.imputed import Imputation, ImputedTables
from rglm.data.tables import open_table
from rglm.design.model_frame.in_memory import expand_on
from rglm.effects.descriptive.imputed import describe_imputed
from rglm.effects.descriptive.sample import Sample, as_frame, describe_sample
from rglm.errors import RglmError, listing, suggestion, warn
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.fit.foresight import matters, weights_differ
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Node, names_in
from rglm.report.tables.table import JournalTable
from rglm.report.tables.table_one_layout import TableOneLayout
from rglm.text.style import Style, chosen_style
from rglm.text.wording import Wording, keys_of, names_argument, plain_name
from rglm.variance.survey.design import SurveyDesign


def table_one(
    formula: str,
    data: object = None,
    *,
    design: SurveyDesign | None = None,
    subset: object = None,
    freq: object = None,
    weights: object = None,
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
        Or the result of `mice`: statistics are then means over the imputations, and tests are pooled.
    design : survey design
        From `svydesign`, in place of `data`: counts are then unweighted, and all else is weighted.
    subset, freq
        As in `glm`: the rows to describe, and how many people each stands for. With a design, the domain.
    weights
        Such as those of `ipw`. The groups are shown before and after weighting, each time with their
        standardised differences, which `forest` draws.
    median : str or list of str
        The numbers to show as median (IQR).
    tests : bool
        Add p-values: Welch's test for means, Wilcoxon's or Kruskal and Wallis's for medians, and Pearson's
        for categories, or Fisher's where an expected count is below 5. A design has Rao and Scott's.
    smd : bool
        Add absolute standardised mean differences.
    labels, levels, title, style
        As in `odds_ratios`.

    Notes
    -----
    Welch's test uses 4,999 seeded resamples for a tiny group or a small, skewed one. Wilcoxon's is exact for
    two groups with at most 10,000 arrangements, and Fisher's is simulated, with a fixed seed, past a million
    tables. No test has a continuity correction. The standardised difference is Yang and Dalton's for a
    factor, and the mean over pairs for several groups.

    In a survey, a group in one sampling unit gets no p-value, and one in a few gets fewer degrees of freedom
    than in R. With `weights` there are no tests, and the headings have Kish's effective sample size; weights
    of 0 and 1 compare a matched sample with its source.

    Examples
    --------
    >>> table = table_one("low ~ age + lwt + factor(race)", load_data("birthwt"), median="lwt")
    >>> table.to_frame().query("term == 'age'")["mean"].round(1).tolist()
    [23.2, 23.7, 22.3]
    """
    _check_source(formula, data, design, freq, weights)
    if tests and weights is not None:
        raise RglmError(
            "Balance after weighting is judged by standardised differences, so leave out tests. For tests "
            'with sampling weights, pass design=svydesign("~1", weights="~w", data=df).'
        )
    source = data if design is None else design.data
    table = source.incomplete if isinstance(source, ImputedTables) else open_table(source)
    wording, chosen = Wording.given(labels, levels), chosen_style(style)
    terms = expand_on(parse_formula(formula), table)
    if not terms.terms or terms.bars or any(len(term) > 1 for term in terms.terms):
        raise RglmError(
            f"table_one describes variables one at a time, so {formula!r} must list some, joined by +. "
            "For the combinations of two, write interaction(a, b)."
        )
    wording.warn_of_misspellings([*map(plain_name, terms.variables.values())], table.names)
    medians = _medians(names_argument("median", median), list(terms.variables.values()))
    rows = {"subset": subset, "freq": freq, "weights": weights}

    def describe(scope: Scope) -> Sample:
        return describe_sample(scope, terms, design, wording, medians=medians, tested=tests, **rows)

    imputation = None
    if isinstance(source, ImputedTables):
        source.refuse_counted_rows(freq)
        sample, imputation = describe_imputed(describe, source.tables), source.imputation
        _warn_of_unknown_columns(imputation, sample, design)
    else:
        sample = describe(Scope(table, Memory()))
    heading = "" if title is None else str(title)
    layout = TableOneLayout(
        sample, wording, table.labels, chosen, heading, smd, design is not None, imputation
    )
    return JournalTable(layout.grid(), as_frame(sample, wording), chosen, layout.balance_plot())


def _check_source(formula: object, data: object, design: object, freq: object, weights: object) -> None:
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
    if design is not None and (freq is not None or weights is not None):
        raise RglmError("The design holds the table and its weights. Leave out freq= and weights=.")


def _warn_of_unknown_columns(imputation: Imputation, sample: Sample, design: SurveyDesign | None) -> None:
    groups = names_in(sample.grouping.node) if sample.grouping else ()
    needed = [name for name in groups if name in sample.columns]
    if design is not None and weights_differ(design.weights):
        needed += design.weight_columns
    unknown = [name for name in needed if name not in imputation.predictors]
    if unknown and matters(imputation, sample.columns, sample.positions):
        warn(
            f"The imputation did not allow for {listing(unknown)}, which can bias the table. Impute again, "
            f"with {listing(unknown)} in the formula or in auxiliary=."
        )


def _medians(names: tuple[str, ...], nodes: list[Node]) -> list[Node]:
    known = [plain_name(node) for node in nodes]
    for name in names:
        if not any(name in keys_of(node) for node in nodes):
            raise RglmError(
                f"median names {name!r}, which is not in the formula; that has {listing(known, 20)}."
                f"{suggestion(name, known)}"
            )
    return [node for node in nodes if set(names) & set(keys_of(node))]
