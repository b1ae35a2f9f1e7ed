"""Bags and flight logs: which topic is what, on which clock and in which frame. And what we write."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import gpxpy
import numpy as np
import pymap3d
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

import fusion
import sim
from examples import ros2_node
from fusion.io import limits
from fusion.io.ros.writing import blank
from tests import logs
from tests.helpers import remounted
from tests.logs import (
    EPOCH,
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


@pytest.fixture(scope="module")
def drive():
    return sim.drive(12, rate=50)


def by_name(recording):
    return {one.name: one for one in recording.measurements}


def forward_speed(truth, t):
    return np.interp(t, truth.t, truth.attitude.apply(truth.velocity, inverse=True)[:, 0])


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


@pytest.mark.parametrize("recent", [False, True])
def test_a_flight_logs_fixes_come_out_east_north_up(tmp_path, recent):
    flight = sim.flight(5, rate=100)
    truth, places = flight.truth[::20], logs.places(flight.truth.position[::20])
    gps = {"uint64_t timestamp": logs.ns(truth.t, 10**9) // 1000}
    if recent:
        gps |= {
            f"double {name}": one
            for name, one in zip(
                ("latitude_deg", "longitude_deg", "altitude_ellipsoid_m"), places.T, strict=True
            )
        }
    else:
        gps |= {
            f"int32_t {name}": one
            for name, one in zip(("lat", "lon", "alt"), np.rint(places * [1e7, 1e7, 1e3]).T, strict=True)
        }
    gps |= {
        f"float vel_{axis}_m_s": one for axis, one in zip("end", (truth.velocity * [1, 1, -1]).T, strict=True)
    }
    gps |= {f"float {name}": 0 * truth.t + 0.5 for name in ("eph", "epv", "s_variance_m_s")}
    gps |= {"uint8_t fix_type": np.where(truth.t > 0.1, 3, 0), "uint8_t vel_ned_valid": 0 * truth.t + 1}
    found = read(logs.write_ulog(tmp_path / "a.ulg", flight, vehicle_gps_position=gps))
    fixes, velocity = found.measurements
    np.testing.assert_allclose(fixes.local(HOME).value, truth.position[1:], atol=0.02)
    np.testing.assert_allclose(velocity.value, truth.velocity[1:], atol=1e-5)
    assert read(tmp_path / "a.ulg", without="gnss").measurements == ()


def test_a_phones_location_and_barometer(tmp_path):
    walk = sim.walk(10, rate=100)
    folder, t = logs.write_sensor_logger(tmp_path, walk), walk.t[::100]
    rows = np.column_stack(
        [t, 0 * t + 6, np.where(t == 3, -1, 4), logs.places(walk.truth.position[::100])[:, ::-1]]
    )
    logs.write_table(
        folder / "Location.csv",
        "time,seconds_elapsed,verticalAccuracy,horizontalAccuracy,altitude,longitude,latitude",
        logs.ns(t),
        rows,
    )
    logs.write_table(
        folder / "Barometer.csv",
        "time,seconds_elapsed,relativeAltitude,pressure",
        logs.ns(t),
        t,
        t,
        1013.25 - 0.12 * t,
    )
    fixes, heights = read(folder).measurements
    np.testing.assert_allclose(
        fixes.local(HOME).value, np.delete(walk.truth.position[::100], 3, axis=0), atol=1e-3
    )
    np.testing.assert_allclose(fixes.cov[0], np.diag([16, 16, 36]))
    np.testing.assert_allclose(heights.value[:, 0], t, atol=0.02)
    logs.write_table(folder / "Location.csv", "time,longitude,latitude", logs.ns(t + 99), rows[:, -2:])
    assert "Location.csv has no usable sample" in notes(read(folder))


def test_a_fix_that_a_table_repeats_on_every_row_counts_once(tmp_path, drive):
    held = logs.places(
        drive.truth.position[np.arange(len(drive)) // 50 * 50] + np.outer(drive.t // 1, [1, 0, 0])
    )[:, :2]
    held[:50] = 0
    path = logs.write_table(
        tmp_path / "a.csv",
        logs.HEADER + ",lat,lon,wheel_speed (km/h)",
        drive.t,
        drive.gyro,
        drive.accel,
        held,
        0 * drive.t + 3.6,
    )
    sensors = by_name(read(path))
    np.testing.assert_allclose(sensors["gnss"].t, np.arange(1, 13))
    np.testing.assert_allclose(sensors["wheels"].value, 1)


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


def vector(field):
    return [getattr(field, axis) for axis in "xyzw" if hasattr(field, axis)]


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


def test_the_ros_node_publishes_the_filters_odometry(monkeypatch, pedestrian):
    """Stand-ins for rclpy deliver messages of ROS's own definitions."""
    walk, store, published, warned, callbacks = sim.walk(5, rate=100), logs.typestore(False), [], [], []

    def spin(_):
        rows = [0, *range(200), 50, *range(200, len(walk))]
        for i, (row, stamp) in enumerate(zip(rows, logs.ns(walk.t[rows]).tolist(), strict=True)):
            fields = dict(
                zip(
                    ("header__stamp__sec", "header__stamp__nanosec"),
                    divmod(stamp * (i > 0), 10**9),
                    strict=True,
                )
            )
            fields |= {"angular_velocity": walk.gyro[row], "linear_acceleration": walk.accel[row]}
            callbacks[0](logs.fill(blank(store, "sensor_msgs/msg/Imu"), fields))

    node = SimpleNamespace(
        declare_parameter=lambda _, default: SimpleNamespace(value=default),
        create_publisher=lambda *_: SimpleNamespace(publish=published.append),
        create_subscription=lambda _, __, callback, ___: callbacks.append(callback),
        get_logger=lambda: SimpleNamespace(warning=lambda text, **_: warned.append(text)),
    )
    for name, parts in {
        "rclpy": {"init": lambda: None, "create_node": lambda _: node, "spin": spin},
        "rclpy.qos": {"qos_profile_sensor_data": None},
        "nav_msgs.msg": {"Odometry": lambda: blank(store, "nav_msgs/msg/Odometry")},
        "sensor_msgs.msg": {"Imu": None},
    }.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**parts))
    ros2_node.main()
    assert ["zero" in warned[0], "backwards" in warned[1], len(warned)] == [True, True, 2]
    expected, last = fusion.EKF(pedestrian).run(walk, odometry=True).odometry, published[-1]
    assert 390 < len(published) < 410
    np.testing.assert_allclose(vector(last.pose.pose.position), expected.position[-1], atol=1e-3)
    moving = expected.attitude[-1].apply(vector(last.twist.twist.linear))
    np.testing.assert_allclose(moving, expected.velocity[-1], atol=1e-3)
    assert store.serialize_cdr(last, "nav_msgs/msg/Odometry")
