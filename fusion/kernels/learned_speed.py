"""A car's speed from its vibration, learnt while fixes or wheels give it, and fused once they fail.

The model is a ridge regression on the IMU's log band energies, by recursive least squares. Each second it
first foresees a speed, and then learns it. The line through those pairs undoes the regression's pull toward
the mean, and their scatter is the error that it is fused with.
"""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.band_energies import put_band_energies
from fusion.kernels.buffers import Buffer
from fusion.kernels.gaussian_sum import is_still
from fusion.kernels.imu_buffer import buffered
from fusion.kernels.jit import helper, kernel
from fusion.kernels.layout import FEATURES, SPEED_LABELS, WINDOW_TICKS, Filter
from fusion.kernels.own_rows import put_platform_row
from fusion.kernels.stops import speed_and_sigma, unaided_for

_WINDOW = 2  # s
_FINAL = 5  # s after which no late measurement changes a speed
_RIDGE, _DRIFT = (
    30.0,
    5e-6,
)  # the weights' prior precision, and the share of that prior which each label restores
_CONSTANT = 100.0  # the last feature; it is large, so that the intercept is free
_SCORED_AGE, _MEMORY = 20, 1000  # labels between copies of the weights, and over which their scores count
_FEWEST_SCORES = 15  # by weight, which takes a minute of driving
_LEAST_SLOPE = 0.4  # a model that foresees less of the speed's changes mostly repeats their mean
_WHITE, _LASTING = 2.5, 0.5  # times the scatter's variance; windows overlap, so the first counts for more
_X, _GAIN = range(2)  # rows of `f.work`


@helper
def learn(f: Filter) -> None:
    """At a tick. Each second, note the speed, and learn the one that has now become final."""
    if f.clock.ticks % WINDOW_TICKS:
        return
    own, model, second = f.platform, f.speed_model, f.clock.ticks // WINDOW_TICKS
    speed, sigma = speed_and_sigma(f)
    is_known = unaided_for(f) < _WINDOW and speed > 3.0 * sigma + tuning.SLOWEST_SPEED and not is_still(f)
    own.speeds[second % SPEED_LABELS] = speed if is_known else 0.0
    own.speed_samples[second % SPEED_LABELS] = f.clock.samples
    second -= _FINAL
    if second >= model.next_second:
        model.next_second, speed = second + 1, own.speeds[second % SPEED_LABELS]
        if speed and _put_features(f, second + _WINDOW // 2):
            _absorb(f, speed)


@helper
def _put_features(f: Filter, second: int) -> bool:
    """Those of the window that ends with this second, unless it has a gap or has left the buffer."""
    samples = f.platform.speed_samples
    first, stop = samples[(second - _WINDOW) % SPEED_LABELS], samples[second % SPEED_LABELS]
    if not 0 < first < stop <= f.clock.samples < first + layout.BUFFER_ROWS:
        return False
    if abs(buffered(f, stop - 1, 0) - buffered(f, first - 1, 0) - _WINDOW) > tuning.LONG_GAP:
        return False
    put_band_energies(f, first, stop - first, f.work[:])
    f.work[_X, FEATURES - 1] = _CONSTANT
    return True


@helper
def _foresee(f: Filter, weights: Buffer) -> float:
    speed = 0.0
    for i in range(FEATURES):
        speed += weights[i] * (f.work[_X, i] - f.speed_model.centre[i])
    return speed


@helper
def _leverage(f: Filter) -> float:
    """How far the features lie from those that were learnt. It leaves their gain in `f.work`."""
    model, gain = f.speed_model, f.work[_GAIN]
    for i in range(FEATURES):
        gain[i] = _foresee(f, model.covariance[i])
    return float(_foresee(f, gain))


@helper
def _absorb(f: Filter, speed: float) -> None:
    model, gain, seen = f.speed_model, f.work[_GAIN], f.speed_model.speed_range
    if not model.labels:
        for i in range(FEATURES):
            model.centre[i], model.covariance[i, i] = f.work[_X, i], 1.0 / _RIDGE
        model.centre[-1], seen[0] = 0.0, speed
    if model.labels >= _SCORED_AGE:  # the young model's misses soon count for little
        terms = 1.0, speed, _foresee(f, model.older_weights[:])
        kept = 1.0 - 1.0 / min(model.labels, _MEMORY)
        for i in range(3):
            for j in range(3):
                model.moments[i, j] = kept * model.moments[i, j] + terms[i] * terms[j]
    miss, share = speed - _foresee(f, model.weights[:]), 1.0 / (1.0 + _leverage(f))
    for i in range(FEATURES):
        model.weights[i] += share * gain[i] * miss
        row = model.covariance[i]
        for j in range(FEATURES):
            row[j] = (1.0 - _DRIFT) * (row[j] - share * (gain[i] * gain[j]))
        row[i] += _DRIFT / _RIDGE
    model.labels, seen[0], seen[1] = model.labels + 1, min(seen[0], speed), max(seen[1], speed)
    for i in range(FEATURES * (model.labels % _SCORED_AGE == 0)):
        model.older_weights[i] = model.weights[i]


@kernel
def scored_line(M: Buffer) -> tuple[float, float, float]:
    """From the moments: the speed as an offset plus a gain times what was foreseen, and its variance."""
    if M[0, 0] < _FEWEST_SCORES:
        return 0.0, 0.0, math.inf
    mean, mean_foreseen = M[0, 1] / M[0, 0], M[0, 2] / M[0, 0]
    spread, together = max(M[1, 1] / M[0, 0] - mean**2, 1e-9), M[1, 2] / M[0, 0] - mean * mean_foreseen
    gain = 1.0 / max(together / spread, _LEAST_SLOPE)
    variance = gain**2 * (M[2, 2] / M[0, 0] - mean_foreseen**2) - 2.0 * gain * together + spread
    return mean - gain * mean_foreseen, gain, max(variance, 0.0) + tuning.SLOWEST_SPEED**2


@helper
def put_speed(f: Filter) -> bool:
    """Whether a learned speed is due. If so, it is in the scratch row."""
    model, clock = f.speed_model, f.clock
    if clock.ticks % WINDOW_TICKS or unaided_for(f) < tuning.RECENT_TIME or is_still(f):
        return False
    offset, gain, variance = scored_line(model.moments[:])
    if not (gain and _put_features(f, clock.ticks // WINDOW_TICKS)):
        return False
    speed, (present, sigma), seen = (
        offset + gain * _foresee(f, model.weights[:]),
        speed_and_sigma(f),
        model.speed_range,
    )
    # The filter's own speed counts as far as it is sure of it, or one that had drifted off would stay there.
    unseen = max(
        seen[0] - min(present + 2.0 * sigma, speed), max(present - 2.0 * sigma, speed) - seen[1], 0.0
    )
    variance = variance * (1.0 + _leverage(f)) + unseen**2
    put_platform_row(f, layout.GROUND_SPEED, 1, (speed, 0.0, 0.0), math.sqrt(_WHITE * variance), _WINDOW / 2)
    f.scratch.row[layout.LASTING_SIGMA] = math.sqrt(_LASTING * variance)
    return True
