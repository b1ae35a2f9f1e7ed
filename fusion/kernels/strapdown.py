"""Strapdown integration of instantaneous samples, taken as linear in time between stamps."""

import math

from fusion.kernels import buffers
from fusion.kernels.buffers import Buffer, put_vector, put_vector_row, quaternion_at, vector_at, vector_row
from fusion.kernels.jit import inline, kernel
from fusion.kernels.rotations import Quaternion, compose, exp, levelled, rotate
from fusion.kernels.vectors import Vector, add, add_scaled, cross, dot, scaled, subtract

Navigation = tuple[Quaternion, Vector, Vector]  # attitude, velocity, position
Sample = tuple[Vector, Vector]  # angular rate, specific force

# Offsets in a state vector.
VELOCITY, POSITION, GYRO_BIAS, ACCEL_BIAS = 4, 7, 10, 13


@inline
def navigation_of(x: Buffer) -> Navigation:
    return quaternion_at(x, 0), vector_at(x, VELOCITY), vector_at(x, POSITION)


@inline
def put_navigation(x: Buffer, navigation: Navigation) -> None:
    x[0], x[1], x[2], x[3] = navigation[0]
    put_vector(x, VELOCITY, navigation[1])
    put_vector(x, POSITION, navigation[2])


@inline
def unbiased(x: Buffer, gyro: Vector, accel: Vector) -> Sample:
    return subtract(gyro, vector_at(x, GYRO_BIAS)), subtract(accel, vector_at(x, ACCEL_BIAS))


@inline
def _turning_coefficients(s: float) -> Vector:
    """(1 − cos a)/a², (a − sin a)/a³ and (a²/2 + cos a − 1)/a⁴, for s = a²."""
    if s < 0.01:
        return (
            1 / 2 + s * (-1 / 24 + s * (1 / 720 + s * (-1 / 40320))),
            1 / 6 + s * (-1 / 120 + s * (1 / 5040 + s * (-1 / 362880))),
            1 / 24 + s * (-1 / 720 + s * (1 / 40320)),
        )
    a = math.sqrt(s)
    first = 2.0 * math.sin(0.5 * a) ** 2 / s
    return first, (a - math.sin(a)) / (a * s), (0.5 - first) / s


@inline
def step(navigation: Navigation, old: Sample, new: Sample, dt: float, gravity: float) -> Navigation:
    """One step, forwards or backwards. It is exact for a constant twist, and second-order otherwise."""
    q, v, p = navigation
    (w0, f0), (w1, f1) = old, new
    angle, push = scaled(0.5 * dt, add(w0, w1)), scaled(0.5 * dt, add(f0, f1))
    once = cross(angle, push)
    twice = cross(angle, once)
    c1, c2, c3 = _turning_coefficients(dot(angle, angle))
    twelfth = dt * dt * (1 / 12)

    coning = cross(w0, w1)
    sculling = add(cross(w0, f1), cross(f0, w1))
    dv_b = add_scaled(add_scaled(add_scaled(push, c1, once), c2, twice), twelfth, sculling)
    mean_dv_b = add_scaled(add_scaled(scaled(0.5, push), c2, once), c3, twice)
    mean_dv_b = add_scaled(mean_dv_b, dt * (1 / 12), subtract(f0, f1))

    dv, mean_dv = rotate(q, dv_b), rotate(q, mean_dv_b)
    fall = gravity * dt
    return (
        compose(q, exp(add_scaled(angle, twelfth, coning))),
        add(v, (dv[0], dv[1], dv[2] - fall)),
        add_scaled(p, dt, add(v, (mean_dv[0], mean_dv[1], mean_dv[2] - 0.5 * fall))),
    )


@kernel
def integrate(
    x: Buffer,
    start: float,
    t: Buffer,
    gyro: Buffer,
    accel: Buffer,
    gravity: float,
    attitude: Buffer,
    velocity: Buffer,
    position: Buffer,
) -> bool:
    """Fill the last three arrays from the state `x` at time `start`. False if the input was bad."""
    navigation = navigation_of(x)
    now, old = start, unbiased(x, vector_row(gyro, 0), vector_row(accel, 0))
    in_order = True
    for i in range(len(t)):
        new = unbiased(x, vector_row(gyro, i), vector_row(accel, i))
        in_order &= t[i] >= now
        navigation = step(navigation, old, new, t[i] - now, gravity)
        now, old = t[i], new
        buffers.put_quaternion_row(attitude, i, navigation[0])
        put_vector_row(velocity, i, navigation[1])
        put_vector_row(position, i, navigation[2])
    return in_order and math.isfinite(navigation[0][0] + dot(navigation[2], navigation[2]))


@kernel
def level(up_b: Buffer, x: Buffer) -> None:
    """Tip the attitude in `x` until the body vector `up_b` points up."""
    x[0], x[1], x[2], x[3] = levelled(quaternion_at(x, 0), vector_at(up_b, 0))
