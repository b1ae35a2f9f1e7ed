"""What real GNSS receivers do: errors that wander, late stamps, repeated fixes, jumps, and no height."""

import pickle

import numpy as np
import pytest

import fusion
import sim
from benchmarks.faults.common import misses, scored
from benchmarks.faults.receivers import raw_error
from fusion.geodesy import to_geodetic, to_local
from sim.aiding import ZURICH
from tests.helpers import assert_same, feed

DRIVES = [sim.drive(100, seed, 50) for seed in range(6)]
DRIVE = DRIVES[0]


def velocities(drive, delay=0.0):
    truth = drive.truth[::10]
    return fusion.GnssVelocity(
        truth.t + delay, truth.velocity + np.random.default_rng(0).normal(0, 0.1, (len(truth), 3)), 0.1
    )


@pytest.mark.parametrize("rate", [1, 10])
@pytest.mark.parametrize(("wander", "time"), [(0, 1), (0.97, 20), (0.97, 200)])
def test_the_ellipse_holds_the_truth_whether_errors_wander_or_not(rate, wander, time):
    rows = []
    for seed, drive in enumerate(DRIVES):
        fixes = sim.gnss_fixes(drive, rate, 3.0, seed, wander=wander, correlation_time=time)
        (error, inside), (_, smoothed) = (
            scored(fusion.EKF().run(drive, [fixes], smooth=one), drive) for one in (False, True)
        )
        rows.append((inside, smoothed, error / raw_error(drive, fixes, 20)))
    inside, smoothed, ratio = np.mean(rows, axis=0)
    assert min(inside, smoothed) > 0.85
    assert ratio < (1.15 if wander else 0.9 if rate == 1 else 0.4)


def test_taken_as_white_wandering_errors_make_the_ellipse_too_small():
    fixes = sim.gnss_fixes(DRIVE, 10, 3.0)
    white = fusion.Gnss(fixes.t, fixes.value, 3.0, correlation_time=0, delay=0)
    assert scored(fusion.EKF().run(DRIVE, [white]), DRIVE)[1] < 0.5


def test_a_receiver_may_gain_and_lose_rtk():
    rough, fine = (sim.gnss_fixes(DRIVE, 5, sigma, seed) for seed, sigma in enumerate((3.0, 0.02)))
    is_fine = (fine.t > 40) & (fine.t < 70)
    fixes = fusion.Gnss(
        fine.t, np.where(is_fine[:, None], fine.value, rough.value), np.where(is_fine, 0.02, 3.0), delay=0
    )
    found = fusion.EKF().run(DRIVE, [fixes])
    assert found.diagnostics.sensors["Gnss"].accepted.mean() > 0.99
    assert scored(found, DRIVE, 42, 70)[0] < 0.1
    assert scored(found, DRIVE, 70)[1] > 0.85


@pytest.mark.parametrize("delay", [-0.4, 0.0, 0.1, 0.7])
def test_the_delay_is_learnt_live_and_in_a_run_alike(delay):
    fixes = sim.gnss_fixes(DRIVE, 5, 0.02, delay=delay)
    fixes = fixes[(fixes.t > 0) & (fixes.t < 99)]
    found, live = fusion.EKF().run(DRIVE, [fixes]), feed(fusion.EKF(), DRIVE, [fixes], 0.3)
    assert live.state.added["Gnss.delay"][0] == pytest.approx(delay, abs=0.02)
    assert found.diagnostics.sensors["Gnss"].delay[0] == pytest.approx(delay, abs=0.02)
    assert found.outcomes["Gnss"] == live.diagnostics.sensors["Gnss"].counts
    assert found.diagnostics.sensors["Gnss"].accepted.mean() > 0.95
    np.testing.assert_allclose(live.state.position, found.position[-1], atol=1e-6)
    assert scored(found, DRIVE, 60)[0] < 0.25


def test_position_and_velocity_have_a_delay_each():
    sensors = (
        fusion.EKF()
        .run(DRIVE, [sim.gnss_fixes(DRIVE, 5, 0.3, delay=0.15), velocities(DRIVE, 0.45)])
        .diagnostics.sensors
    )
    assert [sensors[name].delay[0] for name in ("Gnss", "GnssVelocity")] == pytest.approx(
        [0.15, 0.45], abs=0.04
    )


@pytest.mark.parametrize("delay", [-0.5, 0.5])
def test_a_given_delay_is_as_good_as_true_stamps(delay):
    fixes = sim.gnss_fixes(DRIVE, 5, 0.02)
    tracks = [
        fusion.EKF().run(DRIVE, [fusion.Gnss(fixes.t + one, fixes.value, 0.02, delay=one)])
        for one in (delay, 0)
    ]
    assert scored(tracks[0], DRIVE)[0] < (4 if delay > 0 else 1.2) * scored(tracks[1], DRIVE)[0] < 0.2


def test_any_sensor_may_learn_its_delay():
    class Own(fusion.Measurement):
        def predict(self, state):
            return state.position

    fixes = sim.position_fixes(DRIVE, 1, 0.05)
    for model in (fusion.Position, Own):
        found = fusion.EKF().run(
            DRIVE, [model(fixes.t + 0.2, fixes.value, 0.05, name="late", delay_sigma=0.3)]
        )
        assert found.diagnostics.sensors["late"].delay[0] == pytest.approx(0.2, abs=0.03)


def test_a_delay_that_is_a_clocks_offset_is_refused():
    with pytest.raises(ValueError, match="Subtract a larger offset"):
        fusion.Gnss(0.0, ZURICH, 1.0, delay=18)
    with pytest.raises(ValueError, match="correlation_time"):
        fusion.Gnss(0.0, ZURICH, 1.0, correlation_time=-1)


def test_options_and_waiting_fixes_survive_files(tmp_path):
    fixes = sim.gnss_fixes(DRIVE, 5, 0.5)
    early = fusion.Gnss(fixes.t - 0.6, fixes.value, 0.5, delay=-0.6, delay_sigma=0.1, correlation_time=30)
    fusion.Recording(DRIVE.t, DRIVE.gyro, DRIVE.accel, measurements=[early]).save(tmp_path / "log.h5")
    (early,) = fusion.read(tmp_path / "log.h5").measurements
    assert (early.stamp_delay.value, early.stamp_delay.sigma, early.correlation_time) == (-0.6, 0.1, 30)
    ekf = feed(fusion.EKF(), DRIVE.between(end=20), [early[early.t <= 20]])
    assert ekf.diagnostics.sensors["Gnss"].counts["waiting"] >= 2
    ekf.save(tmp_path / "filter.h5")
    copies = fusion.EKF.load(tmp_path / "filter.h5"), pickle.loads(pickle.dumps(ekf))
    for one in (ekf, *copies):
        feed(one, DRIVE.between(20.01, 25), [early[(early.t > 20) & (early.t < 25)]], 0.1)
    for one in copies:
        assert_same(one, ekf)


@pytest.mark.parametrize("rate", [1, 10])
def test_a_frozen_receiver_is_as_good_as_a_silent_one(rate):
    frozen, silent = (
        fusion.EKF().run(DRIVE, [sim.gnss_fixes(DRIVE, rate, **{key: [(50, 80)]})])
        for key in ("frozen", "outages")
    )
    assert frozen.outcomes["Gnss"]["repeated"] == 30 * rate
    assert misses(frozen, DRIVE, np.array([79.0]))[0] == pytest.approx(
        misses(silent, DRIVE, np.array([79.0]))[0], rel=0.01
    )


def test_a_parked_receiver_that_repeats_itself_still_counts():
    legs = [sim.Leg(3), sim.Leg(15, 8), sim.Leg(6, 5, 1.5), sim.Leg(120), sim.Leg(15, 8)]
    drive = sim.record(sim.Vehicle(legs), rate=50, imu="consumer")
    found = fusion.EKF().run(drive, [sim.gnss_fixes(drive, frozen=[(28, 142)])])
    assert found.outcomes["Gnss"]["repeated"] < 5
    assert scored(found, drive)[0] < 5


def test_a_receivers_jump_is_waited_out(walk, pedestrian):
    fixes = sim.gnss_fixes(walk)
    fixes.value = to_geodetic(
        to_local(fixes.value, ZURICH) + np.outer((fixes.t > 20) & (fixes.t < 28), (30, 0, 0)), ZURICH
    )
    found = fusion.EKF(pedestrian).run(walk, [fixes])
    assert (found.outcomes["Gnss"]["outlier"], found.outcomes["Gnss"]["recovered"]) == (7, 0)
    assert scored(found, walk)[0] < 5


@pytest.mark.parametrize("smooth", [False, True])
def test_without_heights_the_height_stays_bounded_and_honest(smooth):
    drive = sim.drive(900, 1, 25)
    found, with_heights = (
        fusion.EKF().run(drive, [sim.gnss_fixes(drive, height=one)], smooth=smooth) for one in (False, True)
    )
    assert np.ptp(found.geodetic()[:, 2]) < np.ptp(drive.truth.position[:, 2]) + 5
    assert 5 < np.sqrt(found.position_cov[-1, 2, 2]) < 20
    assert scored(found, drive)[0] < 1.05 * scored(with_heights, drive)[0]


def test_the_ground_does_not_hold_a_height_that_a_sensor_does():
    heights = fusion.Barometer(*sim.barometer(DRIVE))
    for aiding in (
        [sim.gnss_fixes(DRIVE, outages=[(30, 99)])],
        [sim.gnss_fixes(DRIVE, height=False), heights],
        [],
    ):
        assert "ground" not in fusion.EKF().run(DRIVE, aiding).diagnostics.sensors
