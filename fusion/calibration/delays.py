"""Each sensor's delay: a search over a minute either way, and then the filter's own state."""

import copy
from collections.abc import Sequence

import numpy as np
from scipy.integrate import cumulative_trapezoid

from fusion.calibration import clock
from fusion.estimator.ekf import EKF
from fusion.measurements.base import Measurement, delay_state
from fusion.measurements.beacon import Range
from fusion.measurements.calibration import Calibration, Delay
from fusion.measurements.gnss import Gnss, GnssVelocity
from fusion.measurements.heading import Heading
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.pose import Pose
from fusion.measurements.position import Position, Velocity
from fusion.measurements.wheels import BodyVelocity
from fusion.mounting import Mounting
from fusion.recording import Recording
from fusion.trajectory import Trajectory

FIXES = Gnss | Position | Pose | Velocity | Range | Heading
_SEARCHED = 0.3  # s; the standard deviation from which the filter starts
_SHOWN = 0.1  # s; one that it ends below shows the delay
_MOST_SENSORS = 8  # each takes a state


def path_of(fixes: Measurement) -> Trajectory | None:
    """Where a sensor says that the machine went, on that sensor's clock."""
    if isinstance(fixes, Gnss):
        fixes = fixes.locked()
        return Trajectory(fixes.t, fixes.local(fixes.first_fix).value) if len(fixes) else None
    if isinstance(fixes, Velocity):
        return Trajectory(fixes.t, cumulative_trapezoid(fixes.value, fixes.t, axis=0, initial=0))
    return Trajectory(fixes.t, fixes.value[:, :3]) if isinstance(fixes, Position | Pose) else None


def clock_offsets(
    recording: Recording, series: Sequence[Measurement], prior: VelocityPrior | None, mounting: Mounting | None
) -> dict[str, clock.Offset]:
    """For each sensor of position or velocity. A receiver's velocity is on the clock of its fixes."""
    offsets, others = {}, [one for one in series if not isinstance(one, FIXES)]
    receiver = next((one for one in series if isinstance(one, Gnss)), None)
    reckons, reckoned = prior or any(isinstance(one, BodyVelocity) for one in others), None
    for fixes in sorted(series, key=lambda one: one is not receiver):
        if isinstance(fixes, GnssVelocity) and receiver and receiver.name in offsets:
            offsets[fixes.name] = offsets[receiver.name]
        elif (path := path_of(fixes)) is not None:
            offset = clock.from_positions(recording, path)
            if not offset.revealed and reckons:  # slow motion hides in the accelerometer's errors
                reckoned = reckoned or EKF(prior, mounting=mounting, live=False).run(recording, others)
                offset = min(offset, clock.from_paths(reckoned, path), key=lambda one: one.sigma)
            offsets[fixes.name] = offset
    return offsets


def refined(
    recording: Recording, series: Sequence[Measurement], start: Calibration, prior: VelocityPrior | None = None
) -> tuple[dict[str, Delay], Trajectory]:
    """The delays that the motion shows, by a run in which each sensor has one as a state; and its track."""
    moved = [copy.copy(start.corrected(one)) for one in series]
    learning = [one for one in moved if isinstance(one, FIXES | BodyVelocity) and not is_given(one, series)]
    for one in learning[:_MOST_SENSORS]:
        one.stamp_delay = delay_state(0.0, _SEARCHED)
    during = [one[(one.t >= recording.t[0]) & (one.t <= recording.t[-1])] for one in moved]
    track = EKF(prior, mounting=start.mounting, live=False).run(recording, during)
    delays = {}
    for name in {one.name: None for one in learning}:
        if (report := track.diagnostics.sensors.get(name)) and report.delay and report.delay[1] < _SHOWN:
            delays[name] = Delay(start.delays.get(name, (0.0,))[0] + report.delay[0], report.delay[1])
    return delays, track


def is_given(sensor: Measurement, series: Sequence[Measurement]) -> bool:
    """Whether the user has stated its delay."""
    own = next(one for one in series if one.name == sensor.name)
    return own.stamp_delay is not type(own).stamp_delay and not (own.stamp_delay and own.stamp_delay.sigma)


def misfit(track: Trajectory, name: str) -> float:
    report = track.diagnostics.sensors.get(name)
    return report.mean_cost if report else np.inf
