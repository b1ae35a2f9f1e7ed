"""Setting a filter up for a platform: its noise and its states. `kernels.platforms` runs the models."""

from dataclasses import replace

import numpy as np

from fusion._checks import require_type
from fusion.estimator.error_state import ErrorState
from fusion.estimator.initialization import Setup, add_recent_position, add_scale_factors, nis_threshold
from fusion.kernels import car, layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.wheels import CHASSIS
from fusion.noise import ImuNoise
from fusion.priors.learned_speed import LearnedSpeed

_CONSUMER = ImuNoise.preset("consumer")
# The kernels add what turns and vibration bring. That leaves a car's IMU near its chip's own noise, but a
# multirotor jerks between samples, and a jitter in its stamps then costs degrees.
NOISE = {
    "car": replace(_CONSUMER, gyro=2e-4, accel=1.5e-2, gyro_bias_walk=2e-5, accel_bias_walk=1e-3),
    "multirotor": replace(_CONSUMER, gyro=6e-3, gyro_bias_walk=5e-5, accel_bias_walk=2e-3, knocks=0.0),
}
# In the order that `kernels.sensor_models` and `layout.PLATFORM_BLOCKS` have.
_STATES = {
    "car": [  # another load tips the body, and moves its weight between the axles
        replace(state, awaits_fixes=False, walk=state.sigma * 1e-3)
        for state in CHASSIS.values()
        if state.sigma
    ],
    "multirotor": [
        AddedState(
            np.zeros(3), 1.0, nature="vector"
        ),  # the wind's push in m/s²; its third number is not used
        AddedState(np.full(2, 0.3), 0.2, 3e-3),  # drag along x and y in 1/s; known airframes have 0.15 to 0.5
        AddedState(0.005, 0.005),  # and for the airspeed's square, in 1/m
        AddedState(np.zeros(2), 0.1, 3e-4),  # the slopes of the thrust
    ],
}
_SPEED_ERRORS = {
    "platform.speed_scale": AddedState(0.0, 0.1, time=300.0),  # another road surface
    "platform.speed_error": AddedState(0.0, 1.0, time=8.0),  # in its own standard deviations
}
_ALIASED = {"car": car.LEAST_ALIASED, "multirotor": 0.25}
_IDLING = 1.0, 2.0  # times the scatter that stillness allows the gyro and the accelerometer, until stops tell
_DRAG_MISFIT, _GUSTS = 0.3, 0.03  # m/s², and m/s²/√s; until the flight shows its own


def checked_platform(name: str | None) -> str | None:
    if name not in (None, *layout.PLATFORMS):
        raise ValueError(f"platform is {name!r}; expected one of {', '.join(layout.PLATFORMS)}.")
    return None if name == "none" else name


def on_platform(setup: Setup, platform: str | None, learned_speed: LearnedSpeed | bool) -> Setup:
    if not isinstance(learned_speed, bool):
        require_type("learned_speed", learned_speed, LearnedSpeed, "Take it from an earlier EKF.")
        if platform != "car":
            raise ValueError(f"learned_speed is a car's, but platform is {platform!r}. Give platform='car'.")
        setup = replace(setup, learned_speed=learned_speed)
    if platform is None:
        return setup
    state = ErrorState(setup.frozen, setup.blocks)
    own, state.shared["settings"]["platform"] = state.shared["platform"], layout.PLATFORMS.index(platform)
    own["axes"][0], own["drag_variance"], own["gust_power"] = 1.0, _DRAG_MISFIT**2, _GUSTS**2
    own["idling"], own["aliased"] = np.log(_IDLING), _ALIASED[platform]
    add_scale_factors(state, setup)  # first, since each state before them adds to the cost of a step
    add_recent_position(state)
    names = (f"platform.{name}" for name in layout.PLATFORM_BLOCKS[platform])
    _add_sensor(state, layout.PLATFORM, 2, dict(zip(names, _STATES[platform], strict=True)), setup.gate)
    model = state.sensors[layout.PLATFORM]
    model["observes"], model["patience"] = layout.SEES_SPEED, state.shared["settings"]["recover_after"]
    start = np.array([state.vector(0)[1:], state.covariance(0).diagonal()])[:, model["first_state"] :]
    own["start"][:, : start.shape[1]] = own["learnt"][:, : start.shape[1]] = start
    if platform == "car" and learned_speed:
        _add_sensor(state, layout.LEARNED_SPEED, 1, _SPEED_ERRORS, setup.gate)
    return replace(setup, frozen=state.frozen(), blocks=dict(state.blocks))


def _add_sensor(state: ErrorState, slot: int, size: int, blocks: dict[str, AddedState], gate: float) -> None:
    sensor = state.sensors[slot]
    sensor["first_state"], sensor["settled_size"] = state.table["states"], size
    sensor["threshold"], sensor["patience"] = nis_threshold(gate, size), np.inf
    for name, block in blocks.items():
        state.add(name, block)
