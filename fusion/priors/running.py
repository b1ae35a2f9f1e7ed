"""Running a prior, and checking that its input and output are what the protocol says."""

import numpy as np

from fusion.arrays import Array
from fusion.measurements.mean_velocity import MeanVelocity, PriorStream, VelocityPrior
from fusion.noise import GRAVITY
from fusion.recording import Recording

LOWEST_RATE = 40.0  # Hz; below it, the shape of a footstep is lost
RATE_TOLERANCE = 0.9  # clocks run a little slow, and loggers drop samples
_FASTEST_TURNING = 10.0  # rad/s, for half of a recording; a runner's hand reaches 4
_BLOCK = 1 << 14  # samples a push, so that a prior's memory does not grow with the log


def check_prior(prior: object) -> None:
    if not isinstance(prior, VelocityPrior):
        raise TypeError(
            f"prior is a {type(prior).__name__}; expected a fusion.VelocityPrior. Get one from "
            "learned.load(name), fusion.WindowPrior(callable) or learned.wrap(torch_module)."
        )


def check_rate(recording: Recording, lowest: float, needed_by: str) -> None:
    if recording.rate < RATE_TOLERANCE * lowest:
        recording.check()
        raise ValueError(
            f"the IMU rate is {recording.rate:.3g} Hz, and {needed_by} needs {lowest:g} Hz or more. "
            "Log faster, or check that t is in seconds."
        )


def check_units(recording: Recording, gravity: float = GRAVITY) -> None:
    """Refuse samples that are plainly in other units, since any track from them would be wrong."""
    if recording.duration < 2.0:
        return
    rows = slice(None, None, len(recording) // 1000 + 1)
    rate, force = (np.median(np.linalg.norm(one[rows], axis=1)) for one in (recording.gyro, recording.accel))
    if gravity and not 0.5 * gravity < force < 4 * gravity:
        raise ValueError(
            f"accel typically measures {force:.3g}; expected about {gravity:.1f}. "
            "Give it in m/s², not in g, and with gravity left in."
        )
    if rate > _FASTEST_TURNING:
        raise ValueError(
            f"gyro typically measures {rate:.3g}; expected under {_FASTEST_TURNING:g}. "
            "Give it in rad/s, not deg/s."
        )


def push(stream: PriorStream, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
    intervals = stream.push(t, gyro, accel)
    if intervals is not None and not isinstance(intervals, MeanVelocity):
        raise TypeError(f"the prior returned a {type(intervals).__name__}; expected a MeanVelocity or None.")
    if intervals and intervals.end[-1] > t[-1]:
        raise ValueError(
            f"the prior reported up to t = {intervals.end[-1]}, but has seen only up to {t[-1]}."
        )
    return intervals


def run_prior(prior: VelocityPrior, recording: Recording) -> MeanVelocity | None:
    """All that a prior says of a recording; None if that is too short for one interval."""
    check_prior(prior)
    recording.check()
    check_rate(recording, LOWEST_RATE, "a prior")
    check_units(recording)
    stream = prior.open()
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(recording), _BLOCK))
    return MeanVelocity.join(
        [push(stream, recording.t[b], recording.gyro[b], recording.accel[b]) for b in blocks]
    )


class Replay:
    """A prior that hands out intervals that are already known, each once its end has come."""

    def __init__(self, intervals: MeanVelocity | None) -> None:
        self._intervals, self._given = intervals, 0

    def open(self) -> "Replay":
        return Replay(self._intervals)

    def push(self, t: Array, gyro: Array, accel: Array) -> MeanVelocity | None:
        if self._intervals is None:
            return None
        first, self._given = self._given, int(np.searchsorted(self._intervals.end, t[-1], side="right"))
        return self._intervals[first : self._given]
