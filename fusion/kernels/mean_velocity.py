"""The measurement model of a mean velocity over an interval, in the sensor's axes at its end."""

import math

import numpy as np

from fusion.kernels.history import reach, rewind
from fusion.kernels.jit import helper, kernel
from fusion.kernels.kalman import correct
from fusion.kernels.memory import (
    ACCEPTED,
    BASE_SIZE,
    D_ATTITUDE,
    D_DIRECTION,
    D_POSITION,
    D_SCALE,
    D_WANDER,
    DIRECTION,
    FULL_SIZE,
    SCALE,
    WANDER,
    Core,
)
from fusion.kernels.rotations import (
    AXES,
    Buffer,
    Vector,
    add,
    add_scaled,
    cross,
    dot,
    exp,
    inverse,
    rotate,
    scaled,
    subtract,
    vector_at,
    vector_row,
)


@helper
def _times(matrix: Buffer, v: Vector) -> Vector:
    return dot(vector_row(matrix, 0), v), dot(vector_row(matrix, 1), v), dot(vector_row(matrix, 2), v)


@helper
def _put_column(H: Buffer, j: int, v: Vector) -> None:
    H[0, j], H[1, j], H[2, j] = v


@helper
def _model(f: Core, start: float, end: float, spread: Buffer, slow: bool) -> tuple[Vector, Buffer]:
    """The prediction and its Jacobian; with `slow`, including the prior's slow errors.

    z = Rᵀ·(1 + scale)·Rz(direction)·(p_end − p_start)/T + spread·Rᵀ·wander
    """
    (q, _, p_end), to_end = rewind(f, end)
    (_, _, p_start), to_start = rewind(f, start)
    to_body, rate = inverse(q), 1.0 / (end - start)
    gain = 1.0 + f.x[SCALE] if slow else 1.0
    veer = exp((0.0, 0.0, f.x[DIRECTION] if slow else 0.0))
    wander = vector_at(f.x, WANDER) if slow else (0.0, 0.0, 0.0)
    veered = rotate(veer, scaled(rate, subtract(p_end, p_start)))

    H = np.zeros((3, FULL_SIZE))
    for j in range(BASE_SIZE):
        moved = turned = (0.0, 0.0, 0.0)
        for i in range(3):
            moved = add_scaled(moved, to_end[D_POSITION + i, j] - to_start[D_POSITION + i, j], AXES[i])
            turned = add_scaled(turned, to_end[D_ATTITUDE + i, j] + (i == j), AXES[i])
        seen = scaled(gain, add_scaled(cross(veered, turned), rate, rotate(veer, moved)))
        _put_column(H, j, add(rotate(to_body, seen), _times(spread, rotate(to_body, cross(wander, turned)))))
    if slow:
        for i in range(3):
            _put_column(H, D_WANDER + i, _times(spread, rotate(to_body, AXES[i])))
        _put_column(H, D_SCALE, rotate(to_body, veered))
        _put_column(H, D_DIRECTION, rotate(to_body, scaled(gain, cross(AXES[2], veered))))
    return add(rotate(to_body, scaled(gain, veered)), _times(spread, rotate(to_body, wander))), H


@kernel
def linearize(core: Buffer, start: float, end: float, spread: Buffer, slow: bool) -> tuple[Vector, Buffer]:
    return _model(core[0], start, end, spread, slow)


@helper
def fuse_prior(f: Core, start: Buffer, end: Buffer, velocity: Buffer, root: Buffer, row: int) -> int:
    """Fuse the intervals from `row` on that have ended, and return the first row that has not.

    `root` holds the symmetric square roots of their covariances. The covariance must be up to date.
    """
    while row < len(end) and end[row] <= f.t:
        length, stride = end[row] - start[row], end[row] - f.prior_end
        f.prior_end = end[row]
        outcome = reach(f, start[row])
        if outcome == ACCEPTED:
            # Windows that overlap n-fold bring their white error n times over.
            overlap = length / stride if 0.0 < stride < length else 1.0
            spread, R, residual = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros(3)
            for i in range(3):
                for j in range(3):
                    spread[i, j] = math.sqrt(1.0 - f.white_share) * root[row, i, j]
                    for k in range(3):
                        R[i, j] += overlap * f.white_share * root[row, i, k] * root[row, j, k]
            predicted, H = _model(f, start[row], end[row], spread, f.size > BASE_SIZE)
            for i in range(3):
                residual[i] = velocity[row, i] - predicted[i]
            outcome = correct(f, H, residual, R, f.prior_threshold, f.prior_gate)[0]
        f.prior_outcomes[outcome] += 1
        row += 1
    return row
