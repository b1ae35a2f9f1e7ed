"""The measurement of a mean velocity over an interval, and the correlated errors of a prior that gives it.

Those are five states of the sensor's own. They offset its velocity, in world axes, by
o = S·markov + scale·v + direction·(up × v), where S·Sᵀ is the correlated share of its covariance.
"""

import math

from fusion.kernels import layout
from fusion.kernels.buffers import Buffer, put_vector, put_vector_row, vector_at, vector_row
from fusion.kernels.covariance import evolve, may_ride, shear
from fusion.kernels.imu_buffer import buffered, reading, rewind
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_POSITION, D_VELOCITY, START, TIME, VALUE, Estimate, Filter, Sensor
from fusion.kernels.rotations import inverse, rotate
from fusion.kernels.strapdown import navigation_of
from fusion.kernels.vectors import AXES, ZERO, Vector, add, add_scaled, cross, dot, scaled, subtract, without

SCALE, DIRECTION, _ERRORS = 3, 4, 5  # among the sensor's states
_COV = VALUE + 3


@helper
def linearize_mean_velocity(f: Filter, e: Estimate, own: int, row: Buffer) -> None:
    """Fill `e.residual` and `e.H`, which comes zeroed, for z = R_endᵀ·((p_end − p_start)/T + o)."""
    H, to_end, to_start = e.H, f.scratch.later_change, f.scratch.change
    (q, _, p_end), _ = rewind(f, e, row[TIME], to_end)
    (_, _, p_start), _ = rewind(f, e, row[START], to_start)
    rate = 1.0 / (row[TIME] - row[START])
    reported = add_scaled(_offset(f, e, own) if own else ZERO, rate, subtract(p_end, p_start))
    for j in range(f.blocks.coupled):
        moved = turned = ZERO
        for i in range(3):
            moved = add_scaled(moved, to_end[D_POSITION + i, j] - to_start[D_POSITION + i, j], AXES[i])
            turned = add_scaled(turned, to_end[layout.D_ATTITUDE + i, j] + (i == j), AXES[i])
        H[0, j], H[1, j], H[2, j] = rotate(inverse(q), add_scaled(cross(reported, turned), rate, moved))
    for k in range(3 + _ERRORS if own else 0):
        column = rotate(inverse(q), vector_row(f.scratch.offset_jacobian, k))
        for i in range(3):
            H[i, _state_of(k, own)] += column[i]
    put_vector(e.residual, 0, subtract(vector_at(row, VALUE), rotate(inverse(q), reported)))


@helper
def leave_out_vertical(f: Filter, e: Estimate) -> None:
    up, H = rotate(inverse(navigation_of(e.x)[0]), AXES[2]), e.H
    put_vector(e.residual, 0, without(up, vector_at(e.residual, 0)))
    for j in range(f.blocks.states):
        H[0, j], H[1, j], H[2, j] = without(up, (H[0, j], H[1, j], H[2, j]))


@inline
def _state_of(row: int, own: int) -> int:
    """The offset's Jacobian is transposed: it has rows for the attitude, and then for the sensor's states."""
    return row if row < 3 else own + row - 3


@helper
def _times(symmetric: Buffer, first: int, v: Vector) -> Vector:
    x, y, z = vector_row(symmetric, first), vector_row(symmetric, first + 1), vector_row(symmetric, first + 2)
    return dot(x, v), dot(y, v), dot(z, v)


@helper
def _offset(f: Filter, e: Estimate, own: int) -> Vector:
    """The offset o, with its Jacobian in scratch. The basis is tied to the sensor, so it turns with it."""
    o, jacobian = ZERO, f.scratch.offset_jacobian
    for k in range(_ERRORS):
        o = add_scaled(o, e.x[own + k + 1], vector_row(e.offset_basis, own + k))
        put_vector_row(jacobian, 3 + k, vector_row(e.offset_basis, own + k))
    for k in range(3):
        left_behind = _times(e.offset_basis, own, cross(vector_at(e.x, own + 1), AXES[k]))
        put_vector_row(jacobian, k, add(cross(AXES[k], o), left_behind))
    return o


@helper
def _shift_velocity(f: Filter, e: Estimate, own: int, sign: float) -> None:
    """Add the offset to the velocity, or take it off, in the mean and in the covariance."""
    o = _offset(f, e, own)
    for i in range(D_VELOCITY, D_VELOCITY + 3):
        e.x[i + 1] += sign * o[i - D_VELOCITY]
        for k in range(3 + _ERRORS):
            weight, state = sign * f.scratch.offset_jacobian[k, i - D_VELOCITY], _state_of(k, own)
            if weight != 0.0:
                shear(f, e, i, weight, state)


@helper
def advance_prior_errors(f: Filter, e: Estimate, sensor: Sensor, row: Buffer) -> None:
    """Move the errors on to the prior's next interval, and leave its white share in `e.noise_scale`.

    A network has already used the accelerometer, which therefore cannot tell when the network errs.
    So it is velocity plus offset that follows the accelerometer, unless the prior is independent.
    """
    own, length, stride = sensor.first_state, row[TIME] - row[START], max(row[TIME] - sensor.fused_t, 0.0)
    if sensor.turn_noise or sensor.shock_noise:
        _add_motion_noise(f, e, sensor, row[TIME], length, min(stride, length))
    if not sensor.independent:
        _shift_velocity(f, e, own, 1.0)
    for i in range(own, own + _ERRORS):
        evolve(f, e, i, stride)
    if sensor.independent and row[layout.UNFAMILIAR]:
        _renew_markov(f, e, sensor, row)
    (q, v, _), root = navigation_of(e.x), f.scratch.root
    _put_root(row, root)
    for k in range(3):
        spread = rotate(q, _times(root, 0, rotate(inverse(q), AXES[k])))
        put_vector_row(e.offset_basis, own + k, scaled(math.sqrt(1.0 - sensor.white_share), spread))
    put_vector_row(e.offset_basis, own + SCALE, v)
    put_vector_row(e.offset_basis, own + DIRECTION, cross(AXES[2], v))
    for k in range(own, own + _ERRORS * may_ride(f)):
        e.offset_basis[k, 2] = 0.0
    if not sensor.independent:
        _shift_velocity(f, e, own, -1.0)
    # Windows that overlap n-fold bring their white error n times over.
    e.noise_scale = sensor.white_share * (length / stride if 0.0 < stride < length else 1.0)


@helper
def _renew_markov(f: Filter, e: Estimate, sensor: Sensor, row: Buffer) -> None:
    """What widens a flagged covariance is a new error. The estimate of the old one must not grow with it."""
    own, before, now = sensor.first_state, 0.0, 0.0
    for k in range(3):
        before += dot(vector_row(e.offset_basis, own + k), vector_row(e.offset_basis, own + k))
        now += (1.0 - sensor.white_share) * row[_COV + 4 * k]
    for i in range(own, own + 3 * (now > before > 0.0)):
        evolve(f, e, i, 0.5 * math.log(now / before) / f.blocks.decay_rate[i])


@helper
def _add_motion_noise(
    f: Filter, e: Estimate, sensor: Sensor, end: float, length: float, stride: float
) -> None:
    """Process noise that grows with turns and shocks.

    An interval shows only part of an error that arose within it. So each sample's noise is shared out
    among the intervals, up to the first that lies wholly after it.
    """
    start, share = end - length - stride, stride / (length + stride)
    q, oldest = navigation_of(e.x)[0], max(f.clock.samples - layout.BUFFER_ROWS, 0)
    for number in range(f.clock.samples - 1, oldest, -1):
        t = buffered(f, number, 0)
        if t <= start:
            break
        dt = share * max(min(t, end) - max(buffered(f, number - 1, 0), start), 0.0)
        gyro, accel = reading(f, number)
        turn = rotate(q, scaled(sensor.turn_noise, gyro))
        shock = rotate(q, scaled(sensor.shock_noise, subtract(accel, reading(f, number - 1)[1])))
        # A tilt has leaked gravity into the velocity, and the update takes it to have done so throughout.
        _add_error(e, dt, turn, cross(turn, (0.0, 0.0, f.settings.gravity * length)))
        _add_error(e, dt, ZERO, shock)


@helper
def _add_error(e: Estimate, variance: float, attitude: Vector, velocity: Vector) -> None:
    """Widen the covariance along one joint error of attitude and velocity."""
    error = attitude + velocity
    for i in range(6):
        for j in range(6):
            e.P[i, j] += variance * (error[i] * error[j])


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
