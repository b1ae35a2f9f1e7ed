"""What the built-in sensors read, and the Jacobians. Most are views of one point on the body."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, put_vector, quaternion_at, vector_at
from fusion.kernels.earth import local_axes, vertical
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_GYRO_BIAS, D_POSITION, D_VELOCITY, VALUE
from fusion.kernels.rotations import IDENTITY, Quaternion, compose, exp, inverse, log, rotate
from fusion.kernels.strapdown import Navigation
from fusion.kernels.vectors import AXES, Vector, add, add_scaled, cross, dot, scaled, subtract

Motion = tuple[Navigation, Vector]  # with the angular rate
Rig = tuple[Buffer, Buffer, bool]  # the mounting, the Earth, and whether the sensor is a GNSS receiver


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


@helper
def _project(axes: tuple[Vector, Vector, Vector], H: Buffer) -> None:
    for j in range(layout.D_ACCEL_BIAS):
        column = H[0, j], H[1, j], H[2, j]
        H[0, j], H[1, j], H[2, j] = dot(axes[0], column), dot(axes[1], column), dot(axes[2], column)


@helper
def _unroll(earth: Buffer, z: Buffer, H: Buffer) -> None:
    """Make a position the x and y of the point below it at the origin's height, and then its height."""
    up, height = vertical(earth, vector_at(z, 0))
    z[0], z[1], z[2] = z[0] - height * up[0], z[1] - height * up[1], height
    _project((add_scaled(AXES[0], -up[0], up), add_scaled(AXES[1], -up[1], up), up), H)


@helper
def evaluate(
    kind: int, row: Buffer, then: Motion, rig: Rig, x: Buffer, own: int, z: Buffer, H: Buffer
) -> None:
    """Fill `z` with the prediction and `H`, which comes zeroed, with its Jacobian.

    The sensor's added states begin at the error state `own`; zero means that it has none.
    """
    ((q, v, p), rate), (mounting, earth, is_receiver), width = then, rig, len(x) - 1
    to_imu = inverse(quaternion_at(mounting, 0))
    body = compose(q, to_imu)
    lever = rotate(to_imu, subtract(vector_at(row, layout.LEVER_ARM), vector_at(mounting, 4)))
    if kind == layout.ZERO_RATE:
        put_vector(z, 0, rate)
        _put_block(H, 0, D_GYRO_BIAS, -1.0)
    elif kind == layout.GYRO_BIAS:
        put_vector(z, 0, vector_at(x, D_GYRO_BIAS + 1))
        _put_block(H, 0, D_GYRO_BIAS, 1.0)
    elif kind == layout.ON_FLOOR:  # the vertical speed, and the height less any error of the floor's
        up, height = vertical(earth, p)
        z[0], z[1], H[1, own] = dot(up, v), height - (x[own + 1] if own else 0.0), -1.0 if own else 0.0
        put_vector(H[0], D_VELOCITY, up)
        put_vector(H[1], D_POSITION, up)
    elif kind == layout.ON_GROUND:  # the noise that drives a height which is a Gauss-Markov process
        up, height = vertical(earth, p)
        z[0] = dot(up, v) + height / tuning.TERRAIN_TIME
        put_vector(H[0], D_VELOCITY, up)
        put_vector(H[0], D_POSITION, scaled(1.0 / tuning.TERRAIN_TIME, up))
    elif kind == layout.HEADING:
        axes, forward = local_axes(earth, p), rotate(body, AXES[0])
        east, north, rise = dot(axes[0], forward), dot(axes[1], forward), dot(axes[2], forward)
        z[0], steep = math.atan2(north, east), rise / max(east * east + north * north, 1e-12)
        put_vector(H[0], D_ATTITUDE, add_scaled(axes[2], -steep, add_scaled(forward, -rise, axes[2])))
    elif kind == layout.MAGNETIC_FIELD:
        _magnetic_field(q, row[layout.DECLINATION], x, own, z, H)
    elif kind == layout.ROTOR_DRAG:
        _rotor_drag(body, v, inverse(to_imu), row[layout.THRUST], x, own, z, H)
    elif kind in (layout.VELOCITY, layout.BODY_VELOCITY, layout.SIDE_SLIP, layout.GROUND_SPEED):
        swing = rotate(q, cross(rate, lever))
        put_vector(z, 0, add(v, swing))
        _put_block(H, 0, D_VELOCITY, 1.0)
        _put_turning(H, D_ATTITUDE, swing if kind == layout.VELOCITY else scaled(-1.0, v))
        for j in range(3):
            column = D_GYRO_BIAS + j
            H[0, column], H[1, column], H[2, column] = rotate(q, cross(lever, AXES[j]))
        if is_receiver and earth[0]:
            axes, true = local_axes(earth, p), vector_at(z, 0)
            put_vector(z, 0, (dot(axes[0], true), dot(axes[1], true), dot(axes[2], true)))
            _project(axes, H)
        if kind != layout.VELOCITY:
            is_scaled = own and kind == layout.BODY_VELOCITY
            gain, true = 1.0 + x[own + 1] if is_scaled else 1.0, rotate(inverse(body), vector_at(z, 0))
            _change_axes(inverse(body), gain, H, 0, width)
            put_vector(z, 0, scaled(gain, true))
            if is_scaled:
                H[0, own], H[1, own], H[2, own] = true
        if kind == layout.SIDE_SLIP:
            if own:
                _allow_for_chassis(rate, rotate(to_imu, AXES[2]), x, own, z, H)
            _keep_rows(z, H, 1, width)
        elif kind == layout.GROUND_SPEED:  # its states are a relative error, and one in `LASTING_SIGMA`
            speed, lasting = abs(z[0]), row[layout.LASTING_SIGMA]
            _change_axes(IDENTITY, math.copysign(1.0 + x[own + 1], z[0]), H, 0, width)
            z[0], H[0, own], H[0, own + 1] = (1.0 + x[own + 1]) * speed + lasting * x[own + 2], speed, lasting
    else:
        arm = rotate(q, lever)
        put_vector(z, 0, add(p, arm))
        _put_block(H, 0, D_POSITION, 1.0)
        _put_turning(H, D_ATTITUDE, arm)
        if earth[0] and (is_receiver or kind == layout.HEIGHT):
            _unroll(earth, z, H)
        if kind == layout.HEIGHT:
            _keep_rows(z, H, 2, width)
            z[0] += x[own + 1]
            H[0, own] = 1.0
        elif kind == layout.RANGE:
            away = subtract(vector_at(z, 0), vector_at(row, layout.EXTRA))
            z[0] = math.sqrt(dot(away, away))
            for j in range(D_POSITION + 3):
                H[0, j] = dot(away, (H[0, j], H[1, j], H[2, j])) / max(z[0], 1e-9)
        elif kind in (layout.POSE, layout.RELATIVE_POSE):
            _put_block(H, 3, D_ATTITUDE, 1.0)
            if kind == layout.RELATIVE_POSE:
                body = _from_clone(body, x, own, z, H, width)
            put_vector(z, 3, log(body))


@helper
def _allow_for_chassis(rate: Vector, up_imu: Vector, x: Buffer, own: int, z: Buffer, H: Buffer) -> None:
    """Take from a velocity in body axes what the added states explain.

    They are the slopes of the direction of travel, to the left and up; how far the point lies ahead of the
    axle; and the angle by which the tyres slip for each m/s² of a turn.
    """
    speed, turning, (left, up, ahead), slip = z[0], dot(rate, up_imu), vector_at(x, own + 1), x[own + 4]
    sideways = left + slip * turning * speed
    for j in range(layout.D_ACCEL_BIAS):
        H[1, j] -= (2.0 * sideways - left) * H[0, j]
        H[2, j] -= up * H[0, j]
    for j in range(3):
        H[1, D_GYRO_BIAS + j] += (ahead + slip * speed**2) * up_imu[j]
    z[1] -= sideways * speed + ahead * turning
    z[2] -= up * speed
    H[1, own], H[2, own + 1], H[1, own + 2], H[1, own + 3] = -speed, -speed, -turning, -turning * speed**2


@helper
def _rotor_drag(
    body: Quaternion, v: Vector, to_body: Quaternion, thrust: float, x: Buffer, own: int, z: Buffer, H: Buffer
) -> None:
    """The specific force in the rotors' plane.

    The added states are the wind's push; the drag for each m/s along x and y, and for the speed's square;
    and the slopes of the thrust. The wind itself would multiply the drag, and gusts would then bias that.
    """
    push, travel = (x[own + 1], x[own + 2], 0.0), rotate(inverse(body), v)
    speed, bias = math.sqrt(dot(v, v) + 1e-9), rotate(to_body, vector_at(x, layout.D_ACCEL_BIAS + 1))
    for i in range(2):
        axis, square = rotate(body, AXES[i]), x[own + 6]
        drag = x[own + 4 + i] + square * speed
        force = add_scaled(push, -drag, v)
        z[i] = dot(axis, force) + bias[i] + x[own + 7 + i] * thrust
        put_vector(H[i], D_ATTITUDE, cross(axis, force))
        put_vector(H[i], D_VELOCITY, add_scaled(scaled(-drag, axis), -square * travel[i] / speed, v))
        put_vector(H[i], layout.D_ACCEL_BIAS, rotate(inverse(to_body), AXES[i]))
        H[i, own], H[i, own + 1], H[i, own + 6 + i] = axis[0], axis[1], thrust
        H[i, own + 3 + i], H[i, own + 5] = -travel[i], -speed * travel[i]


@helper
def _from_clone(body: Quaternion, x: Buffer, own: int, z: Buffer, H: Buffer, width: int) -> Quaternion:
    """Make a pose relative to the one in the added states: a position, then a rotation vector."""
    to_clone, moved = inverse(exp(vector_at(x, own + 4))), subtract(vector_at(z, 0), vector_at(x, own + 1))
    put_vector(z, 0, rotate(to_clone, moved))
    _put_turning(H, own + 3, scaled(-1.0, moved))
    for first in (0, 3):
        _put_block(H, first, own + first, -1.0)
        _change_axes(to_clone, 1.0, H, first, width)
    return compose(to_clone, body)


@helper
def _magnetic_field(q: Quaternion, declination: float, x: Buffer, own: int, z: Buffer, H: Buffer) -> None:
    """The added states are the field, in magnetic east, north and up; its local distortion; and hard iron."""
    to_world, width = exp((0.0, 0.0, -declination)), len(x) - 1
    field = add(rotate(to_world, vector_at(x, own + 1)), vector_at(x, own + 4))
    put_vector(z, 0, add(rotate(inverse(q), field), vector_at(x, own + 7)))
    _put_block(H, 0, own, 1.0)
    _change_axes(to_world, 1.0, H, 0, width)
    _put_block(H, 0, own + 3, 1.0)
    _put_turning(H, D_ATTITUDE, scaled(-1.0, field))
    _change_axes(inverse(q), 1.0, H, 0, width)
    _put_block(H, 0, own + 6, 1.0)


@helper
def to_residual(kind: int, row: Buffer, z: Buffer) -> None:
    """Replace the prediction `z` by measured minus predicted."""
    size = int(row[layout.SIZE])
    if kind in (layout.POSE, layout.RELATIVE_POSE):
        put_vector(z, 3, log(compose(exp(vector_at(row, VALUE + 3)), inverse(exp(vector_at(z, 3))))))
        size = 3
    for i in range(size):
        z[i] = row[VALUE + i] - z[i]
    if kind == layout.HEADING:
        z[0] = (z[0] + math.pi) % (2 * math.pi) - math.pi
