"""Random effects that the data cannot estimate, or that are too many."""

from itertools import combinations

import numpy as np

from rglm.arrays import Floats, Ints, is_constant_within
from rglm.design.frame import Frame
from rglm.engine.rows.outcome import Outcome, multiply
from rglm.errors import RglmError, listing
from rglm.formula.syntax import Call, deparse
from rglm.models.multilevel.likelihood.effects import RandomEffects
from rglm.models.multilevel.structure import Effects, Level, Structure

# A row's effects, over all levels. Time and memory grow with the square of this.
MOST_COLUMNS = 12
# The dense matrix that crossed levels leave has this many rows at most: 200 MB.
MOST_CROSSED = 5000


def check_levels(structure: Structure, clusters: list[Ints], frame: Frame, outcome: Outcome) -> None:
    if (width := sum(len(each.names) for each in structure.effects)) > MOST_COLUMNS:
        raise RglmError(
            f"Each row would have {width} random effects, and the limit is {MOST_COLUMNS}. For an effect of "
            "each level of a factor f within clusters g, write (1 | g) + (1 | g:f)."
        )
    for level in structure.levels:
        if level.count < 2:
            raise RglmError(
                f"{level.name} has only one cluster ({level.labels()[0]}) in the rows used, so there is no "
                "variance between clusters to estimate. Leave its term out; without any, use glm()."
            )
    for each in structure.effects:
        if each.intercept:
            _refuse_as_factor(structure, structure.levels[each.level])
            if outcome.nature == "proportion":
                _check_variation(structure.levels[each.level], clusters[each.level], frame, outcome)
    for first, second in combinations(structure.effects, 2):
        shared = [name for name in first.names if name in second.names]
        if shared and same_clusters(clusters[first.level], clusters[second.level]):
            names = dict.fromkeys(structure.levels[each.level].name for each in (first, second))
            raise RglmError(
                f"Two random terms give {listing(shared)} an effect in the same clusters (of "
                f"{listing(names)}), so their variances cannot be told apart. Keep one; a slope alone is (0 "
                "+ x | g)."
            )


def same_clusters(first: Ints, second: Ints) -> bool:
    return bool(first.max() == second.max() and is_constant_within(first, second))


def _refuse_as_factor(structure: Structure, level: Level) -> None:
    """Before any fit, which would be slow with such a factor. `check_spare_clusters` finds the rest."""
    design, (identifier, *others) = structure.design, level.identifiers
    for label, node in design.formula.variables.items():
        inner = node.arguments[0].value if isinstance(node, Call) and node.arguments else node
        is_full = len(design.levels.get(label, ())) == level.count and (label,) in design.formula.terms
        if is_full and not others and inner == identifier.node:
            raise RglmError(
                f"{deparse(inner)} is both a fixed factor ({label}) and a grouping. The factor takes up "
                f"every difference between its clusters, and leaves no variance. Keep {label} or (1 | "
                f"{level.name})."
            )


def _check_variation(level: Level, clusters: Ints, frame: Frame, outcome: Outcome) -> None:
    y, trials = outcome.values(frame)
    weights = multiply(multiply(frame.weights, trials), frame.freq)
    people, events = np.bincount(clusters, weights), np.bincount(clusters, multiply(y, weights))
    if people.max() <= 1:
        raise RglmError(
            f"Each cluster of {level.name} has one person, so a yes-or-no outcome cannot show how clusters "
            "differ. Name the column that rows of one cluster share, or use glm()."
        )
    if not ((events > 0) & (events < people)).any():
        raise RglmError(
            f"The outcome {outcome.name} never varies within a cluster of {level.name}, so the variance "
            "between clusters is infinite. Analyse one row for each cluster with glm()."
        )


def check_slopes(effects: Effects, level: Level, columns: Floats, clusters: Ints) -> None:
    if not len(slopes := columns[effects.intercept :]):
        return
    names = listing(effects.names[effects.intercept :])
    lengths = np.linalg.norm(columns, axis=1)
    left = np.abs(np.asarray(np.linalg.qr(columns.T, mode="r")).diagonal())
    if len(left) < len(lengths) or (left <= 1e-11 * lengths).any():
        raise RglmError(
            f"The random slopes of {names} in {level.name} are constant or collinear in the rows used. "
            "Remove the redundant ones."
        )
    if len(columns) > 1 and is_constant_within(clusters, slopes):
        raise RglmError(
            f"No cluster of {level.name} has two values of {names}, so none has a slope of its own. Keep it "
            f"as a fixed term. For a variance in each group of clusters, write (0 + group || {level.name})."
        )


def check_size(structure: Structure, effects: RandomEffects) -> None:
    if (size := effects.cells.dense_effects) > MOST_CROSSED:
        counts = listing([f"{level.name} has {level.count:,}" for level in structure.levels])
        raise RglmError(
            f"The groupings are crossed ({counts} clusters), and those other than the largest have {size:,} "
            f"effects; the limit is {MOST_CROSSED:,}. If one lies within another, write (1 | outer/inner). A "
            "grouping of a few levels can be a fixed factor instead."
        )


def check_spare_clusters(level: Level, column: str, spent: int) -> None:
    if spent >= level.count:
        raise RglmError(
            f"The fixed terms give each of the {level.count:,} clusters of {level.name} its own {column}, "
            "which leaves no variance between them. Drop terms that describe whole clusters, or the random "
            "term."
        )
