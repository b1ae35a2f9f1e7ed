"""What a run writes as it goes."""

from typing import NamedTuple

from fusion.kernels import layout
from fusion.kernels.buffers import Buffer, put_quaternion_row, put_vector_row
from fusion.kernels.covariance import put_position_cov
from fusion.kernels.gaussian_sum import heading_found, hypothesis, is_still
from fusion.kernels.imu_buffer import recalled
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import Filter, Sensor
from fusion.kernels.odometry import odometry_pose
from fusion.kernels.strapdown import GYRO_BIAS, navigation_of
from fusion.kernels.velocity_prior import DIRECTION, SCALE


class Outputs(NamedTuple):
    """A row for each event, each tick, and then each sample. Those that are empty are not written."""

    reports: Buffer
    ticks: Buffer
    attitude: Buffer
    velocity: Buffer
    position: Buffer
    angular_rate: Buffer
    odometry_attitude: Buffer
    odometry_position: Buffer
    position_cov: Buffer


@inline
def put_state(f: Filter, outputs: Outputs, row: int) -> None:
    if len(outputs.position):
        e = hypothesis(f, 0)
        q, v, p = navigation_of(e.x)
        put_quaternion_row(outputs.attitude, row, q)
        put_vector_row(outputs.velocity, row, v)
        put_vector_row(outputs.position, row, p)
        put_position_cov(f, e, outputs.position_cov, row)
        if len(outputs.angular_rate):
            put_vector_row(outputs.angular_rate, row, recalled(f, e, f.clock.samples - 1)[0])
        if len(outputs.odometry_position):
            q, p = odometry_pose(f)
            put_quaternion_row(outputs.odometry_attitude, row, q)
            put_vector_row(outputs.odometry_position, row, p)
        if f.clock.t == f.clock.tick_t and f.clock.ticks <= len(outputs.ticks):
            _put_tick(f, outputs.ticks[f.clock.ticks - 1])


@helper
def _put_tick(f: Filter, row: Buffer) -> None:
    x, own = hypothesis(f, 0).x, f.sensors[layout.PRIOR].first_state
    row[layout.TIME], row[layout.LOG_FOUND], row[layout.LOG_STILL] = (
        f.clock.t,
        heading_found(f),
        is_still(f),
    )
    row[layout.LOG_SCALE] = x[own + SCALE + 1] if own else 0.0
    row[layout.LOG_DIRECTION] = x[own + DIRECTION + 1] if own else 0.0
    for i in range(6):
        row[layout.LOG_BIASES + i] = x[GYRO_BIAS + i]


@inline
def put_report(f: Filter, sensor: Sensor, outputs: Outputs, event: int, is_clone: bool) -> None:
    """A sample that has waited replaces its earlier report, if that was made in this same log."""
    reports, waited = outputs.reports, f.scratch.waited_event
    if f.scratch.has_waited and waited < len(reports) and reports[waited, layout.OUTCOME] == layout.WAITING:
        event = waited if reports[waited, layout.TIME] == sensor.report[layout.TIME] else event
    f.scratch.has_waited = False
    for i in range(layout.REPORT_SIZE if 0 <= event < len(reports) and not is_clone else 0):
        reports[event, i] = sensor.report[i]
