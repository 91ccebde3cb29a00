"""A sample that misleads costs a large fit some passes, and never its answer."""

from dataclasses import replace

import numpy as np
import pytest

from rglm import binomial, glm
from rglm.engine.optimise import search
from rglm.engine.optimise.control import Control
from rglm.engine.optimise.pilot import guided_ascent, pilot_fit
from rglm.engine.optimise.search import Search


@pytest.fixture(scope="module")
def solution(cohort):
    return glm("y ~ x + a + region", binomial, cohort).solution


def searched(solution, pilot, *, remote):
    plain = replace(solution.plain, terrain=replace(solution.plain.terrain, remote=remote))
    return Search(plain, plain, solution.maximum.neutral, Control(), lambda theta: None, pilot).run()


def assert_same(found, expected):
    assert found.converged
    np.testing.assert_allclose(found.theta, expected.theta, atol=1e-8)
    np.testing.assert_allclose(found.covariance, expected.covariance, rtol=1e-6, atol=1e-12)


def sample(solution, kind):
    frame = solution.plain.rows.frame[::17]
    outcomes = {
        "fair": frame.response,
        "reversed": 1 - frame.response,
        "separated": 1.0 * (frame.variables["x"] > 50),
        "without events": 0 * frame.response,
    }
    return replace(frame, response=outcomes[kind])


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("kind", ["fair", "reversed", "separated", "without events"])
def test_any_sample_leads_to_the_same_maximum(solution, kind, remote):
    assert_same(searched(solution, sample(solution, kind), remote=remote), solution.maximum)


def test_a_sample_that_cannot_be_fitted_gives_the_neutral_start(solution):
    pilot = sample(solution, "fair")
    pilot = replace(pilot, offset=np.full(pilot.size, np.nan))
    theta, factor = pilot_fit(solution.plain, pilot, solution.maximum.neutral)
    assert factor is None
    np.testing.assert_array_equal(theta, solution.maximum.neutral)
    assert_same(searched(solution, pilot, remote=True), solution.maximum)


def test_guided_steps_from_an_invalid_start_claim_nothing(solution):
    start = np.full_like(solution.maximum.theta, np.inf)
    ascent = guided_ascent(solution.plain, sample(solution, "fair"), start)
    assert not ascent.converged
    assert ascent.iterations == 0


def test_a_start_from_the_sample_that_leads_nowhere_is_replaced(solution, monkeypatch):
    monkeypatch.setattr(search, "pilot_fit", lambda plain, pilot, neutral: (neutral * np.nan, None))
    assert_same(searched(solution, sample(solution, "fair"), remote=False), solution.maximum)
