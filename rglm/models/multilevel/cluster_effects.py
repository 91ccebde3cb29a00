"""A multilevel fit's random effects, as the rest of rglm asks for them."""

from dataclasses import dataclass
from math import inf

import numpy as np
import pandas as pd

from rglm.arrays import Ints
from rglm.fit.cluster_effects import AddedEffects, ClusterEffects, LevelEffects, Shifter, Spread
from rglm.inference.intervals.contrasts import critical_values
from rglm.models.multilevel.degrees_of_freedom import Stratum
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood
from rglm.models.multilevel.likelihood.spread_limits import spread_limits
from rglm.models.multilevel.predictions import AverageMeans, OwnClusters
from rglm.models.multilevel.refusals import same_clusters
from rglm.models.multilevel.structure import Effects, Structure
from rglm.variance.variance import variances


@dataclass(frozen=True)
class FittedEffects(ClusterEffects):
    structure: Structure
    likelihood: MarginalLikelihood
    means: AverageMeans
    strata: tuple[Stratum, ...]

    @property
    def in_order(self) -> list[int]:
        """The terms, as `spreads` lists them."""
        effects = self.likelihood.effects
        return sorted(
            range(len(effects.terms)), key=lambda term: effects.order.index(effects.terms[term].level)
        )

    @property
    def spreads(self) -> list[Spread]:
        spreads = []
        for term in self.in_order:
            own = self.structure.effects[term]
            root = self.likelihood.effects.terms[term].root(self.likelihood.parameters)
            level = self.structure.levels[own.level]
            spreads.append(Spread(level.name, level.count, own.names, root @ root.T))
        return spreads

    @property
    def allowance(self) -> str:
        # The test of all a level's terms at once is the first to need it.
        if all(each.wald_df(max(each.clusters - each.df - 1, 1)) == each.df for each in self.strata):
            return ""
        return "Few clusters understate a variance; intervals and tests between them allow for that."

    def spread_limits(self, name: str, level: float) -> tuple[float, float]:
        terms = self.likelihood.effects.terms
        places = [(term, column) for term in self.in_order for column in range(terms[term].width)]
        place, rise = places[self.spread_names.index(name)], float(critical_values(level, inf)) ** 2
        upper = self.strata[sorted(places).index(place)].upper_rise(level)
        return spread_limits(self.likelihood, *place, (rise, upper or rise))

    def predicted(self) -> dict[str, LevelEffects]:
        effects, own = self.likelihood.effects, OwnClusters(self.structure, self.likelihood)
        covariance, found = self.likelihood.maximum.covariance, {}
        for place in effects.order:
            level, values, errors = self.structure.levels[place], {}, {}
            # An effect is the random part of a row that has a 1 in its column, in any cell of the cluster.
            cells = np.unique(effects.clusters(place), return_index=True)[1]
            clusters = [effects.clusters(each)[cells] for each in range(len(effects.order))]
            for number, term in enumerate(self.structure.effects):
                for column, name in enumerate(term.names if term.level == place else ()):
                    columns = [np.zeros((len(each.names), level.count)) for each in self.structure.effects]
                    columns[number][column] = 1
                    values[name], gradients, variance = own.of(columns, clusters, errors=True)
                    assert gradients is not None
                    errors[name] = np.sqrt(variance + variances(gradients, covariance))
            labels = level.labels()
            found[level.name] = LevelEffects(pd.DataFrame(values, labels), pd.DataFrame(errors, labels))
        return found

    def beyond(self, smaller: ClusterEffects | None) -> AddedEffects | None:
        added = AddedEffects(len(self.spread_names), self.likelihood.effects.parameter_count)
        if smaller is None:
            return added
        assert isinstance(smaller, FittedEffects)
        for theirs in smaller.structure.effects:
            holders = (mine for mine in self.structure.effects if set(theirs.names) <= set(mine.names))
            if not any(self._is_same_level(mine, smaller, theirs) for mine in holders):
                return None
        return AddedEffects(
            added.variances - len(smaller.spread_names),
            added.parameters - smaller.likelihood.effects.parameter_count,
        )

    def widest_clusters(self) -> Ints:
        return self.of_rows(self.likelihood.effects.order[-1])

    def of_own_clusters(self, allow_new: bool) -> Shifter:
        return OwnClusters(self.structure, self.likelihood, allow_new)

    def over_clusters(self) -> Shifter:
        return self.means.shift

    def of_rows(self, level: int) -> Ints:
        """Each row's cluster."""
        return self.likelihood.effects.clusters(level)[self.likelihood.effects.cell]

    def _is_same_level(self, mine: Effects, other: "FittedEffects", theirs: Effects) -> bool:
        """By name, in case the rows are in another order; and (1 | b) is (1 | a:b) if b lies within a."""
        first, second = self.of_rows(mine.level), other.of_rows(theirs.level)
        named_alike = (
            set(mine.term.identifiers) == set(theirs.term.identifiers) and first.max() == second.max()
        )
        return bool(named_alike) or same_clusters(first, second)
