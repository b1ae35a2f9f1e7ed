"""What sets one walker apart, and how a measured pattern changes with them, the pace and the step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusion._checks import Array
from sim.limits import require_non_negative, require_positive
from sim.pedestrian.harmonics import FORWARD, LEFT, ORDERS, PITCH, ROLL, UP, YAW, Pattern
from sim.pedestrian.placements import Placement
from sim.route import Leg
from sim.signals import Seed, streams

TREAD = 0.28  # m
_SHUFFLE = 0.4  # m/s, the walk that takes as much stepping as a turn on the spot
_GROWTH = np.array([1.1, 0.5, 1.1, 0.7, 0.9, 0.5])  # each channel grows as this power of the pace
_STEP = 1  # the column of the step's frequency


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


class Steps(NamedTuple):
    """The gait of one leg of a route."""

    cadence: float  # steps a second
    displacement: np.ndarray  # 6 × 8 complex harmonics, in m and rad
    irregular: Array  # 6, in m/s² and rad/s


class Gait:
    """One person's gait, as a device feels it in one place."""

    def __init__(self, person: Person, placement: Placement, rng: np.random.Generator) -> None:
        self._person, self._rolls, self._rng = person, placement.rolls, rng
        self.side = rng.choice([-1, 1])  # −1 mirrors the patterns, for the other hand or pocket
        self._walking = self._personal(placement.walking[rng.integers(len(placement.walking))])
        self._running = self._personal(placement.running)

    def steps(self, leg: Leg) -> Steps:
        cadence, pace = self._cadence_and_pace(leg)
        pattern = self._running if leg.running else self._walking
        # Past a brisk walk the knees and arms absorb what longer steps would add.
        effort = math.tanh(pace / 1.8) / math.tanh(pattern.speed / 1.8)
        if leg.running:
            effort **= 0.4
        _, harmonics, irregular = pattern.scaled(effort**_GROWTH)
        if not leg.running:
            harmonics[UP, _STEP] *= effort**0.9  # vaulting over a stiff leg: as the square of the pace in all
        if leg.speed == 0:
            harmonics[[FORWARD, PITCH]] *= 0.3
        elif self._takes_stairs(leg):
            harmonics = _on_stairs(harmonics, up=leg.slope > 0)
        along = harmonics.copy()
        if math.cos(leg.direction) < 0:  # close to walking forward, played in reverse
            along = along.conj()
            along[ROLL:] *= -1
        aside = math.sin(leg.direction)
        if aside**2 > 1e-6 and not self._rolls:
            along += aside**2 * (_sideways(harmonics, leg.speed, math.copysign(1, aside)) - along)
        turning = 1j * np.pi * cadence * ORDERS
        displacement = np.vstack([along[:ROLL] / turning**2, along[ROLL:] / turning])
        return Steps(cadence, displacement * self._strays(self._person.quirk / 3), irregular)

    def _takes_stairs(self, leg: Leg) -> bool:
        return abs(leg.slope) > 0.25 and not self._rolls

    def _cadence_and_pace(self, leg: Leg) -> tuple[float, float]:
        """Steps a second, and the speed of the level, forward walk that is as vigorous."""
        usual = self._person.cadence
        if leg.running:
            return usual * 1.44 * (max(leg.speed, 1) / 1.75) ** 0.1, leg.speed
        if leg.speed > 0 and self._takes_stairs(leg):
            return min(max(leg.speed / TREAD, 0.5), 4), 2.2 * leg.speed
        # Steps are shorter backward, and sideways only every other one gains ground.
        pace = leg.speed * (1 + 0.6 * math.sin(leg.direction) ** 2 + 0.2 * max(-math.cos(leg.direction), 0))
        if abs(leg.turn) > 0.2 * leg.duration:
            pace = max(pace, _SHUFFLE)
        return usual * (max(pace, _SHUFFLE) / 1.3) ** 0.33, pace

    def _personal(self, pattern: Pattern) -> Pattern:
        person = self._person
        gains = np.array([person.surge, person.sway, person.bounce, *[person.swing] * 3])
        speed, harmonics, irregular = pattern.scaled(gains)
        harmonics *= self._strays(person.quirk)
        harmonics[[LEFT, ROLL, YAW]] *= self.side
        return Pattern(speed, harmonics, irregular * self._rng.lognormal(0, person.quirk))

    def _strays(self, spread: float) -> np.ndarray:
        """Random factors on the harmonics. The higher ones keep their phase less well."""
        size, phase = spread * self._rng.standard_normal((2, 6, len(ORDERS)))
        size[UP, _STEP] *= 0.3  # `Person.bounce` has this spread already
        phase[UP, _STEP] = 0
        return np.exp(size + 1j * phase * np.maximum(ORDERS / 2, 1))


def _on_stairs(harmonics: np.ndarray, up: bool) -> np.ndarray:
    """Short treads leave less surge. Going up the thigh lifts further; going down each step lands hard."""
    gains = np.array([0.6, 1.1, 1.0, 1.2, 1.3, 0.8] if up else [0.6, 1.1, 1.4, 1.2, 0.8, 0.8])
    return harmonics * gains[:, None] * np.where(ORDERS > 2, 0.7 if up else 1.3, 1)


def _sideways(harmonics: np.ndarray, speed: float, side: float) -> np.ndarray:
    """Step and close. The body is lowest and fastest once a stride, when the feet are furthest apart."""
    steps = harmonics * np.array([0.3, 0.3, 0.6, 0.7, 0.25, 0.5])[:, None]
    steps[LEFT, _STEP] += 0.6j * side * abs(harmonics[FORWARD, _STEP])
    steps[LEFT, 0] += 2.2j * side * speed
    steps[UP, 0] += 1.2 * speed
    steps[ROLL, 0] += 0.3 * side * harmonics[PITCH, 0]
    return steps
