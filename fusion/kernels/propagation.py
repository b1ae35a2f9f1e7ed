"""Taking in one IMU sample: strapdown, levelling, gaps, and the clock."""

import math

from fusion.kernels import car, layout, tuning
from fusion.kernels.buffers import put_vector, vector_at
from fusion.kernels.covariance import fade, propagate, shear
from fusion.kernels.earth import GRADIENT, normal_gravity, spin, vertical
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import advance, corrected, reading, recalled, remember
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_ATTITUDE, D_POSITION, D_VELOCITY, Estimate, Filter
from fusion.kernels.rotations import compose, exp, inverse, levelled, rotate
from fusion.kernels.strapdown import navigation_of, put_navigation, step, unbiased
from fusion.kernels.transition import accumulate
from fusion.kernels.tuning import LONG_GAP, TICK_RATE
from fusion.kernels.vectors import AXES, ZERO, Vector, add, add_scaled, cross, dot, scaled, subtract

_TINY_SHARE, _LONGEST_TINY_STEP = 0.1, 5e-4  # of the usual step, and in s; such steps are only counted


@inline
def is_usable(f: Filter, t: float, gyro: Vector, accel: Vector) -> bool:
    dt = t - f.clock.t
    if not (dt >= 0.0 and math.isfinite(dt + dot(gyro, gyro) + dot(accel, accel))):
        return False
    return bool(dt <= LONG_GAP or f.clock.long_gaps < layout.MOST_LONG_GAPS)


@inline
def _is_gap(f: Filter, dt: float) -> bool:
    return bool(dt > min(f.clock.typical_step + tuning.SHORTEST_GAP, LONG_GAP))


@inline
def _loses_tilt(f: Filter, dt: float) -> bool:
    """A car stays level through a gap, for as long as one manoeuvre lasts."""
    return bool(dt > (tuning.UNSEEN_TIME if f.settings.platform == layout.CAR else LONG_GAP))


@inline
def integrate(f: Filter, e: Estimate, t: float, gyro: Vector, accel: Vector) -> None:
    """Move the mean to a new sample. The covariance follows later, by the integrals in `e.span`."""
    dt = t - f.clock.t
    if (
        _is_gap(f, dt)
        or f.alignment.levelling
        or f.blocks.imu_term_count
        or f.earth[0]
        or not f.clock.samples
    ):
        _integrate_in_general(f, e, dt, gyro, accel)
        return
    before, previous = navigation_of(e.x), reading(f, f.clock.samples - 1)
    after = step(before, unbiased(e.x, *previous), unbiased(e.x, gyro, accel), dt, f.settings.gravity)
    put_navigation(e.x, after)
    accumulate(e.span, before, after, dt, f.settings.gravity)
    e.span_time += dt


@helper
def _integrate_in_general(f: Filter, e: Estimate, elapsed: float, gyro: Vector, accel: Vector) -> None:
    """The velocity coasts across a long gap, and while levelling, when gravity cannot be taken out yet."""
    if f.earth[0] and not f.clock.samples:
        _renew_gravity(f, e)
    new = corrected(f, e.x, gyro, accel)
    old = recalled(f, e, f.clock.samples - 1) if f.clock.samples else new
    dt, before = min(elapsed, tuning.LONGEST_COAST), navigation_of(e.x)
    levelling = f.alignment.levelling or _loses_tilt(f, dt)
    q, v, p = advance(f, e, before, old, new, dt, levelling, e.span)
    e.span_time += dt
    if _is_gap(f, elapsed) and f.settings.platform == layout.CAR and not levelling:
        car.add_unseen_motion(f, e, v, max(abs(rotate(q, old[0])[2]), abs(rotate(q, new[0])[2])), dt)
    elif _is_gap(f, elapsed):
        _add_unseen_motion(f, e, elapsed)
    if levelling:
        if f.clock.samples == 0 or dt > LONG_GAP:
            put_vector(e.up_b, 0, ZERO)
            _reset_tilt(f, e, tuning.LEVELLED_TILT * math.sqrt(layout.WINDOW_TICKS))  # not yet averaged
        # Specific force, summed in axes that the gyro holds still, tends to point up.
        up_b = add(rotate(inverse(q), rotate(before[0], vector_at(e.up_b, 0))), new[1])
        put_vector(e.up_b, 0, up_b)
        lean = cross(AXES[2], vertical(f.earth[:], p)[0])
        q = compose(exp(lean), levelled(compose(exp(scaled(-1.0, lean)), q), up_b))
    put_navigation(e.x, (q, v, p))


@helper
def _add_unseen_motion(f: Filter, e: Estimate, dt: float) -> None:
    propagate(f, e)
    velocity, paused = navigation_of(e.x)[1], max(dt - tuning.LONGEST_COAST, 0.0)
    lasting = min(dt, tuning.UNSEEN_TIME)
    angle, speed = tuning.UNSEEN_RATE * lasting, tuning.UNSEEN_ACCEL * lasting
    for i in range(3):
        e.P[D_ATTITUDE + i, D_ATTITUDE + i] += angle**2
        e.P[D_VELOCITY + i, D_VELOCITY + i] += speed**2
        e.P[D_POSITION + i, D_POSITION + i] += (0.5 * speed * dt) ** 2 + paused**2 * dot(velocity, velocity)


@helper
def _reset_tilt(f: Filter, e: Estimate, sigma: float) -> None:
    for i in range(D_ATTITUDE, D_ATTITUDE + 2):
        fade(f, e, i, 0.0)
        e.P[i, i] = sigma**2


@inline
def advance_clock(f: Filter, t: float, gyro: Vector, accel: Vector) -> bool:
    """Buffer a sample that all hypotheses have taken, and return whether it is a tick."""
    clock = f.clock
    dt = t - clock.t
    if _is_gap(f, dt):
        clock.odd_steps[layout.LONG_GAPS if dt > LONG_GAP else layout.GAPS] += 1
    elif dt < _TINY_SHARE * clock.typical_step and clock.samples and dt < _LONGEST_TINY_STEP:
        clock.odd_steps[layout.TINY_STEPS if dt > 0.0 else layout.REPEATED_STAMPS] += 1
    clock.long_gaps = clock.long_gaps + 1 if dt > LONG_GAP else 0
    if clock.samples == 0 or dt > LONG_GAP:
        clock.t = clock.t if clock.samples else -math.inf  # all that is earlier belongs to the first sample
        f.alignment.levelling |= _loses_tilt(f, dt)
        f.alignment.levelling_until = t + tuning.AVERAGING_TIME
        clock.tick_origin, clock.next_tick = t, t + 1 / TICK_RATE
        clock.tick_samples, f.stationarity.resting = clock.samples + 1, False
    if f.has_prior and max(abs(accel[0]), abs(accel[1]), abs(accel[2])) > layout.LEAST_RANGE:
        clock.clipped_t = t
    remember(f, t, gyro, accel, f.alignment.levelling)
    clock.samples, clock.previous_tick_t = clock.samples + 1, clock.tick_t
    clock.previous_t, clock.t = clock.t, t
    if t < clock.next_tick:
        return False
    clock.tick_length, clock.tick_samples = clock.samples - clock.tick_samples, clock.samples
    clock.typical_step = (t - max(clock.tick_t, clock.tick_origin)) / clock.tick_length
    passed = math.floor((t - clock.tick_origin) * TICK_RATE + 1e-6)
    clock.ticks, clock.tick_t = clock.ticks + 1, t
    clock.next_tick = clock.tick_origin + (passed + 1) / TICK_RATE
    return True


@inline
def follow_earth(f: Filter, e: Estimate) -> None:
    if f.earth[0]:
        _follow_earth(f, e)


@helper
def _follow_earth(f: Filter, e: Estimate) -> None:
    """At a tick, take the Earth's latest turn out of the attitude, and renew gravity and Coriolis."""
    turn = scaled(-min(f.clock.t - f.clock.previous_tick_t, LONG_GAP), spin(f.earth[:]))
    e.x[0], e.x[1], e.x[2], e.x[3] = compose(exp(turn), navigation_of(e.x)[0])
    for i, j, weight in ((0, 2, turn[1]), (2, 0, -turn[1]), (1, 0, turn[2]), (0, 1, -turn[2])):
        shear(f, e, D_ATTITUDE + i, weight, D_ATTITUDE + j)
    _renew_gravity(f, e)
    if f.clock.ticks % TICK_RATE == 0:  # a second of gravity's gradient, which makes the Schuler loop
        up = vertical(f.earth[:], navigation_of(e.x)[2])[0]
        for i in range(3):
            for j in range(3):
                shear(f, e, D_VELOCITY + i, GRADIENT * (3.0 * up[i] * up[j] - (i == j)), D_POSITION + j)


@helper
def _renew_gravity(f: Filter, e: Estimate) -> None:
    (_, v, p), earth, flat = navigation_of(e.x), f.earth[:], f.settings.gravity
    up, height = vertical(earth, p)
    gravity = normal_gravity(earth, up, height) if f.settings.local_gravity else flat
    coriolis = scaled(2.0, cross(spin(earth), v))
    put_vector(e.earth_accel, 0, subtract(add_scaled((0.0, 0.0, flat), -gravity, up), coriolis))


@inline
def finish_levelling(f: Filter) -> None:
    if f.alignment.levelling and f.clock.t >= f.alignment.levelling_until:
        f.alignment.levelling = False
        for k in range(f.count):
            _reset_tilt(f, hypothesis(f, k), tuning.LEVELLED_TILT)
