"""How long reading a log takes, and how that grows with its length.

python benchmarks/reading.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

import sim

RATE, EPOCH = 200, 1_700_000_000
STAMPS = {
    "seconds from zero": lambda second, nanosecond: f"{second}.{nanosecond // 10**6:03}",
    "seconds since 1970, to the ns": lambda second, nanosecond: f"{EPOCH + second}.{nanosecond:09}",
    "nanoseconds since 1970": lambda second, nanosecond: f"{EPOCH + second}{nanosecond:09}",
}
# In a process of its own, so that the memory is this read's alone.
READ = """
import resource, sys, time, fusion
began, busy = time.perf_counter(), time.process_time()
fusion.read(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(time.perf_counter() - began, time.process_time() - busy, peak)
"""


def write(path, hours, stamp):
    walk = sim.walk(60, rate=RATE)
    minute = [",".join(f"{x:.9g}" for x in row) for row in np.hstack([walk.gyro, walk.accel])[:-1]]
    with path.open("w") as file:
        file.write("t,gx,gy,gz,ax,ay,az\n")
        for first in range(0, hours * 3600 * RATE, len(minute)):
            ticks = (divmod(i * 10**9 // RATE, 10**9) for i in range(first, first + len(minute)))
            file.writelines(f"{stamp(*tick)},{row}\n" for tick, row in zip(ticks, minute, strict=True))


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, stamp in STAMPS.items():
            for hours in (1, 10):
                write(path, hours, stamp)
                command = [sys.executable, "-W", "ignore", "-c", READ, path]
                env = os.environ | {"OMP_NUM_THREADS": "1"}
                tries = [
                    subprocess.check_output(command, env=env).split() for _ in range(3 if hours == 1 else 1)
                ]
                rows.append([name, hours, path.stat().st_size / 1e6, *np.min(np.array(tries, float), axis=0)])
    headers = ["stamps", "hours", "file, MB", "seconds", "CPU seconds", "peak memory, MB"]
    print(tabulate(rows, headers, "pipe", floatfmt=("", "", ".0f", ".2f", ".2f", ".0f")))


if __name__ == "__main__":
    main()
