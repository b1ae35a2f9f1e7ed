"""Network-only navigation, as in the papers."""

import numpy as np

from fusion.arrays import from_wxyz
from fusion.measurements.mean_velocity import MeanVelocity, VelocityPrior
from fusion.priors.frontend import Attitudes, FrontEnd, device_attitudes, interpolated
from fusion.priors.network import NetworkPrior
from fusion.priors.running import run_prior
from fusion.recording import Recording
from fusion.trajectory import Trajectory


def dead_reckon(recording: Recording, prior: VelocityPrior, *, device_attitude: bool = False) -> Trajectory:
    """Turn a prior's velocities into the world by the front end's attitude, and sum them.

    `device_attitude` takes the recording's own attitude instead, as the papers do.
    """
    attitudes = None
    if device_attitude:
        attitudes = device_attitudes(recording)
        prior = prior.levelled_by(attitudes) if isinstance(prior, NetworkPrior) else prior
    intervals = run_prior(prior, recording)
    if intervals is None:
        raise ValueError(f"the prior gave no velocity in {recording.duration:.2f} s; use a longer recording.")
    rate = prior.rate if isinstance(prior, NetworkPrior) else 100.0
    return sum_velocities(recording, intervals, attitudes or filtered_attitudes(recording, rate))


def filtered_attitudes(recording: Recording, rate: float) -> Attitudes:
    """The front end's attitude through a whole recording."""
    blocks = list(FrontEnd(rate).push(recording.t, recording.gyro, recording.accel))
    if not blocks:
        raise ValueError(f"the recording lasts {recording.duration:.3f} s; use a longer one.")
    return np.concatenate([cells.end for cells in blocks]), np.concatenate([c.attitude_wxyz for c in blocks])


def sum_velocities(recording: Recording, intervals: MeanVelocity, attitudes: Attitudes) -> Trajectory:
    """Each velocity holds for the times nearest to the middle of its interval, so nothing lags."""
    t = recording.t
    velocity = from_wxyz(interpolated(attitudes, intervals.end)).apply(intervals.velocity)
    middle = 0.5 * (intervals.start + intervals.end)
    edges = np.concatenate([t[:1], 0.5 * (middle[1:] + middle[:-1]), t[-1:]])
    corners = np.vstack([np.zeros(3), np.cumsum(velocity * np.diff(edges)[:, None], axis=0)])
    return Trajectory.from_arrays(
        t,
        np.column_stack([np.interp(t, edges, axis) for axis in corners.T]),
        velocity[np.searchsorted(edges[1:-1], t)],
        interpolated(attitudes, t),
        origin_ns=recording.origin_ns,
    )
