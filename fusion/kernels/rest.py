"""Reading the gyro's bias while a prior says that the sensor is not moving.

Walking shows only the horizontal part of that bias. The vertical part drifts the heading.
"""

import math

import numpy as np

from fusion.kernels.history import recalled
from fusion.kernels.jit import helper
from fusion.kernels.kalman import correct
from fusion.kernels.memory import D_GYRO_BIAS, FULL_SIZE, HISTORY_ROWS, Core
from fusion.kernels.rotations import ZERO, add, add_scaled, dot, scaled, vector_at
from fusion.kernels.strapdown import GYRO_BIAS, VELOCITY

_REST_TIME = 1.0  # s
_BLOCKS = 10
_REST_SPEED = 0.1  # m/s
_REST_TREMOR = 0.003  # rad/s, root mean square: a table passes, and a hand does not
_LARGEST_BIAS = 0.05  # rad/s; a steadier rate than this is a turntable
_DISTRUST = 2.0  # whatever trembles may also turn slowly, which no number of samples averages away
_SMALLEST_SIGMA = 3e-4  # rad/s


@helper
def watch_for_rest(f: Core) -> None:
    """Called with the covariance up to date. Each quiet second is one measurement of the bias."""
    velocity = vector_at(f.x, VELOCITY)
    if f.levelling or dot(velocity, velocity) > _REST_SPEED**2:
        f.moved_at, f.moved_sample = f.t, f.samples
    if f.t - f.moved_at < _REST_TIME:
        return
    count = min(f.samples - f.moved_sample, HISTORY_ROWS)
    f.moved_at, f.moved_sample = f.t, f.samples
    # The spread of short means, since the gyro's own white noise is no sign of motion.
    total, squares, blocks = ZERO, 0.0, min(_BLOCKS, count)
    for block in range(blocks):
        first, stop = (
            f.samples - count + block * count // blocks,
            f.samples - count + (block + 1) * count // blocks,
        )
        rate = ZERO
        for index in range(first, stop):
            rate = add_scaled(rate, 1.0 / (stop - first), recalled(f, index)[0])
        total, squares = add(total, rate), squares + dot(rate, rate)
    mean = scaled(1.0 / blocks, total)
    tremor, raw = squares / blocks - dot(mean, mean), add(mean, vector_at(f.x, GYRO_BIAS))
    if tremor > _REST_TREMOR**2 or dot(raw, raw) > _LARGEST_BIAS**2:
        return
    H, R, residual = np.zeros((3, FULL_SIZE)), np.zeros((3, 3)), np.zeros(3)
    for i in range(3):
        H[i, D_GYRO_BIAS + i], R[i, i], residual[i] = 1.0, _DISTRUST**2 * tremor + _SMALLEST_SIGMA**2, mean[i]
    correct(f, H, residual, R, math.inf, np.zeros(2), True)
