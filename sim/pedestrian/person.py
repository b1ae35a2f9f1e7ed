"""What sets one walker apart from another."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sim.limits import require_non_negative, require_positive
from sim.signals import Seed, streams


@dataclass(frozen=True)
class Person:
    """The defaults are a typical adult. `bounce`, `surge`, `sway` and `swing` are factors on typical."""

    speed: float = 1.25  # m/s, the pace of choice
    cadence: float = 1.9  # steps a second at 1.3 m/s; a tall person takes fewer, longer ones
    bounce: float = 1.0  # up and down
    surge: float = 1.0  # fore and aft
    sway: float = 1.0  # side to side
    swing: float = 1.0  # rotation of limbs and trunk
    quirk: float = 0.1  # how far each harmonic strays from the measured pattern, relatively and in rad
    name: str = "typical"

    def __post_init__(self) -> None:
        require_positive(speed=self.speed, cadence=self.cadence)
        require_non_negative(
            bounce=self.bounce, surge=self.surge, sway=self.sway, swing=self.swing, quirk=self.quirk
        )

    @staticmethod
    def random(seed: Seed) -> Person:
        (rng,) = streams(seed, 1, "person")
        factors = np.exp(rng.normal(0, [0.13, 0.06, 0.2, 0.3, 0.3, 0.3])).tolist()
        speed, cadence, bounce, surge, sway, swing = factors
        quirk, name = rng.uniform(0.15, 0.4), f"person{rng.integers(10**6):06}"
        return Person(1.2 * speed, 1.9 * cadence, bounce, surge, sway, swing, quirk, name)
