"""Taking in one IMU sample."""

import math

from fusion.kernels.covariance import accumulate, accumulate_coast, fade, propagate
from fusion.kernels.imu_buffer import coast, recalled, remember
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    D_ATTITUDE,
    D_POSITION,
    D_VELOCITY,
    GAPS,
    LEVELLING_TIME,
    LONG_GAP,
    LONG_GAPS,
    LONGEST_COAST,
    REPEATED_STAMPS,
    TICKS_PER_SECOND,
    TINY_STEPS,
    Core,
)
from fusion.kernels.rotations import (
    ZERO,
    Vector,
    add,
    dot,
    inverse,
    levelled,
    put_vector,
    rotate,
    scaled,
    vector_at,
)
from fusion.kernels.strapdown import Sample, navigation_of, put_navigation, step, unbiased

REFUSED, TAKEN, TICKED = -1, 0, 1

MOST_LONG_GAPS = 10  # in a row; more means that the stamps are not seconds
SHORTEST_GAP = 0.05  # s; shorter steps are stamp jitter at any rate
TINY_SHARE, LONGEST_TINY_STEP = 0.1, 5e-4  # of the usual step, and in s
UNSEEN_RATE, UNSEEN_ACCEL = 0.3, 1.5  # rad/s and m/s²: the motion that a gap may hide
LEVELLING_TILT, LEVELLED_TILT = 0.3, 0.1  # rad, standard deviations


@helper
def _forget_tilt(f: Core, sigma: float) -> None:
    for i in range(D_ATTITUDE, D_ATTITUDE + 2):
        fade(f, i, 0.0)
        f.P[i, i] = sigma**2


@helper
def _restart_clock(f: Core, t: float) -> None:
    f.tick_origin, f.next_tick = t, t + 1 / TICKS_PER_SECOND
    f.block_start, f.blocks, f.resting = f.samples, 0, False
    if f.levelling:
        f.levelling_until = t + LEVELLING_TIME
        put_vector(f.up_b, 0, ZERO)
        _forget_tilt(f, LEVELLING_TILT)


@helper
def _cross_gap(f: Core, dt: float) -> None:
    """Widen the covariance by the motion that went unseen."""
    propagate(f)
    f.odd_steps[LONG_GAPS if dt > LONG_GAP else GAPS] += 1
    not_coasted = scaled(max(dt - LONGEST_COAST, 0.0), navigation_of(f.x)[1])
    speed = min(UNSEEN_ACCEL * dt, 3.0)
    for i in range(3):
        f.P[D_ATTITUDE + i, D_ATTITUDE + i] += min(UNSEEN_RATE * dt, 1.0) ** 2
        f.P[D_VELOCITY + i, D_VELOCITY + i] += speed**2
        f.P[D_POSITION + i, D_POSITION + i] += (0.5 * speed * dt) ** 2 + dot(not_coasted, not_coasted)


@helper
def _unusual_step(f: Core, t: float, old: Sample, new: Sample, gap: bool) -> bool:
    """The first sample, a gap, or levelling. Returns whether the step coasted."""
    dt, before = min(t - f.t, LONGEST_COAST), navigation_of(f.x)
    coasted = f.levelling or dt > LONG_GAP
    if coasted:
        after = coast(before, old, new, dt)
        accumulate_coast(f.span, dt)
    else:
        after = step(before, old, new, dt, f.gravity)
        accumulate(f.span, before, after, dt, f.gravity)
    f.span_time += dt
    if gap:
        _cross_gap(f, t - f.t)
    if f.samples == 0 or dt > LONG_GAP:
        f.levelling = coasted
        _restart_clock(f, t)
    if f.levelling:
        # Specific force, summed in axes that the gyro holds still, tends to point up.
        up_b = add(rotate(inverse(after[0]), rotate(before[0], vector_at(f.up_b, 0))), new[1])
        put_vector(f.up_b, 0, up_b)
        after = levelled(after[0], up_b), after[1], after[2]
    put_navigation(f.x, after)
    return coasted


@helper
def _tick(f: Core) -> None:
    propagate(f)
    ticks = math.floor((f.t - f.tick_origin) * TICKS_PER_SECOND + 1e-6) + 1
    f.next_tick = f.tick_origin + ticks / TICKS_PER_SECOND
    if f.levelling and f.t >= f.levelling_until:
        f.levelling = False
        _forget_tilt(f, LEVELLED_TILT)
    f.ticks, f.tick_is_new = f.ticks + 1, True


@inline
def take(f: Core, t: float, gyro: Vector, accel: Vector) -> int:
    dt = t - f.t
    if not (dt >= 0.0 and math.isfinite(dt + dot(gyro, gyro) + dot(accel, accel))):
        return REFUSED
    if dt > LONG_GAP and f.long_gaps >= MOST_LONG_GAPS:
        return REFUSED
    f.long_gaps = f.long_gaps + 1 if dt > LONG_GAP else 0
    new = unbiased(f.x, gyro, accel)
    old = recalled(f, f.samples - 1) if f.samples else new
    gap = dt > min(max(SHORTEST_GAP, 3.0 * f.typical_step), LONG_GAP)
    coasted = False
    if gap or f.levelling or f.samples == 0:
        coasted = _unusual_step(f, t, old, new, gap)
    else:
        before = navigation_of(f.x)
        after = step(before, old, new, dt, f.gravity)
        put_navigation(f.x, after)
        accumulate(f.span, before, after, dt, f.gravity)
        f.span_time += dt
    if dt < TINY_SHARE * f.typical_step and f.samples and dt < LONGEST_TINY_STEP:
        f.odd_steps[TINY_STEPS if dt > 0.0 else REPEATED_STAMPS] += 1
    f.typical_step += 0.1 * (min(dt, 0.1) - f.typical_step)
    remember(f, t, gyro, accel, coasted)
    if t < f.next_tick:
        return TAKEN
    _tick(f)
    return TICKED
