"""The filter, from sample to state. Live calls, replays and whole logs all go through `run`."""

from typing import NamedTuple

from fusion.kernels import layout
from fusion.kernels.bare_gyro import weigh_bare_gyro
from fusion.kernels.buffers import Buffer, vector_row
from fusion.kernels.covariance import propagate
from fusion.kernels.delay import dequeue
from fusion.kernels.gaussian_sum import hypothesis, reweigh
from fusion.kernels.jit import inline, kernel
from fusion.kernels.kalman import correct
from fusion.kernels.layout import DUE, UNPREPARED, Filter
from fusion.kernels.measurement import clone_pose, conclude, linearize, only_clones, screen
from fusion.kernels.odometry import keep_odometry, odometry_pose
from fusion.kernels.outputs import Outputs, put_report, put_state
from fusion.kernels.platforms import follow_platform, put_platform_reading
from fusion.kernels.propagation import advance_clock, finish_levelling, follow_earth, integrate, is_usable
from fusion.kernels.robust import passes_gate
from fusion.kernels.speeds import measure_vibration
from fusion.kernels.zupt import detect_stationarity, put_constraint

SAMPLE, INTERVAL, MEASUREMENT = range(3)  # a cursor holds the next of each
SLOT, PLACE = range(2)  # an event is a sensor's, and its row begins here in the pool
FINISHED, REFUSED = -1, -2
_NONE, _OWN = -1, -2


class Log(NamedTuple):
    """The first `intervals` events wait for ticks, and the others for samples. Each part is in time order."""

    t: Buffer
    gyro: Buffer
    accel: Buffer
    events: Buffer
    intervals: int
    pool: Buffer


@kernel
def run(memory: Buffer, log: Log, outputs: Outputs, cursor: Buffer, stop: int, verdict: int) -> int:
    """Go on from `cursor` until `stop` samples are taken, short of their last one's events; or to the end.

    Returns `FINISHED`, `REFUSED`, or an event that Python must prepare before it calls again with a verdict.
    """
    f = memory[0]
    for i in range(max(cursor[SAMPLE] - 1, 0), len(log.t)):
        # Predict. There is one hypothesis, or several while the heading is sought.
        if i == cursor[SAMPLE]:
            t, gyro, accel = log.t[i], vector_row(log.gyro, i), vector_row(log.accel, i)
            if not is_usable(f, t, gyro, accel):
                return REFUSED
            for k in range(f.count):
                integrate(f, hypothesis(f, k), t, gyro, accel)
            cursor[SAMPLE] += 1
            # The mean moves with every sample; the covariance at ticks, and before updates.
            if advance_clock(f, t, gyro, accel):
                for k in range(f.count):
                    propagate(f, hypothesis(f, k))
                    follow_earth(f, hypothesis(f, k))
                _take_stock(f)

        # Update: by the filter's own constraints, by a prior, and by the measurements that are now due.
        while True:
            slot, event = _next_due(f, log, cursor, stop)
            if event == _NONE:
                break
            sensor = f.sensors[slot]
            row = f.scratch.row[:] if event == _OWN else log.pool[log.events[event, PLACE] :]
            outcome, verdict = screen(f, sensor, row, verdict), UNPREPARED
            if outcome == UNPREPARED:
                return int(event)
            if outcome == DUE:
                attitude, position = odometry_pose(f)
                for k in range(f.count):
                    e = hypothesis(f, k)
                    propagate(f, e)
                    linearize(f, e, slot, row)
                    if only_clones(row):
                        clone_pose(f, e, sensor)
                    elif passes_gate(f, e, slot, row):
                        correct(f, e, sensor, row)
                if f.count > 1 and sensor.observes & layout.SEES_HEADING:
                    reweigh(f)
                keep_odometry(f, attitude, position)
            conclude(f, slot, event, row, outcome)
            put_report(f, sensor, outputs, event, only_clones(row))
            if event != _OWN:
                cursor[INTERVAL if event < log.intervals else MEASUREMENT] += 1

        if i + 1 == stop:
            break
        put_state(f, outputs, i)
    return FINISHED


@inline
def _take_stock(f: Filter) -> None:
    """At a tick, see what the IMU's recent samples say of it and of the motion."""
    finish_levelling(f)
    detect_stationarity(f)
    measure_vibration(f)
    weigh_bare_gyro(f)
    follow_platform(f)


@inline
def _next_due(f: Filter, log: Log, cursor: Buffer, stop: int) -> tuple[int, int]:
    """A slot and an event. After the last sample, measurements from ahead of the IMU are due too."""
    if f.scratch.clone_for:
        slot, f.scratch.clone_for = f.scratch.clone_for, 0
        return slot, _OWN
    for slot in range(f.stationarity.next_constraint, layout.FIRST_SENSOR):
        f.stationarity.next_constraint = slot + 1
        if put_constraint(f, slot):
            return slot, _OWN
    slot = put_platform_reading(f) if f.platform.next_slot else 0
    slot = dequeue(f) if f.queue.length and not slot else slot
    if slot:
        return slot, _OWN
    if cursor[SAMPLE] != stop:
        event = cursor[INTERVAL]
        if event < log.intervals and log.pool[log.events[event, PLACE]] <= f.clock.tick_t:
            return log.events[event, SLOT], event
        event, is_last = cursor[MEASUREMENT], cursor[SAMPLE] == len(log.t)
        if event < len(log.events) and (is_last or log.pool[log.events[event, PLACE]] <= f.clock.t):
            return log.events[event, SLOT], event
    return 0, _NONE
