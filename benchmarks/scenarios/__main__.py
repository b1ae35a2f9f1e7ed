"""The scenario table: python -m benchmarks.scenarios [ROW ...] [-j 2] [--save FILE] [--against FILE]

An error is the geometric mean of the runs' horizontal RMS errors, in metres. Beside it is the mean share of
truth inside the 95% ellipse. The exit status is 1 if a run fails, or a cell is over 5% worse than --against.
To renew the tests' reference figures: --seeds 2 --save tests/data/scenarios.json
"""

import argparse
import sys
from pathlib import Path

from benchmarks.scenarios.modes import MODES
from benchmarks.scenarios.report import load, report, save
from benchmarks.scenarios.rows import ROWS
from benchmarks.scenarios.running import run


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", default=[""], help="only rows whose names hold one of these")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--seeds", type=int, help="runs in each row, in place of its own number")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="processes")
    parser.add_argument("--save", type=Path, metavar="FILE.json", help="write each run's result")
    parser.add_argument("--against", type=Path, metavar="FILE.json", help="compare with saved results")
    args = parser.parse_args(argv)
    if not (rows := [row for row in ROWS if any(part in row.name for part in args.rows)]):
        parser.error(f"no row matches {args.rows}; the rows are {'; '.join(row.name for row in ROWS)}.")
    saved = args.against and load(args.against)
    results = run(rows, args.modes, args.seeds, args.jobs)
    if args.save:
        save(results, args.save)
    table, faults = report(rows, args.modes, results, saved)
    print(table, *(f"- {fault}" for fault in faults), sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
