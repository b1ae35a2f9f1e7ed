"""The package's own recording format; docs/data.md gives the layout."""

from os import PathLike
from pathlib import Path

import h5py
import numpy as np

from fusion.arrays import Array, from_wxyz, to_wxyz
from fusion.io.files import replacing
from fusion.measurements import stored
from fusion.measurements.base import Measurement
from fusion.recording import Recording
from fusion.trajectory import Trajectory

FORMAT_VERSION = 2
SUFFIXES = (".h5", ".hdf5")
_OWN_ATTRIBUTES = ("format_version", "origin_ns", "truth")


def dataset(group: h5py.Group, key: str) -> Array:
    if not isinstance(group.get(key), h5py.Dataset):
        raise ValueError(f"the HDF5 data set {group.name.rstrip('/')}/{key} is missing.")
    return np.asarray(group[key], np.float64)


def _optional(group: h5py.Group, key: str) -> Array | None:
    return dataset(group, key) if key in group else None


def read_recording(path: Path) -> Recording:
    with h5py.File(path, "r") as file:
        version = file.attrs.get("format_version", 1)
        if version > FORMAT_VERSION:
            raise ValueError(f"format version {version} is newer than {FORMAT_VERSION}. Upgrade fusion-nav.")
        origin_ns = int(file.attrs.get("origin_ns", 0))
        truth = None
        if "truth" in file:
            group = file["truth"]
            truth = Trajectory(
                dataset(group, "t"),
                dataset(group, "position"),
                _optional(group, "velocity"),
                from_wxyz(group["attitude_wxyz"]) if "attitude_wxyz" in group else None,
                _optional(group, "position_cov"),
                origin_ns=origin_ns,
                waypoints=file.attrs.get("truth") == "waypoints",
            )
        return Recording(
            dataset(file, "t"),
            dataset(file, "gyro"),
            dataset(file, "accel"),
            mag=_optional(file, "mag"),
            attitude=from_wxyz(file["attitude_wxyz"]) if "attitude_wxyz" in file else None,
            truth=truth,
            measurements=tuple(_read_measurement(group) for group in file.get("measurements", {}).values()),
            origin_ns=origin_ns,
            info={key: str(value) for key, value in file.attrs.items() if key not in _OWN_ATTRIBUTES},
        )


def _read_measurement(group: h5py.Group) -> Measurement:
    keys = ["t", "value", "cov"] + ["parameters"] * ("parameters" in group)
    return stored.put_together(group.attrs, {key: dataset(group, key) for key in keys})


def write_recording(recording: Recording, path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise ValueError(f"cannot save a recording as {Path(path).name}: use the suffix .h5.")
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(recording.info, format_version=FORMAT_VERSION, origin_ns=recording.origin_ns)
        attitude = recording.attitude
        wxyz = None if attitude is None else to_wxyz("attitude", attitude, len(recording))
        _write(file, t=recording.t, gyro=recording.gyro, accel=recording.accel)
        _write(file, mag=recording.mag, attitude_wxyz=wxyz)
        if (truth := recording.truth) is not None:
            file.attrs["truth"] = "waypoints" if truth.waypoints else "dense"
            group = file.create_group("truth")
            _write(group, t=truth.t, position=truth.position)
            _write(group, velocity=truth.velocity, attitude_wxyz=truth.attitude_wxyz)
            _write(group, position_cov=truth.position_cov)
        for index, measurement in enumerate(recording.measurements):
            labels, arrays = stored.taken_apart(measurement)
            group = file.create_group(f"measurements/{index:04}")
            group.attrs.update(labels)
            _write(group, **arrays)


def _write(group: h5py.Group, **arrays: Array | None) -> None:
    for key, array in arrays.items():
        if array is not None:
            group[key] = array
