"""A trained network as a `fusion.VelocityPrior`, whichever engine runs it."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.noise import ImuNoise, PriorErrors
from fusion.priors.frontend import Features
from fusion.priors.memories import Memory
from fusion.priors.network import NetworkPrior, NetworkStream, Regressor, Sliding
from learned.runtime.stepping.step import Step, Stepper

# (imu, *state) → (velocity, [covariance, [log odds of unfamiliar motion]], *state)
Engine = Callable[[Sequence[Features]], Sequence[Features]]

_SAMPLES_PER_CALL = 3200  # keeps a sequence network's activations in the processor's cache
_MOST_STEPS = 3  # more strides than this are quicker in one call of the engine
OUTPUT_PERIOD = 0.1  # s between the outputs of a sequence network


@dataclass(frozen=True)
class Spec:
    """Every `stride` samples at `rate` Hz, the network gives the mean velocity over the last `window`.

    kind: "window" sees each window alone. "sequence" runs along the samples and carries a state.
        "polar" is a window network that gives distance and change of heading.
    frame: the axes of input and output: "level" or "body".
    sigma: the error in m/s by axis, for whatever the network gives no covariance of.
    """

    kind: str = "window"
    rate: float = 200.0
    window: int = 200
    stride: int = 10
    frame: str = "level"
    sigma: tuple[float, ...] = (0.25, 0.25, 0.2)


class LearnedPrior(NetworkPrior):
    """`spec` says how it is fed; `info` holds its architecture and how it was trained.

    `noise` and `errors` are the filter's settings that training chose for it, if any.
    """

    def __init__(
        self, spec: Spec, engine: Engine, state: Sequence[Features], info: dict[str, Any], checksum: int
    ) -> None:
        super().__init__(
            rate=spec.rate, window=spec.window, stride=spec.stride, frame=spec.frame, sigma=spec.sigma
        )
        self.spec, self.info, self.checksum = spec, info, checksum
        self.engine, self.initial_state = engine, state
        provenance = info.get("provenance", {})
        self.headless_checksum, suited = provenance.get("headless_checksum"), provenance.get("filter")
        self.noise = ImuNoise(**suited["noise"]) if suited else None
        self.errors = PriorErrors(**suited["errors"]) if suited else None

    def __deepcopy__(self, memo: dict[int, Any]) -> "LearnedPrior":
        """The weights never change, so copies share them."""
        twin = copy.copy(self)
        twin.info, twin.sigma = copy.deepcopy((self.info, self.sigma), memo)
        return twin

    def open(self) -> NetworkStream:
        return _PolarStream(self) if self.spec.kind == "polar" else NetworkStream(self)

    def new_regressor(self) -> Regressor:
        if self.spec.kind == "sequence":
            return _AlongTheSequence(self)
        return Sliding(self._on_windows, self.window, self.stride)

    @property
    def compiled_step(self) -> Step | None:
        """A quicker way than the engine to run a single stride, if there is one."""
        return None

    def _on_windows(self, windows: Features) -> Features | tuple[Features, ...]:
        velocity, *cov = self.engine([windows])
        if self.spec.kind == "polar":
            return np.pad(velocity, ((0, 0), (0, 1)))
        return (velocity, *cov) if cov else velocity

    def __repr__(self) -> str:
        return f"LearnedPrior({self.info.get('architecture', 'custom')}, {self.spec})"


class _AlongTheSequence:
    def __init__(self, prior: LearnedPrior) -> None:
        self._prior = prior
        self.state = list(prior.initial_state)

    @property
    def state(self) -> list[Features]:
        return self._state if self._live is None else self._live.state()

    @state.setter
    def state(self, state: list[Features]) -> None:
        self._state = state
        self._live: Stepper | None = None  # while there is one, it holds the state

    def __call__(self, features: Features) -> Sequence[Features]:
        stride = self._prior.stride
        if len(features) <= _MOST_STEPS * stride and (step := self._prior.compiled_step):
            self._live = self._live or Stepper(step, self._state)
            run, block = self._live.advance, stride
        else:
            run, block = self._on_the_engine, stride * max(_SAMPLES_PER_CALL // stride, 1)
        if len(features) <= block:
            return run(features)
        parts = [run(features[first : first + block]) for first in range(0, len(features), block)]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]

    def _on_the_engine(self, features: Features) -> Sequence[Features]:
        state = self.state
        outputs = self._prior.engine([features.T[None].copy(), *state])
        count = len(outputs) - len(state)
        self.state = list(outputs[count:])
        return outputs[:count]


class _PolarStream(NetworkStream):
    """Chains IONet's distances and turns. It sees no truth, so it sets off where the device points."""

    _heading = math.nan  # until the first interval

    def memory(self) -> Memory:
        return super().memory() | {"heading": np.array(self._heading)}

    def _adopt(self, memory: Memory) -> None:
        super()._adopt(memory)
        self._heading = float(memory["heading"])

    def _with_axes(self, velocity: Array, attitude_wxyz: Array) -> tuple[Array, Array]:
        prior = self._prior
        if math.isnan(self._heading):
            self._heading = float(pointing(attitude_wxyz[:1])[0])
        heading = self._heading + np.cumsum(velocity[:, 1]) * prior.stride / prior.window
        self._heading = heading[-1]
        direction = np.column_stack([np.cos(heading), np.sin(heading), np.zeros_like(heading)])
        return direction * velocity[:, :1] * prior.rate / prior.window, attitude_wxyz


def pointing(attitude_wxyz: Array) -> Array:
    """The heading of a phone's top edge (+y), or of its back (−z) as it is raised upright."""
    R = from_wxyz(attitude_wxyz).as_matrix()
    ahead = R[:, :, 1] - np.maximum(R[:, 2:, 1], 0.0) ** 4 * R[:, :, 2]
    return np.arctan2(ahead[:, 1], ahead[:, 0])
