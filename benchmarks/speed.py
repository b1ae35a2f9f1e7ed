"""Each interface beside its peer, on one thread, in one run. Run it on an idle machine: `make bench`."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before anything starts its threads

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

import fusion
import learned
import sim
from benchmarks import peers
from benchmarks.peers import best, samples_of

LENGTHS, RATES = {"10 s": 10, "10 min": 600, "10 h": 36_000}, (50, 200, 1000)
LAP = 600  # s


def walk(duration, rate):
    """A long one repeats a lap, which the filter takes as a jolt every ten minutes."""
    lap = sim.walk(min(duration, LAP), seed=duration + rate, rate=rate)
    laps = max(duration // LAP, 1)
    gyro, accel = (np.tile(readings[:-1], (laps, 1)) for readings in (lap.gyro, lap.accel))
    return fusion.Recording(np.arange(len(gyro)) / rate, gyro, accel)


def feed(ekf, samples, laps=1):
    for lap in range(laps):
        shift = float(lap * LAP)
        for t, gyro, accel in samples:
            ekf.predict(t + shift, gyro, accel)
    return ekf


def timings(prior, duration, rate):
    """Our seconds and the peer's, by kind of work."""
    recording, repeat = walk(duration, rate), 0 if duration > LAP else 30 if duration < 60 else 3
    n, plain, fused = len(recording), fusion.EKF(), fusion.EKF(prior)
    ours = best(partial(fusion.strapdown, recording, fusion.State()), repeat or 1) / n
    yield "`strapdown`, a sample; python-ins", ours, peers.python_ins(recording)
    ours = best(partial(plain.run, recording), repeat or 1) / n
    yield "`run` with no prior, a sample; GTSAM's preintegration", ours, peers.gtsam_preintegration(recording)
    yield (
        "`run` fused, a second; the ResNet, batched",
        best(partial(fused.run, recording), repeat) / duration,
        peers.resnet(64),
    )

    samples, laps = samples_of(recording, min(duration, LAP) * rate), max(duration // LAP, 1)
    filters = [fusion.EKF() for _ in range(repeat + 1)]
    ours = best(lambda: feed(filters.pop(), samples, laps), repeat) / n
    yield "`predict`, a call; GTSAM's `NavStateImuEKF`", ours, peers.gtsam_predict(recording)
    filters = [fusion.EKF(prior) for _ in range(repeat + 1)]
    ours = best(lambda: feed(filters.pop(), samples, laps), repeat) / duration
    yield "`predict` fused, a second; the ResNet, singly", ours, peers.resnet(1)


def grid(prior):
    cells = defaultdict(dict)
    for length, duration in LENGTHS.items():
        for rate in RATES:
            for work, ours, theirs in timings(prior, duration, rate):
                cells[work, length][f"{rate} Hz"] = f"{ours * 1e6:.3g} µs, {theirs / ours:.3g}×".replace(
                    "e+03 µs", " ms"
                )
    works = list(dict.fromkeys(work for work, _ in cells))
    return [
        {"Work; peer": work * (length == "10 s"), "Log": length} | cells[work, length]
        for work in works
        for length in LENGTHS
    ]


def floors():
    recording = walk(LAP, 200)
    for name, widths in (("`strapdown`", (4, 3, 3)), ("`run`", (4, 3, 3, 9))):
        yield name, 1e9 * peers.moving_the_bytes(recording, widths)


def updates(prior):
    recording, xyz = sim.walk(5), np.zeros(3)
    for states, ekf in (
        (15, fusion.EKF(initial=recording.truth.state(0), gate=1)),
        (23, fusion.EKF(prior, gate=1)),
    ):
        now, theirs = feed(ekf, samples_of(recording)).state.t, peers.filterpy_update(states)
        fix = fusion.Position(now, xyz, 2.0)
        ours = best(lambda: [ekf.update(fix) for _ in range(1000)]) / 1000  # noqa: B023
        whole = best(lambda: [ekf.update(fusion.Position(now, xyz, 2.0)) for _ in range(1000)]) / 1000  # noqa: B023
        yield states, *(f"{seconds * 1e6:.3g} µs, {theirs / seconds:.2g}×" for seconds in (ours, whole))


def latencies(prior):
    recording = sim.walk(600, seed=5)
    for name, delay in (("no fixes", np.inf), ("fixes at 1 Hz", 0.0), ("fixes at 1 Hz, 0.5 s late", 0.5)):
        ekf, fixes, times = fusion.EKF(prior), list(sim.position_fixes(recording))[::-1], []
        for t, gyro, accel in samples_of(recording):
            calls = [partial(ekf.predict, t, gyro, accel)]
            if fixes and fixes[-1].t[0] + delay <= t:
                calls.append(partial(ekf.update, fixes.pop()))
            for call in calls:
                began = time.perf_counter()
                call()
                times.append(time.perf_counter() - began)
        yield name, *(1e6 * np.quantile(times, [0.5, 0.99, 0.999, 1.0]))


def with_other_sensors():
    recording = sim.drive(3600, 1)
    speeds = sim.wheel_odometry(recording, 50)
    aiding = [fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t), sim.position_fixes(recording, 5)]
    return [best(partial(fusion.EKF().run, recording, aiding, smooth=smooth), 1) for smooth in (False, True)]


def whole_processes(folder):
    command, cache = [sys.executable, "-m", "fusion"], {"NUMBA_CACHE_DIR": str(folder / "cache")}
    for name, duration in (("minute", 60), ("hour", 3600)):
        simulate = [*command, "simulate", folder / f"{name}.h5", "--duration", str(duration)]
        subprocess.run(simulate, check=True, capture_output=True)
    jobs = ("one minute, first run ever", "minute", 0), ("one minute", "minute", 4), ("one hour", "hour", 0)
    for name, log, repeat in jobs:
        run = [*command, "run", folder / f"{log}.h5", "-o", folder / "out"]
        yield (
            name,
            best(
                partial(subprocess.run, run, check=True, capture_output=True, env=os.environ | cache), repeat
            ),
        )


def show(rows, headers, digits=".3g"):
    print(tabulate(rows, headers, "pipe", floatfmt=digits), "\n", flush=True)


def main():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        show(whole_processes(Path(folder)), ["`fusion run`, 200 Hz", "Seconds"])
    prior = learned.load("pedestrian")
    show(updates(prior), ["States", "`update`; filterpy", "With making the `Position`"])
    show(latencies(prior), ["Fused calls, µs", "Median", "99%", "99.9%", "Longest"], ".0f")
    show([with_other_sensors()], ["An hour with wheels and fixes, s", "Smoothed, s"])
    show(floors(), ["Only moving the bytes of", "ns a sample"])
    show(grid(prior), "keys")


if __name__ == "__main__":
    main()
