"""The smoother."""

import numpy as np
import pytest

import fusion
import sim
from tests.helpers import (
    rows_of,
    slow_robot,
    turned_fixes,
)


def test_the_smoother_matches_least_squares_on_a_linear_problem():
    """With attitude and biases known, each axis is a cart that white noise pushes."""
    rng, t, density = np.random.default_rng(0), np.arange(1001) / 100, 0.3
    recording = fusion.Recording(t, np.zeros((1001, 3)), np.tile([0, 0, fusion.GRAVITY], (1001, 1)))
    covariance = np.diag(np.repeat([0, 1.0, 4.0, 0, 0], 3))
    fixes = fusion.Position(t[[130, 377, 400, 910]], rng.normal(0, 2, (4, 3)), 0.5)
    ekf = fusion.EKF(
        initial=fusion.State(covariance=covariance), noise=fusion.ImuNoise(0, density, 0, 0), gate=1
    )
    found = ekf.run(recording, [fixes], smooth=True)

    def prior_cov(a, b):
        low, high = np.minimum.outer(a, b), np.maximum.outer(a, b)
        return 4 + low * high + density**2 * low**2 * (3 * high - low) / 6

    weights = prior_cov(t, fixes.t) @ np.linalg.inv(prior_cov(fixes.t, fixes.t) + 0.25 * np.eye(4))
    np.testing.assert_allclose(found.position, weights @ fixes.value, atol=0.01)
    variance = np.diag(prior_cov(t, t) - weights @ prior_cov(fixes.t, t))
    np.testing.assert_allclose(found.position_cov[::50, 0, 0], variance[::50], rtol=0.01)


@pytest.mark.parametrize("kind", ["walk", "drive", "wheels"])
def test_smoothing_beats_filtering_from_the_first_row_and_is_honest(pedestrian, kind):
    recording = sim.walk(90, 4, 100) if kind == "walk" else sim.drive(90, 4, 100)
    fixes, truth = turned_fixes(recording, 2.9, outages=[(0, 3), (40, 60)])
    speeds = sim.wheel_odometry(recording) if kind == "wheels" else None
    wheels = [fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t)] if speeds else []
    ekf = fusion.EKF(pedestrian if kind == "walk" else None)
    filtered, smoothed = (ekf.run(recording, [fixes, *wheels], smooth=smooth) for smooth in (False, True))
    scores = fusion.evaluate(smoothed, truth)
    assert scores.ate < 0.6 * fusion.evaluate(filtered, truth).ate
    assert scores.coverage > 0.8
    assert (smoothed.attitude * truth.attitude.inv()).magnitude().max() < 0.25
    assert np.abs(np.diff(smoothed.position, axis=0) - 0.01 * smoothed.velocity[1:]).max() < 0.005


def test_smoothing_crosses_gaps_and_takes_the_shortest_logs(walk, pedestrian):
    broken = rows_of(walk, (walk.t < 14) | (walk.t > 17))
    found = fusion.EKF(pedestrian).run(broken, [sim.position_fixes(walk, sigma=0.3)], smooth=True)
    assert fusion.evaluate(found, walk.truth[np.isin(walk.t, broken.t)]).ate < 0.3
    for count in (1, 2, 150):
        assert np.isfinite(fusion.EKF().run(rows_of(walk, slice(count)), smooth=True).position).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rest", [False, None])
def test_smoothing_after_a_long_wait_is_no_worse_than_filtering(seed, rest):
    recording, wheels = slow_robot([(60,), (30, 1.0), (10, 1.0, 1.5), (30, 1.0)], seed)
    fixes, truth = turned_fixes(recording, 2.0, seed=seed)
    ekf, moving = fusion.EKF(rest=rest), truth[truth.t > 62]
    filtered, smoothed = (ekf.run(recording, [fixes, *wheels], smooth=smooth) for smooth in (False, True))
    assert fusion.evaluate(smoothed, moving).ate < fusion.evaluate(filtered, moving).ate
    assert (smoothed.attitude_at(moving.t) * moving.attitude.inv()).magnitude().max() < 0.2
