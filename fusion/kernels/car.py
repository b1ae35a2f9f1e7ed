"""A machine on wheels: the axis that it travels along, its non-holonomic constraint (NHC), and its noise."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import put_quaternion, put_vector, quaternion_at, vector_at
from fusion.kernels.covariance import fade, has_fixes, propagate
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import ACCEL
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_POSITION, D_VELOCITY, VALUE, Estimate, Filter
from fusion.kernels.own_rows import put_platform_row
from fusion.kernels.rotations import Quaternion, facing, inverse, rotate
from fusion.kernels.speeds import fixes_may_come
from fusion.kernels.stops import note_motion
from fusion.kernels.strapdown import navigation_of
from fusion.kernels.vectors import AXES, ZERO, Vector, blend, cross, dot, scaled, unit

_MISALIGNMENT = 0.1  # rad, standard deviation; of a mounting that is given
_FOUND_MISALIGNMENT = 0.3  # of one that is found; it is wide, since the velocity that gave it is to refine it
_CORNERING_NOISE = 2.0  # √s; the accelerometer's noise density for each m/s² of its scale factor's error
_PATH_NOISE = 0.01  # √s; the position's, for each m/s: an antenna's unknown place, and a delay that varies
_PATH_TIME = (
    100.0  # s; between fixes that noise takes this long to double the variance, so fine ones stay fine
)
# The NHC's standard deviations. They are for ten samples a second of errors that last about as long.
_SIDEWAYS, _UPWARD = 0.05, 0.3  # m/s
_PITCHING = 0.02  # rad, by which the body points above its path
_HEIGHT = 2.0  # m/s sideways for each rad/s of rocking: the IMU lies above the axis of the roll
# What goes unseen in a gap, as standard deviations.
_STEERING, _TURN_CHANGE = 0.02, 0.2  # rad/s², and a share of the rate of turn
_ROCKING, _ROCKING_TIME = 0.03, 0.5  # rad/s, and s for which it keeps its sign
_SURGE = 0.5  # m/s²


@helper
def follow(f: Filter, imu_rate: Vector) -> None:
    """At a tick."""
    own, e = f.platform, hypothesis(f, 0)
    q, v, _ = navigation_of(e.x)
    rate, speed = rotate(q, imu_rate), math.hypot(v[0], v[1])
    own.rocking = math.hypot(rate[0], rate[1])
    most = e.P[D_POSITION, D_POSITION] / _PATH_TIME if has_fixes(f) else math.inf
    for i in range(3):
        own.noise_power[D_VELOCITY + i] += (
            _CORNERING_NOISE * f.settings.scale_sigmas[ACCEL] * rate[2] * speed
        ) ** 2
        own.noise_power[D_POSITION + i] = min((_PATH_NOISE * speed) ** 2, most)
    if note_motion(f) and not f.alignment.levelling:
        _find_axis(f, e)
    # Wheels read along the body's x axis, so with them even the default mounting is meant.
    is_given = f.settings.is_mounted or (f.clock.forward_speed_t > -math.inf and not f.has_prior)
    if is_given and not (own.has_axes or has_fixes(f) or fixes_may_come(f)):
        _take_axes(f, quaternion_at(f.settings.mounting, 0), _MISALIGNMENT)


@helper
def _direction_variance(e: Estimate, v: Vector) -> float:
    """Of the velocity's direction in the IMU's axes, sideways and upward together."""
    across, total = unit(cross(AXES[2], v)), 0.0
    for side in (across, cross(unit(v), across)):
        by_turn = cross(side, v)
        for i in range(3):
            of_turn, of_velocity = e.P[D_ATTITUDE + i], e.P[D_VELOCITY + i]
            total += side[i] * dot(vector_at(of_velocity, D_VELOCITY), side)
            total += by_turn[i] * dot(vector_at(of_turn, D_ATTITUDE), by_turn)
            total += by_turn[i] * dot(vector_at(of_turn, D_VELOCITY), side) * 2.0
    return float(total / dot(v, v))


@helper
def _find_axis(f: Filter, e: Estimate) -> None:
    """Average the direction of travel while it is well known. If fixes show another, the IMU was moved."""
    own, (q, v, _) = f.platform, navigation_of(e.x)
    if (
        f.count > 1
        or _direction_variance(e, v) > 2.0 * _MISALIGNMENT**2
        or (own.has_axes and not has_fixes(f))
    ):
        return
    seen, axis = rotate(inverse(q), unit(v)), vector_at(own.axis, 0)
    own.axis_ticks += 1
    share = 1.0 / min(own.axis_ticks, tuning.RECENT_TIME * tuning.TICK_RATE)
    axis = blend(axis, scaled(math.copysign(1.0, dot(seen, axis)), seen), share)  # either end will do
    put_vector(own.axis, 0, axis)
    fits = own.has_axes and abs(rotate(quaternion_at(own.axes, 0), unit(axis))[0]) > math.cos(
        _FOUND_MISALIGNMENT
    )
    if own.axis_ticks >= layout.WINDOW_TICKS and not fits:
        _take_axes(f, facing(unit(axis), rotate(inverse(q), AXES[2])), _FOUND_MISALIGNMENT)


@helper
def _take_axes(f: Filter, from_imu: Quaternion, sigma: float) -> None:
    put_quaternion(f.platform.axes, 0, from_imu)
    f.platform.has_axes, first = True, f.sensors[layout.PLATFORM].first_state
    for k in range(f.count):
        for i in range(first, first + 2):
            e = hypothesis(f, k)
            fade(f, e, i, 0.0)
            e.x[i + 1], e.P[i, i] = 0.0, sigma**2


@helper
def put_no_side_slip(f: Filter) -> None:
    v, row = navigation_of(hypothesis(f, 0).x)[1], f.scratch.row
    put_platform_row(f, layout.SIDE_SLIP, 2, ZERO, 0.0, 0.0)
    row[VALUE + 2] = _SIDEWAYS**2 + (_HEIGHT * f.platform.rocking) ** 2
    row[VALUE + 5] = _UPWARD**2 + _PITCHING**2 * dot(v, v)


@helper
def add_unseen_motion(f: Filter, e: Estimate, v: Vector, turning: float, dt: float) -> None:
    """After a gap. Whatever turn went unseen took the velocity and the path with it."""
    propagate(f, e)
    turn, moved = dt * (_STEERING * dt + _TURN_CHANGE * turning), f.work[0]
    for i in range(3):
        e.P[D_ATTITUDE + i, D_ATTITUDE + i] += (_ROCKING * min(dt, _ROCKING_TIME)) ** 2
        e.P[D_VELOCITY + i, D_VELOCITY + i] += (_SURGE * dt) ** 2
        e.P[D_POSITION + i, D_POSITION + i] += (0.5 * _SURGE * dt * dt) ** 2
    put_vector(moved, D_ATTITUDE, AXES[2])
    put_vector(moved, D_VELOCITY, cross(AXES[2], v))
    put_vector(moved, D_POSITION, scaled(0.5 * dt, cross(AXES[2], v)))
    for i in range(D_POSITION + 3):
        for j in range(D_POSITION + 3):
            e.P[i, j] += turn**2 * moved[i] * moved[j]
