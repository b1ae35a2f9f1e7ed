"""Simulated walks, written in the layouts of the public data sets."""

import json

import h5py
import numpy as np
import pandas
from scipy.spatial.transform import Rotation

import fusion

GYRO_BIAS, ACCEL_BIAS, ACCEL_SCALE = np.array(
    [[0.0105, 0.0034, 0.0098], [-0.096, -0.013, 0.023], [0.98, 1.01, 0.99]]
)
IMU_TO_TANGO = Rotation.from_rotvec([2.9, 0.3, -0.5])
DEVICE_HEADING = Rotation.from_rotvec([0, 0, 1.9])  # the phone's own world is turned from truth's


def wxyz(rotation):
    return np.roll(rotation.as_quat(), 1, axis=-1)


def write_ronin(folder, recording, start_frame=300, drift=0.0, **info):
    """`drift` is that of the phone's own attitude, in rad/s."""
    folder.mkdir(parents=True)
    t, truth = recording.t, recording.truth
    # The Tango phone touches this one in the first row, and is then strapped to the body.
    strapped = Rotation.from_rotvec(np.outer(np.minimum(t, 1), [0.5, -1, 2]))
    with h5py.File(folder / "data.hdf5", "w") as file:
        file["synced/time"] = t + 5000.0
        file["synced/gyro_uncalib"] = recording.gyro + GYRO_BIAS
        file["synced/gyro"] = np.zeros_like(recording.gyro)  # not the one to read
        file["synced/acce"] = recording.accel / ACCEL_SCALE + ACCEL_BIAS
        file["synced/game_rv"] = wxyz(
            Rotation.from_rotvec(np.outer(t, [0, 0, drift])) * DEVICE_HEADING * truth.attitude
        )
        file["pose/tango_pos"] = truth.position
        file["pose/tango_ori"] = wxyz(truth.attitude * IMU_TO_TANGO.inv() * strapped)
        file["pose/ekf_ori"] = wxyz(Rotation.from_rotvec(np.outer(t, [0, 0, -0.01])) * truth.attitude)
    calibration = {
        "imu_init_gyro_bias": GYRO_BIAS.tolist(),
        "imu_acce_bias": ACCEL_BIAS.tolist(),
        "imu_acce_scale": ACCEL_SCALE.tolist(),
        "start_calibration": wxyz(IMU_TO_TANGO).tolist(),
        "start_frame": start_frame,
        "grv_ori_error": 3.0,
        "gyro_integration_error": 5.0,
        "ekf_ori_error": 4.0,
    }
    (folder / "info.json").write_text(json.dumps(calibration | info))
    return folder


def write_ridi(folder, recording):
    (folder / "processed").mkdir(parents=True)
    truth = recording.truth
    columns = {"time": 3.4e14 + np.rint(recording.t * 1e9)}
    vectors = {
        "gyro": recording.gyro,
        "acce": recording.accel,
        "magnet": 0 * recording.gyro,
        "pos": truth.position,
    }
    for name, values in (
        vectors | {"ori": wxyz(truth.attitude), "rv": wxyz(DEVICE_HEADING * truth.attitude)}
    ).items():
        columns |= {
            f"{name}_{axis}": one for axis, one in zip("wxyz"[-values.shape[1] :], values.T, strict=True)
        }
    pandas.DataFrame(columns).to_csv(folder / "processed" / "data.csv")
    return folder


def write_oxiod(path, recording):
    """`recording` must be at 100 Hz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    truth, ruined = recording.truth, np.full(len(recording), 1.5e11)
    yaw, pitch, roll = (DEVICE_HEADING * truth.attitude).as_euler("ZXY").T
    gravity = truth.attitude.apply([0, 0, -1.0], inverse=True)
    user = -recording.accel / fusion.GRAVITY - gravity
    imu = np.column_stack([ruined, roll, pitch, yaw, recording.gyro, gravity, user, 0 * user])
    vicon = (truth.attitude * Rotation.from_rotvec([0.05, 0, 3.0])).as_quat()
    vicon[500:520] = (
        Rotation.from_quat(vicon[500:520]) * Rotation.from_rotvec([3, 0, 0])
    ).as_quat()  # a flip
    np.savetxt(path, imu, "%.8g", ",")
    np.savetxt(
        path.with_name("vi" + path.name[3:]),
        np.column_stack([ruined, ruined, truth.position, vicon]),
        "%.8g",
        ",",
    )
    return path
