"""What is known of the sensor at one instant."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, checked_covariance, from_wxyz, to_wxyz
from fusion.geodesy import FLAT_EARTH, Origin, to_geodetic
from fusion.kernels import frames
from fusion.kernels.layout import BASE_SIZE
from fusion.mounting import UNMOUNTED, Mounting

# Errors are true minus estimated. The attitude error is a rotation vector in world axes.
_NAMES = ("attitude", "velocity", "position", "gyro_bias", "accel_bias")
BLOCKS = {name: slice(first, first + 3) for name, first in zip(_NAMES, range(0, BASE_SIZE, 3), strict=True)}
ERROR_SIZE = BASE_SIZE


class State:
    """Attitude (IMU to world), velocity, position and biases at time `t`.

    `covariance` is 15×15, in the order of `BLOCKS`; `cov("position")` reads it by name. `added` holds the
    states that sensors and the prior bring, by name, and `cov` knows those names too.
    """

    has_attitude = True  # false where it was left out, and so is the identity
    added: Mapping[str, Array] = {}
    mounting: Mounting = UNMOUNTED
    origin: Origin | None = None
    earth: Array = FLAT_EARTH  # as the built-in models take it
    gyro: Array = np.zeros(3)  # the reading at `t`, with its bias
    _whole: tuple[Array, Mapping[str, slice]] | None = (
        None  # the covariance with added states, and their places
    )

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

    @classmethod
    def from_filter(
        cls, t: float, x: Array, blocks: Mapping[str, slice], covariance: Array | None = None
    ) -> State:
        """`x` is a filter's state vector and then the angular rate; `blocks` places the added states.

        Those that are named in brackets are the filter's own affair.
        """
        state = cls.from_vector(t, x[: ERROR_SIZE + 1])
        state.added = {name: x[1:][block] for name, block in blocks.items() if name[:1] != "("}
        state.gyro = x[-3:] + state.gyro_bias
        if covariance is not None:
            state.covariance, state._whole = covariance[:ERROR_SIZE, :ERROR_SIZE], (covariance, blocks)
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
    def angular_rate(self) -> Array:
        return self.gyro - self.gyro_bias

    @property
    def geodetic(self) -> Array:
        """Latitude and longitude in degrees, and height."""
        return to_geodetic(self.position, self.origin)

    @property
    def body(self) -> State:
        """The state of the body that the IMU is mounted on: its origin, and its axes."""
        vector, gyro, J = self._vector.copy(), self.gyro.copy(), np.eye(ERROR_SIZE)
        frames.state_of_body(vector, gyro, self.mounting.vector, J)
        body = self.with_vector(vector, J)
        body.mounting, body.gyro = UNMOUNTED, gyro
        return body

    @property
    def position_cov(self) -> Array:
        return self.cov("position")

    def cov(self, block: str, other: str | None = None) -> Array:
        """The covariance of a named block, or between two."""
        if self.covariance is None:
            raise ValueError("this state has no covariance; states that come from an EKF do.")
        covariance, added = self._whole or (self.covariance, {})
        blocks = {**BLOCKS, **added}
        return covariance[block_slice(block, blocks), block_slice(other or block, blocks)]

    def with_vector(self, vector: Array, jacobian: Array | None = None) -> State:
        """This state with another `vector`, and with a covariance only if there is a Jacobian to carry it."""
        state = State.from_vector(self.t, vector)
        state.added, state.gyro = self.added, self.gyro
        state.mounting, state.origin, state.earth = self.mounting, self.origin, self.earth
        if jacobian is not None and self.covariance is not None:
            state.covariance = jacobian @ self.covariance @ jacobian.T
        return state

    def on_flat_earth(self) -> State:
        """This state for models whose axes are then the world's own."""
        flat = self.with_vector(self._vector)
        flat.earth = FLAT_EARTH
        return flat

    def moved(self, turn_wxyz: Array, old_place: Array, new_place: Array) -> State:
        """The same state in a world that is turned, and shifted so that one place lands on another."""
        vector, J = self._vector.copy(), np.eye(ERROR_SIZE)
        frames.move_state(vector, turn_wxyz, old_place, new_place, J)
        return self.with_vector(vector, J)

    def perturbed(self, error: Array) -> State:
        """The state that lies `error` (15 numbers, in the order of `BLOCKS`) from this one."""
        vector = self._vector.copy()
        vector[4:] += error[3:]
        if error[:3].any():
            vector[:4] = to_wxyz("attitude", Rotation.from_rotvec(error[:3]) * self.attitude)
        return self.with_vector(vector)

    def __repr__(self) -> str:
        return (
            f"State(t={self.t:.3f}, position={self.position.round(3)}, velocity={self.velocity.round(3)}, "
            f"attitude_wxyz={self._vector[:4].round(4)})"
        )


def block_slice(name: str, blocks: Mapping[str, slice]) -> slice:
    if name not in blocks:
        raise ValueError(f"there is no state block {name!r}; the blocks are {', '.join(blocks)}.")
    return blocks[name]
