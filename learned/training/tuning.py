"""Choosing what the filter should assume of a robot's IMU and of its prior's errors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from fusion._checks import Array
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.noise import ImuNoise, PriorErrors
from fusion.recording import Recording
from learned.training.stretches import Trial

_TRAINING_SAY = 0.5  # beside that of the held-back logs
_SCAN_POINTS = 5
_FACTORS = (3.0, 1.7)  # of each sweep after the scan
_SMALLEST_GAIN = 0.005  # a smaller one is chance, and would let a setting run to an extreme
_ATE_WEIGHT = 0.3  # beside the velocity's, which is the steadier figure
_LOSS_AVERSION = 2.0  # how much more it counts to fall behind the network than to beat it
_WORST = 1.0  # a larger log ratio is a fault in the log, which no setting mends
_COVARIANCE_WEIGHTS = (0.1, 0.3, 1.0)  # the first whose covariance is honest
_HONEST = 0.85  # the share of truth inside the 95% ellipse
# The ranges to search. The rest of the settings hardly show in a few minutes.
_NOISE = {"accel": (3e-3, 1.0), "gyro": (1e-4, 0.02), "gyro_bias": (1e-4, 5e-2), "accel_bias": (0.01, 0.5)}
_ERRORS = {
    "turn_noise": (3e-3, 1.0),
    "shock_noise": (0.01, 20.0),
    "white_share": (0.02, 1.0),
    "correlation_time": (0.2, 30.0),
    "scale": (0.005, 0.3),
    "direction": (0.002, 0.3),
    "slip": (0.01, 3.0),
}


class Settings(NamedTuple):
    noise: ImuNoise
    errors: PriorErrors


def tune(prior: VelocityPrior, held_back: Sequence[Recording], training: Sequence[Recording]) -> Settings:
    """A search along one setting at a time, to beat the network on each stretch, with an honest covariance.

    The training logs have a smaller say. They flatter the network, but each has a gyro bias of its own,
    and a few held-back logs alone would be fitted by luck.
    """
    trials = [Trial(prior, one) for one in (*held_back, *training)]
    says = [1 / len(held_back) for _ in held_back] + [_TRAINING_SAY / len(training) for _ in training]
    shares = np.divide(says, sum(says))

    @cache
    def outcomes(settings: Settings) -> Array:
        return np.array([trial.outcome(*settings) for trial in trials]).T

    def costs(weight: float, settings: Settings) -> Array:
        velocity, position, surprise, _ = outcomes(settings)
        return shares * (_regret(velocity) + _ATE_WEIGHT * _regret(position) + weight * surprise)

    def cost(weight: float, settings: Settings) -> float:
        return float(costs(weight, settings).sum())

    def searched(bursts: bool) -> Settings:
        first = partial(cost, _COVARIANCE_WEIGHTS[0])
        found = [_scanned(independent, bursts, first) for independent in (True, False)]
        for weighted in (partial(cost, weight) for weight in _COVARIANCE_WEIGHTS):
            found = sorted((_descended(one, weighted) for one in found), key=weighted)
            coverage = outcomes(found[0])[-1]
            if min(shares @ coverage, coverage[: len(held_back)].mean()) >= _HONEST:
                break
        return found[0]

    # Noise in bursts is a trait of the IMU, so all logs must show it. Else it fits one glitch, and costs a
    # car the turns that tell its speed.
    best = searched(bursts=True)
    calm = best._replace(errors=replace(best.errors, turn_noise=0.0, shock_noise=0.0))
    gains = costs(_COVARIANCE_WEIGHTS[0], calm) - costs(_COVARIANCE_WEIGHTS[0], best)
    if abs(gains).sum() < _SMALLEST_GAIN:
        return calm
    is_shown = all(part.mean() > 0 for part in np.split(gains, [len(held_back)]) if len(part))
    return best if is_shown else searched(bursts=False)


def _regret(log_ratio: Array) -> Array:
    return np.where(log_ratio > 0, _LOSS_AVERSION * np.minimum(log_ratio, _WORST), log_ratio)


def _scanned(independent: bool, bursts: bool, cost: Callable[[Settings], float]) -> Settings:
    """Try settings far apart, between which small steps do not lead. A tie goes to the usual one."""

    def better(best: Settings, trials: list[Settings]) -> Settings:
        trial = min(trials, key=cost)
        return trial if cost(trial) < cost(best) - _SMALLEST_GAIN else best

    best = Settings(ImuNoise(), PriorErrors(independent=independent))
    if bursts:
        best = _with(_with(best, "turn_noise", 0.003), "shock_noise", 0.01)
        best = better(best, [_with(_with(best, "turn_noise", 0.1), "shock_noise", 3.0)])
    best = better(best, [_with(best, "gyro_bias", bias) for bias in (3e-4, 0.02)])  # calibrated, or bare
    for name, bounds in _ranges(best).items():
        best = better(best, [_with(best, name, value) for value in np.geomspace(*bounds, _SCAN_POINTS)])
    return best


def _descended(best: Settings, cost: Callable[[Settings], float]) -> Settings:
    for factor, name in product(_FACTORS, _ranges(best)):
        for step in (factor, 1 / factor):
            while cost(trial := _scaled(best, name, step)) < cost(best) - _SMALLEST_GAIN:
                best = trial
    return best


def _ranges(settings: Settings) -> dict[str, tuple[float, float]]:
    """Of the settings that are in use."""
    errors = replace(settings.errors, slip=0.0) if settings.errors.independent else settings.errors
    return _NOISE | {name: bounds for name, bounds in _ERRORS.items() if getattr(errors, name)}


def _scaled(settings: Settings, name: str, factor: float) -> Settings:
    value = getattr(settings.noise if name in _NOISE else settings.errors, name)
    return _with(settings, name, np.clip(value * factor, *_ranges(settings)[name]))


def _with(settings: Settings, name: str, value: float) -> Settings:
    part = "noise" if name in _NOISE else "errors"
    return settings._replace(**{part: replace(getattr(settings, part), **{name: float(f"{value:.2g}")})})
