"""A live filter's recent past, so that a measurement's result depends on its stamp and not on its arrival.

An out-of-sequence measurement sends the filter back to a checkpoint, to take everything since then again.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fusion._checks import Array
from fusion.estimator import memory
from fusion.estimator.filter import Filter, Snapshot
from fusion.estimator.georeference import localized
from fusion.estimator.scheduler import Schedule, Series
from fusion.estimator.update import prepare
from fusion.kernels import algorithm, api, layout
from fusion.kernels.layout import UNPREPARED
from fusion.measurements.base import Measurement
from fusion.measurements.gnss import Gnss
from fusion.measurements.pose import RelativePose

# These trade the cost of checkpoints against that of a replay, and change no result.
_SPACING, _WIDEST_SPACING, _FEWEST_SAMPLES = 0.25, 1.0, 50  # s, s, and samples between checkpoints

Entry = tuple[float, int, Measurement | None, Array]  # a time, and then a `Series` of one row
Result = tuple[int, float]  # an outcome and the NIS


def _waits_for_ticks(table: Array) -> bool:
    return bool(table.item(layout.KIND) == layout.PRIOR_VELOCITY)


class Checkpoint(NamedTuple):
    """The filter after `samples` samples, the last at `t`, but before the measurements that it made due.

    `fused_until` is the last stamp that it covers: of most measurements, and of those that wait for ticks.
    There is no snapshot yet if the filter was then holding a measurement from ahead of the IMU.
    """

    samples: int
    t: float
    fused_until: tuple[float, float]
    snapshot: Snapshot | None

    def precedes(self, t: float, table: Array) -> bool:
        return t > self.fused_until[_waits_for_ticks(table)]


class Journal:
    def __init__(self, filter: Filter) -> None:
        self.filter = filter
        self.checkpoints: list[Checkpoint] = []
        self.entries: list[Entry] = []  # in their order of arrival
        self.next_checkpoint = -math.inf
        self.ahead = math.inf  # when the first measurement that came early will be due
        self.wake_at = -math.inf  # at the latest, the earlier of those two
        self.is_torn = False  # work is half done

    def begin(self) -> None:
        self.entries, never = [], -math.inf
        self.checkpoints = [Checkpoint(0, never, (never, never), self.filter.snapshot())]

    def keep_up(self, t: float) -> None:
        """Follows each sample from `wake_at` on."""
        if t >= self.next_checkpoint:
            self.checkpoints.append(self.checkpoint(with_snapshot=self.ahead == math.inf))
            spacing = _FEWEST_SAMPLES * self.filter.state.times()[3]
            self.next_checkpoint = t + min(max(spacing, _SPACING), _WIDEST_SPACING)
            self._forget(t)
        if t >= self.ahead:
            since, self.ahead = self.ahead, math.inf  # a model that fails is not tried at every sample
            first = max(i for i, one in enumerate(self.checkpoints) if one.snapshot and one.t < since)
            with self.undoing_on_error():
                self._replay(first)
        self.wake_at = min(self.next_checkpoint, self.ahead)

    def checkpoint(self, with_snapshot: bool = True) -> Checkpoint:
        t, previous_t, samples, _, previous_tick_t = self.filter.state.times()
        snapshot = self.filter.snapshot() if with_snapshot else None
        return Checkpoint(samples, t, (previous_t, previous_tick_t), snapshot)

    @contextmanager
    def undoing_on_error(self) -> Iterator[None]:
        """A user's model may fail, or Ctrl-C come, half-way through a series or a replay."""
        filter = self.filter
        now, outside = filter.snapshot(), (filter.georeference, filter.refused.copy(), dict(filter.slots))
        own = len(self.entries), self.ahead, list(self.checkpoints)
        try:
            self.is_torn = True
            yield
            self.is_torn = False
        except BaseException:
            self.is_torn = True
            filter.restore(now)
            filter.georeference, filter.refused, filter.slots = outside
            count, self.ahead, self.checkpoints = own
            del self.entries[count:]
            self.is_torn = False
            raise

    def take(self, slot: int, model: Measurement | None, table: Array, verdict: int = UNPREPARED) -> Result:
        """Fuse a table of one row. Nothing changes if it is out of sequence or unprepared."""
        outcome, nis, t, due = self.filter.state.take_measurement(slot, table, verdict)
        if outcome >= 0:
            self.entries.append((t, slot, model, table))
            if due < self.ahead:
                self.ahead, self.wake_at = due, min(self.wake_at, due)
        return outcome, nis

    def fuse(self, slot: int, model: Measurement | None, table: Array) -> Result:
        """As `take`, for any row."""
        filter, record, t = self.filter, self.filter.state.record, table.item(layout.TIME)
        outcome, nis = self.take(slot, model, table)
        if outcome == UNPREPARED and model is not None:
            outcome, nis = self.take(slot, model, table, prepare(filter, model.with_table(table), slot))
        if outcome != layout.OUT_OF_SEQUENCE:
            return outcome, nis
        if (outcome := api.out_of_reach(record, t)) or (first := self._last_before(t, table)) is None:
            filter.refused[slot, outcome or layout.TOO_OLD] += 1
            return outcome or layout.TOO_OLD, math.nan
        if isinstance(model, RelativePose):  # it needs a clone of the pose at its start
            start, cloned_t = table.item(layout.START), filter.state.sensors[slot]["cloned_t"]
            earlier = self._last_before(start, table)
            if start != cloned_t and earlier is not None and not api.out_of_reach(record, start):
                self.entries.append((start, slot, model, model.clones(start).packed_rows))
                first = earlier
        self.entries.append((t, slot, model, table))
        report = self._replay(first).last_report
        return int(report[layout.OUTCOME]), float(report[layout.NIS])

    def fuse_sample(self, sample: Measurement) -> Result:
        """As `fuse`, for a user's measurement of one sample. A refused fix does not set the origin."""
        filter, slot = self.filter, self.filter.slot(sample)
        locked, before = sample.locked() if isinstance(sample, Gnss) else sample, filter.georeference
        if not (len(locked) and (self.checkpoints or filter.setup.initial)):
            filter.refused[slot, outcome := layout.TOO_NEW if len(locked) else layout.NOT_READY] += 1
            return outcome, math.nan
        filter.georeference, (sample,) = localized(before, [locked])
        outcome, nis = self.fuse(slot, sample, sample.packed_rows)
        if outcome in (layout.TOO_OLD, layout.TOO_NEW):
            filter.georeference = before
        return outcome, nis

    def fuse_intervals(self, table: Array) -> None:
        """The rows that the filter's own prior has delivered. One that was opened anew may repeat some."""
        for row in table[:, None]:
            is_new = row.item(layout.TIME) > self.filter.state.sensors["report"][layout.PRIOR, layout.TIME]
            if is_new and self.take(layout.PRIOR, None, row)[0] < 0:
                with self.undoing_on_error():
                    self.fuse(layout.PRIOR, None, row)

    def _last_before(self, t: float, table: Array) -> int | None:
        newest_first = reversed(list(enumerate(self.checkpoints)))
        return next((i for i, one in newest_first if one.snapshot and one.precedes(t, table)), None)

    def _replay(self, first: int) -> Schedule:
        """Take all that follows a checkpoint again."""
        filter, state, start = self.filter, self.filter.state, self.checkpoints[first]
        now, tick, next_tick = (float(state.clock[name]) for name in ("t", "tick_t", "next_tick"))
        oldest = min(start.fused_until)
        entries = [one for one in self.entries if one[0] > oldest and start.precedes(one[0], one[3])]
        # The checkpoint's own sample leads, since the measurements that it made due are still to come.
        offset, pose = max(start.samples - 1, 0), state.odometry_pose()
        samples = memory.columns_of(state.samples(offset))
        schedule = Schedule(filter, samples, [Series(*one[1:]) for one in entries], tick)
        schedule.cursor[algorithm.SAMPLE] = start.samples - offset
        assert start.snapshot
        filter.restore(start.snapshot)
        # An interval whose tick is still to come is fused for now, and so spoils the checkpoints after it.
        early = min((t for t, *_, table in entries if t > tick and _waits_for_ticks(table)), default=math.inf)
        for i, checkpoint in enumerate(self.checkpoints[first + 1 :], first + 1):
            schedule.play(checkpoint.samples - offset)
            self.checkpoints[i] = self.checkpoint(with_snapshot=checkpoint.t < early)
        schedule.play()
        state.keep_odometry(pose)
        due = (max(t, next_tick) if _waits_for_ticks(table) else t for t, *_, table in entries if t > tick)
        self.ahead = min((t for t in due if t > now), default=math.inf)
        self.wake_at = min(self.wake_at, self.ahead)
        return schedule

    def _forget(self, t: float) -> None:
        checkpoints, oldest = self.checkpoints, self.checkpoints[-1].samples - layout.HISTORY_SAMPLES
        while len(checkpoints) > 1 and (second := checkpoints[1]).snapshot:
            if second.fused_until[0] >= t - layout.HISTORY_TIME and second.samples >= oldest:
                break
            del checkpoints[0]
        if self.entries:
            covered = min(checkpoints[0].fused_until)
            del self.entries[: next((i for i, one in enumerate(self.entries) if one[0] > covered), None)]
