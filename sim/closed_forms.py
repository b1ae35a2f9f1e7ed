"""Motions with a formula: the known answers that an integrator must reproduce."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, to_wxyz
from sim.limits import require_positive
from sim.motion import Kinematics, Motion


class Twist(Motion):
    """A constant `angular_rate` and `velocity`, both in sensor axes, from a starting pose: a helix."""

    def __init__(
        self,
        angular_rate: ArrayLike = (0.0, 0.0, 0.0),
        velocity: ArrayLike = (0.0, 0.0, 0.0),
        attitude: Rotation | None = None,
        position: ArrayLike = (0.0, 0.0, 0.0),
    ) -> None:
        self.angular_rate = checked("angular_rate", angular_rate, 3).copy()
        self.velocity = checked("velocity", velocity, 3).copy()
        self.position = checked("position", position, 3).copy()
        self.attitude = Rotation.identity() if attitude is None else attitude
        to_wxyz("attitude", self.attitude)

    def kinematics(self, t: Array) -> Kinematics:
        rate, time = self.angular_rate, t[:, None]
        attitude = self.attitude * Rotation.from_rotvec(time * rate)
        angle = time * np.linalg.norm(rate)
        # (1 − cos a)/a² and (a − sin a)/a³, in forms that keep their digits near a = 0.
        first = np.sinc(angle / (2 * np.pi)) ** 2 / 2
        series = 1 / 6 - angle**2 / 120 + angle**4 / 5040 - angle**6 / 362880
        second = np.where(angle < 0.1, series, (angle - np.sin(angle)) / np.maximum(angle, 0.1) ** 3)
        turning = np.cross(rate, self.velocity)
        travel = time * (self.velocity + time * (first * turning + time * second * np.cross(rate, turning)))
        position = self.position + self.attitude.apply(travel)
        velocity, acceleration = attitude.apply(self.velocity), attitude.apply(turning)
        return Kinematics(t, position, velocity, acceleration, attitude, np.tile(rate, (len(t), 1)))

    def __repr__(self) -> str:
        return (
            f"Twist(angular_rate={self.angular_rate.tolist()}, velocity={self.velocity.tolist()}, "
            f"attitude=Rotation.from_rotvec({self.attitude.as_rotvec().tolist()}), "
            f"position={self.position.tolist()})"
        )


class Rest(Twist):
    """Lying still."""

    def __init__(self, attitude: Rotation | None = None, position: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        super().__init__(attitude=attitude, position=position)


class Circle(Twist):
    """A level circle to the left, from the origin, with the sensor's x axis along the path."""

    def __init__(self, radius: float = 5.0, speed: float = 1.0) -> None:
        require_positive(radius=radius)
        super().__init__((0, 0, speed / radius), (speed, 0, 0))


@dataclass(frozen=True)
class Coning(Motion):
    """The z axis sweeps a cone of half-angle `angle`, `frequency` times a second, on the spot.

    An integrator that takes rotations to commute drifts about that axis.
    """

    angle: float = 0.1
    frequency: float = 1.0

    def __post_init__(self) -> None:
        checked("angle", self.angle)
        require_positive(frequency=self.frequency)

    def kinematics(self, t: Array) -> Kinematics:
        pace = 2 * np.pi * self.frequency
        cos, sin = np.cos(pace * t), np.sin(pace * t)
        attitude = Rotation.from_rotvec(self.angle * _columns(cos, sin, 0))
        tilt = np.sin(self.angle)
        rate = pace * _columns(-tilt * sin, tilt * cos, np.cos(self.angle) - 1)
        position, velocity, acceleration = np.zeros((3, len(t), 3))
        return Kinematics(t, position, velocity, acceleration, attitude, rate)


@dataclass(frozen=True)
class Sculling(Motion):
    """Rolling by ±`angle` about x, in phase with an `acceleration` along y.

    An integrator that pairs a sample with the wrong instant's attitude climbs or sinks.
    """

    angle: float = 0.1
    acceleration: float = 2.0
    frequency: float = 1.0

    def __post_init__(self) -> None:
        checked("angle", self.angle)
        checked("acceleration", self.acceleration)
        require_positive(frequency=self.frequency)

    def kinematics(self, t: Array) -> Kinematics:
        pace = 2 * np.pi * self.frequency
        cos, sin = np.cos(pace * t), np.sin(pace * t)
        position = _columns(0, -self.acceleration / pace**2 * sin, 0)
        velocity = _columns(0, -self.acceleration / pace * cos, 0)
        acceleration = _columns(0, self.acceleration * sin, 0)
        attitude = Rotation.from_rotvec(_columns(self.angle * sin, 0, 0))
        rate = _columns(self.angle * pace * cos, 0, 0)
        return Kinematics(t, position, velocity, acceleration, attitude, rate)


def _columns(*columns: Array | float) -> Array:
    return np.column_stack(np.broadcast_arrays(*columns))
