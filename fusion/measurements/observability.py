"""What a model observes. A built-in one declares it; of a user's, its Jacobian tells."""

import math
from contextlib import suppress

import numpy as np

from fusion._checks import Array
from fusion.kernels import layout
from fusion.measurements.base import Measurement
from fusion.state import BLOCKS, State

_ATTITUDE, _VELOCITY, _POSITION = BLOCKS["attitude"], BLOCKS["velocity"], BLOCKS["position"]
_MOTION = slice(_VELOCITY.start, _POSITION.stop)
_ROUNDING = 1e-4  # of a Jacobian's size; central differences leave less
_ANGLES = np.arange(8) * math.tau / 8


def observed_by(sample: Measurement, state: State) -> int:
    """The flags of `kernels.layout`, from two states near `state` in which nothing is zero by chance."""
    if sample.kernel_model != layout.IN_PYTHON:
        return sample.observes
    (near, J), (_, other) = (_probed(sample, state, seed) for seed in (1, 2))
    moves = _world_moves(sample, near)
    changes = np.abs(J @ moves) > _ROUNDING * np.abs(J) @ np.abs(moves)  # by component and move
    sees_heading, by_velocity = changes[:, :3].any(), J[:, _VELOCITY].any()
    varies = not np.allclose(J[:, _MOTION], other[:, _MOTION], atol=_ROUNDING * np.abs(J[:, _MOTION]).max())
    gradients = np.linalg.norm([J[0, _POSITION], other[0, _POSITION]], axis=1)
    is_range = len(J) == 1 and varies and not by_velocity and np.allclose(gradients, 1.0, 10 * _ROUNDING)
    is_range &= not _by_unknown_states(sample, J).any()
    direct = _by_attitude_alone(J)
    is_bearing = varies and not is_range and J[:, _ATTITUDE].any()
    # An unknown offset in a speed would pass for motion.
    has_offset = ((J != 0) & np.isclose(J, other, _ROUNDING, 0))[:, layout.BASE_SIZE :].any()
    sees_speed = not (sees_heading or has_offset) and J[:, _VELOCITY][:, :2].any() and J[:, _ATTITUDE].any()
    by_forward_speed = np.abs(J[:, _VELOCITY] @ near.body.attitude.apply([1.0, 0.0, 0.0])).max()
    flags = {
        layout.SEES_PLACE: changes[:, 1:].any() or (sees_heading and by_velocity),
        layout.SEES_HEADING: sees_heading,
        layout.SEES_HEADING_AT_REST: sees_heading and (changes[direct, 0].any() or is_bearing),
        layout.SEES_TILT: direct.sum() > 1 and np.linalg.matrix_rank(J[direct, _ATTITUDE]) > 1,
        layout.SEES_DISTANCE: is_range,
        layout.SEES_SPEED: sees_speed,
        layout.SEES_FORWARD_SPEED: sees_speed and by_forward_speed > _ROUNDING * np.abs(J).max(),
    }
    return sum(flag for flag, holds in flags.items() if holds)


def _probed(sample: Measurement, state: State, seed: int) -> tuple[State, Array]:
    """A state nearby, and the Jacobian there. A model may be undefined there, as off a table's edge."""
    sizes = [[0.1] * 3, [0.5] * 6, [0.01] * 3, [0.0] * 3]  # rad; m/s and m; and the gyro's bias
    for added in sample.states.values():
        sizes.append(
            [0.0 if added.awaits_fixes else 1.0 if added.sigma is None else added.sigma] * added.size
        )
    start = state.on_flat_earth()
    start.added = {name: np.atleast_1d(one.value) for name, one in sample.states.items()} | dict(state.added)
    step = np.sin(seed * (1.0 + np.arange(sample.error_size))) * np.concatenate(sizes)
    for share in (1.0, 0.1, -0.1, 0.01):
        with suppress(Exception), np.errstate(all="ignore"):
            return (near := sample.perturbed(start, share * step)), _rounded(sample.linearize(0, near)[1])
    return start, _rounded(sample.linearize(0, start)[1])


def _rounded(J: Array) -> Array:
    return np.where(np.abs(J) > _ROUNDING**2 * np.abs(J).max(axis=1, keepdims=True), J, 0.0)


def _world_moves(sample: Measurement, state: State) -> Array:
    """How the states move as the world turns about the vertical through the sensor, or shifts."""
    directions, up = np.zeros((sample.error_size, 4)), np.array([0.0, 0.0, 1.0])
    directions[_ATTITUDE, 0], directions[_VELOCITY, 0] = up, np.cross(up, state.velocity)
    directions[_POSITION, 1:] = np.eye(3)
    for name, added in sample.states.items():
        block, value = sample.jacobian_blocks[name], state.added[name]
        if added.nature == "position":
            directions[block, 0], directions[block, 1:] = np.cross(up, value - state.position), np.eye(3)
        elif added.nature != "plain":
            directions[block, 0] = up if added.nature == "attitude" else np.cross(up, value)
    return directions


def _by_attitude_alone(jacobian: Array) -> np.ndarray:
    return np.asarray(jacobian[:, _ATTITUDE].any(axis=1) & ~jacobian[:, _MOTION].any(axis=1))


def _by_unknown_states(sample: Measurement, jacobian: Array) -> np.ndarray:
    unknown = [sample.jacobian_blocks[name] for name, added in sample.states.items() if added.sigma is None]
    return np.asarray(jacobian[:, np.r_[(slice(0), *unknown)].astype(int)].any(axis=1))


def pinned_axes(sample: Measurement, jacobian: Array) -> np.ndarray:
    """Which axes of position a sample settles by itself. What an unknown state can explain settles none."""
    by_position = _rounded(jacobian)[~_by_unknown_states(sample, jacobian), _POSITION]
    seen = np.asarray(by_position.any(axis=0))
    settles = seen.any() and np.linalg.matrix_rank(by_position, _ROUNDING**2) == seen.sum()
    return seen if settles else np.zeros(3, bool)


def heading_error(sample: Measurement, state: State, jacobian: Array) -> float | None:
    """The turn of the world that makes `state` fit the sample, if that sample alone tells it."""
    weights = _by_attitude_alone(_rounded(jacobian)) / np.sqrt(sample.cov[0].diagonal())

    def turned(angle: float) -> State:
        return state.moved(np.array([math.cos(angle / 2), 0, 0, math.sin(angle / 2)]), *[state.position] * 2)

    misfits = np.array([np.sum((weights * sample.residual_in(0, turned(angle))) ** 2) for angle in _ANGLES])
    if np.sum((misfits < np.roll(misfits, 1)) & (misfits <= np.roll(misfits, -1))) != 1:
        return None
    # The first harmonic's trough is exact for a vector, and a Gauss-Newton step makes it so for an angle.
    angle = float(np.angle(-misfits @ np.exp(1j * _ANGLES)))
    residual, jacobian = sample.linearize(0, turned(angle))
    slope = weights * jacobian[:, layout.D_YAW]
    return angle + float(np.linalg.lstsq(slope[:, None], weights * residual, rcond=None)[0][0])
