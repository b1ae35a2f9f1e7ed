"""Results as a table, as a file, and beside those of another version."""

import json

import numpy as np
from tabulate import tabulate

from benchmarks.scenarios.running import Result
from benchmarks.scenarios.sources import label

WORSE = 1.05


def save(results, path):
    path.write_text("[\n" + ",\n".join(map(json.dumps, results)) + "\n]\n")


def load(path):
    return [Result(*fields) for fields in json.loads(path.read_text())]


def figures(results, row, mode):
    """The geometric mean of a cell's errors and the mean of its coverage; NaN if it has no runs."""
    runs = [(np.log(r.error), r.coverage) for r in results if r[:2] == (row, mode) and not r.failure]
    log_error, coverage = np.mean(runs, axis=0) if runs else (np.nan, np.nan)
    return float(np.exp(log_error)), float(coverage)


def change(results, saved, row, mode):
    """The ratio of errors and the difference in coverage, over the runs that both finished."""
    pair = [[r for r in side if r.row == row and not r.failure] for side in (results, saved)]
    common = {r[:3] for r in pair[0]} & {r[:3] for r in pair[1]}
    now, before = (figures([r for r in side if r[:3] in common], row, mode) for side in pair)
    return now[0] / before[0], now[1] - before[1]


def report(rows, modes, results, saved=None):
    """The table in markdown, and a line for each failed run and each cell that is worse than in `saved`."""
    lines, faults = (
        [],
        [f"{r.row}, {r.mode}, seed {r.seed} failed: {r.failure}" for r in results if r.failure],
    )
    for row in rows:
        runs = len({r.seed for r in results if r.row == row.name})
        lines.append(line := [row.name, ", ".join(dict.fromkeys(map(label, row.sources))), runs])
        for mode in modes:
            error, coverage = figures(results, row.name, mode)
            cells = [f"{error:#.3g}".rstrip("."), f"{coverage:.2f}"]
            if saved is not None:
                ratio, gain = change(results, saved, row.name, mode)
                cells = [f"{cells[0]} (×{ratio:.2f})", f"{cells[1]} ({gain:+.2f})"]
                if not ratio <= WORSE:  # NaN too: a cell with nothing to compare has not passed
                    faults.append(f"{row.name}, {mode}: {ratio:.3f} times the saved error")
            if failed := sum(r[:2] == (row.name, mode) for r in results if r.failure):
                cells[0] += f", {failed} failed"
            line += cells
    headers = [
        "Row",
        "Source",
        "Runs",
        *(name for mode in modes for name in (f"{mode.title()}, m", "In 95%")),
    ]
    align = ["left", "left"] + ["right"] * (len(headers) - 2)
    return tabulate(lines, headers, "pipe", disable_numparse=True, colalign=align), faults
