"""The gated Kalman update."""

import math

import numpy as np

from fusion.kernels.covariance import add_row, propagate
from fusion.kernels.jit import helper, kernel
from fusion.kernels.memory import (
    ACCEPTED,
    D_ACCEL_BIAS,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_RECENT,
    D_VELOCITY,
    D_WANDER,
    FULL_SIZE,
    OUTLIER,
    RECOVERED,
    Core,
)
from fusion.kernels.rotations import AXES, Buffer, compose, cross, exp, vector_at

OUTLIERS_BEFORE_RECOVERY = 3
_YAW = D_ATTITUDE + 2
_LOST_HEADING = math.pi  # rad, standard deviation


@helper
def _times_covariance(H: Buffer, P: Buffer) -> Buffer:
    product = np.zeros((len(H), FULL_SIZE))
    for i in range(len(H)):
        for k in range(H.shape[1]):
            if H[i, k] != 0.0:
                add_row(product, i, H[i, k], P, k)
    return product


@helper
def _innovation(P: Buffer, H: Buffer, residual: Buffer, R: Buffer) -> tuple[Buffer, Buffer, float, float]:
    """H·P, the transposed gain, the NIS, and the log determinant of the innovation covariance."""
    m = len(H)
    HP = _times_covariance(H, P)
    # Cholesky factor L of S = H·P·Hᵀ + R, solving L·[gain, white] = [HP, residual] row by row.
    L, gain, white = np.zeros((m, m)), np.zeros((m, FULL_SIZE)), np.zeros((1, m))
    nis = log_det = 0.0
    for i in range(m):
        white[0, i] = residual[i]
        for k in range(FULL_SIZE):
            gain[i, k] = HP[i, k]
        for j in range(i + 1):
            entry = R[i, j]
            for k in range(H.shape[1]):
                entry += HP[i, k] * H[j, k]
            for k in range(j):
                entry -= L[i, k] * L[j, k]
            L[i, j] = entry / L[j, j] if j < i else math.sqrt(entry)
        for j in range(i):
            white[0, i] -= L[i, j] * white[0, j]
            add_row(gain, i, -L[i, j], gain, j)
        white[0, i] /= L[i, i]
        _divide_row(gain, i, L[i, i])
        nis += white[0, i] ** 2
        log_det += 2.0 * math.log(L[i, i])
    for i in range(m - 1, -1, -1):
        for j in range(i + 1, m):
            add_row(gain, i, -L[j, i], gain, j)
        _divide_row(gain, i, L[i, i])
    return HP, gain, nis, log_det


@helper
def _divide_row(target: Buffer, i: int, divisor: float) -> None:
    for j in range(FULL_SIZE):
        target[i, j] /= divisor


@helper
def _shrink(P: Buffer, H: Buffer, R: Buffer, HP: Buffer, gain: Buffer) -> None:
    """Joseph's form, (I − K·H)·P·(I − K·H)ᵀ + K·R·Kᵀ, as two low-rank steps."""
    m = len(H)
    for i in range(FULL_SIZE):
        for k in range(m):
            add_row(P, i, -HP[k, i], gain, k)
    left = _times_covariance(H, P)
    for k in range(m):
        for j in range(m):
            add_row(left, k, -R[k, j], gain, j)
    for i in range(FULL_SIZE):
        for k in range(m):
            add_row(P, i, -gain[k, i], left, k)


@helper
def _inject(f: Core, error: Buffer) -> None:
    """Move the state by `error`, and the covariance with it.

    A turn of the whole world moves each world vector u by θ × u. Shearing the covariance as u moves
    keeps that direction unobservable; it makes this the right-invariant filter, in plain coordinates.
    """
    x, P = f.x, f.P
    x[0], x[1], x[2], x[3] = compose(exp(vector_at(error, D_ATTITUDE)), (x[0], x[1], x[2], x[3]))
    for i in range(3, D_RECENT):
        x[i + 1] += error[i]
    for block in (D_VELOCITY, D_POSITION, D_WANDER, D_RECENT):
        for k in range(3):
            shear = cross(AXES[k], vector_at(error, block))
            for i in range(3):
                if i != k:
                    for j in range(FULL_SIZE):
                        P[block + i, j] += shear[i] * P[k, j]
                    for j in range(FULL_SIZE):
                        P[j, block + i] += shear[i] * P[j, k]
    for i in range(FULL_SIZE):
        for j in range(i):
            P[i, j] = P[j, i] = 0.5 * (P[i, j] + P[j, i])


@helper
def _widen(P: Buffer, H: Buffer, residual: Buffer) -> None:
    """Admit that the state is wrong by as much as the sensor says, in the block that it sees best."""
    miss = 0.0
    for i in range(len(H)):
        miss += residual[i] ** 2
    for block in (D_POSITION, D_VELOCITY, D_ATTITUDE, D_GYRO_BIAS, D_ACCEL_BIAS):
        sensitivity = 0.0
        for i in range(len(H)):
            for j in range(block, block + 3):
                sensitivity += H[i, j] ** 2 / len(H)
        if sensitivity > 1e-12:
            for j in range(block, block + 3):
                P[j, j] += 100.0 * miss / sensitivity if block != D_ATTITUDE else miss / sensitivity
            break
    # Whatever drove the state away may still be at work.
    for j in range(3):
        P[D_VELOCITY + j, D_VELOCITY + j] += 1.0
        P[D_ATTITUDE + j, D_ATTITUDE + j] += 0.05**2


@helper
def _leave_heading(P: Buffer, gain: Buffer) -> None:
    """Take the turn of the whole world out of the gain.

    After hours without a heading, an update would turn it by radians, which no linear correction survives.
    """
    for k in range(len(gain)):
        turn = gain[k, _YAW] / P[_YAW, _YAW]
        for block in (D_ATTITUDE, D_VELOCITY, D_WANDER, D_RECENT):
            for j in range(block, block + 3):
                gain[k, j] -= turn * P[_YAW, j]


@helper
def correct(
    f: Core, H: Buffer, residual: Buffer, R: Buffer, threshold: float, gate: Buffer, own: bool
) -> tuple[int, float, float]:
    """Update, unless the NIS is over `threshold`. Returns the outcome, the NIS and log det S.

    `gate` holds the sensor's count of outliers in a row, and the time of the first. `own` marks what
    comes from the IMU itself: a prior, or rest.
    """
    outcome = ACCEPTED
    HP, gain, nis, log_det = _innovation(f.P, H, residual, R)
    if not nis <= threshold:
        if gate[0] == 0.0:
            gate[1] = f.t
        gate[0] += 1.0
        # Without the prior nothing holds the velocity, so it is not kept waiting.
        patient = gate[0] <= OUTLIERS_BEFORE_RECOVERY or (not own and f.t - gate[1] < f.recover_after)
        if patient or not math.isfinite(nis):
            return OUTLIER, nis, log_det
        outcome = RECOVERED
        _widen(f.P, H, residual)
        HP, gain, _, _ = _innovation(f.P, H, residual, R)
    gate[0] = 0.0
    if own:
        if f.P[_YAW, _YAW] > _LOST_HEADING**2:
            _leave_heading(f.P, gain)
        # News of the gyro's bias would bend the whole past track, and after some minutes each update would
        # throw the position by metres. So only the recent part is corrected. Joseph's form allows any gain.
        for k in range(len(H)):
            for j in range(3):
                gain[k, D_POSITION + j] = gain[k, D_RECENT + j]
    error = np.zeros((1, FULL_SIZE))
    for k in range(len(H)):
        add_row(error, 0, residual[k], gain, k)
    _shrink(f.P, H, R, HP, gain)
    _inject(f, error[0])
    return outcome, nis, log_det


@kernel
def update(
    core: Buffer, H: Buffer, change: Buffer, residual: Buffer, R: Buffer, threshold: float, gate: Buffer
) -> tuple[int, float, float]:
    """`correct`, for a Jacobian that holds at another time, which `change` (Φ − I) leads to."""
    f = core[0]
    propagate(f)
    present = np.zeros((len(H), FULL_SIZE))
    for i in range(len(H)):
        for j in range(H.shape[1]):
            present[i, j] = H[i, j]
            for k in range(9):
                present[i, j] += H[i, k] * change[k, j]
    return correct(f, present, residual, R, threshold, gate, False)
