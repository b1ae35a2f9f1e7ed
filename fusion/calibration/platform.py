"""Which platform a log is from: one whose model fits it, and does no harm in outages that are made for the test."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion._checks import Array
from fusion.calibration.delays import Trials
from fusion.diagnostics import MODELS, Diagnostics
from fusion.io.conditioning.steadiness import interval_means
from fusion.measurements.base import Measurement
from fusion.measurements.calibration import Delay
from fusion.recording import Recording
from fusion.trajectory import Trajectory

_OUTAGES, _PERIOD = (10.0, 20.0), 2.5  # s, the shortest and the longest; and in outages, from start to start
_STEP = 0.5  # s, over which vibration averages out
_MOST_LOSS = 10.0  # in twice the log likelihood; chance does no more to a model that fits
_MOST_REJECTED, _LOOSEST_NHC = 0.25, 0.12  # a share; and a mean NIS, which on real cars is under 0.1
_DRAG_RANGE, _MOST_UNEVEN = (0.05, 1.0), 2.5  # 1/s, and the ratio of the two axes' drags


def platform_of(
    trials: Trials, fixes: Sequence[Measurement], delays: Mapping[str, Delay], track: Trajectory
) -> str | None:
    """`track` is the filter's with all of `fixes`, the first of which are of position."""
    if (start := track.diagnostics.heading_found_at) is None:
        return None
    aided = track.diagnostics.sensors[name := fixes[0].name].t
    if len(aided := aided[aided > start]) < 2 or np.ptp(aided) < _OUTAGES[0]:
        return None
    platform = "multirotor" if _leans_into_acceleration(trials.imu, track, aided) else "car"
    outage = float(np.clip(np.ptp(aided) / 15, *_OUTAGES))
    kept = [one[_is_kept((one.t - delays.get(one.name, (0.0,))[0] - start) / outage)] for one in fixes]
    ours = trials.run(kept, delays, reckons=True, platform=platform).diagnostics
    if not _fits(platform, ours):
        return None
    for reckons in {False, bool(trials.prior or trials.speeds)}:
        sensor, other = (
            ours.sensors[name],
            trials.run(kept, delays, reckons=reckons).diagnostics.sensors[name],
        )
        gains, waits = other.cost - sensor.cost, np.diff(sensor.t, prepend=sensor.t[0])
        overall = np.nansum(gains * waits.clip(max=1.0))  # a second's fixes share their errors
        if min(np.nansum(gains[waits >= outage]), overall) < -_MOST_LOSS:
            return None
    return platform


def _is_kept(since: np.ndarray) -> np.ndarray:
    """`since` is the time from when the heading was found, in outages."""
    return np.asarray((since < 1) | ((since - 1) % _PERIOD >= 1))


def _leans_into_acceleration(imu: Recording, track: Trajectory, aided: Array) -> bool:
    """Thrust does. A body on springs leans away from it, and far less."""
    edges = np.arange(imu.t[0], imu.t[-1], _STEP)
    steps = np.unique(np.searchsorted(edges, aided).clip(1, len(edges) - 1) - 1)
    force = interval_means(imu.t, imu.accel, edges)[steps]
    attitude = track.attitude_at(edges[steps] + _STEP / 2)
    felt, thrust = (attitude.apply(one)[:, :2] for one in (force, force.mean(axis=0)))
    felt -= felt.mean(axis=0)
    return bool(np.vdot(felt, thrust) > 0.5 * np.vdot(felt, felt))


def _fits(platform: str, diagnostics: Diagnostics) -> bool:
    model = diagnostics.sensors.get(MODELS[platform])
    if (
        not model
        or model.counts["outlier"] + model.counts["suspended"] >= _MOST_REJECTED * model.counts["accepted"]
    ):
        return False
    if platform == "car":
        return model.mean_nis < _LOOSEST_NHC
    drag, sigma = diagnostics.platform["drag"]
    is_clear = (drag > np.maximum(2.0 * sigma, _DRAG_RANGE[0])) & (drag < _DRAG_RANGE[1])
    return bool(is_clear.all() and drag.max() < _MOST_UNEVEN * drag.min())
