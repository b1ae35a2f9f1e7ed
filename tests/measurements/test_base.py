"""What all measurements share, and models of a user's own."""

import numpy as np
import pytest

import fusion
import sim
from tests.helpers import (
    feed,
    resting,
)


class Range(fusion.Measurement):
    def predict(self, state):
        return np.linalg.norm(state.position - [3.0, 4.0, 0.0])


class OwnPosition(fusion.Measurement):
    def predict(self, state):
        return state.position


class BodyVelocity(fusion.Measurement):
    def predict(self, state):
        return state.attitude.apply(state.velocity, inverse=True)


def test_a_subclass_that_changes_the_model_is_obeyed():
    class Shifted(fusion.Position):
        def predict(self, state):
            return super().predict(state) + 5

    ekf = fusion.EKF(initial=fusion.State(covariance=np.eye(15)))
    assert ekf.update(Shifted(0.0, [5, 5, 5], 1.0)).nis == pytest.approx(0)


def test_a_model_may_add_states_of_its_own(walk, pedestrian):
    class BiasedHeight(fusion.Measurement):
        states = {"bias": fusion.AddedState(0.0, sigma=2.0), "gain": fusion.AddedState(1.0, sigma=0.1)}  # noqa: RUF012

        def predict(self, state):
            return state.added["gain"] * state.position[0] + state.added["bias"]

    truth = walk.truth[::100]
    reading = BiasedHeight(truth.t, 1.05 * truth.position[:, 0] + 0.7, 0.05)
    sim.check_jacobian(reading)
    ekf = fusion.EKF(pedestrian, initial=walk.truth.state(0))
    state = feed(ekf, walk, [fusion.Position(truth.t, truth.position, 0.05), reading]).state
    assert (state.added["bias"][0], state.added["gain"][0]) == pytest.approx((0.7, 1.05), abs=0.02)
    assert state.cov("bias")[0, 0] < 0.05**2
    assert state.cov("bias", "position").shape == (1, 3)


def test_too_many_states_or_sensors_are_refused_and_change_nothing():
    class Greedy(fusion.Measurement):
        states = {"many": fusion.AddedState(np.zeros(41), 1.0)}  # noqa: RUF012

        def predict(self, state):
            return state.added["many"].sum()

    ekf = feed(fusion.EKF(initial=fusion.State()), sim.record(sim.Rest(), 1))
    with pytest.raises(ValueError, match="room for 40"):
        ekf.update(Greedy(1.0, 0.0, 1.0))
    assert not ekf.state.added
    with pytest.raises(ValueError, match="one name too many"):
        for k in range(65):
            ekf.update(fusion.Position(1.0, [0, 0, 0], 1.0, name=f"fix {k}"))
    assert len(ekf.diagnostics.sensors) == 64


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


def test_a_measurement_does_not_follow_the_callers_buffer():
    buffer = np.ones(3)
    fix = fusion.Position(0, buffer, 1)
    buffer[:] = 9
    assert fix.value.tolist() == [[1, 1, 1]]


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


def test_the_filters_own_states_take_none_of_the_sensors_room(pedestrian):
    class Greedy(fusion.Range):
        states = {"many": fusion.AddedState(np.zeros(29), 1.0)}  # noqa: RUF012

    beacons = [[9, 0, 3], [0, 9, 3], [-9, 0, 3]]
    ranges = Greedy([0.5] * 3, np.linalg.norm(beacons, axis=1), 0.1, beacon=beacons)
    assert fusion.EKF(pedestrian, planar=True).run(sim.record(sim.Rest(), 1), [ranges]).anchored
