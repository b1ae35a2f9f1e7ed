"""What a GNSS receiver does that other sensors do not: its errors wander, and it repeats its last output.

A fix reads p + g·b + white noise. The three states b are a Gauss-Markov process with the fix's own variance,
and a margin, since their true correlation time is not known. One number for each receiver, its `wander`,
shares that variance out: above zero the white part shrinks, and below zero g does. It starts at zero, where
both parts are whole.
"""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer
from fusion.kernels.covariance import fade, shear
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_VELOCITY, SIZE, TIME, VALUE, Estimate, Filter, Sensor

_LOW_NIS = 2.0 - tuning.USUAL_NIS  # per component; as far below 1 as sensors reach above it
_MOST_WANDER = math.log(tuning.INFLATION)


@inline
def repeats(sensor: Sensor, row: Buffer) -> bool:
    change = abs(row[VALUE] - sensor.last_value[0]) + abs(row[VALUE + 1] - sensor.last_value[1])
    return bool(sensor.is_receiver and change < 1e-7)


@helper
def is_stale(f: Filter, sensor: Sensor, row: Buffer) -> bool:
    """Whether a repeated output is old news. It is not while the machine may stand where it was made."""
    e, speed, variance = hypothesis(f, 0), 0.0, 0.0
    for i in range(D_VELOCITY, D_VELOCITY + 2):
        speed, variance = speed + e.x[i + 1] ** 2, variance + e.P[i, i]
    moves = speed > tuning.SIGNIFICANCE**2 * variance / 2 + tuning.SLOWEST_SPEED**2
    sensor.is_frozen |= moves and speed > tuning.LOST_SPEED**2
    if sensor.is_frozen or moves or f.clock.t - f.stationarity.moving_t < tuning.AVERAGING_TIME:
        return True
    # A logger fills its rows with the last output until the next one comes.
    stands = speed + variance < (tuning.IDLING * tuning.SLOWEST_SPEED) ** 2
    return bool(row[TIME] - sensor.changed_t < tuning.AVERAGING_TIME and not stands)


@inline
def note_output(f: Filter, sensor: Sensor, row: Buffer) -> None:
    if sensor.is_receiver and not f.scratch.is_repeat:
        sensor.last_value[0], sensor.last_value[1] = row[VALUE], row[VALUE + 1]
        sensor.changed_t, sensor.is_frozen = row[TIME], False


@inline
def wanders(sensor: Sensor, row: Buffer) -> bool:
    return bool(sensor.is_receiver and sensor.first_state and row[layout.KIND] == layout.POSITION)


@helper
def advance_wander(f: Filter, e: Estimate, slot: int, row: Buffer) -> None:
    """Give b this fix's variance, and take up the latest shares."""
    sensor, gate, m = f.sensors[slot], e.gates[slot], int(row[SIZE])
    gain = math.exp(0.5 * min(gate.wander, 0.0))
    for k in range(m):
        # A poor fix's error is a good one's plus an independent part, so a change of sigma reveals nothing.
        i, variance = sensor.first_state + k, tuning.USUAL_NIS * row[VALUE + m + k * (m + 1)]
        old = e.noise_power[i] / (2.0 * f.blocks.decay_rate[i])
        if abs(old - variance) > 1e-9 * variance:
            kept = min(variance / old, 1.0)
            fade(f, e, i, kept)
            e.x[i + 1] *= kept
            e.P[i, i] += variance - kept * kept * old
            e.noise_power[i] = 2.0 * f.blocks.decay_rate[i] * variance
        # Fixes have told the sum. What is no longer put down to b is the position's.
        for block in range(f.blocks.states * (gain != gate.wander_gain)):
            if f.blocks.nature[block] == layout.WORLD_POSITION:
                e.x[block + k + 1] += (gate.wander_gain - gain) * e.x[i + 1]
                shear(f, e, block + k, gate.wander_gain - gain, i)
    gate.wander_gain = gain
    e.noise_scale = 1.0 if f.scratch.is_repeat else math.exp(-max(gate.wander, 0.0))


@inline
def add_wander(e: Estimate, slot: int, own: int, m: int) -> None:
    for k in range(m):
        e.residual[k] -= e.gates[slot].wander_gain * e.x[own + k + 1]
        e.H[k, own + k] = e.gates[slot].wander_gain


@inline
def adapt_wander(e: Estimate, slot: int, nis: float, is_wild: bool) -> None:
    """Fixes that keep missing by less than white noise would must owe the rest of their error to b."""
    old = e.gates[slot].wander
    least = min(old, 0.0) if is_wild else -0.5 * _MOST_WANDER  # a wild fix says nothing of the others' errors
    e.gates[slot].wander = min(max(old + tuning.ADAPTATION * (_LOW_NIS - nis), least), _MOST_WANDER)
