"""A ROS 2 node that turns `imu` (sensor_msgs/Imu) into `odom` (nav_msgs/Odometry).

    python examples/ros2_node.py --ros-args -r imu:=/imu/data -p prior:=pedestrian

`Odometer` holds all of the logic, and needs no ROS.
"""

import numpy as np

import fusion
import learned


class Odometer:
    def __init__(self, prior):
        self.ekf, self.origin_ns = fusion.EKF(prior), None

    def step(self, imu, odometry):
        """Take an Imu message. Once the filter is level, fill the Odometry message and return True."""
        stamp_ns = imu.header.stamp.sec * 10**9 + imu.header.stamp.nanosec
        if stamp_ns == 0:
            raise ValueError("the IMU's header stamp is zero; have its driver set it.")
        if self.origin_ns is None:  # float seconds since 1970 would lose the nanoseconds
            self.origin_ns = stamp_ns
        gyro, accel = ([v.x, v.y, v.z] for v in (imu.angular_velocity, imu.linear_acceleration))
        self.ekf.predict((stamp_ns - self.origin_ns) / 1e9, gyro, accel)
        if not self.ekf.ready:
            return False

        state = self.ekf.odometry  # ROS wants a pose in `odom` never to jump
        odometry.header.stamp, odometry.header.frame_id = imu.header.stamp, "odom"
        odometry.child_frame_id = imu.header.frame_id
        pose, twist, R = odometry.pose.pose, odometry.twist.twist, state.attitude.as_matrix()
        assign(pose.position, state.position)
        assign(pose.orientation, state.attitude.as_quat())
        assign(twist.linear, R.T @ state.velocity)  # a twist is in the child frame's axes
        assign(twist.angular, gyro - state.gyro_bias)
        pose_cov, twist_cov = np.zeros((2, 6, 6))
        pose_cov[:3, :3], pose_cov[3:, 3:] = state.cov("position"), state.cov("attitude")
        twist_cov[:3, :3] = R.T @ state.cov("velocity") @ R
        gyro_variances = np.clip(imu.angular_velocity_covariance[::4], 0, None)  # -1 is ROS for none
        twist_cov[3:, 3:] = state.cov("gyro_bias") + np.diag(gyro_variances)
        odometry.pose.covariance, odometry.twist.covariance = pose_cov.ravel(), twist_cov.ravel()
        return True


def assign(field, values):
    for axis, value in zip("xyzw", values.tolist(), strict=False):
        setattr(field, axis, value)


def main():
    import rclpy
    from nav_msgs.msg import Odometry
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import Imu

    rclpy.init()
    node = rclpy.create_node("fusion")
    prior = learned.load(node.declare_parameter("prior", "pedestrian").value)
    odometer, publisher = Odometer(prior), node.create_publisher(Odometry, "odom", 10)

    def on_imu(imu):
        try:
            if odometer.step(imu, odometry := Odometry()):
                publisher.publish(odometry)
        except ValueError as error:  # the filter is as it was, and takes the next sample
            node.get_logger().warning(str(error), throttle_duration_sec=5.0)

    node.create_subscription(Imu, "imu", on_imu, qos_profile_sensor_data)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
