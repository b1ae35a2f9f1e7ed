"""Priors made of a regressor behind the front end."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from fusion._checks import Array, checked, checked_covariance
from fusion.kernels.intervals import COLUMNS, put_intervals
from fusion.kernels.layout import HISTORY_TIME
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.noise import PriorErrors
from fusion.priors.frontend import FRAMES, Attitudes, Cells, Features, FrontEnd
from fusion.priors.memories import Memory, fingerprint, fitted

LONGEST_INTERVAL = HISTORY_TIME - 0.5
_WINDOWS_PER_CALL = 128
_USUAL_ERRORS = PriorErrors()


class Regressor(Protocol):
    state: list[Features]  # all that it remembers

    def __call__(self, features: Features) -> Sequence[ArrayLike]:
        """Take (N, 6) features that end with a whole stride.

        Return the velocity at the end of each stride that completes an interval. Its covariance may
        follow, and after that the log odds that the motion is unlike the regressor's training.
        """


class NetworkPrior(ABC):
    """A regressor that gives, every `stride` samples, the mean velocity over the last `window` samples.

    Its input is at `rate` Hz, in `frame`: "level" (z up, any heading) or "body" (the sensor's axes),
    and so is its output. `sigma` (m/s, one number or one per axis) stands in for a covariance that
    the regressor does not give. A 2-D output is taken to have no vertical speed, within `sigma`.
    """

    checksum = 0  # of the weights, where they are known
    headless_checksum: int | None = None  # of the same network, as it was before it got a familiarity head
    errors: PriorErrors | None = None

    def __init__(self, *, rate: float, window: int, stride: int, frame: str, sigma: ArrayLike) -> None:
        if frame not in FRAMES:
            raise ValueError(f"frame is {frame!r}; expected one of {', '.join(FRAMES)}.")
        if not (0 < rate <= 2000 and 1 <= stride <= window <= LONGEST_INTERVAL * rate):
            raise ValueError(
                f"rate, window and stride are {rate} Hz, {window} and {stride} samples; expected "
                f"1 ≤ stride ≤ window, a window of at most {LONGEST_INTERVAL} s, and at most 2000 Hz."
            )
        self.rate, self.window, self.stride, self.frame = float(rate), int(window), int(stride), frame
        self.sigma = checked("sigma", np.full(3, sigma), 3)
        if (self.sigma <= 0).any():
            raise ValueError(f"sigma is {sigma}; expected standard deviations above zero.")
        self.attitudes: Attitudes | None = None

    @abstractmethod
    def new_regressor(self) -> Regressor:
        """A regressor with no memory of earlier samples."""

    def open(self) -> NetworkStream:
        return NetworkStream(self)

    def levelled_by(self, attitudes: Attitudes) -> NetworkPrior:
        """This prior for one recording, with the given attitudes in place of the attitude filter."""
        prior = copy.copy(self)
        prior.attitudes = attitudes
        return prior


class NetworkStream:
    def __init__(self, prior: NetworkPrior) -> None:
        self._prior = prior
        self._front_end = FrontEnd(prior.rate, prior.frame, prior.attitudes)
        self._regressor = prior.new_regressor()
        self._waiting = np.empty((0, 6), np.float32)

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        return MeanVelocity.join([self._regress(cells) for cells in self._front_end.push(t, gyro, accel)])

    def memory(self) -> Memory:
        return (
            {
                "fingerprint": np.array(self._fingerprint(self._prior.checksum)),
                "waiting": self._waiting.copy(),
            }
            | self._front_end.memory()
            | {f"state_{i}": np.array(part) for i, part in enumerate(self._regressor.state)}
        )

    def restore(self, memory: Mapping[str, ArrayLike]) -> None:
        fresh, headless = self._prior.open().memory(), self._prior.headless_checksum
        if headless is not None and np.array_equal(
            memory.get("fingerprint", ()), self._fingerprint(headless)
        ):
            new = "fingerprint", f"state_{len(self._regressor.state) - 1}"  # the head starts afresh
            memory = {**memory, **{key: fresh[key] for key in new}}
        self._adopt(fitted(memory, fresh))

    def _fingerprint(self, checksum: int) -> int:
        prior = self._prior
        return fingerprint(f"{checksum} {prior.rate} {prior.window} {prior.stride} {prior.frame}".encode())

    def _adopt(self, memory: Memory) -> None:
        self._front_end.restore(memory)
        self._waiting = memory["waiting"]
        self._regressor.state = [memory[f"state_{i}"] for i in range(len(self._regressor.state))]

    def _regress(self, cells: Cells) -> MeanVelocity | None:
        prior, stride = self._prior, self._prior.stride
        if cells.first == 0:
            self._regressor, self._waiting = prior.new_regressor(), self._waiting[:0]
        features = np.concatenate([self._waiting, cells.features])
        whole = len(features) - len(features) % stride
        self._waiting = features[whole:]
        if whole == 0:
            return None
        velocity, cov, log_odds = self._as_arrays(*self._regressor(features[:whole]))
        if len(velocity) == 0:
            return None
        if len(velocity) * stride > whole:
            raise ValueError(
                f"the model gave {len(velocity)} rows for {whole // stride} strides; expected one each."
            )
        stop = len(cells.features) - len(self._waiting) - stride * (len(velocity) - 1)
        velocity, attitude = self._with_axes(velocity, cells.attitude_wxyz[stop - 1 :: stride].copy())
        grid = cells.origin, cells.rate, cells.first + stop, prior.window, stride
        table = np.zeros((len(velocity), COLUMNS))
        if not put_intervals(velocity, cov, log_odds, prior.sigma, attitude, grid, table):
            checked("the model's velocity", velocity, None, None)
            if len(cov):
                checked_covariance("the model's covariance", cov, *cov.shape)
        return MeanVelocity.from_table(table, prior.errors or _USUAL_ERRORS)

    def _with_axes(self, velocity: Array, attitude_wxyz: Array) -> tuple[Array, Array]:
        """The velocity, and the attitudes that lead from the sensor's axes to its own, if they differ."""
        return velocity, attitude_wxyz if self._prior.frame == "level" else attitude_wxyz[:0]

    def _as_arrays(
        self, velocity: ArrayLike, cov: ArrayLike | None = None, log_odds: ArrayLike = ()
    ) -> tuple[Array, Array, Array]:
        """The kernel checks the numbers, but relies on the shapes."""
        mean, odds = np.array(velocity, np.float64, order="C"), np.array(log_odds, np.float64)
        if mean.ndim != 2:
            raise ValueError(f"the model's velocity has shape {mean.shape}; expected one row a window.")
        count, size = mean.shape
        if size not in ((2, 3) if self._prior.frame == "level" else (3,)):
            raise ValueError(f"the model gave {size} numbers a window; expected 3, or 2 in the level frame.")
        if odds.shape not in ((0,), (count,)):
            raise ValueError(f"the model's log odds have shape {odds.shape}; expected ({count},).")
        if cov is None:
            return mean, np.empty((0, 0, 0)), odds
        spread = np.array(cov, np.float64, order="C")
        if spread.shape != (count, size, size):
            raise ValueError(
                f"the model's covariance has shape {spread.shape}; expected {count, size, size}."
            )
        return mean, spread, odds


class WindowPrior(NetworkPrior):
    """Any callable as a prior. The defaults are RoNIN's: 1 s windows at 200 Hz, 20 times a second.

    `model` takes float32 windows of shape (batch, 6, window), gyro first and gravity kept. It returns
    each window's mean velocity, (batch, 2) or (batch, 3), or a pair of that and its covariance.
    """

    def __init__(
        self,
        model: Callable[[Features], Any],
        *,
        rate: float = 200.0,
        window: int = 200,
        stride: int = 10,
        frame: str = "level",
        sigma: ArrayLike = (0.25, 0.25, 0.2),
    ) -> None:
        super().__init__(rate=rate, window=window, stride=stride, frame=frame, sigma=sigma)
        if hasattr(model, "state_dict"):
            raise TypeError("a torch module takes tensors, not arrays; use learned.wrap(module).")
        self.model = model

    def new_regressor(self) -> Regressor:
        return Sliding(self.model, self.window, self.stride)


class Sliding:
    """A regressor that runs `model` on the window that ends with each stride."""

    def __init__(self, model: Callable[[Features], Any], window: int, stride: int) -> None:
        self._model, self._window, self._stride = model, window, stride
        self.state = [np.empty((0, 6), np.float32)]

    def __call__(self, features: Features) -> Sequence[ArrayLike]:
        window, stride = self._window, self._stride
        rows = np.concatenate([*self.state, features])
        self.state = [rows[max(len(rows) - (window - 1), 0) :]]
        if len(rows) < window:
            return [np.empty((0, 3))]
        windows = sliding_window_view(rows, window, axis=0)[::-stride][: len(features) // stride][::-1]
        batches = np.split(windows, range(_WINDOWS_PER_CALL, len(windows), _WINDOWS_PER_CALL))
        outputs = [self._model(batch.copy()) for batch in batches]
        paired = isinstance(outputs[0], tuple)
        velocity = np.concatenate([output[0] if paired else output for output in outputs])
        if len(velocity) != len(windows):
            raise ValueError(
                f"the model gave {len(velocity)} rows for {len(windows)} windows; expected one each."
            )
        return [velocity, np.concatenate([output[1] for output in outputs])] if paired else [velocity]
