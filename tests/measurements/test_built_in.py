"""Each built-in model: its Jacobian, its consistency, and what it is for."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks import aiding, sensors
from tests.helpers import (
    TURNED,
    feed,
    yaw_error,
)

ARM = (0.4, -0.2, 0.7)


ZURICH = (47.37, 8.54, 408.0)


MODELS = [
    fusion.Position(0, [1, 2, 3], 1, lever_arm=ARM),
    fusion.Position(0, [1, 2], 1, lever_arm=ARM),
    fusion.Gnss(0, ZURICH, 1, lever_arm=ARM).local(ZURICH),
    fusion.GnssVelocity.from_course(0, 3, 45, 0.1, lever_arm=ARM),
    fusion.Velocity(0, [1, 2, 3], 1, lever_arm=ARM),
    fusion.Pose(0, [1, 2, 3], TURNED, 0.1, lever_arm=ARM),
    fusion.RelativePose(0, 1, [1, 2, 3], TURNED, 0.1, lever_arm=ARM),
    fusion.Heading(0, 3.1, 0.1),
    fusion.Magnetometer(0, [5, 20, -40]),
    fusion.Magnetometer(0, [5, 20, -40], declination=0.3),
    fusion.Barometer(0, 400, lever_arm=ARM),
    fusion.BodyVelocity(0, [1, 2, 3], 0.1, lever_arm=ARM, scale=0.1),
    fusion.BodyVelocity(0, [1, 2], 0.1),
    fusion.WheelSpeed(0, 1, 0.1, lever_arm=ARM),
    fusion.NoSideSlip(0, lever_arm=ARM),
    fusion.Range(0, 5, 0.1, beacon=(1, 2, 3), lever_arm=ARM),
    fusion.ZeroVelocity(0, lever_arm=ARM),
    fusion.ZeroRate(0),
]


@pytest.fixture(scope="module")
def drifting():
    """Two minutes in which the gyro's bias turns the heading by 70°."""
    recording = sim.walk(120, 2, 100)
    up_b = recording.truth.attitude[0].apply([0, 0, 1.0], inverse=True)
    return replace(recording, gyro=recording.gyro + 0.01 * up_b)


def drift_with(pedestrian, recording, *aiding):
    found = fusion.EKF(pedestrian, rest=False).run(recording, aiding)
    return found, yaw_error(fusion.align(found, recording.truth).attitude[-1], recording.truth.attitude[-1])


def test_on_real_validation_data(data, pedestrian):
    ratios = [
        ours / theirs
        for case in ("magnetometer", "outliers")
        for *_, ours, theirs in aiding.CASES[case](pedestrian, "val")
    ]
    assert ratios[0] < 0.75
    assert ratios[1] < 1.1
    horizontal, _, tilt = (row[3] for row in aiding.drone(None, "val"))
    assert horizontal < 0.11
    assert tilt < 1


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_jacobian(model):
    sim.check_jacobian(model)


@pytest.mark.parametrize("name", sensors.SENSORS)
def test_the_covariance_is_neither_too_small_nor_too_large(name):
    for statistic, (mean, low, high) in sensors.monte_carlo(name, runs=30).items():
        assert low < mean < high, statistic


@pytest.mark.parametrize("misjudged", [0.6, 1.6])
def test_a_misjudged_noise_fails_that_test(misjudged):
    mean, low, high = sensors.monte_carlo("wheel speed", runs=5, misjudged=misjudged)["NIS"]
    assert not low < mean < high


def test_every_model_survives_a_file(tmp_path):
    more = fusion.Gnss([0, 1], [ZURICH[:2]] * 2, 2), fusion.MeanVelocity(-2, 0, [1, 2, 3], 1)
    recording = replace(sim.record(sim.Rest(), 1), measurements=(*MODELS, *more))
    recording.save(tmp_path / "log.h5")
    for found, saved in zip(
        fusion.read(tmp_path / "log.h5").measurements, recording.measurements, strict=True
    ):
        assert (type(found), found.name, repr(found.states)) == (type(saved), saved.name, repr(saved.states))
        np.testing.assert_array_equal(found.packed_rows, saved.packed_rows)


def test_gnss_is_placed_on_the_ellipsoid():
    # At 47.37°, a thousandth of a degree is 111.18 m to the north and 75.53 m to the east.
    east, north, up = fusion.Gnss(0, np.add(ZURICH, [0.001, 0.001, 7]), 1).local(ZURICH).value[0]
    assert (east, north, up) == pytest.approx((75.53, 111.18, 7.0), abs=0.02)
    velocity = fusion.GnssVelocity.from_course([0, 1], [2, 3], [0, 90], 0.1)
    np.testing.assert_allclose(velocity.value, [[0, 2], [3, 0]], atol=1e-12)


@pytest.mark.parametrize("columns", [2, 3])
def test_a_drive_with_gnss_comes_back_in_degrees(columns):
    recording = sim.drive(60, 4, 100, "phone")
    local = sim.position_fixes(recording, sigma=1.0)
    places = fusion.geodesy.to_geodetic(local.value, ZURICH)
    fixes = fusion.Gnss(local.t, places[:, :columns], 1.0)
    found = fusion.EKF().run(recording, [fixes])
    assert found.origin[:2] == tuple(places[0, :2])
    true = fusion.geodesy.to_geodetic(recording.truth.position, ZURICH)
    assert np.abs(found.geodetic() - true)[3000:, :2].mean() < 1.5e-5
    given = fusion.EKF(origin=ZURICH).run(recording, [fixes])
    assert fusion.evaluate(given, recording.truth).ate < 2


def test_a_frame_without_an_origin_has_no_degrees(walk):
    with pytest.raises(ValueError, match="not tied to the Earth"):
        fusion.EKF().run(walk).geodetic()


@pytest.mark.parametrize("hard_iron", [0, 30])
def test_the_field_holds_the_heading_and_reveals_the_hard_iron(pedestrian, drifting, hard_iron):
    recording = sim.with_magnetometer(drifting, hard_iron=hard_iron)
    found, drift = drift_with(pedestrian, recording, fusion.Magnetometer.of(recording))
    assert drift < 0.2 < 0.8 < drift_with(pedestrian, recording)[1]
    assert not found.oriented


def test_a_passing_magnet_is_rejected_and_a_lasting_one_is_learnt(pedestrian, drifting):
    recording = sim.with_magnetometer(drifting, disturbances=[(50, 51.5), (70, 100)], disturbance_size=60)
    found, drift = drift_with(pedestrian, recording, fusion.Magnetometer.of(recording))
    report = found.diagnostics.sensors["Magnetometer"]
    assert not report.accepted[(report.t > 50.4) & (report.t < 51.1)].any()
    assert report.accepted[(report.t > 75) & (report.t < 99)].all()
    assert drift < 0.2


def test_with_a_declination_the_field_is_a_compass(pedestrian, drifting):
    field = Rotation.from_rotvec([0, 0, -0.3]).apply([0, 20, -44.0])
    recording = sim.with_magnetometer(drifting, field=field, hard_iron=3)
    found = fusion.EKF(pedestrian).run(recording, [fusion.Magnetometer.of(recording, declination=0.3)])
    assert found.oriented
    assert yaw_error(found.attitude[-1], recording.truth.attitude[-1]) < 0.12


def test_a_barometer_holds_the_height_and_gives_way_to_a_later_fix(walk, pedestrian):
    heights = sim.barometer(walk)
    barometer = fusion.Barometer.from_pressure(heights.t, 96_000 - 11.5 * heights.value)
    climbed = walk.truth.position[:, 2] - walk.truth.position[0, 2]
    assert np.abs(fusion.EKF(pedestrian).run(walk, [barometer]).position[:, 2] - climbed).max() < 0.5
    fix = fusion.Position(20.0, [0, 0, 300.0], 0.1)
    found = fusion.EKF(pedestrian).run(walk, [barometer, fix])
    assert found.position[-1, 2] == pytest.approx(300, abs=0.5)
    assert found.outcomes["Barometer"]["outlier"] < 3


def test_a_slammed_door_is_blamed_on_the_barometer(walk, pedestrian):
    t = np.arange(0, 40, 0.1)
    found = fusion.EKF(pedestrian).run(walk, [fusion.Barometer(t, 20.0 * (t > 15))])
    assert found.outcomes["Barometer"]["recovered"] == 1
    assert np.abs(found.position[:, 2]).max() < 1


def test_wheels_carry_a_car_and_fixes_teach_their_scale():
    recording = sim.drive(150, 1, 100, "phone")
    speeds = sim.wheel_odometry(recording, scale=0)
    aiding = [fusion.WheelSpeed(speeds.t, 1.03 * speeds.value, 0.05), fusion.NoSideSlip(speeds.t)]
    distance = speeds.value.mean() * recording.duration
    alone = fusion.EKF(rest=True).run(recording, aiding)
    assert fusion.evaluate(alone, recording.truth).ate < 0.04 * distance
    assert np.linalg.norm(np.diff(alone.position, axis=0), axis=1).max() < 0.6
    ekf = feed(fusion.EKF(), recording, [*aiding, sim.position_fixes(recording, sigma=1.0)])
    assert ekf.state.added["WheelSpeed.scale"][0] == pytest.approx(0.03, abs=0.005)


def test_another_odometry_is_followed_from_any_frame(walk):
    truth, elsewhere = walk.truth[::20], Rotation.from_rotvec([0, 0, 2.0])
    steps = fusion.RelativePose.from_poses(
        truth.t, elsewhere.apply(truth.position) + 99, elsewhere * truth.attitude, 1e-3
    )
    found = fusion.EKF().run(walk, [steps])
    assert not found.oriented
    assert fusion.evaluate(found, walk.truth).ate < 0.3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fusion.Gnss(0, [120, 47, 0], 1), "latitude and then longitude"),
        (lambda: fusion.Magnetometer(0, [0, 2e-5, -4e-5]), "µT"),
        (lambda: fusion.Magnetometer(0, [0, 20, -40], declination=12), "radians"),
        (lambda: fusion.Magnetometer.of(sim.record(sim.Rest(), 1)), "no magnetometer"),
        (lambda: fusion.Barometer.from_pressure(0, 1013), "not hPa"),
        (lambda: fusion.WheelSpeed(0, [1, 2], 1), "one speed"),
        (lambda: fusion.Position(0, [1, 2], 1, lever_arm=[1, 2]), "lever_arm"),
        (lambda: fusion.Range([0, 1], [1, 2], 1, beacon=np.zeros((3, 3))), "beacon"),
        (lambda: fusion.Pose(0, [0, 0, 0], [0, 0, 0, 1], 1), "Rotation"),
        (
            lambda: fusion.RelativePose([0, 1], [2, 3], np.zeros((2, 3)), Rotation.identity(2), 1),
            "Overlapping",
        ),
        (lambda: fusion.RelativePose.from_poses([0], np.zeros((1, 3)), Rotation.identity(1), 1), "needs two"),
        (lambda: fusion.AddedState(0, sigma=-1), "zero or more"),
        (lambda: fusion.AddedState(0, time=5), "needs a sigma"),
        (lambda: fusion.AddedState(0, nature="vector"), "three numbers"),
        (lambda: fusion.EKF(origin=(95, 0, 0)), "latitude"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
