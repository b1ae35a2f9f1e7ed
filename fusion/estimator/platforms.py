"""Setting a filter up for a platform: the states of its model. `kernels.platforms` runs the models."""

from dataclasses import replace

import numpy as np

from fusion._checks import require_type
from fusion.estimator.error_state import ErrorState
from fusion.estimator.initialization import Setup, add_recent_position, add_scale_factors, nis_threshold
from fusion.kernels import layout
from fusion.measurements import platforms
from fusion.measurements.added_state import AddedState
from fusion.priors.learned_speed import LearnedSpeed


def on_platform(setup: Setup, platform: str | None, learned_speed: LearnedSpeed | bool) -> Setup:
    if not isinstance(learned_speed, bool):
        require_type("learned_speed", learned_speed, LearnedSpeed, "Take it from an earlier EKF.")
        if platform != "car":
            raise ValueError(f"learned_speed is a car's, but platform is {platform!r}. Give platform='car'.")
        setup = replace(setup, learned_speed=learned_speed)
    if platform is None:
        return setup
    state = ErrorState(setup.frozen, setup.blocks)
    state.shared["settings"]["platform"] = layout.PLATFORMS.index(platform)
    add_scale_factors(state, setup)  # first, since each state before them adds to the cost of a step
    add_recent_position(state)
    _add_model(state, platform, setup.gate)
    if platform == "car" and learned_speed:
        _add_sensor(state, layout.LEARNED_SPEED, 1, platforms.SPEED_ERRORS, setup.gate)
    return replace(setup, frozen=state.frozen(), blocks=dict(state.blocks))


def _add_model(state: ErrorState, platform: str, gate: float) -> None:
    own, model = state.shared["platform"], state.sensors[layout.PLATFORM]
    blocks = zip(layout.PLATFORM_BLOCKS[platform], platforms.STATES[platform], strict=True)
    _add_sensor(state, layout.PLATFORM, 2, {f"platform.{name}": block for name, block in blocks}, gate)
    model["observes"], model["patience"] = layout.SEES_SPEED, state.shared["settings"]["recover_after"]
    start = np.array([state.vector(0)[1:], state.covariance(0).diagonal()])[:, model["first_state"] :]
    own["start"][:, : start.shape[1]] = own["learnt"][:, : start.shape[1]] = start
    own["axes"][0], own["idling"], own["aliased"] = 1.0, np.log(platforms.IDLING), platforms.ALIASED[platform]
    own["drag_variance"], own["gust_power"] = platforms.DRAG_MISFIT**2, platforms.GUSTS**2


def _add_sensor(state: ErrorState, slot: int, size: int, blocks: dict[str, AddedState], gate: float) -> None:
    sensor = state.sensors[slot]
    sensor["first_state"], sensor["settled_size"] = state.table["states"], size
    sensor["threshold"], sensor["patience"] = nis_threshold(gate, size), np.inf
    for name, block in blocks.items():
        state.add(name, block)
