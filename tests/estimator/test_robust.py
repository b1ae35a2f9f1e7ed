"""The gate, recovery from lock-out, outages and adaptive noise."""

from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from fusion.priors.running import Replay
from tests.helpers import (
    feed,
    resting,
    turned_fixes,
)


def test_fixes_teach_the_priors_errors_and_the_bias_for_an_outage():
    recording = sim.walk(240, 5, 100)
    truth = recording.truth
    end = np.arange(1, 2400) / 10
    velocity = (truth.position_at(end) - truth.position_at(end - 0.1)) / 0.1
    prior = Replay(
        fusion.MeanVelocity(end - 0.1, end, 1.15 * truth.attitude_at(end).apply(velocity, inverse=True), 0.1)
    )
    up_b = truth.attitude[0].apply([0, 0, 0.005], inverse=True)
    recording = replace(recording, gyro=recording.gyro + up_b)
    fixes = sim.position_fixes(recording, sigma=0.5, outages=[(200, 999)])
    found = fusion.EKF(prior, rest=False).run(recording, [fixes])
    assert found.diagnostics.prior_scale[1990] == pytest.approx(0.15, abs=0.04)
    unaided = fusion.align(fusion.EKF(prior, rest=False).run(recording.between(200)), truth)
    errors = [np.linalg.norm((one.position[-1] - truth.position[-1])[:2]) for one in (found, unaided)]
    assert errors[0] < 0.4 * errors[1]


def test_after_a_long_outage_the_fixes_and_the_heading_are_taken_up_again():
    recording = sim.drive(400, 2, 50, "consumer")
    fixes, truth = turned_fixes(recording, 1.0, outages=[(8, 300)])
    found = fusion.EKF().run(recording, [fixes])
    assert fusion.evaluate(found, truth[truth.t > 340]).ate < 2
    assert (found.attitude[-1] * truth.attitude[-1].inv()).magnitude() < 0.25


def test_an_imu_that_is_shaken_harder_than_its_noise_says_does_not_lock_the_fixes_out():
    recording = sim.flight(90, 1, 100)
    shaken = replace(
        recording, accel=recording.accel + np.random.default_rng(0).normal(0, 3, recording.accel.shape)
    )
    found = fusion.EKF().run(shaken, [sim.position_fixes(recording, 5, 0.03)])
    assert found.outcomes["Position"]["accepted"] > 430
    assert fusion.evaluate(found, recording.truth).ate < 0.15


def test_models_that_share_a_name_keep_their_own_gates_and_states(walk):
    t = np.arange(2, 8, 0.1)
    still = fusion.Velocity(t, np.zeros((60, 3)), 0.1, name="gnss")
    jumped = fusion.Position(t, np.full((60, 3), 40.0), 0.1, name="gnss")
    ekf = feed(fusion.EKF(initial=fusion.State()), sim.record(sim.Rest(), 9), [still, jumped])
    assert ekf.diagnostics.sensors["gnss"].counts["recovered"] == 1
    assert ekf.diagnostics.sensors["gnss (2)"].counts == {"accepted": 60}
    changed = fusion.Magnetometer(4.0, [0, 20, -40], declination=0)
    with pytest.raises(ValueError, match="other options"):
        fusion.EKF().run(
            walk, [fusion.Magnetometer(2.0, [0, 20, -40]), fusion.Position(3.0, [1, 2], 1), changed]
        )
    with pytest.raises(TypeError, match="cannot be changed"):
        type("Bent", (fusion.RelativePose,), {"predict": lambda self, state: 0})


@pytest.mark.parametrize(("gate", "limit"), [(0.95, 7.815), (0.999, 16.266)])
def test_the_gate_is_a_probability(gate, limit):
    for nis, passes in ((0.99 * limit, True), (1.01 * limit, False)):
        ekf = fusion.EKF(initial=fusion.State(covariance=np.eye(15)), gate=gate)
        result = ekf.update(fusion.Position(0, [np.sqrt(2 * nis), 0, 0], 1.0))
        assert (result.accepted, result.nis) == (passes, pytest.approx(nis))
        assert ekf.state.position.any() == passes


def test_an_outlier_is_rejected_but_a_lasting_jump_is_followed():
    ekf, reasons = fusion.EKF(initial=fusion.State(), recover_after=2), []
    for k in range(121):
        ekf.predict(k / 10, [0, 0, 0], [0, 0, fusion.GRAVITY])
        if k % 5 == 0:
            jumped = k == 20 or k >= 50
            reasons.append(ekf.update(fusion.Position(k / 10, [40.0 * jumped, 0, 0], 0.2)).reason)
    assert reasons == [
        *["accepted"] * 4,
        "outlier",
        *["accepted"] * 5,
        *["outlier"] * 4,
        "recovered",
        *["accepted"] * 10,
    ]
    np.testing.assert_allclose(ekf.state.position, [40, 0, 0], atol=0.1)
    assert np.linalg.norm(ekf.state.velocity) < 0.1


def test_one_good_sensor_does_not_keep_another_locked_out():
    ekf = resting(0.1, recover_after=0)
    for _ in range(4):
        ekf.update(fusion.Velocity(0.1, [0, 0, 0], 0.1))
        result = ekf.update(fusion.Position(0.1, [30, 0, 0], 0.1))
    assert result.reason == "recovered"
