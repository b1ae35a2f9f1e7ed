"""The Kalman update of one hypothesis, by the model in its `H` and `residual`."""

import math

from fusion.kernels import layout
from fusion.kernels.buffers import Buffer, put_vector, quaternion_at, vector_at
from fusion.kernels.consider import restrict_gain
from fusion.kernels.covariance import dead_reckons
from fusion.kernels.delay import follow_delays, rate_of_change
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_YAW, SIZE, VALUE, WORLD_VECTOR, Estimate, Filter, Sensor
from fusion.kernels.rotations import compose, exp, log, rotate
from fusion.kernels.simd import add_row, clear_row, put_row
from fusion.kernels.vectors import ZERO, add, cross, subtract


@helper
def times_covariance(f: Filter, e: Estimate, m: int, row: int) -> None:
    """work[row : row + m] = H·P"""
    for i in range(m):
        clear_row(f.work, row + i, f.blocks.size)
        for k in range(f.blocks.states):
            if e.H[i, k] != 0.0:
                add_row(f.work, row + i, e.H[i, k], e.P, k, f.blocks.size)


@helper
def innovate(f: Filter, e: Estimate, row: Buffer) -> tuple[float, float]:
    """The NIS and det S. For m components, the first m rows of `f.work` get the transposed gain."""
    m, work, size = int(row[SIZE]), f.work, f.blocks.size
    times_covariance(f, e, m, m)
    # The factors L·D·Lᵀ of S = H·P·Hᵀ + R, solving L·[gain, white] = [HP, residual] row by row.
    L, white = 2 * m, 3 * m
    nis, determinant = 0.0, 1.0
    for i in range(m):
        work[white, i] = e.residual[i]
        put_row(work, i, 1.0, work, m + i, size)
        for j in range(i + 1):
            entry = e.noise_scale * row[VALUE + m + i * m + j] + e.added_noise[i] * (i == j)
            for k in range(f.blocks.states):
                entry += work[m + i, k] * e.H[j, k]
            for k in range(j):
                entry -= work[L + i, k] * work[L + j, k] * work[L + k, k]
            work[L + i, j] = entry / work[L + j, j] if j < i else entry if entry > 0.0 else math.nan
        for j in range(i):
            work[white, i] -= work[L + i, j] * work[white, j]
            add_row(work, i, -work[L + i, j], work, j, size)
        nis += work[white, i] ** 2 / work[L + i, i]
        determinant *= work[L + i, i]
    for i in range(m - 1, -1, -1):
        put_row(work, i, 1.0 / work[L + i, i], work, i, size)
        for j in range(i + 1, m):
            add_row(work, i, -work[L + j, i], work, j, size)
    return nis, determinant


@helper
def estimate_error(f: Filter, e: Estimate, m: int) -> int:
    """The gain times the residual. Returns the row of `f.work` that holds it."""
    clear_row(f.work, 3 * m, f.blocks.size)
    for k in range(m):
        add_row(f.work, 3 * m, e.residual[k], f.work, k, f.blocks.size)
    return 3 * m


@helper
def correct(f: Filter, e: Estimate, sensor: Sensor, row: Buffer) -> None:
    """Update the mean and the covariance, with the gain that `innovate` left."""
    m, work, size = int(row[SIZE]), f.work, f.blocks.size
    restrict_gain(f, e, sensor, row)
    error = estimate_error(f, e, m)
    # Joseph's form, (I − K·H)·P·(I − K·H)ᵀ + K·R·Kᵀ, holds for any gain. Here it is two low-rank steps.
    for k in range(m):
        for i in range(size):
            add_row(e.P, i, -work[m + k, i], work, k, size)
    times_covariance(f, e, m, m)
    for k in range(m):
        for j in range(m):
            noise = e.noise_scale * row[VALUE + m + k * m + j] + e.added_noise[k] * (k == j)
            add_row(work, m + k, -noise, work, j, size)
        for i in range(size):
            add_row(e.P, i, -work[k, i], work, m + k, size)
    has_delay = f.blocks.position_delay or f.blocks.velocity_delay
    before = rate_of_change(f, e) if has_delay else (ZERO, ZERO, ZERO)
    _inject(f, e, work[error], sensor.observes & layout.SEES_HEADING != 0)
    if has_delay:
        follow_delays(f, e, before)


@helper
def _inject(f: Filter, e: Estimate, error: Buffer, by_fix: bool) -> None:
    """Move the state by `error`, and the covariance with it.

    A turn of the whole world moves each world vector u by θ × u. Shearing the covariance as u moves
    keeps that direction unobservable; it makes this the right-invariant filter, in plain coordinates.
    A fix's correction does not turn with the world, and shearing by it would pass its noise off as motion.
    But where wheels or a prior tie the velocity to the heading, that tie must stay exact.
    """
    x, P, size, recent = e.x, e.P, f.blocks.size, f.blocks.recent
    x[0], x[1], x[2], x[3] = compose(exp(vector_at(error, D_ATTITUDE)), quaternion_at(x, 0))
    for i in range(3, f.blocks.states):
        nature = f.blocks.nature[i]
        if nature == layout.WORLD_ATTITUDE:
            put_vector(x, i + 1, log(compose(exp(vector_at(error, i)), exp(vector_at(x, i + 1)))))
            put_vector(error, i, ZERO)
        elif nature != layout.PLAIN and (not by_fix or (nature == WORLD_VECTOR and dead_reckons(f))):
            moved = vector_at(error, i)
            if nature == WORLD_VECTOR and i != recent:
                # A fix may turn the heading by tens of degrees. Along the tangent, the speed would grow.
                u, turn = vector_at(x, i + 1), (0.0, 0.0, error[D_YAW])
                moved = subtract(rotate(exp(turn), subtract(add(u, moved), cross(turn, u))), u)
                put_vector(error, i, moved)
            for k in range(3):
                add_row(P, i + k, moved[(k + 2) % 3], P, (k + 1) % 3, size)
                add_row(P, i + k, -moved[(k + 1) % 3], P, (k + 2) % 3, size)
            for j in range(size):
                turned = cross((P[j, 0], P[j, 1], P[j, 2]), moved)
                for k in range(3):
                    P[j, i + k] += turned[k]
    for i in range(3, size):
        x[i + 1] += error[i]
    if recent:  # it has a covariance, but no value
        put_vector(x, recent + 1, ZERO)
    for i in range(size):
        for j in range(i):
            P[i, j] = P[j, i] = 0.5 * (P[i, j] + P[j, i])
