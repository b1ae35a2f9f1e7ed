"""A velocity prior's slow errors: a Gauss-Markov wander, a speed scale and a direction.

Together they offset the prior's velocity by o = S·wander + scale·v + direction·(up × v), in world axes.
"""

import math

from fusion.kernels.covariance import fade
from fusion.kernels.jit import helper
from fusion.kernels.layout import (
    BASE_SIZE,
    D_ATTITUDE,
    D_DIRECTION,
    D_RECENT,
    D_SCALE,
    D_VELOCITY,
    D_WANDER,
    SLOW_SIZE,
    Core,
)
from fusion.kernels.rotations import (
    AXES,
    ZERO,
    Buffer,
    Vector,
    add,
    add_scaled,
    cross,
    dot,
    inverse,
    put_vector_row,
    rotate,
    scaled,
    vector_at,
    vector_row,
)
from fusion.kernels.simd import add_row
from fusion.kernels.strapdown import VELOCITY, navigation_of


@helper
def _times(symmetric: Buffer, v: Vector) -> Vector:
    return (
        dot(vector_row(symmetric, 0), v),
        dot(vector_row(symmetric, 1), v),
        dot(vector_row(symmetric, 2), v),
    )


@helper
def offset(f: Core) -> tuple[Vector, Buffer]:
    """The offset o, and its Jacobian, transposed. The basis is tied to the sensor, so it turns with it."""
    o, jacobian = ZERO, f.offset_jacobian
    for k in range(BASE_SIZE, BASE_SIZE + SLOW_SIZE):
        o = add_scaled(o, f.x[k + 1], vector_row(f.slow_basis, k - BASE_SIZE))
        put_vector_row(jacobian, k, vector_row(f.slow_basis, k - BASE_SIZE))
    for k in range(3):
        left_behind = _times(f.slow_basis, cross(vector_at(f.x, D_WANDER + 1), AXES[k]))
        put_vector_row(jacobian, D_ATTITUDE + k, add(cross(AXES[k], o), left_behind))
    return o, jacobian


@helper
def _shift_velocity(f: Core, sign: float) -> None:
    """Add the offset to the velocity, or take it off, in the mean and in the covariance."""
    if f.independent:
        return
    (o, jacobian), P = offset(f), f.P
    for i in range(3):
        f.x[VELOCITY + i] += sign * o[i]
        for k in range(D_RECENT):
            weight = sign * jacobian[k, i]
            if weight != 0.0:
                add_row(P, D_VELOCITY + i, weight, P, k, f.size)
                for j in range(f.size):
                    P[j, D_VELOCITY + i] += weight * P[j, k]


@helper
def advance_slow_errors(f: Core, elapsed: float, root: Buffer) -> None:
    """Move on to the prior's next interval, whose covariance in sensor axes has the square root `root`.

    A network has already used the accelerometer, which therefore cannot tell when the network errs.
    So it is velocity plus offset that follows the accelerometer, unless the prior is independent.
    """
    _shift_velocity(f, 1.0)
    for i in range(BASE_SIZE, BASE_SIZE + SLOW_SIZE):
        kept = math.exp(-elapsed / f.slow_time[i - BASE_SIZE])
        f.x[i + 1] *= kept
        fade(f, i, kept)
        f.P[i, i] += (1.0 - kept * kept) * f.slow_sigma[i - BASE_SIZE] ** 2

    q, v, _ = navigation_of(f.x)
    for k in range(3):
        spread = rotate(q, _times(root, rotate(inverse(q), AXES[k])))
        put_vector_row(f.slow_basis, k, scaled(math.sqrt(1.0 - f.white_share), spread))
    put_vector_row(f.slow_basis, D_SCALE - BASE_SIZE, v)
    put_vector_row(f.slow_basis, D_DIRECTION - BASE_SIZE, cross(AXES[2], v))
    _shift_velocity(f, -1.0)
