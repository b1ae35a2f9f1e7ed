"""The prior protocol, the front end, and the shipped pedestrian prior."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import fusion
import learned
import sim
from benchmarks.consistency import WHITE, synthetic_prior
from fusion.priors.frontend import FrontEnd
from fusion.priors.running import Replay, run_prior
from tests.helpers import feed, remounted


def exact_prior(truth, window):
    end = np.arange(window, truth.t[-1], 0.05)
    velocity = (truth.position_at(end) - truth.position_at(end - window)) / window
    return Replay(
        fusion.MeanVelocity(end - window, end, truth.attitude_at(end).apply(velocity, inverse=True), 0.03)
    )


@pytest.mark.parametrize("window", [0.1, 1.0, 2.0])
def test_a_window_is_fused_over_the_interval_that_it_describes(window):
    """Taken as the velocity at its end, a window would leave the track half of it behind: 0.6 m for 1 s."""
    recording = sim.walk(40, imu="perfect")
    prior = exact_prior(recording.truth, window)
    fused = fusion.EKF(prior, initial=recording.truth.state(0), prior_errors=WHITE).run(recording)
    assert fusion.evaluate(fused, recording.truth).ate < 0.03
    assert fusion.evaluate(fusion.dead_reckon(recording, prior), recording.truth).ate < 0.25


def test_a_noisy_prior_still_beats_strapdown(walk):
    prior = synthetic_prior(walk.truth, np.random.default_rng(0), window=1)
    fused, alone = fusion.EKF(prior).run(walk), fusion.strapdown(walk)
    assert fusion.evaluate(fused, walk.truth).ate < 0.2 * fusion.evaluate(alone, walk.truth).ate


def test_a_prior_that_jumps_is_rejected_and_then_believed():
    end = np.arange(1, 61) / 10
    prior = Replay(fusion.MeanVelocity(end - 0.1, end, np.outer(end > 3, [3.0, 0, 0]), 0.05))
    ekf, reasons = fusion.EKF(prior, initial=fusion.State(), rest=False), []
    assert ekf.prior_result is None
    for t in [0, *end]:
        ekf.predict(t, [0, 0, 0], [0, 0, fusion.GRAVITY])
        reasons.append(ekf.prior_result and ekf.prior_result.reason)
    assert reasons[30:36] == ["accepted", "outlier", "outlier", "outlier", "recovered", "accepted"]
    assert ekf.state.velocity[0] == pytest.approx(3, abs=0.05)


def test_a_clipping_accelerometer_does_not_lock_the_prior_out():
    running = sim.record(sim.Pedestrian([sim.Leg(2), sim.Leg(60, 3.0, 6.0, running=True)], placement="swung"))
    clipped = replace(running, accel=running.accel.clip(-11, 11))
    gated, ungated = (
        fusion.EKF(exact_prior(running.truth, 1.0), gate=gate).run(clipped) for gate in (0.999, 1)
    )
    assert np.linalg.norm(gated.position[-1] - ungated.position[-1]) < 3


@pytest.mark.parametrize(
    ("channel", "glitch", "setting"),
    [("gyro", [8.0, 0, 0], "turn_noise"), ("accel", [0, 0, 25.0], "shock_noise")],
)
def test_the_prior_takes_over_where_a_turn_or_an_impact_was_badly_sampled(channel, glitch, setting):
    recording = sim.record(sim.Twist((0, 0, 0), (1, 0, 0)), 8, 100, "perfect")
    samples = getattr(recording, channel).copy()
    samples[402:406] += glitch
    faulty, prior = replace(recording, **{channel: samples}), exact_prior(recording.truth, 0.1)

    def error(**more):
        ekf = fusion.EKF(prior, initial=recording.truth.state(0), prior_errors=replace(WHITE, **more))
        return np.linalg.norm(ekf.run(faulty).velocity - recording.truth.velocity, axis=1)[435:].max()

    assert error(**{setting: 0.3}) < 0.3 * error()


def test_a_brief_flag_does_not_magnify_the_error_that_the_filter_has_estimated():
    recording, end = sim.record(sim.Rest(), 8, 100, "perfect"), np.arange(1, 81) / 10
    flags = (end > 6) & (end < 7)
    wrong = np.outer(np.sin(end * np.pi / 4), [0, 0, 0.2])
    cov = np.where(flags, 10, 0.1)[:, None, None] ** 2 * np.eye(3)
    errors = fusion.PriorErrors(white_share=0.1, correlation_time=10, independent=True)

    def error(unfamiliar):
        prior = Replay(fusion.MeanVelocity(end - 0.1, end, wrong, cov=cov, unfamiliar=unfamiliar))
        ekf = fusion.EKF(prior, initial=fusion.State(), noise="tactical", prior_errors=errors, rest=False)
        return np.abs(ekf.run(recording).velocity[600:]).max()

    assert error(flags) < 0.75 * error(None)


def test_any_callable_gets_level_windows_gyro_first_with_gravity():
    seen = []

    def model(windows):
        seen.append(windows)
        return np.tile([1.0, 0.0], (len(windows), 1))

    tilted = Rotation.from_rotvec([1.0, -0.5, 0.3])
    spinning = sim.record(sim.Twist(tilted.apply([0, 0, 0.5], inverse=True), attitude=tilted), 5, 130)
    found = fusion.dead_reckon(spinning, fusion.WindowPrior(model))
    assert (seen[0].shape, seen[0].dtype) == ((81, 6, 200), np.float32)
    np.testing.assert_allclose(seen[0].mean(axis=(0, 2)), [0, 0, 0.5, 0, 0, fusion.GRAVITY], atol=1e-3)
    np.testing.assert_allclose(found.position[-1], [5, 0, 0], atol=1e-3)


@pytest.mark.parametrize(("window", "stride"), [(200, 10), (64, 24), (10, 10)])
@settings(max_examples=8)
@given(cuts=st.lists(st.integers(1, 999), unique=True, max_size=12))
def test_a_stream_gives_the_same_however_its_input_is_cut(walk, window, stride, cuts):
    recording = walk.between(5, 10)

    def model(windows):
        return windows[:, 3:, 0] - windows[:, :3, -1], np.eye(3) * windows[:, 5:, -1:] ** 2

    prior = fusion.WindowPrior(model, rate=100, window=window, stride=stride)
    whole, stream = run_prior(prior, recording), prior.open()
    blocks = zip(
        *(np.split(one, sorted(cuts)) for one in (recording.t, recording.gyro, recording.accel)), strict=True
    )
    pieces = fusion.MeanVelocity.join([stream.push(*block) for block in blocks])
    np.testing.assert_allclose(whole.end - whole.start, window / 100)
    np.testing.assert_allclose(np.diff(whole.end), stride / 100)
    for name in ("start", "end", "velocity", "cov"):
        np.testing.assert_allclose(getattr(pieces, name), getattr(whole, name), atol=1e-6)


def test_the_front_end_keeps_integrals_and_does_not_alias():
    t = np.arange(2001) / 1000
    accel = np.column_stack([t, np.sin(2 * np.pi * 100 * t + 1), np.full_like(t, 9.8)])
    (cells,) = FrontEnd(100, "body").push(t, np.zeros_like(accel), accel)
    np.testing.assert_allclose(cells.features[:, 3], cells.end - 0.005, atol=1e-6)
    assert np.abs(cells.features[:, 4]).max() < 1e-6


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda w: np.full((len(w), 2), np.nan), "finite"),
        (lambda w: np.zeros((len(w), 4)), "4 numbers"),
        (lambda w: np.zeros((1, 2)), "one each"),
        (lambda w: (np.zeros((len(w), 2)), np.zeros((len(w), 2, 2))), "positive definite"),
        (lambda w: (np.zeros((len(w), 2)), np.tile([[1.0, 2], [2, 1]], (len(w), 1, 1))), "positive definite"),
        (lambda w: (np.zeros((len(w), 2)), np.tile([[1.0, 0], [0.5, 1]], (len(w), 1, 1))), "symmetric"),
        (lambda w: (np.zeros((len(w), 3)), np.tile(np.diag([1, 1, np.inf]), (len(w), 1, 1))), "finite"),
        (lambda w: (np.zeros((len(w), 3)), np.ones((len(w), 2, 2))), "covariance has shape"),
        (lambda w: np.zeros(len(w)), "one row a window"),
    ],
)
def test_a_broken_model_is_named(walk, model, message):
    with pytest.raises(ValueError, match=message):
        fusion.EKF(fusion.WindowPrior(model)).run(walk)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [([np.zeros((999, 3))], "one each"), ([np.zeros((1, 3)), None, np.zeros(2)], "log odds")],
)
def test_a_regressor_with_too_many_rows_is_named(walk, outputs, message):
    prior = fusion.WindowPrior(np.mean)
    prior.new_regressor = lambda: lambda features: outputs
    with pytest.raises(ValueError, match=message):
        run_prior(prior, walk)


def test_a_prior_cannot_report_the_future(walk):
    class Prophet:
        def open(self):
            return self

        def push(self, t, gyro, accel):
            return fusion.MeanVelocity(t[-1], t[-1] + 1, [0, 0, 0], 1)

    with pytest.raises(ValueError, match="has seen only"):
        feed(fusion.EKF(Prophet()), walk)


def test_too_short_a_recording(walk, pedestrian):
    assert len(fusion.EKF(pedestrian).run(walk.between(0, 0))) == 1
    with pytest.raises(ValueError, match="longer recording"):
        fusion.dead_reckon(walk.between(0, 0.05), pedestrian)


@pytest.mark.parametrize("scene", [sim.walk, sim.flight])
@settings(max_examples=10)
@given(st.floats(-np.pi, np.pi), st.booleans())
def test_turning_or_mirroring_the_input_turns_or_mirrors_the_pedestrian_prior(
    pedestrian, scene, angle, mirror
):
    recording = scene(30)
    (cells,) = FrontEnd(100).push(recording.t, recording.gyro, recording.accel)
    Q = Rotation.from_rotvec([0, 0, angle]).as_matrix() @ np.diag([1, -1 if mirror else 1, 1])
    changed = np.hstack([np.linalg.det(Q) * cells.features[:, :3] @ Q.T, cells.features[:, 3:] @ Q.T])
    velocity, cov, log_odds = pedestrian.new_regressor()(cells.features)
    found_velocity, found_cov, found_log_odds = pedestrian.new_regressor()(changed.astype(np.float32))
    np.testing.assert_allclose(found_velocity, velocity @ Q.T, atol=1e-4)
    np.testing.assert_allclose(found_cov, Q @ cov @ Q.T, atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(found_log_odds, log_odds, atol=1e-4)


def test_the_pedestrian_prior_does_not_care_how_the_sensor_is_mounted(walk, pedestrian):
    other = remounted(walk, Rotation.from_rotvec([1.0, 2.0, -0.4]))
    found, expected = (fusion.align(fusion.dead_reckon(one, pedestrian), one.truth) for one in (other, walk))
    np.testing.assert_allclose(found.position, expected.position, atol=0.1)


def test_device_attitude_replaces_the_attitude_filter(walk, pedestrian):
    drifting = replace(walk, gyro=walk.gyro + np.array([0, 0.04, 0.04]), attitude=walk.truth.attitude)
    own, device = (fusion.dead_reckon(drifting, pedestrian, device_attitude=flag) for flag in (False, True))
    assert fusion.evaluate(device, walk.truth).ate < 0.5 * fusion.evaluate(own, walk.truth).ate
    with pytest.raises(ValueError, match="no device attitude"):
        fusion.dead_reckon(walk, pedestrian, device_attitude=True)


def test_three_modes_are_the_three_public_calls(walk, pedestrian):
    modes = fusion.three_modes(walk, pedestrian)
    expected = fusion.strapdown(walk), fusion.dead_reckon(walk, pedestrian), fusion.EKF(pedestrian).run(walk)
    for found, one in zip(modes.values(), expected, strict=True):
        np.testing.assert_array_equal(found.position, one.position)


@pytest.mark.parametrize("name", ["lightnit", "lightnit-r", "lightnit-s", "lstm", "pedestrian", "tcn"])
def test_each_shipped_prior_follows_a_walk(walk, name):
    prior = learned.load(name)
    still = fusion.evaluate(fusion.stands_still(walk.truth), walk.truth)
    assert fusion.evaluate(fusion.EKF(prior).run(walk), walk.truth).step_error < 0.35 * still.step_error
    assert set(prior.info["provenance"]["training_hours"]) <= {
        "tyrex",
        "ilc20",
        "hinnet",
        "sim-rig",
        "sim-varied-walk",
    }
