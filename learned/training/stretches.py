"""Stretches of a robot's logs, on which the filter is run many times and compared with its network alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion._checks import Array
from fusion.dead_reckoning import sum_velocities
from fusion.estimator.ekf import EKF
from fusion.evaluation.alignment import HEADING_TIME, overlapping_truth, start_transform
from fusion.evaluation.metrics import CHI2_95
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.noise import ImuNoise, PriorErrors
from fusion.priors.running import Replay, run_prior
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.scoring import mean_velocities, surprise

SHORTEST = 2 * HEADING_TIME  # s
_LONGEST = 300.0  # s; a bias that is learnt wrongly takes minutes to show
_CLOSEST_STARTS = 3.0  # s; closer ones are much the same run
_FEWEST, _MOST, _MOST_SECONDS = 6, 12, 1200.0


def stretches_of(recordings: Sequence[Recording]) -> list[Recording]:
    """An even sample. A few logs are each started at several places, since a run's error is a single draw."""
    stretches = []
    for recording in recordings:
        spare = max(recording.duration - _LONGEST, 0.25 * recording.duration)
        count = max(_FEWEST // len(recordings), math.ceil(recording.duration / _LONGEST))
        count = min(count, 1 + math.floor(spare / _CLOSEST_STARTS))
        for start in recording.t[np.searchsorted(recording.t, recording.t[0] + np.linspace(0, spare, count))]:
            stretch = recording.between(start, start + _LONGEST)
            if stretch.truth and min(np.ptp(stretch.truth.t), stretch.duration) > SHORTEST:
                stretches.append(stretch)
    share = min(_MOST_SECONDS / max(sum(one.duration for one in stretches), 1.0), 1.0)
    count = min(math.ceil(share * len(stretches)), _MOST)
    return [stretches[(2 * i + 1) * len(stretches) // (2 * count)] for i in range(count)]


class Outcome(NamedTuple):
    velocity: float  # the logarithm of the fused RMSE over the network's
    position: float  # likewise, of the ATE
    surprise: float  # of the horizontal position
    coverage: float


class Trial:
    """One stretch, with all that does not depend on the filter's settings worked out once."""

    def __init__(self, prior: VelocityPrior, recording: Recording) -> None:
        self._recording, self._intervals = recording, run_prior(prior, recording)
        network = sum_velocities(recording, self._intervals, prior)
        truth = overlapping_truth(network, recording.truth)
        t, self._velocity = mean_velocities(truth, recording.t)
        self._rows = np.rint(np.interp(t, recording.t, np.arange(len(recording)))).astype(int)
        self._position = truth.position_at(recording.t[self._rows])
        self._start = truth[truth.t <= truth.t[0] + HEADING_TIME]
        self._start_rows = slice(np.searchsorted(recording.t, self._start.t[-1]) + 1)
        self._network = [_rms(error) for error in self._errors(network)]

    def outcome(self, noise: ImuNoise, errors: PriorErrors) -> Outcome:
        fused = EKF(Replay(self._intervals), noise=noise, prior_errors=errors, live=False).run(
            self._recording
        )
        assert fused.position_cov is not None
        velocity, position = self._errors(fused)
        ratios = np.log(np.divide([_rms(velocity), _rms(position)], self._network))
        later = slice(len(position) // 10, None, 5)  # at first, aligning has hidden the error
        error, cov = position[later], fused.position_cov[self._rows[later], :2, :2]
        inside = (error * np.linalg.solve(cov, error[..., None])[..., 0]).sum(axis=1) <= CHI2_95
        return Outcome(ratios[0], ratios[1], surprise(error, cov), inside.mean())

    def _errors(self, estimate: Trajectory) -> tuple[Array, Array]:
        """Of the velocity and the horizontal position, in the estimate's own axes."""
        assert estimate.velocity is not None
        turn, shift = start_transform(estimate[self._start_rows], self._start)
        R = turn.as_matrix()
        position = estimate.position[self._rows] - (self._position - shift) @ R
        return estimate.velocity[self._rows] - self._velocity @ R, position[:, :2]


def _rms(error: Array) -> float:
    return math.sqrt(np.vdot(error, error) / len(error) + 1e-12)
