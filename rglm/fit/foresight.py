"""Whether an imputation foresaw a model. Values drawn without a relation shrink it toward zero."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.data.imputed import Imputation, Shape
from rglm.data.values import Columns, Factor, Value
from rglm.design.coding.term import CodedTerm
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.model_frame.in_memory import MemoryModelFrame
from rglm.engine.rows.outcome import Outcome
from rglm.errors import listing
from rglm.families.family import Family, binomial, poisson
from rglm.fit.call import UserCall
from rglm.formula.parser import parse_expression
from rglm.formula.syntax import Argument, Call, Formula, Name, Node, Number, deparse, names_in, quote_name
from rglm.formula.terms import Terms, expand

# An estimate shrinks by about the share of its rows that were imputed without it.
_SHARE_THAT_MATTERS = 0.05
# The coefficient of variation of weights.
_SPREAD_THAT_MATTERS = 0.1
# Names for the columns that should take the place of arrays.
_STAND_INS = {"weights": "weight", "subset": "inside", "cluster": "cluster"}


def term_shapes(design: Design, frame: Frame) -> tuple[tuple[Shape, ...], ...]:
    shapes = {
        label: _shape(label, value, design.sources[label], frame) for label, value in frame.variables.items()
    }
    return tuple(tuple(shapes[label] for label in term.variables) for term in design.terms)


def is_plain(term: Sequence[Shape]) -> bool:
    """Whether a term is one column as it stands, which is all that chained equations know of."""
    return len(term) == 1 and term[0].curve is None


def _shape(label: str, value: Value, sources: tuple[str, ...], frame: Frame) -> Shape:
    if len(sources) != 1:
        return Shape(sources, label)
    column = frame.columns[sources[0]]
    if value is column or not isinstance(column, np.ndarray):
        return Shape(sources)
    numbers = np.asarray(column)
    distinct, first = np.unique(numbers, return_index=True)
    if len(distinct) <= 2:
        return Shape(sources)
    if isinstance(value, Factor):
        return Shape(sources, label, flexible=len(value.levels) > 2)
    if isinstance(value, Columns) and len(value.values) > 1:
        return Shape(sources, label, flexible=True)
    heights = np.ravel(value.values if isinstance(value, Columns) else value)[first]
    line = np.interp(distinct, distinct[[0, -1]], heights[[0, -1]])
    is_straight = np.abs(heights - line).max() <= 1e-9 * np.ptp(heights)
    return Shape(sources, None if is_straight else label)


def imputed_rows(imputation: Imputation, columns: Iterable[str], positions: Ints) -> int:
    """In how many of the rows at these `positions` any of the `columns` was imputed."""
    gaps = [imputation.gaps[name].rows for name in columns if name in imputation.gaps]
    return int(np.isin(positions, np.concatenate(gaps)).sum()) if gaps else 0


def matters(imputation: Imputation, columns: Iterable[str], positions: Ints) -> bool:
    """Whether enough of these columns was imputed for a flaw in the imputation to show."""
    return imputed_rows(imputation, columns, positions) >= _SHARE_THAT_MATTERS * len(positions)


@dataclass(frozen=True)
class Foresight:
    """A model beside the imputation of its table."""

    imputation: Imputation
    call: UserCall
    frame: MemoryModelFrame
    outcome: Outcome

    def remark(self, about: Collection[str] = ()) -> str | None:
        """What the draws did not allow for, where enough was imputed, and the call that would have.

        If it is `about` some variables, the terms that have none of them are passed over.
        """
        if not self._matters(self._columns):
            return None
        unknown = [name for name in dict.fromkeys(self._columns) if name not in self.imputation.predictors]
        unknown += [
            term.label
            for term, shapes in self._imputed_terms
            if not (about and set(term.variables).isdisjoint(about))
            and not (is_plain(shapes) or self._knows(shapes))
        ]
        if not about:
            unknown += [*self._unknown_offsets(), *self._unknown_clusters()]
            unknown += [f"the {role}" for role, names in self._modifiers.items() if not self._crosses(names)]
        if not unknown:
            return None
        advice = "Impute again"
        if unnamed := self._unnamed:
            stand_ins = listing([f"`{_STAND_INS[role]}`" for role in unnamed])
            advice = (
                f"Give the {listing(unnamed)} as the name of a column, here {stand_ins}, and impute again"
            )
        return (
            f"The imputation did not allow for {listing(unknown)}, which can bias the estimates. "
            f"{advice} with this formula: {self._mending_call()}."
        )

    @property
    def is_grave(self) -> bool:
        """Whether it overlooked what biases any study, as a lost interaction need not.

        With a third of an exposure missing, unknown matched sets shrank its coefficient by 40%, and the
        unknown offset of a count by 12%.
        """
        strata = self.frame.design.formula.strata
        lacks_offset = bool(self._unknown_offsets()) and not self.outcome.binary
        return (lacks_offset or not self._knows_clusters(strata)) and self._matters(self._columns)

    @cached_property
    def _columns(self) -> list[str]:
        design = self.frame.design
        return [
            *self._outcome_columns,
            *(name for sources in design.sources.values() for name in sources),
            *self._columns_in(*design.offsets()),
        ]

    def _matters(self, columns: Iterable[str]) -> bool:
        return matters(self.imputation, columns, self.frame.positions)

    def _columns_in(self, *nodes: Node | None) -> tuple[str, ...]:
        names = [name for node in nodes if node is not None for name in names_in(node)]
        return tuple(name for name in names if name in self.frame.contents.columns)

    @cached_property
    def _outcome_columns(self) -> tuple[str, ...]:
        return self._columns_in(self.frame.design.formula.response)

    @cached_property
    def _imputed_terms(self) -> list[tuple[CodedTerm, tuple[Shape, ...]]]:
        """Those of which, or of whose outcome, enough was imputed."""
        design = self.frame.design
        return [
            (term, shapes)
            for term, shapes in zip(design.terms, term_shapes(design, self.frame.contents), strict=True)
            if self._matters([*self._outcome_columns, *_columns_of(shapes)])
        ]

    def _knows(self, term: Sequence[Shape], crossed_with: Collection[str] = ()) -> bool:
        if (response := self._foreseen.response) is None:
            return False
        return set(self._outcome_columns) <= set(names_in(response)) and any(
            all(any(each.covers(shape) for each in known) for shape in term)
            and _columns_of(known).issuperset(crossed_with)
            for known in self.imputation.terms
        )

    @cached_property
    def _modifiers(self) -> dict[str, tuple[str, ...]]:
        """The columns behind sampling weights that differ, and behind a subset. An array has none."""
        found, survey = {}, self.call.survey
        if self.outcome.weights != "denominators" and weights_differ(self.frame.contents.weights):
            weights = self.frame.design.arguments.get("weights")
            found["weights"] = survey.weight_columns if survey else self._columns_in(weights)
        outside = self.frame.exclusions.outside_subset if "subset" in self.call.row_arguments else 0
        if outside >= _SHARE_THAT_MATTERS * len(self.frame.table_index):
            subset = self._argument("subset")
            names = [] if subset is None else [n for n in names_in(subset) if n in self.imputation.columns]
            if subset is None or not set(names) <= set(self._outcome_columns):
                found["subset"] = tuple(name for name in names if name not in self._outcome_columns)
        return found

    def _crosses(self, columns: tuple[str, ...]) -> bool:
        """Weights or a subset change a slope that differs with them, which no main effect allows for."""
        return (
            bool(columns)
            and set(columns) <= set(self.imputation.predictors)
            and all(self._knows(shapes, columns) for _, shapes in self._imputed_terms)
        )

    @property
    def _unnamed(self) -> list[str]:
        """The arguments that matter and were given as arrays."""
        roles = [role for role, columns in self._modifiers.items() if not columns]
        return [*roles, "cluster"] if self._sampling_units and not self._named_units else roles

    def _argument(self, role: str) -> Node | None:
        """None if it was not given, or was given as an array."""
        if not isinstance(text := self.call.row_arguments.get(role), str):
            return None
        # As in a fit, a column's name needs no backticks when it stands alone.
        is_column = text in self.imputation.columns
        return Name(text) if is_column else parse_expression(text.strip().removeprefix("~"))

    @property
    def _named_units(self) -> tuple[Node, ...]:
        if survey := self.call.survey:
            return tuple(map(Name, survey.unit_columns))
        return () if (cluster := self._argument("cluster")) is None else (cluster,)

    @cached_property
    def _sampling_units(self) -> tuple[Node, ...]:
        """Robust errors need only the outcomes of a cluster to be as alike as they truly are."""
        if not self._matters(self._outcome_columns):
            return ()
        stand_in = (Name(_STAND_INS["cluster"]),) if "cluster" in self.call.row_arguments else ()
        return self._named_units or stand_in

    @cached_property
    def _foreseen(self) -> Terms:
        return expand(self.imputation.formula or Formula(None, Number(1)))

    def _unknown_offsets(self) -> list[str]:
        """As a mere predictor, time at risk does not tell a high rate from a long follow-up."""
        known = _names(self._foreseen.offsets)
        offsets = self.frame.design.offsets()
        return [f"offset({deparse(node)})" for node in offsets if not known >= set(self._columns_in(node))]

    def _unknown_clusters(self) -> list[str]:
        return [
            f"the clusters of {':'.join(map(deparse, nodes))}"
            for nodes in dict.fromkeys([*_groupings(self.frame.design.formula), self._sampling_units])
            if not self._knows_clusters(nodes)
        ]

    def _knows_clusters(self, nodes: Sequence[Node]) -> bool:
        return not nodes or any(_names(nodes) <= _names(known) for known in _groupings(self._foreseen))

    def _mending_call(self) -> str:
        design, categories = self.frame.design, self.outcome.categories
        response, right = design.formula.response, design.formula.formula.right
        if categories and categories.numbers and isinstance(response, Name):
            response = Call("ordered" if categories.ordered else "factor", (Argument(None, response),))
        parts = [str(Formula(response, right))]
        for role, columns in self._modifiers.items():
            labels = [term.label for term, _ in self._imputed_terms]
            crossed = [f"({' + '.join(labels)})"] if len(labels) > 1 else labels
            parts.append(" * ".join([*crossed, *map(quote_name, columns or (_STAND_INS[role],))]))
        if (offset := design.arguments.get("offset")) is not None:
            parts.append(f"offset({deparse(offset)})")
        if self._sampling_units:
            parts.append(f"(1 | {':'.join(map(deparse, self._sampling_units))})")
        arguments = ["data", repr(" + ".join(parts))]
        family = self.call.arguments.get("family", poisson if self.outcome.nature == "count" else binomial)
        if isinstance(family, Family) and family != binomial:
            arguments.append(f"family={family.as_call()}")
        if self.imputation.auxiliary:
            arguments.append(f"auxiliary={list(self.imputation.auxiliary)!r}")
        return f"mice({', '.join(arguments)})"


def weights_differ(weights: Floats | None) -> bool:
    """Whether they are unequal enough to change an estimate. A weight of 0 only leaves a row out."""
    if weights is None:
        return False
    positive = weights[weights > 0]
    return bool(positive.std() > _SPREAD_THAT_MATTERS * positive.mean())


def _columns_of(term: Sequence[Shape]) -> set[str]:
    return {name for shape in term for name in shape.columns}


def _groupings(terms: Terms) -> list[tuple[Node, ...]]:
    """The identifiers of each kind of cluster, and those of the matched sets."""
    return [*(term.identifiers for term in terms.random), terms.strata]


def _names(nodes: Sequence[Node]) -> set[str]:
    return {name for node in nodes for name in names_in(node)}
