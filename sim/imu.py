"""The errors that an IMU really has. What a filter assumes of them is `fusion.ImuNoise`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from fusion._checks import Array
from fusion.noise import GRAVITY, ImuNoise
from sim.limits import require_non_negative
from sim.signals import flicker, random_walk, streams


@dataclass(frozen=True)
class SensorErrors:
    """The errors of three gyros or three accelerometers, in rad/s or m/s². The default has none.

    `bias`, `scale` and `misalignment` are standard deviations: each recording draws its own values.
    """

    noise: float = 0.0  # white, per √Hz
    bias: float = 0.0  # at turn-on
    bias_instability: float = 0.0  # 1/f noise; the Allan deviation's floor is 0.664 of it
    bias_walk: float = 0.0  # per √s
    scale: float = 0.0  # relative
    misalignment: float = 0.0  # rad, of each axis towards each other one
    vibration: float = 0.0  # root mean square on each axis, too fine to show in the truth
    vibration_frequency: float = 80.0  # Hz; it aliases if above half the sample rate
    resolution: float = 0.0  # readings are multiples of this
    limit: float = math.inf  # readings clip at ± this

    def __post_init__(self) -> None:
        require_non_negative(**{name: value for name, value in vars(self).items() if name != "limit"})
        if not self.limit > 0:
            raise ValueError(f"limit is {self.limit}; expected more than zero, or inf for no clipping.")

    def corrupt(self, t: Array, exact: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The readings of `exact` values at times `t`, and the bias in each."""
        fixed, white, drift, walk, shake = streams(rng, 5)
        spread = np.where(np.eye(3), self.scale, self.misalignment)
        readings = exact @ (np.eye(3) + spread * fixed.standard_normal((3, 3))).T
        bias = np.tile(self.bias * fixed.standard_normal(3), (len(t), 1))
        if self.bias_instability:
            bias += self.bias_instability * flicker(drift, t, 3)
        if self.bias_walk:
            bias += self.bias_walk * random_walk(walk, t, 3)
        readings += bias
        if self.noise and t[-1] > t[0]:
            rate = (len(t) - 1) / (t[-1] - t[0])
            readings += self.noise * math.sqrt(rate) * white.standard_normal(exact.shape)
        if self.vibration:
            # A motor's speed is never quite steady, so the phase diffuses.
            phase = shake.uniform(0, 2 * np.pi, 3) + 2 * random_walk(shake, t, 3)
            phase += 2 * np.pi * self.vibration_frequency * t[:, None]
            readings += self.vibration * math.sqrt(2) * np.sin(phase)
        if self.resolution:
            readings = np.round(readings / self.resolution) * self.resolution
        return readings.clip(-self.limit, self.limit), bias


@dataclass(frozen=True)
class Imu:
    """The errors of the gyros, the accelerometers and the logger. `Imu()` is perfect."""

    gyro: SensorErrors = SensorErrors()
    accel: SensorErrors = SensorErrors()
    jitter: float = 0.0  # s, standard deviation of a stamp about the instant that was sampled
    dropouts: float = 0.0  # per minute
    dropout_length: float = 0.1  # s

    def __post_init__(self) -> None:
        require_non_negative(jitter=self.jitter, dropouts=self.dropouts, dropout_length=self.dropout_length)

    @staticmethod
    def preset(grade: str) -> Imu:
        """A typical `phone`, `consumer`, `industrial` or `tactical` IMU, or a `perfect` one."""
        if grade not in GRADES:
            raise ValueError(f"there is no IMU preset {grade!r}; choose from {', '.join(GRADES)}.")
        return GRADES[grade]

    @staticmethod
    def assumed_by(noise: ImuNoise) -> Imu:
        """An IMU with just the errors that a filter with these settings expects."""
        return Imu(
            SensorErrors(noise.gyro, noise.gyro_bias, bias_walk=noise.gyro_bias_walk, scale=noise.gyro_scale),
            SensorErrors(
                noise.accel, noise.accel_bias, bias_walk=noise.accel_bias_walk, scale=noise.accel_scale
            ),
        )


def _chip(limit: float, bits: int, *errors: float) -> SensorErrors:
    return replace(SensorErrors(*errors), resolution=limit / 2 ** (bits - 1), limit=limit)


# Range, bits, noise, bias, bias instability, bias walk, scale, misalignment; gyros first.
GRADES = {
    "perfect": Imu(),
    "phone": Imu(
        _chip(math.radians(2000), 16, 1.5e-4, 1e-3, 5e-5, 1e-5, 2e-3, 1e-3),
        _chip(8 * GRAVITY, 16, 2e-3, 0.05, 5e-4, 1e-4, 3e-3, 1e-3),
    ),
    "consumer": Imu(
        _chip(math.radians(2000), 16, 2.5e-4, 2e-2, 1e-4, 3e-5, 1e-2, 5e-3),
        _chip(16 * GRAVITY, 16, 3e-3, 0.2, 1e-3, 3e-4, 1e-2, 5e-3),
    ),
    "industrial": Imu(
        _chip(math.radians(500), 24, 6e-5, 1e-3, 2e-5, 2e-6, 5e-4, 3e-4),
        _chip(16 * GRAVITY, 24, 6e-4, 0.02, 1.5e-4, 3e-5, 5e-4, 3e-4),
    ),
    "tactical": Imu(
        _chip(math.radians(1000), 32, 1.5e-5, 2e-5, 1.5e-6, 1e-7, 1e-4, 5e-5),
        _chip(30 * GRAVITY, 32, 2e-4, 3e-3, 5e-5, 5e-6, 1e-4, 5e-5),
    ),
}
