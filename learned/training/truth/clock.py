"""The offset between the clocks of an IMU and its truth.

What the IMU felt, once integrated, is what truth saw, but for a rotation and a slow drift. So both are cut
into windows, each window loses a polynomial, and the offset is the shift at which they then agree best.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from fusion._checks import Array
from fusion.dead_reckoning import strapdown
from fusion.priors.frontend import FrontEnd
from fusion.recording import Recording
from fusion.state import State
from fusion.trajectory import Trajectory
from learned.training.stamps import thinned

LARGEST_OFFSET = 30.0  # s
_COARSE_STEP, _FINE_STEP = 0.05, 0.002  # s
_MARGIN = 1.0  # s
_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 48
_FEWEST_ROWS = 16  # in a window; more would not have independent errors, so they count as this many
_CLOSEST_FIT = 1e-3  # of a window's energy; a closer one shows only how it was interpolated
_VAGUEST = 0.25  # s; an offset with a larger standard deviation is not known
_RESAMPLINGS = 200


class Offset(NamedTuple):
    """Add `seconds` to truth's stamps to get the IMU's. `sigma` is its standard deviation."""

    seconds: float
    sigma: float

    @property
    def revealed(self) -> bool:
        return self.sigma <= _VAGUEST

    @property
    def applied(self) -> float:
        """Zero unless the clocks clearly differ, so that a rough estimate cannot spoil good stamps."""
        return self.seconds if self.revealed and abs(self.seconds) > 2 * self.sigma else 0.0


UNKNOWN = Offset(0.0, math.inf)


class _Comparison(NamedTuple):
    window: float  # s
    degree: int  # of the drift
    holds: bool  # whether what the IMU felt may be taken to stay put beyond its ends


_TURNS = _Comparison(4.0, 1, holds=True)  # the drift is the gyro's bias
_POSITIONS = _Comparison(8.0, 3, holds=False)  # it is gravity, and a tilt that grows


def from_turns(recording: Recording, truth: Trajectory) -> Offset:
    """By the gyro and truth's attitudes, which need not be of the IMU's own axes."""
    truth = thinned(truth, _COARSE_STEP)
    if len(truth) < _FEWEST_ROWS:
        return UNKNOWN
    attitude = truth.attitude_at(truth.t)
    seen = np.cumsum((attitude[:-1].inv() * attitude[1:]).as_rotvec(), axis=0)
    felt = cumulative_trapezoid(recording.gyro, recording.t, axis=0, initial=0)
    return _best_shift(Trajectory(recording.t, felt), Trajectory(truth.t[1:], seen), _TURNS)


def from_positions(recording: Recording, truth: Trajectory) -> Offset:
    """By the accelerometer and truth's positions, which may be sparse and noisy."""
    blocks = FrontEnd(100.0, "body").push(recording.t, recording.gyro, recording.accel)
    unbiased = [cells.features[:, :3] for cells in blocks]
    if not unbiased:
        return UNKNOWN
    bias = recording.gyro.mean(axis=0) - np.concatenate(unbiased).mean(axis=0)
    felt = strapdown(recording, State(recording.t[0], gyro_bias=bias), gravity=0.0)
    # A window that slides off the IMU's end is lost, which would favour the shift that overlaps most.
    inner = (truth.t >= truth.t[0] + _MARGIN) & (truth.t <= truth.t[-1] - _MARGIN)
    if not inner.any():
        return UNKNOWN
    return _best_shift(felt, thinned(truth[inner], _COARSE_STEP), _POSITIONS)


def _best_shift(felt: Trajectory, seen: Trajectory, how: _Comparison) -> Offset:
    if len(seen) < _FEWEST_ROWS:
        return UNKNOWN
    length = max(round(how.window / float(np.median(np.diff(seen.t)))), _FEWEST_ROWS)
    if (count := min(math.ceil(len(seen) / length), _MOST_WINDOWS)) < _FEWEST_WINDOWS:
        return UNKNOWN
    rows = np.linspace(0, len(seen) - length, count).astype(int)[:, None] + np.arange(length)
    t = seen.t[rows]
    trends = np.linalg.qr((t - t.mean(axis=1, keepdims=True))[..., None] ** np.arange(how.degree + 1))[0]

    def detrended(paths: Array) -> Array:
        return paths - trends @ (trends.swapaxes(1, 2) @ paths)

    target = detrended(seen.position[rows])
    energy = np.square(target).sum(axis=(1, 2)) + 1e-12

    def log_likelihoods(shifts: Array) -> Array:
        """By shift and window. A window that does not fit at all, as across a gap, counts for nothing."""
        times = t + shifts[:, None, None]
        paths = detrended(felt.position_at(times.ravel()).reshape(*times.shape, 3))
        best_turned = np.linalg.svd(paths.swapaxes(2, 3) @ target, compute_uv=False).sum(axis=2)
        misfit = 1 + (np.square(paths).sum(axis=(2, 3)) - 2 * best_turned) / energy
        if not how.holds:
            misfit[(times[..., 0] < felt.t[0]) | (times[..., -1] > felt.t[-1])] = 1.0
        gains = -1.5 * (_FEWEST_ROWS - how.degree - 1) * np.log(np.clip(misfit, 0.0, 1.0) + _CLOSEST_FIT)
        return gains - 2 * np.log1p(np.abs(shifts))[:, None] / count  # small offsets are the usual ones

    coarse = np.arange(-LARGEST_OFFSET, LARGEST_OFFSET, _COARSE_STEP)
    gains = np.concatenate([log_likelihoods(part) for part in np.array_split(coarse, count)])
    fine = coarse[gains.sum(axis=1).argmax()] + np.arange(-_COARSE_STEP, _COARSE_STEP, _FINE_STEP)
    shifts, gains = np.concatenate([coarse, fine]), np.concatenate([gains, log_likelihoods(fine)])
    total = gains.sum(axis=1)
    # White noise would leave the peak's width; resampling the windows shows what other errors leave.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS)
    low, high = np.quantile(shifts[(gains @ draws.T).argmax(axis=0)], [0.16, 0.84])
    width = np.ptp(shifts[total >= total.max() - 4.5]) / 6
    return Offset(float(shifts[total.argmax()]), float(max((high - low) / 2, width, _FINE_STEP)))
