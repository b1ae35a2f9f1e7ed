"""What every measurement model has in common."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import Array, checked, checked_covariance, checked_times, require_type
from fusion.state import BLOCKS, ERROR_SIZE, State, block_slice

_Self = TypeVar("_Self", bound="Measurement")


@dataclass(frozen=True)
class UpdateResult:
    """What the filter did with a measurement.

    `reason` is "accepted", "recovered" (taken after a run of outliers, with a wider covariance),
    "outlier", "too old" or "ahead of the IMU". `nis` is the normalised innovation squared.
    """

    accepted: bool
    reason: str
    nis: float


class Measurement(ABC):
    """One sample, or a series, of something that can be predicted from the state.

    A model of your own subclasses this and writes `predict`. The noise is either `sigma` (one
    number, one per component, one per sample, or samples × components) or `cov` (one matrix, or one
    per sample). Measurements with the same `name` count as one sensor in the gate's recovery rule.
    """

    _per_sample: tuple[str, ...] = ("t", "value", "cov")

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        self.name = name or type(self).__name__
        if np.ndim(t) == 0:
            self.t = checked("t", t).reshape(1)
            self.value = checked("value", np.atleast_1d(value), None)[None]
        else:
            self.t = checked_times("t", t)
            columns = np.asarray(value)[:, None] if np.ndim(value) == 1 else value
            self.value = checked("value", columns, len(self.t), None)
        self.t, self.value = self.t.copy(), self.value.copy()  # drivers reuse their buffers
        count, size = self.value.shape
        if sigma is not None and cov is None:
            noise = _sigma_to_cov(sigma, count, size)
        elif cov is not None and sigma is None:
            noise = checked_covariance("cov", cov, *((count,) if np.ndim(cov) == 3 else ()), size, size)
        else:
            raise ValueError(f"{self.name} needs its noise: give exactly one of sigma and cov.")
        self.cov = np.empty((count, size, size))
        self.cov[:] = noise

    @abstractmethod
    def predict(self, state: State) -> ArrayLike:
        """What the sensor would read in `state`, without noise."""

    def residual(self, measured: Array, predicted: Array) -> Array:
        """Measured minus predicted. Override it to wrap angles."""
        return measured - predicted

    def jacobian(self, state: State) -> Mapping[str, ArrayLike]:
        """The derivative of `predict` by state block; a block left out is zero.

        The default takes central differences. Override it for speed.
        """
        step = 1e-5
        columns = [
            self.residual(self._predicted(state.perturbed(e)), self._predicted(state.perturbed(-e)))
            for e in step * np.eye(ERROR_SIZE)
        ]
        matrix = np.column_stack(columns) / (2 * step)
        return {name: matrix[:, block] for name, block in BLOCKS.items()}

    def linearize(self, row: int, state: State) -> tuple[Array, Array]:
        """The residual of one sample in `state`, and the Jacobian as one matrix."""
        size = self.value.shape[1]
        residual = self.residual_in(row, state)
        matrix = np.zeros((size, ERROR_SIZE))
        for name, block in self.jacobian(state).items():
            matrix[:, block_slice(name)] = checked(
                f"{self.name}'s Jacobian", np.array(block, ndmin=2), size, 3
            )
        return residual, matrix

    def residual_in(self, row: int, state: State) -> Array:
        residual = self.residual(self.value[row], self._predicted(state))
        return checked("the residual", residual, self.value.shape[1])

    def _predicted(self, state: State) -> Array:
        predicted = np.array(self.predict(state), ndmin=1)
        return checked(f"{self.name}.predict(state)", predicted, self.value.shape[1])

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self: _Self, rows: int | slice | np.ndarray) -> _Self:
        picked = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        part = copy.copy(self)
        vars(part).update({name: getattr(self, name)[picked] for name in self._per_sample})
        return part

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {len(self)} samples)"


def check_measurement(measurement: object) -> None:
    require_type(
        "the measurement", measurement, Measurement, "For example: fusion.Position(t, xyz, sigma=2.0)."
    )


def _sigma_to_cov(sigma: ArrayLike, count: int, size: int) -> Array:
    spread = checked("sigma", sigma, *[None] * np.ndim(sigma))
    if (spread <= 0).any():
        raise ValueError(f"sigma holds {spread.min()}; expected standard deviations above zero.")
    if spread.shape == (count,) and count > 1:
        if count == size and np.ptp(spread) > 0:
            raise ValueError(
                f"sigma has {count} entries, which could be per sample or per component. "
                f"Give it shape ({count}, 1) or (1, {size})."
            )
        spread = spread[:, None]
    if spread.shape not in {(), (1,), (size,), (1, size), (count, 1), (count, size)}:
        raise ValueError(
            f"sigma has shape {spread.shape}; expected (), ({size},), ({count},) or ({count}, {size})."
        )
    return np.atleast_1d(spread)[..., None] ** 2 * np.eye(size)
