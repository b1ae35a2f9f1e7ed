"""The gated Kalman update."""

import math

from fusion.kernels.consider import restrain_gain
from fusion.kernels.jit import helper
from fusion.kernels.layout import (
    ACCEPTED,
    BASE_SIZE,
    D_ATTITUDE,
    D_RECENT,
    D_YAW,
    INNOVATION,
    LARGEST_MODEL,
    NIS,
    OUTCOME,
    OUTLIER,
    PLAIN,
    RECOVERED,
    TIME,
    WORLD_ATTITUDE,
    WORLD_VECTOR,
    Core,
    Sensor,
)
from fusion.kernels.odometry import keep_odometry, odometry_pose
from fusion.kernels.robust import adapt_noise, widen
from fusion.kernels.rotations import (
    Buffer,
    add,
    compose,
    cross,
    exp,
    log,
    put_vector,
    quaternion_at,
    rotate,
    subtract,
    vector_at,
)
from fusion.kernels.simd import add_row, clear_row, put_row

OUTLIERS_BEFORE_RECOVERY = 3
_NEAR_MISS = 3.0  # times the gate's threshold


@helper
def times_covariance(f: Core, H: Buffer, m: int, product: Buffer, row: int) -> None:
    """product[row : row + m] = H·P"""
    for i in range(m):
        clear_row(product, row + i, f.size)
        for k in range(f.states):
            if H[i, k] != 0.0:
                add_row(product, row + i, H[i, k], f.P, k, f.size)


@helper
def _innovation(f: Core, H: Buffer, residual: Buffer, R: Buffer, m: int, work: Buffer) -> tuple[float, float]:
    """The NIS and det S. Rows 0 to m of `work` get the transposed gain, and the next m get H·P."""
    times_covariance(f, H, m, work, m)
    # The factors L·D·Lᵀ of S = H·P·Hᵀ + R, solving L·[gain, white] = [HP, residual] row by row.
    L, white, size = 2 * m, 3 * m, f.size
    nis, determinant = 0.0, 1.0
    for i in range(m):
        work[white, i] = residual[i]
        put_row(work, i, 1.0, work, m + i, size)
        for j in range(i + 1):
            entry = R[i * m + j]
            for k in range(f.states):
                entry += work[m + i, k] * H[j, k]
            for k in range(j):
                entry -= work[L + i, k] * work[L + j, k] * work[L + k, k]
            work[L + i, j] = entry / work[L + j, j] if j < i else entry if entry > 0.0 else math.nan
        for j in range(i):
            work[white, i] -= work[L + i, j] * work[white, j]
            add_row(work, i, -work[L + i, j], work, j, size)
        nis += work[white, i] ** 2 / work[L + i, i]
        determinant *= work[L + i, i]
    for i in range(m - 1, -1, -1):
        put_row(work, i, 1.0 / work[L + i, i], work, i, size)
        for j in range(i + 1, m):
            add_row(work, i, -work[L + j, i], work, j, size)
    return nis, determinant


@helper
def _weigh(f: Core, residual: Buffer, m: int, work: Buffer) -> None:
    """Row 3·m of `work` gets the correction."""
    clear_row(work, 3 * m, f.size)
    for k in range(m):
        add_row(work, 3 * m, residual[k], work, k, f.size)


@helper
def _shrink(f: Core, H: Buffer, R: Buffer, m: int, work: Buffer) -> None:
    """Joseph's form, (I − K·H)·P·(I − K·H)ᵀ + K·R·Kᵀ, as two low-rank steps."""
    P, size = f.P, f.size
    for k in range(m):
        for i in range(size):
            add_row(P, i, -work[m + k, i], work, k, size)
    times_covariance(f, H, m, work, m)
    for k in range(m):
        for j in range(m):
            add_row(work, m + k, -R[k * m + j], work, j, size)
        for i in range(size):
            add_row(P, i, -work[k, i], work, m + k, size)


@helper
def _inject(f: Core, error: Buffer, by_fix: bool) -> None:
    """Move the state by `error`, and the covariance with it.

    A turn of the whole world moves each world vector u by θ × u. Shearing the covariance as u moves
    keeps that direction unobservable; it makes this the right-invariant filter, in plain coordinates.
    A fix's correction does not turn with the world, and shearing by it would pass its noise off as motion.
    But where wheels or a prior tie the velocity to the heading, that tie must stay exact.
    """
    x, P, size = f.x, f.P, f.size
    attitude, position = odometry_pose(f)
    x[0], x[1], x[2], x[3] = compose(exp(vector_at(error, D_ATTITUDE)), quaternion_at(x, 0))
    for i in range(3, f.states):
        if f.nature[i] == WORLD_ATTITUDE:
            put_vector(x, i + 1, log(compose(exp(vector_at(error, i)), exp(vector_at(x, i + 1)))))
            put_vector(error, i, (0.0, 0.0, 0.0))
        elif f.nature[i] != PLAIN and (not by_fix or (f.dead_reckons and f.nature[i] == WORLD_VECTOR)):
            moved = vector_at(error, i)
            if f.nature[i] == WORLD_VECTOR and i != D_RECENT:
                # A fix may turn the heading by tens of degrees. Along the tangent, the speed would grow.
                u, turn = vector_at(x, i + 1), (0.0, 0.0, error[D_YAW])
                moved = subtract(rotate(exp(turn), subtract(add(u, moved), cross(turn, u))), u)
                put_vector(error, i, moved)
            for k in range(3):
                add_row(P, i + k, moved[(k + 2) % 3], P, (k + 1) % 3, size)
                add_row(P, i + k, -moved[(k + 1) % 3], P, (k + 2) % 3, size)
            for j in range(size):
                shear = cross((P[j, 0], P[j, 1], P[j, 2]), moved)
                for k in range(3):
                    P[j, i + k] += shear[k]
    for i in range(3, size):
        x[i + 1] += error[i]
    if size > BASE_SIZE:
        put_vector(x, D_RECENT + 1, (0.0, 0.0, 0.0))
    for i in range(size):
        for j in range(i):
            P[i, j] = P[j, i] = 0.5 * (P[i, j] + P[j, i])
    keep_odometry(f, attitude, position)


@helper
def report(sensor: Sensor, t: float, outcome: int, nis: float, residual: Buffer, m: int) -> None:
    sensor.counts[outcome] += 1
    sensor.report[TIME], sensor.report[OUTCOME], sensor.report[NIS] = t, outcome, nis
    for i in range(LARGEST_MODEL):
        sensor.report[INNOVATION + i] = residual[i] if i < m else math.nan
    if outcome == ACCEPTED:
        sensor.nis_sum += nis / m


@helper
def correct(
    f: Core,
    sensor: Sensor,
    t: float,
    model: tuple[Buffer, Buffer, Buffer, int],
    threshold: float,
    patience: float,
    blind: bool,
) -> int:
    """Update by `model` (H, residual, R row by row, and their size), unless the NIS is over `threshold`.

    After `patience` seconds of outliers, the sensor is believed. `blind` marks a measurement that says
    nothing of where the sensor is. The covariance must be up to date.
    """
    H, residual, R, m = model
    work, outcome = f.work[:], ACCEPTED
    nis, determinant = _innovation(f, H, residual, R, m, work)
    if f.searching:
        f.cost += min(nis, threshold) + math.log(determinant)
    if not nis <= threshold:
        if sensor.outliers == 0:
            sensor.outliers_since = f.t
        sensor.outliers += 1
        waited = sensor.outliers > OUTLIERS_BEFORE_RECOVERY and f.t - sensor.outliers_since >= patience
        outcome = RECOVERED if waited and math.isfinite(nis) else OUTLIER
    report(sensor, t, outcome, nis, residual, m)
    if not blind and not f.dead_reckons and threshold < math.inf:
        adapt_noise(f, nis, threshold, m)
    if outcome == OUTLIER:
        if not blind and sensor.outliers == 1 and nis < _NEAR_MISS * threshold:
            # The filter may be the one that erred, and the next fix would then miss by as much.
            _weigh(f, residual, m, work)
            for i in range(f.size):
                add_row(f.P, i, work[3 * m, i], work, 3 * m, f.size)
        return outcome
    if outcome == RECOVERED:
        widen(f, sensor, H, residual, m)
        _innovation(f, H, residual, R, m, work)
    sensor.outliers = 0
    restrain_gain(f, work, m, blind and f.dead_reckons)
    _weigh(f, residual, m, work)
    _shrink(f, H, R, m, work)
    _inject(f, work[3 * m], sensor.sees_heading)
    return outcome
