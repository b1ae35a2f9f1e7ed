"""The messages in ROS 1 and ROS 2 bags, as rows of numbers. ROS itself is not needed."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fusion.io import limits
from fusion.io.conditioning.stamps import Stamps

_MOST_TRANSFORMS = 2000  # messages of /tf, where ROS 1 robots also publish what is fixed
_xyz = attrgetter("x", "y", "z")
_wxyz = attrgetter("w", "x", "y", "z")


def _pose(pose: Any) -> tuple[float, ...]:
    return *_xyz(pose.position), *_wxyz(pose.orientation)


def _transform(transform: Any) -> tuple[float, ...]:
    return *_xyz(transform.translation), *_wxyz(transform.rotation)


def _fix(m: Any) -> tuple[float, ...]:
    latitude = m.latitude if m.status.status >= 0 else np.nan
    east, north, up = m.position_covariance[::4]
    return latitude, m.longitude, m.altitude, (east + north) / 2, up


_NO_POSE = (np.nan,) * 7
# A pose comes first in each row that can have one; then the twist's linear part, and its variance.
ROWS: dict[str, Callable[[Any], tuple[float, ...]]] = {
    "Imu": lambda m: (*_xyz(m.angular_velocity), *_xyz(m.linear_acceleration), *_wxyz(m.orientation)),
    "MagneticField": lambda m: _xyz(m.magnetic_field),
    "NavSatFix": _fix,
    "FluidPressure": lambda m: (m.fluid_pressure,),
    "Odometry": lambda m: (*_pose(m.pose.pose), *_xyz(m.twist.twist.linear), m.twist.covariance[0]),
    "TwistStamped": lambda m: (*_NO_POSE, *_xyz(m.twist.linear), 0.0),
    "TwistWithCovarianceStamped": lambda m: (*_NO_POSE, *_xyz(m.twist.twist.linear), m.twist.covariance[0]),
    "PoseStamped": lambda m: _pose(m.pose),
    "PoseWithCovarianceStamped": lambda m: _pose(m.pose.pose),
    "TransformStamped": lambda m: _transform(m.transform),
}
_PACKAGES = ("sensor_msgs/", "nav_msgs/", "geometry_msgs/")


@dataclass
class Topic:
    """`frame` is the one that the values belong to: an odometry's child frame, or else the header's."""

    name: str
    frame: str = ""
    _numbers: array[float] = field(default_factory=lambda: array("d"))
    _times: array[int] = field(default_factory=lambda: array("q"))

    def add(self, kind: str, message: Any, received: int) -> None:
        header = message.header
        self.frame = getattr(message, "child_frame_id", header.frame_id).lstrip("/")
        self._numbers.extend(ROWS[kind](message))
        self._times.extend((header.stamp.sec * 10**9 + header.stamp.nanosec, received % 2**62))

    def __len__(self) -> int:
        return len(self._times) // 2

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(self._numbers).reshape(len(self), -1)

    @property
    def stamped(self) -> Stamps:
        return np.frombuffer(self._times, np.int64)[::2]

    @property
    def received(self) -> Stamps:
        return np.frombuffer(self._times, np.int64)[1::2]


class Bag:
    """Messages are decoded by the standard definitions. The bag's own would be turned into code and run."""

    def __init__(self, readers: list[Any], ros1: bool) -> None:
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "fusion/msg/Frames"))
        self._readers, self._decode = readers, store.deserialize_ros1 if ros1 else store.deserialize_cdr
        self.ros1 = ros1
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for connection in (one for reader in readers for one in reader.connections if one.msgcount):
            kind = connection.msgtype
            self.types[connection.topic] = kind.split("/")[-1] if kind.startswith(_PACKAGES) else kind
            self.counts[connection.topic] += connection.msgcount

    def read(self, names: Collection[str], notes: list[str]) -> dict[str, Topic]:
        from rosbags.serde import SerdeError

        for name in names:
            limits.require_at_most(f"messages on {name}", self.counts[name], limits.SAMPLES)
        topics, damaged = {name: Topic(name) for name in names}, Counter[str]()
        for connection, received, raw in self._messages(names):
            try:
                message = self._decode(raw, connection.msgtype)
            except (SerdeError, UnicodeError):
                damaged[connection.topic] += 1
            else:
                topics[connection.topic].add(self.types[connection.topic], message, received)
        notes += [f"{name}: {count} messages are damaged, and left out." for name, count in damaged.items()]
        return {name: topic for name, topic in topics.items() if len(topic)}

    def fixed_frames(self) -> dict[str, tuple[str, tuple[float, ...]]]:
        """Each frame's parent, and its place and w, x, y, z turn in it, where those do not change."""
        seen: dict[str, set[tuple[str, tuple[float, ...]]]] = {}
        for name in (name for name, kind in self.types.items() if kind.lower().endswith("/tfmessage")):
            for _, _, raw in islice(self._messages([name]), _MOST_TRANSFORMS):
                for one in self._decode(raw, "fusion/msg/Frames").transforms:  # type: ignore[attr-defined]
                    link = one.header.frame_id.lstrip("/"), _transform(one.transform)
                    seen.setdefault(one.child_frame_id.lstrip("/"), set()).add(link)
        return {child: links.pop() for child, links in seen.items() if len(links) == 1}

    def _messages(self, names: Collection[str]) -> Iterator[tuple[Any, int, bytes]]:
        from fusion.io.ros.compression import unpacked

        for reader in self._readers:
            if connections := [one for one in reader.connections if one.topic in names]:
                for connection, received, raw in reader.messages(connections):
                    packed = not self.ros1 and any(raw[:1])  # CDR starts with a zero
                    yield connection, received, unpacked(raw, limits.MESSAGE_BYTES) if packed else raw


@contextmanager
def opened(paths: list[Path]) -> Iterator[Bag]:
    from rosbags import rosbag1, rosbag2

    from fusion.io.ros.compression import plain_files, unpacked

    ros1 = paths[0].suffix.lower() == ".bag"
    try:
        with ExitStack() as stack:
            if ros1:
                reader = stack.enter_context(rosbag1.Reader(paths[0]))
                for place, chunk in reader.chunks.items():
                    reader.chunks[place] = chunk._replace(decompressor=unpacked)
                yield Bag([reader], ros1)
            else:
                files = plain_files(paths, Path(stack.enter_context(TemporaryDirectory())))
                yield Bag([stack.enter_context(rosbag2.Reader(one)) for one in files], ros1)
    except Exception as error:  # each storage and compression library has its own kinds
        if type(error) in (ValueError, PermissionError):
            raise
        fix = "rosbag reindex" if ros1 else "ros2 bag reindex, or mcap recover"
        raise ValueError(f"the bag is damaged or was not closed ({error}). Try {fix}.") from error
