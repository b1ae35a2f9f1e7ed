"""The error transition across a stretch of samples, and the covariance step that uses it."""

import math

from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    BASE_SIZE,
    D_ACCEL_BIAS,
    D_ADDED,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_RECENT,
    D_VELOCITY,
    SPAN_FORCE,
    SPAN_LEVER,
    SPAN_ROWS,
    SPAN_TURN,
    Core,
)
from fusion.kernels.rotations import (
    AXES,
    Buffer,
    Vector,
    add,
    add_scaled,
    cross,
    matrix_columns,
    put_vector_row,
    scaled,
    subtract,
    vector_row,
)
from fusion.kernels.simd import add_rows, put_row
from fusion.kernels.strapdown import Navigation

COASTING_POWER = 4.0  # (m/s²)²/Hz: how freely velocity wanders while the accelerometer is not trusted


@inline
def _grow(span: Buffer, row: int, change: Vector, dt: float) -> Vector:
    """Add `change` to a row of `span`, integrate that row, and return its mid-step value."""
    old = vector_row(span, row)
    middle = add_scaled(old, 0.5, change)
    put_vector_row(span, row, add(old, change))
    put_vector_row(span, row + SPAN_ROWS, add_scaled(vector_row(span, row + SPAN_ROWS), dt, middle))
    return middle


@inline
def accumulate(span: Buffer, old: Navigation, new: Navigation, dt: float, gravity: float) -> None:
    """Extend `span` by the strapdown step from `old` to `new`."""
    push = add(subtract(new[1], old[1]), (0.0, 0.0, gravity * dt))
    # From the very positions that the step gave, or the slight mismatch would pass for news of the heading.
    drift = add(add_scaled(subtract(new[2], old[2]), -dt, old[1]), (0.0, 0.0, 0.5 * gravity * dt * dt))
    pushed, moved = vector_row(span, SPAN_FORCE), vector_row(span, SPAN_FORCE + SPAN_ROWS)
    put_vector_row(span, SPAN_FORCE, add(pushed, push))
    put_vector_row(span, SPAN_FORCE + SPAN_ROWS, add(add_scaled(moved, dt, pushed), drift))
    before, after = matrix_columns(old[0]), matrix_columns(new[0])
    _grow_column(span, 0, add(before[0], after[0]), push, dt)
    _grow_column(span, 1, add(before[1], after[1]), push, dt)
    _grow_column(span, 2, add(before[2], after[2]), push, dt)


@inline
def _grow_column(span: Buffer, column: int, twice_axis: Vector, push: Vector, dt: float) -> None:
    turn = _grow(span, SPAN_TURN + column, scaled(0.5 * dt, twice_axis), dt)
    _grow(span, SPAN_LEVER + column, cross(push, turn), dt)


@helper
def accumulate_coast(span: Buffer, dt: float) -> None:
    """Extend `span` by a step at constant velocity."""
    for row in range(SPAN_ROWS):
        for axis in range(3):
            span[row + SPAN_ROWS, axis] += dt * span[row, axis]


@helper
def transition(span: Buffer, duration: float, change: Buffer) -> None:
    """Fill `change` with the rows of Φ − I for attitude, velocity and position, and empty `span`."""
    for j in range(3):
        change[D_POSITION + j, D_VELOCITY + j] = duration
        for block, first in ((D_VELOCITY, 0), (D_POSITION, SPAN_ROWS)):
            tipped = cross(AXES[j], vector_row(span, first + SPAN_FORCE))
            for i in range(3):
                change[block + i, D_ATTITUDE + j] = tipped[i]
                change[block + i, D_GYRO_BIAS + j] = span[first + SPAN_LEVER + j, i]
                change[block + i, D_ACCEL_BIAS + j] = -span[first + SPAN_TURN + j, i]
        for i in range(3):
            change[D_ATTITUDE + i, D_GYRO_BIAS + j] = -span[SPAN_TURN + j, i]
    for row in range(2 * SPAN_ROWS):
        put_vector_row(span, row, (0.0, 0.0, 0.0))


@helper
def _transform_rows(P: Buffer, change: Buffer, size: int) -> None:
    # Position draws on velocity and velocity on attitude, so this order needs no copy.
    if size > BASE_SIZE:
        add_rows(P, D_RECENT, change, D_POSITION, 0, BASE_SIZE, P, size)
    add_rows(P, D_POSITION, change, D_POSITION, 0, BASE_SIZE, P, size)
    add_rows(P, D_VELOCITY, change, D_VELOCITY, 0, BASE_SIZE, P, size)
    add_rows(P, D_ATTITUDE, change, D_ATTITUDE, D_GYRO_BIAS, D_ACCEL_BIAS, P, size)


@inline
def _moved(index: int) -> int:
    """The error states that the transition changes, counted from zero."""
    return index if index < 9 else index - 9 + D_RECENT


@helper
def transform(f: Core, change: Buffer) -> None:
    """P ← Φ·P·Φᵀ, for Φ − I from `transition`. Symmetry gives all but the block where moved states meet."""
    P, columns, size = f.P, f.columns, f.size
    moved, near = (12, D_ADDED) if size > BASE_SIZE else (9, BASE_SIZE)
    _transform_rows(P, change, size)
    for index in range(moved):
        i = _moved(index)
        for j in range(near):
            columns[j, i] = P[i, j]
    _transform_rows(columns, change, near)
    for index in range(moved):
        i = _moved(index)
        for other in range(moved):
            P[i, _moved(other)] = columns[i, _moved(other)]
        for j in range(i + 1 if index < 9 else 9, size):
            P[j, i] = P[i, j]
        for j in range(i if index < 9 else 9):
            P[i, j] = P[j, i]


@helper
def fade(f: Core, i: int, kept: float) -> None:
    """Shrink one error state by a factor."""
    P = f.P
    put_row(P, i, kept, P, i, f.size)
    for j in range(f.size):
        P[j, i] *= kept


@inline
def _add_noise(f: Core, duration: float) -> None:
    P = f.P
    for i in range(BASE_SIZE):
        P[i, i] += duration * f.noise_power[i] * (f.noise_factor if i < D_POSITION else 1.0)
    loose = COASTING_POWER * f.levelling + f.slip_power * (not f.resting)
    for i in range(D_VELOCITY, D_VELOCITY + 3):
        P[i, i] += duration * loose


@helper
def carry(f: Core, change: Buffer, duration: float) -> None:
    """Carry the covariance, and the states that fade, across a stretch of time."""
    # Half of the noise on either side of the transition is the trapezoid rule for its integral.
    _add_noise(f, 0.5 * duration)
    transform(f, change)
    _add_noise(f, 0.5 * duration)
    for i in range(D_RECENT, f.states):
        rate, growth = f.decay_rate[i], duration
        if rate > 0.0:
            kept = math.exp(-rate * duration)
            fade(f, i, kept)
            f.x[i + 1] = f.resting_value[i] + kept * (f.x[i + 1] - f.resting_value[i])
            growth = (1.0 - kept * kept) / (2.0 * rate)
        f.P[i, i] += growth * f.noise_power[i]


@helper
def propagate(f: Core) -> None:
    """Bring the covariance up to the newest sample."""
    if f.span_time != 0.0:
        transition(f.span, f.span_time, f.change)
        carry(f, f.change, f.span_time)
        f.span_time = 0.0


@inline
def put_position_cov(f: Core, out: Buffer, row: int) -> None:
    """The position covariance now, from the last full one: under 0.1 s, position and velocity decide it."""
    P, dt = f.P, f.span_time
    for i in range(3):
        for j in range(i + 1):
            p, q, u, v = D_POSITION + i, D_POSITION + j, D_VELOCITY + i, D_VELOCITY + j
            out[row, i, j] = out[row, j, i] = P[p, q] + dt * ((P[p, v] + P[u, q]) + dt * P[u, v])
