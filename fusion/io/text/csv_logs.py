"""Logs as tables with named columns: one file for all sensors, or one for each.

This also reads x-io's and phyphox's exports, whose headers say all that is needed, and those of Xsens.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusion._checks import Array, typical_step
from fusion.io import limits
from fusion.io.conditioning import stamps, units
from fusion.io.conditioning.stamps import Times
from fusion.io.conditioning.streams import FOLDER, TABLE, TABLES, Log, Stream
from fusion.io.options import ReadOptions
from fusion.io.text import columns, tables
from fusion.io.text.columns import Column, Group

_GNSS = ("latitude", "longitude", "height", "horizontal", "vertical")
# In the order in which they are chosen, since later choices depend on earlier ones.
_KINDS = ("gyro", "accel", "gravity", "magnetometer", "barometer", "wheels", "position", "attitude", *_GNSS)
_TRUTH_FILE = r"truth|^gt|gt$|mocap|vicon|optitrack"
_DEVICE = r"i|id|inst(ance)?|sensor|(imu|sensor|device)(id|name|type|index|address)"
_CORE_MOTION = r"useracc|accelerometeracceleration"  # Apple's names for the negative of specific force
_XSENS_CLOCK = "sampletimefine"
_COLUMNS_HINT = (
    "such as --columns t,gx,gy,gz,ax,ay,az (in order, with _ to skip one) or --columns t=NAME,gx=NAME,..."
)


class Sheet:
    """A table, and the sensors that its columns show."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.table, self.name = tables.Table(path), path.name
        labels = self.table.names or [""] * self.table.width
        names = options.columns
        if names is None and not self.table.names and self.table.width == 4:
            names = ["t", "x", "y", "z"]
        self.columns = columns.renamed(labels, names)
        found = columns.groups(self.columns, path.stem)
        self.groups = [one for one in found if len(one.columns) == 1 or self._has_numbers(one)]

    def has(self, kind: str) -> bool:
        return any(one.kind == kind for one in self.groups)

    def _has_numbers(self, group: Group) -> bool:
        """Exports keep the columns of sensors that were off. An empty IMU stays, to be named as the fault."""
        is_imu = group.kind in ("gyro", "accel")
        return is_imu or any(self.table.first_cells(one.index) for one in group.columns)

    def time_of(self, group: Group) -> tuple[Column, ...]:
        """The group's time column, or its seconds and nanoseconds. Empty if there is none."""
        # PlotJuggler puts many topics in one table, and a header's stamp is filled in only for its own.
        usable = [one for one in self.columns if one.chosen or group.label.startswith(_topic(one))]
        found = [one for one in columns.time_columns(usable) if self.table.first_cells(one.index)]
        if found and found[0].chosen:
            return (found[0],)
        by_label = {units.squashed(one.label): one for one in usable}
        for label, fraction in by_label.items():
            stem = re.fullmatch(r"(.*?)(nanosec|nsec)(s?)", label)
            if stem and (whole := by_label.get(f"{stem[1]}sec{stem[3]}")):
                return whole, fraction
        # Where each sensor has its own time column, that stands just before its values.
        start = min(one.index for one in group.columns)
        own = [one for one in found if one.index == start - 1 > min(other.index for other in found) + 3]
        return tuple(sorted(own + found, key=lambda one: not self.table.holds_times(one.index))[:1])

    def require_one_device(self) -> None:
        """Rows of several would pass for one noisy IMU at a multiple of the rate."""
        for column in (one for one in self.columns if re.fullmatch(_DEVICE, one.name)):
            cells = self.table.first_cells(column.index)
            names, changes = sorted(set(cells)), sum(a != b for a, b in pairwise(cells))
            if 1 < len(names) <= min(16, changes / 3):
                raise ValueError(
                    f"the rows of {self.name} take turns between sensors: {column.label} is "
                    f"{' or '.join(names)}. Keep one IMU's rows, or give each of its sensors a file."
                )


def _topic(column: Column) -> str:
    return "".join(re.findall(r"^(.*/)header/", column.label))


class Choice(NamedTuple):
    sheet: Sheet
    group: Group

    @property
    def size(self) -> float:
        """The typical length of the vector in the first rows."""
        rows = self.sheet.table.first_numbers([one.index for one in self.group.columns])
        return float(np.median(np.linalg.norm(rows, axis=1))) if len(rows) else 0.0

    def __str__(self) -> str:
        bare = len(self.group.columns[0].name) == 1
        return self.sheet.name if bare else f"{self.group.label} in {self.sheet.name}"


def tables_in(folder: Path) -> list[Path]:
    files = (one for one in folder.iterdir() if one.suffix.lower() in tables.SUFFIXES and one.is_file())
    found = sorted(one for one in files if not one.name.startswith("."))
    limits.require_at_most("tables in the folder", len(found), limits.FOLDER_TABLES, "Name one log.")
    return found


def has_gyro(path: Path, options: ReadOptions) -> bool:
    try:
        return path.suffix.lower() in tables.SUFFIXES and Sheet(path, options).has("gyro")
    except ValueError:
        return False


def read_file(path: Path, options: ReadOptions) -> Log:
    sheet = Sheet(path, options)
    if not sheet.table.names and not sheet.groups:
        tum = " If it is a TUM trajectory, give it to --truth." if sheet.table.width == 8 else ""
        raise ValueError(f"it has {sheet.table.width} columns and no header.{tum} Name them, {_COLUMNS_HINT}")
    return read_sheets([sheet], options, Log(TABLE))


def read_folder(paths: Iterable[Path], options: ReadOptions) -> Log:
    sheets, failures = [], []
    for path in paths:
        try:
            sheets.append(Sheet(path, options))
        except ValueError as error:
            failures.append(str(error))
    return read_sheets(sheets, options, Log(FOLDER), failures)


def read_sheets(sheets: list[Sheet], options: ReadOptions, log: Log, failures: Sequence[str] = ()) -> Log:
    _require_named(sheets, options)
    for sheet in sheets:
        if len(sheets) == 1 or sheet.has("gyro") or sheet.has("accel"):
            sheet.require_one_device()
    chosen = _choose(sheets, failures, log.notes)
    gyro, accel = chosen["gyro"], chosen["accel"]
    if "\ufffd" in gyro.group.columns[0].unit and not options.gyro_unit:  # as "°/s" from Excel's plain CSV
        raise ValueError(f"the unit of {gyro} is not UTF-8. Save it as CSV UTF-8, or give --gyro-unit.")
    names = set(map(units.squashed, gyro.sheet.table.names or []))
    if "gyrx" in names and names & {_XSENS_CLOCK, "packetcounter", "counter", "eulerx"}:
        # MT Manager writes rad/s, and a DOT deg/s under the same names.
        is_mt = any(line.startswith("//") for line in gyro.sheet.table.layout.title)
        log.format, log.likely_gyro_unit = "Xsens export", "rad/s" if is_mt else "deg/s"
    if re.search(_CORE_MOTION, accel.group.columns[0].name) and chosen.get("gravity", accel).size < 4:
        log.accel_sign = -1
    elif "gravity" in chosen and "lin" not in units.squashed(str(accel)):  # which is Android's word
        log.accel_sign = None
    found: dict[str, Stream] = {}
    for sheet in dict.fromkeys(choice.sheet for choice in chosen.values()):
        groups = {kind: choice.group for kind, choice in chosen.items() if choice.sheet is sheet}
        if not groups.keys().isdisjoint(_KINDS[:3]):
            found |= _read_sheet(sheet, groups, options, log, None)
            continue
        try:
            if options.rate:
                raise ValueError(f"--rate gives the IMU a clock that {sheet.name} does not share.")
            known = found["gyro"].stamps[found["gyro"].stamps != stamps.NO_STAMP]
            found |= _read_sheet(sheet, groups, options, log, float(np.ptp(known)) / 1e9)
        except ValueError as error:
            log.notes.append(f"{sheet.name} is left out: {error}")
    if "latitude" in found and "longitude" in found:
        rest = (_in_si(found[kind], "length").values if kind in found else np.nan for kind in _GNSS[1:])
        found["gnss"] = _joined(found["latitude"], *rest)
        if (np.abs(found["latitude"].values) > 90).sum() > (np.abs(found["latitude"].values) <= 90).sum():
            log.notes.append(f"{found.pop('gnss').name} is beyond 90, and is left out; expected degrees.")
    if "position" in found:
        attitude = [found.pop("attitude").values] if "attitude" in found else []
        found["truth"] = _joined(_in_si(found["position"], "length"), *attitude)
    if "wheels" in found:
        found["wheels"] = _joined(_in_si(found["wheels"], "speed"), np.nan)
    log.streams |= {kind: stream for kind, stream in found.items() if kind not in (*_GNSS, "position")}
    return log


def _require_named(sheets: list[Sheet], options: ReadOptions) -> None:
    if isinstance(options.columns, Mapping):
        named = {one.name for sheet in sheets for one in sheet.columns if one.chosen}
        for new, old in options.columns.items():
            if columns.parse(0, new).name not in named:
                raise ValueError(f"--columns names {old!r}, but {_inventory(sheets)}")


def _choose(sheets: list[Sheet], failures: Sequence[str], notes: list[str]) -> dict[str, Choice]:
    offers = [Choice(sheet, group) for sheet in sheets for group in sheet.groups]
    chosen: dict[str, Choice] = {}

    def preference(offer: Choice) -> tuple[int, bool, bool]:
        apart = "gyro" in chosen and offer.sheet is not chosen["gyro"].sheet
        weightless = offer.group.kind == "accel" and not (7 < (size := offer.size) < 13 or 0.9 < size < 1.1)
        return offer.group.rank, apart, weightless

    def suits(offer: Choice) -> bool:
        if offer.group.kind == "position":  # not odometry, nor a trajectory that an earlier run left here
            if offer.sheet is chosen["gyro"].sheet:
                return "odom" not in offer.group.columns[0].name
            return bool(re.search(_TRUTH_FILE, Path(offer.sheet.name).stem.lower()))
        if offer.group.kind == "attitude":
            return offer.sheet is chosen.get("position", offer).sheet
        if offer.group.kind == "gravity":
            accel = chosen["accel"]
            return accel.size < 0.5 * offer.size or accel.group.lacks_gravity
        return offer.group.kind not in _GNSS[1:] or (
            "latitude" in chosen and offer.sheet is chosen["latitude"].sheet
        )

    for kind in _KINDS:
        best = sorted((one for one in offers if one.group.kind == kind and suits(one)), key=preference)
        best = [one for one in best if preference(one) == preference(best[0])]
        if kind in ("gyro", "accel") and len(best) != 1:
            raise ValueError(_no_single(kind, best, sheets, failures))
        if best:
            chosen[kind] = best[0]
            if len(best) > 1 and kind in ("magnetometer", "barometer", "wheels", "latitude", "position"):
                notes.append(f"of {', '.join(map(str, best))}, the first is used; --columns picks another.")
    return chosen


def _no_single(kind: str, best: list[Choice], sheets: list[Sheet], failures: Sequence[str]) -> str:
    if best:
        apart = len({one.sheet for one in best}) > 1
        fix = "Name the files one by one, or give each log a folder." if apart else f"Choose, {_COLUMNS_HINT}"
        return f"there are {len(best)} {kind} sensors: {', '.join(map(str, best[:8]))}. {fix}"
    fix = f"If the columns have other names, give them, {_COLUMNS_HINT}"
    if len(sheets) == 1 and {one.kind for one in sheets[0].groups} == {"position", "attitude"}:
        fix = "It is a trajectory: give it to --truth."
    elif len(sheets) == 1 and sheets[0].groups:
        fix = f"If each sensor has its own file, name their folder. {fix}"
    return " ".join([f"there is no {kind} with x, y and z columns:", _inventory(sheets), *failures[:3], fix])


def _inventory(sheets: list[Sheet]) -> str:
    def listed(sheet: Sheet) -> str:
        names = ", ".join(sheet.table.names or [f"{sheet.table.width} columns and no header"])
        return f"{sheet.name} has {names[:300]}{'…' * (len(names) > 300)}"

    return "; ".join(map(listed, sheets[:6])) + "." if sheets else "no table could be read."


def _read_sheet(
    sheet: Sheet, groups: dict[str, Group], options: ReadOptions, log: Log, imu_duration: float | None
) -> dict[str, Stream]:
    """`imu_duration` is None for a file of the IMU's own."""
    clocks = {kind: () if options.rate else sheet.time_of(group) for kind, group in groups.items()}
    counter = columns.counter_column(sheet.columns) if () in clocks.values() else None
    values, times = sheet.table.read(
        [one.index for group in groups.values() for one in group.columns],
        [one.index for clock in {*clocks.values(), (counter,)} for one in clock if one],
        log.notes,
    )
    found: dict[tuple[Column, ...], stamps.Stamps] = {}
    for clock in dict.fromkeys(clocks.values()):
        if len(clock) == 2:
            found[clock] = _seconds_and_nanoseconds(*(times[one.index] for one in clock))
        elif clock:
            unit = _time_unit(clock[0], times[clock[0].index], options, log, imu_duration)
            found[clock] = stamps.in_ns(times[clock[0].index], unit)
        else:
            rows = len(next(iter(values.values())))
            found[clock] = _counted(sheet, times[counter.index] if counter else None, rows, options.rate)
    return {
        kind: Stream(
            str(Choice(sheet, group)),
            found[clocks[kind]],
            np.column_stack([one.sign * values[one.index] for one in group.columns]),
            group.unit,
        )
        for kind, group in groups.items()
    }


def _time_unit(
    column: Column, times: Times, options: ReadOptions, log: Log, imu_duration: float | None
) -> str | float:
    given, usual = options.time_unit if imu_duration is None else None, log.info.get("time_unit")
    unit = times.unit or given or units.named("time", column.unit)
    if not unit and column.name == _XSENS_CLOCK:
        # An MT counts at 10 kHz; a DOT counts microseconds, and samples at 120 Hz at most.
        unit = 1e-4 if typical_step(times.offsets) < 4000 else 1e-6
    if not unit:
        if imu_duration is not None:
            unit = stamps.unit_beside(times, imu_duration, usual or "s")
        else:
            unit = stamps.date_unit(times) or (log.format not in TABLES and usual) or stamps.infer_unit(times)
        if unit != (usual or "s"):
            log.notes.append(f"{column.label} has no unit: read as {unit}, by its size and its steps.")
    log.info.setdefault("time_unit", str(unit))
    return unit


def _seconds_and_nanoseconds(whole: Times, fraction: Times) -> stamps.Stamps:
    seconds, nanoseconds = stamps.in_ns(whole, "s"), stamps.in_ns(fraction, "ns")
    known = np.minimum(seconds, nanoseconds) != stamps.NO_STAMP
    return np.where(known, seconds + nanoseconds, stamps.NO_STAMP)


def _counted(sheet: Sheet, counter: Times | None, rows: int, rate: float | None) -> stamps.Stamps:
    """Stamps from a rate. A counter that rises by one a row also shows which samples were lost."""
    stated = re.search(r"(?i)(rate|freq\w*)\W+(\d+[.,]?\d*)\s*hz", "\n".join(sheet.table.layout.title))
    rate = rate or (float(stated[2].replace(",", ".")) if stated else None)
    if not rate:
        raise ValueError(
            f"there is no time column: {_inventory([sheet])} Give --rate, or name it with --columns t=NAME."
        )
    counts = np.arange(rows, dtype=np.float64)
    if counter and (np.diff(counter.offsets) == 1).sum() > rows / 2:
        counts = stamps.unwrapped(counter)
    return stamps.in_ns(Times(0, (counts - counts[np.isfinite(counts)][0]) / rate), "s")


def _in_si(stream: Stream, kind: str) -> Stream:
    return replace(stream, values=stream.values * units.size(kind, stream.unit or 1), unit=None)


def _joined(stream: Stream, *more: Array | float) -> Stream:
    filled = [np.full(len(stream), one) if np.ndim(one) == 0 else one for one in more]
    return replace(stream, values=np.column_stack([stream.values, *filled]))
