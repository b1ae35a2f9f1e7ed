"""The mounting that fixes show, for a machine that travels along one of its own axes."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.kernels import layout
from fusion.mounting import Mounting
from fusion.trajectory import Trajectory

_SLOWEST, _SHORTEST = 1.0, 10.0  # m/s, kept up for this many seconds in all
_WIDEST = 0.05  # rad, by which the direction of travel typically strays from its mean


def travel_mounting(track: Trajectory) -> Mounting | None:
    """Forward is the usual direction of travel, and up the usual vertical."""
    log = track.diagnostics.log
    if not len(found := log[log[:, layout.LOG_FOUND] > 0, layout.TIME]):
        return None
    ticks = track[np.searchsorted(track.t, found)]
    assert ticks.attitude is not None and ticks.velocity is not None
    speed = np.linalg.norm(ticks.velocity, axis=1)
    if (moving := speed > _SLOWEST).sum() < _SHORTEST * layout.WINDOW_TICKS:
        return None
    to_imu = ticks.attitude[moving].inv()
    velocity, up = to_imu.apply(ticks.velocity[moving]), to_imu.apply([0.0, 0.0, 1.0]).mean(axis=0)
    forward = np.linalg.eigh(velocity.T @ velocity)[1][:, -1]
    forward *= np.sign(velocity.sum(axis=0) @ forward)
    if np.median(np.linalg.norm(np.cross(velocity, forward), axis=1) / speed[moving]) > _WIDEST:
        return None
    if np.linalg.norm(left := np.cross(up, forward)) < 0.5:  # it climbs, or rolls over
        return None
    left /= np.linalg.norm(left)
    return Mounting(Rotation.from_matrix([forward, left, np.cross(forward, left)]))
