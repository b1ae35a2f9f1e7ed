"""The stationarity detector, and the constraints that the filter measures for itself at each tick.

Those are the zero-velocity update (ZUPT), the zero angular rate update (ZARU), and a planar body's floor.
"""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.covariance import dead_reckons
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import buffered
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    FLOOR,
    VALUE,
    ZARU,
    ZUPT,
    Filter,
    Sensor,
)
from fusion.kernels.rotations import ZERO, Buffer, Vector, add_scaled, dot, put_vector, subtract, vector_at
from fusion.kernels.tuning import STILL_TICKS

_WINDOW = STILL_TICKS / tuning.TICK_RATE  # s


@inline
def _may_rest(f: Filter) -> bool:
    """To an IMU, a smooth cruise is rest too. So by default, something must be there to tell them apart."""
    if f.settings.rest == layout.REST_WITH_SPEED:
        return bool(f.clock.t - f.clock.forward_speed_t < tuning.RECENT_TIME)
    return bool(f.settings.rest == layout.REST_ON)


@inline
def _seeks_heading(f: Filter) -> bool:
    return f.alignment.heading in (layout.UNOBSERVED, layout.SEARCHING)


@helper
def weigh_speed(f: Filter, sensor: Sensor, row: Buffer) -> None:
    """Test a speed sensor's recent mean against zero, which shows a creep that no one sample does."""
    m, square = int(row[layout.SIZE]), 0.0
    share = min(abs(row[layout.TIME] - sensor.report[layout.TIME]) / _WINDOW, 1.0)
    for i in range(min(m, 3)):
        speed = row[VALUE + i] / math.sqrt(row[VALUE + m + i * (m + 1)])
        speed = min(max(speed, -2.0 * tuning.MOVING_SIGMAS), 2.0 * tuning.MOVING_SIGMAS)  # soon forgotten
        sensor.mean_speed[i] += share * (speed - sensor.mean_speed[i])
        square += sensor.mean_speed[i] ** 2
    sensor.mean_speed_variance = (1.0 - share) ** 2 * sensor.mean_speed_variance + share**2
    variance = sensor.white_share * sensor.mean_speed_variance + 1.0 - sensor.white_share
    if square > tuning.MOVING_SIGMAS**2 * variance:
        f.stationarity.moving_t, f.stationarity.resting = f.clock.t, False


@helper
def _mean_and_scatter(means: Buffer, column: int) -> tuple[Vector, float]:
    mean, squares = ZERO, 0.0
    for tick in range(STILL_TICKS):
        mean = add_scaled(mean, 1.0 / STILL_TICKS, vector_at(means[tick], column))
    for tick in range(STILL_TICKS):
        off = subtract(vector_at(means[tick], column), mean)
        squares += dot(off, off)
    return mean, math.sqrt(squares / STILL_TICKS)


@helper
def detect_stationarity(f: Filter) -> None:
    """At a tick, judge the scatter of the last ticks' means: a sensor's white noise is no sign of motion."""
    own, e, samples = f.stationarity, hypothesis(f, 0), f.clock.samples
    first, velocity = max(own.first_sample, samples - layout.BUFFER_ROWS), vector_at(e.x, D_VELOCITY + 1)
    own.first_sample, own.still, own.resting, own.rate_scatter = samples, False, False, math.inf
    own.next_constraint = FLOOR if f.settings.planar else layout.FIRST_SENSOR
    moving = dead_reckons(f) and dot(velocity, velocity) > tuning.SLOWEST_SPEED**2
    if moving or not (_may_rest(f) or _seeks_heading(f)):
        own.ticks = 0
        return
    for column in range(6):
        total = 0.0
        for number in range(first, samples):
            total += buffered(f, number, 1 + column)
        own.means[own.ticks % STILL_TICKS, column] = total / (samples - first)
    own.ticks += 1
    rate, scatter = _mean_and_scatter(own.means, 0)
    turning, variance = subtract(rate, vector_at(e.x, D_GYRO_BIAS + 1)), 0.0
    for i in range(D_GYRO_BIAS, D_GYRO_BIAS + 3):
        variance += e.P[i, i]
    spins = dot(turning, turning) > max(tuning.LARGEST_BIAS**2, 4.0 * variance)
    if not (f.alignment.levelling or own.ticks < STILL_TICKS or spins):
        own.rate_scatter, own.force_scatter = scatter, _mean_and_scatter(own.means, 3)[1]
        own.still = scatter < tuning.STILL_RATE and own.force_scatter < tuning.STILL_FORCE
        own.next_constraint = ZUPT


@helper
def _put_reading(f: Filter, first: int, step: int, m: int, value: Vector, sigma: float) -> bool:
    """Make the scratch row a reading of `m` states that lie `step` apart."""
    row = f.scratch.row
    row[layout.TIME], row[layout.KIND], row[layout.SIZE] = f.clock.t, layout.DIRECT, m
    row[layout.FIRST_STATE], row[layout.STATE_STEP] = first, step
    put_vector(row, VALUE, value)
    for i in range(m * m):
        row[VALUE + m + i] = sigma**2 if i % (m + 1) == 0 else 0.0
    return True


@helper
def put_constraint(f: Filter, slot: int) -> bool:
    """Whether the constraint in this slot holds now. If so, it is in the scratch row."""
    own, e = f.stationarity, hypothesis(f, 0)
    if slot == FLOOR:
        floor, step = (0.0, f.alignment.floor, 0.0), D_POSITION - D_VELOCITY
        return bool(f.settings.planar and _put_reading(f, D_VELOCITY + 2, step, 2, floor, tuning.FLOOR_SIGMA))
    if slot == ZUPT:
        stands = own.still and _may_rest(f) and f.clock.t - own.moving_t > _WINDOW
        return bool(stands and _put_reading(f, D_VELOCITY, 1, 3, ZERO, tuning.ZUPT_SIGMA))
    # While the heading is sought, a steady IMU will do for a ZARU, motors and all: an unknown bias would turn
    # each hypothesis away from the heading that it stands for.
    idling = _seeks_heading(f) and not f.has_prior
    idling &= own.rate_scatter < tuning.IDLING_RATE and own.force_scatter < tuning.IDLING_FORCE
    if f.clock.ticks < own.next_zaru_tick or not (own.resting or idling):
        return False
    own.next_zaru_tick = f.clock.ticks + STILL_TICKS
    zaru = f.sensors[ZARU]
    zaru.threshold = f.sensors[ZUPT].threshold if zaru.counts[layout.ACCEPTED] else math.inf
    zaru.patience = tuning.LONGEST_SPIN
    if not own.resting:
        zaru.threshold, zaru.patience = tuning.IDLING_GATE, math.inf
    least = tuning.ZARU_SIGMA if own.resting else tuning.IDLING_SIGMA
    rate, force = _mean_and_scatter(own.means, 0)[0], _mean_and_scatter(own.means, 3)[0]
    _put_reading(f, D_GYRO_BIAS, 1, 3, rate, math.hypot(tuning.ZARU_FACTOR * own.rate_scatter, least))
    # The vertical part may be a steady turn, unless nothing moves.
    speed = 0.0
    for i in range(D_VELOCITY, D_VELOCITY + 2):
        speed += e.x[i + 1] ** 2 + 0.1 * e.P[i, i]
    if speed > tuning.PARKED_SPEED**2:
        for i in range(9):
            f.scratch.row[VALUE + 3 + i] += force[i // 3] * force[i % 3] / max(dot(force, force), 1e-9)
    return True
