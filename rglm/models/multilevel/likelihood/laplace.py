"""Laplace's approximation, for any random effects: the loss at their mode, plus half of log det H.

The score is analytic. The mode moves with θ, and with it the curvatures in H; one more solve with H accounts
for that, whatever the number of parameters. Each column of the information is the change in that score over a
tiny step, along which the mode follows its tangent and so need not be sought again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Floats, Ints
from rglm.caching import cached_property
from rglm.engine.rows.rows import Block
from rglm.models.multilevel.likelihood.effects import RandomEffects
from rglm.models.multilevel.likelihood.elimination import Factorised, applied
from rglm.models.multilevel.likelihood.integral import Detail, FixedPart, Point
from rglm.models.multilevel.likelihood.losses import row_terms

# The mode is found once a Newton step moves no effect by more than this. The step is then allowed for.
_AT_MODE = 1e-7
_MOST_STEPS = 200
# A Newton step moves no cell's predictor by more than this.
_LONGEST_STEP = 5.0
# In units of the predictor. It balances the two errors of a difference, which are then about 1e-7.
_TINY_STEP = 1e-7


class _Piece(NamedTuple):
    """Some rows: where they are among all rows, their cells, and z without its 1."""

    rows: slice
    cell: Ints
    slopes: Floats

    def spread(self, by_cell: Floats) -> Floats:
        """z'b for each row, given each cell's b."""
        values: Floats = by_cell[0].take(self.cell)
        for slope, line in zip(self.slopes, by_cell[1:], strict=True):
            values += slope * line.take(self.cell)
        return values

    def quadratic(self, by_cell: Floats) -> Floats:
        """z'Bz for each row."""
        values = self.spread(by_cell[0])
        for slope, line in zip(self.slopes, by_cell[1:], strict=True):
            values += slope * self.spread(line)
        return values

    def add(self, sums: Floats, values: Floats) -> None:
        """Add z times each row's value to its cell."""
        np.add.at(sums[0], self.cell, values)
        for slope, line in zip(self.slopes, sums[1:], strict=True):
            np.add.at(line, self.cell, slope * values)

    def add_outer(self, sums: Floats, values: Floats) -> None:
        """Add zz' times each row's value to its cell."""
        self.add(sums[0], values)
        for slope, line in zip(self.slopes, sums[1:], strict=True):
            self.add(line, slope * values)


class _Linear(NamedTuple):
    """A piece's outcome, weights, and predictor without the random effects."""

    y: Floats
    weights: Floats | None
    eta: Floats


@dataclass(frozen=True)
class Expansion:
    """The loss around some values u of the effects, with their own normal density.

    `scores` and `curvatures` are the sums by cell of z and zz' times the rows' own. `by_piece` has each row's
    score, curvature and skew.
    """

    effects: RandomEffects
    loadings: Floats
    u: Floats
    loss: float
    scores: Floats
    curvatures: Floats
    by_piece: list[tuple[Floats, Floats, Floats]]

    @cached_property
    def factorised(self) -> Factorised:
        return self.effects.cells.factorise(_between(self.loadings, self.curvatures))

    @cached_property
    def slope(self) -> Floats:
        """Minus the slope of the loss in u."""
        return self.to_effects(self.scores) - self.u

    @cached_property
    def step(self) -> Floats:
        return self.factorised.solve(self.slope)

    def to_effects(self, by_cell: Floats) -> Floats:
        return self.effects.cells.total(np.dot(self.loadings.T, by_cell))

    def to_cells(self, u: Floats) -> Floats:
        return np.asarray(np.dot(self.loadings, u.take(self.effects.cells.places)))


def _between(loadings: Floats, matrices: Floats) -> Floats:
    """T'MT for each cell's M."""
    size, width = loadings.shape
    both = (loadings[:, None, :, None] * loadings[None, :, None, :]).reshape(size**2, width**2)
    return np.asarray(np.dot(both.T, matrices.reshape(size**2, -1))).reshape(width, width, -1)


@dataclass(frozen=True)
class Laplace:
    fixed: FixedPart
    effects: RandomEffects

    def finer(self) -> None:
        return None

    @np.errstate(all="ignore")  # A wild θ is refused by its deviance.
    def at(self, theta: Floats, modes: Floats | None = None, detail: Detail = None) -> Point:
        try:
            mode = self.mode(theta, modes)
            deviance, score = self._deviance_and_score(mode)
            information = None if detail is None else self._information(theta, mode, score, detail)
        except np.linalg.LinAlgError:
            return Point.impossible(theta)
        return Point(theta, deviance, score, mode.u + mode.step, information)

    def mode(self, theta: Floats, start: Floats | None = None) -> Expansion:
        """Newton's method, halving any step that raises the loss."""
        linear, loadings = self._linear(theta), self.effects.loadings(theta[self.fixed.width :])
        here = self._expand(
            linear, loadings, np.zeros(self.effects.cells.effects) if start is None else start
        )
        for _ in range(_MOST_STEPS):
            u, step, loss = here.u, here.step, here.loss
            if np.abs(step).max() * max(np.abs(loadings).max(), 1) < _AT_MODE:
                return here
            step = step / max(np.abs(here.to_cells(step)).max() / _LONGEST_STEP, 1)
            while True:
                del here  # Two expansions at once would double the memory.
                here = self._expand(linear, loadings, u + step)
                if here.loss <= loss + 1e-11 * (abs(loss) + 1):
                    break
                step = step / 2
                if not np.abs(step).max() > 1e-14:
                    raise np.linalg.LinAlgError
        raise np.linalg.LinAlgError

    @cached_property
    def _pieces(self) -> list[_Piece]:
        stops = np.cumsum([block.frame.size for block in self.fixed.rows.blocks()])
        spans = map(slice, [0, *stops], stops)
        return [_Piece(rows, self.effects.cell[rows], self.effects.slopes[:, rows]) for rows in spans]

    def _blocks(self) -> Iterator[tuple[Block, _Piece]]:
        return zip(self.fixed.rows.blocks(), self._pieces, strict=True)

    def _linear(self, theta: Floats) -> list[_Linear]:
        fixed = self.fixed
        return [
            _Linear(block.y, fixed.weights(block), block.predictor(theta[: fixed.width]))
            for block in fixed.rows.blocks()
        ]

    def _expand(self, linear: list[_Linear], loadings: Floats, u: Floats) -> Expansion:
        cells, size = self.effects.cells, len(loadings)
        shifts = np.dot(loadings, u.take(cells.places))
        scores, curvatures = np.zeros((size, cells.count)), np.zeros((size, size, cells.count))
        loss, by_piece = float(u @ u) / 2, []
        for piece, (y, weights, eta) in zip(self._pieces, linear, strict=True):
            terms = row_terms(self.fixed.loss, eta + piece.spread(shifts), y, weights, loss=True, skew=True)
            loss += float(terms.loss.sum())
            piece.add(scores, terms.score)
            piece.add_outer(curvatures, terms.curvature)
            by_piece.append(terms[1:])
        return Expansion(self.effects, loadings, u, loss, scores, curvatures, by_piece)

    def _deviance_and_score(self, mode: Expansion) -> tuple[float, Floats]:
        loadings, places = mode.loadings, self.effects.cells.places
        covariances = mode.factorised.covariances()
        half_variances = _between(loadings.T, covariances) / 2
        # Each row's pull on its predictor: its own score, less the slope of half of log det H.
        pulls, pull_by_cell = [], np.zeros_like(mode.scores)
        for piece, (score, _, skew) in zip(self._pieces, mode.by_piece, strict=True):
            pulls.append(score - skew * piece.quadratic(half_variances))
            piece.add(pull_by_cell, pulls[-1])
        pull_on_effects = mode.to_effects(pull_by_cell) - mode.u
        # The effects take up part of any change in the predictor, and `given` is what that gives back.
        given = mode.factorised.solve(pull_on_effects)
        shifts = mode.to_cells(given)
        of_coefficients = np.zeros(self.fixed.width)
        for (block, piece), pull, (_, curvature, _) in zip(self._blocks(), pulls, mode.by_piece, strict=True):
            of_coefficients += block.x.cross(pull - curvature * piece.spread(shifts)).finish()
        of_loadings = (
            (pull_by_cell - applied(mode.curvatures, shifts)) @ mode.u.take(places).T
            + mode.scores @ given.take(places).T
            - np.einsum("ijkl,jk->il", _summed_outer(mode.curvatures, covariances), loadings)
        )
        of_parameters = (self.effects.patterns * of_loadings).sum(axis=(1, 2))
        # The last Newton step was not taken, so here is what it would gain.
        gain = float(mode.step @ (2 * pull_on_effects - mode.slope))
        deviance = 2 * mode.loss + mode.factorised.log_determinant - gain
        return deviance, np.concatenate([of_coefficients, of_parameters])

    def _information(self, theta: Floats, mode: Expansion, score: Floats, detail: Detail) -> Floats:
        """Where rough, the coefficients' block leaves out log det H, which matters only in tiny clusters."""
        width = self.fixed.width
        units = np.r_[self.fixed.units, np.ones(len(theta) - width)]
        information = np.zeros((len(theta), len(theta)))
        for k, unit in enumerate(np.diag(units)):
            if detail == "rough" and k < width:
                information[k, :width] = self._held_curvature(mode, unit[:width]) / units[k]
                continue
            moved = theta + _TINY_STEP * unit
            u = mode.u + _TINY_STEP * self.tangent(mode, unit)
            there = self._expand(self._linear(moved), self.effects.loadings(moved[width:]), u)
            information[k] = (score - self._deviance_and_score(there)[1]) / (moved[k] - theta[k])
        information[:width, width:] = information[width:, :width].T
        return (information + information.T) / 2

    def tangent(self, mode: Expansion, direction: Floats) -> Floats:
        """How the mode moves as θ does."""
        width = self.fixed.width
        turn = self.effects.loadings(direction[width:])
        pushed = applied(mode.curvatures, np.dot(turn, mode.u.take(self.effects.cells.places)))
        for (block, piece), (_, curvature, _) in zip(self._blocks(), mode.by_piece, strict=True):
            piece.add(pushed, curvature * block.x.times(direction[:width]))
        by_cell = np.dot(turn.T, mode.scores) - np.dot(mode.loadings.T, pushed)
        return mode.factorised.solve(self.effects.cells.total(by_cell))

    def _held_curvature(self, mode: Expansion, direction: Floats) -> Floats:
        """X'W(X + ZT du/dθ) times a direction of the coefficients."""
        tangent = self.tangent(mode, np.r_[direction, np.zeros(self.effects.parameter_count)])
        shifts, total = mode.to_cells(tangent), np.zeros(len(direction))
        for (block, piece), (_, curvature, _) in zip(self._blocks(), mode.by_piece, strict=True):
            total += block.x.cross(curvature * (block.x.times(direction) + piece.spread(shifts))).finish()
        return total


def _summed_outer(left: Floats, right: Floats) -> Floats:
    """The sum over cells of each entry of one matrix times each of the other."""
    cells = left.shape[-1]
    return (left.reshape(-1, cells) @ right.reshape(-1, cells).T).reshape(*left.shape[:2], *right.shape[:2])
