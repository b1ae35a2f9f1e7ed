"""The error transition across a stretch of samples, and the covariance step that uses it."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, put_vector, put_vector_row, vector_at, vector_row
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_POSITION, D_VELOCITY, SPAN_FORCE, SPAN_ROWS, SPAN_TURN, Estimate, Filter
from fusion.kernels.rotations import matrix_columns, rotate
from fusion.kernels.simd import add_row, add_rows, put_row
from fusion.kernels.strapdown import Navigation, Sample
from fusion.kernels.vectors import AXES, ZERO, Vector, add, add_scaled, cross, scaled, subtract

_COASTING_POWER = tuning.UNSEEN_ACCEL**2 * tuning.UNSEEN_TIME
_PENDING, _TERM_ROWS = SPAN_ROWS - 1, 2 * SPAN_ROWS


@inline
def dead_reckons(f: Filter) -> bool:
    """Whether a prior, wheels or the like hold the velocity."""
    return bool(f.clock.t - f.clock.speed_t < tuning.RECENT_TIME)


@inline
def _integrate_span(span: Buffer, before: float, after: float) -> None:
    """Add `before` seconds of the bias rows to their integrals, and leave `after` for the next call.

    The trapezoid rule weighs each value by the half steps on both sides. The rows are adjacent, so one
    operation takes all.
    """
    add_row(
        span, SPAN_ROWS + SPAN_TURN, span[_PENDING, 0] + before, span, SPAN_TURN, 3 * (SPAN_ROWS - SPAN_TURN)
    )
    span[_PENDING, 0] = after


@inline
def accumulate(span: Buffer, old: Navigation, new: Navigation, dt: float, gravity: float) -> None:
    """Extend `span` by the strapdown step from `old` to `new`."""
    push = add(subtract(new[1], old[1]), (0.0, 0.0, gravity * dt))
    # From the very positions that the step gave, or the slight mismatch would pass for news of the heading.
    drift = add(add_scaled(subtract(new[2], old[2]), -dt, old[1]), (0.0, 0.0, 0.5 * gravity * dt * dt))
    pushed, moved = vector_row(span, SPAN_FORCE), vector_row(span, SPAN_FORCE + SPAN_ROWS)
    put_vector_row(span, SPAN_FORCE, add(pushed, push))
    put_vector_row(span, SPAN_FORCE + SPAN_ROWS, add(add_scaled(moved, dt, pushed), drift))
    _integrate_span(span, 0.5 * dt, 0.5 * dt)
    before, after = matrix_columns(old[0]), matrix_columns(new[0])
    _grow_column(span, 0, add(before[0], after[0]), push, dt)
    _grow_column(span, 1, add(before[1], after[1]), push, dt)
    _grow_column(span, 2, add(before[2], after[2]), push, dt)


@inline
def _grow_column(span: Buffer, column: int, twice_axis: Vector, push: Vector, dt: float) -> None:
    turn, lever = vector_row(span, SPAN_TURN + column), vector_row(span, layout.SPAN_LEVER + column)
    put_vector_row(span, SPAN_TURN + column, add_scaled(turn, 0.5 * dt, twice_axis))
    put_vector_row(
        span, layout.SPAN_LEVER + column, add(lever, cross(push, add_scaled(turn, 0.25 * dt, twice_axis)))
    )


@helper
def accumulate_imu_terms(
    f: Filter, span: Buffer, old: Navigation, new: Navigation, samples: tuple[Sample, Sample], dt: float
) -> None:
    """The same, for each state that multiplies one channel of the IMU to give an error in another."""
    push, terms = add(subtract(new[1], old[1]), (0.0, 0.0, f.settings.gravity * dt)), f.blocks.imu_terms
    for k in range(f.blocks.imu_term_count):
        row, axis, sensor, channel = (
            _TERM_ROWS + 3 * k,
            AXES[terms[k, 1] % 3],
            terms[k, 2] // 3,
            terms[k, 2] % 3,
        )
        error = scaled(-0.5 * dt * samples[0][sensor][channel], rotate(old[0], axis))
        error = add_scaled(error, -0.5 * dt * samples[1][sensor][channel], rotate(new[0], axis))
        if terms[k, 1] < 3:
            turn = vector_row(span, row)
            put_vector_row(span, row, add(turn, error))
            error = cross(add_scaled(turn, 0.5, error), push)
        velocity = vector_row(span, row + 1)
        put_vector_row(span, row + 1, add(velocity, error))
        put_vector_row(
            span, row + 2, add_scaled(vector_row(span, row + 2), dt, add_scaled(velocity, 0.5, error))
        )


@helper
def accumulate_coast(f: Filter, span: Buffer, dt: float) -> None:
    """Extend `span` by a step at constant velocity."""
    _integrate_span(span, dt, 0.0)
    for axis in range(3):
        span[SPAN_FORCE + SPAN_ROWS, axis] += dt * span[SPAN_FORCE, axis]
        for row in range(_TERM_ROWS, _TERM_ROWS + 3 * f.blocks.imu_term_count, 3):
            span[row + 2, axis] += dt * span[row + 1, axis]


@helper
def transition(f: Filter, span: Buffer, duration: float, change: Buffer) -> None:
    """Fill `change` with the rows of Φ − I for attitude, velocity and position, and empty `span`."""
    _integrate_span(span, 0.0, 0.0)
    for j in range(3):
        change[D_POSITION + j, D_VELOCITY + j] = duration
        for block, first in ((D_VELOCITY, 0), (D_POSITION, SPAN_ROWS)):
            tipped = cross(AXES[j], vector_row(span, first + SPAN_FORCE))
            for i in range(3):
                change[block + i, layout.D_ATTITUDE + j] = tipped[i]
                change[block + i, layout.D_GYRO_BIAS + j] = span[first + layout.SPAN_LEVER + j, i]
                change[block + i, layout.D_ACCEL_BIAS + j] = -span[first + SPAN_TURN + j, i]
        for i in range(3):
            change[layout.D_ATTITUDE + i, layout.D_GYRO_BIAS + j] = -span[SPAN_TURN + j, i]
    for i in range(9 * (f.blocks.coupled > layout.BASE_SIZE)):
        for j in range(layout.BASE_SIZE, f.blocks.coupled):
            change[i, j] = 0.0
        for k in range(f.blocks.imu_term_count):
            change[i, f.blocks.imu_terms[k, 0]] = span[_TERM_ROWS + 3 * k + i // 3, i % 3]
    for row in range(_TERM_ROWS + 3 * f.blocks.imu_term_count):
        put_vector_row(span, row, ZERO)


@helper
def _transform_rows(P: Buffer, change: Buffer, recent: int, coupled: int, width: int) -> None:
    # Position draws on velocity and velocity on attitude, so this order needs no copy.
    if recent:
        add_rows(P, recent, change, D_POSITION, 0, coupled, width)
    add_rows(P, D_POSITION, change, D_POSITION, 0, coupled, width)
    add_rows(P, D_VELOCITY, change, D_VELOCITY, 0, D_VELOCITY, width)
    add_rows(P, D_VELOCITY, change, D_VELOCITY, layout.D_GYRO_BIAS, coupled, width)
    add_rows(
        P,
        layout.D_ATTITUDE,
        change,
        layout.D_ATTITUDE,
        layout.D_GYRO_BIAS,
        coupled if coupled > layout.BASE_SIZE else layout.D_ACCEL_BIAS,
        width,
    )


@helper
def _transform(f: Filter, e: Estimate, change: Buffer) -> None:
    """P ← Φ·P·Φᵀ, for Φ − I from `transition`. Symmetry gives all but the block where moved states meet."""
    P, columns, size, coupled = e.P, f.scratch.columns, f.blocks.size, f.blocks.coupled
    recent = f.blocks.recent if dead_reckons(f) else 0
    _transform_rows(P, change, recent, coupled, size)
    for j in range(max(coupled, recent + 3)):
        for i in range(9):
            columns[j, i] = P[i, j]
        if recent:
            put_vector(columns[j], 9, (P[recent, j], P[recent + 1, j], P[recent + 2, j]))
    _transform_rows(columns, change, recent, coupled, 12)
    for i in range(9):
        for j in range(9):
            P[i, j] = columns[max(i, j), min(i, j)]
    for i in range(recent, recent + 3 * (recent > 0)):
        for j in range(9):
            P[j, i] = columns[i, j]
        put_vector(P[i], recent, vector_at(columns[i], 9))
    for j in range(9, size):
        for i in range(9):
            P[j, i] = P[i, j]
        if recent:
            put_vector(P[j], recent, (P[recent, j], P[recent + 1, j], P[recent + 2, j]))


@helper
def fade(f: Filter, e: Estimate, i: int, kept: float) -> None:
    """Shrink one error state by a factor."""
    put_row(e.P, i, kept, e.P, i, f.blocks.size)
    for j in range(f.blocks.size):
        e.P[j, i] *= kept


@helper
def evolve(f: Filter, e: Estimate, i: int, duration: float) -> None:
    """Carry an added state across a stretch of time: a random walk, or a Gauss-Markov process."""
    rate, mean, growth = f.blocks.decay_rate[i], f.blocks.mean[i], duration
    if rate > 0.0:
        kept = math.exp(-rate * duration)
        fade(f, e, i, kept)
        e.x[i + 1] = mean + kept * (e.x[i + 1] - mean)
        growth = (1.0 - kept * kept) / (2.0 * rate)
    e.P[i, i] += growth * e.noise_power[i]


@inline
def _add_imu_noise(f: Filter, e: Estimate, duration: float) -> None:
    for i in range(layout.BASE_SIZE):
        e.P[i, i] += duration * e.noise_power[i] * (e.noise_factor if i < D_POSITION else 1.0)
    slips = dead_reckons(f) and not f.stationarity.resting
    for i in range(D_VELOCITY, D_VELOCITY + 3):
        e.P[i, i] += duration * (_COASTING_POWER * f.alignment.levelling + f.slip_power * slips)


@helper
def carry(f: Filter, e: Estimate, change: Buffer, duration: float) -> None:
    """Carry the covariance and the added states across a stretch of time."""
    # Half of the process noise on either side of the transition is the trapezoid rule for its integral.
    _add_imu_noise(f, e, 0.5 * duration)
    _transform(f, e, change)
    _add_imu_noise(f, e, 0.5 * duration)
    for i in range(layout.BASE_SIZE, f.blocks.states):
        if not f.blocks.paced[i]:
            evolve(f, e, i, duration)


@helper
def propagate(f: Filter, e: Estimate) -> None:
    """Bring the covariance up to the newest sample."""
    if e.span_time != 0.0:
        transition(f, e.span, e.span_time, f.scratch.change)
        carry(f, e, f.scratch.change, e.span_time)
        e.span_time = 0.0


@helper
def restart_recent_position(f: Filter, e: Estimate) -> None:
    """As dead reckoning begins, all of the position error counts as recent."""
    for i in range(3):
        put_row(e.P, f.blocks.recent + i, 1.0, e.P, D_POSITION + i, f.blocks.size)
        for j in range(f.blocks.size):
            e.P[j, f.blocks.recent + i] = e.P[j, D_POSITION + i]


@inline
def put_position_cov(e: Estimate, out: Buffer, row: int) -> None:
    """The position covariance now, from the last full one: under 0.1 s, position and velocity decide it."""
    P, dt = e.P, e.span_time
    for i in range(3):
        for j in range(i + 1):
            p, q, u, v = D_POSITION + i, D_POSITION + j, D_VELOCITY + i, D_VELOCITY + j
            out[row, i, j] = out[row, j, i] = P[p, q] + dt * ((P[p, v] + P[u, q]) + dt * P[u, v])
