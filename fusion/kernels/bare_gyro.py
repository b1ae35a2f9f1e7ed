"""Whether the gyro is a phone's, which is calibrated, or a bare chip's, which may be off by degrees a second.

The filter runs as for a phone. Its estimate of the bias, and the covariance, tell what it would have made of
the same data with a bare chip's wider start. Until the data clearly favour that, the possibility only widens
the covariance that is put out. Once they do, it enters the filter's own, and the bias is learnt freely.
"""

import math

from fusion.kernels import tuning
from fusion.kernels.buffers import put_vector, vector_at
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import BASE_SIZE, D_GYRO_BIAS, D_POSITION, D_YAW, Estimate, Filter
from fusion.kernels.simd import add_row, clear_row
from fusion.kernels.speeds import has_had_fixes
from fusion.kernels.vectors import Vector, add_scaled, cross, dot, scaled, unit


@inline
def weigh_bare_gyro(f: Filter) -> None:
    """At a tick."""
    if f.settings.bare_gyro_bias:
        _weigh(f)


@helper
def _weigh(f: Filter) -> None:
    e, least_known = hypothesis(f, 0), (0.3, 0.5, 0.8)  # any start will do for a power iteration
    for _ in range(8):
        least_known = unit(_times_covariance(e, least_known))
    across = unit(cross(least_known, add_scaled(vector_at(e.x, D_GYRO_BIAS + 1), 1e-9, (0.8, -0.5, 0.3))))
    biased = cross(across, least_known)  # the rest of the estimate lies along this
    odds, spread = _odds(f, e, least_known)
    has_settled = f.clock.t > f.alignment.levelling_until + tuning.RECENT_TIME
    # Clipping tips the filter as a bias would. Only fixes then tell them apart.
    is_sound = f.clock.t - f.clock.clipped_t > tuning.LONGEST_SPIN
    evidence = max(odds, _odds(f, e, biased)[0]) if is_sound else odds * has_had_fixes(f)
    if has_settled and not f.is_bare and evidence > tuning.PRUNE_COST / 2:
        for k in range(f.count):
            _widen(f, hypothesis(f, k), (biased, across, least_known))
        f.is_bare = True
    spread = 0.0 if f.is_bare else spread / math.sqrt(1.0 + math.exp(-0.5 * odds))
    put_vector(f.bare_axis, 0, scaled(spread, least_known))
    for i in range(BASE_SIZE):
        f.bare_error[i] = spread * _by_bias(e, i, least_known)
    # A track that curls leaves the tangent, by the square of the angle.
    power = 1.0 / dot(_times_covariance(e, least_known), least_known) if f.is_bare else spread**2
    east, north = _by_bias(e, D_POSITION, least_known), _by_bias(e, D_POSITION + 1, least_known)
    turn = _by_bias(e, D_YAW, least_known)
    f.curl_variance = power * (east**2 + north**2) * min(power * turn**2, 1.0)


@helper
def _by_bias(e: Estimate, i: int, axis: Vector) -> float:
    """The covariance of an error with that of the bias about `axis`."""
    return float(dot(vector_at(e.P[i], D_GYRO_BIAS), axis))


@helper
def _times_covariance(e: Estimate, v: Vector) -> Vector:
    return _by_bias(e, D_GYRO_BIAS, v), _by_bias(e, D_GYRO_BIAS + 1, v), _by_bias(e, D_GYRO_BIAS + 2, v)


@helper
def _odds(f: Filter, e: Estimate, axis: Vector) -> tuple[float, float]:
    """Twice the log odds of a bare chip, by the bias about one axis; and its further error, per variance."""
    variance, bias = dot(_times_covariance(e, axis), axis), dot(vector_at(e.x, D_GYRO_BIAS + 1), axis)
    walked = e.noise_power[D_GYRO_BIAS] * f.clock.ticks / tuning.TICK_RATE
    narrow, wide = (
        max(f.settings.phone_gyro_bias**2 + walked, variance),
        f.settings.bare_gyro_bias**2 + walked,
    )
    lost = max(1.0 / narrow - 1.0 / wide, 0.0)  # information
    growth = 1.0 / (1.0 - lost * variance)
    odds = lost * growth * bias**2 + math.log(growth * narrow / wide)
    return odds, math.sqrt(min((growth - 1.0) * (variance + (growth - 1.0) * bias**2), 2.0 * wide)) / variance


@helper
def _widen(f: Filter, e: Estimate, axes: tuple[Vector, Vector, Vector]) -> None:
    size = f.blocks.size
    for row in range(3):
        spread = _odds(f, e, axes[row])[1]
        clear_row(f.work, row, size)
        for k in range(3):
            add_row(f.work, row, spread * axes[row][k], e.P, D_GYRO_BIAS + k, size)
    for row in range(3):
        for i in range(size):
            add_row(e.P, i, f.work[row, i], f.work, row, size)
