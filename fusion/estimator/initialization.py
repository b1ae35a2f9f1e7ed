"""How a filter's memory is set up before its first sample."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chdtri

from fusion._checks import Array
from fusion.estimator import error_state
from fusion.geodesy import Origin
from fusion.kernels import layout
from fusion.mounting import Mounting
from fusion.noise import ImuNoise, PriorErrors
from fusion.recording import check_clock
from fusion.state import BLOCKS, ERROR_SIZE, State

UP = np.array([0.0, 0.0, 1.0])

# Standard deviations of attitude (rad), velocity (m/s) and position (m).
_KNOWN_START = (0.01, 0.05, 0.001)
# A filter that starts by itself defines the origin and the heading, and may already be moving.
_OWN_START = (0.001, 10.0, 0.001)


@dataclass(frozen=True)
class Setup:
    """All that a filter starts from. `core` is its memory, frozen."""

    core: bytes
    initial: State | None
    mounting: Mounting
    origin: Origin | None
    gate: float
    gravity: float
    has_prior: bool
    planar: bool


@cache
def nis_threshold(probability: float, size: int) -> float:
    return float(chdtri(size, 1.0 - probability))


def new_core(
    initial: State | None, noise: ImuNoise, prior_errors: PriorErrors | None, mounting: Mounting, gate: float
) -> error_state.Core:
    """Without `initial`, the body starts at the origin, and the kernel levels it during the first second."""
    core = error_state.empty_core()
    f = core[0]
    if initial is not None:
        f["x"][: ERROR_SIZE + 1], f["t"] = initial.vector, initial.t
    _mount(core, mounting, initial)
    f["levelling"], f["heading_known"] = initial is None, initial is not None
    f["states"] = f["size"] = ERROR_SIZE
    f["odometry"][0] = 1.0
    f["typical_step"], f["noise_factor"] = 0.1, 1.0
    for time in ("previous_t", "pinned_at", "newest_measurement", "prior_end", "prior_trusted_until"):
        f[time] = -np.inf
    f["sensors"]["marked_at"], f["sensors"]["recovered_at"] = np.nan, -np.inf
    f["sensors"]["threshold"][[layout.PRIOR, layout.REST]] = nis_threshold(gate, 3)
    f["nature"][[layout.D_VELOCITY, layout.D_WANDER, layout.D_RECENT]] = layout.WORLD_VECTOR
    f["nature"][layout.D_POSITION] = layout.WORLD_POSITION
    f["decay_rate"][layout.D_RECENT : layout.D_ADDED] = 1 / layout.RECENT_TIME
    densities = noise.gyro, noise.accel, 0.0, noise.gyro_bias_walk, noise.accel_bias_walk
    f["noise_power"][:ERROR_SIZE] = np.repeat(densities, 3) ** 2
    f["P"][:ERROR_SIZE, :ERROR_SIZE] = _start_covariance(initial, noise)

    if prior_errors is not None:
        f["has_prior"] = f["dead_reckons"] = True
        f["states"] = f["size"] = layout.D_ADDED
        f["white_share"], f["independent"] = prior_errors.white_share, prior_errors.independent
        f["slip_power"] = 0.0 if prior_errors.independent else prior_errors.slip**2
        f["slow_sigma"] = [1.0, 1.0, 1.0, prior_errors.scale, prior_errors.direction]
        f["slow_time"] = [prior_errors.correlation_time] * 3 + [prior_errors.slow_time] * 2
        slow = slice(ERROR_SIZE, ERROR_SIZE + layout.SLOW_SIZE)
        f["P"][slow, slow] = np.diag(f["slow_sigma"] ** 2)
    return core


def remounted(setup: Setup, mounting: Mounting) -> Setup:
    core = error_state.thaw(error_state.empty_core(), setup.core)
    _mount(core, mounting, setup.initial)
    return replace(setup, core=error_state.frozen(core), mounting=mounting)


def _mount(core: error_state.Core, mounting: Mounting, initial: State | None) -> None:
    f = core[0]
    if initial is None:
        f["x"][:4], f["x"][1:][BLOCKS["position"]] = mounting.vector[:4], mounting.offset
    f["mounting"], f["floor"] = mounting.vector, f["x"][1:][layout.D_POSITION + 2]


def _start_covariance(initial: State | None, noise: ImuNoise) -> Array:
    if initial is not None and initial.covariance is not None:
        return initial.covariance
    sigmas = *(_OWN_START if initial is None else _KNOWN_START), noise.gyro_bias, noise.accel_bias
    root = np.diag(np.repeat(sigmas, 3))
    if initial is not None:
        # Whoever misjudged the heading misjudged the direction of travel with it.
        east, north, _ = initial.velocity
        root[BLOCKS["velocity"], 2] = -north * sigmas[0], east * sigmas[0], 0.0
    return root @ root.T


def start_at(core: np.ndarray, initial: State | None, t: float, accel: Array) -> None:
    """Get ready for a first sample at `t`."""
    if initial is None:
        core["t"] = t
        return
    check_clock(initial, t, t)
    if not initial.has_attitude and core["gravity"][0] and accel[2] < np.hypot(*accel[:2]):
        raise ValueError(
            f"the initial state has no attitude, which means z up, but accel is {accel}. "
            "Give it one, or leave `initial` out and the filter will level itself."
        )
