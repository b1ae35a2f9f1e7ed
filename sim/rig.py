"""A sensor rig that is waved and carried about a room, with no gait."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from sim import quaternions
from sim.signals import Seed, knots, roam, smooth_noise, smooth_step, streams
from sim.spline import Spline

_RATE = 50.0  # poses a second


class Rig(Spline):
    """Smooth random travel and large rotations, at a vigour drawn from `seed`, with spells at rest."""

    def __init__(self, duration: float = 60.0, seed: Seed = 0) -> None:
        (rng,) = streams(seed, 1)
        t = knots(duration, _RATE)
        # The path is followed by a clock of its own, which hurries, dawdles and stops.
        clock = np.cumsum(_awake(t, rng) * np.exp(0.25 * smooth_noise(rng, len(t), 6 * _RATE)[0])) / _RATE
        travel, wave, turn, spin = rng.uniform([0.05, 0.03, 0.1, 0.2], [0.7, 0.4, 0.8, 0.7])
        position = travel * roam(rng, clock, 2.5) * [[1], [1], [0.12]]
        position += wave * (roam(rng, clock, 0.6) + roam(rng, clock, 0.12) / 15)
        lean = spin * roam(rng, clock, 3.0)
        twist = lean * [[0.2], [0.2], [0]] + turn * (roam(rng, clock, 0.7) + roam(rng, clock, 0.1) / 8)
        mount = Rotation.from_quat(rng.standard_normal(4)).as_quat()
        attitude = quaternions.product(quaternions.about_z(lean[2]), quaternions.exp(twist), mount)
        super().__init__(t, position.T, Rotation.from_quat(attitude.T))
        self.end = duration
        self.labels = {"platform": "rig", "placement": "rig"}


def _awake(t: Array, rng: np.random.Generator) -> Array:
    """1 while the rig is carried, and 0 while it lies at rest."""
    awake = np.ones_like(t)
    start = -2.0 if rng.random() < 0.5 else rng.exponential(40)
    while start < t[-1]:
        length = rng.uniform(5, 12)
        rows = slice(*np.searchsorted(t, [start, start + length]))
        awake[rows] = 1 - smooth_step(np.minimum(t[rows] - start, start + length - t[rows]) / 1.2)
        start += length + rng.exponential(40)
    return awake
