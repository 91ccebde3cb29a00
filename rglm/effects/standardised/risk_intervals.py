"""Intervals for standardised risks, and for their ratios and differences, from the risks' logits.

The logits are far nearer to normal than the risks. A comparison's limits are the least and the most that it
takes over the two logits' confidence ellipse, so a difference stays within ±1. It then leaves out "no
effect" exactly when the test that the logits are equal rejects.

A risk of 0 or 1 has no logit. It gets that of the same people with half an event and half a non-event
added (Haldane and Anscombe), and its intervals reach to the limit itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from rglm.arrays import Bools, Floats
from rglm.effects.standardised.means import Standardised, is_at_limit
from rglm.inference.intervals.contrasts import critical_values, two_sided_p
from rglm.variance.variance import Variance

# With this many points on the ellipse, a limit errs by a millionth of its interval.
_ANGLES = np.linspace(0, 2 * np.pi, 2048, endpoint=False)


class Compared(NamedTuple):
    """Each risk but the reference against it, as a difference or a log ratio. `p_all`: that all are equal."""

    estimates: Floats
    low: Floats
    high: Floats
    p_values: Floats
    p_all: float


@dataclass(frozen=True)
class Logits:
    """`slopes` are the logits' derivatives in the risks, and `added` the variances of those `at_limit`."""

    risks: Standardised
    values: Floats
    slopes: Floats
    added: Floats
    at_limit: Bools

    @classmethod
    def of(cls, risks: Standardised) -> "Logits":
        known = np.where(risks.assessed, risks.means, 0.5)
        at_limit = is_at_limit(known)
        inside, others = np.where(at_limit, 0.5, known), np.where(at_limit, risks.sizes + 0.5, 1)
        return cls(
            risks,
            np.where(at_limit, np.sign(known - 0.5) * np.log(2 * others), special.logit(inside)),
            np.where(at_limit, 0, 1 / (inside * (1 - inside))),
            np.where(at_limit, 2 + 1 / others, 0),
            at_limit,
        )

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """Of each risk."""
        each = np.eye(len(self.values))
        variance = self._variance(each)
        reach = critical_values(level, variance.degrees_of_freedom(each)) * variance.std_errors(each)
        reach[~self.risks.assessed] = np.nan
        low, high = special.expit([self.values - reach, self.values + reach])
        return np.minimum(low, self.risks.means.clip(0)), np.maximum(high, self.risks.means.clip(max=1))

    def compare(self, reference: int, level: float, *, ratio: bool) -> Compared:
        means, each = self.risks.means, np.eye(len(self.values))
        others = np.delete(np.arange(len(means)), reference)
        # The reference's logit, and then the others' differences from it.
        contrasts = np.vstack([each[reference], each[others] - each[reference]])
        variance, gaps = self._variance(contrasts), contrasts[1:] @ self.values
        # An exposure that is aliased moves no prediction, which is not evidence of no effect.
        moved = variance.covariance.diagonal()[1:] > 0
        estimates = np.where(moved, _effect(means[others], means[reference], ratio), np.nan)
        known = np.flatnonzero(
            self.risks.assessed[others] & self.risks.assessed[reference] & ~np.isnan(estimates)
        )
        # Half an event must not reverse a comparison, or make one of equal risks.
        tested = np.where(np.sign(gaps) == np.sign(estimates), gaps, 0)
        low, high, p_values = np.full((3, len(others)), np.nan)
        for line, df in zip(known, variance.degrees_of_freedom(each[known + 1]), strict=True):
            covariance = variance.covariance[np.ix_(*[[0, line + 1]] * 2)]
            pair = self.values[[reference, others[line]], None] + _ellipse(covariance) * critical_values(
                level, df
            )
            low[line], high[line] = self._extremes(pair, [reference, others[line]], ratio)
            p_values[line] = two_sided_p(tested[line] / np.sqrt(covariance[1, 1]), df)
        # A test of only some levels would pass for one of all.
        complete = len(known) == np.count_nonzero(~np.isnan(estimates))
        p_all = variance.test(tested[known], each[known + 1]).p_value if complete else np.nan
        return Compared(estimates, low, high, p_values, p_all)

    def _variance(self, contrasts: Floats) -> Variance:
        return self.risks.of_functions(contrasts * self.slopes, contrasts * self.added @ contrasts.T)

    def _extremes(self, logits: Floats, pair: list[int], ratio: bool) -> tuple[float, float]:
        risks = special.expit(logits)
        to_limit = np.where(self.at_limit[pair, None], np.rint(self.risks.means[pair, None]), risks)
        effects = [_effect(b, a, ratio) for a in (risks[0], to_limit[0]) for b in (risks[1], to_limit[1])]
        return float(np.nanmin(effects)), float(np.nanmax(effects))


def _ellipse(covariance: Floats) -> Floats:
    """Points one standard error from two logits, given the covariance of the first and their difference."""
    errors = np.sqrt(covariance.diagonal())
    correlation = covariance[0, 1] / errors.prod() if errors.all() else 0.0
    first = errors[0] * np.cos(_ANGLES + np.arccos(np.clip(correlation, -1, 1)))
    return np.array([first, first + errors[1] * np.cos(_ANGLES)])


def _effect(risks: Floats, reference: Floats, ratio: bool) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(risks / reference) if ratio else risks - reference)
