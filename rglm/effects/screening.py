"""`add_each`: many terms, each added alone to one model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.console import PrintsAsText
from rglm.data.tables import Table, open_table
from rglm.data.values import Value
from rglm.errors import RglmError, UnknownKeyError, listing, suggestion, warn
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.formula.parser import parse_formula
from rglm.formula.syntax import Binary, Formula, Name, Node, join, names_in
from rglm.formula.terms import Terms, as_operand, expand, has_dot
from rglm.inference.accessors import nobs
from rglm.inference.coefficient_table import coefficient_table
from rglm.progress import Progress
from rglm.text.wording import keys_of, look_up, plain_name

_MOST_WARNINGS = 5


class AddedTerm(NamedTuple):
    """What is kept of one term's fit. `table` has the rows of `coefficient_table` that are `names`."""

    formula: Formula
    variables: Mapping[str, Node]
    is_categorical: bool
    names: tuple[str, ...]
    places: Ints
    table: Floats
    observations: int
    overdispersion: str | None

    @property
    def keys(self) -> set[str]:
        """The names by which a table's arguments refer to it."""
        return {key for label, node in self.variables.items() for key in (label, *keys_of(node))}

    @property
    def look(self) -> tuple[object, ...]:
        """It is the same for terms that a table would head alike, such as ns(x, 3) and poly(x, 2)."""
        nodes = self.variables.values()
        names = [plain_name(node) if self.is_categorical else frozenset(names_in(node)) for node in nodes]
        return self.is_categorical, *names


@dataclass(frozen=True, eq=False, repr=False)
class Screen(Mapping[str, Fit], PrintsAsText):
    """From each term to its fit, which is made anew when asked for: a thousand would not fit in memory."""

    model: Fit
    added: Mapping[str, AddedTerm]
    data: object

    def __getitem__(self, label: str) -> Fit:
        if (term := look_up(self.added, [str(label)])) is None:
            raise UnknownKeyError(
                f"{label!r} is not among {listing(self.added)}.{suggestion(label, self.added)}"
            )
        return self.fit(term, self.model, self.data)

    def __iter__(self) -> Iterator[str]:
        return iter(self.added)

    def __len__(self) -> int:
        return len(self.added)

    def __contains__(self, label: object) -> bool:
        return label in self.added

    def fit(self, term: AddedTerm, model: Fit, data: object) -> Fit:
        """The term added to `model`, which is the screen's own or that on fewer rows."""
        data = self.data if data is None else data
        fit = self.model.refit(term.formula, data=data)
        estimates = fit.estimates.of_coefficients().estimate
        is_same = len(estimates) > term.places.max() and np.allclose(
            estimates[term.places], term.table[:, 0], rtol=1e-6, atol=0, equal_nan=True
        )
        if not is_same:
            raise RglmError(
                f"{listing(term.variables)} has changed since add_each read it. Call add_each again."
            )
        return fit if model is self.model else model.refit(term.formula, data=data)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"data": None}

    def __repr__(self) -> str:
        return (
            f"{len(self):,} {'term' if len(self) == 1 else 'terms'}, each added alone to "
            f"{self.model.design.formula.formula}: {listing(self.added, 8)}\n"
            "See the estimates with tidy(), or with a table such as odds_ratios()."
        )


def add_each(model: Fit, terms: str | Sequence[str], *, data: object = None) -> Screen:
    """Fit the model with each of some terms added alone, each on all of the model's rows that it has.

    Parameters
    ----------
    model
        Any fit. With `y ~ 1`, the results are univariable.
    terms
        A formula such as "~ smoke + factor(race) + log2(lwt)", or a list of columns or terms.
    data
        Where to find their columns, if the model no longer has its table.

    Returns
    -------
    Screen
        `odds_ratios` and its kin take it in place of a model, and show the added terms. `tidy` gives their
        coefficients with q-values. It maps each term to its fit, as in `screen["smoke"]`.

    Notes
    -----
    Only coefficients are kept, so a table fits each term again, and refuses a column that was edited in
    between. An added curve in one of the model's own columns is shown and tested together with it, while
    `tidy` tests the added coefficients alone.

    Examples
    --------
    >>> screen = add_each(glm("low ~ age", binomial, load_data("birthwt")), "~ smoke + ht + lwt")
    >>> tidy(screen, exponentiate=True)[["term", "estimate", "p_value", "q_value"]].round(3)
        term  estimate  p_value  q_value
    0  smoke     1.997    0.032    0.047
    1     ht     3.370    0.047    0.047
    2    lwt     0.987    0.040    0.047
    """
    own = require_fit(model, "add_each").design.formula
    right, added, cautions = own.with_terms(own.terms).right, {}, []
    known = set(model.frame.column_names(data))
    wanted = _read_terms(terms, own, known)
    columns = set(model.rows.source.empty.columns)
    if (freq := model.design.arguments.get("freq")) is not None:
        columns -= set(names_in(freq))  # A new term's knots and breaks count it.
    rest, is_checked = _without(columns, model, data), False
    with Progress("Adding each term", len(wanted)) as progress:
        for label, variables in wanted.items():
            product = join(":", [as_operand(node) for node in variables.values()])
            # The first refit checks the table against the model's columns. That takes a tenth of a fit.
            is_new = columns.isdisjoint(names_in(product))
            try:
                fit = model.refit(
                    Formula(own.response, Binary("+", right, product)),
                    data=rest if is_new and is_checked else data,
                )
            except RglmError as error:
                raise RglmError(f"{label} cannot be added to the model. {error}") from None
            is_checked |= is_new and not known.isdisjoint(names_in(product))
            added[label] = _kept(fit, variables)
            cautions += [f"With {label}: {remark}" for remark in fit.remarks if remark not in model.remarks]
            progress.advance()
    for caution in cautions[:_MOST_WARNINGS]:
        warn(caution)
    if others := cautions[_MOST_WARNINGS:]:
        warn(f"There are {len(others):,} more such remarks. summary(screen[term]) shows those of a term.")
    return Screen(model, added, data)


def _without(columns: set[str], model: Fit, data: object) -> object:
    """The model's table less these columns, if it is a single one in memory; or else `data`."""
    table = model.frame.data if data is None else data
    if model.pooled or table is None or model.rows.source.resident is None:
        return data
    return _OtherColumns(open_table(table), columns)


class _OtherColumns(Table):
    def __init__(self, table: Table, hidden: set[str]) -> None:
        self._table, self._hidden = table, hidden
        self.size, self.index = table.size, table.index

    @property
    def names(self) -> Sequence[str]:
        return self._table.names

    def read(self, name: str, *, identifiers: bool = False) -> Value | None:
        return None if name in self._hidden else self._table.read(name, identifiers=identifiers)


def _read_terms(given: object, own: Terms, known: set[str]) -> dict[str, dict[str, Node]]:
    """Each term's variables, by its label."""
    texts = [given] if isinstance(given, str) else list(given) if np.iterable(given) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise RglmError(
            f'add_each needs a formula such as "~ a + b", or a list of columns, not {given!r:.80}.'
        )
    outcome = set(names_in(own.response)) if own.response else set()
    present, found = {frozenset(term) for term in own.terms}, {}
    for text in texts:
        formula = (
            Formula(None, Name(text))
            if text in known
            else parse_formula(text if "~" in text else f"~ {text}")
        )
        terms = None if has_dot(formula) or formula.response is not None else expand(formula)
        if terms is None or terms.offsets or terms.strata or terms.bars or not terms.terms:
            raise RglmError(
                f'add_each takes only the terms to add, as in "~ a + b", not {text!r:.80}. For many, pass a '
                "list such as df.columns[5:]."
            )
        for caution in terms.cautions:
            warn(caution)
        for label, term in zip(terms.labels, terms.terms, strict=True):
            found[label] = {name: terms.variables[name] for name in term}
            if any(outcome & set(names_in(node)) for node in found[label].values()):
                raise RglmError(f"{label} uses the model's outcome. Leave it out of the terms to add.")
            if term[1:] and any(frozenset(term) - {name} not in present for name in term):
                raise RglmError(f"{label} lacks its main effects. Put {listing(term)} in the model first.")
    return found


def _kept(fit: Fit, variables: Mapping[str, Node]) -> AddedTerm:
    design = fit.design
    columns = next(term.columns for term in design.terms if set(term.variables) == variables.keys())
    places = fit.estimates.parameters.places(list(columns))
    return AddedTerm(
        design.formula.formula,
        variables,
        all(label in design.levels for label in variables),
        tuple(fit.estimates.names[place] for place in places),
        places,
        coefficient_table(fit).to_numpy()[places],
        nobs(fit),
        fit.overdispersion,
    )


def q_values(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's (1995) adjustment, over the p-values that exist."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
