"""A smooth motion through any poses."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, checked_times, to_wxyz
from fusion.trajectory import Trajectory
from sim import quaternions
from sim.limits import require_positive
from sim.motion import Kinematics, Motion
from sim.signals import knots


class Spline(Motion):
    """Passes through every `position` and `attitude` at its time `t`.

    Position and the four parts of the quaternion are quintic splines, and the quaternion is then
    normalised. Their derivatives are analytic, so the IMU samples match the truth exactly.
    """

    def __init__(self, t: ArrayLike, position: ArrayLike, attitude: Rotation) -> None:
        t = checked_times("t", t)
        if len(t) < 2:
            raise ValueError(f"t has {len(t)} entries; a spline needs at least 2 poses.")
        if len(repeated := t[1:][np.diff(t) == 0]):
            raise ValueError(f"t repeats {repeated[0]}; expected rising times. Drop one of the poses.")
        poses = np.hstack([checked("position", position, len(t), 3), _unbroken(attitude, len(t))])
        degree = 5 if len(t) > 5 else 3 if len(t) > 3 else len(t) - 1
        self._poses = make_interp_spline(t, poses, k=degree, check_finite=False)
        self.start, self.end = float(t[0]), float(t[-1])

    def kinematics(self, t: Array) -> Kinematics:
        pose, change, curvature = (self._poses(t, order) for order in range(3))
        position, velocity, acceleration = (part[:, :3].copy() for part in (pose, change, curvature))
        rate = quaternions.body_rate(pose[:, 3:].T.copy(), change[:, 3:].T.copy()).T.copy()
        return Kinematics(t, position, velocity, acceleration, Rotation.from_quat(pose[:, 3:]), rate)

    def __repr__(self) -> str:
        return f"Spline({len(self._poses.c)} poses from {self.start:g} to {self.end:g} s)"


def replay(trajectory: Trajectory, cutoff: float = 8.0) -> Spline:
    """A measured trajectory as a motion, smoothed above `cutoff` Hz and bridged across its gaps.

    Tracking noise of a millimetre at 100 Hz would otherwise become accelerations of 20 m/s².
    """
    require_positive(cutoff=cutoff)
    if trajectory.waypoints or trajectory.attitude is None:
        raise ValueError("the trajectory is waypoints, or has no attitude; a replay needs dense, full poses.")
    start, duration = trajectory.t[0], trajectory.t[-1] - trajectory.t[0]
    rate = 16 * cutoff
    t = np.linspace(start, start + duration, len(knots(duration, rate)))
    poses = np.hstack([trajectory.position_at(t), _unbroken(trajectory.attitude_at(t), len(t))])
    lowpass = butter(4, cutoff, fs=(len(t) - 1) / duration, output="sos")
    poses = sosfiltfilt(lowpass, poses, axis=0, padlen=min(len(t) - 1, 100))
    return Spline(t, poses[:, :3], Rotation.from_quat(poses[:, 3:]))


def _unbroken(attitude: Rotation, count: int) -> Array:
    """Quaternions without jumps of sign. q and −q are one rotation, and a spline must go the short way."""
    xyzw = np.roll(to_wxyz("attitude", attitude, count), -1, axis=1)
    xyzw[1:] *= np.where(np.einsum("ij,ij->i", xyzw[1:], xyzw[:-1]) < 0, -1, 1).cumprod()[:, None]
    return xyzw
