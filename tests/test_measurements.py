"""Measurements, the gate, and finding a global sensor's frame."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from tests.helpers import feed


class Range(fusion.Measurement):
    def predict(self, state):
        return np.linalg.norm(state.position - [3.0, 4.0, 0.0])


class Height(fusion.Measurement):
    def predict(self, state):
        return state.position[2]


class OwnPosition(fusion.Measurement):
    def predict(self, state):
        return state.position


class BodyVelocity(fusion.Measurement):
    def predict(self, state):
        return state.attitude.apply(state.velocity, inverse=True)


def resting(duration=2, **settings):
    return feed(fusion.EKF(initial=fusion.State(), **settings), sim.record(sim.Rest(), duration, 50))


def test_a_model_needs_only_a_prediction_and_a_noise(walk, pedestrian):
    fixes = sim.position_fixes(walk, sigma=0.5)
    own = OwnPosition(fixes.t, fixes.value, 0.5)
    found, expected = (fusion.EKF(pedestrian).run(walk, [one]) for one in (own, fixes))
    np.testing.assert_allclose(found.position, expected.position, atol=1e-4)


def test_body_velocity_holds_the_track_and_leaves_the_frame_alone(walk):
    truth = walk.truth[::20]
    found = fusion.EKF().run(
        walk, [BodyVelocity(truth.t, truth.attitude.apply(truth.velocity, inverse=True), 0.05)]
    )
    assert not found.anchored
    assert fusion.evaluate(found, walk.truth).ate < 1.0


def test_a_scalar_model_pulls_along_its_gradient():
    ekf = fusion.EKF(initial=fusion.State(covariance=np.eye(15)))
    result = ekf.update(Range(0.0, 4.0, sigma=1.0))
    assert (result.accepted, result.reason, result.nis) == (True, "accepted", pytest.approx(0.5))
    np.testing.assert_allclose(ekf.state.position, [0.3, 0.4, 0], atol=1e-8)


@pytest.mark.parametrize("heading", [0, 1.2, np.pi, -2.3])
@pytest.mark.parametrize("with_prior", [True, False])
def test_fixes_in_any_frame_are_followed_without_a_start_pose(pedestrian, heading, with_prior):
    recording = sim.walk(60, 4) if with_prior else sim.drive(60, 4, imu="phone")
    turn, truth = Rotation.from_rotvec([0, 0, heading]), recording.truth
    far = turn.apply(truth.position) + np.array([5e5, 4e6, 300])
    noise = np.random.default_rng(0).standard_normal(far[::200].shape)
    fixes = fusion.Position(truth.t[::200], far[::200] + noise, 1.0)
    found = fusion.EKF(pedestrian if with_prior else None).run(recording, [fixes])
    assert found.anchored
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, far)).ate < (1.0 if with_prior else 2.0)
    assert (found.attitude[-1] * (turn * truth.attitude[-1]).inv()).magnitude() < np.radians(12)


def test_world_velocity_reveals_the_heading(walk, pedestrian):
    turn, truth = Rotation.from_rotvec([0, 0, 2.8]), walk.truth[::100]
    found = fusion.EKF(pedestrian).run(walk, [fusion.Velocity(truth.t, turn.apply(truth.velocity), 0.1)])
    assert (found.attitude[-1] * (turn * truth.attitude[-1]).inv()).magnitude() < np.radians(10)


def test_velocity_alone_gives_no_origin_so_the_scorer_still_moves_the_start(walk, pedestrian):
    truth = walk.truth
    found = fusion.EKF(pedestrian).run(walk, [fusion.Velocity(truth.t[::100], truth.velocity[::100], 0.1)])
    assert (found.oriented, found.anchored) == (True, False)
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, truth.position + 100)).ate < 1.5


def test_rows_before_a_late_first_fix_are_scored_and_saved_in_its_frame(tmp_path, walk, pedestrian):
    far = fusion.Trajectory(walk.t, walk.truth.position + np.array([5e5, 4e6, 300]))
    found = fusion.EKF(pedestrian).run(walk, [fusion.Position(far.t[650::200], far.position[650::200], 0.5)])
    assert found.outcomes == {"Position": {"accepted": 37}}
    assert np.abs(found.position[:650]).max() < 5  # what a live filter knew
    scores = fusion.evaluate(found, far)
    assert scores.ate < 1
    assert scores.coverage > 0.9
    found.save(tmp_path / "walk.tum")
    np.testing.assert_allclose(
        fusion.Trajectory.load(tmp_path / "walk.tum").position, far.position, atol=4, rtol=0
    )


def test_a_measurement_does_not_follow_the_callers_buffer():
    buffer = np.ones(3)
    fix = fusion.Position(0, buffer, 1)
    buffer[:] = 9
    assert fix.value.tolist() == [[1, 1, 1]]


def test_height_and_zero_velocity_do_not_claim_a_heading():
    t = np.arange(1.0, 5)
    aiding = [Height(t, np.full(4, 120.0), 0.1), fusion.Velocity(t, np.zeros((4, 3)), 0.01)]
    found = fusion.EKF().run(sim.record(sim.Rest(), 5, 50, "phone"), aiding)
    assert not found.anchored
    np.testing.assert_allclose(found.position[-1], [0, 0, 120], atol=0.2)


def test_run_uses_only_what_is_passed(walk, pedestrian):
    with_fixes = replace(walk, measurements=(sim.position_fixes(walk),))
    ekf = fusion.EKF(pedestrian)
    np.testing.assert_array_equal(ekf.run(with_fixes).position, ekf.run(walk).position)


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


def test_times_out_of_reach_are_refused_with_a_reason():
    ekf = resting(5)
    reasons = [ekf.update(fusion.Position(t, [0, 0, 0], 1)).reason for t in (1.9, 2.1, 5.2, 5.3)]
    assert reasons == ["too old", "accepted", "accepted", "ahead of the IMU"]
    assert not fusion.EKF().update(fusion.Position(0, [0, 0, 0], 1)).accepted
    assert not fusion.EKF(initial=fusion.State()).update(fusion.Position(0.1, [0, 0, 0], 1)).accepted


def test_a_fix_between_samples_is_compared_with_the_state_at_its_own_time():
    motion = sim.Circle(50, 20)
    recording = sim.record(motion, 1, 10)
    for t in (0.437, 1.08):
        ekf = feed(fusion.EKF(initial=recording.truth.state(0)), recording)
        assert ekf.update(fusion.Position(t, motion.at(t).position[0], 0.01)).nis < 1e-6


def test_measurements_on_another_clock_are_refused(walk):
    with pytest.raises(ValueError, match="one clock"):
        fusion.EKF().run(walk, [fusion.Position([1.7e9, 1.7e9 + 1], np.zeros((2, 3)), 1)])
    with pytest.raises(TypeError, match=r"fusion\.Measurement"):
        fusion.EKF().run(walk, [(1.0, [0, 0, 0])])


@pytest.mark.parametrize("bad", [np.nan, [1.0, 2.0]])
def test_a_failing_model_leaves_the_state_untouched(bad):
    class Flaky(fusion.Measurement):
        def predict(self, state):
            return bad if state.t > 1.7 else state.position[0]

    ekf = resting()
    before = ekf.state
    with pytest.raises(ValueError, match=r"Flaky\.predict"):
        ekf.update(Flaky([1.5, 2.0], [0.1, 0.1], 1.0))
    np.testing.assert_array_equal(ekf.state.vector, before.vector)
    np.testing.assert_array_equal(ekf.state.covariance, before.covariance)


@pytest.mark.parametrize(
    ("sigma", "variances"),
    [
        (2, [[4, 4, 4], [4, 4, 4]]),
        ([1, 2, 3], [[1, 4, 9], [1, 4, 9]]),
        ([1, 2], [[1, 1, 1], [4, 4, 4]]),
        ([[1, 1, 2], [3, 3, 1]], [[1, 1, 4], [9, 9, 1]]),
    ],
)
def test_sigma_by_component_or_by_sample(sigma, variances):
    fixes = fusion.Position([0, 1], np.zeros((2, 3)), sigma)
    np.testing.assert_array_equal(fixes.cov, [np.diag(row) for row in variances])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"t": 0, "value": [0, np.nan, 0], "sigma": 1}, "finite"),
        ({"t": 0, "value": [0, 0, 0, 0], "sigma": 1}, "4 components"),
        ({"t": [0, 1], "value": np.zeros((3, 3)), "sigma": 1}, "shape"),
        ({"t": [1, 0], "value": np.zeros((2, 3)), "sigma": 1}, "backwards"),
        ({"t": 0, "value": [0, 0, 0]}, "sigma and cov"),
        ({"t": 0, "value": [0, 0, 0], "sigma": 0}, "above zero"),
        ({"t": 0, "value": [0, 0, 0], "sigma": [1, 2]}, "sigma has shape"),
        ({"t": [0, 1, 2], "value": np.zeros((3, 3)), "sigma": [1, 2, 3]}, "per sample or per component"),
        ({"t": 0, "value": [0, 0], "cov": [[1, 2], [2, 1]]}, "positive definite"),
    ],
)
def test_bad_measurements_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fusion.Position(**arguments)
