"""How a filter is set up before its first sample."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import chdtri

from fusion._checks import Array
from fusion.estimator.error_state import RECENT, SCALE_BLOCKS, ErrorState
from fusion.estimator.memory import Frozen
from fusion.geodesy import Origin, earth_at
from fusion.kernels import layout, tuning
from fusion.measurements.added_state import CHANNELS, AddedState
from fusion.measurements.calibration import Calibration
from fusion.measurements.mean_velocity import MeanVelocity, correlated_errors
from fusion.mounting import UNMOUNTED, Mounting
from fusion.noise import KNOWN_START, ImuNoise, PriorErrors
from fusion.priors.learned_speed import LearnedSpeed
from fusion.recording import check_clock
from fusion.state import BLOCKS, State

PRIOR_BLOCKS = ("(prior's Gauss-Markov error)", "prior_scale", "prior_direction")
_EXACT = 1e-3  # rad or m; zero would make the covariance singular


@dataclass(frozen=True)
class Setup:
    """All that a filter starts from."""

    frozen: Frozen
    blocks: dict[str, slice]
    initial: State | None
    mounting: Mounting
    origin: Origin | None
    gate: float
    gravity: float
    calibration: Calibration | None = None  # only its delays count
    learned_speed: LearnedSpeed | None = None

    @property
    def has_prior(self) -> bool:
        return PRIOR_BLOCKS[1] in self.blocks


@cache
def nis_threshold(probability: float, size: int) -> float:
    return float(chdtri(size, 1.0 - probability))


def blank_state() -> ErrorState:
    """One to which nothing has happened."""
    state = ErrorState()
    clock, sensors, stationarity = state.clock, state.sensors, state.shared["stationarity"]
    for never in ("previous_t", "tick_t", "previous_tick_t", "newest_measurement", "newest_interval"):
        clock[never] = -np.inf
    for never in ("clipped_t", "fix_t", "altimeter_t", "aided_t", "height_t"):
        clock[never] = -np.inf
    clock["speed_t"] = clock["forward_speed_t"] = state.alignment["pinned_t"] = -np.inf
    sensors["fused_t"] = sensors["report"][:, layout.TIME] = stationarity["moving_t"] = -np.inf
    clock["typical_step"], state.alignment["odometry"][0] = 1 / tuning.TICK_RATE, 1.0
    stationarity["motion"], stationarity["next_constraint"] = np.inf, layout.FIRST_SENSOR
    sensors["cloned_t"], sensors["last_value"], sensors["white_share"] = np.nan, np.nan, 1.0
    return state


def add_constraints(state: ErrorState, gate: float) -> None:
    """The filter's own measurements enter like any sensor's."""
    own = state.sensors[layout.ZUPT : layout.FIRST_SENSOR]
    own["settled_size"], own["observes"] = (3, 3, 2), (0, 0, layout.SEES_PLACE)
    own["threshold"], own["patience"] = (nis_threshold(gate, 3), nis_threshold(gate, 3), np.inf), np.inf


def add_recent_position(state: ErrorState) -> None:
    """The part of the position error that arose lately, which is all that dead reckoning may correct."""
    if RECENT not in state.blocks:
        state.add(RECENT, AddedState(np.zeros(3), 0.0, time=tuning.RECENT_TIME, nature="vector"))


def add_scale_factors(state: ErrorState, setup: Setup) -> None:
    """Fixes reveal them, but not beside a prior, whose tie to the accelerometer is loose."""
    sigmas = state.shared["settings"]["scale_sigmas"].tolist()
    for name, channels, sigma in zip(SCALE_BLOCKS, (CHANNELS[:3], CHANNELS[3:]), sigmas, strict=True):
        if sigma and not setup.has_prior and name not in state.blocks:
            terms = [(channel, channel) for channel in channels]
            state.add(name, AddedState(np.zeros(3), sigma, needs_fixes=True, imu_terms=terms))


def describe_prior(sensor: np.void, errors: PriorErrors, first_state: int, gate: float) -> None:
    sensor["observes"], sensor["first_state"] = MeanVelocity.observes, first_state
    sensor["holds_velocity"] = True
    sensor["white_share"], sensor["independent"] = errors.white_share, errors.independent
    sensor["slip_power"], sensor["settled_size"] = 0.0 if errors.independent else errors.slip**2, 3
    sensor["turn_noise"], sensor["shock_noise"] = errors.turn_noise, errors.shock_noise
    # Without its prior nothing holds the velocity, so that is not kept waiting.
    sensor["threshold"], sensor["patience"] = nis_threshold(gate, 3), 0.0


def new_setup(
    initial: State | None,
    noise: ImuNoise,
    prior_errors: PriorErrors | None,
    mounting: Mounting,
    origin: Origin | None,
    gate: float,
    **settings: float,
) -> Setup:
    """Without `initial`, the body starts at the origin, and is levelled during the first second."""
    state = blank_state()
    for name, value in settings.items():
        state.shared["settings"][name] = value
    state.shared["settings"]["scale_sigmas"] = noise.gyro_scale, noise.accel_scale
    state.shared["settings"]["knocks"], state.shared["settings"]["phone_gyro_bias"] = (
        noise.knocks,
        noise.gyro_bias,
    )
    if initial and origin:
        state.earth[:] = earth_at(origin[0], origin[2])
    state.start((initial or State()).vector, _start_covariance(initial, noise), noise)
    state.clock["t"], state.alignment["levelling"] = initial.t if initial else 0.0, initial is None
    state.alignment["heading"] = layout.LOCAL if initial is None else layout.ALIGNED
    _mount(state, mounting, initial)
    add_constraints(state, gate)
    if prior_errors is not None:
        for name, block in zip(PRIOR_BLOCKS, correlated_errors(prior_errors), strict=True):
            state.add(name, block, paced=True)
        add_recent_position(state)
        describe_prior(state.sensors[layout.PRIOR], prior_errors, state.blocks[PRIOR_BLOCKS[0]].start, gate)
    return Setup(state.frozen(), dict(state.blocks), initial, mounting, origin, gate, settings["gravity"])


def remounted(setup: Setup, mounting: Mounting) -> Setup:
    _mount(state := ErrorState(setup.frozen), mounting, setup.initial)
    return replace(setup, frozen=state.frozen(), mounting=mounting)


def _mount(state: ErrorState, mounting: Mounting, initial: State | None) -> None:
    start = State.from_vector(0.0, state.vector(0))
    if initial is None:
        start.vector[:4], start.position[:] = mounting.vector[:4], mounting.offset
    state.shared["settings"]["mounting"], state.alignment["floor"] = mounting.vector, start.position[2]
    state.shared["settings"]["is_mounted"] = mounting is not UNMOUNTED


def _start_covariance(initial: State | None, noise: ImuNoise) -> Array:
    if initial is not None and initial.covariance is not None:
        return initial.covariance
    # A filter that starts by itself defines the origin and the heading, and may already be moving.
    sigmas = KNOWN_START if initial else (_EXACT, tuning.START_SPEED, _EXACT)
    root = np.diag(np.repeat([*sigmas, noise.gyro_bias, noise.accel_bias], 3))
    if initial is not None:
        # Whoever misjudged the heading misjudged the direction of travel with it.
        east, north, _ = initial.velocity
        root[BLOCKS["velocity"], 2] = -north * sigmas[0], east * sigmas[0], 0.0
    return root @ root.T


def start_at(state: ErrorState, setup: Setup, t: float, accel: Array) -> None:
    """Get ready for a first sample at `t`."""
    if (initial := setup.initial) is None:
        state.clock["t"] = t
        return
    check_clock(initial, t, t)
    if not initial.has_attitude and setup.gravity and accel[2] < np.hypot(*accel[:2]):
        raise ValueError(
            f"the initial state has no attitude, which means z up, but accel is {accel}. "
            "Give it one, or leave `initial` out and the filter will level itself."
        )
