"""The kinds of sensor that a user can switch off, and the measurements that belong to each."""

from fusion.measurements.base import Measurement
from fusion.measurements.stored import KINDS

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
