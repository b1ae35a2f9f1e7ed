"""The error transition across a stretch of samples, and the covariance step that uses it."""

import math

import numpy as np

from fusion.kernels.jit import helper, inline
from fusion.kernels.memory import (
    BASE_SIZE,
    D_ACCEL_BIAS,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_RECENT,
    D_VELOCITY,
    FULL_SIZE,
    RECENT_TIME,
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
def transition(span: Buffer, duration: float) -> Buffer:
    """The rows of Φ − I for attitude, velocity and position; the biases' rows are zero."""
    change = np.zeros((9, BASE_SIZE))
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
    return change


@helper
def _transform_rows(P: Buffer, change: Buffer, kept: float) -> None:
    # Position draws on velocity and velocity on attitude, so this order needs no copy.
    for i in range(8, -1, -1):
        recent = i >= D_POSITION and kept > 0.0
        for k in range(BASE_SIZE):
            weight = change[i, k]
            if weight != 0.0:
                add_row(P, i, weight, P, k)
                if recent:
                    add_row(P, D_RECENT + i - D_POSITION, weight, P, k)
    for i in range(D_RECENT, D_RECENT + 3):
        for j in range(FULL_SIZE):
            P[i, j] *= kept


@inline
def add_row(target: Buffer, i: int, weight: float, source: Buffer, k: int) -> None:
    for j in range(FULL_SIZE):
        target[i, j] += weight * source[k, j]


@helper
def transform(P: Buffer, change: Buffer, kept: float) -> None:
    """P ← Φ·P·Φᵀ, for Φ − I from `transition`. `kept` is the share of the recent error that stays recent."""
    _transform_rows(P, change, kept)
    for i in range(FULL_SIZE):
        for j in range(i):
            P[i, j], P[j, i] = P[j, i], P[i, j]
    _transform_rows(P, change, kept)
    for i in range(9):
        for j in range(i + 1, FULL_SIZE):
            P[j, i] = P[i, j]


@helper
def _add_noise(f: Core, P: Buffer, duration: float) -> None:
    for i in range(BASE_SIZE):
        P[i, i] += duration * f.noise_power[i]
    if f.levelling:
        for i in range(D_VELOCITY, D_VELOCITY + 3):
            P[i, i] += duration * COASTING_POWER


@helper
def carry_forward(f: Core, P: Buffer) -> None:
    """Carry `P` across the filter's open span."""
    kept = math.exp(-f.span_time / RECENT_TIME) if f.has_prior else 0.0
    # Half of the noise on either side of the transition is the trapezoid rule for its integral.
    _add_noise(f, P, 0.5 * f.span_time)
    transform(P, transition(f.span, f.span_time), kept)
    _add_noise(f, P, 0.5 * f.span_time)


@helper
def propagate(f: Core) -> None:
    """Bring the covariance up to the newest sample."""
    if f.span_time == 0.0:
        return
    carry_forward(f, f.P)
    for row in range(2 * SPAN_ROWS):
        put_vector_row(f.span, row, (0.0, 0.0, 0.0))
    f.span_time = 0.0


@inline
def put_position_cov(f: Core, out: Buffer, row: int) -> None:
    """The position covariance now, from the last full one: under 0.1 s, position and velocity decide it."""
    P, dt = f.P, f.span_time
    for i in range(3):
        for j in range(3):
            p, q, u, v = D_POSITION + i, D_POSITION + j, D_VELOCITY + i, D_VELOCITY + j
            out[row, i, j] = P[p, q] + dt * ((P[p, v] + P[u, q]) + dt * P[u, v])


@helper
def reset_variance(P: Buffer, i: int, variance: float) -> None:
    """Forget all that is known of one error state."""
    for j in range(FULL_SIZE):
        P[i, j] = P[j, i] = 0.0
    P[i, i] = variance
