"""PX4's ULog. Its axes are forward, right, down, and stay the sensor's."""

import contextlib
import io
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.io import limits
from fusion.io.conditioning.streams import Log, Stream
from fusion.mounting import Mounting

SUFFIXES = (".ulg", ".ulog")
_TOPICS = ["sensor_combined", "vehicle_magnetometer", "vehicle_air_data", "vehicle_attitude"]
_TOPICS += ["vehicle_gps_position", "sensor_gps"]
_FIX_3D = 3
_MOST_SEEKS = 50_000
# Turns a w, x, y, z attitude in north-east-down into one in east-north-up.
_TO_ENU = np.array([[0, -1, -1, 0], [1, 0, 0, 1], [1, 0, 0, -1], [0, -1, 1, 0]]) / 2**0.5

Fields = dict[str, np.ndarray]


class _BoundedFile(io.BufferedReader):
    """pyulog steps back to get past damage, and near the end of a file it can go round for ever."""

    seeks = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self.seeks += 1
        return super().seek(offset, whence) if self.seeks < _MOST_SEEKS else super().seek(0, io.SEEK_END)


def read_log(path: Path) -> Log:
    from pyulog import ULog

    limits.require_at_most(f"bytes in {path.name}", path.stat().st_size, limits.FILE_BYTES)
    # pyulog prints its warnings, and raises whatever its parsing trips on.
    with _BoundedFile(io.FileIO(path)) as file, contextlib.redirect_stdout(io.StringIO()):
        try:
            parsed = ULog(file, _TOPICS)
        except Exception as error:
            raise ValueError(f"it is damaged, or not a ULog ({error}).") from None
    topics = {one.name: one.data for one in sorted(parsed.data_list, key=lambda one: -one.multi_id)}
    if "sensor_combined" not in topics:
        raise ValueError("it has no sensor_combined topic, which holds the IMU. Check SDLOG_PROFILE.")
    log = Log("PX4 ULog", info={"platform": "drone", "time_unit": "us"})
    log.mounting = Mounting(Rotation.from_rotvec([np.pi, 0, 0]))  # the body's are forward, left, up
    if parsed.file_corruption:
        log.notes.append("parts of the log are damaged, and are left out.")
    try:
        _add_streams(topics, log)
    except KeyError as error:
        raise ValueError(f"it lacks the field {error}; expected a log from PX4 1.5 or later.") from None
    return log


def _add_streams(topics: dict[str, Fields], log: Log) -> None:
    imu = topics["sensor_combined"]
    log.streams["gyro"] = _stream("sensor_combined", imu, _vectors(imu, "gyro_rad"), "rad/s")
    log.streams["accel"] = _stream("sensor_combined", imu, _vectors(imu, "accelerometer_m_s2"), "m/s2")
    # Older logs keep these two beside the IMU.
    if "magnetometer_ga[0]" in (mag := topics.get("vehicle_magnetometer", imu)):
        log.streams["magnetometer"] = _stream("magnetometer", mag, _vectors(mag, "magnetometer_ga"), "gauss")
    if "baro_pressure_pa" in (air := topics.get("vehicle_air_data", imu)):
        log.streams["barometer"] = _stream("barometer", air, _columns(air, "baro_pressure_pa"), "Pa")
    if attitude := topics.get("vehicle_attitude"):
        log.streams["attitude"] = _stream("attitude", attitude, _vectors(attitude, "q", 4) @ _TO_ENU.T)
    if gps := topics.get("vehicle_gps_position") or topics.get("sensor_gps"):
        if "latitude_deg" in gps:
            place = _columns(gps, "latitude_deg", "longitude_deg", "altitude_ellipsoid_m")
        else:
            place = _columns(gps, "lat", "lon", "alt_ellipsoid" if "alt_ellipsoid" in gps else "alt")
            place /= [1e7, 1e7, 1e3]
        fixed = gps["fix_type"] >= _FIX_3D
        log.streams["gnss"] = _stream("gnss", gps, np.hstack([place, _columns(gps, "eph", "epv")]))[fixed]
        velocity = _columns(gps, "vel_e_m_s", "vel_n_m_s", "vel_d_m_s", "s_variance_m_s") * [1, 1, -1, 1]
        valid = fixed & (gps["vel_ned_valid"] != 0)
        log.streams["gnss_velocity"] = _stream("gnss velocity", gps, velocity)[valid]


def _stream(name: str, fields: Fields, values: Array, unit: str | None = None) -> Stream:
    microseconds = fields["timestamp"]
    if "timestamp_sample" in fields:  # when it was measured, rather than published
        microseconds = np.where(fields["timestamp_sample"] > 0, fields["timestamp_sample"], microseconds)
    return Stream(name, microseconds.clip(max=2**52).astype(np.int64) * 1000, values, unit)


def _columns(fields: Fields, *names: str) -> Array:
    return np.column_stack([fields[name].astype(np.float64) for name in names])


def _vectors(fields: Fields, name: str, size: int = 3) -> Array:
    return _columns(fields, *(f"{name}[{i}]" for i in range(size)))
