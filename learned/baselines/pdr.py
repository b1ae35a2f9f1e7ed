"""Pedestrian dead reckoning by counting steps."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from fusion.dead_reckoning import filtered_attitudes
from fusion.priors.frontend import device_attitudes, interpolated
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.runtime.prior import pointing

_SMOOTHING = 0.05  # s
_SHORTEST_STEP, _LONGEST_STEP = 0.3, 1.0  # s
_WEAKEST_STEP = 0.8  # m/s², from trough to peak


def pdr(recording: Recording, step_length: float = 0.67, *, device_attitude: bool = False) -> Trajectory:
    """Each peak of specific force moves `step_length` metres the way that the phone points."""
    t, rate = recording.t, recording.rate
    attitudes = device_attitudes(recording) if device_attitude else filtered_attitudes(recording)
    attitude = interpolated(attitudes, t)
    force = gaussian_filter1d(np.linalg.norm(recording.accel, axis=1), _SMOOTHING * rate)
    shortest = max(_SHORTEST_STEP * rate, 1)
    steps, _ = find_peaks(force, distance=shortest, prominence=_WEAKEST_STEP, wlen=rate + 2)
    position = np.zeros((len(t), 3))
    if len(steps):
        heading = pointing(attitude[steps])
        landed = np.cumsum(step_length * np.exp(1j * heading))
        # After a pause, the walker stays put until the next step is under way.
        lifted = np.maximum(t[steps] - _LONGEST_STEP, np.r_[t[0], t[steps[:-1]]])
        times = np.column_stack([lifted, t[steps]]).ravel()
        track = np.interp(t, times, np.column_stack([np.r_[0, landed[:-1]], landed]).ravel())
        position[:, 0], position[:, 1] = track.real, track.imag
    return Trajectory.from_arrays(t, position, None, attitude, origin_ns=recording.origin_ns)
