"""The filter knows a sensor only by what it observes, so equal models give equal tracks."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import learned
import sim
from fusion.measurements.observability import observed_by
from tests.helpers import feed

ARM, BEACONS = (0.3, -0.1, 0.2), np.array([[-30.0, -30, 4], [30, -30, 0], [0, 35, 4], [20, 20, 0]])
TURN = Rotation.from_rotvec([0, 0, 2.2])


class Own(fusion.Measurement):
    """A user's model that predicts what a built-in one does, and declares nothing but its states."""

    def __init__(self, built_in):
        super().__init__(built_in.t, built_in.value, cov=built_in.cov, name=built_in.name)
        self.built_in, self.states = built_in, built_in.states

    def predict(self, state):
        return self.built_in.predict(state)

    def residual(self, measured, predicted):
        return self.built_in.residual(measured, predicted)


@pytest.fixture(scope="module")
def drive():
    """It parks first, so that rest and the wait for motion play their parts."""
    route = [sim.Leg(5), sim.Leg(5, 3.0), sim.Leg(8, 3.0, 1.5)]
    return sim.with_magnetometer(sim.record(sim.Vehicle(route, response=1.0), None, 50, "phone"))


def sensors_of(drive):
    truth, rng = drive.truth[3::25], np.random.default_rng(0)
    t, place, attitude = truth.t, TURN.apply(truth.position) + 7, TURN * truth.attitude

    def noisy(values, sigma):
        return values + rng.normal(0, sigma, np.shape(values))

    speed = noisy(truth.attitude.apply(truth.velocity, inverse=True), 0.05)
    distances = [noisy(np.linalg.norm(place - beacon, axis=1), 0.1) for beacon in BEACONS]
    field = fusion.Magnetometer(t, drive.mag[3::25], distortion=2.0)
    return {
        "position": [fusion.Position(t, noisy(place, 0.5), 0.5, lever_arm=ARM)],
        "horizontal position": [fusion.Position(t, noisy(place[:, :2], 0.5), 0.5)],
        "velocity": [fusion.Velocity(t, noisy(TURN.apply(truth.velocity), 0.1), 0.1)],
        "pose": [fusion.Pose(t, noisy(place, 0.05), attitude, 0.05)],
        "heading": [fusion.Heading(t, noisy(attitude.as_euler("ZYX")[:, 0], 0.05), 0.05)],
        "ranges": [fusion.Range(t, one, 0.1, beacon=at) for one, at in zip(distances, BEACONS, strict=True)],
        "barometer": [fusion.Barometer(t, noisy(place[:, 2] + 400, 0.3))],
        "body velocity": [fusion.BodyVelocity(t, speed, 0.05)],
        "wheels": [fusion.WheelSpeed(t, speed[:, 0], 0.05), fusion.NoSideSlip(t)],
        "stops": [fusion.ZeroVelocity(t[:8]), fusion.ZeroRate(t[:8])],
        "magnetometer": [field],
        "compass": [fusion.Magnetometer(t, field.value, distortion=2.0, declination=0.4)],
    }


NAMES = (
    "position,horizontal position,velocity,pose,heading,ranges,barometer,body velocity,wheels,stops,"
    "magnetometer,compass"
)


@pytest.mark.parametrize("name", NAMES.split(","))
def test_a_users_model_gives_the_track_of_the_built_in_one_that_it_equals(drive, name):
    series = sensors_of(drive)[name]
    start = drive.truth.state(100)
    assert [observed_by(Own(one[:1]), start) for one in series] == [one.observes for one in series]
    ekf = fusion.EKF(planar=name == "position")
    expected, found = ekf.run(drive, series), ekf.run(drive, map(Own, series))
    np.testing.assert_allclose(found.position, expected.position, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(found.position_cov, expected.position_cov, rtol=1e-3, atol=1e-4)
    assert found.outcomes == expected.outcomes
    assert (found.anchored, found.oriented) == (expected.anchored, expected.oriented)


def test_a_users_body_velocity_does_not_throw_the_track_about():
    class Doppler(fusion.Measurement):
        def predict(self, state):
            return state.attitude.apply(state.velocity, inverse=True)

    recording = sim.walk(60, 1, 50)
    truth = recording.truth[::25]
    speed = truth.attitude.apply(truth.velocity, inverse=True) + np.random.default_rng(0).normal(
        0, 0.1, (121, 3)
    )
    found, expected = (
        fusion.EKF().run(recording, [kind(truth.t, speed, 0.1)]) for kind in (Doppler, fusion.BodyVelocity)
    )
    np.testing.assert_allclose(found.position, expected.position, atol=1e-5)


def test_landmarks_tell_the_heading_without_motion():
    class Landmark(fusion.Measurement):
        def predict(self, state):
            return state.attitude.apply(self.place - state.position, inverse=True)

    still, seen = sim.record(sim.Rest(TURN), 6, 50, "phone"), []
    for place in BEACONS[:2]:
        seen.append(Landmark(np.arange(1.5, 6, 0.5), np.tile(TURN.inv().apply(place), (9, 1)), 1.0))
        seen[-1].place = place
    found = fusion.EKF().run(still, seen)
    assert (found.attitude[-1] * TURN.inv()).magnitude() < 0.02
    assert np.linalg.norm(found.position[-1]) < 0.5


@pytest.mark.parametrize("name", ["pedestrian", "lightnit-s"])
def test_a_priors_intervals_give_the_priors_track(tmp_path, name):
    recording, prior = sim.walk(12, 2, 100), learned.load(name)
    given = prior.open().push(recording.t, recording.gyro, recording.accel)
    errors = fusion.PriorErrors(white_share=0.4, scale=0.2)
    rebuilt = fusion.MeanVelocity(given.start, given.end, given.velocity, cov=given.cov, errors=errors)
    replace(recording, measurements=(rebuilt,)).save(tmp_path / "log.h5")
    (rebuilt,), fixes = fusion.read(tmp_path / "log.h5").measurements, sim.position_fixes(recording, 0.7)
    for intervals, smooth in ((given, False), (rebuilt, False), (rebuilt, True)):
        expected = fusion.EKF(prior, noise="phone", prior_errors=intervals.errors).run(
            recording, [fixes], smooth=smooth
        )
        found = fusion.EKF(noise="phone").run(recording, [fixes, intervals], smooth=smooth)
        np.testing.assert_allclose(found.position, expected.position, atol=1e-6)
        np.testing.assert_allclose(found.position_cov, expected.position_cov, atol=1e-6)
    expected = fusion.EKF(prior, prior_errors=errors).run(recording, [fixes])
    for delay in (0.0, 0.35):
        live = feed(fusion.EKF(noise="phone"), recording, [fixes, rebuilt], [0.0, delay]).state
        np.testing.assert_allclose(live.position, expected.position[-1], atol=1e-6)


def test_one_sensor_may_read_one_axis_at_a_time(drive):
    class Coordinate(fusion.Measurement):
        def predict(self, state):
            return state.position[self.axis]

    truth, series = drive.truth[::10], []
    for axis in (2, 0, 1):
        series.append(Coordinate(truth.t, truth.position[:, axis] + 1000, 0.1))
        series[-1].axis = axis
    found = fusion.EKF().run(drive, series)
    assert found.anchored
    np.testing.assert_allclose(found.position[-1], truth.position[-1] + 1000, atol=0.2)


def test_a_model_that_reads_other_than_zero_at_rest_allows_rest():
    class Tachometer(fusion.Measurement):
        def predict(self, state):
            return 2.5 + 0.1 * state.attitude.apply(state.velocity, inverse=True)[0]

    volts = Tachometer(np.arange(1, 100) / 10, np.full(99, 2.5), 0.005)
    assert np.abs(fusion.EKF().run(sim.record(sim.Rest(), 10, 50, "consumer"), [volts]).position).max() < 0.2


def test_an_unknown_offset_is_not_taken_for_motion():
    class Pitot(fusion.Measurement):
        states = {"offset": fusion.AddedState(0.0, sigma=3.0)}  # noqa: RUF012

        def predict(self, state):
            return state.attitude.apply(state.velocity, inverse=True)[0] + state.added["offset"]

    parked, speeds = (
        sim.record(sim.Rest(), 10, 50, "consumer"),
        Pitot(np.arange(1, 100) / 10, [3.0] * 99, 0.2),
    )
    assert np.abs(fusion.EKF(rest=True).run(parked, [speeds]).position[-1]).max() < 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_a_model_need_be_defined_only_near_the_state(sign):
    class Sonar(fusion.Measurement):
        states = {"gain": fusion.AddedState(0.05, sigma=1.0)}  # noqa: RUF012

        def predict(self, state):
            return np.log(state.added["gain"]) + math.sqrt(0.1 + sign * state.position[2])

    reading = Sonar(0.0, np.log(0.05) + math.sqrt(0.1), 0.1)
    assert fusion.EKF(initial=fusion.State()).update(reading).accepted


def test_intervals_between_ticks_are_fused_once_beside_a_prior_and_late_fixes(tmp_path):
    recording, prior = sim.walk(6, 1, 100), fusion.WindowPrior(lambda windows: windows[:, :2, 0], stride=10)
    end = np.arange(1, 84) * 0.07 + 0.003  # no ties, whose order would be that of arrival
    given = fusion.MeanVelocity(end - 0.07, end, np.zeros((83, 3)), 2.0, errors=fusion.PriorErrors())
    aiding = [given, sim.position_fixes(recording, 4)[:-1]]
    ekf = feed(fusion.EKF(prior), recording.between(end=0.5), [one[one.t <= 0.5] for one in aiding])
    ekf.save(tmp_path / "filter.h5")
    ekf = fusion.EKF.load(tmp_path / "filter.h5", prior)
    ekf.update(early := fusion.Position(0.001, recording.truth.position[0], 2.0))
    feed(ekf, recording.between(0.501), [one[one.t > 0.5] for one in aiding], [0.0, 0.125])
    batch = ekf.run(recording, [*aiding, early])
    assert str(ekf.diagnostics) == str(batch.diagnostics).partition("\nheading known")[0]
    np.testing.assert_allclose(ekf.state.position, batch.position[-1], atol=1e-6)
