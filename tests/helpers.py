from dataclasses import replace

import numpy as np


def feed(ekf, recording):
    for sample in zip(recording.t, recording.gyro, recording.accel, strict=True):
        ekf.predict(*sample)
    return ekf


def rows_of(recording, rows):
    return replace(recording, t=recording.t[rows], gyro=recording.gyro[rows], accel=recording.accel[rows])


def remounted(recording, R_bs):
    """The same motion, seen by a sensor whose axes are turned by `R_bs`."""
    truth = recording.truth
    return replace(
        recording,
        gyro=R_bs.apply(recording.gyro, inverse=True),
        accel=R_bs.apply(recording.accel, inverse=True),
        truth=type(truth)(truth.t, truth.position, truth.velocity, truth.attitude * R_bs),
    )


def tilt_error(estimate, truth):
    up = [one.attitude.apply([0, 0, 1.0], inverse=True) for one in (estimate, truth)]
    return np.linalg.norm(up[0] - up[1], axis=-1)
