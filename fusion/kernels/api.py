"""The filter's kernels that Python calls. Live and whole-log use run the same steps."""

import math

from fusion.kernels.aiding import fuse, heading_shows, is_routine, is_settled
from fusion.kernels.covariance import carry, propagate, put_position_cov
from fusion.kernels.imu_buffer import reach, rewind
from fusion.kernels.jit import helper, inline, kernel
from fusion.kernels.layout import (
    D_DIRECTION,
    D_GYRO_BIAS,
    D_SCALE,
    D_YAW,
    DELIVERED,
    LOG_DIRECTION,
    LOG_FOUND,
    LOG_GYRO_BIAS,
    LOG_QUIET,
    LOG_SCALE,
    NEEDS_CARE,
    NIS,
    PRIOR,
    REPORT_SIZE,
    SURE_HEADING,
    TIME,
    Core,
    Sensor,
)
from fusion.kernels.odometry import keep_odometry, odometry_pose
from fusion.kernels.propagation import REFUSED, TAKEN, TICKED, take
from fusion.kernels.rotations import (
    Buffer,
    put_quaternion_row,
    put_vector,
    put_vector_row,
    quaternion_at,
    vector_at,
    vector_row,
)
from fusion.kernels.sensor_models import evaluate, to_residual
from fusion.kernels.strapdown import navigation_of, put_navigation
from fusion.kernels.velocity_prior import fuse_prior
from fusion.kernels.zupt import hold_still

AFTER, SLOT, PLACE = range(3)  # an event: after so many samples, for this sensor, from here in the pool


@kernel
def take_sample(
    core: Buffer, t: float, wx: float, wy: float, wz: float, fx: float, fy: float, fz: float
) -> int:
    """`TICKED` asks for a call of `take_log`, which makes the tick's updates."""
    f = core[0]
    status = take(f, t, (wx, wy, wz), (fx, fy, fz))
    if status == TICKED and not (f.has_prior or f.watches_rest or f.searching or f.awaits_motion or f.planar):
        status, f.tick_is_new = TAKEN, False
    return int(status)


@kernel
def take_measurement(
    core: Buffer, slot: int, table: Buffer, H: Buffer, residual: Buffer, cared_for: bool
) -> tuple[int, float, float]:
    """Fuse a table's first row, and return the outcome, the NIS and the row's time.

    Unless `cared_for`, only a lone row that is routine and on time is taken. `H` is empty for a built-in.
    """
    f = core[0]
    if len(table) != 1:
        return NEEDS_CARE, math.nan, math.nan
    sensor, row = f.sensors[slot], table[0]
    t = row[TIME]
    on_time = f.previous_t < t <= f.t and t >= f.newest_measurement
    if not (cared_for or (on_time and not f.searching and is_routine(f, sensor, row))):
        return NEEDS_CARE, math.nan, t
    if len(H) == 0:
        H, residual = f.H[:], f.residual[:]
    return fuse(f, sensor, row, H, residual), sensor.report[NIS], t


@inline
def _put_row(f: Core, row: int, outputs: tuple[Buffer, ...]) -> None:
    attitude, velocity, position, cov, odometry_attitude, odometry_position = outputs
    if len(position):
        navigation = navigation_of(f.x)
        put_quaternion_row(attitude, row, navigation[0])
        put_vector_row(velocity, row, navigation[1])
        put_vector_row(position, row, navigation[2])
        put_position_cov(f, cov, row)
    if len(odometry_position):
        pose = odometry_pose(f)
        put_quaternion_row(odometry_attitude, row, pose[0])
        put_vector_row(odometry_position, row, pose[1])


@helper
def _put_report(sensor: Sensor, reports: Buffer, row: int) -> None:
    for i in range(REPORT_SIZE * (row < len(reports))):
        reports[row, i] = sensor.report[i]


@helper
def _log_tick(f: Core, log: Buffer) -> None:
    log[TIME], log[LOG_SCALE], log[LOG_DIRECTION] = f.t, f.x[D_SCALE + 1], f.x[D_DIRECTION + 1]
    for i in range(6):
        log[LOG_GYRO_BIAS + i] = f.x[D_GYRO_BIAS + 1 + i]
    sure = f.P[D_YAW, D_YAW] < SURE_HEADING**2
    log[LOG_FOUND], log[LOG_QUIET] = f.heading_known and not f.searching and sure, f.quiet


@kernel
def take_log(
    core: Buffer,
    inputs: tuple[Buffer, ...],
    outputs: tuple[Buffer, ...],
    logs: tuple[Buffer, Buffer, Buffer],
    cursor: Buffer,
    stop: int,
) -> int:
    """Go on from `cursor` (sample, interval, event) until `stop` samples are taken or an event needs care.

    A `stop` past the end takes the last events too. Outputs and logs that are empty are not written.
    """
    f = core[0]
    t, gyro, accel, intervals, events, pool = inputs
    tick_log, interval_reports, event_reports = logs
    row, interval, event = cursor[0], cursor[1], cursor[2]
    status = TAKEN
    while True:
        if f.tick_is_new:
            f.tick_is_new = False
            hold_still(f)
            while interval < len(intervals) and intervals[interval, DELIVERED] <= f.t:
                fuse_prior(f, intervals[interval])
                _put_report(f.sensors[PRIOR], interval_reports, interval)
                interval += 1
            if f.ticks <= len(tick_log):
                _log_tick(f, tick_log[f.ticks - 1])
        while row < stop and event < len(events) and events[event, AFTER] <= row:
            sensor, sample = f.sensors[events[event, SLOT]], pool[events[event, PLACE] :]
            if not is_routine(f, sensor, sample):
                stop = row
                break
            fuse(f, sensor, sample, f.H[:], f.residual[:])
            _put_report(sensor, event_reports, event)
            event += 1
        if row:
            _put_row(f, row - 1, outputs)
        if row >= stop or row == len(t):
            break
        status = take(f, t[row], vector_row(gyro, row), vector_row(accel, row))
        if status == REFUSED:
            break
        row += 1
    cursor[0], cursor[1], cursor[2] = row, interval, event
    return status


@kernel
def look(core: Buffer, t: float, x: Buffer, with_covariance: bool) -> None:
    """Fill `x` with the state vector at `t` and then the angular rate.

    `with_covariance` also moves the covariance there, which spoils `core` unless `t` is its own time.
    """
    f = core[0]
    if with_covariance:
        propagate(f)
    navigation, rate = rewind(f, t, f.change)
    if with_covariance and t != f.t:
        carry(f, f.change, abs(t - f.t))
    for i in range(len(x) - 3):
        x[i] = f.x[i]
    put_navigation(x, navigation)
    put_vector(x, len(x) - 3, rate)


@kernel
def can_take(core: Buffer, slot: int, table: Buffer) -> bool:
    """Whether each copy of the filter can simply take the table's row."""
    return bool(is_settled(core[0], core[0].sensors[slot], table[0]))


@kernel
def moves_enough(core: Buffer) -> bool:
    return bool(heading_shows(core[0]))


@kernel
def out_of_reach(core: Buffer, t: float) -> int:
    return int(reach(core[0], t))


@kernel
def swap_odometry(core: Buffer, pose: Buffer, keep: bool) -> None:
    """Write the odometry pose (w, x, y, z, position) into `pose`, or with `keep` make `pose` that pose."""
    if keep:
        keep_odometry(core[0], quaternion_at(pose, 0), vector_at(pose, 4))
    attitude, position = odometry_pose(core[0])
    pose[0], pose[1], pose[2], pose[3] = attitude
    put_vector(pose, 4, position)


@kernel
def evaluate_model(row: Buffer, x: Buffer, own: int, mounting: Buffer, z: Buffer, H: Buffer) -> None:
    """A built-in model's prediction and Jacobian. `x` is as `look` gives it."""
    evaluate(row, navigation_of(x), vector_at(x, len(x) - 3), mounting, x, own, z, H, H.shape[1])


@kernel
def make_residual(row: Buffer, predicted: Buffer) -> None:
    to_residual(row, predicted)
