"""The package's own format for recordings and trajectories; docs/data.md gives the layout."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path

import h5py
import numpy as np

from fusion._checks import Array, checked, from_wxyz, to_wxyz
from fusion.geodesy import checked_origin
from fusion.io import limits
from fusion.io.files import Output, replacing
from fusion.measurements import stored
from fusion.measurements.base import Measurement
from fusion.mounting import Mounting
from fusion.recording import Recording
from fusion.trajectory import Trajectory

FORMAT, FORMAT_VERSION = "HDF5 recording", 2
SUFFIXES = (".h5", ".hdf5")
_OWN_ATTRIBUTES = ("format_version", "origin_ns", "truth")


def dataset(group: h5py.Group, key: str) -> Array:
    name, found = f"{group.name.rstrip('/')}/{key}", group.get(key) if isinstance(group, h5py.Group) else None
    if not isinstance(found, h5py.Dataset):
        raise ValueError(f"the HDF5 data set {name} is missing.")
    # A small file can claim any size.
    limits.require_at_most(f"numbers in {name}", found.size or 0, 9 * limits.SAMPLES)
    return np.asarray(found, np.float64)


def _optional(group: h5py.Group, key: str) -> Array | None:
    return dataset(group, key) if key in group else None


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except PermissionError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"{path.name} is damaged, or is not the HDF5 file that was expected ({error})."
        ) from error


def _origin_ns(file: h5py.File) -> int:
    """Which also refuses a layout that is too new."""
    version = file.attrs.get("format_version", 1)
    if version > FORMAT_VERSION:
        raise ValueError(f"format version {version} is newer than {FORMAT_VERSION}. Upgrade fusion-nav.")
    return int(file.attrs.get("origin_ns", 0))


def _read_track(group: h5py.Group, origin_ns: int, waypoints: bool = False) -> Trajectory:
    track = Trajectory(
        dataset(group, "t"),
        dataset(group, "position"),
        _optional(group, "velocity"),
        from_wxyz(dataset(group, "attitude_wxyz")) if "attitude_wxyz" in group else None,
        _optional(group, "position_cov"),
        origin_ns=origin_ns,
        waypoints=waypoints,
        anchored=bool(group.attrs.get("anchored")),
    )
    track.oriented = bool(group.attrs.get("oriented"))
    track.origin = checked_origin(group.attrs["origin"]) if "origin" in group.attrs else None
    return track


def _write_track(group: h5py.Group, track: Trajectory) -> None:
    _write(group, t=track.t, position=track.position, velocity=track.velocity)
    _write(group, attitude_wxyz=track.attitude_wxyz, position_cov=track.position_cov)
    frame = {"anchored": track.anchored, "oriented": track.oriented, "origin": track.origin}
    group.attrs.update({key: value for key, value in frame.items() if value})


def read_trajectory(path: Path) -> Trajectory:
    with opened(path) as file:
        if "trajectory" not in file:
            raise ValueError("it holds no trajectory. If it is a recording, open it with fusion.read.")
        return _read_track(file["trajectory"], _origin_ns(file))


def write_trajectory(trajectory: Trajectory, path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.attrs.update(format_version=FORMAT_VERSION, origin_ns=trajectory.origin_ns)
        _write_track(file.create_group("trajectory"), trajectory)


def is_trajectory(path: Path) -> bool:
    with opened(path) as file:
        return list(file) == ["trajectory"] and "format_version" in file.attrs


def _is_filter(path: Path) -> bool:
    with opened(path) as file:
        return "filter_format_version" in file.attrs


def is_simulated(path: Path) -> bool:
    with opened(path) as file:
        return "format_version" in file.attrs and bool(re.match("sim(-|$)", str(file.attrs.get("source"))))


FILTER = Output("a saved filter", _is_filter)


def read_recording(path: Path) -> Recording:
    with opened(path) as file:
        if "trajectory" in file:
            raise ValueError("it holds a trajectory and no IMU samples. Open it with fusion.Trajectory.load.")
        origin_ns, truth, mounting = _origin_ns(file), None, None
        if "truth" in file:
            truth = _read_track(file["truth"], origin_ns, file.attrs.get("truth") == "waypoints")
        if "mounting" in file:
            wxyz, offset = np.split(checked("mounting", dataset(file, "mounting"), 7), [4])
            mounting = Mounting(from_wxyz(wxyz), offset)
        return Recording(
            dataset(file, "t"),
            dataset(file, "gyro"),
            dataset(file, "accel"),
            mag=_optional(file, "mag"),
            attitude=from_wxyz(dataset(file, "attitude_wxyz")) if "attitude_wxyz" in file else None,
            truth=truth,
            measurements=tuple(_read_measurement(group) for group in file.get("measurements", {}).values()),
            origin_ns=origin_ns,
            mounting=mounting,
            info={key: str(value) for key, value in file.attrs.items() if key not in _OWN_ATTRIBUTES},
        )


def _read_measurement(group: h5py.Group) -> Measurement:
    keys = ["t", "value", "cov"] + ["parameters"] * ("parameters" in group)
    return stored.put_together(group.attrs, {key: dataset(group, key) for key in keys})


def write_recording(recording: Recording, path: str | PathLike[str], overwrite: bool) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise ValueError(f"cannot save a recording as {Path(path).name}: use the suffix .h5.")
    earlier = Output(
        "this same recording or a simulated one", lambda old: is_simulated(old) or _is_copy(old, recording)
    )
    with replacing(path, earlier, overwrite) as scratch, h5py.File(scratch, "w") as file:
        _write_recording(file, recording)


def _is_copy(path: Path, recording: Recording) -> bool:
    with h5py.File(BytesIO(), "w") as new:
        _write_recording(new, recording)
        with opened(path) as old:
            return _is_within(old, new)


def _is_within(old: h5py.HLObject, new: h5py.HLObject) -> bool:
    """Whether nothing is lost if `new` replaces `old`, but for the rounding of quaternions."""
    if any(str(new.attrs.get(key)) != str(old.attrs[key]) for key in old.attrs if key != "format_version"):
        return False
    if isinstance(old, h5py.Dataset):
        return old.shape == new.shape and np.allclose(old, new, rtol=0, atol=1e-14)
    return all(key in new and _is_within(old[key], new[key]) for key in old)


def _write_recording(file: h5py.File, recording: Recording) -> None:
    file.attrs.update(recording.info, format_version=FORMAT_VERSION, origin_ns=recording.origin_ns)
    wxyz = None if recording.attitude is None else to_wxyz("attitude", recording.attitude, len(recording))
    _write(file, t=recording.t, gyro=recording.gyro, accel=recording.accel)
    _write(file, mag=recording.mag, attitude_wxyz=wxyz)
    if (truth := recording.truth) is not None:
        file.attrs["truth"] = "waypoints" if truth.waypoints else "dense"
        _write_track(file.create_group("truth"), truth)
    _write(file, mounting=recording.mounting.vector if recording.mounting else None)
    for index, measurement in enumerate(recording.measurements):
        labels, arrays = stored.taken_apart(measurement)
        group = file.create_group(f"measurements/{index:04}")
        group.attrs.update(labels)
        _write(group, **arrays)


def _write(group: h5py.Group, **arrays: Array | None) -> None:
    for key, array in arrays.items():
        if array is not None:
            group[key] = array
