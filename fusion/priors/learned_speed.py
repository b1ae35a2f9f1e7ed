"""What a filter has learnt of a car's speed from its vibration. `kernels.learned_speed` learns it."""

import math
from dataclasses import dataclass, field

import numpy as np

from fusion.kernels import layout
from fusion.kernels.learned_speed import scored_line


@dataclass(frozen=True)
class LearnedSpeed:
    """Pass it to `EKF` as `learned_speed`, and the next drive starts warm. The IMU must not have moved."""

    content: bytes = field(default=bytes(layout.SPEED_MODEL.itemsize), repr=False)

    @property
    def record(self) -> np.ndarray:
        return np.frombuffer(self.content, layout.SPEED_MODEL, 1)

    @property
    def seconds(self) -> int:
        """Of aided driving that it has learnt from."""
        return int(self.record["labels"][0])

    @property
    def speed_range(self) -> tuple[float, float]:
        """The slowest and fastest of those speeds, in m/s."""
        slowest, fastest = self.record["speed_range"][0].tolist()
        return slowest, fastest

    @property
    def sigma(self) -> float:
        """Its error on speeds that it had not yet learnt, in m/s. Infinite while it is not to be used."""
        return math.sqrt(scored_line(self.record["moments"][0].copy())[2])

    def __str__(self) -> str:
        slowest, fastest = self.speed_range
        return f"{self.seconds} s at {slowest:.1f} to {fastest:.1f} m/s, good to {self.sigma:.2g} m/s"
