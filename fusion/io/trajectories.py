"""Saving and loading a trajectory in whichever format its path shows."""

from os import PathLike
from pathlib import Path

from fusion.io import hdf5, maps
from fusion.io.conditioning import stamps
from fusion.io.conditioning.streams import as_trajectory, tracked
from fusion.io.files import blaming, warn_of
from fusion.io.ros import writing
from fusion.io.text import poses
from fusion.trajectory import Trajectory

_WRITERS = {
    ".tum": poses.write_table,
    ".txt": poses.write_table,
    ".csv": poses.write_table,
    **dict.fromkeys(hdf5.SUFFIXES, hdf5.write_trajectory),
    ".gpx": maps.write_gpx,
    ".geojson": maps.write_geojson,
    ".mcap": writing.write_bag,
    "": writing.write_bag,
}


def write_trajectory(trajectory: Trajectory, path: str | PathLike[str]) -> None:
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise ValueError(
            f"cannot save a trajectory as {Path(path).name}: use the suffix {', '.join(_WRITERS)}"
            "or none for a ROS 2 bag's folder."
        )
    _WRITERS[suffix](trajectory, Path(path))


def read_trajectory(path: str | PathLike[str]) -> Trajectory:
    notes: list[str] = []
    with blaming(Path(path)):
        if Path(path).suffix.lower() in hdf5.SUFFIXES:
            return hdf5.read_trajectory(Path(path))
        rows = tracked(poses.read_poses(Path(path), notes), notes)
    warn_of(Path(path), notes)
    return as_trajectory(rows, stamps.origin_for(rows.stamps))
