"""Telling wheel odometry from an estimator's output, and getting speeds from it.

An estimator has usually used this very IMU, so fusing its output would count that twice.
"""

import re
from dataclasses import replace

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.io.conditioning.streams import Stream, tidied

WHEEL_NAME = (
    r"wheel|encoder|diff_?(drive|cont)|(velocity|base|drive|steering)_controller|ackermann|mecanum|vesc"
)
TRUTH_NAME = r"ground_?truth|mocap|vicon|vrpn|optitrack|qualisys|(^|[/_])gt($|[/_])"
_ESTIMATOR_NAME = r"filter|[eu]kf|fus(ed|ion)|combined|slam|[vl]io|vins|loam"
_ESTIMATOR_NAME += r"|visual|laser|lidar|icp|rf2o|camera|zed|t265|gps|gnss|mavros|amcl"
_SPAN = 10  # rows over which a pose is differenced


def is_wheels(name: str, rows: Array) -> bool:
    """By its name, or else by staying on a plane and never moving sideways."""
    if re.search(f"{_ESTIMATOR_NAME}|{TRUTH_NAME}", name.lower()):
        return False
    if re.search(WHEEL_NAME, name.lower()):
        return True
    return is_planar(rows) and bool(np.abs(rows[:, 8]).mean() <= 0.02 * np.abs(rows[:, 7]).mean() + 1e-3)


def is_planar(rows: Array) -> bool:
    return bool(np.ptp(rows[:, 2]) < 0.02 and np.abs(rows[:, 4:6]).max() < 0.02)


def speeds(odometry: Stream, notes: list[str]) -> Stream:
    """Forward speed, sideways speed if there is any, and sigma. `odometry` has pose, twist and variance."""
    has_pose = (np.abs(np.linalg.norm(odometry.values[:, 3:7], axis=1) - 1) < 0.05).all()
    odometry = tidied(replace(odometry, values=odometry.values[:, 0 if has_pose else 7 :]), notes)
    twist, sigma = odometry.values[:, -4:-2], np.sqrt(np.abs(odometry.values[:, -1:]))
    if has_pose and len(odometry) > 2 * _SPAN:
        moved = _from_poses(odometry)
        speed = np.linalg.norm(moved, axis=1)
        misfit = np.linalg.norm(moved - twist, axis=1)[speed > 0.05]
        if len(misfit) > _SPAN and np.mean(misfit > 0.5 * speed[speed > 0.05] + 0.05) > 0.3:
            notes.append(
                f"the twist on {odometry.name} does not match its poses, so speeds come from the poses."
            )
            twist = moved
    sideways = np.abs(twist[:, 1]).mean() > 0.05 * np.abs(twist[:, 0]).mean() + 1e-3
    return replace(odometry, values=np.hstack([twist[:, : 1 + int(sideways)], sigma]))


def _from_poses(odometry: Stream) -> Array:
    rows, t = np.arange(len(odometry)), odometry.seconds(odometry.stamps[0])
    before, after = (rows - _SPAN // 2).clip(0), (rows + _SPAN // 2).clip(max=rows[-1])
    velocity = (odometry.values[after, :3] - odometry.values[before, :3]) / (t[after] - t[before])[:, None]
    return np.asarray(from_wxyz(odometry.values[:, 3:7]).apply(velocity, inverse=True)[:, :2])
