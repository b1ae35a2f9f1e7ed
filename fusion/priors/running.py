"""Running a prior, and checking that its input and output are what the protocol says."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, check_rate, check_units, require_type
from fusion.measurements.mean_velocity import MeanVelocity, PriorStream, VelocityPrior
from fusion.noise import GRAVITY
from fusion.priors.memories import Memory, fingerprint, fitted
from fusion.priors.network import NetworkPrior
from fusion.recording import Recording, check_recording

LOWEST_RATE = 40.0  # Hz; below it, the shape of a footstep is lost
_BLOCK = 1 << 14  # samples a push, so that a prior's memory does not grow with the log
_REHEARSED: WeakSet[NetworkPrior] = WeakSet()


@runtime_checkable
class SavableStream(PriorStream, Protocol):
    """A stream whose run can be stored, and taken up again with the same results."""

    def memory(self) -> Memory:
        """Copies of all that it remembers: numeric arrays, under names without "/"."""

    def restore(self, memory: Mapping[str, ArrayLike]) -> None:
        """Go on from a memory. One from another prior raises ValueError and changes nothing."""


class LivePrior:
    """A prior's run in a live filter, which has given it `heard` samples."""

    def __init__(self, prior: VelocityPrior) -> None:
        self._prior, self.heard = prior, 0
        self._stream: Any = prior.open()

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        # A stream that is stopped half-way may be in any state, so it is replaced.
        stream, self._stream = self._opened(), None
        try:
            intervals = push(stream, t, gyro, accel)
        except ValueError as error:
            self._stream = stream
            raise ValueError(f"the sample was taken, but the prior failed this once: {error}") from error
        self._stream = stream
        return intervals

    def savable(self) -> SavableStream:
        if not isinstance(stream := self._opened(), SavableStream):
            raise TypeError("this prior's stream cannot be saved; it needs memory() and restore(memory).")
        return stream

    def _opened(self) -> Any:
        self._stream = self._prior.open() if self._stream is None else self._stream
        return self._stream

    def __getstate__(self) -> dict[str, Any]:
        """A stream may hold what cannot be pickled, so its memory stands for it."""
        is_savable = isinstance(self._stream, SavableStream)
        return vars(self) | ({"_stream": None, "memory": self._stream.memory()} if is_savable else {})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        memory = saved.pop("memory", None)
        vars(self).update(saved)
        if memory is not None:
            self.savable().restore(memory)


def check_prior(prior: object) -> None:
    hint = "Get one from learned.load(name), fusion.WindowPrior(callable) or learned.wrap(torch_module)."
    require_type("prior", prior, VelocityPrior, hint)


def rehearse(prior: VelocityPrior | None) -> None:
    """Have one of our priors take its first live steps, which are slow, on a stream that is thrown away."""
    if isinstance(prior, NetworkPrior) and prior not in _REHEARSED:
        _REHEARSED.add(prior)
        stream = prior.open()
        for t in np.arange(30).reshape(3, 10) / 100:
            stream.push(t, np.zeros((10, 3)), np.tile([0.0, 0.0, GRAVITY], (10, 1)))


def push(stream: PriorStream, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
    intervals = stream.push(t, gyro, accel)
    if intervals is not None and not isinstance(intervals, MeanVelocity):
        raise TypeError(f"the prior returned a {type(intervals).__name__}; expected a MeanVelocity or None.")
    if intervals and intervals.end[-1] > t[-1]:
        raise ValueError(
            f"the prior reported up to t = {intervals.end[-1]}, but has seen only up to {t[-1]}."
        )
    return intervals


def run_prior(prior: VelocityPrior, recording: Recording, gravity: float = GRAVITY) -> MeanVelocity | None:
    """All that a prior says of a recording; None if that is too short for one interval."""
    check_prior(prior)
    check_recording(recording)
    recording.check()
    check_rate(recording.t, LOWEST_RATE, "a prior")
    check_units(recording.t, recording.gyro, recording.accel, gravity)
    stream = prior.open()
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(recording), _BLOCK))
    return MeanVelocity.join(
        [push(stream, recording.t[b], recording.gyro[b], recording.accel[b]) for b in blocks]
    )


class Replay:
    """A prior that hands out intervals that are already known, each once its end has come.

    It carries the filter's settings of `source`, the prior that gave them.
    """

    def __init__(self, intervals: MeanVelocity | None, source: VelocityPrior | None = None) -> None:
        self._intervals, self._given = intervals, 0
        self.noise, self.errors = getattr(source, "noise", None), getattr(source, "errors", None)

    def open(self) -> "Replay":
        return Replay(self._intervals)

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        if self._intervals is None:
            return None
        first, self._given = self._given, int(np.searchsorted(self._intervals.end, t[-1], side="right"))
        return self._intervals[first : self._given]

    def memory(self) -> Memory:
        known = [] if self._intervals is None else [self._intervals.end, self._intervals.velocity]
        checksum = fingerprint(*(part.tobytes() for part in known))
        return {"fingerprint": np.array(checksum), "given": np.array(self._given)}

    def restore(self, memory: Mapping[str, ArrayLike]) -> None:
        self._given = int(fitted(memory, self.memory())["given"])
