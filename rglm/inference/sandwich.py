"""Robust covariance: the inverse information on both sides of the scores' own spread."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf, isfinite
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import numpy as np
import pandas as pd

from rglm.arrays import Floats
from rglm.design.assembly import group_codes
from rglm.design.basis import Basis
from rglm.design.values import missing_rows
from rglm.errors import RglmError, listing, require_choice
from rglm.families.derivatives import derivatives
from rglm.families.family import Family
from rglm.fitting.estimates import Estimates
from rglm.fitting.glm_fit import GlmFit
from rglm.fitting.glm_objective import Predictor
from rglm.fitting.rows import Block, Rows
from rglm.fitting.source import MemorySource, Source
from rglm.fitting.totals import valid_predictor
from rglm.inference.clusters import cluster_derivatives, cluster_products, cluster_sizes
from rglm.protocols import Model, require

if TYPE_CHECKING:
    from rglm.partitioned.sample import PartitionedSample

TYPES = ("HC0", "HC1", "HC2", "HC3")
# With fewer clusters than this the plain sandwich is too small, and the jackknife is the default.
ENOUGH_CLUSTERS = 40
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
# A share of the information this near to 1 is all of it.
_WHOLE = 1e-6
_LEVERAGE_REMEDY = (
    "Merge or drop levels that have one row; if rows count people, give the counts as freq=; "
    'or use vcov="model".'
)
_ON_BOUNDARY = 1e-9
_MOST_JACKKNIFE_NUMBERS = 2**26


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


def vcovHC(model: LikelihoodFit, type: str = "HC3") -> pd.DataFrame:
    """The heteroscedasticity-consistent covariance of the estimates, as in R's sandwich package.

    To have a model use it in every summary, interval and table, fit with `vcov=`.

    Parameters
    ----------
    model
        A fit from `glm` or `glm_nb`. The unit is the row; with `freq`, the person.
    type
        "HC0" is the plain sandwich, and "HC1" is that times n / (n − p). "HC2" divides each squared score
        by 1 − leverage, and "HC3" by its square.

    Examples
    --------
    >>> m = glm("low ~ smoke", poisson, load_data("birthwt"))
    >>> vcovHC(m, type="HC0").round(4)
                 (Intercept)   smoke
    (Intercept)       0.0258 -0.0258
    smoke            -0.0258  0.0456
    """
    require(model, "influence", "vcovHC")
    require_choice("type", type, TYPES)
    return _labelled(model, by_row(model.rows, Scores.of(model), type))


def vcovCL(model: LikelihoodFit, cluster: Any = None, *, type: str = "HC0", data: Any = None) -> pd.DataFrame:
    """The clustered covariance of the estimates, as in R's sandwich package.

    It is too small with fewer than about 40 clusters. `glm(..., cluster=)` allows for that, and the model
    then uses its covariance in every summary, interval and table.

    Parameters
    ----------
    model
        A fit from `glm` or `glm_nb`.
    cluster
        A column's name, an R expression, an array or a Series. Left out, it is the model's own `cluster`.
    type
        "HC0" is the sandwich times G / (G − 1) for G clusters, and "HC1" is that times (n − 1) / (n − p).
        "HC3" is the one-step jackknife, which differs slightly from sandwich's outside linear models.
    data
        The table that the model was fitted to, if the model no longer has it.

    Examples
    --------
    >>> m = glm("case ~ spontaneous", binomial, load_data("infert"))
    >>> vcovCL(m, cluster="stratum").round(4)
                 (Intercept)  spontaneous
    (Intercept)       0.0221      -0.0300
    spontaneous      -0.0300       0.0474
    """
    require(model, "influence", "vcovCL")
    require_choice("type", type, TYPES)
    rows = model.rows
    if cluster is not None:
        rows = replace(rows, source=_clustered(model, cluster, data))
    elif not is_clustered(rows):
        raise RglmError('vcovCL() needs the clusters, as in vcovCL(m, cluster="id"). Or use vcovHC().')
    return _labelled(model, by_cluster(rows, Scores.of(model), type))


def _clustered(model: LikelihoodFit, cluster: Any, data: Any) -> Source:
    """The model's rows with these clusters."""
    source: Source
    if (frame := model.rows.source.resident) is None:
        source = cast("PartitionedSample", model.sample).clustered(cluster, data)
    else:
        identifiers = model.sample.in_memory().column(cluster, data)
        lacking = missing_rows(identifiers)
        frame = replace(frame, groups={"cluster": group_codes([identifiers])})
        source = MemorySource(frame[np.flatnonzero(~lacking)] if lacking.any() else frame)
    if lost := model.rows.source.size - source.size:
        raise RglmError(
            f"The cluster{f' {cluster}' if isinstance(cluster, str) else ''} is missing in {lost:,} "
            "of the model's rows. Fit with glm(..., cluster=), which leaves those rows out and counts them."
        )
    return source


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
        if leverages.max(initial=0) > 1 - _WHOLE:
            bread, basis = self._scores.bread, block.x.encoder.basis
            moves = bread @ block.x.dense()[:, leverages > 1 - _WHOLE]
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
        if (alone := scores(block)[1] * variances(block.x) / people > 1 - _WHOLE).any():
            found.append(scores.bread @ block.x.dense()[:, alone] / np.sqrt(variances(block.x)[alone]))
    return np.hstack(found) if found else None


def _determined(scores: Scores, basis: Basis, moves: Floats) -> str:
    """The coefficients that change along the columns of `moves`."""
    errors = np.sqrt(np.abs(basis.covariance(scores.bread).diagonal()))
    shares = np.abs(basis.coefficients(moves)) / np.where(errors > 0, errors, inf)[:, None]
    moved = (shares > 1e-6 * shares.max(axis=0)).any(axis=1)
    return listing([name for name, found in zip(scores.names, moved, strict=True) if found])


def _information(scores: Scores, block: Block) -> object:
    return block.x.gram(scores(block)[1])


def by_row(rows: Rows, scores: Scores, kind: str) -> Robust:
    # The fit's information dates from just before its last step, and a sandwich magnifies the difference.
    information = rows.total(partial(_information, scores))
    scores = replace(scores, bread=2 * scores.bread - scores.bread @ information @ scores.bread)
    leverages_of = _Leverages(rows, scores)

    def term(block: Block) -> object:
        score, information = scores(block)
        squares, leverages = score * score, leverages_of(block, information)
        if block.frame.freq is not None:
            squares /= block.frame.freq
        if kind in _LEVERAGE_POWERS:
            squares /= (1 - leverages) ** _LEVERAGE_POWERS[kind]
        return block.x.gram(squares)

    covariance = scores.bread @ rows.total(term) @ scores.bread
    if kind == "HC1":
        covariance *= rows.outcome.count / (rows.outcome.count - len(covariance))
    return Robust(covariance, f"robust ({kind}) standard errors")


def by_cluster(rows: Rows, scores: Scores, kind: str | None) -> Robust:
    sizes = cluster_sizes(rows)
    count, width = int(np.count_nonzero(sizes)), len(scores.bread)
    refuse_single_cluster(count)
    if kind == "HC2":
        raise RglmError('Clustered errors have no type "HC2". Use "HC0", "HC1", or "HC3" for the jackknife.')
    leverages_of = _Leverages(rows, scores)

    def checked(block: Block) -> tuple[Floats, Floats]:
        score, information = scores(block)
        leverages_of(block, information)
        return score, information

    if kind == "HC3" or (kind is None and count < ENOUGH_CLUSTERS):
        if kind and count * width**2 > _MOST_JACKKNIFE_NUMBERS:
            raise RglmError(
                f'The jackknife ("HC3") is for few clusters, and {count:,} are too many for {width:,} '
                'coefficients. With so many, "HC0" gives nearly the same.'
            )
        return jackknife(scores.bread, *cluster_derivatives(rows, checked))
    meat = cluster_products(rows, lambda block: checked(block)[0], sizes) * (count / (count - 1))
    if kind == "HC1":
        meat *= (rows.outcome.count - 1) / (rows.outcome.count - width)
    named = "HC1, " * (kind == "HC1")
    return Robust(
        scores.bread @ meat @ scores.bread, f"cluster-robust standard errors ({named}{count:,} clusters)"
    )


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
    free = np.flatnonzero(bread.diagonal() > 0)  # Separation leaves the others without a variance.
    root = np.zeros((len(bread), len(free)))
    root[free] = np.linalg.cholesky(bread[np.ix_(free, free)])
    # In these coordinates the whole information is the identity.
    shares, axes = np.linalg.eigh(root.T @ informations @ root)
    alone = shares > 1 - _WHOLE
    along = np.einsum("gij,gi->gj", axes, scores @ root) / np.where(alone, inf, 1 - shares)
    shifts = np.einsum("gij,gj->gi", axes, along) @ root.T
    count = len(scores)
    return Robust(
        shifts.T @ shifts,
        f"jackknife standard errors ({count:,} clusters; t on {count - 1:,} df)",
        count - 1,
        root @ axes.transpose(0, 2, 1)[alone].T if alone.any() else None,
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


def _labelled(model: Model, robust: Robust) -> pd.DataFrame:
    estimates = robust.applied_to(model.estimates)
    return pd.DataFrame(estimates.coefficient_covariance(), index=estimates.index, columns=estimates.index)
