"""A vehicle on wheels that do not slip."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from sim import quaternions
from sim.limits import require_non_negative, require_positive
from sim.route import Course, Leg
from sim.signals import Seed, smooth_noise, streams
from sim.spline import Spline

_RATE = 50.0  # poses a second


class Vehicle(Spline):
    """A sensor over the rear axle, with x forward and z up, that sets off along x and follows `route`.

    Each change of speed or steering takes `response` seconds. The body leans by `lean` rad per m/s², and
    at speed the road shakes it by `roughness` metres. With both at 0 it moves exactly along its x axis.
    A leg with `direction` π reverses.
    """

    def __init__(
        self,
        route: Sequence[Leg],
        response: float = 4.0,
        lean: float = 0.005,
        roughness: float = 0.003,
        seed: Seed = 0,
    ) -> None:
        require_positive(response=response)
        require_non_negative(lean=lean, roughness=roughness)
        for leg in route:
            if abs(np.sin(leg.direction)) > 1e-3:
                raise ValueError(f"a leg has direction {leg.direction}; wheels roll forward (0) or back (π).")
        course = Course(route, _RATE, fade=response)
        speed = course.velocity[0]
        (grade,) = course.blend([[leg.slope * np.cos(leg.direction)] for leg in route])
        facing = quaternions.about_z(course.integral(course.turn_rate))
        position = course.integral(quaternions.rotate(facing, np.array([speed, 0 * speed, grade * speed])))

        (rng,) = streams(seed, 1)
        heave, rock, nod = roughness * np.tanh(speed / 5) * smooth_noise(rng, len(speed), 0.2 * _RATE, 3)
        position[2] += heave
        roll = lean * speed * course.turn_rate + rock  # a bump under one wheel, a metre or so out
        pitch = -np.arctan(grade) - lean * np.gradient(speed) * _RATE + nod / 2
        attitude = quaternions.product(facing, quaternions.exp(np.array([roll, pitch, 0 * speed])))
        super().__init__(course.t, position.T, Rotation.from_quat(attitude.T))
        self.end = course.duration
        self.labels = {"platform": "car", "placement": "fixed"}


def town(rng: np.random.Generator) -> Iterator[Leg]:
    """An endless drive from junction to junction."""
    yield Leg(4.0)
    while True:
        yield Leg(4.0, 5.0)
        for _ in range(rng.integers(1, 4)):
            yield Leg(rng.uniform(5, 12), rng.uniform(8, 12), rng.normal(0, 0.25), slope=rng.normal(0, 0.02))
        yield Leg(4.0, 5.0)
        if rng.random() < 0.65:
            yield Leg(rng.uniform(4, 6), rng.uniform(4, 6), rng.choice([-1, 1]) * np.pi / 2)
        else:
            yield Leg(rng.uniform(6, 15))
