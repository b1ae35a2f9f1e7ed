"""The measurement that a velocity prior makes, and the protocol that a prior follows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import Array, checked
from fusion.measurements.base import Measurement
from fusion.state import State


class MeanVelocity(Measurement):
    """The mean velocity from `start` to `end`, in the sensor's axes at `end`.

    The filter compares it with the displacement between the two times, so it may describe the last
    second and still come in on time.
    """

    _per_sample = (*Measurement._per_sample, "start")

    def __init__(
        self,
        start: ArrayLike,
        end: ArrayLike,
        velocity: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(end, velocity, sigma, cov=cov, name=name)
        self.start = checked("start", np.array(start, ndmin=1), len(self.t))
        if self.value.shape[1] != 3:
            raise ValueError(f"velocity has {self.value.shape[1]} components; expected 3, in sensor axes.")
        if (empty := self.start >= self.t).any():
            i = empty.argmax()
            raise ValueError(f"an interval runs from {self.start[i]} to {self.t[i]}; expected start < end.")

    @property
    def end(self) -> Array:
        return self.t

    @property
    def velocity(self) -> Array:
        return self.value

    def predict(self, state: State) -> Array:
        """The reading at constant velocity. The filter also adds the changes that the IMU felt."""
        velocity_b: Array = state.attitude.apply(state.velocity, inverse=True)
        return velocity_b

    @staticmethod
    def join(parts: Sequence[MeanVelocity | None]) -> MeanVelocity | None:
        """One series from consecutive ones, or None if they hold nothing."""
        filled = [part for part in parts if part]
        if len(filled) <= 1:
            return filled[0] if filled else None
        start, end, velocity, cov = (
            np.concatenate([getattr(part, name) for part in filled])
            for name in ("start", "t", "value", "cov")
        )
        return MeanVelocity(start, end, velocity, cov=cov)


class PriorStream(Protocol):
    """One run of a prior, with whatever memory it needs."""

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        """Take the next block of raw samples, of any length, and return the intervals that end within it."""


@runtime_checkable
class VelocityPrior(Protocol):
    """Tells velocity from raw IMU samples. It holds no per-run state, so filters can share it."""

    def open(self) -> PriorStream: ...


def packed(intervals: MeanVelocity | None) -> tuple[Array, Array, Array, Array]:
    """Intervals as the kernels take them, with the symmetric root of each covariance."""
    if intervals is None:
        return np.empty(0), np.empty(0), np.empty((0, 3)), np.empty((0, 3, 3))
    variances, axes = np.linalg.eigh(intervals.cov)
    root = (axes * np.sqrt(np.abs(variances))[:, None]) @ axes.swapaxes(1, 2)
    return intervals.start, intervals.end, intervals.velocity, root
