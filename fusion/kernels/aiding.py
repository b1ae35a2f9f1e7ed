"""Fusing one sample of a measurement, at its own time."""

import math

from fusion.kernels.covariance import propagate
from fusion.kernels.imu_buffer import reach, rewind
from fusion.kernels.jit import expanded, helper, inline
from fusion.kernels.kalman import correct, report, times_covariance
from fusion.kernels.layout import (
    ACCEPTED,
    BASE_SIZE,
    BODY_VELOCITY,
    D_VELOCITY,
    D_YAW,
    HEIGHT,
    IN_PYTHON,
    KIND,
    LARGEST_MODEL,
    LEARNS_DISTORTION,
    MAGNETIC_FIELD,
    MEAN_VELOCITY,
    NOT_READY,
    POSE,
    POSITION,
    RANGE,
    RELATIVE_POSE,
    SIZE,
    START,
    TIME,
    VAGUE_HEADING,
    VALUE,
    VELOCITY,
    Core,
    Sensor,
)
from fusion.kernels.robust import adapt_distortion, gate_of
from fusion.kernels.rotations import Buffer
from fusion.kernels.sensor_models import evaluate, is_mark, to_residual
from fusion.kernels.simd import clear_row, put_row
from fusion.kernels.velocity_prior import linearize_mean_velocity

_DUE = -2
_CREEP_SHARE = 0.05
_SLOWEST = 0.1  # m/s


@helper
def heading_shows(f: Core) -> bool:
    """Whether enough of the velocity rests on the heading for fixes to judge it."""
    P = f.P
    part = doubt = 0.0
    if f.t == f.pinned_at:  # nothing has happened since the origin was set
        return False
    for i in range(D_VELOCITY, D_VELOCITY + 2):
        part += (P[i, D_YAW] / P[D_YAW, D_YAW]) ** 2
        doubt += P[i, i] - P[i, D_YAW] ** 2 / P[D_YAW, D_YAW]
    if f.dead_reckons:
        return bool(part > _SLOWEST**2)
    return bool(not f.quiet and part > (0.2 * _SLOWEST) ** 2 + 0.02 * doubt)


@inline
def is_vague(f: Core) -> bool:
    return bool(f.P[D_YAW, D_YAW] > VAGUE_HEADING**2)


@helper
def is_settled(f: Core, sensor: Sensor, row: Buffer) -> bool:
    """Whether a sample can have nothing new to say about the frame, or about which states there are."""
    kind = row[KIND]
    if f.levelling or sensor.routine[0] != kind or sensor.routine[1] != row[SIZE]:
        return False
    if not sensor.sees_heading:
        return True
    if kind not in (POSITION, VELOCITY, RANGE):
        return not (f.searching or is_vague(f))
    if f.searching:
        return not (is_vague(f) or (f.quiet and not heading_shows(f)))
    return not (is_vague(f) and heading_shows(f))


@inline
def is_routine(f: Core, sensor: Sensor, row: Buffer) -> bool:
    """Nor must it choose between copies of the filter."""
    return bool(is_settled(f, sensor, row) and not (sensor.sees_heading and f.searching))


@helper
def _mark(f: Core, first: int) -> None:
    """Make six added states a copy of the pose that `f.residual` and `f.H` describe."""
    P, H, HP = f.P, f.H, f.work[:]
    times_covariance(f, H, 6, HP, 0)
    for i in range(6):
        f.x[first + i + 1] = f.residual[i]
        for j in range(6):
            HP[i, first + j] = 0.0
            for k in range(BASE_SIZE):
                HP[i, first + j] += HP[i, k] * H[j, k]
        put_row(P, first + i, 1.0, HP, i, f.size)
        for j in range(f.size):
            P[j, first + i] = HP[i, j]


@helper
def _prepare(f: Core, sensor: Sensor, row: Buffer, H: Buffer, residual: Buffer) -> int:
    """Fill `H` and `residual` for the present state and return `_DUE`, or else return the outcome."""
    t, kind, m = row[TIME], row[KIND], int(row[SIZE])
    outcome = reach(f, t) or (reach(f, row[START]) if kind == MEAN_VELOCITY else ACCEPTED)
    marks = is_mark(row)
    if kind == RELATIVE_POSE and not marks and sensor.marked_at != row[START]:
        outcome = NOT_READY
    if outcome != ACCEPTED:
        if not marks:
            report(sensor, t, outcome, math.nan, residual, 0)
        return outcome
    f.newest_measurement = t
    propagate(f)
    if sensor.sees_heading:
        f.awaits_motion = is_vague(f) and not f.searching
    if kind == MEAN_VELOCITY:
        linearize_mean_velocity(f, row, False)
    else:
        navigation, rate = rewind(f, t, f.change)
        if kind != IN_PYTHON:
            for i in range(LARGEST_MODEL):
                clear_row(H, i, f.states)
            evaluate(row, navigation, rate, f.mounting[:], f.x[:], sensor.first_state, residual, H, f.states)
        if t != f.t:
            _to_present(H, m, f.change)
        if marks:
            _mark(f, sensor.first_state)
            sensor.marked_at = t
            return ACCEPTED
        if kind != IN_PYTHON:
            to_residual(row, residual)
    if f.planar and (kind == HEIGHT or (m > 2 and kind in (POSITION, VELOCITY, POSE))):
        vertical = 0 if kind == HEIGHT else 2
        residual[vertical] = 0.0
        clear_row(H, vertical, f.states)
    if kind == BODY_VELOCITY:
        f.creep += _CREEP_SHARE * (row[VALUE] / math.sqrt(row[VALUE + m]) - f.creep)
    if kind == MAGNETIC_FIELD and row[LEARNS_DISTORTION]:
        adapt_distortion(f, sensor, t)
    return _DUE


@expanded
def fuse(f: Core, sensor: Sensor, row: Buffer, H: Buffer, residual: Buffer) -> int:
    """Returns the outcome. For a model in Python, `H` and `residual` come filled; else they are scratch."""
    outcome, m = _prepare(f, sensor, row, H, residual), int(row[SIZE])
    if outcome == _DUE:
        model, blind = (H, residual, row[VALUE + m :], m), row[KIND] >= BODY_VELOCITY
        outcome = correct(f, sensor, row[TIME], model, gate_of(sensor, row[TIME]), f.recover_after, blind)
    return int(outcome)


@helper
def _to_present(H: Buffer, m: int, change: Buffer) -> None:
    """H ← H·Φ. Each error state draws only on biases and earlier ones, so this order needs no copy."""
    for i in range(m):
        for k in range(9):
            for j in range(BASE_SIZE):
                H[i, j] += H[i, k] * change[k, j]
