"""What a filter knows without a sensor to tell it: that it stands still, or stays on the floor."""

import math

import numpy as np

from fusion.kernels.jit import helper
from fusion.kernels.kalman import correct
from fusion.kernels.lanes import clear_row
from fusion.kernels.memory import (
    ACCEPTED,
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    FLOOR,
    HISTORY_ROWS,
    QUIET_BLOCKS,
    REST,
    Core,
)
from fusion.kernels.rotations import ZERO, Vector, add_scaled, dot, put_vector, subtract, vector_at
from fusion.kernels.strapdown import VELOCITY

_REST_SPEED = 0.1  # m/s, by a prior
_RATE_TREMOR, _FORCE_TREMOR = 0.003, 0.04  # rad/s and m/s², root mean square: a table passes, a hand does not
_LARGEST_BIAS = 0.05  # rad/s; a steadier rate than this is a turntable
_DISTRUST = 2.0  # whatever trembles may also turn slowly, which no number of samples averages away
_SMALLEST_SIGMA = 3e-4  # rad/s
_STILL_SIGMA = 0.005  # m/s
_FLOOR_SIGMA = 0.02  # m, and m/s


@helper
def _observe(f: Core, slot: int, first: int, step: int, count: int, sigma: float, threshold: float) -> bool:
    """Fuse a direct reading, in `f.residual`, of `count` states that lie `step` apart."""
    R = np.zeros((count, count))
    for i in range(count):
        clear_row(f.H, i, f.states)
        f.H[i, first + i * step], R[i, i] = 1.0, sigma * sigma
        f.residual[i] -= f.x[first + i * step + 1]
    model = f.H[:], f.residual[:], R, count
    return bool(correct(f, f.sensors[slot], f.t, model, threshold, math.inf, slot == REST) == ACCEPTED)


@helper
def _mean_and_tremor(f: Core, column: int) -> tuple[Vector, float]:
    """Of short means, since a sensor's own white noise is no sign of motion."""
    mean, squares = ZERO, 0.0
    for block in range(QUIET_BLOCKS):
        mean = add_scaled(mean, 1.0 / QUIET_BLOCKS, vector_at(f.block_means[block], column))
    for block in range(QUIET_BLOCKS):
        off = subtract(vector_at(f.block_means[block], column), mean)
        squares += dot(off, off)
    return mean, math.sqrt(squares / QUIET_BLOCKS)


@helper
def watch_for_rest(f: Core) -> None:
    """After a quiet second, each tick measures zero velocity, and each second the gyro's bias."""
    first, velocity = max(f.block_start, f.samples - HISTORY_ROWS), vector_at(f.x, VELOCITY)
    f.block_start, f.quiet, f.resting = f.samples, False, False
    if f.levelling or (f.has_prior and dot(velocity, velocity) > _REST_SPEED**2):
        f.blocks = 0
    else:
        for column in range(6):
            total = 0.0
            for index in range(first, f.samples):
                total += f.history[index & (HISTORY_ROWS - 1), 1 + column]
            f.block_means[f.blocks % QUIET_BLOCKS, column] = total / (f.samples - first)
        f.blocks += 1
    if f.blocks >= QUIET_BLOCKS:
        rate, tremor = _mean_and_tremor(f, 0)
        still = tremor < _RATE_TREMOR and dot(rate, rate) < _LARGEST_BIAS**2
        f.quiet = still and _mean_and_tremor(f, 3)[1] < _FORCE_TREMOR
        if f.quiet:
            put_vector(f.residual, 0, ZERO)
            # To an IMU, a smooth cruise is rest too. The gate tells them apart, and never gives in.
            f.resting = _observe(f, REST, D_VELOCITY, 1, 3, _STILL_SIGMA, f.sensors[REST].threshold)
        if f.resting and f.rested_ticks % QUIET_BLOCKS == 0:
            put_vector(f.residual, 0, rate)
            _observe(f, REST, D_GYRO_BIAS, 1, 3, math.hypot(_DISTRUST * tremor, _SMALLEST_SIGMA), math.inf)
    f.rested_ticks = f.rested_ticks + 1 if f.resting else 0


@helper
def keep_to_floor(f: Core) -> None:
    put_vector(f.residual, 0, (0.0, f.floor, 0.0))
    _observe(f, FLOOR, D_VELOCITY + 2, D_POSITION - D_VELOCITY, 2, _FLOOR_SIGMA, math.inf)
