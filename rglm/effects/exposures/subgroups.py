"""The formulas of crude fits, of fits within subgroups, and of the model that tests for interaction."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from math import isfinite

from rglm.effects.exposures.exposure import Exposure, Plan, Point
from rglm.effects.exposures.request import Request
from rglm.effects.quantile_groups import quantile_groups, scope_without_rows
from rglm.effects.variables import Variable
from rglm.errors import RglmError
from rglm.fit.fit import Fit
from rglm.formula.parser import parse_expression
from rglm.formula.syntax import (
    Argument,
    Binary,
    Call,
    Formula,
    Name,
    Node,
    Text,
    deparse,
    names_in,
    unbracket,
)
from rglm.formula.terms import Terms, expand
from rglm.text.intervals import reading_order
from rglm.text.wording import keys_of, plain_name
from rglm.variance.variance import Errors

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

    def inside(self, plan: Plan) -> Plan | None:
        """What is left of a plan in one subgroup; nothing, if its exposure is constant there."""
        if self.replaces.issuperset(plan.exposure.variable.labels):
            return None
        varying = [each for each in plan.modifiers if not self.replaces.issuperset(each.variable.labels)]
        return Plan(plan.exposure, tuple(varying))

    def within(self, terms: Terms) -> Formula:
        """The formula for one subgroup."""
        kept = _without(terms.terms, self.replaces)
        return replace(terms, intercept=terms.intercept or () in kept).with_terms(filter(None, kept))

    def crossed(self, terms: Terms) -> Formula:
        """One model that is the model of each subgroup: every term has its own coefficients in each.

        Were a confounder given one effect in all, its differences would pass for those of the exposure.
        """
        own, label = expand(self.within(terms)), self.exposure.variable.name
        products = [(*term, label) for term in own.terms]
        return self._beside(own).with_terms([*own.terms, *([(label,)] if own.intercept else []), *products])

    def added(self, terms: Terms) -> Formula:
        """The smallest model whose rows can be counted by subgroup."""
        return self._beside(terms).with_terms([*terms.terms, (self.exposure.variable.name,)])

    def among(self, levels: Iterable[str]) -> tuple[str, str]:
        """The `where` of a refit to these subgroups."""
        listed = Call("c", tuple(Argument(None, Text(level)) for level in levels))
        return deparse(Binary("%in%", self.node, listed)), "TRUE"

    def _beside(self, terms: Terms) -> Terms:
        """With the grouping among the variables. It splits matched sets, as fitting each subgroup does."""
        variables = {**terms.variables, self.exposure.variable.name: self.node}
        return replace(terms, variables=variables, strata=(*terms.strata, self.node) if terms.strata else ())


def needs_robust_test(model: Fit) -> bool:
    """Whether each subgroup estimates a dispersion of its own, which one model of them all would not.

    That model's test would go wrong as Student's does beside Welch's, unless its errors were robust.
    """
    fit = model.single_fits[0]
    if fit.likelihood is None or fit.call.arguments.get("vcov") == "model":
        return False
    return isfinite(fit.likelihood.df) or bool(fit.solution.nuisance)


def with_robust_errors(model: Fit) -> Fit:
    pooled = tuple(map(with_robust_errors, model.pooled))
    return replace(model, errors=Errors.ROBUST, pooled=pooled, given=pooled)


def _without(terms: Iterable[tuple[str, ...]], labels: Collection[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(label for label in term if label not in labels) for term in terms))


def grouping_of(model: Fit, text: str, request: Request) -> Grouping:
    frame, design = model.frame, model.design
    names = [*design.memory.kinds, *frame.column_names(request.data)]
    shown = Name(text) if text in names else unbracket(parse_expression(text))
    if design.formula.response is not None and set(names_in(shown)) & set(names_in(design.formula.response)):
        raise RglmError(f"by={text!r} is the model's outcome. Subgroups are formed by another column.")
    node = Call("factor", (Argument(None, shown),))
    label = deparse(node)
    derived = frame.derive(Formula(design.formula.response, node), data=request.data)
    levels = reading_order(derived.design.levels[label])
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
        words=request.wording.words(
            shown, levels, request.style, quantile_groups(shown, scope_without_rows(derived))
        ),
    )
    before, after = (exclusions.in_people for exclusions in (frame.exclusions, derived.exclusions))
    return Grouping(text, node, exposure, replaces, before.used - after.used)
