"""RIDI's `processed/data.csv`."""

from pathlib import Path

import numpy as np

from fusion.arrays import Array, from_wxyz
from fusion.io.tables import read_table
from fusion.recording import Recording
from fusion.trajectory import Trajectory


def read_sequence(path: Path) -> Recording:
    table = read_table(path, header_word="time")

    def columns(prefix: str, axes: str = "xyz") -> Array:
        names = [f"{prefix}_{axis}" for axis in axes] if axes else [prefix]
        if missing := [name for name in names if name not in table]:
            raise ValueError(f"the column {missing[0]} is missing; expected RIDI's processed/data.csv.")
        values: Array = table[names].to_numpy(np.float64)
        return values

    stamps = columns("time", "")[:, 0]
    if not len(stamps) or not np.isfinite(stamps[0]):
        raise ValueError("there is no first time stamp.")
    origin_ns = int(stamps[0])
    t = (stamps - origin_ns) / 1e9
    tango = from_wxyz(columns("ori", "wxyz"))
    device = from_wxyz(columns("rv", "wxyz"))
    return Recording(
        t,
        columns("gyro"),
        columns("acce"),
        mag=columns("magnet"),
        attitude=tango[0] * device[0].inv() * device,
        truth=Trajectory(t, columns("pos"), attitude=tango, origin_ns=origin_ns),
        origin_ns=origin_ns,
        info={"source": "ridi", "platform": "pedestrian", "truth_attitude": "measured"},
    )
