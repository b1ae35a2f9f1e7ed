from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import fusion
import sim
from sim import strategies
from tests.helpers import feed, remounted, rows_of, tilt_error

TILTED = Rotation.from_rotvec([0.4, -0.9, 1.7])


def final_errors(recording):
    found, true = fusion.strapdown(recording, recording.truth.state(0)).state(-1), recording.truth.state(-1)
    return np.array(
        [
            (found.attitude * true.attitude.inv()).magnitude(),
            np.linalg.norm(found.velocity - true.velocity),
            np.linalg.norm(found.position - true.position),
        ]
    )


@pytest.mark.parametrize(
    "motion", [sim.Coning(0.3, 1.3), sim.Sculling(0.3, 4, 1.3), sim.Pedestrian([sim.Leg(5, 1.2, 1.0)])]
)
def test_measured_order_of_convergence_is_two(motion):
    coarse, fine = (final_errors(sim.record(motion, 4.6, rate)) for rate in (400, 800))
    assert np.log2(coarse / fine).min() > 1.9
    assert fine.max() < 1e-2


@given(strategies.motions(), strategies.time_grids())
def test_converges_on_any_motion_and_uneven_steps(motion, t):
    sim.check_convergence(fusion.strapdown, motion, t, order=2)


@pytest.mark.parametrize("step", [0.001, 0.02, 0.4])  # the series, and the sines beyond it
@pytest.mark.parametrize(
    "motion",
    [
        sim.Rest(TILTED),
        sim.Twist(velocity=(1, -2, 0.5), attitude=TILTED),
        sim.Circle(2.0, 3.0),
        sim.Twist(TILTED.apply([0, 0, 4.0], inverse=True), (1.0, 0.5, -0.2), TILTED, (3, -2, 1)),
    ],
)
def test_constant_readings_integrate_to_rounding(motion, step):
    assert final_errors(sim.record(motion, 8, 1 / step)).max() < 1e-10


def test_one_step_matches_the_ode_of_linearly_changing_readings_to_fourth_order():
    """Without the coning, sculling and slope terms, these errors would be of third order."""
    gyro, accel = np.array([[1.0, -2, 0.5], [-1.5, 1, 2]]), np.array([[3.0, 1, 9], [-2, 4, 12]])
    recording = fusion.Recording([0, 0.002], gyro, accel)
    start = fusion.State(velocity=(1, 2, 3), attitude=TILTED)
    found, solved = fusion.strapdown(recording, start).state(-1), solve_ode(recording, start)
    assert (found.attitude * solved.attitude.inv()).magnitude() < 1e-9
    assert np.abs(found.velocity - solved.velocity).max() < 2e-8
    assert np.abs(found.position - solved.position).max() < 2e-8


def solve_ode(recording, start):
    def slope(t, y):
        w, f = (
            [np.interp(t, recording.t, axis) for axis in one.T] for one in (recording.gyro, recording.accel)
        )
        R = y[:9].reshape(3, 3)
        return np.concatenate([np.cross(R, w).ravel(), R @ f - [0, 0, fusion.GRAVITY], y[9:12]])

    y = np.concatenate([start.attitude.as_matrix().ravel(), start.velocity, start.position])
    for span in zip(recording.t, recording.t[1:], strict=False):
        y = solve_ivp(slope, span, y, "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]
    return fusion.State(recording.t[-1], y[12:], y[9:12], Rotation.from_matrix(y[:9].reshape(3, 3)))


def test_agrees_with_scipy_on_a_noisy_walk():
    recording = sim.walk(6, placement="pocket").between(5, 6)
    start = recording.truth.state(0)
    found, solved = fusion.strapdown(recording, start).state(-1), solve_ode(recording, start)
    assert (found.attitude * solved.attitude.inv()).magnitude() < 1e-8
    assert np.abs(found.vector - solved.vector)[4:].max() < 1e-6


@given(st.floats(-np.pi, np.pi))
def test_turning_the_world_turns_the_track(walk, angle):
    turn, start = Rotation.from_rotvec([0, 0, angle]), walk.truth.state(0)
    turned = fusion.State(0, turn.apply(start.position), turn.apply(start.velocity), turn * start.attitude)
    expected = turn.apply(fusion.strapdown(walk, start).position)
    np.testing.assert_allclose(fusion.strapdown(walk, turned).position, expected, atol=1e-8)


@given(strategies.rotations())
def test_the_sensors_axes_do_not_matter(walk, mount):
    other = remounted(walk, mount)
    expected = fusion.strapdown(walk, walk.truth.state(0)).position
    np.testing.assert_allclose(fusion.strapdown(other, other.truth.state(0)).position, expected, atol=1e-8)


@given(st.integers(1, 7999))
def test_splitting_a_log_changes_nothing(walk, row):
    whole = fusion.strapdown(walk, walk.truth.state(0))
    rest = fusion.strapdown(rows_of(walk, slice(row, None)), whole.state(row))
    np.testing.assert_allclose(rest.position, whole.position[row:], atol=1e-9)


def test_quaternions_stay_unit_for_ten_million_steps():
    rng = np.random.default_rng(0)
    n = 10**6
    recording = fusion.Recording(np.arange(n + 1) / 200, *rng.normal(0, 3, (2, n + 1, 3)))
    state = fusion.State()
    for _ in range(10):
        state.vector[:4] = fusion.strapdown(recording, state).attitude_wxyz[-1]  # not renormalised
    assert abs(np.linalg.norm(state.vector[:4]) - 1) < 1e-14


def test_the_filter_without_aiding_is_strapdown_live_and_in_batch(walk):
    start = walk.truth.state(0).perturbed(np.r_[np.zeros(9), 0.001, 0, -0.002, 0.02, -0.01, 0])
    expected = fusion.strapdown(walk, start).position
    np.testing.assert_allclose(fusion.EKF(initial=start).run(walk).position, expected, atol=1e-9)
    np.testing.assert_allclose(feed(fusion.EKF(initial=start), walk).state.position, expected[-1], atol=1e-9)


def test_known_biases_and_gravity_are_taken_out():
    exact = sim.record(sim.Circle(), 5, gravity=1.62)
    biased = replace(exact, gyro=exact.gyro + np.array([0.01, 0, -0.02]), accel=exact.accel + 0.3)
    start = exact.truth.state(0).perturbed(np.r_[np.zeros(9), 0.01, 0, -0.02, 0.3, 0.3, 0.3])
    found = fusion.strapdown(biased, start, gravity=1.62)
    np.testing.assert_allclose(found.position, exact.truth.position, atol=1e-9)


@given(st.one_of(strategies.rotations(), st.just(Rotation.from_quat([1, 0, 0, 0]))))
def test_levels_itself_in_any_attitude(attitude):
    recording = sim.record(sim.Rest(attitude), 3)
    found = fusion.strapdown(recording)
    assert tilt_error(found, recording.truth).max() < 1e-9
    assert np.abs(found.position).max() < 1e-8


def test_starts_at_the_time_of_the_initial_state():
    recording = sim.record(sim.Circle(), 4)
    start = sim.Circle().at(1.0012).trajectory().state(0)
    found = fusion.strapdown(recording, start)
    assert found.t[0] == pytest.approx(1.005)
    np.testing.assert_allclose(found.position[-1], recording.truth.position[-1], atol=1e-9)
    with pytest.raises(ValueError, match="one clock"):
        fusion.strapdown(recording, fusion.State(t=-100))


@pytest.mark.parametrize(
    ("column", "value", "message"), [("gyro", np.nan, r"gyro\[7\]"), ("t", -1, "backwards")]
)
@pytest.mark.parametrize("estimate", [fusion.strapdown, lambda r, start: fusion.EKF(initial=start).run(r)])
def test_samples_spoiled_after_construction_are_still_refused(estimate, column, value, message):
    recording = sim.record(sim.Rest(), 1)
    getattr(recording, column)[7] = value
    with pytest.raises(ValueError, match=message):
        estimate(recording, fusion.State())
