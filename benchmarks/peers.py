"""The seconds that other libraries take for the same work, and the least that any could."""

import timeit

import gtsam
import numpy as np
import pandas
import pyins
import torch
from filterpy.kalman import KalmanFilter

import learned

CALLED_SAMPLES = 20_000  # a peer that is called sample by sample costs the same for each
WINDOWS_A_SECOND = 20


def best(work, repeat=5):
    return min(timeit.repeat(work, number=1, repeat=repeat + 1))


def samples_of(recording, count=None):
    rows = slice(count)
    return list(zip(recording.t[rows].tolist(), recording.gyro[rows], recording.accel[rows], strict=True))


def python_ins(recording):
    """A sample of its integrator alone, on increments that are made beforehand. It also models the Earth."""
    rows, columns = slice(1_000_000), pyins.util.GYRO_COLS + pyins.util.ACCEL_COLS
    imu = pandas.DataFrame(
        np.hstack([recording.gyro[rows], recording.accel[rows]]), recording.t[rows], columns
    )
    increments = pyins.strapdown.compute_increments_from_imu(imu, "rate")
    start = pandas.Series([50.0, 10, 0, 0, 0, 0, 180, 0, 0], pyins.util.TRAJECTORY_COLS, name=0.0)
    return best(lambda: pyins.strapdown.Integrator(start).integrate(increments), 2) / len(imu)


def gtsam_preintegration(recording):
    """A sample of mean and 15-state covariance, reset ten times a second."""
    summed = gtsam.PreintegratedCombinedMeasurements(
        gtsam.PreintegrationCombinedParams.MakeSharedU(), gtsam.imuBias.ConstantBias()
    )
    samples = samples_of(recording, CALLED_SAMPLES)
    dt = 1 / recording.rate
    per_reset = round(recording.rate / 10)
    blocks = [samples[first : first + per_reset] for first in range(0, len(samples), per_reset)]

    def work():
        for block in blocks:
            summed.resetIntegration()
            for _, gyro, accel in block:
                summed.integrateMeasurement(accel, gyro, dt)

    return best(work) / len(samples)


def gtsam_predict(recording):
    samples, dt = samples_of(recording, CALLED_SAMPLES), 1 / recording.rate

    def work():
        peer = gtsam.NavStateImuEKF(gtsam.NavState(), np.eye(9), gtsam.PreintegrationParams.MakeSharedU())
        for _, gyro, accel in samples:
            peer.predict(gyro, accel, dt)

    return best(work) / len(samples)


def filterpy_update(states):
    peer, xyz = KalmanFilter(states, 3), np.zeros(3)
    peer.H = np.eye(states)[6:9]
    return best(lambda: [peer.update(xyz) for _ in range(1000)]) / 1000


def resnet(batch):
    """A second of data through RoNIN's ResNet alone."""
    network, windows = learned.build("resnet").eval(), torch.randn(batch, 6, 200)
    with torch.inference_mode():
        return WINDOWS_A_SECOND * best(lambda: network(windows), 5 + 50 // batch) / batch


def moving_the_bytes(recording, widths):
    """A sample of reading the inputs once, and filling new outputs once."""

    def work():
        recording.t.sum(), recording.gyro.sum(), recording.accel.sum()
        return [np.full((len(recording), width), 1.0) for width in widths]

    return best(work) / len(recording)
