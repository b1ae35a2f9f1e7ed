"""What a filter knows without a sensor to tell it: that it stands still, or stays on the floor."""

import math

from fusion.kernels.jit import expanded, helper
from fusion.kernels.kalman import correct
from fusion.kernels.layout import (
    ACCEPTED,
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    FLOOR,
    HISTORY_ROWS,
    QUIET_BLOCKS,
    REST,
    REST_RATE,
    Core,
)
from fusion.kernels.rotations import ZERO, Vector, add_scaled, dot, put_vector, subtract, vector_at
from fusion.kernels.simd import clear_row
from fusion.kernels.strapdown import GYRO_BIAS, VELOCITY

_REST_SPEED = 0.1  # m/s, by a prior or wheels
_RATE_TREMOR, _FORCE_TREMOR = 0.003, 0.04  # rad/s and m/s², root mean square: a table passes, a hand does not
_LARGEST_BIAS = 0.05  # rad/s; a steadier rate than this is a turntable
_DISTRUST = 2.0  # whatever trembles may also turn slowly, which no number of samples averages away
_SMALLEST_SIGMA = 3e-4  # rad/s
_IDLING_RATE, _IDLING_FORCE, _IDLING_SIGMA = 0.015, 0.15, 0.01  # two tremors as above, and rad/s
_IDLING_GATE = 12.0  # a narrow one, since a slow turn on the spot looks the same
_PARKED_SPEED = 0.4  # m/s
_CREEPING = 0.5  # sigmas
_LONGEST_TURN = 60.0  # s; if a slow turn on the spot seems to last longer, the bias has changed
_STILL_SIGMA = 0.005  # m/s
_FLOOR_SIGMA = 0.02  # m, and m/s


@helper
def _read_directly(f: Core, first: int, step: int, count: int, sigma: float) -> None:
    """The model for a reading, in `f.residual`, of `count` states that lie `step` apart."""
    for i in range(count * count):
        f.R[i] = 0.0
    for i in range(count):
        clear_row(f.H, i, f.states)
        f.H[i, first + i * step], f.R[i * count + i] = 1.0, sigma * sigma
        f.residual[i] -= f.x[first + i * step + 1]


@helper
def _mean_and_tremor(f: Core, column: int) -> tuple[Vector, float]:
    """Of short means, since a sensor's own white noise is no sign of motion."""
    mean, squares = ZERO, 0.0
    for block in range(QUIET_BLOCKS):
        mean = add_scaled(mean, 1.0 / QUIET_BLOCKS, vector_at(f.block_means[block], column))
    for block in range(QUIET_BLOCKS):
        off = subtract(vector_at(f.block_means[block], column), mean)
        squares += dot(off, off)
    return mean, math.sqrt(squares / QUIET_BLOCKS)


@helper
def _listen(f: Core) -> tuple[Vector, float]:
    """Set `f.quiet`. Returns the last second's mean rate, and its tremor, which is infinite in motion."""
    first, velocity = max(f.block_start, f.samples - HISTORY_ROWS), vector_at(f.x, VELOCITY)
    f.block_start, f.quiet, f.resting = f.samples, False, False
    if f.dead_reckons and dot(velocity, velocity) > _REST_SPEED**2:
        f.blocks = 0
        return ZERO, math.inf
    for column in range(6):
        total = 0.0
        for index in range(first, f.samples):
            total += f.history[index & (HISTORY_ROWS - 1), 1 + column]
        f.block_means[f.blocks % QUIET_BLOCKS, column] = total / (f.samples - first)
    f.blocks += 1
    rate, tremor = _mean_and_tremor(f, 0)
    turning, doubt = subtract(rate, vector_at(f.x, GYRO_BIAS)), 0.0
    for i in range(D_GYRO_BIAS, D_GYRO_BIAS + 3):
        doubt += f.P[i, i]
    if f.levelling or f.blocks < QUIET_BLOCKS or dot(turning, turning) > max(_LARGEST_BIAS**2, 4.0 * doubt):
        return ZERO, math.inf
    f.quiet = tremor < _RATE_TREMOR and _mean_and_tremor(f, 3)[1] < _FORCE_TREMOR
    return rate, tremor


@helper
def _read_bias(f: Core, rate: Vector, tremor: float) -> bool:
    """The model for the mean rate as a reading of the gyro's bias, if it is one.

    It is at rest. While the heading is sought, a steady IMU will do, motors and all: an unknown bias would
    turn each copy of the filter away from the heading that it stands for. But then the vertical part may be
    a steady turn, unless the fixes say that nothing moves.
    """
    force, shaking = _mean_and_tremor(f, 3)
    idling = (
        (f.searching or f.awaits_motion)
        and not f.has_prior
        and tremor < _IDLING_RATE
        and shaking < _IDLING_FORCE
    )
    if f.ticks < f.next_bias_tick or not (f.resting or idling):
        return False
    f.next_bias_tick = f.ticks + QUIET_BLOCKS
    put_vector(f.residual, 0, rate)
    sigma = math.hypot(_DISTRUST * tremor, _SMALLEST_SIGMA if f.resting else _IDLING_SIGMA)
    _read_directly(f, D_GYRO_BIAS, 1, 3, sigma)
    speed = 0.0
    for i in range(2):
        speed += f.x[VELOCITY + i] ** 2 + 0.1 * f.P[D_VELOCITY + i, D_VELOCITY + i]
    if speed > _PARKED_SPEED**2:
        for i in range(9):
            f.R[i] += force[i // 3] * force[i % 3] / max(dot(force, force), 1e-9)
    return True


@expanded
def hold_still(f: Core) -> None:
    """After a quiet second, each tick measures zero velocity, and each second the gyro's bias."""
    cost, rest, model = f.cost, f.sensors[REST], (f.H[:], f.residual[:], f.R[:], 3)
    if f.watches_rest or f.searching or f.awaits_motion:
        rate, tremor = _listen(f)
        if f.quiet and f.watches_rest and abs(f.creep) < _CREEPING:
            put_vector(f.residual, 0, ZERO)
            _read_directly(f, D_VELOCITY, 1, 3, _STILL_SIGMA)
            # To an IMU, a smooth cruise is rest too. The gate tells them apart, and never gives in.
            f.resting = correct(f, rest, f.t, model, rest.threshold, math.inf, True) == ACCEPTED
        if tremor < math.inf and _read_bias(f, rate, tremor):
            rates = f.sensors[REST_RATE]
            gate = _IDLING_GATE if not f.resting else rest.threshold if rates.counts[ACCEPTED] else math.inf
            correct(f, rates, f.t, model, gate, _LONGEST_TURN if f.resting else math.inf, True)
    if f.planar:
        put_vector(f.residual, 0, (0.0, f.floor, 0.0))
        _read_directly(f, D_VELOCITY + 2, D_POSITION - D_VELOCITY, 2, _FLOOR_SIGMA)
        correct(f, f.sensors[FLOOR], f.t, (f.H[:], f.residual[:], f.R[:], 2), math.inf, math.inf, False)
    f.cost = cost  # each copy of the filter makes its own such readings, so they cannot be compared
