"""Choosing, on held-back logs, what the filter should assume of a robot's IMU and of its prior's errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fusion.calibration.clock import thinned
from fusion.estimator.ekf import EKF
from fusion.evaluation.alignment import HEADING_TIME, align, overlapping_truth
from fusion.evaluation.metrics import evaluate
from fusion.measurements.mean_velocity import MeanVelocity, VelocityPrior
from fusion.noise import ImuNoise, PriorErrors
from fusion.priors.running import Replay, run_prior
from fusion.recording import Recording
from learned.training.scoring import surprise, velocity_rmse

_SHORTEST_STRETCH, _LONGEST_STRETCH = 2 * HEADING_TIME, 100.0  # s
_MOST_STRETCHES = 16
_FACTORS = (3.0, 3.0, 1.7)  # of each sweep
_SMALLEST_GAIN = 0.005  # a smaller one is chance, and would let a setting run to an extreme
_POSITION_WEIGHTS = (0.15, 0.5, 2.0)  # beside velocity: the first whose covariance is honest
_HONEST = 0.85  # the share of truth inside the 95% ellipse
# The ranges to search. The rest of the settings hardly show in a minute or two.
_NOISE = {"gyro": (1e-4, 0.2), "accel": (3e-3, 1.0), "gyro_bias": (1e-4, 5e-2), "accel_bias": (0.01, 0.5)}
_ERRORS = {
    "white_share": (0.02, 1.0),
    "correlation_time": (0.2, 30.0),
    "scale": (0.005, 0.3),
    "direction": (0.002, 0.3),
    "slip": (0.01, 1.0),
}


class Settings(NamedTuple):
    noise: ImuNoise
    errors: PriorErrors


class _Outcome(NamedTuple):
    log_velocity_error: float
    surprise: float  # of the horizontal position
    coverage: float


def tune(prior: VelocityPrior, stretches: Sequence[Recording]) -> Settings:
    """A search along one setting at a time, for small errors and a covariance that admits them."""
    runs = [(stretch, run_prior(prior, stretch)) for stretch in stretches]

    @cache
    def outcome(settings: Settings) -> _Outcome:
        return _Outcome(*np.mean([_outcome(settings, *run) for run in runs], axis=0))

    def cost(weight: float, settings: Settings) -> float:
        return outcome(settings).log_velocity_error + weight * outcome(settings).surprise

    found = [Settings(ImuNoise(), PriorErrors(independent=independent)) for independent in (True, False)]
    for weight in _POSITION_WEIGHTS:
        found = sorted((_descended(one, partial(cost, weight)) for one in found), key=partial(cost, weight))
        if outcome(found[0]).coverage >= _HONEST:
            break
    return found[0]


def _descended(best: Settings, cost: Callable[[Settings], float]) -> Settings:
    for factor in _FACTORS:
        for name in [*_NOISE, *_ERRORS]:
            for step in (factor, 1 / factor):
                while cost(trial := _scaled(best, name, step)) < cost(best) - _SMALLEST_GAIN:
                    best = trial
    return best


def _scaled(settings: Settings, name: str, factor: float) -> Settings:
    part, (low, high) = ("noise", _NOISE[name]) if name in _NOISE else ("errors", _ERRORS[name])
    values = getattr(settings, part)
    value = float(f"{np.clip(getattr(values, name) * factor, low, high):.2g}")
    return settings._replace(**{part: replace(values, **{name: value})})


def stretches_of(recordings: Sequence[Recording]) -> list[Recording]:
    """A long log counts as several that overlap, since one run's position error is a single draw."""
    stretches = []
    for recording in recordings:
        length = min(recording.duration, _LONGEST_STRETCH)
        count = 1 + math.floor(3 * (recording.duration - length) / length)
        starts = np.linspace(recording.t[0], recording.t[-1] - length, count)
        for start in recording.t[np.searchsorted(recording.t, starts)]:
            stretch = recording.between(start, start + length)
            if stretch.truth and min(np.ptp(stretch.truth.t), stretch.duration) > _SHORTEST_STRETCH:
                stretches.append(stretch)
    if not stretches:
        raise ValueError(
            f"no held-back log has over {_SHORTEST_STRETCH:g} s of truth. Validate on longer ones."
        )
    return stretches[:: math.ceil(len(stretches) / _MOST_STRETCHES)]


def _outcome(settings: Settings, recording: Recording, intervals: MeanVelocity | None) -> _Outcome:
    ekf = EKF(Replay(intervals), noise=settings.noise, prior_errors=settings.errors, live=False)
    estimate = ekf.run(recording)
    truth = overlapping_truth(estimate, recording.truth)
    estimate = align(thinned(estimate, 0.05), truth)
    assert estimate.position_cov is not None
    rows = thinned(truth, 0.5)
    rows = rows[rows.t >= rows.t[0] + HEADING_TIME]  # until then, aligning has hidden the error
    error = (estimate.position_at(rows.t) - rows.position)[:, :2]
    cov = estimate.position_cov[np.searchsorted(estimate.t[:-1], rows.t), :2, :2]
    coverage = evaluate(estimate, rows).coverage
    return _Outcome(math.log(velocity_rmse(estimate, truth)), surprise(error, cov), coverage)
