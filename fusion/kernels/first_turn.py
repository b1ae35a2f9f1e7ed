"""Starting a car that is already moving, from the IMU alone.

No linear update finds a speed of which not even the sign is known. But in a turn the accelerometer reads
gravity plus rate × speed to the left, so a regression on the rate gives the vertical, the axes and the speed.
"""

from fusion.kernels import tuning
from fusion.kernels.buffers import put_quaternion, put_vector, put_vector_row, quaternion_at, vector_row
from fusion.kernels.covariance import fade
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import mean_reading
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_GYRO_BIAS, D_VELOCITY, Filter
from fusion.kernels.rotations import levelled, rotate
from fusion.kernels.vectors import ZERO, Vector, add_scaled, blend, cross, dot, scaled, unit, without

_RATE, _FORCE, _PRODUCT = range(3)  # rows of the means: the last is the force times the rate of turn
_MEMORY = 30.0  # s
_FOR_SPEED, _FOR_AXES = 0.15, 0.3  # rad²/s, the integral of the squared rate; a street corner has 0.4
_TILT, _SPEED, _BIAS = 0.05, 3.0, 0.005  # rad, m/s and rad/s; the standard deviations of what it finds


@helper
def travel_after_turn(f: Filter, knows_axes: bool) -> Vector:
    """At a tick. The velocity in the IMU's axes once a turn has shown it, or else zero."""
    own, (rate, force) = f.platform, mean_reading(f, f.clock.tick_length)
    own.turn_ticks = min(own.turn_ticks + 1, round(_MEMORY * tuning.TICK_RATE))
    means, share = own.turn_means[:], 1.0 / own.turn_ticks
    put_vector_row(means, _RATE, blend(vector_row(means, _RATE), rate, share))
    put_vector_row(means, _FORCE, blend(vector_row(means, _FORCE), force, share))
    up = unit(vector_row(means, _FORCE))
    turning, usual = dot(rate, up), dot(vector_row(means, _RATE), up)
    put_vector_row(means, _PRODUCT, blend(vector_row(means, _PRODUCT), scaled(turning, force), share))
    own.turn_square += share * (turning**2 - own.turn_square)
    variance = own.turn_square - usual**2
    has_turned = variance * own.turn_ticks > (_FOR_SPEED if knows_axes else _FOR_AXES) * tuning.TICK_RATE
    # Braking into a corner and speeding out of it cancel, so the turn must be over.
    if not (has_turned and abs(turning) < tuning.LARGEST_BIAS):
        return ZERO
    left = scaled(1.0 / variance, add_scaled(vector_row(means, _PRODUCT), -usual, vector_row(means, _FORCE)))
    travel: Vector = cross(left, up)
    return travel


@helper
def restart(f: Filter, travel: Vector) -> None:
    """Take the tilt, the velocity and the gyro's level bias from the turn. On average a car does not tip."""
    e, means = hypothesis(f, 0), f.platform.turn_means[:]
    rate, force = vector_row(means, _RATE), vector_row(means, _FORCE)
    up = unit(add_scaled(force, -1.0, cross(rate, travel)))
    put_quaternion(e.x, 0, levelled(quaternion_at(e.x, 0), up))
    put_vector(e.x, D_VELOCITY + 1, rotate(quaternion_at(e.x, 0), travel))
    put_vector(e.x, D_GYRO_BIAS + 1, without(up, rate))
    vertical_bias = max(f.settings.phone_gyro_bias**2 - _BIAS**2, 0.0)
    for block in (D_ATTITUDE, D_VELOCITY, D_GYRO_BIAS):
        for i in range(block, block + 3):
            fade(f, e, i, 0.0)
    for i in range(3):
        e.P[D_ATTITUDE + i, D_ATTITUDE + i], e.P[D_VELOCITY + i, D_VELOCITY + i] = _TILT**2, _SPEED**2
        for j in range(3):
            e.P[D_GYRO_BIAS + i, D_GYRO_BIAS + j] = _BIAS**2 * (i == j) + vertical_bias * up[i] * up[j]
