"""Built-in measurements as plain data, for files. A file holds no code, so no other model fits in one."""

from collections.abc import Mapping
from typing import Any

from fusion._checks import Array, checked
from fusion.kernels import layout
from fusion.measurements.barometer import Barometer
from fusion.measurements.base import Measurement
from fusion.measurements.beacon import Range
from fusion.measurements.built_in import BuiltIn
from fusion.measurements.gnss import Gnss, GnssInFrame, GnssVelocity
from fusion.measurements.heading import Heading
from fusion.measurements.magnetometer import Magnetometer
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.measurements.pose import Pose, RelativePose
from fusion.measurements.position import Position, Velocity
from fusion.measurements.stillness import ZeroRate, ZeroVelocity
from fusion.measurements.wheels import BodyVelocity, NoSideSlip, WheelSpeed
from fusion.noise import PriorErrors

KINDS: dict[str, type[Measurement]] = {
    "position": Position,
    "velocity": Velocity,
    "gnss": Gnss,
    "gnss_in_frame": GnssInFrame,
    "gnss_velocity": GnssVelocity,
    "pose": Pose,
    "relative_pose": RelativePose,
    "heading": Heading,
    "magnetometer": Magnetometer,
    "barometer": Barometer,
    "body_velocity": BodyVelocity,
    "wheel_speed": WheelSpeed,
    "no_side_slip": NoSideSlip,
    "range": Range,
    "zero_velocity": ZeroVelocity,
    "zero_rate": ZeroRate,
    "mean_velocity": MeanVelocity,
}
_KIND_OF = {model: kind for kind, model in KINDS.items()}
_PARAMETERS = slice(layout.LEVER_ARM, layout.VALUE)


def can_store(measurement: Measurement) -> bool:
    return type(measurement) in _KIND_OF


def taken_apart(measurement: Measurement) -> tuple[dict[str, Any], dict[str, Array]]:
    """Its labels and options, and its arrays."""
    if not can_store(measurement):
        raise ValueError(
            f"cannot save {measurement!r}: a file holds no code, so only the built-in measurements fit. "
            "Leave it out of the recording."
        )
    labels: dict[str, Any] = {"kind": _KIND_OF[type(measurement)], "name": measurement.name}
    if isinstance(measurement, BuiltIn):
        labels |= {
            key: value for key in measurement.options if (value := getattr(measurement, key)) is not None
        }
    if isinstance(measurement, MeanVelocity) and measurement.errors:
        labels |= vars(measurement.errors)
    if (delay := measurement.stamp_delay) is not type(measurement).stamp_delay:
        labels |= {"delay": delay.value if delay else 0.0, "delay_sigma": delay.sigma if delay else 0.0}
    arrays = {"t": measurement.t, "value": measurement.value, "cov": measurement.cov}
    parameters = measurement.packed_rows[:, _PARAMETERS]
    return labels, arrays | ({"parameters": parameters} if parameters.any() else {})


def put_together(labels: Mapping[str, Any], arrays: Mapping[str, Array]) -> Measurement:
    kind = labels.get("kind")
    if kind not in KINDS:
        raise ValueError(f"a measurement is of kind {kind!r}; expected one of {', '.join(KINDS)}.")
    t, value = arrays["t"], arrays["value"]
    common: dict[str, Any] = {"cov": arrays["cov"], "name": labels.get("name")}
    common |= {key: float(labels[key]) for key in ("delay", "delay_sigma") if key in labels}
    parameters = checked("parameters", arrays["parameters"], len(t), 6) if "parameters" in arrays else 0.0
    model: Any = KINDS[kind]
    options = {key: float(labels[key]) for key in getattr(model, "options", ()) if key in labels}
    if model is MeanVelocity:
        errors = {
            key: type(usual)(labels[key]) for key, usual in vars(PriorErrors()).items() if key in labels
        }
        measurement = MeanVelocity(
            t - 1, t, value, **common, errors=PriorErrors(**errors) if errors else None
        )
    elif model.options:
        measurement = model(t, value, **common, **options)
    else:  # their constructors take the value in other forms
        measurement = model.__new__(model)
        BuiltIn.__init__(measurement, t, value, **common)
        measurement.states = measurement._added_states()
    if "parameters" in arrays or model is MeanVelocity:
        measurement.packed_rows[:, _PARAMETERS] = parameters
    return measurement
