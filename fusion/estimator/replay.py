"""A live filter's recent past, so that a measurement's result depends on its stamp and not on its arrival.

One that comes out of turn sends the filter back to a checkpoint, to take everything since then again.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from fusion._checks import Array
from fusion.estimator import error_state, update
from fusion.estimator.scheduler import Playback
from fusion.estimator.yaw_gsf import Bank, Snapshot
from fusion.kernels import layout
from fusion.measurements.base import Measurement
from fusion.measurements.mean_velocity import MeanVelocity

_SPACING, _WIDEST_SPACING = 0.25, 1.0  # s between checkpoints
_FEWEST_SAMPLES = 50  # between them, or a slow IMU would spend its time on them

# Its time, whether it is a mark (those go last), the model, and the sample's row.
Entry = tuple[float, bool, Measurement, Array]
_TIME, _TURN = itemgetter(0), itemgetter(0, 1)


@dataclass
class Checkpoint:
    """The filter after `samples` samples, the last at `t`, and after the measurements up to `fused_until`.

    There is no snapshot yet if it was then holding a measurement from ahead of the IMU.
    """

    samples: int
    t: float
    fused_until: float
    snapshot: Snapshot | None


class Journal:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self.checkpoints: list[Checkpoint] = []
        self.entries: list[Entry] = []
        self.intervals: list[Array] = []  # the prior's, by the tick that delivered them
        self.next_checkpoint = -math.inf
        self.ahead = math.inf  # the earliest measurement that the IMU has yet to pass

    @property
    def wake_at(self) -> float:
        """From this time on, a sample must be followed by `keep_up`."""
        return min(self.next_checkpoint, self.ahead)

    def begin(self) -> None:
        self.checkpoints, self.entries = [Checkpoint(0, -math.inf, -math.inf, self._bank.snapshot())], []

    def keep_up(self, t: float) -> None:
        if t >= self.next_checkpoint:
            core, snapshot = self._bank.core, self._bank.snapshot() if self.ahead == math.inf else None
            self.checkpoints.append(
                Checkpoint(core["samples"].item(), t, core["previous_t"].item(), snapshot)
            )
            spacing = _FEWEST_SAMPLES * core["typical_step"].item()
            self.next_checkpoint = t + min(max(spacing, _SPACING), _WIDEST_SPACING)
            self._forget(t)
        if t >= self.ahead:
            since, self.ahead = self.ahead, math.inf
            with self.undoing_on_error():
                self._replay(since)

    @contextmanager
    def undoing_on_error(self) -> Iterator[None]:
        """A user's model may fail half-way through a series or a replay."""
        bank = self._bank
        now, origin, refused, slots = bank.snapshot(), bank.origin, bank.refused.copy(), dict(bank.slots)
        entries, ahead, snapshots = list(self.entries), self.ahead, [one.snapshot for one in self.checkpoints]
        try:
            yield
        except BaseException:
            bank.restore(now)
            bank.origin = origin
            bank.refused = refused
            bank.slots = slots
            self.entries = entries
            self.ahead = ahead
            for checkpoint, snapshot in zip(self.checkpoints, snapshots, strict=True):
                checkpoint.snapshot = snapshot
            raise

    def tick(self, t: float, delivered: MeanVelocity | None) -> None:
        """Make the updates of the tick at `t`, with whatever the prior delivered."""
        table = error_state.NO_ROWS
        if delivered:
            self.intervals.append(table := delivered.packed_rows.copy())
            table[:, layout.DELIVERED] = t
        inputs = (
            error_state.NO_NUMBERS,
            error_state.NO_ROWS,
            error_state.NO_ROWS,
            table,
            error_state.NO_EVENTS,
            error_state.NO_NUMBERS,
        )
        for copy in self._bank.copies:
            error_state.log_kernel()(
                copy.core, inputs, error_state.NO_OUTPUTS, error_state.NO_LOGS, np.zeros(3, np.int64), 0
            )

    def fuse(self, sample: Measurement, is_mark: bool = False) -> Array | None:
        """Fuse a single sample, and return its report; None if it lies before the oldest checkpoint."""
        core, t = self._bank.core, float(sample.t[0])
        if self.checkpoints:
            if t <= self.checkpoints[0].fused_until:
                return None
            place = bisect_right(self.entries, (t, is_mark), key=_TURN)
            self.entries.insert(place, (t, is_mark, sample, sample.packed_rows))
            if t <= core["previous_t"][0] or place < len(self.entries) - 1:
                report: Array = self._replay(t)[place - len(self.entries)]
                return report
            if t > core["t"][0]:
                self.ahead = min(self.ahead, t)
        return update.fuse(self._bank, sample)

    def _replay(self, since: float) -> Array:
        """Take all that follows the last checkpoint before `since` again, and return the reports."""
        bank, checkpoints = self._bank, self.checkpoints
        first = max(i for i, one in enumerate(checkpoints) if one.snapshot and one.fused_until < since)
        start, now, pose = checkpoints[first], float(bank.core["t"][0]), bank.odometry_pose()
        entries = self.entries[bisect_right(self.entries, start.fused_until, key=_TIME) :]
        intervals = [table for table in self.intervals if table[0, layout.DELIVERED] > start.t]
        # The checkpoint's own sample leads, since measurements that followed it are placed by its stamp.
        offset = max(start.samples - 1, 0)
        playback = Playback(
            bank,
            error_state.samples_of(bank.core, offset, bank.core["samples"].item()),
            np.concatenate(intervals) if intervals else error_state.NO_ROWS,
            [entry[2] for entry in entries],
            [entry[3] for entry in entries],
        )
        playback.cursor[0] = start.samples - offset
        assert start.snapshot
        bank.restore(start.snapshot)
        for checkpoint in checkpoints[first + 1 :]:
            playback.play(checkpoint.samples - offset)
            checkpoint.snapshot = bank.snapshot()
        playback.play()
        bank.keep_odometry(pose)
        later = bisect_right(entries, now, key=_TIME)
        self.ahead = entries[later][0] if later < len(entries) else math.inf
        return playback.reports

    def _forget(self, t: float) -> None:
        checkpoints, oldest = self.checkpoints, self.checkpoints[-1].samples - layout.HISTORY_SAMPLES
        while len(checkpoints) > 1 and (second := checkpoints[1]).snapshot:
            if second.fused_until >= t - layout.HISTORY_TIME and second.samples >= oldest:
                break
            del checkpoints[0]
        if self.entries:
            del self.entries[: bisect_right(self.entries, checkpoints[0].fused_until, key=_TIME)]
        if self.intervals:
            del self.intervals[: bisect_left(self.intervals, checkpoints[0].t, key=_delivery)]


def _delivery(intervals: Array) -> float:
    return float(intervals[0, layout.DELIVERED])
