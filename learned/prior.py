"""A trained network as a `fusion.VelocityPrior`, whichever engine runs it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import Array, from_wxyz
from fusion.kernels.resample import unlevel
from fusion.priors.frontend import Features
from fusion.priors.network import NetworkPrior, NetworkStream, Regressor, sliding
from learned.spec import Spec

# (imu, *state) → (velocity, [covariance], *state)
Engine = Callable[[Sequence[Features]], Sequence[Features]]

_SAMPLES_PER_CALL = 3200  # keeps a sequence network's activations in the processor's cache


class LearnedPrior(NetworkPrior):
    """`spec` says how it is fed; `info` holds its architecture and how it was trained."""

    def __init__(self, spec: Spec, engine: Engine, state: Sequence[Features], info: dict[str, Any]) -> None:
        super().__init__(
            rate=spec.rate, window=spec.window, stride=spec.stride, frame=spec.frame, sigma=spec.sigma
        )
        self.spec, self.info = spec, info
        self._engine, self._initial_state = engine, state

    def open(self) -> NetworkStream:
        return _PolarStream(self) if self.spec.kind == "polar" else NetworkStream(self)

    def new_regressor(self) -> Regressor:
        if self.spec.kind == "sequence":
            return self._along_the_sequence()
        return sliding(self._on_windows, self.window, self.stride)

    def _on_windows(self, windows: Features) -> Features | tuple[Features, ...]:
        velocity, *cov = self._engine([windows])
        if self.spec.kind == "polar":
            return np.pad(velocity, ((0, 0), (0, 1)))
        return (velocity, *cov) if cov else velocity

    def _along_the_sequence(self) -> Regressor:
        state = self._initial_state
        block = self.stride * max(_SAMPLES_PER_CALL // self.stride, 1)

        def regress(features: Features) -> tuple[ArrayLike, ArrayLike | None]:
            nonlocal state
            moments = []
            for first in range(0, len(features), block):
                outputs = self._engine([features[first : first + block].T[None].copy(), *state])
                count = len(outputs) - len(state)
                state = outputs[count:]
                moments.append(outputs[:count])
            velocity, *cov = map(np.concatenate, zip(*moments, strict=True))
            return velocity, cov[0] if cov else None

        return regress

    def __repr__(self) -> str:
        return f"LearnedPrior({self.info.get('architecture', 'custom')}, {self.spec})"


class _PolarStream(NetworkStream):
    """Chains IONet's distances and turns. It sees no truth, so it sets off where the device points."""

    _heading: float | None = None

    def to_sensor_axes(self, attitude_wxyz: Array, velocity: Array, cov: Array) -> None:
        prior = self._prior
        if self._heading is None:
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
