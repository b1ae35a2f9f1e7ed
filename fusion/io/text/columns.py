"""Recognising a table's sensors from the names of its columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fusion.io.conditioning import units

# Matched against a name without its axis, unit, case and punctuation. The first that fits decides.
_IGNORED = r"bias|^b[wag](rs|$)|cov|std|sigma|var(iance)?$|error|offset|accuracy"
_IGNORED += r"|highg|earth|world|target|angularacc"
_VECTORS = {
    "gravity": r"^(?!.*(incl|with)).*grav",
    "gyro": r"gyr|angular(vel|rate|speed)|ang(vel|rate)|rot(ation)?(rate|vel)|omega"
    r"|^(imu\d?)?(g|gy|w|as|wrss|rate)$",
    "accel": r"acc|specificforce|^(imu\d?)?(a|ac|f|gf|gforce|arss)$",
    "magnetometer": r"mag|compass|^(imu\d?)?m$",
    "position": r"pos(ition)?$|^(gt|true|truth)?(p|t|prsr|gt|true|(ground)?truth|mocap|vicon)$",
}
_SECOND_CHOICE = r"uncal|raw|filt"
_WITHOUT_GRAVITY = r"^(?!.*(imu|field)).*lin|user|free|without"  # in ROS, linear_acceleration includes it
_LAST_RESORT = 3
_QUATERNION = r"quat|ori|attitude|rot|^(gt|true|truth)?q(rs)?$"
_RECEIVER = r"(gps|gnss|location|field|.*fix)?"
_SCALARS = {
    "latitude": _RECEIVER + r"lat(itude)?(deg)?",
    "longitude": _RECEIVER + r"(lon|lng|long|longitude)(deg)?",
    "height": _RECEIVER + r"(alt|altitude|height)",
    "horizontal": r"(location)?(horizontalaccuracy|hacc|eph|accuracy)",
    "vertical": r"(location)?(verticalaccuracy|vacc|epv)",
    "barometer": r"(baro|air|altimeter)?(pressure|press)|baro(meter)?",
    "wheels": r"(wheel|odo(meter|metry)?)s?(speed|vel|velocity)",
}
_TIMES = (  # in order of preference
    r"(field)?headerstamp",
    r"t|ts|time|stamp|time?stamps?|sampletimefine",
    r".*time.*|.*stamp.*|.*elapsed.*|.*epoch.*|date|utc|zeit|temps|tiempo|tijd",
)
_COUNTER = r"(packet|sample|frame|seq(uence)?)?(counter|count|number|index|no|id)?|n|i|idx"
_UNIT_KINDS = {"gyro": "gyro", "accel": "accel", "gravity": "accel", "magnetometer": "mag"}
_UNIT_KINDS |= {"position": "length", "height": "length", "barometer": "pressure", "wheels": "speed"}
# These units name their sensor, whatever the language of the header.
_TELLING_UNITS = {"rad/s": "gyro", "deg/s": "gyro", "m/s2": "accel", "uT": "magnetometer"}


@dataclass(frozen=True)
class Column:
    index: int
    label: str  # as in the file
    name: str  # squashed, and without its unit
    unit: str = ""
    sign: int = 1
    chosen: bool = False  # named by the user


@dataclass(frozen=True)
class Group:
    """The columns of one sensor. Of two groups of a kind, the lower `rank` is preferred."""

    kind: str
    columns: tuple[Column, ...]
    rank: int = 0

    @property
    def lacks_gravity(self) -> bool:
        return self.rank == _LAST_RESORT

    @property
    def label(self) -> str:
        return self.columns[0].label

    @property
    def unit(self) -> str | None:
        kind = _UNIT_KINDS.get(self.kind)
        found = {units.named(kind, column.unit) for column in self.columns} - {None} if kind else set()
        if len(found) > 1:
            labels = ", ".join(column.label for column in self.columns)
            raise ValueError(f"the columns {labels} differ in unit; expected one for all.")
        return found.pop() if found else None


def parse(index: int, label: str) -> Column:
    """Take the unit from brackets, or from the end as in `gyro_x_rad_s` and `timeMs`."""
    bracket = re.search(r"[(\[{]([^()\[\]{}]*)[)\]}]", label)
    if bracket and not re.fullmatch(r"(?i)\d+|[wxyz]", bracket[1]):  # not an axis
        return Column(index, label, units.squashed(label.replace(bracket[0], "")), bracket[1])
    words = re.split(r"[\s_/]+", label.strip())
    for count in (3, 2, 1):
        if len(words) > count and units.is_unit(unit := "".join(words[-count:])):
            return Column(index, label, units.squashed("".join(words[:-count])), unit)
    name = units.squashed(label)
    for head in re.finditer(r"^t|time|stamp|[xyz]", name):
        if units.is_unit(unit := name[head.end() :]) and (len(unit) > 1 or unit == "g"):
            return Column(index, label, name[: head.end()], unit)
    return Column(index, label, name)


def renamed(labels: Sequence[str], names: Sequence[str] | Mapping[str, str] | None) -> list[Column]:
    """The columns, under the user's names where there are any. A mapping may also give a column's number."""
    columns = [parse(index, label) for index, label in enumerate(labels)]
    places: list[tuple[str, int]] = []
    if isinstance(names, Mapping):
        for new, old in names.items():
            bare = str(old).removeprefix("-")
            places += [
                ("-" * (bare != str(old)) + new, one.index)
                for one in columns
                if units.squashed(bare) in (units.squashed(one.label), one.name, str(one.index + 1))
            ][:1]
    elif names is not None:
        if len(names) > len(columns):
            raise ValueError(f"--columns has {len(names)} names, but the table has {len(columns)} columns.")
        places = list(zip(names, range(len(names)), strict=True))
    for name, index in places:
        new_column, old_column = parse(index, name), columns[index]
        columns[index] = replace(
            new_column,
            label=old_column.label or name,
            unit=new_column.unit or old_column.unit,
            sign=-1 if name.startswith("-") else 1,
            chosen=True,
        )
    return columns


def time_columns(columns: list[Column]) -> list[Column]:
    """Those that may hold time, the likeliest first."""
    ranks = {}
    for column in columns:
        fits = [i for i, pattern in enumerate(_TIMES) if re.fullmatch(pattern, column.name)]
        if column.name == "secondselapsed":
            ranks[replace(column, unit="s")] = fits[0]
        elif fits or (units.named("time", column.unit) and column.index == 0):
            ranks[column] = fits[0] if fits else len(_TIMES)
        elif len(column.name) > 1 and units.named("time", column.name):
            ranks[replace(column, unit=column.name)] = len(_TIMES)
    return sorted(ranks, key=lambda column: (not column.chosen, ranks[column]))


def counter_column(columns: list[Column]) -> Column | None:
    return next((one for one in columns if one.name and re.fullmatch(_COUNTER, one.name)), None)


def groups(columns: list[Column], file_name: str) -> list[Group]:
    """Every sensor that the names show. Bare x, y and z take their meaning from the file's name."""
    found, taken, file_name = [], set[Column](), units.squashed(file_name)
    for axes in ("wxyz", "xyz", "0123", "012", "123"):
        for stem, members in _sets([one for one in columns if one not in taken], axes):
            taken.update(members)
            derived = re.match("grav|lin", file_name) and re.match("acc", stem)  # as phyphox heads them
            stem = file_name + stem if derived or not stem else stem
            # Motors and analog inputs are also m1, m2, m3 and a1, a2, a3.
            if (axes.isalpha() or len(stem) > 1) and (group := _group(stem, members)):
                found.append(group)
    for column in columns:
        name = file_name if column.name in ("x", "value") and column not in taken else column.name
        kind = next((kind for kind, pattern in _SCALARS.items() if re.fullmatch(pattern, name)), None)
        if kind or (kind := "barometer" * (units.named("pressure", column.unit) == "hPa")):
            found.append(Group(kind, (column,)))
    return [replace(one, rank=-1) if one.columns[0].chosen else one for one in found]


def _sets(columns: list[Column], axes: str) -> list[tuple[str, tuple[Column, ...]]]:
    """Columns whose names differ only in one letter, which runs through `axes`; and what they share."""
    by_name: dict[str, list[Column]] = {}
    for column in sorted(columns, key=lambda one: not one.chosen):
        by_name.setdefault(column.name, []).append(column)
    found = []
    for name in by_name:
        for at in (match.start() for match in re.finditer(axes[0], name)):
            members = [by_name.get(name[:at] + axis + name[at + 1 :], []) for axis in axes]
            stem = (name[:at] + name[at + 1 :]).replace("axis", "")
            found += [(stem, columns) for columns in zip(*members, strict=False)]
    return found


def _group(stem: str, columns: tuple[Column, ...]) -> Group | None:
    if re.search(_IGNORED, stem):
        return None
    if len(columns) == 4:
        # q0 to q3 may have the scalar at either end; the tilt that accel shows is the check.
        return Group("attitude", columns, len(stem)) if re.search(_QUATERNION, stem) else None
    unit = columns[0].unit
    kind = next((kind for kind, pattern in _VECTORS.items() if re.search(pattern, stem)), None)
    if stem == "g" and units.named("accel", unit):
        kind = "accel"
    if units.squashed(unit) in ("rad", "deg") and not kind:
        return None  # angles, not rates
    if kind is None:
        told = [one for name, one in _TELLING_UNITS.items() if units.named(_UNIT_KINDS[one], unit) == name]
        return Group(told[0], columns, 2) if told else None
    if kind == "accel" and re.search(_WITHOUT_GRAVITY, stem):
        return Group(kind, columns, _LAST_RESORT)
    return Group(kind, columns, int(re.search(_SECOND_CHOICE, stem) is not None))
