"""Raw samples in, a network's input out: evenly spaced, and levelled by a causal attitude filter.

The attitude filter is separate from the EKF, so a network never reads the state that it corrects.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from vqf import VQF

from fusion._checks import Array, to_wxyz
from fusion.kernels.frontend import CARRY_SIZE, average_cells, blend_attitudes, level_cells
from fusion.kernels.tuning import LONG_GAP
from fusion.priors.memories import Memory
from fusion.recording import Recording

Features = NDArray[np.float32]
Attitudes = tuple[Array, Array]  # times, and quaternions (w, x, y, z)
FRAMES = ("level", "body")


@dataclass(frozen=True)
class Cells:
    """Consecutive cells of the grid. Cell number k ends at `origin + (k + 1) / rate`."""

    origin: float
    rate: float
    first: int  # zero at the start and after each long gap
    features: Features  # (N, 6): angular rate, then specific force with gravity kept
    attitude_wxyz: Array  # (N, 4): sensor to level axes, at each cell's end

    @property
    def end(self) -> Array:
        return self.origin + (self.first + 1 + np.arange(len(self.features))) / self.rate


class FrontEnd:
    """One run of the front end. `frame` is that of the features; `attitudes` replaces the attitude filter."""

    def __init__(self, rate: float, frame: str = "level", attitudes: Attitudes | None = None) -> None:
        self._rate, self._frame, self._attitudes = float(rate), frame, attitudes
        self._vqf = VQF(1 / self._rate)
        self._carry = np.zeros(CARRY_SIZE)
        self._carry[0] = self._origin = -np.inf
        self._cell = 0

    def push(self, t: Array, gyro: Array, accel: Array) -> Iterator[Cells]:
        """The cells that these samples complete: one block for each stretch between long gaps."""
        gaps = np.flatnonzero(t[1:] - t[:-1] > LONG_GAP) + 1 if t[-1] - t[0] > LONG_GAP else ()
        for first, stop in pairwise([0, *gaps, len(t)]):
            if t[first] - self._carry[0] > LONG_GAP:
                self._restart(t[first])
            cells = self._average(t[first:stop], gyro[first:stop], accel[first:stop])
            if cells is not None:
                yield cells

    def memory(self) -> Memory:
        own = {"carry": self._carry, "origin": self._origin, "cell": self._cell}
        attitude_filter = {f"vqf_{key}": value for key, value in self._vqf.state.items()}
        return {key: np.array(value) for key, value in (own | attitude_filter).items()}

    def restore(self, memory: Memory) -> None:
        self._carry, self._origin, self._cell = memory["carry"], float(memory["origin"]), int(memory["cell"])
        self._vqf.state = {key: memory[f"vqf_{key}"].tolist() for key in self._vqf.state}

    def _restart(self, t: float) -> None:
        self._carry[:] = 0.0
        self._carry[0] = self._origin = float(t)
        self._cell = 0
        # Heading and gyro bias carry over a gap; the tilt is found anew.
        self._vqf.state = self._vqf.state | {"accLpState": [np.nan] * 6}

    def _average(self, t: Array, gyro: Array, accel: Array) -> Cells | None:
        means = np.empty((2, int((t[-1] - self._carry[0]) * self._rate) + 2, 3))
        first = self._cell
        count = average_cells(t, gyro, accel, self._carry, self._origin, self._rate, first, *means)
        if count == 0:
            return None
        self._cell += count
        gyro, accel = means[:, :count]
        if self._attitudes is None:
            filtered = self._vqf.updateBatch(gyro, accel)
            attitude, bias = filtered["quat6D"], filtered["bias"]
        else:
            end = self._origin + (first + 1 + np.arange(count)) / self._rate
            attitude, bias = interpolated(self._attitudes, end), np.zeros_like(gyro)
        features = np.empty((count, 6), np.float32)
        if self._frame == "level":
            level_cells(attitude, gyro, bias, accel, features)
        else:
            features[:, :3], features[:, 3:] = gyro - bias, accel
        return Cells(self._origin, self._rate, first, features, attitude)


def interpolated(attitudes: Attitudes, t: Array) -> Array:
    """The quaternions at the rising times `t`."""
    first = max(int(np.searchsorted(attitudes[0], t[0], side="right")) - 1, 0)
    out = np.empty((len(t), 4))
    blend_attitudes(t, attitudes[0][first:], attitudes[1][first:], out)
    return out


def device_attitudes(recording: Recording) -> Attitudes:
    if recording.attitude is None:
        raise ValueError("this recording has no device attitude; use the attitude filter instead.")
    return recording.t, to_wxyz("attitude", recording.attitude, len(recording))
