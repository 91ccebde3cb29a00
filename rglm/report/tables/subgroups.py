"""The formulas of crude fits, of fits within subgroups, and of the model that tests for interaction."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from rglm.errors import RglmError
from rglm.formula.parser import parse_expression
from rglm.formula.printing import deparse
from rglm.formula.syntax import Argument, Call, Formula, Name, Node, names_in, unbracket
from rglm.formula.terms import Terms
from rglm.inference.variables import Variable
from rglm.protocols import Model
from rglm.report.tables.exposure import Exposure, Plan, Point
from rglm.report.tables.request import Request
from rglm.report.tables.wording import keys_of, plain_name

_MOST_SUBGROUPS = 100
_MOST_NUMERIC_SUBGROUPS = 20


def crude_terms(terms: Terms, plan: Plan) -> Terms:
    """The terms that hold nothing but the exposure and its modifiers."""
    own = plan.labels
    parts = (tuple(label for label in term if label in own) for term in terms.terms)
    return replace(terms, terms=tuple(dict.fromkeys(filter(None, parts))), intercept=True)


@dataclass(frozen=True)
class Grouping:
    """One column or expression of `by`. `replaces` are the model's variables that it holds constant."""

    text: str
    node: Node
    exposure: Exposure
    replaces: frozenset[str]
    missing: int

    def within(self, terms: Terms) -> Formula:
        """The formula for one subgroup."""
        kept = _without(terms.terms, self.replaces)
        return replace(terms, intercept=terms.intercept or () in kept).with_terms(filter(None, kept))

    def crossed(self, terms: Terms, plan: Plan) -> Formula:
        """The formula with the grouping, and its products with the exposure, added."""
        label, own = self.exposure.variable.name, plan.labels
        present = [
            tuple(dict.fromkeys(label if variable in self.replaces else variable for variable in term))
            for term in terms.terms
        ]
        products = [(*term, label) for term in _without(terms.terms, self.replaces) if own.intersection(term)]
        extended = replace(terms, variables={**terms.variables, label: self.node})
        return extended.with_terms([*present, (label,), *products])


def _without(terms: Iterable[tuple[str, ...]], labels: Collection[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(label for label in term if label not in labels) for term in terms))


def grouping_of(model: Model, text: str, request: Request) -> Grouping:
    sample, design = model.sample, model.design
    names = [*design.memory.kinds, *sample.column_names(request.data)]
    shown = Name(text) if text in names else unbracket(parse_expression(text))
    if design.formula.response is not None and set(names_in(shown)) & set(names_in(design.formula.response)):
        raise RglmError(f"by={text!r} is the model's outcome. Subgroups are formed by another column.")
    node = Call("factor", (Argument(None, shown),))
    label = deparse(node)
    derived = sample.derive(Formula(design.formula.response, node), data=request.data)
    levels = derived.design.levels[label]
    is_numeric = isinstance(shown, Name) and derived.design.memory.kinds[shown.name] is None
    if not 1 < len(levels) <= (_MOST_NUMERIC_SUBGROUPS if is_numeric else _MOST_SUBGROUPS):
        raise RglmError(
            f"by={text!r} has {len(levels):,} different values, which cannot be subgroups. Give a column of "
            'a few categories, or an expression such as "age >= 65".'
        )
    replaces = frozenset(
        variable
        for variable, own in design.formula.variables.items()
        if plain_name(own) == plain_name(shown) == deparse(shown)
        or unbracket(own) == shown
        or (isinstance(shown, Name) and design.sources[variable] == (shown.name,))
    )
    points = tuple(map(Point, levels, request.wording.level_names(shown, levels)))
    heading = request.wording.heading(shown, derived.labels)
    exposure = Exposure(
        name=text,
        heading=heading,
        keys=keys_of(shown),
        variable=Variable(derived.design, label, (label,), direct=True),
        kind="levels",
        points=points,
        reference=0,
        strata=points,
        probes=levels,
        words=request.wording.words(shown, levels, request.style),
    )
    before, after = (census.people or census for census in (sample.census, derived.census))
    return Grouping(text, node, exposure, replaces, before.used - after.used)
