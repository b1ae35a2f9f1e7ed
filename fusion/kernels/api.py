"""The filter's other kernels that Python calls. A live call is a run through a log of one entry."""

import math

from fusion.kernels import gaussian_sum, layout, measurement
from fusion.kernels.algorithm import FINISHED, INTERVAL, MEASUREMENT, PLACE, SAMPLE, SLOT, Log, run
from fusion.kernels.buffers import Buffer, put_vector, quaternion_at, vector_at
from fusion.kernels.covariance import carry, if_gyro_is_bare, propagate
from fusion.kernels.imu_buffer import reach, rewind
from fusion.kernels.jit import expanded, inline, kernel
from fusion.kernels.layout import KIND, UNPREPARED, Filter
from fusion.kernels.odometry import keep_odometry, odometry_pose
from fusion.kernels.outputs import Outputs
from fusion.kernels.sensor_models import Rig, evaluate, to_residual
from fusion.kernels.strapdown import navigation_of, put_navigation

TAKEN, TICKED = 0, 1
Taken = tuple[int, float, float, float]


@expanded
def _run_one(memory: Buffer, taken: int, events: int, pool: Buffer, verdict: int) -> int:
    scratch = memory[0].scratch
    sample, cursor, none = scratch.sample[:], scratch.cursor[:], scratch.sample[:0]
    cursor[SAMPLE], cursor[INTERVAL], cursor[MEASUREMENT] = taken, 0, 0
    log = Log(sample[0][:1], sample[1:2], sample[2:], scratch.event[:events], 0, pool)
    outputs = Outputs(none, none, none, none, none, none, none, none, scratch.no_matrices[:0])
    return int(run(memory, log, outputs, cursor, 2, verdict))


@kernel
def take_sample(
    memory: Buffer, t: float, wx: float, wy: float, wz: float, fx: float, fy: float, fz: float
) -> int:
    """`TAKEN`, `TICKED` where there is a prior to ask, or `REFUSED`."""
    f = memory[0]
    sample, ticks = f.scratch.sample, f.clock.ticks
    sample[0, 0] = t
    sample[1, 0], sample[1, 1], sample[1, 2] = wx, wy, wz
    sample[2, 0], sample[2, 1], sample[2, 2] = fx, fy, fz
    status = _run_one(memory, 0, 0, f.scratch.row[:], UNPREPARED)
    if status != FINISHED:
        return int(status)
    return TICKED if f.clock.ticks > ticks and f.sensors[layout.PRIOR].first_state else TAKEN


@kernel
def take_measurement(memory: Buffer, slot: int, table: Buffer, verdict: int) -> Taken:
    """Fuse a table of one row, unless it is `OUT_OF_SEQUENCE` or `UNPREPARED`.

    Returns the outcome, the NIS, the row's time, and if it is early, the time at which it will be due.
    """
    f = memory[0]
    if len(table) != 1 or not _is_in_sequence(f, slot, table[0]):
        return layout.OUT_OF_SEQUENCE, math.nan, math.nan, math.inf
    t, report = table[0, layout.TIME], f.sensors[slot].report
    f.scratch.event[0, SLOT], f.scratch.event[0, PLACE] = slot, 0
    if _run_one(memory, 1, 1, table[0], verdict) != FINISHED:
        return UNPREPARED, math.nan, t, math.inf
    due = t if t > f.clock.t else math.inf
    if table[0, KIND] == layout.PRIOR_VELOCITY and t > f.clock.tick_t:
        due = max(t, f.clock.next_tick)
    return int(report[layout.OUTCOME]), report[layout.NIS], t, due


@inline
def _is_in_sequence(f: Filter, slot: int, row: Buffer) -> bool:
    """Whether a run would fuse it after all that has been fused."""
    clock, t = f.clock, row[layout.TIME]
    if reach(f, t) or (row[KIND] == layout.RELATIVE_POSE and row[layout.START] != f.sensors[slot].cloned_t):
        return False
    if clock.samples and row[KIND] == layout.PRIOR_VELOCITY:
        leads = t > clock.tick_t or clock.newest_measurement <= clock.previous_t
        return bool(leads and t > clock.previous_tick_t and t >= clock.newest_interval)
    return bool(clock.samples == 0 or (t > clock.previous_t and t >= clock.newest_measurement))


@kernel
def look(memory: Buffer, index: int, t: float, x: Buffer, with_covariance: bool) -> None:
    """Fill `x` with an estimate's state vector at `t`, and then the angular rate.

    `with_covariance` also moves the covariance there, which spoils the estimate unless `t` is the present.
    """
    f = memory[0]
    e = f.estimates[index]
    if with_covariance:
        propagate(f, e)
    navigation, rate = rewind(f, e, t, f.scratch.change)
    if with_covariance and t != f.clock.t:
        carry(f, e, f.scratch.change, abs(t - f.clock.t))
    for i in range(layout.BASE_SIZE * (index == layout.SPARE and f.settings.bare_gyro_bias > 0.0)):
        for j in range(layout.BASE_SIZE):
            e.P[i, j] += if_gyro_is_bare(f, i, j)
    for i in range(len(x) - 3):
        x[i] = e.x[i]
    put_navigation(x, navigation)
    put_vector(x, len(x) - 3, rate)


@kernel
def alignment_step(memory: Buffer, slot: int, table: Buffer) -> tuple[bool, int]:
    """Whether the table's row may realign the filter, and what the heading search must do before it."""
    f = memory[0]
    return measurement.may_realign(f, f.sensors[slot], table[0]), gaussian_sum.search_step(f, f.sensors[slot])


@kernel
def heading_found(memory: Buffer) -> bool:
    return bool(gaussian_sum.heading_found(memory[0]))


@kernel
def out_of_reach(memory: Buffer, t: float) -> int:
    return int(reach(memory[0], t))


@kernel
def swap_odometry(memory: Buffer, pose: Buffer, keep: bool) -> None:
    """Write the odometry pose (w, x, y, z, position) into `pose`, or with `keep` make `pose` that pose."""
    if keep:
        keep_odometry(memory[0], quaternion_at(pose, 0), vector_at(pose, 4))
    attitude, position = odometry_pose(memory[0])
    pose[0], pose[1], pose[2], pose[3] = attitude
    put_vector(pose, 4, position)


@kernel
def model_at(kind: int, row: Buffer, x: Buffer, own: int, rig: Rig, z: Buffer, H: Buffer) -> None:
    """A built-in model's prediction and Jacobian. `x` is as `look` gives it."""
    evaluate(kind, row, (navigation_of(x), vector_at(x, len(x) - 3)), rig, x[:-3], own, z, H)


@kernel
def make_residual(kind: int, row: Buffer, predicted: Buffer) -> None:
    to_residual(kind, row, predicted)
