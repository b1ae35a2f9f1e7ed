"""From a motion and an IMU to a recording."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array
from fusion.noise import GRAVITY
from fusion.recording import Recording
from sim.imu import Imu
from sim.motion import Motion
from sim.signals import Seed, episodes, grid, streams


class Simulation(NamedTuple):
    """A recording, and the true biases in each of its samples."""

    recording: Recording
    gyro_bias: Array
    accel_bias: Array


def simulate(
    motion: Motion, t: ArrayLike, imu: Imu | str = "perfect", seed: Seed = 0, *, gravity: float = GRAVITY
) -> Simulation:
    """Sample `motion` at the instants `t` with `imu`, an `Imu` or the name of a preset."""
    errors = imu if isinstance(imu, Imu) else Imu.preset(imu)
    gyro_rng, accel_rng, jitter_rng, dropout_rng = streams(seed, 4)
    exact = motion.at(np.array(t))
    rate, force = motion.felt(exact, gravity)
    gyro, gyro_bias = errors.gyro.corrupt(exact.t, rate, gyro_rng)
    accel, accel_bias = errors.accel.corrupt(exact.t, force, accel_rng)
    if errors.jitter:
        stamps = np.sort(exact.t + errors.jitter * jitter_rng.standard_normal(len(exact.t)))
        exact = motion.at(stamps.clip(exact.t[0], exact.t[-1]))
    truth = exact.trajectory()
    if errors.dropouts:
        kept = ~episodes(dropout_rng, exact.t, errors.dropouts, errors.dropout_length)
        truth = truth[kept]
        gyro, accel, gyro_bias, accel_bias = (rows[kept] for rows in (gyro, accel, gyro_bias, accel_bias))
    recording = Recording(truth.t, gyro, accel, truth=truth, info={"source": "sim", **motion.labels})
    return Simulation(recording, gyro_bias, accel_bias)


def record(
    motion: Motion,
    duration: float | None = None,
    rate: float = 200.0,
    imu: Imu | str = "perfect",
    seed: Seed = 0,
    *,
    gravity: float = GRAVITY,
) -> Recording:
    """An evenly sampled recording of `motion`, or of its first `duration` seconds, with its truth."""
    t = motion.start + grid(motion.duration(duration), rate)
    return simulate(motion, t, imu, seed, gravity=gravity).recording
