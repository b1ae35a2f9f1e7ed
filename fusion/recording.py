"""Raw IMU samples, and whatever else was logged beside them."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field, replace
from os import PathLike

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, checked_times, require_type, sample_rate, to_wxyz
from fusion.kernels import tuning
from fusion.measurements.base import Measurement
from fusion.mounting import Mounting
from fusion.state import State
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
        return sample_rate(self.t)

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

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the HDF5 format that `fusion.read` opens. Replacing another real log takes `overwrite`."""
        from fusion.io.hdf5 import write_recording

        write_recording(self, path, overwrite)

    def __repr__(self) -> str:
        truth = "" if self.truth is None else ", with truth"
        return f"Recording({len(self)} samples over {self.duration:.1f} s at {self.rate:.0f} Hz{truth})"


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


def from_initial(recording: Recording, initial: State | None) -> Recording:
    """The part of `recording` that follows `initial`."""
    if initial is None:
        return recording
    require_type("initial", initial, State)
    check_clock(initial, recording.t[0], recording.t[-1])
    return recording if initial.t <= recording.t[0] else recording.between(start=initial.t)


def check_clock(initial: State, first: float, last: float) -> None:
    if not first - tuning.LONG_GAP <= initial.t <= last:
        raise ValueError(
            f"the initial state is at t = {initial.t}, but the samples run from {first} to {last}. "
            "Put both on one clock."
        )


def check_recording(recording: Recording) -> None:
    require_type(
        "recording",
        recording,
        Recording,
        "Get one from fusion.read(path) or fusion.Recording(t, gyro, accel).",
    )
