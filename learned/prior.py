"""A trained network as a `fusion.VelocityPrior`, whichever engine runs it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import Array, from_wxyz
from fusion.kernels.resample import unlevel
from fusion.priors.frontend import Features
from fusion.priors.memories import Memory
from fusion.priors.network import NetworkPrior, NetworkStream, Regressor, Sliding
from learned.spec import Spec

# (imu, *state) → (velocity, [covariance], *state)
Engine = Callable[[Sequence[Features]], Sequence[Features]]

_SAMPLES_PER_CALL = 3200  # keeps a sequence network's activations in the processor's cache


class LearnedPrior(NetworkPrior):
    """`spec` says how it is fed; `info` holds its architecture and how it was trained."""

    def __init__(
        self, spec: Spec, engine: Engine, state: Sequence[Features], info: dict[str, Any], checksum: int
    ) -> None:
        super().__init__(
            rate=spec.rate, window=spec.window, stride=spec.stride, frame=spec.frame, sigma=spec.sigma
        )
        self.spec, self.info, self.checksum = spec, info, checksum
        self._engine, self._initial_state = engine, state

    def open(self) -> NetworkStream:
        return _PolarStream(self) if self.spec.kind == "polar" else NetworkStream(self)

    def new_regressor(self) -> Regressor:
        if self.spec.kind == "sequence":
            return _AlongTheSequence(self._engine, self._initial_state, self.stride)
        return Sliding(self._on_windows, self.window, self.stride)

    def _on_windows(self, windows: Features) -> Features | tuple[Features, ...]:
        velocity, *cov = self._engine([windows])
        if self.spec.kind == "polar":
            return np.pad(velocity, ((0, 0), (0, 1)))
        return (velocity, *cov) if cov else velocity

    def __repr__(self) -> str:
        return f"LearnedPrior({self.info.get('architecture', 'custom')}, {self.spec})"


class _AlongTheSequence:
    def __init__(self, engine: Engine, state: Sequence[Features], stride: int) -> None:
        self._engine, self.state = engine, list(state)
        self._block = stride * max(_SAMPLES_PER_CALL // stride, 1)

    def __call__(self, features: Features) -> tuple[ArrayLike, ArrayLike | None]:
        moments = []
        for first in range(0, len(features), self._block):
            outputs = self._engine([features[first : first + self._block].T[None].copy(), *self.state])
            count = len(outputs) - len(self.state)
            self.state = list(outputs[count:])
            moments.append(outputs[:count])
        velocity, *cov = map(np.concatenate, zip(*moments, strict=True))
        return velocity, cov[0] if cov else None


class _PolarStream(NetworkStream):
    """Chains IONet's distances and turns. It sees no truth, so it sets off where the device points."""

    _heading = math.nan  # until the first interval

    def memory(self) -> Memory:
        return super().memory() | {"heading": np.array(self._heading)}

    def _adopt(self, memory: Memory) -> None:
        super()._adopt(memory)
        self._heading = float(memory["heading"])

    def to_sensor_axes(self, attitude_wxyz: Array, velocity: Array, cov: Array) -> None:
        prior = self._prior
        if math.isnan(self._heading):
            self._heading = float(pointing(attitude_wxyz[:1])[0])
        heading = self._heading + np.cumsum(velocity[:, 1]) * prior.stride / prior.window
        self._heading = heading[-1]
        direction = np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])
        velocity[:] = direction * velocity[:, :1] * prior.rate / prior.window
        unlevel(attitude_wxyz, velocity, cov)


def pointing(attitude_wxyz: Array) -> Array:
    """The heading of a phone's top edge (+y), or of its back (−z) as it is raised upright."""
    R = from_wxyz(attitude_wxyz).as_matrix()
    ahead = R[:, :, 1] - np.maximum(R[:, 2:, 1], 0.0) ** 4 * R[:, :, 2]
    heading: Array = np.arctan2(ahead[:, 1], ahead[:, 0])
    return heading
