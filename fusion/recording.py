"""Raw IMU samples, and whatever else was logged beside them."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, checked, checked_times, require_type, to_wxyz
from fusion.measurements.base import Measurement
from fusion.mounting import Mounting
from fusion.trajectory import Trajectory


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """`gyro` (rad/s) and `accel` (specific force, m/s²) in sensor axes, at `t` seconds after `origin_ns`.

    `mag` is in µT, and `attitude` is the device's own estimate. `measurements` is the aiding that
    was logged; `info` holds labels such as `source`, `subject` and `placement`.
    """

    t: Array
    gyro: Array
    accel: Array
    mag: Array | None = None
    attitude: Rotation | None = None
    truth: Trajectory | None = None
    measurements: tuple[Measurement, ...] = ()
    origin_ns: int = 0
    info: dict[str, str] = field(default_factory=dict)
    mounting: Mounting | None = None  # where the log says that the IMU sits; pass it to `EKF`
    format: str = ""  # of the file that it was read from
    notes: tuple[str, ...] = ()  # what reading converted, repaired or left out

    def __post_init__(self) -> None:
        t = checked_times("t", self.t)
        if len(t) == 0:
            raise ValueError("t is empty; a recording needs at least one sample.")
        if self.attitude is not None:
            to_wxyz("attitude", self.attitude, len(t))
        vars(self).update(
            t=t,
            gyro=checked("gyro", self.gyro, len(t), 3),
            accel=checked("accel", self.accel, len(t), 3),
            mag=None if self.mag is None else checked("mag", self.mag, len(t), 3),
            truth=None if self.truth is None else _on_clock(self.truth, t, int(self.origin_ns)),
            measurements=tuple(self.measurements),
            origin_ns=int(self.origin_ns),
        )

    def check(self) -> None:
        """Raise if the arrays have been changed in place into something that is not valid."""
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.t)

    @property
    def duration(self) -> float:
        return float(self.t[-1] - self.t[0])

    @property
    def rate(self) -> float:
        """Samples per second, gaps aside. NaN for a single instant."""
        return 1 / (typical_step(self.t[:10_000]) or np.nan)

    def between(self, start: float = -np.inf, end: float = np.inf) -> Recording:
        """The part from `start` to `end`, both included, on the same clock."""
        rows = slice(np.searchsorted(self.t, start), np.searchsorted(self.t, end, side="right"))
        if rows.start >= rows.stop:
            raise ValueError(f"no samples from {start} to {end} s; t runs from {self.t[0]} to {self.t[-1]}.")
        truth = self.truth
        if truth is not None:
            inside = (truth.t >= start) & (truth.t <= end)
            truth = truth[inside] if inside.any() else None
        return replace(
            self,
            t=self.t[rows],
            gyro=self.gyro[rows],
            accel=self.accel[rows],
            mag=None if self.mag is None else self.mag[rows],
            attitude=None if self.attitude is None else self.attitude[rows],
            truth=truth,
            measurements=tuple(m[(m.t >= start) & (m.t <= end)] for m in self.measurements),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the HDF5 format that `fusion.read` opens."""
        from fusion.io.hdf5 import write_recording

        write_recording(self, path)

    def __repr__(self) -> str:
        truth = "" if self.truth is None else ", with truth"
        return f"Recording({len(self)} samples over {self.duration:.1f} s at {self.rate:.0f} Hz{truth})"


def typical_step(t: Array) -> float:
    """The mean step, gaps aside; 0 if none. The median would be fooled by loggers that stamp in bursts."""
    early = t[:100_000]
    steps = np.diff(np.sort(early[np.isfinite(early)]))
    if not steps.any():
        return 0.0
    return float(steps[steps <= 3 * np.quantile(steps[steps > 0], 0.9, method="lower")].mean())


def _on_clock(truth: Trajectory, t: Array, origin_ns: int) -> Trajectory:
    """Truth that names no origin, and already overlaps `t`, is taken to share the recording's."""
    require_type("truth", truth, Trajectory)
    if truth.origin_ns == origin_ns:
        return truth
    moved = copy.copy(truth)
    if truth.origin_ns or truth.t[0] > t[-1] or truth.t[-1] < t[0]:
        moved.t = truth.t + (truth.origin_ns - origin_ns) / 1e9
    moved.origin_ns = origin_ns
    return moved
