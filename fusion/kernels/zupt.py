"""The stationarity detector, and the constraints that the filter measures for itself at each tick.

Those are the zero-velocity update (ZUPT), the zero angular rate update (ZARU), and those of `height`.
"""

import math

from fusion.kernels import layout, stops, tuning
from fusion.kernels.buffers import Buffer, quaternion_at, vector_at
from fusion.kernels.covariance import dead_reckons, propagate, shear
from fusion.kernels.earth import spin
from fusion.kernels.gaussian_sum import hypothesis, is_still
from fusion.kernels.height import needs_ground
from fusion.kernels.imu_buffer import ACCEL, GYRO, has_window, mean_and_scatter
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    D_YAW,
    FLOOR,
    VALUE,
    ZARU,
    ZUPT,
    Estimate,
    Filter,
    Sensor,
)
from fusion.kernels.own_rows import put_reading
from fusion.kernels.rotations import inverse, rotate
from fusion.kernels.tuning import AVERAGING_TIME, SIGNIFICANCE
from fusion.kernels.vectors import ZERO, dot, subtract


@inline
def _may_rest(f: Filter) -> bool:
    """To an IMU, a smooth cruise is rest too. So by default, something must be there to tell them apart."""
    if f.settings.rest == layout.REST_WITH_SPEED and f.settings.platform == layout.NO_PLATFORM:
        return bool(f.clock.t - f.clock.forward_speed_t < tuning.RECENT_TIME)
    return bool(f.settings.rest != layout.REST_OFF)


@inline
def _seeks_heading(f: Filter) -> bool:
    return f.alignment.heading in (layout.UNOBSERVED, layout.SEARCHING)


@helper
def weigh_speed(f: Filter, sensor: Sensor, row: Buffer) -> None:
    """Test a speed sensor's recent mean against rest, which shows a creep that no one sample does."""
    m, square, e = int(row[layout.SIZE]), 0.0, hypothesis(f, 0)
    share = min(abs(row[layout.TIME] - sensor.report[layout.TIME]) / AVERAGING_TIME, 1.0)
    for i in range(min(m, 3)):
        speed = row[VALUE + i]
        if row[layout.KIND] == layout.IN_PYTHON:  # at rest, it may read other than zero
            speed = e.residual[i] + dot(vector_at(e.H[i], D_VELOCITY), vector_at(e.x, D_VELOCITY + 1))
        speed /= math.sqrt(row[VALUE + m + i * (m + 1)])
        speed = min(max(speed, -2.0 * SIGNIFICANCE), 2.0 * SIGNIFICANCE)  # soon forgotten
        sensor.mean_speed[i] += share * (speed - sensor.mean_speed[i])
        square += sensor.mean_speed[i] ** 2
    sensor.mean_speed_variance = (1.0 - share) ** 2 * sensor.mean_speed_variance + share**2
    variance = sensor.white_share * sensor.mean_speed_variance + 1.0 - sensor.white_share
    if square > SIGNIFICANCE**2 * variance:
        f.stationarity.moving_t, f.stationarity.resting = f.clock.t, False


@helper
def detect_stationarity(f: Filter) -> None:
    """At a tick, set how much the IMU has moved in the last second, and which constraints to try."""
    own, e = f.stationarity, hypothesis(f, 0)
    velocity, own.motion, own.resting = vector_at(e.x, D_VELOCITY + 1), math.inf, False
    own.next_constraint = FLOOR if f.settings.planar or f.clock.aided_t > -math.inf else layout.FIRST_SENSOR
    moving = dead_reckons(f) and dot(velocity, velocity) > tuning.SLOWEST_SPEED**2
    moving &= f.settings.platform == layout.NO_PLATFORM  # a platform's own model holds the speed too loosely
    if moving or f.alignment.levelling or not has_window(f) or not (_may_rest(f) or _seeks_heading(f)):
        return
    rate, scatter = mean_and_scatter(f, GYRO)
    turning, variance = subtract(rate, vector_at(e.x, D_GYRO_BIAS + 1)), 0.0
    for i in range(D_GYRO_BIAS, D_GYRO_BIAS + 3):
        variance += e.P[i, i] / 3.0
    if dot(turning, turning) <= max(tuning.LARGEST_BIAS**2, SIGNIFICANCE**2 * variance):
        rocking, shaking = scatter / tuning.STILL_RATE, mean_and_scatter(f, ACCEL)[1] / tuning.STILL_FORCE
        is_car = f.settings.platform == layout.CAR
        own.motion = stops.motion_beyond_idling(f, rocking, shaking) if is_car else max(rocking, shaking)
        own.next_constraint = ZUPT


@helper
def _untie_heading(f: Filter, e: Estimate) -> None:
    """Nothing has moved since the heading became unknown. What seems to rest on it is the fixes' noise."""
    propagate(f, e)
    for i in (D_VELOCITY, D_VELOCITY + 1, D_POSITION, D_POSITION + 1):
        shear(f, e, i, -e.P[i, D_YAW] / e.P[D_YAW, D_YAW], D_YAW)


@helper
def put_constraint(f: Filter, slot: int) -> bool:
    """Whether the constraint in this slot holds now. If so, it is in the scratch row."""
    own, e = f.stationarity, hypothesis(f, 0)
    if slot == FLOOR and f.settings.planar:
        return bool(put_reading(f, layout.ON_FLOOR, 2, (0.0, f.alignment.floor, 0.0), tuning.FLOOR_SIGMA))
    if slot == FLOOR:
        if not needs_ground(f):
            return False
        return bool(
            put_reading(
                f, layout.ON_GROUND, 1, (f.alignment.floor / tuning.TERRAIN_TIME, 0.0, 0.0), tuning.LOST_SPEED
            )
        )
    if slot == ZUPT:  # in the body's axes, so that it says nothing of the heading
        stands = is_still(f) and _may_rest(f) and f.clock.t - own.moving_t > AVERAGING_TIME
        sigma = tuning.STILL_FORCE / tuning.TICK_RATE
        if f.settings.platform == layout.CAR:
            stands, sigma = stands and stops.may_have_stopped(f), stops.STOP_SIGMA
        if stands and f.alignment.heading == layout.UNOBSERVED and not dead_reckons(f):
            _untie_heading(f, e)
        return bool(stands and put_reading(f, layout.BODY_VELOCITY, 3, ZERO, sigma))
    # While the heading is sought, an idling IMU will do for a ZARU: an unknown bias would turn each
    # hypothesis away from the heading that it stands for.
    idling = _seeks_heading(f) and not f.has_prior and own.motion < tuning.IDLING
    if f.clock.ticks < own.next_zaru_tick or not (own.resting or idling):
        return False
    own.next_zaru_tick, zaru = f.clock.ticks + layout.WINDOW_TICKS, f.sensors[ZARU]
    zaru.threshold = (
        math.inf if own.resting and not zaru.counts[layout.ACCEPTED] else f.sensors[ZUPT].threshold
    )
    zaru.patience = tuning.LONGEST_SPIN if own.resting else math.inf
    # Whatever trembles may also turn slowly, which no number of samples averages away.
    (rate, scatter), force = mean_and_scatter(f, GYRO), mean_and_scatter(f, ACCEL)[0]
    least = layout.EARTH_RATE if own.resting else tuning.IDLING * tuning.STILL_RATE
    rate = subtract(rate, rotate(inverse(quaternion_at(e.x, 0)), spin(f.earth[:])))
    put_reading(f, layout.GYRO_BIAS, 3, rate, math.hypot(scatter, least))
    speed = 0.0
    for i in range(D_VELOCITY, D_VELOCITY + 2):
        speed += e.x[i + 1] ** 2 + e.P[i, i] / SIGNIFICANCE**2
    if speed > (tuning.IDLING * tuning.SLOWEST_SPEED) ** 2:
        # The rate about the vertical may be a steady turn. A variance of 1 (rad/s)² leaves it out.
        for i in range(9):
            f.scratch.row[VALUE + 3 + i] += force[i // 3] * force[i % 3] / max(dot(force, force), 1e-9)
    return True
