"""R's rule for which columns each term gets, and R's names for them."""

import functools
import itertools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from rglm.design.coding.contrasts import Contrast, contrast_coding, contrast_width, indicator_coding
from rglm.design.coding.term import CodedTerm, Coding
from rglm.errors import RglmError
from rglm.formula.terms import Terms

INTERCEPT = "(Intercept)"
MAX_COLUMNS = 10_000
_DEFAULT = "contr.treatment"


def code_terms(
    terms: Terms,
    levels: Mapping[str, tuple[str, ...]],
    suffixes: Mapping[str, tuple[str, ...]],
    contrasts: Mapping[str, Contrast],
) -> tuple[tuple[str, ...], tuple[CodedTerm, ...]]:
    """The names of the model matrix's columns, and the terms that produce them.

    `levels` holds the factors by label and `suffixes` the numeric variables that have several columns;
    any other variable is one numeric column.
    """

    def width(label: str, in_full: bool) -> int:
        if label not in levels:
            return len(suffixes.get(label, ("",)))
        contrast = contrasts.get(label, _DEFAULT)
        return len(levels[label]) if in_full else contrast_width(label, levels[label], contrast)

    def column_endings(label: str) -> tuple[str, ...]:
        return suffixes[label] if width(label, False) > 1 else ("",)

    codings: dict[tuple[str, bool], tuple[Coding, tuple[str, ...]]] = {}

    def coding(label: str, in_full: bool) -> tuple[Coding, tuple[str, ...]]:
        if (label, in_full) not in codings:
            codings[label, in_full] = (
                indicator_coding(levels[label])
                if in_full
                else contrast_coding(label, levels[label], contrasts.get(label, _DEFAULT))
            )
        return codings[label, in_full]

    plan = list(zip(terms.terms, _factors_in_full(terms, levels), strict=True))
    widths = [tuple(width(label, label in full) for label in term) for term, full in plan]
    _check_size(terms, widths)
    names = [INTERCEPT] if terms.intercept_column else []
    coded, endings = [], []
    for term_label, (term, full), term_widths in zip(terms.labels, plan, widths, strict=True):
        factors = {label: coding(label, label in full) for label in term if label in levels}
        endings.append([factors[v][1] if v in factors else column_endings(v) for v in term])
        start = len(names)
        names += _column_names(term, endings[-1])
        term_codings = {label: factor_coding for label, (factor_coding, _) in factors.items()}
        coded.append(CodedTerm(term_label, term, term_widths, term_codings, range(start, len(names))))
    if len(set(names)) < len(names):
        names = _distinguished(names, coded, endings)
    return tuple(names), tuple(coded)


def _factors_in_full(terms: Terms, factors: Container[str]) -> Iterator[set[str]]:
    """For each term, the factors that get a column for every level rather than contrasts.

    A factor gets contrasts where the rest of its term is contained in an earlier term (Chambers and
    Hastie, Statistical Models in S, chapter 2). Without an intercept, the first factor stands in for it.
    """
    holders: defaultdict[str, int] = defaultdict(int)  # bit i: the i-th term holds this variable
    if terms.dropped:
        holders[terms.dropped] = 1 << len(terms.terms)
    lacks_intercept = not (terms.intercept or terms.strata)
    for index, term in enumerate(terms.terms):
        own = [label for label in term if label in factors]
        full = {
            label
            for label in own
            if not functools.reduce(operator.and_, (holders[other] for other in term if other != label), -1)
        }
        if lacks_intercept and own:
            full.add(own[0])
            lacks_intercept = False
        for label in term:
            holders[label] |= 1 << index
        yield full


def _check_size(terms: Terms, widths: list[tuple[int, ...]]) -> None:
    counts = [math.prod(term_widths) for term_widths in widths]
    if sum(counts) + terms.intercept > MAX_COLUMNS:
        most, label = max(zip(counts, terms.labels, strict=True))
        raise RglmError(
            f"The model would have {sum(counts) + terms.intercept:,} columns, {most:,} of them for {label}; "
            f"the limit is {MAX_COLUMNS:,}. Merge levels or drop interactions. For matched sets use clogit "
            "with strata(), and for repeated measures cluster= or geeglm."
        )


def _column_names(term: tuple[str, ...], endings: Sequence[Sequence[str]]) -> list[str]:
    parts = [[label + ending for ending in own] for label, own in zip(term, endings, strict=True)]
    if len(parts) == 1:
        return parts[0]
    return [":".join(reversed(combination)) for combination in itertools.product(*reversed(parts))]


def _distinguished(
    names: list[str], coded: list[CodedTerm], endings: list[list[tuple[str, ...]]]
) -> list[str]:
    """R lets level 2 of `dose` and a column `dose2` share a name; here the first becomes `dose[2]`."""
    counts = Counter(names)
    for term, term_endings in zip(coded, endings, strict=True):
        bracketed = [[ending and f"[{ending}]" for ending in own] for own in term_endings]
        for column, name in zip(term.columns, _column_names(term.variables, bracketed), strict=True):
            if counts[names[column]] > 1:
                names[column] = name
    # What still clashes, as the columns of cbind(x, x) do, is told apart by its position.
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{column}" for column, name in enumerate(names, 1)]
