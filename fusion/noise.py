"""What the filter assumes about the errors of the IMU and of a velocity prior."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fusion.kernels import layout

GRAVITY = layout.GRAVITY
KNOWN_START = (0.01, 0.05, 0.001)  # rad, m/s and m: the sigmas of an initial state that has no covariance


def _check_fields(values: ImuNoise | PriorErrors) -> None:
    for name, value in vars(values).items():
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} is {value}; expected a finite number, zero or more.")


@dataclass(frozen=True)
class ImuNoise:
    """Noise densities and starting uncertainties of an IMU. The defaults suit a phone in use.

    They lie above a data sheet's, because they also stand for vibration, misalignment and stamp jitter.
    """

    gyro: float = 2e-3  # rad/s/√Hz
    accel: float = 3e-2  # m/s²/√Hz
    gyro_bias_walk: float = 2e-5  # rad/s/√s
    accel_bias_walk: float = 1e-3  # m/s²/√s
    gyro_bias: float = 3e-3  # rad/s, standard deviation at the start
    accel_bias: float = 0.1  # m/s², likewise
    gyro_scale: float = 0.0  # standard deviation of each axis's relative error, which fixes reveal
    accel_scale: float = 0.0
    knocks: float = 0.0  # beside wheels, `accel` is at least this many times the vibration that it shows

    def __post_init__(self) -> None:
        _check_fields(self)

    @staticmethod
    def preset(grade: str) -> ImuNoise:
        """Settings for a grade of IMU: `phone`, `consumer`, `industrial` or `tactical`."""
        if grade not in _PRESETS:
            raise ValueError(f"there is no noise preset {grade!r}; choose from {', '.join(_PRESETS)}.")
        return _PRESETS[grade]


_PRESETS = {
    "phone": ImuNoise(),
    # A bare MEMS chip: nothing has removed its turn-on bias. On a chassis without springs, knocks come in
    # bursts, and so count for more than white noise of their size.
    "consumer": ImuNoise(2e-3, 3e-2, 1e-4, 3e-3, 3e-2, 0.3, 0.01, 0.02, 4.0),
    "industrial": ImuNoise(2e-4, 4e-3, 1e-5, 3e-4, 2e-3, 0.03, 1e-3, 1e-3),
    "tactical": ImuNoise(4e-5, 1e-3, 5e-7, 3e-5, 5e-5, 0.005, 2e-4, 2e-4),
}


@dataclass(frozen=True)
class PriorErrors:
    """How a velocity prior's errors hang together in time.

    A network that is wrong now is wrong in much the same way a second later. The filter splits the
    covariance that the prior reports into a white share and a Gauss-Markov rest, and adds errors of
    speed and direction that last for minutes.

    A network has already used the accelerometer, so the filter does not let the accelerometer judge
    those errors, and loosens the tie between the two by `slip`. For a prior with a source of its own,
    such as wheels, set `independent`, which turns both off.

    An IMU that drops or aliases samples errs most in sharp turns and impacts. `turn_noise` and
    `shock_noise` add process noise there, so that the prior takes over at once.
    """

    white_share: float = 0.5
    correlation_time: float = 1.5  # s
    scale: float = 0.1  # standard deviation of the relative speed error
    direction: float = 0.1  # rad
    slow_time: float = 300.0  # s, the correlation time of scale and direction
    slip: float = 0.25  # m/s²/√Hz
    independent: bool = False
    turn_noise: float = 0.0  # rad/s/√Hz about the axis of a turn, for each rad/s of it
    shock_noise: float = 0.0  # m/s²/√Hz along a change of specific force between samples, for each m/s² of it

    def __post_init__(self) -> None:
        _check_fields(self)
        if not 0 < self.white_share <= 1:
            raise ValueError(f"white_share is {self.white_share}; expected more than 0 and at most 1.")
        if min(self.correlation_time, self.slow_time) == 0:
            raise ValueError("a correlation time is 0; for white errors set white_share=1 instead.")
