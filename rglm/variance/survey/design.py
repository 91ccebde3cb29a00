"""A complex sample: its strata, sampling units and weights, and the variance of a total under it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Bools, Floats, Ints
from rglm.console import PrintsAsText
from rglm.errors import RglmError


@dataclass(frozen=True, eq=False, repr=False)
class SurveyDesign(PrintsAsText):
    """`units` is each row's primary sampling unit (PSU), and `strata` each unit's stratum, as codes.

    For each stratum, `sizes` is its number of units, and `scales` what multiplies their sum of squares.
    `weight_columns` and `unit_columns` are those of the table from which the weights and clusters came.
    """

    data: Any
    weights: Floats
    units: Ints
    strata: Ints
    sizes: Ints
    scales: Floats
    finite_population: bool
    weight_columns: tuple[str, ...]
    unit_columns: tuple[str, ...]

    @property
    def clustered(self) -> bool:
        return len(self.strata) < len(self.units)

    def degrees_of_freedom(self, rows: Bools | Ints) -> int:
        """The sampling units less the strata that these rows come from."""
        seen = np.bincount(self.units[rows], minlength=len(self.strata)) > 0
        return int(np.count_nonzero(seen) - np.count_nonzero(np.bincount(self.strata[seen])))

    def require_degrees_of_freedom(self, rows: Ints) -> None:
        if self.degrees_of_freedom(rows) < 1:
            raise RglmError(
                f"The {len(rows):,} rows used come from no more than one sampling unit in any stratum, so "
                "the design leaves no degrees of freedom for their variance. Widen the domain."
            )

    def covariance_within(self, rows: Ints | Bools, values: Floats) -> Floats:
        """`covariance_of_totals` for the values of some rows. The others count as zero."""
        everyone = np.zeros((len(self.weights), values.shape[1]))
        everyone[rows] = values
        return self.covariance_of_totals(everyone)

    def covariance_of_totals(self, values: Floats) -> Floats:
        """Of the column sums of weighted values, which have a row for each row of the data."""
        return self.covariance_of_units(_sums_by(self.units, values))

    def covariance_of_units(self, totals: Floats) -> Floats:
        """The same from each sampling unit's sums."""
        products = (totals.T * self.scales[self.strata]) @ totals
        return self.centred(products, _sums_by(self.strata, totals))

    def centred(self, products: Floats, sums: Floats) -> Floats:
        """From the units' scaled products about zero, and each stratum's sums, those about its mean.

        A lone unit is measured from the mean of all units instead.
        """
        sizes = self.sizes[:, None]
        centres = np.where(sizes > 1, sums / sizes, sums.sum(axis=0) / len(self.strata))
        half = (centres.T * self.scales) @ (sums - sizes * centres / 2)
        return np.asarray(products - half - half.T)

    def __repr__(self) -> str:
        kind = f"{len(self.strata):,} sampling units" if self.clustered else "rows sampled independently"
        strata = f" in {len(self.sizes):,} strata" if len(self.sizes) > 1 else ""
        correction = "with a finite-population correction" if self.finite_population else "with replacement"
        return f"Survey design of {len(self.units):,} rows: {kind}{strata}, {correction}"


def _sums_by(codes: Ints, values: Floats) -> Floats:
    membership = sparse.coo_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return np.asarray(membership @ values)
