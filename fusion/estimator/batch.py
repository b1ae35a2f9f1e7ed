"""Filtering a whole recording."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.diagnostics import Diagnostics
from fusion.estimator import error_state
from fusion.estimator.initialization import start_at
from fusion.estimator.scheduler import Playback, RefusedSampleError
from fusion.estimator.yaw_gsf import Bank
from fusion.geodesy import Origin
from fusion.kernels import layout
from fusion.kernels.api import SLOT
from fusion.measurements.base import Measurement, check_measurement
from fusion.measurements.gnss import Gnss
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.measurements.pose import RelativePose
from fusion.recording import Recording
from fusion.trajectory import Trajectory


def listed(measurements: Iterable[Measurement]) -> list[Measurement]:
    series: list[Measurement] = (
        [measurements] if isinstance(measurements, Measurement) else list(measurements)
    )
    for measurement in series:
        check_measurement(measurement)
    return series


def filter_log(
    bank: Bank,
    recording: Recording,
    measurements: list[Measurement],
    intervals: MeanVelocity | None,
    odometry: bool = False,
    play: Callable[[Playback], None] = Playback.play,
) -> Trajectory:
    t, n = recording.t, len(recording)
    limits = t[0] - layout.LOOK_AHEAD, t[-1] + layout.LOOK_AHEAD
    bank.origin = bank.origin or _first_fix(measurements, limits)
    series = [bank.localised(measurement) for measurement in measurements]
    _count_outside(bank, series, t[0], t[-1])
    steps = [one for one in series if isinstance(one, RelativePose) and len(one)]
    events = [*series, *(one.marks(np.union1d(one.start, one.t)) for one in steps)]
    table = error_state.NO_ROWS if intervals is None else intervals.packed_rows
    playback = Playback(
        bank, (t, recording.gyro, recording.accel), table, events, [e.packed_rows for e in events], limits
    )
    ticks = min(n, int((t[-1] - t[0]) * layout.TICKS_PER_SECOND) + 2) if t[-1] >= t[0] else 0
    log, prior_reports = np.empty((ticks, layout.LOG_SIZE)), np.empty((len(table), layout.REPORT_SIZE))
    playback.logs = log, prior_reports, playback.reports
    attitude = np.empty((n, 4))
    velocity = np.empty((n, 3))
    position = np.empty((n, 3))
    cov = np.empty((n, 3, 3))
    odometry_pose = np.empty((n * odometry, 4)), np.empty((n * odometry, 3))
    playback.outputs = attitude, velocity, position, cov, *odometry_pose
    start_at(bank.core, bank.setup.initial, t[0], recording.accel[0])
    try:
        play(playback)
    except RefusedSampleError:
        recording.check()
        raise

    trajectory = Trajectory.from_arrays(t, position, velocity, attitude, cov, origin_ns=recording.origin_ns)
    trajectory.anchored, trajectory.oriented = bank.anchored, bank.ledger.oriented
    trajectory.frame_moves, trajectory.origin = bank.copies[0].moves, bank.origin
    trajectory.mounting, trajectory.gyro = bank.setup.mounting, recording.gyro
    header = error_state.header_of(bank.core)
    sensors = bank.slots, bank.refused, playback.events, playback.series < len(series), playback.reports
    trajectory.diagnose = partial(_diagnose, header, *sensors, prior_reports[: playback.cursor[1]], log)
    if odometry:
        turn = from_wxyz(odometry_pose[0]) * trajectory.attitude.inv()  # type: ignore[union-attr]
        trajectory.odometry = track = Trajectory.from_arrays(
            t, odometry_pose[1], turn.apply(velocity), odometry_pose[0], origin_ns=recording.origin_ns
        )
        track.mounting, track.gyro = trajectory.mounting, trajectory.gyro
    return trajectory


def _first_fix(measurements: list[Measurement], limits: tuple[float, float]) -> Origin | None:
    usable = (one.locked() for one in measurements if isinstance(one, Gnss))
    inside = [part for one in usable if len(part := one[(one.t >= limits[0]) & (one.t <= limits[1])])]
    return min(inside, key=lambda one: one.t[0]).first_fix if inside else None


def _count_outside(bank: Bank, series: list[Measurement], first: float, last: float) -> None:
    """Count the samples that the IMU does not cover. A sensor with no others must be on another clock."""
    by_sensor: dict[tuple[str, int], list[Array]] = {}
    for measurement in series:
        by_sensor.setdefault((measurement.name, bank.slot(measurement)), []).append(measurement.t)
    for (name, slot), parts in by_sensor.items():
        t = np.concatenate(parts)
        early, late = int(np.sum(t < first - layout.LOOK_AHEAD)), int(np.sum(t > last + layout.LOOK_AHEAD))
        if len(t) and early + late == len(t):
            raise ValueError(
                f"{name} runs from {t.min()} to {t.max()} s, but the IMU from "
                f"{first} to {last} s. Put both on one clock."
            )
        bank.refused.update({(slot, layout.TOO_OLD): early, (slot, layout.TOO_NEW): late})


def _diagnose(
    header: np.void,
    slots: dict[tuple[str, int], int],
    refused: dict[tuple[int, int], int],
    events: np.ndarray,
    is_no_mark: np.ndarray,
    event_reports: Array,
    prior_reports: Array,
    log: Array,
) -> Diagnostics:
    reports = {slot: event_reports[is_no_mark & (events[:, SLOT] == slot)] for slot in slots.values()}
    return Diagnostics.of(
        header, slots, refused, reports | {layout.PRIOR: prior_reports}, log[: header["ticks"]]
    )
