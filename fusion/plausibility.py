"""Refusing samples that are plainly not what they should be, since any track from them would be wrong."""

import numpy as np

from fusion.arrays import Array, require_type
from fusion.noise import GRAVITY
from fusion.recording import Recording

_RATE_TOLERANCE = 0.9  # clocks run a little slow, and loggers drop samples
_HIGHEST_RATE = 20_000.0  # Hz
_COARSEST_STAMPS = 0.125  # s
_ONES = np.ones(3)
_FASTEST_TURNING = 10.0  # rad/s, for half of a recording; a runner's hand reaches 4


def check_recording(recording: Recording) -> None:
    require_type(
        "recording",
        recording,
        Recording,
        "Get one from fusion.read(path) or fusion.Recording(t, gyro, accel).",
    )


def check_rate(recording: Recording, lowest: float, needed_by: str) -> None:
    stamps = recording.t[:1000]
    steps = stamps[1:] - stamps[:-1]
    # Nearly every log is plainly fine, and a short one is filtered in less time than the full test takes.
    longest = min(1 / lowest, _COARSEST_STAMPS)
    if not len(steps) or (len(steps) / _HIGHEST_RATE <= stamps[-1] - stamps[0] and steps.max() <= longest):
        return
    rate = recording.rate
    if not _RATE_TOLERANCE * lowest <= rate <= _HIGHEST_RATE:
        recording.check()
        raise ValueError(
            f"the IMU rate is {rate:.3g} Hz, and {needed_by} needs {lowest:g} to {_HIGHEST_RATE:g} Hz. "
            "Check that t is in seconds and was never held in float32, or log faster."
        )
    if not steps.any() or np.median(steps[steps > 0]) > _COARSEST_STAMPS:
        raise ValueError(
            f"many samples share each stamp; expected stamps finer than {_COARSEST_STAMPS} s. "
            "Keep their fractions, or space the samples evenly."
        )


def check_units(recording: Recording, gravity: float = GRAVITY) -> None:
    if recording.duration < 2.0:
        return
    rows = slice(None, None, len(recording) // 250 + 1)
    rate, force = _typical_size(recording.gyro[rows]), _typical_size(recording.accel[rows])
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


def _typical_size(vectors: Array) -> float:
    squares, middle = (vectors * vectors) @ _ONES, len(vectors) // 2
    squares.partition(middle)
    return float(squares[middle]) ** 0.5
