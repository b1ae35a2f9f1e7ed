"""Allan deviation of a log at rest, and the noise settings that it implies."""

import math
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from fusion._checks import Array
from fusion.io.figures import save_figure
from fusion.noise import GRAVITY, ImuNoise
from fusion.recording import Recording

SHORTEST_LOG = 10.0  # s
SHORTEST_FITTED = 0.1  # s; at shorter times a chip's own low-pass filter hides its noise
UNITS = {"gyro": "rad/s", "accel": "m/s²"}
_STILL = {"gyro": 0.03, "accel": 0.3}  # the most that a second's mean may stray


class NoiseTerms(NamedTuple):
    """The three slopes of an Allan plot, in the sensor's unit."""

    white: float  # per √Hz
    bias_instability: float
    bias_walk: float  # per √s

    def deviation(self, tau: Array) -> Array:
        return np.sqrt(_variance_by_term(tau) @ np.square(self))


@dataclass(frozen=True, eq=False)
class AllanDeviation:
    """Each axis's deviation at the averaging times `tau`, and the terms fitted to the three axes together.

    `noise` is for the filter. It has no term for bias instability, so its bias walks reach the whole
    fitted curve at the longest `tau`: near the true walk for a long log, and safely above it for a short one.
    """

    tau: Array
    gyro: Array
    accel: Array
    gyro_terms: NoiseTerms
    accel_terms: NoiseTerms
    noise: ImuNoise

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw both sensors' curves and fits, in the image format that the suffix names."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 4), layout="constrained")
        curves = ((self.gyro, self.gyro_terms), (self.accel, self.accel_terms))
        for axes, name, (deviation, terms) in zip(figure.subplots(1, 2), UNITS, curves, strict=True):
            axes.plot(self.tau, deviation, label=["x", "y", "z"])
            axes.plot(self.tau, terms.deviation(self.tau), "k--", label="fit")
            axes.set(xscale="log", yscale="log" if deviation.any() else "linear", title=name)
            axes.set(xlabel="averaging time (s)", ylabel=f"Allan deviation ({UNITS[name]})")
            axes.grid(which="both", alpha=0.3)
            axes.legend()
        save_figure(figure, path, dpi=90)


def allan_deviation(recording: Recording) -> AllanDeviation:
    """The overlapping Allan deviation of a log at rest. Its samples are taken as evenly spaced."""
    count, rate = len(recording), recording.rate
    if count < 100 or not count / rate >= SHORTEST_LOG:
        raise ValueError(
            f"the log has {count} samples over {recording.duration:.1f} s; expected at least 100 and "
            f"{SHORTEST_LOG:g} s. White noise needs a minute at rest, and bias walk some hours."
        )
    sizes = np.unique(np.geomspace(1, count / 10, round(6 * math.log10(count))).astype(int))
    tau = sizes / rate
    for name in UNITS:
        _require_rest(name, recording, rate)
    gyro, accel = _deviation(recording.gyro, sizes), _deviation(recording.accel, sizes)
    gyro_terms, accel_terms = _fit(tau, gyro), _fit(tau, accel)
    gyro_walk, accel_walk = (
        float(terms.deviation(tau)[-1]) * math.sqrt(3 / tau[-1]) for terms in (gyro_terms, accel_terms)
    )
    # At rest a gyro reads its bias. An accelerometer's shows only along gravity; across, it looks like tilt.
    gyro_bias = float(abs(recording.gyro.mean(axis=0)).max())
    force = float(np.linalg.norm(recording.accel.mean(axis=0)))
    accel_bias = max(abs(force - GRAVITY), ImuNoise().accel_bias)
    noise = ImuNoise(gyro_terms.white, accel_terms.white, gyro_walk, accel_walk, gyro_bias, accel_bias)
    return AllanDeviation(tau, gyro, accel, gyro_terms, accel_terms, noise)


def _require_rest(name: str, recording: Recording, rate: float) -> None:
    size = math.ceil(rate)
    means = getattr(recording, name)[: len(recording) // size * size].reshape(-1, size, 3).mean(axis=1)
    strays = abs(means - np.median(means, axis=0)).max(axis=1)
    if strays.max() > _STILL[name]:
        raise ValueError(
            f"the sensor moves near t = {recording.t[strays.argmax() * size]:.0f} s: {name} strays by "
            f"{strays.max():.2g} {UNITS[name]}, and at rest it stays within {_STILL[name]}. "
            "Cut the log to a part at rest."
        )


def _deviation(values: Array, sizes: np.ndarray) -> Array:
    sums = np.zeros((3, len(values) + 1))
    np.cumsum((values - values[0]).T, axis=1, out=sums[:, 1:])
    rows = []
    for size in sizes:
        hop = max(size // 16, 1)  # closer windows would add time but no information
        change = sums[:, 2 * size :: hop] - 2 * sums[:, size:-size:hop] + sums[:, : -2 * size : hop]
        rows.append(np.sqrt((change**2).mean(axis=1) / 2) / size)
    return np.array(rows)


def _variance_by_term(tau: Array) -> Array:
    return np.column_stack([1 / tau, np.full_like(tau, 2 * math.log(2) / math.pi), tau / 3])


def _fit(tau: Array, deviation: Array) -> NoiseTerms:
    fitted = tau >= SHORTEST_FITTED
    tau, variance = tau[fitted], (deviation[fitted] ** 2).mean(axis=1)
    if not variance.all():
        return NoiseTerms(0.0, 0.0, 0.0)
    terms, expected = _variance_by_term(tau), variance
    # A point's error is in proportion to its true value, and to the root of how few windows fit in the
    # log. Weighting by the measured value would favour the points that fell low, so iterate.
    for _ in range(5):
        weight = 1 / (expected * np.sqrt(tau + tau[-1] / 100))
        scale = np.linalg.norm(terms * weight[:, None], axis=0)
        squares = nnls(terms * weight[:, None] / scale, variance * weight)[0] / scale
        expected = terms @ squares
    return NoiseTerms(*np.sqrt(squares).tolist())
