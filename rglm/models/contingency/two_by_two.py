"""`two_by_two`: from the user's arguments to counts, and from those to a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.data.checks.missing_codes import check_codes
from rglm.data.checks.text import check_no_marks, check_one_case
from rglm.data.factors import observed_levels, without_unused
from rglm.data.tables import open_table
from rglm.data.values import Factor
from rglm.design.frame import Frame
from rglm.design.model_frame.assembly import Evaluated, Keeper, take_rows
from rglm.design.model_frame.in_memory import expand_on
from rglm.design.model_frame.prepare import evaluate_call, prepare
from rglm.effects.contingency.analysis import MEASURES, MOST_LISTED, stratify, tabulate
from rglm.effects.quantile_groups import quantile_groups
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.errors import RglmError, listing, require_choice, suggestion
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.families.family import binomial
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Formula, Node, Number
from rglm.formula.terms import Terms
from rglm.inference.intervals.contrasts import check_level
from rglm.models.glm.outcome import read_glm_outcome
from rglm.report.tables.footnotes import outcome_in_words
from rglm.report.tables.table import JournalTable
from rglm.report.tables.two_by_two_layout import Compared, TwoByTwoLayout
from rglm.text.intervals import reading_order
from rglm.text.style import Style, chosen_style
from rglm.text.wording import (
    Wording,
    is_yes_no,
    keys_of,
    look_up,
    mapping_argument,
    names_argument,
    plain_name,
    reference_level,
)

_MOST_LEVELS = 20
_YES_AND_NO = (("0", "1"), ("FALSE", "TRUE"), ("No", "Yes"), ("no", "yes"))


def two_by_two(
    formula: str,
    data: object,
    *,
    strata: str | Sequence[str] | None = None,
    measures: str | Sequence[str] = ("RR", "OR", "RD"),
    freq: object = None,
    subset: object = None,
    reference: Mapping[str, object] | None = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    levels: Mapping[str, Mapping[Any, str]] | None = None,
    title: str | None = None,
    style: str | Style | None = None,
) -> JournalTable:
    """Counts, risks, and their ratio, odds ratio and difference, for one exposure at a time.

    Odds ratios have exact limits, and risk ratios and differences have score limits, or mid-P limits where
    counts are small. Each exposure uses all the rows that have it, and each of its levels is compared with
    the first.

    Parameters
    ----------
    formula
        The event on the left, as in `glm`. On the right, one exposure or several: "ill ~ ham + salad".
    strata
        One or more columns or expressions, such as "sex" or "cut(age, 3)". They add each stratum's table,
        Mantel and Haenszel's summary, and a test of homogeneity.
    measures
        Any of "RR", "OR" and "RD". The first has the table's P values, and `forest` draws it. For a
        case-control study give "OR" alone.
    freq, subset
        As in `glm`.
    reference, level, labels, levels, title, style
        As in `odds_ratios`.

    Notes
    -----
    An exposure may have 20 levels. A stratum with nobody in one of the two groups is left out of the summary,
    and over 50 strata are summarised but not listed. Homogeneity is not tested if the median stratum expects
    under 1 in its smallest cell, or if there are many small strata. Exact limits are wider than they need be,
    and can include 1 when Fisher's p-value is just under 0.05.

    Examples
    --------
    >>> table = two_by_two("low ~ smoke", load_data("birthwt"), strata="race")
    >>> found = table.to_frame().query("stratum == 'Mantel-Haenszel'").set_index("measure")
    >>> found[["estimate", "conf_low", "conf_high"]].loc["OR"].round(2).tolist()
    [3.09, 1.49, 6.39]
    """
    if not isinstance(formula, str):
        raise RglmError('two_by_two needs a formula and a table, as in two_by_two("ill ~ food", df).')
    table = open_table(data)
    terms = expand_on(parse_formula(formula), table)
    _check_terms(terms)
    assert terms.response is not None
    wording, chosen, measures = Wording.given(labels, levels), chosen_style(style), _measures(measures)
    wording.warn_of_misspellings([*map(plain_name, terms.variables.values())], table.names)
    outcome = _read_outcome(terms.response, data, freq, subset)
    scope = Scope(table, Memory())
    evaluated = evaluate_call(terms, scope, freq=freq, subset=subset, kept=False)
    by = [
        scope.argument("strata", name.strip().removeprefix("~"), identifiers=True)
        for name in names_argument("strata", strata)
    ]
    references = _references(reference, list(terms.variables.values()))
    counter = _Counter(evaluated, by, outcome, references, measures, check_level(level), wording, chosen)
    layout = TwoByTwoLayout(
        [compared for label in terms.variables for compared in counter.comparisons(label)],
        measures,
        outcome_in_words(terms.response, outcome, wording, table.labels),
        " and ".join(wording.heading(operand.node, table.labels) for operand in by),
        level,
        chosen,
    )
    return layout.table("" if title is None else str(title))


def _check_terms(terms: Terms) -> None:
    if terms.strata or terms.offsets or terms.bars:
        raise RglmError(
            'two_by_two takes no strata(), offset() or bar in its formula. Give strata as strata="sex". '
            "For person-time, use rate_ratios of a Poisson fit."
        )
    if terms.response is None or not terms.terms or any(len(term) > 1 for term in terms.terms):
        raise RglmError(
            f'two_by_two needs an event and exposures joined by +, as in "ill ~ ham + salad", not '
            f'"{terms.formula}". To hold one fixed use strata=, and for combinations interaction(a, b).'
        )


def _measures(given: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(names_argument("measures", given)))
    for name in names or [given]:
        require_choice("measures", name, MEASURES)
    return names


def _references(given: Mapping[str, object] | None, nodes: list[Node]) -> Mapping[str, object]:
    references, known = mapping_argument("reference", given, '{"food": "none"}'), [*map(plain_name, nodes)]
    for name in references:
        if not any(look_up({name: True}, keys_of(node)) for node in nodes):
            raise RglmError(
                f"reference names {name!r}, which is not among the exposures ({listing(known, 20)})."
                f"{suggestion(str(name), known)}"
            )
    return references


def _read_outcome(response: Node, data: object, freq: object, subset: object) -> Outcome:
    """On all its rows, so that every exposure has the same event."""
    frame = prepare(Formula(response, Number(1)), data, freq=freq, subset=subset)
    outcome = read_glm_outcome(frame.design, frame.source, binomial)
    if outcome.fractions:
        raise RglmError(
            f"two_by_two counts people, but {outcome.name} has values that are not whole "
            f"({outcome.fractions}). Give 0 and 1, or counts as cbind(events, others) ~ ..."
        )
    return outcome


@dataclass(frozen=True)
class _Counter:
    """`evaluated` has every exposure, and `by` the strata, on all the rows of the table."""

    evaluated: Evaluated
    by: list[Operand]
    outcome: Outcome
    references: Mapping[str, object]
    measures: Sequence[str]
    level: float
    wording: Wording
    style: Style

    def comparisons(self, label: str) -> Iterator[Compared]:
        """Each level of an exposure against its reference."""
        operand = self.evaluated.variables[label]
        frame, keep, incomplete = self._rows_with(label)
        factor, node = _exposure(operand._replace(value=frame.variables[label])), operand.node
        texts = self.wording.level_names(node, factor.levels)
        words = self._words(node, factor)
        asked = look_up(self.references, keys_of(node), factor.levels[0])
        reference = reference_level(asked, plain_name(node), factor.levels, texts)
        heading = self.wording.heading(node, self.evaluated.scope.table.labels)
        strata, count = self._strata(frame, keep)
        events, people = self._counts(frame, factor, strata, count)
        for place in map(factor.levels.index, reading_order(factor.levels)):
            if place == reference:
                continue
            tables = np.array([events[place], people[place], events[reference], people[reference]])
            found = stratify(tables, self.measures, self.level) if self.by else None
            exposed, others = (words.get(texts[each], texts[each]) for each in (place, reference))
            is_plain = self.style.yes_no_on_one_line and is_yes_no(texts) and others.lower() == "no"
            yield Compared(
                plain_name(node),
                texts[place],
                texts[reference],
                heading if is_plain else f"{heading}, {exposed} vs {others}",
                tabulate(tables.sum(axis=1), self.measures, self.level),
                found,
                self._stratum_names(keep, strata, list(found.listed)) if found else {},
                incomplete,
            )

    def _words(self, node: Node, factor: Factor) -> dict[str, str]:
        groups = quantile_groups(node, self.evaluated.scope)
        return self.wording.words(node, reading_order(factor.levels), self.style, groups)

    def _rows_with(self, label: str) -> tuple[Frame, Keeper, int]:
        """The checked rows that have this exposure, and the number of people who lack a value."""
        operand, every = self.evaluated.variables[label], self.evaluated
        evaluated = replace(
            every, variables={label: operand}, groups={"strata": self.by} if self.by else {}, removed=[]
        )
        frame, choice, _ = take_rows(evaluated, {})
        keep = Keeper(choice.used, evaluated.scope.table.size)
        return frame, keep, choice.exclusions.in_people.incomplete

    def _strata(self, frame: Frame, keep: Keeper) -> tuple[Ints, int]:
        """Each row's stratum, and their number. A level of a lone factor counts even if nobody has it."""
        if not self.by:
            return np.zeros(frame.size, dtype=np.intp), 1
        codes, first = frame.groups["strata"], self.by[0].value
        for operand in self.by:
            if codes.max() < MOST_LISTED:  # A matched set may well be number 999.
                columns = self.evaluated.scope.columns
                check_codes(
                    [operand.node], {name: keep(columns[name]) for name in operand.sources}, frame.freq
                )
            if isinstance(value := keep(operand.value), Factor) and value.origin == "text":
                check_no_marks(operand.text, value.levels, "make the column a Categorical")
                check_one_case(operand.text, observed_levels(value))
        declared = len(first.levels) if isinstance(first, Factor) and len(self.by) == 1 else 0
        return codes, max(int(codes.max()) + 1, declared)

    def _counts(self, frame: Frame, factor: Factor, strata: Ints, count: int) -> tuple[Floats, Floats]:
        """Events and people, by level and stratum."""
        y, trials = self.outcome.values(frame)
        sizes, cells = multiply(trials, frame.freq), factor.codes.astype(np.intp) * count + strata
        events, people = (
            np.rint(np.bincount(cells, weights, len(factor.levels) * count).astype(float)).reshape(-1, count)
            for weights in (multiply(y, sizes), sizes)
        )
        return events, people

    def _stratum_names(self, keep: Keeper, strata: Ints, listed: list[int]) -> dict[int, str]:
        """In the order in which they are read."""
        if not listed:
            return {}
        rows, parts, ranks = np.array([np.argmax(strata == code) for code in listed]), [], []
        for operand in self.by:
            factor = operand._replace(value=keep(operand.value)[rows]).factor()
            texts = [self.wording.level_name(operand.node, level) for level in factor.levels]
            words, order = self._words(operand.node, factor), reading_order(factor.levels)
            names = [words.get(text, text) for text in texts]
            parts.append([names[code] for code in factor.codes])
            ranks.append([order.index(factor.levels[code]) for code in factor.codes])
        return {listed[place]: ", ".join(part[place] for part in parts) for place in np.lexsort(ranks[::-1])}


def _exposure(operand: Operand) -> Factor:
    factor, name = without_unused(operand.factor()), plain_name(operand.node)
    if len(factor.levels) > _MOST_LEVELS:
        raise RglmError(
            f"{name} has {len(factor.levels):,} values, and two_by_two compares at most {_MOST_LEVELS}. "
            f"Group them, as in cut({name}, 3), or use odds_ratios of a glm."
        )
    if len(factor.levels) > 1:
        return factor
    # A dish that everyone ate keeps its line in the table.
    for both in _YES_AND_NO:
        if factor.levels[0] in both:
            return Factor(factor.codes + both.index(factor.levels[0]), both)
    raise RglmError(
        f"{name} is {factor.levels[0]!r} in all the rows used, so there is nothing to compare. Leave it out."
    )
