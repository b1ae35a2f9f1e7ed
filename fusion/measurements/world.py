"""Position and velocity in the world's frame."""

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import Array
from fusion.measurements.base import Measurement
from fusion.state import State

_IDENTITY = np.eye(3)


class _WorldVector(Measurement):
    _block: str

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(t, value, sigma, cov=cov, name=name)
        if self.value.shape[1] not in (2, 3):
            raise ValueError(
                f"{self._block} has {self.value.shape[1]} components; expected x, y, z, or x, y alone."
            )

    def predict(self, state: State) -> Array:
        vector: Array = getattr(state, self._block)
        return vector[: self.value.shape[1]]

    def jacobian(self, state: State) -> dict[str, Array]:
        return {self._block: _IDENTITY[: self.value.shape[1]]}


class Position(_WorldVector):
    """The IMU's position in metres: x, y, z, or x, y alone."""

    _block = "position"


class Velocity(_WorldVector):
    """The IMU's velocity in m/s, in world axes: x, y, z, or x, y alone."""

    _block = "velocity"
