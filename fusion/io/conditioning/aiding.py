"""A log's other sensors, as the filter's measurements."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.io.conditioning import units
from fusion.io.conditioning.streams import Log, Stream, tidied
from fusion.kernels.layout import NO_SAY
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
_CLOCK_MARGIN = 61.0  # s; a receiver's clock may prove to be this far off
_HELD = 2_000_000_000  # ns; a sensor's next reading comes within this time
_EARTH_RADIUS = 6.371e6  # m
_AIR_PRESSURE = (30_000.0, 115_000.0)  # Pa


def measurements(log: Log, recording: Recording) -> Iterator[Measurement]:
    for kind, step in _STEPS.items():
        if kind not in log.streams:
            continue
        stream, notes = log.streams[kind], log.notes
        usable = (
            _fixes(stream, notes) if kind == "gnss" else _USABLE[kind](stream) if kind in _USABLE else stream
        )
        stream = tidied(usable, notes)
        t = stream.seconds(recording.origin_ns)
        margin = _CLOCK_MARGIN * kind.startswith("gnss")
        during = np.flatnonzero((t >= recording.t[0] - margin) & (t <= recording.t[-1] + margin))
        # Stamps jitter, so the bins are a little shorter than the step.
        rows = during[np.unique((t[during] - recording.t[0]) // (0.9 * step), return_index=True)[1]]
        if len(rows) > (kind == "pose"):
            yield from _models(kind, t[rows], stream[rows])
        elif kind != "gnss_velocity":
            notes.append(f"{stream.name} has no usable sample in the IMU's time, and is left out.")


def _is_fresh(stream: Stream) -> np.ndarray:
    return np.asarray(np.diff(stream.values[:, :2], axis=0, prepend=np.nan).any(axis=1))


def _changes(stream: Stream) -> Stream:
    """Loggers repeat a slow sensor's last reading, or leave its cells empty, on the IMU's other rows.

    A reading that stays for longer may be that of a machine at rest, and is kept once a second.
    """
    stream = stream[~np.isnan(stream.values[:, 0])]
    fresh = _is_fresh(stream)
    starts = np.flatnonzero(fresh)
    held = stream.stamps - stream.stamps[starts[np.cumsum(fresh) - 1]]
    begins_second = (np.diff(held // 1_000_000_000, prepend=0) != 0) & (held >= _HELD)
    is_filled = len(starts) > 1 and np.median(np.diff(starts)) > 1
    has_own_row = (np.diff(stream.stamps, prepend=stream.stamps[:1]) >= 0.09e9) & (not is_filled)
    return stream[fresh | has_own_row | begins_second]


def _unfrozen(stream: Stream, notes: list[str]) -> Stream:
    """Without the repeats of a fix that the next one lies far from: the machine was not parked there."""
    fresh = _is_fresh(stream)
    steps = np.diff(np.radians(stream.values[fresh, :2]), axis=0) * _EARTH_RADIUS
    far = (
        np.hypot(steps[:, 0], steps[:, 1] * np.cos(np.radians(stream.values[fresh, 0][1:]))) > 4 * _FIX_SIGMA
    )
    frozen = ~fresh & np.append(far, False)[np.cumsum(fresh) - 1]
    if frozen.any():
        notes.append(
            f"gnss ({stream.name}) is stuck at times, repeating an old fix. Those rows are left out."
        )
    return stream[~frozen]


def _fixes(stream: Stream, notes: list[str]) -> Stream:
    latitude, longitude, _, horizontal, _ = stream.values.T
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    is_valid = on_earth & ~(horizontal < 0)  # phones mark what is invalid so
    stream = _unfrozen(_changes(stream[is_valid]), notes)
    place, sigma = stream.values[:, :3], stream.values[:, 3:]
    horizontal = np.where(sigma[:, 0] > 0, sigma[:, 0], _FIX_SIGMA).clip(_LEAST_FIX_SIGMA)
    vertical = np.where(sigma[:, 1] > 0, sigma[:, 1], 2 * horizontal).clip(_LEAST_FIX_SIGMA)
    has_height = np.isfinite(place[:, 2]) & (place[:, 2] != 0) & ~(sigma[:, 1] < 0)
    if has_height.sum() <= len(stream) / 2:
        return replace(stream, values=np.column_stack([place[:, :2], horizontal, horizontal]))
    # A fix without a height borrows the usual one, with a sigma that gives it no say.
    height = np.where(has_height, place[:, 2], np.median(place[has_height, 2]))
    sigmas = horizontal, horizontal, np.where(has_height, vertical, NO_SAY)
    return replace(stream, values=np.column_stack([place[:, :2], height, *sigmas]))


def _pascals(stream: Stream) -> Stream:
    """Air pressure is so like 1 bar that its size gives its unit."""
    stream = _changes(stream)
    pascals = stream.values * [units.size("pressure", unit) for unit in ("Pa", "hPa", "kPa", "bar")]
    fits = (pascals > _AIR_PRESSURE[0]) & (pascals < _AIR_PRESSURE[1])
    best = fits.sum(axis=0).argmax()
    return replace(stream, values=pascals[:, [best]])[fits[:, best]]


def _speeds(stream: Stream) -> Stream:
    """A huge sigma is how ROS says that there is none."""
    stream = stream[~np.isnan(stream.values[:, 0])]
    sigma = stream.values[:, -1]
    sigma = np.where((sigma > 0) & (sigma < 10), sigma, _SPEED_SIGMA).clip(_LEAST_SPEED_SIGMA)
    return replace(stream, values=np.column_stack([stream.values[:, :-1], sigma]))


def _velocities(stream: Stream) -> Stream:
    return _speeds(_changes(stream))


_USABLE = {"gnss_velocity": _velocities, "barometer": _pascals, "wheels": _speeds}


def _models(kind: str, t: Array, stream: Stream) -> Iterator[Measurement]:
    values = stream.values
    match kind:
        case "gnss":
            place, sigma = np.split(values, 2, axis=1)
            yield Gnss(t, place, sigma, name="gnss", lever_arm=stream.lever_arm)
        case "gnss_velocity":
            yield GnssVelocity(t, values[:, :3], values[:, 3:], name="gnss velocity")
        case "barometer":
            yield Barometer.from_pressure(t, values[:, 0], name="barometer")
        case "wheels":
            speed, sigma = values[:, :-1], np.hypot(values[:, -1:], _SLIP * values[:, :1])
            if speed.shape[1] == 1:
                yield WheelSpeed(t, speed, sigma, name="wheels")
                yield NoSideSlip(t, name="no side slip")
            else:
                yield BodyVelocity(t, np.column_stack([speed, 0 * t]), sigma, name="wheels")
        case "pose":
            attitude = from_wxyz(values[:, 3:])
            yield RelativePose.from_poses(t, values[:, :3], attitude, np.array([_POSE_SIGMA]), name="pose")
