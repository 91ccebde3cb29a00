"""The model that the user will fit, with the auxiliary variables added, as the imputation needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.data.factors import with_levels
from rglm.data.imputed import Shape
from rglm.data.tables import Table, ValueTable
from rglm.data.values import Columns, Factor, Value, missing_rows
from rglm.design.design import Design
from rglm.design.frame import Frame
from rglm.design.model_frame.prepare import prepare
from rglm.design.source import MemorySource
from rglm.engine.rows.outcome import multiply
from rglm.errors import RglmError
from rglm.families.family import Family, gaussian
from rglm.fit.foresight import is_plain, term_shapes
from rglm.fit.kind import ModelKind
from rglm.formula.syntax import Formula, Name, deparse, names_in
from rglm.imputation.regression import KINDS, Draw
from rglm.imputation.variables import Variable, as_modelled, method_for
from rglm.models.glm.kind import Glm


@dataclass(frozen=True, eq=False)
class Analysis:
    """`example` is its rows with the gaps filled at random. `outcome_columns` are on the left side alone.

    An outcome with categories has them in `levels`, as a factor without rows, and needs no `family`. Of
    an outcome that is made of several columns, those with gaps are `left_out`.
    """

    design: Design
    example: Frame
    family: Family
    levels: Factor | None
    outcome_columns: tuple[str, ...]
    has_outcome: Bools
    left_out: Mapping[str, Value]

    @classmethod
    def of(cls, formula: Formula, family: Family, table: Table, columns: Mapping[str, Value]) -> "Analysis":
        """Refuse what a fit of the formula would. `columns` are those that it names, with their gaps."""
        prepared = prepare(formula, _filled(table, columns))
        design, frame = prepared.design, prepared.contents
        assert formula.response is not None
        assert frame.response is not None
        left = [name for name in names_in(formula.response) if name in columns]
        own = tuple(name for name in left if name not in names_in(formula.right))
        lacking = {name: gaps for name in own if (gaps := missing_rows(columns[name])).any()}
        has_outcome = ~np.any([np.zeros(table.size, dtype=bool), *lacking.values()], axis=0)
        left_out = {name: columns[name] for name in lacking if len(left) > 1}
        levels = None
        if not isinstance(frame.response, Columns) and frame.offset is None:
            response = as_modelled(frame.response)
            levels = response[:0] if isinstance(response, Factor) else None
        if levels is None:
            family = _checked(family, design, frame[np.flatnonzero(has_outcome[prepared.positions])])
        return cls(design, frame, family, levels, own, has_outcome, left_out)

    @property
    def name(self) -> str:
        assert self.design.formula.response is not None
        return deparse(self.design.formula.response)

    @property
    def kind(self) -> ModelKind:
        return Glm(self.family) if self.levels is None else KINDS[method_for(self.levels)]

    @property
    def categories(self) -> int:
        return 0 if self.levels is None else len(self.levels.levels)

    @property
    def imputed_outcome(self) -> str | None:
        return None if self.left_out or self.has_outcome.all() else self.outcome_columns[0]

    @cached_property
    def terms(self) -> tuple[tuple[Shape, ...], ...]:
        return term_shapes(self.design, self.example)

    def suits_plain_equations(self, variables: Sequence[Variable]) -> bool:
        """Whether regressions on the outcome and the other variables are compatible with it already.

        They are for an additive model of categories, or a linear one.
        """
        factors = {(each.name,) for each in variables if isinstance(each.value, Factor)}
        if self.levels is None:
            is_plain_outcome = self.family == gaussian and isinstance(self.design.formula.response, Name)
        else:
            is_plain_outcome = self.outcome_columns in factors
        return (
            is_plain_outcome
            and self.example.offset is None
            and all(is_plain(term) or (len(term) == 1 and term[0].columns in factors) for term in self.terms)
        )

    def unimputed(self, rows: Ints) -> dict[str, Value]:
        return {name: value[rows] for name, value in self.left_out.items()}

    def frame(self, table: Table) -> Frame:
        frame = self.design.frame(table, response=True)
        response = frame.response
        if self.levels is None:
            return frame
        if isinstance(response, Factor):
            return replace(
                frame, response=self.levels.with_codes(with_levels(response, self.levels.levels).codes)
            )
        assert isinstance(response, np.ndarray)
        low, high = map(float, self.levels.levels)
        codes = np.where(np.isnan(response), -1, response > (low + high) / 2).astype(np.int8)
        return replace(frame, response=self.levels.with_codes(codes))

    @np.errstate(all="ignore")  # A proposal may be impossible, or take a mean out of its range.
    def log_likelihoods(self, model: Draw, frame: Frame) -> Floats:
        """Of each row's outcome, up to a constant. For a quasi family, the quasi-likelihood."""
        if self.levels is not None:
            assert isinstance(frame.response, Factor)
            chances = model.probabilities(frame, self.categories)
            return np.asarray(np.log(chances[frame.response.codes, np.arange(frame.size)]))
        y, trials = model.solution.rows.outcome.values(frame)
        mean, rest = self.family.mean_and_rest(model.predictors(frame).combined({0: 1}))
        deviances = multiply(self.family.variance.deviance(y, mean, rest), trials)
        assert deviances is not None
        return -deviances / (2 * model.dispersion)


def _filled(table: Table, columns: Mapping[str, Value]) -> Table:
    """The columns with observed values spread over their gaps, to learn knots and levels from."""
    filled = {}
    for name, value in columns.items():
        lacking, sources = missing_rows(value), np.arange(table.size)
        observed = sources[~lacking]
        sources[lacking] = observed[np.linspace(0, len(observed) - 1, np.count_nonzero(lacking)).astype(int)]
        filled[name] = value[sources]
    result = ValueTable(filled, table.size)
    result.index = table.index
    return result


def _checked(family: Family, design: Design, frame: Frame) -> Family:
    """The family, once the outcome is known to suit it. Counts may vary more than it says."""
    try:
        outcome = Glm(family).read_outcome(design, MemorySource(frame), None)
    except RglmError as error:
        raise RglmError(
            f"mice() was given the family {family.as_call()}, and needs that of the analysis: "
            "family=gaussian for a measurement, or family=poisson for a count. Write a graded outcome as "
            f"ordered(y). {error}"
        ) from None
    # Taken at its word, the model would let an overdispersed outcome say too much about the covariates.
    return family if outcome.binary else replace(family, fixed_dispersion=False)
