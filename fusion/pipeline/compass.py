"""Checking that a magnetometer turns with the gyro. On many boards, its chip has other axes."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.io.conditioning.steadiness import interval_means
from fusion.recording import Recording

_STEP, _LONGEST = 0.2, 600.0  # s
_TURNING = 0.15  # rad/s


def compass_fault(recording: Recording) -> str | None:
    assert recording.mag is not None
    rows = slice(int(np.searchsorted(recording.t, recording.t[0] + _LONGEST)))
    t = recording.t[rows]
    edges = np.arange(t[0], t[-1], _STEP)
    if len(edges) < 10:
        return None
    field = interval_means(t, recording.mag[rows], edges)
    rate = interval_means(t, recording.gyro[rows], edges[:-1] + _STEP / 2)
    zeros = np.where(recording.mag[rows].any(axis=1, keepdims=True), 0.0, 1.0)
    silent = interval_means(t, zeros, edges)[:, 0] > 1e-6
    turning = (np.linalg.norm(rate, axis=1) > _TURNING) & ~silent[1:] & ~silent[:-1]
    if turning.sum() < 10:
        return None
    rate, change = rate[turning], np.diff(field, axis=0)[turning] / _STEP
    middle = (field[1:] + field[:-1])[turning] / 2
    if np.linalg.norm(change) < 0.02 * np.linalg.norm(np.cross(rate, middle)):
        return "it does not change as the IMU turns"
    turns = Rotation.create_group("O").as_matrix()  # mirrored axes fit as their negatives do
    best = min(_misfit(rate, middle @ turn, change @ turn) for turn in turns)
    return "its axes are not the gyro's" if best < 0.6 * _misfit(rate, middle, change) else None


def _misfit(rate: Array, field: Array, change: Array) -> float:
    """What is left of the field's change once turning and hard iron are allowed for."""
    left = (change + np.cross(rate, field)).ravel()
    by_offset = np.cross(rate[:, None], np.eye(3)).swapaxes(1, 2).reshape(-1, 3)
    return float(np.linalg.norm(left - by_offset @ np.linalg.lstsq(by_offset, left, rcond=None)[0]))
