"""Tying a filter that started by itself to the frame of a global sensor.

Such a filter puts its origin and heading wherever it began. The first measurement that fixes an axis
moves the origin. Heading may be 180° off, which no linear update can mend, so the filter is split
into copies that face different ways, and the measurements then weed them out.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, from_wxyz, to_wxyz
from fusion.kernels import memory
from fusion.kernels.advance import update_covariance
from fusion.measurements.base import Measurement
from fusion.startup import UP
from fusion.state import BLOCKS, State

HEADINGS = 8
_HEADING_SIGMA = np.pi / HEADINGS
_HOPELESS = 30.0  # in `cost`, twice a negative log likelihood
_CLEAR_LEAD = 2.0  # keeps the output from flickering between copies that are as good as each other
_WORLD_VECTORS = (memory.D_VELOCITY, memory.D_POSITION, memory.D_WANDER)


@dataclass
class Hypothesis:
    """One copy of the filter, with the gate of each sensor that it has heard from."""

    core: np.ndarray
    gates: dict[str, Array] = field(default_factory=dict)
    cost: float = 0.0


def pinned_axes(jacobian: Array) -> np.ndarray:
    """Which axes of position a measurement settles by itself: none for a range, z for a height."""
    by_position = jacobian[:, BLOCKS["position"]]
    seen: np.ndarray = np.abs(by_position).max(axis=0) > 1e-6
    return seen if seen.any() and np.linalg.matrix_rank(by_position, 1e-6) == seen.sum() else seen & False


def sees_heading(measurement: Measurement, row: int, state: State, residual: Array) -> bool:
    """Whether the measurement would fit differently if the whole track were turned."""
    turned = measurement.residual_in(row, State.from_vector(state.t, _turned_vector(state.vector, 2.0)))
    return not np.isclose(turned @ turned, residual @ residual, rtol=1e-6, atol=1e-12)


def move_origin(core: np.ndarray, axes: np.ndarray, jacobian: Array, residual: Array, noise: Array) -> Array:
    """Put the position where the measurement says along `axes`, and forget what was known of it.

    Returns how far it moved.
    """
    update_covariance(core)
    columns = memory.D_POSITION + np.flatnonzero(axes)
    solver = np.linalg.pinv(jacobian[:, columns])
    shift = np.zeros(3)
    shift[axes] = solver @ residual
    core["x"][0, columns + 1] += shift[axes]
    P = core["P"][0]
    P[columns, :] = P[:, columns] = 0.0
    P[columns, columns] = 1e6 * np.trace(solver @ noise @ solver.T)
    return shift


def split_by_heading(single: Hypothesis) -> list[Hypothesis]:
    update_covariance(single.core)
    copies = []
    for angle in np.arange(HEADINGS) * 2 * np.pi / HEADINGS:
        core = single.core.copy()
        x, P = core["x"][0], core["P"][0]
        x[:] = _turned_vector(x, angle)
        turn, yaw_error = np.eye(len(P)), np.zeros(len(P))
        for block in (memory.D_ATTITUDE, *_WORLD_VECTORS, memory.D_RECENT):
            rows = slice(block, block + 3)
            turn[rows, rows] = Rotation.from_rotvec(angle * UP).as_matrix()
            yaw_error[rows] = np.cross(UP, x[1:][rows]) if block != memory.D_ATTITUDE else UP
        core["slow_basis"][0] = _turned_basis(core["slow_basis"][0], turn[:3, :3])
        P[:] = turn @ P @ turn.T + _HEADING_SIGMA**2 * np.outer(yaw_error, yaw_error)
        copies.append(Hypothesis(core, {name: gate.copy() for name, gate in single.gates.items()}))
    return copies


def survivors(copies: list[Hypothesis]) -> list[Hypothesis]:
    """The leader first, then the copies that still stand a chance and still disagree with it."""
    best = min(copies, key=lambda copy: copy.cost)
    leader = best if best.cost < copies[0].cost - _CLEAR_LEAD else copies[0]
    attitudes = np.array([copy.core["x"][0, :4] for copy in copies])
    apart = np.abs(attitudes @ leader.core["x"][0, :4]) < np.cos(_HEADING_SIGMA / 4)
    rivals = [copy for copy, differs in zip(copies, apart, strict=True) if differs]
    return [leader, *(copy for copy in rivals if copy.cost < leader.cost + _HOPELESS)]


def _turned_basis(basis: Array, R: Array) -> Array:
    """Its first three rows act on a world vector, so they turn on both sides."""
    return np.vstack([R @ basis[:3], basis[3:]]) @ R.T


def _turned_vector(x: Array, angle: float) -> Array:
    turn, turned = Rotation.from_rotvec(angle * UP), x.copy()
    turned[:4] = to_wxyz("attitude", turn * from_wxyz(x[:4]))
    for block in _WORLD_VECTORS:
        if block + 1 < len(x):
            turned[block + 1 : block + 4] = turn.apply(x[block + 1 : block + 4])
    return turned
