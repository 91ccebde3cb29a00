"""Maximising the likelihood of a model of categories, at infinity if the data are separated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite

import numpy as np

from rglm.arrays import Bools, Floats
from rglm.design.coding.columns import MAX_COLUMNS
from rglm.design.design import Design
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.optimise.objective import Evaluation, Objective, Terrain
from rglm.engine.optimise.pilot import pilot_rows
from rglm.engine.optimise.search import Search, is_costly
from rglm.engine.optimise.separation import Rays, Separation, find_separation
from rglm.engine.rows.flags import as_given, flags_as_factors
from rglm.engine.rows.outcome import categories_of
from rglm.engine.rows.rank import prior_gram, working_rows
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError
from rglm.families.derivatives import Information
from rglm.fit.kind import Problem
from rglm.models.categories.equations import Equations
from rglm.models.categories.patterns import collapse_categories

# Blocks shrink until their widest work array holds about this many numbers.
_BLOCK_NUMBERS = 2**22
_FEWEST_ROWS = 32
# A separated comparison's odds are far above this when the search stops; a few ordinary ones do no harm.
_NEARLY_CERTAIN = 1e3


@dataclass(frozen=True)
class CategoryObjective:
    """`weight` is that of its rows."""

    rows: Rows
    equations: Equations
    terrain: Terrain
    weight: float

    def evaluate(self, theta: Floats, information: Information) -> Evaluation:
        total = self.rows.total(partial(self.equations.sums, theta, information is not None))
        found = self.equations.assemble(theta, total, self.weight)
        return found if isfinite(found.deviance) else found._replace(deviance=inf)

    def on(self, rows: Rows) -> "CategoryObjective":
        return replace(self, rows=rows, weight=self.weight * rows.source.size / self.rows.source.size)

    def relaxed(self, barrier: float) -> "CategoryObjective":
        return self


def maximise_categories(
    problem: Problem, equations_of: Callable[[ColumnMap, Floats], Equations]
) -> tuple[Rows, Maximum, Equations]:
    """`equations_of` takes the working columns and the categories' shares."""
    design, source, outcome, _, start = problem
    totals = np.array(categories_of(outcome).totals)
    searched, recoded = flags_as_factors(design, source)
    fitted_on = collapse_categories(searched, recoded, outcome) or recoded
    pilot = pilot_rows(fitted_on, len(design.names))
    summed, gram = working_rows(searched, fitted_on, outcome, pilot)
    equations = equations_of(summed.encoder.column_map, totals / totals.sum())
    parameters = equations.parameters
    if parameters.size > MAX_COLUMNS:
        raise RglmError(
            f"The model would have {parameters.size:,} parameters for the {len(totals)} categories of "
            f"{outcome.name}; the limit is {MAX_COLUMNS:,}. Merge categories or levels, or drop terms."
        )
    summed = _in_blocks(summed, 8 * len(parameters.equations))
    neutral, reference = _without_terms(design, summed, gram, equations)
    terrain = Terrain(
        reference,
        scale=min(outcome.weight / source.size, 1),
        costly=is_costly(fitted_on, parameters.size),
        separable=True,
        remote=fitted_on.resident is None,
    )
    objective = CategoryObjective(summed, equations, terrain, outcome.weight)
    search = Search(objective, objective, neutral, Control(), partial(_separate, objective), pilot)
    is_usable = start is not None and len(start) == parameters.plain_size
    maximum = search.run(parameters.theta(start) if start is not None and is_usable else None)
    rows = summed if fitted_on is source else as_given(design, source, searched, summed)
    direction = None if maximum.separation is None else maximum.separation.direction
    # Robust errors expand each row into a dense one for each category.
    return _in_blocks(rows, len(totals) * parameters.size), maximum, replace(equations, direction=direction)


def _in_blocks(rows: Rows, numbers_a_row: int) -> Rows:
    most_rows = max(_BLOCK_NUMBERS // numbers_a_row, _FEWEST_ROWS)
    return replace(rows, encoder=replace(rows.encoder, most_rows=most_rows))


def _without_terms(design: Design, rows: Rows, gram: Floats, equations: Equations) -> tuple[Floats, Floats]:
    """The θ that comes nearest to giving every row the categories' shares, and the information there."""
    channels, information = equations.without_terms()
    count = len(equations.parameters.equations)
    if design.intercept:
        constant = rows.encoder.column_map.theta(np.eye(1, len(design.names))[0])
    else:
        constant = np.zeros(len(gram))
    coefficients = np.outer(channels[:count], constant)
    if rows.source.empty.offset is not None:
        pull = rows.total(lambda block: block.x.cross(block.weighted(np.asarray(block.frame.offset))))
        coefficients -= np.linalg.solve(prior_gram(rows), pull)
    sums = gram @ constant
    across = np.kron(information[:count, count:], sums[:, None])
    reference = np.block(
        [
            [np.kron(information[:count, :count], gram), across],
            [across.T, information[count:, count:] * (constant @ sums)],
        ]
    )
    return np.concatenate([coefficients.ravel(), channels[count:]]), reference


def _separate(objective: CategoryObjective, theta: Floats) -> tuple[Separation, Objective] | None:
    equations = objective.equations
    rows = _in_blocks(objective.rows, len(theta))
    least = np.log(_NEARLY_CERTAIN / equations.shares.min())

    def split(block: Block) -> Iterator[tuple[Floats, Bools]]:
        """Each comparison's weights on θ, and where it is nearly certain."""
        columns = block.x.dense()
        for loadings in equations.comparisons(block):
            yield equations.expanded(columns, loadings), equations.combined(theta, block, loadings) > least

    def others(block: Block) -> Floats:
        ordinary = (x * np.sqrt(block.weighted((~certain).astype(float))) for x, certain in split(block))
        return np.asarray(sum(x @ x.T for x in ordinary))

    def candidates(null: Floats, heading: Floats) -> Rays:
        def rays(block: Block) -> Rays:
            moves = np.concatenate([x[:, certain].T @ null for x, certain in split(block)])
            return Rays(moves, heading).thinned()

        return rows.total(rays)

    separation = find_separation(theta, objective.terrain.reference, rows.total(others), candidates)
    if separation is None:
        return None
    return separation, replace(objective, equations=replace(equations, direction=separation.direction))
