"""A multirotor: in its rotors' plane the accelerometer reads drag, and so the velocity through the air."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import put_quaternion, put_vector, quaternion_at, vector_at
from fusion.kernels.covariance import fade, has_fixes
from fusion.kernels.gaussian_sum import heading_found, hypothesis
from fusion.kernels.imu_buffer import mean_reading
from fusion.kernels.jit import helper
from fusion.kernels.layout import Estimate, Filter
from fusion.kernels.own_rows import put_platform_row
from fusion.kernels.rotations import IDENTITY, levelled, rotate
from fusion.kernels.vectors import blend, dot, subtract

_DRAG, _QUADRATIC_DRAG = 3, 5  # among the platform's states
_LEAST_NOISE = 0.1  # m/s², for each tick's mean
_LASTING_TICKS, _NOISE_TICKS = 5, 50  # for which a misfit lasts, and over which its size is averaged
_LEAST_GUSTS = 0.003  # m/s²/√s, of the random walk of the wind's push
_GUST_SPELLS, _GUST_SHARE = 3, 0.6  # of the wind's latest changes: how many count, and how much is no noise


@helper
def follow(f: Filter) -> None:
    """At a tick. The thrust lies along the mean specific force, near enough for states to find the rest."""
    own, first = f.platform, f.sensors[layout.PLATFORM].first_state
    if not own.has_axes:
        own.axis_ticks += 1
        axis = blend(vector_at(own.axis, 0), mean_reading(f, f.clock.tick_length)[1], 1.0 / own.axis_ticks)
        put_vector(own.axis, 0, axis)
        put_quaternion(own.axes, 0, levelled(IDENTITY, axis))
        own.has_axes = own.axis_ticks >= layout.WINDOW_TICKS
    # The air of a room is still, and that of a field is not. Fixes show which it is.
    if f.clock.ticks % round(tuning.RECENT_TIME * tuning.TICK_RATE) == 0:
        wind = vector_at(hypothesis(f, 0).x, first + 1)
        change = subtract(wind, vector_at(own.earlier_wind, 0))
        if has_fixes(f) and heading_found(f):
            power = _GUST_SHARE * 0.5 * (dot(change, change) - change[2] ** 2) / tuning.RECENT_TIME
            own.gust_power += (power - own.gust_power) / _GUST_SPELLS
        put_vector(own.earlier_wind, 0, wind)
    for k in range(f.count):
        e, square = hypothesis(f, k), first + _QUADRATIC_DRAG
        e.noise_power[first] = e.noise_power[first + 1] = _LEAST_GUSTS**2 + own.gust_power
        if min(e.x[first + _DRAG + 1], e.x[first + _DRAG + 2]) < 0.0:
            _forget(f, e, first)
        # Below zero it would push a fast flight on. The other states follow it back, by their covariance.
        shift = max(-e.x[square + 1], 0.0) / e.P[square, square]
        for i in range(first, first + layout.PLATFORM_STATES):
            e.x[i + 1] += shift * e.P[square, i]


@helper
def _forget(f: Filter, e: Estimate, first: int) -> None:
    """No drag is negative. The states were learnt while the filter was wrong, in its heading say."""
    for i in range(layout.PLATFORM_STATES):
        fade(f, e, first + i, 0.0)
        e.x[first + i + 1], e.P[first + i, first + i] = f.platform.start[0, i], f.platform.start[1, i]


@helper
def put_drag(f: Filter) -> None:
    own, count = f.platform, f.clock.tick_length
    force = rotate(quaternion_at(own.axes, 0), mean_reading(f, count)[1])
    sigma = math.sqrt(_LEAST_NOISE**2 + _LASTING_TICKS * own.drag_variance)
    # It is compared with the velocity before these samples: their noise in both would bias the drag.
    put_platform_row(f, layout.ROTOR_DRAG, 2, force, sigma, count * f.clock.typical_step)
    f.scratch.row[layout.THRUST] = force[2]


@helper
def adapt_drag_noise(f: Filter) -> None:
    """Airframes differ tenfold in how well they fit, so the noise follows the innovations."""
    own, residual = f.platform, hypothesis(f, 0).residual
    own.drag_variance += (0.5 * (residual[0] ** 2 + residual[1] ** 2) - own.drag_variance) / _NOISE_TICKS
