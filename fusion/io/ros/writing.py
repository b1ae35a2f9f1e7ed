"""A trajectory as a ROS 2 bag of `nav_msgs/Odometry`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.io.conditioning import stamps
from fusion.io.files import ASK_TO_OVERWRITE, Output
from fusion.io.ros import bags, messages
from fusion.trajectory import Trajectory

TOPIC = "/fusion/odometry"
_TYPE = "nav_msgs/msg/Odometry"
_UNKNOWN = 1e6  # the variance by which ROS nodes say that a value is not to be fused


def write_bag(
    trajectory: Trajectory, path: Path, child_frame: str = "imu_link", overwrite: bool = False
) -> None:
    """One `.mcap` file, or else a folder with sqlite3 storage, which every ROS 2 release can play."""
    import sqlite3

    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    ns = stamps.of(trajectory)
    if not 0 <= ns[0] <= ns[-1] < 2**31 * 10**9:
        raise ValueError(f"t runs from {ns[0] / 1e9} to {ns[-1] / 1e9} s; a bag's stamps run from 0 to 2³¹.")
    if path.is_dir() and not _holds_only_a_bag(path):  # even on request, since it may hold anything
        raise ValueError(f"{path} is a folder of other files, so it is left alone. Choose another name.")
    if not overwrite:
        BAG.require_free(path, ASK_TO_OVERWRITE)
    store, single = get_typestore(Stores.ROS2_HUMBLE), path.suffix.lower() == ".mcap"
    message = blank(store, _TYPE)
    path.parent.mkdir(parents=True, exist_ok=True)
    storage = StoragePlugin["MCAP" if single else "SQLITE3"]
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        folder = Path(scratch, path.stem)
        try:
            with Writer(folder, version=8, storage_plugin=storage) as writer:
                connection = writer.add_connection(TOPIC, _TYPE, typestore=store)
                for stamp in _filled(message, trajectory, ns, child_frame):
                    writer.write(connection, stamp, store.serialize_cdr(message, _TYPE))
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot write {path}: {error}. Check that the disk has room.") from None
        if path.exists() and not single:
            path.rename(Path(scratch, f"{path.stem}.old"))
        (next(folder.glob("*.mcap")) if single else folder).replace(path)


def blank(store: Any, kind: str) -> Any:
    """A message of zeros and empty strings."""
    from rosbags.interfaces import Nodetype

    def empty(node: Nodetype, details: Any) -> Any:
        if node == Nodetype.NAME:
            return blank(store, details)
        if node == Nodetype.BASE:
            return "" if details[0] == "string" else 0
        return np.zeros(details[1])

    return store.types[kind](*(empty(*description) for _, description in store.fielddefs[kind][1]))


def _holds_only_a_bag(folder: Path) -> bool:
    others = {one for one in folder.iterdir() if one.name not in (bags.METADATA, ".DS_Store")}
    return bags.is_bag(folder) and others <= set(bags.storage_files(folder))


def _is_ours(path: Path) -> bool:
    if path.is_dir() and not _holds_only_a_bag(path):
        return False
    with messages.opened(bags.storage_files(path)) as bag:
        return set(bag.types) == {TOPIC}


BAG = Output("a trajectory's bag", _is_ours)


def _filled(message: Any, trajectory: Trajectory, ns: stamps.Stamps, child_frame: str) -> Iterator[int]:
    """Put each row in turn into `message`, and yield its stamp."""
    message.header.frame_id = "map" if trajectory.anchored else "odom"
    message.child_frame_id = child_frame
    pose, twist = message.pose.pose, message.twist.twist
    pose_cov = _UNKNOWN * np.eye(6)
    message.pose.covariance, message.twist.covariance = pose_cov.ravel(), pose_cov.flatten()
    p, q, v, w = pose.position, pose.orientation, twist.linear, twist.angular
    for row, (stamp, values) in enumerate(zip(ns.tolist(), _rows(trajectory), strict=True)):
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
        p.x, p.y, p.z, q.x, q.y, q.z, q.w, v.x, v.y, v.z, w.x, w.y, w.z = values.tolist()
        if trajectory.position_cov is not None:
            pose_cov[:3, :3] = trajectory.position_cov[row]
        yield stamp


def _rows(trajectory: Trajectory) -> Array:
    """Position, x, y, z, w attitude, and the twist in the moving frame's own axes."""
    n = len(trajectory)
    attitude = Rotation.identity(n) if trajectory.attitude is None else trajectory.attitude
    velocity = np.zeros((n, 3)) if trajectory.velocity is None else trajectory.velocity
    rates = np.zeros((n, 3))
    if n > 1:
        steps = np.diff(trajectory.t)[:, None]
        np.divide((attitude[:-1].inv() * attitude[1:]).as_rotvec(), steps, out=rates[1:], where=steps > 0)
    return np.hstack([trajectory.position, attitude.as_quat(), attitude.apply(velocity, inverse=True), rates])
