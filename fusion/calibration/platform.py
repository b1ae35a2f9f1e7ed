"""Which platform a log is from, by running the filter with that platform's model while there are fixes."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion._checks import Array
from fusion.calibration.delays import Trials, is_seldom_rejected
from fusion.diagnostics import MODELS, Diagnostics
from fusion.io.conditioning.steadiness import interval_means
from fusion.measurements.base import Measurement
from fusion.measurements.calibration import Delay
from fusion.recording import Recording
from fusion.trajectory import Trajectory

_STEP = 0.5  # s, over which vibration averages out
_DRAG_RANGE, _MOST_UNEVEN = (0.05, 1.0), 2.5  # 1/s, and the ratio of the two axes' drags
_MOST_JOLT = 1.7  # m/s² in 0.1 s, across the thrust; flights have up to 1.3, and swinging limbs over 2
_LOOSEST_NHC = 0.12  # a mean NIS; real cars have under 0.08, boats about 0.15 and walkers over 0.2
_OUTAGES, _PERIOD = (10.0, 20.0), 2.5  # s, the shortest and the longest; and in outages, from start to start
_MOST_LOSS = 10.0  # in twice the log likelihood; chance does no more to a model that fits


def platform_of(
    trials: Trials, fixes: Sequence[Measurement], delays: Mapping[str, Delay], track: Trajectory
) -> str | None:
    """`track` is the filter's with all of `fixes`, the first of which are of position."""
    start, aided = track.diagnostics.heading_found_at, track.diagnostics.sensors.get(fixes[0].name)
    t = aided.t[aided.t > start] if aided and start is not None else np.empty(0)
    if len(t) < 2 or np.ptp(t) < _OUTAGES[0]:
        return None
    if _leans_into_acceleration(trials.imu, track, t):
        if _is_carried(trials):
            return None
        return (
            "multirotor" if _has_drag(trials.run(fixes, delays, platform="multirotor").diagnostics) else None
        )
    return "car" if _rolls(trials, fixes, delays, t) else None


def _leans_into_acceleration(imu: Recording, track: Trajectory, aided: Array) -> bool:
    """Thrust does. A body on springs leans away from it, and far less."""
    edges = np.arange(imu.t[0], imu.t[-1], _STEP)
    steps = np.unique(np.searchsorted(edges, aided).clip(1, len(edges) - 1) - 1)
    force = interval_means(imu.t, imu.accel, edges)[steps]
    attitude = track.attitude_at(edges[steps] + _STEP / 2)
    felt, thrust = (attitude.apply(one)[:, :2] for one in (force, force.mean(axis=0)))
    felt -= felt.mean(axis=0)
    return bool(np.vdot(felt, thrust) > 0.5 * np.vdot(felt, felt))


def _is_carried(trials: Trials) -> bool:
    """A foot or a hand leans too. But drag changes only with the speed, and a prior knows a gait."""
    imu = trials.imu
    force = interval_means(imu.t, imu.accel, np.arange(imu.t[0], imu.t[-1], 0.1))
    across = np.cross(force, force.mean(axis=0) / np.linalg.norm(force.mean(axis=0)))
    if np.mean(np.sum(np.diff(across, axis=0) ** 2, axis=1)) > _MOST_JOLT**2:
        return True
    return bool(trials.prior) and not trials.run([], {}, reckons=True).diagnostics.prior_out_of_depth


def _has_drag(diagnostics: Diagnostics) -> bool:
    """Clearly, and alike along both axes. A wing has none along its nose, where its engine pulls."""
    drag, sigma = diagnostics.platform["drag"]
    is_clear = (drag > np.maximum(2.0 * sigma, _DRAG_RANGE[0])) & (drag < _DRAG_RANGE[1])
    return bool(
        _misfit("multirotor", diagnostics) < np.inf
        and is_clear.all()
        and drag.max() < _MOST_UNEVEN * drag.min()
    )


def _rolls(trials: Trials, fixes: Sequence[Measurement], delays: Mapping[str, Delay], aided: Array) -> bool:
    """Whether the constraint fits, and does no harm in outages that are cut for the test."""
    outage, name = float(np.clip(np.ptp(aided) / 15, *_OUTAGES)), fixes[0].name
    phases = [(one.t - delays.get(one.name, (0.0,))[0] - aided[0]) / outage - 1 for one in fixes]
    kept = [one[(phase < 0) | (phase % _PERIOD >= 1)] for one, phase in zip(fixes, phases, strict=True)]
    ours = trials.run(kept, delays, reckons=True, platform="car").diagnostics
    if _misfit("car", ours) > _LOOSEST_NHC:
        return False
    sensor = ours.sensors[name]
    waits = np.diff(sensor.t, prepend=sensor.t[0])
    for reckons in {False, bool(trials.prior or trials.speeds)}:
        gains = trials.run(kept, delays, reckons=reckons).diagnostics.sensors[name].cost - sensor.cost
        overall = np.nansum(gains * waits.clip(max=1.0))  # a second's fixes share their errors
        if min(np.nansum(gains[waits >= outage]), overall) < -_MOST_LOSS:
            return False
    return True


def _misfit(platform: str, diagnostics: Diagnostics) -> float:
    """The mean NIS of the platform's model, or infinity if it was often rejected."""
    model = diagnostics.sensors.get(MODELS[platform])
    return model.mean_nis if model and is_seldom_rejected(model) else np.inf
