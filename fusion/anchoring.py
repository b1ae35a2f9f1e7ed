"""Tying a filter that started by itself to the frame of a global sensor.

Such a filter puts its origin and heading wherever it began. The first measurement that fixes an axis
moves the origin. Heading may be 180° off, which no linear update can mend, so unless one sample tells it,
the filter is split into copies that face different ways, and the measurements then weed them out.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.arrays import Array, from_wxyz, to_wxyz
from fusion.cores import Core
from fusion.kernels import memory
from fusion.measurements.base import Measurement
from fusion.startup import UP
from fusion.state import BLOCKS, State
from fusion.trajectory import FrameMove

HEADINGS = 8
HEADING_SIGMA = np.pi / HEADINGS
_HOPELESS = 30.0  # in `cost`, twice a negative log likelihood
_CLEAR_LEAD = 2.0  # keeps the output from flickering between copies that are as good as each other
_YAW = memory.D_ATTITUDE + 2


class Hypothesis(NamedTuple):
    """One copy of the filter, with what it makes of the frame that it started in."""

    core: Core
    start_turn: float = 0.0
    moves: tuple[FrameMove, ...] = ()


def pinned_axes(jacobian: Array) -> np.ndarray:
    """Which axes of position a measurement settles by itself: none for a range, z for a height."""
    by_position = jacobian[:, BLOCKS["position"]]
    seen: np.ndarray = np.abs(by_position).max(axis=0) > 1e-6
    return seen if seen.any() and np.linalg.matrix_rank(by_position, 1e-6) == seen.sum() else seen & False


def sees_heading(sample: Measurement, state: State, residual: Array) -> bool:
    """Whether the sample would fit differently if the whole track were turned."""
    turned = sample.residual_in(0, state.moved(_TEST_TURN))
    return bool(abs(turned @ turned - residual @ residual) > 1e-6 * (residual @ residual) + 1e-12)


def _yaw_direction(core: Core, pivot: Array) -> Array:
    """How each state moves with a small turn of the whole world."""
    x, natures, direction = (
        core["x"][0, 1:],
        core["nature"][0, : core["states"][0]],
        np.zeros(core["size"][0]),
    )
    direction[_YAW] = 1.0
    for first in np.flatnonzero(natures).tolist():
        if natures[first] == memory.WORLD_ATTITUDE:
            direction[first + 2] = 1.0
        else:
            east, north = x[first : first + 2] - pivot[:2] * (natures[first] == memory.WORLD_POSITION)
            direction[first : first + 2] = -north, east
    return direction


def depends_on_frame(core: Core, jacobian: Array) -> bool:
    """Whether shifting the world sideways, or turning it, would change a reading."""
    if np.count_nonzero(jacobian[:, memory.D_POSITION : memory.D_POSITION + 2]):
        return True
    changes = jacobian * _yaw_direction(core, np.zeros(3))[: jacobian.shape[1]]
    # Between samples the Jacobian is that of a slightly earlier state, so the terms cancel only roughly.
    return bool(np.abs(changes.sum(axis=1)).max() > 0.5 * np.abs(changes).sum(axis=1).max() + 1e-6)


def heading_variance(core: Core) -> float:
    return float(core["P"][0, _YAW, _YAW])


def turn_world(core: Core, angle: float, pivot: Array, sigma: float) -> None:
    """Turn all that the filter knows about the vertical through `pivot`, and know the heading to `sigma`."""
    f, turn = core[0], Rotation.from_rotvec(angle * UP)
    R, size = turn.as_matrix(), f["size"]
    x, P = f["x"][1:], f["P"][:size, :size]
    f["x"][:4] = to_wxyz("attitude", turn * from_wxyz(f["x"][:4]))
    J = np.eye(size)
    J[:3, :3] = R
    for first in np.flatnonzero(f["nature"][: f["states"]]):
        rows, nature = slice(first, first + 3), f["nature"][first]
        J[rows, rows], centre = R, pivot * (nature == memory.WORLD_POSITION)
        if nature == memory.WORLD_ATTITUDE:
            x[rows] = (turn * Rotation.from_rotvec(x[rows])).as_rotvec()
        else:
            x[rows] = centre + R @ (x[rows] - centre)
    yaw_error = _yaw_direction(core, pivot)
    # The old heading error is taken out of every state, and a fresh one put in.
    J -= np.outer(yaw_error, J[_YAW])
    P[:] = J @ P @ J.T + sigma**2 * np.outer(yaw_error, yaw_error)
    # The basis's first three rows act on a world vector, so they turn on both sides.
    basis = f["slow_basis"]
    basis[:] = np.vstack([R @ basis[:3], basis[3:]]) @ R.T


def survivors(copies: list[Hypothesis]) -> list[Hypothesis]:
    """The leader first, then the copies that still stand a chance and still disagree with it."""
    costs = np.array([copy.core["cost"][0] for copy in copies])
    leader = int(costs.argmin()) if costs.min() < costs[0] - _CLEAR_LEAD else 0
    attitudes = np.array([copy.core["x"][0, :4] for copy in copies])
    apart = np.abs(attitudes @ attitudes[leader]) < np.cos(HEADING_SIGMA / 4)
    kept = [copies[i] for i in (leader, *np.flatnonzero(apart & (costs < costs[leader] + _HOPELESS)))]
    kept[0].core["searching"] = len(kept) > 1
    return kept


def heading_doubt(copies: list[Hypothesis]) -> float:
    """The variance that the rivals add to the leader's heading."""
    costs = np.array([copy.core["cost"][0] for copy in copies])
    attitudes = np.array([copy.core["x"][0, :4] for copy in copies])
    angles = 2 * np.arccos(np.abs(attitudes @ attitudes[0]).clip(max=1.0))
    return float(np.average(angles**2, weights=np.exp(-0.5 * (costs - costs.min()))))


_TEST_TURN = Rotation.from_rotvec(2.0 * UP)
