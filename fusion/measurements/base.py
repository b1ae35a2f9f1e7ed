"""What every measurement model has in common."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, checked_covariance, checked_times, require_type
from fusion.kernels.layout import IN_PYTHON, KIND, LONGEST_DELAY, SHORTEST_DELAY, SIZE, START, TIME, VALUE
from fusion.measurements.added_state import AddedState
from fusion.state import BLOCKS, ERROR_SIZE, State, block_slice

_Self = TypeVar("_Self", bound="Measurement")

_DELAY_WALK = 2e-4  # s/√s; two quartz clocks part by some 10 ms in an hour
_NO_PARAMETERS = (0.0,) * (VALUE - SIZE - 1)


class UpdateResult(NamedTuple):
    """What the filter did with a measurement; docs/measurements.md explains each `reason`.

    `nis` is the normalised innovation squared.
    """

    accepted: bool
    reason: str
    nis: float


class Measurement(ABC):
    """One sample, or a series, of something that can be predicted from the state.

    A model of your own subclasses this and writes `predict`. The noise is either `sigma` (one
    number, one per component, one per sample, or samples × components) or `cov` (one matrix, or one
    per sample). Measurements with the same `name` count as one sensor, in the gate and in statistics.
    `states` names any states that the model adds to the filter; it reads them from `state.added`.

    `delay` is how many seconds late the stamps are. With `delay_sigma`, the filter learns it from there on.
    """

    states: Mapping[str, AddedState] = {}
    kernel_model = IN_PYTHON
    observes = 0  # a built-in model's flags of `kernels.layout`
    is_receiver = False  # of GNSS
    spans_time = False  # each sample has a start too
    stamp_delay: AddedState | None = None
    packed_rows: Array  # a row per sample, as the kernels take it

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
        delay: float | None = None,
        delay_sigma: float | None = None,
    ) -> None:
        self.name = name or type(self).__name__
        if delay is not None or delay_sigma is not None:
            self.stamp_delay = delay_state(delay or 0.0, delay_sigma or 0.0)
        if cov is None and isinstance(t, float) and self._fill_plainly(t, value, sigma):
            return
        if np.ndim(t) == 0:
            times, values = checked("t", t).reshape(1), checked("value", np.atleast_1d(value), None)[None]
        else:
            times = checked_times("t", t)
            columns = np.asarray(value)[:, None] if np.ndim(value) == 1 else value
            values = checked("value", columns, len(times), None)
        count, size = values.shape
        if sigma is not None and cov is None:
            noise = _sigma_to_cov(sigma, count, size)
        elif cov is not None and sigma is None:
            noise = checked_covariance("cov", cov, *((count,) if np.ndim(cov) == 3 else ()), size, size)
        else:
            raise ValueError(f"{self.name} needs its noise: give exactly one of sigma and cov.")
        self.dimension, self.packed_rows = size, np.zeros((count, VALUE + size + size * size))
        self.packed_rows[:, KIND], self.packed_rows[:, SIZE] = self.kernel_model, size
        self.t, self.value, self.cov = times, values, noise

    def _fill_plainly(self, t: float, value: Any, sigma: Any) -> bool:
        """A live loop's usual sample, in a tenth of the time. False leaves it to the full checks."""
        if not isinstance(sigma, float | int) or sigma <= 0:
            return False
        try:
            values = (
                value.tolist()
                if type(value) is np.ndarray
                else [value]
                if isinstance(value, float)
                else value
            )
            size, variance = len(values), sigma * sigma
            if not (size and math.isfinite(t + variance + sum(values))):
                return False
            row = [t, self.kernel_model, size, *_NO_PARAMETERS, *values, *[0.0] * (size * size)]
            row[VALUE + size :: size + 1] = [variance] * size
            self.dimension, self.packed_rows = size, np.array(row, np.float64)[None]
        except (TypeError, ValueError):
            return False
        return True

    @property
    def t(self) -> Array:
        return self.packed_rows[:, TIME]

    @t.setter
    def t(self, t: ArrayLike) -> None:
        self.t[:] = t

    @property
    def value(self) -> Array:
        return self.packed_rows[:, VALUE : VALUE + self.dimension]

    @value.setter
    def value(self, value: ArrayLike) -> None:
        self.value[:] = value

    @property
    def cov(self) -> Array:
        return self.packed_rows[:, VALUE + self.dimension :].reshape(-1, self.dimension, self.dimension)

    @cov.setter
    def cov(self, cov: ArrayLike) -> None:
        self.cov[:] = cov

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
            self.residual(*(self._predicted(self.perturbed(state, error)) for error in (e, -e)))
            for e in step * np.eye(self.error_size)
        ]
        matrix = np.column_stack(columns) / (2 * step)
        return {name: matrix[:, block] for name, block in self.jacobian_blocks.items()}

    @property
    def jacobian_blocks(self) -> Mapping[str, slice]:
        """The columns of `linearize`'s matrix: the filter's own states, then the model's."""
        blocks, first = dict(BLOCKS), ERROR_SIZE
        for name, added in self.states.items():
            blocks[name], first = slice(first, first + added.size), first + added.size
        return blocks

    @property
    def error_size(self) -> int:
        return ERROR_SIZE + sum(added.size for added in self.states.values())

    def perturbed(self, state: State, error: Array) -> State:
        """`State.perturbed`, for an error that covers all of `jacobian_blocks`."""
        moved = state.perturbed(error[:ERROR_SIZE])
        if self.states:
            moved.added = added = dict(state.added)
            for name, spec in self.states.items():
                step = error[self.jacobian_blocks[name]]
                if spec.nature == "attitude":
                    added[name] = (Rotation.from_rotvec(step) * Rotation.from_rotvec(added[name])).as_rotvec()
                else:
                    added[name] = added[name] + step
        return moved

    def linearize(self, row: int, state: State) -> tuple[Array, Array]:
        """The residual of one sample in `state`, and the Jacobian as one matrix."""
        residual, blocks = self.residual_in(row, state), self.jacobian_blocks
        matrix = np.zeros((self.dimension, self.error_size))
        for name, block in self.jacobian(state).items():
            columns = matrix[:, block_slice(name, blocks)]
            columns[:] = checked(f"{self.name}'s Jacobian", np.array(block, ndmin=2), *columns.shape)
        return residual, matrix

    def residual_in(self, row: int, state: State) -> Array:
        return checked("the residual", self.residual(self.value[row], self._predicted(state)), self.dimension)

    def _predicted(self, state: State) -> Array:
        return checked(f"{self.name}.predict(state)", np.array(self.predict(state), ndmin=1), self.dimension)

    def with_table(self: _Self, table: Array) -> _Self:
        part = copy.copy(self)
        part.packed_rows = table
        return part

    def shifted(self: _Self, seconds: float) -> _Self:
        """A copy whose stamps are that much later."""
        table = self.packed_rows.copy()
        table[:, [TIME, START] if self.spans_time else TIME] += seconds
        return self.with_table(table)

    def __len__(self) -> int:
        return len(self.packed_rows)

    def __getitem__(self: _Self, rows: int | slice | np.ndarray) -> _Self:
        return self.with_table(
            self.packed_rows[rows if isinstance(rows, slice) else np.atleast_1d(rows)].copy()
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {len(self)} samples)"


def delay_state(delay: float, sigma: float) -> AddedState | None:
    if not (SHORTEST_DELAY <= delay <= LONGEST_DELAY and 0 <= sigma <= LONGEST_DELAY):
        raise ValueError(
            f"delay is {delay} and delay_sigma {sigma}; expected {SHORTEST_DELAY:g} to {LONGEST_DELAY:g} s, "
            f"and 0 to {LONGEST_DELAY:g} s. Subtract a larger offset from the stamps."
        )
    return AddedState(delay, sigma, _DELAY_WALK * bool(sigma)) if delay or sigma else None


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
