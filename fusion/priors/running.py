"""Running a prior, and checking that its input and output are what the protocol says."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable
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


def memory_of(stream: PriorStream) -> Memory:
    if not isinstance(stream, SavableStream):
        raise TypeError(
            "the prior's stream cannot be saved; give it the methods memory() and restore(memory)."
        )
    return stream.memory()


def restore(stream: PriorStream, memory: Memory) -> None:
    if not isinstance(stream, SavableStream):
        raise TypeError("this prior's stream cannot be restored; pass the prior that the filter had.")
    stream.restore(memory)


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
