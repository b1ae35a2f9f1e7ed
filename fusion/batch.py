"""Driving a filter through a whole log, in the order that a live one would meet it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from fusion.arrays import Array
from fusion.kernels import advance, memory
from fusion.measurements.base import Measurement, check_measurement
from fusion.measurements.mean_velocity import MeanVelocity, packed
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from fusion.updating import Updater

Event = tuple[int, Measurement | None, int]  # after this many IMU samples, this row of a measurement


def filter_log(
    updater: Updater, recording: Recording, events: list[Event], intervals: MeanVelocity | None
) -> Trajectory:
    n = len(recording)
    samples, prior = (recording.t, recording.gyro, recording.accel), packed(intervals)
    outputs = np.empty((n, 4)), np.empty((n, 3)), np.empty((n, 3)), np.empty((n, 3, 3))
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    done = interval = 0
    for stop, measurement, row in [*events, (n, None, 0)]:
        for copy in reversed(updater.copies):  # the leader writes last
            following = advance.take_log(copy.core, samples, done, stop, prior, interval, outputs)
        if following == advance.REFUSED:
            recording.check()
            raise ValueError("a sample is too large to integrate, or gap follows gap; check the units.")
        done, interval = stop, following
        if measurement is not None:
            outcomes[measurement.name][updater.update(measurement, row).reason] += 1
            advance.put_row(updater.copies[0].core, stop - 1, outputs)
    attitude, velocity, position, cov = outputs
    trajectory = Trajectory.from_arrays(
        recording.t, position, velocity, attitude, cov, origin_ns=recording.origin_ns
    )
    trajectory.anchored, trajectory.oriented = updater.anchored, updater.oriented
    trajectory.origin_moves, trajectory.outcomes = updater.origin_moves, dict(outcomes)
    return trajectory


def schedule(t: Array, measurements: Iterable[Measurement]) -> list[Event]:
    """Each sample of each measurement, in time order, with the number of IMU samples to take before it."""
    series = [measurements] if isinstance(measurements, Measurement) else list(measurements)
    events: list[tuple[float, int, int, int]] = []
    for index, measurement in enumerate(series):
        check_measurement(measurement)
        rows = np.flatnonzero(
            (measurement.t >= t[0] - memory.LOOK_AHEAD) & (measurement.t <= t[-1] + memory.LOOK_AHEAD)
        )
        if len(measurement) and not len(rows):
            raise ValueError(
                f"{measurement.name} runs from {measurement.t[0]} to {measurement.t[-1]} s, but the IMU "
                f"from {t[0]} to {t[-1]} s. Put both on one clock."
            )
        times = measurement.t[rows]
        stops = np.minimum(np.searchsorted(t, times) + 1, len(t))
        events += zip(times.tolist(), [index] * len(rows), rows.tolist(), stops.tolist(), strict=True)
    return [(stop, series[index], row) for _, index, row, stop in sorted(events)]
