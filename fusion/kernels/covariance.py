"""The covariance step: the transition, process noise, and the added states' own dynamics."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, put_vector, vector_at
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import BASE_SIZE, D_ATTITUDE, D_GYRO_BIAS, D_POSITION, D_VELOCITY, Estimate, Filter
from fusion.kernels.simd import add_row, add_rows, put_row
from fusion.kernels.transition import transition

_COASTING_POWER = tuning.UNSEEN_ACCEL**2 * tuning.UNSEEN_TIME


@inline
def dead_reckons(f: Filter) -> bool:
    """Whether a prior, wheels or the like hold the velocity."""
    return bool(f.clock.t - f.clock.speed_t < tuning.RECENT_TIME)


@inline
def has_fixes(f: Filter) -> bool:
    """Whether fixes of position or velocity are coming in."""
    return bool(f.clock.t - f.clock.fix_t < tuning.UNSEEN_TIME)


@inline
def may_ride(f: Filter) -> bool:
    """Whether a barometer and the accelerometer have taken over the height. A prior is blind to lifts."""
    is_sound = f.clock.t - max(f.clock.clipped_t, f.alignment.levelling_until) > tuning.UNSEEN_TIME
    return bool(f.clock.t - f.clock.altimeter_t < tuning.RECENT_TIME and is_sound)


@helper
def _transform_rows(P: Buffer, change: Buffer, recent: int, coupled: int, width: int) -> None:
    # Position draws on velocity and velocity on attitude, so this order needs no copy.
    if recent:
        add_rows(P, recent, change, D_POSITION, 0, coupled, width)
    add_rows(P, D_POSITION, change, D_POSITION, 0, coupled, width)
    add_rows(P, D_VELOCITY, change, D_VELOCITY, 0, D_VELOCITY, width)
    add_rows(P, D_VELOCITY, change, D_VELOCITY, D_GYRO_BIAS, coupled, width)
    turning = coupled if coupled > BASE_SIZE else layout.D_ACCEL_BIAS
    add_rows(P, D_ATTITUDE, change, D_ATTITUDE, D_GYRO_BIAS, turning, width)


@helper
def _transform(f: Filter, e: Estimate, change: Buffer) -> None:
    """P ← Φ·P·Φᵀ, for Φ − I from `transition`. Symmetry gives all but the block where moved states meet."""
    P, columns, size, coupled = e.P, f.scratch.columns, f.blocks.size, f.blocks.coupled
    recent = f.blocks.recent if dead_reckons(f) else 0
    _transform_rows(P, change, recent, coupled, size)
    for j in range(max(coupled, recent + 3)):
        for i in range(9):
            columns[j, i] = P[i, j]
        if recent:
            put_vector(columns[j], 9, (P[recent, j], P[recent + 1, j], P[recent + 2, j]))
    _transform_rows(columns, change, recent, coupled, 12)
    for i in range(9):
        for j in range(9):
            P[i, j] = columns[max(i, j), min(i, j)]
    for i in range(recent, recent + 3 * (recent > 0)):
        for j in range(9):
            P[j, i] = columns[i, j]
        put_vector(P[i], recent, vector_at(columns[i], 9))
    for j in range(9, size):
        for i in range(9):
            P[j, i] = P[i, j]
        if recent:
            put_vector(P[j], recent, (P[recent, j], P[recent + 1, j], P[recent + 2, j]))


@helper
def fade(f: Filter, e: Estimate, i: int, kept: float) -> None:
    """Shrink one error state by a factor."""
    put_row(e.P, i, kept, e.P, i, f.blocks.size)
    for j in range(f.blocks.size):
        e.P[j, i] *= kept


@helper
def shear(f: Filter, e: Estimate, i: int, weight: float, j: int) -> None:
    """Add a multiple of the error state `j` to the error state `i`."""
    add_row(e.P, i, weight, e.P, j, f.blocks.size)
    for k in range(f.blocks.size):
        e.P[k, i] += weight * e.P[k, j]


@helper
def evolve(f: Filter, e: Estimate, i: int, duration: float) -> None:
    """Carry an added state across a stretch of time: a random walk, or a Gauss-Markov process."""
    rate, mean, growth = f.blocks.decay_rate[i], f.blocks.mean[i], duration
    if rate > 0.0:
        kept = math.exp(-rate * duration)
        fade(f, e, i, kept)
        e.x[i + 1] = mean + kept * (e.x[i + 1] - mean)
        growth = (1.0 - kept * kept) / (2.0 * rate)
    e.P[i, i] += growth * e.noise_power[i]


@inline
def _add_imu_noise(f: Filter, e: Estimate, duration: float) -> None:
    of_gyro = e.noise_factor * (math.exp(-e.gyro_noise_cut) if has_fixes(f) and e.gyro_noise_cut else 1.0)
    for i in range(BASE_SIZE):
        factor = of_gyro if i < D_VELOCITY else e.noise_factor if i < D_POSITION else 1.0
        e.P[i, i] += duration * e.noise_power[i] * factor
    for i in range(D_GYRO_BIAS * (f.settings.platform != layout.NO_PLATFORM)):
        e.P[i, i] += duration * f.platform.noise_power[i]
    shaken = max(f.settings.knocks**2 * f.vibration_power - e.noise_power[D_VELOCITY] * e.noise_factor, 0.0)
    slips = dead_reckons(f) and not f.stationarity.resting
    for i in range(3):
        slip = (f.slip_power + shaken) * (slips and not (i == 2 and f.has_prior and may_ride(f)))
        e.P[D_VELOCITY + i, D_VELOCITY + i] += duration * (_COASTING_POWER * f.alignment.levelling + slip)


@helper
def carry(f: Filter, e: Estimate, change: Buffer, duration: float) -> None:
    """Carry the covariance and the added states across a stretch of time."""
    # Half of the process noise on either side of the transition is the trapezoid rule for its integral.
    _add_imu_noise(f, e, 0.5 * duration)
    _transform(f, e, change)
    _add_imu_noise(f, e, 0.5 * duration)
    for i in range(BASE_SIZE, f.blocks.states):
        if not f.blocks.paced[i]:
            evolve(f, e, i, duration)


@helper
def propagate(f: Filter, e: Estimate) -> None:
    """Bring the covariance up to the newest sample."""
    if e.span_time != 0.0:
        transition(f, e.span, e.span_time, f.scratch.change)
        carry(f, e, f.scratch.change, e.span_time)
        e.span_time = 0.0


@helper
def admit_lost_speed(f: Filter, e: Estimate) -> None:
    """Widen the velocity's variance, and the attitude's by the tilt that would explain as much."""
    for j in range(3):
        e.P[D_VELOCITY + j, D_VELOCITY + j] += tuning.LOST_SPEED**2
        e.P[D_ATTITUDE + j, D_ATTITUDE + j] += (
            tuning.LOST_SPEED / (layout.GRAVITY * tuning.UNSEEN_TIME)
        ) ** 2


@helper
def restart_recent_position(f: Filter, e: Estimate) -> None:
    """As dead reckoning begins, all of the position error counts as recent."""
    for i in range(3):
        put_row(e.P, f.blocks.recent + i, 1.0, e.P, D_POSITION + i, f.blocks.size)
        for j in range(f.blocks.size):
            e.P[j, f.blocks.recent + i] = e.P[j, D_POSITION + i]


@inline
def put_position_cov(f: Filter, e: Estimate, out: Buffer, row: int) -> None:
    """The position covariance now, from the last full one: under 0.1 s, position and velocity decide it."""
    P, dt = e.P, e.span_time
    for i in range(3):
        for j in range(i + 1):
            p, q, u, v = D_POSITION + i, D_POSITION + j, D_VELOCITY + i, D_VELOCITY + j
            out[row, i, j] = out[row, j, i] = P[p, q] + dt * ((P[p, v] + P[u, q]) + dt * P[u, v])
    if f.settings.bare_gyro_bias:
        for i in range(3):
            for j in range(3):
                out[row, i, j] += if_gyro_is_bare(f, D_POSITION + i, D_POSITION + j)


@inline
def if_gyro_is_bare(f: Filter, i: int, j: int) -> float:
    """What `bare_gyro` adds to the covariance of two errors, for the output alone."""
    return float(
        f.bare_error[i] * f.bare_error[j] + f.curl_variance * (D_POSITION <= i == j < D_POSITION + 2)
    )
