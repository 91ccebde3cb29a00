"""Robust covariance: the inverse information on both sides of the scores' own spread."""

from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import NamedTuple, Protocol

import numpy as np

from rglm.arrays import Floats
from rglm.design.basis import Basis
from rglm.errors import RglmError, listing
from rglm.families.derivatives import derivatives
from rglm.families.family import Family
from rglm.fitting.estimates import Estimates
from rglm.fitting.glm_fit import GlmFit
from rglm.fitting.glm_objective import Predictor
from rglm.fitting.rows import Block, Rows
from rglm.fitting.totals import valid_predictor
from rglm.inference.clusters import cluster_derivatives, cluster_products, cluster_sizes, clusters_with_people
from rglm.inference.leave_out import WHOLE, Shares
from rglm.protocols import Model

TYPES = ("HC0", "HC1", "HC2", "HC3")


# With fewer clusters than this the plain sandwich is too small, and the jackknife is the default.
ENOUGH_CLUSTERS = 40


_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


_LEVERAGE_REMEDY = (
    "Merge or drop levels that have one row; if rows count people, give the counts as freq=; "
    'or use vcov="model".'
)


_ON_BOUNDARY = 1e-9


_MOST_CLUSTER_NUMBERS = 2**26


class Robust(NamedTuple):
    """A covariance of θ, with the fields of `Estimates` that go with it."""

    covariance: Floats
    robust: str
    df: float = inf
    unassessed: Floats | None = None

    def applied_to(self, estimates: Estimates) -> Estimates:
        return replace(estimates, **self._asdict())


class LikelihoodFit(Model, Protocol):
    @property
    def fit(self) -> GlmFit: ...


def is_clustered(rows: Rows) -> bool:
    return "cluster" in rows.source.empty.groups


def robust_covariance(model: LikelihoodFit, kind: str | None) -> Robust:
    """One of `TYPES`, by cluster if the model has clusters. None is the default for their number."""
    if is_clustered(model.rows):
        return by_cluster(model.rows, Scores.of(model), kind)
    return by_row(model.rows, Scores.of(model), kind or "HC0")


@dataclass(frozen=True)
class Scores:
    """Each row's derivatives of the log-likelihood in η, without any dispersion. It holds no rows.

    `bread` is the inverse of the expected information.
    """

    family: Family
    predictor: Predictor
    bread: Floats
    names: tuple[str, ...]

    @classmethod
    def of(cls, model: LikelihoodFit) -> "Scores":
        if model.fit.penalised:
            raise RglmError(
                'A fit with method="firth" has no robust errors, which clusters and weights that are not '
                'whole numbers call for. Use method="ml", or vcov="model" if each unit of weight is an '
                "independent person."
            )
        return cls(model.family, model.predictor, model.fit.maximum.covariance, model.design.names)

    def __call__(self, block: Block) -> tuple[Floats, Floats]:
        """The score and the expected information of each row, for all the people that it stands for."""
        eta = valid_predictor(self.family, self.predictor(block))
        _, score, information = derivatives(self.family, eta, block.y, block.weights, "expected")
        assert information is not None
        for _, edge in self.family.edges:
            if isfinite(edge):  # The constraint, not the row's outcome, holds such a mean in place.
                information = np.where(np.abs(eta - edge) < _ON_BOUNDARY, 0, information)
        return score, information


class _Leverages:
    """Gives one person's leverage in each row of a block, and refuses a leverage of 1."""

    def __init__(self, rows: Rows, scores: Scores) -> None:
        self._variances, self._scores = rows.encoder.quadratic_form(scores.bread), scores

    def __call__(self, block: Block, information: Floats) -> Floats:
        leverages = information * self._variances(block.x)
        if block.frame.freq is not None:
            leverages /= block.frame.freq
        if leverages.max(initial=0) > WHOLE:
            bread, basis = self._scores.bread, block.x.encoder.basis
            moves = bread @ block.x.dense()[:, leverages > WHOLE]
            raise RglmError(
                "Robust errors are not available: some rows have leverage 1, so that their residuals are "
                "zero whatever their outcome. They alone determine "
                f"{_determined(self._scores, basis, moves)}. " + _LEVERAGE_REMEDY
            )
        return leverages


def lone_row_directions(rows: Rows, scores: Scores) -> Floats | None:
    """As columns, the directions of θ that a single row determines, if any: they are `unassessed`."""
    variances = rows.encoder.quadratic_form(scores.bread)
    found = []
    for block in rows.blocks():
        people = 1 if block.frame.freq is None else block.frame.freq
        if (alone := scores(block)[1] * variances(block.x) / people > WHOLE).any():
            found.append(scores.bread @ block.x.dense()[:, alone] / np.sqrt(variances(block.x)[alone]))
    return np.hstack(found) if found else None


def _determined(scores: Scores, basis: Basis, moves: Floats) -> str:
    """The coefficients that change along the columns of `moves`."""
    errors = np.sqrt(np.abs(basis.covariance(scores.bread).diagonal()))
    shares = np.abs(basis.coefficients(moves)) / np.where(errors > 0, errors, inf)[:, None]
    moved = (shares > 1e-6 * shares.max(axis=0)).any(axis=1)
    return listing([name for name, found in zip(scores.names, moved, strict=True) if found])


def by_row(rows: Rows, scores: Scores, kind: str) -> Robust:
    leverages_of = _Leverages(rows, scores)

    def term(block: Block) -> tuple[object, object]:
        score, information = scores(block)
        squares, leverages = score * score, leverages_of(block, information)
        if block.frame.freq is not None:
            squares /= block.frame.freq
        if kind in _LEVERAGE_POWERS:
            squares /= (1 - leverages) ** _LEVERAGE_POWERS[kind]
        return block.x.gram(squares), block.x.gram(information)

    meat, information = rows.total(term)
    # The fit's information dates from just before its last step, and a sandwich magnifies the difference.
    bread = 2 * scores.bread - scores.bread @ information @ scores.bread
    covariance = bread @ meat @ bread
    if kind == "HC1":
        covariance *= rows.outcome.count / (rows.outcome.count - len(covariance))
    return Robust(covariance, f"robust ({kind}) standard errors")


def by_cluster(rows: Rows, scores: Scores, kind: str | None) -> Robust:
    sizes = cluster_sizes(rows)
    peopled = clusters_with_people(rows, sizes)
    count, width = int(peopled.sum()), len(scores.bread)
    refuse_single_cluster(count)
    leverages_of = _Leverages(rows, scores)

    def checked(block: Block) -> tuple[Floats, Floats]:
        score, information = scores(block)
        leverages_of(block, information)
        return score, information

    if kind is None and count < ENOUGH_CLUSTERS:
        return jackknife(scores.bread, *(sums[peopled] for sums in cluster_derivatives(rows, checked)))
    if kind in _LEVERAGE_POWERS:
        meat = _corrected_products(rows, scores, kind, count)
    else:
        meat = cluster_products(rows, lambda block: checked(block)[0], sizes) * (count / (count - 1))
    if kind == "HC1":
        meat *= (rows.outcome.count - 1) / (rows.outcome.count - width)
    named = "" if kind in (None, "HC0") else f"{kind}, "
    return Robust(
        scores.bread @ meat @ scores.bread, f"cluster-robust standard errors ({named}{count:,} clusters)"
    )


def _corrected_products(rows: Rows, scores: Scores, kind: str, count: int) -> Floats:
    """Bell and McCaffrey's (2002) correction, applied to the scores as the sandwich package applies it."""
    if count * len(scores.bread) ** 2 > _MOST_CLUSTER_NUMBERS:
        raise RglmError(
            f'"{kind}" is for few clusters, and {count:,} are too many for {len(scores.bread):,} '
            'coefficients. With so many, "HC0" gives nearly the same.'
        )
    totals, informations = cluster_derivatives(rows, scores)
    shares = Shares(scores.bread, informations)
    if (alone := shares.alone) is not None:
        raise RglmError(
            f'Clustered "{kind}" errors are not available: one cluster alone determines '
            f"{_determined(scores, rows.encoder.basis, alone)}, so its leverage is 1. Drop the terms that "
            "single out a cluster, or use the default errors."
        )

    def by_person(block: Block) -> tuple[Floats, Floats]:
        score, information = scores(block)
        people = 1 if block.frame.freq is None else block.frame.freq
        # Rows that are separated or have no trials count for nothing.
        return score * information / people, np.where(information > 1e-100, people, 0.0)

    weighted_totals, grams = cluster_derivatives(rows, by_person)
    totals += np.einsum("gij,gj->gi", grams, shares.inflation(weighted_totals, kind))
    return np.asarray(totals.T @ totals)


def refuse_single_cluster(count: int) -> None:
    if count < 2:
        raise RglmError(
            "All the rows used are in one cluster, and clustered errors need at least two. Check the column "
            "that names the clusters, and subset."
        )


def jackknife(bread: Floats, scores: Floats, informations: Floats) -> Robust:
    """The sum of δδ' over clusters, where δ = (information without the cluster)⁻¹ (its score).

    `bread` is the inverse of the whole information; the others have one entry for each cluster. A direction
    of θ that one cluster alone determines, such as its own intercept, has no δ and is `unassessed`.
    """
    shares = Shares(bread, informations)
    shifts, count = shares.shifts(scores), len(scores)
    return Robust(
        shifts.T @ shifts,
        f"jackknife standard errors ({count:,} clusters; t on {count - 1:,} df)",
        count - 1,
        shares.alone,
    )


def unassessed_remark(estimates: Estimates) -> str | None:
    if estimates.unassessed is None:
        return None
    lacking = ~estimates.assessed(estimates.basis.unit_contrasts(np.arange(len(estimates.names))))
    names = [name for name, found in zip(estimates.names, lacking, strict=True) if found]
    return (
        f"There is no standard error for {listing(names)}: with one row or cluster left out, there is "
        "nothing to estimate it from, so the spread between them cannot show its error. The other "
        "errors stand. Draw no conclusion on a group that is a single row or cluster, or merge levels."
    )
