"""What is known of the sensor at one instant."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, checked, checked_covariance, from_wxyz, to_wxyz

# Errors are true minus estimated. The attitude error is a rotation vector in world axes.
BLOCKS = {
    "attitude": slice(0, 3),
    "velocity": slice(3, 6),
    "position": slice(6, 9),
    "gyro_bias": slice(9, 12),
    "accel_bias": slice(12, 15),
}
ERROR_SIZE = 15


class State:
    """Attitude (IMU to world), velocity, position and biases at time `t`.

    `covariance` is 15×15, in the order of `BLOCKS`; `cov("position")` reads it by name.
    """

    has_attitude = True  # false where it was left out, and so is the identity

    def __init__(
        self,
        t: float = 0.0,
        position: ArrayLike = (0.0, 0.0, 0.0),
        velocity: ArrayLike = (0.0, 0.0, 0.0),
        attitude: Rotation | None = None,
        gyro_bias: ArrayLike = (0.0, 0.0, 0.0),
        accel_bias: ArrayLike = (0.0, 0.0, 0.0),
        covariance: ArrayLike | None = None,
    ) -> None:
        self.t = float(checked("t", t))
        self.has_attitude = attitude is not None
        self._vector = np.concatenate(
            [
                (1.0, 0.0, 0.0, 0.0) if attitude is None else to_wxyz("attitude", attitude),
                checked("velocity", velocity, 3),
                checked("position", position, 3),
                checked("gyro_bias", gyro_bias, 3),
                checked("accel_bias", accel_bias, 3),
            ]
        )
        if covariance is not None:
            covariance = checked_covariance("covariance", covariance, ERROR_SIZE, ERROR_SIZE, definite=False)
        self.covariance: Array | None = None if covariance is None else np.array(covariance)

    @classmethod
    def from_vector(cls, t: float, vector: Array, covariance: Array | None = None) -> State:
        """Wrap an array laid out as `vector`, neither checked nor copied."""
        state = cls.__new__(cls)
        state.t, state._vector, state.covariance = t, vector, covariance
        return state

    @property
    def vector(self) -> Array:
        """16 numbers: attitude (w, x, y, z), velocity, position, gyro bias, accelerometer bias."""
        return self._vector

    @cached_property
    def attitude(self) -> Rotation:
        return from_wxyz(self._vector[:4])

    @property
    def velocity(self) -> Array:
        return self._vector[4:7]

    @property
    def position(self) -> Array:
        return self._vector[7:10]

    @property
    def gyro_bias(self) -> Array:
        return self._vector[10:13]

    @property
    def accel_bias(self) -> Array:
        return self._vector[13:16]

    @property
    def position_cov(self) -> Array:
        return self.cov("position")

    def cov(self, block: str, other: str | None = None) -> Array:
        """The 3×3 covariance of a named block, or between two."""
        if self.covariance is None:
            raise ValueError("this state has no covariance; states that come from an EKF do.")
        return self.covariance[block_slice(block), block_slice(other or block)]

    def perturbed(self, error: Array) -> State:
        """The state that lies `error` (15 numbers, in the order of `BLOCKS`) from this one."""
        vector = self._vector.copy()
        vector[4:] += error[3:]
        if error[:3].any():
            vector[:4] = to_wxyz("attitude", Rotation.from_rotvec(error[:3]) * self.attitude)
        return State.from_vector(self.t, vector)

    def __repr__(self) -> str:
        return (
            f"State(t={self.t:.3f}, position={self.position.round(3)}, velocity={self.velocity.round(3)}, "
            f"attitude_wxyz={self._vector[:4].round(4)})"
        )


def block_slice(name: str) -> slice:
    if name not in BLOCKS:
        raise ValueError(f"there is no state block {name!r}; the blocks are {', '.join(BLOCKS)}.")
    return BLOCKS[name]
