"""A trajectory in each format that we write."""

import json
from dataclasses import replace

import gpxpy
import numpy as np
import pymap3d
import pytest
from rosbags.highlevel import AnyReader

import fusion
from tests import logs
from tests.io.helpers import forward_speed, vector
from tests.logs import (
    EPOCH,
    HOME,
    assert_same_imu,
    imu_topic,
    read,
    write_bag,
)


@pytest.fixture(scope="module")
def placed(drive):
    fixes = fusion.Gnss(drive.t[::10], logs.places(drive.truth.position[::10]), 0.1)
    return (
        fusion.EKF(noise="consumer").run(replace(drive, origin_ns=EPOCH, truth=None), [fixes]).in_one_frame()
    )


@pytest.mark.parametrize("name", ["a.csv", "a.h5"])
def test_a_trajectory_comes_back_whole(tmp_path, placed, name):
    for _ in range(2):  # the second replaces the first
        placed.save(tmp_path / name)
    back = fusion.Trajectory.load(tmp_path / name)
    assert (back.origin_ns, back.origin) == (EPOCH, placed.origin if name == "a.h5" else None)
    for part in ("t", "position", "velocity", "attitude_wxyz", "position_cov"):
        np.testing.assert_allclose(getattr(back, part), getattr(placed, part), rtol=1e-8, atol=1e-6)
    with pytest.raises(ValueError, match="trajectory"):
        read(tmp_path / name)


def test_maps_hold_the_places_and_dates(tmp_path, placed, drive):
    for name in ("a.gpx", "a.geojson"):
        placed.save(tmp_path / name)
        with pytest.raises(ValueError, match="not tied to the Earth"):
            drive.truth.save(tmp_path / name)
    points = gpxpy.parse((tmp_path / "a.gpx").read_text()).tracks[0].segments[0].points
    end = pymap3d.geodetic2enu(points[-1].latitude, points[-1].longitude, points[-1].elevation, *HOME)
    np.testing.assert_allclose(end, drive.truth.position[-1], atol=0.3)
    assert points[-1].time.timestamp() == pytest.approx(EPOCH / 1e9 + 12, abs=1e-3)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    np.testing.assert_allclose(
        feature["geometry"]["coordinates"],
        [[one.longitude, one.latitude, one.elevation] for one in points],
        rtol=1e-5,
    )


@pytest.mark.parametrize("name", ["track", "track.mcap"])
def test_a_bag_of_odometry(tmp_path, placed, drive, name):
    for _ in range(2):
        placed.save(tmp_path / name)
    with AnyReader([tmp_path / name]) as bag:
        messages = [bag.deserialize(raw, connection.msgtype) for connection, _, raw in bag.messages()]
    last = messages[-1]
    assert (len(messages), last.header.frame_id, last.header.stamp.nanosec) == (
        len(placed),
        "map",
        EPOCH % 10**9,
    )
    np.testing.assert_allclose(vector(last.pose.pose.position), placed.position[-1])
    np.testing.assert_allclose(vector(last.pose.pose.orientation), placed.attitude[-1].as_quat())
    np.testing.assert_allclose(last.pose.covariance.reshape(6, 6)[:3, :3], placed.position_cov[-1])
    np.testing.assert_allclose(
        vector(last.twist.twist.linear), [forward_speed(drive.truth, 12), 0, 0], atol=0.5
    )
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_bag_is_never_written_over_another(tmp_path, placed, drive):
    path = write_bag(tmp_path / "robot", {"/imu": imu_topic(drive)})
    for target in (path, tmp_path):
        with pytest.raises(ValueError, match="left alone"):
            placed.save(target)
    assert_same_imu(read(path), drive)
    with pytest.raises(ValueError, match="stamps run from 0"):
        fusion.Trajectory([-1.0], [[0, 0, 0]]).save(tmp_path / "early")


@pytest.mark.parametrize("name", ["bag", "track.mcap", "track.csv"])
def test_a_full_disk_gives_an_os_error_and_leaves_nothing(tmp_path, placed, name):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        with pytest.raises(OSError, match=r"cannot write .*bag: .* room|too large"):
            placed.save(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(tmp_path.iterdir())
