"""The variance of a survey's estimates, by linearisation: the spread of its sampling units' scores."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from rglm.arrays import Bools, Floats, Ints
from rglm.caching import cached_property
from rglm.design.source import MemorySource
from rglm.engine.rows.rows import Block, Rows
from rglm.threads import serial_blas
from rglm.variance.robust.clusters import cluster_totals
from rglm.variance.robust.leverage import Clusters, Units, lone_directions, row_leverages, whitening
from rglm.variance.robust.sandwich import scores_of
from rglm.variance.robust.satterthwaite import noise
from rglm.variance.scores import Scores
from rglm.variance.survey.design import SurveyDesign
from rglm.variance.variance import TOO_MANY_MISSES, Errors, Test, Variance, variances


@dataclass(frozen=True, eq=False, kw_only=True)
class SurveyVariance(Variance):
    """`df` is the design's. `kept` are the sampling units with much leverage, of `units` in all.

    In a clustered design, `strata` has each unit's stratum, and `sizes` each stratum's number of units.
    """

    root: Floats
    kept: list[Units]
    units: int
    strata: Ints
    sizes: Ints

    shared_df = False

    def degrees_of_freedom(self, contrasts: Floats) -> Floats:
        """The design's, unless a contrast rests on a handful of units, as for a group that only they hold.

        Its variance is then both noisy and too small. Satterthwaite's degrees of freedom, less the share
        that is missing, allow for the two.
        """
        directions = contrasts @ self.root
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
        missing = variances(directions, self._squared_shares)
        # The design's own n / (n − 1) makes up for the least that can be missing.
        size = np.clip((1 - missing) * (self.df + 1) / self.df, 0.5, 1)

        def misses_too_often(noises: Floats, sizes: Floats) -> Bools:
            own = np.minimum(2 / np.maximum(noises, 1e-300), self.df)
            quantile = special.stdtrit(self.df, 0.025) * np.sqrt(sizes)
            return np.asarray(2 * special.stdtr(own, quantile) > TOO_MANY_MISSES)

        # The units' squared shares add up to at most `missing`, which clears most contrasts at once.
        most = max((float(each.inflation.max(initial=1)) for each in self.kept), default=1.0)
        doubtful = np.flatnonzero(misses_too_often(4 * most**2 * missing + 2 / self.units, size))
        found, share = noise(self.kept, directions[doubtful, None])
        found += self._noise_within_strata(directions[doubtful]) + 2 * (1 - share) ** 2 / self.units
        own = np.minimum(2 / np.maximum(found, 1e-300), self.df) * size[doubtful]
        df = np.full(len(contrasts), float(self.df))
        df[doubtful] = np.where(misses_too_often(found, size[doubtful]), np.maximum(own, 1), self.df)
        return df

    @cached_property
    def _squared_shares(self) -> Floats:
        """The sum of the kept units' Q²."""
        total = np.zeros((self.root.shape[1],) * 2)
        for each in self.kept:
            axes = each.axes * np.sqrt(each.shares * each.repeats[:, None])[..., None]
            total += (flat := axes.reshape(-1, len(total))).T @ flat
        return total

    def _noise_within_strata(self, directions: Floats) -> Floats:
        """Units are measured from their stratum's mean, so two alone in one give a single degree of freedom.

        With shares a of the variance, each pair in a stratum of n adds 2 a₁a₂ / (n − 1)² in either order.
        """
        named = [(each.axes, each.codes) for each in self.kept if each.codes is not None]
        if not named:
            return np.zeros(len(directions))
        shares = np.concatenate([((axes @ directions.T) ** 2).sum(axis=1) for axes, _ in named])
        strata = self.strata[np.concatenate([codes for _, codes in named])]
        seen, places = np.unique(strata, return_inverse=True)
        totals = np.zeros((len(seen), len(directions)))
        np.add.at(totals, places, shares)
        return np.asarray(
            2 / np.maximum(self.sizes[strata] - 1, 1) ** 2 @ (shares * (totals[places] - shares))
        )

    def test_with(self, values: Floats, constraints: Floats, covariance: Floats) -> Test:
        """Rao and Scott's (1984) second-order test, which needs no inverse of the design's covariance.

        The statistic is that of independent rows, over the design effects' sum. Their spread sets its
        degrees of freedom.
        """
        inverse_root = np.linalg.pinv(constraints @ self.root)
        effects = inverse_root @ covariance @ inverse_root.T
        if not effects.trace() > 0:
            return Test("Wald", np.nan, len(values), self.df)
        df = float(effects.trace() ** 2 / np.vdot(effects, effects))
        statistic = float(((inverse_root @ values) ** 2).sum() / effects.trace())
        design_df = float(1 / np.mean(1 / self.degrees_of_freedom(constraints)))
        if len(values) == 1:
            return Test("Wald", statistic, 1, design_df)
        return Test("Rao-Scott", statistic, len(values), df * design_df, df)


@serial_blas()
def survey_variance(rows: Rows, scores: Scores, survey: SurveyDesign, positions: Ints) -> SurveyVariance:
    """The rows are at these `positions` in the survey. Its others count as zeros, as for a domain."""
    units, df = survey.units[positions], survey.degrees_of_freedom(positions)
    root, values = whitening(scores.bread), partial(scores_of, scores)
    floor = min(max(len(root) / 1000, 0.1), 0.5)
    if survey.clustered:
        rows = with_clusters(rows, units)
        clusters = Clusters.of(rows, scores)
        kept, count = (
            clusters.units(rows, scores, root, clusters.leverages >= floor),
            clusters.count_of_several(),
        )
        meat = survey.covariance_of_units(
            cluster_totals(rows, values, np.ones(len(survey.strata), dtype=bool))
        )
    else:  # Where each row is a unit of its own, only the strata need sums.
        rows, leverages_of = with_clusters(rows, survey.strata[units]), row_leverages(scores)

        def term(block: Block) -> tuple[object, object]:
            found = leverages_of(block)
            x, squares = found.squares(scores.bread, power=0)
            return x.gram(squares * survey.scales[block.frame.groups["cluster"]]), found.kept(floor)

        products, found = rows.total(term)
        kept, count = found.units(root), len(units)
        meat = survey.centred(products, cluster_totals(rows, values, np.ones(len(survey.scales), dtype=bool)))
    return SurveyVariance(
        covariance=scores.bread @ meat @ scores.bread,
        errors=Errors.SURVEY,
        df=df,
        lone=lone_directions(kept, root),
        root=root,
        kept=kept,
        units=count,
        strata=survey.strata if survey.clustered else survey.strata[:0],
        sizes=survey.sizes,
    )


def with_clusters(rows: Rows, codes: Ints) -> Rows:
    return replace(rows, source=MemorySource(replace(rows.frame, groups={"cluster": codes})))
