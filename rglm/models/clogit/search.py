"""Maximising the conditional likelihood, at infinity if cases and controls are separated within sets."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from rglm.arrays import Bools, Floats
from rglm.design.source import resident
from rglm.engine.matrix.column_map import ColumnMap
from rglm.engine.matrix.layout import dense_layout, plan_layout
from rglm.engine.matrix.matrix import Encoder
from rglm.engine.optimise.maximum import Maximum
from rglm.engine.optimise.objective import Objective, Terrain
from rglm.engine.optimise.search import Search, is_costly
from rglm.engine.optimise.separation import Rays, Separation, find_separation
from rglm.engine.rows.rank import with_full_rank
from rglm.engine.rows.rows import Block, Rows
from rglm.fit.kind import Problem
from rglm.models.clogit.matched import MatchedRows, Sets
from rglm.models.clogit.objective import ConditionalObjective, condition

_NEARLY_PERFECT = 1e-3
# Of a set's distinct cases and controls, this many of each that are least separated are paired.
_MOST_PAIRED = 140


def maximise_conditional(problem: Problem) -> tuple[Rows, Maximum]:
    """The rows as they were given, and the maximum. Some set must hold both a case and a control."""
    design, source, outcome, control, _ = problem
    encoder = Encoder(dense_layout(design), ColumnMap.full(np.zeros(len(design.names))))
    matched, gram = with_full_rank(design, MatchedRows.of(resident(source), outcome, encoder))
    share = outcome.mean
    # Only the rank needed factors as differences within sets. The likelihood is the same with them folded.
    columns = matched.encoder.column_map
    folded = replace(matched, encoder=Encoder(plan_layout(design, source.size, columns.altered), columns))
    terrain = Terrain(
        gram * (share * (1 - share) / 2),
        costly=is_costly(source, len(gram)),
        information_cost=2 + len(gram) / 20,
        separable=True,
    )
    objective = ConditionalObjective(folded if folded.encoder.layout.parts else matched, terrain)
    search = Search(objective, objective, np.zeros(len(gram)), control, partial(_separate, objective, gram))
    return Rows(source, outcome, matched.encoder), search.run()


def _separate(
    objective: ConditionalObjective, gram: Floats, theta: Floats
) -> tuple[Separation, Objective] | None:
    rows = objective.rows

    def split(block: Block) -> tuple[Sets, Bools, Floats]:
        """The rows that are not fitted almost perfectly, and the columns less those of one of them."""
        sets, people = Sets.of(block.frame), block.weighted(np.ones(block.frame.size))
        share = sets.sum(people * block.y) / sets.sum(people)
        residuals = np.abs(condition(block, theta, False).expected / people - block.y)
        ordinary = (residuals > _NEARLY_PERFECT * sets.spread(share * (1 - share))) | (block.y % 1 > 0)
        x = block.x.dense()
        # Measured from an ordinary row, a column that is the same in all of them is exactly zero.
        anchors = sets.max(np.where(ordinary, np.arange(len(ordinary)), 0.0)).astype(np.intp)
        return sets, ordinary, x - sets.spread(x[:, anchors])

    def others(block: Block) -> Floats:
        _, ordinary, x = split(block)
        return np.asarray(block.weighted(x * ordinary) @ x.T)

    def candidates(null: Floats, heading: Floats) -> Rays:
        def rays(block: Block) -> Rays:
            _, ordinary, x = split(block)
            moves = x.T @ null * ~ordinary[:, None]
            margins, codes = moves @ heading, block.frame.groups["strata"]
            table = pd.DataFrame(moves).assign(set=codes, margin=margins)
            # An ordinary row is tied with a case and with a control, so it can stand for either.
            cases, controls = (
                table[ordinary | (block.y == y)]
                .drop_duplicates()
                .sort_values("margin", ascending=bool(y))
                .groupby("set")
                .head(_MOST_PAIRED)["set"]
                .reset_index()
                for y in (1, 0)
            )
            pairs = cases.merge(controls, on="set")
            return Rays(moves[pairs["index_x"]] - moves[pairs["index_y"]], heading).thinned()

        return rows.total(rays)

    separation = find_separation(theta, gram, rows.total(others), candidates)
    if separation is None:
        return None
    undecided = np.flatnonzero(rows.per_row(partial(_tied, separation.direction)))
    remaining = MatchedRows.of(rows.frame[undecided], rows.outcome, rows.encoder)
    return separation, replace(objective, rows=remaining)


def _tied(direction: Floats, block: Block) -> Floats:
    """1 for the rows that, infinitely far along `direction`, could still be either a case or a control."""
    sets, moved = Sets.of(block.frame), block.x.times(direction)
    lowest_case = -sets.max(np.where(block.y > 0, -moved, -np.inf))
    return np.asarray(np.abs(moved - sets.spread(lowest_case)) < 0.5, dtype=float)
