"""One sensor's samples as a file gave them, and the one policy for those that are amiss."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fusion._checks import Array, from_wxyz, typical_step
from fusion.io.conditioning.stamps import NO_STAMP, Stamps
from fusion.mounting import Mounting
from fusion.trajectory import Trajectory

TABLES = TABLE, FOLDER = "table", "folder of tables"  # the formats that fix no convention
_SECOND = 10**9
_LARGEST_VALUE = 1e12  # beyond any reading in any unit
_LONG_RUN = 20  # rows in rising order, which a shuffle does not leave by chance
_BURSTY = 0.1  # share of repeated stamps from which the logger is taken to stamp in bursts


@dataclass(frozen=True)
class Stream:
    """Rows of `values` at `stamps` in ns. `unit` is None where neither the file nor its format says."""

    name: str
    stamps: Stamps
    values: Array
    unit: str | None = None
    lever_arm: Array | None = None  # in body axes

    def __len__(self) -> int:
        return len(self.stamps)

    def __getitem__(self, rows: slice | np.ndarray) -> Stream:
        return replace(self, stamps=self.stamps[rows], values=self.values[rows])

    def seconds(self, origin_ns: int) -> Array:
        return np.asarray((self.stamps - origin_ns) / 1e9)

    def at(self, stamps: Stamps) -> Array:
        """Values at other times, linear between rows."""
        if np.array_equal(stamps, self.stamps):
            return self.values
        wanted, known = stamps - self.stamps[0], self.stamps - self.stamps[0]
        return np.column_stack([np.interp(wanted, known, column) for column in self.values.T])

    def covers(self, stamps: Stamps, longest_step: float | None = None) -> NDArray[np.bool_]:
        """Which stamps fall on a sample, or between two with no gap between them."""
        after = np.searchsorted(self.stamps, stamps).clip(max=len(self) - 1)
        step = self.stamps[after] - self.stamps[(after - 1).clip(0)]
        longest = longest_step or gap_length(self.seconds(self.stamps[0]))
        inside = (stamps >= self.stamps[0]) & (stamps <= self.stamps[-1])
        return np.asarray(inside & ((step <= longest * _SECOND) | (self.stamps[after] == stamps)))


@dataclass
class Log:
    """What a reader found, before any repair.

    The streams' keys, and their columns, are: `gyro`, `accel`, `magnetometer` (x, y, z); `gravity`, where
    `accel` lacks it; `attitude` (w, x, y, z); `barometer` (pressure); `gnss` (latitude, longitude, height,
    horizontal and vertical sigma); `gnss_velocity` (east, north, up, sigma); `wheels` (forward and perhaps
    sideways speed, sigma); `pose` and `truth` (x, y, z, then any w, x, y, z).
    """

    format: str
    streams: dict[str, Stream] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    info: dict[str, str] = field(default_factory=dict)
    accel_sign: int | None = 1  # None where it could well be either
    likely_gyro_unit: str | None = None
    mounting: Mounting | None = None


def gap_length(t: Array) -> float:
    """A step longer than this many seconds is a gap."""
    steps = np.diff(t[:100_000])
    return max(0.05, 5 * float(np.median(steps[steps > 0]))) if steps.any() else np.inf


def tidied(stream: Stream, notes: list[str], steady: bool = False) -> Stream:
    """Finite samples at strictly rising stamps. `steady` is for an IMU, which ticks at an even rate."""
    total, counts = len(stream), {}

    def keep(rows: NDArray[np.bool_], fault: str) -> Stream:
        counts[fault] = len(rows) - int(rows.sum())
        return stream[rows] if counts[fault] else stream

    squares = np.einsum("ij,ij->i", stream.values, stream.values)
    usable = (stream.stamps != NO_STAMP) & (squares < _LARGEST_VALUE**2)
    if steady and not usable.any():
        raise ValueError(f"{stream.name} has no row with a time and all of its values.")
    stream = keep(usable, "empty or NaN, left out")
    if (backwards := np.diff(stream.stamps) < 0).any():
        _refuse_restart(stream)
        counts["out of order, sorted"] = int(backwards.sum())
        stream = stream[np.argsort(stream.stamps, kind="stable")]
    if steady and len(stream) > _LONG_RUN:
        stream = keep(~_strays(stream.stamps), "with a stray stamp, left out")
    if not np.diff(stream.stamps).all():
        stream = keep(~_copies(stream), "duplicate, left out")
        fresh = np.append(True, np.diff(stream.stamps) > 0)
        if steady and 1 - fresh.mean() > _BURSTY and fresh.sum() > 1:
            counts["stamped in bursts, spaced evenly"] = len(stream)
            stream = replace(stream, stamps=_spread(stream.stamps, fresh))
        else:
            stream = keep(fresh, "repeating a stamp, left out")
    if faults := [f"{count} {fault}" for fault, count in counts.items() if count]:
        notes.append(f"{stream.name}: of {total} rows, {'; '.join(faults)}.")
    return stream


def _refuse_restart(stream: Stream) -> None:
    """Sorting would shuffle two sessions together, unless their rows are copies or follow on."""
    stamps = stream.stamps
    steps = np.diff(stamps)
    bounds = np.concatenate([[0], np.flatnonzero(steps < -_SECOND / 2) + 1, [len(stamps)]])
    runs = [stream[a:b] for a, b in pairwise(bounds) if b - a >= _LONG_RUN]
    step = typical_step(np.asarray(stamps - stamps[0], np.float64))
    for earlier, later in pairwise(runs):
        ended, begun = int(np.median(earlier.stamps[-5:])), int(np.median(later.stamps[:5]))
        follows_on = abs(np.median(earlier.stamps[:5]) - np.median(later.stamps[-5:])) < 10 * step
        twin = earlier.values[earlier.stamps == later.stamps[1]]
        if begun < ended and not follows_on and not (twin == later.values[1]).all(axis=1).any():
            raise ValueError(
                f"the clock of {stream.name} jumps back from {ended / 1e9:.1f} s to {begun / 1e9:.1f} s and "
                "goes on from there, as when a logger restarts. Split the file at that row."
            )


def _strays(stamps: Stamps) -> NDArray[np.bool_]:
    """Stamps far from all others: zeros from before a clock was set, or numbers that lost a digit."""
    far = np.diff(stamps) > max(_SECOND, 100 * typical_step(np.asarray(stamps - stamps[0], np.float64)))
    if not far.any():
        return np.zeros(len(stamps), bool)
    island = np.append(0, np.cumsum(far))
    distinct = np.bincount(island, np.append(True, np.diff(stamps) > 0))
    return np.asarray((distinct[island] < 3) & (distinct.max() >= 3))


def _copies(stream: Stream) -> NDArray[np.bool_]:
    same = np.diff(stream.stamps) == 0
    suspects = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows = np.column_stack([stream.stamps[suspects], stream.values[suspects].view(np.int64)])
    copies = np.zeros(len(stream), bool)
    copies[suspects] = True
    copies[suspects[np.unique(rows, axis=0, return_index=True)[1]]] = False
    return copies


def _spread(stamps: Stamps, fresh: NDArray[np.bool_]) -> Stamps:
    """Each burst's samples evenly up to the next burst, or at the usual step where a gap follows."""
    firsts = np.flatnonzero(fresh)
    sizes = np.diff(firsts, append=len(stamps))
    steps = np.diff(stamps[firsts]) / sizes[:-1]
    usual = np.median(steps)
    steps = np.append(np.where(steps > 5 * usual, usual, steps), usual)
    place = np.arange(len(stamps)) - np.repeat(firsts, sizes)
    return np.asarray(stamps + (place * np.repeat(steps, sizes)).astype(np.int64))


def tracked(poses: Stream, notes: list[str]) -> Stream:
    """The usable rows. Motion capture writes a quaternion of zeros when it loses its markers."""
    values = poses.values.copy()
    if values.shape[1] >= 7:
        values[np.abs(np.linalg.norm(values[:, 3:7], axis=1) - 1) > 0.05] = np.nan
    found = tidied(replace(poses, values=values), notes)
    if not len(found):
        raise ValueError(f"{poses.name} has no row with a time, a position, and any quaternion of length 1.")
    return found


def as_trajectory(poses: Stream, origin_ns: int) -> Trajectory:
    position, wxyz, velocity, upper = np.split(poses.values, [3, 7, 10], axis=1)
    return Trajectory(
        poses.seconds(origin_ns),
        position,
        velocity if velocity.size else None,
        from_wxyz(wxyz) if wxyz.size else None,
        upper[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]] if upper.size else None,
        origin_ns=origin_ns,
    )
