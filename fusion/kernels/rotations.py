"""Hamilton quaternions (w, x, y, z) as tuples."""

import math

from fusion.kernels.jit import inline
from fusion.kernels.vectors import Vector, add_scaled, dot, scaled, without

Quaternion = tuple[float, float, float, float]

IDENTITY = (1.0, 0.0, 0.0, 0.0)


@inline
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The product of two unit quaternions, pulled back to unit length by one Newton step."""
    w = (a[0] * b[0] - a[1] * b[1]) - (a[2] * b[2] + a[3] * b[3])
    x = (a[0] * b[1] + a[1] * b[0]) + (a[2] * b[3] - a[3] * b[2])
    y = (a[0] * b[2] - a[1] * b[3]) + (a[2] * b[0] + a[3] * b[1])
    z = (a[0] * b[3] + a[1] * b[2]) + (a[3] * b[0] - a[2] * b[1])
    # The length of `a` stands in for the product's, so that both are computed side by side.
    k = 1.5 - 0.5 * ((a[0] * a[0] + a[1] * a[1]) + (a[2] * a[2] + a[3] * a[3]))
    return k * w, k * x, k * y, k * z


@inline
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@inline
def matrix_columns(q: Quaternion) -> tuple[Vector, Vector, Vector]:
    w, x, y, z = q
    x2, y2, z2 = x + x, y + y, z + z
    return (
        (1.0 - y * y2 - z * z2, x * y2 + w * z2, x * z2 - w * y2),
        (x * y2 - w * z2, 1.0 - x * x2 - z * z2, y * z2 + w * x2),
        (x * z2 + w * y2, y * z2 - w * x2, 1.0 - x * x2 - y * y2),
    )


@inline
def rotate(q: Quaternion, v: Vector) -> Vector:
    x, y, z = matrix_columns(q)
    return add_scaled(add_scaled(scaled(v[0], x), v[1], y), v[2], z)


@inline
def exp(angle: Vector) -> Quaternion:
    """The rotation by a rotation vector."""
    s = dot(angle, angle)
    if s < 0.01:  # the series is exact to rounding here, and several times quicker
        w = 1.0 + s * (-1 / 8 + s * (1 / 384 + s * (-1 / 46080 + s * (1 / 10321920))))
        k = 0.5 + s * (-1 / 48 + s * (1 / 3840 + s * (-1 / 645120)))
    else:
        size = math.sqrt(s)
        w, k = math.cos(0.5 * size), math.sin(0.5 * size) / size
    return w, k * angle[0], k * angle[1], k * angle[2]


@inline
def log(q: Quaternion) -> Vector:
    """The shortest rotation vector."""
    axis = q[1], q[2], q[3]
    sine = math.sqrt(dot(axis, axis))
    angle = 2.0 * math.atan2(sine, abs(q[0]))
    return scaled(math.copysign(angle / sine if sine > 0.0 else 0.0, q[0]), axis)


@inline
def facing(forward: Vector, up: Vector) -> Quaternion:
    """The turn into axes whose x lies along `forward`, and whose z lies as near to `up` as it then can."""
    level = levelled(IDENTITY, without(forward, up))
    x, y, _ = rotate(level, forward)
    return compose(exp((0.0, 0.0, -math.atan2(y, x))), level)


@inline
def levelled(q: Quaternion, up_b: Vector) -> Quaternion:
    """`q`, tipped about a horizontal axis until the body vector `up_b` points up."""
    x, y, z = rotate(q, up_b)
    sideways = math.hypot(x, y)
    tilt = math.atan2(sideways, z)
    if sideways == 0.0:
        return compose(exp((tilt, 0.0, 0.0)), q)
    return compose(exp((y * tilt / sideways, -x * tilt / sideways, 0.0)), q)
