"""What every motion offers: its exact pose and derivatives at any time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked_times
from fusion.noise import GRAVITY
from fusion.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class Kinematics:
    """One row per time. `angular_rate` is in sensor axes; the other vectors are in the world's."""

    t: Array
    position: Array
    velocity: Array
    acceleration: Array
    attitude: Rotation
    angular_rate: Array

    def specific_force(self, gravity: float = GRAVITY) -> Array:
        """What a perfect accelerometer reads."""
        return self.attitude.apply(self.acceleration + np.array([0, 0, gravity]), inverse=True)

    def trajectory(self) -> Trajectory:
        return Trajectory(self.t, self.position, self.velocity, self.attitude)


class Motion(ABC):
    """The exact motion of a sensor from `start` to `end`. One of your own writes `kinematics`."""

    start = 0.0
    end = math.inf
    labels: Mapping[str, str] = MappingProxyType({})  # for the `info` of its recordings

    @abstractmethod
    def kinematics(self, t: Array) -> Kinematics:
        """As `at`, for times that have been checked."""

    def at(self, t: ArrayLike) -> Kinematics:
        """The pose and its derivatives at one time, or at times that never run backwards."""
        times = checked_times("t", np.atleast_1d(t))
        if len(times) == 0:
            raise ValueError("t is empty; give at least one time.")
        slack = 1e-6  # s, for the rounding of a grid that ends where the motion does
        if times[0] < self.start - slack or times[-1] > self.end + slack:
            raise ValueError(
                f"t runs from {times[0]} to {times[-1]} s, but the motion lasts from {self.start} to "
                f"{self.end} s. Ask for less, or make a longer motion."
            )
        return self.kinematics(times)

    def felt(self, exact: Kinematics, gravity: float) -> tuple[Array, Array]:
        """What a perfect gyro and accelerometer read."""
        return exact.angular_rate, exact.specific_force(gravity)

    def duration(self, wanted: float | None = None) -> float:
        """`wanted` seconds, or else all that there are."""
        if wanted is None and self.end == math.inf:
            raise ValueError(f"{type(self).__name__} never ends: give a duration.")
        return self.end - self.start if wanted is None else wanted
