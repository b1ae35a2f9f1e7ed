"""Resident memory of a live filter through a day, and of whole-log runs: python -m benchmarks.memory

It reads /proc, so it needs Linux.
"""

import ctypes
import multiprocessing
import re
from pathlib import Path

import numpy as np

import fusion
import learned
import sim

LAP, RATE = 600, 50


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def live_day(prior):
    lap, ekf = sim.walk(LAP, rate=RATE), fusion.EKF(prior)
    samples = list(zip(lap.t.tolist(), lap.gyro, lap.accel, strict=True))[:-1]
    for k in range(24 * 3600 // LAP):
        for i, (t, gyro, accel) in enumerate(samples):
            ekf.predict(t + k * LAP, gyro, accel)
            if i % RATE == 0:
                ekf.update(fusion.Position(t + k * LAP - 0.2, lap.truth.position[i - RATE // 5], 2.0))
        if k + 1 in (6, 72, 144):
            print(
                f"live, fused with late fixes, after {(k + 1) * LAP // 3600} h: {megabytes('VmRSS'):.1f} MB"
            )


def batch(rate, smooth):
    lap, ekf = sim.walk(LAP, rate=rate), fusion.EKF(learned.load("pedestrian"))
    ekf.run(lap.between(0, 60), smooth=smooth)
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # memory that is free but resident would hide the growth
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    gyro, accel = (np.tile(readings[:-1], (12, 1)) for readings in (lap.gyro, lap.accel))
    found = ekf.run(fusion.Recording(np.arange(len(gyro)) / rate, gyro, accel), smooth=smooth)
    arrays = found.t, gyro, accel, found.position, found.velocity, found.attitude_wxyz, found.position_cov
    ratio = (megabytes("VmHWM") - before) / (sum(array.nbytes for array in arrays) / 2**20)
    print(
        f"two hours at {rate} Hz, {'smoothed' if smooth else 'fused'}: {ratio:.2f}× its inputs plus outputs"
    )


if __name__ == "__main__":
    cases = [(hertz, smoothed) for smoothed in (False, True) for hertz in (50, 200, 1000)]
    for case in cases:  # each in a fresh process
        process = multiprocessing.get_context("spawn").Process(target=batch, args=case)
        process.start()
        process.join()
    live_day(learned.load("pedestrian"))
