"""The geometry of tying a filter to a global sensor's frame, and of the search for its heading."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, to_wxyz
from fusion.estimator import error_state
from fusion.estimator.error_state import Core
from fusion.estimator.initialization import UP
from fusion.kernels import layout
from fusion.kernels.layout import D_YAW
from fusion.measurements.base import Measurement
from fusion.state import BLOCKS, State
from fusion.trajectory import FrameMove

HEADING_SIGMA = math.pi / 8
HEADINGS = tuple(2 * HEADING_SIGMA * k for k in range(8))
UNKNOWN_SIGMA = 1.0  # rad
_HOPELESS = 20.0  # in `cost`, twice a negative log likelihood
# Copies this many radians apart are one. Dead reckoning's own errors keep them apart for longer.
_AGREEMENT, _RECKONED_AGREEMENT = 0.2, 0.45
_NO_LEAD = 0.5
_CLEAR_LEAD = 0.5  # keeps the output from flickering between copies that are as good as each other
_TEST_TURN = np.array([0.6, 0.0, 0.0, 0.8])


class Hypothesis(NamedTuple):
    """One copy of the filter, with what it makes of the frame that it started in."""

    core: Core
    start_turn: float = 0.0
    moves: tuple[FrameMove, ...] = ()
    past: Any = None  # the smoother's newest node, which leads to the earlier ones


def pinned_axes(jacobian: Array) -> np.ndarray:
    """Which axes of position a measurement settles by itself: none for a range, z for a height."""
    by_position = jacobian[:, BLOCKS["position"]]
    seen: np.ndarray = np.abs(by_position).max(axis=0) > 1e-6
    return seen if seen.any() and np.linalg.matrix_rank(by_position, 1e-6) == seen.sum() else seen & False


def sees_heading(sample: Measurement, state: State, residual: Array) -> bool:
    """Whether the sample would fit differently if the whole track were turned."""
    turned = sample.residual_in(0, state.moved(_TEST_TURN, np.zeros(3), np.zeros(3)))
    return bool(abs(turned @ turned - residual @ residual) > 1e-6 * (residual @ residual) + 1e-12)


def _yaw_direction(core: Core) -> Array:
    """How each state moves with a small turn of the whole world."""
    x = core["x"][0, 1:]
    natures = core["nature"][0, : core["states"][0]]
    direction = np.zeros(core["size"][0])
    direction[D_YAW] = 1.0
    for first in np.flatnonzero(natures).tolist():
        if natures[first] == layout.WORLD_ATTITUDE:
            direction[first + 2] = 1.0
        else:
            east, north = x[first : first + 2]
            direction[first : first + 2] = -north, east
    return direction


def depends_on_frame(core: Core, jacobian: Array) -> bool:
    """Whether shifting the world sideways, or turning it, would change a reading."""
    if np.count_nonzero(jacobian[:, layout.D_POSITION : layout.D_POSITION + 2]):
        return True
    changes = jacobian * _yaw_direction(core)[: jacobian.shape[1]]
    # Between samples the Jacobian is that of a slightly earlier state, so the terms cancel only roughly.
    return bool(np.abs(changes.sum(axis=1)).max() > 0.5 * np.abs(changes).sum(axis=1).max() + 1e-6)


def heading_variance(core: Core) -> float:
    return float(core["P"][0, D_YAW, D_YAW])


def open_heading(core: Core) -> None:
    """Admit that the whole world may be turned about its origin."""
    error_state.catch_up(core)
    _replace_heading_error(core, np.eye(core["size"][0]), _yaw_direction(core), UNKNOWN_SIGMA)


def turn(core: Core, angle: float, sigma: float) -> None:
    """Turn the heading, and know it to `sigma`.

    Of each world vector, only the part turns that rests on the heading: what fixes have pinned stays put.
    The covariance says which part that is.
    """
    f, rotation = core[0], Rotation.from_rotvec(angle * UP)
    R, size = rotation.as_matrix(), f["size"]
    x, follows = f["x"][1:], f["P"][D_YAW, :size] / f["P"][D_YAW, D_YAW]
    f["x"][:4] = to_wxyz("attitude", rotation * from_wxyz(f["x"][:4]))
    J, direction = np.eye(size), np.zeros(size)
    J[:3, :3], direction[D_YAW] = R, 1.0
    for first in np.flatnonzero(f["nature"][: f["states"]]):
        rows = slice(first, first + 3)
        J[rows, rows] = R
        if f["nature"][first] == layout.WORLD_ATTITUDE:
            x[rows], direction[rows] = (rotation * Rotation.from_rotvec(x[rows])).as_rotvec(), UP
        else:
            part = np.array([follows[first + 1], -follows[first], 0.0])
            x[rows] += (R @ part - part) * (first != layout.D_RECENT)
            direction[rows] = R @ (-part[1], part[0], 0.0)
    if f["smoothing"]:  # its copies of the last node hold errors, not values
        direction[size // 2 :] = follows[size // 2 :]
        x[size // 2 : size] += math.remainder(angle, math.tau) * follows[size // 2 :]
    _replace_heading_error(core, J, direction, sigma)
    # The basis's first three rows act on a world vector, so they turn on both sides.
    basis = f["slow_basis"]
    basis[:] = np.vstack([R @ basis[:3], basis[3:]]) @ R.T


def _replace_heading_error(core: Core, J: Array, direction: Array, sigma: float) -> None:
    """After the map `J`, take the old heading error out of every state, and put a fresh one in."""
    P, J = core["P"][0, : len(J), : len(J)], J - np.outer(direction, J[D_YAW])
    P[:] = J @ P @ J.T + sigma**2 * np.outer(direction, direction)


def survivors(copies: list[Hypothesis]) -> list[Hypothesis]:
    """The leader first, then the copies that still stand a chance and still disagree with it."""
    costs, agreements = _compared(copies, 0)
    leader = costs.index(min(costs)) if min(costs) < costs[0] - _CLEAR_LEAD else 0
    if leader:
        _, agreements = _compared(copies, leader)
    apart = _RECKONED_AGREEMENT if copies[0].core["dead_reckons"][0] else _AGREEMENT
    kept = [copies[leader]] + [
        copy
        for copy, cost, agreement in zip(copies, costs, agreements, strict=True)
        if agreement < math.cos(apart / 2) and cost < costs[leader] + _HOPELESS
    ]
    if len(kept) == 1:
        kept[0].core["searching"] = False
    return kept


def idle(copies: list[Hypothesis]) -> bool:
    """Whether the copies have learnt nothing, and will not while all stays as still."""
    costs, _ = _compared(copies, 0)
    return bool(copies[0].core["quiet"][0]) and len(copies) == len(HEADINGS) and np.ptp(costs) < _NO_LEAD


def _compared(copies: list[Hypothesis], leader: int) -> tuple[list[float], list[float]]:
    """Each copy's cost, and the cosine of half its angle to the leader."""
    attitudes = np.array([copy.core["x"][0, :4] for copy in copies])
    return [copy.core["cost"].item() for copy in copies], np.abs(attitudes @ attitudes[leader]).tolist()


def heading_doubt(copies: list[Hypothesis]) -> float:
    """The variance that the rivals add to the leader's heading."""
    costs, agreements = np.array(_compared(copies, 0))
    angles = 2 * np.arccos(agreements.clip(max=1.0))
    return float(np.average(angles**2, weights=np.exp(-0.5 * (costs - costs.min()))))
