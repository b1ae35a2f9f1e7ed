"""Opening a recording in whichever format its path shows."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusion.io import archives, hdf5, kalibr, ulog
from fusion.io.conditioning import units
from fusion.io.conditioning.assembly import assemble, with_truth
from fusion.io.conditioning.streams import Log
from fusion.io.datasets import euroc, oxiod, ridi, ronin
from fusion.io.files import blaming, warn_of
from fusion.io.options import ReadOptions, sensor_of
from fusion.io.ros import bags
from fusion.io.text import csv_logs, poses, sensor_logger, tables
from fusion.measurements.wheels import WheelSpeed
from fusion.recording import Recording

_IN_ARCHIVES = (*tables.SUFFIXES, *hdf5.SUFFIXES, *ulog.SUFFIXES, *bags.SUFFIXES, *kalibr.SUFFIXES, ".json")


def read(path: str | PathLike[str], **options: Any) -> Recording:
    """Read a log's file, folder or zip. docs/data.md lists the formats and the keywords."""
    recording = read_quietly(Path(path), ReadOptions(**options))
    warn_of(Path(path), recording.notes)
    return recording


@np.errstate(over="ignore", invalid="ignore")  # damage leaves huge numbers and NaN, which are then left out
def read_quietly(path: Path, options: ReadOptions) -> Recording:
    with blaming(path):
        is_zip = path.suffix.lower() == ".zip" and path.is_file()
        with archives.unpacked(path, _IN_ARCHIVES) if is_zip else nullcontext(path) as source:
            recording = _read(source, options)
    if options.truth is not None:
        notes = list(recording.notes)
        with blaming(Path(options.truth)):
            usual = recording.info.get("time_unit", "s")
            truth = poses.read_poses(Path(options.truth), notes, recording.duration, usual)
            recording = with_truth(recording, truth, notes)
        recording = replace(recording, notes=tuple(notes))
    return recording


def _read(path: Path, options: ReadOptions) -> Recording:
    notes: list[str] = []
    if known := _read_data_set(path, notes):
        form, recording = known
        recording = _overridden(recording, options)
    else:
        log = _read_log(path, options)
        recording = assemble(log, options.gyro_unit, options.accel_unit, options.accel_sign)
        form, notes = log.format, log.notes
    return replace(_without(recording, options.without), format=form, notes=tuple(notes))


def _without(recording: Recording, sensors: Collection[str]) -> Recording:
    """That a log had wheels stays known, since it rules out a prior for people on foot."""
    kept = tuple(one for one in recording.measurements if sensor_of(one) not in sensors)
    on_wheels = "wheels" in sensors and any(isinstance(one, WheelSpeed) for one in recording.measurements)
    info = {"platform": "robot"} | recording.info if on_wheels else recording.info
    mag = None if "magnetometer" in sensors else recording.mag
    return replace(recording, measurements=kept, mag=mag, info=info)


def _read_data_set(path: Path, notes: list[str]) -> tuple[str, Recording] | None:
    """The formats whose layout and units are fixed."""
    for folder in (path, *[path.parent] * (path.name in ronin.FILES)):
        if ronin.is_sequence(folder):
            return "RoNIN sequence", ronin.read_sequence(folder)
    path = path / ridi.TABLE if (path / ridi.TABLE).is_file() else path
    if path.is_file() and path.suffix.lower() in hdf5.SUFFIXES:
        return hdf5.FORMAT, hdf5.read_recording(path)
    if path.is_file() and path.suffix.lower() == ".csv":
        table = tables.Table(path)
        if ridi.is_table(table):
            return "RIDI sequence", ridi.read_sequence(table, notes)
        if oxiod.is_table(table):
            return "OxIOD take", oxiod.read_take(table, notes)
    return None


def _read_log(path: Path, options: ReadOptions) -> Log:
    if bags.is_bag(path):
        return bags.read_bag(path, options)
    if options.topics:
        raise ValueError("--topic is for ROS bags, and this is none.")
    if root := euroc.root_of(path):
        return euroc.read_sequence(root, options)
    if path.is_dir():
        files = csv_logs.tables_in(path)
        if sensor_logger.is_export(files):
            return sensor_logger.read_export(files, options)
        if not files:
            raise ValueError(
                "the folder is not one log: it has no tables, no bag's metadata.yaml, no mav0/imu0/data.csv, "
                "and no RoNIN data.hdf5 with info.json. If it holds several logs, name them: FOLDER/*"
            )
        return csv_logs.read_folder(files, options)
    if path.suffix.lower() in ulog.SUFFIXES:
        return ulog.read_log(path)
    if path.suffix.lower() in (*tables.SUFFIXES, ""):
        return csv_logs.read_file(path, options)
    if path.suffix.lower() in kalibr.SUFFIXES:
        raise ValueError(
            "YAML holds no samples. Give an IMU's noise settings to --noise or fusion.read_noise."
        )
    raise ValueError(
        f"{path.suffix} is not a known format; expected .csv, .tsv, .txt, .zip, .h5, .bag, .db3, .mcap "
        "or .ulg. Export it as CSV, or pass arrays to fusion.Recording(t, gyro, accel)."
    )


def _overridden(recording: Recording, options: ReadOptions) -> Recording:
    if options.columns or options.rate or options.time_unit or options.topics:
        raise ValueError(
            "this format fixes its columns and clock; drop --columns, --rate, --time-unit and --topic."
        )
    if not (options.gyro_unit or options.accel_unit or options.accel_sign):
        return recording
    gyro_scale = units.size("gyro", options.gyro_unit or 1)
    accel_scale = units.size("accel", options.accel_unit or 1) * (options.accel_sign or 1)
    return replace(recording, gyro=recording.gyro * gyro_scale, accel=recording.accel * accel_scale)
