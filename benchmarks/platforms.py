"""The platforms beyond the outage protocol: python -m benchmarks.platforms [--split test]

Recordings without a receiver get simulated fixes: 1 Hz, with an error of 1 m that wanders.
"""

import argparse

import numpy as np
from tabulate import tabulate

import fusion
import sim
from benchmarks.faults.common import SETTLING, as_command, corpus, misses, receiver_of, scored

WITH_RECEIVERS = ["hipnuc", "rtkexplorer", "neu", "wid", "comma2k19", "inertialnav", "advio"]
MACHINES = ["kitti", "morpinet", "qdr", "dido", "blackbird", "euroc", "nanobench"]
OTHERS = [*MACHINES, "hinnet", "ridi", "tumvi", "pyshoe"]
AIDED_TIME = 60.0  # s


def fixes_of(log, **faults):
    return receiver_of(log) or [sim.gnss_fixes(log, sigma=1.0, **faults)]


def with_fixes(split):
    """What `fusion run` finds, and its RMS error with that and with no platform."""
    for source in WITH_RECEIVERS + OTHERS:
        logs = [log for log in corpus(f"{source}/{split}/*") if log.duration > 1.5 * SETTLING]
        logs = [log for log in logs if receiver_of(log) or source in OTHERS]
        found, errors = [], []
        for log in logs:
            track, plain = (as_command(log, fixes_of(log), platform=one) for one in (None, "none"))
            states = track.diagnostics.platform
            found.append("car" if "axle" in states else "multirotor" if "drag" in states else "none")
            errors.append((scored(track, log)[0], scored(plain, log)[0]))
        if logs:
            (ours, plain), counts = (
                np.transpose(errors),
                zip(*np.unique(found, return_counts=True), strict=True),
            )
            truth = "its fixes" if logs[0].info.get("gnss_is_truth") in ("True", "1.0") else "independent"
            said = ", ".join(f"{count} {name}" for name, count in counts)
            yield source, said, truth, ours.mean(), plain.mean(), (ours / plain).max()


def kitti(split):
    """The final error as a share of the distance since the last fix."""
    for log in corpus(f"kitti/{split}/*"):
        lost, end = log.t[0] + AIDED_TIME, min(log.t[-1], log.truth.t[-1])
        path = log.truth.position_at(np.arange(lost, end, 0.5))[:, :2]
        distance = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
        runs = [fixes_of(log, seed=seed, outages=[(lost, end + 1)]) for seed in range(5)]
        tracks = [(fusion.EKF(platform="car").run(log, one), as_command(log, one)) for one in runs]
        errors = [[misses(track, log, np.array([end]))[0][0] for track in pair] for pair in tracks]
        yield log.duration, distance, *(100 * np.mean(errors, axis=0) / distance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val")
    split = parser.parse_args().split
    headers = ["Source", "Found", "Truth", "RMS error, m", "With no platform", "Worst ratio"]
    print(tabulate(with_fixes(split), headers, "pipe", floatfmt=".3g"), "\n")
    headers = ["kitti drive, s", "Unaided, m", 'platform="car", %', "fusion run, %"]
    print(tabulate(kitti(split), headers, "pipe", floatfmt=(".0f", ".0f", ".2f", ".2f")))
