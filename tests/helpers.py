import re
from dataclasses import replace
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def programs_of_the_manual():
    """Each page's code and each example, by the name of its file."""
    blocks = {
        page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES
    }
    examples = {path.name: path.read_text("utf-8") for path in (ROOT / "examples").glob("*.py")}
    return {name: "\n".join(code) for name, code in blocks.items()} | examples


def feed(ekf, recording, measurements=(), delay=0.0, after_each=None):
    """Live use. Each sample of a measurement arrives `delay` after its stamp; the last ones, at the end."""
    delays = np.broadcast_to(delay, len(measurements))
    arrivals = [
        (one.t[0] + late, one) for series, late in zip(measurements, delays, strict=True) for one in series
    ]
    waiting = sorted(arrivals, key=lambda arrival: arrival[0])[::-1]
    for sample in zip(recording.t, recording.gyro, recording.accel, strict=True):
        ekf.predict(*sample)
        while waiting and (waiting[-1][0] <= sample[0] or sample[0] == recording.t[-1]):
            ekf.update(waiting.pop()[1])
        if after_each:
            after_each(ekf)
    return ekf


def rows_of(recording, rows):
    return replace(recording, t=recording.t[rows], gyro=recording.gyro[rows], accel=recording.accel[rows])


def remounted(recording, R_bs):
    """The same motion, seen by a sensor whose axes are turned by `R_bs`."""
    truth = recording.truth
    return replace(
        recording,
        gyro=R_bs.apply(recording.gyro, inverse=True),
        accel=R_bs.apply(recording.accel, inverse=True),
        truth=type(truth)(truth.t, truth.position, truth.velocity, truth.attitude * R_bs),
    )


def tilt_error(estimate, truth):
    up = [one.attitude.apply([0, 0, 1.0], inverse=True) for one in (estimate, truth)]
    return np.linalg.norm(up[0] - up[1], axis=-1)
