"""One sample of a measurement: whether it can be used, its model at its own time, and its report."""

import math

from fusion.kernels import layout, receiver, speeds
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.car import adapt_aliasing
from fusion.kernels.car_axes import start_again
from fusion.kernels.covariance import dead_reckons, may_ride, restart_recent_position
from fusion.kernels.delay import enqueue, linearize_delay, must_wait, sampled_at
from fusion.kernels.earth import vertical
from fusion.kernels.gaussian_sum import CARRY_ON, hypothesis, note_observability, search_step
from fusion.kernels.height import note_what_is_held
from fusion.kernels.imu_buffer import reach, rewind
from fusion.kernels.jit import helper, inline
from fusion.kernels.kalman import times_covariance
from fusion.kernels.layout import DUE, KIND, SIZE, START, TIME, VALUE, Estimate, Filter, Sensor
from fusion.kernels.magnetic import adapt_distortion, learns_distortion
from fusion.kernels.multirotor import adapt_drag_noise
from fusion.kernels.sensor_models import evaluate, to_residual
from fusion.kernels.simd import clear_row, put_row
from fusion.kernels.stops import note_wild_fix
from fusion.kernels.vectors import cross, dot
from fusion.kernels.velocity_prior import advance_prior_errors, leave_out_vertical, linearize_mean_velocity
from fusion.kernels.zupt import weigh_speed


@inline
def only_clones(row: Buffer) -> bool:
    """A relative pose of no length stands for "remember the pose here"."""
    return bool(row[KIND] == layout.RELATIVE_POSE and row[START] == row[TIME])


@inline
def may_realign(f: Filter, sensor: Sensor, row: Buffer) -> bool:
    """Whether a sample may change the set of states, the frame or the set of hypotheses."""
    new_origin = row[KIND] == layout.POSITION and row[layout.NEW_ORIGIN] != 0.0
    is_new = sensor.settled_size != row[SIZE] and row[KIND] != layout.ON_GROUND
    is_new |= row[KIND] == layout.POSITION and row[layout.ORIGIN_LATITUDE] != 0.0 and not sensor.is_receiver
    return bool(is_new or new_origin or search_step(f, sensor) != CARRY_ON)


@helper
def screen(f: Filter, sensor: Sensor, row: Buffer, verdict: int) -> int:
    """`DUE` for an update, `UNPREPARED` if Python must see the sample first, or else its outcome.

    `verdict` is Python's, once it has seen the sample.
    """
    if f.scratch.has_waited:
        return _take_note(f, sensor, row)
    kind, f.scratch.is_repeat = row[KIND], receiver.repeats(sensor, row)
    is_interval = kind in (layout.MEAN_VELOCITY, layout.PRIOR_VELOCITY)
    outcome = reach(f, row[TIME]) or (reach(f, row[START]) if is_interval else layout.ACCEPTED)
    if outcome != layout.ACCEPTED:
        return int(outcome)
    if (sensor.observes & layout.SEES_TILT and f.alignment.levelling) or speeds.awaits_heading(f, sensor):
        return layout.NOT_READY
    if verdict == layout.UNPREPARED and f.scratch.is_repeat and receiver.is_stale(f, sensor, row):
        return layout.REPEATED
    if verdict == layout.UNPREPARED and not (kind == layout.IN_PYTHON or may_realign(f, sensor, row)):
        verdict = layout.WAITING if must_wait(f, sensor, row) else DUE
    if verdict != DUE:
        return verdict
    if kind == layout.RELATIVE_POSE and (sensor.cloned_t == row[START]) == only_clones(row):
        return layout.NOT_READY  # a step that has no clone to start from, or a clone that is there already
    return _take_note(f, sensor, row)


@inline
def _take_note(f: Filter, sensor: Sensor, row: Buffer) -> int:
    if sensor.observes & layout.SEES_HEADING:
        note_observability(f)
    is_own = row[KIND] in (layout.ON_FLOOR, layout.ON_GROUND)
    if sensor.observes & layout.FIX == layout.SEES_PLACE and not is_own:
        f.clock.altimeter_t = f.clock.t
    if sensor.suspended or speeds.only_constrains(f, sensor):
        return DUE
    if sensor.observes & layout.SEES_SPEED:
        f.scratch.starts_reckoning, f.clock.speed_t = not dead_reckons(f), f.clock.t
        if not only_clones(row):
            weigh_speed(f, sensor, row)
    if sensor.observes & layout.SEES_FORWARD_SPEED:
        f.clock.forward_speed_t = f.clock.t
    if row[KIND] != layout.PRIOR_VELOCITY:
        return DUE
    f.has_prior, f.slip_power = True, sensor.slip_power
    return layout.ACCEPTED if f.stationarity.resting else DUE  # it bears the rest out, and knows less of it


@helper
def linearize(f: Filter, e: Estimate, slot: int, row: Buffer) -> None:
    """Fill `e.residual`, `e.H` and the noise; for a model in Python, the first two come filled."""
    sensor, kind, m, e.noise_scale = f.sensors[slot], int(row[KIND]), int(row[SIZE]), 1.0
    own = sensor.first_state
    for i in range(m):
        e.added_noise[i] = 0.0
    if f.scratch.starts_reckoning:
        restart_recent_position(f, e)
    for i in range(layout.LARGEST_MODEL * (kind != layout.IN_PYTHON)):
        clear_row(e.H, i, f.blocks.states)
    if kind == layout.PRIOR_VELOCITY:
        advance_prior_errors(f, e, sensor, row)
    if kind in (layout.MEAN_VELOCITY, layout.PRIOR_VELOCITY):
        linearize_mean_velocity(f, e, own, row)
        if kind == layout.PRIOR_VELOCITY and may_ride(f):
            leave_out_vertical(f, e)
        return
    if receiver.wanders(sensor, row):
        receiver.advance_wander(f, e, slot, row)
    t = sampled_at(e, sensor, row[TIME])
    then = rewind(f, e, t, f.scratch.change)
    if kind != layout.IN_PYTHON:
        model, z = layout.POSE if only_clones(row) else kind, e.residual[:]
        mounting = f.platform.axes[:] if slot >= layout.PLATFORM else f.settings.mounting[:]
        rig = mounting, f.earth[:], sensor.is_receiver
        evaluate(model, row, then, rig, e.x[: f.blocks.states + 1], own, z, e.H[:])
        if not only_clones(row):
            to_residual(kind, row, z)
    if receiver.wanders(sensor, row):
        receiver.add_wander(e, slot, own, m)
    if own and not speeds.has_had_fixes(f):
        for j in range(own, f.blocks.states):
            for i in range(m * f.blocks.awaits_fixes[j]):
                e.H[i, j] = 0.0
    if learns_distortion(row):
        adapt_distortion(f, e, own, row[TIME] - sensor.report[TIME])
    if f.settings.planar and sensor.observes & layout.SEES_PLACE and kind != layout.ON_FLOOR:
        _ignore_height(f, e, m)
    if sensor.delay_state:
        linearize_delay(f, e, sensor.delay_state, m, t, then)
    if sensor.observes == layout.SEES_SPEED and slot != layout.PLATFORM:
        speeds.add_sway(e, sensor, row)
    for i in range(m * (t != f.clock.t)):
        _to_present(f, e, i)


@helper
def _ignore_height(f: Filter, e: Estimate, m: int) -> None:
    """Blank the components that see nothing of the motion but its vertical part."""
    up = vertical(f.earth[:], vector_at(e.x, layout.D_POSITION + 1))[0]
    for i in range(m):
        whole = level = 0.0
        for block in (layout.D_VELOCITY, layout.D_POSITION):
            seen = vector_at(e.H[i], block)
            whole += dot(seen, seen)
            level += min(dot(cross(seen, up), cross(seen, up)), seen[0] ** 2 + seen[1] ** 2)
        if level < 1e-9 * whole:
            clear_row(e.H, i, f.blocks.states)
            e.residual[i] = 0.0


@helper
def _to_present(f: Filter, e: Estimate, i: int) -> None:
    """H ← H·Φ. A state draws only on the IMU's errors and earlier states, so this order needs no copy."""
    for k in range(9):
        for j in range(f.blocks.coupled):
            e.H[i, j] += e.H[i, k] * f.scratch.change[k, j]


@helper
def clone_pose(f: Filter, e: Estimate, sensor: Sensor) -> None:
    """Make the sensor's six states a stochastic clone of the pose that `linearize` has predicted."""
    times_covariance(f, e, 6, 0)
    P, HP, first = e.P, f.work, sensor.first_state
    for i in range(6):
        e.x[first + i + 1] = e.residual[i]
        for j in range(6):
            HP[i, first + j] = 0.0
            for k in range(f.blocks.coupled):
                HP[i, first + j] += HP[i, k] * e.H[j, k]
        put_row(P, first + i, 1.0, HP, i, f.blocks.size)
        for j in range(f.blocks.size):
            P[j, first + i] = HP[i, j]


@helper
def conclude(f: Filter, slot: int, event: int, row: Buffer, outcome: int) -> None:
    """Report what became of a sample. After a relative pose, the next will most likely start from here."""
    sensor, t, kind = f.sensors[slot], row[TIME], row[KIND]
    f.scratch.starts_reckoning = False
    if kind == layout.PRIOR_VELOCITY:
        f.clock.newest_interval = t
    elif layout.FIRST_SENSOR <= slot < layout.PLATFORM and not f.scratch.has_waited:
        f.clock.newest_measurement = t
        receiver.note_output(f, sensor, row)
    if outcome == layout.WAITING:
        enqueue(f, slot, event, row)
    if only_clones(row):
        sensor.cloned_t = t if outcome == DUE else sensor.cloned_t
        return
    if outcome == DUE:
        _cross_check(f, slot, row)
    _report(f, slot, row, outcome)
    if kind == layout.RELATIVE_POSE:
        for i in range(VALUE):
            f.scratch.row[i] = t if i == START else row[i]
        f.scratch.clone_for = slot


@inline
def _cross_check(f: Filter, slot: int, row: Buffer) -> None:
    """After an update: what the sensors now hold, and whether fixes and speeds bear each other out."""
    sensor, outcome = f.sensors[slot], hypothesis(f, 0).outcome
    if outcome <= layout.RECOVERED and slot != layout.FLOOR:
        note_what_is_held(f, row, slot < layout.PLATFORM)
    if outcome == layout.OUTLIER and sensor.observes & layout.FIX == layout.FIX:
        note_wild_fix(f)
    if row[KIND] == layout.ROTOR_DRAG:
        adapt_drag_noise(f)
    elif slot == layout.PLATFORM and not sensor.suspended:
        adapt_aliasing(f)
        if outcome == layout.RECOVERED:
            start_again(f)
    if speeds.can_be_refuted(f, sensor):
        speeds.judge_speed(f, slot, row)
    elif outcome <= layout.RECOVERED and sensor.observes & layout.FIX == layout.FIX:
        f.clock.fix_t = f.clock.t
        for other in range(layout.FIRST_SENSOR, layout.SLOTS * (outcome == layout.RECOVERED)):
            if speeds.may_be_suspended(f, f.sensors[other]):  # it may be what led the state astray
                speeds.suspend(f, f.sensors[other])


@inline
def _report(f: Filter, slot: int, row: Buffer, outcome: int) -> None:
    sensor, e, m, nis = f.sensors[slot], hypothesis(f, 0), int(row[SIZE]), math.nan
    if outcome == DUE:
        outcome, nis, sensor.fused_t, state = e.outcome, e.nis, row[TIME], sensor.delay_state
        outcome = layout.SUSPENDED if sensor.suspended and outcome == layout.OUTLIER else outcome
        if state:
            sensor.delay[0], sensor.delay[1] = e.x[state + 1], e.P[state, state]
    elif outcome == layout.ACCEPTED:  # a prior, against standing still
        nis = 0.0
        for i in range(m):
            e.residual[i] = row[VALUE + i]
            nis += row[VALUE + i] ** 2 / row[VALUE + m + i * (m + 1)]
    sensor.counts[outcome] += 1
    sensor.counts[layout.WAITING] -= f.scratch.has_waited
    sensor.report[TIME], sensor.report[layout.OUTCOME], sensor.report[layout.NIS] = row[TIME], outcome, nis
    sensor.report[layout.COST] = nis if math.isnan(nis) else e.sample_cost
    for i in range(layout.LARGEST_MODEL):
        is_known = i < m and not math.isnan(nis)
        sensor.report[layout.INNOVATION + i] = e.residual[i] if is_known else math.nan
    if outcome == layout.ACCEPTED:
        sensor.nis_sum += nis / m
    if slot == layout.ZUPT:  # a cruise fails its gate, which never gives in
        f.stationarity.resting = outcome == layout.ACCEPTED
    if slot == layout.PRIOR:
        f.unfamiliar = row[layout.UNFAMILIAR] != 0.0
        f.unfamiliar_intervals += f.unfamiliar
