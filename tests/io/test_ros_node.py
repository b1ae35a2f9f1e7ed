"""The example ROS 2 node."""

import sys
from types import SimpleNamespace

import numpy as np

import fusion
import sim
from examples import ros2_node
from fusion.io.ros.writing import blank
from tests import logs
from tests.io.helpers import vector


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
