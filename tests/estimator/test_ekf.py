"""The filter as users hold it: start-up, gaps, live against batch, and bad input."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

import fusion
import sim
from fusion.priors.running import Replay, run_prior
from sim import strategies
from tests.helpers import (
    feed,
    remounted,
    rows_of,
    tilt_error,
)

UP = [0, 0, fusion.GRAVITY]


def path_length(recording):
    return np.linalg.norm(np.diff(recording.truth.position[::50, :2], axis=0), axis=1).sum()


def live_positions(ekf, recording, fixes=()):
    positions = []
    feed(ekf, recording, fixes, after_each=lambda _: positions.append(ekf.state.position))
    return np.array(positions)


@pytest.mark.parametrize("aided", [False, True])
def test_live_and_batch_agree_through_jitter_and_gaps(pedestrian, aided):
    recording = sim.walk(20, 3, 93, imu=replace(sim.Imu.preset("phone"), jitter=1e-3, dropouts=10))
    recording = rows_of(recording, (recording.t < 8) | (recording.t > 9.7))
    fixes = [sim.position_fixes(recording, rate=1.3, sigma=0.5, outages=[(8, 9.7)])] if aided else []
    ekf = fusion.EKF(pedestrian)
    live, batch = live_positions(ekf, recording, fixes), ekf.run(recording, fixes)
    np.testing.assert_allclose(live, batch.position, atol=1e-4)
    np.testing.assert_allclose(ekf.state.position_cov, batch.position_cov[-1], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(ekf.state.velocity, batch.velocity[-1], atol=1e-4)


def test_run_starts_afresh_and_leaves_the_live_filter_alone(walk, pedestrian):
    first, second = rows_of(walk, slice(1013)), rows_of(walk, slice(1013, 2000))
    disturbed, quiet = feed(fusion.EKF(pedestrian), first), feed(fusion.EKF(pedestrian), first)
    np.testing.assert_array_equal(disturbed.run(walk).position, fusion.EKF(pedestrian).run(walk).position)
    np.testing.assert_array_equal(feed(disturbed, second).state.vector, feed(quiet, second).state.vector)


def test_the_estimate_is_causal_and_blind_to_truth(walk, pedestrian):
    whole = fusion.EKF(pedestrian).run(walk)
    part = fusion.EKF(pedestrian).run(fusion.Recording(walk.t[:3011], walk.gyro[:3011], walk.accel[:3011]))
    np.testing.assert_allclose(part.position, whole.position[:3011], atol=1e-4)


@pytest.mark.parametrize("rate", [40, 50, 104, 1000])
def test_any_imu_rate(pedestrian, rate):
    recording = sim.walk(40, 1, rate)
    scores = fusion.evaluate(fusion.EKF(pedestrian).run(recording), recording.truth)
    assert scores.ate < 0.06 * path_length(recording)
    assert 0.85 < scores.distance_ratio < 1.15


@settings(max_examples=10)
@given(strategies.rotations())
def test_starts_while_walking_in_any_attitude(pedestrian, mount):
    recording = remounted(sim.walk(35, 2, placement="pocket").between(5), mount)
    found = fusion.EKF(pedestrian).run(recording)
    assert fusion.evaluate(found, recording.truth).ate < 0.08 * path_length(recording)
    assert tilt_error(found, recording.truth)[2000:].max() < np.radians(2.5)


def test_ten_hertz_is_enough_without_a_prior():
    recording = sim.record(sim.Circle(10, 3), 60, 10, "phone")
    found = fusion.EKF().run(recording, [sim.position_fixes(recording, sigma=0.3)])
    assert fusion.evaluate(found, recording.truth[100:]).ate < 0.6


def test_rates_that_are_too_low_are_refused(pedestrian):
    with pytest.raises(ValueError, match="20 Hz, and a prior needs 40"):
        fusion.EKF(pedestrian).run(sim.walk(5, rate=20))
    with pytest.raises(ValueError, match="t is in seconds"):
        fusion.EKF().run(fusion.Recording(np.arange(100) * 5.0, np.zeros((100, 3)), np.tile(UP, (100, 1))))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: np.float32(t + 1.7e9), "float32"),
        (np.floor, "share each stamp"),
        (lambda t: t / 1000, "2e\\+05 Hz"),
    ],
)
def test_spoiled_stamps_are_refused(walk, spoil, message):
    with pytest.raises(ValueError, match=message):
        fusion.EKF().run(replace(walk, t=spoil(walk.t)))


def test_a_live_filter_refuses_milliseconds(walk):
    with pytest.raises(ValueError, match="expected seconds"):
        feed(fusion.EKF(), replace(walk, t=1000 * walk.t))


def test_an_initial_state_without_attitude_must_not_hide_an_upturned_sensor():
    upturned = sim.record(sim.Rest(Rotation.from_rotvec([3, 0, 0])), 1)
    for use in (fusion.EKF.run, feed):
        with pytest.raises(ValueError, match="level itself"):
            use(fusion.EKF(initial=fusion.State(position=(1, 2, 3))), upturned)


def test_the_track_stays_smooth_on_a_long_walk(pedestrian):
    recording = sim.walk(1200, rate=50)
    jumps = np.linalg.norm(np.diff(fusion.EKF(pedestrian).run(recording).position, axis=0), axis=1)
    assert jumps.max() < 0.5


def test_wrong_units_are_refused(walk, pedestrian):
    with pytest.raises(ValueError, match="not in g"):
        fusion.EKF().run(replace(walk, accel=walk.accel / fusion.GRAVITY))
    with pytest.raises(ValueError, match="not deg/s"):
        fusion.dead_reckon(replace(walk, gyro=np.degrees(walk.gyro)), pedestrian)


def test_ready_after_a_second_with_a_covariance_to_match(walk):
    ekf = fusion.EKF()
    assert not ekf.ready
    assert not feed(ekf, walk.between(0, 0.5)).ready
    early = ekf.state.cov("attitude")[0, 0]
    assert feed(ekf, walk.between(0.501, 1.1)).ready
    assert ekf.state.cov("attitude")[0, 0] < early / 4
    assert fusion.EKF(initial=fusion.State()).ready


@pytest.mark.parametrize("length", [0.2, 0.4, 2, 6])
def test_a_gap_is_ridden_out_with_a_wider_covariance(walk, pedestrian, length):
    broken = rows_of(walk, (walk.t < 14) | (walk.t > 14 + length))
    whole, found = (fusion.EKF(pedestrian).run(one) for one in (walk, broken))
    assert np.trace(found.position_cov[-1]) > 1.02 * np.trace(whole.position_cov[-1])
    assert fusion.evaluate(found, walk.truth[np.isin(walk.t, broken.t)]).coverage > 0.9
    assert np.linalg.norm(found.velocity, axis=1).max() < 2.5
    assert tilt_error(found.state(-1), walk.truth.state(-1)) < np.radians(2)


def test_the_device_may_be_turned_over_during_a_long_gap(walk, pedestrian):
    before, after = walk.between(0, 15), remounted(walk, Rotation.from_rotvec([2.5, 0, 0])).between(18)
    ekf = feed(feed(fusion.EKF(pedestrian), before), after)
    assert tilt_error(ekf.state, after.truth.state(-1)) < np.radians(2)


def test_a_pause_of_years_costs_no_time_memory_or_distance(walk, pedestrian):
    late = replace(walk, t=walk.t + 1e8 * (walk.t > 20))
    fused = fusion.EKF(pedestrian).run(late)
    assert np.isfinite(fused.position_cov).all()
    for found in (fused, fusion.dead_reckon(late, pedestrian)):
        assert np.abs(found.position).max() < 60


def test_epoch_stamps_and_repeated_stamps_change_little(walk, pedestrian):
    expected = fusion.EKF(pedestrian).run(walk).position[-1]
    epoch = replace(walk, t=walk.t + 1.7e9)
    repeated = rows_of(walk, np.sort(np.r_[: len(walk), 5 : len(walk) : 7]))
    for recording in (epoch, repeated):
        np.testing.assert_allclose(fusion.EKF(pedestrian).run(recording).position[-1], expected, atol=0.02)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ((3.0, [0, np.nan, 0], UP), r"gyro\[1\] is nan"),
        ((3.0, [0, 0, 0], np.array([0, 0, np.inf])), r"accel\[2\] is inf"),
        ((np.nan, [0, 0, 0], UP), "t is nan"),
        ((3.0, [0, 0], UP), r"gyro has shape \(2,\); expected \(3,\)"),
        ((3.0, [0, 0, 0], np.zeros((3, 1))), r"accel has shape \(3, 1\)"),
        ((3.0, None, UP), "gyro"),
        ((3.0, "abc", UP), "not an array of numbers"),
        ((3.0, [1e200, 0, 0], UP), "too large"),
        ((1.0, [0, 0, 0], UP), "time runs backwards"),
    ],
)
def test_a_bad_sample_raises_and_leaves_no_trace(walk, pedestrian, sample, message):
    disturbed, quiet = (feed(fusion.EKF(pedestrian), walk.between(0, 2.03)) for _ in range(2))
    with pytest.raises(ValueError, match=message):
        disturbed.predict(*sample)
    found, expected = (feed(ekf, walk.between(2.031, 4)).state for ekf in (disturbed, quiet))
    np.testing.assert_array_equal(found.vector, expected.vector)
    np.testing.assert_array_equal(found.covariance, expected.covariance)


def test_a_bad_first_sample_does_not_set_the_clock():
    ekf = fusion.EKF()
    for gyro in ([np.nan, 0, 0], [1e200, 0, 0]):
        with pytest.raises(ValueError, match=r"nan|too large"):
            ekf.predict(50.0, gyro, UP)
    ekf.predict(-3, (0, 0, 0), np.float32(UP))
    assert ekf.state.t == -3


def test_the_state_that_is_handed_out_is_a_copy(walk):
    ekf = feed(fusion.EKF(), walk.between(0, 2))
    before = ekf.state.position.copy()
    ekf.state.position[:] = 99
    np.testing.assert_array_equal(ekf.state.position, before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gate": 11.3}, "probability"),
        ({"noise": "military"}, "choose from phone"),
        ({"noise": 0.1}, "ImuNoise"),
        ({"initial": [0, 0, 0]}, "State"),
        ({"recover_after": -1}, "seconds"),
        ({"gravity": np.nan}, "gravity"),
        ({"prior": "pedestrian"}, "learned.load"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fusion.EKF(**settings)


@pytest.mark.parametrize("grade", ["phone", "consumer", "industrial", "tactical"])
def test_each_noise_preset_covers_its_grade_of_imu(grade):
    recording = sim.drive(60, 1, 100, grade)
    fixes = sim.position_fixes(recording, sigma=0.5)
    found = fusion.EKF(initial=recording.truth.state(0), noise=grade).run(recording, [fixes])
    scores = fusion.evaluate(found, recording.truth)
    assert scores.ate < 1.0
    assert scores.coverage > 0.8


def test_odd_steps_are_counted():
    t = np.r_[np.arange(300) / 100, 2.99, 2.99, 2.990001, 3 + np.arange(50) / 100, 3.6, 3.61, 5.0]
    recording = fusion.Recording(t, np.zeros((len(t), 3)), np.tile([0, 0, 9.81], (len(t), 1)))
    expected = {"repeated stamps": 2, "tiny steps": 1, "gaps": 1, "long gaps": 1}
    assert fusion.EKF().run(recording).diagnostics.steps == expected
    assert feed(fusion.EKF(), recording).diagnostics.steps == expected


def test_the_state_is_predicted_to_a_given_time():
    motion = sim.Circle(20, 10)
    recording = sim.record(motion, 5, 100)
    ekf = feed(fusion.EKF(initial=recording.truth.state(0)), recording)
    now = ekf.state
    for t in (3.333, 5.5):
        np.testing.assert_allclose(ekf.state_at(t).position, motion.at(t).position[0], atol=1e-6)
    later = feed(fusion.EKF(initial=recording.truth.state(0)), sim.record(motion, 5.5, 100)).state
    np.testing.assert_allclose(np.diag(ekf.state_at(5.5).covariance), np.diag(later.covariance), rtol=0.02)
    np.testing.assert_array_equal(ekf.state.covariance, now.covariance)
    with pytest.raises(ValueError, match="1 s after"):
        ekf.state_at(6.1)


def test_diagnostics_show_each_sample_and_make_a_figure(tmp_path, walk, pedestrian):
    fixes = sim.position_fixes(walk, sigma=0.5)
    fixes.value[20, 0] += 30
    fixes.name = "$cheap$ fixes"
    found = fusion.EKF(Replay(run_prior(pedestrian, walk))).run(walk, [fixes])
    report = found.diagnostics.sensors[fixes.name]
    assert np.flatnonzero(~report.accepted).tolist() == [20]
    np.testing.assert_allclose(report.innovation[20], [30, 0, 0], atol=2.5)
    np.testing.assert_array_equal(report.t, fixes.t)
    assert report.mean_nis == pytest.approx(report.nis[report.accepted].mean() / 3, rel=0.01)
    assert "40 accepted, 1 outlier" in str(found.diagnostics)
    assert len(found.diagnostics.sensors["prior"].nis) == 400
    fusion.plot_diagnostics(found, tmp_path / "run.png")
    assert (tmp_path / "run.png").stat().st_size > 20_000


def test_run_uses_only_what_is_passed(walk, pedestrian):
    with_fixes = replace(walk, measurements=(sim.position_fixes(walk),))
    ekf = fusion.EKF(pedestrian)
    np.testing.assert_array_equal(ekf.run(with_fixes).position, ekf.run(walk).position)
