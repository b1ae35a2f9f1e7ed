"""Routes over the ground, as legs of steady motion that fade into one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.integrate import cumulative_trapezoid

from fusion._checks import Array, checked
from sim.limits import require_non_negative, require_positive, require_size
from sim.signals import knots, smooth_step


@dataclass(frozen=True)
class Leg:
    """`duration` seconds at a horizontal `speed`, turning left by `turn` in all. Speed 0 is on the spot."""

    duration: float
    speed: float = 0.0
    turn: float = 0.0
    direction: float = 0.0  # of travel, left of the way faced: π is backward, ±π/2 sideways
    slope: float = 0.0  # rise over run; a pedestrian takes more than ±0.25 as stairs
    running: bool = False

    def __post_init__(self) -> None:
        require_positive(duration=self.duration)
        require_non_negative(speed=self.speed)
        checked("(turn, direction, slope)", (self.turn, self.direction, self.slope), 3)


class Course:
    """Legs on an even grid `t`, each change spread over `fade` seconds. Vectors are 3 × N."""

    def __init__(self, legs: Sequence[Leg], rate: float, fade: float) -> None:
        if not legs:
            raise ValueError("the route is empty; give at least one Leg.")
        ends = np.cumsum([leg.duration for leg in legs])
        self.duration = float(ends[-1])
        self.t = t = knots(self.duration, rate)
        edges = [-np.inf, *ends[:-1], np.inf]
        # For each leg, the rows that it touches and its share of each. The shares add up to 1.
        self.shares: list[tuple[slice, Array]] = []
        for start, end in pairwise(edges):
            rows = slice(*np.searchsorted(t, [start - fade / 2, end + fade / 2]))
            share = smooth_step((t[rows] - start) / fade + 0.5) - smooth_step((t[rows] - end) / fade + 0.5)
            self.shares.append((rows, share))
        self.velocity = self.blend(  # forward, left, up
            [leg.speed * np.array([np.cos(leg.direction), np.sin(leg.direction), leg.slope]) for leg in legs]
        )
        (self.turn_rate,) = self.blend([[leg.turn / leg.duration] for leg in legs])

    def blend(self, values: Sequence[Sequence[float] | Array]) -> Array:
        """From some numbers for each leg, those numbers at each time."""
        blended = np.zeros((len(values[0]), len(self.t)))
        for value, (rows, share) in zip(values, self.shares, strict=True):
            blended[:, rows] += np.outer(value, share)
        return blended

    def integral(self, values: Array) -> Array:
        return cumulative_trapezoid(values, dx=self.t[1], initial=0)


def first_legs(legs: Iterable[Leg], duration: float) -> list[Leg]:
    """The first `duration` seconds of a route, which may be endless."""
    require_size(duration, 1.0)
    kept: list[Leg] = []
    for leg in legs:
        if leg.duration >= duration:
            return [*kept, replace(leg, duration=duration, turn=leg.turn * duration / leg.duration)]
        kept.append(leg)
        duration -= leg.duration
    return kept
