"""Sensor Logger's exports: a file for each sensor, with stamps in ns."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fusion.io.conditioning.streams import Log
from fusion.io.conditioning.units import squashed
from fusion.io.options import ReadOptions
from fusion.io.text.csv_logs import Sheet, read_sheets
from fusion.io.text.layout import split

# The first that the export has is read. Accelerometer.csv lacks gravity.
_ACCEL = ["totalacceleration"], ["accelerometer", "gravity"], ["accelerometeruncalibrated"], ["accelerometer"]
_GYRO = ["gyroscope"], ["gyroscopeuncalibrated"]
_OTHERS = ("magnetometer", "barometer", "location")


def is_export(files: list[Path]) -> bool:
    gyros = (file for file in files if [file.stem.lower()] in _GYRO)
    return any("secondselapsed" in squashed("".join(_opening(file))) for file in gyros)


def read_export(paths: list[Path], options: ReadOptions) -> Log:
    # A sensor that was on but gave nothing leaves an empty file, or a header alone.
    files = {path.stem.lower(): path for path in paths if len(_opening(path)) > 1}
    names = [next((one for one in sets if set(one) <= set(files)), []) for sets in (_GYRO, _ACCEL)]
    sheets = [Sheet(files[name], options) for name in (*names[0], *names[1])]
    log = Log("Sensor Logger export", info={"time_unit": "ns"})
    for name in (name for name in _OTHERS if name in files):
        try:
            sheets.append(Sheet(files[name], options))
        except ValueError as error:
            log.notes.append(f"{error} It is left out.")
    read_sheets(sheets, options, log)
    log.streams["gyro"] = replace(log.streams["gyro"], unit="rad/s")
    log.accel_sign = _sign(files, options)
    return log


def _opening(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line for line in file.read(4096).splitlines() if line.strip(",;\t ")]


def _sign(files: dict[str, Path], options: ReadOptions) -> int | None:
    """An iPhone reports the negative of specific force, unless the app was set to standardise."""
    if "accelerometeruncalibrated" in files:
        sheet = Sheet(files["accelerometeruncalibrated"], options)
        rows = sheet.table.first_numbers([one.index for group in sheet.groups[:1] for one in group.columns])
        if len(rows):  # only then are these in g
            return -1 if np.median(np.linalg.norm(rows, axis=1)) < 4 else 1
    settings = _settings(files["metadata"]) if "metadata" in files else {}
    if settings.get("platform") == "ios":
        return 1 if settings.get("standardisation") == "true" else -1
    return 1 if settings.get("platform") == "android" or "totalacceleration" in files else None


def _settings(path: Path) -> dict[str, str]:
    lines = [line.lower() for line in _opening(path)]
    for header, row in pairwise(lines):
        if "platform" in header:
            separator = max(",;\t", key=header.count)
            return dict(zip(split(header, separator), split(row, separator), strict=False))
    return {}
