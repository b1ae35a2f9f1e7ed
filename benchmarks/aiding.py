"""What other sensors add, on real recordings: python -m benchmarks.aiding [--split val]

Fixes are drawn from truth, with seeded noise. Truth reaches an estimator only as each case says.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from tabulate import tabulate

import fusion
import learned
import sim
from fusion.priors.running import Replay, run_prior

CORPUS = Path(os.environ.get("FUSION_DATA", Path(__file__).parents[2] / "shared" / "data")) / "corpus"


def recordings(source, split):
    return [fusion.read(path) for path in sorted((CORPUS / source / split).glob("*.h5"))]


def once(prior, recording):
    """The prior, run once for several filters."""
    return Replay(run_prior(prior, recording))


def error_at(estimate, truth, t):
    return np.linalg.norm((estimate.position_at(t) - truth.position_at(t))[:, :2], axis=1)


def magnetometer(prior, split):
    errors = []
    for recording in recordings("oxiod", split):
        if recording.info["placement"] != "trolley":
            fused = fusion.EKF(prior).run(recording, [fusion.Magnetometer.of(recording)])
            tracks = fused, fusion.dead_reckon(recording, prior)
            errors.append([fusion.evaluate(track, recording.truth).step_error for track in tracks])
    yield "oxiod, magnetometer, no trolleys", "step error", "network only", *np.mean(errors, axis=0)


def outage(prior, split):
    errors = []
    for seed, recording in enumerate(recordings("ridi", split)):
        truth, end = recording.truth, recording.truth.t[-1:]
        fixes = sim.position_fixes(recording, 1.0, 1.0, seed, outages=[(truth.t[[0, -1]].mean(), end[0] + 1)])
        ours, inertial = (fusion.EKF(one).run(recording, [fixes]) for one in (prior, None))
        reckoned = fusion.align(fusion.dead_reckon(recording, prior), truth)
        reckoned.position += fixes.value[-1] - reckoned.position_at(fixes.t[-1:])
        errors.append([error_at(track, truth, end)[0] for track in (ours, inertial, reckoned)])
    ours, inertial, reckoned = np.mean(errors, axis=0)
    case = "ridi, 1 m fixes for the first half"
    yield case, "final error", "the same filter, no prior", ours, inertial
    yield case, "final error", "network only, true start heading, from the last fix", ours, reckoned


def two_waypoints(prior, split):
    errors = []
    for recording in recordings("ilc20", split):
        truth, replayed = recording.truth, once(prior, recording)
        unaided = fusion.align(fusion.EKF(replayed).run(recording), truth)
        if len(truth) > 2:
            # The start heading is the one that the scorer gives the unaided run.
            t = max(truth.t[0], recording.t[0]) + 1.5
            heading = fusion.Heading(t, unaided.attitude_at(np.array([t])).as_euler("ZYX")[0, 0], 0.1)
            ends = fusion.Position(
                truth.t[[0, -1]].clip(*recording.t[[0, -1]]), truth.position[[0, -1], :2], 0.5
            )
            smoothed = fusion.EKF(replayed).run(recording, [heading, ends], smooth=True)
            errors.append(
                [np.sqrt(np.mean(error_at(one, truth, truth.t[1:-1]) ** 2)) for one in (smoothed, unaided)]
            )
    yield "ilc20, both ends and start heading, smoothed", "RMSE between", "unaided", *np.mean(errors, axis=0)


def drone(_, split):
    errors = []
    for seed, recording in enumerate(recordings("euroc", split)):
        found = fusion.EKF().run(recording, [sim.position_fixes(recording, 1.0, 0.05, seed)])
        truth = recording.truth[recording.truth.t > recording.truth.t[0] + 10]
        up = [one.apply([0, 0, 1.0], inverse=True) for one in (found.attitude_at(truth.t), truth.attitude)]
        misses = found.position_at(truth.t) - truth.position, np.degrees(up[0] - up[1])
        errors.append([np.sqrt(np.mean(np.sum(miss**2, axis=1))) for miss in (misses[0][:, :2], *misses)])
    for figure, value in zip(
        ("horizontal RMSE", "3-D RMSE", "tilt RMSE, °"), np.mean(errors, axis=0), strict=True
    ):
        yield "euroc, 5 cm fixes, no prior", figure, None, value, None


def outliers(prior, split):
    errors = []
    for seed, recording in enumerate(recordings("ridi", split)):
        fixes, rng = sim.position_fixes(recording, 1.0, 1.0, seed), np.random.default_rng(seed)
        wild, rows = fixes[:], rng.choice(len(fixes), round(len(fixes) / 10), replace=False)
        angle = rng.uniform(0, 2 * np.pi, len(rows))
        wild.value[rows, :2] += 50 * np.column_stack([np.cos(angle), np.sin(angle)])
        ekf = fusion.EKF(once(prior, recording))
        errors.append(
            [fusion.evaluate(ekf.run(recording, [one]), recording.truth).ate for one in (wild, fixes)]
        )
    yield "ridi, 1 m fixes, a tenth of them 50 m off", "ATE", "none off", *np.mean(errors, axis=0)


CASES = {case.__name__: case for case in (magnetometer, outage, two_waypoints, drone, outliers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--split", default="test")
    args, pedestrian = parser.parse_args(), learned.load("pedestrian")
    rows = [
        (case, figure, ours, against, theirs, theirs and ours / theirs)
        for name in args.cases
        for case, figure, against, ours, theirs in CASES[name](pedestrian, args.split)
    ]
    print(
        tabulate(rows, ["Case", "Figure", "Ours", "Against", "Its figure", "Ratio"], "pipe", floatfmt=".3g")
    )
