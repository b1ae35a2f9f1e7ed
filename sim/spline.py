"""A smooth motion through any poses."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, checked, checked_times, to_wxyz
from sim import quaternions
from sim.motion import Kinematics, Motion


class Spline(Motion):
    """Passes through every `position` and `attitude` at its time `t`.

    Position and the four parts of the quaternion are quintic splines, and the quaternion is then
    normalised. Their derivatives are analytic, so the IMU samples match the truth exactly.
    """

    def __init__(self, t: ArrayLike, position: ArrayLike, attitude: Rotation) -> None:
        t = checked_times("t", t)
        if len(t) < 2:
            raise ValueError(f"t has {len(t)} entries; a spline needs at least 2 poses.")
        repeated = np.diff(t) == 0
        if repeated.any():
            raise ValueError(
                f"t repeats {t[repeated.argmax()]}; expected rising times. Drop one of the poses."
            )
        xyzw = np.roll(to_wxyz("attitude", attitude, len(t)), -1, axis=1)
        # q and −q are one rotation: take the shorter way between neighbours.
        xyzw[1:] *= np.where(np.einsum("ij,ij->i", xyzw[1:], xyzw[:-1]) < 0, -1, 1).cumprod()[:, None]
        poses = np.hstack([checked("position", position, len(t), 3), xyzw])
        degree = 5 if len(t) > 5 else 3 if len(t) > 3 else len(t) - 1
        self._poses = make_interp_spline(t, poses, k=degree, check_finite=False)
        self.start, self.end = float(t[0]), float(t[-1])

    def kinematics(self, t: Array) -> Kinematics:
        pose, change = self._poses(t), self._poses(t, 1)
        return Kinematics(
            t,
            pose[:, :3].copy(),
            change[:, :3].copy(),
            self._poses(t, 2)[:, :3].copy(),
            Rotation.from_quat(pose[:, 3:]),
            quaternions.body_rate(pose[:, 3:].T.copy(), change[:, 3:].T.copy()).T.copy(),
        )

    def __repr__(self) -> str:
        return f"Spline({len(self._poses.c)} poses from {self.start:g} to {self.end:g} s)"
