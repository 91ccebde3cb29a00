"""The test for trend: a variable's levels replaced by one column of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rglm.console import PrintsAsText, printable
from rglm.data.checks.missing_codes import stray_labels
from rglm.data.columns import level_label
from rglm.data.factors import label_number
from rglm.data.tables import ValueTable
from rglm.data.typed_numbers import read_numbers
from rglm.data.values import Factor
from rglm.effects.variables import Variable, find_variable, repeated_row
from rglm.errors import RglmError, listing, warn
from rglm.expressions.evaluation import Scope
from rglm.fit.fit import Fit
from rglm.fit.require import require_fit
from rglm.formula.syntax import (
    Argument,
    Binary,
    Call,
    Logical,
    Name,
    Node,
    Number,
    Parenthesised,
    Text,
    deparse,
    join,
)
from rglm.inference.comparison.constraint_tests import constraint_test, default_method, described
from rglm.inference.intervals.contrasts import Method
from rglm.inference.overdispersion import warn_of_overdispersion
from rglm.text.intervals import reading_order
from rglm.variance.variance import Test

LevelScores: TypeAlias = Mapping[Any, float] | Sequence[float]


@dataclass(frozen=True, repr=False)
class Trend(PrintsAsText):
    """`scores` has each level's score. It is empty for a variable with too many values to list.

    `remarks` are those of the refit that the model did not have itself.
    """

    variable: str
    scores: dict[str, float]
    test: Test
    remarks: tuple[str, ...]

    @property
    def statistic(self) -> float:
        return self.test.statistic

    @property
    def df(self) -> int:
        return self.test.df

    @property
    def p_value(self) -> float:
        return self.test.p_value

    def __repr__(self) -> str:
        scores = ", ".join(f"{label} = {score:g}" for label, score in self.scores.items())
        text = f"Test for trend in {self.variable}\nScores: {scores or 'its values'}\n{described(self.test)}"
        return printable(text)


def trend_test(model: Fit, variable: str, scores: LevelScores | None = None) -> Trend:
    """Test for a linear trend over a variable's levels, adjusted for the model's other terms.

    The model is refitted with the scores in the variable's place. The test is by likelihood ratio where the
    model has a likelihood (F if its dispersion is estimated), and otherwise Wald's.

    Parameters
    ----------
    model
        Any fit in which the variable is not part of an interaction.
    variable
        A column of the model: "dose" also stands for `factor(dose)`.
    scores
        A number for each level, in a dict or in the levels' order. By default numeric levels score as
        their values, and those of a Categorical or of `cut` as 1, 2, and so on. Text needs scores.

    Returns
    -------
    Trend
        With `.statistic`, `.df`, `.p_value` and `.scores`.

    Examples
    --------
    >>> m = glm("cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp", binomial, load_data("esoph"))
    >>> trend_test(m, "tobgp")
    Test for trend in tobgp
    Scores: 0-9g/day = 1, 10-19 = 2, 20-29 = 3, 30+ = 4
    Likelihood-ratio test: Chisq = 20.015, df = 1, p-value = 7.684e-06
    """
    warn_of_overdispersion(require_fit(model, "trend_test"))
    found = trend(model, variable, default_method(model), scores)
    for remark in found.remarks:
        warn(f"In the fit for a trend in {found.variable}: {remark}")
    return found


def level_scores(model: Fit, variable: Variable, scores: LevelScores | None) -> dict[str, float]:
    """Each level's score, by its label: those given, or the default ones."""
    value, levels = variable.read(model.rows.source.empty), variable.levels(model) or ()
    labels = [level_label(level) for level in levels]
    if scores is not None and not isinstance(scores, list | tuple | range | np.ndarray):
        return _given_scores(variable, labels, scores)
    if isinstance(value, Factor):
        default = _default_scores(model, variable, _node(variable), value)
    else:
        default = dict(zip(labels, levels, strict=True))
    if scores is None:
        _refuse_stray_labels(model, variable, labels)
        return default
    # A list follows the levels' own order, whichever of them is the reference.
    ordered = sorted(default, key=default.__getitem__)
    by_level = dict(zip(ordered, scores, strict=True)) if len(scores) == len(ordered) else scores
    return _given_scores(variable, labels, by_level)


def _refuse_stray_labels(model: Fit, variable: Variable, labels: list[str]) -> None:
    """In the order of a file's codes, 9 = Refused would score as the highest level."""
    node = _source_of_order(_node(variable))
    column = model.design.memory.kinds.get(node.name) if isinstance(node, Name) else None
    if not isinstance(column, Factor) or column.file_codes is None:
        return
    if strays := [label for label in stray_labels(column.file_codes) if label in labels]:
        raise RglmError(
            f"The file codes {listing([*map(repr, strays)])} far from the other levels of {deparse(node)}, "
            f"as it would a missing value. If it is one, give read_labelled missing={strays!r}; if it "
            "belongs in the trend, give each level a score."
        )


def _node(variable: Variable) -> Node:
    return variable.design.formula.variables[variable.labels[0]] if variable.direct else Name(variable.name)


def trend(model: Fit, name: str, method: Method, scores: LevelScores | None = None) -> Trend:
    variable, terms = find_variable(model, name), model.design.formula
    if variable.modifiers:
        raise RglmError(
            f"The effect of {variable.name} depends on {listing(sorted(variable.modifiers))} in this model, "
            "so it has no single trend. Test it in a model without the interaction, or in each subset."
        )
    node, chosen = _node(variable), level_scores(model, variable, scores)
    value, levels = variable.read(model.rows.source.empty), variable.levels(model)
    if levels and (scores is not None or isinstance(value, Factor)):
        logical = isinstance(value, Factor) and value.origin == "logical"
        node = _scored(node, {_literal(level, logical): chosen[level_label(level)] for level in levels})

    label = deparse(node)
    kept = [term for term in terms.terms if not {*term} & {*variable.labels}]
    # Without an intercept, the factor's own columns may have held the baseline.
    intercept = terms.intercept or any(label in model.design.levels for label in variable.labels)
    widened = replace(terms, variables={**terms.variables, label: node}, intercept=intercept)
    refit = model.refit(widened.with_terms([*kept, (label,)]))
    slope = np.array(next(term.columns for term in refit.design.terms if term.label == label))
    test = constraint_test(refit, refit.estimates.parameters.omitting(slope), method)
    # An imputation that did not foresee the levels has been remarked on, in plainer terms than the scores'.
    known = {*model.remarks, *(refit.unforeseen() if model.unforeseen() else ())}
    return Trend(variable.name, chosen, test, tuple(each for each in refit.remarks if each not in known))


def _given_scores(variable: Variable, labels: list[str], scores: object) -> dict[str, float]:
    if not labels:
        raise RglmError(
            f"{variable.name} is numeric with many values, which are its scores. Leave scores out, or group "
            "it with cut() in the formula."
        )
    if not isinstance(scores, Mapping | pd.Series):
        raise RglmError(
            f"The scores of {variable.name} must be a dict or a list with a number for each of "
            f"{listing([*map(repr, labels)], 12)}."
        )
    given = {level_label(level): score for level, score in scores.items()}
    if lacking := [repr(label) for label in labels if label not in given]:
        raise RglmError(
            f"scores has nothing for {listing(lacking, 12)}. Give a number for each level of {variable.name}."
        )
    numbers = read_numbers("scores", [given[label] for label in labels])
    if len(set(numbers)) < 2:
        raise RglmError(
            f"The scores of {variable.name} are all {numbers[0]:g}. A trend needs them to differ."
        )
    return dict(zip(labels, numbers, strict=True))


def _default_scores(model: Fit, variable: Variable, node: Node, factor: Factor) -> dict[str, float]:
    numbers = [label_number(label) for label in factor.levels]
    if np.isfinite(numbers).all():
        return dict(zip(factor.levels, numbers, strict=True))
    node = _source_of_order(node)
    inner = Scope(ValueTable(repeated_row(model, 1).columns, 1), model.design.memory).variable(node).value
    ordering = inner if isinstance(inner, Factor) and {*factor.levels} <= {*inner.levels} else factor
    if any(isinstance(value, Factor) and value.origin in ("text", "stored") for value in (ordering, inner)):
        example = ", ".join(f"{label!r}: ..." for label in factor.levels[:6])
        raise RglmError(
            f"{variable.name} holds labels that have no order. Give scores={{{example}}}, or make it an "
            "ordered Categorical (in Polars, an Enum) with its levels in order."
        )
    ordered = [label for label in reading_order(ordering.levels) if label in factor.levels]
    return {label: float(rank) for rank, label in enumerate(ordered, 1)}


def _source_of_order(node: Node) -> Node:
    """A reference level or a bare factor() says nothing of the order."""
    while isinstance(node, Call) and _keeps_order(node):
        node = node.arguments[0].value
    return node


def _keeps_order(call: Call) -> bool:
    bare = call.function in ("factor", "as.factor", "ordered") and len(call.arguments) == 1
    return bare or call.function in ("relevel", "C")


def _literal(level: str | float, logical: bool) -> Node:
    if isinstance(level, str):
        return Logical(level == "TRUE") if logical else Text(level)
    return Number(level)


def _scored(node: Node, scores: Mapping[Node, float]) -> Node:
    """The scores as an expression, which can be evaluated wherever the rows are and in every imputation."""
    parts = [
        Binary("*", Parenthesised(Binary("==", Parenthesised(node), level)), Number(score))
        for level, score in scores.items()
    ]
    return Call("I", (Argument(None, join("+", parts)),))
