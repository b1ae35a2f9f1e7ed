"""Endless random routes for a pedestrian."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from sim.route import Leg

STAIRS = 0.6  # a rise of 17 cm on a tread of 28 cm


def stroll(rng: np.random.Generator, speed: float) -> Iterator[Leg]:
    """Always forward, with a corner every ten seconds or so and a stop after every third."""
    yield Leg(2.0)
    while True:
        for _ in range(3):
            yield Leg(rng.uniform(5, 11), speed * rng.uniform(0.92, 1.08), rng.normal(0, 0.05))
            yield _corner(rng, speed, rng.choice([-1, 1]) * rng.uniform(0.8, 1.8))
        yield Leg(rng.uniform(2, 4), speed)
        yield Leg(rng.uniform(2.5, 4))


def building(rng: np.random.Generator, speed: float) -> Iterator[Leg]:
    """Long corridors, corners, stairs, waits and changes of pace, with a few steps back or aside."""
    while True:
        pace = min(speed * rng.lognormal(0, 0.15), 2.0)
        bend = rng.normal(0, 0.8 if rng.random() < 0.2 else 0.04)
        yield Leg(min(rng.lognormal(2.2, 0.7), 60), pace, bend)
        event, side = rng.random(), rng.choice([-1, 1])
        if event < 0.5:
            yield _corner(rng, pace, side * rng.choice([0.5, 1, 1, 1, 2]) * rng.normal(np.pi / 2, 0.15))
        elif event < 0.68:
            yield Leg(rng.lognormal(1.2, 0.7))
            if rng.random() < 0.6:
                yield _turn_on_the_spot(rng, rng.uniform(-np.pi, np.pi))
        elif event < 0.76:
            for _ in range(rng.integers(1, 4)):
                yield Leg(rng.uniform(4, 8), rng.uniform(0.42, 0.58), slope=side * STAIRS)
                yield _corner(rng, 0.7, side * np.pi)
        elif event < 0.83:
            yield from _back_or_aside(rng, speed, longest=6)
        elif event < 0.86:
            yield Leg(rng.uniform(4, 15), rng.uniform(1.8, 3.2), bend, running=True)


def room(rng: np.random.Generator, speed: float) -> Iterator[Leg]:
    """From one spot to the next in a room a few metres wide, always turning."""
    half_width, pace = rng.uniform(1.5, 4), speed * rng.uniform(0.45, 1)
    running = rng.random() < 0.08
    if running:
        pace = rng.uniform(1.5, 2.3)
    place, facing = 0j, 1 + 0j
    while True:
        way = half_width * complex(*rng.uniform(-1, 1, 2)) - place
        if abs(way) < 1.2:
            continue
        bearing, now = cmath.phase(way / facing), pace * rng.uniform(0.85, 1.15)
        if not running and rng.random() < 0.12:
            legs = [Leg(rng.uniform(0.8, 4)), _turn_on_the_spot(rng, bearing), Leg(abs(way) / now, now)]
        elif abs(bearing) < 1.4:  # the arc that ends on the spot
            legs = [Leg(abs(way) / np.sinc(bearing / np.pi) / now, now, 2 * bearing, running=running)]
        else:
            turn = Leg(0.4 + abs(bearing) / rng.uniform(1.2, 2.2), 0.7 * now, bearing, running=running)
            legs = [turn, Leg(abs(way) / now, now, running=running)]
        for leg in legs:
            chord = leg.speed * leg.duration * np.sinc(leg.turn / (2 * np.pi))
            place += chord * facing * cmath.exp(0.5j * leg.turn)
            facing *= cmath.exp(1j * leg.turn)
        yield from legs


def meander(rng: np.random.Generator, speed: float) -> Iterator[Leg]:
    """Loops and figures of eight at an easy pace, with hardly a straight line."""
    pace, tightness, side = speed * rng.uniform(0.25, 0.9), rng.uniform(0.25, 0.9), rng.choice([-1, 1])
    while True:
        if rng.random() < 0.03:
            yield Leg(rng.uniform(1, 6))
        if rng.random() < 0.15:
            side = -side
        duration = rng.uniform(1, 3)
        now = pace * rng.lognormal(0, 0.15)
        yield Leg(duration, now, side * tightness * rng.uniform(-0.1, 1.4) * duration)


def drill(rng: np.random.Generator, speed: float) -> Iterator[Leg]:
    """As much backward and sideways as forward."""
    while True:
        yield Leg(rng.uniform(2, 8), speed * rng.uniform(0.5, 1.1), rng.normal(0, 0.7))
        yield from _back_or_aside(rng, speed, longest=12)


def _corner(rng: np.random.Generator, speed: float, angle: float) -> Leg:
    slowed = speed * (1 - rng.uniform(0.03, 0.13) * abs(angle))
    return Leg(0.5 + abs(angle) / rng.uniform(0.8, 1.8), slowed, angle)


def _turn_on_the_spot(rng: np.random.Generator, angle: float) -> Leg:
    return Leg(0.6 + abs(angle) / rng.uniform(1, 2.2), turn=angle)


def _back_or_aside(rng: np.random.Generator, speed: float, longest: float) -> Iterator[Leg]:
    direction = rng.choice([np.pi, np.pi, np.pi / 2, -np.pi / 2]) + rng.normal(0, 0.12)
    pace = speed * rng.uniform(0.7, 1.2) * (0.5 + 0.2 * abs(math.cos(direction)))
    yield Leg(rng.uniform(0.4, 1.5))
    yield Leg(rng.uniform(2, longest), pace, rng.normal(0, 0.3), direction)
    yield Leg(rng.uniform(0.4, 1.5))


ROUTES = {"stroll": stroll, "building": building, "room": room, "meander": meander, "drill": drill}
