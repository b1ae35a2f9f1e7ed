"""python -m benchmarks.faults [CASE ...]. No test split is used."""

import argparse

from tabulate import tabulate

from benchmarks.faults import receivers, vehicles, walkers

CASES = {case.__name__: case for module in (receivers, vehicles, walkers) for case in module.CASES}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    for name in parser.parse_args().cases:
        rows = [
            (case, figures, " / ".join(f"{value:.3g}" for value in values))
            for case, figures, *values in CASES[name]()
        ]
        print(tabulate(rows, [name, "Figures", "Values"], "pipe"), "\n", flush=True)
