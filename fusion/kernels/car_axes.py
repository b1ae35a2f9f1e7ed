"""How the IMU is turned on a car: from the velocity where that is known, else as given, else from a turn."""

import math

from fusion.kernels import first_turn, layout, tuning
from fusion.kernels.buffers import put_quaternion, put_vector, quaternion_at, vector_at
from fusion.kernels.covariance import fade, has_fixes
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_VELOCITY, Estimate, Filter
from fusion.kernels.rotations import Quaternion, facing, inverse, rotate
from fusion.kernels.speeds import fixes_may_come, has_had_fixes
from fusion.kernels.stops import speed_and_sigma, unaided_for
from fusion.kernels.strapdown import navigation_of
from fusion.kernels.vectors import AXES, ZERO, Vector, blend, cross, dot, scaled, unit

_MISALIGNMENT = 0.1  # rad, standard deviation; of the axes as they are first taken
_WIDE_MISALIGNMENT = 0.3  # where the velocity gave them, so that it does not count twice
_PATIENCE = 20.0  # s of driving for which fixes may refute them


@helper
def find_axes(f: Filter, moves: bool) -> None:
    """At a tick."""
    own, constraint = f.platform, f.sensors[layout.PLATFORM]
    own.refuted_ticks = own.refuted_ticks + moves if constraint.suspended else 0
    if own.refuted_ticks > _PATIENCE * tuning.TICK_RATE:  # the IMU has slipped, or wild fixes misled the axes
        own.has_axes, own.axis_ticks, constraint.suspended = False, 0, 0.0
    if f.count > 1 or f.alignment.levelling:
        return
    if moves and (has_fixes(f) or not own.has_axes):
        _follow_travel(f)
    if not (own.has_axes or has_fixes(f) or fixes_may_come(f)):
        _start_unaided(f)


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
def _follow_travel(f: Filter) -> None:
    """Average the direction of travel while it is well known. If it leaves the axes, the IMU was moved."""
    own, (q, v, _) = f.platform, navigation_of(hypothesis(f, 0).x)
    if _direction_variance(hypothesis(f, 0), v) > 2.0 * _MISALIGNMENT**2:
        return
    seen, axis = rotate(inverse(q), unit(v)), vector_at(own.axis, 0)
    own.axis_ticks += 1
    share = 1.0 / min(own.axis_ticks, tuning.RECENT_TIME * tuning.TICK_RATE)
    axis = blend(axis, scaled(math.copysign(1.0, dot(seen, axis)), seen), share)  # either end will do
    put_vector(own.axis, 0, axis)
    along = abs(rotate(quaternion_at(own.axes, 0), unit(axis))[0]) * own.has_axes
    if own.axis_ticks >= layout.WINDOW_TICKS and along < math.cos(_WIDE_MISALIGNMENT):
        _take_axes(f, _along(f, axis), _WIDE_MISALIGNMENT)


@helper
def _start_unaided(f: Filter) -> None:
    # Wheels read along the body's x axis, so with them even the default mounting is meant.
    has_wheels = f.clock.forward_speed_t > -math.inf and not f.has_prior
    is_given, mounting = f.settings.is_mounted or has_wheels, quaternion_at(f.settings.mounting, 0)
    knows_speed = has_wheels or speed_and_sigma(f)[1] < tuning.START_SPEED / 2
    if is_given and knows_speed:
        _take_axes(f, mounting, _MISALIGNMENT)
    elif not has_had_fixes(f):
        travel, forward = first_turn.travel_after_turn(f, is_given), rotate(inverse(mounting), AXES[0])
        if travel != ZERO and not knows_speed:
            first_turn.restart(f, scaled(dot(travel, forward), forward) if is_given else travel)
            _take_axes(f, mounting if is_given else _along(f, travel), _MISALIGNMENT)


@helper
def _along(f: Filter, travel: Vector) -> Quaternion:
    from_imu: Quaternion = facing(
        unit(travel), rotate(inverse(quaternion_at(hypothesis(f, 0).x, 0)), AXES[2])
    )
    return from_imu


@helper
def _take_axes(f: Filter, from_imu: Quaternion, sigma: float) -> None:
    put_quaternion(f.platform.axes, 0, from_imu)
    f.platform.has_axes, e, first = True, hypothesis(f, 0), f.sensors[layout.PLATFORM].first_state
    for i in range(first, first + 2):
        fade(f, e, i, 0.0)
        e.x[i + 1], e.P[i, i] = 0.0, sigma**2


@helper
def start_again(f: Filter) -> None:
    """After the constraint has long been missed. If no sensor brings the speed back, the next turn must."""
    if unaided_for(f) == math.inf:
        e, speed = hypothesis(f, 0), speed_and_sigma(f)[0]
        f.platform.has_axes, f.platform.axis_ticks = False, 0
        for i in range(D_VELOCITY, D_VELOCITY + 2):
            e.P[i, i] += tuning.START_SPEED**2 + speed**2
