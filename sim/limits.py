"""Refusal of settings that are meaningless, or that would exhaust memory."""

import math

LONGEST = 48 * 3600.0  # s
MOST_SAMPLES = 20_000_000  # 27 hours at 200 Hz


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is {value}; expected a finite number above zero.")


def require_non_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} is {value}; expected a finite number, zero or more.")


def require_size(duration: float, rate: float) -> None:
    require_positive(duration=duration, rate=rate)
    if duration > LONGEST or duration * rate > MOST_SAMPLES:
        raise ValueError(
            f"{duration:g} s at {rate:g} Hz is too much; the limits are {LONGEST:g} s and "
            f"{MOST_SAMPLES:,} samples. Simulate several shorter recordings."
        )
