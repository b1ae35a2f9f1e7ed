"""A platform's own motion model, which the filter measures for itself at each tick."""

from fusion.kernels import car, layout, learned_speed, multirotor
from fusion.kernels.covariance import has_fixes
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import ACCEL, GYRO, corrected, mean_reading, vibration
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_ATTITUDE, D_VELOCITY, LEARNED_SPEED, PLATFORM, Filter
from fusion.kernels.vectors import dot

_VIBRATION_TICKS = 5  # over which it is averaged
_TURN_NOISE = 0.25  # √s; the gyro's noise density for each rad/s of its scale factor's error


@inline
def follow_platform(f: Filter) -> None:
    """At a tick: set the process noise, learn what the model needs, and make its measurements due."""
    if f.settings.platform != layout.NO_PLATFORM:
        _follow(f)


@helper
def _follow(f: Filter) -> None:
    own, e = f.platform, hypothesis(f, 0)
    mean = corrected(f, e.x, *mean_reading(f, f.clock.tick_length))
    for sensor in (GYRO, ACCEL):
        own.vibration[sensor] += (vibration(f, sensor) - own.vibration[sensor]) / _VIBRATION_TICKS
    turning = (_TURN_NOISE * f.settings.scale_sigmas[GYRO]) ** 2 * dot(mean[GYRO], mean[GYRO])
    for i in range(3):
        own.noise_power[D_ATTITUDE + i] = own.aliased**2 * own.vibration[GYRO] + turning
        own.noise_power[D_VELOCITY + i] = own.aliased**2 * own.vibration[ACCEL]
    if f.settings.platform == layout.CAR:
        car.follow(f, mean)
    else:
        multirotor.follow(f)
    if f.sensors[LEARNED_SPEED].first_state:
        learned_speed.learn(f)
    model = f.sensors[PLATFORM]
    if not has_fixes(f) and model.counts[layout.ACCEPTED] > model.counts[layout.SUSPENDED]:
        model.suspended = 0.0  # it has mostly fitted, and a drifting state would never agree with it again
    own.next_slot, first = PLATFORM, model.first_state
    for i in range(first, min(first + layout.PLATFORM_STATES, f.blocks.states)):
        own.learnt[0, i - first], own.learnt[1, i - first] = e.x[i + 1], e.P[i, i]


@helper
def put_platform_reading(f: Filter) -> int:
    """Make the scratch row the next measurement that is due, and return its slot; or else zero."""
    own = f.platform
    slot, own.next_slot = own.next_slot, 0
    if f.stationarity.resting:
        own.top_speed = 0.0
    if f.stationarity.resting or f.alignment.levelling or not own.has_axes:
        return 0
    if slot == LEARNED_SPEED:
        return LEARNED_SPEED if learned_speed.put_speed(f) else 0
    if f.settings.platform == layout.CAR:
        car.put_no_side_slip(f)
    else:
        multirotor.put_drag(f)
    own.next_slot = LEARNED_SPEED if f.sensors[LEARNED_SPEED].first_state else 0
    return PLATFORM
