"""A robot's prior on the IMU alone, in all three modes.

python benchmarks/robots.py crazyflie $FUSION_DATA/corpus/nanobench/test
"""

import argparse

import learned
from fusion.io.discovery import find
from learned.training.report import scores_table
from learned.training.scoring import mode_scores

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prior", help="a shipped name, or a run's folder")
    parser.add_argument("logs", help="a folder of recordings whose truth has position and attitude")
    args = parser.parse_args()
    print(scores_table(mode_scores(learned.load(args.prior), [entry.read() for entry in find(args.logs)])))
