"""The outage protocol on real drives and flights: python -m benchmarks.outages [--split test]

A log has only its IMU and its receiver, stamped as they were logged, and runs as `fusion run` does. Fixes are
cut by their true times, until 1 s after an outage. The score is the horizontal error at the outage's end.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np
from tabulate import tabulate

from benchmarks.faults.common import ELLIPSE, as_command, corpus, misses, receiver_of

SETS = {"cars": ("hipnuc", "rtkexplorer", "wid", "neu"), "inertialnav": ("inertialnav",)}
OUTAGES = {30: 90, 120: 240}  # s that they last, and s from each start to the next
LEAST_DISTANCE = 50.0  # m
RUNS = {
    "default": {},
    "--no-learned-speed": {"learned_speed": False},
    "--platform none": {"platform": "none"},
}


def outage_errors(recording, length, run=as_command):
    """A row for each outage that counts: the error, and its NEES."""
    truth, lag, period = recording.truth, float(recording.info["gnss_lag_s"]), OUTAGES[length]
    starts = np.arange(recording.t[0] + period, recording.t[-1] - length, period)

    def kept(series):
        since = series.t[:, None] + lag - starts
        return series[~((since >= 0) & (since <= length + 1)).any(axis=1)]

    def counts(start):
        path = truth.position_at(np.linspace(start, start + length, length + 1))[:, :2]
        moved = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
        return moved > LEAST_DISTANCE and np.abs(truth.t - start - length).min() <= 0.5

    if not len(ends := starts[[counts(start) for start in starts]] + length if len(starts) else starts):
        return np.empty((0, 2))
    return np.column_stack(
        misses(run(recording, [kept(one) for one in receiver_of(recording)]), recording, ends)
    )


def rows(split):
    for name, sources in SETS.items():
        logs = corpus(*(f"{source}/{split}/*" for source in sources))
        for length, (run, settings) in product(OUTAGES, RUNS.items()):
            found = [outage_errors(log, length, partial(as_command, **settings)) for log in logs]
            errors, nees = np.vstack(found).T
            if len(errors) and (name == "cars" or "learned_speed" not in settings):
                honesty = np.mean(nees <= ELLIPSE), nees.mean() / 2
                yield name, length, run, len(errors), *np.quantile(errors, [0.5, 0.9]), *honesty


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="val")
    headers = [
        "Set",
        "Outage, s",
        "Run",
        "Count",
        "Median, m",
        "90th percentile, m",
        "In 95%",
        "NEES per axis",
    ]
    print(tabulate(rows(parser.parse_args().split), headers, "pipe", floatfmt=".3g"))
