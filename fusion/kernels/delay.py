"""A sensor's delay as a state: its sample describes the moment that lies that long before its stamp.

If that moment is still to come, the sample waits in a queue. A forecast's errors would bias the delay.
"""

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.covariance import shear
from fusion.kernels.earth import vertical
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.imu_buffer import corrected, mean_reading, rewind
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_ATTITUDE, D_POSITION, D_VELOCITY, Estimate, Filter, Sensor
from fusion.kernels.rotations import rotate
from fusion.kernels.sensor_models import Motion
from fusion.kernels.strapdown import navigation_of
from fusion.kernels.vectors import ZERO, Vector, dot, scaled, subtract, without

_WINDOW = 2.0 / tuning.TICK_RATE


@inline
def sampled_at(e: Estimate, sensor: Sensor, stamp: float) -> float:
    delay = e.x[sensor.delay_state + 1] if sensor.delay_state else 0.0
    return stamp - min(max(delay, layout.SHORTEST_DELAY), layout.LONGEST_DELAY)


@inline
def must_wait(f: Filter, sensor: Sensor, row: Buffer) -> bool:
    fits = (
        row[layout.KIND] != layout.IN_PYTHON and row[layout.SIZE] <= 3 and f.queue.length < layout.QUEUE_ROWS
    )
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
    if (
        sampled_at(hypothesis(f, 0), f.sensors[queue.slots[first]], queue.rows[first, layout.TIME])
        > f.clock.t
    ):
        return 0
    queue.first, queue.length = (first + 1) % layout.QUEUE_ROWS, queue.length - 1
    scratch.has_waited, scratch.waited_event, scratch.is_repeat = (
        True,
        queue.events[first],
        queue.repeats[first],
    )
    for i in range(len(scratch.row)):
        scratch.row[i] = queue.rows[first, i]
    return int(queue.slots[first])


@helper
def linearize_delay(f: Filter, e: Estimate, state: int, m: int, t: float, then: Motion) -> None:
    """Add the delay's column to `e.H`, and the noise of carrying the state to `t` to `e.added_noise`."""
    ((q, v, p), rate), H, acceleration = then, e.H, ZERO
    travel = _travel(f, v, p)
    span, power = abs(t - f.clock.t), e.noise_power[D_VELOCITY] * e.noise_factor
    unseen = (tuning.UNSEEN_ACCEL * max(t - f.clock.t, 0.0)) ** 2
    for i in range(m):
        by_velocity, by_position = vector_at(H[i], D_VELOCITY), vector_at(H[i], D_POSITION)
        if by_velocity != ZERO and acceleration == ZERO:
            acceleration = _acceleration(f, e, t)
        by_turning = dot(vector_at(H[i], D_ATTITUDE), rotate(q, rate))
        H[i, state] = -(by_turning + dot(by_velocity, acceleration) + dot(by_position, travel))
        e.added_noise[i] = dot(by_velocity, by_velocity) * (power * span + unseen)
        e.added_noise[i] += dot(by_position, by_position) * span**2 * (power * span / 3 + unseen / 4)


@helper
def _travel(f: Filter, v: Vector, p: Vector) -> Vector:
    """Beside a barometer, its level part: that one's noise moves height and climb alike, as a delay would."""
    if f.clock.t - f.clock.altimeter_t > tuning.RECENT_TIME:
        return v
    level: Vector = without(vertical(f.earth[:], p)[0], v)
    return level


@helper
def _acceleration(f: Filter, e: Estimate, t: float) -> Vector:
    """The mean around `t`. One sample's vibration would seem to tell the delay."""
    end, change = min(t + _WINDOW / 2, f.clock.t), f.scratch.later_change
    gained = subtract(rewind(f, e, end, change)[0][1], rewind(f, e, end - _WINDOW, change)[0][1])
    mean: Vector = scaled(1.0 / _WINDOW, gained)
    return mean


@helper
def rate_of_change(f: Filter, e: Estimate) -> tuple[Vector, Vector, Vector]:
    """Of attitude, velocity and position, but for gravity."""
    (q, v, p), (rate, force) = navigation_of(e.x), corrected(f, e.x, *mean_reading(f, f.clock.tick_length))
    return rotate(q, rate), rotate(q, force), _travel(f, v, p)


@helper
def follow_delays(f: Filter, e: Estimate, before: tuple[Vector, Vector, Vector]) -> None:
    """A longer delay of its sensor moves a state along its own rate of change, which an update has changed.

    Unless the covariance follows, that correction passes for a manoeuvre, and seems to reveal the delay.
    """
    after, blocks = rate_of_change(f, e), f.blocks
    for i in range(D_POSITION + 3):
        state = (
            blocks.position_delay if i >= D_POSITION else blocks.velocity_delay * (not f.alignment.levelling)
        )
        if state:
            shear(f, e, i, after[i // 3][i % 3] - before[i // 3][i % 3], state)
