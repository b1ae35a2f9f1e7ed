"""What is known of a rig's timing and mounting, and measurements that are corrected by it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from fusion.kernels.layout import SHORTEST_DELAY
from fusion.measurements.base import Measurement, delay_state
from fusion.mounting import Mounting

_Sensor = TypeVar("_Sensor", bound=Measurement)
_LEAST_SIGMA = 0.005  # s; a delay varies by about this much


class Delay(NamedTuple):
    """How many seconds late a sensor's stamps are on the IMU's clock, and the standard deviation of that."""

    seconds: float
    sigma: float

    def __str__(self) -> str:
        return f"{abs(self.seconds):.3f} ± {self.sigma:.3f} s {'early' if self.seconds < 0 else 'late'}"


@dataclass(frozen=True)
class Calibration:
    """`delays` is by sensor name, and holds those that the motion shows. `notes` say what it does not.
    `refuted` names the sensors of speed with which the fixes fitted worse than without. `platform` is the
    one whose motion model they bear out.

    Pass it to `EKF` as `calibration`, or take its delays out of a series with `corrected`.
    """

    delays: Mapping[str, Delay] = field(default_factory=dict)
    mounting: Mounting | None = None
    notes: tuple[str, ...] = ()
    refuted: tuple[str, ...] = ()
    platform: str | None = None

    def __post_init__(self) -> None:
        for name, (seconds, sigma) in self.delays.items():
            if not (math.isfinite(seconds) and 0 <= sigma < math.inf):
                raise ValueError(f"the delay of {name} is {seconds} ± {sigma}; expected finite seconds.")

    def corrected(self, measurement: _Sensor, *, live: bool = False) -> _Sensor:
        """On the IMU's clock. A sensor that learns its delay goes on to learn what is left of it.

        A `live` sample that is stamped a little early would then lie ahead of the IMU, so it keeps its stamp
        and carries the delay instead.
        """
        if measurement.name not in self.delays:
            return measurement
        seconds, sigma = self.delays[measurement.name]
        carried = seconds if live and SHORTEST_DELAY <= seconds < 0 and not measurement.spans_time else 0.0
        moved, old = measurement.shifted(carried - seconds), measurement.stamp_delay
        learns = old.sigma if old and old.sigma else 0.0
        moved.stamp_delay = delay_state(carried, min(max(2 * sigma, _LEAST_SIGMA), learns))
        return moved

    def __str__(self) -> str:
        parts = [f"{name} is stamped {Delay(*delay)}" for name, delay in self.delays.items()]
        if self.mounting:
            parts.append(f"the IMU sits at {self.mounting.angles}")
        if self.platform:
            parts.append(f"it moves like a {self.platform}")
        return "; ".join(parts)
