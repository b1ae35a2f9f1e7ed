"""The filter's Jacobians and Kalman algebra, through `fusion.EKF`."""

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter

import fusion
import sim
from benchmarks.consistency import NOISE, PRIOR_ERRORS, error_of, long_run, synthetic_prior
from fusion.priors.running import Replay
from tests.helpers import feed

NOISELESS = fusion.ImuNoise(0, 0, 0, 0, 0, 0)
STEP = 1e-5


@pytest.fixture(scope="module")
def swinging():
    return sim.walk(8, rate=400, placement="swung", imu="perfect").between(5, 7.53)


def unsure_along(state, direction):
    state = state.perturbed(np.zeros(15))
    state.covariance = np.outer(direction, direction)
    return state


@pytest.mark.parametrize("measurement", [fusion.Position(0, [1, 2, 3], 1), fusion.Velocity(0, [1, 2], 1)])
def test_built_in_jacobians(measurement):
    sim.check_jacobian(measurement)


@pytest.mark.parametrize("axis", range(15))
def test_covariance_follows_central_differences_of_strapdown(swinging, axis):
    start, direction = swinging.truth.state(0), np.eye(15)[axis]
    ends = [feed(fusion.EKF(initial=start.perturbed(s * direction)), swinging).state for s in (-STEP, STEP)]
    moved = error_of(*ends) / (2 * STEP)
    found = feed(
        fusion.EKF(initial=unsure_along(start, direction), noise=NOISELESS), swinging
    ).state.covariance
    np.testing.assert_allclose(found, np.outer(moved, moved), atol=2e-4 * (moved @ moved))


def mean_velocity_of(track, sigma, start=6.2013, end=7.2013):
    times = np.array([start, end])
    moved = np.diff(track.position_at(times), axis=0)[0] / (end - start)
    return fusion.MeanVelocity(start, end, track.attitude_at(times)[1].apply(moved, inverse=True), sigma)


READINGS = {
    "late mean velocity": lambda track, sigma: mean_velocity_of(track, sigma, *track.t[[480, 880]]),
    "late position": lambda track, sigma: fusion.Position(track.t[500], track.position[500], sigma),
    "late velocity": lambda track, sigma: fusion.Velocity(track.t[700], track.velocity[700], sigma),
}


@pytest.mark.parametrize("axis", range(15))
@pytest.mark.parametrize("reading", READINGS)
def test_an_update_follows_central_differences_of_its_reading(swinging, reading, axis):
    """A filter that is unsure along one direction alone must explain just the change that it causes."""
    start, error, sigma = swinging.truth.state(0), 1e-3 * np.eye(15)[axis], 1e-4
    low, middle, high = (
        READINGS[reading](fusion.strapdown(swinging, start.perturbed(k * error)), sigma) for k in (-1, 0, 1)
    )
    slope = (high.value - low.value)[0] / 2
    middle.value += slope
    ekf = feed(fusion.EKF(initial=unsure_along(start, error), noise=NOISELESS), swinging)
    before = ekf.state
    result = ekf.update(middle)
    share = slope @ slope / (slope @ slope + sigma**2)
    assert result.nis == pytest.approx(share, abs=5e-3)
    wanted = error_of(before, feed(fusion.EKF(initial=start.perturbed(error)), swinging).state)
    np.testing.assert_allclose(
        error_of(before, ekf.state), share * wanted, atol=5e-3 * np.linalg.norm(wanted)
    )


def test_an_interval_between_samples_is_interpolated(swinging):
    ekf = feed(
        fusion.EKF(initial=unsure_along(swinging.truth.state(0), np.zeros(15)), noise=NOISELESS), swinging
    )
    assert ekf.update(mean_velocity_of(swinging.truth, 0.002)).nis < 1


def test_matches_filterpy_on_a_linear_problem():
    """With attitude known exactly, velocity, position and accelerometer bias form a linear system."""
    rng, dt, eye, zero = np.random.default_rng(0), 0.1, np.eye(3), np.zeros((3, 3))
    linear = np.r_[3:9, 12:15]
    root = rng.normal(0, 0.3, (9, 9))
    covariance = np.zeros((15, 15))
    covariance[np.ix_(linear, linear)] = root @ root.T
    noise = fusion.ImuNoise(0, 0.2, 0, 0.05)
    ekf = fusion.EKF(initial=fusion.State(covariance=covariance), noise=noise, gate=1)
    peer = KalmanFilter(9, 3)
    peer.x, peer.P = np.zeros(9), root @ root.T
    peer.F = np.block([[eye, zero, -dt * eye], [dt * eye, eye, -dt * dt / 2 * eye], [zero, zero, eye]])
    white = dt * np.diag(np.repeat([noise.accel, 0, noise.accel_bias_walk], 3) ** 2)
    peer.Q = (peer.F @ white @ peer.F.T + white) / 2

    ekf.predict(0, [0, 0, 0], [0, 0, fusion.GRAVITY])
    for k in range(1, 40):
        ekf.predict(k * dt, [0, 0, 0], [0, 0, fusion.GRAVITY])
        peer.predict()
        kind, H = ((fusion.Position, np.eye(9)[3:6]), (fusion.Velocity, np.eye(9)[:3]))[k % 2]
        z, spread = rng.normal(0, 0.5, 3), rng.normal(0, 0.5, (3, 3))
        R = spread @ spread.T + 0.01 * eye
        result = ekf.update(kind(k * dt, z, cov=R))
        peer.update(z, R, H)
        state = ekf.state
        assert result.nis == pytest.approx(peer.mahalanobis**2)
        np.testing.assert_allclose(state.vector[linear + 1], peer.x, atol=1e-10)
        np.testing.assert_allclose(state.covariance[np.ix_(linear, linear)], peer.P, atol=1e-10)


@pytest.mark.parametrize("kind", ["independent", "network", "one-second windows"])
def test_a_prior_alone_tells_nothing_of_yaw_or_position(walk, pedestrian, kind):
    rng = np.random.default_rng(1)
    start = walk.truth.state(0)
    start.velocity[:] = 0  # a known direction of travel would give the heading away
    start.covariance = np.diag(np.repeat([0.05, 0.3, 2.0, 1e-9, 0.1], 3) ** 2)
    start.covariance[2, 2] = 0.3**2
    prior = (
        pedestrian
        if kind == "network"
        else synthetic_prior(walk.truth, rng, window=0.1 if kind == "independent" else 1)
    )
    errors = None if kind == "network" else PRIOR_ERRORS
    ekf = fusion.EKF(
        prior, initial=start, noise=fusion.ImuNoise(gyro=1e-5, gyro_bias_walk=0), prior_errors=errors
    )
    for i, sample in enumerate(zip(walk.t, walk.gyro, walk.accel, strict=True)):
        ekf.predict(*sample)
        if i % 50 == 0:
            variances = np.diag(ekf.state.covariance)
            assert variances[2] >= 0.3**2 * (1 - 1e-9)
            assert variances[6:9].min() >= 2.0**2 * (1 - 1e-9)
    assert ekf.prior_result.accepted
    assert variances[0] < 0.02**2  # whereas it does tell the tilt


def test_covariance_growth_does_not_depend_on_the_imu_rate():
    def final(rate):
        recording = sim.record(sim.Circle(), 20, rate)
        return np.diag(feed(fusion.EKF(initial=recording.truth.state(0)), recording).state.covariance)

    for rate in (10, 47, 1000):
        np.testing.assert_allclose(final(rate), final(200), rtol=2e-3)


def test_white_noise_grows_as_the_textbook_says():
    start = fusion.State(covariance=np.zeros((15, 15)))
    ekf = fusion.EKF(initial=start, noise=fusion.ImuNoise(0.001, 0.02, 0, 0, 0, 0))
    variances = np.diag(feed(ekf, sim.record(sim.Rest(), 10)).state.covariance)
    tipping = (fusion.GRAVITY * 0.001) ** 2
    expected = [1e-6 * 10, 4e-4 * 10 + tipping * 10**3 / 3, 4e-4 * 10**3 / 3 + tipping * 10**5 / 20]
    np.testing.assert_allclose(variances[[0, 3, 6]], expected, rtol=1e-3)


def test_overlapping_windows_are_not_counted_twice():
    recording = sim.record(sim.Rest(), 30, 100)

    def position_variance(stride):
        end = np.arange(1, 30.001, stride)
        prior = Replay(fusion.MeanVelocity(end - 1, end, np.zeros((len(end), 3)), 0.2))
        errors = fusion.PriorErrors(1, scale=0, direction=0, independent=True)
        return (
            fusion.EKF(prior, initial=fusion.State(), noise=NOISE, prior_errors=errors)
            .run(recording)
            .position_cov[-1, 0, 0]
        )

    assert position_variance(0.05) == pytest.approx(position_variance(1.0), rel=0.15)


@pytest.mark.parametrize(
    ("motion", "fix_sigma", "prior"), [(sim.Rest(), 1e-6, False), (sim.Circle(), None, True)]
)
def test_covariance_stays_positive_definite(motion, fix_sigma, prior):
    assert long_run(motion, 0.25, fix_sigma, prior) > 1e-12
