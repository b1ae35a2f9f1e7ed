"""A multirotor, whose attitude follows from its path."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import checked
from fusion.noise import GRAVITY
from sim import quaternions
from sim.limits import require_non_negative
from sim.motion import Motion
from sim.signals import Seed, knots, roam, smooth_noise, smooth_step, streams
from sim.spline import Spline

_RATE = 100.0  # poses a second
_EDDIES = ((1.0, 0.33), (4.0, 0.52), (16.0, 0.79))  # s, and speeds that grow as their cube root


class Multirotor(Spline):
    """Flies the positions and heading of `path`, tilted as thrust along z and rotor drag demand.

    In the rotors' plane the accelerometers read −`drag` (1/s) times the velocity through the air. Gusts
    of `gusts` m/s along the ground add to the `wind`.
    """

    def __init__(
        self,
        path: Motion,
        duration: float | None = None,
        drag: float = 0.4,
        wind: ArrayLike = (0, 0, 0),
        gusts: float = 0.0,
        seed: Seed = 0,
    ) -> None:
        require_non_negative(drag=drag, gusts=gusts)
        duration = path.duration(duration)
        flown = path.at(path.start + np.linspace(0, duration, len(knots(duration, _RATE))))
        (rng,) = streams(seed, 1, "gusts")
        eddies = sum(share * smooth_noise(rng, len(flown.t), time * _RATE, 3) for time, share in _EDDIES)
        air = checked("wind", wind, 3) + gusts * np.transpose(eddies) * (1, 1, 0)
        # Drag in the rotors' plane is drag in all directions less a part along z, which thrust absorbs.
        thrust = flown.acceleration + [0, 0, GRAVITY] + drag * (flown.velocity - air)
        falling = thrust[:, 2] < 0.05 * GRAVITY
        if falling.any():
            raise ValueError(
                f"at {flown.t[falling.argmax()]:.2f} s the path falls about as fast as gravity pulls, or "
                "faster; upright rotors cannot follow. Give a gentler path."
            )
        x, y, z = thrust.T / np.linalg.norm(thrust, axis=1)
        nose = flown.attitude.apply([1, 0, 0])
        heading = quaternions.about_z(np.arctan2(nose[:, 1], nose[:, 0]))
        attitude = quaternions.product(np.array([-y, x, 0 * z, 1 + z]), heading)
        super().__init__(flown.t, flown.position, Rotation.from_quat(attitude.T))
        self.labels = {"platform": "drone", "placement": "fixed"}


def roaming_path(duration: float, rng: np.random.Generator) -> Spline:
    t = knots(duration, 10.0)
    clock = np.cumsum(smooth_step((t - 2) / 4)) / 10
    position = rng.uniform(1, 2.5) * (roam(rng, clock, 3.0) + roam(rng, clock, 1.0) / 5) * [[1], [1], [0.25]]
    heading = quaternions.about_z(0.3 * roam(rng, clock, 4.0)[0])
    return Spline(t, position.T - position[:, 0], Rotation.from_quat(heading.T))
