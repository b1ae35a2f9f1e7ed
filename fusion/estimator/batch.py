"""Filtering a whole recording."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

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
    for one in given:
        check_measurement(one)
    if calibration := filter.setup.calibration:
        given = [calibration.corrected(one, live=True) for one in given]
    usable = [_covered(filter, one, recording.t) for one in given]
    covered = {filter.slot(one) for one in usable if len(one)}
    for one in given:
        slot = filter.slot(one)
        if len(one) and slot not in covered and not filter.refused[slot, layout.NOT_READY]:
            raise ValueError(
                f"{one.name} runs from {one.t.min()} to {one.t.max()} s, but the IMU from "
                f"{recording.t[0]} to {recording.t[-1]} s. Put both on one clock."
            )
    filter.georeference, local = localized(filter.georeference, usable)
    steps = [one for one in local if isinstance(one, RelativePose) and len(one)]
    clones = [one.clones(np.setdiff1d(one.start, one.t)) for one in steps]
    return [Series(filter.slot(one), one, one.packed_rows) for one in (*local, *clones)]


def _covered(filter: Filter, series: Measurement, t: Array) -> Measurement:
    early, late = series.t < t[0] - layout.LOOK_AHEAD, series.t > t[-1] + layout.LOOK_AHEAD
    inside = series[np.flatnonzero(~(early | late))] if early.any() or late.any() else series
    locked = inside.locked() if isinstance(inside, Gnss) else inside
    counts = {
        layout.TOO_OLD: early.sum(),
        layout.TOO_NEW: late.sum(),
        layout.NOT_READY: len(inside) - len(locked),
    }
    filter.refused.update({(filter.slot(series), outcome): int(n) for outcome, n in counts.items()})
    return locked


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
    track.diagnose = partial(_diagnose, *counts, schedule.events[:, algorithm.SLOT], out.reports, out.ticks)
    if odometry:
        turn = from_wxyz(out.odometry_attitude) * from_wxyz(out.attitude).inv()
        track.odometry = track_of(out.odometry_position, turn.apply(out.velocity), out.odometry_attitude)
    return track


def _diagnose(
    shared: bytes, slots: Any, refused: Any, events: Any, reports: Array, log: Array
) -> Diagnostics:
    f, made = np.frombuffer(shared, layout.SHARED)[0], ~np.isnan(reports[:, layout.TIME])
    by_slot = {slot: reports[made & (events == slot)] for slot in (layout.PRIOR, *slots.values())}
    return Diagnostics.of(f, slots, refused, by_slot, log[: f["clock"]["ticks"]])
