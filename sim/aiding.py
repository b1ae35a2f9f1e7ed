"""The other sensors, simulated from a recording's truth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.measurements.position import Position
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from sim.limits import require_non_negative, require_positive
from sim.signals import Seed, grid, random_walk, smooth_step, streams

Spells = Sequence[tuple[float, float]]  # starts and ends, in seconds


class Readings(NamedTuple):
    """A series of single numbers, and the standard deviation of their white noise."""

    t: Array
    value: Array
    sigma: float


def position_fixes(
    recording: Recording,
    rate: float = 1.0,
    sigma: float = 2.0,
    seed: Seed = 0,
    *,
    outages: Spells = (),
    outliers: float = 0.0,
    outlier_size: float = 30.0,
) -> Position:
    """Fixes with white noise, and none in `outages`. A share `outliers` jumps about `outlier_size` metres."""
    require_positive(sigma=sigma)
    require_non_negative(outlier_size=outlier_size)
    if not 0 <= outliers <= 1:
        raise ValueError(f"outliers is {outliers}; expected a share from 0 to 1.")
    truth, (noise, wild) = _sampled(recording, rate), streams(seed, 2, "fixes")
    fixes = truth.position + sigma * noise.standard_normal((len(truth), 3))
    jumps = outlier_size * wild.uniform(0.5, 1.5, (len(truth), 1)) * _directions(wild, len(truth))
    fixes += jumps * (wild.random((len(truth), 1)) < outliers)
    kept = ~_during(truth.t, outages)
    return Position(truth.t[kept], fixes[kept], sigma)


def with_magnetometer(
    recording: Recording,
    sigma: float = 0.5,
    seed: Seed = 0,
    *,
    field: ArrayLike = (0.0, 20.0, -44.0),
    hard_iron: float = 0.0,
    distortion: float = 0.0,
    disturbances: Spells = (),
    disturbance_size: float = 30.0,
) -> Recording:
    """A copy with `mag`. All sizes are in µT, and `field` is the Earth's: east, north, up.

    `hard_iron` is the spread of an offset fixed to the sensor. `distortion` is the spread of a building's
    field, which is tied to place. In each of `disturbances` a passing magnet adds `disturbance_size`.
    """
    require_non_negative(
        sigma=sigma, hard_iron=hard_iron, distortion=distortion, disturbance_size=disturbance_size
    )
    truth, t = _truth(recording), recording.t
    noise, iron, building, magnets = streams(seed, 4, "magnetometer")
    world = np.tile(checked("field", field, 3), (len(t), 1))
    if distortion:
        # Waves a few metres long, each along its own direction, so that the field has no curl.
        count = 12
        directions = _directions(building, count)
        phases = truth.position_at(t) @ directions.T * building.uniform(0.4, 2, count)
        waves = np.sin(phases + building.uniform(0, 2 * np.pi, count))
        world += distortion * np.sqrt(6 / count) * waves @ directions
    for start, end in _checked_spells(disturbances):
        nearness = smooth_step(np.minimum(t - start, end - t) / min(0.5, (end - start) / 2))
        world += disturbance_size * np.outer(nearness, _directions(magnets, 1))
    mag = truth.attitude_at(t).apply(world, inverse=True) + hard_iron * iron.standard_normal(3)
    return replace(recording, mag=mag + sigma * noise.standard_normal(mag.shape))


def barometer(
    recording: Recording, rate: float = 10.0, sigma: float = 0.3, seed: Seed = 0, *, drift: float = 0.02
) -> Readings:
    """Pressure height in metres. It starts true, and the weather moves it by `drift` m/√s."""
    require_non_negative(sigma=sigma, drift=drift)
    truth, (noise, weather) = _sampled(recording, rate), streams(seed, 2, "barometer")
    height = truth.position[:, 2] + drift * random_walk(weather, truth.t, 1)[:, 0]
    return Readings(truth.t, height + sigma * noise.standard_normal(len(truth)), sigma)


def wheel_odometry(
    recording: Recording,
    rate: float = 20.0,
    sigma: float = 0.05,
    seed: Seed = 0,
    *,
    scale: float = 0.01,
    slips: Spells = (),
    slip_size: float = 0.3,
) -> Readings:
    """Speed along the sensor's x axis in m/s. `scale` is the relative spread of the wheel's radius.

    In each of `slips` the wheel spins faster by the share `slip_size`.
    """
    require_non_negative(sigma=sigma, scale=scale, slip_size=slip_size)
    truth, (noise, tyre) = _sampled(recording, rate), streams(seed, 2, "odometry")
    if truth.velocity is None or truth.attitude is None:
        raise ValueError("the truth lacks velocity or attitude; record sim.replay(truth) to get both.")
    speed = truth.attitude.apply(truth.velocity, inverse=True)[:, 0]
    speed *= (1 + scale * tyre.standard_normal()) * (1 + slip_size * _during(truth.t, slips))
    return Readings(truth.t, speed + sigma * noise.standard_normal(len(truth)), sigma)


def _truth(recording: Recording) -> Trajectory:
    if recording.truth is None:
        raise ValueError("the recording has no truth to simulate a sensor from; sim.walk() gives truth.")
    return recording.truth


def _sampled(recording: Recording, rate: float) -> Trajectory:
    """The truth's own rows at about `rate`, since interpolated ones would not be exact."""
    truth = _truth(recording)
    wanted = truth.t[0] + grid(truth.t[-1] - truth.t[0], rate)
    return truth[np.unique(np.searchsorted(truth.t, wanted - 1e-9).clip(max=len(truth) - 1))]


def _checked_spells(spells: Spells) -> Array:
    bounds = checked("the list of (start, end)", spells if len(spells) else np.empty((0, 2)), None, 2)
    if (bounds[:, 0] >= bounds[:, 1]).any():
        raise ValueError(f"the spells are {bounds.tolist()}; expected each start before its end.")
    return bounds


def _during(t: Array, spells: Spells) -> np.ndarray:
    starts, ends = _checked_spells(spells).T
    return np.asarray(((t[:, None] >= starts) & (t[:, None] < ends)).any(axis=1))


def _directions(rng: np.random.Generator, count: int) -> Array:
    vectors = rng.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
