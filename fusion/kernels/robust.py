"""What the filter does when sensors disagree with it more than its models allow."""

import math

from fusion.kernels.jit import helper
from fusion.kernels.layout import (
    ACCEPTED,
    D_ACCEL_BIAS,
    D_ADDED,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_VELOCITY,
    D_YAW,
    TIME,
    VAGUE_HEADING,
    Core,
    Sensor,
)
from fusion.kernels.rotations import Buffer, dot, vector_at

_WILD = 10.0  # times the gate's threshold
_USUAL_NIS, _CHANCE_SURPRISE, _ADAPTATION, _LARGEST_FACTOR = 1.3, 4.0, 0.3, 400.0
_OUTAGE, _OUTAGE_GATE = 5.0, 4.0  # s, and times the gate's threshold
_LEAST_DISTORTION, _DISTORTION_GAIN, _DISTORTION_MEMORY = 1.0, 4.0, 15.0  # µT, a factor, and s
_RELAPSE_TIME = 20.0  # s
_GYRO_BIAS_DOUBT, _ACCEL_BIAS_DOUBT = 0.03, 0.2  # rad/s and m/s²
_DOUBT = 100.0  # times the squared disagreement


@helper
def widen(f: Core, sensor: Sensor, H: Buffer, residual: Buffer, m: int) -> None:
    """Admit that the state is wrong by as much as a sensor says, in whatever it sees best."""
    P, own_fault = f.P, False
    miss = 0.0
    for i in range(m):
        miss += residual[i] ** 2
    for j in range(D_ADDED, f.states):
        sensitivity = 0.0
        for i in range(m):
            sensitivity += H[i, j] ** 2
        if f.takes_jumps[j] and sensitivity > 0.0:
            P[j, j] += _DOUBT * miss / sensitivity
            own_fault = True
    if own_fault:
        return
    for i in range(m):
        for block in (D_POSITION, D_VELOCITY, D_ATTITUDE, D_GYRO_BIAS, D_ACCEL_BIAS):
            seen = vector_at(H[i], block)
            if dot(seen, seen) > 1e-12:
                doubt = (residual[i] ** 2 if block == D_ATTITUDE else _DOUBT * miss) / dot(seen, seen) ** 2
                for j in range(3):
                    for k in range(3):
                        P[block + j, block + k] += doubt * seen[j] * seen[k]
                break
    # Whatever drove the state away may still be at work.
    for j in range(3):
        P[D_VELOCITY + j, D_VELOCITY + j] += 1.0
        P[D_ATTITUDE + j, D_ATTITUDE + j] += 0.05**2
    # A jump is mended by one recovery. If fixes soon need another, suspect the biases and the heading.
    if sensor.sees_heading and f.t - sensor.recovered_at < _RELAPSE_TIME and not f.has_prior:
        P[D_YAW, D_YAW] += VAGUE_HEADING**2
        for j in range(3):
            P[D_GYRO_BIAS + j, D_GYRO_BIAS + j] += _GYRO_BIAS_DOUBT**2
            P[D_ACCEL_BIAS + j, D_ACCEL_BIAS + j] += _ACCEL_BIAS_DOUBT**2
    sensor.recovered_at = f.t


@helper
def adapt_noise(f: Core, nis: float, threshold: float, m: int) -> None:
    """Trust the IMU less while fixes keep disagreeing with it: it may be shaken harder than its noise says.

    This is a cumulative sum test, which chance seldom trips. Wild fixes are the fault of their sensor.
    """
    if nis < _WILD * threshold:
        most = _CHANCE_SURPRISE + math.log(_LARGEST_FACTOR) / _ADAPTATION
        f.surprise = min(max(f.surprise + min(nis, threshold) / m - _USUAL_NIS, 0.0), most)
        f.noise_factor = math.exp(_ADAPTATION * max(f.surprise - _CHANCE_SURPRISE, 0.0))


@helper
def gate_of(sensor: Sensor, t: float) -> float:
    """After an outage the filter's own errors have long tails, and a fix is too precious to waste."""
    silent = sensor.sees_heading and sensor.counts[ACCEPTED] > 0 and t - sensor.report[TIME] > _OUTAGE
    return float(sensor.threshold * (_OUTAGE_GATE if silent else 1.0))


@helper
def adapt_distortion(f: Core, sensor: Sensor, t: float) -> None:
    """Expect a magnetic field to be as bent sideways as it has lately proved to be in strength and dip."""
    own = sensor.first_state
    field, bent = vector_at(f.x, own + 1), vector_at(f.x, own + 4)
    along = (field[0] * bent[0] + field[1] * bent[1]) ** 2 / max(field[0] ** 2 + field[1] ** 2, 1e-9)
    variance = _LEAST_DISTORTION**2 + _DISTORTION_GAIN * (along + bent[2] ** 2)
    share = min(abs(t - sensor.report[TIME]), 1.0) / _DISTORTION_MEMORY
    for i in range(own + 3, own + 6):
        f.noise_power[i] += share * (2.0 * variance * f.decay_rate[i] - f.noise_power[i])
