"""A regressor's output as the rows of a `MeanVelocity`."""

import math

from fusion.kernels.buffers import Buffer, put_vector, quaternion_row, vector_at
from fusion.kernels.jit import helper, kernel
from fusion.kernels.layout import KIND, PRIOR_VELOCITY, SIZE, START, TIME, UNFAMILIAR, VALUE
from fusion.kernels.rotations import Quaternion, inverse, rotate
from fusion.kernels.vectors import cross, dot

_COV = VALUE + 3
COLUMNS = _COV + 9


@helper
def _is_sound(row: Buffer) -> bool:
    """Finite, with a covariance that is symmetric and positive definite."""
    v = vector_at(row, VALUE)
    x = vector_at(row, _COV)
    y = vector_at(row, _COV + 3)
    z = vector_at(row, _COV + 6)
    minors, skew = cross(x, y), max(abs(x[1] - y[0]), abs(x[2] - z[0]), abs(y[2] - z[1]))
    definite = x[0] > 0.0 and minors[2] > 0.0 and 0.0 < dot(minors, z) < math.inf
    return bool(definite and skew <= 1e-5 * max(x[0], y[1], z[2]) and math.isfinite(dot(v, v)))


@helper
def _turn(row: Buffer, q: Quaternion) -> None:
    for first in range(VALUE, COLUMNS, 3):
        put_vector(row, first, rotate(q, vector_at(row, first)))
    for j in range(_COV, _COV + 3):
        row[j], row[j + 3], row[j + 6] = rotate(q, (row[j], row[j + 3], row[j + 6]))


@kernel
def put_intervals(
    velocity: Buffer,
    cov: Buffer,
    log_odds: Buffer,
    sigma: Buffer,
    attitude: Buffer,
    grid: tuple[float, float, int, int, int],
    table: Buffer,
) -> bool:
    """Fill a table of zeros, and return whether all its rows are sound.

    `cov` and `log_odds` (of unfamiliar motion) may be empty, and `sigma` serves for axes that `cov` lacks.
    `attitude` turns the sensor's axes into the output's at each row's end, and is empty if they are the same.
    `grid` is its origin and rate, and then in cells: the first row's end, the window and the stride.
    """
    origin, rate, stop, window, stride = grid
    sound = True
    for i in range(len(table)):
        row = table[i]
        row[KIND], row[SIZE] = PRIOR_VELOCITY, 3
        row[START] = origin + (stop + i * stride - window) / rate
        row[TIME] = origin + (stop + i * stride) / rate
        row[UNFAMILIAR] = len(log_odds) > 0 and log_odds[i] > 0.0
        for j in range(3):
            row[_COV + 4 * j] = sigma[j] ** 2
        for j in range(velocity.shape[1]):
            row[VALUE + j] = velocity[i, j]
            for k in range(cov.shape[2]):
                row[_COV + 3 * j + k] = cov[i, j, k]
        sound &= _is_sound(row)
        if len(attitude):
            _turn(row, inverse(quaternion_row(attitude, i)))
    return sound
