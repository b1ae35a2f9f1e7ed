"""Telling a car's stop, with its engine running, from a creep and from a smooth cruise."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.covariance import has_fixes
from fusion.kernels.gaussian_sum import hypothesis, is_still
from fusion.kernels.imu_buffer import ACCEL, GYRO
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_VELOCITY, Filter

STOP_SIGMA = 0.05  # m/s; a car that stands may still sway or inch forward
_CLEAR = 3.0  # standard deviations
_IDLE_MARGIN = 1.5  # the most scatter that counts as a stop, over the median of those that were seen
_IDLE_STEP = 0.02  # by which its logarithm moves at a tick
_BRAKING_TIME, _BRAKED = 30.0, 0.5  # s for which a speed is remembered, and the share of it to fall below
_STANDING = 0.03  # the share of that speed below which the car is taken to idle
_SMOOTH_TICKS, _ROUGH_SHARE = 30.0, 0.1  # of quiet motion that discredit quiet; and what a rough one undoes


@helper
def speed_and_sigma(f: Filter) -> tuple[float, float]:
    """Along the ground. An unknown heading adds nothing to this sigma."""
    e, east, north = hypothesis(f, 0), D_VELOCITY, D_VELOCITY + 1
    x, y, P = e.x[east + 1] + 1e-9, e.x[north + 1], e.P
    variance = (x * x * P[east, east] + 2.0 * x * y * P[east, north] + y * y * P[north, north]) / (
        x * x + y * y
    )
    return math.hypot(x, y), math.sqrt(max(variance, 0.0))


@inline
def unaided_for(f: Filter) -> float:
    return float(f.clock.t - max(f.clock.fix_t, f.clock.forward_speed_t))


@helper
def note_motion(f: Filter) -> bool:
    """At a tick. Returns whether the car clearly moves."""
    own, (speed, sigma) = f.platform, speed_and_sigma(f)
    moves = speed > _CLEAR * sigma + tuning.SLOWEST_SPEED
    if own.top_speed or moves:
        own.top_speed = max(speed, own.top_speed * (1.0 - 1.0 / (_BRAKING_TIME * tuning.TICK_RATE)))
    own.quiet_ticks = own.quiet_ticks + 1 if is_still(f) else 0
    if moves:
        change = 1.0 if is_still(f) else -_ROUGH_SHARE
        own.smooth_ticks = min(max(own.smooth_ticks + change, 0.0), 2.0 * _SMOOTH_TICKS)
    return bool(moves)


@inline
def note_wild_fix(f: Filter) -> None:
    """If it comes during a stop, the machine may have set off too smoothly to be felt."""
    if f.stationarity.resting:
        f.platform.smooth_ticks = 2.0 * _SMOOTH_TICKS


@helper
def motion_beyond_idling(f: Filter, rocking: float, shaking: float) -> float:
    """The IMU's scatter, as a multiple of the most that this car's stops show."""
    own, (speed, sigma), motion = f.platform, speed_and_sigma(f), 0.0
    stands = speed < max(tuning.SLOWEST_SPEED, _STANDING * own.top_speed) and sigma < tuning.LOST_SPEED / 2
    for sensor, scatter in ((GYRO, rocking), (ACCEL, shaking)):
        excess, most = scatter / math.exp(own.idling[sensor]), math.log(tuning.IDLING)
        if stands:
            idling = own.idling[sensor] + math.copysign(_IDLE_STEP, _IDLE_MARGIN * excess - 1.0)
            own.idling[sensor] = min(
                max(idling, -most), most * (1 + sensor)
            )  # an engine shakes, but hardly turns
        motion = max(motion, excess)
    return motion


@helper
def may_have_stopped(f: Filter) -> bool:
    """A creep is as quiet as a stop only briefly. A cruise may stay so, but only a stop follows braking."""
    own, (speed, sigma) = f.platform, speed_and_sigma(f)
    fastest = speed + _CLEAR * sigma
    if own.smooth_ticks > _SMOOTH_TICKS and fastest > max(tuning.SLOWEST_SPEED, _BRAKED * own.top_speed):
        return False  # this machine moves as quietly as it stands, so the braking must be beyond doubt
    if unaided_for(f) == math.inf and not (own.top_speed or own.axis_ticks):
        return True  # a log that begins in quiet, with nothing else to go by
    has_braked = speed < _BRAKED * own.top_speed or not own.top_speed
    fixes_will_tell = has_fixes(f) and sigma > tuning.LOST_SPEED
    return bool(own.quiet_ticks >= layout.WINDOW_TICKS and has_braked and not fixes_will_tell)
