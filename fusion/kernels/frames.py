"""States seen from another frame."""

from fusion.kernels import buffers
from fusion.kernels.buffers import Buffer, put_vector, put_vector_row, quaternion_at, vector_at, vector_row
from fusion.kernels.jit import helper, kernel
from fusion.kernels.layout import D_ATTITUDE, D_GYRO_BIAS, D_POSITION, D_VELOCITY
from fusion.kernels.rotations import Quaternion, compose, inverse, rotate
from fusion.kernels.strapdown import Navigation, navigation_of, put_navigation
from fusion.kernels.vectors import AXES, Vector, add, cross, scaled, subtract


@helper
def _to_body_origin(mounting: Buffer) -> Vector:
    arm: Vector = rotate(inverse(quaternion_at(mounting, 0)), scaled(-1.0, vector_at(mounting, 4)))
    return arm


@helper
def _of_body(navigation: Navigation, rate: Vector, mounting: Buffer) -> Navigation:
    (q, v, p), arm = navigation, _to_body_origin(mounting)
    return (
        compose(q, inverse(quaternion_at(mounting, 0))),
        add(v, rotate(q, cross(rate, arm))),
        add(p, rotate(q, arm)),
    )


@helper
def _put_column(J: Buffer, row: int, column: int, u: Vector) -> None:
    J[row, column], J[row + 1, column], J[row + 2, column] = u


@helper
def _put_rotation(J: Buffer, first: int, q: Quaternion) -> None:
    for j in range(3):
        _put_column(J, first, first + j, rotate(q, AXES[j]))


@kernel
def track_of_body(
    attitude: Buffer, velocity: Buffer, position: Buffer, rate: Buffer, mounting: Buffer
) -> None:
    """Change the IMU's rows into the body's, in place."""
    for i in range(len(rate)):
        imu = buffers.quaternion_row(attitude, i), vector_row(velocity, i), vector_row(position, i)
        q, v, p = _of_body(imu, vector_row(rate, i), mounting)
        buffers.put_quaternion_row(attitude, i, q)
        put_vector_row(velocity, i, v)
        put_vector_row(position, i, p)


@kernel
def state_of_body(x: Buffer, gyro: Buffer, mounting: Buffer, J: Buffer) -> None:
    """Make the IMU's state vector and reading the body's, and the identity `J` the Jacobian."""
    imu, arm, to_body = navigation_of(x), _to_body_origin(mounting), quaternion_at(mounting, 0)
    rate = subtract(vector_at(gyro, 0), vector_at(x, D_GYRO_BIAS + 1))
    put_navigation(x, _of_body(imu, rate, mounting))
    put_vector(gyro, 0, rotate(to_body, vector_at(gyro, 0)))
    for j in range(3):
        _put_column(J, D_POSITION, D_ATTITUDE + j, cross(AXES[j], rotate(imu[0], arm)))
        _put_column(J, D_VELOCITY, D_ATTITUDE + j, cross(AXES[j], rotate(imu[0], cross(rate, arm))))
        _put_column(J, D_VELOCITY, D_GYRO_BIAS + j, rotate(imu[0], cross(arm, AXES[j])))
    for first in (D_GYRO_BIAS, D_GYRO_BIAS + 3):
        put_vector(x, first + 1, rotate(to_body, vector_at(x, first + 1)))
        _put_rotation(J, first, to_body)


@kernel
def move_state(x: Buffer, turn: Buffer, old_place: Buffer, new_place: Buffer, J: Buffer) -> None:
    """Turn a state vector's world and shift it so that one place lands on another. `J` is as above."""
    (q, v, p), by = navigation_of(x), quaternion_at(turn, 0)
    moved = add(rotate(by, subtract(p, vector_at(old_place, 0))), vector_at(new_place, 0))
    put_navigation(x, (compose(by, q), rotate(by, v), moved))
    for first in (D_ATTITUDE, D_VELOCITY, D_POSITION):
        _put_rotation(J, first, by)
