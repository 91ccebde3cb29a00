"""Whether comparing two fits is a valid test: the same rows and likelihood, and one span inside the other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy import linalg

from rglm.arrays import Floats
from rglm.design.source import MemorySource
from rglm.engine.matrix.parameter_map import ParameterMap
from rglm.engine.rows.rank import prior_gram
from rglm.engine.rows.rows import Block, Rows
from rglm.errors import RglmError, listing
from rglm.fit.cluster_effects import AddedEffects
from rglm.fit.fit import Fit
from rglm.fit.supply import Lacks
from rglm.inference.comparison.complete_rows import refit_on_complete_rows

# The share of a column's sum of squares that may lie outside a span which contains it.
_OUTSIDE_SPAN = 1e-11


@dataclass(frozen=True)
class Nested:
    """Two models' rows in the same order, and X'WX and the parameters of the larger."""

    smaller: Rows
    larger: Rows
    gram: Floats
    parameters: ParameterMap

    def constraints(self) -> Floats:
        """The independent constraints on the larger model's θ that give the smaller."""
        cross = self.smaller.total_beside(self.larger, lambda a, b: b.weighted(b.x.dense()) @ a.x.dense().T)
        lengths = np.sqrt(self.gram.diagonal())
        inside = np.linalg.solve(self.gram, cross) * lengths[:, None]
        return self.parameters.in_every_equation(linalg.qr(inside)[0][:, inside.shape[1] :].T * lengths)


def nest(smaller: Fit, larger: Fit, numbers: tuple[int, int]) -> Nested:
    """Refuse models of one kind that cannot be compared. `numbers` are their places among the arguments."""
    both = "Models {} and {}".format(*sorted(numbers))
    sizes = smaller.rows.source.size, larger.rows.source.size
    other_rows = RglmError(f"{_other_rows(numbers, sizes)} Fit both to the same data, with the same subset.")
    if sizes[0] != sizes[1]:
        raise other_rows
    rows, same_labels = _aligned(smaller, larger)
    differences = rows.total_beside(larger.rows, _differences)
    if any(differences.values()) and not same_labels:
        raise other_rows
    if differences["outcomes"]:
        names = dict.fromkeys(
            model.rows.outcome.event or model.rows.outcome.name for model in (smaller, larger)
        )
        raise RglmError(
            f"{both} have different outcomes ({listing(names)}) in {differences['outcomes']:,} rows. "
            "A test compares models of one outcome; fit both to the same data."
        )
    for what, count in differences.items():
        if count:
            raise RglmError(f"{both} have different {what} in {count:,} rows. Fit both with the same {what}.")
    inner, outer = map(larger.solution.seen, (rows, larger.rows))
    nested = Nested(inner, outer, prior_gram(outer), larger.solution.parameters)
    if not _spans(nested):
        if not same_labels:
            raise other_rows
        extra = [
            term.label for term in smaller.design.terms if term.label not in larger.design.formula.labels
        ]
        cause = (
            f"lacks {listing(extra)}" if extra else "has other values of the same variables, or no intercept"
        )
        raise RglmError(
            f"{both} are not nested: model {numbers[1]} {cause}. Add what it lacks, or compare them by AIC."
        )
    return nested


def added_effects(smaller: Fit, larger: Fit, numbers: tuple[int, int]) -> AddedEffects:
    """The random effects that the larger model has besides the smaller's, all of which it must have."""
    inner, outer = smaller.solution.cluster_effects, larger.solution.cluster_effects
    if isinstance(outer, Lacks):
        return AddedEffects()
    if (added := outer.beyond(None if isinstance(inner, Lacks) else inner)) is None:
        raise RglmError(
            f"Models {min(numbers)} and {max(numbers)} are not nested: model {numbers[1]} lacks some random "
            f"effects of model {numbers[0]}. Add them, or compare the models by AIC."
        )
    return added


def _aligned(smaller: Fit, larger: Fit) -> tuple[Rows, bool]:
    """The smaller model's rows in the larger's order, and whether the two have the same row labels."""
    rows = smaller.rows
    if (rows.source.resident is None) != (larger.rows.source.resident is None):
        raise RglmError("One model was fitted to a Dask table and another in memory. Fit both to one table.")
    if rows.source.resident is None:
        return rows, True
    mine, theirs = smaller.frame.in_memory().index, larger.frame.in_memory().index
    if mine.equals(theirs):
        return rows, True
    if mine.is_unique and (order := mine.get_indexer(theirs)).min() >= 0:
        return replace(rows, source=MemorySource(rows.frame[order])), True
    return rows, False


def _differences(a: Block, b: Block) -> dict[str, int]:
    def count(left: Floats | None, right: Floats | None, absent: float) -> int:
        first, second = (absent if values is None else values for values in (left, right))
        return int(np.count_nonzero(np.abs(first - second) > 1e-12 * np.abs(first)))

    return {
        "outcomes": count(a.y, b.y, 0),
        "weights": count(a.prior, b.prior, 1) or count(a.frame.freq, b.frame.freq, 1),
        "offsets": count(a.frame.offset, b.frame.offset, 0),
        "strata": int(np.count_nonzero(a.frame.groups.get("strata", 0) != b.frame.groups.get("strata", 0))),
    }


def _spans(nested: Nested) -> bool:
    """An arbitrary mix of the smaller model's columns lies in the larger's span only if they all do."""
    lengths = np.sqrt(prior_gram(nested.smaller).diagonal())
    mix = np.random.default_rng(0).uniform(1, 2, len(lengths)) / lengths
    cross = nested.smaller.total_beside(nested.larger, lambda a, b: b.x.cross(b.weighted(a.x.times(mix))))
    nearest = np.linalg.solve(nested.gram, cross)
    outside = nested.smaller.total_beside(
        nested.larger, lambda a, b: b.weighted((a.x.times(mix) - b.x.times(nearest)) ** 2).sum()
    )
    return bool(outside <= _OUTSIDE_SPAN)


def check_complete(models: Sequence[Fit]) -> None:
    """Refuse fits of one table that missing values put on different rows, with a remedy for each."""
    left_out, sizes = [m.frame.exclusions for m in models], [m.rows.source.size for m in models]
    if len(set(sizes)) > 1 and len({exclusions.total for exclusions in left_out}) == 1:
        missing = {name: count for exclusions in left_out for name, count in exclusions.missing.items()}
        lacking = [[name for name in missing if name not in exclusions.missing] for exclusions in left_out]
        remedies = [
            f"Refit model {number} without those rows: {refit_on_complete_rows(model, names)}"
            for number, (model, names) in enumerate(zip(models, lacking, strict=True), 1)
            if names
        ]
        causes = [
            f"{name} is missing in {n:,} rows" for name, n in missing.items() if name in chain(*lacking)
        ]
        if remedies:
            raise RglmError(
                f"{_other_rows(range(1, len(models) + 1), sizes)} {listing(causes)}. " + "\n".join(remedies)
            )


def _other_rows(numbers: Iterable[int], sizes: Iterable[int]) -> str:
    return (
        f"Models {listing([str(k) for k in numbers])} were fitted to different rows "
        f"({listing([f'{size:,}' for size in sizes])}), so their deviances cannot be compared."
    )
