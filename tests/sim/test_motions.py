"""The motions' derivatives against finite differences, which owe nothing to any integrator."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim

TILTED = Rotation.from_rotvec([0.3, -1.1, 2.0])
ROUTE = [sim.Leg(1), sim.Leg(3, 1.3, 1.0), sim.Leg(2, 0.5, slope=0.6), sim.Leg(2, 0.6, direction=1.5)]
MOTIONS = {
    "rest": sim.Rest(TILTED, (1, 2, 3)),
    "twist": sim.Twist((0.4, -0.7, 0.2), (1, 2, -0.5), TILTED, (1, 2, 3)),
    "slow twist": sim.Twist((0.01, -0.02, 0.01), (1, 2, -0.5), TILTED),
    "circle": sim.Circle(3, 2),
    "coning": sim.Coning(0.6, 1.3),
    "sculling": sim.Sculling(0.3, 2, 1.3),
    "rig": sim.Rig(8, seed=1),
    "vehicle": sim.Vehicle([sim.Leg(3, 4), sim.Leg(5, 8, 1.0, slope=0.05)]),
    "multirotor": sim.Multirotor(sim.Circle(3, 4), duration=8),
    **{name: sim.Pedestrian(ROUTE, placement=name) for name in sim.PLACEMENTS},
}


@pytest.mark.parametrize("name", MOTIONS)
def test_derivatives_match_finite_differences(name):
    t, step = np.linspace(0.01, 7.9, 301), 1e-5
    before, now, after = (MOTIONS[name].at(t + shift) for shift in (-step, 0, step))
    turned = (before.attitude.inv() * after.attitude).as_rotvec()
    np.testing.assert_allclose((after.position - before.position) / (2 * step), now.velocity, atol=1e-7)
    np.testing.assert_allclose((after.velocity - before.velocity) / (2 * step), now.acceleration, atol=1e-5)
    np.testing.assert_allclose(turned / (2 * step), now.angular_rate, atol=1e-6)


def test_rest_reads_gravity_along_up():
    recording = sim.record(sim.Rest(Rotation.from_euler("x", 90, degrees=True)), 1)
    np.testing.assert_allclose(recording.accel, np.tile([0, 9.80665, 0], (201, 1)), atol=1e-14)
    assert not recording.gyro.any()


def test_circle_closes_and_reads_centripetal_force():
    state = sim.Circle(radius=4, speed=2).at([2 * np.pi, 4 * np.pi])
    np.testing.assert_allclose(state.position, [[0, 8, 0], [0, 0, 0]], atol=1e-13)
    np.testing.assert_allclose(state.specific_force(gravity=9), [[0, 1, 9]] * 2, atol=1e-14)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 30])
def test_spline_passes_through_its_poses(count):
    rng = np.random.default_rng(count)
    t, position = rng.uniform(0.5, 1, count).cumsum(), rng.normal(size=(count, 3))
    attitude = Rotation.from_quat(rng.normal(size=(count, 4)))
    state = sim.Spline(t, position, attitude).at(t)
    np.testing.assert_allclose(state.position, position, atol=1e-10)
    assert (state.attitude * attitude.inv()).magnitude().max() < 1e-10


def test_spline_ignores_the_sign_of_a_quaternion():
    t = np.linspace(0, 3, 31)
    xyzw = sim.Circle(1, 1).at(t).attitude.as_quat() * np.resize([1, -1], 31)[:, None]
    rate = sim.Spline(t, np.zeros((31, 3)), Rotation.from_quat(xyzw)).at(t[:-1] + 0.03).angular_rate
    np.testing.assert_allclose(rate, np.tile([0, 0, 1], (30, 1)), atol=1e-6)


def test_replay_smooths_tracking_noise_away():
    exact = sim.record(sim.Circle(2, 1), 10, rate=100)
    noisy = exact.truth.position + np.random.default_rng(0).normal(0, 1e-3, (len(exact), 3))
    motion = sim.replay(fusion.Trajectory(exact.t, noisy, attitude=exact.truth.attitude), cutoff=2)
    assert abs(sim.record(motion, rate=100).accel - exact.accel)[100:-100].max() < 0.1


def test_replay_of_motion_capture_resembles_the_real_imu(data):
    real = fusion.read(sorted((data / "corpus/tyrex/train").glob("*swinging.h5"))[0]).between(20, 50)
    real = real.between(real.truth.t[0], real.truth.t[-1])
    replayed = sim.simulate(sim.replay(real.truth, cutoff=4), real.t).recording
    for name in ("gyro", "accel"):
        error = getattr(replayed, name) - getattr(real, name)
        assert np.median(abs(error)) < 0.3 * getattr(real, name).std(axis=0).mean()


def test_vehicle_rolls_along_its_axis_uphill_and_in_reverse():
    route = [sim.Leg(4), sim.Leg(6, 5, 1.5, slope=0.1), sim.Leg(4), sim.Leg(8, 2, direction=np.pi, slope=0.1)]
    truth = sim.record(sim.Vehicle(route, lean=0, roughness=0)).truth
    velocity = truth.attitude.apply(truth.velocity, inverse=True)
    assert abs(velocity[:, 1:]).max() < 1e-3
    np.testing.assert_allclose([velocity[:, 0].min(), velocity[:, 0].max()], [-2.01, 5.025], atol=0.01)
    assert truth.attitude[-1].as_euler("ZYX")[0] == pytest.approx(1.5, abs=1e-3)


def test_vehicle_leans_out_of_a_turn():
    truth = sim.record(sim.Vehicle([sim.Leg(5, 10, turn=1)], lean=0.01, roughness=0)).truth
    assert truth.attitude[500].apply([0, 1, 0])[2] == pytest.approx(0.02, rel=0.01)  # its left side rises


def test_multirotor_feels_only_drag_in_the_rotors_plane():
    wind = np.array([2, -1, 0.5])
    recording = sim.record(sim.Multirotor(sim.Circle(3, 4), duration=5, drag=0.5, wind=wind), rate=170)
    airspeed = recording.truth.attitude.apply(recording.truth.velocity - wind, inverse=True)
    np.testing.assert_allclose(recording.accel[:, :2], -0.5 * airspeed[:, :2], atol=1e-6)


def test_rig_both_rests_and_turns_far():
    recording = sim.carried_rig(200, seed=1, imu="perfect")
    assert 0.02 < (np.linalg.norm(recording.gyro, axis=1) < 1e-9).mean() < 0.5
    assert (recording.truth.attitude * recording.truth.attitude[0].inv()).magnitude().max() > 2
    assert np.ptp(recording.truth.position, axis=0).max() < 20


@pytest.mark.parametrize("scene", [sim.walk, sim.varied_walk, sim.carried_rig, sim.drive, sim.flight])
def test_scenes_depend_on_the_seed_but_not_on_the_rate_or_imu(scene):
    first, again, other = (scene(10, seed) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.accel, again.accel)
    assert abs(first.truth.position - other.truth.position).max() > 0.01
    slow = scene(10, 3, rate=50, imu="perfect")
    np.testing.assert_allclose(slow.truth.position, first.truth.position[::4], atol=1e-12)
    assert (len(first), len(scene(0.01))) == (2001, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sim.walk(1e9), "limits are"),
        (lambda: sim.drive(60, rate=1e9), "limits are"),
        (lambda: sim.walk(float("nan")), "duration is nan"),
        (lambda: sim.walk(seed=-1), "seed is -1"),
        (lambda: sim.walk(placement="hat"), "choose from held"),
        (lambda: sim.walk(route="maze"), "choose from stroll"),
        (lambda: sim.walk(1, imu="best"), "choose from perfect"),
        (lambda: sim.Pedestrian([]), "route is empty"),
        (lambda: sim.Leg(1, speed=-1), "speed is -1"),
        (lambda: sim.Person(cadence=0), "cadence is 0"),
        (lambda: sim.record(sim.Circle()), "never ends"),
        (lambda: sim.record(sim.Rig(2), 3), "lasts from"),
        (lambda: sim.Rest().at([]), "empty"),
        (lambda: sim.Spline([0], [[0, 0, 0]], Rotation.identity(1)), "at least 2"),
        (lambda: sim.Spline([0, 0], np.zeros((2, 3)), Rotation.identity(2)), "repeats"),
        (lambda: sim.replay(fusion.Trajectory([0, 1], np.zeros((2, 3)))), "no attitude"),
        (lambda: sim.Vehicle([sim.Leg(1, 1, direction=1)]), "wheels roll"),
        (lambda: sim.Multirotor(sim.Twist((3, 0, 0), (0, 5, 0)), 3), "cannot follow"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_import_is_light():
    code = "import sys, sim; sys.exit(bool({'hypothesis', 'matplotlib', 'torch'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
