"""Each interface beside its peer, on one thread, in one run. Run it on an idle machine: `make bench`."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before anything starts its threads

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import gtsam
import numpy as np
import pandas
import pyins
import torch
from filterpy.kalman import KalmanFilter
from tabulate import tabulate

import fusion
import learned
import sim

LOGS = [(10, 200), (600, 50), (600, 200), (600, 1000), (3600, 200)]  # seconds, Hz
PEER_SAMPLES = 20_000  # a peer that is called sample by sample costs the same for each


def best(work, repeat=5):
    work()
    return min(timeit.repeat(work, number=1, repeat=repeat))


def samples_of(recording):
    return list(zip(recording.t.tolist(), recording.gyro, recording.accel, strict=True))[:PEER_SAMPLES]


def python_ins(recording):
    """Its integrator alone, on increments that are made beforehand. It also models the Earth."""
    imu = pandas.DataFrame(
        np.hstack([recording.gyro, recording.accel]),
        recording.t,
        pyins.util.GYRO_COLS + pyins.util.ACCEL_COLS,
    )
    increments = pyins.strapdown.compute_increments_from_imu(imu, "rate")
    start = pandas.Series([50.0, 10, 0, 0, 0, 0, 180, 0, 0], pyins.util.TRAJECTORY_COLS, name=0.0)
    return best(lambda: pyins.strapdown.Integrator(start).integrate(increments), 3) / len(recording)


def gtsam_preintegration(recording):
    """Mean and 15-state covariance, reset ten times a second."""
    summed = gtsam.PreintegratedCombinedMeasurements(
        gtsam.PreintegrationCombinedParams.MakeSharedU(), gtsam.imuBias.ConstantBias()
    )
    samples, dt, per_reset = samples_of(recording), 1 / recording.rate, round(recording.rate / 10)
    blocks = [samples[first : first + per_reset] for first in range(0, len(samples), per_reset)]

    def work():
        for block in blocks:
            summed.resetIntegration()
            for _, gyro, accel in block:
                summed.integrateMeasurement(accel, gyro, dt)

    return best(work) / len(samples)


def batch_rows(prior):
    resnet, windows = learned.build("resnet").eval(), torch.randn(64, 6, 200)
    with torch.inference_mode():
        resnet_a_second = 20 * best(lambda: resnet(windows)) / len(windows)
    for duration, rate in LOGS:
        recording = sim.walk(duration, seed=duration + rate, rate=rate)
        log, n, start = f"{duration} s at {rate} Hz", len(recording), recording.truth.state(0)
        ours = best(lambda: fusion.strapdown(recording, start)) / n  # noqa: B023
        yield "`strapdown`", log, "sample", ours, "python-ins", python_ins(recording)
        ours = best(lambda: fusion.EKF(initial=start).run(recording)) / n  # noqa: B023
        yield (
            "`EKF.run`, no prior",
            log,
            "sample",
            ours,
            "GTSAM combined preintegration",
            gtsam_preintegration(recording),
        )
        ours = best(lambda: fusion.EKF(prior).run(recording), 2) / duration  # noqa: B023
        yield "`EKF.run`, fused", log, "second", ours, "RoNIN's ResNet alone, batched", resnet_a_second


def live_rows(prior):
    recording = sim.walk(60, seed=1)
    samples, log = samples_of(recording), "60 s at 200 Hz"

    def feed(ekf):
        for t, gyro, accel in samples:
            ekf.predict(t, gyro, accel)
        return ekf

    def feed_gtsam():
        peer = gtsam.NavStateImuEKF(gtsam.NavState(), np.eye(9), gtsam.PreintegrationParams.MakeSharedU())
        for _, gyro, accel in samples:
            peer.predict(gyro, accel, 0.005)

    ours, theirs = (best(work) / len(samples) for work in (lambda: feed(fusion.EKF()), feed_gtsam))
    yield "live `predict`", log, "call", ours, "GTSAM `NavStateImuEKF`", theirs

    ekf, peer, xyz = (
        feed(fusion.EKF(initial=recording.truth.state(0), gate=1)),
        KalmanFilter(15, 3),
        np.zeros(3),
    )
    peer.H, fix = np.eye(15)[6:9], fusion.Position(recording.t[-1], xyz, 2.0)
    ours = best(lambda: [ekf.update(fix) for _ in range(1000)]) / 1000
    yield (
        "live `update`",
        "a position",
        "call",
        ours,
        "filterpy",
        best(lambda: [peer.update(xyz) for _ in range(1000)]) / 1000,
    )

    resnet, window = learned.build("resnet").eval(), torch.randn(1, 6, 200)
    with torch.inference_mode():
        theirs = 20 * best(lambda: resnet(window), 50)
    yield (
        "live, fused",
        log,
        "second",
        best(lambda: feed(fusion.EKF(prior)), 3) / 60,
        "RoNIN's ResNet alone, singly",
        theirs,
    )


def whole_processes(folder):
    """These come first, because a child's peak memory starts from its parent's."""
    python = [sys.executable]
    for name, duration in (("minute", 60), ("hour", 3600)):
        subprocess.run(
            [*python, "-m", "fusion", "simulate", folder / f"{name}.h5", "--duration", str(duration)],
            check=True,
            capture_output=True,
        )
    library = (
        "import fusion, learned, sys; fusion.EKF(learned.load('pedestrian')).run(fusion.read(sys.argv[1]))"
    )
    run = [*python, "-m", "fusion", "run", "-o", folder / "out"]
    jobs = {
        "`fusion run`, one minute, first run ever": [*run, folder / "minute.h5"],
        "`fusion run`, one minute": [*run, folder / "minute.h5"],
        "`fusion run`, one hour": [*run, folder / "hour.h5"],
        "Python: import, read and fuse one hour": [*python, "-c", library, folder / "hour.h5"],
    }
    for name, command in jobs.items():
        began = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise RuntimeError(f"{name} failed")
        yield name, f"{time.perf_counter() - began:.1f}", f"{usage.ru_maxrss / 1024:.0f}"


def main():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        print(
            tabulate(whole_processes(Path(folder)), ["Whole process, 200 Hz", "Seconds", "Peak MB"], "pipe"),
            "\n",
        )
    prior = learned.load("pedestrian")
    rows = [
        [work, log, per, f"{ours * 1e6:.3g}", peer, f"{theirs * 1e6:.3g}", f"{theirs / ours:.1f}×"]
        for work, log, per, ours, peer, theirs in [
            *sorted(batch_rows(prior), key=lambda row: row[0]),
            *live_rows(prior),
        ]
    ]
    print(
        tabulate(rows, ["Work", "Input", "Per", "µs", "Peer", "Peer's µs", "Speed-up"], "pipe", floatfmt="g")
    )


if __name__ == "__main__":
    main()
