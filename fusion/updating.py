"""Applying measurements to a filter's memory."""

import math
from functools import cache

import numpy as np
from scipy.special import chdtri

from fusion import anchoring
from fusion.anchoring import Hypothesis
from fusion.arrays import Array
from fusion.kernels import history, kalman, mean_velocity, memory
from fusion.measurements.base import Measurement, UpdateResult
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.state import ERROR_SIZE, State

_REASONS = ("accepted", "recovered", "outlier", "too old", "ahead of the IMU")  # by the kernels' outcome
_NO_CHANGE = np.zeros((9, ERROR_SIZE))


@cache
def nis_threshold(probability: float, size: int) -> float:
    return float(chdtri(size, 1.0 - probability))


def result_of(outcome: int, nis: float = math.nan) -> UpdateResult:
    return UpdateResult(outcome <= memory.RECOVERED, _REASONS[outcome], nis)


class Updater:
    """A filter's memory, as one copy or, while its heading is sought, several: the best comes first."""

    def __init__(self, core: np.ndarray, gate: float, own_frame: bool) -> None:
        self.copies = [Hypothesis(core)]
        self.anchored = self.oriented = False
        self.origin_moves: list[tuple[float, Array]] = []
        self._gate = gate
        self._own_frame = own_frame
        self._loose_axes = np.full(3, own_frame)

    def update(self, measurement: Measurement, row: int) -> UpdateResult:
        t = float(measurement.t[row])
        earliest = measurement.start[row] if isinstance(measurement, MeanVelocity) else t
        leader = self.copies[0].core
        if outcome := history.out_of_reach(leader, earliest, t):
            return result_of(outcome)
        # Users' code runs before anything is changed, so an error in it leaves the filter as it was.
        models = [_linearize(copy.core, measurement, row) for copy in self.copies]
        if (not self.anchored or self._loose_axes.any()) and self._anchor(measurement, row, *models[0][:2]):
            models = [_linearize(copy.core, measurement, row) for copy in self.copies]

        threshold = nis_threshold(self._gate, measurement.value.shape[1])
        results = {}
        for copy, (residual, jacobian, change) in zip(self.copies, models, strict=True):
            if (gate := copy.gates.get(measurement.name)) is None:
                gate = copy.gates[measurement.name] = np.zeros(2)
            outcome, nis, log_det = kalman.update(
                copy.core, jacobian, change, residual, measurement.cov[row], threshold, gate
            )
            copy.cost += min(nis, threshold) + log_det
            results[id(copy)] = result_of(outcome, nis)
        if len(self.copies) > 1:
            self.copies = anchoring.survivors(self.copies)
        return results[id(self.copies[0])]

    def _anchor(self, measurement: Measurement, row: int, residual: Array, jacobian: Array) -> bool:
        """Adopt as much of the measurement's frame as it reveals. Returns whether the state moved."""
        if isinstance(measurement, MeanVelocity):
            return False
        pinned = anchoring.pinned_axes(jacobian)
        self.anchored |= bool(pinned[:2].any())
        split = False
        if not self.oriented:
            state, _ = _state_at(self.copies[0].core, float(measurement.t[row]))
            self.oriented = self.anchored or anchoring.sees_heading(measurement, row, state, residual)
            if split := self.oriented and self._own_frame:
                self.copies = anchoring.split_by_heading(self.copies[0])
        axes = pinned & self._loose_axes
        if axes.any():
            self._loose_axes &= ~axes
            for copy in reversed(self.copies):  # the leader's shift is the one to keep
                residual, jacobian, _ = _linearize(copy.core, measurement, row)
                shift = anchoring.move_origin(copy.core, axes, jacobian, residual, measurement.cov[row])
            self.origin_moves.append((float(self.copies[0].core["t"][0]), shift))
        return split or bool(axes.any())


def _state_at(core: np.ndarray, t: float) -> tuple[State, Array]:
    vector, change = history.state_at(core, t)
    return State.from_vector(t, vector), change


def _linearize(core: np.ndarray, measurement: Measurement, row: int) -> tuple[Array, Array, Array]:
    """The residual, the Jacobian at the measurement's time, and Φ − I from now to then."""
    t = float(measurement.t[row])
    if isinstance(measurement, MeanVelocity):
        predicted, jacobian = mean_velocity.linearize(core, measurement.start[row], t)
        return measurement.value[row] - predicted, jacobian[:, :ERROR_SIZE].copy(), _NO_CHANGE
    state, change = _state_at(core, t)
    return *measurement.linearize(row, state), change
