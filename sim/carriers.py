"""Motions that carry another: a lift or an escalator, and the Earth itself."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked
from fusion.geodesy import checked_origin, to_geodetic, to_local
from sim.limits import require_positive
from sim.motion import Kinematics, Motion
from sim.signals import grid
from sim.spline import Spline

_EARTH_RATE = 7.292115e-5  # rad/s


class Ride(Motion):
    """`motion` on a floor that sets off at `start`, reaches `velocity` in `ramp` s, and brakes at `end`.

    A lift is (0, 0, 1.5) m/s, and an escalator (0.45, 0, 0.25).
    """

    def __init__(
        self, motion: Motion, start: float, end: float, velocity: ArrayLike, ramp: float = 2.0
    ) -> None:
        require_positive(ramp=ramp, duration=end - start)
        self._motion, self._spell, self._ramp = motion, (start, end), ramp
        self._velocity = checked("velocity", velocity, 3)
        self.start, self.end, self.labels = motion.start, motion.end, motion.labels

    def kinematics(self, t: Array) -> Kinematics:
        own, (start, end) = self._motion.kinematics(t), self._spell
        moved, speed, push = (self._set_off(t - start) - self._set_off(t - end))[..., None] * self._velocity
        return replace(
            own,
            position=own.position + moved,
            velocity=own.velocity + speed,
            acceleration=own.acceleration + push,
        )

    def _set_off(self, t: Array) -> Array:
        """Distance, speed and acceleration, on the way to a speed of 1."""
        u = (t / self._ramp).clip(0, 1)
        distance = self._ramp * u**3 * (1 - u / 2) + (t - self._ramp).clip(0)
        return np.array([distance, u * u * (3 - 2 * u), 6 * u * (1 - u) / self._ramp])


class OnEarth(Spline):
    """`motion`, bent to follow the WGS 84 ellipsoid from `origin`, so that its z becomes height.

    The IMU then feels the Earth's rotation and its local gravity. Truth is in metres east, north and up of
    the origin, so far away the ground lies well below z = 0. The motion is sampled at `rate`.
    """

    def __init__(self, motion: Motion, origin: ArrayLike, duration: float | None = None, rate: float = 50.0):
        self.origin = latitude, longitude, height = checked_origin(origin)
        flat = motion.at(motion.start + grid(motion.duration(duration), rate))
        places = to_geodetic(flat.position * (1, 1, 0), self.origin)
        places[:, 2] = height + flat.position[:, 2]
        up = self._up(places)
        lean = np.cross((0, 0, 1), up) / np.sinc(np.arccos(up[:, 2:].clip(max=1)) / np.pi)
        super().__init__(flat.t, to_local(places, self.origin), Rotation.from_rotvec(lean) * flat.attitude)
        place = {"origin_lat_deg": latitude, "origin_lon_deg": longitude, "origin_height": height}
        self.labels = {**motion.labels, **{key: repr(value) for key, value in place.items()}}

    def felt(self, exact: Kinematics, gravity: float) -> tuple[Array, Array]:
        places, latitude = to_geodetic(exact.position, self.origin), np.radians(self.origin[0])
        spin = _EARTH_RATE * np.array([0.0, np.cos(latitude), np.sin(latitude)])
        square = np.sin(np.radians(places[:, :1])) ** 2
        # The international formula of 1980, with the free-air gradient.
        local = 9.780327 * (1 + 0.0052790414 * square + 0.0000232718 * square**2) - 3.086e-6 * places[:, 2:]
        force = exact.acceleration + 2 * np.cross(spin, exact.velocity) + local * self._up(places)
        to_sensor = exact.attitude.inv()
        return exact.angular_rate + to_sensor.apply(spin), to_sensor.apply(force)

    def _up(self, places: Array) -> Array:
        higher = places + np.array([0, 0, 1e3])
        return (to_local(higher, self.origin) - to_local(places, self.origin)) / 1e3
