"""The body that the IMU is mounted on, planar mode, and the odometry frame."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks import consistency
from tests.helpers import (
    feed,
)

MOUNTING = fusion.Mounting(Rotation.from_euler("ZYX", [90, 0, 180], degrees=True), (1.5, -0.4, 0.6))


def mounted_drive(duration=60, **errors):
    """The IMU's recording, and the body's truth."""
    body = sim.drive(duration, 1, 100, "perfect")
    truth, R = body.truth, MOUNTING.rotation
    swing = np.cross(body.gyro, MOUNTING.offset)
    accel = body.accel + np.cross(body.gyro, swing) + np.gradient(swing, body.t, axis=0)
    errors = sim.record(sim.Rest(), duration, 100, "phone", **errors)
    imu = fusion.Recording(
        body.t,
        R.apply(body.gyro, inverse=True) + errors.gyro,
        R.apply(accel, inverse=True) + errors.accel - [0, 0, fusion.GRAVITY],
    )
    speeds = sim.wheel_odometry(body, scale=0)
    return imu, truth, [fusion.WheelSpeed(speeds.t, speeds.value, 0.05), fusion.NoSideSlip(speeds.t)]


def test_a_mounted_imu_gives_the_bodys_track():
    recording, truth, wheels = mounted_drive()
    ekf = fusion.EKF(mounting=MOUNTING, noise="phone", rest=True)
    found = ekf.run(recording, wheels)
    body = found.of_body()
    np.testing.assert_allclose(body.position[0], 0, atol=0.05)
    assert fusion.evaluate(body, truth).ate < 4
    slip = body.attitude.apply(body.velocity, inverse=True)[:, 1]
    assert np.abs(slip).max() < 0.15 < np.abs(body.attitude.apply(found.velocity, inverse=True)[:, 1]).max()
    by_the_log = fusion.EKF(noise="phone", rest=True).run(replace(recording, mounting=MOUNTING), wheels)
    np.testing.assert_array_equal(by_the_log.position, found.position)
    state = feed(ekf, recording, wheels).state
    np.testing.assert_allclose(state.body.position, body.position[-1], atol=1e-6)
    np.testing.assert_allclose(
        state.body.attitude.apply(MOUNTING.offset), state.position - state.body.position
    )


def test_the_bodys_covariance_follows_central_differences():
    state = fusion.State(0, (1, 2, 3), (1, -1, 0), Rotation.from_rotvec([0.3, 1, -2]), covariance=np.eye(15))
    state.mounting, state.gyro = MOUNTING, np.array([0.3, -0.2, 0.9])
    columns = [
        consistency.error_of(state.perturbed(-e).body, state.perturbed(e).body) for e in 1e-6 * np.eye(15)
    ]
    J = np.column_stack(columns) / 2e-6
    np.testing.assert_allclose(state.body.covariance, J @ J.T, atol=1e-7)


def test_planar_mode_stays_on_the_floor_whatever_the_fixes_say_of_height():
    recording = sim.record(sim.Circle(10, 2), 60, 100, "consumer")
    fixes = sim.position_fixes(recording, sigma=0.3)
    fixes.value[:, 2] += 100 + 20 * np.sin(fixes.t)
    found = fusion.EKF(planar=True).run(recording, [fixes, fusion.Barometer(fixes.t, fixes.t)])
    assert np.abs(found.position[:, 2]).max() < 0.05
    assert found.outcomes["Position"]["accepted"] >= 59
    assert fusion.evaluate(found, recording.truth[1000:]).ate < 0.6


def test_odometry_never_jumps_though_the_map_pose_does():
    recording, truth, wheels = mounted_drive(40)
    turn, rng = Rotation.from_rotvec([0, 0, 2.5]), np.random.default_rng(0)
    fixes = fusion.Position(
        truth.t[500::100], turn.apply(truth.position[500::100]) + 900 + rng.normal(0, 2, (36, 3)), 2
    )
    ekf, states = fusion.EKF(mounting=MOUNTING), []
    feed(ekf, recording, [*wheels, fixes], [0, 0, 0.7], lambda _: states.append(ekf.odometry))
    live = fusion.Trajectory(
        recording.t, *([getattr(one, key) for one in states] for key in ("position", "velocity")),
        Rotation.concatenate([one.attitude for one in states]),
    )  # fmt: skip
    batch = ekf.run(recording, [*wheels, fixes], odometry=True)
    for track in (live[110:], batch.odometry[110:]):
        assert np.abs(np.diff(track.position, axis=0) - 0.01 * track.velocity[:-1]).max() < 1e-3
        assert np.abs((track.attitude[1:] * track.attitude[:-1].inv()).as_rotvec()[:, 2]).max() < 0.01
    assert np.abs(np.diff(batch.position, axis=0)).max() > 800
    rotation, shift = ekf.map_from_odom
    np.testing.assert_allclose(rotation.apply(ekf.odometry.position) + shift, ekf.state.position)


@pytest.mark.parametrize("smooth", [False, True])
def test_the_gyros_bias_does_not_swing_the_body(smooth):
    still = sim.record(sim.Rest(), 10, 50)
    recording = replace(still, gyro=still.gyro + np.array([0, 0, 0.03]))
    ekf = fusion.EKF(mounting=fusion.Mounting(offset=(1, 0, 0)), rest=True)
    body = ekf.run(recording, smooth=smooth, odometry=True).of_body()
    assert np.abs(body.velocity[150:]).max() < 1e-3
    np.testing.assert_allclose(
        body.odometry[-1:].velocity[0], feed(ekf, recording).odometry.body.velocity, atol=1e-9
    )
