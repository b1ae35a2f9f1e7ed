"""A machine on wheels: its non-holonomic constraint (NHC), and the process noise of its motion."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import put_vector
from fusion.kernels.car_axes import find_axes
from fusion.kernels.covariance import has_fixes, propagate
from fusion.kernels.gaussian_sum import heading_found, hypothesis
from fusion.kernels.imu_buffer import ACCEL
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_GYRO_BIAS, D_POSITION, D_VELOCITY, VALUE, Estimate, Filter
from fusion.kernels.own_rows import put_platform_row
from fusion.kernels.rotations import rotate
from fusion.kernels.stops import note_motion
from fusion.kernels.strapdown import Sample, navigation_of
from fusion.kernels.vectors import AXES, ZERO, Vector, cross, dot, scaled

LEAST_ALIASED = 0.1  # most of a car's vibration is true motion, which cancels
_USUAL_NHC_NIS, _ALIASING_STEP = 0.12, 0.01  # per component; and the logarithm's step at twice that
_CORNERING_NOISE = 2.0  # √s; the accelerometer's noise density for each m/s² of its scale factor's error
_PATH_NOISE = 0.01  # √s; the position's, for each m/s: an antenna's unknown place, and a delay that varies
_PATH_TIME = (
    100.0  # s; between fixes that noise takes this long to double the variance, so fine ones stay fine
)
_UNSETTLED_GYRO, _UNSETTLED_ACCEL = 2e-3, 0.03  # densities that stand for the errors of linearization
_UNSETTLED_BIAS = 3e-3  # rad/s, the standard deviation from which they count in full
# The NHC's standard deviations. They are for ten samples a second of errors that last about as long.
_SIDEWAYS, _UPWARD = 0.05, 0.3  # m/s
_PITCHING = 0.02  # rad, by which the body points above its path
_HEIGHT = 2.0  # m/s sideways for each rad/s of rocking: the IMU lies above the axis of the roll
# What goes unseen in a gap, as standard deviations.
_STEERING, _TURN_CHANGE = 0.02, 0.2  # rad/s², and a share of the rate of turn
_ROCKING, _ROCKING_TIME = 0.03, 0.5  # rad/s, and s for which it keeps its sign
_SURGE = 0.5  # m/s²


@helper
def follow(f: Filter, mean: Sample) -> None:
    """At a tick, over which the IMU read `mean`."""
    own, e = f.platform, hypothesis(f, 0)
    q, v, _ = navigation_of(e.x)
    rate, force, speed = rotate(q, mean[0]), rotate(q, mean[1]), math.hypot(v[0], v[1])
    cornering = min(
        abs(rate[2]) * speed, math.hypot(force[0], force[1])
    )  # a wild speed must not excuse itself
    own.rocking = math.hypot(rate[0], rate[1])
    most = e.P[D_POSITION, D_POSITION] / _PATH_TIME if has_fixes(f) else math.inf
    unsettled = _unsettled(f, e)
    for i in range(3):
        own.noise_power[D_ATTITUDE + i] += unsettled * _UNSETTLED_GYRO**2
        own.noise_power[D_VELOCITY + i] += unsettled * _UNSETTLED_ACCEL**2
        own.noise_power[D_VELOCITY + i] += (
            _CORNERING_NOISE * f.settings.scale_sigmas[ACCEL] * cornering
        ) ** 2
        own.noise_power[D_POSITION + i] = min((_PATH_NOISE * speed) ** 2, most)
    find_axes(f, note_motion(f))


@helper
def _unsettled(f: Filter, e: Estimate) -> float:
    """1 while the heading or the gyro's bias is unknown, and toward 0 as the linear model comes to hold."""
    if has_fixes(f) and not heading_found(f):
        return 1.0
    variance = 0.0
    for i in range(D_GYRO_BIAS, D_GYRO_BIAS + 3):
        variance += e.P[i, i]
    return min(variance / _UNSETTLED_BIAS**2, 1.0)


@helper
def put_no_side_slip(f: Filter) -> None:
    v, row = navigation_of(hypothesis(f, 0).x)[1], f.scratch.row
    put_platform_row(f, layout.SIDE_SLIP, 2, ZERO, 0.0, 0.0)
    row[VALUE + 2] = _SIDEWAYS**2 + (_HEIGHT * f.platform.rocking) ** 2
    row[VALUE + 5] = _UPWARD**2 + _PITCHING**2 * dot(v, v)


@helper
def adapt_aliasing(f: Filter) -> None:
    """After the constraint. A velocity that keeps missing it shows more of the vibration to be noise."""
    excess = min(0.5 * hypothesis(f, 0).nis / _USUAL_NHC_NIS - 1.0, tuning.SIGNIFICANCE)
    f.platform.aliased = min(max(f.platform.aliased * math.exp(_ALIASING_STEP * excess), LEAST_ALIASED), 1.0)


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
