"""IMU noise from Kalibr's `imu.yaml` and EuRoC's `sensor.yaml`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from fusion.io.files import read_yaml
from fusion.noise import ImuNoise

SUFFIXES = (".yaml", ".yml")
_KEYS = {
    "gyro": "gyroscope_noise_density",
    "accel": "accelerometer_noise_density",
    "gyro_bias_walk": "gyroscope_random_walk",
    "accel_bias_walk": "accelerometer_random_walk",
}


def read_noise(path: str | PathLike[str]) -> ImuNoise:
    """The file's four densities, as written. It gives no turn-on biases, so those are a bare chip's."""
    settings = read_yaml(Path(path))
    if isinstance(settings, dict) and "imu0" in settings:
        settings = settings["imu0"]
    densities = {}
    for name, key in _KEYS.items():
        value = settings.get(key) if isinstance(settings, dict) else None
        if not isinstance(value, int | float) or not 0 <= value < 10:
            shown = repr(value) if isinstance(value, str | float) else "not that"
            found = "missing" if value is None else shown
            raise ValueError(
                f"cannot read {path}: expected {key} as a small density in SI units; it is {found}."
            )
        densities[name] = float(value)
    return replace(ImuNoise.preset("consumer"), **densities)
