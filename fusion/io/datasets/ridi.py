"""RIDI sequences: `NAME/processed/data.csv`."""

import re
from pathlib import Path

import numpy as np

from fusion._checks import from_wxyz
from fusion.io.conditioning import stamps
from fusion.io.conditioning.streams import Stream, tidied
from fusion.io.conditioning.units import squashed
from fusion.io.text.tables import Table
from fusion.recording import Recording
from fusion.trajectory import Trajectory

TABLE = Path("processed", "data.csv")
_COLUMNS = [name + axis for name in ("gyro", "acce", "magnet", "pos") for axis in "xyz"]
_COLUMNS += [name + axis for name in ("ori", "rv") for axis in "wxyz"]


def is_table(table: Table) -> bool:
    return {"time", *_COLUMNS} <= {squashed(name) for name in table.names or []}


def read_sequence(table: Table, notes: list[str]) -> Recording:
    """Tango, on the same device, gives truth. `attitude` is the game rotation vector, in truth's heading."""
    names = [squashed(name) for name in table.names or []]
    wanted, clock = [names.index(name) for name in _COLUMNS], names.index("time")
    values, times = table.read(wanted, [clock], notes)
    numbers = np.column_stack([values[i] for i in wanted])
    rows = tidied(Stream(table.path.name, stamps.in_ns(times[clock], "ns"), numbers), notes, steady=True)
    origin_ns = int(rows.stamps[0])
    t = rows.seconds(origin_ns)
    gyro, accel, mag, position, tango_wxyz, device_wxyz = np.split(rows.values, [3, 6, 9, 12, 16], axis=1)
    tango, device = from_wxyz(tango_wxyz), from_wxyz(device_wxyz)
    info = {"source": "ridi", "platform": "pedestrian", "truth_attitude": "measured"}
    if placement := re.search("handheld|leg|bag|body", table.path.absolute().parent.parent.name):
        info["placement"] = placement[0]
    attitude = tango[0] * device[0].inv() * device
    truth = Trajectory(t, position, attitude=tango, origin_ns=origin_ns)
    return Recording(t, gyro, accel, mag, attitude, truth, origin_ns=origin_ns, info=info)
