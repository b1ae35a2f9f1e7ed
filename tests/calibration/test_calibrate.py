"""`fusion.calibrate`, and its use by the filter and the commands."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import corpus, receiver_of, scored
from benchmarks.faults.vehicles import reversing
from fusion.calibration.clock import _sum_of_singular_values
from fusion.cli import main
from fusion.geodesy import to_geodetic
from sim.aiding import ZURICH
from tests.helpers import assert_same, feed, remounted

DRIVE = sim.drive(100, 1, 50)


def logged(recording, *measurements):
    return replace(recording, truth=None, measurements=measurements)


def run(tmp_path, capsys, recording, *options):
    recording.save(tmp_path / "log.h5")
    assert (
        main(["run", str(tmp_path / "log.h5"), "--format", "h5", "-o", str(tmp_path / "out"), *options]) == 0
    )
    return fusion.Trajectory.load(tmp_path / "out" / "trajectory.h5"), capsys.readouterr()


@pytest.mark.parametrize("delay", [-58.0, -0.6, 0.25, 18.0])
@pytest.mark.parametrize(("rate", "sigma", "tolerance"), [(5, 0.02, 0.005), (1, 1.5, 0.15)])
def test_delays_and_clock_offsets_are_found(delay, rate, sigma, tolerance):
    found = fusion.calibrate(logged(DRIVE, sim.gnss_fixes(DRIVE, rate, sigma, delay=delay)))
    assert found.delays["Gnss"].seconds == pytest.approx(delay, abs=tolerance)
    assert not found.notes


def test_a_sensor_may_come_in_pieces():
    found = fusion.calibrate(logged(DRIVE, *sim.gnss_fixes(DRIVE, 1, 0.5, delay=18)))
    assert found.delays["Gnss"].seconds == pytest.approx(18, abs=0.1)


def test_short_logs_on_one_clock_are_not_moved():
    for seed, start in enumerate(range(0, 70, 5)):
        part = DRIVE.between(start, start + 30)
        found = fusion.calibrate(logged(part, sim.gnss_fixes(part, 1, 2.0, seed))).delays
        assert abs(found.get("Gnss", [0])[0]) < 0.5


def test_real_receivers_delays(data):
    for log in corpus("hipnuc/val/*", "neu/val/*", "wid/val/*", "inertialnav/val/*"):
        found = fusion.calibrate(logged(log, *receiver_of(log)))
        assert found.delays["gnss"].seconds == pytest.approx(-float(log.info["gnss_lag_s"]), abs=0.05)


def test_a_walk_shows_its_clock_through_the_prior(pedestrian):
    walk = sim.walk(120, 3, 50, route="building")
    found = fusion.calibrate(logged(walk, sim.gnss_fixes(walk, 1, 2.0, delay=18)), pedestrian)
    assert found.delays["Gnss"].seconds == pytest.approx(18, abs=1)


def test_where_the_motion_shows_nothing_a_note_says_so():
    cruise = sim.record(sim.Twist((0, 0, 0), (10, 0, 0)), 60, 50, "consumer")
    found = fusion.calibrate(logged(cruise, sim.gnss_fixes(cruise, delay=5)))
    assert not found.delays
    assert "does not show whether Gnss keeps the IMU's clock" in found.notes[0]


def test_sensors_that_are_on_time_or_stated_are_left_alone():
    fixes, wheels = sim.gnss_fixes(DRIVE, 5, 0.02, delay=0.3), fusion.WheelSpeed(*sim.wheel_odometry(DRIVE))
    assert not fusion.calibrate(logged(DRIVE, sim.position_fixes(DRIVE, 5, 0.02), wheels)).delays
    assert not fusion.calibrate(logged(DRIVE, fusion.Gnss(fixes.t, fixes.value, 0.02, delay=0.1))).delays
    assert fusion.calibrate(logged(DRIVE)) == fusion.Calibration()


def test_wheels_and_positions_have_delays_too():
    fixes, wheels = sim.position_fixes(DRIVE, 5, 0.05), fusion.WheelSpeed(*sim.wheel_odometry(DRIVE))
    found = fusion.calibrate(logged(DRIVE, fixes.shifted(0.3), wheels.shifted(0.15))).delays
    assert [found[name].seconds for name in ("Position", "WheelSpeed")] == pytest.approx(
        [0.3, 0.15], abs=0.03
    )


def test_fixes_show_a_cars_mounting_and_no_drones():
    turn = Rotation.from_euler("xyz", [170, 20, -70], degrees=True)
    found = fusion.calibrate(logged(remounted(DRIVE, turn), sim.gnss_fixes(DRIVE, 1, 0.5))).mounting
    assert np.degrees((found.rotation * turn.inv()).magnitude()) < 3
    flight = sim.flight(60, 0, 50)
    assert fusion.calibrate(logged(flight, sim.gnss_fixes(flight, 1, 0.5))).mounting is None


@pytest.mark.parametrize("delay", [-0.5, 0.5, 18.0])
def test_a_live_filter_starts_from_a_calibration(tmp_path, delay):
    found = fusion.calibrate(logged(DRIVE, sim.gnss_fixes(DRIVE, 5, 0.02, delay=delay)))
    other = sim.drive(40, 2, 50)
    fixes = sim.gnss_fixes(other, 5, 0.02, delay=delay)[5:-5]
    track = fusion.EKF(calibration=found).run(other, [fixes])
    assert scored(track, other)[0] < 0.1
    ekf = feed(fusion.EKF(calibration=found), other, [fixes], min(-delay, 0))
    np.testing.assert_allclose(ekf.state.position, track.position[-1], atol=1e-6)
    ekf.save(tmp_path / "filter.h5")
    loaded = fusion.EKF.load(tmp_path / "filter.h5")
    assert (
        loaded.update(more := sim.gnss_fixes(other, 5, 0.02, delay=delay)[-4]).reason
        == ekf.update(more).reason
    )
    assert_same(loaded, ekf)


def test_a_run_uses_and_prints_it(tmp_path, capsys):
    track, said = run(tmp_path, capsys, logged(DRIVE, sim.gnss_fixes(DRIVE, 5, 0.02, delay=18.2)))
    assert scored(track, DRIVE)[0] < 0.1
    assert "note: Gnss has another clock" in said.out
    assert "calibration: Gnss is stamped 18.2" in said.out
    assert json.loads((tmp_path / "out" / "run.json").read_text())["delays"]["Gnss"][
        "seconds"
    ] == pytest.approx(18.2, abs=0.01)
    assert main(["inspect", str(tmp_path / "log.h5")]) == 0
    assert "Gnss is stamped 18.2" in capsys.readouterr().out


def test_a_run_takes_the_receivers_sigma_delay_and_lever_arm(tmp_path, capsys):
    truth = DRIVE.truth[::10]
    fixes = fusion.Gnss(
        truth.t + 3.3, to_geodetic(truth.position + truth.attitude.apply([1.5, -0.5, 1]), ZURICH), 5.0
    )
    stated = "--gnss-sigma", "0.02", "--gnss-delay", "3.3", "--gnss-lever-arm", "1.5", "-0.5", "1"
    track, said = run(tmp_path, capsys, logged(DRIVE, fixes), *stated)
    assert scored(track, DRIVE)[0] < 0.05
    assert "is stamped" not in said.out
    for wrong, cause in (
        (["--gnss-sigma", "0"], "above zero"),
        (["--no-gnss", "--gnss-delay", "1"], "need GNSS"),
    ):
        assert main(["run", str(tmp_path / "log.h5"), "-o", str(tmp_path / "other"), *wrong]) == 1
        assert cause in capsys.readouterr().err


def test_a_run_names_a_stuck_sensor(tmp_path, capsys):
    wheels = fusion.WheelSpeed(*sim.wheel_odometry(DRIVE, stuck=[(70, 999)]), name="encoder")
    said = run(tmp_path, capsys, logged(DRIVE, sim.gnss_fixes(DRIVE, frozen=[(20, 35)]), wheels))[1]
    assert "Gnss is stuck from 20 to 34 s" in said.err
    assert "warning: encoder " in said.err


def test_a_run_gives_an_unsigned_speed_its_sign(tmp_path, capsys):
    drive = reversing(0, 10.0)
    wheels = fusion.WheelSpeed(*sim.wheel_odometry(drive, signed=False, scale=0))
    track, said = run(tmp_path, capsys, logged(drive, wheels))
    assert "WheelSpeed has no sign" in said.out
    assert fusion.evaluate(track, drive.truth).ate < 10


def test_the_sum_of_singular_values():
    matrices = np.random.default_rng(0).standard_normal((50, 3, 3)) * np.logspace(-4, 0, 50)[
        :, None, None
    ] ** [0, 0.5, 1]
    expected = np.linalg.svd(matrices, compute_uv=False).sum(axis=1)
    np.testing.assert_allclose(_sum_of_singular_values(matrices.transpose(1, 2, 0)), expected, rtol=1e-5)
