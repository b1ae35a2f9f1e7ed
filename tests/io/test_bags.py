"""Bags: which topic is what, on which clock and in which frame."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from fusion.io import limits
from tests.helpers import remounted
from tests.io.helpers import by_name, forward_speed
from tests.logs import (
    HOME,
    assert_same_imu,
    fix_topic,
    imu_topic,
    notes,
    odometry_topic,
    read,
    topic,
    write_bag,
)

TURNED = Rotation.from_euler("xyz", [180, 0, 90], degrees=True)


@pytest.mark.parametrize("name", ["robot.bag", "robot", "mcap"])
def test_a_bags_sensors_and_frames(tmp_path, drive, name):
    field, t = sim.with_magnetometer(drive).mag, drive.t
    topics = {
        "/imu": imu_topic(remounted(drive, TURNED)),
        "/mag": topic("sensor_msgs/msg/MagneticField", t, "base_link", magnetic_field=field * 1e-6),
        "/air": topic("sensor_msgs/msg/FluidPressure", t[::10], fluid_pressure=101_325 - 12 * t[::10]),
        "/fix": fix_topic(drive, status__status=[-1] + [0] * 12),
        "/odom": odometry_topic(drive, flat=True),
    }
    fixed = [
        ("base_link", "plate", [0.1, 0, 0.2], Rotation.from_euler("z", 90, degrees=True)),
        ("plate", "imu", [0.1, 0, 0], Rotation.from_euler("x", 180, degrees=True)),
        ("base_link", "gps", [-0.5, 0, 1], Rotation.identity()),
    ]
    found = read(write_bag(tmp_path / name, topics, fixed))
    sensors = by_name(found)
    assert list(sensors) == ["gnss", "barometer", "wheels", "no side slip"]
    assert (found.mounting.rotation * TURNED.inv()).magnitude() < 1e-9
    np.testing.assert_allclose(found.mounting.offset, [0.1, 0.1, 0.2], atol=1e-9)
    np.testing.assert_allclose(TURNED.apply(found.mag), field, atol=1e-6)
    np.testing.assert_allclose(sensors["barometer"].value[:, 0], t[::10], atol=0.02)
    np.testing.assert_allclose(sensors["wheels"].value[:, 0], forward_speed(drive.truth, sensors["wheels"].t))
    fixes = sensors["gnss"].local(HOME)
    np.testing.assert_allclose(fixes.value, drive.truth.position[50::50], atol=1e-4)
    np.testing.assert_allclose(fixes.cov[0], np.diag([0.25, 0.25, 1]))
    np.testing.assert_allclose(fixes.predict(fusion.State()), [-0.5, 0, 1])
    found.save(tmp_path / "copy.h5")
    np.testing.assert_allclose(read(tmp_path / "copy.h5").mounting.vector, found.mounting.vector)


@pytest.mark.parametrize(
    ("name", "compression", "limit"),
    [
        ("robot.bag", "BZ2", "CHUNK_BYTES"),
        ("robot.bag", "LZ4", "CHUNK_BYTES"),
        ("robot", "FILE", "BAG_BYTES"),
        ("robot", "FILE", "FILE_BYTES"),
        ("robot", "MESSAGE", "MESSAGE_BYTES"),
        ("mcap", "FILE", "BAG_BYTES"),
        ("mcap", "STORAGE", "CHUNK_BYTES"),
        ("mcap", "STORAGE", "BAG_BYTES"),
    ],
)
def test_a_compressed_bag_is_read_up_to_its_limits(tmp_path, drive, monkeypatch, name, compression, limit):
    path = write_bag(tmp_path / name, {"/imu": imu_topic(drive)}, compression=compression)
    assert_same_imu(read(path), drive)
    monkeypatch.setattr(limits, limit, 100)
    monkeypatch.setattr(limits, "PACKING_RATIO", 1 if limit == "BAG_BYTES" else 200)
    with pytest.raises(ValueError, match=r"unpacked.*the limit is"):
        read(path)


def test_a_chunk_whose_size_cannot_be_checked_is_refused(tmp_path, drive):
    path = write_bag(tmp_path / "mcap", {"/imu": imu_topic(drive)}, compression="STORAGE") / "mcap.mcap"
    path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"))
    with pytest.raises(ValueError, match="neither zstd nor lz4"):
        read(path)


def test_the_parts_of_an_unclosed_bag_are_read_in_order(tmp_path, drive):
    (tmp_path / "all").mkdir()
    for number in range(12):
        part = write_bag(
            tmp_path / f"a_{number}", {"/imu": imu_topic(drive.between(number - 0.01, number + 0.99))}
        )
        (part / f"a_{number}.db3").rename(tmp_path / f"all/a_{number}.db3")
    assert_same_imu(read(tmp_path / "all"), drive.between(0, 11.99))


@pytest.mark.parametrize(
    ("lost", "message"), [("robot.db3", "which the folder lacks"), ("", "lists no files")]
)
def test_a_bags_metadata_that_does_not_fit_is_named(tmp_path, drive, lost, message):
    path = write_bag(tmp_path / "robot", {"/imu": imu_topic(drive)})
    (path / lost).unlink() if lost else (path / "metadata.yaml").write_text("")
    with pytest.raises(ValueError, match=message):
        read(path)


def test_rival_topics_are_listed_and_chosen(tmp_path, drive):
    topics = {"/imu/data": imu_topic(replace(drive, gyro=drive.gyro + 0.01)), "/imu/raw": imu_topic(drive)}
    path = write_bag(tmp_path / "a.bag", topics | {"/left": fix_topic(drive), "/right": fix_topic(drive)})
    for options, message in (
        ({}, r"2 imu topics: /imu/data \(601 Imu\), /imu/raw .*--topic imu=/imu/data"),
        ({"topics": "imu/raw"}, "2 gnss topics.*--no-gnss"),
        ({"topics": "/imu/nothing"}, "no messages on /imu/nothing. Its topics are /imu/data"),
        ({"topics": "wheels=/left"}, "--topic gnss=/left"),
    ):
        with pytest.raises(ValueError, match=message):
            read(path, **options)
    assert_same_imu(read(path, topics=["/imu/raw", "gnss=/left"]), drive)
    assert read(path, topics=["/imu/raw"], without=["gnss"]).measurements == ()
    with pytest.raises(ValueError, match=r"no sensor_msgs/Imu.*/left"):
        read(write_bag(tmp_path / "b.bag", {"/left": fix_topic(drive)}))


def test_a_camera_that_publishes_gyro_and_accel_apart(tmp_path, drive):
    zeros = 0 * drive.gyro
    topics = {
        "/gyro": imu_topic(drive, linear_acceleration=zeros),
        "/accel": imu_topic(drive, angular_velocity=zeros),
    }
    assert_same_imu(read(write_bag(tmp_path / "a", topics)), drive)


def test_an_estimators_output_is_fused_only_on_request(tmp_path, drive):
    topics = {
        "/imu": imu_topic(drive),
        "/odometry/filtered": odometry_topic(drive, flat=True),
        "/vicon/car": odometry_topic(drive),
    }
    path = write_bag(tmp_path / "a", topics)
    found = read(path)
    assert (found.measurements, found.info["platform"]) == ((), "robot")
    assert "not fused, since it may be an estimate made from this IMU: /odometry/filtered" in notes(found)
    np.testing.assert_allclose(found.truth.position, drive.truth.position)
    assert list(by_name(read(path, topics="wheels=/odometry/filtered"))) == ["wheels", "no side slip"]
    (steps,) = read(path, topics="pose=/vicon/car").measurements
    np.testing.assert_allclose(
        np.linalg.norm(steps.value[:, :3], axis=1).sum(), np.linalg.norm(drive.truth.position[-1]), rtol=0.05
    )
    with pytest.raises(ValueError, match="say what /vicon/car is"):
        read(path, topics="/vicon/car")


@pytest.mark.parametrize("twist", ["missing", "in the world's axes"])
def test_wheel_speeds_come_from_the_poses_where_the_twist_is_wrong(tmp_path, drive, twist):
    wrong = drive.truth.velocity[:, [1, 0, 2]] * (twist != "missing")
    found = read(
        write_bag(
            tmp_path / "a",
            {"/imu": imu_topic(drive), "/wheel/odom": odometry_topic(drive, twist__twist__linear=wrong)},
        )
    )
    wheels = by_name(found)["wheels"]
    np.testing.assert_allclose(wheels.value[:, 0], forward_speed(drive.truth, wheels.t), atol=0.1)
    assert "come from the poses" in notes(found)


def test_wheels_that_move_sideways_are_not_held_to_their_line(tmp_path, drive):
    twist = topic(
        "geometry_msgs/msg/TwistStamped", drive.t, twist__linear=np.tile([1, 0.5, 0], (len(drive), 1))
    )
    (wheels,) = read(
        write_bag(tmp_path / "a", {"/imu": imu_topic(drive), "/wheel_vel": twist, "/cmd_vel": twist})
    ).measurements
    np.testing.assert_array_equal(wheels.value[0], [1, 0.5, 0])


@pytest.mark.parametrize(("clock", "note"), [(5 * 10**9, "on another clock"), (None, "no header stamps")])
def test_a_topic_on_another_clock_is_moved_to_the_imus(tmp_path, drive, clock, note):
    found = read(write_bag(tmp_path / "a", {"/imu": imu_topic(drive), "/fix": fix_topic(drive, clock=clock)}))
    np.testing.assert_allclose(found.measurements[0].t, drive.t[::50], atol=1e-6)
    assert note in notes(found)


def test_an_imu_without_stamps_needs_the_bags_clock(tmp_path, drive):
    path = write_bag(tmp_path / "a.bag", {"/imu": imu_topic(drive, clock=None)})
    with pytest.raises(ValueError, match="--clock bag"):
        read(path)
    assert_same_imu(read(path, clock="bag"), drive)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(ValueError, match="rosbag reindex"):
        read(path)
