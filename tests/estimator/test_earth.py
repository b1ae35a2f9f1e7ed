"""The round, turning Earth, and the IMU's scale factors."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import scored
from benchmarks.faults.receivers import highway
from fusion.geodesy import earth_at, to_geodetic
from sim.aiding import ZURICH
from tests.helpers import feed

CAR = sim.Vehicle([sim.Leg(2), sim.Leg(28, 30), sim.Leg(30, 30, 1.0)], response=8, roughness=0)
FAR = sim.Ride(CAR, -1e4, -5e3, (30, -20, 0))  # 180 km away


@pytest.mark.parametrize("origin", [ZURICH, (-33.9, 151.2, 0.0), (0.0, -179.99, 3000.0), (89.0, 10.0, 0.0)])
@pytest.mark.parametrize("motion", [CAR, FAR], ids=["near", "far"])
def test_a_perfect_imu_coasts_along_the_truth(origin, motion):
    drive = sim.record(sim.OnEarth(motion, origin), 60, 100)
    found, flat = (fusion.EKF(initial=drive.truth.state(0), origin=one).run(drive) for one in (origin, None))
    assert np.linalg.norm(found.position[-1] - drive.truth.position[-1]) < 0.25
    assert np.linalg.norm(flat.position[-1] - drive.truth.position[-1]) > 10


def test_a_given_gravity_is_kept():
    still = sim.record(sim.OnEarth(sim.Rest(), (0.0, 0.0, 0.0), 10), 10, 50)
    found = fusion.EKF(initial=still.truth.state(0), origin=(0, 0, 0), gravity=9.8).run(still)
    assert found.velocity[-1, 2] == pytest.approx(10 * (9.7803 - 9.8), abs=1e-3)


def test_a_long_drive_with_a_barometer_is_as_good_as_a_short_one():
    drive = highway(60, "consumer")
    found = fusion.EKF().run(
        drive, [sim.gnss_fixes(drive, 1, 1.0), fusion.Barometer(*sim.barometer(drive, 2))]
    )
    error, inside = scored(found, drive, 1000)
    assert (error < 2.2, inside > 0.85) == (True, True)
    assert all(one.accepted.mean() > 0.99 for one in found.diagnostics.sensors.values())
    assert np.abs(found.geodetic()[500:, 2] - ZURICH[2]).max() < 4


@pytest.mark.parametrize("options", [{}, {"planar": True}])
@pytest.mark.parametrize("smooth", [False, True])
def test_far_from_the_origin_sensors_keep_their_own_east_north_and_up(options, smooth):
    drive = sim.record(sim.OnEarth(FAR, ZURICH), 60, 50, "industrial")
    truth = drive.truth[::50]
    places = to_geodetic(truth.position, ZURICH)
    to_local = [Rotation.from_euler("ZX", [90 + lon, 90 - lat], degrees=True).inv() for lat, lon, _ in places]
    to_local = Rotation.concatenate(to_local) * Rotation.from_euler(
        "ZX", [90 + ZURICH[1], 90 - ZURICH[0]], degrees=True
    )
    aiding = [
        fusion.Gnss(truth.t, places[:, :2], 0.1, delay=0),
        fusion.GnssVelocity(truth.t, to_local.apply(truth.velocity), 0.05, delay=0),
        fusion.Heading(truth.t, (to_local * truth.attitude).as_euler("ZYX")[:, 0], 0.005),
        fusion.Barometer(truth.t, places[:, 2]),
    ]
    found = fusion.EKF(origin=ZURICH, noise="industrial", **options).run(drive, aiding, smooth=smooth)
    assert scored(found, drive)[0] < 0.1
    assert all(one.mean_nis < 1 for one in found.diagnostics.sensors.values() if not one.is_internal)
    assert (found.attitude[-1] * drive.truth.attitude[-1].inv()).magnitude() < 0.01


@pytest.mark.parametrize(
    "model", [fusion.GnssVelocity(0.0, [1, 2, 3], 1), fusion.Heading(0.0, 1, 1)], ids=repr
)
def test_jacobians_hold_far_from_the_origin(model):
    state = fusion.State(
        position=(1e5, -2e5, -4e3), velocity=(20, 10, 0), attitude=Rotation.from_rotvec([0.2, 0.1, 2])
    )
    state.earth = earth_at(ZURICH[0], ZURICH[2])
    for block in ("attitude", "velocity"):
        np.testing.assert_allclose(
            model.jacobian(state)[block], fusion.Measurement.jacobian(model, state)[block], atol=1e-6
        )


def test_a_gyro_at_rest_does_not_take_the_earths_turn_for_its_bias():
    still = sim.record(sim.OnEarth(sim.Rest(), ZURICH, 120), 120, 50)
    found = fusion.EKF(initial=still.truth.state(0), origin=ZURICH, noise="tactical", rest=True).run(still)
    assert np.abs(found.diagnostics.gyro_bias[-1]).max() < 2e-6


def test_fixes_teach_the_scale_factors():
    flight = sim.flight(120, 1, 100, "phone")
    wrong = replace(flight, accel=flight.accel * (0.95, 1.04, 1), gyro=flight.gyro * (1, 1, 1.02))
    ekf = feed(fusion.EKF(), wrong, [sim.position_fixes(flight, 5, 0.02)])
    assert ekf.state.added["accel_scale"][:2] == pytest.approx([-0.05, 0.04], abs=0.02)
    assert ekf.state.added["gyro_scale"][2] == pytest.approx(0.02, abs=0.01)
    assert not feed(fusion.EKF(), wrong.between(end=2)).state.added
