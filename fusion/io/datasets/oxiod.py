"""OxIOD takes: `PLACEMENT/dataN/syn/imuK.csv`, with Vicon truth in `viK.csv` beside it."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.io.conditioning.stamps import Times, in_ns
from fusion.io.conditioning.streams import Stream, tidied
from fusion.io.text.tables import Table
from fusion.noise import GRAVITY
from fusion.recording import Recording
from fusion.trajectory import Trajectory

_RATE = 100.0  # Hz
_IMU_COLUMNS = 16
_TURN_ROWS = 20  # turns over this many rows are compared, which a small clock offset hardly changes
_WORST_TILT = np.radians(20)  # Vicon has flipped where its "up" is further than this from the phone's


def is_take(path: Path) -> bool:
    return re.fullmatch(r"imu\d+\.csv", path.name.lower()) is not None


def is_scorable(path: Path) -> bool:
    """A synchronised iPhone take with Vicon truth. The Nexus 5's files have other columns."""
    return is_take(path) and _truth_file(path) is not None and "nexus" not in path.parent.parent.name.lower()


def _is_raw(path: Path) -> bool:
    return path.absolute().parent.name.lower() == "raw"


def _truth_file(path: Path) -> Path | None:
    """None in `raw`, whose two clocks differ by up to 1.7 s."""
    beside = (path.with_name(prefix + path.name[3:]) for prefix in ("vi", "hand"))
    return None if _is_raw(path) else next((file for file in beside if file.is_file()), None)


def split_of(path: Path) -> str | None:
    """By the placement's Train.txt and Test.txt, whose lines name a take or a folder of them."""
    folder = path.parent.parent
    for split in ("train", "test"):
        listing = folder.parent / f"{split.title()}.txt"
        for line in listing.read_text("utf-8-sig").split() if listing.is_file() else []:
            parts = [part for part in re.split(r"[/\\]", line) if part not in ("", "syn", "raw")]
            if parts in ([folder.name], [folder.name, path.name], [folder.name, path.stem]):
                return split
    return None


def is_table(table: Table) -> bool:
    return is_take(table.path) and table.names is None and table.width == _IMU_COLUMNS


def _rows(table: Table, columns: range, notes: list[str]) -> Stream:
    """Rows are taken as evenly spaced, except in `raw`: scientific notation has ruined the others' stamps."""
    values, _ = table.read([0, *columns], [], notes)
    rows = np.column_stack([values[column] for column in columns])
    t = values[0] - np.nanmin(values[0]) if _is_raw(table.path) else np.arange(len(rows)) / _RATE
    return tidied(Stream(table.path.name, in_ns(Times(0, t), "s"), rows), notes, steady=True)


def read_take(table: Table, notes: list[str]) -> Recording:
    imu = _rows(table, range(_IMU_COLUMNS), notes)
    t, rows = imu.seconds(0), imu.values
    roll, pitch, yaw = rows[:, 1:4].T
    attitude = Rotation.from_euler("ZXY", np.column_stack([yaw, pitch, roll]))
    truth_file = _truth_file(table.path)
    return Recording(
        t,
        rows[:, 4:7],
        -GRAVITY * (rows[:, 7:10] + rows[:, 10:13]),
        mag=rows[:, 13:16],
        attitude=attitude,
        truth=None if truth_file is None else _read_truth(truth_file, t, attitude, notes),
        info={"source": "oxiod", "platform": "pedestrian", "truth_attitude": "measured"},
    )


def _read_truth(path: Path, t: Array, device: Rotation, notes: list[str]) -> Trajectory:
    table = Table(path)
    if table.width != 9:
        raise ValueError(f"{path.name} has {table.width} columns; OxIOD's truth has 9.")
    poses = _rows(table, range(2, 9), notes)
    t, in_imu, in_poses = np.intersect1d(t, poses.seconds(0), return_indices=True)
    rows = poses.values[in_poses]
    if len(rows) <= 2 * _TURN_ROWS:
        raise ValueError(f"{path.name} has {len(rows)} rows, too few to match its axes to the phone's.")
    device, vicon = device[in_imu], Rotation.from_quat(rows[:, 3:])

    # Vicon's body is mounted at some angle to the phone. Both saw the same turns and the same vertical.
    def seen(attitude: Rotation) -> tuple[Array, Array]:
        turns = (attitude[:-_TURN_ROWS].inv() * attitude[_TURN_ROWS:]).as_rotvec()
        return turns, attitude.apply([0.0, 0.0, 1.0], inverse=True)

    (vicon_turns, vicon_up), (device_turns, device_up) = seen(vicon), seen(device)
    agree = np.abs(np.linalg.norm(vicon_turns, axis=1) - np.linalg.norm(device_turns, axis=1)) < 0.1
    mount, _ = Rotation.align_vectors(
        np.vstack([vicon_turns[agree], 0.2 * vicon_up]), np.vstack([device_turns[agree], 0.2 * device_up])
    )
    tracked = np.sum(mount.apply(device_up) * vicon_up, axis=1) > np.cos(_WORST_TILT)
    if tracked.mean() < 0.5:
        raise ValueError(
            f"{path.name} does not follow the phone's motion; expected the same take, row for row."
        )
    return Trajectory(t[tracked], rows[tracked, :3], attitude=(vicon * mount)[tracked])
