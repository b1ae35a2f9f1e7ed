"""RIDI sequences: `NAME/processed/data.csv`."""

import re
from pathlib import Path

from fusion.arrays import Array, from_wxyz
from fusion.io.tables import numbers, read_table
from fusion.recording import Recording
from fusion.trajectory import Trajectory

TABLE = Path("processed", "data.csv")


def read_sequence(path: Path) -> Recording:
    """Tango, on the same device, gives truth. `attitude` is the game rotation vector, in truth's heading."""
    table = read_table(path, has_header=True)

    def vectors(prefix: str, axes: str = "xyz") -> Array:
        return numbers(table, [f"{prefix}_{axis}" for axis in axes])

    if "acce_x" not in table:
        raise ValueError(
            "no column is named acce_x, so this is not RIDI's table. Load any other yourself, and pass "
            "fusion.Recording(t, gyro, accel) in seconds, rad/s and m/s²."
        )
    stamps = numbers(table, ["time"])[:, 0]
    origin_ns = int(stamps[0])
    t = (stamps - origin_ns) / 1e9
    tango, device = from_wxyz(vectors("ori", "wxyz")), from_wxyz(vectors("rv", "wxyz"))
    info = {"source": "ridi", "platform": "pedestrian", "truth_attitude": "measured"}
    if placement := re.search("handheld|leg|bag|body", path.absolute().parent.parent.name):
        info["placement"] = placement[0]
    return Recording(
        t,
        vectors("gyro"),
        vectors("acce"),
        mag=vectors("magnet"),
        attitude=tango[0] * device[0].inv() * device,
        truth=Trajectory(t, vectors("pos"), attitude=tango, origin_ns=origin_ns),
        origin_ns=origin_ns,
        info=info,
    )
