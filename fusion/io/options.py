"""What a user can tell a reader that the file does not."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from fusion.io.conditioning import units
from fusion.measurements.base import Measurement
from fusion.measurements.stored import KINDS

# The sensors that a user can switch off, and the kinds of measurement that belong to each.
_KINDS = {
    "gnss": ("gnss", "gnss_velocity"),
    "position": ("position",),
    "velocity": ("velocity", "mean_velocity"),
    "pose": ("pose", "relative_pose"),
    "wheels": ("wheel_speed", "body_velocity", "no_side_slip"),
    "range": ("range",),
    "heading": ("heading",),
    "magnetometer": ("magnetometer",),
    "barometer": ("barometer",),
    "stops": ("zero_velocity", "zero_rate"),
}
SENSORS = tuple(_KINDS)
_SENSOR_OF = {KINDS[kind]: sensor for sensor, kinds in _KINDS.items() for kind in kinds}


def sensor_of(measurement: Measurement) -> str | None:
    return _SENSOR_OF.get(type(measurement))


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `fusion.read`. Each is also an option of `fusion run` and `fusion inspect`.

    columns: a table's names in order, such as `["t", "gx", "gy", "gz", "ax", "ay", "az"]`, or a mapping
        from those names to the file's. A minus sign before a name negates the column.
    time_unit, gyro_unit, accel_unit: a unit's name, or the size of one count in SI. It is not questioned.
    accel_sign: -1 where the file holds the negative of specific force, as iPhones report it.
    rate: samples per second, for a table with no time column.
    topics: a bag's topics to use, each as `/name` or `ROLE=/name`.
    clock: a bag's `header` stamps, or the times at which the `bag` received its messages.
    truth: a TUM or CSV file of the true path, on the log's clock.
    without: sensors to leave out, from `SENSORS`.
    """

    columns: Sequence[str] | Mapping[str, str] | None = None
    time_unit: str | float | None = None
    gyro_unit: str | float | None = None
    accel_unit: str | float | None = None
    accel_sign: int | None = None
    rate: float | None = None
    topics: Sequence[str] = ()
    clock: str = "header"
    truth: str | PathLike[str] | None = None
    without: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in ("columns", "topics", "without"):
            if isinstance(text := getattr(self, name), str):
                vars(self)[name] = [part.strip() for part in text.split(",")]
        vars(self).update(topics=tuple(self.topics), without=tuple(self.without))
        for kind in ("time", "gyro", "accel"):
            if (unit := getattr(self, f"{kind}_unit")) is not None:
                units.size(kind, unit)
        if self.accel_sign not in (None, 1, -1):
            raise ValueError(f"accel_sign is {self.accel_sign!r}; expected 1 or -1.")
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise ValueError(f"rate is {self.rate}; expected samples per second, above zero.")
        if self.clock not in ("header", "bag"):
            raise ValueError(f"clock is {self.clock!r}; expected header or bag.")
        if unknown := set(self.without) - set(SENSORS):
            raise ValueError(f"there is no sensor {unknown.pop()!r}; choose from {', '.join(SENSORS)}.")
