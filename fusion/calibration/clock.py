"""The offset between the clocks of an IMU and a path: a receiver's fixes, or a tracker's poses.

What the IMU felt, once integrated, is that path, but for a rotation and a slow drift. So both are cut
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

LARGEST_OFFSET = 60.0  # s
_COARSE_STEP, _FINE_STEP = 0.05, 0.002  # s
_MARGIN = 1.0  # s
_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 48
_FEWEST_ROWS = 16  # in a window; more would not have independent errors, so they count as this many
_CLOSEST_FIT = 1e-3  # of a window's energy; a closer one shows only how it was interpolated
_VAGUEST = 0.25  # s; an offset with a larger standard deviation is not known
_RESAMPLINGS = 200


class Offset(NamedTuple):
    """Add `seconds` to the path's stamps to get the IMU's. `sigma` is its standard deviation."""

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
_MANOEUVRES = _Comparison(24.0, 3, holds=False)  # rough fixes show only whole turns and stops
_PATHS = _Comparison(40.0, 1, holds=False)  # of dead reckoning, whose heading and scale drift


def from_turns(recording: Recording, truth: Trajectory) -> Offset:
    """By the gyro and truth's attitudes, which need not be of the IMU's own axes."""
    truth = thinned(truth, _COARSE_STEP)
    if len(truth) < _FEWEST_ROWS:
        return UNKNOWN
    attitude = truth.attitude_at(truth.t)
    seen = np.cumsum((attitude[:-1].inv() * attitude[1:]).as_rotvec(), axis=0)
    felt = cumulative_trapezoid(recording.gyro, recording.t, axis=0, initial=0)
    return _best_shift(Trajectory(recording.t, felt), Trajectory(truth.t[1:], seen), _TURNS)


def from_positions(recording: Recording, truth: Trajectory, rough: bool = False) -> Offset:
    """By the accelerometer and a path's positions, which may be sparse and noisy, or even `rough`."""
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
    return _best_shift(felt, thinned(truth[inner], _COARSE_STEP), _MANOEUVRES if rough else _POSITIONS)


def from_paths(reckoned: Trajectory, path: Trajectory) -> Offset:
    """By a track that was dead reckoned on the IMU's clock."""
    return _best_shift(reckoned, thinned(path, _COARSE_STEP), _PATHS)


def thinned(path: Trajectory, step: float) -> Trajectory:
    """At most one row in each `step` seconds."""
    # The quarter keeps rows that are just a step apart from falling on the edges.
    return path[np.unique(np.floor((path.t - path.t[0]) / step + 0.25), return_index=True)[1]]


def _best_shift(felt: Trajectory, seen: Trajectory, how: _Comparison) -> Offset:
    reach = LARGEST_OFFSET + _MARGIN
    if not (near := (seen.t > felt.t[0] - reach) & (seen.t < felt.t[-1] + reach)).sum() >= _FEWEST_ROWS:
        return UNKNOWN
    seen = seen[near]
    length = min(max(round(how.window / float(np.median(np.diff(seen.t)))), _FEWEST_ROWS), len(seen))
    count = min(math.ceil(2 * len(seen) / length) - 1, _MOST_WINDOWS)
    rows = np.linspace(0, len(seen) - length, count).astype(int)[:, None] + np.arange(length)
    few = rows[:, np.linspace(0, length - 1, _FEWEST_ROWS).round().astype(int)]
    overlap = max(count * length / len(seen), 1.0)

    def log_likelihoods(rows: np.ndarray, first: float, step: float, steps: int) -> tuple[Array, Array]:
        """Shifts, and by shift and window what the fit gains. Small offsets are the usual ones."""
        shifts = first + step * np.arange(steps)
        misfit = np.column_stack(
            [_misfits(felt, seen.t[one], seen.position[one], shifts, how) for one in rows]
        )
        gains = -1.5 * (_FEWEST_ROWS - how.degree - 1) * np.log(np.clip(misfit, 0.0, 1.0) + _CLOSEST_FIT)
        return shifts, gains / overlap - 2 * np.log1p(np.abs(shifts))[:, None] / count

    shifts, gains = log_likelihoods(few, -reach, _COARSE_STEP, round(2 * reach / _COARSE_STEP))
    # White noise would leave the peak's width; resampling the windows shows what other errors leave.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS).T
    found = _peak(shifts, gains, draws)
    if count < _FEWEST_WINDOWS:
        return found._replace(sigma=math.inf)
    if found.sigma <= _COARSE_STEP:
        span = 2 * _COARSE_STEP
        found = _peak(
            *log_likelihoods(rows, found.seconds - span, _FINE_STEP, round(2 * span / _FINE_STEP)), draws
        )
    return found


def _peak(shifts: Array, gains: Array, draws: np.ndarray) -> Offset:
    total = gains.sum(axis=1)
    low, high = np.quantile(shifts[(gains @ draws).argmax(axis=0)], [0.16, 0.84])
    width = np.ptp(shifts[total >= total.max() - 4.5]) / 6
    return Offset(float(shifts[total.argmax()]), float(max((high - low) / 2, width, _FINE_STEP)))


def _misfits(felt: Trajectory, t: Array, seen: Array, shifts: Array, how: _Comparison) -> Array:
    """For each shift, the share of one window's energy that is left after the best rotation.

    A window that does not fit at all, as across a gap, counts for nothing.
    """
    trends = np.linalg.qr((t - t.mean())[:, None] ** np.arange(how.degree + 1))[0]
    times = t[:, None] + shifts
    around = slice(
        *np.clip(np.searchsorted(felt.t, [times[0, 0], times[-1, -1]]) + np.array([-1, 1]), 0, None)
    )
    paths = np.array([np.interp(times, felt.t[around], axis) for axis in felt.position[around].T])
    paths -= trends @ (trends.T @ paths)
    target = seen - trends @ (trends.T @ seen)
    agreement = _sum_of_singular_values(target.T @ paths)
    misfit: Array = 1 + (np.einsum("ijk,ijk->k", paths, paths) - 2 * agreement) / (
        np.square(target).sum() + 1e-12
    )
    if not how.holds:
        misfit[(times[0] < felt.t[0]) | (times[-1] > felt.t[-1])] = 1.0
    return misfit


def _sum_of_singular_values(matrices: Array) -> Array:
    """Of 3 × 3 × N. From their invariants, so that none need be decomposed."""
    cofactors = np.cross(matrices[[1, 2, 0]], matrices[[2, 0, 1]], axis=1)
    squares, minors = (np.einsum("ijk,ijk->k", one, one) for one in (matrices, cofactors))
    determinant, total = np.abs(np.einsum("jk,jk->k", matrices[0], cofactors[0])), np.sqrt(squares)
    for _ in range(8):
        total = np.sqrt(squares + 2 * np.sqrt(minors + 2 * total * determinant))
    return np.asarray(total)
