"""Saving and loading a trajectory in whichever format its path shows."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from fusion.io import hdf5, maps
from fusion.io.conditioning import stamps
from fusion.io.conditioning.streams import as_trajectory, tracked
from fusion.io.files import Output, blaming, replacing, warn_of
from fusion.io.ros import writing
from fusion.io.text import poses
from fusion.trajectory import Trajectory

_FORMATS: dict[str, tuple[Callable[[Trajectory, Path], None], bytes | Callable[[Path], bool]]] = {
    **dict.fromkeys((".tum", ".txt", ".csv"), (poses.write_table, poses.TABLE_MARK)),
    **dict.fromkeys(hdf5.SUFFIXES, (hdf5.write_trajectory, hdf5.is_trajectory)),
    ".gpx": (maps.write_gpx, maps.GPX_MARK),
    ".geojson": (maps.write_geojson, maps.GEOJSON_MARK),
}


def output_for(path: Path) -> Output:
    if (suffix := path.suffix.lower()) in (".mcap", ""):
        return writing.BAG
    if suffix not in _FORMATS:
        raise ValueError(
            f"cannot save a trajectory as {path.name}: use the suffix {', '.join(_FORMATS)}, .mcap, "
            "or none for a ROS 2 bag's folder."
        )
    return Output("a trajectory that fusion-nav wrote", _FORMATS[suffix][1])


def write_trajectory(trajectory: Trajectory, path: str | PathLike[str], overwrite: bool) -> None:
    if (output := output_for(Path(path))) is writing.BAG:
        return writing.write_bag(trajectory, Path(path), overwrite=overwrite)
    with replacing(path, output, overwrite) as scratch:
        _FORMATS[scratch.suffix.lower()][0](trajectory, scratch)


def read_trajectory(path: str | PathLike[str]) -> Trajectory:
    notes: list[str] = []
    with blaming(Path(path)):
        if Path(path).suffix.lower() in hdf5.SUFFIXES:
            return hdf5.read_trajectory(Path(path))
        rows = tracked(poses.read_poses(Path(path), notes), notes)
    warn_of(Path(path), notes)
    return as_trajectory(rows, stamps.origin_for(rows.stamps))
