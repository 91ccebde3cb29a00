"""Predictions with each row's own clusters, and their mean over all clusters."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.design.frame import Frame
from rglm.engine.rows.rows import Block
from rglm.errors import RglmError
from rglm.fit.cluster_effects import Shift
from rglm.fit.fitted_rows import Predictor
from rglm.fit.means import Mean, Means, Predictors
from rglm.models.multilevel.likelihood.effects import Placed
from rglm.models.multilevel.likelihood.elimination import Cells
from rglm.models.multilevel.likelihood.marginal import MarginalLikelihood
from rglm.models.multilevel.refusals import MOST_CROSSED
from rglm.models.multilevel.structure import MISSING, Structure

# The mean over a normal effect is a sum over equally spaced points, whose error falls faster than any power
# of their spacing. These give about 1e-9: the widest spacing in standard deviations and on the link's scale.
_SPACING, _LINK_SPACING, _REACH = 0.8, 0.5, 6.5


def loadings_of(terms: tuple[Placed, ...], columns: list[Floats], parameters: Floats) -> Floats:
    """What each row's predictor gains from each of its standard effects u."""
    loadings = np.empty((sum(term.width for term in terms), columns[0].shape[1]))
    for term, own in zip(terms, columns, strict=True):
        loadings[term.effects] = term.root(parameters).T @ own
    return loadings


def _slopes_in_parameters(terms: tuple[Placed, ...], columns: list[Floats], u: Floats) -> list[Floats]:
    """The derivatives of the sum of the loadings times u."""
    slopes = []
    for term, own in zip(terms, columns, strict=True):
        turned = (term.to_own @ term.axes).T @ own
        slopes += [
            turned[row] * u[term.effects[column]]
            for row, column in zip(*np.tril_indices(term.width), strict=True)
        ]
    return slopes


@dataclass(frozen=True)
class AverageMeans(Means):
    """The mean of a row over the normal distribution of its effects."""

    structure: Structure
    terms: tuple[Placed, ...]

    def __call__(self, predictors: Predictors, category: int) -> Mean:
        eta, columns = predictors.combined({0: 1}), self.structure.columns(predictors.frame)
        loadings = loadings_of(self.terms, columns, np.array(predictors.channels[1:]))
        sd = np.linalg.norm(loadings, axis=0)
        largest = float(np.nanmax(sd, initial=1e-9))
        spacing = min(_SPACING, _LINK_SPACING / largest)
        # A rare outcome's mean comes mostly from clusters that lie `sd` standard deviations out.
        count = ceil((_REACH + min(largest, 30)) / spacing)
        nodes = spacing * np.arange(-count, count + 1)
        mean, slope, by_sd = np.zeros((3, len(eta)))
        for node, weight in zip(nodes, spacing * np.exp(-(nodes**2) / 2) / np.sqrt(2 * np.pi), strict=True):
            value, gain = self.link.inverse(eta + node * sd)
            mean += weight * value
            slope += weight * gain
            by_sd += weight * node * gain
        if (infinite := np.isinf(eta)).any():
            mean[infinite], slope[infinite], by_sd[infinite] = self.link.limiting_mean(eta[infinite]), 0, 0
        by_loading = loadings * np.divide(by_sd, sd, out=np.zeros(len(sd)), where=sd > 0)
        return Mean(mean, dict(enumerate([slope, *_slopes_in_parameters(self.terms, columns, by_loading)])))

    def shift(self, predictors: Predictors, errors: bool) -> Shift:
        mean, eta = self(predictors, 0), predictors.combined({0: 1})
        averaged = self.link.apply(mean.value.clip(*self.link.means))
        value = np.where(np.isinf(eta) | np.isinf(averaged), 0, averaged - eta)
        if not errors:
            return Shift(value)
        return Shift(value, predictors.gradients(mean.slopes) / self.link.inverse(eta + value)[1][:, None])


@dataclass(frozen=True)
class OwnClusters:
    """The error of such a prediction has two parts: that of the effects if θ were known, and that of θ, which
    the effects follow (Booth and Hobert, 1998)."""

    structure: Structure
    likelihood: MarginalLikelihood
    allow_new: bool = False

    def __call__(self, predictors: Predictors, errors: bool) -> Shift:
        columns, clusters = self._read(predictors.frame)
        shift = self.of(columns, clusters, errors)
        if shift.gradients is None:
            return shift
        return shift._replace(gradients=shift.gradients + predictors.gradients({0: 1}))

    def predictor(self, block: Block) -> Floats:
        fixed = self.likelihood.integral.fixed
        eta = Predictor(self.likelihood.maximum.theta[: fixed.width], fixed.direction)(block)
        return eta + self.of(*self._read(block.frame), errors=False).value

    def of(self, columns: list[Floats], clusters: list[Ints], errors: bool) -> Shift:
        """The random part alone, of rows with these columns and clusters."""
        likelihood, effects = self.likelihood, self.likelihood.effects
        loadings = loadings_of(effects.terms, columns, likelihood.parameters)
        ordered = [clusters[level] for level in effects.order]
        places, seen = effects.cells.places_of(ordered), np.repeat(ordered, effects.cells.widths, axis=0) >= 0
        u = np.where(seen, likelihood.mode.u.take(places, mode="clip"), 0)
        value = np.where(
            np.any([codes == MISSING for codes in clusters], axis=0), np.nan, (loadings * u).sum(axis=0)
        )
        if not errors:
            return Shift(value)
        gradients = np.zeros((len(value), len(likelihood.maximum.theta)))
        for own, line in zip(places, loadings * seen, strict=True):
            gradients += likelihood.tangents.take(own, axis=0, mode="clip") * line[:, None]
        gradients[:, -effects.parameter_count :] += np.transpose(
            _slopes_in_parameters(effects.terms, columns, u)
        )
        return Shift(
            value, gradients, np.einsum("ic,ijc,jc->c", loadings, self._covariances(ordered), loadings)
        )

    def _read(self, frame: Frame) -> tuple[list[Floats], list[Ints]]:
        return self.structure.columns(frame), self.structure.clusters(frame, allow_new=self.allow_new)

    def _covariances(self, clusters: list[Ints]) -> Floats:
        """Of each row's standard effects. A new combination of clusters is a cell with no information."""
        fitted, mode = self.likelihood.effects.cells, self.likelihood.mode
        joined: list[Ints] = []
        outer = np.zeros(len(clusters[0]), dtype=np.intp)
        for known, codes, count in reversed(list(zip(fitted.clusters, clusters, fitted.counts, strict=True))):
            # One new cluster within each combination of the larger ones keeps nested levels nested.
            codes = codes.copy()
            codes[codes < 0] = count + np.unique(outer[codes < 0], return_inverse=True)[1]
            outer = np.unique(outer * (codes.max() + 1) + codes, return_inverse=True)[1]
            joined.insert(0, np.r_[known, codes])
        cells, cell = Cells.of(joined, fitted.widths)
        if cells.dense_effects > 2 * MOST_CROSSED:
            raise RglmError(
                "The new data put clusters within others than those they were in at the fit, and there are "
                "too many for standard errors of that. Check the grouping columns, or leave out se_fit and "
                "interval."
            )
        curvatures = np.zeros((*mode.curvatures.shape[:2], cells.count))
        curvatures[..., cell[: fitted.count]] = mode.curvatures
        wider = replace(mode, effects=replace(mode.effects, cells=cells), curvatures=curvatures)
        return wider.factorised.covariances().take(cell[fitted.count :], -1)
