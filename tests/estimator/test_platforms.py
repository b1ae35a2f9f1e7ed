"""Cars and multirotors: their motion models, with nothing given but the platform's name."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import ELLIPSE, corpus, misses
from benchmarks.faults.vehicles import reversing
from benchmarks.outages import outage_errors
from fusion.kernels import api, layout
from sim.multirotor import roaming_path
from tests.helpers import TURNED, remounted, rows_of

DRIVE = sim.drive(150, 4, 50)


def final_miss(recording, *measurements, **settings):
    track = fusion.EKF(**settings).run(recording, measurements)
    error, nees = misses(track, recording, recording.t[-1:])
    return error[0], nees[0], track


def fixes_until(recording, t, sigma=1.5):
    return sim.gnss_fixes(recording, 1, sigma, outages=[(t, 1e4)])


def speed_error(track, recording, start=0.0):
    late = track.t >= start
    true = recording.truth.velocity[np.searchsorted(recording.truth.t, track.t[late])]
    return np.abs(np.linalg.norm(track.velocity[late], axis=1) - np.linalg.norm(true, axis=1)).mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_car_holds_through_an_outage_with_the_imu_any_way_up(seed):
    drive = remounted(sim.drive(150, seed, 50), Rotation.random(random_state=seed))
    error, nees, _ = final_miss(drive, fixes_until(drive, 110), platform="car")
    assert error < min(12, final_miss(drive, fixes_until(drive, 110))[0] / 2) and nees < 2 * ELLIPSE


def test_the_distance_to_the_axle_is_learnt():
    turns = DRIVE.truth.attitude[:-1].inv() * DRIVE.truth.attitude[1:]
    rate = np.vstack([np.zeros(3), turns.as_rotvec() * 50])
    swing = np.gradient(DRIVE.truth.attitude.apply(np.cross(rate, [2.0, 0, 0])), DRIVE.t, axis=0)
    truth = fusion.Trajectory(DRIVE.t, DRIVE.truth.position + DRIVE.truth.attitude.apply([2.0, 0, 0]))
    ahead = replace(DRIVE, accel=DRIVE.accel + DRIVE.truth.attitude.inv().apply(swing), truth=truth)
    track = fusion.EKF(platform="car").run(ahead, [sim.gnss_fixes(ahead, 1, 0.5)])
    assert track.diagnostics.platform["axle"][0] == pytest.approx(2.0, abs=0.3)


def test_a_wrong_mounting_is_overruled_by_fixes():
    drive = remounted(DRIVE, TURNED)
    assert final_miss(drive, fixes_until(drive, 120), platform="car", mounting=fusion.Mounting())[0] < 8


def test_an_imu_that_is_moved_on_the_way_is_found_again():
    drive, turn = sim.drive(260, 1, 50), Rotation.from_rotvec([0, 0, 0.2])
    share = ((drive.t - 100) / 2).clip(0, 1)
    turns = Rotation.from_rotvec(np.outer(share, turn.as_rotvec()))
    spin = np.outer(np.gradient(share, drive.t), turn.as_rotvec())
    gyro, accel = turns.inv().apply(drive.gyro) + spin, turns.inv().apply(drive.accel)
    error, _, track = final_miss(
        replace(drive, gyro=gyro, accel=accel), fixes_until(drive, 230), platform="car"
    )
    assert error < 15 and 0 < track.diagnostics.sensors["non-holonomic constraint"].counts["suspended"] < 400


def test_a_car_that_sets_off_in_reverse_and_reverses_again_in_an_outage():
    drive = reversing(2, 10.0)
    _, nees, track = final_miss(drive, fixes_until(drive, 76), platform="car")
    assert np.abs(track.velocity - drive.truth.velocity)[drive.t > 76].max() < 1.5 and nees < 2 * ELLIPSE


@pytest.mark.parametrize(("start", "mounting"), [(0, None), (30, fusion.Mounting(TURNED))])
def test_the_imu_alone_gives_the_speed_from_rest_or_after_a_corner(start, mounting):
    drive = remounted(sim.drive(150, 2, 50), TURNED).between(start, 150)
    assert speed_error(fusion.EKF(platform="car", mounting=mounting).run(drive), drive, start + 60) < 0.5


def test_a_stop_is_felt_with_the_engine_running():
    imu = sim.Imu.preset("consumer")
    shaken = replace(imu, accel=replace(imu.accel, vibration=0.5, vibration_frequency=23.0))
    legs = [sim.Leg(20), sim.Leg(15, 8, 1.5), sim.Leg(15, 10, -1), sim.Leg(10, 5), sim.Leg(30)]
    drive = sim.record(sim.Vehicle(legs), None, 100, shaken)
    track = fusion.EKF(platform="car").run(drive, [fixes_until(drive, 55)])
    assert np.linalg.norm(track.position_at(89.0) - track.position_at(80.0)) < 0.2
    assert not fusion.EKF(rest=True).run(drive.between(70, 89)).diagnostics.sensors.get("rest")


@pytest.mark.parametrize("speed", [3.0, 20.0])
def test_a_perfectly_smooth_cruise_is_no_stop(speed):
    legs = [sim.Leg(15, speed / 2, 1.5), sim.Leg(15, speed, -1), sim.Leg(200, speed)]
    drive = sim.record(sim.Vehicle(legs, roughness=0), None, 50, "consumer", 1)
    _, nees, track = final_miss(drive, fixes_until(drive, 100), platform="car")
    assert "rest" not in track.diagnostics.sensors and nees < 2 * ELLIPSE


def test_a_gap_in_the_imu_costs_a_car_little():
    drive = rows_of(DRIVE, (DRIVE.t < 125) | (DRIVE.t > 126.6))
    error, nees, _ = final_miss(drive, fixes_until(drive, 120), platform="car")
    assert error < 25 and nees < 2 * ELLIPSE


def test_smoothing_bridges_an_outage():
    fixes = sim.gnss_fixes(DRIVE, 1, 1.0, outages=[(60, 130)])
    track = fusion.EKF(platform="car").run(DRIVE, [fixes], smooth=True)
    assert misses(track, DRIVE, np.arange(60.0, 130))[0].max() < 4


def test_a_multirotor_learns_its_drag_and_the_wind():
    path = roaming_path(150, np.random.default_rng(1))
    flight = sim.record(sim.Multirotor(path, drag=0.22, wind=(3, -2, 0), gusts=0.2), 150, 50, "consumer")
    flight, fixes = remounted(flight, TURNED), fixes_until(flight, 90, 0.5)
    error, nees, track = final_miss(flight, fixes, platform="multirotor")
    drag, push = (track.diagnostics.platform[name][0] for name in ("drag", "wind_push"))
    assert drag == pytest.approx(0.22, abs=0.05) and push[:2] / drag == pytest.approx([3, -2], abs=1.5)
    assert error < final_miss(flight, fixes)[0] / 2 and nees < 2 * ELLIPSE


def test_a_multirotors_imu_alone_gives_its_speed():
    flight = remounted(sim.flight(60, 0, 50), TURNED)
    assert speed_error(fusion.EKF(platform="multirotor").run(flight), flight, 20) < 0.15


@pytest.mark.parametrize(("kind", "size", "added"), [(layout.ROTOR_DRAG, 2, 8), (layout.GROUND_SPEED, 1, 2)])
def test_the_jacobians_match_differences(kind, size, added):
    rng, row = np.random.default_rng(0), np.zeros(layout.VALUE + 6)
    state, own, row[layout.EXTRA] = fusion.State(attitude=TURNED, velocity=(3, -4, 1)), rng.random(added), 9.0
    rig = fusion.Mounting(TURNED * TURNED).vector, np.zeros(4), False

    def model(error):
        x = np.concatenate([state.perturbed(error[:15]).vector, own + error[15:], np.zeros(3)])
        api.model_at(kind, row, x, 15, rig, z := np.zeros(6), H := np.zeros((6, 15 + added)))
        return z[:size], H[:size]

    steps = 1e-6 * np.eye(15 + added)
    differences = np.column_stack([model(step)[0] - model(-step)[0] for step in steps]) / 2e-6
    np.testing.assert_allclose(model(0 * steps[0])[1], differences, atol=1e-6)


def test_an_unknown_platform_is_refused():
    with pytest.raises(ValueError, match="'boat'; expected one of none, car, multirotor"):
        fusion.EKF(platform="boat")


def test_real_drives_meet_the_outage_targets(data):
    errors, nees = np.vstack([outage_errors(log, 30) for log in corpus("neu/val/*", "wid/val/*")]).T
    assert np.median(errors) < 5 and np.mean(nees < ELLIPSE) > 0.85
