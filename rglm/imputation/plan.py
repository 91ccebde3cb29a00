"""From the arguments of `mice` to the variables that it uses and the steps of its sweeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rglm.data.checks.missing_codes import check_codes
from rglm.data.checks.text import check_text
from rglm.data.factors import observed_levels
from rglm.data.imputed import Gaps, Imputation
from rglm.data.labelled_values import Settled
from rglm.data.tables import Table
from rglm.data.values import Factor, Value, missing_rows
from rglm.errors import RglmError
from rglm.expressions.evaluation import Scope
from rglm.expressions.memory import Memory
from rglm.expressions.operands import Operand
from rglm.families.family import Family
from rglm.formula.syntax import Call, Formula, Name, Node, Parenthesised, join, names_in, walk
from rglm.formula.terms import Terms, expand
from rglm.imputation.analysis import Analysis
from rglm.imputation.clusters import Clusters
from rglm.imputation.compatible import CompatibleSweep
from rglm.imputation.equations import Step, first_sweep, plain_sweep
from rglm.imputation.variables import Unusable, Variable, as_numbers, refuse_unusable, why_unusable


@dataclass(frozen=True)
class Plan:
    """`predictors` are the table's columns that are used; `variables` may also hold means of clusters.

    `formula` is the user's with the `auxiliary` terms. The `analysis` has those means for its clusters.
    """

    variables: Sequence[Variable]
    left_out: Mapping[str, Unusable]
    predictors: tuple[str, ...]
    formula: Formula | None = None
    auxiliary: tuple[str, ...] = ()
    analysis: Analysis | None = None

    @property
    def incomplete(self) -> list[Variable]:
        return [variable for variable in self.variables if len(variable.gaps)]

    def steps(self) -> tuple[list[Step], list[Step]]:
        """Those that start a chain, and those of each sweep."""
        if self.analysis is None or self.analysis.suits_plain_equations(self.variables):
            return first_sweep(self.variables), plain_sweep(self.variables)
        # A compatible sweep hardly moves columns that are derived from each other, so they must start right.
        start = [*first_sweep(self.variables), *plain_sweep(self.variables, shortest=2)]
        return start, [CompatibleSweep(self.analysis, self.variables)]

    def record(self, count: int, columns: tuple[str, ...]) -> Imputation:
        gaps = {variable.name: Gaps(variable.gaps, variable.method) for variable in self.incomplete}
        if (analysis := self.analysis) is None:
            return Imputation(count, columns, gaps, self.predictors)
        compatible = not analysis.suits_plain_equations(self.variables)
        return Imputation(
            count, columns, gaps, self.predictors, self.formula, self.auxiliary, analysis.terms, compatible
        )


def plan_whole_table(table: Table) -> Plan:
    """Every column that can do so predicts every other."""
    variables, left_out, scope = [], {}, Scope(table, Memory())
    try:
        for name in table.names:
            column = scope.variable(Name(name)).value
            variable = Variable.of(name, column, column)
            if reason := why_unusable(variable, named=False):
                left_out[name] = reason
                continue
            check_codes([Name(name)], {name: column})
            if isinstance(column, Factor) and column.origin == "text":
                check_text(name, observed_levels(column), len(variable.observed), column.levels)
            variables.append(variable)
    except RglmError as error:
        raise RglmError(
            f"{error} Without a formula, mice() uses every column; with one, only those that it names."
        ) from None
    return Plan(variables, left_out, tuple(each.name for each in variables))


def plan_for_model(table: Table, formula: Formula, family: Family, auxiliary: Sequence[str]) -> Plan:
    """The formula's variables and the auxiliary ones, which join its terms."""
    if formula.response is None:
        raise RglmError(
            "mice() needs the formula of the analysis, with its outcome, as in 'y ~ x + z'. Without an "
            "analysis, leave the formula out and pass a table of the columns to use."
        )
    scope = Scope(table, Memory())
    helpers = [Parenthesised(scope.expression(text)) for text in auxiliary]
    given = expand(_plus(formula, helpers), table.names)
    terms = expand(replace(given, strata=(), bars=()).with_terms(given.terms))
    nodes = [formula.response, *terms.variables.values(), *terms.offsets]
    operands = [scope.variable(node) for node in nodes]
    # A number that stands for a category, as in factor(race), is imputed as one.
    factors = {each.sources[0]: each.value for each in operands if _relabels(each, scope.columns)}
    # Even where the formula steps round a code for missing, it would be a donor and a predictor.
    meant = [part for node in nodes for part in walk(node) if _is_as_numeric(part)]
    check_codes([*(Name(name) for name in scope.columns if name not in factors), *meant], scope.columns)
    columns = {name: _settled(column) for name, column in scope.columns.items()}
    variables = [Variable.of(name, column, factors.get(name, column)) for name, column in columns.items()]
    for variable in variables:
        refuse_unusable(variable)
    means = _cluster_means(table, given, variables)
    variables += means
    with_means = _plus(terms.formula, [Name(each.name) for each in means])
    analysis = Analysis.of(with_means, family, table, {each.name: each.column for each in variables})
    left_out = dict.fromkeys(analysis.left_out, Unusable.PART_OF_OUTCOME)
    used = [each for each in variables if each.name not in left_out]
    return Plan(used, left_out, tuple(columns), given.with_terms(given.terms), tuple(auxiliary), analysis)


def _plus(formula: Formula, terms: Sequence[Node]) -> Formula:
    return Formula(formula.response, join("+", [formula.right, *terms]))


def _cluster_means(table: Table, terms: Terms, variables: Sequence[Variable]) -> list[Variable]:
    assert terms.response is not None
    scope = Scope(table, Memory())
    means: list[Variable] = []
    groupings = {term.identifiers: variables for term in terms.random}
    if terms.strata:
        # In a matched set, the others' outcomes give one's own away.
        groupings[terms.strata] = [each for each in variables if each.name not in names_in(terms.response)]
    for identifiers, shared in groupings.items():
        clusters = Clusters.of(scope, identifiers)
        for variable in shared:
            means += clusters.means_of_others(variable)
    return means


def _relabels(operand: Operand, columns: Mapping[str, Value]) -> bool:
    """Whether it is a factor with a level for each value of one column."""
    if not isinstance(operand.value, Factor) or len(operand.sources) != 1:
        return False
    column = columns[operand.sources[0]]
    lacking = missing_rows(column)
    if not np.array_equal(lacking, missing_rows(operand.value)):
        return False
    return len(observed_levels(operand.value)) == len(np.unique(as_numbers(column)[~lacking]))


def _is_as_numeric(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "as.numeric"


def _settled(column: Value) -> Value:
    """Draws repeat values, and a lone 99 must not then pass for a code."""
    return column.view(Settled) if type(column) is np.ndarray else column
