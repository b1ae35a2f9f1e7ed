"""Wheels and the like beside fixes. A sensor of speed that the fixes and the IMU refute is suspended.

It is still compared with the state, and is fused again once it has agreed for a while on the move.
"""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.covariance import admit_lost_speed, dead_reckons, has_fixes
from fusion.kernels.gaussian_sum import heading_found, hypothesis
from fusion.kernels.imu_buffer import ACCEL, vibration
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_VELOCITY, SIZE, TIME, VALUE, Estimate, Filter, Sensor
from fusion.kernels.vectors import dot


@inline
def has_had_fixes(f: Filter) -> bool:
    return bool(f.clock.fix_t > -math.inf)


@inline
def fixes_may_come(f: Filter) -> bool:
    is_early = f.clock.t < f.alignment.levelling_until + tuning.UNSEEN_TIME
    return bool(f.alignment.heading == layout.LOCAL and is_early)


@inline
def may_be_suspended(f: Filter, sensor: Sensor) -> bool:
    """A prior, whose errors are states, never is. Nor is anything while there is no gate."""
    is_prior = sensor.first_state and f.blocks.paced[sensor.first_state]
    return bool(sensor.observes & layout.SEES_SPEED and not is_prior and sensor.threshold < math.inf)


@inline
def can_be_refuted(f: Filter, sensor: Sensor) -> bool:
    return bool(may_be_suspended(f, sensor) and (sensor.suspended or has_fixes(f)))


@inline
def only_constrains(f: Filter, sensor: Sensor) -> bool:
    """Whether it gives the direction of travel alone, and fixes give the speed."""
    return bool(sensor.observes == layout.SEES_SPEED and has_had_fixes(f))


@inline
def awaits_heading(f: Filter, sensor: Sensor) -> bool:
    """A direction of travel fits a heading that is 180° off just as well, and would mislead the search."""
    if sensor.observes != layout.SEES_SPEED or f.clock.t - f.clock.forward_speed_t < tuning.RECENT_TIME:
        return False
    searches = f.clock.t - f.clock.fix_t < tuning.RECENT_TIME and not heading_found(f)
    return bool(searches or fixes_may_come(f))


@inline
def add_sway(e: Estimate, sensor: Sensor, row: Buffer) -> None:
    """A body on springs points a little beside its path, for a second or so. More samples tell no more."""
    velocity, step = vector_at(e.x, D_VELOCITY + 1), max(abs(row[TIME] - sensor.report[TIME]), 1e-6)
    variance = tuning.SWAY**2 * dot(velocity, velocity) * max(tuning.AVERAGING_TIME / step, 1.0)
    for i in range(int(row[SIZE])):
        e.added_noise[i] += variance * dot(vector_at(e.H[i], D_VELOCITY), vector_at(e.H[i], D_VELOCITY))


@inline
def measure_vibration(f: Filter) -> None:
    """At a tick. Speeds come too often for the NIS to tell a shaken accelerometer from a slipping wheel."""
    if f.settings.knocks and dead_reckons(f) and not f.has_prior:
        has_wheels = f.clock.t - f.clock.forward_speed_t < tuning.RECENT_TIME
        power = vibration(f, ACCEL) if has_wheels or f.settings.platform == layout.NO_PLATFORM else 0.0
        time = tuning.AVERAGING_TIME if power > f.vibration_power else tuning.UNSEEN_TIME
        f.vibration_power += (power - f.vibration_power) / (time * tuning.TICK_RATE)


@helper
def judge_speed(f: Filter, slot: int, row: Buffer) -> None:
    """After the gate. A wheel that is stuck as the machine sets off misses by little, but always one way."""
    sensor, e, m = f.sensors[slot], hypothesis(f, 0), int(row[SIZE])
    elapsed = min(abs(row[TIME] - sensor.report[TIME]), tuning.AVERAGING_TIME)
    share, size, mean_square, sigmas = elapsed / tuning.AVERAGING_TIME, 1e-12, 0.0, 0.0
    for i in range(m):
        size += e.residual[i] ** 2 / row[VALUE + m + i * (m + 1)]
    for i in range(min(m, 3)):
        sigma = math.sqrt(row[VALUE + m + i * (m + 1)])
        miss = (
            e.residual[i] / sigma * math.sqrt(min(e.nis, sensor.threshold) / size)
        )  # its squares sum to the NIS
        sensor.mean_miss[i] += share * (miss - sensor.mean_miss[i])
        mean_square, sigmas = mean_square + sensor.mean_miss[i] ** 2, max(sigmas, abs(row[VALUE + i]) / sigma)
    # Slip and a wrong scale last too, so half a standard deviation passes at any rate.
    leans = mean_square > 0.5**2 + tuning.SIGNIFICANCE**2 * share / (2.0 - share)
    gate = e.gates[slot]
    if leans or (
        gate.outliers > tuning.OUTLIER_RUN and f.clock.t - gate.outliers_since > tuning.AVERAGING_TIME
    ):
        suspend(f, sensor)
    elif sensor.suspended:  # at rest a stuck wheel agrees too, so that counts for little
        velocity = vector_at(e.x, D_VELOCITY + 1)
        moves = sigmas > 2.0 or (
            sensor.observes == layout.SEES_SPEED and dot(velocity, velocity) > tuning.LOST_SPEED**2
        )
        sensor.suspended = max(sensor.suspended - elapsed / (1.0 if moves else tuning.RECENT_TIME), 0.0)


@helper
def suspend(f: Filter, sensor: Sensor) -> None:
    if not sensor.suspended:  # it may have dragged the state before it was found out
        for k in range(f.count):
            admit_lost_speed(f, hypothesis(f, k))
    sensor.suspended = tuning.RECENT_TIME / 2
    if sensor.observes != layout.SEES_SPEED:
        f.clock.speed_t = f.clock.forward_speed_t = -math.inf
