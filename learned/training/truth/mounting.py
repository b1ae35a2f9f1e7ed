"""The rotation between an IMU and the body whose poses were tracked."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.calibration.clock import LARGEST_OFFSET
from fusion.noise import GRAVITY
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.stamps import in_gap

_STEP, _SMOOTHING = 0.01, 0.2  # s
# How far the smoothed readings and truth usually differ: in rad/s, and in m/s².
_RATE_MISFIT, _FORCE_MISFIT = 0.02, 0.3
_LARGEST_TILT, _SAME_MOUNTING = np.radians([20, 3])
_CLEAR_MISFIT = 25.0  # of χ²
_UNTURNED = np.eye(3) / 9  # faint evidence, which settles whatever the motion leaves open


def evidence(recording: Recording, truth: Trajectory) -> Array:
    """What a log says of its mounting R: twice the sum of R ∘ this matrix is −χ², but for a constant.

    Both must be on one clock. Raises if no mounting explains truth.
    """
    t = np.arange(max(recording.t[0], truth.t[0]), min(recording.t[-1], truth.t[-1]), _STEP)
    attitude = truth.attitude_at(t)
    rate = (attitude[:-2].inv() * attitude[2:]).as_rotvec() / (2 * _STEP)
    force_w = np.diff(truth.position_at(t), 2, axis=0) / _STEP**2 + [0, 0, GRAVITY]
    t, attitude = t[1:-1], attitude[1:-1]
    force = attitude.apply(_smoothed(force_w), inverse=True)
    gyro, accel = (Trajectory(recording.t, one).position_at(t) for one in (recording.gyro, recording.accel))
    accel = attitude.apply(_smoothed(attitude.apply(accel)), inverse=True)

    gaps = in_gap(t, truth.t) | in_gap(t, recording.t)
    known = _smoothed(gaps.astype(float)) < 0.05
    if not known.any():
        return _UNTURNED
    rate, gyro, force, accel = (one[known] for one in (_smoothed(rate), _smoothed(gyro), force, accel))
    seen, felt = _in_sigmas(rate, force), _in_sigmas(gyro, accel)
    weights = np.ones(len(seen))
    for _ in range(3):  # a tracker's glitches are weighed down
        matrix: Array = (weights * seen.T) @ felt + _UNTURNED
        turn = _best(matrix)
        weights[1:] = 1 / (1 + np.square(seen - turn.apply(felt))[1:].sum(axis=1) / (9 * _STEP))
    _check(rate, turn.apply(gyro), attitude[known].apply(turn.apply(accel)).mean(axis=0))
    return matrix


def mountings(logs: Sequence[Array]) -> list[Rotation]:
    """From the IMU's axes to those of truth's body: one for all the logs, except where a log refutes it."""
    shared = _best(sum(logs, _UNTURNED))

    def of(log: Array) -> Rotation:
        own = _best(log)
        misfit = 2 * np.sum((own.as_matrix() - shared.as_matrix()) * log)
        return own if misfit > _CLEAR_MISFIT and (own * shared.inv()).magnitude() > _SAME_MOUNTING else shared

    return [of(log) for log in logs]


def _best(matrix: Array) -> Rotation:
    return Rotation.align_vectors(matrix.T, np.eye(3))[0]


def _in_sigmas(rate: Array, force: Array) -> Array:
    """The mean force, then the changes. The means hold the biases, so no length of log makes them surer."""
    changes = [(rate - rate.mean(axis=0)) / _RATE_MISFIT, (force - force.mean(axis=0)) / _FORCE_MISFIT]
    return np.vstack([force.mean(axis=0) / _FORCE_MISFIT, np.sqrt(_STEP) * np.vstack(changes)])


def _check(rate: Array, gyro: Array, up: Array) -> None:
    turning, misfit = (np.linalg.norm(one - np.median(one, axis=0), axis=1) for one in (gyro, gyro - rate))
    lively = turning > 5 * _RATE_MISFIT
    if lively.mean() > 0.1 and np.median(misfit[lively] / turning[lively]) > 0.7:
        raise ValueError(
            f"truth's rate of turn is {np.median(misfit[lively]):.2f} rad/s from the gyro's; expected about "
            f"{_RATE_MISFIT}. Check that its attitudes turn body axes into the world's, and that its clock "
            f"is within {LARGEST_OFFSET:g} s of the IMU's."
        )
    if up[2] < np.cos(_LARGEST_TILT) * np.linalg.norm(up):
        raise ValueError(
            f"up is along {np.round(up / np.linalg.norm(up), 1)} in truth's frame; expected z. Turn truth so."
        )


def _smoothed(values: Array) -> Array:
    return gaussian_filter1d(values, _SMOOTHING / _STEP, axis=0)
