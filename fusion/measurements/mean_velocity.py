"""The measurement that a velocity prior makes, and the protocol that a prior follows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked, checked_starts, checked_times, require_type
from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.base import Measurement
from fusion.noise import PriorErrors
from fusion.state import State


def correlated_errors(errors: PriorErrors) -> tuple[AddedState, ...]:
    """A prior's states: its short-lived error in its own sigmas, its speed scale and its direction."""
    return (
        AddedState(np.zeros(3), 1.0, time=errors.correlation_time, nature="vector"),
        AddedState(0.0, errors.scale, time=errors.slow_time),
        AddedState(0.0, errors.direction, time=errors.slow_time),
    )


class MeanVelocity(Measurement):
    """The mean velocity from `start` to `end`, in the sensor's axes at `end`.

    The filter compares it with the displacement between the two times, so it may describe the last
    second and still come in on time. A prior sets `unfamiliar` where the motion is unlike its training.
    The errors are white, unless `errors` says how they persist; it is then fused just as a prior is.
    """

    kernel_model, observes = layout.MEAN_VELOCITY, layout.SEES_SPEED | layout.SEES_FORWARD_SPEED
    errors: PriorErrors | None = None
    spans_time = True

    def __init__(
        self,
        start: ArrayLike,
        end: ArrayLike,
        velocity: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
        unfamiliar: ArrayLike | None = None,
        errors: PriorErrors | None = None,
    ) -> None:
        if errors is not None:
            require_type("errors", errors, PriorErrors)
            self.kernel_model, self.errors = layout.PRIOR_VELOCITY, errors
        super().__init__(end, velocity, sigma, cov=cov, name=name)
        if self.dimension != 3:
            raise ValueError(f"velocity has {self.dimension} components; expected 3, in sensor axes.")
        self.packed_rows[:, layout.START] = checked_starts(start, self.t)
        if unfamiliar is not None:
            self.packed_rows[:, layout.UNFAMILIAR] = checked(
                "unfamiliar", np.array(unfamiliar, ndmin=1), len(self)
            )

    @classmethod
    def from_table(cls, table: Array, errors: PriorErrors) -> MeanVelocity:
        """Wrap a prior's rows that are laid out as `kernels.layout` says, neither checked nor copied."""
        intervals = cls.__new__(cls)
        intervals.name, intervals.dimension, intervals.packed_rows = "prior", 3, table
        intervals.kernel_model, intervals.errors = layout.PRIOR_VELOCITY, errors
        return intervals

    @property
    def states(self) -> Mapping[str, AddedState]:  # type: ignore[override]
        parts = (
            zip(("markov", "scale", "direction"), correlated_errors(self.errors), strict=True)
            if self.errors
            else ()
        )
        return {f"{self.name}.{part}": state for part, state in parts}

    @property
    def start(self) -> Array:
        return self.packed_rows[:, layout.START]

    @property
    def unfamiliar(self) -> np.ndarray:
        flags: np.ndarray = self.packed_rows[:, layout.UNFAMILIAR] != 0
        return flags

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
        joined = filled[0].with_table(np.concatenate([part.packed_rows for part in filled]))
        checked_times("the prior's t", joined.t)
        return joined


class PriorStream(Protocol):
    """One run of a prior, with whatever memory it needs."""

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        """Take the next block of raw samples, of any length, and return the intervals that end within it."""


@runtime_checkable
class VelocityPrior(Protocol):
    """Tells velocity from raw IMU samples. It holds no per-run state, so filters can share it."""

    def open(self) -> PriorStream: ...
