"""States that a measurement model adds to the filter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import checked

NATURES = ("plain", "vector", "position", "attitude")  # in the order of the kernels' constants
CHANNELS = ("gx", "gy", "gz", "ax", "ay", "az")


@dataclass(frozen=True, eq=False)
class AddedState:
    """One number, or a few, for the filter to estimate: a sensor's bias, say.

    value: where it starts.
    sigma: how far off that may be. None means unknown: the sensor's first sample sets it.
    walk: how fast it drifts, per √s.
    time: if finite, it returns to `value` over this many seconds, and `sigma` is its lasting spread.
    takes_jumps: when the sensor keeps disagreeing, blame this state and not the navigation.
    nature: "vector", "position" or "attitude" (a rotation vector) for three numbers that turn with the world.
    needs_fixes: wheels and priors do not change it; only sensors that see the world's frame do.
    awaits_fixes: until such a sensor has reported, it is taken to be exactly `value`.
    imu_terms: makes it an error of the IMU. For each number, the channel that reads too high, and the channel
        that the number multiplies: `("az", "az")` is a scale factor, and `("gx", "gy")` a misalignment.
    """

    value: ArrayLike = 0.0
    sigma: float | None = None
    walk: float = 0.0
    time: float = math.inf
    takes_jumps: bool = False
    nature: str = "plain"
    needs_fixes: bool = False
    imu_terms: Sequence[tuple[str, str]] = ()
    awaits_fixes: bool = False

    def __post_init__(self) -> None:
        checked("value", np.atleast_1d(self.value), None)
        if not (0 <= (self.sigma or 0.0) < math.inf and 0 <= self.walk < math.inf and self.time > 0):
            raise ValueError(
                f"sigma, walk and time are {self.sigma}, {self.walk} and {self.time}; expected finite "
                "numbers, zero or more, and a time above zero."
            )
        if self.sigma is None and self.time < math.inf:
            raise ValueError("a state that returns to its value needs a sigma, which is its spread.")
        if self.nature not in NATURES or (self.nature != "plain" and self.size != 3):
            raise ValueError(
                f"nature is {self.nature!r} for {self.size} numbers; expected 'plain', or for three numbers "
                f"one of {', '.join(NATURES[1:])}."
            )
        pairs = [len(pair) == 2 and set(pair) <= set(CHANNELS) for pair in self.imu_terms]
        if pairs and (len(pairs) != self.size or not all(pairs) or self.nature != "plain"):
            raise ValueError(f"imu_terms is {self.imu_terms}; expected a pair of {CHANNELS} for each number.")

    @property
    def size(self) -> int:
        return int(np.size(self.value))
