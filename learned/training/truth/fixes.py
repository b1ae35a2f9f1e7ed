"""Poses from positions alone, by smoothing them together with the IMU."""

import numpy as np

from fusion.calibration.clock import thinned
from fusion.estimator.ekf import EKF
from fusion.measurements.position import Position
from fusion.noise import ImuNoise
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.scoring import surprise
from learned.training.stamps import in_gap

_FIX_STEP, _POSE_STEP = 0.1, 0.02  # s
_LONGEST_OUTAGE = 10.0  # s; across a longer one, the smoother's velocity is the IMU's own guess
_SMALLEST_SIGMA = 0.01  # m
_GROUND_SIGMA = 1.0  # m, of the height that is given to horizontal fixes
_SETTLING_FIXES = 3
_LARGEST_MISFIT, _SLACK = 3.0, 0.1  # standard deviations, and metres beyond them
# A smoother that misjudges its IMU loses the heading or the whole track, so each of these is tried.
_NOISES = (
    ImuNoise(gyro=5e-4, accel=0.02, gyro_bias=1e-3, accel_bias=0.05),
    ImuNoise.preset("phone"),
    ImuNoise.preset("consumer"),
    ImuNoise(gyro=8e-3, accel=0.1, gyro_bias=0.01, accel_bias=0.2),
    ImuNoise(gyro=0.03, accel=0.3, gyro_bias=0.03, accel_bias=0.2),
)


def as_fixes(truth: Trajectory) -> Position:
    """Truth's positions. Unless it states their noise, that is read from their roughness."""
    truth = thinned(truth, _FIX_STEP)
    if truth.position_cov is not None:
        return Position(truth.t, truth.position, cov=truth.position_cov + _SMALLEST_SIGMA**2 * np.eye(3))
    # A fourth difference of white noise has 70 times its variance, and leaves little of a smooth path.
    sigma = np.median(np.abs(np.diff(truth.position, 4, axis=0)), axis=0) / (0.6745 * np.sqrt(70))
    sigma = np.maximum(sigma, _SMALLEST_SIGMA)
    if not truth.position[:, 2].any():
        sigma[2] = _GROUND_SIGMA
    return Position(truth.t, truth.position, sigma)


def smoothed_poses(recording: Recording, fixes: Position) -> Trajectory:
    """Dense poses, wherever they keep to fixes that are near in time."""
    if fixes.value.shape[1] == 2:  # nothing else would hold the height
        cov = np.pad(fixes.cov, ((0, 0), (0, 1), (0, 1))) + np.diag([0, 0, _GROUND_SIGMA**2])
        fixes = Position(fixes.t, np.pad(fixes.value, ((0, 0), (0, 1))), cov=cov)
    fixes = fixes[(fixes.t >= recording.t[0]) & (fixes.t <= recording.t[-1])]
    if (step := np.median(np.diff(fixes.t))) > _LONGEST_OUTAGE:
        raise ValueError(f"fixes are {step:.0f} s apart; expected {_LONGEST_OUTAGE:g} s at most. Log more.")
    filters = [EKF(noise=noise, recover_after=0.0, live=False) for noise in _NOISES]
    best = min(filters, key=lambda ekf: _prediction_surprise(ekf.run(recording, [fixes]), fixes))
    poses = thinned(best.run(recording, [fixes], smooth=True), _POSE_STEP)

    misfit = np.linalg.norm(poses.position_at(fixes.t) - fixes.value, axis=1)
    followed = misfit < _LARGEST_MISFIT * np.sqrt(np.trace(fixes.cov, axis1=1, axis2=2)) + _SLACK
    if followed.mean() < 0.5:
        raise ValueError(
            f"no path that the IMU allows comes nearer to the fixes than {np.median(misfit):.1f} m; expected "
            "about their stated noise. Check that noise, and that they are in metres with z up."
        )
    return poses[~in_gap(poses.t, fixes.t[followed], min(5 * step + 1, _LONGEST_OUTAGE))]


def _prediction_surprise(filtered: Trajectory, fixes: Position) -> float:
    """Of each fix, given the filter's row just before it."""
    assert filtered.velocity is not None and filtered.position_cov is not None
    fixes = fixes[_SETTLING_FIXES:]
    rows = np.searchsorted(filtered.t, fixes.t) - 1
    expected = filtered.position[rows] + filtered.velocity[rows] * (fixes.t - filtered.t[rows])[:, None]
    return surprise(fixes.value - expected, filtered.position_cov[rows] + fixes.cov)
