"""ROS 1 and ROS 2 bags: which topic plays which role, on what clock and in what frame."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion.io.conditioning import unit_detection
from fusion.io.conditioning.stamps import Stamps
from fusion.io.conditioning.streams import Log, Stream, tidied, tracked
from fusion.io.files import read_yaml
from fusion.io.options import ReadOptions
from fusion.io.ros import messages, odometry
from fusion.io.ros.frames import Frames
from fusion.io.ros.messages import Bag, Topic
from fusion.mounting import Mounting

SUFFIXES = (".bag", ".db3", ".mcap", ".zstd")
METADATA = "metadata.yaml"
_TWISTS = ("TwistStamped", "TwistWithCovarianceStamped")
_POSES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
_ROLES = {
    "imu": ("Imu",),
    "magnetometer": ("MagneticField",),
    "gnss": ("NavSatFix",),
    "barometer": ("FluidPressure",),
    "wheels": ("Odometry", *_TWISTS),
    "pose": _POSES,
    "truth": _POSES,
}
_DRIVEN = r"cmd_vel|joint_states|wheel"  # topics that only a robot has
_OTHER_CLOCK = 10**9  # ns by which two topics' delays must differ; no driver is that slow


def is_bag(path: Path) -> bool:
    if path.is_file():
        return path.name == METADATA or path.suffix.lower() in SUFFIXES
    return (path / METADATA).is_file() or bool(_unlisted_parts(path))


def storage_files(path: Path) -> list[Path]:
    """In the order of recording."""
    listing = path / METADATA if path.is_dir() else path
    if listing.name != METADATA:
        return [path]
    if not listing.is_file():
        return _unlisted_parts(path)
    try:
        names = read_yaml(listing)["rosbag2_bagfile_information"]["relative_file_paths"]
        files = [listing.with_name(Path(name).name) for name in names]
    except (LookupError, TypeError):
        files = []
    if not files:
        raise ValueError(f"{METADATA} is damaged: it lists no files. Delete it, or try ros2 bag reindex.")
    if missing := [one.name for one in files if not one.is_file()]:
        raise ValueError(f"{METADATA} lists {', '.join(missing)}, which the folder lacks.")
    return files


def _unlisted_parts(folder: Path) -> list[Path]:
    """A recorder that was killed leaves no metadata. Its part 10 comes after its part 9."""
    files = [one for one in folder.iterdir() if one.suffix in SUFFIXES[1:]]
    bags = {re.sub(r"(_\d+)?\.\w+(\.zstd)?$", "", one.name) for one in files}
    return sorted(files, key=lambda one: (len(one.name.removesuffix(".zstd")), one.name)) * (len(bags) == 1)


def read_bag(path: Path, options: ReadOptions) -> Log:
    with messages.opened(storage_files(path)) as bag:
        log = Log(f"ROS {1 if bag.ros1 else 2} bag", info={"time_unit": "ns"})
        named = _named(bag, options)
        wanted = {role: named.get(role) or _candidates(bag, role) for role in _ROLES}
        topics = bag.read({name for names in wanted.values() for name in names}, log.notes)
        frames = Frames(bag.fixed_frames())
    found = {role: [topics[name] for name in names if name in topics] for role, names in wanted.items()}
    if not found["imu"]:
        raise ValueError(f"it has no sensor_msgs/Imu messages. Its topics are {_listed(bag, bag.types)}.")
    odometries = [one.rows for one in found["wheels"] if bag.types[one.name] == "Odometry"]
    if "wheels" not in named:
        found["wheels"] = _wheels(found["wheels"], named)
    if found["wheels"] or any(map(odometry.is_planar, odometries)) or re.search(_DRIVEN, " ".join(bag.types)):
        log.info["platform"] = "robot"
    # Some cameras publish the gyro and the accelerometer apart, each with zeros for the other.
    imus, chosen = found.pop("imu"), {}
    for kind, part in (("gyro", slice(0, 3)), ("accel", slice(3, 6))):
        chosen[kind] = _only(bag, "imu", [one for one in imus if one.rows[:, part].any()] or imus)
    for role, candidates in found.items():
        if role == "truth" and len(candidates) > 1 and role not in named:
            continue  # nothing needs it, and the note below lists them
        if candidates and role not in options.without:
            chosen[role] = _only(bag, role, candidates)
    _add_streams(chosen, frames, options, log)
    roles = (f"{role if role in _ROLES else 'imu'}={one.name}" for role, one in chosen.items())
    log.info["topics"] = " ".join(dict.fromkeys(roles))
    used = {topic.name for topic in (*chosen.values(), *found["wheels"])}
    if spare := [name for name, kind in bag.types.items() if kind in _POSES and name not in used]:
        log.notes.append(
            f"not fused, since it may be an estimate made from this IMU: {_listed(bag, spare)}. "
            "To use one, give --topic wheels=NAME, pose=NAME or truth=NAME."
        )
    return log


def _named(bag: Bag, options: ReadOptions) -> dict[str, list[str]]:
    """The user's topics by role. Where none is given, the message type shows it."""
    named: dict[str, list[str]] = {}
    for text in options.topics:
        role, _, given = text.rpartition("=")
        name = next((one for one in bag.types if one.lstrip("/") == given.lstrip("/")), None)
        if name is None:
            raise ValueError(f"it has no messages on {given}. Its topics are {_listed(bag, bag.types)}.")
        roles = [one for one, kinds in _ROLES.items() if bag.types[name] in kinds]
        if not roles:
            raise ValueError(f"{name} is a {bag.types[name]}; expected one of {', '.join(messages.ROWS)}.")
        if role not in roles and (role or len(roles) > 1):
            raise ValueError(f"say what {name} is: --topic {' or '.join(f'{one}={name}' for one in roles)}.")
        named.setdefault(role or roles[0], []).append(name)
    return named


def _candidates(bag: Bag, role: str) -> list[str]:
    names = [name for name, kind in bag.types.items() if kind in _ROLES[role]]
    if role == "truth":
        return [name for name in names if re.search(odometry.TRUTH_NAME, name.lower())]
    if role == "wheels":  # a bare twist is more often a command
        measured = [name for name in names if not re.search("cmd|command|ref", name)]
        return [one for one in measured if bag.types[one] == "Odometry" or re.search("wheel|encoder", one)]
    return [] if role == "pose" else names


def _wheels(topics: list[Topic], named: dict[str, list[str]]) -> list[Topic]:
    taken = {name for names in named.values() for name in names}
    wheels = [one for one in topics if one.name not in taken and odometry.is_wheels(one.name, one.rows)]
    return [one for one in wheels if re.search(odometry.WHEEL_NAME, one.name.lower())] or wheels


def _only(bag: Bag, role: str, candidates: list[Topic]) -> Topic:
    if len(candidates) > 1:
        names = [one.name for one in candidates]
        without = f", or none with --no-{role}" * (role not in ("imu", "truth"))
        raise ValueError(
            f"it has {len(names)} {role} topics: {_listed(bag, names)}. "
            f"Choose one, as with --topic {role}={names[0]}{without}."
        )
    return candidates[0]


def _listed(bag: Bag, names: Collection[str]) -> str:
    described = [f"{name} ({bag.counts[name]} {bag.types[name]})" for name in sorted(names)]
    return ", ".join(described[:30] + ["…"] * (len(names) > 30)) or "none"


def _add_streams(chosen: dict[str, Topic], frames: Frames, options: ReadOptions, log: Log) -> None:
    imu = chosen["gyro"]
    if options.clock == "header" and not _is_stamped(imu):
        raise ValueError(_unstamped(chosen["accel"]))
    found = {role: _stream(topic, imu, options.clock, log.notes) for role, topic in chosen.items()}
    body = next((chosen[role].frame for role in ("wheels", "pose") if role in chosen), "")
    body = body if frames.link(imu.frame, body) else "base_link"
    if imu.frame != body and (link := frames.link(imu.frame, body)):
        log.mounting = Mounting(*link)

    def part(role: str, first: int, last: int, unit: str | None = None) -> Stream:
        return replace(found[role], values=found[role].values[:, first:last], unit=unit)

    def in_imu_axes(role: str, first: int, unit: str) -> Stream:
        stream, link = part(role, first, first + 3, unit), frames.link(chosen[role].frame, imu.frame)
        return replace(stream, values=stream.values @ link[0].as_matrix().T) if link else stream

    streams = log.streams
    streams["gyro"], streams["attitude"] = part("gyro", 0, 3, "rad/s"), part("gyro", 6, 10)
    streams["accel"] = in_imu_axes("accel", 3, "m/s2")
    if "magnetometer" in found:
        streams["magnetometer"] = in_imu_axes("magnetometer", 0, "T")
    if "barometer" in found:
        streams["barometer"] = part("barometer", 0, 1, "Pa")
    if "gnss" in found:
        place, variances = np.split(found["gnss"].values, [3], axis=1)
        antenna = frames.link(chosen["gnss"].frame, body if log.mounting else imu.frame)
        values = np.hstack([place, np.sqrt(variances.clip(0))])
        streams["gnss"] = replace(found["gnss"], values=values, lever_arm=antenna[1] if antenna else None)
    if "wheels" in found:
        streams["wheels"] = odometry.speeds(found["wheels"], log.notes)
    for role, target in (("pose", body), ("truth", imu.frame)):
        if role in found:
            stream = tracked(part(role, 0, 7), log.notes)
            streams[role] = replace(stream, values=frames.moved(stream.values, chosen[role].frame, target))


def _is_stamped(topic: Topic) -> bool:
    return bool(np.mean(topic.stamped != 0) > 0.5 and (np.ptp(topic.stamped) > 0 or len(topic) == 1))


def _unstamped(imu: Topic) -> str:
    message = (
        f"the header stamps on {imu.name} are zero or never change. Have its driver set them, or give "
        "--clock bag to use the less exact times at which the messages were recorded."
    )
    rows = tidied(Stream(imu.name, imu.received, imu.rows[:, :6]), [], steady=True)
    gyro, accel = np.split(rows.values, 2, axis=1)
    try:
        unit_detection.accel_unit(rows.seconds(rows.stamps[0]), gyro, accel, "m/s2", [])
    except ValueError as error:
        return f"{message} Also, {error}"
    return message


def _middle(delays: Stamps) -> int:
    return int(np.sort(delays)[len(delays) // 2])  # a median would go through floats


def _stream(topic: Topic, imu: Topic, clock: str, notes: list[str]) -> Stream:
    """On the IMU's clock. The recorder's clock, which saw both, ties any other to it."""
    if clock == "bag":
        return Stream(topic.name, topic.received, topic.rows)
    stamps = topic.stamped if _is_stamped(topic) else topic.received
    shift = _middle(topic.received - stamps) - _middle(imu.received - imu.stamped)
    if not _is_stamped(topic):
        notes.append(f"{topic.name} has no header stamps, so the times at which it was recorded are used.")
    elif abs(shift) > _OTHER_CLOCK:
        notes.append(
            f"{topic.name} is on another clock than {imu.name}, and is moved by {shift / 1e9:.3f} s."
        )
    else:
        shift = 0
    return Stream(topic.name, stamps + shift, topic.rows)
