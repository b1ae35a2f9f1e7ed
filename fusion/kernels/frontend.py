"""The front end's per-sample work: averaging onto an even grid, and turning into level axes."""

import math

from fusion.kernels.buffers import Buffer, put_vector, put_vector_row, quaternion_row, vector_at, vector_row
from fusion.kernels.jit import kernel
from fusion.kernels.rotations import exp, rotate
from fusion.kernels.vectors import ZERO, add_scaled, blend, scaled, subtract

CARRY_SIZE = 13  # the last sample's t, gyro and accel, then the open cell's two sums


@kernel
def average_cells(
    t: Buffer,
    gyro: Buffer,
    accel: Buffer,
    carry: Buffer,
    origin: float,
    rate: float,
    cell: int,
    gyro_out: Buffer,
    accel_out: Buffer,
) -> int:
    """The means of the linearly interpolated samples over each grid cell that they complete.

    Averaging keeps the integrals that navigation needs, and is the anti-alias filter as well.
    Specific force is given in the sensor's axes at the cell's end. Returns the number of cells.
    """
    now, w0, f0 = carry[0], vector_at(carry, 1), vector_at(carry, 4)
    w_sum, f_sum = vector_at(carry, 7), vector_at(carry, 10)
    count = 0
    for i in range(len(t)):
        w_new, f_new = vector_row(gyro, i), vector_row(accel, i)
        while now < t[i] and count < len(gyro_out):  # the caller leaves room, but numba checks no index
            edge = origin + (cell + count + 1) / rate
            then = min(edge, t[i])
            share, weight = (then - now) / (t[i] - now), (then - now) * rate
            w1, f1 = blend(w0, w_new, share), blend(f0, f_new, share)
            w_sum = add_scaled(w_sum, weight, blend(w0, w1, 0.5))
            f_sum = add_scaled(f_sum, weight, blend(f0, f1, 0.5))
            now, w0, f0 = then, w1, f1
            if then == edge:
                put_vector_row(gyro_out, count, w_sum)
                put_vector_row(accel_out, count, rotate(exp(scaled(-0.5 / rate, w_sum)), f_sum))
                w_sum = f_sum = ZERO
                count += 1
        w0, f0 = w_new, f_new
    carry[0] = now
    put_vector(carry, 1, w0)
    put_vector(carry, 4, f0)
    put_vector(carry, 7, w_sum)
    put_vector(carry, 10, f_sum)
    return count


@kernel
def level_cells(attitude: Buffer, gyro: Buffer, bias: Buffer, accel: Buffer, out: Buffer) -> None:
    """Fill `out` with angular rate, less its bias, and specific force, in world axes."""
    for i in range(len(out)):
        q = quaternion_row(attitude, i)
        out[i, 0], out[i, 1], out[i, 2] = rotate(q, subtract(vector_row(gyro, i), vector_row(bias, i)))
        out[i, 3], out[i, 4], out[i, 5] = rotate(q, vector_row(accel, i))


@kernel
def blend_attitudes(t: Buffer, known_t: Buffer, known: Buffer, out: Buffer) -> None:
    """Interpolate closely spaced quaternions to the rising times `t`, holding them beyond the ends."""
    k, last = 0, len(known_t) - 1
    for i in range(len(t)):
        while k < last and known_t[k + 1] <= t[i]:
            k += 1
        after = min(k + 1, last)
        share = max(t[i] - known_t[k], 0.0) / (known_t[after] - known_t[k]) if after > k else 0.0
        agreement = length = 0.0
        for j in range(4):
            agreement += known[k, j] * known[after, j]
        for j in range(4):
            out[i, j] = (1.0 - share) * known[k, j] + math.copysign(share, agreement) * known[after, j]
            length += out[i, j] ** 2
        for j in range(4):
            out[i, j] /= math.sqrt(length)
