"""How a filter's memory is set up before its first sample."""

import numpy as np

from fusion.arrays import Array, require_type
from fusion.kernels import memory
from fusion.noise import ImuNoise, PriorErrors
from fusion.recording import Recording
from fusion.state import BLOCKS, ERROR_SIZE, State

UP = np.array([0.0, 0.0, 1.0])

# Standard deviations of attitude (rad), velocity (m/s) and position (m).
_KNOWN_START = (0.01, 0.05, 0.001)
# A filter that starts by itself defines the origin and the heading, and may already be moving.
_OWN_START = (0.001, 10.0, 0.001)


def new_core(
    initial: State | None, noise: ImuNoise, prior_errors: PriorErrors | None, gravity: float
) -> np.ndarray:
    """An array of one `CORE` record. Without `initial`, the kernel levels it during the first second."""
    core = np.zeros(1, memory.CORE)
    f = core[0]
    start = initial or State()
    f["x"][: len(start.vector)] = start.vector
    f["t"], f["levelling"], f["gravity"] = start.t, initial is None, gravity
    f["typical_step"], f["prior_end"], f["prior_outcome"] = 0.1, -np.inf, -1
    f["prior_trusted_until"] = -np.inf
    densities = noise.gyro, noise.accel, 0.0, noise.gyro_bias_walk, noise.accel_bias_walk
    f["noise_power"] = np.repeat(densities, 3) ** 2

    covariance = start.covariance
    if covariance is None:
        attitude, velocity, position = _OWN_START if initial is None else _KNOWN_START
        covariance = np.diag(
            np.repeat([attitude, velocity, position, noise.gyro_bias, noise.accel_bias], 3) ** 2
        )
        # Whoever misjudged the heading misjudged the direction of travel with it.
        turn = np.eye(ERROR_SIZE)
        turn[BLOCKS["velocity"], 2] = np.cross(UP, start.velocity)
        covariance = turn @ covariance @ turn.T
    f["P"][:ERROR_SIZE, :ERROR_SIZE] = covariance

    if prior_errors is not None:
        f["has_prior"] = True
        f["white_share"], f["independent"] = prior_errors.white_share, prior_errors.independent
        if not prior_errors.independent:
            f["noise_power"][BLOCKS["velocity"]] += prior_errors.slip**2
        f["slow_sigma"] = [1.0, 1.0, 1.0, prior_errors.scale, prior_errors.direction]
        f["slow_time"] = [prior_errors.correlation_time] * 3 + [prior_errors.slow_time] * 2
        slow = slice(ERROR_SIZE, ERROR_SIZE + memory.SLOW_SIZE)
        f["P"][slow, slow] = np.diag(f["slow_sigma"] ** 2)
    return core


def from_initial(recording: Recording, initial: State | None) -> Recording:
    """The part of `recording` that follows `initial`."""
    if initial is None:
        return recording
    require_type("initial", initial, State)
    _check_clock(initial, recording.t[0], recording.t[-1])
    return recording if initial.t <= recording.t[0] else recording.between(start=initial.t)


def start_at(core: np.ndarray, initial: State | None, t: float, accel: Array) -> None:
    """Get ready for a first sample at `t`."""
    if initial is None:
        core["t"] = t
        return
    _check_clock(initial, t, t)
    if not initial.has_attitude and core["gravity"][0] and accel[2] < np.hypot(*accel[:2]):
        raise ValueError(
            f"the initial state has no attitude, which means z up, but accel is {accel}. "
            "Give it one, or leave `initial` out and the filter will level itself."
        )


def _check_clock(initial: State, first: float, last: float) -> None:
    if not first - memory.LONG_GAP <= initial.t <= last:
        raise ValueError(
            f"the initial state is at t = {initial.t}, but the samples run from {first} to {last}. "
            "Put both on one clock."
        )
