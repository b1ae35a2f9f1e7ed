"""The measurement model of a mean velocity over an interval, in the sensor's axes at its end."""

import numpy as np

from fusion.kernels.history import reach, rewind
from fusion.kernels.jit import helper, kernel
from fusion.kernels.kalman import correct
from fusion.kernels.memory import ACCEPTED, BASE_SIZE, D_ATTITUDE, D_POSITION, FULL_SIZE, RECOVERED, Core
from fusion.kernels.rotations import (
    AXES,
    ZERO,
    Buffer,
    Vector,
    add,
    add_scaled,
    cross,
    inverse,
    rotate,
    subtract,
    vector_row,
)
from fusion.kernels.slow_errors import advance_slow_errors, offset

_TRUST_TIME = 30.0  # s


@helper
def _model(f: Core, start: float, end: float, o: Vector, o_jacobian: Buffer) -> tuple[Vector, Buffer]:
    """z = R_endᵀ·((p_end − p_start)/T + o), and its Jacobian."""
    (q, _, p_end), to_end = rewind(f, end)
    (_, _, p_start), to_start = rewind(f, start)
    rate = 1.0 / (end - start)
    reported = add_scaled(o, rate, subtract(p_end, p_start))
    H = np.zeros((3, FULL_SIZE))
    for j in range(FULL_SIZE):
        column = vector_row(o_jacobian, j)
        if j < BASE_SIZE:
            moved = turned = ZERO
            for i in range(3):
                moved = add_scaled(moved, to_end[D_POSITION + i, j] - to_start[D_POSITION + i, j], AXES[i])
                turned = add_scaled(turned, to_end[D_ATTITUDE + i, j] + (i == j), AXES[i])
            column = add(add_scaled(column, rate, moved), cross(reported, turned))
        H[0, j], H[1, j], H[2, j] = rotate(inverse(q), column)
    return rotate(inverse(q), reported), H


@kernel
def linearize(core: Buffer, start: float, end: float) -> tuple[Vector, Buffer]:
    """The prediction and its Jacobian, for a measurement whose errors are white."""
    return _model(core[0], start, end, ZERO, np.zeros((FULL_SIZE, 3)))


@helper
def fuse_prior(f: Core, start: Buffer, end: Buffer, velocity: Buffer, root: Buffer, row: int) -> int:
    """Fuse the intervals from `row` on that have ended, and return the first row that has not.

    `root` holds the symmetric square roots of their covariances. The covariance must be up to date.
    """
    while row < len(end) and end[row] <= f.t:
        f.prior_outcome, f.prior_nis = reach(f, start[row]), np.nan
        if f.prior_outcome == ACCEPTED:
            length, stride = end[row] - start[row], max(end[row] - f.prior_end, 0.0)
            f.prior_end = end[row]
            advance_slow_errors(f, stride, root[row])
            o, o_jacobian = offset(f)
            predicted, H = _model(f, start[row], end[row], o, o_jacobian)
            # Windows that overlap n-fold bring their white error n times over.
            white = f.white_share * (length / stride if 0.0 < stride < length else 1.0)
            R, residual = np.zeros((3, 3)), np.zeros(3)
            for i in range(3):
                residual[i] = velocity[row, i] - predicted[i]
                for j in range(3):
                    for k in range(3):
                        R[i, j] += white * root[row, i, k] * root[row, j, k]
            # Once a prior has had to recover, the IMU is the likelier culprit: it may be clipping.
            trusted = f.t < f.prior_trusted_until
            threshold = np.inf if trusted else f.prior_threshold
            f.prior_outcome, f.prior_nis, _ = correct(f, H, residual, R, threshold, f.prior_gate, True)
            if f.prior_outcome == RECOVERED or (trusted and f.prior_nis > f.prior_threshold):
                f.prior_trusted_until = f.t + _TRUST_TIME
        row += 1
    return row
