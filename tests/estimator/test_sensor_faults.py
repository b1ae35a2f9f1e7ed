"""Wheels that lie, a constraint that is mounted askew, lifts, a bent field, and a bare gyro."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import corpus, receiver_of, scored
from benchmarks.faults.vehicles import reversing, upright
from benchmarks.faults.walkers import height_error
from fusion.priors.running import Replay, run_prior
from tests.helpers import feed, remounted

DRIVE = reversing(1, 10.0)
FIXES = sim.gnss_fixes(DRIVE, 1, 3.0, wander=0)


def with_wheels(**fault):
    t, value, _ = sim.wheel_odometry(DRIVE, **fault)
    return fusion.EKF().run(
        DRIVE, [FIXES, fusion.WheelSpeed(t, value, np.hypot(0.1, 0.05 * value)), fusion.NoSideSlip(t)]
    )


@pytest.mark.parametrize("fault", [{"signed": False}, {"stuck": [(50, 999)]}, {"stuck": [(0, 999)]}], ids=str)
def test_wheels_that_lie_do_not_overrule_good_fixes(fault):
    found = with_wheels(**fault)
    assert found.outcomes["WheelSpeed"]["suspended"] > 100
    assert scored(found, DRIVE)[0] < 1.2 * scored(fusion.EKF().run(DRIVE, [FIXES]), DRIVE)[0]


def test_wheels_come_back_once_they_agree_and_sound_ones_never_go():
    report = with_wheels(stuck=[(25, 35)]).diagnostics.sensors["WheelSpeed"]
    assert not report.accepted[(report.t > 25.5) & (report.t < 39)].any()
    assert report.accepted[report.t > 45].mean() > 0.99
    assert "suspended" not in with_wheels().outcomes["WheelSpeed"]


def test_neither_a_priors_intervals_nor_anything_without_a_gate_is_suspended(walk, pedestrian):
    fixes = sim.position_fixes(walk, sigma=0.5)
    fixes.value[20:, 0] += 30
    found = fusion.EKF().run(walk, [fixes, run_prior(pedestrian, walk)])
    assert found.outcomes["Position"]["recovered"] == 1
    assert "suspended" not in found.outcomes["prior"]
    stuck = fusion.WheelSpeed(*sim.wheel_odometry(DRIVE, stuck=[(25, 35)]))
    assert list(fusion.EKF(gate=1).run(DRIVE, [FIXES, stuck]).outcomes["WheelSpeed"]) == ["accepted"]


def test_the_constraint_learns_its_mounting_and_shortens_an_outage():
    drive = remounted(sim.drive(150, 2, 50), Rotation.from_euler("ZY", [8, -4], degrees=True))
    fixes, constraint = sim.gnss_fixes(drive, 1, 1.0, outages=[(120, 999)]), fusion.NoSideSlip(drive.t[::5])
    ekf = feed(fusion.EKF(), drive, [fixes, constraint])
    assert np.degrees(ekf.state.added["NoSideSlip.misalignment"]) == pytest.approx([-8, -4], abs=1)
    errors = [scored(fusion.EKF().run(drive, [fixes, *more]), drive, 140)[0] for more in ([constraint], [])]
    assert errors[0] < 0.6 * errors[1]


def test_a_constraint_that_is_mounted_sideways_does_no_harm():
    drive = remounted(sim.drive(100, 2, 50), Rotation.from_euler("z", 90, degrees=True))
    fixes = sim.gnss_fixes(drive, 1, 1.0)
    errors = [
        scored(fusion.EKF().run(drive, [fixes, *more]), drive)[0]
        for more in ([fusion.NoSideSlip(drive.t[::5])], [])
    ]
    assert errors[0] < 1.3 * errors[1]


def test_on_a_real_car_the_constraint_is_safe_from_any_start(data):
    whole = upright(*corpus("neu/val/*"))
    for start in range(0, 450, 50):
        drive = whole.between(start, start + 200)
        tracks = (
            fusion.EKF().run(drive, receiver_of(drive) + more)
            for more in ([fusion.NoSideSlip(drive.t[::4])], [])
        )
        held, alone = (scored(one, drive)[0] for one in tracks)
        assert held < alone + 1.0


@pytest.mark.parametrize("velocity", [(0, 0, 2.5), (0, 0, -0.6), (0.45, 0, 0.25)])
def test_the_barometer_carries_the_height_in_a_lift(pedestrian, velocity):
    walker = sim.Pedestrian(
        [sim.Leg(2), sim.Leg(10, 1.3), sim.Leg(26), sim.Leg(6, 1.3)], sim.Person(), "held", 0
    )
    ride = sim.record(sim.Ride(walker, 14, 34, velocity), rate=50, imu="phone")
    found = fusion.EKF(pedestrian).run(ride, [fusion.Barometer(*sim.barometer(ride, 1))])
    assert height_error(found.t, found.position[:, 2], ride.truth) < 0.4


@pytest.mark.parametrize("rate", [1, 10])
def test_a_doors_pressure_step_is_not_a_lift(walk, pedestrian, rate):
    heights = sim.barometer(walk, rate, 0.1, doors=[(20, 99)])
    found = fusion.EKF(pedestrian).run(walk, [fusion.Barometer(heights.t, heights.value)])
    assert abs(np.diff((found.position - walk.truth.position)[[len(walk) // 4, -1], 2])) < 0.6


def test_a_clipping_accelerometer_does_not_carry_the_height_away(pedestrian):
    run = sim.record(
        sim.Pedestrian([sim.Leg(2), sim.Leg(40, 3.0, running=True)], sim.Person(), "held", 0),
        rate=100,
        imu="phone",
    )
    run = replace(run, accel=run.accel.clip(-19.6, 19.6))
    found = fusion.EKF(pedestrian).run(run, [fusion.Barometer(*sim.barometer(run, 1))])
    assert height_error(found.t, found.position[:, 2], run.truth) < 1


def test_real_lifts_and_escalators(data, pedestrian):
    for walk in corpus("advio/val/advio-0[179]"):
        (heights,), t = walk.measurements, walk.truth.t
        found = fusion.EKF(pedestrian).run(walk, [heights]).position_at(t)[:, 2]
        bare = np.interp(t, heights.t, heights.value[:, 0])
        assert height_error(t, found, walk.truth) < height_error(t, bare, walk.truth) + 0.3


def test_a_cars_bent_field_costs_nothing_in_an_outage():
    errors = []
    for seed in range(4):
        drive = sim.with_magnetometer(sim.drive(120, seed, 50), seed=seed, hard_iron=20, soft_iron=0.3)
        fixes = sim.gnss_fixes(drive, outages=[(90, 999)])
        errors.append(
            [
                scored(fusion.EKF().run(drive, [fixes, *more]), drive, 110)[0]
                for more in ([fusion.Magnetometer.of(drive)], [])
            ]
        )
    assert np.divide(*np.mean(errors, axis=0)) < 1.05


@pytest.mark.parametrize("bias", [(0, 0, 0), (0, 0, 2), (1.2, -1, 1)])
def test_the_ellipse_allows_for_a_bare_gyro(pedestrian, bias):
    walk = sim.record(
        sim.Pedestrian([sim.Leg(20, 1.3), sim.Leg(4, 1, 1.5), sim.Leg(50, 1.3)], sim.Person(), "held", 1),
        rate=50,
        imu="phone",
    ).between(4)
    walk = replace(walk, gyro=walk.gyro + np.radians(bias))
    prior = Replay(run_prior(pedestrian, walk))
    found, as_phone = (fusion.EKF(prior, noise=noise).run(walk) for noise in (None, "phone"))
    assert fusion.evaluate(found, walk.truth).coverage > 0.85
    assert fusion.evaluate(fusion.EKF(prior).run(walk, smooth=True), walk.truth).coverage > 0.85
    assert scored(fusion.EKF(prior).run(walk, [sim.position_fixes(walk)]), walk)[1] > 0.85
    if bias == (0, 0, 2):
        assert fusion.evaluate(as_phone, walk.truth).coverage < 0.7
    elif not any(bias):
        np.testing.assert_array_equal(found.position, as_phone.position)
    np.testing.assert_allclose(
        feed(fusion.EKF(prior), walk).state.position_cov, found.position_cov[-1], rtol=0.02, atol=0.02
    )
