"""The error transition across a stretch of samples, from integrals that each sample adds to.

Those are the rows of a `span`. With R the attitude and a = R·f, they are ∫a, the columns of A = ∫R and of
∫a×A, two spare rows, and then the integrals of those. Three rows follow for each IMU term: what it has done
to attitude, velocity and position.
"""

from fusion.kernels import layout
from fusion.kernels.buffers import Buffer, put_vector_row, vector_row
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import BASE_SIZE, D_ATTITUDE, D_GYRO_BIAS, D_POSITION, D_VELOCITY, Filter
from fusion.kernels.rotations import matrix_columns
from fusion.kernels.simd import add_row
from fusion.kernels.strapdown import Navigation, Sample
from fusion.kernels.vectors import AXES, ZERO, Vector, add, add_scaled, cross, scaled, subtract

SPAN_FORCE, SPAN_TURN, SPAN_LEVER, SPAN_ROWS = 0, 1, 4, layout.SPAN_ROWS
_PENDING, _TERM_ROWS = SPAN_ROWS - 1, 2 * SPAN_ROWS


@inline
def _grow(span: Buffer, row: int, change: Vector) -> Vector:
    """Add `change` to a row, and return its value at the middle of the step."""
    old = vector_row(span, row)
    put_vector_row(span, row, add(old, change))
    return add_scaled(old, 0.5, change)


@inline
def _integrate_span(span: Buffer, before: float, after: float) -> None:
    """Add `before` seconds of the bias rows to their integrals, and leave `after` for the next call.

    The trapezoid rule weighs each value by the half steps on both sides. The rows are adjacent, so one
    operation takes them all as a single long row, spare ones included.
    """
    weight = span[_PENDING, 0] + before
    add_row(span, SPAN_ROWS + SPAN_TURN, weight, span, SPAN_TURN, 3 * (SPAN_ROWS - SPAN_TURN))
    span[_PENDING, 0] = after


@inline
def accumulate(span: Buffer, old: Navigation, new: Navigation, dt: float, gravity: float) -> None:
    """Extend `span` by the strapdown step from `old` to `new`."""
    push = add(subtract(new[1], old[1]), (0.0, 0.0, gravity * dt))
    # From the very positions that the step gave, or the slight mismatch would pass for news of the heading.
    drift = add(add_scaled(subtract(new[2], old[2]), -dt, old[1]), (0.0, 0.0, 0.5 * gravity * dt * dt))
    _grow(span, SPAN_FORCE + SPAN_ROWS, add_scaled(drift, dt, vector_row(span, SPAN_FORCE)))
    _grow(span, SPAN_FORCE, push)
    _integrate_span(span, 0.5 * dt, 0.5 * dt)
    before, after = matrix_columns(old[0]), matrix_columns(new[0])
    _grow_column(span, 0, add(before[0], after[0]), push, dt)
    _grow_column(span, 1, add(before[1], after[1]), push, dt)
    _grow_column(span, 2, add(before[2], after[2]), push, dt)


@inline
def _grow_column(span: Buffer, column: int, twice_axis: Vector, push: Vector, dt: float) -> None:
    turn = _grow(span, SPAN_TURN + column, scaled(0.5 * dt, twice_axis))
    _grow(span, SPAN_LEVER + column, cross(push, turn))


@helper
def accumulate_imu_terms(
    f: Filter, span: Buffer, old: Navigation, new: Navigation, samples: tuple[Sample, Sample], dt: float
) -> None:
    """The same, for each state that multiplies one channel of the IMU to give an error in another."""
    push, terms = add(subtract(new[1], old[1]), (0.0, 0.0, f.settings.gravity * dt)), f.blocks.imu_terms
    before, after, step = matrix_columns(old[0]), matrix_columns(new[0]), f.scratch.step
    for i in range(3):
        put_vector_row(step, i, scaled(-0.25 * dt, add(before[i], after[i])))
    put_vector_row(step, 3, add(samples[0][0], samples[1][0]))
    put_vector_row(step, 4, add(samples[0][1], samples[1][1]))
    for k in range(f.blocks.imu_term_count):
        row, wrong, by = _TERM_ROWS + 3 * k, terms[k, 1], terms[k, 2]
        error = scaled(step[3 + (by > 2), by - 3 * (by > 2)], vector_row(step, wrong - 3 * (wrong > 2)))
        if wrong < 3:
            error = cross(_grow(span, row, error), push)
        _grow(span, row + 2, scaled(dt, _grow(span, row + 1, error)))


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
                change[block + i, D_ATTITUDE + j] = tipped[i]
                change[block + i, D_GYRO_BIAS + j] = span[first + SPAN_LEVER + j, i]
                change[block + i, layout.D_ACCEL_BIAS + j] = -span[first + SPAN_TURN + j, i]
        for i in range(3):
            change[D_ATTITUDE + i, D_GYRO_BIAS + j] = -span[SPAN_TURN + j, i]
    for i in range(9 * (f.blocks.coupled > BASE_SIZE)):
        for j in range(BASE_SIZE, f.blocks.coupled):
            change[i, j] = 0.0
        for k in range(f.blocks.imu_term_count):
            change[i, f.blocks.imu_terms[k, 0]] = span[_TERM_ROWS + 3 * k + i // 3, i % 3]
    for row in range(_TERM_ROWS + 3 * f.blocks.imu_term_count):
        put_vector_row(span, row, ZERO)
