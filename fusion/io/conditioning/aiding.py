"""A log's other sensors, as the filter's measurements."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.io.conditioning import units
from fusion.io.conditioning.streams import Log, Stream, tidied
from fusion.measurements.barometer import Barometer
from fusion.measurements.base import Measurement
from fusion.measurements.gnss import Gnss, GnssVelocity
from fusion.measurements.pose import RelativePose
from fusion.measurements.wheels import BodyVelocity, NoSideSlip, WheelSpeed
from fusion.recording import Recording

# Errors last longer than these steps, so faster samples would only bring the same errors again.
_STEPS = {"gnss": 0.2, "gnss_velocity": 0.2, "barometer": 0.1, "wheels": 0.05, "pose": 0.2}  # s
# For sensors that give no sigma, and the least that is believed of one that does.
_FIX_SIGMA, _LEAST_FIX_SIGMA = 5.0, 0.01  # m, and twice that in height
_SPEED_SIGMA, _LEAST_SPEED_SIGMA = 0.1, 0.05  # m/s
_SLIP = 0.05  # of a wheel's speed
_POSE_SIGMA = (0.02,) * 3 + (0.005,) * 3  # m and rad in one step
_AIR_PRESSURE = (30_000.0, 115_000.0)  # Pa


def measurements(log: Log, recording: Recording) -> Iterator[Measurement]:
    for kind, step in _STEPS.items():
        if kind not in log.streams:
            continue
        stream, notes = log.streams[kind], log.notes
        stream = tidied(_USABLE[kind](stream) if kind in _USABLE else stream, notes)
        t = stream.seconds(recording.origin_ns)
        during = np.flatnonzero((t >= recording.t[0]) & (t <= recording.t[-1]))
        # Stamps jitter, so the bins are a little shorter than the step.
        rows = during[np.unique((t[during] - recording.t[0]) // (0.9 * step), return_index=True)[1]]
        if len(rows) > (kind == "pose"):
            yield from _MODELS[kind](t[rows], stream[rows])
        elif kind != "gnss_velocity":
            notes.append(f"{stream.name} has no usable sample in the IMU's time, and is left out.")


def _changes(stream: Stream) -> Stream:
    """Loggers repeat a slow sensor's last reading, or leave its cells empty, on the IMU's other rows."""
    stream = stream[~np.isnan(stream.values[:, 0])]
    fresh = np.diff(stream.values[:, :2], axis=0, prepend=np.nan).any(axis=1)
    crowded = np.diff(stream.stamps, prepend=stream.stamps[:1]) < 0.09e9
    return stream[fresh | ~crowded]


def _fixes(stream: Stream) -> Stream:
    latitude, longitude, _, horizontal, _ = stream.values.T
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    stream = _changes(stream[on_earth & ~(horizontal < 0)])  # phones mark what is invalid so
    place, sigma = stream.values[:, :3], stream.values[:, 3:]
    horizontal = np.where(sigma[:, 0] > 0, sigma[:, 0], _FIX_SIGMA).clip(_LEAST_FIX_SIGMA)
    vertical = np.where(sigma[:, 1] > 0, sigma[:, 1], 2 * horizontal).clip(_LEAST_FIX_SIGMA)
    has_height = np.isfinite(place[:, 2]) & (place[:, 2] != 0) & ~(sigma[:, 1] < 0)
    if has_height.sum() <= len(stream) / 2:
        return replace(stream, values=np.column_stack([place[:, :2], horizontal, horizontal]))
    # A fix without a height borrows the usual one, with a sigma that gives it no say.
    height = np.where(has_height, place[:, 2], np.median(place[has_height, 2]))
    sigmas = horizontal, horizontal, np.where(has_height, vertical, 1e3)
    return replace(stream, values=np.column_stack([place[:, :2], height, *sigmas]))


def _pascals(stream: Stream) -> Stream:
    """Air pressure is so like 1 bar that its size gives its unit."""
    stream = _changes(stream)
    sizes = [units.size("pressure", unit) for unit in ("Pa", "hPa", "kPa", "bar")]
    fits = [
        (stream.values[:, 0] * size > _AIR_PRESSURE[0]) & (stream.values[:, 0] * size < _AIR_PRESSURE[1])
        for size in sizes
    ]
    best = int(np.argmax([one.sum() for one in fits]))
    return replace(stream, values=stream.values * sizes[best])[fits[best]]


def _speeds(stream: Stream) -> Stream:
    """A huge sigma is how ROS says that there is none."""
    stream = stream[~np.isnan(stream.values[:, 0])]
    sigma = stream.values[:, -1]
    sigma = np.where((sigma > 0) & (sigma < 10), sigma, _SPEED_SIGMA).clip(_LEAST_SPEED_SIGMA)
    return replace(stream, values=np.column_stack([stream.values[:, :-1], sigma]))


def _gnss(t: Array, fixes: Stream) -> list[Measurement]:
    place, sigma = np.split(fixes.values, 2, axis=1)
    return [Gnss(t, place, sigma, name="gnss", lever_arm=fixes.lever_arm)]


def _gnss_velocity(t: Array, velocity: Stream) -> list[Measurement]:
    return [GnssVelocity(t, velocity.values[:, :3], velocity.values[:, 3:], name="gnss velocity")]


def _barometer(t: Array, pressure: Stream) -> list[Measurement]:
    return [Barometer.from_pressure(t, pressure.values[:, 0], name="barometer")]


def _wheels(t: Array, speeds: Stream) -> list[Measurement]:
    speed = speeds.values[:, :-1]
    sigma = np.hypot(speeds.values[:, -1:], _SLIP * speed[:, :1])
    if speed.shape[1] == 1:
        return [WheelSpeed(t, speed, sigma, name="wheels"), NoSideSlip(t, name="no side slip")]
    return [BodyVelocity(t, np.column_stack([speed, 0 * t]), sigma, name="wheels")]


def _pose(t: Array, poses: Stream) -> list[Measurement]:
    position, attitude = poses.values[:, :3], from_wxyz(poses.values[:, 3:])
    return [RelativePose.from_poses(t, position, attitude, np.array([_POSE_SIGMA]), name="pose")]


_USABLE = {"gnss": _fixes, "gnss_velocity": _speeds, "barometer": _pascals, "wheels": _speeds}
_MODELS = {
    "gnss": _gnss,
    "gnss_velocity": _gnss_velocity,
    "barometer": _barometer,
    "wheels": _wheels,
    "pose": _pose,
}
