"""What the built-in sensors read, and the Jacobians. Most are views of one point on the body."""

import math

from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    BODY_VELOCITY,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    DECLINATION,
    EXTRA,
    HEADING,
    HEIGHT,
    KIND,
    LEVER_ARM,
    MAGNETIC_FIELD,
    POSE,
    RANGE,
    RELATIVE_POSE,
    SIDE_SLIP,
    SIZE,
    START,
    TIME,
    VALUE,
    VELOCITY,
    ZERO_RATE,
)
from fusion.kernels.rotations import (
    AXES,
    Buffer,
    Quaternion,
    Vector,
    add,
    compose,
    cross,
    dot,
    exp,
    inverse,
    log,
    put_vector,
    quaternion_at,
    rotate,
    scaled,
    subtract,
    vector_at,
)
from fusion.kernels.strapdown import Navigation


@helper
def _put_block(H: Buffer, row: int, column: int, weight: float) -> None:
    for j in range(3):
        H[row + j, column + j] = weight


@helper
def _put_turning(H: Buffer, column: int, u: Vector) -> None:
    """The change of `u` with a small turn."""
    H[0, column + 1], H[1, column + 2], H[2, column] = u[2], u[0], u[1]
    H[1, column], H[2, column + 1], H[0, column + 2] = -u[2], -u[0], -u[1]


@helper
def _change_axes(q: Quaternion, gain: float, H: Buffer, row: int, width: int) -> None:
    for j in range(width):
        column = scaled(gain, rotate(q, (H[row, j], H[row + 1, j], H[row + 2, j])))
        H[row, j], H[row + 1, j], H[row + 2, j] = column


@helper
def _keep_rows(z: Buffer, H: Buffer, first: int, width: int) -> None:
    for i in range(3 - first):
        z[i] = z[first + i]
        for j in range(width):
            H[i, j] = H[first + i, j]


@inline
def is_mark(row: Buffer) -> bool:
    """A relative pose of no length stands for "remember the pose here"."""
    return bool(row[KIND] == RELATIVE_POSE and row[START] == row[TIME])


@helper
def evaluate(
    row: Buffer,
    navigation: Navigation,
    rate: Vector,
    mounting: Buffer,
    x: Buffer,
    own: int,
    z: Buffer,
    H: Buffer,
    width: int,
) -> None:
    """Fill `z` with the prediction and `H`, which comes zeroed, with its Jacobian.

    The sensor's added states begin at the error state `own`; zero means that it has none.
    """
    (q, v, p), kind = navigation, row[KIND]
    to_imu = inverse(quaternion_at(mounting, 0))
    body = compose(q, to_imu)
    lever = rotate(to_imu, subtract(vector_at(row, LEVER_ARM), vector_at(mounting, 4)))
    if kind == ZERO_RATE:
        put_vector(z, 0, rate)
        _put_block(H, 0, D_GYRO_BIAS, -1.0)
    elif kind == HEADING:
        east, north, up = rotate(body, AXES[0])
        level = max(east * east + north * north, 1e-12)
        z[0] = math.atan2(north, east)
        put_vector(H[0], D_ATTITUDE, (-east * up / level, -north * up / level, 1.0))
    elif kind == MAGNETIC_FIELD:
        _magnetic_field(q, row[DECLINATION], x, own, z, H, width)
    elif kind in (VELOCITY, BODY_VELOCITY, SIDE_SLIP):
        swing = rotate(q, cross(rate, lever))
        put_vector(z, 0, add(v, swing))
        _put_block(H, 0, D_VELOCITY, 1.0)
        _put_turning(H, D_ATTITUDE, swing if kind == VELOCITY else scaled(-1.0, v))
        for j in range(3):
            column = D_GYRO_BIAS + j
            H[0, column], H[1, column], H[2, column] = rotate(q, cross(lever, AXES[j]))
        if kind != VELOCITY:
            gain, true = 1.0 + x[own + 1] if own else 1.0, rotate(inverse(body), vector_at(z, 0))
            _change_axes(inverse(body), gain, H, 0, width)
            put_vector(z, 0, scaled(gain, true))
            if own:
                H[0, own], H[1, own], H[2, own] = true
        if kind == SIDE_SLIP:
            _keep_rows(z, H, 1, width)
    else:
        arm = rotate(q, lever)
        put_vector(z, 0, add(p, arm))
        _put_block(H, 0, D_POSITION, 1.0)
        _put_turning(H, D_ATTITUDE, arm)
        if kind == HEIGHT:
            _keep_rows(z, H, 2, width)
            z[0] += x[own + 1]
            H[0, own] = 1.0
        elif kind == RANGE:
            away = subtract(vector_at(z, 0), vector_at(row, EXTRA))
            z[0] = math.sqrt(dot(away, away))
            for j in range(D_POSITION + 3):
                H[0, j] = dot(away, (H[0, j], H[1, j], H[2, j])) / max(z[0], 1e-9)
        elif kind in (POSE, RELATIVE_POSE):
            _put_block(H, 3, D_ATTITUDE, 1.0)
            if kind == RELATIVE_POSE and not is_mark(row):
                body = _from_mark(body, x, own, z, H, width)
            put_vector(z, 3, log(body))


@helper
def _from_mark(body: Quaternion, x: Buffer, own: int, z: Buffer, H: Buffer, width: int) -> Quaternion:
    """Make a pose relative to the one in the added states: a position, then a rotation vector."""
    to_mark, moved = inverse(exp(vector_at(x, own + 4))), subtract(vector_at(z, 0), vector_at(x, own + 1))
    put_vector(z, 0, rotate(to_mark, moved))
    _put_turning(H, own + 3, scaled(-1.0, moved))
    for first in (0, 3):
        _put_block(H, first, own + first, -1.0)
        _change_axes(to_mark, 1.0, H, first, width)
    return compose(to_mark, body)


@helper
def _magnetic_field(
    q: Quaternion, declination: float, x: Buffer, own: int, z: Buffer, H: Buffer, width: int
) -> None:
    """The added states are the field, in magnetic east, north and up; its local distortion; and hard iron."""
    to_world = exp((0.0, 0.0, -declination))
    field = add(rotate(to_world, vector_at(x, own + 1)), vector_at(x, own + 4))
    put_vector(z, 0, add(rotate(inverse(q), field), vector_at(x, own + 7)))
    _put_block(H, 0, own, 1.0)
    _change_axes(to_world, 1.0, H, 0, width)
    _put_block(H, 0, own + 3, 1.0)
    _put_turning(H, D_ATTITUDE, scaled(-1.0, field))
    _change_axes(inverse(q), 1.0, H, 0, width)
    _put_block(H, 0, own + 6, 1.0)


@helper
def to_residual(row: Buffer, z: Buffer) -> None:
    """Replace the prediction `z` by measured minus predicted."""
    kind, size = row[KIND], int(row[SIZE])
    if kind in (POSE, RELATIVE_POSE):
        put_vector(z, 3, log(compose(exp(vector_at(row, VALUE + 3)), inverse(exp(vector_at(z, 3))))))
        size = 3
    for i in range(size):
        z[i] = row[VALUE + i] - z[i]
    if kind == HEADING:
        z[0] = (z[0] + math.pi) % (2 * math.pi) - math.pi
