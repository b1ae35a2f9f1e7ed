"""Filtering a whole recording."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.diagnostics import Diagnostics
from fusion.estimator.filter import Filter
from fusion.estimator.georeference import localized
from fusion.estimator.initialization import start_at
from fusion.estimator.scheduler import RefusedSampleError, Schedule, Series
from fusion.kernels import algorithm, layout, tuning
from fusion.kernels.outputs import Outputs
from fusion.measurements.base import Measurement, check_measurement
from fusion.measurements.gnss import Gnss
from fusion.measurements.pose import RelativePose
from fusion.mounting import UNMOUNTED
from fusion.recording import Recording
from fusion.trajectory import Trajectory


def usable_series(filter: Filter, recording: Recording, measurements: Iterable[Measurement]) -> list[Series]:
    """The samples that the IMU covers, with fixes in metres. The others are counted as refused."""
    given = [measurements] if isinstance(measurements, Measurement) else list(measurements)
    if not given:
        return []
    first, last = recording.t[0] - layout.LOOK_AHEAD, recording.t[-1] + layout.LOOK_AHEAD
    for one in given:
        check_measurement(one)
    usable, covered = [], set()
    for one in given:
        slot, locked = filter.slot(one), one.locked() if isinstance(one, Gnss) else one
        early, late = locked.t < first, locked.t > last
        usable.append(locked[np.flatnonzero(~(early | late))] if early.any() or late.any() else locked)
        filter.refused[slot, layout.NOT_READY] += len(one) - len(locked)
        filter.refused.update(
            {(slot, layout.TOO_OLD): int(early.sum()), (slot, layout.TOO_NEW): int(late.sum())}
        )
        covered |= {slot} if len(usable[-1]) else set()
    for one in given:
        slot = filter.slot(one)
        if (
            len(one)
            and slot not in covered
            and filter.refused[slot, layout.TOO_OLD] + filter.refused[slot, layout.TOO_NEW]
        ):
            raise ValueError(
                f"{one.name} runs from {one.t.min()} to {one.t.max()} s, but the IMU from "
                f"{recording.t[0]} to {recording.t[-1]} s. Put both on one clock."
            )
    filter.georeference, fixes = localized(
        filter.georeference, [one for one in usable if isinstance(one, Gnss)]
    )
    local = [fixes.pop(0) if isinstance(one, Gnss) else one for one in usable]
    clones = [
        one.clones(np.setdiff1d(one.start, one.t))
        for one in local
        if isinstance(one, RelativePose) and len(one)
    ]
    return [Series(filter.slot(one), one, one.packed_rows) for one in (*local, *clones)]


def filter_log(
    filter: Filter,
    recording: Recording,
    series: list[Series],
    odometry: bool = False,
    play: Callable[[Schedule], None] = Schedule.play,
) -> Trajectory:
    t, n, mounting = recording.t, len(recording), filter.setup.mounting
    schedule = Schedule(filter, (t, recording.gyro, recording.accel), series)
    ticks = min(n, int((t[-1] - t[0]) * tuning.TICK_RATE) + 2) if t[-1] >= t[0] else 0
    schedule.outputs = out = Outputs(
        schedule.reports,
        np.empty((ticks, layout.LOG_SIZE)),
        attitude=np.empty((n, 4)),
        velocity=np.empty((n, 3)),
        position=np.empty((n, 3)),
        angular_rate=np.empty((n * (mounting is not UNMOUNTED), 3)),
        odometry_attitude=np.empty((n * odometry, 4)),
        odometry_position=np.empty((n * odometry, 3)),
        position_cov=np.empty((n, 3, 3)),
    )
    start_at(filter.state, filter.setup, t[0], recording.accel[0])
    try:
        play(schedule)
    except RefusedSampleError:
        recording.check()
        raise

    def track_of(*arrays: Array) -> Trajectory:
        track = Trajectory.from_arrays(t, *arrays, origin_ns=recording.origin_ns)
        track.mounting, track.angular_rate = mounting, out.angular_rate if len(out.angular_rate) else None
        return track

    track = track_of(out.position, out.velocity, out.attitude, out.position_cov)
    track.anchored, track.oriented = any(filter.frame.pinned[:2]), filter.frame.oriented
    track.frame_moves, track.origin = filter.lineages[filter.leader].moves, filter.georeference.origin
    counts = filter.state.shared_part(), filter.slots, filter.refused
    track.diagnose = partial(
        _diagnose, *counts, schedule.events, schedule.only_clones, out.reports, out.ticks
    )
    if odometry:
        turn = from_wxyz(out.odometry_attitude) * from_wxyz(out.attitude).inv()
        track.odometry = track_of(out.odometry_position, turn.apply(out.velocity), out.odometry_attitude)
    return track


def _diagnose(
    shared: bytes,
    slots: dict[tuple[str, int], int],
    refused: dict[tuple[int, int], int],
    events: np.ndarray,
    only_clones: np.ndarray,
    reports: Array,
    ticks: Array,
) -> Diagnostics:
    f, made = np.frombuffer(shared, layout.SHARED)[0], ~only_clones & ~np.isnan(reports[:, layout.TIME])
    by_slot = {
        slot: reports[made & (events[:, algorithm.SLOT] == slot)] for slot in (layout.PRIOR, *slots.values())
    }
    return Diagnostics.of(f, slots, refused, by_slot, ticks[: f["clock"]["ticks"]])
