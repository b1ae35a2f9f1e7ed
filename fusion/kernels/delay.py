"""A sensor's delay as a state: its sample describes the moment that lies that long before its stamp.

If that moment is still to come, the sample waits in a queue. A forecast's errors would bias the delay.
"""

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import rewind
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_ATTITUDE, D_POSITION, D_VELOCITY, Estimate, Filter, Sensor
from fusion.kernels.rotations import rotate
from fusion.kernels.sensor_models import Motion
from fusion.kernels.vectors import ZERO, Vector, dot, scaled, subtract

_WINDOW = 2.0 / tuning.TICK_RATE


@inline
def sampled_at(e: Estimate, sensor: Sensor, stamp: float) -> float:
    delay = e.x[sensor.delay_state + 1] if sensor.delay_state else 0.0
    return stamp - min(max(delay, layout.SHORTEST_DELAY), layout.LONGEST_DELAY)


@inline
def must_wait(f: Filter, sensor: Sensor, row: Buffer) -> bool:
    fits = row[layout.KIND] != layout.IN_PYTHON and row[layout.SIZE] <= 3 and f.queue.length < layout.QUEUE_ROWS
    early = sampled_at(hypothesis(f, 0), sensor, row[layout.TIME]) - row[layout.TIME]
    return bool(fits and early > 1.0 / tuning.TICK_RATE)


@helper
def enqueue(f: Filter, slot: int, event: int, row: Buffer) -> None:
    queue, m = f.queue, int(row[layout.SIZE])
    last, queue.length = (queue.first + queue.length) % layout.QUEUE_ROWS, queue.length + 1
    queue.slots[last], queue.events[last], queue.repeats[last] = slot, event, f.scratch.is_repeat
    for i in range(layout.VALUE + m + m * m):
        queue.rows[last, i] = row[i]


@helper
def dequeue(f: Filter) -> int:
    """If the oldest sample's moment has come, make it the scratch row and return its slot; or else zero."""
    queue, scratch, first = f.queue, f.scratch, f.queue.first
    if sampled_at(hypothesis(f, 0), f.sensors[queue.slots[first]], queue.rows[first, layout.TIME]) > f.clock.t:
        return 0
    queue.first, queue.length = (first + 1) % layout.QUEUE_ROWS, queue.length - 1
    scratch.has_waited, scratch.waited_event, scratch.is_repeat = True, queue.events[first], queue.repeats[first]
    for i in range(len(scratch.row)):
        scratch.row[i] = queue.rows[first, i]
    return int(queue.slots[first])


@helper
def linearize_delay(f: Filter, e: Estimate, state: int, row: Buffer, t: float, then: Motion) -> None:
    """Add the delay's column to `e.H`, and to `e.added_noise` what a linear model at `t` leaves out."""
    ((q, v, _), rate), H, m, variance = then, e.H, int(row[layout.SIZE]), e.P[state, state]
    span, power = abs(t - f.clock.t), e.noise_power[D_VELOCITY] * e.noise_factor
    unseen = (tuning.UNSEEN_ACCEL * max(t - f.clock.t, 0.0)) ** 2
    needs_acceleration = (tuning.SIGNIFICANCE**2 * variance) ** 2 > row[layout.VALUE + m]
    for i in range(m):
        needs_acceleration |= vector_at(H[i], D_VELOCITY) != ZERO
    acceleration = _clear_acceleration(f, e, t, v) if needs_acceleration else ZERO
    bend = (tuning.SIGNIFICANCE * variance) ** 2 * dot(acceleration, acceleration)
    for i in range(m):
        by_velocity, by_position = vector_at(H[i], D_VELOCITY), vector_at(H[i], D_POSITION)
        by_turning = dot(vector_at(H[i], D_ATTITUDE), rotate(q, rate))
        H[i, state] = -(by_turning + dot(by_velocity, acceleration) + dot(by_position, v))
        e.added_noise[i] = dot(by_velocity, by_velocity) * (power * span + unseen)
        e.added_noise[i] += dot(by_position, by_position) * (span**2 * (power * span / 3 + unseen / 4) + bend)


@helper
def _clear_acceleration(f: Filter, e: Estimate, t: float, v: Vector) -> Vector:
    """The acceleration just before `t`, less what noise or tilt may have made: that would seem to tell the delay."""
    mean = scaled(1.0 / _WINDOW, subtract(v, rewind(f, e, t - _WINDOW, f.scratch.later_change)[0][1]))
    variance = e.noise_power[D_VELOCITY] * e.noise_factor / _WINDOW
    variance += layout.GRAVITY**2 * (e.P[D_ATTITUDE, D_ATTITUDE] + e.P[D_ATTITUDE + 1, D_ATTITUDE + 1])
    shrunk: Vector = scaled(
        max(1.0 - tuning.SIGNIFICANCE * variance / max(dot(mean, mean), 1e-12), 0.0), mean
    )
    return shrunk
