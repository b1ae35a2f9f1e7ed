"""The stationarity detector and its updates."""

from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from tests.helpers import (
    TURNED,
    feed,
    slow_robot,
)


def test_rest_reveals_the_gyro_bias_that_drifts_the_heading(pedestrian):
    recording = sim.record(sim.Rest(), 15, 100, "phone")
    ekf = feed(fusion.EKF(pedestrian), replace(recording, gyro=recording.gyro + np.array([0, 0, 0.01])))
    assert ekf.state.gyro_bias[2] == pytest.approx(0.01 + recording.gyro[:, 2].mean(), rel=0.1)
    assert np.linalg.norm(ekf.state.position) < 0.1


@pytest.mark.parametrize("smooth", [False, True])
def test_wheels_at_a_steady_speed_keep_their_scale_and_the_bias_is_read_while_parked(smooth):
    recording, wheels = slow_robot([(10,), (400, 0.5)])
    found = fusion.EKF().run(recording, wheels, smooth=smooth)
    assert np.linalg.norm(found.velocity[-2000:], axis=1).mean() == pytest.approx(0.5, rel=0.01)
    assert fusion.evaluate(found, recording.truth).ate < 10


def test_a_slow_turn_on_the_spot_or_a_creep_is_not_rest():
    recording, wheels = slow_robot([(10,), (10, 0.5), (30, 0, 0.9), (10, 0.5)])
    found = fusion.align(fusion.EKF().run(recording, wheels), recording.truth)
    assert (found.attitude[-1] * recording.truth.attitude[-1].inv()).magnitude() < 0.1
    recording, wheels = slow_robot([(10,), (60, 0.03)], sigma=0.01)
    assert np.linalg.norm(fusion.EKF().run(recording, wheels).position[-1]) == pytest.approx(1.8, rel=0.1)


def test_ten_minutes_at_rest_stay_put(pedestrian):
    recording = sim.record(sim.Rest(TURNED), 600, 100, "phone")
    for ekf in (fusion.EKF(pedestrian), fusion.EKF(rest=True)):
        assert np.linalg.norm(ekf.run(recording).position, axis=1).max() < 0.1
    np.testing.assert_allclose(fusion.rest_periods(recording), [[0, 600]], atol=0.2)


def test_a_smooth_cruise_is_not_taken_for_rest():
    recording = sim.record(sim.Twist(velocity=(2, 0, 0)), 30, 100, "phone")
    t = np.arange(0, 30, 0.1)
    found = fusion.EKF(rest=True).run(
        recording, [fusion.WheelSpeed(t, np.full(300, 2.0), 0.05), fusion.NoSideSlip(t)]
    )
    assert found.position[-1, 0] == pytest.approx(60, rel=0.03)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0), (-0.6, -0.8, 0), (0, 0, 1)])
@pytest.mark.parametrize("rate", [5, 50])
def test_a_creep_in_any_direction_is_not_rest(direction, rate):
    still = sim.record(sim.Rest(), 40, 50, "phone")
    speed = np.outer(0.05 * np.clip((still.t - 5) / 4, 0, 1), direction)
    recording = replace(still, accel=still.accel + np.gradient(speed, still.t, axis=0))
    read = (speed + np.random.default_rng(0).normal(0, 0.01, speed.shape))[:: 50 // rate]
    found = fusion.EKF().run(recording, [fusion.BodyVelocity(still.t[:: 50 // rate], read, 0.01)])
    np.testing.assert_allclose(found.position[-1], 1.65 * np.array(direction), atol=0.1)
    assert found.diagnostics.sensors["rest"].counts["accepted"] > 20


def test_rest_is_no_longer_assumed_once_the_wheels_have_fallen_silent():
    recording = sim.record(sim.Twist(velocity=(0.05, 0, 0)), 40, 50, "industrial")
    ekf = feed(
        fusion.EKF(noise="industrial"), recording, [fusion.BodyVelocity([1.5, 2], [[0.0, 0, 0]] * 2, 0.5)]
    )
    assert not ekf.at_rest
    assert ekf.diagnostics.sensors["rest"].counts.total() < 110


def test_a_parked_start_is_rest_as_soon_as_a_slow_prior_speaks():
    prior = fusion.WindowPrior(lambda windows: np.zeros((len(windows), 2)))
    for seed in range(4):
        recording = sim.record(sim.Rest(), 1.25, 100, "consumer", seed)
        assert feed(fusion.EKF(prior), recording).at_rest
