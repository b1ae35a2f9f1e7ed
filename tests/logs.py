"""Simulated recordings, written as loggers, phones and robots write theirs."""

import struct
import warnings
from functools import cache

import numpy as np
import pymap3d
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

import fusion
from fusion.io.ros.writing import blank
from tests.datasets import wxyz

EPOCH = 1_700_000_000_123_456_789
HOME = (47.4, 8.5, 400.0)
G = fusion.GRAVITY
HEADER = "t,gx,gy,gz,ax,ay,az"


def read(path, **options):
    """Without the warnings, whose words stay in `notes`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fusion.ReadWarning)
        return fusion.read(path, **options)


def notes(recording):
    return " ".join(recording.notes)


def assert_same_imu(found, expected, atol=1e-6):
    np.testing.assert_allclose(found.t - found.t[0], expected.t - expected.t[0], atol=atol)
    np.testing.assert_allclose(found.gyro, expected.gyro, atol=atol)
    np.testing.assert_allclose(found.accel, expected.accel, atol=atol)


def ns(t, origin=EPOCH):
    return np.rint(np.asarray(t) * 1e9).astype(np.int64) + origin


def lines(stamps, *columns, separator=","):
    rows = np.column_stack(columns)
    return [separator.join([str(t), *(f"{x:.9f}" for x in row)]) for t, row in zip(stamps, rows, strict=True)]


def write_lines(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(rows) + "\n", "utf-8")
    return path


def write_table(path, header, stamps, *columns, separator=","):
    return write_lines(path, *[header] * bool(header), *lines(stamps, *columns, separator=separator))


def write_csv(path, r, header=HEADER):
    return write_table(path, header, r.t, r.gyro, r.accel)


def write_xio(path, r):
    names = [
        f"{name} {axis} ({unit})"
        for name, unit in (("Gyroscope", "deg/s"), ("Accelerometer", "g"))
        for axis in "XYZ"
    ]
    return write_table(
        path, ",".join(["Timestamp (us)", *names]), ns(r.t, 0) // 1000, np.degrees(r.gyro), r.accel / G
    )


def write_xsens_mt(path, r):
    header = f"// Start Time: 0\n// Update Rate: {r.rate:.1f}Hz\n"
    header += "PacketCounter\tSampleTimeFine\tAcc_X\tAcc_Y\tAcc_Z\tGyr_X\tGyr_Y\tGyr_Z"
    counts = [f"{(65000 + i) % 65536:05}\t" for i in range(len(r))]
    return write_table(path, header, counts, r.accel, r.gyro, separator="\t")


def write_xsens_dot(path, r):
    header = "sep=,\nDeviceTag:,1\nOutputRate:,60Hz\n\n"
    header += "PacketCounter,SampleTimeFine,Acc_X,Acc_Y,Acc_Z,Gyr_X,Gyr_Y,Gyr_Z,"
    stamps = [f"{i}, {(stamp // 1000 - 10**6) % 2**32}" for i, stamp in enumerate(ns(r.t, 0))]
    return write_lines(
        path, header, *(line + ", " for line in lines(stamps, r.accel, np.degrees(r.gyro), separator=", "))
    )


def write_sensor_logger(folder, r, platform="android", standardised=False, uncalibrated=False):
    sign = -1 if platform == "ios" and not standardised else 1
    gravity = r.truth.attitude.apply([0, 0, G], inverse=True)
    files = {"Gyroscope": r.gyro, "Accelerometer": sign * (r.accel - gravity), "Gravity": sign * gravity}
    if uncalibrated:
        files = {
            "GyroscopeUncalibrated": r.gyro,
            "AccelerometerUncalibrated": r.accel / (-G if sign < 0 else 1),
        }
    elif platform == "android":
        files["TotalAcceleration"] = r.accel
    for name, values in files.items():
        write_table(folder / f"{name}.csv", "time,seconds_elapsed,z,y,x", ns(r.t), r.t, values[:, ::-1])
    settings = f'3,"Phone, new",{platform},10|10,{str(standardised).lower()}'
    write_lines(
        folder / "Metadata.csv", "version,device name,platform,sampleRateMs,standardisation", settings
    )
    (folder / "Annotation.csv").touch()
    return folder


def write_phyphox(folder, r):
    files = {
        "Gyroscope": ("Gyroscope", "rad/s", r.gyro),
        "Gravity": ("Acceleration", "m/s^2", 0 * r.accel + [0, 0, G]),
        "Accelerometer": ("Acceleration", "m/s^2", r.accel),
        "Linear Acceleration": ("Linear Acceleration", "m/s^2", r.accel - r.accel.mean(axis=0)),
    }
    for file, (name, unit, values) in files.items():
        header = ",".join(['"Time (s)"', *(f'"{name} {axis} ({unit})"' for axis in "xyz")])
        write_table(folder / f"{file}.csv", header, [f"{t:.9E}" for t in r.t], values)
    write_lines(folder / "meta/device.csv", '"property","value"', '"version","1.1.16"')
    return folder


def write_euroc(folder, r, truth="state_groundtruth_estimate0"):
    names = [
        f"{name}_RS_S_{axis} [{unit}]"
        for name, unit in (("w", "rad s^-1"), ("a", "m s^-2"))
        for axis in "xyz"
    ]
    write_table(
        folder / "mav0/imu0/data.csv", ",".join(["#timestamp [ns]", *names]), ns(r.t), r.gyro, r.accel
    )
    names = [f"p_RS_R_{axis} [m]" for axis in "xyz"] + [f"q_RS_{axis} []" for axis in "wxyz"]
    header = ", ".join(["#timestamp", *names])
    write_table(
        folder / "mav0" / truth / "data.csv", header, ns(r.t), r.truth.position, wxyz(r.truth.attitude)
    )
    return folder


def write_ulog(path, r, **others):
    """Each other topic is a mapping from a field, such as `float[3] name`, to its values."""
    imu = {
        "uint64_t timestamp": ns(r.t, 10**9) // 1000,
        "float[3] gyro_rad": r.gyro,
        "float[3] accelerometer_m_s2": r.accel,
    }
    codes = {"uint64_t": "<u8", "int32_t": "<i4", "uint8_t": "u1", "float": "<f4", "double": "<f8"}

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    topics = {"sensor_combined": imu, **others}
    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message(b"F", f"{name}:{';'.join(fields)};".encode()) for name, fields in topics.items()]
    for number, (name, fields) in enumerate(topics.items()):
        parts.append(message(b"A", struct.pack("<BH", 0, number) + name.encode()))
        typed = [
            np.asarray(values).astype(codes[key.split()[0].split("[")[0]]) for key, values in fields.items()
        ]
        for row in zip(*typed, strict=True):
            parts.append(message(b"D", struct.pack("<H", number) + b"".join(one.tobytes() for one in row)))
    path.write_bytes(b"".join(parts))
    return path


@cache
def typestore(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(
        get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
    )
    return store


def fill(message, fields):
    for path, value in fields.items():
        *parents, last = path.split("__")
        owner = message
        for name in parents:
            owner = getattr(owner, name)
        if hasattr(inner := getattr(owner, last), "x"):
            for axis, number in zip("xyzw", value, strict=False):
                setattr(inner, axis, float(number))
        else:
            setattr(owner, last, value)
    return message


def topic(kind, t, frame="imu", clock=EPOCH, **series):
    """A field such as `pose__pose__position` has a row for each time. `clock` is None for no stamps."""
    return kind, np.asarray(t), frame, clock, series


def imu_topic(r, **settings):
    series = {"angular_velocity": r.gyro, "linear_acceleration": r.accel}
    return topic("sensor_msgs/msg/Imu", r.t, **series | settings)


def write_bag(path, topics, fixed=(), compression=None):
    """`fixed` holds parent, child, offset and rotation, for /tf_static. `compression` is a format or mode."""
    ros1 = path.suffix == ".bag"
    store, rows = typestore(ros1), []
    encode = store.serialize_ros1 if ros1 else store.serialize_cdr
    for name, (kind, times, frame, clock, series) in topics.items():
        message = blank(store, kind)
        for i, stamp in enumerate(ns(times, 0).tolist()):
            sec, nanosec = (0, 0) if clock is None else divmod(stamp + clock, 10**9)
            fields = {"header__stamp__sec": sec, "header__stamp__nanosec": nanosec, "header__frame_id": frame}
            fields |= {key: value if isinstance(value, str) else value[i] for key, value in series.items()}
            rows.append((stamp + EPOCH + 2_000_000, name, kind, encode(fill(message, fields), kind)))
    if fixed:
        kind, links = "tf2_msgs/msg/TFMessage", []
        for parent, child, offset, rotation in fixed:
            fields = {"header__frame_id": parent, "child_frame_id": child}
            fields |= {"transform__translation": offset, "transform__rotation": rotation.as_quat()}
            links.append(fill(blank(store, "geometry_msgs/msg/TransformStamped"), fields))
        rows.append((EPOCH, "/tf_static", kind, encode(store.types[kind](links), kind)))
    storage = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    if compression and ros1:
        writer.set_compression(writer.CompressionFormat[compression])
    elif compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        kinds = {name: kind for _, name, kind, _ in rows}
        connections = {
            name: writer.add_connection(name, kind, typestore=store) for name, kind in kinds.items()
        }
        for stamp, name, _, raw in sorted(rows, key=lambda row: row[0]):
            writer.write(connections[name], stamp, raw)
    return path


def places(position):
    return np.column_stack(pymap3d.enu2geodetic(*position.T, *HOME))


def fix_topic(r, **settings):
    """One a second."""
    truth = r.truth[:: round(r.rate)]
    series = dict(zip(("latitude", "longitude", "altitude"), places(truth.position).T, strict=True))
    series["position_covariance"] = np.tile(np.diag([0.25, 0.25, 1]).ravel(), (len(truth), 1))
    return topic("sensor_msgs/msg/NavSatFix", truth.t, "gps", **series | settings)


def odometry_topic(r, flat=False, **settings):
    """`flat` is as wheels report it: level, and never sideways."""
    truth, mask = r.truth, np.array([1, 1, not flat])
    attitude = (
        Rotation.from_euler("ZYX", truth.attitude.as_euler("ZYX") * [1, 0, 0]) if flat else truth.attitude
    )
    series = {"pose__pose__position": truth.position * mask, "pose__pose__orientation": attitude.as_quat()}
    series["twist__twist__linear"] = truth.attitude.apply(truth.velocity, inverse=True) * [
        1,
        not flat,
        not flat,
    ]
    return topic("nav_msgs/msg/Odometry", r.t, "odom", child_frame_id="base_link", **series | settings)
