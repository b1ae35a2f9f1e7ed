"""The measurement model of a mean velocity over an interval, in the sensor's axes at its end."""

import math

from fusion.kernels.imu_buffer import reach, rewind
from fusion.kernels.jit import expanded, helper
from fusion.kernels.kalman import correct, report
from fusion.kernels.layout import (
    ACCEPTED,
    BASE_SIZE,
    D_ATTITUDE,
    D_POSITION,
    D_RECENT,
    NIS,
    PRIOR,
    RECOVERED,
    START,
    TIME,
    UNFAMILIAR,
    VALUE,
    Core,
)
from fusion.kernels.rotations import (
    AXES,
    ZERO,
    Buffer,
    add,
    add_scaled,
    cross,
    dot,
    inverse,
    put_vector,
    put_vector_row,
    rotate,
    scaled,
    subtract,
    vector_at,
    vector_row,
)
from fusion.kernels.simd import clear_row
from fusion.kernels.slow_errors import advance_slow_errors, offset

_TRUST_TIME = 30.0  # s
_RESTLESS = 0.2  # m/s; a prior that says more ends a rest
_COV = VALUE + 3


@helper
def linearize_mean_velocity(f: Core, row: Buffer, with_offset: bool) -> None:
    """Fill `f.residual` and `f.H` for z = R_endᵀ·((p_end − p_start)/T + o)."""
    H, to_end, to_start = f.H, f.later_change, f.change
    (q, _, p_end), _ = rewind(f, row[TIME], to_end)
    (_, _, p_start), _ = rewind(f, row[START], to_start)
    rate = 1.0 / (row[TIME] - row[START])
    reported = add_scaled(offset(f)[0] if with_offset else ZERO, rate, subtract(p_end, p_start))
    for i in range(3):
        clear_row(H, i, f.states)
    for j in range(D_RECENT if with_offset else BASE_SIZE):
        column = vector_row(f.offset_jacobian, j) if with_offset else ZERO
        if j < BASE_SIZE:
            moved = turned = ZERO
            for i in range(3):
                moved = add_scaled(moved, to_end[D_POSITION + i, j] - to_start[D_POSITION + i, j], AXES[i])
                turned = add_scaled(turned, to_end[D_ATTITUDE + i, j] + (i == j), AXES[i])
            column = add(add_scaled(column, rate, moved), cross(reported, turned))
        H[0, j], H[1, j], H[2, j] = rotate(inverse(q), column)
    put_vector(f.residual, 0, subtract(vector_at(row, VALUE), rotate(inverse(q), reported)))


@helper
def _put_root(row: Buffer, root: Buffer) -> None:
    """The symmetric square root U of an interval's covariance C, by Cayley and Hamilton's theorem."""
    C = vector_at(row, _COV), vector_at(row, _COV + 3), vector_at(row, _COV + 6)
    trace = C[0][0] + C[1][1] + C[2][2]
    minors = cross(C[1], C[2])[0] + cross(C[2], C[0])[1] + cross(C[0], C[1])[2]
    # U's own three invariants; each pass gains a digit or more.
    first, second, third = math.sqrt(trace), 0.0, math.sqrt(abs(dot(C[0], cross(C[1], C[2]))))
    for _ in range(14):
        second = math.sqrt(minors + 2.0 * first * third)
        first = math.sqrt(trace + 2.0 * second)
    for i in range(3):
        squared = dot(C[i], C[0]), dot(C[i], C[1]), dot(C[i], C[2])
        total = subtract(add_scaled(scaled(first * first - second, C[i]), first * third, AXES[i]), squared)
        put_vector_row(root, i, scaled(1.0 / (first * second - third), total))


@helper
def _prepare(f: Core, row: Buffer) -> bool:
    """Fill the model for one of a prior's intervals, or report why there is no update."""
    sensor, start, end = f.sensors[PRIOR], row[START], row[TIME]
    f.unfamiliar = row[UNFAMILIAR] != 0.0
    f.unfamiliar_intervals += f.unfamiliar
    if dot(vector_at(row, VALUE), vector_at(row, VALUE)) > _RESTLESS**2:
        f.resting, f.blocks = False, 0
    if f.resting:  # which the prior bears out, and knows less well
        nis = 0.0
        for i in range(3):
            nis += row[VALUE + i] ** 2 / row[_COV + 4 * i]
        report(sensor, end, ACCEPTED, nis, row[VALUE:], 3)
        return False
    outcome = reach(f, start)
    if outcome != ACCEPTED:
        report(sensor, end, outcome, math.nan, f.residual[:], 0)
        return False
    length, stride = end - start, max(end - f.prior_end, 0.0)
    f.prior_end = end
    _put_root(row, f.root)
    advance_slow_errors(f, stride, f.root)
    linearize_mean_velocity(f, row, True)
    # Windows that overlap n-fold bring their white error n times over.
    white = f.white_share * (length / stride if 0.0 < stride < length else 1.0)
    for i in range(9):
        f.R[i] = white * row[_COV + i]
    return True


@expanded
def fuse_prior(f: Core, row: Buffer) -> None:
    """Fuse one of a prior's intervals. The covariance must be up to date."""
    if _prepare(f, row):
        # Without the prior nothing holds the velocity, so it is not kept waiting. Once it has had to
        # recover, the IMU is the likelier culprit: it may be clipping.
        sensor, trusted = f.sensors[PRIOR], f.t < f.prior_trusted_until
        threshold = math.inf if trusted else sensor.threshold
        outcome = correct(f, sensor, row[TIME], (f.H[:], f.residual[:], f.R[:], 3), threshold, 0.0, True)
        if outcome == RECOVERED or (trusted and sensor.report[NIS] > sensor.threshold):
            f.prior_trusted_until = f.t + _TRUST_TIME
