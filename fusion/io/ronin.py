"""RoNIN sequence folders: `data.hdf5` and `info.json`, with or without truth."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, checked, from_wxyz
from fusion.inertial import strapdown
from fusion.io.hdf5 import dataset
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
    info: dict[str, Any] = json.loads((folder / "info.json").read_bytes())

    def setting(name: str, default: float) -> Array:
        return checked(f"info.json's {name}", info.get(name, [default] * 3), 3)

    with h5py.File(folder / "data.hdf5", "r") as file:
        t = dataset(file, "synced/time")
        gyro = dataset(file, "synced/gyro_uncalib") - setting("imu_init_gyro_bias", 0)
        accel = setting("imu_acce_scale", 1) * (dataset(file, "synced/acce") - setting("imu_acce_bias", 0))
        mag = dataset(file, "synced/magnet") if "synced/magnet" in file else None
        attitude = from_wxyz(dataset(file, "synced/game_rv"))
        if best_attitude:
            attitude = _best_attitude(file, info, attitude, Recording(t, gyro, accel))
        truth = None
        if "pose/tango_pos" in file:
            if "start_calibration" not in info:
                raise ValueError("info.json lacks start_calibration, which ties truth to the phone's axes.")
            start = from_wxyz(dataset(file, "pose/tango_ori")[0]) * from_wxyz(info["start_calibration"])
            attitude = start * attitude[0].inv() * attitude
            truth = Trajectory(t, dataset(file, "pose/tango_pos"), attitude=attitude)
    labels = {"source": "ronin", "platform": "pedestrian", "subject": folder.name.split("_")[0]}
    whole = Recording(t, gyro, accel, mag, attitude, truth, info=labels | {"truth_attitude": "derived"})
    first = int(info.get("start_frame", 0))
    if not 0 <= first < len(t):
        raise ValueError(f"info.json's start_frame is {first}, but the sequence has {len(t)} rows.")
    return whole.between(start=t[first])


def _best_attitude(file: h5py.File, info: dict[str, Any], device: Rotation, imu: Recording) -> Rotation:
    errors = {"device": info.get("grv_ori_error", 0.0), "gyro": info.get("gyro_integration_error", np.inf)}
    if "pose/ekf_ori" in file:
        errors["ekf"] = info.get("ekf_ori_error", np.inf)
    best = "device" if errors["device"] < _TRUSTED_ATTITUDE_ERROR else min(errors, key=errors.__getitem__)
    if best == "gyro":
        return strapdown(imu, State(imu.t[0], attitude=device[0])).attitude
    return from_wxyz(dataset(file, "pose/ekf_ori")) if best == "ekf" else device
