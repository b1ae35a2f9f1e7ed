"""RoNIN sequence folders: `data.hdf5` and `info.json`, with or without truth."""

import json
import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, from_wxyz
from fusion.dead_reckoning import strapdown
from fusion.io.files import read_small_text
from fusion.io.hdf5 import dataset, opened
from fusion.recording import Recording
from fusion.state import State
from fusion.trajectory import Trajectory

FILES = ("data.hdf5", "info.json")
_TRUSTED_ATTITUDE_ERROR = 20.0  # degrees at the end of the walk


def is_sequence(path: Path) -> bool:
    return all((path / name).is_file() for name in FILES)


def read_sequence(folder: Path, best_attitude: bool = False) -> Recording:
    """Calibrate the IMU, and drop the rows before `start_frame`.

    Truth comes from a second phone, whose attitude says nothing of this one's after the start. So
    truth's attitude is the device's own, turned to the heading that the two shared in the first row.
    `best_attitude` is RoNIN's rule for training data: it picks the attitude by its error at the end.
    """
    try:
        info = json.loads(read_small_text(folder / "info.json"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"info.json is not valid JSON ({error}).") from None
    if not isinstance(info, dict):
        raise ValueError(f"info.json holds a {type(info).__name__}; expected named settings.")
    info = {name: value for name, value in info.items() if value is not None}

    def setting(name: str, *default: float) -> Array:
        return checked(f"info.json's {name}", info.get(name, default), len(default))

    with opened(folder / "data.hdf5") as file:
        t = dataset(file, "synced/time")
        first = int(checked("info.json's start_frame", info.get("start_frame", 0)))
        if not 0 <= first < len(t):
            raise ValueError(f"info.json's start_frame is {first}, but the sequence has {len(t)} rows.")
        gyro = dataset(file, "synced/gyro_uncalib") - setting("imu_init_gyro_bias", 0, 0, 0)
        accel = dataset(file, "synced/acce") - setting("imu_acce_bias", 0, 0, 0)
        accel *= setting("imu_acce_scale", 1, 1, 1)
        mag = dataset(file, "synced/magnet")[first:] if "synced/magnet" in file else None
        if mag is not None and not np.isfinite(mag).all():
            warnings.warn(f"{folder.name}: the magnetometer has holes, and is left out.", stacklevel=2)
            mag = None
        attitude = truth = None
        if "synced/game_rv" in file or "pose/tango_pos" in file:
            attitude = from_wxyz(dataset(file, "synced/game_rv"))
            if best_attitude:
                attitude = _best_attitude(file, info, attitude, t, gyro)
        if attitude is not None and "pose/tango_pos" in file:
            if "start_calibration" not in info:
                raise ValueError("info.json lacks start_calibration, which ties truth to the phone's axes.")
            tango = from_wxyz(dataset(file, "pose/tango_ori")[0])
            start = tango * from_wxyz(setting("start_calibration", 1, 0, 0, 0))
            attitude = start * attitude[0].inv() * attitude
            position = dataset(file, "pose/tango_pos")
            tracked = first + np.flatnonzero(np.isfinite(position[first:]).all(axis=1))
            truth = Trajectory(t[tracked], position[tracked], attitude=attitude[tracked])
    subject = folder.name.split("_")[0]
    labels = {"source": "ronin", "platform": "pedestrian", "subject": subject, "truth_attitude": "derived"}
    attitude = None if attitude is None else attitude[first:]
    return Recording(t[first:], gyro[first:], accel[first:], mag, attitude, truth, info=labels)


def _best_attitude(
    file: h5py.File, info: dict[str, Any], device: Rotation, t: Array, gyro: Array
) -> Rotation:
    errors = {"device": info.get("grv_ori_error", 0.0), "gyro": info.get("gyro_integration_error", np.inf)}
    if "pose/ekf_ori" in file:
        errors["ekf"] = info.get("ekf_ori_error", np.inf)
    best = "device" if errors["device"] < _TRUSTED_ATTITUDE_ERROR else min(errors, key=errors.__getitem__)
    if best == "gyro":
        return strapdown(Recording(t, gyro, np.zeros_like(gyro)), State(t[0], attitude=device[0])).attitude
    return from_wxyz(dataset(file, "pose/ekf_ori")) if best == "ekf" else device
