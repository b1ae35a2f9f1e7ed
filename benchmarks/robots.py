"""A robot's prior on the IMU alone, in all three modes, and how often it flags motion as out of distribution.

python benchmarks/robots.py crazyflie $FUSION_DATA/corpus/nanobench/test
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from tabulate import tabulate

import learned
from fusion.io.discovery import find
from fusion.priors.running import run_prior
from learned.training.report import scores_table
from learned.training.scoring import mode_scores

REMOUNTS = {"turned 30° about x": ("x", 30), "upside down": ("x", 180), "turned 90° about z": ("z", 90)}


def read(folder):
    return {entry.path.name: entry.read() for entry in find(folder)}


def remounted(recording, axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True)
    return replace(recording, gyro=turn.apply(recording.gyro), accel=turn.apply(recording.accel))


def flagged(prior, recordings):
    return np.concatenate([run_prior(prior, one).unfamiliar for one in recordings]).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prior", help="a shipped name, or a run's folder")
    parser.add_argument("logs", help="a folder of recordings whose truth has position and attitude")
    parser.add_argument("--each", action="store_true", help="also score each log by itself")
    parser.add_argument("--others", nargs="+", default=[], help="folders of other machines' or walkers' logs")
    args = parser.parse_args()
    prior, logs = learned.load(args.prior), read(args.logs)
    own = list(logs.values())
    print(scores_table(mode_scores(prior, own)))
    for name, recording in logs.items() if args.each else ():
        print(f"\n{name}\n{scores_table(mode_scores(prior, [recording]))}")
    sets = {"as logged": own} | {
        name: [remounted(one, *how) for one in own] for name, how in REMOUNTS.items()
    }
    sets |= {folder: read(folder).values() for folder in args.others}
    rows = [(name, flagged(prior, recordings)) for name, recordings in sets.items()]
    print(f"\n{tabulate(rows, ['motion', 'flagged'], 'pipe', '.1%')}")
