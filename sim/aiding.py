"""The other sensors, simulated from a recording's truth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.geodesy import Origin, checked_origin, to_geodetic
from fusion.measurements.gnss import Gnss
from fusion.measurements.position import Position
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from sim.limits import require_non_negative, require_positive
from sim.signals import Seed, gauss_markov, grid, random_walk, smooth_step, streams

Spells = Sequence[tuple[float, float]]  # starts and ends, in seconds
ZURICH = (47.37, 8.54, 408.0)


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


def gnss_fixes(
    recording: Recording,
    rate: float = 1.0,
    sigma: float = 2.0,
    seed: Seed = 0,
    *,
    wander: float = 0.97,
    correlation_time: float = 60.0,
    delay: float = 0.0,
    outages: Spells = (),
    frozen: Spells = (),
    height: bool = True,
) -> Gnss:
    """A receiver's fixes. The share `wander` of their variance lasts for `correlation_time` seconds.

    Stamps are `delay` seconds late. There are none in `outages`, and in `frozen` the last fix is repeated.
    Truth's zero lies at `origin_of(recording)`.
    """
    require_positive(sigma=sigma, correlation_time=correlation_time)
    if not 0 <= wander <= 1:
        raise ValueError(f"wander is {wander}; expected a share from 0 to 1.")
    truth, (white, slow) = _sampled(recording, rate), streams(seed, 2, "receiver")
    errors = np.sqrt(wander) * gauss_markov(slow, truth.t, correlation_time, 3)
    errors += np.sqrt(1 - wander) * white.standard_normal(errors.shape)
    places = to_geodetic(truth.position + sigma * errors, origin_of(recording))[_latest(truth.t, frozen)]
    kept = ~_during(truth.t, outages)
    return Gnss(truth.t[kept] + delay, places[kept, : 2 + height], sigma)


def origin_of(recording: Recording) -> Origin:
    """Where its `info` says that truth's zero lies, or else Zurich."""
    keys = zip(("lat_deg", "lon_deg", "height"), ZURICH, strict=True)
    return checked_origin([float(recording.info.get(f"origin_{key}", usual)) for key, usual in keys])


def with_magnetometer(
    recording: Recording,
    sigma: float = 0.5,
    seed: Seed = 0,
    *,
    field: ArrayLike = (0.0, 20.0, -44.0),
    hard_iron: float = 0.0,
    soft_iron: float = 0.0,
    distortion: float = 0.0,
    disturbances: Spells = (),
    disturbance_size: float = 30.0,
) -> Recording:
    """A copy with `mag`. All sizes are in µT, and `field` is the Earth's: east, north, up.

    `hard_iron` is the spread of an offset fixed to the sensor, and `soft_iron` the relative spread by which
    a chassis stretches the field: about 0.2 in a car. `distortion` is the spread of a building's field, which
    is tied to place. In each of `disturbances` a passing magnet adds `disturbance_size`.
    """
    require_non_negative(
        sigma=sigma,
        hard_iron=hard_iron,
        soft_iron=soft_iron,
        distortion=distortion,
        disturbance_size=disturbance_size,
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
    offset, stretch = hard_iron * iron.standard_normal(3), soft_iron * iron.standard_normal((3, 3))
    mag = truth.attitude_at(t).apply(world, inverse=True) @ (np.eye(3) + (stretch + stretch.T) / 2) + offset
    return replace(recording, mag=mag + sigma * noise.standard_normal(mag.shape))


def barometer(
    recording: Recording,
    rate: float = 10.0,
    sigma: float = 0.3,
    seed: Seed = 0,
    *,
    drift: float = 0.02,
    doors: Spells = (),
    door_size: float = 3.0,
) -> Readings:
    """Pressure height in metres. It starts true, and the weather moves it by `drift` m/√s.

    In each of `doors`, a room's own pressure adds `door_size` metres.
    """
    require_non_negative(sigma=sigma, drift=drift)
    truth, (noise, weather) = _sampled(recording, rate), streams(seed, 2, "barometer")
    on_earth = "origin_height" in recording.info
    true = to_geodetic(truth.position, origin_of(recording)) if on_earth else truth.position
    height = true[:, 2] + drift * random_walk(weather, truth.t, 1)[:, 0]
    height += door_size * _during(truth.t, doors)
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
    stuck: Spells = (),
    signed: bool = True,
) -> Readings:
    """Speed along the sensor's x axis in m/s. `scale` is the relative spread of the wheel's radius.

    In each of `slips` the wheel spins faster by the share `slip_size`, and in each of `stuck` it reads zero.
    Unless `signed`, reversing reads as driving forward.
    """
    require_non_negative(sigma=sigma, scale=scale, slip_size=slip_size)
    truth, (noise, tyre) = _sampled(recording, rate), streams(seed, 2, "odometry")
    if truth.velocity is None or truth.attitude is None:
        raise ValueError("the truth lacks velocity or attitude; record sim.replay(truth) to get both.")
    speed = truth.attitude.apply(truth.velocity, inverse=True)[:, 0]
    speed *= (1 + scale * tyre.standard_normal()) * (1 + slip_size * _during(truth.t, slips))
    speed = (speed + sigma * noise.standard_normal(len(truth))) * ~_during(truth.t, stuck)
    return Readings(truth.t, speed if signed else np.abs(speed), sigma)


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


def _latest(t: Array, frozen: Spells) -> np.ndarray:
    """For each time, the last row that is not frozen."""
    return np.maximum.accumulate(np.arange(len(t)) * ~_during(t, frozen))


def _directions(rng: np.random.Generator, count: int) -> Array:
    vectors = rng.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
