"""The recent samples, and carrying the present state back through them to the time of a measurement."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, put_vector, vector_at
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import ACCEPTED, TOO_NEW, TOO_OLD, Estimate, Filter
from fusion.kernels.rotations import compose, exp, inverse, rotate
from fusion.kernels.strapdown import Navigation, Sample, navigation_of, step, unbiased
from fusion.kernels.transition import accumulate, accumulate_coast, accumulate_imu_terms, transition
from fusion.kernels.vectors import AXES, ZERO, Vector, add, add_scaled, blend, dot, scaled, subtract, without

GYRO, ACCEL = range(2)
_COASTED = 7


@inline
def buffered(f: Filter, number: int, column: int) -> float:
    """One number of the sample with this running number."""
    value: float = f.imu[number & (layout.BUFFER_ROWS - 1), column]
    return value


@inline
def remember(f: Filter, t: float, gyro: Vector, accel: Vector, coasted: bool) -> None:
    imu, row = f.imu, f.clock.samples & (layout.BUFFER_ROWS - 1)
    imu[row, 0], imu[row, _COASTED] = t, coasted
    imu[row, 1], imu[row, 2], imu[row, 3] = gyro
    imu[row, 4], imu[row, 5], imu[row, 6] = accel


@helper
def corrected(f: Filter, x: Buffer, gyro: Vector, accel: Vector) -> Sample:
    """A sample less the IMU's errors, as the state vector `x` has them."""
    sample, terms, channels = unbiased(x, gyro, accel), f.blocks.imu_terms, f.scratch.channels
    if not f.blocks.imu_term_count:
        return sample
    for row in range(2):
        put_vector(channels[row], 0, sample[0])
        put_vector(channels[row], 3, sample[1])
    for k in range(f.blocks.imu_term_count):
        channels[1, terms[k, 1]] -= x[terms[k, 0] + 1] * channels[0, terms[k, 2]]
    return vector_at(channels[1], 0), vector_at(channels[1], 3)


@inline
def reading(f: Filter, number: int) -> Sample:
    imu, i = f.imu, number & (layout.BUFFER_ROWS - 1)
    return (imu[i, 1], imu[i, 2], imu[i, 3]), (imu[i, 4], imu[i, 5], imu[i, 6])


@helper
def mean_reading(f: Filter, count: int) -> Sample:
    """Of the newest samples."""
    count, gyro, accel = max(min(count, f.clock.samples), 1), ZERO, ZERO
    for number in range(f.clock.samples - count, f.clock.samples):
        sample = reading(f, number)
        gyro, accel = add_scaled(gyro, 1.0 / count, sample[0]), add_scaled(accel, 1.0 / count, sample[1])
    return gyro, accel


@inline
def has_window(f: Filter) -> bool:
    return bool(layout.WINDOW_TICKS * f.clock.tick_length <= min(f.clock.samples, layout.BUFFER_ROWS))


@helper
def mean_and_scatter(f: Filter, sensor: int) -> tuple[Vector, float]:
    """Of the gyro's or the accelerometer's means over each of the last ticks: white noise is no motion."""
    count, mean, squares = f.clock.tick_length, ZERO, 0.0
    for first in range(f.clock.samples - layout.WINDOW_TICKS * count, f.clock.samples, count):
        tick = ZERO
        for number in range(first, first + count):
            tick = add_scaled(tick, 1.0 / count, reading(f, number)[sensor])
        mean, squares = add_scaled(mean, 1.0 / layout.WINDOW_TICKS, tick), squares + dot(tick, tick)
    return mean, math.sqrt(max(squares / layout.WINDOW_TICKS - dot(mean, mean), 0.0))


@helper
def vibration(f: Filter, sensor: int) -> float:
    """The power of the white noise that would change the last tick's samples as much from one to the next."""
    count, squares = min(f.clock.tick_length, layout.BUFFER_ROWS - 1), 0.0
    for number in range(f.clock.samples - count, f.clock.samples):
        change = subtract(reading(f, number)[sensor], reading(f, number - 1)[sensor])
        squares += dot(change, change)
    return float(0.5 * squares / (3 * count) * f.clock.typical_step)


@inline
def recalled(f: Filter, e: Estimate, number: int) -> Sample:
    sample: Sample = corrected(f, e.x, *reading(f, number))
    return sample


@helper
def coast(navigation: Navigation, old: Sample, new: Sample, dt: float) -> Navigation:
    """A step at constant velocity. The rate at each end of a gap holds only for a short while."""
    q, v, p = navigation
    turning_time = min(max(0.5 * dt, -tuning.LONG_GAP), tuning.LONG_GAP)
    return compose(q, exp(scaled(turning_time, add(old[0], new[0])))), v, add_scaled(p, dt, v)


@inline
def _on_the_level(f: Filter, up: Vector, sample: Sample) -> Sample:
    return scaled(dot(up, sample[0]), up), add_scaled(without(up, sample[1]), f.settings.gravity, up)


@helper
def advance(
    f: Filter,
    e: Estimate,
    before: Navigation,
    old: Sample,
    new: Sample,
    dt: float,
    coasts: bool,
    span: Buffer,
) -> Navigation:
    """One step, forwards or backwards, which also extends `span`."""
    if coasts:
        accumulate_coast(f, span, dt)
        return coast(before, old, new, dt)
    if abs(dt) > tuning.LONG_GAP:  # a car's gap, in which its turn goes on but its rocking does not
        up = rotate(inverse(before[0]), AXES[2])
        old, new = _on_the_level(f, up, old), _on_the_level(f, up, new)
    after = step(before, old, new, dt, f.settings.gravity)
    accumulate(span, before, after, dt, f.settings.gravity)
    if f.blocks.imu_term_count:
        accumulate_imu_terms(f, span, before, after, (old, new), dt)
    (q, v, p), acceleration = after, vector_at(e.earth_accel, 0)  # that step was taken on a flat Earth
    return q, add_scaled(v, dt, acceleration), add_scaled(p, 0.5 * dt * dt, acceleration)


@helper
def reach(f: Filter, t: float) -> int:
    """Whether the buffer covers time `t`."""
    now, samples = f.clock.t, f.clock.samples
    if samples == 0:
        return ACCEPTED if t == now else TOO_NEW if t > now else TOO_OLD
    if t > now + layout.LOOK_AHEAD:
        return TOO_NEW
    oldest = buffered(f, max(samples - layout.HISTORY_SAMPLES, 0), 0)
    return TOO_OLD if t < max(oldest - layout.LOOK_AHEAD, now - layout.HISTORY_TIME) else ACCEPTED


@helper
def rewind(f: Filter, e: Estimate, t: float, change: Buffer) -> tuple[Navigation, Vector]:
    """The navigation state and the angular rate at time `t`.

    `change` gets Φ − I from the present errors to the errors then. Beyond either end of the buffer the
    nearest sample is held.
    """
    navigation, now, number = navigation_of(e.x), f.clock.t, f.clock.samples - 1
    old = recalled(f, e, number)
    while now != t:
        coasted = buffered(f, number, _COASTED) != 0.0
        then, new = t, old
        if t < now and number > max(f.clock.samples - layout.HISTORY_SAMPLES, 0):
            number -= 1
            then, new = buffered(f, number, 0), recalled(f, e, number)
            if then < t:
                share = (now - t) / (now - then)
                then, new = t, (blend(old[0], new[0], share), blend(old[1], new[1], share))
        navigation = advance(f, e, navigation, old, new, then - now, coasted, f.scratch.span)
        now, old = then, new
    transition(f, f.scratch.span, t - f.clock.t, change)
    return navigation, old[0]
