"""The speed that a car's filter learns from its vibration."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from benchmarks.faults.common import ELLIPSE, misses
from tests.helpers import assert_same, feed

TOWN = [sim.Leg(4), *(sim.Leg(10, speed, turn) for speed, turn in [(4, 1.5), (12, 0), (7, -1), (10, 0)] * 3)]


def shaken(legs, seed=0):
    """The road shakes the IMU in proportion to the speed."""
    drive = sim.record(sim.Vehicle(legs, seed=seed), None, 40, "consumer", seed)
    speed = np.linalg.norm(drive.truth.velocity, axis=1, keepdims=True)
    return replace(
        drive, accel=drive.accel + 0.02 * speed * np.random.default_rng(seed).normal(size=(len(drive), 3))
    )


STRAIGHT = shaken([*TOWN, sim.Leg(120, 8)])
FIXES = sim.gnss_fixes(STRAIGHT, 1, 1.0, outages=[(124, 999)])


def final_miss(drive, fixes, **settings):
    return np.ravel(misses(fusion.EKF(platform="car", **settings).run(drive, [fixes]), drive, drive.t[-1:]))


@pytest.fixture(scope="module")
def taught():
    return feed(fusion.EKF(platform="car"), STRAIGHT.between(0, 140), [FIXES])


def test_it_holds_a_straight_road_where_nothing_else_shows_the_speed():
    error, nees = final_miss(STRAIGHT, FIXES)
    assert error < final_miss(STRAIGHT, FIXES, learned_speed=False)[0] / 2 and nees < ELLIPSE


def test_it_does_not_hold_back_a_speed_that_it_has_not_seen():
    faster = shaken([*TOWN, sim.Leg(10, 20), sim.Leg(40, 30)])
    track = fusion.EKF(platform="car").run(faster, [sim.gnss_fixes(faster, 1, 1.0, outages=[(124, 999)])])
    assert np.linalg.norm(track.velocity[-1]) == pytest.approx(30, abs=4)
    assert misses(track, faster, faster.t[-1:])[1] < ELLIPSE


def test_it_says_what_it_has_learnt(taught):
    learnt = taught.learned_speed
    assert 80 < learnt.seconds < 124 and learnt.sigma < 2 and 11 < learnt.speed_range[1] < 13
    assert fusion.EKF(platform="car").learned_speed.sigma == np.inf


def test_wheels_teach_it_too():
    drive = shaken([sim.Leg(30), *TOWN, sim.Leg(120, 8)])
    speeds = sim.wheel_odometry(drive.between(0, 154))
    track = fusion.EKF(platform="car").run(drive, [fusion.WheelSpeed(*speeds)])
    assert track.diagnostics.sensors["learned speed"].counts["accepted"] > 100
    assert np.linalg.norm(track.velocity[-1]) == pytest.approx(8, abs=1.5)


def test_live_and_late_fixes_give_what_a_run_does(taught):
    part = STRAIGHT.between(0, 140)
    late = feed(fusion.EKF(platform="car"), part, [FIXES], delay=2.5)
    assert taught.diagnostics.sensors["learned speed"].counts and late.learned_speed == taught.learned_speed
    for ekf in (taught, late):
        np.testing.assert_allclose(ekf.state.position, ekf.run(part, [FIXES]).position[-1], atol=1e-6)


def test_a_saved_or_copied_filter_goes_on_exactly(taught, tmp_path):
    taught.save(tmp_path / "car.h5")
    rest = STRAIGHT.between(140.01, 150)
    loaded, copied = fusion.EKF.load(tmp_path / "car.h5"), pickle.loads(pickle.dumps(taught))
    assert loaded.learned_speed == copied.learned_speed == taught.learned_speed
    assert_same(feed(loaded, rest), feed(copied, rest))


def test_the_next_drive_starts_warm(taught, tmp_path):
    taught.save(tmp_path / "car.h5")
    legs = [sim.Leg(4), sim.Leg(10, 5, 1.5), sim.Leg(10, 9, -1.5), sim.Leg(10, 6, 1), sim.Leg(100, 8)]
    drive = shaken(legs, seed=1)
    fixes = sim.gnss_fixes(drive, 1, 1.0, outages=[(34, 999)])
    warm = final_miss(drive, fixes, learned_speed=taught.learned_speed)[0]
    assert warm < final_miss(drive, fixes)[0] / 2
    loaded = fusion.EKF.load(tmp_path / "car.h5").run(drive, [fixes])
    assert misses(loaded, drive, drive.t[-1:])[0] == pytest.approx(warm)


def test_it_is_for_cars(taught):
    with pytest.raises(ValueError, match="learned_speed is a car's"):
        fusion.EKF(learned_speed=taught.learned_speed)
